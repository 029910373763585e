//! A law kept in logarithms. The ℓ² and separation distances divide by π, so where π underflows they
//! depend on probabilities that underflow too.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use super::evolution::Settling;
use super::graph::Graph;
use super::sums::log_sum;
use super::{Distance, Operator, Transitions};

/// The time of an exponential, in multiply-adds.
const EXPONENTIAL_COST: u64 = 30;

/// log(Pₜ/π) at the states of positive weight, and log Pₜ at the others.
#[derive(Clone)]
pub(super) struct Tails<'a> {
    operator: &'a Operator,
    /// For each stage, the logarithms of what each state's value takes from the others.
    stages: Arc<OnceLock<Vec<Graph>>>,
    log_ratios: Vec<f64>,
    step: u64,
    settling: Settling,
    spent: u64,
}

impl<'a> Tails<'a> {
    pub fn new(operator: &'a Operator, initial: &[f64]) -> Self {
        let log_ratios =
            (0..initial.len()).map(|x| libm::log(initial[x]) - log_unit(operator, x)).collect();
        Self {
            operator,
            stages: Arc::default(),
            log_ratios,
            step: 0,
            settling: Settling::new(),
            spent: 0,
        }
    }

    pub fn spent(&self) -> u64 {
        self.spent
    }

    pub fn has_settled(&self) -> bool {
        self.settling.is_over()
    }

    pub fn cost_to(&self, step: u64) -> u64 {
        let steps = if self.has_settled() { 0 } else { step.saturating_sub(self.step) };
        steps.saturating_mul(
            EXPONENTIAL_COST * self.operator.stages().iter().map(Transitions::entries).sum::<u64>(),
        )
    }

    /// Runs on to `step` and measures ℓ² or separation there.
    pub fn distance_at(&mut self, step: u64, kind: Distance) -> f64 {
        while self.step < step && !self.has_settled() && !self.operator.is_stopped() {
            self.take_step();
        }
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

    fn take_step(&mut self) {
        let operator = self.operator;
        self.spent += self.cost_to(self.step + 1);
        for stage in self.stages.get_or_init(|| {
            operator.stages().iter().map(|stage| in_logs(operator, stage)).collect()
        }) {
            let gather = |to| {
                log_sum(stage.edges(to).map(|(from, log_share)| log_share + self.log_ratios[from]))
            };
            self.log_ratios =
                (0..operator.states()).into_par_iter().with_min_len(1024).map(gather).collect();
        }
        self.step += 1;
        if self.settling.is_due(self.step) {
            let difference = |(log_pi, &log): (&f64, &f64)| {
                if log_pi.is_finite() { log.abs() } else { libm::exp(log) }
            };
            let largest =
                operator.log_pi().iter().zip(&self.log_ratios).map(difference).fold(0.0, f64::max);
            self.settling.record(self.step, largest);
        }
    }
}

/// The logarithm of what a state's probability is divided by.
fn log_unit(operator: &Operator, state: usize) -> f64 {
    Some(operator.log_pi()[state]).filter(|log| log.is_finite()).unwrap_or(0.0)
}

/// A ratio to π moves by the time reversal of `stage`. Detailed balance, where it holds, gives that
/// from the likelier direction of each edge alone, whose probability has not underflowed.
fn in_logs(operator: &Operator, stage: &Transitions) -> Graph {
    let balanced = operator.is_reversible() || operator.stages().len() > 1;
    let log_pi = operator.log_pi();
    Graph::new(operator.states(), |add| {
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
