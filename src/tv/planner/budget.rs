//! The most that a run may cost, and what a plan would.

use crate::tv::evidence::{Estimators, Need, When};
use crate::tv::plan::Plan;
use crate::tv::plan::price::Price;
use crate::tv::plan::setup::Setup;

/// The most that a default run spends on its pilots and its ensembles together.
pub const BUDGET: f64 = 8e10;

impl Plan {
    /// The most that following this plan can cost.
    pub fn cost(&self, setup: &Setup) -> f64 {
        let last = self.checkpoints[self.checkpoints.len() - 1];
        let cost = |Need { role, steps, when }: Need| {
            let Ok((job, _, size)) = self.ensemble(setup, role) else { return 0.0 };
            // What goes along with the chains is asked for stop by stop, and lagged pairs all at once.
            let stops = match when {
                When::Along => &self.stops[..],
                _ if role.lag().is_some() => &steps[steps.len() - 1..],
                _ => &steps[..],
            };
            Price::of(&job, setup).run(size, stops, steps.len())
        };
        Estimators::new(setup, self).needs(last).into_iter().map(cost).sum()
    }
}
