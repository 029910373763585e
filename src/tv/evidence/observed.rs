//! The counts that a run has in hand, and the law that it compares them with.

use std::collections::BTreeMap;

use crate::kernel::tally::Snapshot;
use crate::tv::plan::roles::Role;

/// What the chains are compared with.
pub enum ReferenceLaw {
    /// The law under π of every statistic's bins.
    Exact(Vec<f64>),
    /// Independent draws from a law within `error` of π.
    Drawn { draws: Snapshot, error: f64 },
    /// Chains at a late step: those from the chain's own start, and those from all dispersed starts.
    Late { step: u64, own: Snapshot, pooled: Snapshot },
}

#[derive(Default)]
pub struct Observed {
    snapshots: BTreeMap<(Role, u64), Snapshot>,
    /// A late run is replaced as the run extends, and at first there is none.
    pub reference: Option<ReferenceLaw>,
}

impl Observed {
    pub fn record(&mut self, role: Role, steps: &[u64], snapshots: Vec<Snapshot>) {
        self.snapshots.extend(steps.iter().map(|&step| (role, step)).zip(snapshots));
    }

    /// Frees an ensemble's counts once nothing will read them again.
    pub fn forget(&mut self, role: Role) {
        self.snapshots.retain(|&(held, _), _| held != role);
    }

    pub fn get(&self, role: Role, step: u64) -> Option<&Snapshot> {
        self.snapshots.get(&(role, step))
    }

    /// An ensemble's counts in the order of their steps.
    pub fn all(&self, role: Role) -> impl DoubleEndedIterator<Item = (u64, &Snapshot)> {
        let held = self.snapshots.range((role, 0)..=(role, u64::MAX));
        held.map(|(&(_, step), snapshot)| (step, snapshot))
    }

    /// The last step at which an ensemble has been counted.
    pub fn reached(&self, role: Role) -> Option<u64> {
        self.all(role).next_back().map(|(step, _)| step)
    }

    /// The lag of the lagged pairs, if any have been counted.
    pub fn lag(&self) -> Option<u64> {
        let lagged =
            self.snapshots.range((Role::Lagged(0), 0)..=(Role::Lagged(u64::MAX), u64::MAX));
        lagged.map(|(&(role, _), _)| role).find_map(Role::lag)
    }
}

/// The unmet pairs and all pairs, from the last axis of a snapshot.
pub fn unmet(snapshot: &Snapshot) -> (u64, u64) {
    let last = snapshot.halves[0].len() - 1;
    (snapshot.count(last), snapshot.count(last) + snapshot.count(last - 1))
}
