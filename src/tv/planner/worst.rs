//! Finding the start that `"worst"` stands for. The search depends on neither the seed nor the back end.

use super::pilot::Pilot;
use crate::backend::Engine;
use crate::error::Result;
use crate::exact::{slow_states, slowest_law, slowest_start};
use crate::model::Model;
use crate::model::family::{Space, Start};
use crate::spec::Value;
use crate::tv::plan::StartChoice;
use crate::tv::plan::setup::Setup;

/// Multiply-adds to spend on trying every state, and on trying a few exactly.
const ALL_STATES_WORK: u64 = 1 << 29;
const EXTREMES_WORK: u64 = 1 << 30;
/// The same for finding the slowest eigenvectors.
const EIGENVECTOR_WORK: u64 = 1 << 27;
/// The most states that are all tried where the model has only one extreme.
const FEW_STATES: usize = 1 << 12;
/// The cost of a race.
const RACE_WORK: f64 = 1e9;
/// A race overrules the order of its starts only by this factor in time, which noise does not reach.
const CLEARLY_SLOWER: f64 = 1.5;
/// The same for the distance left, between starts that never arrived.
const CLEARLY_FARTHER: f64 = 0.2;

/// The model's start, or else the slowest that can be found.
pub fn resolve(model: &Model, epsilon: f64, engine: &Engine) -> Result<(Start, StartChoice)> {
    search(model, engine, |setup| {
        let (start, choice) = slowest_extreme(setup, epsilon, engine)?;
        engine.progress().add(0.0)?;
        let found = challenge(model, setup, (start, choice), epsilon, engine)?;
        engine.progress().add(0.0).map(|()| found)
    })
}

/// The model's start, or else its slowest extreme. Jobs that draw states begin here, since a trap
/// would only spoil their draws.
pub fn extreme(model: &Model, epsilon: f64, engine: &Engine) -> Result<(Start, StartChoice)> {
    search(model, engine, |setup| slowest_extreme(setup, epsilon, engine))
}

/// The start that an earlier search found, from its value.
pub fn named(model: &Model, value: &Value) -> Option<Start> {
    if let Some(start) = &model.start {
        return Some(start.clone());
    }
    let (family, is_wanted) = (&model.family, |start: &Start| start.value == *value);
    let extremes = family.extremes();
    let listed = || {
        let space = family.clone().space(&extremes[0], f64::INFINITY).ok()?;
        (0..space.len()).filter_map(|index| space.start_at(index)).find(is_wanted)
    };
    let trap = || family.traps().into_iter().find(is_wanted);
    extremes.iter().find(|start| is_wanted(start)).cloned().or_else(trap).or_else(listed)
}

fn search(
    model: &Model,
    engine: &Engine,
    find: impl FnOnce(&Setup) -> Result<(Start, StartChoice)>,
) -> Result<(Start, StartChoice)> {
    if let Some(start) = &model.start {
        return Ok((start.clone(), StartChoice::Given));
    }
    engine.progress().begin("finding the worst start", 0.0);
    find(&Setup::new(model, &model.family.extremes()[0])?)
}

/// The slowest of the extremes, or of all the states of positive weight if they are few.
fn slowest_extreme(setup: &Setup, epsilon: f64, engine: &Engine) -> Result<(Start, StartChoice)> {
    let mut extremes = setup.model.family.extremes();
    if let Some(found) = exactly(setup, &extremes, epsilon) {
        return Ok(found);
    }
    if extremes.len() == 1 {
        return Ok((extremes.remove(0), StartChoice::Extreme));
    }
    let engine = engine.on_cpu();
    let pilot = Pilot::new(setup, &engine, 0);
    let origins: Vec<_> = extremes.iter().map(|start| start.origin.clone()).collect();
    let race = pilot.race(&origins, pilot.typical()?.as_ref(), RACE_WORK, u64::MAX)?;
    Ok((extremes.swap_remove(latest(&race.arrivals)), StartChoice::PilotExtreme))
}

/// The first start that no later one is clearly slower than.
fn latest(arrivals: &[Option<u64>]) -> usize {
    let time = |index: usize| arrivals[index].map_or(f64::INFINITY, |step| step as f64);
    (0..arrivals.len())
        .fold(0, |best, index| if time(index) > CLEARLY_SLOWER * time(best) { index } else { best })
}

/// The list of states, unless there is none or it is of classes.
fn states(setup: &Setup) -> Option<&dyn Space> {
    setup.space.as_deref().filter(|space| space.start_at(0).is_some())
}

fn indices(space: &dyn Space, starts: &[Start]) -> Vec<usize> {
    let index = |start| space.initial(start).iter().position(|&mass| mass == 1.0);
    starts.iter().filter_map(index).collect()
}

