//! Random swaps seen through the lengths of the cycles that they split and join (Diaconis and Hanlon
//! 1992). For permutations these are cycle types, and for matchings coset types.

use super::permutation::Partitions;
use crate::error::Result;
use crate::exact::{Operator, Transitions};
use crate::model::family::{Range, Space, Start, point_mass};
use crate::model::rule::Rule;
use crate::spaces::numbered::weights::tabulate;

/// The most types that are counted one by one: those of 56 items.
const COUNTED_TYPES: usize = 526_823;

/// The range of a type's number, for a chain that loses nothing by lumping, if it can be counted.
pub fn counted(partitions: &Partitions) -> Option<Range> {
    (partitions.len() <= COUNTED_TYPES).then(|| Range::Sufficient(partitions.len() as u32))
}

/// Writes a state that has these cycles, given as a permutation with them.
pub type Member = dyn Fn(&[u32], &mut [u32]) + Send + Sync;

/// The types of a chain that starts with every cycle of length 1.
pub struct CycleTypes {
    pub partitions: Partitions,
    /// One in this many swaps within a cycle splits it: 1 for permutations, and 2 for matchings.
    pub alpha: f64,
    /// What a cycle of each length adds to a state's log-weight.
    pub log_factors: Vec<f64>,
    pub rule: Rule,
    pub member: Box<Member>,
}

impl CycleTypes {
    /// Each move replaces the parts at two places, of which the second may be past the end.
    fn moves_from(&self, index: usize, moves: &mut Vec<(u32, f64)>) {
        let parts = self.partitions.unrank(index as u32);
        let pairs = f64::from(self.partitions.total).powi(2);
        let factor =
            |length: u32| if length == 0 { 0.0 } else { self.log_factors[length as usize] };
        let mut replace = |places: [usize; 2], new: [u32; 2], ways: f64| {
            let kept = (0..parts.len()).filter(|place| !places.contains(place));
            let rank = |visit: &mut dyn FnMut(u32)| {
                kept.map(|place| parts[place]).chain(new).for_each(visit);
            };
            let old = places.map(|place| parts.get(place).copied().unwrap_or(0));
            let rise = factor(new[0]) + factor(new[1]) - factor(old[0]) - factor(old[1]);
            moves.push((self.partitions.rank(rank), ways / pairs * self.rule.chance(rise)));
        };
        // Equal parts have the same moves, so each run of them is taken at once.
        let runs: Vec<_> = runs(&parts).collect();
        for (run, &(place, length, copies)) in runs.iter().enumerate() {
            let items = f64::from(length * copies);
            for piece in 1..=length / 2 {
                let ways = if 2 * piece == length { items } else { 2.0 * items };
                replace([place, usize::MAX], [piece, length - piece], ways / self.alpha);
            }
            if copies > 1 {
                replace([place, place + 1], [2 * length, 0], items * (items - f64::from(length)));
            }
            for &(other, shorter, copies) in &runs[run + 1..] {
                let ways = 2.0 * items * f64::from(shorter * copies);
                replace([place, other], [length + shorter, 0], ways);
            }
        }
    }
}

/// The first place, the length and the number of each run of equal parts.
fn runs(parts: &[u32]) -> impl Iterator<Item = (usize, u32, u32)> {
    parts.chunk_by(|a, b| a == b).scan(0, |place, run| {
        *place += run.len();
        Some((*place - run.len(), run[0], run.len() as u32))
    })
}

impl Space for CycleTypes {
    fn len(&self) -> usize {
        self.partitions.len()
    }

    fn entries_per_state(&self) -> usize {
        self.partitions.total as usize
    }

    /// A type's members number a constant over Π (α · length)^copies · copies!.
    fn log_weights(&self) -> Vec<f64> {
        let term = |(_, length, copies): (usize, u32, u32)| {
            let each =
                self.log_factors[length as usize] - libm::log(self.alpha * f64::from(length));
            f64::from(copies) * each - libm::lgamma(f64::from(copies + 1))
        };
        tabulate(self.len(), |index| runs(&self.partitions.unrank(index as u32)).map(term).sum())
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        let mut items = Vec::with_capacity(self.partitions.total as usize);
        for length in self.partitions.unrank(index as u32) {
            let first = items.len() as u32;
            items.extend((first + 1..first + length).chain([first]));
        }
        (self.member)(&items, words);
    }

    fn operator(&self) -> Result<Operator> {
        let step = Transitions::from_moves(self.len(), |from, moves| self.moves_from(from, moves))?;
        Ok(Operator::reversible(self.log_weights(), step))
    }

    fn initial(&self, _: &Start) -> Vec<f64> {
        point_mass(self.len(), 0)
    }

    fn start_at(&self, _: usize) -> Option<Start> {
        None
    }
}
