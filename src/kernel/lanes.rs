//! The frame for kernels that give each chain a lane of its own: a SIMD lane or a GPU invocation.
//!
//! Such a kernel draws a move, whatever the state, and applies it. A coupling is then this file's
//! business: it applies one move to two copies.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::random::Streams;
use super::source::Source;
use super::{Block, GROUP, Kernel, Limits, Pairing, Seat, Shader, Shape, States, UNMET};

/// A kernel that steps `N` chains side by side. The methods of a step must be `#[inline(always)]`,
/// so that they are compiled for each SIMD level.
pub trait LaneKernel<const N: usize>: Send + Sync + 'static {
    /// The states of `N` chains.
    type State: Send;
    /// The randomness of one step of `N` chains.
    type Move: Send;
    /// See [`Shape::tabulated`].
    const TABULATED: bool = true;

    /// Whether it has a [`LaneKernel::bound`] of its own, and its shader one too.
    const BOUNDS: bool = false;

    /// Moves in a step. A run of whole steps begins with a blank move, and draws each over the last.
    fn proposals(&self) -> u32 {
        1
    }
    /// Words in a state.
    fn words(&self) -> usize;
    /// See [`Shape::cost`].
    fn cost(&self) -> f64;
    /// Host memory for a state, in bytes.
    fn bytes(&self) -> usize {
        4 * self.words()
    }

    fn load(&self, simd: Level, states: States) -> Self::State;
    fn store(&self, state: &Self::State, lane: usize, words: &mut [u32]);
    fn blank_move(&self) -> Self::Move;

    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Self::Move);
    /// Makes the move, and adds 1 to `moved` where it changed the state.
    fn apply(&self, state: &mut Self::State, drawn: &Self::Move, moved: &mut [u32; N]);
    /// Writes the second copy's move under [`Pairing::Tailored`], and says whether there is one.
    #[inline(always)]
    fn couple(
        &self,
        _pair: &[Self::State; 2],
        _drawn: &Self::Move,
        _adapted: &mut Self::Move,
    ) -> bool {
        false
    }

    /// Moves an upper and a lower bound under [`Pairing::Bounding`], if [`LaneKernel::BOUNDS`].
    #[inline(always)]
    fn bound(&self, _pair: &mut [Self::State; 2], _drawn: &Self::Move, _moved: &mut [u32; N]) {}

    /// Makes so many moves of each copy. A kernel may have a faster way to the same states.
    #[inline(always)]
    fn run<S: Simd>(&self, run: Run<S, Self::State, N>)
    where
        Self: Sized,
    {
        move_by_move(self, run);
    }

    /// Hands `visit` each of the `wanted` readings in turn.
    fn observe(&self, state: &mut Self::State, wanted: &[u32], visit: &mut dyn FnMut(&[u32]));
    fn differs(&self, pair: &[Self::State; 2], lane: usize) -> bool;

    fn shader(&self) -> Option<LaneShader>;
    /// Words that the shader keeps after the state, to spare itself a pass over it.
    fn derived(&self, _state: &[u32]) -> Vec<u32> {
        Vec::new()
    }
}

/// Some moves to be made by a block of chains.
pub struct Run<'a, S, State, const N: usize> {
    pub simd: S,
    pub streams: &'a mut Streams<N>,
    pub copies: &'a mut [State],
    pub pairing: Pairing,
    pub moves: u64,
    /// How often each chain's first copy has moved.
    pub moved: &'a mut [u32; N],
}

/// The lengths of the bursts, of at most `longest`, that make up so many moves.
#[inline(always)]
pub fn bursts(moves: u64, longest: usize) -> impl Iterator<Item = usize> {
    (0..moves).step_by(longest).map(move |made| (moves - made).min(longest as u64) as usize)
}

