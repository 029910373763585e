//! Where chains run. The back ends know only the [`Kernel`] trait.

pub mod cpu;
mod engine;
mod ensemble;
pub mod gpu;
mod job;
mod progress;

use std::ops::Range;
use std::sync::Arc;

pub use engine::{Backend, BackendInfo, BackendKind, Devices, Engine, EngineOptions};
pub use ensemble::{Ensemble, Frozen, RESIDENT_BYTES};
pub use job::{Job, Origin, Sandwich};
pub use progress::{Progress, Status};

use crate::error::Result;
use crate::kernel::random::Key;
use crate::kernel::tally::{Tally, Watch};
use crate::kernel::{GROUP, Kernel, Pairing, States};

/// Chains that are in memory together.
trait Batch: Send + Sync {
    /// Runs on to each of the increasing `checkpoints` and counts there.
    fn advance(&mut self, checkpoints: &[u64], progress: &Progress) -> Result<Tally>;

    /// One copy's states, chain after chain.
    fn states(&mut self, copy: usize) -> Result<Vec<u32>>;

    /// The state of every stream of the batch's groups, in the order of the shader's invocations.
    fn streams(&mut self) -> Result<Vec<u32>>;

    /// Puts a new batch at `step`, with the streams that it had then.
    fn resume(&mut self, step: u64, streams: &[u32]) -> Result<()>;
}

/// What a batch is made from.
struct Order<'a> {
    kernel: &'a Arc<dyn Kernel>,
    pairing: Pairing,
    key: Key,
    watch: &'a Watch,
    chains: Range<u64>,
    /// For each copy, one state for all chains or one for each.
    starts: Vec<Vec<u32>>,
}

impl Order<'_> {
    /// The first chain of the first group, which may be padding.
    fn first_chain(&self) -> u64 {
        self.chains.start - self.chains.start % GROUP as u64
    }

    /// The chains asked for, counted from [`Order::first_chain`].
    fn live(&self) -> Range<usize> {
        (self.chains.start - self.first_chain()) as usize
            ..(self.chains.end - self.first_chain()) as usize
    }

    /// Each copy's starts, numbered from `chain` of the batch.
    fn starts_from(&self, chain: usize) -> Vec<States<'_>> {
        let (words, shift) =
            (self.kernel.shape().words, chain as isize - self.live().start as isize);
        self.starts.iter().map(|starts| States::new(starts, words).shifted(shift)).collect()
    }
}
