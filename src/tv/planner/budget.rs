//! The most that a run may cost, and what a plan would.

use crate::error::{Error, Result};
use crate::tv::evidence::{Estimators, Need, When};
use crate::tv::options::TvOptions;
use crate::tv::plan::Plan;
use crate::tv::plan::price::Price;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::steps::Steps;

/// The most that a default run spends on its pilots and its ensembles together.
pub const BUDGET: f64 = 8e10;

/// The shortest run makes, for each start, about this many rounds of loading, stepping and counting: in
/// its pilots, and in its chains and their late runs.
const LEAST_ROUNDS: f64 = 4.0;

/// Refuses a default run of a model whose steps are so dear that the shortest run is over the budget.
pub fn check_least_run(setup: &Setup, options: &TvOptions) -> Result<()> {
    let price = setup.price();
    let chains = price.lean(1 << 20, 0.0) as f64;
    let starts = (setup.theory.dispersed.len() + 1) as f64;
    let effort = LEAST_ROUNDS * starts * chains * price.least() / BUDGET;
    let is_default = options.chains.is_none() && options.steps == Steps::Auto;
    if !is_default || effort <= options.effort.max(1.0) {
        return Ok(());
    }
    let caveats = setup.model.family.mixing_caveats(&setup.start);
    let causes: String =
        caveats.iter().map(|caveat| format!(". Note that {}", caveat.message)).collect();
    let problem = format!(
        "a step of one chain takes about {:.1e} s, so even the shortest run is past the limit of work; give an `effort` of {} or more, or `steps`{causes}",
        1e-9 * price.step,
        effort.ceil()
    );
    Err(Error::input("effort", problem))
}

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