/// A lane kernel's own WGSL. `shaders/lanes.wgsl` lists the functions that it defines.
pub struct LaneShader {
    pub source: Source,
    pub tables: Vec<u32>,
    /// The number of [`LaneKernel::derived`] words.
    pub derived: usize,
    /// Whether the state is indexed by values known only at run time, which registers cannot be.
    pub indexed: bool,
    /// Loop iterations in a move.
    pub passes: u32,
    /// Moves to draw before making any. More hide more latency, and take more registers and code.
    pub burst: usize,
}

/// Values side by side, aligned for the widest vectors.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Row<T, const N: usize>(pub [T; N]);

impl<T: Copy + Default, const N: usize> Default for Row<T, N> {
    #[inline(always)]
    fn default() -> Self {
        Self([T::default(); N])
    }
}

impl<const N: usize> Row<u32, N> {
    /// One word of each chain's state.
    pub fn gather(states: States, word: usize) -> Self {
        Self(std::array::from_fn(|lane| states.get(lane)[word]))
    }
}

impl<T, const N: usize> Deref for Row<T, N> {
    type Target = [T; N];
    #[inline(always)]
    fn deref(&self) -> &[T; N] {
        &self.0
    }
}

impl<T, const N: usize> DerefMut for Row<T, N> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T; N] {
        &mut self.0
    }
}

/// A lane kernel as a [`Kernel`].
pub fn framed<const N: usize>(kernel: impl LaneKernel<N>) -> Arc<dyn Kernel> {
    Arc::new(Framed(kernel))
}

struct Framed<K, const N: usize>(K);

impl<K: LaneKernel<N>, const N: usize> Kernel for Framed<K, N> {
    fn shape(&self) -> Shape {
        let (words, cost) = (self.0.words(), self.0.cost());
        Shape {
            words,
            proposals: self.0.proposals().into(),
            cost,
            bytes: self.0.bytes() + 20,
            width: N,
            invocations: GROUP,
            tabulated: K::TABULATED,
        }
    }

    fn block_size(&self, _: Level, _: usize) -> usize {
        N
    }

    fn block(self: Arc<Self>, simd: Level, seat: &Seat, starts: &[States]) -> Box<dyn Block> {
        Box::new(LaneBlock {
            streams: dispatch!(simd, _ => Streams::new(seat.key, seat.first_chain)),
            copies: starts.iter().map(|&states| self.0.load(simd, states)).collect(),
            kernel: self,
            seat: seat.clone(),
            simd,
        })
    }

    fn shader(&self, pairing: Pairing, limits: Limits) -> Option<Shader> {
        let own = self.0.shader()?;
        let words = self.0.words() + own.derived;
        let held = words * pairing.copies();
        // Small workgroups pack best into a multiprocessor's memory when states are large.
        let lanes = if held > 24 { 32 } else { 64 };
        let (memory, workgroup) = match (own.indexed, 4 * held * lanes <= limits.workgroup_bytes) {
            (false, _) => (include_str!("../../shaders/memory_registers.wgsl"), 128),
            (true, true) => (include_str!("../../shaders/memory_workgroup.wgsl"), lanes),
            (true, false) => (include_str!("../../shaders/memory_storage.wgsl"), 128),
        };
        let source = (own.source)
            .count("STATE_WORDS", self.0.words())
            .count("WORDS", words)
            .count("HELD", held)
            .count("WORKGROUP", workgroup)
            .count("BURST", if pairing == Pairing::Single { own.burst } else { 1 })
            .constant("TAILORED", &(pairing == Pairing::Tailored))
            .constant("BOUNDING", &(K::BOUNDS && pairing == Pairing::Bounding))
            .code(if K::BOUNDS { "" } else { "fn bound(drawn: Move) -> bool { return false; }" })
            .code(memory)
            .code(include_str!("../../shaders/lanes.wgsl"));
        Some(Shader {
            source,
            tables: own.tables,
            group_words: GROUP * words,
            workgroup: workgroup as u32,
            phases: self.0.proposals(),
            dispatch_per_phase: false,
            passes: 1 + own.passes * pairing.copies() as u32,
            observers: 0,
            totals: 0,
        })
    }

