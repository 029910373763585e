//! Any number of chains, cut into batches that fit in memory.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gpu::Gpu;
use super::{BackendInfo, Batch, Engine, Job, Order, Origin};
use crate::error::Result;
use crate::kernel::GROUP;
use crate::kernel::random::{Key, Stream};
use crate::kernel::tally::{Tally, Watch};

/// Host memory for chains that are kept between calls, and for each batch of those that are not.
pub const RESIDENT_BYTES: usize = 160 << 20;
const PASSING_BYTES: usize = 32 << 20;
/// The same for a batch whose states are handed on as soon as it is done.
const STREAMED_BYTES: usize = 1 << 17;

/// The uses of [`Key::child`] for drawing each copy's start.
const START_USAGE: [u32; 2] = [62, 63];

/// Some chains of a job, on their way through time.
///
/// Chains that fit in one batch stay in memory. Others are run again from step 0 at each call, which
/// gives the same counts.
pub struct Ensemble {
    engine: Engine,
    gpu: Option<Arc<Gpu>>,
    job: Job,
    watch: Watch,
    chains: Range<u64>,
    /// The most chains in a batch.
    capacity: u64,
    cursor: Cursor,
    batch: Option<Box<dyn Batch>>,
}

/// How far an ensemble has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cursor {
    /// The last checkpoint of the last finished call.
    settled: u64,
    /// The batch under way, and the step that it has reached.
    chains: Range<u64>,
    step: u64,
    /// This call's counts from the batches before it, and from it so far.
    earlier: Tally,
    current: Tally,
}

/// An ensemble put away, to be taken up again on any back end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frozen {
    cursor: Cursor,
    /// The batch's streams and then each copy's states, if a batch is under way.
    #[serde(skip)]
    pub words: Vec<Vec<u32>>,
}

impl Ensemble {
    /// `horizon` is about how many steps will be made, for the choice of back end. Chains that outrun it
    /// on the CPU may be begun again on a GPU.
    pub fn new(
        engine: &Engine,
        job: Job,
        watch: Watch,
        chains: Range<u64>,
        horizon: u64,
    ) -> Result<Self> {
        let cursor = Cursor { chains: chains.start..chains.start, ..Cursor::default() };
        let mut ensemble = Self {
            engine: engine.clone(),
            gpu: None,
            job,
            watch,
            chains,
            capacity: 0,
            cursor,
            batch: None,
        };
        ensemble.place(horizon)?;
        Ok(ensemble)
    }

    /// Chooses the back end, and the size of a batch for it.
    fn place(&mut self, horizon: u64) -> Result<()> {
        let (Job { kernel, pairing, origins, .. }, count) =
            (&self.job, self.chains.end - self.chains.start);
        self.gpu = self.engine.place(kernel, *pairing, count, horizon)?;
        let (shape, copies, cpu) = (kernel.shape(), pairing.copies(), &self.engine.cpu);
        let capacity = match &self.gpu {
            Some(gpu) if origins.iter().all(|origin| matches!(origin, Origin::State(_))) => {
                gpu.capacity(kernel, *pairing)?
            }
            Some(gpu) => {
                gpu.capacity(kernel, *pairing)?.min(RESIDENT_BYTES / (4 * shape.words * copies))
            }
            None if count <= (RESIDENT_BYTES / (shape.bytes * copies)) as u64 => {
                count as usize + GROUP
            }
            None => (PASSING_BYTES / (shape.bytes * copies))
                .max(1)
                .next_multiple_of(kernel.block_size(cpu.simd, usize::MAX) * cpu.threads()),
        };
        self.capacity = capacity.max(1).next_multiple_of(GROUP) as u64;
        Ok(())
    }

    pub fn backend(&self) -> BackendInfo {
        self.engine.describe(self.gpu.as_deref())
    }

    /// Whether the chains stay in memory between calls.
    pub fn is_resident(&self) -> bool {
        self.batch_from(self.chains.start, self.capacity).end == self.chains.end
    }

    /// The cost of reaching `step` in the next call.
    pub fn cost_to(&self, step: u64) -> f64 {
        let steps = step.saturating_sub(if self.is_resident() { self.cursor.step } else { 0 });
        self.job.cost() * (self.chains.end - self.chains.start) as f64 * steps as f64
    }

