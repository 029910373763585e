//! The kernel of a walk on vectors: a step draws one of some equally likely updates, and a coin.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use fearless_simd::{Level, Simd};

use super::probes::Probes;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row, framed};
use crate::kernel::random::{Choices, Streams, scale};
use crate::kernel::source::ShaderText;
use crate::kernel::stepper::{Pick, Stepper, move_by_move};
use crate::kernel::{Reading, States};
use crate::model::family::Lowered;

/// Chains side by side. More would not fit in a cache.
const N: usize = 16;
/// The most loop passes in the search for a counted state's number.
const SEARCH_PASSES: u32 = 17;

/// One chain's entries, by their places.
pub struct Lane<'a> {
    rows: &'a mut [[u32; N]],
    lane: usize,
}

impl Index<u32> for Lane<'_> {
    type Output = u32;

    #[inline(always)]
    fn index(&self, place: u32) -> &u32 {
        &self.rows[place as usize][self.lane]
    }
}

impl IndexMut<u32> for Lane<'_> {
    #[inline(always)]
    fn index_mut(&mut self, place: u32) -> &mut u32 {
        &mut self.rows[place as usize][self.lane]
    }
}

/// A model's part of the kernel.
pub trait Updates: Send + Sync + 'static {
    /// WGSL that defines `apply`, the twin of [`Updates::apply`].
    const WGSL: &str;

    /// Entries in a state.
    fn words(&self) -> usize;

    /// How many updates there are.
    fn choices(&self) -> u32;

    /// The most loop passes in one.
    fn passes(&self) -> u32;

    /// See [`LaneKernel::cost`].
    fn cost(&self) -> f64;

    /// Makes an update unless it or the 31-bit `coin` is refused, and says whether the state changed.
    fn apply(&self, state: Lane, choice: u32, coin: u32) -> bool;

    /// The words with which the shader's `tables` begin.
    fn tables(&self) -> Vec<u32>;
}

/// The kernel that makes these updates, and the statistics that the probes read.
pub fn lowered<U: Updates>(updates: Arc<U>, mut probes: Probes) -> Lowered {
    let statistics = std::mem::take(&mut probes.statistics);
    let choices = Choices::new(updates.choices());
    Lowered { kernel: framed(VectorKernel { updates, choices, probes }), statistics }
}

struct VectorKernel<U> {
    updates: Arc<U>,
    choices: Choices,
    probes: Probes,
}

impl<U: Updates> LaneKernel<N> for VectorKernel<U> {
    /// As `[entry][lane]`, so that readings are taken in vectors.
    type State = Vec<[u32; N]>;

    fn words(&self) -> usize {
        self.updates.words()
    }

    fn cost(&self) -> f64 {
        self.updates.cost()
    }

    fn load(&self, _: Level, states: States) -> Self::State {
        (0..self.words()).map(|word| Row::gather(states, word).0).collect()
    }

    fn store(&self, rows: &Self::State, lane: usize, words: &mut [u32]) {
        words.iter_mut().zip(rows).for_each(|(word, row)| *word = row[lane]);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        move_by_move(self, run);
    }

    fn observe(&self, rows: &mut Self::State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        wanted.iter().for_each(|&reading| visit(&self.probes.read(rows, reading)));
    }

    fn differs(&self, [ours, theirs]: &[Self::State; 2], lane: usize) -> bool {
        ours.iter().zip(theirs).any(|(ours, theirs)| ours[lane] != theirs[lane])
    }

    fn shader(&self) -> Option<LaneShader> {
        let mut tables = self.updates.tables();
        let source = ShaderText::default()
            .constant("CHOICES", &self.choices.count)
            .code(include_str!("../../../shaders/vectors/kernel.wgsl"))
            .code(U::WGSL);
        let source = self.probes.shader(source, &mut tables);
        // A reading is allowed a step's passes, and one more for each word.
        let passes = self.updates.passes().max(SEARCH_PASSES);
        Some(LaneShader { burst: 2, source, tables, derived: 0, indexed: true, passes })
    }
}

impl<U: Updates> Stepper<N> for VectorKernel<U> {
    type Draw = Pick<N>;

    #[inline(always)]
    fn blank_draw(&self) -> Pick<N> {
        Pick::default()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Pick<N>) {
        drawn.redraw(simd, streams, self.choices);
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        _: S,
        rows: &mut Self::State,
        drawn: &Pick<N>,
        moved: &mut Row<u32, N>,
    ) {
        for lane in 0..N {
            let choice = scale(drawn.word[lane], self.choices.count);
            let has_moved = self.updates.apply(Lane { rows, lane }, choice, drawn.coin[lane]);
            moved[lane] = moved[lane].wrapping_add(has_moved.into());
        }
    }
}
