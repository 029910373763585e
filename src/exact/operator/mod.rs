//! A chain's step together with its stationary law.

pub mod classes;
pub mod elimination;
pub mod graph;
pub mod stationary;
pub mod transitions;
pub mod watch;

use std::ops::Range;
use std::sync::OnceLock;

use super::layout::flushed;
use super::{Distance, Transitions, sums};
use crate::backend::Progress;
use crate::error::Result;
use classes::{Classes, Obstacle};
use watch::with_watcher;

/// One step of a finite chain, and the law π that it keeps.
pub struct Operator {
    log_pi: Vec<f64>,
    pi: Vec<f64>,
    stages: Vec<Transitions>,
    reversible: bool,
    steep: bool,
    /// Whether the states of no mass under π are part of the chain, and not just holes in a list.
    starts_anywhere: bool,
    classes: OnceLock<Classes>,
    progress: Progress,
}

impl Operator {
    /// A chain in detailed balance with the unnormalised `log_weights`, where −∞ is weight zero.
    pub fn reversible(log_weights: Vec<f64>, step: Transitions) -> Self {
        Self::new(log_weights, vec![step], true)
    }

    /// A chain whose step applies each of `stages` in order. Each is in detailed balance with `log_weights`.
    pub fn composed(log_weights: Vec<f64>, stages: Vec<Transitions>) -> Self {
        let reversible = stages.len() == 1;
        Self::new(log_weights, stages, reversible)
    }

    /// Any chain with exactly one stationary law, which this finds.
    pub fn from_transitions(step: Transitions) -> Result<Self> {
        let law = with_watcher(|progress| stationary::find(&step, progress))?;
        Ok(Self { starts_anywhere: true, ..Self::new(law.log_weights, vec![step], law.reversible) })
    }

    fn new(mut log_pi: Vec<f64>, stages: Vec<Transitions>, reversible: bool) -> Self {
        /// About log 1e-120: well above the probabilities that a product neglects.
        const LEAST_PLAIN_LOG: f64 = -276.0;
        sums::normalise(&mut log_pi);
        let pi = log_pi.iter().map(|&log| flushed(libm::exp(log))).collect();
        let steep = log_pi.iter().any(|&log| log.is_finite() && log < LEAST_PLAIN_LOG);
        Self {
            log_pi,
            pi,
            stages,
            reversible,
            steep,
            starts_anywhere: false,
            classes: OnceLock::new(),
            progress: Progress::default(),
        }
    }

    /// Makes long computations with this operator end early once `progress` is cancelled. What they
    /// then return means nothing, so the caller must check before using it.
    pub fn stopped_by(self, progress: &Progress) -> Self {
        Self { progress: progress.clone(), ..self }
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.progress.is_cancelled()
    }

    /// The number of states, those of weight zero included.
    pub fn states(&self) -> usize {
        self.pi.len()
    }

    /// The logarithm of the stationary law, normalised.
    pub fn log_pi(&self) -> &[f64] {
        &self.log_pi
    }

    /// The stationary law, with zero for anything under 1e-150.
    pub fn pi(&self) -> &[f64] {
        &self.pi
    }

    /// Whether a whole step is in detailed balance with π.
    pub fn is_reversible(&self) -> bool {
        self.reversible
    }

    /// For a Metropolis independence sampler, log(π / proposal) at each state.
    pub fn log_importance(&self) -> Option<Vec<f64>> {
        let proposal = &self.reversible_step()?.as_independence()?.proposal;
        let total: f64 = proposal.iter().sum();
        let log_ratio = |(&log_pi, chance): (&f64, &f64)| {
            if log_pi.is_finite() { log_pi - libm::log(chance / total) } else { log_pi }
        };
        Some(self.log_pi.iter().zip(proposal).map(log_ratio).collect())
    }

    /// Multiply-adds in a step.
    pub fn step_cost(&self) -> u64 {
        self.stages.iter().map(Transitions::cost).sum()
    }

    /// What keeps the law from tending to π when it begins as `initial`, if anything does.
    pub fn obstacle(&self, initial: &[f64]) -> Option<Obstacle> {
        self.classes().obstacle(&self.drained(initial))
    }

    /// Whether π is too small somewhere for a law's ratio to it to be known without logarithms.
    pub(crate) fn is_steep(&self) -> bool {
        self.steep
    }

    pub(crate) fn stages(&self) -> &[Transitions] {
        &self.stages
    }

    /// The matrix of a reversible chain.
    pub(crate) fn reversible_step(&self) -> Option<&Transitions> {
        self.stages.first().filter(|_| self.reversible)
    }

    /// The states of positive weight.
    pub fn support(&self) -> Vec<usize> {
        (0..self.states()).filter(|&state| self.log_pi[state].is_finite()).collect()
    }

