//! The start from which a chain takes longest to mix.

use rayon::prelude::*;

use super::powers::Powers;
use crate::exact::distance::within;
use crate::exact::operator::point_mass;
use crate::exact::{Crossing, Distance, Evolution, Operator};

/// Distances closer than this are tied.
const TIE: f64 = 1e-10;
/// About how many dense products a race of every state takes.
const RACE_PRODUCTS: u64 = 30;

/// The index into `candidates`, which may be transient, of the one with the largest total-variation
/// mixing time; `None` if finding it would take more than about `work` multiply-adds.
///
/// One that never mixes wins, the higher floor first. Ties go to the larger distance at the mixing
/// time, and then to the earlier candidate.
pub fn slowest_start(
    operator: &Operator,
    candidates: &[usize],
    epsilon: f64,
    work: u64,
) -> Option<usize> {
    if candidates.len() <= 1 {
        return candidates.first().map(|_| 0);
    }
    let share = work / candidates.len() as u64;
    let race_cost = Powers::new(operator)
        .product_cost()
        .map(|cost| RACE_PRODUCTS * cost)
        .filter(|&cost| cost <= work);
    if race_cost.is_none() && share < operator.step_cost() {
        return None;
    }
    if let Some(stuck) = most_stuck(operator, candidates, epsilon) {
        return Some(stuck);
    }
    match race_cost {
        Some(cost) => {
            one_by_one(operator, candidates, Distance::Tv, epsilon, cost / candidates.len() as u64)
                .or_else(|| race(operator, candidates, epsilon, work))
        }
        None => one_by_one(operator, candidates, Distance::Tv, epsilon, share),
    }
}

/// The index of the initial law that takes longest to come within `epsilon`, if `work` can tell.
pub fn slowest_law(
    operator: &Operator,
    laws: &[Vec<f64>],
    epsilon: f64,
    work: u64,
) -> Option<usize> {
    let floors = laws.iter().map(|law| operator.floor(law, Distance::Tv));
    highest_stuck(floors, epsilon).or_else(|| {
        let share = work / laws.len() as u64;
        let run = |law: &Vec<f64>| mixing(operator, law.clone(), Distance::Tv, epsilon, share);
        latest(&laws.par_iter().map(run).collect::<Option<Vec<_>>>()?)
    })
}

/// The start, transient or not, that takes longest to come within `epsilon` in any `kind` of distance.
pub fn slowest_of_all(
    operator: &Operator,
    kind: Distance,
    epsilon: f64,
    work: u64,
) -> Option<usize> {
    slowest_among(operator, &operator.starts(), kind, epsilon, work)
}

/// The same among some `states`, of which the earlier wins a tie.
pub fn slowest_among(
    operator: &Operator,
    states: &[usize],
    kind: Distance,
    epsilon: f64,
    work: u64,
) -> Option<usize> {
    let index = match kind {
        Distance::Tv => slowest_start(operator, states, epsilon, work),
        _ => one_by_one(operator, states, kind, epsilon, work / states.len() as u64),
    };
    index.map(|index| states[index])
}

/// The index of the candidate whose total variation stays highest, if that is above `epsilon`.
fn most_stuck(operator: &Operator, candidates: &[usize], epsilon: f64) -> Option<usize> {
    let highest = |floor: &dyn Fn(usize) -> f64| {
        highest_stuck(candidates.iter().map(|&state| floor(state)), epsilon)
    };
    let classes = operator.classes();
    if let Some(recurrent) = highest(&|state| classes.floor_from(state)) {
        return Some(recurrent);
    }
    // A transient state's floor takes steps to find, and is no higher than those of the states that
    // it leads to.
    if !(0..operator.states()).any(|state| is_stuck(classes.floor_from(state), epsilon)) {
        return None;
    }
    highest(&|state| match classes.cell_of(state) {
        Some(_) => 0.0,
        None => operator.floor(&point_mass(operator.states(), state), Distance::Tv),
    })
}

fn is_stuck(floor: f64, epsilon: f64) -> bool {
    !within(floor - 1e-12, epsilon)
}

