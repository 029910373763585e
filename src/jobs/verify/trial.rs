//! Short runs whose states are looked at, and the test of whether two samples have one law.

use std::ops::Range;

use super::{FALSE_ALARM, checkpoints};
use crate::backend::{Engine, Ensemble, Job};
use crate::error::Result;
use crate::estimate::{Law, compare};
use crate::kernel::purpose::Branch;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::{Axis, Snapshot, Watch};
use crate::tv::plan::setup::Setup;
use crate::tv::planner::pilot::Pilot;

/// What one copy of a run may cost, in the units of a kernel's cost.
const WORK: f64 = 4e6;
/// A run has as many chains as can make this many steps, within the range of `CHAINS`.
const USUAL_STEPS: f64 = 27.0;
const CHAINS: [f64; 2] = [32.0, 16_384.0];
/// The most chains that the bins are fitted to.
const BINNED_CHAINS: u64 = 256;
/// Each checkpoint costs a reading of every state, which for a large state outweighs the steps.
const MOST_STEPS: f64 = 729.0;
/// The cost of reading and counting a word of a state, over all of a run's checkpoints.
const WORD_COST: f64 = 32.0;

/// How a model's runs are sized, and what is counted in them.
pub struct Trial<'a> {
    pub setup: &'a Setup,
    pub engine: &'a Engine,
    /// Bins for each statistic.
    pub watch: Watch,
    pub steps: Vec<u64>,
    pub seed: u64,
    chains: u64,
}

/// Some chains or pairs at one checkpoint.
pub struct Look {
    /// Each copy's states, chain after chain.
    pub copies: Vec<Vec<u32>>,
    /// The pairs that the kernel counts as unmet.
    pub unmet: u64,
}

impl<'a> Trial<'a> {
    pub fn new(setup: &'a Setup, engine: &'a Engine, seed: u64) -> Result<Self> {
        let shape = setup.shape;
        let each = USUAL_STEPS * shape.cost + WORD_COST * shape.words as f64;
        let chains = (WORK / each).clamp(CHAINS[0], CHAINS[1]);
        let steps = checkpoints((WORK / shape.cost / chains).min(MOST_STEPS));

        let chains = chains as u64;

        let pilot = Pilot::new(setup, engine, seed);
        let job = setup.job(&setup.start.origin, pilot.key(Branch::PilotSample));
        let mut sample =
            Ensemble::new(engine, job, Watch::default(), 0..chains.min(BINNED_CHAINS), 0)?;
        sample.advance(&steps[steps.len() - 1..])?;
        let watch = Watch { axes: pilot.axes(&pilot.read(&mut sample)?), with_moments: false };
        Ok(Self { setup, engine, watch, steps, chains, seed })
    }

    /// Streams that are independent of those for any other `branch`.
    pub fn key(&self, branch: Branch) -> StreamKey {
        StreamKey::new(self.seed).child(branch)
    }

    /// Looks at a job at each of the `steps`, or until no pair is left unmet.
    pub fn run(&self, job: Job, steps: &[u64]) -> Result<Vec<Look>> {
        let has_pairs = job.pairing.copies() == 2;
        let watch =
            Watch { axes: Vec::from_iter(has_pairs.then_some(Axis::UNMET)), with_moments: false };
        let mut ensemble = Ensemble::new(self.engine, job, watch, 0..self.chains, 0)?;
        let mut looks = Vec::new();
        for &step in steps {
            let tally = ensemble.advance(&[step])?;
            let unmet = if has_pairs { tally.snapshots[0].count(1) } else { 0 };
            let copies = copies(&mut ensemble)?;
            // Chains too large to stay in memory cannot be looked at.
            if copies.is_empty() {
                break;
            }
            looks.push(Look { copies, unmet });
            if has_pairs && unmet == 0 && step > 0 {
                break;
            }
        }
        Ok(looks)
    }

    /// The states one by one.
    pub fn each<'s>(&self, states: &'s [u32]) -> impl Iterator<Item = &'s [u32]> + use<'s> {
        states.chunks(self.setup.shape.words)
    }

    /// The bin of each state, for each statistic.
    pub fn bins(&self, states: &[u32]) -> Vec<Vec<usize>> {
        let wanted: Vec<_> = self.watch.axes.iter().map(|axis| axis.reading).collect();
        let readings = self.engine.cpu.readings(&self.setup.kernel, states, &wanted);
        let binned = |(axis, values): (&Axis, Vec<u32>)| {
            values.into_iter().map(|value| axis.bin(value)).collect()
        };
        self.watch.axes.iter().zip(readings).map(binned).collect()
    }

    pub fn count(&self, states: &[u32]) -> Snapshot {
        let mut snapshot = Snapshot::new(&self.watch);
        for (span, bins) in self.spans().into_iter().zip(self.bins(states)) {
            for (chain, bin) in bins.into_iter().enumerate() {
                snapshot.halves[chain % 2][span.start + bin] += 1;
            }
        }
        snapshot
    }

    pub fn spans(&self) -> Vec<Range<usize>> {
        (0..self.watch.axes.len()).map(|axis| self.watch.span(axis)).collect()
    }

    /// One copy's counts at each look, as the model's own kernel reads its states.
    pub fn count_copy(&self, looks: &[Look], copy: usize) -> Vec<Snapshot> {
        looks.iter().map(|look| self.count(&look.copies[copy])).collect()
    }

    /// The counts of a job's first copy at each checkpoint.
    pub fn counts(&self, job: Job) -> Result<Vec<Snapshot>> {
        let mut ensemble = Ensemble::new(self.engine, job, self.watch.clone(), 0..self.chains, 0)?;
        Ok(ensemble.advance(&self.steps)?.snapshots)
    }

    /// Whether two independent runs could have the same law at every checkpoint that both reached.
    pub fn agree(&self, ours: &[Snapshot], theirs: &[Snapshot]) -> bool {
        have_one_law(ours, theirs, &self.spans())
    }
}

/// Each copy's present states, if they are in memory.
pub fn copies(ensemble: &mut Ensemble) -> Result<Vec<Vec<u32>>> {
    // The streams come first.
    Ok(ensemble.freeze()?.words.into_iter().skip(1).collect())
}

/// Whether no statistic tells two independent runs apart at any checkpoint.
pub fn have_one_law(ours: &[Snapshot], theirs: &[Snapshot], spans: &[Range<usize>]) -> bool {
    let alpha = FALSE_ALARM / ours.len() as f64;
    ours.iter().zip(theirs).all(|(ours, theirs)| {
        compare(ours.parts(), Law::Sampled(theirs.parts()), spans, alpha).lower == 0.0
    })
}
