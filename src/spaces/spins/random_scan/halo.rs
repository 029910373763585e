//! A lattice as the CPU's random scan holds it: a byte a site, its spin plus one, inside a halo.
//!
//! The halo holds the frame, or 1 for no neighbour, or a copy of the opposite face. Every site then
//! finds its neighbours at the same offsets. Every move writes its site and one copy, since a branch on
//! whether there is one costs more. The few sites that have several are marked by their top bit.
//!
//! A coupled pair shares its cells, the second chain in the high half of each byte. The two mostly update
//! the same site, and then one fetch serves both.

use fearless_simd::prelude::*;
use fearless_simd::u8x32;

use crate::spaces::spins::lattice::Lattice;
use crate::spaces::spins::readout::{Spins, Totals, bit};

/// In [`Halo::kinds`], the bit of a site. Bit k marks a cell whose bond along axis k is counted.
const SITE: u8 = 1 << 3;
/// In a cell, the bit that a flip changes, and the mark of a site with several copies.
pub const SPIN: u8 = 2;
pub const CORNER: u8 = 1 << 7;
/// The second chain of a pair is this many bits above the first.
pub const SECOND: u32 = 4;
/// In a cell, the first chain's spin plus one.
const LEVEL: u8 = 3;
/// The [`SPIN`]s of eight cells.
const EIGHT_SPINS: u64 = u64::from_le_bytes([SPIN; 8]);
/// Sums are kept in bytes for runs of this length, which vectorises four times as wide.
const RUN: usize = 128;
/// The cells that are searched at once for a difference. So many must follow the last chain's.
pub const WINDOW: usize = 32;

pub struct Halo {
    lattice: Lattice,
    /// From a cell to the next along each axis.
    pub strides: [u32; 3],
    /// From a site on the near (2k) or far (2k + 1) face of axis k to its copy.
    pub mirrors: [isize; 6],
    /// For each cell, bit k for each of its `mirrors`.
    faces: Vec<u8>,
    /// For each cell, and a [`WINDOW`] past the last.
    kinds: Vec<u8>,
    pattern: Option<Vec<u8>>,
}

impl Halo {
    pub fn new(spins: &Spins) -> Self {
        let lattice = spins.lattice.clone();
        let padded: [u32; 3] =
            std::array::from_fn(|axis| lattice.sides[axis] + 2 * u32::from(axis < lattice.dim));
        let (strides, len) =
            ([1, padded[0], padded[0] * padded[1]], padded.iter().product::<u32>() as usize);
        let mirrors = std::array::from_fn(|face| {
            (lattice.sides[face / 2] * strides[face / 2]) as isize * [1, -1][face % 2]
        });
        let mut halo = Self {
            lattice,
            strides,
            mirrors,
            faces: vec![0; len],
            kinds: vec![0; len + WINDOW],
            pattern: None,
        };
        halo.rows().for_each(|row| halo.kinds[row].fill(SITE | 7));
        for (axis, stride) in
            strides.into_iter().map(|stride| stride as usize).enumerate().take(halo.lattice.dim)
        {
            let (wraps, is_framed) = (halo.lattice.wraps(axis), halo.lattice.outside() != 1);
            for place in stride..len {
                let [before, here] =
                    [place - stride, place].map(|place| halo.kinds[place] & SITE != 0);
                halo.kinds[place - stride] |= u8::from(is_framed && here) << axis;
                halo.faces[place] |= u8::from(wraps && here && !before) << (2 * axis);
                halo.faces[place - stride] |= u8::from(wraps && before && !here) << (2 * axis + 1);
            }
        }
        halo.pattern = spins.pattern.as_ref().map(|pattern| halo.expand(pattern));
        halo
    }

