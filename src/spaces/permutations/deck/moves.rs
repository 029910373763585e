//! A swap in each of a block's decks, and the rise in distance that it would make.

use fearless_simd::prelude::*;

use super::SwapProposal;
use crate::kernel::gather::Indices;
use crate::kernel::lanes::Row;
use crate::kernel::random::{Choices, Streams};
use crate::spaces::permutations::permutation::Metric;

pub const N: usize = 64;

const LANE_NUMBERS: Row<u32, N> = {
    let (mut numbers, mut lane) = ([0; N], 0);
    while lane < N {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    Row(numbers)
};

#[derive(Clone)]
pub struct Swap {
    /// The two cells to swap, each `N` times its position plus the lane.
    pub cells: [Indices<N>; 2],
    pub uniform: Row<u32, N>,
}

/// The items in a move's two cells.
pub type Swapped = [Row<u16, N>; 2];

impl Swap {
    #[inline(always)]
    pub fn blank(items: usize) -> Self {
        Self { cells: [Indices::new(N * items), Indices::new(N * items)], uniform: Row::default() }
    }

    /// Draws one tile.
    #[inline(always)]
    pub fn draw<S: Simd, P: SwapProposal>(
        &mut self,
        simd: S,
        streams: &mut Streams<N>,
        items: u32,
        pairs: Choices,
        tile: usize,
    ) {
        let [pair, coin]: [S::u32s; 2] = streams.with_tile(
            simd,
            tile,
            #[inline(always)]
            |streams| [streams.unbiased(pairs), streams.word()],
        );
        let [first, second] = P::positions::<S>(pair, items);
        self.aim(simd, 0, tile, first);
        self.aim(simd, 1, tile, second);
        self.uniform.set_tile::<S>(tile, coin >> 1);
    }

    #[inline(always)]
    pub fn aim<S: Simd>(&mut self, simd: S, which: usize, tile: usize, positions: S::u32s) {
        self.cells[which].set::<S>(tile, positions << N.ilog2() | LANE_NUMBERS.tile(simd, tile));
    }

    #[inline(always)]
    pub fn position(&self, which: usize, lane: usize) -> u32 {
        self.cells[which][lane] / N as u32
    }
}

/// A swap within a cycle splits it, and any other joins two. Only the chains whose uniform
/// leaves that in doubt walk the cycle, a hop each in turn so that their loads overlap.
#[inline(always)]
pub fn cayley_rises(rows: &[[u16; N]], thresholds: &[u32], drawn: &Swap, rises: &mut [i32; N]) {
    let [first, second] = &drawn.cells;
    let (mut walkers, mut count) = ([0; N], 0);
    for lane in 0..N {
        let uniform = drawn.uniform[lane];
        walkers[count % N] = first[lane];
        count += usize::from((uniform >= thresholds[2]) & (uniform < thresholds[0]));
    }
    let mut reached = Row::<u32, N>([u32::MAX; N]);
    while count > 0 {
        for index in 0..std::mem::take(&mut count) {
            let lane = walkers[index % N] as usize % N;
            let item = rows.as_flattened()[walkers[index % N] as usize];
            let at = u32::from(item) * N as u32 + lane as u32;
            (reached[lane], walkers[count % N]) = (at, at);
            count += usize::from((at != first[lane]) & (at != second[lane]));
        }
    }
    for lane in 0..N {
        rises[lane] = if reached[lane] == second[lane] { -1 } else { 1 };
    }
}

/// The pair itself changes order, and so does each with any item between them in place and in value.
#[inline(always)]
pub fn kendall_rises(rows: &[[u16; N]], drawn: &Swap, [a, b]: &Swapped, rises: &mut [i32; N]) {
    // Each open interval as its least member and its length, so that one comparison tests it.
    #[inline(always)]
    fn interval(a: &[u16; N], b: &[u16; N]) -> [Row<u16, N>; 2] {
        let [mut least, mut length] = [Row::default(); 2];
        for lane in 0..N {
            least[lane] = a[lane].min(b[lane]) + 1;
            length[lane] = a[lane].abs_diff(b[lane]).saturating_sub(1);
        }
        [least, length]
    }
    let [mut first, mut second] = [Row::default(); 2];
    for lane in 0..N {
        (first[lane], second[lane]) =
            (drawn.position(0, lane) as u16, drawn.position(1, lane) as u16);
    }
    let ([nearest, places], [least, values]) = (interval(&first, &second), interval(a, b));
    let mut between = Row::<u16, N>::default();
    for (position, row) in (0u16..).zip(rows) {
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

/// The rise in a metric that is a sum over positions, when items a and b at positions i and j swap.
#[inline(always)]
pub fn summed_rise<S: Simd>(metric: Metric, [i, j, a, b]: [S::i32s; 4]) -> S::i32s {
    match metric {
        // |x − y| is 2 max(x, y) − x − y, and the last two cancel over the four terms.
        Metric::Footrule => (b.max(i) + a.max(j) - a.max(i) - b.max(j)) << 1,
        Metric::Spearman => ((a - b) * (i - j)) << 1,
        _ => {
            let (gained, lost) = ([b.simd_eq(i), a.simd_eq(j)], [a.simd_eq(i), b.simd_eq(j)]);
            gained[0].to_vector() + gained[1].to_vector()
                - lost[0].to_vector()
                - lost[1].to_vector()
        }
    }
}
