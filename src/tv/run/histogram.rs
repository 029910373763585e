//! The reported statistic's law at a few steps, beside its law under π.

use crate::estimate::Point;
use crate::kernel::tally::{Axis, Edges, Snapshot};
use crate::model::family::Statistic;
use crate::tv::evidence::ReferenceLaw;
use crate::tv::result::{Histogram, Histograms};

/// Neighbouring bins are joined until there are no more than this.
const MAX_BINS: usize = 256;
/// Of more checkpoints than this, only some are kept to choose from.
const MAX_KEPT: usize = 1024;
/// The histograms shown are those where the estimate first comes down to these distances, and the last.
const LEVELS: [f64; 5] = [0.9, 0.7, 0.5, 0.25, 0.1];

/// Keeps histograms of the first axis as a run goes, until the curve shows which are telling.
pub struct Recorder {
    axis: Axis,
    /// Checkpoints from one that is kept to the next.
    stride: usize,
    seen: usize,
    kept: Vec<Histogram>,
}

impl Recorder {
    pub fn new(axis: Axis) -> Self {
        Self { axis, stride: 1, seen: 0, kept: Vec::new() }
    }

    pub fn record(&mut self, steps: &[u64], snapshots: &[Snapshot]) {
        for (&step, snapshot) in steps.iter().zip(snapshots) {
            // The latest is always held, in case it is the last.
            if self.seen > 0 && !(self.seen - 1).is_multiple_of(self.stride) {
                self.kept.pop();
            }
            self.kept
                .push(Histogram { step, shares: self.shares(|bin| snapshot.count(bin) as f64) });
            self.seen += 1;
            if self.kept.len() > MAX_KEPT {
                self.kept = std::mem::take(&mut self.kept).into_iter().step_by(2).collect();
                self.stride *= 2;
            }
        }
    }

    /// The histograms to show.
    pub fn finish(
        &self,
        statistic: &Statistic,
        curve: &[Point],
        target: Option<&ReferenceLaw>,
    ) -> Histograms {
        let reference = match target {
            Some(ReferenceLaw::Exact(law)) => self.shares(|bin| law[bin]),
            Some(
                ReferenceLaw::Drawn { draws: counts, .. }
                | ReferenceLaw::Late { pooled: counts, .. },
            ) => self.shares(|bin| counts.count(bin) as f64),
            None => Vec::new(),
        };
        let edges =
            (0..self.axis.bins as usize).step_by(self.joined()).chain([self.axis.bins as usize]);
        let edges =
            edges.map(|bin| statistic.offset + statistic.unit * self.edge(bin as f64)).collect();
        let mut found = Histograms { edges, reference, chains: self.telling(curve) };
        if statistic.unit < 0.0 {
            let shares = found.chains.iter_mut().map(|histogram| &mut histogram.shares);
            shares.chain([&mut found.edges, &mut found.reference]).for_each(|row| row.reverse());
        }
        found
    }

    fn telling(&self, curve: &[Point]) -> Vec<Histogram> {
        let last = self.kept.len() - 1;
        let from = |step: u64| self.kept.partition_point(|kept| kept.step < step).min(last);
        let reached = |level: f64| {
            curve.iter().find(|point| point.estimate <= level).map(|point| from(point.step))
        };
        let mut chosen: Vec<_> = LEVELS.into_iter().filter_map(reached).chain([last]).collect();
        chosen.dedup();
        // Where the curve does not fall far, steps spread over the run make up the number.
        let spread = [2, 4, 8, 16].map(|part| from(self.kept[last].step / part));
        for index in spread.into_iter().chain(0..last) {
            if chosen.len() <= LEVELS.len() && !chosen.contains(&index) {
                chosen.push(index);
            }
        }
        chosen.sort_unstable();
        chosen.into_iter().map(|index| self.kept[index].clone()).collect()
    }

    /// The axis's bins in one of a histogram.
    fn joined(&self) -> usize {
        (self.axis.bins as usize).div_ceil(MAX_BINS)
    }

    fn shares(&self, mass: impl Fn(usize) -> f64) -> Vec<f64> {
        let masses: Vec<f64> = (0..self.axis.bins as usize).map(mass).collect();
        let total = masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        masses.chunks(self.joined()).map(|bins| bins.iter().sum::<f64>() / total).collect()
    }

    /// The reading at which a bin begins. A whole number lies in the middle of its place.
    fn edge(&self, bin: f64) -> f64 {
        match self.axis.edges {
            Edges::Integer { low, shift } => f64::from(low) + bin * libm::exp2(shift.into()) - 0.5,
            Edges::Real { low, per_unit } => f64::from(low) + bin / f64::from(per_unit),
        }
    }
}
