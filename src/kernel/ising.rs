//! Random-scan updates of a lattice. The CPU draws sites in vectors and updates one chain at a time,
//! in a [`Halo`]. The shader holds a bit a spin.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::halo::Halo;
use super::lanes::{LaneKernel, LaneShader, Row, Run, bursts, framed};
use super::random::{Choices, Streams, scale};
use super::spins::{Spins, Totals, situation};
use super::{CERTAIN, Kernel, Pairing, States};

const N: usize = 16;
/// Moves drawn at a time. One chain then makes them all, with its lattice in the first-level cache.
const BURST: usize = 128;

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
    halo: Halo,
    /// The situations in which a site flips if its uniform is above every level, as bits counted from 1.
    flips_above: u32,
    /// Each threshold, and the situations whose outcome changes below it.
    levels: Vec<(u32, u32)>,
}

struct State {
    simd: Level,
    /// One chain's cells after another's.
    cells: Vec<u8>,
}

/// Each site's cell, counted from the first site's, and the situations in which its uniform flips it.
type Move = [[u32; N]; 2];

/// One chain's cells, seen from each neighbour. The views have one length, so one check of an index
/// serves for all.
struct Views<'a, const DIM: usize> {
    cells: &'a [Cell<u8>],
    sites: &'a [Cell<u8>],
    before: [&'a [Cell<u8>]; DIM],
    after: [&'a [Cell<u8>]; DIM],
    faces: &'a [u8],
    origin: usize,
}

impl<const DIM: usize> IsingKernel<DIM> {
    fn new(spins: Spins) -> Self {
        // Only an absent neighbour makes the sum odd.
        let is_whole =
            spins.lattice.outside() != 1 || (0..DIM).all(|axis| spins.lattice.wraps(axis));
        let (mut flips_above, mut levels) = (0, BTreeMap::new());
        for around in (0..=4 * DIM as u32).step_by(if is_whole { 2 } else { 1 }) {
            for own in [0, 2] {
                let (threshold, bit) =
                    (spins.thresholds[situation(own, around)], 2 << situation(own, around));
                flips_above |= if (threshold == CERTAIN) == (own == 0) { bit } else { 0 };
                if (1..CERTAIN).contains(&threshold) {
                    *levels.entry(threshold).or_insert(0) |= bit;
                }
            }
        }
        let (sites, halo) = (Choices::new(spins.lattice.sites()), Halo::new(&spins));
        Self { spins, sites, halo, flips_above, levels: levels.into_iter().collect() }
    }

    fn cells<'a>(&self, state: &'a State, lane: usize) -> &'a [u8] {
        &state.cells[lane * self.halo.len()..][..self.halo.len()]
    }

    #[inline(always)]
    fn views<'a>(&'a self, state: &'a mut State, lane: usize) -> Views<'a, DIM> {
        let cells = Cell::from_mut(&mut state.cells[lane * self.halo.len()..][..self.halo.len()])
            .as_slice_of_cells();
        let strides = [1, self.halo.strides[1] as usize, self.halo.strides[2] as usize];
        let origin: usize = strides[..DIM].iter().sum();
        let len = cells.len() - 2 * origin;
        let sites = &cells[origin..][..len];
        let (mut before, mut after) = ([sites; DIM], [sites; DIM]);
        for axis in 0..DIM {
            (before[axis], after[axis]) =
                (&cells[origin - strides[axis]..][..len], &cells[origin + strides[axis]..][..len]);
        }
        Views { cells, sites, before, after, faces: &self.halo.faces[origin..][..len], origin }
    }

    /// Updates one site, and returns 2 if it flipped.
    #[inline(always)]
    fn update(&self, views: &Views<DIM>, place: usize, flips_in: u32) -> u32 {
        let (own, mut around) = (u32::from(views.sites[place].get()), 0u8);
        for axis in 0..DIM {
            around = around
                .wrapping_add(views.before[axis][place].get())
                .wrapping_add(views.after[axis][place].get());
        }
        let change = flips_in >> situation(own, around.into()) & 2;
        views.sites[place].set((own ^ change) as u8);
        // One test, since whether a spin flips cannot be predicted and this seldom holds.
        if views.faces[place] & change as u8 != 0 {
            self.halo.mirror(views.cells, views.origin + place);
        }
        change
    }

    #[inline(always)]
    fn draw_burst<S: Simd>(&self, simd: S, streams: &mut Streams<N>, moves: &mut [Move]) {
        streams.fill_moves(simd, self.sites, moves);
        if self.sites.count.is_power_of_two() {
            self.aim(
                moves,
                #[inline(always)]
                |word, count| word >> 1 >> (31 - count.trailing_zeros()),
            );
        } else {
            self.aim(moves, scale);
        }
    }

    /// Turns random words into moves. A word's leading digits are the site's last coordinates, so
    /// no division is needed. Each row and each plane before a site adds its halo to the site's number.
    #[inline(always)]
    fn aim(&self, moves: &mut [Move], scale: impl Fn(u32, u32) -> u32) {
        let ([width, height, depth], sites) = (self.spins.lattice.sides, self.sites.count);
        for [places, uniforms] in moves {
            for place in places {
                let site = scale(*place, sites);
                let (row, plane) = (scale(*place, height * depth), scale(*place, depth));
                *place = [site, site + 2 * row, site + 2 * row + 2 * (width + 2) * plane][DIM - 1];
            }
            let mut flips_in = [self.flips_above; N];
            for &(threshold, situations) in &self.levels {
                for lane in 0..N {
                    flips_in[lane] ^= if ((uniforms[lane] >> 1) as i32) < threshold as i32 {
                        situations
                    } else {
                        0
                    };
                }
            }
            *uniforms = flips_in;
        }
    }

    #[inline(never)]
    fn make(&self, state: &mut State, moves: &[Move], moved: &mut [u32; N]) {
        for (lane, moved) in moved.iter_mut().enumerate() {
            let (views, mut flips) = (self.views(state, lane), 0);
            for [places, flips_in] in moves {
                flips += self.update(&views, places[lane] as usize, flips_in[lane]);
            }
            *moved = moved.wrapping_add(flips / 2);
        }
    }

    /// Where the copies disagree at the drawn site, the second updates the next such site in cyclic
    /// order. That permutes the sites, so its own choice is still uniform.
    fn make_coupled(&self, [first, second]: &mut [State; 2], moves: &[Move], moved: &mut [u32; N]) {
        for (lane, moved) in moved.iter_mut().enumerate() {
            let (ours, theirs) = (self.views(first, lane), self.views(second, lane));
            for [places, flips_in] in moves {
                let (place, mut other) = (places[lane] as usize, places[lane] as usize);
                if ours.sites[place] != theirs.sites[place] {
                    other =
                        self.halo.difference_after(ours.cells, theirs.cells, ours.origin + place)
                            - ours.origin;
                }
                *moved = moved.wrapping_add(self.update(&ours, place, flips_in[lane]) / 2);
                self.update(&theirs, other, flips_in[lane]);
            }
        }
    }
}

