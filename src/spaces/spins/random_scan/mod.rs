//! Random-scan updates of a lattice. The CPU gathers a site's neighbours from each chain's [`Halo`] and
//! decides for a vector of chains at once. The shader holds a bit a spin.

pub mod halo;
pub mod moves;

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::readout::{Spins, Totals};
use crate::kernel::gather::Indices;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, framed, tiles};
use crate::kernel::word::set_bits;
use crate::kernel::{Kernel, Pairing, Reading, States};
use halo::{CORNER, Halo, SECOND, SPIN, WINDOW};
use moves::{FlipRule, Move, MoveDrawer, N};

pub fn kernel(spins: Spins) -> Arc<dyn Kernel> {
    match spins.lattice.dim {
        1 => framed(IsingKernel::<1>::new(spins)),
        2 => framed(IsingKernel::<2>::new(spins)),
        _ => framed(IsingKernel::<3>::new(spins)),
    }
}

struct IsingKernel<const DIM: usize> {
    spins: Spins,
    halo: Halo,
    flip_rule: FlipRule,
}

struct State {
    simd: Level,
    /// One chain's cells after another's, and then a [`WINDOW`] of spare ones. The first copy of a pair
    /// holds both, and the second has none.
    cells: Vec<u8>,
}

impl<const DIM: usize> IsingKernel<DIM> {
    fn new(spins: Spins) -> Self {
        Self { halo: Halo::new(&spins), flip_rule: FlipRule::new(&spins), spins }
    }

    fn cells<'a>(&self, state: &'a State, lane: usize) -> &'a [u8] {
        &state.cells[lane * self.halo.len()..][..self.halo.len()]
    }

    /// Fetches a site of each chain. Only the `summed` bits of its neighbours' cells are added up.
    #[inline(always)]
    fn fetch<S: Simd>(
        simd: S,
        cells: &[u8],
        [_, y, z]: [usize; 3],
        places: &Indices<N>,
        summed: u8,
    ) -> Sites<S> {
        // The low bytes of `row` are the cell before the site, the site, and the cell after it.
        // Those of `across` add up the other neighbours.
        let (origin, summed) = ([1, 1 + y, 1 + y + z][DIM - 1], u32::from_le_bytes([summed; 4]));
        let row = places.words(simd, &cells[origin - 1..]);
        let mut across = S::u32s::splat(simd, 0);
        if DIM > 1 {
            across += places.words(simd, &cells[origin - y..]) & summed;
            across += places.words(simd, &cells[origin + y..]) & summed;
        }
        if DIM > 2 {
            across += places.words(simd, &cells[origin - z..]) & summed;
            across += places.words(simd, &cells[origin + z..]) & summed;
        }
        let along = row & summed;
        Sites { origin, own: row >> 8, around: along + (along >> 16) + across }
    }

    /// Changes these bits of the cells that were fetched for a move, and of their copies.
    #[inline(always)]
    fn flip<S: Simd>(&self, cells: &mut [u8], drawn: &Move, sites: Sites<S>, bits: S::u32s) {
        drawn.written.scatter::<S>(cells, 2, sites.own ^ bits);
        // Adding to a cell's bits carries into the place of the mark unless they are all 0.
        let corners = (sites.own & (bits + u32::from(CORNER - 1))) << (31 - CORNER.ilog2());
        let lanes = corners.cast_signed().simd_lt(0).to_bitmask() as u32;
        self.mirror(cells, sites.origin, &drawn.places, lanes);
    }

    /// Brings every copy of the sites in some `lanes` up to date.
    #[inline(always)]
    fn mirror(&self, cells: &mut [u8], origin: usize, places: &Indices<N>, lanes: u32) {
        for lane in set_bits(lanes) {
            let first = lane * self.halo.len();
            self.halo.mirror(&mut cells[first..], origin + places[lane % N] as usize - first);
        }
    }

    /// Updates both copies of each pair, and returns [`SPIN`] where the first flipped.
    ///
    /// If the coupling is tailored and the copies disagree at the drawn site, the second updates the
    /// next such site in cyclic order. That permutes the sites, so its own choice is still uniform.
    #[inline(always)]
    fn update_pair<S: Simd>(
        &self,
        simd: S,
        cells: &mut [u8],
        strides: [usize; 3],
        drawn: &Move,
        is_tailored: bool,
    ) -> S::u32s {
        let sites = Self::fetch(simd, cells, strides, &drawn.places, !CORNER);
        let apart = (sites.own ^ sites.own >> SECOND) & u32::from(SPIN * u8::from(is_tailored));
        let (first, second) = (sites.flips(drawn, 0), sites.flips(drawn, SECOND) & !apart);
        let redirected = apart.simd_ne(0).to_bitmask() as u32;
        let others = (redirected != 0).then(
            #[inline(always)]
            || self.redirect(simd, cells, sites.origin, &drawn.places, redirected),
        );
        self.flip(cells, drawn, sites, first | second << SECOND);
        if let Some(others) = &others {
            let sites = Self::fetch(simd, cells, strides, others, !CORNER);
            let bits = (sites.flips(drawn, SECOND) & apart) << SECOND;
            others.scatter::<S>(&mut cells[sites.origin..], 1, sites.own ^ bits);
            self.mirror(cells, sites.origin, others, bits.simd_ne(0).to_bitmask() as u32);
        }
        first
    }

    /// The places, with those of some `lanes` moved on to the next disagreement.
    #[inline(always)]
    fn redirect<S: Simd>(
        &self,
        simd: S,
        cells: &[u8],
        origin: usize,
        places: &Indices<N>,
        lanes: u32,
    ) -> Indices<N> {
        let (mut others, len) = (**places, self.halo.len());
        for lane in set_bits(lanes) {
            let own = origin + others[lane] as usize - lane * len;
            let next = self.halo.difference_after(simd, &cells[lane * len..], own);
            others[lane] = (lane * len + next - origin) as u32;
        }
        let mut adapted = places.clone();
        adapted.set(0, others.tile(simd, 0));
        adapted
    }
}

