//! Compares 32 uniforms with 32 thresholds at once, one bit of each at a time.

use super::CERTAIN;
use super::source::Source;
use super::spins::{Spins, situation};
use super::word::Word;

/// The leading bits of a uniform that are drawn for every update.
pub const BITS: usize = 12;

/// The chains with `ups` + neighbours and, as `own` is 0, 1 or 2, a − spin, a + spin or either.
#[derive(Clone, Copy)]
struct Class {
    ups: u32,
    own: u32,
    threshold: u32,
}

/// Four classes. A bit of the threshold is set in the union of some of them, so the CPU builds all
/// sixteen unions and picks twelve. In the shader the thresholds are constants and this folds away.
struct Quartet {
    members: [u8; 4],
    picks: [u32; BITS],
}

/// The update rule, sorted into classes of chains that share a threshold.
pub struct Rule {
    classes: Vec<Class>,
    /// The classes that always become +.
    certain: Vec<[u8; 4]>,
    quartets: Vec<Quartet>,
}

/// The code of a class with no chains.
const NOBODY: u8 = 31;

impl Class {
    fn code(&self) -> u8 {
        (4 * self.ups + self.own) as u8
    }
}

/// The chains with each own spin, and with each number of + neighbours.
struct Masks<W> {
    spins: [W; 4],
    ups: [W; 8],
}

impl<W: Word> Masks<W> {
    /// From the binary digits of the number of + neighbours, which is at most 6.
    #[inline(always)]
    fn new(own: W, [ones, twos, fours]: [W; 3]) -> Self {
        let (zero, few, many) = (own.splat(0), !(twos | fours), fours & !twos);
        let middle = twos & !fours;
        let ups = [
            few & !ones,
            few & ones,
            middle & !ones,
            middle & ones,
            many & !ones,
            many & ones,
            fours & twos,
            zero,
        ];
        Self { spins: [!own, own, !zero, zero], ups }
    }

    /// The chains in a class.
    #[inline(always)]
    fn of(&self, code: u8) -> W {
        self.spins[usize::from(code & 3)] & self.ups[usize::from(code >> 2 & 7)]
    }
}

impl Rule {
    /// `odd` is 1 for sites with an odd number of absent neighbours.
    pub fn new(spins: &Spins, odd: u32) -> Self {
        let neighbours = 2 * spins.lattice.dim;
        let mut classes = Vec::new();
        for ups in 0..=neighbours as u32 - odd {
            let [minus, plus] = [0, 2].map(|own| spins.thresholds[situation(own, 2 * ups + odd)]);
            let split = if minus == plus { &[(2, plus)][..] } else { &[(0, minus), (1, plus)] };
            classes.extend(split.iter().map(|&(own, threshold)| Class { ups, own, threshold }));
        }
        classes.retain(|class| class.threshold != 0);
        let (certain, open): (Vec<Class>, Vec<_>) =
            classes.iter().partition(|class| class.threshold == CERTAIN);
        let codes = |members: &[Class]| {
            std::array::from_fn(|index| members.get(index).map_or(NOBODY, Class::code))
        };
        let quartet = |members: &[Class]| Quartet {
            members: codes(members),
            picks: std::array::from_fn(|bit| {
                members
                    .iter()
                    .rev()
                    .fold(0, |pick, class| pick << 1 | class.threshold >> (30 - bit) & 1)
            }),
        };
        let (certain, quartets) =
            (certain.chunks(4).map(codes).collect(), open.chunks(4).map(quartet).collect());
        Self { classes, certain, quartets }
    }

    /// The chains whose uniform is below their threshold, and those where 12 bits cannot tell.
    #[inline(always)]
    pub fn compare<W: Word>(&self, own: W, ups: [W; 3], random: &[W; BITS]) -> (W, W) {
        let (zero, masks) = (own.splat(0), Masks::new(own, ups));
        let mut below = zero;
        for &[a, b, c, d] in &self.certain {
            below = below | masks.of(a) | masks.of(b) | masks.of(c) | masks.of(d);
        }
        let (mut tied, mut planes) = (zero, [zero; BITS]);
        for Quartet { members, picks } in &self.quartets {
            let [a, b, c, d] = [
                masks.of(members[0]),
                masks.of(members[1]),
                masks.of(members[2]),
                masks.of(members[3]),
            ];
            let (ab, cd) = (a | b, c | d);
            let unions = [
                zero,
                a,
                b,
                ab,
                c,
                a | c,
                b | c,
                ab | c,
                d,
                a | d,
                b | d,
                ab | d,
                cd,
                a | cd,
                b | cd,
                ab | cd,
            ];
            tied = tied | unions[15];
            for (plane, &pick) in planes.iter_mut().zip(picks) {
                *plane = *plane | unions[pick as usize & 15];
            }
        }
        for (&plane, &drawn) in planes.iter().zip(random) {
            let decided = tied & (plane ^ drawn);
            below = below | (decided & plane);
            tied = tied ^ decided;
        }
        (below, tied)
    }

    pub fn shader(rules: &[Self; 2], source: Source) -> Source {
        let classes: Vec<_> = (0u32..)
            .zip(rules)
            .flat_map(|(odd, rule)| rule.classes.iter().map(move |class| (odd, class)))
            .collect();
        let column =
            |field: fn(&(u32, &Class)) -> u32| classes.iter().map(field).collect::<Vec<_>>();
        source
            .count("BITS", BITS)
            .count("CLASSES", classes.len())
            .constant("CLASS_ODD", &column(|entry| entry.0)[..])
            .constant("CLASS_UPS", &column(|entry| entry.1.ups)[..])
            .constant("CLASS_OWN", &column(|entry| entry.1.own)[..])
            .constant("CLASS_THRESHOLD", &column(|entry| entry.1.threshold)[..])
            .code(include_str!("../../shaders/sweep_rule.wgsl"))
    }
}
