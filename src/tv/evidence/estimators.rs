//! All of a plan's evidence together: who gets which share of α, which counts are needed, and the
//! best bounds at a checkpoint.

use super::{Claim, Evidence, Finding, Need, Observed, kinds};
use crate::estimate::Point;
use crate::kernel::tally::{Moments, Snapshot};
use crate::model::family::Range;
use crate::tv::plan::Plan;
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::result::UpperMethod;

/// The parts of α for the reference's error, and for each side of the band.
const REFERENCE_SHARE: f64 = 0.1;
const SIDE_SHARE: f64 = (1.0 - REFERENCE_SHARE) / 2.0;

pub struct Estimators<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    /// Each kind, with its share of α.
    kinds: Vec<(Box<dyn Evidence + 'a>, f64)>,
}

/// The least upper bound at one checkpoint.
#[derive(Clone, Copy)]
pub struct Upper {
    pub bound: f64,
    pub method: UpperMethod,
    /// Whether the bound from the extremes, which is about every start, is at most ε here.
    pub covers_every_start: bool,
}

/// Each claim's part of α. A side of the band with no claim leaves its part unspent.
fn shares(claims: &[Claim]) -> Vec<f64> {
    let weights = |claim: &Claim| match *claim {
        Claim::Lower { weight } => [weight, 0.0],
        Claim::Upper { weight, .. } => [0.0, weight],
        _ => [0.0; 2],
    };
    let totals = [0, 1].map(|side| claims.iter().map(|claim| weights(claim)[side]).sum::<f64>());
    let share = |claim: &Claim| match *claim {
        Claim::Lower { weight } => SIDE_SHARE * weight / totals[0],
        Claim::Upper { weight, .. } => SIDE_SHARE * weight / totals[1],
        Claim::ReferenceError => REFERENCE_SHARE,
        Claim::Lagged | Claim::Agreement => 0.0,
    };
    claims.iter().map(share).collect()
}

impl<'a> Estimators<'a> {
    pub fn new(setup: &'a Setup, plan: &'a Plan) -> Self {
        let kinds = kinds(setup, plan);
        let claims: Vec<_> = kinds.iter().map(|kind| kind.claim()).collect();
        let alphas = shares(&claims).into_iter().map(|share| share * plan.alpha());
        Self { setup, plan, kinds: kinds.into_iter().zip(alphas).collect() }
    }

    /// Every ensemble of a run that ends at step `last`, once each, in the order that they are run.
    /// Kinds that read the same ensemble read it at the same steps.
    pub fn needs(&self, last: u64) -> Vec<Need> {
        let mut needs: Vec<_> = self.kinds.iter().flat_map(|(kind, _)| kind.needs(last)).collect();
        needs.sort_by_key(|need| (need.when, need.role));
        needs.dedup();
        needs
    }

    /// What each kind with a wanted claim shows at a step.
    fn findings(
        &self,
        step: u64,
        observed: &Observed,
        is_wanted: impl Fn(Claim) -> bool,
    ) -> Vec<(Claim, Finding)> {
        let wanted = self.kinds.iter().filter(|(kind, _)| is_wanted(kind.claim()));
        wanted
            .filter_map(|(kind, alpha)| Some((kind.claim(), kind.at(step, observed, *alpha)?)))
            .collect()
    }

    /// What the one kind with this claim shows.
    pub fn finding(&self, claim: Claim, step: u64, observed: &Observed) -> Option<f64> {
        self.findings(step, observed, |other| other == claim).pop().map(|(_, found)| found.bound)
    }

    fn upper(&self, step: u64, observed: &Observed) -> Option<Upper> {
        let with_method = |(claim, found): (Claim, Finding)| match claim {
            Claim::Upper { method, .. } => Some((found.bound, method)),
            _ => None,
        };
        let found = self.findings(step, observed, |claim| matches!(claim, Claim::Upper { .. }));
        let bounds: Vec<_> = found.into_iter().filter_map(with_method).collect();
        let covers_every_start = bounds
            .iter()
            .any(|&(bound, method)| method == UpperMethod::Extremes && bound <= self.plan.epsilon);
        let (bound, method) = bounds.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?;
        Some(Upper { bound, method, covers_every_start })
    }

    /// The curve at a checkpoint at which the chains have been counted, and its upper bound's source.
    pub fn point(&self, step: u64, observed: &Observed) -> Option<(Point, Option<Upper>)> {
        let (mean, sd) = self.mean_and_sd(observed.get(Role::Chains, step)?);
        let lowers = self.findings(step, observed, |claim| matches!(claim, Claim::Lower { .. }));
        let lower = lowers.iter().map(|(_, found)| found.bound).fold(0.0, f64::max);
        let estimate = lowers.iter().filter_map(|(_, found)| found.estimate).fold(0.0, f64::max);
        let best = self.upper(step, observed);
        let upper = best.map(|best| best.bound);
        Some((Point { step, estimate, lower, upper, exact: None, lagged: None, mean, sd }, best))
    }

    /// Of the reported statistic.
    fn mean_and_sd(&self, chains: &Snapshot) -> (f64, f64) {
        let statistic = &self.setup.statistics[0];
        let (mean, sd) = match statistic.range {
            Range::Integer => chains.moments.mean_and_sd(false),
            Range::Real => chains.moments.mean_and_sd(true),
            Range::Cells(_) | Range::Sufficient(_) => {
                let counts = (0..self.plan.axes[0].bins as usize).map(|bin| chains.count(bin));
                Moments::of_cells(counts).mean_and_sd(false)
            }
        };
        (statistic.offset + statistic.unit * mean, statistic.unit.abs() * sd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shares_sum_to_alpha() {
        let upper = |method| Claim::Upper { weight: 1.0, method };
        let always = [Claim::Lower { weight: 4.0 }, Claim::Agreement];
        let optional = [
            Claim::ReferenceError,
            upper(UpperMethod::Counting),
            upper(UpperMethod::Partner),
            Claim::Lower { weight: 1.0 },
            Claim::Lower { weight: 0.0 },
            Claim::Lagged,
        ];
        for subset in 0..1 << optional.len() {
            let chosen = (0..optional.len()).filter(|place| subset >> place & 1 == 1);
            let claims: Vec<_> = chosen.map(|place| optional[place]).chain(always).collect();
            let total: f64 = shares(&claims).iter().sum();
            let has_every_side = subset & 1 == 1 && subset & 0b110 != 0;
            assert!(total < 1.0 + 1e-15, "{claims:?}");
            assert_eq!((total - 1.0).abs() < 1e-15, has_every_side, "{claims:?}");
        }
    }
}
