//! Compares 32 uniforms with 32 thresholds at once, one bit of each at a time.
//!
//! The shader asks whether each uniform is below the threshold for +. The CPU pays for each distinct
//! threshold, so it asks the same of flips: a + spin flips if the uniform's complement is below the
//! threshold's. Without a field that halves their number.
//!
//! # An example
//!
//! Take Metropolis on a plane at β = 0.4, with no field. A site flips for certain unless 3 or 4 of
//! its neighbours are like it, and then with chance e^(−4β) or e^(−8β). Write the 12 leading bits of
//! each chance and then a 1 for "may not flip", or all zeros for a certain flip:
//!
//! ```text
//! alike   bits                 change from the row above
//! 0..2    0000 0000 0000 0
//! 3       0011 0011 1010 1     0011 0011 1010 1
//! 4       0000 1010 0110 1     0011 1001 1100 0
//! ```
//!
//! The 32 chains of a word are in different rows, and the comparison needs their bits column by
//! column. A *plane* is the word that holds one column's bit for each chain. Let A₃ and A₄, the
//! *terms*, be the words of the chains with at least 3 and at least 4 neighbours alike. A row is the
//! XOR of the changes down to it, so a plane is the XOR of the terms whose change has a 1 in its
//! column. From the left the planes are 0, 0, A₃ ⊕ A₄, A₃ ⊕ A₄, A₄, 0, A₃, and so on.
//!
//! Which terms a plane has does not depend on the spins, so [`SlicedRule::new`] finds that once. An
//! update makes all 8 sums of three terms, and each plane is then a look-up. A field gives + spins
//! rows of their own, and so more terms, which are taken three at a time.

use crate::kernel::CERTAIN;
use crate::kernel::source::ShaderText;
use crate::kernel::word::Word;

/// The leading bits of a uniform that are drawn for every update.
pub const BITS: usize = 12;
/// The most links at a site.
pub const MAX_DEGREE: usize = 6;
/// With no more kinds of site than this, the shader has their thresholds as constants.
const CONSTANT_KINDS: usize = 2;

/// A site becomes + if its uniform is below the entry at its own bit and the number of its links
/// that favour +.
pub type Thresholds = [[u32; 8]; 2];

/// A word for each leading bit of the chains' thresholds, and one of the chains that may not flip.
const PLANES: usize = BITS + 1;
/// Entry k is the chains with at least k links that favour their own spin, and entry
/// [`PLUS_TERMS`] + k the + spins among those.
type Terms<W> = [W; TERMS];
const PLUS_TERMS: usize = 8;
/// This and [`SUMS`] are powers of two, so that a remainder cheaply takes the place of a bounds check.
const TERMS: usize = 2 * PLUS_TERMS;
/// The sums of three terms, the empty one included.
const TRIPLE_SUMS: usize = 8;
/// Room for one triple's sums, followed by the planes of a rule that has several triples.
const SUMS: usize = (TRIPLE_SUMS + PLANES).next_power_of_two();

/// Each plane is a sum of [`Terms`] modulo 2. Three terms have few enough sums to make them all.
#[derive(Clone, Copy, Default)]
struct Triple {
    terms: [u8; 3],
    /// Which of them each plane has, as bits. As bytes these would be kept in a vector register,
    /// from which they are slow to take.
    sums: [usize; PLANES],
}

/// How one kind of site decides.
pub struct SlicedRule {
    pub thresholds: Thresholds,
    first: Triple,
    others: Vec<Triple>,
    /// Whether it has one triple, and that treats + and − spins alike.
    is_plain: bool,
}

/// Room for one update's sums and planes.
#[derive(Clone, Copy)]
pub struct Workspace<W> {
    terms: Terms<W>,
    sums: [W; SUMS],
}

impl<W: Word> Workspace<W> {
    #[inline(always)]
    pub fn new(zero: W) -> Self {
        let mut terms = [zero; TERMS];
        terms[0] = !zero;
        Self { terms, sums: [zero; SUMS] }
    }

    /// Counts the links that favour a site's own spin, given for each the chains where it does.
    #[inline(always)]
    pub fn count(&mut self, own: W, alike: &[W; MAX_DEGREE], degree: usize) {
        let mut at_least = [own.splat(0); MAX_DEGREE + 1];
        at_least[0] = own.splat(u32::MAX);
        for (link, &alike) in alike.iter().enumerate() {
            if link == 4 && degree == 4 {
                break;
            }
            for count in (0..=link).rev() {
                at_least[count + 1] = at_least[count + 1] | at_least[count] & alike;
            }
        }
        self.terms[1..=4].copy_from_slice(&at_least[1..=4]);
        if degree > 4 {
            self.terms[5..=MAX_DEGREE].copy_from_slice(&at_least[5..]);
        }
    }

    /// The binary digits of what [`count`](Self::count) found, the lowest first.
    #[inline(always)]
    pub fn alike_digits(&self) -> [W; 3] {
        let at_least = &self.terms;
        let twos = at_least[2] ^ at_least[4] ^ at_least[6];
        [at_least[1] ^ at_least[3] ^ at_least[5] ^ twos, twos, at_least[4]]
    }

    /// The sum at `index`, as [`SlicedRule::planes`] gave it.
    #[inline(always)]
    pub fn plane(&self, index: usize) -> W {
        self.sums[index % SUMS]
    }

