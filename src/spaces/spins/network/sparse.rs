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

    /// The key of each chain's site. Neighbours that raise it are read from `raising`, and the others
    /// from `lowering`.
    #[inline(always)]
    pub fn keys<S: Simd>(
        &self,
        simd: S,
        raising: &[u32],
        lowering: &[u32],
        sites: &Indices<LANES>,
    ) -> Row<i32, LANES> {
        let (bits, columns) = (lane_bits(), self.columns(simd, sites));
        let mut keys = Row(bytemuck::cast(columns[0].0));
        let columns = &columns[1..=self.degree];
        let mut far_ends: [_; WORDS - 1] =
            std::array::from_fn(|_| Indices::<LANES>::new(raising.len()));
        for (links, far_ends) in columns.iter().zip(&mut far_ends) {
            for tile in tiles::<S, LANES>() {
                far_ends.set(tile, links.tile(simd, tile) >> STRIDE_BITS);
            }
        }
        for (links, far_ends) in columns.iter().zip(&far_ends) {
            for tile in tiles::<S, LANES>() {
                let unused = u32::BITS - STRIDE_BITS;
                let strides = (links.tile(simd, tile) << unused).cast_signed() >> unused;
                let mut words: S::u32s = far_ends.entries(simd, raising, tile);
                if !std::ptr::eq(raising, lowering) {
                    let lowers = (strides >> 31).cast_unsigned();
                    let others: S::u32s = far_ends.entries(simd, lowering, tile);
                    words = words & !lowers | others & lowers;
                }
                let is_plus = (words & bits.tile(simd, tile)).simd_ne(0).to_vector();
                store(
                    load::<S, S::i32s>(simd, &*keys, tile) + (strides & is_plus),
                    &mut *keys,
                    tile,
                );
            }
        }
        keys
    }

    /// The records of the chains' sites, as `[word][chain]`.
    #[inline(always)]
    fn columns<S: Simd>(&self, simd: S, sites: &Indices<LANES>) -> [Row<u32, LANES>; WORDS] {
        let mut records = Row([Record::zeroed(); LANES]);
        sites.fetch(&self.records, &mut records);
        let words: &[u32] = bytemuck::cast_slice(&*records);
        let mut columns = [Row::default(); WORDS];
        for tile in tiles::<S, LANES>() {
            let mut vectors = [S::u32s::splat(simd, 0); WORDS];
            for (index, vector) in vectors.iter_mut().enumerate() {
                *vector = load(simd, words, WORDS * tile + index);
            }
            // Dealing the words into two heaps, three times over, deals them into eight.
            for _ in 0..WORDS.ilog2() {
                let dealt = vectors;
                for (pair, &[low, high]) in dealt.as_chunks().0.iter().enumerate() {
                    (vectors[pair], vectors[WORDS / 2 + pair]) = low.deinterleave(high);
                }
            }
            for (column, &vector) in columns.iter_mut().zip(&vectors) {
                column.set_tile::<S>(tile, vector);
            }
        }
        columns
    }
}
