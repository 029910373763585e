//! One 32-bit word or a SIMD vector of them, so that bit-sliced code is written once for both.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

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
    const LANES: usize;
    fn splat(self, value: u32) -> Self;
    /// The vector at position `index` of a slice of vectors.
    fn load(self, words: &[u32], index: usize) -> Self;
    fn store(self, words: &mut [u32], index: usize);
    /// Wrapping addition.
    fn plus(self, other: Self) -> Self;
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

/// The CPU's native vector.
#[derive(Clone, Copy)]
pub struct Wide<S: Simd>(S, S::u32s);

impl<S: Simd> Wide<S> {
    #[inline(always)]
    pub fn zero(simd: S) -> Self {
        Self(simd, S::u32s::splat(simd, 0))
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident($other:ident: $kind:ty) $operand:expr;)*) => {$(
        impl<S: Simd> $operator<$kind> for Wide<S> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, $other: $kind) -> Self {
                Self(self.0, self.1.$method($operand))
            }
        }
    )*};
}

lanewise! {
    BitAnd bitand(other: Wide<S>) other.1;
    BitOr bitor(other: Wide<S>) other.1;
    BitXor bitxor(other: Wide<S>) other.1;
    Shl shl(by: u32) by;
    Shr shr(by: u32) by;
}

impl<S: Simd> Not for Wide<S> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        self ^ self.splat(u32::MAX)
    }
}

impl<S: Simd> Word for Wide<S> {
    const LANES: usize = S::u32s::LEN;
    #[inline(always)]
    fn splat(self, value: u32) -> Self {
        Self(self.0, S::u32s::splat(self.0, value))
    }
    #[inline(always)]
    fn load(self, words: &[u32], index: usize) -> Self {
        Self(
            self.0,
            S::u32s::from_slice(self.0, &words[index * Self::LANES..(index + 1) * Self::LANES]),
        )
    }
    #[inline(always)]
    fn store(self, words: &mut [u32], index: usize) {
        self.1.store_slice(&mut words[index * Self::LANES..(index + 1) * Self::LANES]);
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