    /// Makes every sum of a triple's terms, each added to `origin`.
    #[inline(always)]
    fn add_up(&mut self, triple: &Triple, origin: W) {
        let term = |index: usize| usize::from(triple.terms[index]) % TERMS;
        let (a, b, c) = (self.terms[term(0)], self.terms[term(1)], self.terms[term(2)]);
        let low = [origin, origin ^ a, origin ^ b, origin ^ a ^ b];
        for (index, &sum) in low.iter().enumerate() {
            (self.sums[index], self.sums[index + 4]) = (sum, sum ^ c);
        }
    }
}

impl SlicedRule {
    /// The rule for sites of `degree` links, of which `idle` lead back to the site and count for
    /// nothing. `plus` gives the threshold from the own bit and how many of the others favour +.
    pub fn new(degree: usize, idle: usize, plus: impl Fn(usize, usize) -> u32) -> Self {
        let thresholds: Thresholds = [0, 1].map(|own| {
            std::array::from_fn(|ups| plus(own, ups.saturating_sub(own * idle).min(degree - idle)))
        });
        // A row of the example's table, and then its change from the row above.
        let planes = |own: usize, alike: usize| {
            let flip = [thresholds[0][degree - alike], CERTAIN - thresholds[1][alike]][own];
            if flip == CERTAIN { 0 } else { flip >> (30 - BITS) | 1 }
        };
        let change = |own, alike: usize| {
            planes(own, alike) ^ alike.checked_sub(1).map_or(0, |fewer| planes(own, fewer))
        };
        let terms = (0..=degree).flat_map(|alike| {
            [(alike, change(0, alike)), (PLUS_TERMS + alike, change(0, alike) ^ change(1, alike))]
        });
        let terms: Vec<_> = terms.filter(|term| term.1 != 0).collect();
        let mut triples = terms.chunks(3).map(|terms| {
            let mut triple = Triple::default();
            for (index, &(term, planes)) in terms.iter().enumerate() {
                triple.terms[index] = term as u8;
                for (plane, sum) in triple.sums.iter_mut().enumerate() {
                    *sum |= ((planes >> (BITS - plane) & 1) as usize) << index;
                }
            }
            triple
        });
        let is_plain = terms.len() <= 3 && terms.iter().all(|&(term, _)| term < PLUS_TERMS);
        let first = triples.next().unwrap_or_default();
        Self { thresholds, first, others: triples.collect(), is_plain }
    }

    /// Finds each plane plus the own spins, and says where in the workspace they are. A uniform's
    /// first bit that differs from these decides the spin.
    #[inline(always)]
    pub fn planes<W: Word>(&self, own: W, room: &mut Workspace<W>) -> &[usize; PLANES] {
        /// The places after a triple's sums.
        const GATHERED: [usize; PLANES] = [8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20];
        if self.is_plain {
            room.add_up(&self.first, own);
            return &self.first.sums;
        }
        for alike in 0..=MAX_DEGREE {
            room.terms[PLUS_TERMS + alike] = room.terms[alike] & own;
        }
        let mut planes = [own; PLANES];
        for triple in std::iter::once(&self.first).chain(&self.others) {
            room.add_up(triple, own.splat(0));
            for (plane, &sum) in planes.iter_mut().zip(&triple.sums) {
                *plane = *plane ^ room.plane(sum);
            }
        }
        room.sums[TRIPLE_SUMS..TRIPLE_SUMS + PLANES].copy_from_slice(&planes);
        &GATHERED
    }
}

/// The shader's classes: the chains at one kind of site with so many links that favour + and, as `own`
/// is 0, 1 or 2, a − spin, a + spin or either.
pub fn shader(
    kinds: &[Thresholds],
    degree: usize,
    source: ShaderText,
    tables: &mut Vec<u32>,
) -> ShaderText {
    let is_tabled = kinds.len() > CONSTANT_KINDS;
    let mut classes = Vec::new();
    for (kind, thresholds) in (0..).zip(&kinds[..if is_tabled { 1 } else { kinds.len() }]) {
        let covered = if is_tabled { kinds } else { std::slice::from_ref(thresholds) };
        for ups in 0..=degree {
            let heeds_own = covered.iter().any(|[minus, plus]| minus[ups] != plus[ups]);
            for own in if heeds_own { 0..2 } else { 2..3 } {
                if covered.iter().any(|thresholds| thresholds[own % 2][ups] != 0) {
                    classes.push([kind, ups as u32, own as u32, thresholds[own % 2][ups]]);
                }
            }
        }
    }
    let column = |field: usize| classes.iter().map(|class| class[field]).collect::<Vec<_>>();
    let source = source
        .count("BITS", BITS)
        .count("CLASSES", classes.len())
        .constant("TABLED", &is_tabled)
        .count("KINDS_AT", tables.len())
        .constant("CLASS_KIND", &column(0)[..])
        .constant("CLASS_UPS", &column(1)[..])
        .constant("CLASS_OWN", &column(2)[..])
        .constant("CLASS_THRESHOLD", &column(3)[..])
        .code(include_str!("../../../../shaders/spins/sweep/rule.wgsl"));
    tables.extend(kinds.as_flattened().as_flattened());
    source
}
