//! The generator: xoshiro128++ streams (Blackman and Vigna 2019), seeded by Threefry4x32-20
//! (Salmon, Moraes, Dror and Shaw 2011). Neither needs the wide multiply that WGSL lacks.

use std::convert::Infallible;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};

use super::purpose::{Branch, Purpose};
use super::word::{Vector, Wide, Word, store};

pub const WGSL: &str = include_str!("../../shaders/kernel/random.wgsl");

/// Names a family of streams, one for each chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StreamKey {
    pub seed: u64,
    pub purpose: Purpose,
}

impl StreamKey {
    /// The streams of the user's own chains, from which the other keys of a run branch off.
    pub fn new(seed: u64) -> Self {
        Self { seed, purpose: Purpose::CHAINS }
    }

    /// An independent family, for a use that belongs with this one.
    pub fn child(self, branch: Branch) -> Self {
        let seed = self.seed.wrapping_add(branch.seed_offset());
        Self { seed, purpose: self.purpose.child(branch) }
    }

    /// An independent family for each stage of an annealing, counted from 1.
    pub fn at_stage(self, stage: u32) -> Self {
        Self { purpose: self.purpose.at_stage(stage), ..self }
    }

    /// Threefry's output for a chain. `domain` 0 seeds streams, and the others break a sweep's ties.
    #[inline(always)]
    pub fn hash(self, domain: u32, chain: u64, position: u64) -> [u32; 4] {
        let counter =
            [chain as u32, (chain >> 32) as u32, position as u32, (position >> 32) as u32];
        threefry(
            counter,
            [self.seed as u32, (self.seed >> 32) as u32, self.purpose.number(), domain],
        )
    }
}

#[inline(always)]
pub fn threefry(counter: [u32; 4], key: [u32; 4]) -> [u32; 4] {
    const PARITY: u32 = 0x1BD1_1BDA;
    const EARLY: [u32; 8] = [10, 26, 11, 21, 13, 27, 23, 5];
    const LATE: [u32; 8] = [6, 20, 17, 11, 25, 10, 18, 20];
    let [a, b, c, d] = key;
    let e = PARITY ^ a ^ b ^ c ^ d;
    let x = inject(counter, key, 0);
    let x = inject(four_rounds(x, EARLY), [b, c, d, e], 1);
    let x = inject(four_rounds(x, LATE), [c, d, e, a], 2);
    let x = inject(four_rounds(x, EARLY), [d, e, a, b], 3);
    let x = inject(four_rounds(x, LATE), [e, a, b, c], 4);
    inject(four_rounds(x, EARLY), key, 5)
}

#[inline(always)]
fn inject(x: [u32; 4], key: [u32; 4], count: u32) -> [u32; 4] {
    [x[0].plus(key[0]), x[1].plus(key[1]), x[2].plus(key[2]), x[3].plus(key[3]).plus(count)]
}

#[inline(always)]
fn four_rounds(x: [u32; 4], by: [u32; 8]) -> [u32; 4] {
    let x = round(round(x, by[0], by[1]), by[2], by[3]);
    round(round(x, by[4], by[5]), by[6], by[7])
}

/// Mixes two pairs of words, then exchanges their second members.
#[inline(always)]
fn round(x: [u32; 4], first: u32, second: u32) -> [u32; 4] {
    let (a, c) = (x[0].plus(x[1]), x[2].plus(x[3]));
    [a, x[3].rotated(second) ^ c, c, x[1].rotated(first) ^ a]
}

/// The next word of a xoshiro128++ stream, or of a vector of streams.
#[inline(always)]
pub(crate) fn next<W: Word>(stream: &mut [W; 4]) -> W {
    let [a, b, c, d] = *stream;
    let (ac, bd) = (a ^ c, b ^ d);
    *stream = [a ^ bd, b ^ ac, ac ^ (b << 9), bd.rotated(11)];
    a.plus(d).rotated(7).plus(a)
}

/// The top half of a product: `word` as a fraction of 2^32, scaled to `0..count`.
#[inline(always)]
pub fn scale(word: u32, count: u32) -> u32 {
    ((u64::from(word) * u64::from(count)) >> 32) as u32
}

/// [`scale`] in each lane. `Pairs` is the vector of as many bytes with 64-bit lanes.
#[inline(always)]
pub fn scale_lanes<S, V, Pairs>(words: V, count: u32) -> V
where
    S: Simd,
    V: Vector<S>,
    Pairs: SimdInt<S, Element = u64, ByteVector = V::ByteVector>,
{
    const LOW: u64 = u32::MAX as u64;
    let (pairs, count) = (words.bitcast::<Pairs>(), u64::from(count));
    (((pairs & LOW) * count) >> 32 | ((pairs >> 32) * count) & !LOW).bitcast()
}

