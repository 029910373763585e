//! Where an ensemble runs and in batches of what size, and where it goes when a GPU lets it down.

use super::{Ensemble, FEWER_CHAINS, RESIDENT_BYTES};
use crate::backend::Origin;
use crate::error::{Error, Result};
use crate::kernel::GROUP;
use crate::kernel::tally::Tally;
use crate::memory;

/// Host memory for each batch of chains that are not kept between calls.
const PASSING_BYTES: usize = 32 << 20;

impl Ensemble {
    /// Chooses the back end, and the size of a batch for it.
    pub(super) fn place(&mut self) -> Result<()> {
        let kernel = &self.job.kernel;
        let pairing = self.job.pairing;
        let count = self.chains.end - self.chains.start;
        self.gpu = self.engine.place(kernel, pairing, count, self.horizon)?;
        let capacity = match &self.gpu {
            Some(gpu) if self.has_one_start() => gpu.capacity(kernel, pairing)?,
            Some(gpu) => {
                let start_bytes = 4 * kernel.shape().words * pairing.copies();
                gpu.capacity(kernel, pairing)?.min(RESIDENT_BYTES / start_bytes)
            }
            None => self.cpu_capacity(count),
        };
        self.capacity = capacity.max(1).next_multiple_of(GROUP) as u64;
        Ok(())
    }

    fn cpu_capacity(&self, count: u64) -> usize {
        let chain_bytes = self.job.kernel.shape().bytes * self.job.pairing.copies();
        if count <= (RESIDENT_BYTES / chain_bytes) as u64 {
            return count as usize + GROUP;
        }
        let cpu = &self.engine.cpu;
        let block = self.job.kernel.block_size(cpu.simd, usize::MAX);
        let mut capacity =
            (PASSING_BYTES / chain_bytes).max(1).next_multiple_of(block * cpu.threads());
        // A block of the largest states for each of many threads can be more than there is room for.
        while capacity > GROUP && self.check_memory(capacity as u64).is_err() {
            capacity /= 2;
        }
        capacity
    }

    fn has_one_start(&self) -> bool {
        self.job.origins.iter().all(|origin| matches!(origin, Origin::State(_)))
    }

    /// Refuses a batch of so many chains if the host has no room for it and for its starts.
    pub(super) fn check_memory(&self, chains: u64) -> Result<()> {
        let kernel = &self.job.kernel;
        let starts = self.state_bytes(if self.has_one_start() { 1 } else { chains });
        let block = kernel.block_size(self.engine.cpu.simd, chains as usize);
        let loaded = match self.gpu {
            // The starts are packed, joined and staged on their way to the device.
            Some(_) => 3.0 * starts,
            None => chains.next_multiple_of(block as u64) as f64 * kernel.shape().bytes as f64,
        };
        memory::check("chains", (starts + loaded) * self.job.pairing.copies() as f64, FEWER_CHAINS)
    }

    /// The bytes in one copy's states of so many chains.
    pub(super) fn state_bytes(&self, chains: u64) -> f64 {
        4.0 * self.job.kernel.shape().words as f64 * chains as f64
    }

    /// Makes `attempt` again for as long as [`Ensemble::recover`] finds a way on.
    pub(super) fn persevere<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match attempt(self) {
                Ok(done) => return Ok(done),
                Err(error) => self.recover(error)?,
            }
        }
    }

    /// After an error on the GPU, arranges for the batch under way to be run again: in smaller
    /// batches if memory ran out, and otherwise on the CPU if that is allowed. Other errors pass on.
    pub(super) fn recover(&mut self, error: Error) -> Result<()> {
        let Some(gpu) = &self.gpu else { return Err(error) };
        let ran_out_of_memory = matches!(error, Error::Device(_)) && gpu.check().is_ok();
        if !ran_out_of_memory {
            self.engine.fall_back(error)?;
            self.engine = self.engine.on_cpu();
        }
        self.batch = None;
        self.cursor.step = 0;
        self.cursor.current = Tally::default();
        self.place()?;
        self.return_to_backup()
    }
}
