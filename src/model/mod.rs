//! The models: for each, its keys, their checks, its definition in `f64` and its lowering to a kernel.

mod ball;
mod cycle_types;
pub(crate) mod family;
mod finite;
mod grid;
mod hypercube;
mod independence;
mod interval;
mod ising;
mod keys;
mod landscape;
mod listed;
mod mallows;
mod matchings;
mod mentions;
mod own;
mod path;
mod rule;
mod settings;
mod spec;
mod stochastic;
mod tables;
mod theorems;
mod value;
mod weights;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

pub(crate) use ball::{Cloud, Tempering};
use family::{Family, Start};
pub use keys::{COMMON_KEYS, Key, KeyKind};
use settings::{Anchor, Settings, choose, named};
pub use spec::Spec;
pub use value::{Value, check_commas};

use crate::backend::{Backend, Engine, EngineOptions};
use crate::error::{Error, Result};

/// Every built-in model.
pub const DEFINITIONS: &[Definition] = &[
    path::DEFINITION,
    ising::DEFINITION,
    grid::DEFINITION,
    ball::DEFINITION,
    interval::DEFINITION,
    hypercube::DEFINITION,
    independence::DEFINITION,
    finite::DEFINITION,
    mallows::DEFINITION,
    matchings::DEFINITION,
    tables::DEFINITION,
];

/// A built-in model's name and keys.
#[derive(Clone, Copy, Debug)]
pub struct Definition {
    /// The value of the `model` key.
    pub name: &'static str,
    /// What it is, in a line.
    pub about: &'static str,
    /// Its keys, in sets that models may share.
    key_sets: &'static [&'static [Key]],
    build: fn(&mut Settings) -> Result<Model>,
}

impl Definition {
    /// Its keys, besides [`COMMON_KEYS`].
    pub fn keys(&self) -> impl Iterator<Item = &'static Key> + use<> {
        self.key_sets.iter().copied().flatten()
    }
}

/// A model's keys and their values, with the defaults filled in.
pub type Keys = BTreeMap<String, Value>;

/// A Markov chain and where it starts, checked and ready to run.
#[derive(Clone)]
pub struct Model {
    pub(crate) family: Arc<dyn Family>,
    /// `None` stands for the worst start, which a run has to find.
    pub(crate) start: Option<Start>,
    keys: Keys,
    /// The files that keys name.
    files: BTreeMap<String, PathBuf>,
    /// What it was built from.
    spec: Spec,
}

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
        let is_learnt =
            self.spec.get("covariance").is_some_and(|it| named(it, &[("auto", ())]).is_some());
        let spec = match stored.get("covariance").filter(|_| is_learnt) {
            Some(covariance) => self.spec.clone().with("covariance", covariance.clone()),
            None => self.spec.clone(),
        };
        Self::anchored(&spec, Anchor::Summit, engine)
    }

    fn anchored(spec: &Spec, anchor: Anchor, engine: &Engine) -> Result<Self> {
        engine.progress().begin("building the model", 0.0);
        let names: Vec<_> =
            DEFINITIONS.iter().map(|definition| (definition.name, definition)).collect();
        let name = spec.get("model").ok_or_else(|| {
            Error::input("model", "this key is missing; add one such as model = \"ising\"")
        })?;
        let definition = choose("model", name, &names)?.1;
        let mut settings = Settings::new(spec, definition, engine)?;
        settings.anchor = anchor;
        engine.install(|| (definition.build)(&mut settings))
    }

    /// The keys as they were understood, defaults included.
    pub fn keys(&self) -> &Keys {
        &self.keys
    }

    /// The last step of a definition's `build`. `read_start` is called unless the start is the worst.
    fn assemble<F: Family>(
        settings: &mut Settings,
        family: F,
        read_start: impl FnOnce(&F, &mut Settings, &Value) -> Result<Start>,
    ) -> Result<Self> {
        let given = settings.given_start();
        let start = given.map(|value| read_start(&family, settings, value)).transpose()?;
        let (mut keys, files) =
            (std::mem::take(&mut settings.filled), std::mem::take(&mut settings.files));
        keys.entry("start".into()).or_insert("worst".into());
        Ok(Self { family: Arc::new(family), start, keys, files, spec: settings.spec.clone() })
    }

    /// The CRC-32 of the file that each key names.
    pub(crate) fn checksums(&self) -> Result<BTreeMap<String, u32>> {
        let checksum = |(key, path): (&String, &PathBuf)| {
            if path.exists() && !path.is_file() {
                let problem =
                    "a pipe cannot be read again, as saved runs and parts need; give a file";
                return Err(Error::input(key, problem));
            }
            let bytes = std::fs::read(path).map_err(|error| Error::input(path.display(), error))?;
            Ok((key.clone(), crc32fast::hash(&bytes)))
        };
        self.files.iter().map(checksum).collect()
    }

    /// The keys with this start filled in.
    pub(crate) fn keys_from(&self, start: &Start) -> Keys {
        let mut keys = self.keys.clone();
        keys.insert("start".into(), start.value.clone());
        keys
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Model").field(&self.keys).finish()
    }
}