/// The index of the highest of some floors, if that is above `epsilon`.
fn highest_stuck(floors: impl Iterator<Item = f64>, epsilon: f64) -> Option<usize> {
    let stuck = floors.enumerate().filter(|&(_, floor)| is_stuck(floor, epsilon));
    first_largest(&stuck.collect::<Vec<_>>())
}

/// The mixing time from a law and the distance then, unless finding them takes over `work`.
fn mixing(
    operator: &Operator,
    initial: Vec<f64>,
    kind: Distance,
    epsilon: f64,
    work: u64,
) -> Option<(u64, f64)> {
    let mut evolution = Evolution::new(operator, initial);
    match evolution.run_until_mixed(kind, epsilon, work, &[], &mut |_, _| {}) {
        Crossing::At(step) | Crossing::Near { step, .. } => Some((step, evolution.distance(kind))),
        Crossing::Never => Some((u64::MAX, 0.0)),
        Crossing::Beyond(_) => None,
    }
}

/// Gives each candidate `share` of work, and gives up as soon as one needs more.
fn one_by_one(
    operator: &Operator,
    candidates: &[usize],
    kind: Distance,
    epsilon: f64,
    share: u64,
) -> Option<usize> {
    let run = |&state: &usize| {
        mixing(operator, point_mass(operator.states(), state), kind, epsilon, share)
    };
    // The least likely state is usually among the slowest, so trying it first makes giving up quick.
    let log_pi = operator.log_pi();
    if candidates.len() > 16 {
        run(candidates.iter().min_by(|&&x, &&y| log_pi[x].total_cmp(&log_pi[y]))?)?;
    }
    latest(&candidates.par_iter().map(run).collect::<Option<Vec<_>>>()?)
}

/// The index of the longest of some results of [`mixing`].
fn latest(results: &[(u64, f64)]) -> Option<usize> {
    let longest = results.iter().map(|&(step, _)| step).max()?;
    let last = results.iter().enumerate().filter(|(_, result)| result.0 == longest);
    first_largest(&last.map(|(index, result)| (index, result.1)).collect::<Vec<_>>())
}

/// Runs all the candidates together by dense powers and drops those that have mixed. The leaps grow
/// until one would drop everybody, and then shrink to a single step.
fn race(operator: &Operator, candidates: &[usize], epsilon: f64, mut work: u64) -> Option<usize> {
    let states = operator.states();
    let mut powers = Powers::new(operator);
    let at_first = |index: usize| 1.0 - operator.pi()[candidates[index]];
    let mut runners: Vec<usize> =
        (0..candidates.len()).filter(|&index| !within(at_first(index), epsilon)).collect();
    if runners.is_empty() {
        let distances: Vec<_> =
            (0..candidates.len()).map(|index| (index, at_first(index))).collect();
        return first_largest(&distances);
    }
    let mut laws: Vec<f64> =
        runners.iter().flat_map(|&index| point_mass(states, candidates[index])).collect();
    let (mut level, mut leaps, mut growing) = (0, 0, true);
    loop {
        let product_cost = powers.product_cost()? * runners.len() as u64 / states as u64;
        work = work
            .checked_sub(powers.cost_to_make(level)? + product_cost + 1)
            .filter(|_| !operator.is_stopped())?;
        let next = powers.advance(&laws, level);
        let distances: Vec<f64> =
            next.chunks(states).map(|law| Distance::Tv.between(law, operator.pi())).collect();
        let unmixed = || (0..distances.len()).filter(|&place| !within(distances[place], epsilon));
        if unmixed().next().is_some() {
            runners = unmixed().map(|place| runners[place]).collect();
            laws = unmixed().flat_map(|place| &next[place * states..][..states]).copied().collect();
            leaps += 1;
            if growing && leaps == 3 {
                (level, leaps) = (Some(level + 1).filter(|&level| level <= Powers::TOP_LEVEL)?, 0);
            }
        } else if level > 0 {
            (level, growing) = (level - 1, false);
        } else {
            return first_largest(&runners.into_iter().zip(distances).collect::<Vec<_>>());
        }
    }
}

/// The first index whose value ties with the largest.
fn first_largest(values: &[(usize, f64)]) -> Option<usize> {
    let largest = values.iter().map(|&(_, value)| value).fold(0.0, f64::max);
    values.iter().find(|&&(_, value)| value >= largest - TIE).map(|&(index, _)| index)
}
