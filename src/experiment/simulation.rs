//! The ensembles of a run, each of which is a pure function of the plan.

use std::collections::btree_map::{BTreeMap, Entry};

use serde::{Deserialize, Serialize};

use super::plan::{Plan, Reference};
use super::setup::{Setup, usage};
use crate::backend::{BackendInfo, Engine, Ensemble, Job};
use crate::error::{Error, Result};
use crate::kernel::random::Key;
use crate::kernel::tally::{Axis, Tally, Watch};

/// Which ensemble of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Role {
    /// The user's chains.
    Chains,
    /// Coupled pairs, of which only the unmet are counted.
    Pairs,
    /// Draws from π. A sandwich's have one more axis, for the unmet.
    Reference,
    /// Chains from one of the dispersed starts.
    Group(usize),
}

/// Where a run's counts come from.
pub trait Source {
    /// An ensemble's counts at some checkpoints, which follow those of the last call for it.
    fn tally(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally>;

    /// Says that these ensembles are about to be run to these steps.
    fn expect(&mut self, _targets: &[(Role, u64)]) -> Result<()> {
        Ok(())
    }

    /// What ran the user's chains.
    fn backend(&mut self) -> Result<BackendInfo>;
}

pub struct Simulation<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    engine: &'a Engine,
    ensembles: BTreeMap<Role, Ensemble>,
}

impl Plan {
    /// An ensemble's job, what it counts, and its size.
    pub(super) fn ensemble(&self, setup: &Setup, role: Role) -> Result<(Job, Watch, u64)> {
        let key = Key { seed: self.seed, purpose: 0 };
        let counting = |axes: Vec<Axis>| Watch { axes, with_moments: false };
        let described = match (role, self.reference) {
            (Role::Chains, _) => {
                Some((setup.job(&setup.start.origin, key), self.watch(setup), self.chains))
            }
            (Role::Pairs, _) => self.coupling.and_then(|coupling| {
                Some((
                    coupling.job(setup, self.reference, key.child(usage::PAIRS))?,
                    counting(vec![Axis::UNMET]),
                    coupling.pairs,
                ))
            }),
            (Role::Reference, Reference::Direct { draws }) => setup.stationary().map(|origin| {
                (
                    setup.job(&origin, key.child(usage::REFERENCE)),
                    counting(self.axes.clone()),
                    draws,
                )
            }),
            (Role::Reference, Reference::Squeezed { draws, .. }) => {
                setup.sampling_sandwich().map(|sandwich| {
                    (
                        sandwich.job(key.child(usage::REFERENCE)),
                        counting([&self.axes[..], &[Axis::UNMET]].concat()),
                        draws,
                    )
                })
            }
            (Role::Reference, _) => None,
            (Role::Group(index), _) => setup.theory.dispersed.get(index).map(|start| {
                (
                    setup.job(&start.origin, key.child(usage::GROUPS + index as u32)),
                    counting(self.axes.clone()),
                    self.group_chains(),
                )
            }),
        };
        described.ok_or_else(|| {
            Error::input("plan", format!("it asks for {role:?}, which this model does not have"))
        })
    }
}

impl<'a> Simulation<'a> {
    pub fn new(setup: &'a Setup, plan: &'a Plan, engine: &'a Engine) -> Self {
        Self { setup, plan, engine, ensembles: BTreeMap::new() }
    }

    fn ensemble(&mut self, role: Role) -> Result<&mut Ensemble> {
        Ok(match self.ensembles.entry(role) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (job, watch, size) = self.plan.ensemble(self.setup, role)?;
                let horizon = if role == Role::Reference { 0 } else { self.plan.stops[0] };
                entry.insert(Ensemble::new(self.engine, job, watch, 0..size, horizon)?)
            }
        })
    }
}

impl Source for Simulation<'_> {
    fn tally(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally> {
        let tally = self.ensemble(role)?.advance(checkpoints);
        if role == Role::Reference {
            self.ensembles.remove(&role);
        }
        tally
    }

    fn expect(&mut self, targets: &[(Role, u64)]) -> Result<()> {
        let cost = targets
            .iter()
            .map(|&(role, step)| Ok(self.ensemble(role)?.cost_to(step)))
            .sum::<Result<f64>>()?;
        self.engine.progress().expect_more(cost);
        Ok(())
    }

    fn backend(&mut self) -> Result<BackendInfo> {
        Ok(self.ensemble(Role::Chains)?.backend())
    }
}
