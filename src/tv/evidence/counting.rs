//! The upper bound from counting whole states, or a sufficient statistic, against their exact law.

use std::ops::Range;

use super::{Claim, Evidence, Finding, Need, Observed, ReferenceLaw};
use crate::estimate::counting_bound;
use crate::tv::plan::Plan;
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::result::UpperMethod;

pub struct Counting<'a> {
    plan: &'a Plan,
    /// The bins of the sufficient statistic.
    span: Range<usize>,
}

impl<'a> Counting<'a> {
    pub fn new(setup: &Setup, plan: &'a Plan) -> Option<Self> {
        Some(Self { plan, span: plan.spans().swap_remove(setup.sufficient()?) })
    }
}

impl Evidence for Counting<'_> {
    fn claim(&self) -> Claim {
        Claim::Upper { weight: 1.0, method: UpperMethod::Counting }
    }

    fn needs(&self, _: u64) -> Vec<Need> {
        vec![Need::along(Role::Chains, self.plan)]
    }

    fn at(&self, step: u64, observed: &Observed, alpha: f64) -> Option<Finding> {
        let Some(ReferenceLaw::Exact(law)) = &observed.reference else { return None };
        let counts = observed.get(Role::Chains, step)?.parts().map(|half| &half[self.span.clone()]);
        let alpha = alpha / self.plan.checkpoints.len() as f64;
        Some(Finding::bound(counting_bound(counts, &law[self.span.clone()], alpha)))
    }
}
