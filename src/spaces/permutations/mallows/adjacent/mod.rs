//! Adjacent transpositions: a step draws one of the n − 1 pairs of neighbouring positions, and proposes
//! to swap their items.

use fearless_simd::prelude::*;

use super::{Mallows, is_identity};
use crate::error::Result;
use crate::exact::Operator;
use crate::kernel::Pairing;
use crate::kernel::random::scale_lanes;
use crate::model::Model;
use crate::model::family::{Range, Start, Statistic};
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::model::rule::Rule;
use crate::spaces::permutations::deck::{self, SwapProposal};
use crate::spec::settings::Settings;
use crate::warning::{Warning, WarningCode};

struct Adjacent {
    rule: Rule,
}

pub fn assemble(settings: &mut Settings, mallows: Mallows) -> Result<Model> {
    mallows.sampled_by(Adjacent { rule: Rule::read(settings)? }, settings)
}

/// Items diffuse, so the slowest mode is how far they are from where they were (Wilson, 2004). Counts
/// of cycles and fixed points settle several times sooner.
fn statistics(mallows: &Mallows, start: &Start) -> Vec<Statistic> {
    let mut statistics = mallows.statistics(start);
    statistics.push(Statistic::new("displacement", deck::DISPLACEMENT, Range::Integer));
    if !is_identity(Mallows::deck_of(start)) {
        statistics.push(Statistic::new("travel", deck::TRAVEL, Range::Integer));
    }
    statistics
}

impl Adjacent {
    fn proofs(&self, mallows: &Mallows) -> Proofs {
        let is_uniform = mallows.theta == 1.0;
        // Copies that share their swaps each keep the chain's law, and stay together once they meet.
        // They can meet only if one refuses a swap that the other makes, which needs θ < 1.
        let pairings = if is_uniform { Vec::new() } else { vec![Pairing::Shared] };
        // If every swap is made, the deck's sign is known at every step, and π gives it one half.
        let is_periodic = is_uniform && self.rule.chance(0.0) == 1.0;
        // Only a refusal blurs the sign, and under Hamming's metric only one swap in n risks one.
        let refusal = 1.0 - self.rule.chance(libm::log(mallows.theta));
        let memory_of_sign = if is_periodic { 0.0 } else { mallows.items as f64 / refusal };
        let cause =
            "at theta = 1 every step swaps two items, so the chain has period 2; `lazy` cures that";
        Proofs {
            pairings,
            floor: is_periodic.then(|| Box::new(|_| 0.5) as _),
            obstacle: is_periodic.then(|| Warning::new(WarningCode::Periodic, cause)),
            hidden_steps: memory_of_sign as u64,
            advice: Some("adjacent swaps can be certified by counting permutations, for n up to 8"),
            ..Proofs::default()
        }
    }
}

impl Move<Mallows> for Adjacent {
    fn compile<'a>(
        &'a self,
        mallows: &'a Mallows,
        start: &'a Start,
        _: &'a (),
    ) -> Result<Dynamics<'a>> {
        let kernel = mallows.swap_kernel::<Self>(&self.rule, start);
        Ok(Dynamics::new(kernel, statistics(mallows, start)).proving(|_| Ok(self.proofs(mallows))))
    }

    fn operator(&self, mallows: &Mallows, log_weights: Vec<f64>) -> Result<Operator> {
        let pairs: Vec<_> = (1..mallows.items).map(|second| (second - 1, second)).collect();
        mallows.swap_operator(&self.rule, &pairs, pairs.len() as f64, log_weights)
    }

    fn entries_per_state(&self, mallows: &Mallows) -> usize {
        mallows.items - 1
    }

    /// The reversal is the most adjacent swaps from the identity, even where the metric puts it near.
    fn traps(&self, mallows: &Mallows) -> Vec<Start> {
        let [_, reverse, _] = mallows.named_starts();
        Vec::from_iter((mallows.is_central() && mallows.theta < 1.0).then_some(reverse))
    }
}

impl SwapProposal for Adjacent {
    const WGSL: &str =
        include_str!("../../../../../shaders/permutations/mallows/adjacent/mod.wgsl");

    fn choices(items: u32) -> u32 {
        items - 1
    }

    #[inline(always)]
    fn positions<S: Simd>(word: S::u32s, items: u32) -> [S::u32s; 2] {
        let first = scale_lanes::<S, _, S::u64s>(word, items - 1);
        [first, first + 1]
    }
}
