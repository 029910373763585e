//! Any number of chains, cut into batches that fit in memory.

use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::gpu::Gpu;
use super::{BackendInfo, Batch, Engine, Order};
use crate::error::Result;
use crate::kernel::random::{Key, Stream};
use crate::kernel::tally::{Tally, Watch};
use crate::kernel::{GROUP, Kernel, Pairing};

/// Host memory for chains that are kept between calls, and for each batch of those that are not.
pub const RESIDENT_BYTES: usize = 160 << 20;
const PASSING_BYTES: usize = 32 << 20;

/// The uses of [`Key::child`] for drawing each copy's start.
const START_USAGE: [u32; 2] = [62, 63];

/// Writes a random state.
pub type Draw = dyn Fn(&mut Stream, &mut [u32]) + Send + Sync;

/// Where chains begin.
#[derive(Clone)]
pub enum Origin {
    /// All in one state.
    State(Arc<[u32]>),
    /// Each in its own of these states, taken in turn.
    Listed(Arc<[u32]>),
    /// Each in a state drawn on the host from a stream of its own.
    Drawn(Arc<Draw>),
    /// Each where the top copy of a sandwich is after so many steps.
    After(Sandwich, u64),
}

impl Origin {
    pub fn drawn(draw: impl Fn(&mut Stream, &mut [u32]) + Send + Sync + 'static) -> Self {
        Self::Drawn(Arc::new(draw))
    }
}

/// A chain whose shared moves keep every state between two extreme ones. Once the copies from the
/// extremes have met, they have met a stationary copy too.
#[derive(Clone)]
pub struct Sandwich {
    pub kernel: Arc<dyn Kernel>,
    pub top: Arc<[u32]>,
    pub bottom: Arc<[u32]>,
}

impl Sandwich {
    pub fn job(&self, key: Key) -> Job {
        let origins = vec![Origin::State(self.top.clone()), Origin::State(self.bottom.clone())];
        Job { kernel: self.kernel.clone(), pairing: Pairing::Shared, origins, key }
    }
}

/// An endless family of chains, or of pairs, numbered from 0.
#[derive(Clone)]
pub struct Job {
    pub kernel: Arc<dyn Kernel>,
    pub pairing: Pairing,
    /// One for each copy.
    pub origins: Vec<Origin>,
    pub key: Key,
}

impl Job {
    pub fn single(kernel: &Arc<dyn Kernel>, origin: &Origin, key: Key) -> Self {
        Self {
            kernel: kernel.clone(),
            pairing: Pairing::Single,
            origins: vec![origin.clone()],
            key,
        }
    }

