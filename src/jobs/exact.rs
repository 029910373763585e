//! The true curve, by iterating the transition operator.

use serde::{Deserialize, Serialize};

use super::{Liu, Precision};
use crate::backend::Engine;
use crate::defaults;
use crate::error::{Error, Result};
use crate::exact::{
    Crossing, DISTANCE_ERROR, DISTANCE_STALL, Distance, Evolution, Operator, known, slowest_among,
    slowest_of_all, watched,
};
use crate::model::Model;
use crate::model::family::{Space, Start};
use crate::spec::Keys;
use crate::tv::plan::steps::geometric;
use crate::tv::planner::worst;
use crate::tv::{FORMAT, StartChoice, Steps};
use crate::warning::{Warning, WarningCode};

/// Multiply-adds to spend on looking for the mixing time: a minute or two. With steps given it is
/// sought beyond them only briefly.
const WORK: u64 = 1 << 37;
const WORK_BEYOND: u64 = 1 << 32;
/// Multiply-adds to spend on trying every state, when that is asked for: a quarter of an hour.
const ALL_STARTS_WORK: u64 = 1 << 41;
/// The same when it is not asked for, in a distance other than total variation: a second or two.
const OTHER_DISTANCE_WORK: u64 = 1 << 32;
/// A smaller distance is rounded to the digits that are known. A larger one has nine or more.
const SMALL_DISTANCE: f64 = 1e-5;
/// The last step at which a distance may be asked for.
const LAST_STEP: u64 = 1 << 60;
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
    /// Try every state to find the worst start, even where that is slow.
    pub all_starts: bool,
    /// Find the [`Precision`] of the reported statistic's average too.
    pub variance: bool,
}

impl Default for ExactOptions {
    fn default() -> Self {
        Self {
            steps: Steps::Auto,
            epsilon: defaults::EPSILON,
            distance: Distance::default(),
            all_starts: false,
            variance: false,
        }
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
    /// The steps by which rounding may have moved the mixing time, which then has only its known digits.
    /// It is 0 unless a step changes the distance by less than about one part in 1e11.
    #[serde(default)]
    pub mixing_time_error: u64,
    /// The precision of averages, if it was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precision: Option<Precision>,
    /// The closed forms for a Metropolis independence sampler.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub liu: Option<Liu>,
    /// Caveats, each with its cause and remedy.
    pub warnings: Vec<Warning>,
}

/// The true distance at one step.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExactPoint {
    /// The number of steps made.
    pub step: u64,
    /// The distance.
    pub exact: f64,
}

/// The true mixing time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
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
    exact_until(model, options, 1, engine)
}

/// The same, where a curve with no steps given runs to `multiple` times the mixing time.
pub(super) fn exact_until(
    model: &Model,
    options: &ExactOptions,
    multiple: u64,
    engine: &Engine,
) -> Result<Exact> {
    let ExactOptions { epsilon, distance, .. } = *options;
    if !(epsilon > 0.0 && (epsilon < 1.0 || distance == Distance::L2) && epsilon.is_finite()) {
        return Err(Error::input("epsilon", format!("{epsilon} is not strictly between 0 and 1")));
    }
    options.steps.checkpoints()?;
    engine.install(|| {
        let (start, choice) = resolve_start(model, options, engine)?;
        exact_from(model, (&start, choice), options, multiple, engine)
    })
}

/// Refuses a model with too many states, without any search for a start.
pub(super) fn check_listable(model: &Model) -> Result<()> {
    let start = model.start.clone().unwrap_or_else(|| model.family.extremes().remove(0));
    model.family.clone().space(&start, f64::INFINITY).map(drop)
}

pub(super) fn resolve_start(
    model: &Model,
    options: &ExactOptions,
    engine: &Engine,
) -> Result<(Start, StartChoice)> {
    match (&model.start, options.all_starts) {
        (_, true) if !model.family.takes_any_start() => {
            let start = model.family.extremes().remove(0).value;
            let problem = format!("this model always starts at `{start}`, so leave the option out");
            Err(Error::input("all-starts", problem))
        }
        (Some(start), false) => Ok((start.clone(), StartChoice::Given)),
        (Some(start), true) => Err(Error::input(
            "all-starts",
            format!(
                "the model starts at `{}`; start = \"worst\" would leave the choice open",
                start.value
            ),
        )),
        (None, false) => {
            check_listable(model)?;
            // An ℓ² distance may be asked for above 1, where total variation never is.
            let epsilon = if options.epsilon < 1.0 { options.epsilon } else { 0.5 };
            match worst::resolve(model, epsilon, engine)? {
                (start, StartChoice::SlowestOfAll) if options.distance != Distance::Tv => {
                    in_other_distance(model, start, options, engine)
                }
                found => Ok(found),
            }
        }
        (None, true) => {
            let space = model.family.clone().all_states()?;
            let operator = operator_of(&*space, engine)?;
            engine.progress().begin("trying every start", 0.0);
            let slowest =
                slowest_of_all(&operator, options.distance, options.epsilon, ALL_STARTS_WORK);
            engine.progress().add(0.0)?;
            let start = slowest.and_then(|state| space.start_at(state)).ok_or_else(|| {
                let problem = format!("trying each of {} states would take too long; without it, the extreme states are tried", space.len());
                Error::input("all-starts", problem)
            })?;
            Ok((start, StartChoice::SlowestOfAll))
        }
    }
}

