//! The exact law of a chain as it runs.

pub mod mixing;
pub mod powers;
pub mod slow_states;
pub mod slowest;
pub mod tails;

use std::cell::RefCell;

use super::operator::RowVector;
use super::{Distance, Operator};
use crate::error::{Error, Result};
use powers::Powers;
use tails::Tails;

/// The time that any step takes to set up, in multiply-adds.
const STEP_OVERHEAD: u64 = 128;
/// Steps between rescalings of the law.
const RESCALE_EVERY: u64 = 256;

/// The law after some number of steps.
#[derive(Clone)]
pub struct Evolution<'a> {
    operator: &'a Operator,
    step: u64,
    law: RowVector,
    powers: Powers<'a>,
    settling: Settling,
    /// For a steep π, the same law in logarithms. It catches up only when a distance needs it.
    tails: Option<RefCell<Tails<'a>>>,
    spent: u64,
}

impl<'a> Evolution<'a> {
    /// The chain at step 0, with the law `initial`.
    pub fn new(operator: &'a Operator, initial: Vec<f64>) -> Self {
        Self {
            operator,
            step: 0,
            tails: operator.is_steep().then(|| RefCell::new(Tails::new(operator, &initial))),
            law: RowVector::new(initial),
            powers: Powers::new(operator),
            settling: Settling::new(),
            spent: 0,
        }
    }

    /// Refuses a `kind` of distance that cannot be followed from the present law.
    pub fn check(&self, kind: Distance) -> Result<()> {
        if kind == Distance::L2 && self.operator.lingers(self.law()) {
            let problem = "the chain may stay among transient states for any number of steps, so l2 is infinite at every step; use tv or separation";
            return Err(Error::input("distance", problem));
        }
        if self.tails_for(kind).is_some() { Tails::check_room(self.operator) } else { Ok(()) }
    }

    /// The steps taken.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The probability of each state, with zero for anything under 1e-150.
    pub(crate) fn law(&self) -> &[f64] {
        &self.law.values
    }

    /// The distance from π. Where π falls under 1e-120, any but total variation is some thirty times
    /// slower to follow, and an ℓ² distance past 1e308 is infinite.
    pub fn distance(&self, kind: Distance) -> f64 {
        match self.tails_for(kind) {
            Some(tails) => tails.borrow_mut().distance_at(self.step, kind),
            None => kind.between(self.law(), self.operator.pi()),
        }
    }

    /// Runs on to `step`; an earlier step changes nothing.
    pub fn advance_to(&mut self, step: u64) {
        let leaping = self.leaps_to(step);
        // A short walk first, and leaps no longer than the run so far, let a fast chain settle cheaply.
        let walk_first = self.powers.product_cost().unwrap_or(0);
        while self.step < step && !self.operator.is_stopped() {
            if self.settling.is_due(self.step) {
                self.settling.record(
                    self.step,
                    self.operator.classes().unsettled(&self.law.values, self.operator.pi()),
                );
            }
            if let Some(period) = self.settled_period() {
                self.step += (step - self.step) / period * period;
            }
            let level = self.level_for((step - self.step).min(self.step));
            match level.filter(|_| leaping && self.walking_cost(self.step) > walk_first) {
                Some(level) => self.leap(level),
                None => {
                    self.walk((step - self.step).min(RESCALE_EVERY - self.step % RESCALE_EVERY))
                }
            }
        }
    }

    /// At most about how many multiply-adds it takes to advance to `step` and measure `kind` there.
    pub(crate) fn cost_to(&self, step: u64, kind: Distance) -> u64 {
        let gap = step.saturating_sub(self.step);
        let law = match (self.settled_period(), self.level_for(gap).filter(|_| self.leaps_to(step)))
        {
            (Some(period), _) => self.walking_cost(gap % period),
            (None, Some(level)) => self.leaping_cost(level).unwrap_or(u64::MAX),
            (None, None) => self.walking_cost(gap),
        };
        law.saturating_add(self.tails_for(kind).map_or(0, |tails| tails.borrow().cost_to(step)))
    }

    pub(crate) fn operator(&self) -> &'a Operator {
        self.operator
    }

    /// Multiply-adds so far.
    pub(crate) fn spent(&self) -> u64 {
        self.spent + self.tails.as_ref().map_or(0, |tails| tails.borrow().spent())
    }

    /// Whether further steps can change `kind` only by rounding.
    pub(crate) fn has_settled(&self, kind: Distance) -> bool {
        self.tails_for(kind).map_or(self.settling.is_over(), |tails| tails.borrow().has_settled())
    }

    /// Whether long gaps up to `step` are crossed by dense powers. The choice looks at the whole run
    /// from step 0, since the powers serve every later gap too.
    pub(crate) fn leaps_to(&self, step: u64) -> bool {
        step > 0
            && self
                .leaping_cost(Powers::level_within(step))
                .is_some_and(|cost| cost < self.walking_cost(step))
    }

    fn tails_for(&self, kind: Distance) -> Option<&RefCell<Tails<'a>>> {
        self.tails.as_ref().filter(|_| kind != Distance::Tv)
    }

    fn settled_period(&self) -> Option<u64> {
        self.settling.is_over().then(|| self.operator.classes().common_period()).flatten()
    }

    fn walking_cost(&self, steps: u64) -> u64 {
        steps.saturating_mul(self.operator.step_cost() + STEP_OVERHEAD)
    }

    fn one_leap_cost(&self) -> u64 {
        (self.operator.states() as u64).pow(2) + 8 * STEP_OVERHEAD
    }

    fn leaping_cost(&self, level: usize) -> Option<u64> {
        Some(self.powers.cost_to_make(level)? + 2 * (level as u64 + 1) * self.one_leap_cost())
    }

    /// The longest leap within `gap`, if it is quicker than walking.
    fn level_for(&self, gap: u64) -> Option<usize> {
        let level = (gap > 0).then(|| Powers::level_within(gap))?;
        (self.walking_cost(Powers::steps(level)) > self.one_leap_cost()).then_some(level)
    }

    fn leap(&mut self, level: usize) {
        self.spent += self.powers.cost_to_make(level).unwrap_or(0) + self.one_leap_cost();
        self.law = RowVector::new(self.powers.advance(&self.law.values, level));
        self.step += Powers::steps(level);
    }

    fn walk(&mut self, steps: u64) {
        for _ in (0..steps).take_while(|_| !self.operator.is_stopped()) {
            self.spent += self.law.step(self.operator.stages()) + STEP_OVERHEAD;
        }
        self.step += steps;
        if self.step.is_multiple_of(RESCALE_EVERY) {
            self.law.normalise();
        }
    }
}

/// Watches a law's largest relative difference from its limit, which never rises, for the point where
/// only rounding is left.
#[derive(Clone)]
pub(crate) struct Settling {
    next_check: u64,
    difference: f64,
    over: bool,
}

impl Settling {
    pub fn new() -> Self {
        Self { next_check: RESCALE_EVERY, difference: f64::INFINITY, over: false }
    }

    pub fn is_due(&self, step: u64) -> bool {
        !self.over && step >= self.next_check
    }

    pub fn is_over(&self) -> bool {
        self.over
    }

    pub fn record(&mut self, step: u64, difference: f64) {
        // Rounding in the weights and in a slow chain's steps can stall the difference well above 1e-16.
        self.over =
            difference < 1e-14 || (difference < 5e-10 && difference > 0.9 * self.difference);
        self.difference = difference;
        self.next_check = step.saturating_add(step / 8);
    }
}
