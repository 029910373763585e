//! Rewinding a ferromagnet's single-site chain: the runs behind the upper bound of `docs/rewind.md`.
//!
//! A run follows its own branches through its own record, so it takes one thread and has no shader.

mod chances;
mod extremes;
mod ferromagnet;
mod record;
mod wiring;

pub use ferromagnet::{Ferromagnet, Rises};

use crate::backend::Progress;
use crate::error::Result;
use crate::estimate::rewound::{self, PATIENCE, STOPPING_SCORE};
use crate::kernel::random::Stream;
use crate::model::rewinder::{Outcome, Rewinder};
use chances::{Case, Chances};
use extremes::Extremes;
use record::Record;
use wiring::{Reader, Span};

/// The updates between two looks at whether the run has been cancelled.
const STRETCH: usize = 1 << 14;

/// Nominal nanoseconds for an update of both extremes, and more for each neighbour that it reads.
const UPDATE_COST: f64 = 4.0;
const NEIGHBOUR_COST: f64 = 1.0;
/// For undoing an update, apart from its traces.
const UNDO_COST: f64 = 20.0;
/// For a trace's visit to a reader. A random scan's readers are irregular, and dear to find.
const SWEEP_VISIT_COST: f64 = 4.0;
const RANDOM_VISIT_COST: f64 = 8.0;
const WIRING_COST: f64 = 5.0;
/// Beyond so many sites a random scan's readers outgrow the cache, and a visit's cost rises about as
/// the fourth root of the sites.
const CACHED_SITES: f64 = 1024.0;
/// For the two chances of an update or a visit, if they are computed.
const COMPUTING_COST: f64 = 25.0;

/// The traces of an update change about this many outcomes for each sweep that the extremes take to meet.
const CHANGES_PER_SWEEP: f64 = 0.25;
/// A useful run undoes about this share of the updates that the extremes take to meet.
const SHARE_UNDONE: f64 = 0.5;

#[inline(always)]
fn in_stretches(update: usize, progress: &Progress) -> Result<()> {
    if update.is_multiple_of(STRETCH) { progress.add(0.0) } else { Ok(()) }
}

impl Ferromagnet {
    /// On average, or a little more.
    fn readers_per_update(&self) -> f64 {
        let links = self.network.quads.as_flattened().len() as f64;
        links / self.sites() as f64 + f64::from(self.network.heeds_own)
    }

    fn chances_cost(&self) -> f64 {
        if matches!(self.chances, Chances::Computed { .. }) { COMPUTING_COST } else { 0.0 }
    }

    fn update_cost(&self) -> f64 {
        UPDATE_COST + NEIGHBOUR_COST * self.readers_per_update() + self.chances_cost()
    }

    /// Of a run that has recorded and undone so many updates, and visited so many readers.
    fn cost(&self, recorded: f64, undone: f64, visits: f64) -> f64 {
        let (visit, wiring) = match self.sweep {
            Some(_) => (SWEEP_VISIT_COST, 0.0),
            None => {
                let slowdown = (self.sites() as f64 / CACHED_SITES).max(1.0).sqrt().sqrt();
                (RANDOM_VISIT_COST * slowdown, WIRING_COST * self.readers_per_update())
            }
        };
        recorded * (self.update_cost() + wiring)
            + undone * (self.update_cost() + UNDO_COST)
            + visits * (visit + self.chances_cost())
    }
}

impl Rewinder for Ferromagnet {
    fn rewind(
        &self,
        turn: u64,
        checkpoints: &[u64],
        stream: &mut Stream,
        progress: &Progress,
    ) -> Result<Vec<Outcome>> {
        let order = self.order(turn, stream);
        let mut extremes = Extremes::new(self);
        let mut record = Record::new(self, &order, &mut extremes, stream, progress)?;
        let mut replayed = order.len();
        let mut score = 0.0;
        let mut outcomes = Vec::with_capacity(checkpoints.len());
        for &checkpoint in checkpoints.iter().rev() {
            let kept = self.updates(checkpoint);
            extremes.close_in(order[kept..replayed].iter().rev(), stream, progress)?;
            replayed = kept;
            while record.len() > kept && score < STOPPING_SCORE {
                in_stretches(record.len(), progress)?;
                let undoing = record.undo(PATIENCE, stream);
                if undoing.survivors > 0 {
                    score += rewound::score(undoing.chance_of_plus, undoing.survivors);
                }
            }
            let undone = order.len() - record.len();
            let cost = self.cost(order.len() as f64, undone as f64, record.visits as f64);
            outcomes.push(Outcome { score, is_unmet: !extremes.have_met(), cost });
        }
        outcomes.reverse();
        Ok(outcomes)
    }

    fn is_unmet(
        &self,
        turn: u64,
        checkpoint: u64,
        stream: &mut Stream,
        progress: &Progress,
    ) -> Result<bool> {
        let order = self.order(turn, stream);
        let mut extremes = Extremes::new(self);
        extremes.close_in(order.iter(), stream, progress)?;
        extremes.close_in(order[self.updates(checkpoint)..].iter().rev(), stream, progress)?;
        Ok(!extremes.have_met())
    }

    fn meeting(
        &self,
        limit: u64,
        work: f64,
        stream: &mut Stream,
        progress: &Progress,
    ) -> Result<Option<u64>> {
        let affordable = work / (self.update_cost() * self.updates(1) as f64);
        let sweep = self.sites() / self.updates(1);
        let mut extremes = Extremes::new(self);
        for step in (sweep as u64..=limit.min(affordable as u64)).step_by(sweep) {
            extremes.close_in(self.order(sweep as u64, stream).iter(), stream, progress)?;
            if extremes.have_met() {
                return Ok(Some(step));
            }
        }
        Ok(None)
    }

    fn likely_cost(&self, meeting: u64) -> f64 {
        let recorded = self.updates(meeting) as f64;
        let undone = SHARE_UNDONE * recorded;
        let changes = CHANGES_PER_SWEEP * recorded / self.sites() as f64;
        self.cost(recorded, undone, undone * changes * self.readers_per_update())
    }

    fn bytes(&self, turn: u64) -> f64 {
        let updates = self.updates(turn) as f64;
        // An update also has its place in the order, and among those that a trace changes.
        let each = size_of::<Case>() + 2 * size_of::<u32>();
        let wired = if self.sweep.is_some() { 2.0 * self.sites() as f64 } else { updates };
        let readers = (wired + 2.0 * self.sites() as f64) * self.readers_per_update();
        updates * each as f64
            + wired * size_of::<Span>() as f64
            + readers * size_of::<Reader>() as f64
    }
}

#[cfg(test)]
mod tests;
