//! A law kept in logarithms. The ℓ² and separation distances divide by π, so where π underflows they
//! depend on probabilities that underflow too.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::Settling;
use super::powers::Powers;
use crate::error::Result;
use crate::exact::operator::graph::Digraph;
use crate::exact::operator::point_mass;
use crate::exact::sums::log_sum;
use crate::exact::{Distance, Operator, Transitions};
use crate::memory;

/// The time of an exponential, in multiply-adds.
const EXPONENTIAL_COST: u64 = 30;
/// The time that any step or leap takes to set up.
const OVERHEAD: u64 = 1024;
/// The most states for which dense powers are kept. A product then takes a second or so.
const MAX_DENSE_STATES: usize = 512;
/// A term whose logarithm is this far under the largest adds nothing to a sum of so few.
const NEGLIGIBLE_LOG: f64 = 45.0;

/// log(Pₜ/π) at the states of positive weight, and log Pₜ at the others.
#[derive(Clone)]
pub(crate) struct Tails<'a> {
    operator: &'a Operator,
    /// For each stage, the logarithms of what each state's value takes from the others.
    stages: Arc<OnceLock<Vec<Digraph>>>,
    /// After 1, 4, 16, … steps, the law from each state in turn. Clones share those already made.
    levels: Vec<Arc<Vec<f64>>>,
    log_ratios: Vec<f64>,
    step: u64,
    settling: Settling,
    spent: u64,
}

impl<'a> Tails<'a> {
    pub fn new(operator: &'a Operator, initial: &[f64]) -> Self {
        Self {
            operator,
            stages: Arc::default(),
            levels: Vec::new(),
            log_ratios: log_ratios(operator, initial),
            step: 0,
            settling: Settling::new(),
            spent: 0,
        }
    }