    /// Work that takes this back end some tenths of a second.
    pub fn slice(&self) -> f64 {
        if self.gpu.as_ref().is_some_and(|gpu| gpu.adapter.hardware) {
            5e10
        } else {
            1e8 * self.engine.cpu.threads() as f64
        }
    }

    /// Runs on through the increasing `checkpoints`, and counts at each. The moves are those made
    /// since the last call's last checkpoint.
    pub fn advance(&mut self, checkpoints: &[u64]) -> Result<Tally> {
        loop {
            if let Some(tally) = self.advance_some(checkpoints, f64::INFINITY)? {
                return Ok(tally);
            }
        }
    }

    /// Does about `work` of [`Ensemble::advance`]. Call it with the same checkpoints until it gives their counts.
    pub fn advance_some(&mut self, checkpoints: &[u64], work: f64) -> Result<Option<Tally>> {
        let Some(&last) = checkpoints.last().filter(|_| !self.chains.is_empty()) else {
            return Ok(Some(Tally::default()));
        };
        if self.gpu.is_none() && self.cursor.current.snapshots.is_empty() {
            self.place(last)?;
            self.batch.take_if(|_| self.gpu.is_some());
        }
        let mut batch = self.batch.take().map_or_else(|| self.next_batch(), Ok)?;
        let (cursor, progress) = (&mut self.cursor, self.engine.progress());
        let steps = work / (self.job.cost() * (cursor.chains.end - cursor.chains.start) as f64);
        let (reach, pending) = (
            cursor.step.saturating_add(steps.max(1.0) as u64),
            &checkpoints[cursor.current.snapshots.len()..],
        );
        match &pending[..pending.partition_point(|&checkpoint| checkpoint <= reach)] {
            _ if cursor.step < cursor.settled => {
                cursor.step = reach.min(cursor.settled);
                batch.advance(&[cursor.step], progress)?;
            }
            [] => {
                cursor.step = reach;
                cursor.current.moves += batch.advance(&[reach], progress)?.moves;
            }
            within @ [.., step] => {
                cursor.step = *step;
                cursor.current.extend(batch.advance(within, progress)?);
            }
        }
        let is_done = cursor.current.snapshots.len() == checkpoints.len();
        self.batch = (!is_done || cursor.chains == self.chains).then_some(batch);
        if !is_done {
            return Ok(None);
        }
        cursor.earlier.merge(std::mem::take(&mut cursor.current));
        if cursor.chains.end < self.chains.end {
            cursor.chains.start = cursor.chains.end;
            return Ok(None);
        }
        (cursor.settled, cursor.chains.start) = (last, self.chains.start);
        Ok(Some(std::mem::take(&mut cursor.earlier)))
    }

    /// After an interruption: the counts of the batches that had finished this call, if any had.
    pub fn finished_batches(&self) -> Option<Tally> {
        (!self.cursor.earlier.snapshots.is_empty()).then(|| self.cursor.earlier.clone())
    }

    /// Begins the batch at the cursor.
    fn next_batch(&mut self) -> Result<Box<dyn Batch>> {
        let chains = self.batch_from(self.cursor.chains.start, self.capacity);
        (self.cursor.chains, self.cursor.step, self.cursor.current) =
            (chains.clone(), 0, Tally::default());
        self.begin(chains)
    }

    /// The first copy's present states, chain after chain.
    pub fn states(&mut self) -> Result<Vec<u32>> {
        match &mut self.batch {
            Some(batch) => batch.states(0),
            None => self.states_at(self.cursor.settled),
        }
    }

    fn states_at(&self, step: u64) -> Result<Vec<u32>> {
        let mut states = Vec::new();
        self.stream(&[step], |at_steps| {
            states.extend(&at_steps[0]);
            Ok(())
        })?;
        Ok(states)
    }

    /// Hands `visit` the states at each of the `steps`, for one batch of chains after another.
    pub fn stream(
        &self,
        steps: &[u64],
        mut visit: impl FnMut(&[Vec<u32>]) -> Result<()>,
    ) -> Result<()> {
        let (size, ahead) = self.streamed_batches(steps.len());
        let mut first = self.chains.start;
        let batches = std::iter::from_fn(|| {
            let chains = self.batch_from(first, size);
            first = chains.end;
            (!chains.is_empty()).then_some(chains)
        });
        let run = |chains| {
            let mut batch = self.begin(chains)?;
            let states_at = |&step: &u64| {
                batch.advance(&[step], self.engine.progress())?;
                batch.states(0)
            };
            steps.iter().map(states_at).collect::<Result<Vec<_>>>()
        };
        self.engine.cpu.in_order(batches, ahead, run, |states| visit(&states?))
    }

