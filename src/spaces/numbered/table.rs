//! Any chain whose moves can be listed. Each state has a row of equally likely slots, and a slot
//! is a biased coin between two next states: a proposal and its refusal, or an alias table's pair.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;

use super::lookups::Lookups;
use super::one_word::{N, OneWordKernel};
use crate::kernel::gather::look_up;
use crate::kernel::lanes::{LaneShader, MoveRun, Row};
use crate::kernel::random::{Choices, Streams, scale};
use crate::kernel::source::ShaderText;
use crate::kernel::stepper::{Pick, Stepper, move_by_move};
use crate::kernel::{CERTAIN, threshold};

/// The upper half of a word.
const UPPER: u32 = 0xffff_0000;

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Slot {
    pub threshold: u32,
    /// The next state when the uniform is below the threshold.
    pub heads: u32,
    pub tails: u32,
}

impl Slot {
    #[inline(always)]
    pub fn toss(self, uniform: u32) -> u32 {
        std::hint::select_unpredictable(uniform < self.threshold, self.heads, self.tails)
    }
}

pub struct TableKernel {
    /// Where each state's row begins in `slots`, and where the last one ends.
    rows: Vec<u32>,
    slots: Vec<Slot>,
    /// The common length of the rows; or 1, if each row's length is some power of two.
    choices: Choices,
    lookups: Lookups,
    /// The slots in a word each, which on a large grid keeps them in the cache. Its upper half is the
    /// threshold's, and its lower half is the signed way to `heads`. There are none unless rows have
    /// a common length, `tails` stays put and every way is so short.
    brief: Option<Vec<u32>>,
}

impl TableKernel {
    pub fn new(rows: Vec<u32>, slots: Vec<Slot>, choices: Choices, lookups: Lookups) -> Self {
        let brief = |(index, slot): (u32, &Slot)| {
            let from = index / choices.count;
            let way = i16::try_from(i64::from(slot.heads) - i64::from(from)).ok()?;
            (slot.tails == from).then_some(slot.threshold & UPPER | u32::from(way.cast_unsigned()))
        };
        let is_even = rows.windows(2).all(|row| row[1] - row[0] == choices.count);
        let brief = is_even.then(|| (0..).zip(&slots).map(brief).collect()).flatten();
        Self { rows, slots, choices, lookups, brief }
    }

    /// Tosses each lane's brief slot. If a uniform's upper half ties with its threshold's, which happens
    /// once in 2¹⁵, that does not decide, and there is no result.
    #[inline(always)]
    fn toss_briefly(&self, state: &Row<u32, N>, drawn: &Pick<N>) -> Option<Row<u32, N>> {
        let (brief, count) = (self.brief.as_ref()?, self.choices.count);
        let mut words = Row::<u32, N>::default();
        for lane in 0..N {
            words[lane] = state[lane] * count + scale(drawn.word[lane], count);
        }
        look_up(brief, &mut words);
        let mut is_tied = false;
        for lane in 0..N {
            let (uniform, threshold) = (drawn.coin[lane] & UPPER, words[lane] & UPPER);
            let way = if uniform < threshold { i32::from(words[lane] as i16) } else { 0 };
            is_tied |= uniform == threshold;
            words[lane] = state[lane].wrapping_add_signed(way);
        }
        (!is_tied).then_some(words)
    }
}

impl OneWordKernel for TableKernel {
    const COST: f64 = 2.0;

    fn lookups(&self) -> &Lookups {
        &self.lookups
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Row<u32, N>, N>) {
        move_by_move(self, run);
    }

    fn shader(&self) -> LaneShader {
        let mut tables = [&self.rows[..], bytemuck::cast_slice(&self.slots)].concat();
        let source = ShaderText::default()
            .constant("CHOICES", &self.choices.count)
            .count("SLOTS_AT", self.rows.len());
        let source = self
            .lookups
            .shader(source, &mut tables)
            .code(include_str!("../../../shaders/numbered/table.wgsl"));
        LaneShader { burst: 4, source, tables, derived: 0, indexed: false, passes: 1 }
    }
}

impl Stepper<N> for TableKernel {
    type Draw = Pick<N>;

