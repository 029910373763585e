//! What to run: a kernel, where its chains begin, and their random streams.

use std::sync::Arc;

use super::Symmetry;
use super::draws::{Draws, HostDraws};
use crate::kernel::random::{Stream, StreamKey};
use crate::kernel::{Kernel, Pairing};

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
    /// Each in a state of its own, which takes work to draw.
    Sampled(Arc<dyn Draws>),
    /// Each where a chain of its own from `origin` is after so many steps.
    After { kernel: Arc<dyn Kernel>, origin: Box<Origin>, steps: u64 },
}

impl Origin {
    pub fn drawn(draw: impl Fn(&mut Stream, &mut [u32]) + Send + Sync + 'static) -> Self {
        Self::Drawn(Arc::new(draw))
    }

    /// The same states as [`Origin::drawn`] gives, where each takes this much work.
    pub fn priced(
        cost: f64,
        draw: impl Fn(&mut Stream, &mut [u32]) + Send + Sync + 'static,
    ) -> Self {
        Self::Sampled(Arc::new(HostDraws::new(cost, Arc::new(draw))))
    }
}

/// A chain whose bounding pair, begun at two extreme states, keeps every copy that shares its moves
/// between them. Once the pair has met, it equals a stationary copy and the copy from `top`. So the
/// pair's first member and that copy, which differ unless the chain is monotone, are each within the
/// share unmet of π.
#[derive(Clone)]
pub struct Sandwich {
    pub kernel: Arc<dyn Kernel>,
    pub top: Arc<[u32]>,
    pub bottom: Arc<[u32]>,
}

impl Sandwich {
    /// Where a chain from the top is after so many steps.
    pub fn after(&self, steps: u64) -> Origin {
        Origin::After {
            kernel: self.kernel.clone(),
            origin: Box::new(Origin::State(self.top.clone())),
            steps,
        }
    }

    pub fn job(&self, key: StreamKey) -> Job {
        let origins = vec![Origin::State(self.top.clone()), Origin::State(self.bottom.clone())];
        Job {
            kernel: self.kernel.clone(),
            pairing: Pairing::Bounding,
            origins,
            key,
            symmetry: None,
        }
    }
}

/// An endless family of chains, or of pairs, numbered from 0.
#[derive(Clone)]
pub struct Job {
    pub kernel: Arc<dyn Kernel>,
    pub pairing: Pairing,
    /// One for each copy.
    pub origins: Vec<Origin>,
    pub key: StreamKey,
    /// Flips of the second copy, made now and then to bring it nearer to the first.
    pub symmetry: Option<Arc<Symmetry>>,
}

impl Job {
    pub fn single(kernel: &Arc<dyn Kernel>, origin: &Origin, key: StreamKey) -> Self {
        Self {
            kernel: kernel.clone(),
            pairing: Pairing::Single,
            origins: vec![origin.clone()],
            key,
            symmetry: None,
        }
    }

    /// The cost of one step of one chain, with all its copies.
    pub fn cost(&self) -> f64 {
        self.kernel.shape().cost * self.pairing.copies() as f64
    }
}
