//! The adapter that shows any target and move to the jobs as one [`Family`].

use std::sync::Arc;

use super::certified::Certifier;
use super::classes::Classes;
use super::family::{Family, Lowered, Space, Start, Theory, Values};
use super::moves::{Dynamics, Move};
use super::rewinder::Rewinder;
use super::spin_system::SpinSystem;
use super::target::{StateList, Target};
use super::theorems::Theorems;
use crate::error::Result;
use crate::exact::Operator;
use crate::formula::{Coordinates, Formula};
use crate::geometry::Body;
use crate::warning::Warning;

/// A target, sampled by a move.
pub struct Sampled<T, M> {
    pub target: Arc<T>,
    pub by: M,
}

impl<T: Target, M: Move<T>> Sampled<T, M> {
    pub fn new(target: T, by: M) -> Self {
        Self { target: Arc::new(target), by }
    }
}

impl<T: Target, M: Move<T>> Family for Sampled<T, M> {
    fn extremes(&self) -> Vec<Start> {
        self.target.extremes()
    }

    fn traps(&self) -> Vec<Start> {
        [self.by.traps(&self.target), self.target.traps()].concat()
    }

    fn lower(&self, start: &Start) -> Result<Lowered> {
        let readout = self.target.readout(start, &[])?;
        Ok(self.by.compile(&self.target, start, &readout)?.lowered)
    }

    fn has_coordinates(&self) -> bool {
        self.target.has_coordinates()
    }

    fn coordinates(&self) -> Option<&Coordinates> {
        self.target.coordinates()
    }

    fn caveats(&self, start: &Start) -> Vec<Warning> {
        self.target.obstacle().into_iter().chain(self.by.caveats(&self.target, start)).collect()
    }

    fn uncovered_trap(&self, start: &Start) -> Option<Warning> {
        self.by.uncovered_trap(&self.target, start)
    }

    fn analyse(
        self: Arc<Self>,
        start: &Start,
        more: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)> {
        let target = &self.target;
        let readout = target.readout(start, more)?;
        let Dynamics { lowered, prove } = self.by.compile(target, start, &readout)?;
        let proofs = prove()?;
        let dispersed = proofs.dispersed.unwrap_or_else(|| target.dispersed(start));
        let theory = Theory {
            sampler: target.clone().sampler(&readout, &lowered.statistics)?,
            known_sets: target.known_sets(&readout, &lowered.statistics),
            dispersed: [dispersed, proofs.remote_starts].concat(),
            obstacle: target.obstacle().or(proofs.obstacle),
            sandwich: proofs.sandwich,
            pairings: proofs.pairings,
            symmetry: proofs.symmetry,
            floor: proofs.floor,
            hidden_steps: proofs.hidden_steps,
            advice: proofs.advice,
            is_grid: false,
        };
        Ok((lowered, theory))
    }

    fn space(self: Arc<Self>, start: &Start, _: f64) -> Result<Arc<dyn Space>> {
        self.by.lumping(&self.target, start).map_or_else(|| self.all_states(), Ok)
    }

    fn all_states(self: Arc<Self>) -> Result<Arc<dyn Space>> {
        Ok(Arc::new(AllStates { list: self.target.clone().list()?, chain: self }))
    }

    fn classes(self: Arc<Self>) -> Option<Arc<dyn Classes>> {
        self.by.classes(&self.target)
    }

    fn theorems(&self, start: &Start, epsilon: f64) -> Theorems {
        self.by.theorems(&self.target, start, epsilon)
    }

    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        self.target.clone().certifier()
    }

    fn rewinder(&self, start: &Start) -> Option<Arc<dyn Rewinder>> {
        self.by.rewinder(&self.target, start)
    }

    fn state_shape(&self) -> Vec<usize> {
        self.target.state_shape()
    }

    fn decode(&self, states: &[u32]) -> Values {
        self.target.decode(states)
    }

    fn spin_system(&self) -> Option<SpinSystem> {
        self.target.spin_system()
    }

    fn body(&self) -> Option<&Body> {
        self.target.body()
    }

    fn steps_per_sweep(&self) -> Option<u64> {
        self.by.steps_per_sweep(&self.target)
    }
}

/// The target's list with the move's operator on it.
struct AllStates<T, M> {
    list: Arc<dyn StateList>,
    chain: Arc<Sampled<T, M>>,
}

impl<T: Target, M: Move<T>> Space for AllStates<T, M> {
    fn len(&self) -> usize {
        self.list.len()
    }

    fn entries_per_state(&self) -> usize {
        self.chain.by.entries_per_state(&self.chain.target)
    }

    fn log_weights(&self) -> Vec<f64> {
        self.list.log_weights()
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        self.list.state(index, words);
    }

    fn operator(&self) -> Result<Operator> {
        self.chain.by.operator(&self.chain.target, self.log_weights())
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        self.list.initial(start)
    }

    fn start_at(&self, index: usize) -> Option<Start> {
        let start = self.list.start_at(index);
        if start.value.as_text().is_some() {
            return Some(start);
        }
        let mut named = self.chain.by.named_starts(&self.chain.target).into_iter();
        named.find(|named| named.state() == start.state()).or(Some(start))
    }
}
