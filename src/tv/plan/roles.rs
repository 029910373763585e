//! The ensembles that a plan calls for, and the steps at which each is counted.

use serde::{Deserialize, Serialize};

use super::rewinding::Rewinding;
use super::setup::Setup;
use super::{Plan, Reference};
use crate::backend::Job;
use crate::error::{Error, Result};
use crate::kernel::purpose::Branch;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::{Axis, Watch};

/// The most counters to hold at once: 128 MiB.
const COUNTERS: usize = 1 << 24;
/// Chains that stay in memory are run this many checkpoints at a time, so that an interruption loses little.
pub const STRETCH: usize = 32;
/// No plan has more dispersed groups than this.
const MAX_GROUPS: usize = 1 << 10;

/// Which ensemble of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    /// The user's chains.
    Chains,
    /// Coupled pairs, of which only the unmet are counted.
    Pairs,
    /// Draws from π. A sandwich's have one more axis, for the unmet.
    Reference,
    /// Chains from one of the dispersed starts.
    Group(usize),
    /// Pairs of the user's chain and a copy that is this many steps ahead.
    Lagged(u64),
    /// Rewound runs, which no kernel makes.
    Rewound,
}

impl Role {
    /// The lag, if these are lagged pairs.
    pub fn lag(self) -> Option<u64> {
        if let Self::Lagged(lag) = self { Some(lag) } else { None }
    }

    /// Whether a longer run goes on from where this ensemble of a finished run is.
    pub fn outlasts_run(self) -> bool {
        matches!(self, Self::Chains | Self::Pairs | Self::Reference)
    }

    /// How many dispersed groups a run with these ensembles has, if it has any.
    pub fn groups_among(roles: impl Iterator<Item = Self>) -> Option<usize> {
        let count = |role| if let Self::Group(index) = role { index.checked_add(1) } else { None };
        roles.filter_map(count).max().filter(|&count| count <= MAX_GROUPS)
    }
}

impl Plan {
    /// An ensemble's job, what it counts, and its size.
    pub fn ensemble(&self, setup: &Setup, role: Role) -> Result<(Job, Watch, u64)> {
        let (key, start) = (StreamKey::new(self.seed), &setup.start.origin);
        let reference_key = key.child(Branch::Reference);
        let counting = |axes: &[Axis], pairs: bool| Watch {
            axes: axes.iter().copied().chain(pairs.then_some(Axis::UNMET)).collect(),
            with_moments: false,
        };
        let described = || match (role, self.reference) {
            (Role::Chains, _) => Some((setup.job(start, key), self.watch(setup), self.chains)),
            (Role::Pairs, _) => {
                let coupling = self.coupling?;
                Some((
                    coupling.ends.job(
                        setup,
                        self.reference,
                        key.child(Branch::Pairs),
                        reference_key,
                    )?,
                    counting(&[], true),
                    coupling.pairs,
                ))
            }
            (Role::Reference, Reference::Direct { draws }) => Some((
                setup.job(&setup.stationary()?, reference_key),
                counting(&self.axes(setup), false),
                draws,
            )),
            (Role::Reference, Reference::Certified { draws, .. }) => Some((
                setup.job(&setup.pool(reference_key)?.origin(), reference_key),
                counting(&self.axes(setup), false),
                draws,
            )),
            (Role::Reference, Reference::Squeezed { draws, .. }) => Some((
                setup.sampling_sandwich()?.job(reference_key),
                counting(&self.axes(setup), true),
                draws,
            )),
            (Role::Reference | Role::Rewound, _) => None,
            (Role::Group(index), _) => {
                let job = setup.job(
                    &setup.theory.dispersed.get(index)?.origin,
                    key.child(Branch::Group(index)),
                );
                Some((job, counting(&self.axes(setup), false), self.group_chains()))
            }
            (Role::Lagged(steps), _) => {
                let job = setup.lagged_job(steps, key.child(Branch::Lagged))?;
                Some((job, counting(&[], true), self.lagging().pairs))
            }
        };
        described().ok_or_else(|| {
            Error::input("plan", format!("it asks for {role:?}, which this model does not have"))
        })
    }

    /// What an ensemble counts, and its size.
    pub fn counted(&self, setup: &Setup, role: Role) -> Result<(Watch, u64)> {
        if let (Role::Rewound, Some(rewinding)) = (role, &self.rewinding) {
            return Ok((Rewinding::watch(), rewinding.runs));
        }
        self.ensemble(setup, role).map(|(_, watch, size)| (watch, size))
    }

    /// The step at which the reference draws are taken, if there are any.
    pub fn reference_step(&self) -> Option<u64> {
        match self.reference {
            Reference::Direct { .. } | Reference::Certified { .. } => Some(0),
            Reference::Squeezed { steps, .. } => Some(steps),
            Reference::Exact | Reference::LateRun => None,
        }
    }

    /// Whether the chains, and their pairs, stay in memory from one checkpoint to the next.
    pub fn is_resident(&self, setup: &Setup) -> bool {
        let copies = self.coupling.map_or(0, |coupling| coupling.pairs.saturating_mul(2));
        setup.price().is_resident(self.chains.max(copies))
    }

    /// How many of the chains' checkpoints to count in one call.
    pub fn stretch(&self, setup: &Setup) -> usize {
        (COUNTERS / (2 * self.watch(setup).bins()))
            .clamp(1, if self.is_resident(setup) { STRETCH } else { usize::MAX })
    }
}
