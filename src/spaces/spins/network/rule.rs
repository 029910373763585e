//! How a site of a network decides. Its + neighbours add up to a key, which leads to a threshold.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use crate::kernel::gather::Indices;
use crate::kernel::lanes::{Row, tiles};
use crate::kernel::source::ShaderText;
use crate::kernel::word::load;

/// Chains that step together: the bits of a word.
pub const LANES: usize = 32;
/// Links come in runs of this many, so that the sites of a plane lattice all take the same branch.
pub const QUAD: usize = 4;

#[derive(Default)]
pub struct Network {
    pub sites: Vec<Site>,
    pub quads: Vec<[Link; QUAD]>,
    /// A site becomes + if its uniform is below the entry at twice its key, plus 1 if it is + now.
    pub thresholds: Vec<u32>,
    /// If not 0, keys have this many bits of fraction, from 7 to 14, and thresholds are interpolated.
    pub fraction_bits: u32,
    /// Whether a site's own spin makes a difference to any threshold.
    pub heeds_own: bool,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Site {
    /// Its quads are `first..end`.
    pub first: u32,
    pub end: u32,
    /// Its key when all its neighbours are −.
    pub base: i32,
    /// Makes it four words, which a GPU reads at once.
    padding: u32,
}

/// A neighbour, and what it adds to the key when it is +.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    pub site: u32,
    pub stride: i32,
}

/// Each lane's bit. A compiler that knows the values turns masks into branches, and treats the
/// outer lanes apart, at half the speed. Call this before a loop, since it keeps loads from being moved.
#[inline(always)]
pub fn lane_bits() -> &'static Row<u32, LANES> {
    static BITS: Row<u32, LANES> = {
        let (mut bits, mut lane) = ([0; LANES], 0);
        while lane < LANES {
            bits[lane] = 1 << lane;
            lane += 1;
        }
        Row(bits)
    };
    std::hint::black_box(&BITS)
}

/// All ones if the word has this bit.
#[inline(always)]
fn mask(word: u32, bit: u32) -> i32 {
    -i32::from(word & bit == bit)
}

/// Adds `gain` to the sums of the lanes whose bits are in `chains`.
#[inline(always)]
pub fn add_where<const N: usize>(
    sums: &mut [i32; N],
    gain: i32,
    chains: u32,
    lanes: &[u32; LANES],
) {
    for lane in 0..N {
        sums[lane] = sums[lane].wrapping_add(gain & mask(chains, lanes[lane]));
    }
}

impl Network {
    /// Adds the next site.
    pub fn push(&mut self, base: i32, links: &[Link]) {
        let first = self.quads.len() as u32;
        let padded =
            |run: &[Link]| std::array::from_fn(|at| run.get(at).copied().unwrap_or_default());
        self.quads.extend(links.chunks(QUAD).map(padded));
        self.sites.push(Site { first, end: self.quads.len() as u32, base, padding: 0 });
    }

    #[inline(always)]
    pub fn quads(&self, site: u32) -> &[[Link; QUAD]] {
        let Site { first, end, .. } = self.sites[site as usize];
        &self.quads[first as usize..end as usize]
    }

    /// Whether a + spin is never less likely to end up + than a − spin is.
    pub fn favours_own(&self) -> bool {
        self.thresholds.as_chunks().0.iter().all(|[minus, plus]| minus <= plus)
    }

    /// Interpolated keys beyond this one, or below 0, count as the nearest.
    fn last_key(&self) -> i32 {
        (self.thresholds.len() as i32 / 2 - 2).max(0) << self.fraction_bits
    }

    /// A bit for each chain whose site becomes +.
    #[inline(always)]
    pub fn decide<S: Simd>(
        &self,
        simd: S,
        keys: &[i32; LANES],
        own: u32,
        uniforms: &Row<u32, LANES>,
    ) -> u32 {
        // Interpolation also reads the next key's threshold.
        let (bits, beyond) = (self.fraction_bits, if self.fraction_bits == 0 { 0 } else { 2 });
        let mut places = Indices::<LANES>::new(self.thresholds.len() - beyond);
        let lanes = lane_bits();
        let (last, mut plus) = (if bits == 0 { i32::MAX } else { self.last_key() }, 0);
        for tile in tiles::<S, LANES>() {
            let key = load::<S, S::i32s>(simd, keys, tile).max(0).min(last);
            let is_plus = (lanes.tile(simd, tile) & own).simd_ne(0);
            places.set(tile, ((key >> bits << 1) - is_plus.to_vector()).cast_unsigned());
        }
        for tile in tiles::<S, LANES>() {
            let mut threshold: S::u32s = places.entries(simd, &self.thresholds, tile);
            if bits != 0 {
                let key = load::<S, S::i32s>(simd, keys, tile).max(0).min(last);
                let next: S::u32s = places.entries(simd, &self.thresholds[beyond..], tile);
                // Dividing by 128, toward zero, keeps the product within 32 bits.
                let rise = (next - threshold).cast_signed();
                let rise = (rise + (rise >> 31 & 127)) >> 7;
                threshold += ((rise * (key & ((1 << bits) - 1))) >> (bits - 7)).cast_unsigned();
            }
            plus |=
                uniforms.tile(simd, tile).simd_lt(threshold).to_bitmask() << (tile * S::u32s::LEN);
        }
        plus as u32
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let mut source = source
            .constant("FRACTION_BITS", &self.fraction_bits)
            .constant("LAST_KEY", &(self.last_key() as u32));
        // A site with no links still reads a quad, so there is a spare one at the end.
        let quads = [&self.quads[..], &[Default::default()]].concat();
        for (name, words) in [
            ("SITES_AT", bytemuck::cast_slice(&self.sites)),
            ("LINKS_AT", bytemuck::cast_slice(quads.as_flattened())),
            ("THRESHOLDS_AT", &self.thresholds[..]),
        ] {
            tables.resize(tables.len().next_multiple_of(4), 0);
            source = source.count(name, tables.len());
            tables.extend_from_slice(words);
        }
        source.code(include_str!("../../../../shaders/spins/network/rule.wgsl"))
    }
}
