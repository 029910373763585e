//! Lower bounds that need no reference, since they come from what is proved of π or of the chain.

use std::ops::Range;

use super::{Claim, Evidence, Finding, Need, Observed};
use crate::estimate::lower_bound;
use crate::model::family::KnownSet;
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::{Plan, Reference};

/// The chains in a set, less the most mass that π can give it.
pub struct KnownSets<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    spans: Vec<Range<usize>>,
}

impl<'a> KnownSets<'a> {
    /// An exact reference knows the mass of every set, and leaves these nothing to add.
    pub fn new(setup: &'a Setup, plan: &'a Plan) -> Option<Self> {
        let is_of_use = plan.reference != Reference::Exact && !setup.theory.known_sets.is_empty();
        is_of_use.then(|| Self { setup, plan, spans: plan.spans() })
    }
}

impl Evidence for KnownSets<'_> {
    fn claim(&self) -> Claim {
        Claim::Lower { weight: 1.0 }
    }

    fn needs(&self, _: u64) -> Vec<Need> {
        vec![Need::along(Role::Chains, self.plan)]
    }

    fn at(&self, step: u64, observed: &Observed, alpha: f64) -> Option<Finding> {
        let Setup { statistics, theory, .. } = self.setup;
        let alpha = alpha / self.plan.checkpoints.len() as f64 / theory.known_sets.len() as f64;
        let counts = observed.get(Role::Chains, step)?;
        let bound = |set: &KnownSet| {
            let axis = statistics.iter().position(|statistic| statistic.reading == set.reading)?;
            let inside = counts.count(self.spans[axis].start + set.cell);
            Some(lower_bound(inside, self.plan.chains_in(counts), alpha) - set.mass)
        };
        theory.known_sets.iter().filter_map(bound).reduce(f64::max).map(Finding::bound)
    }
}

/// A bound that the model proves outright.
pub struct Floor<'a>(&'a (dyn Fn(u64) -> f64 + Sync));

impl<'a> Floor<'a> {
    pub fn new(setup: &'a Setup) -> Option<Self> {
        Some(Self(setup.theory.floor.as_deref()?))
    }
}

impl Evidence for Floor<'_> {
    fn claim(&self) -> Claim {
        Claim::Lower { weight: 0.0 }
    }

    fn needs(&self, _: u64) -> Vec<Need> {
        Vec::new()
    }

    fn at(&self, step: u64, _: &Observed, _: f64) -> Option<Finding> {
        Some(Finding::bound(self.0(step)))
    }
}
