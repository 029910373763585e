//! Finding the start that `"worst"` stands for.

use serde::{Deserialize, Serialize};

use super::pilot::Pilot;
use super::setup::Setup;
use crate::backend::Engine;
use crate::error::Result;
use crate::exact::slowest_start;
use crate::model::Model;
use crate::model::family::Start;

/// Multiply-adds to spend on trying every state, and on trying the extremes exactly.
const ALL_STATES_WORK: u64 = 1 << 29;
const EXTREMES_WORK: u64 = 1 << 30;
/// The cost of racing the extremes.
const RACE_WORK: f64 = 1e9;
/// A race overrules the model's own order of its extremes only by this factor, which noise does not reach.
const CLEARLY_SLOWER: f64 = 1.5;

/// How the start was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum StartChoice {
    /// The user gave it.
    Given,
    /// It has the longest exact mixing time of all states.
    SlowestOfAll,
    /// It has the longest exact mixing time of the model's extreme states.
    SlowestExtreme,
    /// Of the model's extreme states, a pilot run found none clearly slower.
    PilotExtreme,
    /// It is the model's extreme state, up to symmetry.
    Extreme,
}

/// The model's start, or else the slowest that can be found.
pub fn resolve(model: &Model, epsilon: f64, engine: &Engine) -> Result<(Start, StartChoice)> {
    extreme(model, epsilon, engine)
}

/// The model's start, or else its slowest extreme. Jobs that draw states begin here, since a trap
/// would only spoil their draws. The search depends on neither the seed nor the back end.
pub fn extreme(model: &Model, epsilon: f64, engine: &Engine) -> Result<(Start, StartChoice)> {
    if let Some(start) = &model.start {
        return Ok((start.clone(), StartChoice::Given));
    }
    engine.progress().begin("finding the worst start", 0.0);
    let mut extremes = model.family.extremes();
    let setup = Setup::new(model, &extremes[0])?;
    if let Some(found) = exactly(&setup, &extremes, epsilon) {
        return Ok(found);
    }
    if extremes.len() == 1 {
        return Ok((extremes.remove(0), StartChoice::Extreme));
    }
    let engine = engine.on_cpu();
    let pilot = Pilot::new(&setup, &engine, 0);
    let origins: Vec<_> = extremes.iter().map(|start| start.origin.clone()).collect();
    let race = pilot.race(&origins, pilot.typical()?.as_ref(), RACE_WORK, u64::MAX)?;
    let time = |index: usize| race.arrivals[index].map_or(f64::INFINITY, |step| step as f64);
    let slowest = (0..extremes.len()).fold(0, |best, index| {
        if time(index) > CLEARLY_SLOWER * time(best) { index } else { best }
    });
    Ok((extremes.swap_remove(slowest), StartChoice::PilotExtreme))
}

fn exactly(setup: &Setup, extremes: &[Start], epsilon: f64) -> Option<(Start, StartChoice)> {
    let space = setup.space.as_ref().filter(|space| {
        space.start_at(0).is_some() && (extremes.len() > 1 || space.len() <= 1 << 12)
    })?;
    let operator = setup.operator()?;
    let mut candidates: Vec<_> = extremes
        .iter()
        .filter_map(|start| space.initial(start).iter().position(|&mass| mass == 1.0))
        .collect();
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
