//! The main job: total variation against steps.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::measurement::Measurement;
use super::plan::Plan;
use super::saved::{Identity, StateFile};
use super::setup::Setup;
use super::simulation::Simulation;
use super::{StartChoice, Steps, Tv, check_chains, check_probability, planner, worst};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::model::Model;

/// The options of [`tv`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TvOptions {
    /// How many independent chains to run; by default, as many as the cost suggests.
    pub chains: Option<u64>,
    /// How long to run, and where to look.
    pub steps: Steps,
    /// The distance that counts as mixed.
    pub epsilon: f64,
    /// The least chance that all the bounds hold at once.
    pub confidence: f64,
    /// The seed of every random stream.
    pub seed: u64,
    /// Multiplies the default amount of work, which is at most about a minute of two cores.
    pub effort: f64,
    /// A file in which the run saves as it goes, and from which it resumes if the file exists. More
    /// `steps` or `effort` make a finished run longer.
    pub state: Option<PathBuf>,
}

impl Default for TvOptions {
    fn default() -> Self {
        Self {
            chains: None,
            steps: Steps::Auto,
            epsilon: 0.25,
            confidence: 0.95,
            seed: 0,
            effort: 1.0,
            state: None,
        }
    }
}

impl TvOptions {
    pub(super) fn check(&self) -> Result<()> {
        self.chains.map_or(Ok(()), check_chains)?;
        self.steps.checkpoints()?;
        check_probability("epsilon", self.epsilon)?;
        check_probability("confidence", self.confidence)?;
        if (1e-6..=1e9).contains(&self.effort) {
            Ok(())
        } else {
            Err(Error::input("effort", format!("{} is not from 1e-6 to 1e9", self.effort)))
        }
    }
}

/// Bounds the total variation distance from stationarity at each step, and so the mixing time.
///
/// ```
/// use mixtime::{Engine, Model, Spec, TvOptions, Verdict};
///
/// let model = Model::new(&Spec::new("path").with("min", 1).with("max", 20).with("weight", "x"))?;
/// let result = mixtime::tv(&model, &TvOptions::default(), &Engine::new(&Default::default())?)?;
/// assert_eq!(result.verdict, Verdict::Mixed);
/// println!("{} steps are enough", result.mixing_time.upper.unwrap());
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn tv(model: &Model, options: &TvOptions, engine: &Engine) -> Result<Tv> {
    engine.install(|| {
        let (setup, choice, plan, state) = prepare(model, options, None, engine)?;
        let mut simulation = Simulation::new(&setup, &plan, engine, [1, 1], state);
        let result = Measurement::run(&setup, &plan, &mut simulation, engine)?.conclude(choice)?;
        simulation.finish()?;
        Ok(result)
    })
}

/// Settles the start, and makes the plan or takes it from the state file.
pub(super) fn prepare(
    model: &Model,
    options: &TvOptions,
    shard: Option<[u64; 2]>,
    engine: &Engine,
) -> Result<(Setup, StartChoice, Plan, Option<StateFile>)> {
    options.check()?;
    let path = options.state.as_deref();
    let (setup, choice, plan, state) = match path.map(StateFile::open).transpose()?.flatten() {
        Some(mut state) => {
            let (setup, choice) = resume(&mut state, model, options, shard, engine)?;
            (setup, choice, state.contents.plan.clone(), Some(state))
        }
        None => {
            let identity = path.map(|_| Identity::new(model, options, shard)).transpose()?;
            let (setup, choice, plan) = begin(model, options, shard, engine)?;
            let create = |(path, identity)| StateFile::create(path, identity, plan.clone());
            let state = path.zip(identity).map(create).transpose()?;
            (setup, choice, plan, state)
        }
    };
    engine.progress().begin("running", 0.0);
    Ok((setup, choice, plan, state))
}

fn begin(
    model: &Model,
    options: &TvOptions,
    shard: Option<[u64; 2]>,
    engine: &Engine,
) -> Result<(Setup, StartChoice, Plan)> {
    let (start, choice) = worst::resolve(model, options.epsilon, engine)?;
    engine.progress().begin("pilot", 0.0);
    let mut setup = Setup::new(model, &start)?;
    let engine = &pilot_engine(&setup, shard, engine);
    let (learnt, spent) = planner::learn(&setup, options, engine)?;
    if !learnt.is_empty() {
        setup = Setup::watching(model, &start, &learnt)?;
    }
    let plan = planner::plan(&setup, options, spent, engine)?;
    Ok((setup, choice, Plan { start: Some((start.value, choice)), learnt, ..plan }))
}

/// Takes up a saved run, and makes it longer if the options now ask for that.
fn resume(
    state: &mut StateFile,
    model: &Model,
    options: &TvOptions,
    shard: Option<[u64; 2]>,
    engine: &Engine,
) -> Result<(Setup, StartChoice)> {
    let model = &state.contents.plan.model(model, state.model_keys(), engine)?;
    engine.progress().begin("opening the saved run", 0.0);
    state.check(&Identity::new(model, options, shard)?)?;
    let (setup, choice) = state.contents.plan.restore(model, state.groups(), engine)?;
    state.contents.plan.check_start(&setup, &state.contents.counts, engine)?;
    if let Some(reached) = state.outgrown_at(options) {
        engine.progress().begin("pilot", 0.0);
        let engine = &pilot_engine(&setup, shard, engine);
        let plan = state.contents.plan.lengthened(reached, &setup, options, engine)?;
        state.lengthen(plan, options)?;
    }
    Ok((setup, choice))
}

/// Parts must make the same plan, and a kernel that rounds floats does so differently on a GPU.
fn pilot_engine(setup: &Setup, shard: Option<[u64; 2]>, engine: &Engine) -> Engine {
    if shard.is_some() && !setup.shape.tabulated { engine.on_cpu() } else { engine.clone() }
}
