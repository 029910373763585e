//! What can be read from a permutation of `0..n`: distances, cycles, and its number in a list.

use crate::kernel::source::ShaderText;

/// A distance between permutations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metric {
    /// The fewest swaps.
    Cayley,
    /// Σ |σ(i) − i|.
    Footrule,
    /// Σ (σ(i) − i)².
    Spearman,
    /// The pairs out of order.
    Kendall,
    /// The items out of place.
    Hamming,
}

/// The most items in a permutation.
pub const MAX_ITEMS: usize = 1024;

/// A set of items, a bit for each.
type Set = [u64; MAX_ITEMS / 64];

impl Metric {
    /// The most that one swap changes the distance.
    pub fn reach(self, items: usize) -> usize {
        match self {
            Self::Cayley => 1,
            Self::Footrule | Self::Kendall => 2 * items,
            Self::Spearman => 2 * items * items,
            Self::Hamming => 2,
        }
    }

    /// What an item at a position adds to a metric that is a sum over positions.
    #[inline(always)]
    pub fn term(self, position: u32, item: u32) -> i32 {
        let gap = item as i32 - position as i32;
        match self {
            Self::Footrule => gap.abs(),
            Self::Spearman => gap * gap,
            _ => i32::from(gap != 0),
        }
    }

    /// The distance from the identity.
    pub fn distance(self, items: &[u32]) -> u32 {
        let mut distance = 0;
        match self {
            Self::Cayley => each_cycle(items, |length| distance += length - 1),
            Self::Kendall => {
                let mut seen = Set::default();
                for &item in items {
                    let later = &mut seen[item as usize / 64..items.len().div_ceil(64)];
                    distance += (later[0] >> (item % 64)).count_ones();
                    distance += later[1..].iter().map(|word| word.count_ones()).sum::<u32>();
                    later[0] |= 1 << (item % 64);
                }
            }
            _ => (0..).zip(items).for_each(|(at, &item)| distance += self.term(at, item) as u32),
        }
        distance
    }
}

/// Hands `visit` the length of each cycle.
fn each_cycle(items: &[u32], mut visit: impl FnMut(u32)) {
    let mut seen = Set::default();
    for word in 0..items.len().div_ceil(64) {
        loop {
            let first = 64 * word + seen[word].trailing_ones() as usize;
            if first >= items.len().min(64 * word + 64) {
                break;
            }
            let (mut at, mut length) = (first, 0);
            while length == 0 || at != first {
                seen[at / 64] |= 1 << (at % 64);
                (at, length) = (items[at] as usize, length + 1);
            }
            visit(length);
        }
    }
}

pub fn inverse(items: &[u32]) -> Vec<u32> {
    let mut positions = vec![0; items.len()];
    (0..).zip(items).for_each(|(position, &item)| positions[item as usize] = position);
    positions
}

/// A permutation's place in lexicographic order. It has at most 12 items.
pub fn rank(items: &[u32]) -> u32 {
    let (mut rank, mut unused) = (0, u32::MAX);
    for (left, &item) in (1..=items.len() as u32).rev().zip(items) {
        rank = rank * left + (unused & ((1 << item) - 1)).count_ones();
        unused ^= 1 << item;
    }
    rank
}

/// The inverse of [`rank`].
pub fn unrank(mut rank: u32, items: &mut [u32]) {
    for (left, position) in (1..).zip((0..items.len()).rev()) {
        let item = rank % left;
        rank /= left;
        items[position] = item;
        items[position + 1..].iter_mut().for_each(|later| *later += u32::from(*later >= item));
    }
}

/// The partitions of an integer, with the longest part first, numbered in lexicographic order.
#[derive(Clone)]
pub struct Partitions {
    pub total: u32,
    /// At `m * (total + 1) + k`, the partitions of m with no part above k.
    counts: Vec<u32>,
}

impl Partitions {
    /// The largest total. It has 1,741,630 partitions.
    pub const MAX_TOTAL: usize = 64;

    pub fn new(total: usize) -> Option<Self> {
        let side = (total <= Self::MAX_TOTAL).then_some(total + 1)?;
        let mut counts = vec![0; side * side];
        counts[..side].fill(1);
        for (m, k) in (1..side).flat_map(|m| (1..side).map(move |k| (m, k))) {
            let with_k = m.checked_sub(k).map_or(0, |rest| counts[rest * side + k]);
            counts[m * side + k] = counts[m * side + k - 1] + with_k;
        }
        Some(Self { total: total as u32, counts })
    }

    fn count(&self, total: u32, longest: u32) -> u32 {
        self.counts[(total * (self.total + 1) + longest) as usize]
    }

    pub fn len(&self) -> usize {
        self.count(self.total, self.total) as usize
    }

    /// The number of the partition whose parts, in any order, `parts` hands over. 0 is no part.
    pub fn rank(&self, parts: impl FnOnce(&mut dyn FnMut(u32))) -> u32 {
        // Parts of 1 come last and add nothing, so only longer ones are kept.
        let (mut copies, mut present) = ([0u8; Self::MAX_TOTAL + 1], 0u128);
        parts(&mut |part| {
            copies[part as usize] += 1;
            present |= 1 << part & !3;
        });
        let (mut rank, mut left) = (0, self.total);
        while let Some(part) = present.checked_ilog2() {
            rank += self.count(left, part - 1);
            left -= part;
            copies[part as usize] -= 1;
            present ^= u128::from(copies[part as usize] == 0) << part;
        }
        rank
    }