    /// The states at which the chain may begin: the support, and the transient states.
    pub fn starts(&self) -> Vec<usize> {
        if self.starts_anywhere { (0..self.states()).collect() } else { self.support() }
    }

    /// The states at which the chain may begin, and which it then leaves for good. Only a chain that is
    /// given by its matrix has any, since a target's states of weight zero are no starts.
    pub fn transient(&self) -> Vec<usize> {
        self.starts().into_iter().filter(|&state| !self.log_pi[state].is_finite()).collect()
    }

    /// Whether the chain from `initial` keeps some mass, however little, on transient states for ever.
    /// It does if it can reach a cycle among them.
    pub(crate) fn lingers(&self, initial: &[f64]) -> bool {
        let transient = self.transient();
        if transient.iter().all(|&state| initial[state] == 0.0) {
            return false;
        }
        // States are struck out once all the transient states that they lead to have been.
        let step = &self.stages[0];
        let mut onward = vec![0_usize; self.states()];
        transient.iter().for_each(|&to| step.arrivals(to, |from, _| onward[from] += 1));
        let mut struck: Vec<usize> = transient.into_iter().filter(|&x| onward[x] == 0).collect();
        while let Some(to) = struck.pop() {
            step.arrivals(to, |from, _| {
                onward[from] -= 1;
                if onward[from] == 0 {
                    struck.push(from);
                }
            });
        }
        initial.iter().zip(onward).any(|(&mass, onward)| mass > 0.0 && onward > 0)
    }

    /// A distance under which the chain never comes from `initial`.
    pub(crate) fn floor(&self, initial: &[f64], kind: Distance) -> f64 {
        if kind == Distance::L2 && self.lingers(initial) {
            return f64::INFINITY;
        }
        self.classes().floor(&self.drained(initial), kind)
    }

    pub(crate) fn classes(&self) -> &Classes {
        self.classes.get_or_init(|| Classes::new(self))
    }

    /// A later law of the chain from `initial`, with as little left on states of weight zero as a moment's
    /// work allows. Distances never rise, so a floor for that law is a floor for `initial`.
    fn drained(&self, initial: &[f64]) -> Vec<f64> {
        const WORK: u64 = 1 << 26;
        let mut law = RowVector::new(initial.to_vec());
        if !self.classes().is_ergodic() {
            for _ in 0..WORK / self.step_cost().max(64) {
                if self.classes().stray_mass(&law.values) < f64::EPSILON || self.is_stopped() {
                    break;
                }
                law.step(&self.stages);
            }
        }
        law.values
    }
}

/// A row vector to be multiplied many times. It knows where it is zero, and those parts cost nothing.
#[derive(Clone)]
pub(crate) struct RowVector {
    pub values: Vec<f64>,
    occupied: Range<usize>,
    /// All zero outside `spare_occupied`.
    spare: Vec<f64>,
    spare_occupied: Range<usize>,
}

impl RowVector {
    pub fn new(values: Vec<f64>) -> Self {
        let occupied = trimmed(&values, 0..values.len());
        Self { spare: vec![0.0; values.len()], spare_occupied: 0..0, occupied, values }
    }

    /// Multiplies by each of `stages`, and returns the multiply-adds spent.
    pub fn step(&mut self, stages: &[Transitions]) -> u64 {
        let mut spent = 0;
        for stage in stages {
            let written = stage.product(&self.values, self.occupied.clone(), &mut self.spare);
            let stale = &self.spare_occupied;
            self.spare[stale.start.min(written.start)..written.start].fill(0.0);
            self.spare[written.end..stale.end.max(written.end)].fill(0.0);
            spent += stage.cost() * written.len() as u64 / self.values.len() as u64;
            self.spare_occupied =
                std::mem::replace(&mut self.occupied, trimmed(&self.spare, written));
            std::mem::swap(&mut self.values, &mut self.spare);
        }
        spent
    }

    /// Rescales to a sum of 1, from which rounding drifts by up to 1e-16 a step.
    pub fn normalise(&mut self) {
        let values = &mut self.values[self.occupied.clone()];
        let scale = sums::accurate_sum(values.iter().copied()).recip();
        values.iter_mut().for_each(|value| *value *= scale);
    }
}

/// `range` without the zeros at its ends.
fn trimmed(values: &[f64], range: Range<usize>) -> Range<usize> {
    let start = range.clone().find(|&x| values[x] != 0.0).unwrap_or(range.start);
    start..range.rev().find(|&x| values[x] != 0.0).map_or(start, |last| last + 1)
}

/// The law that is certain of `state`.
pub fn point_mass(states: usize, state: usize) -> Vec<f64> {
    let mut law = vec![0.0; states];
    law[state] = 1.0;
    law
}