    /// The cost of one step of one chain, with all its copies.
    pub fn cost(&self) -> f64 {
        self.kernel.shape().cost * self.pairing.copies() as f64
    }
}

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
    resident: Option<Box<dyn Batch>>,
    step: u64,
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
        let (shape, count) = (job.kernel.shape(), chains.end - chains.start);
        let gpu = engine.place(&job.kernel, job.pairing, count, horizon)?;
        let copies = job.pairing.copies();
        let capacity = match &gpu {
            Some(gpu) if job.origins.iter().all(|origin| matches!(origin, Origin::State(_))) => {
                gpu.capacity(&job.kernel, job.pairing)?
            }
            Some(gpu) => gpu
                .capacity(&job.kernel, job.pairing)?
                .min(RESIDENT_BYTES / (4 * shape.words * copies)),
            None if count <= (RESIDENT_BYTES / (shape.bytes * copies)) as u64 => {
                count as usize + GROUP
            }
            None => {
                let block = job.kernel.block_size(engine.cpu.simd, usize::MAX);
                (PASSING_BYTES / (shape.bytes * copies))
                    .max(1)
                    .next_multiple_of(block * engine.cpu.threads())
            }
        };
        let capacity = capacity.max(1).next_multiple_of(GROUP) as u64;
        Ok(Self {
            engine: engine.clone(),
            gpu,
            job,
            watch,
            chains,
            capacity,
            resident: None,
            step: 0,
        })
    }

    pub fn backend(&self) -> BackendInfo {
        self.engine.describe(self.gpu.as_deref())
    }

    /// Whether the chains stay in memory between calls.
    pub fn is_resident(&self) -> bool {
        self.batches(self.capacity).nth(1).is_none()
    }

    /// The cost of reaching `step` in the next call.
    pub fn cost_to(&self, step: u64) -> f64 {
        let steps = step.saturating_sub(if self.is_resident() { self.step } else { 0 });
        self.job.cost() * (self.chains.end - self.chains.start) as f64 * steps as f64
    }

    /// Runs on through the increasing `checkpoints`, and counts at each. The moves are those made
    /// since the last call's last checkpoint.
    pub fn advance(&mut self, checkpoints: &[u64]) -> Result<Tally> {
        let last = checkpoints.last().copied().unwrap_or(self.step);
        let count = self.chains.end - self.chains.start;
        if self.gpu.is_none()
            && self.engine.place(&self.job.kernel, self.job.pairing, count, last)?.is_some()
        {
            let moved = Self::new(
                &self.engine,
                self.job.clone(),
                self.watch.clone(),
                self.chains.clone(),
                last,
            )?;
            *self = Self { step: self.step, ..moved };
        }
        let mut whole = Tally::default();
        for chains in self.batches(self.capacity) {
            let mut batch = self.batch_now(chains)?;
            whole.merge(batch.advance(checkpoints, self.engine.progress())?);
            self.resident = self.is_resident().then_some(batch);
        }
        self.step = last;
        Ok(whole)
    }

    /// The first copy's present states, chain after chain.
    pub fn states(&mut self) -> Result<Vec<u32>> {
        let mut states = Vec::new();
        for chains in self.batches(self.capacity) {
            let mut batch = self.batch_now(chains)?;
            states.append(&mut batch.states(0)?);
            self.resident = self.is_resident().then_some(batch);
        }
        Ok(states)
    }

    /// Hands `visit` the states at each of the `steps`, for one batch of chains after another.
    pub fn stream(
        &self,
        steps: &[u64],
        mut visit: impl FnMut(&[Vec<u32>]) -> Result<()>,
    ) -> Result<()> {
        let shape = self.job.kernel.shape();
        let held =
            (RESIDENT_BYTES / (4 * shape.words * steps.len())).max(1).next_multiple_of(GROUP);
        for chains in self.batches(self.capacity.min(held as u64)) {
            let mut batch = self.batch(chains)?;
            let states_at = |&step: &u64| {
                batch.advance(&[step], self.engine.progress())?;
                batch.states(0)
            };
            visit(&steps.iter().map(states_at).collect::<Result<Vec<_>>>()?)?;
        }
        Ok(())
    }

    /// Ranges of at most `capacity` chains, padding included.
    fn batches(&self, capacity: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let Range { start, end } = self.chains;
        let firsts = (start - start % GROUP as u64..end)
            .step_by(capacity as usize)
            .filter(move |_| start < end);
        firsts.map(move |first| first.max(start)..first.saturating_add(capacity).min(end))
    }

    /// A batch at the present step.
    fn batch_now(&mut self, chains: Range<u64>) -> Result<Box<dyn Batch>> {
        if let Some(batch) = self.resident.take() {
            return Ok(batch);
        }
        let mut batch = self.batch(chains)?;
        if self.step > 0 {
            batch.advance(&[self.step], self.engine.progress())?;
        }
        Ok(batch)
    }

    fn batch(&self, chains: Range<u64>) -> Result<Box<dyn Batch>> {
        let Job { kernel, pairing, origins, key } = &self.job;
        let starts = origins
            .iter()
            .zip(START_USAGE)
            .map(|(origin, usage)| self.starts(origin, key.child(usage), &chains));
        let starts = starts.collect::<Result<_>>()?;
        let order =
            Order { kernel, pairing: *pairing, key: *key, watch: &self.watch, chains, starts };
        Ok(match &self.gpu {
            Some(gpu) => Box::new(self.engine.install(|| gpu.batch(&order))?),
            None => Box::new(self.engine.cpu.batch(&order)),
        })
    }

    fn starts(&self, origin: &Origin, key: Key, chains: &Range<u64>) -> Result<Vec<u32>> {
        match origin {
            Origin::State(state) => Ok(state.to_vec()),
            Origin::Listed(states) => {
                let words = self.job.kernel.shape().words;
                let state = |chain: u64| {
                    &states[(chain % (states.len() / words) as u64) as usize * words..][..words]
                };
                Ok(chains.clone().flat_map(state).copied().collect())
            }
            Origin::Drawn(draw) => {
                let words = self.job.kernel.shape().words;
                let mut states = vec![0; (chains.end - chains.start) as usize * words];
                let draw = |(index, state)| {
                    draw(&mut Stream::new(key, chains.start + index as u64), state)
                };
                self.engine.install(|| states.par_chunks_mut(words).enumerate().for_each(draw));
                Ok(states)
            }
            Origin::After(sandwich, steps) => {
                let job = Job::single(&sandwich.kernel, &Origin::State(sandwich.top.clone()), key);
                let mut ensemble =
                    Self::new(&self.engine, job, Watch::default(), chains.clone(), *steps)?;
                ensemble.step = *steps;
                ensemble.states()
            }
        }
    }
}