/// The slowest of all starts in the distance asked for, which need not be `in_tv`, the slowest in total
/// variation. If that takes too long to find, `in_tv` stands.
fn in_other_distance(
    model: &Model,
    in_tv: Start,
    options: &ExactOptions,
    engine: &Engine,
) -> Result<(Start, StartChoice)> {
    let space = model.family.clone().space(&in_tv, f64::INFINITY)?;
    let operator = operator_of(&*space, engine)?;
    engine.progress().begin("trying every start", 0.0);
    let first = space.initial(&in_tv).iter().position(|&mass| mass == 1.0);
    let states: Vec<usize> = first.into_iter().chain(operator.starts()).collect();
    let slowest =
        slowest_among(&operator, &states, options.distance, options.epsilon, OTHER_DISTANCE_WORK);
    engine.progress().add(0.0)?;
    Ok(match slowest.and_then(|state| space.start_at(state)) {
        Some(start) => (start, StartChoice::SlowestOfAll),
        None => (in_tv, StartChoice::SlowestExtreme),
    })
}

/// The operator on `space`, which stops when the engine is cancelled.
pub(super) fn operator_of(space: &dyn Space, engine: &Engine) -> Result<Operator> {
    engine.progress().begin("making the matrix", 0.0);
    watched(engine.progress(), || space.operator())
}

/// A warning if the chain has transient states, of which `consequence` says what follows.
pub(super) fn transient_warning(operator: &Operator, consequence: &str) -> Option<Warning> {
    let transient = operator.transient();
    let first = transient.first()?;
    let which = match transient.len() {
        1 => format!("state {first} is"),
        count => format!("{count} states, of which {first} is the first, are"),
    };
    let message = format!(
        "{which} transient, with no mass under π, so {consequence}; `exact` counts the time to leave such states"
    );
    Some(Warning::new(WarningCode::TransientStates, message))
}

impl ExactPoint {
    fn new(step: u64, distance: f64) -> Self {
        let is_small = distance < SMALL_DISTANCE;
        Self { step, exact: if is_small { known(distance, DISTANCE_ERROR) } else { distance } }
    }
}

/// Why the search for the mixing time ended after `step`, with the distance at `distance`.
fn ended_warning(step: u64, distance: f64, epsilon: f64) -> Warning {
    let message = if distance < epsilon + DISTANCE_STALL {
        format!(
            "after step {step} rounding hides whether the distance is under {epsilon:e}; a larger `epsilon` would do"
        )
    } else if step >= LAST_STEP {
        "the chain has not mixed by the last step that can be counted; `spectrum` gives its relaxation time".into()
    } else {
        format!(
            "the search for the mixing time ended at step {step}; `exact` with `steps` goes further"
        )
    };
    Warning::new(WarningCode::WorkLimit, message)
}

pub(super) fn exact_from(
    model: &Model,
    (start, start_choice): (&Start, StartChoice),
    options: &ExactOptions,
    multiple: u64,
    engine: &Engine,
) -> Result<Exact> {
    let ExactOptions { epsilon, distance, .. } = *options;
    let fixed = options.steps.checkpoints()?;
    engine.progress().begin("listing the states", 0.0);
    let space = model.family.clone().space(start, f64::INFINITY)?;
    let operator = operator_of(&*space, engine)?;
    let initial = space.initial(start);
    let precision = options
        .variance
        .then(|| Precision::of(model, start, &*space, &operator, engine))
        .transpose()?;
    engine.progress().begin("iterating", 0.0);
    let obstacle = operator
        .obstacle(&initial)
        .and_then(|obstacle| crate::tv::plan::setup::obstacle_warning(&obstacle, false));

    let mut evolution = Evolution::new(&operator, initial);
    evolution.check(distance)?;
    let mut curve = Vec::new();
    let work = fixed.as_ref().map_or(WORK, |steps| {
        operator.step_cost().saturating_mul(steps[steps.len() - 1]).saturating_add(WORK_BEYOND)
    });
    let checkpoints = fixed.clone().unwrap_or_else(|| geometric(LAST_STEP));
    let crossing =
        evolution.run_until_mixed(distance, epsilon, work, &checkpoints, &mut |step, exact| {
            curve.push(ExactPoint::new(step, exact))
        });
    engine.progress().add(0.0)?;
    let last_distance = evolution.distance(distance);
    let steps = fixed.unwrap_or_else(|| {
        geometric(match crossing {
            Crossing::At(step) | Crossing::Near { step, .. } => step.saturating_mul(multiple),
            Crossing::Beyond(_) => evolution.step(),
            Crossing::Never => NEVER_STEPS,
        })
    });
    for &step in &steps[curve.len()..] {
        evolution.advance_to(step);
        curve.push(ExactPoint::new(step, evolution.distance(distance)));
        engine.progress().add(0.0)?;
    }

    let mut mixing_time = ExactMixingTime { epsilon, exact: None, beyond: None };
    let mut mixing_time_error = 0;
    let mut warnings = Vec::from_iter(obstacle.map(|obstacle| obstacle.0));
    match crossing {
        Crossing::At(step) => mixing_time.exact = Some(step),
        Crossing::Near { step, margin } => {
            // Whole numbers are rounded here, since `f64` does not hold them all.
            let unit = 10_u64.pow(margin.ilog10() + 1).min(10_u64.pow(step.ilog10()));
            mixing_time.exact = Some(step.saturating_add(unit / 2) / unit * unit);
            mixing_time_error = margin;
        }
        Crossing::Beyond(step) => {
            mixing_time.beyond = Some(step);
            warnings.push(ended_warning(step, last_distance, epsilon));
        }
        Crossing::Never => {}
    }
    warnings.extend(model.family.mixing_caveats(start));
    warnings.extend(engine.progress().take_warnings());
    Ok(Exact {
        format: FORMAT,
        model: model.keys_from(start),
        start_choice,
        states: space.len(),
        lumped: space.start_at(0).is_none(),
        distance,
        curve,
        mixing_time,
        mixing_time_error,
        precision,
        liu: Liu::of(&operator)?,
        warnings,
    })
}
