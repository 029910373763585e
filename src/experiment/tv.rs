//! The main job: total variation against steps.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::measurement::Measurement;
use super::plan::Plan;
use super::saved::{Identity, StateFile};
use super::setup::Setup;
use super::simulation::Simulation;
use super::{StartChoice, Steps, Tv, check_chains, check_probability, worst};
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
    /// A file in which the run saves as it goes, and from which it resumes if the file exists.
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
        let result =
            Measurement::run(&setup, &plan, &mut simulation, engine)?.conclude(model, choice)?;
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
    let (start, choice) = worst::resolve(model, options.epsilon, engine)?;
    engine.progress().begin("pilot", 0.0);
    let setup = Setup::new(model, &start)?;
    // Parts must make the same plan, and a kernel that rounds floats does so differently on a GPU.
    let planner = if shard.is_some() && !setup.shape.tabulated { &engine.on_cpu() } else { engine };
    let make_plan = || super::planner::plan(&setup, options, planner);
    let state = options
        .state
        .as_ref()
        .map(|path| StateFile::open(path, Identity::new(model, options, shard)?, make_plan))
        .transpose()?;
    let plan = state.as_ref().map_or_else(make_plan, |state| Ok(state.contents.plan.clone()))?;
    plan.check(&setup)?;
    engine.progress().begin("running", 0.0);
    Ok((setup, choice, plan, state))
}
