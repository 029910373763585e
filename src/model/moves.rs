//! A way to move that keeps a target's law, and what is proved of it.

use std::sync::Arc;

use super::classes::Classes;
use super::family::{Lowered, Space, Start, Statistic};
use super::rewinder::Rewinder;
use super::target::Target;
use super::theorems::Theorems;
use crate::backend::{Sandwich, Symmetry};
use crate::error::{Error, Result};
use crate::exact::Operator;
use crate::kernel::{Kernel, Pairing};
use crate::warning::Warning;

/// A Markov chain that has the target's π as a stationary law.
///
/// A move need only give a kernel. Every default claims nothing, so a new move has no certificate,
/// lumping or theorem but those that it states itself.
pub trait Move<T: Target>: Send + Sync + 'static {
    /// A kernel on the target's states, the statistics that it reads, and the proofs about it.
    ///
    /// A statistic other than the state's own number may be `Range::Sufficient` only if it is so for
    /// this move from this start, and then [`Move::lumping`] lists its values.
    fn compile<'a>(
        &'a self,
        target: &'a T,
        start: &'a Start,
        readout: &'a T::Readout,
    ) -> Result<Dynamics<'a>>;

    /// The transition operator on the target's list, whose `log_weights` are given. It comes from the
    /// move's definition and not from the kernel's thresholds, so that each can check the other.
    fn operator(&self, _: &T, _log_weights: Vec<f64>) -> Result<Operator> {
        Err(Error::input("move", "its transitions cannot be listed; `tv` needs no list"))
    }

    /// About how many entries the operator has for each state, by which its cost is judged.
    fn entries_per_state(&self, _: &T) -> usize {
        1
    }

    /// Classes of states that lose nothing of this chain's distance from this start.
    fn lumping(&self, _: &T, _: &Start) -> Option<Arc<dyn Space>> {
        None
    }

    /// Classes on which this very chain is again a Markov chain, from every start.
    fn classes(&self, _: &T) -> Option<Arc<dyn Classes>> {
        None
    }

    /// What theorems about this very chain say of its gap and mixing time.
    fn theorems(&self, _: &T, _: &Start, _epsilon: f64) -> Theorems {
        Theorems::default()
    }

    /// This very chain from this start in a form that can be rewound, if it has one.
    fn rewinder(&self, _: &T, _: &Start) -> Option<Arc<dyn Rewinder>> {
        None
    }

    /// States that have a name only under this move.
    fn named_starts(&self, _: &T) -> Vec<Start> {
        Vec::new()
    }

    /// Starts that this move may leave far more slowly than the target's extremes.
    fn traps(&self, _: &T) -> Vec<Start> {
        Vec::new()
    }

    /// What users should know of the chain from this start, whichever job runs it.
    fn caveats(&self, _: &T, _: &Start) -> Vec<Warning> {
        Vec::new()
    }

    /// A warning that one of the [`Move::traps`] is far slower than this start.
    fn uncovered_trap(&self, _: &T, _: &Start) -> Option<Warning> {
        None
    }

    /// The steps in a sweep, where time is usually counted so.
    fn steps_per_sweep(&self, _: &T) -> Option<u64> {
        None
    }
}

/// A kernel together with what is proved of it.
pub struct Dynamics<'a> {
    pub(super) lowered: Lowered,
    /// Proofs can cost more than the kernel, and jobs that only run chains never ask for them.
    pub(super) prove: Box<dyn FnOnce() -> Result<Proofs> + 'a>,
}

impl<'a> Dynamics<'a> {
    /// A kernel of which nothing is claimed.
    pub fn new(kernel: Arc<dyn Kernel>, statistics: Vec<Statistic>) -> Self {
        Self { lowered: Lowered { kernel, statistics }, prove: Box::new(|| Ok(Proofs::default())) }
    }

    /// The same, with what `prove` finds when it is handed that kernel.
    pub fn proving(self, prove: impl FnOnce(Arc<dyn Kernel>) -> Result<Proofs> + 'a) -> Self {
        let kernel = self.lowered.kernel.clone();
        Self { prove: Box::new(|| prove(kernel)), ..self }
    }
}

/// What is known of one kernel from one start. The default claims nothing.
#[derive(Default)]
pub struct Proofs {
    /// Couplings under which each copy keeps the chain's law, and copies that have met stay together.
    pub pairings: Vec<Pairing>,
    /// Flips that commute with the chain's steps, and change neither π nor the start's law.
    pub symmetry: Option<Arc<Symmetry>>,
    /// Two states whose chains keep those from all other states between them.
    pub sandwich: Option<Sandwich>,
    /// A lower bound on the distance after so many steps, which needs no sample.
    pub floor: Option<Box<dyn Fn(u64) -> f64 + Send + Sync>>,
    /// Why the chain does not converge. With no floor, it must keep the distance at 1/2 or more.
    pub obstacle: Option<Warning>,
    /// For this many steps the chain keeps a memory that no statistic shows, so it cannot look mixed.
    pub hidden_steps: u64,
    /// In place of the target's dispersed starts, if this kernel could never leave some of those.
    pub dispersed: Option<Vec<Start>>,
    /// Starts that this kernel is slow to reach, to compare besides the target's dispersed ones.
    pub remote_starts: Vec<Start>,
    /// What to say if nothing certifies the chain: the nearest one that can be.
    pub advice: Option<&'static str>,
}