/// A word as a uniform float in (0, 1].
#[inline(always)]
pub fn fraction(word: u32) -> f32 {
    ((word >> 1) as i32 as f32 + 0.5) * (1.0 / 2_147_483_648.0)
}

/// [`fraction`] in each lane.
#[inline(always)]
pub fn fractions<S: Simd>(words: u32x16<S>) -> f32x16<S> {
    ((words >> 1).cast_signed().to_float::<f32x16<S>>() + 0.5) * (1.0 / 2_147_483_648.0)
}

/// A number of equally likely choices, with the words to refuse so that [`scale`] has no bias
/// (Lemire 2019).
#[derive(Clone, Copy, Debug)]
pub struct Choices {
    pub count: u32,
    refused: u32,
}

impl Choices {
    pub fn new(count: u32) -> Self {
        Self { count, refused: count.wrapping_neg() % count }
    }

    #[inline(always)]
    fn refuses(self, word: u32) -> bool {
        word.wrapping_mul(self.count) < self.refused
    }
}

/// One chain's random stream. The WGSL functions of the same names give the same values.
///
/// It is also a [`rand::Rng`], for chains that run on the CPU alone.
#[derive(Clone, Debug)]
pub struct Stream(pub(crate) [u32; 4]);

impl Stream {
    pub(crate) fn new(key: StreamKey, chain: u64) -> Self {
        Self(key.hash(0, chain, 0))
    }

    /// The stream whose state is four random words.
    #[inline(always)]
    pub(crate) fn seeded(words: [u32; 4]) -> Self {
        Self(words)
    }

    /// 32 random bits.
    #[inline]
    pub fn word(&mut self) -> u32 {
        next(&mut self.0)
    }

    /// An exactly uniform integer in `0..count`; 0 if `count` is.
    #[inline]
    pub fn below(&mut self, count: u32) -> u32 {
        loop {
            let word = self.word();
            // The first test spares nearly every call a division.
            if word.wrapping_mul(count) >= count || !Choices::new(count).refuses(word) {
                return scale(word, count);
            }
        }
    }

    /// True with probability `threshold` / 2^31; see [`threshold`](crate::threshold).
    #[inline]
    pub fn chance(&mut self, threshold: u32) -> bool {
        self.word() >> 1 < threshold
    }

    /// A uniform number in (0, 1), with 52 random bits.
    pub(crate) fn fraction(&mut self) -> f64 {
        let bits = (u64::from(self.word()) << 20) | u64::from(self.word() >> 12);
        (bits as f64 + 0.5) / (1u64 << 52) as f64
    }

    /// A standard normal number.
    pub(crate) fn normal(&mut self) -> f64 {
        (-2.0 * libm::log(self.fraction())).sqrt()
            * libm::cos(std::f64::consts::TAU * self.fraction())
    }
}

impl rand::TryRng for Stream {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.word())
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        rand::rand_core::utils::next_u64_via_u32(self)
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u32())
    }
}

/// A vector of streams, held in registers.
pub struct Tile<S: Simd, V = <S as Simd>::u32s>([Wide<S, V>; 4]);

impl<S: Simd, V: Vector<S>> Tile<S, V> {
    #[inline(always)]
    pub fn word(&mut self) -> V {
        next(&mut self.0).1
    }

    /// Words that [`scale`] turns into exactly uniform choices.
    #[inline(always)]
    pub fn unbiased(&mut self, choices: Choices) -> V {
        let mut word = self.word();
        if choices.refused == 0 {
            return word;
        }
        loop {
            let refused = (word * choices.count).simd_lt(choices.refused);
            if !refused.any_true() {
                return word;
            }
            let mut again = Self(self.0);
            word = refused.select(again.word(), word);
            for (part, again) in self.0.iter_mut().zip(again.0) {
                part.1 = refused.select(again.1, part.1);
            }
        }
    }
}

/// The streams of `N` consecutive chains, laid out so that loops over them vectorise.
#[derive(Clone)]
#[repr(align(64))]
pub struct Streams<const N: usize>([[u32; N]; 4]);

impl<const N: usize> Streams<N> {
    #[inline(always)]
    pub fn new(key: StreamKey, first_chain: u64) -> Self {
        let mut streams = Self([[0; N]; 4]);
        for lane in 0..N {
            streams.set(lane, Stream(key.hash(0, first_chain.wrapping_add(lane as u64), 0)));
        }
        streams
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, stream: Stream) {
        let [a, b, c, d] = &mut self.0;
        [a[lane], b[lane], c[lane], d[lane]] = stream.0;
    }

    /// Takes back what some chains have drawn since the streams were as `before`.
    #[inline(always)]
    pub fn restore(&mut self, before: &Self, is_restored: impl Fn(usize) -> bool) {
        for (words, before) in self.0.iter_mut().zip(&before.0) {
            for lane in 0..N {
                words[lane] = if is_restored(lane) { before[lane] } else { words[lane] };
            }
        }
    }

