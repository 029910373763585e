//! Random-scan updates of a lattice. The CPU gathers a site's neighbours from each chain's [`Halo`] and
//! decides for eight chains at once. The shader holds a bit a spin.

pub mod halo;
pub mod moves;

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x8};

use super::readout::{Spins, Totals};
use crate::kernel::gather::Indices;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, framed};
use crate::kernel::word::set_bits;
use crate::kernel::{Kernel, Pairing, Reading, States};
use halo::{Halo, MIRRORED, SPIN};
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
    /// One chain's cells after another's, and three more so that a word can be read at the last.
    cells: Vec<u8>,
}

impl<const DIM: usize> IsingKernel<DIM> {
    fn new(spins: Spins) -> Self {
        Self { halo: Halo::new(&spins), flip_rule: FlipRule::new(&spins), spins }
    }

    fn cells<'a>(&self, state: &'a State, lane: usize) -> &'a [u8] {
        &state.cells[lane * self.halo.len()..][..self.halo.len()]
    }

    /// Updates a site of each chain, and returns 1 where it flipped.
    #[inline(always)]
    fn update<S: Simd>(
        &self,
        simd: S,
        cells: &mut [u8],
        [_, y, z]: [usize; 3],
        places: &Indices<N>,
        drawn: &Move,
    ) -> u32x8<S> {
        // The low bytes of `row` are the cell before the site, the site, and the cell after it.
        // Those of `across` add up the other neighbours.
        let origin = [1, 1 + y, 1 + y + z][DIM - 1];
        let (row, across) = if DIM == 1 {
            (places.words(simd, cells, [0])[0], u32x8::splat(simd, 0))
        } else if DIM == 2 {
            let [row, north, south] = places.words(simd, cells, [y, 1, origin + y]);
            (row, north + south)
        } else {
            let offsets = [y + z, 1 + z, origin + y, 1 + y, origin + z];
            let [row, north, south, front, back] = places.words(simd, cells, offsets);
            (row, north + south + front + back)
        };
        let own = row >> 8;
        let situation = ((own << 3) + row + (row >> 16) + across) & 31;
        let flipped = (u32x8::from_slice(simd, &drawn.flips_in) << situation) >> 31;
        places.scatter(&mut cells[origin..], own ^ flipped << SPIN.ilog2());
        let mirrored = own << (31 - MIRRORED.ilog2()) & flipped << 31;
        for lane in set_bits(mirrored.cast_signed().simd_lt(0).to_bitmask() as u32) {
            let first = lane * self.halo.len();
            self.halo.mirror(&mut cells[first..], origin + places[lane % N] as usize - first);
        }
        flipped
    }

    /// Where the copies disagree at the drawn site, the second updates the next such site in cyclic
    /// order. That permutes the sites, so its own choice is still uniform.
    #[inline(always)]
    fn redirect<S: Simd>(
        &self,
        simd: S,
        [first, second]: [&State; 2],
        places: &Indices<N>,
        adapted: &mut Indices<N>,
    ) {
        let origin = self.halo.origin() as usize;
        let ([ours], [theirs]) = (
            places.words(simd, &first.cells, [origin]),
            places.words(simd, &second.cells, [origin]),
        );
        let mut others = u32x8::from_slice(simd, &***places);
        for lane in set_bits(((ours ^ theirs) & u32::from(SPIN)).simd_ne(0).to_bitmask() as u32) {
            let own = origin + places[lane] as usize - lane * self.halo.len();
            let next =
                self.halo.difference_after(self.cells(first, lane), self.cells(second, lane), own);
            others[lane] = (lane * self.halo.len() + next - origin) as u32;
        }
        adapted.set(0, others);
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
        let mut cells = Vec::with_capacity(N * self.halo.len() + 3);
        for lane in 0..N {
            if lane > 0 && states.get(lane) == states.get(0) {
                cells.extend_from_within(..self.halo.len());
            } else {
                cells.extend(self.halo.expand(states.get(lane)));
            }
        }
        cells.extend([0; 3]);
        State { simd, cells }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        self.halo.pack(self.cells(state, lane), words);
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
        let (mut adapted, mut flips) = (drawer.blank_draw().places, u32x8::splat(simd, 0));
        match copies {
            [State { cells, .. }] => {
                let cells = &mut cells[..];
                drawer.each_move::<S, DIM>(
                    simd,
                    streams,
                    moves,
                    #[inline(always)]
                    |drawn| {
                        flips += self.update(simd, cells, strides, &drawn.places, drawn);
                    },
                );
            }
            [first, .., second] => drawer.each_move::<S, DIM>(
                simd,
                streams,
                moves,
                #[inline(always)]
                |drawn| {
                    let mut others = &drawn.places;
                    if pairing == Pairing::Tailored {
                        self.redirect(simd, [first, second], others, &mut adapted);
                        others = &adapted;
                    }
                    flips += self.update(simd, &mut first.cells, strides, &drawn.places, drawn);
                    self.update(simd, &mut second.cells, strides, others, drawn);
                },
            ),
            [] => {}
        }
        flips.store_slice(&mut **moved);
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

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        self.halo.differ(self.cells(first, lane), self.cells(second, lane))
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
