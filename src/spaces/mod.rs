//! The built-in models: a folder for each kind of state, with its targets, its moves and their kernels.

pub mod colours;
pub mod mentions;
pub mod numbered;
pub mod own;
pub mod permutations;
pub mod points;
pub mod spins;
pub mod tables;
pub mod vectors;

use std::path::Path;

use crate::backend::{Backend, Engine, EngineOptions};
use crate::error::{Error, Result, suggestion};
use crate::model::{Definition, Model};
use crate::spec::settings::{Anchor, Settings, choose};
use crate::spec::{Keys, Spec, Value};
use points::ball::covariance::are_alike;

/// Every built-in model.
pub const DEFINITIONS: &[Definition] = &[
    numbered::path::DEFINITION,
    spins::ising::DEFINITION,
    colours::SPINS,
    colours::POTTS,
    colours::COLOURING,
    colours::HARD_CORE,
    points::grid::DEFINITION,
    points::ball::DEFINITION,
    points::interval::DEFINITION,
    spins::hypercube::DEFINITION,
    numbered::independence::DEFINITION,
    numbered::finite::DEFINITION,
    permutations::mallows::DEFINITION,
    permutations::matchings::DEFINITION,
    tables::DEFINITION,
    vectors::dimers::DEFINITION,
    vectors::fibre::DEFINITION,
];

impl Model {
    /// Checks the keys, and reads any files that they name.
    pub fn new(spec: &Spec) -> Result<Self> {
        let threads = Some(rayon::current_num_threads());
        let options = EngineOptions { backend: Backend::Cpu, threads, ..Default::default() };
        Self::build(spec, &Engine::new(&options)?)
    }

    /// [`Model::new`] on an engine's threads, so that its [`Progress`](crate::Progress) can watch
    /// and cancel the work.
    pub fn build(spec: &Spec, engine: &Engine) -> Result<Self> {
        Self::anchored(spec, Anchor::Typical, engine)
    }

    /// The model as a run that was stored in format 1 with these keys had it. That format holds points
    /// in coordinates about the summit, and a covariance that was learnt from there.
    pub(crate) fn as_in_format_1(&self, stored: &Keys, engine: &Engine) -> Result<Self> {
        if !self.family.has_coordinates() {
            return Ok(self.clone());
        }
        let is_learnt = self.spec.get("covariance").is_some_and(Value::is_auto);
        let spec = match stored.get("covariance").filter(|_| is_learnt) {
            Some(covariance) => self.spec.clone().with("covariance", covariance.clone()),
            None => self.spec.clone(),
        };
        Self::anchored(&spec, Anchor::Summit, engine)
    }

    /// The model with the covariance of a stored run, if this one has learnt another that is like it.
    /// A run can then be finished by a version that learns in another way.
    pub(crate) fn as_learnt_for(&self, stored: &Keys, engine: &Engine) -> Result<Self> {
        let is_learnt = self.spec.get("covariance").is_none_or(Value::is_auto);
        match (self.keys.get("covariance"), stored.get("covariance")) {
            (Some(ours), Some(theirs))
                if is_learnt && ours != theirs && are_alike(ours, theirs) =>
            {
                Self::build(&self.spec.clone().with("covariance", theirs.clone()), engine)
            }
            _ => Ok(self.clone()),
        }
    }

    fn anchored(spec: &Spec, anchor: Anchor, engine: &Engine) -> Result<Self> {
        engine.progress().begin("building the model", 0.0);
        let names: Vec<_> =
            DEFINITIONS.iter().map(|definition| (definition.name, definition)).collect();
        let name = spec.get("model").ok_or_else(|| {
            Error::input("model", "this key is missing; add one such as model = \"ising\"")
        })?;
        let definition = choose("model", name, &names)?.1;
        let mut settings = Settings::new(spec, definition.name, definition.key_sets, engine)?;
        settings.anchor = anchor;
        engine.install(|| (definition.build)(&mut settings))
    }
}

impl Spec {
    /// A model's name, or else the path of a TOML file.
    pub fn open(name_or_file: &str) -> Result<Self> {
        let names = DEFINITIONS.iter().map(|definition| definition.name);
        if names.clone().any(|name| name.eq_ignore_ascii_case(name_or_file)) {
            return Ok(Self::new(name_or_file));
        }
        if !name_or_file.contains(['.', '/', '\\']) && !Path::new(name_or_file).exists() {
            let (hint, all) =
                (suggestion(name_or_file, names.clone()), names.collect::<Vec<_>>().join(", "));
            return Err(Error::input(
                "model",
                format!("`{name_or_file}` is neither a TOML file nor one of {all}{hint}"),
            ));
        }
        Self::from_file(name_or_file)
    }
}
