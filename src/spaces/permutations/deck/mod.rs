//! Random swaps in a deck, accepted by the rise in its distance from the identity.

pub mod moves;

use std::marker::PhantomData;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::permutation::{self, Cycles, Metric, Partitions};
use crate::kernel::gather::Indices;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row, tiles};
use crate::kernel::random::{Choices, Streams};
use crate::kernel::stepper::{Stepper, move_by_move};
use crate::kernel::word::{load, store};
use crate::kernel::{Reading, States};
use moves::{N, Swap, Swapped, cayley_rises, kendall_rises, summed_rise};

/// The distance from the identity.
pub const DISTANCE: Reading = Reading(0);
pub const FIXED_POINTS: Reading = Reading(1);
/// The cycle type's number among the partitions.
pub const CYCLE_TYPE: Reading = Reading(2);
/// The items that are where they started.
pub const OVERLAP: Reading = Reading(3);
/// The cycle type of start⁻¹ ∘ σ.
pub const RELATIVE_TYPE: Reading = Reading(4);
/// The permutation's own number.
pub const RANK: Reading = Reading(5);
/// The sum of the items' squared distances from their places in the identity.
pub const DISPLACEMENT: Reading = Reading(6);
/// The same, from where they started.
pub const TRAVEL: Reading = Reading(7);

/// How the two positions of a swap are drawn. That must not depend on the deck, so that the proposal
/// is symmetric.
pub trait SwapProposal: Send + Sync + 'static {
    /// The twin, which defines `draw() -> Move` and `couple(Move) -> Move`.
    const WGSL: &str;

    /// The number of equally likely proposals in a deck of so many items.
    fn choices(items: u32) -> u32;

    /// The positions that a word stands for, when it was drawn without bias among the choices.
    fn positions<S: Simd>(word: S::u32s, items: u32) -> [S::u32s; 2];

    /// See [`Stepper::couple`]. By default there is no tailored coupling.
    #[inline(always)]
    fn couple<S: Simd>(_: S, _pair: &[State; 2], _drawn: &Swap, _adapted: &mut Swap) -> bool {
        false
    }
}

pub struct DeckKernel<P> {
    pub metric: Metric,
    /// For each rise from −[`Metric::reach`] to +reach, or one for all.
    pub thresholds: Vec<u32>,
    /// Where each item starts.
    pub homes: Vec<u32>,
    /// Needed for the readings of cycle types.
    pub partitions: Option<Partitions>,
    /// As many as [`SwapProposal::choices`].
    pub pairs: Choices,
    pub proposal: PhantomData<P>,
}

pub struct State {
    simd: Level,
    /// The items at each position.
    pub rows: Vec<[u16; N]>,
}

/// What a swap writes on its way. A run keeps one, since clearing it for each would show.
struct Room {
    swapped: Swapped,
    /// Each chain's place among the thresholds.
    entries: Indices<N>,
}

impl<P: SwapProposal> DeckKernel<P> {
    #[inline(always)]
    fn room(&self) -> Room {
        Room { swapped: Swapped::default(), entries: Indices::new(self.thresholds.len()) }
    }

    fn reach(&self) -> i32 {
        self.thresholds.len() as i32 / 2
    }

