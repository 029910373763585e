//! Random swaps in a deck, accepted by the rise in its distance from the identity.

use fearless_simd::{Level, Simd, dispatch};

use super::States;
use super::gather::look_up;
use super::lanes::{LaneKernel, LaneShader, Row, Run, bursts, move_by_move};
use super::permutation::{self, Cycles, Metric, Partitions};
use super::random::{Choices, Streams, scale_small};

const N: usize = 64;
/// Moves drawn at a time.
const BURST: usize = 8;

/// The distance from the identity.
pub const DISTANCE: u32 = 0;
pub const FIXED_POINTS: u32 = 1;
/// The cycle type's number among the partitions.
pub const CYCLE_TYPE: u32 = 2;
/// The items that are where they started.
pub const OVERLAP: u32 = 3;
/// The cycle type of start⁻¹ ∘ σ.
pub const RELATIVE_TYPE: u32 = 4;
/// The permutation's own number.
pub const RANK: u32 = 5;

pub struct DeckKernel {
    pub metric: Metric,
    /// For each rise from −[`Metric::reach`] to +reach, or one for all.
    pub thresholds: Vec<u32>,
    /// Where each item starts.
    pub homes: Vec<u32>,
    /// Needed for the readings of cycle types.
    pub partitions: Option<Partitions>,
    /// The ordered pairs of positions.
    pub pairs: Choices,
}

pub struct State {
    simd: Level,
    /// The items at each position.
    rows: Vec<[u16; N]>,
}

#[derive(Clone, Copy, Default)]
pub struct Move {
    positions: [Row<u32, N>; 2],
    uniform: Row<u32, N>,
}

type Swapped = [Row<u32, N>; 2];

impl DeckKernel {
    fn reach(&self) -> i32 {
        self.thresholds.len() as i32 / 2
    }

    /// The positions are the first word's two leading digits.
    #[inline(always)]
    fn aim(&self, [pairs, coins]: &[[u32; N]; 2], drawn: &mut Move) {
        let ([first, second], items) = (&mut drawn.positions, self.homes.len() as u32);
        for lane in 0..N {
            first[lane] = scale_small(pairs[lane], items);
            second[lane] = scale_small(pairs[lane].wrapping_mul(items), items);
            drawn.uniform[lane] = coins[lane] >> 1;
        }
    }

    /// A swap within a cycle splits it, and any other joins two. Only the chains whose uniform
    /// leaves that in doubt walk the cycle, a hop each in turn so that their loads overlap.
    #[inline(always)]
    fn cayley_rises(&self, state: &State, drawn: &Move, rises: &mut [i32; N]) {
        let [first, second] = &drawn.positions;
        let (mut walkers, mut count) = ([0; N], 0);
        for lane in 0..N {
            let uniform = drawn.uniform[lane];
            walkers[count % N] = first[lane] as usize * N + lane;
            count += usize::from((uniform >= self.thresholds[2]) & (uniform < self.thresholds[0]));
        }
        let mut reached = Row::<u32, N>([u32::MAX; N]);
        while count > 0 {
            for index in 0..std::mem::take(&mut count) {
                let (position, lane) = (walkers[index % N] / N, walkers[index % N] % N);
                let at = u32::from(state.rows[position][lane]);
                reached[lane] = at;
                walkers[count % N] = at as usize * N + lane;
                count += usize::from((at != first[lane]) & (at != second[lane]));
            }
        }
        for lane in 0..N {
            rises[lane] = if reached[lane] == second[lane] { -1 } else { 1 };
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
    fn read(&self, state: &State, reading: u32, cycles: &mut Option<Cycles<N>>) -> [u32; N] {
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
            _ => self.each(state, permutation::rank),
        }
    }
}

/// The pair itself changes order, and so does each with any item between them in place and in value.
#[inline(always)]
fn kendall_rises(state: &State, drawn: &Move, [a, b]: &Swapped, rises: &mut [i32; N]) {
    // Each open interval as its least member and its length, so that one comparison tests it.
    #[inline(always)]
    fn interval(a: &[u32; N], b: &[u32; N]) -> [Row<u16, N>; 2] {
        let [mut least, mut length] = [Row::default(); 2];
        for lane in 0..N {
            least[lane] = a[lane].min(b[lane]) as u16 + 1;
            length[lane] = (a[lane].abs_diff(b[lane]) as u16).saturating_sub(1);
        }
        [least, length]
    }
    let [first, second] = &drawn.positions;
    let ([nearest, places], [least, values]) = (interval(first, second), interval(a, b));
    let mut between = Row::<u16, N>::default();
    for (position, row) in (0u16..).zip(&state.rows) {
        for lane in 0..N {
            let in_place = position.wrapping_sub(nearest[lane]) < places[lane];
            let in_value = row[lane].wrapping_sub(least[lane]) < values[lane];
            between[lane] += u16::from(in_place & in_value);
        }
    }
    for lane in 0..N {
        let size = 2 * i32::from(between[lane]) + 1;
        let in_order = (a[lane] < b[lane]) == (first[lane] < second[lane]);
        rises[lane] = if in_order { size } else { -size };
    }
}

#[inline(always)]
fn summed_rises(metric: Metric, drawn: &Move, [a, b]: &Swapped, rises: &mut [i32; N]) {
    for lane in 0..N {
        let (i, j) = (drawn.positions[0][lane], drawn.positions[1][lane]);
        rises[lane] = metric.term(i, b[lane]) + metric.term(j, a[lane])
            - metric.term(i, a[lane])
            - metric.term(j, b[lane]);
    }
}

impl LaneKernel<N> for DeckKernel {
    type State = State;
    type Move = Move;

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

