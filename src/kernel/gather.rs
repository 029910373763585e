//! Table look-ups for a row of lanes, without a bounds check for each.
//!
//! Those checks cost the path, deck and ising kernels about a tenth of their time, which is the
//! reason for the crate's only `unsafe`.

use std::ops::Deref;

use fearless_simd::prelude::*;

use super::lanes::Row;
use super::word::{Vector, store};

/// Replaces each index by the table's entry there. Panics if any is out of range.
#[inline(always)]
#[expect(unsafe_code)]
pub fn look_up<T: Copy + Into<u32>, const N: usize>(table: &[T], indices: &mut [u32; N]) {
    let mut greatest = 0;
    for &index in &*indices {
        greatest = greatest.max(index);
    }
    assert!((greatest as usize) < table.len());
    for index in indices {
        // SAFETY: no index is above `greatest`, and each is read before it is overwritten.
        *index = unsafe { *table.get_unchecked(*index as usize) }.into();
    }
}

/// An index for each lane, none above `last`. Reading them singly from memory is quicker than taking
/// a vector apart, so a kernel sets them in one pass over its tiles and uses them in the next.
#[derive(Clone)]
pub struct Indices<const N: usize> {
    indices: Row<u32, N>,
    last: u32,
}

impl<const N: usize> Indices<N> {
    /// For a table of `len` entries.
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        Self { indices: Row::default(), last: len as u32 - 1 }
    }

    #[inline(always)]
    pub fn set<S: Simd>(&mut self, tile: usize, indices: impl Vector<S>) {
        store(indices.min(self.last), &mut *self.indices, tile);
    }

    /// The table's entries at one tile's indices.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn entries<S: Simd, V: SimdBase<S>>(
        &self,
        simd: S,
        table: &[V::Element],
        tile: usize,
    ) -> V {
        let table = &table[..=self.last as usize];
        let indices = &self.indices[tile * V::LEN..][..V::LEN];
        V::from_fn(
            simd,
            #[inline(always)]
            |lane| {
                // SAFETY: only `set` writes an index, and it writes none above `last`.
                unsafe { *table.get_unchecked(indices[lane] as usize) }
            },
        )
    }

    /// Copies out the table's entry at each index.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn fetch<T: Copy>(&self, table: &[T], entries: &mut [T; N]) {
        let table = &table[..=self.last as usize];
        for (&index, entry) in self.iter().zip(entries) {
            // SAFETY: no index is above `last`.
            *entry = unsafe { *table.get_unchecked(index as usize) };
        }
    }

    /// Inverts some bits of the entry at each index, one lane after another.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn toggle(&self, table: &mut [u32], bits: &[u32; N]) {
        let table = &mut table[..=self.last as usize];
        for (&index, bits) in self.iter().zip(bits) {
            // SAFETY: no index is above `last`.
            *unsafe { table.get_unchecked_mut(index as usize) } ^= bits;
        }
    }

    /// The four bytes that begin at each index of the first tile.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn words<S: Simd>(&self, simd: S, bytes: &[u8]) -> S::u32s {
        let bytes = &bytes[..self.last as usize + 4];
        S::u32s::from_fn(
            simd,
            #[inline(always)]
            |lane| {
                // SAFETY: `bytes` has four at the greatest index.
                u32::from_le_bytes(unsafe {
                    bytes.as_ptr().add(self[lane] as usize).cast::<[u8; 4]>().read()
                })
            },
        )
    }

    /// Writes each lane's low byte at its index in each of the first `tiles`.
    #[inline(always)]
    #[expect(unsafe_code)]
    pub fn scatter<S: Simd>(&self, bytes: &mut [u8], tiles: usize, values: S::u32s) {
        let bytes = &mut bytes[..=self.last as usize];
        for lane in 0..S::u32s::LEN {
            for tile in 0..tiles {
                let index = self[tile * S::u32s::LEN + lane] as usize;
                // SAFETY: no index is above `last`.
                *unsafe { bytes.get_unchecked_mut(index) } = values[lane] as u8;
            }
        }
    }
}

impl<const N: usize> Deref for Indices<N> {
    type Target = Row<u32, N>;
    #[inline(always)]
    fn deref(&self) -> &Row<u32, N> {
        &self.indices
    }
}
