//! The generator: xoshiro128++ streams (Blackman and Vigna 2019), seeded by Threefry4x32-20
//! (Salmon, Moraes, Dror and Shaw 2011). Neither needs the wide multiply that WGSL lacks.

use std::convert::Infallible;

use fearless_simd::Simd;

use super::word::{Wide, Word};

pub const WGSL: &str = include_str!("../../shaders/random.wgsl");

/// Names a family of streams, one for each chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Key {
    pub seed: u64,
    /// Keeps the streams of a run's parts apart. The user's own chains have purpose 0.
    pub purpose: u32,
}

impl Key {
    /// A family for some other use that belongs with this one. Uses are numbered from 1 to 63, and
    /// nest five deep.
    pub fn child(self, usage: u32) -> Self {
        debug_assert!((1..64).contains(&usage) && self.purpose < 1 << 26);
        Self { purpose: self.purpose << 6 | usage, ..self }
    }

    /// Threefry's output for a chain. `domain` 0 seeds streams, and the others break a sweep's ties.
    #[inline(always)]
    pub fn hash(self, domain: u32, chain: u64, position: u64) -> [u32; 4] {
        let counter =
            [chain as u32, (chain >> 32) as u32, position as u32, (position >> 32) as u32];
        threefry(counter, [self.seed as u32, (self.seed >> 32) as u32, self.purpose, domain])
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
pub(super) fn next<W: Word>(stream: &mut [W; 4]) -> W {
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

/// [`scale`] for a count under 2^16, in 32-bit products, which vectorise better.
#[inline(always)]
pub fn scale_small(word: u32, count: u32) -> u32 {
    ((word >> 16) * count + (((word & 0xffff) * count) >> 16)) >> 16
}

/// A word as a uniform float in (0, 1].
#[inline(always)]
pub fn fraction(word: u32) -> f32 {
    ((word >> 1) as i32 as f32 + 0.5) * (1.0 / 2_147_483_648.0)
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

    #[inline(always)]
    fn refuses_any(self, words: &[u32]) -> bool {
        let mut least = u32::MAX;
        for word in words {
            least = least.min(word.wrapping_mul(self.count));
        }
        least < self.refused
    }
}

/// One chain's random stream. The WGSL functions of the same names give the same values.
///
/// It is also a [`rand::Rng`], for chains that run on the CPU alone.
#[derive(Clone, Debug)]
pub struct Stream(pub(super) [u32; 4]);

impl Stream {
    pub(crate) fn new(key: Key, chain: u64) -> Self {
        Self(key.hash(0, chain, 0))
    }

    /// The stream whose state is four random words.
    #[inline(always)]
    pub(super) fn seeded(words: [u32; 4]) -> Self {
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

/// The streams of `N` consecutive chains, laid out so that loops over them vectorise.
#[repr(align(64))]
pub struct Streams<const N: usize>([[u32; N]; 4]);

impl<const N: usize> Streams<N> {
    #[inline(always)]
    pub fn new(key: Key, first_chain: u64) -> Self {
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

    /// The next words of every stream, a row at a time. Each vector of streams stays in registers
    /// throughout, which halves the cost of a word.
    #[inline(always)]
    pub fn fill<S: Simd>(&mut self, simd: S, rows: &mut [[u32; N]]) {
        let (zero, [a, b, c, d]) = (Wide::zero(simd), &mut self.0);
        for index in 0..N / Wide::<S>::LANES {
            let mut stream = [
                zero.load(a, index),
                zero.load(b, index),
                zero.load(c, index),
                zero.load(d, index),
            ];
            for row in &mut *rows {
                next(&mut stream).store(row, index);
            }
            for (part, words) in stream.into_iter().zip([&mut *a, &mut *b, &mut *c, &mut *d]) {
                part.store(words, index);
            }
        }
    }

    /// For each of some moves, what [`Streams::unbiased`] would give and then a word.
    #[inline(always)]
    pub fn fill_moves<S: Simd>(&mut self, simd: S, choices: Choices, moves: &mut [[[u32; N]; 2]]) {
        self.fill(simd, moves.as_flattened_mut());
        for first in 0..if choices.refused == 0 { 0 } else { moves.len() } {
            if choices.refuses_any(&moves[first][0]) {
                self.drop_refused(choices, moves[first..].as_flattened_mut());
            }
        }
    }

    /// Takes refused words out of the first row, and moves the later ones of their lanes up.
    #[cold]
    fn drop_refused(&mut self, choices: Choices, rows: &mut [[u32; N]]) {
        for lane in 0..N {
            while choices.refuses(rows[0][lane]) {
                (1..rows.len()).for_each(|row| rows[row - 1][lane] = rows[row][lane]);
                rows[rows.len() - 1][lane] = self.word(lane);
            }
        }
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
    pub fn unbiased(&mut self, choices: Choices, words: &mut [u32; N]) {
        for (lane, word) in words.iter_mut().enumerate() {
            *word = self.word(lane);
        }
        if choices.refused != 0 && choices.refuses_any(words) {
            self.drop_refused(choices, std::slice::from_mut(words));
        }
    }
}

#[cfg(test)]
mod tests {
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
        let key = Key { seed: 7 << 40 | 3, purpose: 2 };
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
        let (key, count) = (Key { seed: 1, purpose: 0 }, 3 << 30);
        let (mut streams, mut alone) = (Streams::<8>::new(key, 0), Stream::new(key, 5));
        let mut multiples = 0;
        for _ in 0..30_000 {
            let mut words = [0; 8];
            streams.unbiased(Choices::new(count), &mut words);
            assert_eq!(scale(words[5], count), alone.below(count));
            multiples += i32::from(scale(words[0], count).is_multiple_of(3));
        }
        let mut moves = [[[0; 8]; 2]; 50];
        fearless_simd::dispatch!(fearless_simd::Level::baseline(), simd => streams.fill_moves(simd, Choices::new(count), &mut moves));
        assert!(
            moves.iter().all(|[pick, word]| (scale(pick[5], count), word[5])
                == (alone.below(count), alone.word()))
        );
        assert!((multiples - 10_000).abs() < 400, "{multiples}");
    }
}