    /// Makes a move, and calls `meanwhile` once for each tile.
    #[inline(always)]
    fn swap<S: Simd>(
        &self,
        simd: S,
        state: &mut State,
        drawn: &Swap,
        moved: &mut Row<u32, N>,
        Room { swapped, entries }: &mut Room,
        mut meanwhile: impl FnMut(usize),
    ) {
        let ([first, second], thresholds) = (&drawn.cells, &self.thresholds[..]);
        let (cells, reach) = (state.rows.as_flattened(), self.reach());
        for double in 0..N / S::u16s::LEN {
            let (a, b): (S::u16s, S::u16s) =
                (first.entries(simd, cells, double), second.entries(simd, cells, double));
            store(a, &mut *swapped[0], double);
            store(b, &mut *swapped[1], double);
            let (a, b) = (a.widen(), b.widen());
            for (tile, a, b) in [(2 * double, a.0, b.0), (2 * double + 1, a.1, b.1)] {
                let (i, j) =
                    (first.tile(simd, tile) >> N.ilog2(), second.tile(simd, tile) >> N.ilog2());
                let rise = summed_rise::<S>(
                    self.metric,
                    [i.bitcast(), j.bitcast(), a.bitcast(), b.bitcast()],
                );
                entries.set::<S>(tile, (rise + reach).cast_unsigned());
            }
        }
        if reach > 0 && matches!(self.metric, Metric::Cayley | Metric::Kendall) {
            let mut rises = Row::<i32, N>::default();
            match self.metric {
                Metric::Cayley => cayley_rises(&state.rows, thresholds, drawn, &mut rises),
                _ => kendall_rises(&state.rows, drawn, swapped, &mut rises),
            }
            for tile in tiles::<S, N>() {
                entries.set::<S>(
                    tile,
                    (load::<S, S::i32s>(simd, &*rises, tile) + reach).cast_unsigned(),
                );
            }
        }
        // Stores are the dearest part of a step, so only accepted swaps are written.
        let mut pending = 0;
        for tile in tiles::<S, N>() {
            let threshold: S::u32s = entries.entries(simd, thresholds, tile);
            let accepted = (drawn.uniform.tile(simd, tile) - threshold).cast_signed().simd_lt(0)
                & first.tile(simd, tile).simd_ne(second.tile(simd, tile));
            moved.count(simd, tile, accepted);
            pending |= accepted.to_bitmask() << (tile * S::u32s::LEN);
            meanwhile(tile);
        }
        let cells = state.rows.as_flattened_mut();
        while pending != 0 {
            let lane = pending.trailing_zeros() as usize % N;
            (cells[first[lane] as usize], cells[second[lane] as usize]) =
                (swapped[1][lane], swapped[0][lane]);
            pending &= pending - 1;
        }
    }

    /// Applies a function of one permutation to each chain's.
    fn each(&self, state: &State, read: impl Fn(&[u32]) -> u32) -> [u32; N] {
        let mut items = vec![0; self.homes.len()];
        std::array::from_fn(|lane| {
            self.store(state, lane, &mut items);
            read(&items)
        })
    }

    /// The sum over positions of a term that depends on the item there.
    #[inline(always)]
    fn sum(state: &State, term: impl Fn(u32, u32) -> i32) -> [u32; N] {
        let mut sums = [0; N];
        for (position, row) in (0..).zip(&state.rows) {
            for lane in 0..N {
                sums[lane] += term(position, row[lane].into()) as u32;
            }
        }
        sums
    }

    /// The cycles of each σ, or of start⁻¹ ∘ σ.
    #[inline(always)]
    fn cycles(&self, state: &State, relative: bool) -> Cycles<N> {
        let mut next = vec![[0; N]; self.words()];
        for (item, next) in next.iter_mut().enumerate() {
            // σ ∘ start⁻¹ has the same cycle type, and needs only the rows reordered.
            let row = &state.rows[if relative { self.homes[item] as usize } else { item }];
            for lane in 0..N {
                next[lane] = row[lane] as u8;
            }
        }
        Cycles::new(next)
    }

    /// `cycles` keeps those of σ from one reading to the next.
    #[inline(always)]
    fn read(&self, state: &State, reading: Reading, cycles: &mut Option<Cycles<N>>) -> [u32; N] {
        match (reading, self.metric, &self.partitions) {
            (DISTANCE, Metric::Cayley, Some(partitions))
            | (CYCLE_TYPE | RELATIVE_TYPE, _, Some(partitions)) => {
                let relative = reading == RELATIVE_TYPE;
                let found = match cycles.take() {
                    Some(known) if !relative => known,
                    _ => self.cycles(state, relative),
                };
                let values =
                    if reading == DISTANCE { found.distances() } else { found.types(partitions) };
                *cycles = (!relative).then_some(found);
                values
            }
            (DISTANCE, Metric::Cayley | Metric::Kendall, _) => {
                self.each(state, |items| self.metric.distance(items))
            }
            (DISTANCE, metric, _) => Self::sum(state, |at, item| metric.term(at, item)),
            (FIXED_POINTS, ..) => Self::sum(state, |at, item| (item == at).into()),
            (OVERLAP, ..) => {
                let start = permutation::inverse(&self.homes);
                Self::sum(state, |at, item| (item == start[at as usize]).into())
            }
            (DISPLACEMENT, ..) => Self::sum(state, |at, item| Metric::Spearman.term(at, item)),
            (TRAVEL, ..) => {
                Self::sum(state, |at, item| Metric::Spearman.term(at, self.homes[item as usize]))
            }
            _ => self.each(state, permutation::rank),
        }
    }
}

