//! Random-scan updates of a lattice. The CPU holds a byte a spin, draws sites and their neighbours
//! in vectors, and updates one chain at a time. The shader holds a bit a spin.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::lanes::{LaneKernel, LaneShader, Row, framed};
use super::lattice::Line;
use super::random::{Choices, Streams, scale};
use super::spins::{Spins, Totals, bit, situation};
use super::{Kernel, States};

/// Few, so that a block of 64×64 lattices stays near the first-level cache.
const N: usize = 16;

pub fn kernel(spins: Spins) -> Arc<dyn Kernel> {
    match spins.lattice.dim {
        1 => framed(IsingKernel::<1>::new(spins)),
        2 => framed(IsingKernel::<2>::new(spins)),
        _ => framed(IsingKernel::<3>::new(spins)),
    }
}

struct IsingKernel<const DIM: usize> {
    spins: Spins,
    sites: Choices,
    lines: [Line; DIM],
}

struct State {
    simd: Level,
    /// For each chain, each site's spin plus one, and then the outside's.
    cells: Vec<u8>,
}

#[derive(Clone, Copy)]
struct Move<const DIM: usize> {
    site: Row<u32, N>,
    neighbours: [[Row<u32, N>; 2]; DIM],
    uniform: Row<u32, N>,
}

impl<const DIM: usize> IsingKernel<DIM> {
    fn new(spins: Spins) -> Self {
        Self {
            sites: Choices::new(spins.lattice.sites()),
            lines: std::array::from_fn(|axis| spins.lattice.line(axis)),
            spins,
        }
    }

    #[inline(always)]
    fn stride(&self) -> usize {
        self.sites.count as usize + 1
    }

    #[inline(always)]
    fn spins_of<'a>(&self, state: &'a State, lane: usize) -> &'a [u8] {
        &state.cells[lane * self.stride()..][..self.stride() - 1]
    }

    fn expand(&self, state: &[u32]) -> impl Iterator<Item = u8> {
        (0..self.sites.count)
            .map(|site| 2 * bit(state, site) as u8)
            .chain([self.spins.lattice.outside()])
    }

    fn aim(&self, drawn: &mut Move<DIM>, lane: usize, site: u32) {
        drawn.site[lane] = site;
        for (([before, after], line), at) in
            drawn.neighbours.iter_mut().zip(self.lines).zip(self.spins.lattice.coordinates(site))
        {
            [before[lane], after[lane]] = line.neighbours(site, at);
        }
    }

    #[inline(always)]
    fn totals(&self, spins: &[u8]) -> Totals {
        let lattice = &self.spins.lattice;
        let mut totals = Totals { ups: count(spins, 2), ..Totals::default() };
        let mut stride = 1;
        for (axis, &side) in lattice.sides[..DIM].iter().enumerate() {
            for slab in spins.chunks_exact(stride * side as usize) {
                let (first, last) = (&slab[..stride], &slab[slab.len() - stride..]);
                totals.broken += differences(slab, &slab[stride..]);
                if lattice.wraps(axis) {
                    totals.broken += differences(first, last);
                } else if lattice.outside() != 1 {
                    totals.broken +=
                        count(first, 2 - lattice.outside()) + count(last, 2 - lattice.outside());
                }
            }
            stride *= side as usize;
        }
        totals.number = pack_word(spins);
        if let Some(pattern) = &self.spins.pattern {
            totals.off_pattern = spins
                .chunks(32)
                .zip(pattern)
                .map(|(run, word)| (pack_word(run) ^ word).count_ones())
                .sum();
        }
        totals
    }
}

impl<const DIM: usize> LaneKernel<N> for IsingKernel<DIM> {
    type State = State;
    type Move = Move<DIM>;

    fn words(&self) -> usize {
        self.spins.lattice.words()
    }

    fn cost(&self) -> f64 {
        if self.sites.count <= 1 << 15 { 3.5 } else { 6.0 }
    }

    fn bytes(&self) -> usize {
        self.stride()
    }

    fn load(&self, simd: Level, states: States) -> State {
        let mut cells = Vec::with_capacity(N * self.stride());
        for lane in 0..N {
            if lane > 0 && states.get(lane) == states.get(0) {
                cells.extend_from_within(..self.stride());
            } else {
                cells.extend(self.expand(states.get(lane)));
            }
        }
        State { simd, cells }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        for (word, run) in words.iter_mut().zip(self.spins_of(state, lane).chunks(32)) {
            *word = pack_word(run);
        }
    }

    #[inline(always)]
    fn blank_move(&self) -> Move<DIM> {
        Move {
            site: Row::default(),
            neighbours: [[Row::default(); 2]; DIM],
            uniform: Row::default(),
        }
    }

