//! The main job: total variation against steps.

use super::measurement::Measurement;
use super::plan::Plan;
use super::setup::Setup;
use super::simulation::Simulation;
use super::{Steps, Tv, check_chains, check_probability, worst};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::model::Model;

/// The options of [`tv`].
#[derive(Clone, Debug)]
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
    options.check()?;
    engine.install(|| {
        let (start, choice) = worst::resolve(model, options.epsilon, engine)?;
        engine.progress().begin("pilot", 0.0);
        let setup = Setup::new(model, &start)?;
        let plan = Plan::new(&setup, options, engine)?;
        engine.progress().begin("running", 0.0);
        Measurement::run(&setup, &plan, &mut Simulation::new(&setup, &plan, engine), engine)?
            .conclude(model, choice)
    })
}