/// [`slowest_extreme`] by exact mixing times, if those are cheap.
fn exactly(setup: &Setup, extremes: &[Start], epsilon: f64) -> Option<(Start, StartChoice)> {
    let space = states(setup).filter(|space| extremes.len() > 1 || space.len() <= FEW_STATES)?;
    let operator = setup.operator()?;
    let mut candidates = indices(space, extremes);
    let count = candidates.len();
    candidates.extend((0..space.len()).filter(|&state| operator.log_pi()[state].is_finite()));
    let of_all = slowest_start(operator, &candidates, epsilon, ALL_STATES_WORK)
        .map(|index| (index, StartChoice::SlowestOfAll));
    let of_extremes = || {
        slowest_start(operator, &candidates[..count], epsilon, EXTREMES_WORK)
            .map(|index| (index, StartChoice::SlowestExtreme))
    };
    let (index, choice) = of_all.or_else(|| (count > 1).then(of_extremes)?)?;
    Some((space.start_at(candidates[index])?, choice))
}

/// The slowest of a start and of those that [`slowest_extreme`] leaves out: traps and transient states.
fn challenge(
    model: &Model,
    setup: &Setup,
    (start, mut choice): (Start, StartChoice),
    epsilon: f64,
    engine: &Engine,
) -> Result<(Start, StartChoice)> {
    if !setup.model.family.takes_any_start() {
        return Ok((start, choice));
    }
    let listed = states(setup).zip(setup.operator());
    if let Some((space, operator)) = listed.filter(|_| choice == StartChoice::SlowestOfAll) {
        // Only the transient states are still to be tried.
        let mut candidates = indices(space, std::slice::from_ref(&start));
        candidates.extend(operator.transient());
        let slowest = slowest_start(operator, &candidates, epsilon, ALL_STATES_WORK);
        match slowest.and_then(|index| space.start_at(candidates[index])) {
            Some(slowest) => return Ok((slowest, choice)),
            // They are too many, so it can no longer be called the slowest of all.
            None => choice = StartChoice::SlowestExtreme,
        }
    }
    let mut starts = [vec![start], setup.model.family.traps()].concat();
    if let Some((space, operator)) = listed {
        let slow = slow_states(operator, EIGENVECTOR_WORK);
        starts.extend(slow.into_iter().filter_map(|state| space.start_at(state)));
    }
    let by_operator = |(space, operator): (&dyn Space, _)| {
        let candidates = indices(space, &starts);
        if candidates.len() == starts.len() {
            return slowest_start(operator, &candidates, epsilon, EXTREMES_WORK);
        }
        // Some start is random.
        let laws: Vec<_> = starts.iter().map(|start| space.initial(start)).collect();
        slowest_law(operator, &laws, epsilon, EXTREMES_WORK)
    };
    let slowest = match listed.and_then(by_operator) {
        Some(index) => index,
        None if starts.len() == 1 => 0,
        None => race_traps(model, setup, &starts, epsilon, engine)?,
    };
    Ok((starts.swap_remove(slowest), if slowest == 0 { choice } else { StartChoice::Trap }))
}

/// Which of some starts is the slowest; the first, unless another clearly is.
fn race_traps(
    model: &Model,
    setup: &Setup,
    starts: &[Start],
    epsilon: f64,
    engine: &Engine,
) -> Result<usize> {
    // A start that is proved never to mix needs no race. A listed model's race shows that by itself.
    for (index, start) in starts.iter().enumerate().filter(|_| setup.space.is_none()) {
        if Setup::new(model, start)?.obstacle().is_some_and(|(_, floor)| floor > epsilon) {
            return Ok(index);
        }
        engine.progress().add(0.0)?;
    }
    let engine = engine.on_cpu();
    let pilot = Pilot::new(setup, &engine, 0);
    let target = match pilot.typical()? {
        Some(sample) => Some(sample),
        None => pilot.squeeze(RACE_WORK)?.map(|squeeze| squeeze.sample),
    };
    let origins: Vec<_> = starts.iter().map(|start| start.origin.clone()).collect();
    let race = pilot.race(&origins, target.as_ref(), RACE_WORK, u64::MAX)?;
    let slowest = latest(&race.arrivals);
    if race.arrivals[slowest].is_some() {
        return Ok(slowest);
    }
    let distance =
        |index: usize| race.ends[index].distance(target.as_ref().unwrap_or(&race.pooled));
    let farther = |best, index| {
        if distance(index) > distance(best) + CLEARLY_FARTHER { index } else { best }
    };
    Ok((0..starts.len()).fold(slowest, farther))
}