impl<P: SwapProposal> LaneKernel<N> for DeckKernel<P> {
    type State = State;

    fn words(&self) -> usize {
        self.homes.len()
    }

    fn cost(&self) -> f64 {
        let scan = match self.metric {
            Metric::Cayley if self.reach() > 0 => 0.15,
            Metric::Kendall if self.reach() > 0 => 0.03,
            _ => 0.0,
        };
        2.0 + scan * self.words() as f64
    }

    fn bytes(&self) -> usize {
        2 * self.words()
    }

    fn load(&self, simd: Level, states: States) -> State {
        let mut rows = vec![[0; N]; self.words()];
        for lane in 0..N {
            rows.iter_mut().zip(states.get(lane)).for_each(|(row, &item)| row[lane] = item as u16);
        }
        State { simd, rows }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        words.iter_mut().zip(&state.rows).for_each(|(word, row)| *word = row[lane].into());
    }

    /// The next move is drawn while this one's items are fetched, so that loads and arithmetic overlap.
    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, State, N>) {
        let ([state], 1..) = (&mut *run.copies, run.moves) else { return move_by_move(self, run) };
        let (simd, mut drawn, mut next) =
            (run.simd, &mut self.blank_draw(), &mut self.blank_draw());
        let (items, pairs, mut room) = (self.words() as u32, self.pairs, self.room());
        self.draw(simd, run.streams, drawn);
        for left in (0..run.moves).rev() {
            self.swap(
                simd,
                state,
                drawn,
                run.moved,
                &mut room,
                #[inline(always)]
                |tile| {
                    if left > 0 {
                        next.draw::<S, P>(simd, run.streams, items, pairs, tile);
                    }
                },
            );
            (drawn, next) = (next, drawn);
        }
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        let mut cycles = None;
        for &reading in wanted {
            visit(&dispatch!(state.simd, _ => self.read(state, reading, &mut cycles)));
        }
    }

    fn differs(&self, [ours, theirs]: &[State; 2], lane: usize) -> bool {
        ours.rows.iter().zip(&theirs.rows).any(|(ours, theirs)| ours[lane] != theirs[lane])
    }

    fn shader(&self) -> Option<LaneShader> {
        let (items, mut tables) = (self.words(), [&self.thresholds[..], &self.homes].concat());
        let source = permutation::shader(self.metric, items, self.partitions.as_ref(), &mut tables)
            .constant("REACH", &(self.reach() as u32))
            .count("HOMES_AT", self.thresholds.len())
            .constant("DISTANCE", &DISTANCE)
            .constant("FIXED_POINTS", &FIXED_POINTS)
            .constant("CYCLE_TYPE", &CYCLE_TYPE)
            .constant("OVERLAP", &OVERLAP)
            .constant("RELATIVE_TYPE", &RELATIVE_TYPE)
            .constant("DISPLACEMENT", &DISPLACEMENT)
            .constant("TRAVEL", &TRAVEL)
            .code(include_str!("../../../../shaders/permutations/deck/mod.wgsl"))
            .code(P::WGSL);
        // The reading of a cycle type takes the most passes.
        Some(LaneShader {
            burst: 4,
            source,
            tables,
            derived: 0,
            indexed: true,
            passes: 3 * items as u32,
        })
    }
}

impl<P: SwapProposal> Stepper<N> for DeckKernel<P> {
    type Draw = Swap;

    #[inline(always)]
    fn blank_draw(&self) -> Swap {
        Swap::blank(self.words())
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Swap) {
        for tile in tiles::<S, N>() {
            drawn.draw::<S, P>(simd, streams, self.words() as u32, self.pairs, tile);
        }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, state: &mut State, drawn: &Swap, moved: &mut Row<u32, N>) {
        self.swap(simd, state, drawn, moved, &mut self.room(), |_| {});
    }

    #[inline(always)]
    fn couple<S: Simd>(
        &self,
        simd: S,
        pair: &[State; 2],
        drawn: &Swap,
        adapted: &mut Swap,
    ) -> bool {
        P::couple(simd, pair, drawn, adapted)
    }
}
