//! The moves of a lattice's random scan: a site, and the situations in which its coin would flip it.

use std::collections::BTreeMap;

use fearless_simd::prelude::*;

use super::halo::Halo;
use crate::kernel::CERTAIN;
use crate::kernel::gather::Indices;
use crate::kernel::lanes::Row;
use crate::kernel::random::{Choices, Streams, Tile, scale_lanes};
use crate::kernel::source::ShaderText;
use crate::kernel::word::MAX_LANES;
use crate::spaces::spins::lattice::Lattice;
use crate::spaces::spins::readout::{Spins, situation};

/// The chains in the widest vector.
pub const N: usize = MAX_LANES;
/// Metropolis has no more levels than this on a plane.
const USUAL_LEVELS: usize = 4;

/// A threshold, and the situations whose outcome changes below it.
type Level = (u32, u32);

/// The update rule, with a set of situations as bits counted from the top of a word.
pub struct FlipRule {
    /// Where a site flips if its uniform is above every level.
    flips_above: u32,
    levels: Vec<Level>,
}

impl FlipRule {
    pub fn new(spins: &Spins) -> Self {
        let lattice = &spins.lattice;
        // Only an absent neighbour makes the sum odd.
        let is_whole = lattice.outside() != 1 || (0..lattice.dim).all(|axis| lattice.wraps(axis));
        let (mut flips_above, mut levels) = (0, BTreeMap::new());
        for around in (0..=4 * lattice.dim as u32).step_by(if is_whole { 2 } else { 1 }) {
            for own in [0, 2] {
                let (threshold, bit) =
                    (spins.thresholds[situation(own, around)], 1 << 31 >> situation(own, around));
                flips_above |= if (threshold == CERTAIN) == (own == 0) { bit } else { 0 };
                if (1..CERTAIN).contains(&threshold) {
                    *levels.entry(threshold).or_insert(0) |= bit;
                }
            }
        }
        Self { flips_above, levels: levels.into_iter().collect() }
    }

    /// The thresholds go in the tables, so that one compiled shader serves a whole scan.
    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        // The shader may take the levels in any order, and this one does not depend on their heights.
        let mut levels = self.levels.clone();
        levels.sort_by_key(|&(_, situations)| situations);
        let (thresholds, situations): (Vec<_>, Vec<_>) = levels.into_iter().unzip();
        let levels_at = tables.len();
        tables.extend(thresholds);
        (source.constant("FLIPS_ABOVE", &self.flips_above))
            .count("LEVELS", self.levels.len())
            .count("LEVELS_AT", levels_at)
            .constant("LEVEL_SITUATIONS", &situations[..])
    }
}

/// A move of one vector of chains.
pub struct Move {
    /// Each site's cell, counted from the first chain's first site.
    pub places: Indices<N>,
    /// A tile of the sites' cells, and then one of their copies in the halo, counted from the first
    /// cell. A site with no copy is written twice.
    pub written: Indices<{ 2 * N }>,
    pub flips_in: Row<u32, N>,
}

/// A face of the lattice whose sites have copies.
#[derive(Clone, Copy)]
struct Face {
    /// Its coordinate, or one that no site has if the axis does not wrap.
    at: u32,
    /// From a site's place to its copy, modulo 2^32.
    to_copy: u32,
}

/// What turns random words into moves, as values that can stay in registers for a run.
pub struct MoveDrawer<'a> {
    sites: Choices,
    sides: [u32; 3],
    /// The cells of one chain, and those before its first site.
    cells: u32,
    origin: u32,
    faces: [[Face; 2]; 3],
    flips_above: u32,
    usual_levels: [Level; USUAL_LEVELS],
    other_levels: &'a [Level],
}