    /// Cells for one chain.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.faces.len()
    }

    /// The cell of the first site.
    pub fn origin(&self) -> u32 {
        self.strides[..self.lattice.dim].iter().sum()
    }

    /// The cells of each row of sites, in order.
    fn rows(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let ([width, height, depth], strides, origin) =
            (self.lattice.sides, self.strides, self.origin());
        let firsts = (0..depth)
            .flat_map(move |z| (0..height).map(move |y| origin + y * strides[1] + z * strides[2]));
        firsts.map(move |first| first as usize..(first + width) as usize)
    }

    /// Copies a site's new spin into the halo.
    #[inline(always)]
    pub fn mirror(&self, cells: &mut [u8], place: usize) {
        let mut faces = self.faces[place];
        while faces != 0 {
            cells[place.wrapping_add_signed(self.mirrors[faces.trailing_zeros() as usize])] =
                cells[place];
            faces &= faces - 1;
        }
    }

    pub fn expand(&self, state: &[u32]) -> Vec<u8> {
        let (mut cells, width) = (vec![self.lattice.outside(); self.len()], self.lattice.sides[0]);
        for (index, row) in (0..).zip(self.rows()) {
            let (eights, rest) = cells[row].as_chunks_mut();
            let mut site = index * width;
            for eight in eights {
                *eight = eight_cells(state, site);
                site += 8;
            }
            (site..).zip(rest).for_each(|(site, cell)| *cell = SPIN * bit(state, site) as u8);
        }
        for axis in (0..self.lattice.dim).filter(|&axis| self.lattice.wraps(axis)) {
            let (stride, across) = (self.strides[axis] as usize, self.mirrors[2 * axis] as usize);
            for slab in cells.chunks_exact_mut(across + 2 * stride) {
                slab.copy_within(across..across + stride, 0);
                slab.copy_within(stride..2 * stride, across + stride);
            }
        }
        let faces = &self.faces[..cells.len()];
        for (place, cell) in cells.iter_mut().enumerate() {
            *cell |= if faces[place] & faces[place].wrapping_sub(1) == 0 { 0 } else { CORNER };
        }
        cells
    }

    /// The inverse of [`Halo::expand`] for one `copy` of a pair, and as many sites as `words` has room for.
    pub fn pack(&self, cells: &[u8], copy: usize, words: &mut [u32]) {
        words.fill(0);
        let (mut site, room) = (0, 32 * words.len());
        for row in self.rows() {
            for run in cells[row.start..row.end.min(row.start + room - site)].chunks(8) {
                let bits = u64::from(spin_bits(run, copy)) << (site % 32);
                words[site / 32] |= bits as u32;
                if let Some(next) = words.get_mut(site / 32 + 1) {
                    *next |= (bits >> 32) as u32;
                }
                site += run.len();
            }
            if site == room {
                break;
            }
        }
    }

    #[inline(always)]
    pub fn totals(&self, cells: &[u8]) -> Totals {
        let mut number = [0];
        self.pack(cells, 0, &mut number);
        let mut totals = Totals {
            number: number[0],
            ups: self.count(SITE, cells, cells, |own, _| own & SPIN != 0),
            ..Totals::default()
        };
        for (axis, &stride) in self.strides[..self.lattice.dim].iter().enumerate() {
            totals.broken +=
                self.count(1 << axis, cells, &cells[stride as usize..], |own, next| {
                    (own ^ next) & LEVEL == SPIN
                });
        }
        if let Some(pattern) = &self.pattern {
            totals.off_pattern =
                self.count(SITE, cells, pattern, |own, other| (own ^ other) & SPIN != 0);
        }
        totals
    }

    /// The cells of a kind at which `holds`.
    #[inline(always)]
    fn count(&self, kind: u8, ours: &[u8], theirs: &[u8], holds: impl Fn(u8, u8) -> bool) -> u32 {
        let (mut total, len) = (0, theirs.len().min(self.len()));
        for run in 0..len.div_ceil(RUN) {
            let run = run * RUN..len.min((run + 1) * RUN);
            let (kinds, ours, theirs) =
                (&self.kinds[run.clone()], &ours[run.clone()], &theirs[run]);
            let mut sum = 0u8;
            for cell in 0..kinds.len() {
                let counts = (kinds[cell] & kind != 0) & holds(ours[cell], theirs[cell]);
                sum = sum.wrapping_add(counts.into());
            }
            total += u32::from(sum);
        }
        total
    }

    /// Whether the two chains of a pair differ anywhere.
    pub fn differ(&self, cells: &[u8]) -> bool {
        self.rows().any(|row| cells[row].iter().fold(0, |any, &cell| any | apart(cell)) != 0)
    }

    /// The next site, in cyclic order, at which the two chains of a pair differ. They do at `place`.
    #[inline(always)]
    pub fn difference_after<S: Simd>(&self, simd: S, cells: &[u8], place: usize) -> usize {
        let mut first = place + 1;
        loop {
            let window = u8x32::from_slice(simd, &cells[first..first + WINDOW]);
            let kinds = u8x32::from_slice(simd, &self.kinds[first..first + WINDOW]);
            let differ =
                ((window ^ window >> SECOND) & SPIN).simd_ne(0) & (kinds & SITE).simd_ne(0);
            match differ.to_bitmask() {
                0 => first = if first + WINDOW < self.len() { first + WINDOW } else { 0 },
                found => return first + found.trailing_zeros() as usize,
            }
        }
    }
}

/// Makes `first` the cells of a pair.
pub fn join(first: &mut [u8], second: &[u8]) {
    for (place, cell) in first.iter_mut().enumerate() {
        *cell |= (second[place] & LEVEL) << SECOND;
    }
}

/// [`SPIN`] if the two chains of a pair differ in this cell, and otherwise 0.
#[inline(always)]
fn apart(cell: u8) -> u8 {
    (cell ^ cell >> SECOND) & SPIN
}

/// The cells of the eight sites from `first`.
#[inline(always)]
fn eight_cells(state: &[u32], first: u32) -> [u8; 8] {
    let (low, high) = (state[first as usize / 32], state[(first as usize + 7) / 32]);
    let bits = (u64::from(high) << 32 | u64::from(low)) >> (first % 32) & 0xff;
    // Byte k keeps bit k of its copy, and the sum carries that to the byte's top.
    let alone = (bits * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
    ((alone + 0x7f7f_7f7f_7f7f_7f7f) >> (7 - SPIN.ilog2()) & EIGHT_SPINS).to_le_bytes()
}

/// One copy's spins in up to eight cells, as bits.
#[inline(always)]
fn spin_bits(cells: &[u8], copy: usize) -> u8 {
    let bytes = match cells.try_into() {
        Ok(eight) => u64::from_le_bytes(eight),
        Err(_) => cells.iter().rfold(0, |bytes, &cell| bytes << 8 | u64::from(cell)),
    };
    let spins = (bytes >> (copy as u32 * SECOND) & EIGHT_SPINS) >> SPIN.ilog2();
    // The product gathers the low bits of eight bytes into its top byte.
    (spins.wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}
