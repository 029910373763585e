//! What the models whose states are the numbers `0..n` share: their list of states, and a table of
//! moves as a kernel.

use std::sync::Arc;

use super::lookups::Lookups;
use super::table::{TableKernel, alias_slots};
use super::weights::tabulate;
use crate::error::Result;
use crate::exact::Operator;
use crate::kernel::Kernel;
use crate::kernel::lanes::framed;
use crate::kernel::random::Choices;
use crate::model::family::{Space, Start, listable, point_mass};

/// A model whose state is its own number. That makes it a [`Space`].
pub trait Listed: Send + Sync {
    fn log_weights(&self) -> &[f64];

    /// About how many moves lead out of a state.
    fn entries_per_state(&self) -> usize;

    fn operator(&self) -> Result<Operator>;

    fn start_at(&self, index: usize) -> Start;

    /// The law of a start that each chain draws for itself.
    fn drawn_law(&self) -> Vec<f64> {
        Vec::new()
    }
}

impl<T: Listed> Space for T {
    fn len(&self) -> usize {
        Listed::log_weights(self).len()
    }

    fn entries_per_state(&self) -> usize {
        Listed::entries_per_state(self)
    }

    fn log_weights(&self) -> Vec<f64> {
        Listed::log_weights(self).to_vec()
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        words[0] = index as u32;
    }

    fn operator(&self) -> Result<Operator> {
        listable(self.len() as f64)?;
        Listed::operator(self)
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        start
            .state()
            .map_or_else(|| self.drawn_law(), |state| point_mass(self.len(), state[0] as usize))
    }

    fn start_at(&self, index: usize) -> Option<Start> {
        Some(Listed::start_at(self, index))
    }
}

/// The kernel that makes each state's `moves`, as (target, probability), and otherwise stays.
pub fn table_kernel(
    states: usize,
    moves: impl Fn(usize, &mut Vec<(u32, f64)>) + Sync,
    lookups: Lookups,
) -> Arc<dyn Kernel> {
    let row = |from: usize| {
        let mut law = Vec::new();
        moves(from, &mut law);
        law.retain(|&(to, probability)| to as usize != from && probability > 0.0);
        let staying = 1.0 - law.iter().map(|entry| entry.1).sum::<f64>();
        law.extend((staying > 1e-12).then_some((from as u32, staying)));
        alias_slots(&law)
    };
    let slots = tabulate(states, row);
    let ends = slots.iter().scan(0, |end, row| {
        *end += row.len() as u32;
        Some(*end)
    });
    let rows = [0].into_iter().chain(ends).collect();
    framed(TableKernel::new(rows, slots.concat(), Choices::new(1), lookups))
}