    #[inline(always)]
    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Move<DIM>) {
        let mut words = Row::<u32, N>::default();
        streams.unbiased(self.sites, &mut words);
        streams.uniforms(&mut drawn.uniform);
        for lane in 0..N {
            drawn.site[lane] = scale(words[lane], self.sites.count);
        }
        // The coordinates are the leading digits of the word, so no division is needed.
        for axis in (0..DIM).rev() {
            let (side, line, [before, after]) =
                (self.spins.lattice.sides[axis], self.lines[axis], &mut drawn.neighbours[axis]);
            for lane in 0..N {
                [before[lane], after[lane]] =
                    line.neighbours(drawn.site[lane], scale(words[lane], side));
                words[lane] = words[lane].wrapping_mul(side);
            }
        }
    }

    #[inline(always)]
    fn apply(&self, state: &mut State, drawn: &Move<DIM>, moved: &mut [u32; N]) {
        let (mut rest, stride, mut flips) =
            (&mut state.cells[..], self.stride(), Row::<u32, N>::default());
        for lane in 0..N {
            let cells;
            (cells, rest) = rest.split_at_mut(stride);
            let cell = |sites: &Row<u32, N>| u32::from(cells[sites[lane] as usize]);
            let around = drawn.neighbours.as_flattened().iter().map(cell).sum();
            let own = cell(&drawn.site);
            // The difference is negative, so its top bit is set, if the uniform is below.
            let next = drawn.uniform[lane]
                .wrapping_sub(self.spins.thresholds[situation(own, around)])
                >> 30
                & 2;
            cells[drawn.site[lane] as usize] = next as u8;
            flips[lane] = next ^ own;
        }
        for lane in 0..N {
            moved[lane] = moved[lane].wrapping_add(flips[lane] >> 1);
        }
    }

    /// Where the copies disagree at the drawn site, the second updates the next such site in cyclic
    /// order. That permutes the sites, so its own choice is still uniform.
    #[inline(always)]
    fn couple(
        &self,
        [first, second]: &[State; 2],
        drawn: &Move<DIM>,
        adapted: &mut Move<DIM>,
    ) -> bool {
        *adapted = *drawn;
        for lane in 0..N {
            let (ours, theirs) = (self.spins_of(first, lane), self.spins_of(second, lane));
            let site = drawn.site[lane] as usize;
            if ours[site] != theirs[site] {
                let later = first_difference(&ours[site + 1..], &theirs[site + 1..])
                    .map(|gap| site + 1 + gap);
                let next = later.or_else(|| first_difference(ours, theirs)).unwrap_or(site) as u32;
                self.aim(adapted, lane, next);
            }
        }
        true
    }

    fn observe(&self, state: &mut State, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
        let mut totals = [Totals::default(); N];
        dispatch!(state.simd, _ => for (lane, totals) in totals.iter_mut().enumerate() {
            *totals = self.totals(self.spins_of(state, lane));
        });
        for &reading in wanted {
            visit(&totals.map(|totals| self.spins.readout().read(&totals, reading)));
        }
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        self.spins_of(first, lane) != self.spins_of(second, lane)
    }

    fn shader(&self) -> Option<LaneShader> {
        let (source, tables) = self.spins.shader();
        let source = (source.code(include_str!("../../shaders/spin_move.wgsl")))
            .code(include_str!("../../shaders/ising.wgsl"));
        Some(LaneShader { burst: 8, source, tables, derived: 3, indexed: true, passes: 2 })
    }

    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let cells: Vec<_> = self.expand(state).collect();
        let totals = self.totals(&cells[..cells.len() - 1]);
        vec![totals.ups, totals.broken, totals.off_pattern]
    }
}

/// Sums are kept in bytes for runs of this length, which vectorises four times as wide.
const RUN: usize = 128;

#[inline(always)]
fn count(spins: &[u8], value: u8) -> u32 {
    let mut total = 0;
    for run in spins.chunks(RUN) {
        total +=
            u32::from(run.iter().fold(0u8, |sum, &spin| sum.wrapping_add(u8::from(spin == value))));
    }
    total
}

#[inline(always)]
fn differences(ours: &[u8], theirs: &[u8]) -> u32 {
    let mut total = 0;
    for (ours, theirs) in ours.chunks(RUN).zip(theirs.chunks(RUN)) {
        total += u32::from(
            ours.iter().zip(theirs).fold(0u8, |sum, (a, b)| sum.wrapping_add(u8::from(a != b))),
        );
    }
    total
}

#[inline(always)]
fn first_difference(ours: &[u8], theirs: &[u8]) -> Option<usize> {
    let (our_runs, their_runs) = (ours.as_chunks::<16>().0, theirs.as_chunks::<16>().0);
    for (index, (a, b)) in our_runs.iter().zip(their_runs).enumerate() {
        let apart = u128::from_le_bytes(*a) ^ u128::from_le_bytes(*b);
        if apart != 0 {
            return Some(16 * index + apart.trailing_zeros() as usize / 8);
        }
    }
    (16 * our_runs.len()..ours.len()).find(|&site| ours[site] != theirs[site])
}

/// The first 32 spins as bits.
#[inline(always)]
fn pack_word(spins: &[u8]) -> u32 {
    spins.iter().zip(0..32).fold(0, |word, (&spin, place)| word | u32::from(spin >> 1) << place)
}