    /// The chains in a batch of [`Ensemble::stream`], and how many batches may be under way. On the
    /// CPU they are small, so that their memory is reused and they are written while others run.
    fn streamed_batches(&self, stops: usize) -> (u64, usize) {
        let (kernel, cpu) = (&self.job.kernel, &self.engine.cpu);
        let kept = 4 * kernel.shape().words * stops;
        let most = self.capacity.min((RESIDENT_BYTES / kept).max(1).next_multiple_of(GROUP) as u64);
        let needs_run =
            self.job.origins.iter().any(|origin| matches!(origin, Origin::After { .. }));
        if self.gpu.is_some() || needs_run {
            return (most, 1);
        }
        let block = kernel.block_size(cpu.simd, usize::MAX).max(GROUP);
        let size =
            (STREAMED_BYTES / (kept + kernel.shape().bytes)).max(1).next_multiple_of(block) as u64;
        (size.min(most), (most.div_ceil(size) as usize).min(2 * cpu.threads()))
    }

    pub fn freeze(&mut self) -> Result<Frozen> {
        let mut words = Vec::new();
        if let Some(batch) = &mut self.batch {
            words.push(batch.streams()?);
            for copy in 0..self.job.pairing.copies() {
                words.push(batch.states(copy)?);
            }
        }
        Ok(Frozen { cursor: self.cursor.clone(), words })
    }

    /// Takes up where a like ensemble was frozen. A batch too big for this GPU is begun again.
    pub fn thaw(&mut self, Frozen { cursor, mut words }: Frozen) -> Result<()> {
        self.cursor = cursor;
        let chains = self.cursor.chains.clone();
        if !words.is_empty()
            && (self.gpu.is_none()
                || self.batch_from(chains.start, self.capacity).end >= chains.end)
        {
            let streams = words.remove(0);
            let mut batch = self.load(chains, words)?;
            batch.resume(self.cursor.step, &streams)?;
            self.batch = Some(batch);
        }
        Ok(())
    }

    /// At most `capacity` chains from `first` on, padding included.
    fn batch_from(&self, first: u64, capacity: u64) -> Range<u64> {
        first..(first - first % GROUP as u64).saturating_add(capacity).min(self.chains.end)
    }

    fn begin(&self, chains: Range<u64>) -> Result<Box<dyn Batch>> {
        let starts = self
            .job
            .origins
            .iter()
            .zip(START_USAGE)
            .map(|(origin, usage)| self.starts(origin, self.job.key.child(usage), &chains));
        self.load(chains.clone(), starts.collect::<Result<_>>()?)
    }

    fn load(&self, chains: Range<u64>, starts: Vec<Vec<u32>>) -> Result<Box<dyn Batch>> {
        let order = Order {
            kernel: &self.job.kernel,
            pairing: self.job.pairing,
            key: self.job.key,
            watch: &self.watch,
            chains,
            starts,
        };
        Ok(match &self.gpu {
            Some(gpu) => Box::new(self.engine.install(|| gpu.batch(&order))?),
            None => Box::new(self.engine.cpu.batch(&order)),
        })
    }

    fn starts(&self, origin: &Origin, key: Key, chains: &Range<u64>) -> Result<Vec<u32>> {
        let words = self.job.kernel.shape().words;
        match origin {
            Origin::State(state) => Ok(state.to_vec()),
            Origin::Listed(states) => {
                let state = |chain: u64| {
                    &states[(chain % (states.len() / words) as u64) as usize * words..][..words]
                };
                Ok(chains.clone().flat_map(state).copied().collect())
            }
            Origin::Drawn(draw) => {
                let mut states = vec![0; (chains.end - chains.start) as usize * words];
                let draw = |(index, state)| {
                    draw(&mut Stream::new(key, chains.start + index as u64), state)
                };
                self.engine.install(|| states.par_chunks_mut(words).enumerate().for_each(draw));
                Ok(states)
            }
            Origin::After { kernel, origin, steps } => Self::new(
                &self.engine,
                Job::single(kernel, origin, key),
                Watch::default(),
                chains.clone(),
                *steps,
            )?
            .states_at(*steps),
        }
    }
}