    /// Refuses a chain whose moves would not fit in memory, once each is written out with its logarithm.
    pub fn check_room(operator: &Operator) -> Result<()> {
        const ENTRY_BYTES: f64 = 12.0;
        let remedy = "where π falls under 1e-120, only total variation needs no list of the moves";
        memory::check("distance", ENTRY_BYTES * entries(operator) as f64, remedy)
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn has_settled(&self) -> bool {
        self.settling.is_over()
    }

    /// At most about how many multiply-adds it takes to advance to `step`.
    pub fn cost_to(&self, step: u64) -> u64 {
        let gap = if self.has_settled() { 0 } else { step.saturating_sub(self.step) };
        match self.level_for(gap).filter(|_| self.leaps_to(step)) {
            Some(level) => self.leaping_cost(level),
            None => self.walking_cost(gap),
        }
    }

    /// Runs on to `step` and measures ℓ² or separation there.
    pub fn distance_at(&mut self, step: u64, kind: Distance) -> f64 {
        self.advance_to(step);
        let pairs = self.operator.log_pi().iter().zip(&self.log_ratios);
        if kind == Distance::Separation {
            let least =
                pairs.filter(|pair| pair.0.is_finite()).fold(0.0, |least, pair| pair.1.min(least));
            return 0.0 - libm::expm1(least);
        }
        let term = |(&log_pi, &log_ratio): (&f64, &f64)| match log_pi.is_finite() {
            true => log_pi + 2.0 * (log_ratio.max(0.0) + libm::log(-libm::expm1(-log_ratio.abs()))),
            false if libm::exp(log_ratio) > 0.0 => f64::INFINITY,
            false => f64::NEG_INFINITY,
        };
        libm::exp(0.5 * log_sum(pairs.map(term)))
    }

    fn advance_to(&mut self, step: u64) {
        let leaping = self.leaps_to(step);
        while self.step < step && !self.has_settled() && !self.operator.is_stopped() {
            // Leaps no longer than the run so far let a fast chain settle cheaply.
            match self.level_for((step - self.step).min(self.step)).filter(|_| leaping) {
                Some(level) => self.leap(level),
                None => {
                    self.spent += self.walking_cost(1);
                    self.log_ratios = self.stepped(&self.log_ratios);
                    self.step += 1;
                }
            }
            if self.settling.is_due(self.step) {
                self.settling.record(self.step, self.unsettled());
            }
        }
    }

    /// About the largest relative difference between the law and π.
    fn unsettled(&self) -> f64 {
        let difference = |(log_pi, &log): (&f64, &f64)| {
            if log_pi.is_finite() { log.abs() } else { libm::exp(log) }
        };
        self.operator.log_pi().iter().zip(&self.log_ratios).map(difference).fold(0.0, f64::max)
    }

    fn walking_cost(&self, steps: u64) -> u64 {
        steps.saturating_mul(EXPONENTIAL_COST * entries(self.operator) + OVERHEAD)
    }

    fn one_leap_cost(&self) -> u64 {
        EXPONENTIAL_COST * (self.operator.states() as u64).pow(2) + OVERHEAD
    }

    /// The cost of making the levels up to `level` that are still missing.
    fn cost_to_make(&self, level: usize) -> u64 {
        let missing = (level + 1).saturating_sub(self.levels.len());
        2 * (missing * self.operator.states()) as u64 * self.one_leap_cost()
    }

    fn leaping_cost(&self, level: usize) -> u64 {
        self.cost_to_make(level) + 2 * (level as u64 + 1) * self.one_leap_cost()
    }

    /// Whether long gaps up to `step` are crossed by dense powers, which serve every later gap too.
    fn leaps_to(&self, step: u64) -> bool {
        self.level_for(step).is_some_and(|level| self.leaping_cost(level) < self.walking_cost(step))
    }

    /// The longest leap within `gap`, if it is quicker than walking.
    fn level_for(&self, gap: u64) -> Option<usize> {
        if gap == 0 || self.operator.states() > MAX_DENSE_STATES {
            return None;
        }
        let level = Powers::level_within(gap);
        (self.walking_cost(Powers::steps(level)) > self.one_leap_cost()).then_some(level)
    }

    fn leap(&mut self, level: usize) {
        let operator = self.operator;
        let states = operator.states();
        self.spent += self.cost_to_make(level) + self.one_leap_cost();
        while self.levels.len() <= level {
            let next = match self.levels.last() {
                None => (0..states)
                    .flat_map(|x| self.stepped(&log_ratios(operator, &point_mass(states, x))))
                    .collect(),
                Some(last) => {
                    let square = product(operator, last, last);
                    product(operator, &square, &square)
                }
            };
            self.levels.push(Arc::new(next));
        }
        self.log_ratios = product(operator, &self.log_ratios, &self.levels[level]);
        self.step += Powers::steps(level);
    }

    /// A law after one more step.
    fn stepped(&self, log_ratios: &[f64]) -> Vec<f64> {
        let operator = self.operator;
        let all_in_logs = || operator.stages().iter().map(|it| in_logs(operator, it)).collect();
        let mut law = log_ratios.to_vec();
        for stage in self.stages.get_or_init(all_in_logs) {
            let gather = |to| log_sum(stage.edges(to).map(|(from, share)| share + law[from]));
            law = (0..operator.states()).into_par_iter().with_min_len(1024).map(gather).collect();
        }
        law
    }
}

fn entries(operator: &Operator) -> u64 {
    operator.stages().iter().map(Transitions::entries).sum()
}

/// A `law` in the form in which [`Tails`] keeps it.
fn log_ratios(operator: &Operator, law: &[f64]) -> Vec<f64> {
    (0..law.len()).map(|state| libm::log(law[state]) - log_unit(operator, state)).collect()
}

/// The `laws`, laid one after another, after the steps of `matrix`. Each is rescaled to a sum of 1.
fn product(operator: &Operator, laws: &[f64], matrix: &[f64]) -> Vec<f64> {
    let states = operator.states();
    let log_masses = |law: &[f64]| -> Vec<f64> {
        (0..states).map(|state| law[state] + log_unit(operator, state)).collect()
    };
    let advanced = |law: &[f64]| {
        if operator.is_stopped() {
            return law.to_vec();
        }
        let before = log_masses(law);
        let arriving = |to: usize| {
            let terms = (0..states).map(|from| before[from] + matrix[from * states + to]);
            let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
            log_sum(terms.filter(|&term| term > largest - NEGLIGIBLE_LOG))
        };
        let after: Vec<f64> = (0..states).map(arriving).collect();
        let total = log_sum(log_masses(&after).into_iter());
        after.iter().map(|log_ratio| log_ratio - total).collect()
    };
    laws.par_chunks(states).flat_map_iter(advanced).collect()
}

/// The logarithm of what a state's probability is divided by.
fn log_unit(operator: &Operator, state: usize) -> f64 {
    Some(operator.log_pi()[state]).filter(|log| log.is_finite()).unwrap_or(0.0)
}

/// A ratio to π moves by the time reversal of `stage`. Detailed balance, where it holds, gives that
/// from the likelier direction of each edge alone, whose probability has not underflowed.
fn in_logs(operator: &Operator, stage: &Transitions) -> Digraph {
    let balanced = operator.is_reversible() || operator.stages().len() > 1;
    let log_pi = operator.log_pi();
    Digraph::new(operator.states(), |add| {
        for to in 0..operator.states() {
            stage.arrivals(to, |from, chance| {
                let log_chance = libm::log(chance);
                let reversed = log_chance + (log_unit(operator, from) - log_unit(operator, to));
                if !balanced || from == to || !log_pi[from].is_finite() {
                    add(to, from, reversed);
                } else if (log_pi[from], from) < (log_pi[to], to) {
                    add(to, from, reversed);
                    add(from, to, log_chance);
                }
            });
        }
    })
}
