//! The keys of a different site in each chain, where every site has a few light links.
//!
//! Each chain fetches one record of its site. The records are then transposed, so that the sums are
//! made for a vector of chains at once, with no branch on any site's links.

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;

use super::rule::{LANES, Network, lane_bits};
use crate::kernel::gather::Indices;
use crate::kernel::lanes::{Row, tiles};
use crate::kernel::word::{load, store};

/// The words in a record.
const WORDS: usize = 8;
/// A link's stride is its lowest bits, and its far end the rest.
const STRIDE_BITS: u32 = i8::BITS;

/// A site's base and then its links. It never straddles two cache lines.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(32))]
struct Record([u32; WORDS]);

pub struct Sparse {
    records: Vec<Record>,
    /// The most links at a site.
    degree: usize,
}

impl Sparse {
    /// `None` if some site does not fit in a record.
    pub fn new(network: &Network) -> Option<Self> {
        let mut sparse = Self { records: Vec::new(), degree: 0 };
        for (site, about) in (0..).zip(&network.sites) {
            let mut record = [0; WORDS];
            record[0] = about.base as u32;
            let links = network.quads(site).as_flattened().iter().filter(|link| link.stride != 0);
            for (word, link) in (1..).zip(links) {
                let stride = i8::try_from(link.stride).ok()?.cast_unsigned();
                *record.get_mut(word)? =
                    link.site.checked_mul(1 << STRIDE_BITS)? | u32::from(stride);
                sparse.degree = sparse.degree.max(word);
            }
            sparse.records.push(Record(record));
        }
        Some(sparse)
    }

    /// Room for [`fetch`](Self::fetch) to fill.
    #[inline(always)]
    pub fn blank_links(&self) -> Links {
        Links {
            bases: Row::default(),
            strides: Default::default(),
            far_ends: std::array::from_fn(|_| Indices::new(self.records.len())),
            degree: self.degree,
        }
    }

    /// Finds the links of each chain's site.
    #[inline(always)]
    pub fn fetch<S: Simd>(&self, simd: S, sites: &Indices<LANES>, links: &mut Links) {
        let mut records = Row([Record::zeroed(); LANES]);
        sites.fetch(&self.records, &mut records);
        for tile in tiles::<S, LANES>() {
            let columns = columns(simd, bytemuck::cast_slice(&*records), tile);
            store(columns[0].cast_signed(), &mut *links.bases, tile);
            for link in 0..WORDS - 1 {
                if link < self.degree {
                    let (column, unused) = (columns[1 + link], u32::BITS - STRIDE_BITS);
                    links.far_ends[link].set(tile, column >> STRIDE_BITS);
                    let strides = (column << unused).cast_signed() >> unused;
                    store(strides, &mut *links.strides[link], tile);
                }
            }
        }
    }
}

/// A vector for each word of a record, from the records of one `tile` of chains.
#[inline(always)]
fn columns<S: Simd>(simd: S, records: &[u32], tile: usize) -> [S::u32s; WORDS] {
    let mut vectors = [S::u32s::splat(simd, 0); WORDS];
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = load(simd, records, WORDS * tile + index);
    }
    // Dealing the words into two heaps, three times over, deals them into eight.
    for _ in 0..WORDS.ilog2() {
        let dealt = vectors;
        for (pair, &[low, high]) in dealt.as_chunks().0.iter().enumerate() {
            (vectors[pair], vectors[WORDS / 2 + pair]) = low.deinterleave(high);
        }
    }
    vectors
}

/// The records of one site in each chain, word by word. They do not depend on the spins, so they are
/// part of a move, which both copies of a pair can use.
#[derive(Clone)]
pub struct Links {
    bases: Row<i32, LANES>,
    strides: [Row<i32, LANES>; WORDS - 1],
    far_ends: [Indices<LANES>; WORDS - 1],
    /// How many of those are filled.
    degree: usize,
}

impl Links {
    /// The key of each chain's site. Neighbours that raise it are read from `raising`, and the others
    /// from `lowering`.
    #[inline(always)]
    pub fn keys<S: Simd>(&self, simd: S, raising: &[u32], lowering: &[u32]) -> Row<i32, LANES> {
        let (bits, mut keys) = (lane_bits(), self.bases);
        for (strides, far_ends) in self.strides.iter().zip(&self.far_ends[..self.degree]) {
            for tile in tiles::<S, LANES>() {
                let strides: S::i32s = load(simd, &**strides, tile);
                let mut words: S::u32s = far_ends.entries(simd, raising, tile);
                if !std::ptr::eq(raising, lowering) {
                    let lowers = (strides >> 31).cast_unsigned();
                    let others: S::u32s = far_ends.entries(simd, lowering, tile);
                    words = words & !lowers | others & lowers;
                }
                let is_plus = (words & bits.tile(simd, tile)).simd_ne(0).to_vector();
                let sums = load::<S, S::i32s>(simd, &*keys, tile) + (strides & is_plus);
                store(sums, &mut *keys, tile);
            }
        }
        keys
    }
}
