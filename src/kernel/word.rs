//! One 32-bit word or a SIMD vector of them, so that bit-sliced code is written once for both.

use std::ops::{BitAnd, BitOr, BitXor, Deref, DerefMut, Not, Shl, Shr};

use fearless_simd::prelude::*;

/// The most lanes in any [`Word`].
pub const MAX_LANES: usize = 16;

/// Lanes of 32 bits. Constructors take `self` because it carries the proof of the SIMD level.
pub trait Word:
    Copy
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    /// The number of 32-bit lanes.
    const LANES: usize;
    /// `value` in every lane.
    fn splat(self, value: u32) -> Self;
    /// The vector at position `index` of a slice of vectors.
    fn load(self, words: &[u32], index: usize) -> Self;
    /// Writes the vector where [`load`](Self::load) would read it.
    fn store(self, words: &mut [u32], index: usize);
    /// Wrapping addition.
    fn plus(self, other: Self) -> Self;
    /// The number of ones in each lane.
    fn ones(self) -> Self;
    /// A bit for each lane that is not zero.
    fn occupied(self) -> u32;

    #[inline(always)]
    fn rotated(self, by: u32) -> Self {
        (self << by) | (self >> (32 - by))
    }

    #[inline(always)]
    fn lanes(self) -> [u32; MAX_LANES] {
        let mut lanes = [0; MAX_LANES];
        self.store(&mut lanes, 0);
        lanes
    }
}

impl Word for u32 {
    const LANES: usize = 1;
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        value
    }
    #[inline(always)]
    fn load(self, words: &[u32], index: usize) -> Self {
        words[index]
    }
    #[inline(always)]
    fn store(self, words: &mut [u32], index: usize) {
        words[index] = self;
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        self.wrapping_add(other)
    }
    #[inline(always)]
    fn ones(self) -> Self {
        self.count_ones()
    }
    #[inline(always)]
    fn occupied(self) -> u32 {
        u32::from(self != 0)
    }
}

/// A vector of words.
pub trait Vector<S: Simd>: SimdInt<S, Element = u32, Unsigned = Self> {}

impl<S: Simd, V: SimdInt<S, Element = u32, Unsigned = V>> Vector<S> for V {}

/// A [`Vector`] as a [`Word`], by default the CPU's native one.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd, V = <S as Simd>::u32s>(S, pub V);

impl<S: Simd, V: Vector<S>> Wide<S, V> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(simd, V::splat(simd, 0))
    }
}

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn native(simd: S) -> Self {
        Self::zero(simd)
    }

    /// All ones in the lanes whose bits are set in `lanes`, and zeros in the others.
    #[inline(always)]
    pub fn marking(self, lanes: u16) -> Self {
        Self(self.0, S::mask32s::from_bitmask(self.0, lanes.into()).to_vector().cast_unsigned())
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident($other:ident: $kind:ty) $operand:expr;)*) => {$(
        impl<S: Simd, V: Vector<S>> $operator<$kind> for Wide<S, V> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $other: $kind) -> Self {
                Self(self.0, self.1.$method($operand))
            }
        }
    )*};
}

lanewise! {
    BitAnd bitand(other: Wide<S, V>) other.1;
    BitOr bitor(other: Wide<S, V>) other.1;
    BitXor bitxor(other: Wide<S, V>) other.1;
    Shl shl(by: u32) by;
    Shr shr(by: u32) by;
}

impl<S: Simd, V: Vector<S>> Not for Wide<S, V> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ self.splat(u32::MAX)
    }
}

impl<S: Simd, V: Vector<S>> Word for Wide<S, V> {
    const LANES: usize = V::LEN;
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        Self(self.0, V::splat(self.0, value))
    }
    #[inline(always)]
    fn load(self, words: &[u32], index: usize) -> Self {
        Self(self.0, load(self.0, words, index))
    }
    #[inline(always)]
    fn store(self, words: &mut [u32], index: usize) {
        store(self.1, words, index);
    }
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self(self.0, self.1 + other.1)
    }
    #[inline(always)]
    fn ones(self) -> Self {
        Self(self.0, self.1.count_ones())
    }
    #[inline(always)]
    fn occupied(self) -> u32 {
        self.1.simd_ne(self.splat(0).1).to_bitmask() as u32
    }
}

/// The vector at position `index` of a slice of vectors.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], index: usize) -> V {
    V::from_slice(simd, &values[index * V::LEN..(index + 1) * V::LEN])
}

/// The inverse of [`load`].
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], index: usize) {
    vector.store_slice(&mut values[index * V::LEN..(index + 1) * V::LEN]);
}

/// The places of a word's ones, the lowest first.
#[inline(always)]
pub fn set_bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// For each bit, how many of the words have it.
#[inline(always)]
pub fn ones_by_bit<S: Simd>(simd: S, words: &[u32]) -> [u32; 32] {
    let mut ones = [0; 32];
    // Each byte of a lane counts one of its own bits, so it has to be emptied before it overflows.
    for run in words.chunks(S::u32s::LEN * usize::from(u8::MAX)) {
        let (vectors, mut padded) = (run.chunks_exact(S::u32s::LEN), [0; MAX_LANES]);
        padded[..vectors.remainder().len()].copy_from_slice(vectors.remainder());
        let mut counts = [S::u32s::splat(simd, 0); 8];
        for vector in vectors.chain([&padded[..S::u32s::LEN]]) {
            let vector = S::u32s::from_slice(simd, vector);
            for (bit, counts) in (0..).zip(&mut counts) {
                *counts += vector >> bit & 0x0101_0101;
            }
        }
        for (bit, ones) in ones.iter_mut().enumerate() {
            *ones += (counts[bit % 8] >> (bit as u32 / 8 * 8) & 0xFF).reduce_sum();
        }
    }
    ones
}

/// Words that begin at a cache line, so that no vector of them straddles two.
pub struct Aligned {
    words: Vec<u32>,
    skipped: usize,
}

impl Aligned {
    pub fn zeros(len: usize) -> Self {
        let mut words = vec![0; len + MAX_LANES];
        let skipped = words.as_ptr().align_offset(4 * MAX_LANES) % MAX_LANES;
        words.truncate(skipped + len);
        Self { words, skipped }
    }
}

impl Deref for Aligned {
    type Target = [u32];
    fn deref(&self) -> &[u32] {
        &self.words[self.skipped..]
    }
}

impl DerefMut for Aligned {
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.words[self.skipped..]
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::backend::cpu::simd_levels;

    #[test]
    fn ones_are_counted_past_what_a_byte_holds() {
        let full = MAX_LANES * usize::from(u8::MAX);
        for len in [0, 1, MAX_LANES + 3, full - 1, full, full + 1, 3 * full + 5] {
            let scattered = (0..len as u32).map(|at| at.wrapping_mul(0x9E37_79B9)).collect();
            for words in [vec![u32::MAX; len], scattered] {
                let ones = |bit| words.iter().map(|word| word >> bit & 1).sum();
                let expected: [u32; 32] = std::array::from_fn(ones);
                for (name, level) in simd_levels() {
                    let counted = dispatch!(level, simd => ones_by_bit(simd, &words));
                    assert_eq!(counted, expected, "{len} words with {name}");
                }
            }
        }
    }
}
