//! The estimate from pairs of which one copy is ahead of the other, by default by a whole run.

use super::{Claim, Evidence, Finding, Need, Observed, When, unmet};
use crate::estimate::lagged_estimate;
use crate::tv::plan::lagged::{Lagging, USUAL_PAIRS};
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::steps::geometric;
use crate::tv::plan::{Plan, Reference};

/// The pairs are waited for at most this many times the run's length, or the lag if that is longer.
const MOST_PATIENCE: u64 = 100;
/// Between the plan's patience and that, they are waited for as long as this much work buys.
const WORK: f64 = 2e9;

pub struct Lagged<'a> {
    setup: &'a Setup,
    /// The user's lag.
    lag: Option<u64>,
    /// The pairs that the wait is priced for. Fewer than usual are not waited for any longer.
    pairs: u64,
    patience: u64,
}

impl<'a> Lagged<'a> {
    /// Unless the user asks for them, they are run only where there is no draw from π to couple with,
    /// and no other pairs that should certify the chain.
    pub fn new(setup: &'a Setup, plan: &Plan) -> Option<Self> {
        let is_uncoupled = plan.coupling.is_none() || (plan.extends && !plan.certifies);
        let is_wanted =
            plan.lag.is_some() || (plan.reference == Reference::LateRun && is_uncoupled);
        let Lagging { pairs, patience, .. } = plan.lagging();
        let lagged = Self { setup, lag: plan.lag, pairs: pairs.max(USUAL_PAIRS), patience };
        (is_wanted && !setup.theory.pairings.is_empty()).then_some(lagged)
    }
}

impl Evidence for Lagged<'_> {
    fn claim(&self) -> Claim {
        Claim::Lagged
    }

    fn needs(&self, last: u64) -> Vec<Need> {
        let lag = self.lag.unwrap_or(last);
        if lag == 0 {
            return Vec::new();
        }
        let affordable = (WORK / (self.setup.shape.cost * (2 * self.pairs) as f64)) as u64;
        let [least, most] =
            [self.patience, MOST_PATIENCE].map(|times| last.max(lag).saturating_mul(times));
        let steps = geometric(affordable.clamp(least, most));
        vec![Need { role: Role::Lagged(lag), steps, when: When::IfAsked }]
    }

    fn at(&self, step: u64, observed: &Observed, _: f64) -> Option<Finding> {
        let lag = observed.lag()?;
        let share = |(step, snapshot)| {
            let (unmet, pairs) = unmet(snapshot);
            (step, unmet as f64 / pairs as f64)
        };
        let shares: Vec<_> = observed.all(Role::Lagged(lag)).map(share).collect();
        lagged_estimate(&shares, lag, step).map(Finding::bound)
    }
}