    /// The inverse of [`Partitions::rank`].
    pub fn unrank(&self, mut rank: u32) -> Vec<u32> {
        let (mut parts, mut left, mut part) = (Vec::with_capacity(16), self.total, self.total);
        while left > 0 {
            while self.count(left, part - 1) > rank {
                part -= 1;
            }
            rank -= self.count(left, part - 1);
            left -= part;
            parts.push(part);
        }
        parts
    }
}

/// The cycles of `N` permutations of at most 255 items, as `[item][lane]`: a cycle's length at its
/// least item, and 0 elsewhere. In vectors this takes a tenth of the time of walking each cycle.
pub struct Cycles<const N: usize>(Vec<[u8; N]>);

impl<const N: usize> Cycles<N> {
    /// Cuts the items out of their cycles, the last first, and credits each to the one before it.
    #[inline(always)]
    pub fn new(mut next: Vec<[u8; N]>) -> Self {
        let mut lengths = vec![[1u8; N]; next.len()];
        for last in (0..next.len()).rev() {
            let (after, credit) = (next[last], lengths[last]);
            for (next, length) in next[..last].iter_mut().zip(&mut lengths[..last]) {
                let (mut to, mut sum) = (*next, *length);
                for lane in 0..N {
                    let precedes = u8::from(to[lane] == last as u8).wrapping_neg();
                    to[lane] ^= (last as u8 ^ after[lane]) & precedes;
                    sum[lane] += credit[lane] & precedes;
                }
                (*next, *length) = (to, sum);
            }
            for lane in 0..N {
                lengths[last][lane] = if after[lane] == last as u8 { credit[lane] } else { 0 };
            }
        }
        Self(lengths)
    }

    /// Each permutation's Cayley distance from the identity.
    #[inline(always)]
    pub fn distances(&self) -> [u32; N] {
        let mut distances = [0u8; N];
        for lengths in &self.0 {
            for lane in 0..N {
                distances[lane] += u8::from(lengths[lane] == 0);
            }
        }
        distances.map(u32::from)
    }

    /// The number of each permutation's cycle type.
    #[inline(always)]
    pub fn types(&self, partitions: &Partitions) -> [u32; N] {
        let (mut ranks, mut left) = ([0; N], [partitions.total; N]);
        let mut rest = self.0.clone();
        loop {
            // A pass of bubble sort carries each lane's longest remaining cycle out.
            let mut longest = [0; N];
            for lengths in &mut rest {
                let mut kept = *lengths;
                for lane in 0..N {
                    let length = kept[lane];
                    (kept[lane], longest[lane]) =
                        (length.min(longest[lane]), length.max(longest[lane]));
                }
                *lengths = kept;
            }
            if longest.iter().fold(0, |all, length| all | length) <= 1 {
                return ranks;
            }
            for lane in 0..N {
                let part = u32::from(longest[lane]);
                ranks[lane] += partitions.count(left[lane], part.max(1) - 1) * u32::from(part > 1);
                left[lane] -= part;
            }
        }
    }
}

/// The WGSL for permutations of so many items.
pub fn shader(
    metric: Metric,
    items: usize,
    partitions: Option<&Partitions>,
    tables: &mut Vec<u32>,
) -> ShaderText {
    let source = ShaderText::default()
        .constant("METRIC", &(metric as u32))
        .count("ITEMS", items)
        .count("SET_WORDS", items.div_ceil(32))
        .count("LONGEST_PART", partitions.map_or(0, |_| items))
        .count("PARTITIONS_AT", tables.len())
        .code(include_str!("../../../shaders/permutations/permutation.wgsl"));
    tables.extend(partitions.iter().flat_map(|partitions| &partitions.counts));
    source
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_in_order_and_complete() {
        let partitions = Partitions::new(20).unwrap();
        let all: Vec<_> = (0..627).map(|rank| partitions.unrank(rank)).collect();
        assert!(all.is_sorted_by(|a, b| a < b) && all[626] == [20]);
        for (rank, parts) in (0..).zip(all) {
            assert_eq!(partitions.rank(|visit| parts.into_iter().rev().for_each(visit)), rank);
        }
        assert_eq!([52, 64].map(|n| Partitions::new(n).unwrap().len()), [281_589, 1_741_630]);

        let mut items = [0; 6];
        for number in 0..720 {
            let before = items;
            unrank(number, &mut items);
            assert!(before < items && rank(&items) == number);
        }
    }

    #[test]
    fn cutting_cycles_agrees_with_walking_them() {
        let (partitions, mut items) = (Partitions::new(7).unwrap(), [0; 7]);
        for number in 0..5040 {
            unrank(number, &mut items);
            let cycles = Cycles::new((0..).zip(items).map(|(at, item)| [at, item as u8]).collect());
            assert_eq!(cycles.distances(), [0, Metric::Cayley.distance(&items)]);
            let walked = partitions.rank(|visit| each_cycle(&items, visit));
            assert_eq!(cycles.types(&partitions), [0, walked]);
        }
    }

    #[test]
    fn a_reversal_has_the_known_distances() {
        use Metric::*;
        let reversed: Vec<_> = (0..201).rev().collect();
        assert_eq!(
            [Cayley, Footrule, Spearman, Kendall, Hamming].map(|metric| metric.distance(&reversed)),
            [100, 201 * 201 / 2, 201 * (201 * 201 - 1) / 3, 201 * 100, 200]
        );
    }
}
