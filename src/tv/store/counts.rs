//! The counts of a run's ensembles, kept so that they can be saved, added up and played back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::kernel::tally::{Moments, Snapshot, Tally};
use crate::tv::plan::roles::Role;

/// One ensemble's counts at one checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Entry {
    role: Role,
    step: u64,
    /// The moves made since the ensemble's last entry that has any.
    moves: u64,
    /// The bins of the even chains and then of the odd, as pairs: so many empty bins, then a count.
    counts: Vec<u64>,
    moments: Moments,
}

/// Most bins of a long histogram are empty, so entries leave those out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Entry>", into = "Vec<Entry>")]
pub struct Counts(BTreeMap<(Role, u64), Entry>);

impl From<Vec<Entry>> for Counts {
    fn from(entries: Vec<Entry>) -> Self {
        Self(entries.into_iter().map(|entry| ((entry.role, entry.step), entry)).collect())
    }
}

impl From<Counts> for Vec<Entry> {
    fn from(counts: Counts) -> Self {
        counts.0.into_values().collect()
    }
}

impl Counts {
    pub fn record(&mut self, role: Role, checkpoints: &[u64], tally: &Tally) {
        for (&step, snapshot) in checkpoints.iter().zip(&tally.snapshots) {
            let (mut counts, mut empty) = (Vec::new(), 0);
            for &count in snapshot.halves.iter().flatten() {
                if count == 0 {
                    empty += 1;
                } else {
                    counts.extend([std::mem::take(&mut empty), count]);
                }
            }
            let moves = if Some(&step) == checkpoints.last() { tally.moves } else { 0 };
            self.0.insert(
                (role, step),
                Entry { role, step, moves, counts, moments: snapshot.moments.clone() },
            );
        }
    }

    /// The role of each entry.
    pub fn roles(&self) -> impl Iterator<Item = Role> {
        self.0.keys().map(|&(role, _)| role)
    }

    /// The last step at which an ensemble was counted.
    pub fn last_step(&self, role: Role) -> Option<u64> {
        self.0.range((role, 0)..=(role, u64::MAX)).next_back().map(|(&(_, step), _)| step)
    }

    pub fn retain(&mut self, is_kept: impl Fn(Role) -> bool) {
        self.0.retain(|&(role, _), _| is_kept(role));
    }

    /// The recorded counts, if all are there and fit `bins` to a half.
    pub fn replay(&self, role: Role, checkpoints: &[u64], bins: usize) -> Option<Tally> {
        let mut tally = Tally::default();
        for &step in checkpoints {
            let (entry, mut even, mut place) =
                (self.0.get(&(role, step))?, vec![0; 2 * bins], 0usize);
            for &[empty, count] in entry.counts.as_chunks().0 {
                place = place.checked_add(empty as usize)?;
                *even.get_mut(place)? = count;
                place += 1;
            }
            let odd = even.split_off(bins);
            tally.snapshots.push(Snapshot { halves: [even, odd], moments: entry.moments.clone() });
            tally.moves += entry.moves;
        }
        Some(tally)
    }
}
