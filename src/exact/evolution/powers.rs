//! Dense powers of a small chain's matrix, which cross any number of steps in logarithmic time.
//!
//! Nothing is subtracted and each row is rescaled to a sum of 1, so even the chance of crossing a
//! high barrier keeps its relative accuracy.

use std::sync::Arc;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};
use rayon::prelude::*;

use crate::exact::Operator;
use crate::exact::layout::flushed;
use crate::exact::operator::{RowVector, point_mass};

/// The most states for which dense powers are kept: 32 MiB each.
const MAX_DENSE_STATES: usize = 2048;
/// How many multiply-adds of a dense product take the time of one in a sparse step.
const DENSE_SPEEDUP: u64 = 8;
/// Laws multiplied by one task. It is fixed so that rounding does not depend on the threads.
const TASK_LAWS: usize = 128;

/// The matrix to the powers 1, 4, 16, …, each made when first needed. Clones share those already made.
#[derive(Clone)]
pub(crate) struct Powers<'a> {
    operator: &'a Operator,
    /// Each holds the laws from every state, one after another.
    levels: Vec<Arc<Vec<f64>>>,
}

impl<'a> Powers<'a> {
    /// The highest level whose steps can be counted.
    pub const TOP_LEVEL: usize = 31;

    pub fn new(operator: &'a Operator) -> Self {
        Self { operator, levels: Vec::new() }
    }

    /// The steps that `level` takes at once.
    pub fn steps(level: usize) -> u64 {
        1 << (2 * level)
    }

    /// The highest level that takes at most `steps`, which is positive.
    pub fn level_within(steps: u64) -> usize {
        steps.ilog2() as usize / 2
    }

    /// The cost of multiplying as many laws as there are states, or `None` if the chain is too large.
    pub fn product_cost(&self) -> Option<u64> {
        let states = self.operator.states();
        (states <= MAX_DENSE_STATES).then(|| (states as u64).pow(3) / DENSE_SPEEDUP + 1024)
    }

    /// The cost of making the levels up to `level` that are still missing.
    pub fn cost_to_make(&self, level: usize) -> Option<u64> {
        Some(2 * (level + 1).saturating_sub(self.levels.len()) as u64 * self.product_cost()?)
    }

    /// The `laws`, laid one after another, after the steps of `level`.
    pub fn advance(&mut self, laws: &[f64], level: usize) -> Vec<f64> {
        while self.levels.len() <= level {
            let next = match self.levels.last() {
                None => dense(self.operator),
                Some(last) => {
                    let square = product(self.operator, last, last);
                    product(self.operator, &square, &square)
                }
            };
            self.levels.push(Arc::new(next));
        }
        product(self.operator, laws, &self.levels[level])
    }
}

/// The matrix of one whole step, row after row.
pub(crate) fn dense(operator: &Operator) -> Vec<f64> {
    let row = |state| {
        let mut law = RowVector::new(point_mass(operator.states(), state));
        law.step(operator.stages());
        law.values
    };
    (0..operator.states()).into_par_iter().flat_map_iter(row).collect()
}

fn product(operator: &Operator, laws: &[f64], matrix: &[f64]) -> Vec<f64> {
    let states = operator.states();
    let transposed = MatRef::from_column_major_slice(matrix, states, states);
    let mut result = vec![0.0; laws.len()];
    result.par_chunks_mut(TASK_LAWS * states).zip(laws.par_chunks(TASK_LAWS * states)).for_each(
        |(result, laws)| {
            if operator.is_stopped() {
                return;
            }
            let count = laws.len() / states;
            let columns = MatRef::from_column_major_slice(laws, states, count);
            let target = MatMut::from_column_major_slice_mut(result, states, count);
            matmul(target, Accum::Replace, transposed, columns, 1.0, Par::Seq);
            for law in result.chunks_mut(states) {
                let scale = law.iter().sum::<f64>().recip();
                law.iter_mut().for_each(|mass| *mass = flushed(*mass * scale));
            }
        },
    );
    result
}
