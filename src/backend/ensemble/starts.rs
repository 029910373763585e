//! Beginning a batch: finding its chains' starts, and loading them on the back end.

use std::ops::Range;

use super::Ensemble;
use crate::backend::{Batch, Draws, HostDraws, Job, Order, Origin};
use crate::error::Result;
use crate::kernel::purpose::Branch;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::Watch;

impl Ensemble {
    pub(super) fn begin(&self, chains: Range<u64>) -> Result<Box<dyn Batch>> {
        self.check_memory(chains.end - chains.start)?;
        let starts = (self.job.origins.iter().enumerate()).map(|(copy, origin)| {
            self.starts(origin, self.job.key.child(Branch::Start(copy)), &chains)
        });
        self.load(chains.clone(), starts.collect::<Result<_>>()?)
    }

    pub(super) fn load(&self, chains: Range<u64>, starts: Vec<Vec<u32>>) -> Result<Box<dyn Batch>> {
        // The GPU's speed is judged on the first batch, since the last may be too small to fill it.
        let judged = if chains.start == self.chains.start { chains.end - chains.start } else { 0 };
        let order = Order {
            kernel: &self.job.kernel,
            pairing: self.job.pairing,
            key: self.job.key,
            watch: &self.watch,
            chains,
            starts,
            progress: self.engine.progress(),
            least_speed: self.engine.least_speed(&self.job.kernel, judged),
        };
        Ok(match &self.gpu {
            Some(gpu) => self.engine.install(|| gpu.batch(&order))?,
            None => Box::new(self.engine.cpu.batch(&order)?),
        })
    }

    fn starts(&self, origin: &Origin, key: StreamKey, chains: &Range<u64>) -> Result<Vec<u32>> {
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
                let draws = HostDraws::new(0.0, draw.clone());
                draws.states(&self.engine, key, chains.clone(), words)
            }
            Origin::Sampled(draws) => draws.states(&self.engine, key, chains.clone(), words),
            Origin::After { kernel, origin, steps } => {
                let job = Job::single(kernel, origin, key);
                Self::new(&self.engine, job, Watch::default(), chains.clone(), *steps)?
                    .states_at(*steps)
            }
        }
    }
}
