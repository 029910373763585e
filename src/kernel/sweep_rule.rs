//! Compares 32 uniforms with 32 thresholds at once, one bit of each at a time.
//!
//! The shader asks whether each uniform is below the threshold for +, with the thresholds as
//! constants. The CPU pays for each distinct threshold, so it asks the same of flips: a + spin flips
//! if the uniform's complement is below the threshold's. Without a field that halves their number.

use std::collections::BTreeMap;

use super::CERTAIN;
use super::source::Source;
use super::spins::{Spins, situation};
use super::word::{MAX_LANES, Word};

/// The leading bits of a uniform that are drawn for every update.
pub const BITS: usize = 12;

/// A word for every lane, all of its bits alike.
type Filled = [u32; MAX_LANES];

fn filled(bit: u32) -> Filled {
    [(bit & 1).wrapping_neg(); MAX_LANES]
}

/// The chains with some number of neighbours like their own spin, and perhaps one own spin only.
struct Class {
    /// The complements of that number's binary digits.
    digits: [Filled; 3],
    /// Whether − spins belong, and whether + spins do.
    spins: [Filled; 2],
}

/// The classes that flip below one threshold, and its leading bits.
struct Level {
    classes: Vec<Class>,
    bits: [Filled; BITS],
}

/// The update rule. Chains of no class always flip.
pub struct Rule(Vec<Level>);

/// The threshold below which a spin flips, from its bit and the number of its neighbours with the
/// same. `odd` is 1 if an odd number of neighbours is absent, and the last of those counts as −.
pub fn flip_threshold(spins: &Spins, own: u32, alike: u32, odd: u32) -> u32 {
    let ups = if own == 1 { alike } else { 2 * spins.lattice.dim as u32 - alike };
    let plus = spins.thresholds[situation(2 * own, 2 * ups + odd)];
    if own == 1 { CERTAIN - plus } else { plus }
}

impl Rule {
    pub fn new(spins: &Spins, odd: u32) -> Self {
        let mut levels = BTreeMap::<u32, Vec<Class>>::new();
        for alike in 0..=2 * spins.lattice.dim as u32 {
            let [minus, plus] = [0, 1].map(|own| flip_threshold(spins, own, alike, odd));
            let split = if minus == plus {
                &[(plus, [1, 1])][..]
            } else {
                &[(minus, [1, 0]), (plus, [0, 1])]
            };
            for &(threshold, spins) in split.iter().filter(|class| class.0 != CERTAIN) {
                let digits = [0, 1, 2].map(|digit| filled(!alike >> digit));
                levels
                    .entry(threshold)
                    .or_default()
                    .push(Class { digits, spins: spins.map(filled) });
            }
        }
        let level = |(threshold, classes): (u32, _)| Level {
            classes,
            bits: std::array::from_fn(|bit| filled(threshold >> (30 - bit))),
        };
        Self(levels.into_iter().map(level).collect())
    }

    /// The chains that flip, and those where 12 bits cannot tell. `alike` are the binary digits of
    /// the number of neighbours like the own spin.
    #[inline(always)]
    pub fn compare<W: Word>(&self, own: W, alike: [W; 3], random: &[W; BITS]) -> (W, W) {
        let zero = own.splat(0);
        let (mut tied, mut planes) = (zero, [zero; BITS]);
        for Level { classes, bits } in &self.0 {
            let mut chains = zero;
            for Class { digits: [ones, twos, fours], spins: [minus, plus] } in classes {
                let counted = (alike[0] ^ zero.load(ones, 0))
                    & (alike[1] ^ zero.load(twos, 0))
                    & (alike[2] ^ zero.load(fours, 0));
                chains = chains | counted & (own & zero.load(plus, 0) | !own & zero.load(minus, 0));
            }
            tied = tied | chains;
            for (plane, bit) in planes.iter_mut().zip(bits) {
                *plane = *plane | chains & zero.load(bit, 0);
            }
        }
        let mut flips = !tied;
        for (&plane, &drawn) in planes.iter().zip(random) {
            let decided = tied & (plane ^ drawn ^ own);
            flips = flips | (decided & plane);
            tied = tied ^ decided;
        }
        (flips, tied)
    }
}

/// The shader's classes: the chains with so many + neighbours and, as `own` is 0, 1 or 2, a − spin,
/// a + spin or either.
pub fn shader(spins: &Spins, source: Source) -> Source {
    let mut classes = Vec::new();
    for around in 0..=4 * spins.lattice.dim as u32 {
        let [minus, plus] = [0, 2].map(|own| spins.thresholds[situation(own, around)]);
        let split = if minus == plus { &[(2, plus)][..] } else { &[(0, minus), (1, plus)] };
        classes.extend(
            split
                .iter()
                .filter(|class| class.1 != 0)
                .map(|&(own, threshold)| [around % 2, around / 2, own, threshold]),
        );
    }
    let column = |field: usize| classes.iter().map(|class| class[field]).collect::<Vec<_>>();
    source
        .count("BITS", BITS)
        .count("CLASSES", classes.len())
        .constant("CLASS_ODD", &column(0)[..])
        .constant("CLASS_UPS", &column(1)[..])
        .constant("CLASS_OWN", &column(2)[..])
        .constant("CLASS_THRESHOLD", &column(3)[..])
        .code(include_str!("../../shaders/sweep_rule.wgsl"))
}