impl<'a> MoveDrawer<'a> {
    #[inline(always)]
    pub fn new(lattice: &Lattice, halo: &Halo, flip_rule: &'a FlipRule) -> Self {
        let face = |axis: usize, end: usize| Face {
            at: if lattice.wraps(axis) { [0, lattice.sides[axis] - 1][end] } else { u32::MAX },
            to_copy: halo.origin().wrapping_add(halo.mirrors[2 * axis + end] as u32),
        };
        Self {
            sites: Choices::new(lattice.sites()),
            sides: lattice.sides,
            cells: halo.len() as u32,
            origin: halo.origin(),
            faces: std::array::from_fn(|axis| [face(axis, 0), face(axis, 1)]),
            flips_above: flip_rule.flips_above,
            usual_levels: std::array::from_fn(|level| {
                flip_rule.levels.get(level).copied().unwrap_or_default()
            }),
            other_levels: flip_rule.levels.get(USUAL_LEVELS..).unwrap_or_default(),
        }
    }

    #[inline(always)]
    fn blank_draw<S: Simd>(&self) -> Move {
        let cells = S::u32s::LEN * self.cells as usize;
        Move {
            places: Indices::new(cells - 2 * self.origin as usize),
            written: Indices::new(cells),
            flips_in: Row::default(),
        }
    }

    /// Hands `make` so many moves of the chains in one `tile`. Each is drawn while the last is made,
    /// so that it need not be waited for.
    #[inline(always)]
    pub fn each_move<S: Simd, const DIM: usize>(
        &self,
        simd: S,
        streams: &mut Streams<N>,
        tile: usize,
        moves: u64,
        mut make: impl FnMut(&Move),
    ) {
        let mut drawn = [self.blank_draw::<S>(), self.blank_draw::<S>()];
        streams.with_tile(
            simd,
            tile,
            #[inline(always)]
            |streams| {
                if moves > 0 {
                    self.draw::<S, DIM>(simd, streams, &mut drawn[moves as usize & 1]);
                }
                for left in (0..moves).rev() {
                    if left > 0 {
                        self.draw::<S, DIM>(simd, streams, &mut drawn[left as usize & 1]);
                    }
                    make(&drawn[!left as usize & 1]);
                }
            },
        );
    }

    /// A word's leading digits are the site's last coordinates, so no division is needed. Each row
    /// and each plane before a site adds its halo to the site's number.
    #[inline(always)]
    fn draw<S: Simd, const DIM: usize>(&self, simd: S, streams: &mut Tile<S>, drawn: &mut Move) {
        let ([width, height, depth], word) = (self.sides, streams.unbiased(self.sites));
        let site = scale_lanes::<S, _, S::u64s>(word, self.sites.count);
        let mut places = S::u32s::from_fn(simd, |lane| lane as u32) * self.cells + site;
        let mut coordinates = [site; 3];
        if DIM > 1 {
            let row = scale_lanes::<S, _, S::u64s>(word, height * depth);
            places += row << 1;
            coordinates = [site - row * width, row, row];
        }
        if DIM > 2 {
            let plane = scale_lanes::<S, _, S::u64s>(word, depth);
            places += plane * (2 * (width + 2));
            coordinates = [coordinates[0], coordinates[1] - plane * height, plane];
        }
        let mut copies = places + self.origin;
        for (coordinate, faces) in coordinates[..DIM].iter().zip(self.faces) {
            for face in faces {
                copies = coordinate.simd_eq(face.at).select(places + face.to_copy, copies);
            }
        }
        drawn.places.set(0, places);
        drawn.written.set(0, places + self.origin);
        drawn.written.set(1, copies);
        let (uniform, mut flips_in) =
            ((streams.word() >> 1).cast_signed(), S::u32s::splat(simd, self.flips_above));
        for levels in [&self.usual_levels, self.other_levels] {
            for &(threshold, situations) in levels {
                flips_in ^=
                    uniform.simd_lt(threshold as i32).to_vector().cast_unsigned() & situations;
            }
        }
        drawn.flips_in.set_tile::<S>(0, flips_in);
    }
}
