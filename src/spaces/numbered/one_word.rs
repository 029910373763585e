//! What kernels share if their state is one number, and nothing more.

use fearless_simd::{Level, Simd};

use super::lookups::Lookups;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row};
use crate::kernel::{Reading, States};

/// Chains side by side.
pub const N: usize = 128;

/// What is left of a [`LaneKernel`] when its state is one word and its readings are looked up.
pub trait OneWordKernel: Send + Sync + 'static {
    /// See [`LaneKernel::cost`].
    const COST: f64;

    /// The readings of each state.
    fn lookups(&self) -> &Lookups;
    /// See [`LaneKernel::run`].
    fn run<S: Simd>(&self, run: MoveRun<S, Row<u32, N>, N>);
    /// See [`LaneKernel::shader`].
    fn shader(&self) -> LaneShader;
}

impl<K: OneWordKernel> LaneKernel<N> for K {
    type State = Row<u32, N>;

    fn words(&self) -> usize {
        1
    }

    fn cost(&self) -> f64 {
        K::COST
    }

    fn load(&self, _: Level, states: States) -> Self::State {
        Row::gather(states, 0)
    }

    fn store(&self, state: &Self::State, lane: usize, words: &mut [u32]) {
        words[0] = state[lane];
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        OneWordKernel::run(self, run);
    }

    fn observe(&self, state: &mut Self::State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        self.lookups().observe(state, wanted, visit);
    }

    fn differs(&self, [first, second]: &[Self::State; 2], lane: usize) -> bool {
        first[lane] != second[lane]
    }

    fn shader(&self) -> Option<LaneShader> {
        Some(OneWordKernel::shader(self))
    }
}
