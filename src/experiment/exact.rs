//! The true curve, by iterating the transition operator.

use serde::{Deserialize, Serialize};

use super::steps::geometric;
use super::{FORMAT, StartChoice, Steps, worst};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::exact::{Crossing, Distance, Evolution};
use crate::model::{Keys, Model};
use crate::warning::{Warning, WarningCode};

/// Multiply-adds to spend on looking for the mixing time: a minute or two. With steps given it is
/// sought beyond them only briefly.
const WORK: u64 = 1 << 37;
const WORK_BEYOND: u64 = 1 << 34;
/// Multiply-adds between checks for cancellation.
const SLICE: u64 = 1 << 29;
/// How far the curve of a chain that never mixes is shown by default.
const NEVER_STEPS: u64 = 200;

/// The options of [`exact`].
#[derive(Clone, Debug)]
pub struct ExactOptions {
    /// Where to give the distance; by default, up to the mixing time.
    pub steps: Steps,
    /// The distance that counts as mixed.
    pub epsilon: f64,
    /// Which distance.
    pub distance: Distance,
}

impl Default for ExactOptions {
    fn default() -> Self {
        Self { steps: Steps::Auto, epsilon: 0.25, distance: Distance::Tv }
    }
}

/// A chain's true distance from stationarity. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exact {
    /// The version of the JSON format.
    pub format: u32,
    /// Every key of the model, with the defaults and the start filled in.
    pub model: Keys,
    /// How the start was chosen.
    pub start_choice: StartChoice,
    /// The states listed, those of weight zero included; or the classes, if `lumped`.
    pub states: usize,
    /// Whether states were lumped into classes, which loses nothing from this start.
    pub lumped: bool,
    /// Which distance the curve gives.
    pub distance: Distance,
    /// The distance at each step.
    pub curve: Vec<ExactPoint>,
    /// Where it comes down to ε.
    pub mixing_time: ExactMixingTime,
    /// Caveats, each with its cause and remedy.
    pub warnings: Vec<Warning>,
}

/// The true distance at one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExactPoint {
    /// The number of steps made.
    pub step: u64,
    /// The distance.
    pub exact: f64,
}

/// The true mixing time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExactMixingTime {
    /// The distance that counts as mixed.
    pub epsilon: f64,
    /// The first step within it; `None` if there is none, or none was reached.
    pub exact: Option<u64>,
    /// If the search ran out of work, a step at which the chain had not yet mixed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub beyond: Option<u64>,
}

/// The true distance from stationarity at each step, for a chain whose states can be listed or lumped.
pub fn exact(model: &Model, options: &ExactOptions, engine: &Engine) -> Result<Exact> {
    let ExactOptions { epsilon, distance, .. } = *options;
    if !(epsilon > 0.0 && (epsilon < 1.0 || distance == Distance::L2) && epsilon.is_finite()) {
        return Err(Error::input("epsilon", format!("{epsilon} is not strictly between 0 and 1")));
    }
    let fixed = options.steps.checkpoints()?;
    engine.install(|| {
        if model.start.is_none() {
            // Too many states are refused before any search for a start.
            model.family.clone().space(&model.family.extremes()[0], f64::INFINITY)?;
        }
        let (start, start_choice) = worst::resolve(model, epsilon.min(0.5), engine)?;
        engine.progress().begin("iterating", 0.0);
        let space = model.family.clone().space(&start, f64::INFINITY)?;
        let (operator, initial) = (space.operator()?, space.initial(&start));
        let obstacle = operator.obstacle(&initial).and_then(|obstacle| super::setup::obstacle_warning(&obstacle, false));

        let mut evolution = Evolution::new(&operator, initial);
        let mut steps = fixed.clone().unwrap_or_else(|| geometric(1 << 60));
        let asked = fixed.as_ref().map_or(WORK, |steps| operator.step_cost().saturating_mul(steps[steps.len() - 1]).saturating_add(WORK_BEYOND));
        let (mut curve, mut crossing) = (Vec::<ExactPoint>::new(), Crossing::Beyond(0));
        let slice = SLICE.max(8 * operator.step_cost());
        for _ in 0..asked.div_ceil(slice) {
            let (before, pending) = (evolution.step(), &steps[curve.len()..]);
            crossing = evolution.run_until_mixed(distance, epsilon, slice, pending, &mut |step, exact| {
                curve.push(ExactPoint { step, exact });
                true
            });
            engine.progress().add(0.0)?;
            if !matches!(crossing, Crossing::Beyond(step) if step > before) {
                break;
            }
        }
        if fixed.is_none() {
            steps = geometric(if crossing == Crossing::Never { NEVER_STEPS } else { evolution.step() });
        }
        for &step in &steps[curve.len()..] {
            evolution.advance_to(step);
            engine.progress().add(0.0)?;
            curve.push(ExactPoint { step, exact: evolution.distance(distance) });
        }

        let (exact, beyond) = match crossing {
            Crossing::At(step) => (Some(step), None),
            Crossing::Beyond(step) => (None, Some(step)),
            Crossing::Never => (None, None),
        };
        let limit = beyond.map(|step| Warning::new(WarningCode::WorkLimit, format!("the search for the mixing time ended at step {step}; give `steps` to go further")));
        Ok(Exact {
            format: FORMAT,
            model: model.keys_from(&start),
            start_choice,
            states: space.len(),
            lumped: space.start_at(0).is_none(),
            distance,
            curve,
            mixing_time: ExactMixingTime { epsilon, exact, beyond },
            warnings: obstacle.map(|obstacle| obstacle.0).into_iter().chain(limit).collect(),
        })
    })
}
