//! How a site of a network decides. Its + neighbours add up to a key, which leads to a threshold.

use bytemuck::{Pod, Zeroable};

use super::gather::look_up;
use super::lanes::Row;
use super::source::Source;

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
}

/// A neighbour, and what it adds to the key when it is +.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Link {
    pub site: u32,
    pub stride: i32,
}

/// Each lane's bit. A compiler that knows the values turns masks into branches, and treats the
/// outer lanes apart, at half the speed.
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
    for (sum, &bit) in sums.iter_mut().zip(lanes) {
        *sum = sum.wrapping_add(gain & mask(chains, bit));
    }
}

impl Network {
    /// Adds the next site.
    pub fn push(&mut self, base: i32, links: &[Link]) {
        let first = self.quads.len() as u32;
        let padded =
            |run: &[Link]| std::array::from_fn(|at| run.get(at).copied().unwrap_or_default());
        self.quads.extend(links.chunks(QUAD).map(padded));
        self.sites.push(Site { first, end: self.quads.len() as u32, base });
    }

    #[inline(always)]
    pub fn quads(&self, site: u32) -> &[[Link; QUAD]] {
        let Site { first, end, .. } = self.sites[site as usize];
        &self.quads[first as usize..end as usize]
    }

    /// Interpolated keys beyond this one, or below 0, count as the nearest.
    fn last_key(&self) -> i32 {
        (self.thresholds.len() as i32 / 2 - 2).max(0) << self.fraction_bits
    }

    /// A bit for each chain whose site becomes +.
    #[inline(always)]
    pub fn decide(&self, keys: &[i32; LANES], own: u32, uniforms: &[u32; LANES]) -> u32 {
        let (bits, mut thresholds) = (self.fraction_bits, Row::<u32, LANES>::default());
        let lanes = lane_bits();
        let last = if bits == 0 { i32::MAX } else { self.last_key() };
        for lane in 0..LANES {
            thresholds[lane] =
                (2 * (keys[lane].max(0).min(last) >> bits) - mask(own, lanes[lane])) as u32;
        }
        if bits == 0 {
            look_up(&self.thresholds, &mut thresholds);
        } else {
            for lane in 0..LANES {
                let (place, key) = (thresholds[lane] as usize, keys[lane].max(0).min(last));
                let (low, high) = (self.thresholds[place], self.thresholds[place + 2]);
                // The division keeps the product within 32 bits.
                let rise = high.wrapping_sub(low) as i32 / 128 * (key & ((1 << bits) - 1));
                thresholds[lane] = low.wrapping_add_signed(rise >> (bits - 7));
            }
        }
        let mut plus = 0;
        for lane in 0..LANES {
            plus |= lanes[lane] & u32::from(uniforms[lane] < thresholds[lane]).wrapping_neg();
        }
        plus
    }

    pub fn shader(&self, source: Source, tables: &mut Vec<u32>) -> Source {
        let mut source = (source.count("QUAD", QUAD))
            .constant("FRACTION_BITS", &self.fraction_bits)
            .constant("LAST_KEY", &(self.last_key() as u32));
        for (name, words) in [
            ("SITES_AT", bytemuck::cast_slice(&self.sites)),
            ("LINKS_AT", bytemuck::cast_slice(self.quads.as_flattened())),
            ("THRESHOLDS_AT", &self.thresholds[..]),
        ] {
            source = source.count(name, tables.len());
            tables.extend_from_slice(words);
        }
        source.code(include_str!("../../shaders/network_rule.wgsl"))
    }
}
