//! The stationary law of a chain that is given only by its matrix.

use super::elimination::Plan;
use super::graph::{Digraph, Visit};
use super::point_mass;
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::exact::Transitions;

/// How closely, relatively, the flows along an edge must match for the chain to count as reversible.
const BALANCE_TOLERANCE: f64 = 1e-11;
/// Up to this many states elimination is quick whatever it fills in.
const ALWAYS_ELIMINATE: usize = 1000;
/// Steps that are enough for a chain that mixes fast, where elimination would fill the whole matrix.
const QUICK_STEPS: u64 = 400;
/// The most multiply-adds that either method may take: about a minute.
const MAX_WORK: u64 = 1 << 36;

pub(crate) struct Law {
    pub log_weights: Vec<f64>,
    pub reversible: bool,
}

/// The one stationary law of `step`.
pub(crate) fn find(step: &Transitions, progress: &Progress) -> Result<Law> {
    let root = recurrent_state(step)?;
    let mut moves = Digraph::of_moves(step, &(0..step.states()).collect::<Vec<_>>());
    let mut class: Vec<usize> =
        moves.breadth_first(root).into_iter().map(|visit| visit.vertex).collect();
    class.sort_unstable();
    if class.len() < step.states() {
        moves = Digraph::of_moves(step, &class);
    }
    let balanced = by_detailed_balance(&moves);
    let reversible = balanced.is_some();
    let on_class = balanced
        .or_else(|| {
            (class.len() > ALWAYS_ELIMINATE)
                .then(|| by_iteration(step, &class, QUICK_STEPS, progress))
                .flatten()
        })
        .or_else(|| Plan::new(&moves, MAX_WORK)?.eliminate(progress)?.log_stationary().into())
        .or_else(|| by_iteration(step, &class, MAX_WORK / (2 * step.cost() + 1024), progress));
    progress.add(0.0)?;
    let on_class = on_class.ok_or_else(|| {
        let problem =
            "the chain mixes too slowly to iterate, and is too large or too steep to eliminate";
        Error::Numerical(format!("the stationary law was not found: {problem}"))
    })?;
    let mut log_weights = vec![f64::NEG_INFINITY; step.states()];
    class.iter().zip(on_class).for_each(|(&state, weight)| log_weights[state] = weight);
    Ok(Law { log_weights, reversible })
}

/// A state that every state can reach.
fn recurrent_state(step: &Transitions) -> Result<usize> {
    let mark_those_reaching = |root: usize, marked: &mut [bool]| {
        let mut pending = vec![root];
        marked[root] = true;
        while let Some(to) = pending.pop() {
            step.links(to, |from, _| {
                pending.extend((!std::mem::replace(&mut marked[from], true)).then_some(from))
            });
        }
    };
    // The last search begins at a state that reaches no earlier one, so it is in a closed class.
    let (mut root, mut marked) = (0, vec![false; step.states()]);
    for state in 0..step.states() {
        if !marked[state] {
            root = state;
            mark_those_reaching(root, &mut marked);
        }
    }
    marked.fill(false);
    mark_those_reaching(root, &mut marked);
    let Some(apart) = marked.iter().position(|&reaches| !reaches) else { return Ok(root) };
    let problem = format!(
        "states {apart} and {root} never reach each other, so there is more than one stationary law"
    );
    Err(Error::input("transition", format!("{problem}; some state must be reachable from all")))
}

/// The weights that balance a spanning tree, if they balance every edge.
fn by_detailed_balance(moves: &Digraph) -> Option<Vec<f64>> {
    let log_ratio = |from, to| libm::log(moves.value(from, to)) - libm::log(moves.value(to, from));
    let mut log_weights = vec![0.0; moves.vertices()];
    // What rounding took from each weight, so that errors do not build up along a path of large ones.
    let mut lost = vec![0.0; moves.vertices()];
    for Visit { vertex: state, parent, .. } in moves.breadth_first(0).into_iter().skip(1) {
        let rise = log_ratio(parent, state) + lost[parent];
        log_weights[state] = log_weights[parent] + rise;
        lost[state] = rise - (log_weights[state] - log_weights[parent]);
    }
    let rise =
        |from: usize, to: usize| (log_weights[to] - log_weights[from]) + (lost[to] - lost[from]);
    let balanced = |from| {
        moves
            .edges(from)
            .all(|(to, _)| (rise(from, to) - log_ratio(from, to)).abs() <= BALANCE_TOLERANCE)
    };
    (0..moves.vertices()).all(balanced).then_some(log_weights)
}

/// Runs a lazy version of the chain from a point and from the uniform law until the two agree at every
/// state. One run that merely stopped changing could be stuck behind a bottleneck.
fn by_iteration(
    step: &Transitions,
    class: &[usize],
    steps: u64,
    progress: &Progress,
) -> Option<Vec<f64>> {
    const LAZINESS: f64 = 0.25;
    let mut uniform = vec![0.0; step.states()];
    class.iter().for_each(|&state| uniform[state] = 1.0 / class.len() as f64);
    let mut laws = [uniform, point_mass(step.states(), class[0])];
    let mut moved = vec![0.0; step.states()];
    for _ in (0..steps).take_while(|_| !progress.is_cancelled()) {
        for law in &mut laws {
            step.product(law, 0..law.len(), &mut moved);
            law.iter_mut()
                .zip(&moved)
                .for_each(|(mass, moved)| *mass = LAZINESS * *mass + (1.0 - LAZINESS) * moved);
        }
        let [first, second] = &laws;
        if class
            .iter()
            .all(|&x| first[x] > 1e-120 && (first[x] - second[x]).abs() <= 1e-12 * first[x])
        {
            return Some(class.iter().map(|&state| libm::log(first[state])).collect());
        }
    }
    None
}
