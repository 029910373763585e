//! The lower bound from comparing the chains with a reference, on sets that other chains chose.

use std::ops::Range;

use super::{Claim, Evidence, Finding, Groups, Need, Observed, ReferenceLaw, When, unmet};
use crate::estimate::{Law, compare, upper_bound};
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::{Plan, Reference};

pub struct HeldOut<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    /// The bins of each statistic whose law the reference gives.
    spans: Vec<Range<usize>>,
}

impl<'a> HeldOut<'a> {
    pub fn new(setup: &'a Setup, plan: &'a Plan) -> Self {
        // A list of classes gives no law to a statistic that varies within them.
        let is_listed = plan.reference == Reference::Exact;
        let spans = plan.spans().into_iter().zip(&setup.statistics);
        let known = spans.filter(|(_, statistic)| !(is_listed && statistic.varies_in_class));
        Self { setup, plan, spans: known.map(|(span, _)| span).collect() }
    }
}

impl Evidence for HeldOut<'_> {
    fn claim(&self) -> Claim {
        Claim::Lower { weight: 4.0 }
    }

    fn needs(&self, _: u64) -> Vec<Need> {
        let mut needs = vec![Need::along(Role::Chains, self.plan)];
        needs.extend(reference_draws(self.plan));
        if self.plan.reference == Reference::LateRun {
            needs.extend(Groups::new(self.setup, self.plan).counts());
        }
        needs
    }

    fn at(&self, step: u64, observed: &Observed, alpha: f64) -> Option<Finding> {
        let Plan { checkpoints, stops, reference, .. } = self.plan;
        // Each stop has a late run of its own, with which all the checkpoints are compared anew.
        let references = if *reference == Reference::LateRun { stops.len() } else { 1 };
        let alpha = alpha / checkpoints.len() as f64 / references as f64;
        let chains = observed.get(Role::Chains, step)?.parts();
        let against = |law| compare(chains, law, &self.spans, alpha);
        let (bound, estimate) = match observed.reference.as_ref()? {
            ReferenceLaw::Exact(law) => {
                let gap = against(Law::Exact(law));
                (gap.lower, gap.estimate)
            }
            ReferenceLaw::Drawn { draws, error } => {
                let gap = against(Law::Sampled(draws.parts()));
                (gap.lower - error, gap.estimate)
            }
            ReferenceLaw::Late { step: late, .. } if *late < step => return None,
            // The distance never rises, so it is at least half of that to any later step.
            ReferenceLaw::Late { own, pooled, .. } => {
                let two_times = against(Law::Sampled(own.parts())).lower;
                (two_times / 2.0, against(Law::Sampled(pooled.parts())).estimate)
            }
        };
        Some(Finding { bound, estimate: Some(estimate) })
    }
}

fn reference_draws(plan: &Plan) -> Option<Need> {
    Some(Need { role: Role::Reference, steps: vec![plan.reference_step()?], when: When::First })
}

/// The top copy of a sandwich is within δ of π, where δ is the chance that it has not met the bottom.
pub struct SqueezeError<'a>(&'a Plan);

impl<'a> SqueezeError<'a> {
    pub fn new(plan: &'a Plan) -> Option<Self> {
        matches!(plan.reference, Reference::Squeezed { .. }).then_some(Self(plan))
    }
}

impl Evidence for SqueezeError<'_> {
    fn claim(&self) -> Claim {
        Claim::ReferenceError
    }

    fn needs(&self, _: u64) -> Vec<Need> {
        Vec::from_iter(reference_draws(self.0))
    }

    fn at(&self, _: u64, observed: &Observed, alpha: f64) -> Option<Finding> {
        let (unmet, pairs) = unmet(observed.get(Role::Reference, self.0.reference_step()?)?);
        Some(Finding::bound(upper_bound(unmet, pairs, alpha)))
    }
}