impl<const DIM: usize> LaneKernel<N> for IsingKernel<DIM> {
    type State = State;
    type Move = Move;

    fn words(&self) -> usize {
        self.spins.lattice.words()
    }

    fn cost(&self) -> f64 {
        if self.sites.count <= 1 << 15 { 3.0 } else { 6.0 }
    }

    fn bytes(&self) -> usize {
        self.halo.len()
    }

    fn load(&self, simd: Level, states: States) -> State {
        let mut cells = Vec::with_capacity(N * self.halo.len());
        for lane in 0..N {
            if lane > 0 && states.get(lane) == states.get(0) {
                cells.extend_from_within(..self.halo.len());
            } else {
                cells.extend(self.halo.expand(states.get(lane)));
            }
        }
        State { simd, cells }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        self.halo.pack(self.cells(state, lane), words);
    }

    fn blank_move(&self) -> Move {
        [[0; N]; 2]
    }

    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Move) {
        dispatch!(Level::baseline(), simd => self.draw_burst(simd, streams, std::slice::from_mut(drawn)));
    }

    fn apply(&self, state: &mut State, drawn: &Move, moved: &mut [u32; N]) {
        self.make(state, std::slice::from_ref(drawn), moved);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, Run { simd, streams, copies, pairing, moves, moved }: Run<S, State, N>) {
        let (mut drawn, mut uncounted) = (Row([self.blank_move(); BURST]), [0; N]);
        for length in bursts(moves, BURST) {
            let burst = &mut drawn[..length];
            self.draw_burst(simd, streams, burst);
            match copies.first_chunk_mut() {
                Some(pair) if pairing == Pairing::Tailored => self.make_coupled(pair, burst, moved),
                Some([first, second]) => {
                    self.make(first, burst, moved);
                    self.make(second, burst, &mut uncounted);
                }
                None => self.make(&mut copies[0], burst, moved),
            }
        }
    }

    fn observe(&self, state: &mut State, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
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
        let (source, tables) = self.spins.shader();
        let (thresholds, situations): (Vec<_>, Vec<_>) = self.levels.iter().copied().unzip();
        let source = (source.constant("FLIPS_ABOVE", &self.flips_above))
            .count("LEVELS", self.levels.len())
            .constant("LEVEL_THRESHOLDS", &thresholds[..])
            .constant("LEVEL_SITUATIONS", &situations[..])
            .code(include_str!("../../shaders/spin_move.wgsl"))
            .code(include_str!("../../shaders/ising.wgsl"));
        Some(LaneShader { burst: 8, source, tables, derived: 3, indexed: true, passes: 2 })
    }

    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let totals = self.halo.totals(&self.halo.expand(state));
        vec![totals.ups, totals.broken, totals.off_pattern]
    }
}