/// A site of each chain, in the low byte of each lane.
#[derive(Clone, Copy)]
struct Sites<S: Simd> {
    /// The cell from which their places are counted.
    origin: usize,
    own: S::u32s,
    /// The sum of the neighbours' cells.
    around: S::u32s,
}

impl<S: Simd> Sites<S> {
    /// [`SPIN`] where the move flips the copy that is `shift` bits up in the cells.
    #[inline(always)]
    fn flips(self, drawn: &Move, shift: u32) -> S::u32s {
        let situation = (self.own >> shift & u32::from(SPIN)) << 3 | self.around >> shift & 15;
        let flips_in = drawn.flips_in.tile(self.own.token(), 0);
        flips_in << situation >> 31 << SPIN.ilog2()
    }
}

impl<const DIM: usize> LaneKernel<N> for IsingKernel<DIM> {
    type State = State;

    fn words(&self) -> usize {
        self.spins.lattice.words()
    }

    fn cost(&self) -> f64 {
        if self.spins.lattice.sites() <= 1 << 15 { 3.0 } else { 6.0 }
    }

    fn bytes(&self) -> usize {
        self.halo.len()
    }

    fn load(&self, simd: Level, states: States) -> State {
        let mut cells = Vec::with_capacity(N * self.halo.len() + WINDOW);
        for lane in 0..N {
            if lane > 0 && states.get(lane) == states.get(0) {
                cells.extend_from_within(..self.halo.len());
            } else {
                cells.extend(self.halo.expand(states.get(lane)));
            }
        }
        cells.extend([0; WINDOW]);
        State { simd, cells }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        self.halo.pack(self.cells(state, lane), 0, words);
    }

    fn join(&self, copies: &mut [State]) {
        if let [first, second] = copies {
            halo::join(&mut first.cells, &std::mem::take(&mut second.cells));
        }
    }

    fn store_copy(&self, copies: &[State], copy: usize, lane: usize, words: &mut [u32]) {
        self.halo.pack(self.cells(&copies[0], lane), copy, words);
    }

    #[inline(always)]
    fn run<S: Simd>(
        &self,
        MoveRun { simd, streams, copies, pairing, moves, moved }: MoveRun<S, State, N>,
    ) {
        let (drawer, strides) = (
            MoveDrawer::new(&self.spins.lattice, &self.halo, &self.flip_rule),
            self.halo.strides.map(|stride| stride as usize),
        );
        let (is_single, is_tailored) = (copies.len() == 1, pairing == Pairing::Tailored);
        // A vector of chains makes all its moves before the next, so that few lattices share the caches.
        for tile in tiles::<S, N>() {
            let cells = &mut copies[0].cells[tile * S::u32s::LEN * self.halo.len()..];
            let mut flips = S::u32s::splat(simd, 0);
            if is_single {
                drawer.each_move::<S, DIM>(
                    simd,
                    streams,
                    tile,
                    moves,
                    #[inline(always)]
                    |drawn| {
                        let sites = Self::fetch(simd, cells, strides, &drawn.places, u8::MAX);
                        let flipped = sites.flips(drawn, 0);
                        self.flip(cells, drawn, sites, flipped);
                        flips += flipped >> SPIN.ilog2();
                    },
                );
            } else {
                drawer.each_move::<S, DIM>(
                    simd,
                    streams,
                    tile,
                    moves,
                    #[inline(always)]
                    |drawn| {
                        let flipped = self.update_pair(simd, cells, strides, drawn, is_tailored);
                        flips += flipped >> SPIN.ilog2();
                    },
                );
            }
            moved.set_tile::<S>(tile, flips);
        }
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        let mut totals = [Totals::default(); N];
        dispatch!(state.simd, _ => for (lane, totals) in totals.iter_mut().enumerate() {
            *totals = self.halo.totals(self.cells(state, lane));
        });
        for &reading in wanted {
            visit(&totals.map(|totals| self.spins.readout().read(&totals, reading)));
        }
    }

    fn differs(&self, [both, _]: &[State; 2], lane: usize) -> bool {
        self.halo.differ(self.cells(both, lane))
    }

    fn shader(&self) -> Option<LaneShader> {
        let (source, mut tables) = self.spins.shader();
        let source = (self.flip_rule.shader(source, &mut tables))
            .code(include_str!("../../../../shaders/spins/coupling.wgsl"))
            .code(include_str!("../../../../shaders/spins/random_scan/mod.wgsl"));
        Some(LaneShader { burst: 8, source, tables, derived: 3, indexed: true, passes: 2 })
    }

    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let totals = self.halo.totals(&self.halo.expand(state));
        vec![totals.ups, totals.broken, totals.off_pattern]
    }
}