    fn pack(&self, states: States, group: &mut [u32]) {
        for lane in 0..GROUP {
            let state = states.get(lane);
            for (word, &value) in state.iter().chain(&self.0.derived(state)).enumerate() {
                group[word * GROUP + lane] = value;
            }
        }
    }

    fn unpack(&self, group: &[u32], states: &mut [u32]) {
        for (lane, state) in states.chunks_exact_mut(self.0.words()).enumerate() {
            for (word, value) in state.iter_mut().enumerate() {
                *value = group[word * GROUP + lane];
            }
        }
    }
}

struct LaneBlock<K: LaneKernel<N>, const N: usize> {
    kernel: Arc<Framed<K, N>>,
    simd: Level,
    seat: Seat,
    streams: Streams<N>,
    copies: Vec<K::State>,
}

impl<K: LaneKernel<N>, const N: usize> Block for LaneBlock<K, N> {
    fn advance(&mut self, _: u64, steps: u32) -> u64 {
        let (kernel, streams) = (&self.kernel.0, &mut self.streams);
        let (mut moved, moves) = (Row::default(), u64::from(steps) * u64::from(kernel.proposals()));
        let (copies, pairing) = (&mut self.copies[..], self.seat.pairing);
        dispatch!(self.simd, simd => kernel.run(Run { simd, streams, copies, pairing, moves, moved: &mut moved }));
        moved[self.seat.live.clone()].iter().map(|&count| u64::from(count)).sum()
    }

    fn observe(&mut self, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
        let kernel = &self.kernel.0;
        for run in wanted.chunk_by(|&a, &b| a != UNMET && b != UNMET) {
            match self.copies.first_chunk() {
                Some(pair) if run == [UNMET] => {
                    visit(&std::array::from_fn::<_, N, _>(|lane| {
                        u32::from(kernel.differs(pair, lane))
                    }));
                }
                _ => kernel.observe(&mut self.copies[0], run, visit),
            }
        }
    }

    fn each_stream(&mut self, visit: &mut dyn FnMut(&mut [u32; 4])) {
        (0..N).for_each(|lane| self.streams.with(lane, |stream| visit(&mut stream.0)));
    }

    fn states(&self, copy: usize, states: &mut [u32]) {
        for (lane, words) in states.chunks_exact_mut(self.kernel.0.words()).enumerate() {
            self.kernel.0.store(&self.copies[copy], lane, words);
        }
    }
}

/// Draws and applies one move after another.
#[inline(always)]
pub fn move_by_move<S, K: LaneKernel<N>, const N: usize>(kernel: &K, run: Run<S, K::State, N>) {
    let Run { streams, copies, pairing, moves, moved, .. } = run;
    if let Some(pair) = copies.first_chunk_mut() {
        return advance_pair(kernel, streams, pair, pairing, moves, moved);
    }
    let mut drawn = kernel.blank_move();
    for _ in 0..moves {
        kernel.draw(streams, &mut drawn);
        kernel.apply(&mut copies[0], &drawn, moved);
    }
}

#[inline(always)]
fn advance_pair<K: LaneKernel<N>, const N: usize>(
    kernel: &K,
    streams: &mut Streams<N>,
    pair: &mut [K::State; 2],
    pairing: Pairing,
    moves: u64,
    moved: &mut [u32; N],
) {
    let (mut drawn, mut adapted) = (kernel.blank_move(), kernel.blank_move());
    let mut uncounted = Row::default();
    let tailored = pairing == Pairing::Tailored;
    for _ in 0..moves {
        kernel.draw(streams, &mut drawn);
        if K::BOUNDS && pairing == Pairing::Bounding {
            kernel.bound(pair, &drawn, moved);
            continue;
        }
        let second =
            if tailored && kernel.couple(pair, &drawn, &mut adapted) { &adapted } else { &drawn };
        let [first_copy, second_copy] = pair;
        for (state, drawn, moved) in
            [(first_copy, &drawn, &mut *moved), (second_copy, second, &mut *uncounted)]
        {
            kernel.apply(state, drawn, moved);
        }
    }
}
