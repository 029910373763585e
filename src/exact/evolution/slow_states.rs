//! A few states that are likely to be the slowest starts of a chain too large to try every state.
//!
//! A function f, after t products with the matrix, holds the mean of f at step t from every start
//! at once. Where that is still far from its mean under π, the chain has not mixed. Several functions,
//! kept orthogonal, turn into the slowest eigenvectors, whether or not the chain is reversible.

use std::collections::VecDeque;

use crate::exact::spectrum::noise;
use crate::exact::{Operator, Transitions};

/// The functions that are followed together, and so the most bottlenecks that can be told apart.
const FUNCTIONS: usize = 4;
/// Steps between orthogonalisations, which cost about as much as a step of a sparse chain.
const STEPS_IN_ROUND: u64 = 16;
/// Once every function has shrunk by this factor, all starts mixed long ago.
const FADED: f64 = 1e-12;
/// Values of a function of length 1 that are closer than this are tied.
const TIE: f64 = 1e-12;

/// The values of all the functions at one state.
type Values = [f64; FUNCTIONS];

/// Distinct starts at both extremes of the slowest eigenvectors, and the transient state that is
/// the most moves from a recurrent one. It takes at most about `work` multiply-adds, of which 2²⁷
/// take a tenth of a second, and gives no extremes if those do not pay for a few steps.
pub fn slow_states(operator: &Operator, work: u64) -> Vec<usize> {
    let starts = operator.starts();
    let functions = slow_functions(operator, &starts, work);
    let extremes = functions.iter().flat_map(|functions| {
        let ends = (0..FUNCTIONS).flat_map(|index| [(index, 1.0), (index, -1.0)]);
        ends.filter_map(|(index, sign)| {
            last_largest(&starts, |state| sign * functions[state][index])
        })
    });
    let mut states = Vec::new();
    for state in extremes.chain(deepest_transient(operator)) {
        if !states.contains(&state) {
            states.push(state);
        }
    }
    states
}

/// Orthonormal functions with mean zero under π, which have been multiplied by the matrix for as
/// long as `work` allows.
fn slow_functions(operator: &Operator, starts: &[usize], work: u64) -> Option<Vec<Values>> {
    let entries: u64 = operator.stages().iter().map(Transitions::entries).sum();
    let rounds = work / (entries * FUNCTIONS as u64 * STEPS_IN_ROUND);
    if rounds == 0 {
        return None;
    }
    let mut functions = vec![[0.0; FUNCTIONS]; operator.states()];
    for &state in starts {
        functions[state] = std::array::from_fn(|index| noise(state, index));
    }
    let transient = operator.transient();
    if !transient.is_empty() {
        // The first function is then the chance of still being at a transient state.
        functions.iter_mut().for_each(|values| values[0] = 0.0);
        transient.iter().for_each(|&state| functions[state][0] = 1.0);
    }
    let mut spare = functions.clone();
    let mut sizes = [1.0; FUNCTIONS];
    for _ in 0..rounds {
        for _ in 0..STEPS_IN_ROUND {
            if operator.is_stopped() {
                return None;
            }
            for stage in operator.stages().iter().rev() {
                average_over_moves(stage, &functions, &mut spare);
                std::mem::swap(&mut functions, &mut spare);
            }
        }
        for (index, size) in sizes.iter_mut().enumerate() {
            *size *= orthonormalise(&mut functions, index, starts, operator.pi());
        }
        if sizes.iter().all(|&size| size < FADED) {
            break;
        }
    }
    Some(functions)
}

/// Sets `means` to the mean of `functions` after one move from each state.
fn average_over_moves(stage: &Transitions, functions: &[Values], means: &mut [Values]) {
    means.fill([0.0; FUNCTIONS]);
    for (to, values) in functions.iter().enumerate() {
        stage.arrivals(to, |from, chance| {
            means[from].iter_mut().zip(values).for_each(|(mean, value)| *mean += chance * value);
        });
    }
}

/// Takes its mean and its parts along the earlier functions out of the function `index`, and scales
/// it to length 1 unless it has vanished. Returns the length that it had.
fn orthonormalise(functions: &mut [Values], index: usize, starts: &[usize], pi: &[f64]) -> f64 {
    let mean: f64 = starts.iter().map(|&state| pi[state] * functions[state][index]).sum();
    starts.iter().for_each(|&state| functions[state][index] -= mean);
    let overlap = |functions: &[Values], other: usize| -> f64 {
        starts.iter().map(|&state| functions[state][index] * functions[state][other]).sum()
    };
    for earlier in 0..index {
        let part = overlap(functions, earlier);
        for &state in starts {
            functions[state][index] -= part * functions[state][earlier];
        }
    }
    let length = overlap(functions, index).sqrt();
    if length > 0.0 {
        starts.iter().for_each(|&state| functions[state][index] /= length);
    }
    length
}

/// The last of `states` whose value ties with the largest, if that is positive.
fn last_largest(states: &[usize], value: impl Fn(usize) -> f64) -> Option<usize> {
    let largest = states.iter().map(|&state| value(state)).fold(0.0, f64::max);
    states.iter().copied().rfind(|&state| largest > TIE && value(state) >= largest - TIE)
}

/// The transient state that needs the most moves to reach a recurrent one.
fn deepest_transient(operator: &Operator) -> Option<usize> {
    let mut deepest = *operator.transient().first()?;
    let mut reached: Vec<bool> = operator.log_pi().iter().map(|log| log.is_finite()).collect();
    let mut queue = VecDeque::from(operator.support());
    while let Some(to) = queue.pop_front() {
        // A chain with transient states is given by one matrix.
        operator.stages()[0].links(to, |from, _| {
            if !std::mem::replace(&mut reached[from], true) {
                queue.push_back(from);
                deepest = from;
            }
        });
    }
    Some(deepest)
}