    /// Lends one chain's stream.
    #[inline(always)]
    pub fn with<T>(&mut self, lane: usize, draw: impl FnOnce(&mut Stream) -> T) -> T {
        let [a, b, c, d] = &self.0;
        let mut stream = Stream([a[lane], b[lane], c[lane], d[lane]]);
        let drawn = draw(&mut stream);
        self.set(lane, stream);
        drawn
    }

    #[inline(always)]
    pub fn word(&mut self, lane: usize) -> u32 {
        self.with(
            lane,
            #[inline(always)]
            |stream| next(&mut stream.0),
        )
    }

    /// Lends the streams of the vector of chains at position `index`.
    #[inline(always)]
    pub fn with_tile<S: Simd, V: Vector<S>, T>(
        &mut self,
        simd: S,
        index: usize,
        draw: impl FnOnce(&mut Tile<S, V>) -> T,
    ) -> T {
        let mut tile = self.tile(simd, index);
        let drawn = draw(&mut tile);
        self.set_tile(index, &tile);
        drawn
    }

    /// A copy of the streams of the vector of chains at position `index`.
    #[inline(always)]
    pub fn tile<S: Simd, V: Vector<S>>(&self, simd: S, index: usize) -> Tile<S, V> {
        let (zero, [a, b, c, d]) = (Wide::zero(simd), &self.0);
        Tile([zero.load(a, index), zero.load(b, index), zero.load(c, index), zero.load(d, index)])
    }

    /// Puts back a [`tile`](Self::tile) that has been drawn from.
    #[inline(always)]
    pub fn set_tile<S: Simd, V: Vector<S>>(&mut self, index: usize, tile: &Tile<S, V>) {
        let ([first, second, third, fourth], [a, b, c, d]) = (tile.0, &mut self.0);
        first.store(a, index);
        second.store(b, index);
        third.store(c, index);
        fourth.store(d, index);
    }

    /// A 31-bit uniform for each chain, to compare with a threshold.
    #[inline(always)]
    pub fn uniforms(&mut self, uniforms: &mut [u32; N]) {
        for (lane, uniform) in uniforms.iter_mut().enumerate() {
            *uniform = self.word(lane) >> 1;
        }
    }

    /// A word for each chain that [`scale`] turns into an exactly uniform choice.
    #[inline(always)]
    pub fn unbiased<S: Simd>(&mut self, simd: S, choices: Choices, words: &mut [u32; N]) {
        for tile in 0..N / S::u32s::LEN {
            let word: S::u32s = self.with_tile(
                simd,
                tile,
                #[inline(always)]
                |streams| streams.unbiased(choices),
            );
            store(word, words, tile);
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};
    use rand::{Rng, SeedableRng};

    use super::*;

    /// The known answers published with Random123 (D. E. Shaw Research).
    #[test]
    fn threefry_gives_the_known_answers() {
        assert_eq!(threefry([0; 4], [0; 4]), [0x9c6ca96a, 0xe17eae66, 0xfc10ecd4, 0x5256a7d8]);
        assert_eq!(threefry([!0; 4], [!0; 4]), [0x2a881696, 0x57012287, 0xf6c7446e, 0xa16a6732]);
        let counter = [0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344];
        let key = [0xa4093822, 0x299f31d0, 0x082efa98, 0xec4e6c89];
        assert_eq!(threefry(counter, key), [0x59cd1dbb, 0xb8879579, 0x86b5d00c, 0xac8b6d84]);
    }

    #[test]
    fn streams_are_rands_xoshiro() {
        let key = StreamKey::new(7 << 40 | 3).child(Branch::Reference);
        let mut streams = Streams::<8>::new(key, u64::from(u32::MAX) - 3);
        for lane in 0..8 {
            let state = key.hash(0, u64::from(u32::MAX) - 3 + lane as u64, 0);
            let seed = bytemuck::cast(state.map(u32::to_le_bytes));
            let mut oracle = rand::rngs::Xoshiro128PlusPlus::from_seed(seed);
            assert!((0..1000).all(|_| streams.word(lane) == oracle.next_u32()));
        }
    }

    /// Without the refusals, multiples of three would come up half of the time.
    #[test]
    fn choices_are_unbiased() {
        let (key, count) = (StreamKey::new(1), 3 << 30);
        let (mut streams, mut alone) = (Streams::<16>::new(key, 0), Stream::new(key, 5));
        let mut multiples = 0;
        for _ in 0..30_000 {
            let mut words = [0; 16];
            dispatch!(Level::new(), simd => streams.unbiased(simd, Choices::new(count), &mut words));
            assert_eq!(scale(words[5], count), alone.below(count));
            multiples += i32::from(scale(words[0], count).is_multiple_of(3));
        }
        assert!((multiples - 10_000).abs() < 400, "{multiples}");
    }
}