    #[inline(always)]
    fn blank_move(&self) -> Move {
        Move::default()
    }

    #[inline(always)]
    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Move) {
        let mut words = [[0; N]; 2];
        streams.unbiased(self.pairs, &mut words[0]);
        for (lane, word) in words[1].iter_mut().enumerate() {
            *word = streams.word(lane);
        }
        self.aim(&words, drawn);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: Run<S, State, N>) {
        let [state] = run.copies else { return move_by_move(self, run) };
        let (mut words, mut drawn) = (Row([[[0; N]; 2]; BURST]), Move::default());
        for length in bursts(run.moves, BURST) {
            run.streams.fill_moves(run.simd, self.pairs, &mut words[..length]);
            for words in &words[..length] {
                self.aim(words, &mut drawn);
                self.apply(state, &drawn, run.moved);
            }
        }
    }

    #[inline(always)]
    fn apply(&self, state: &mut State, drawn: &Move, moved: &mut [u32; N]) {
        let [mut first, mut second] = [Row::<u32, N>::default(); 2];
        for lane in 0..N {
            first[lane] = drawn.positions[0][lane] * N as u32 + lane as u32;
            second[lane] = drawn.positions[1][lane] * N as u32 + lane as u32;
        }
        let mut swapped = [first, second];
        look_up(state.rows.as_flattened(), &mut swapped[0]);
        look_up(state.rows.as_flattened(), &mut swapped[1]);
        let mut rises = Row::<i32, N>::default();
        // Each metric has its own call, and so a loop compiled for it alone.
        match self.metric {
            _ if self.reach() == 0 => {}
            Metric::Cayley => self.cayley_rises(state, drawn, &mut rises),
            Metric::Kendall => kendall_rises(state, drawn, &swapped, &mut rises),
            Metric::Footrule => summed_rises(Metric::Footrule, drawn, &swapped, &mut rises),
            Metric::Spearman => summed_rises(Metric::Spearman, drawn, &swapped, &mut rises),
            Metric::Hamming => summed_rises(Metric::Hamming, drawn, &swapped, &mut rises),
        }
        let (mut thresholds, reach) = (Row::<u32, N>::default(), self.reach());
        for lane in 0..N {
            thresholds[lane] = (rises[lane] + reach) as u32;
        }
        look_up(&self.thresholds, &mut thresholds);
        // Stores are the dearest part of a step, so only accepted swaps are written.
        let mut accepted = [0u8; N];
        for lane in 0..N {
            let moves = (drawn.uniform[lane] < thresholds[lane]) & (first[lane] != second[lane]);
            moved[lane] = moved[lane].wrapping_add(moves.into());
            accepted[lane] = moves.into();
        }
        // The product gathers the low bits of eight bytes into its top byte.
        let mut pending = 0u64;
        for (index, eight) in accepted.as_chunks().0.iter().enumerate() {
            pending |=
                u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56 << (8 * index);
        }
        let cells = state.rows.as_flattened_mut();
        while pending != 0 {
            let lane = pending.trailing_zeros() as usize % N;
            (cells[first[lane] as usize], cells[second[lane] as usize]) =
                (swapped[1][lane] as u16, swapped[0][lane] as u16);
            pending &= pending - 1;
        }
    }

    /// The second copy proposes to move the same item to the same position. That permutes the
    /// first of the two positions, so its own choice is still uniform.
    #[inline(always)]
    fn couple(&self, [ours, theirs]: &[State; 2], drawn: &Move, adapted: &mut Move) -> bool {
        let [mut items, mut found] = [Row::<u16, N>::default(); 2];
        for lane in 0..N {
            items[lane] = ours.rows[drawn.positions[0][lane] as usize][lane];
        }
        for (position, row) in (0u16..).zip(&theirs.rows) {
            for lane in 0..N {
                found[lane] |= if row[lane] == items[lane] { position } else { 0 };
            }
        }
        *adapted = *drawn;
        for lane in 0..N {
            adapted.positions[0][lane] = found[lane].into();
        }
        true
    }

    fn observe(&self, state: &mut State, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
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
            .code(include_str!("../../shaders/deck.wgsl"));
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