    #[inline(always)]
    fn blank_draw(&self) -> Pick<N> {
        Pick::default()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Pick<N>) {
        drawn.redraw(simd, streams, self.choices);
    }

    #[inline(always)]
    fn apply<S: Simd>(
        &self,
        _: S,
        state: &mut Self::State,
        drawn: &Pick<N>,
        moved: &mut Row<u32, N>,
    ) {
        let before = *state;
        if let Some(next) = self.toss_briefly(state, drawn) {
            *state = next;
        } else {
            for lane in 0..N {
                let row = &self.rows[state[lane] as usize..][..2];
                let slot = row[0] + scale(drawn.word[lane], row[1] - row[0]);
                state[lane] = self.slots[slot as usize].toss(drawn.coin[lane]);
            }
        }
        for lane in 0..N {
            moved[lane] = moved[lane].wrapping_add(u32::from(state[lane] != before[lane]));
        }
    }
}

/// Walker's alias table for a law given as (outcome, probability), padded to a power of two.
pub fn alias_slots(law: &[(u32, f64)]) -> Vec<Slot> {
    let size = law.len().next_power_of_two();
    let total: f64 = law.iter().map(|&(_, probability)| probability).sum();
    let likeliest =
        law.iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |&(outcome, _)| outcome);
    // Slots of no probability name the likeliest outcome, so that rounding cannot reach them.
    let entry = |index: usize| {
        law.get(index).copied().filter(|entry| entry.1 > 0.0).unwrap_or((likeliest, 0.0))
    };
    let mut slots: Vec<_> = (0..size)
        .map(|index| Slot { threshold: CERTAIN, heads: entry(index).0, tails: entry(index).0 })
        .collect();
    let mut shares: Vec<_> = (0..size).map(|index| entry(index).1 / total * size as f64).collect();
    let (mut short, mut tall): (Vec<_>, Vec<_>) = (0..size).partition(|&index| shares[index] < 1.0);
    while let (Some(low), Some(&high)) = (short.pop(), tall.last()) {
        slots[low].threshold = threshold(shares[low]);
        slots[low].tails = slots[high].heads;
        shares[high] -= 1.0 - shares[low];
        if shares[high] < 1.0 {
            short.extend(tall.pop());
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn brief_slots_decide_as_whole_ones_do_or_not_at_all() {
        let swapping = |threshold, heads| {
            let slots = [(heads, 0), (0, 1)].map(|(heads, tails)| Slot { threshold, heads, tails });
            TableKernel::new(vec![0, 1, 2], slots.into(), Choices::new(1), Lookups::default())
        };
        let from_one = |threshold, uniform| {
            let drawn = Pick { word: Row::default(), coin: Row([uniform; N]) };
            swapping(threshold, 1).toss_briefly(&Row([1; N]), &drawn).map(|next| next[0])
        };
        assert_eq!(from_one(0x1234_5678, 0x1233_ffff), Some(0));
        assert_eq!(from_one(0x1234_5678, 0x1234_0000), None);
        assert_eq!(from_one(0x1234_5678, 0x1234_ffff), None);
        assert_eq!(from_one(0x1234_5678, 0x1235_0000), Some(1));
        assert_eq!(from_one(CERTAIN, CERTAIN - 1), Some(0));
        assert_eq!(swapping(CERTAIN, 1 << 15).brief, None);
    }

    #[test]
    fn an_alias_table_has_the_law_it_was_given() {
        let law = [(4, 0.5), (0, 0.0), (2, 1e-7), (1, 0.3), (3, 0.2 - 1e-7)];
        let slots = alias_slots(&law);
        let mut found = [0.0; 5];
        for slot in &slots {
            let heads = f64::from(slot.threshold) / f64::from(CERTAIN);
            found[slot.heads as usize] += heads / slots.len() as f64;
            found[slot.tails as usize] += (1.0 - heads) / slots.len() as f64;
        }
        assert_eq!(found[0], 0.0);
        assert!(
            law.iter().all(
                |&(outcome, probability)| (found[outcome as usize] - probability).abs() < 5e-10
            )
        );
    }
}
