//! Deciding on a walk's proposals, from the log-density at the point and at the proposal.

use fearless_simd::prelude::*;
use fearless_simd::{Level, u32x16};

use super::WalkKernel;
use super::proposal::Move;
use crate::formula::{LANES as N, Lanes, Scratch, TILE, VOID, load, math, store};
use crate::kernel::lanes::Row;
use crate::kernel::word;
use crate::spaces::points::observables::Floats;

/// What decides on proposals.
pub struct Acceptance {
    /// The density program's value at the point; or 0 where `exact_level` has the formula's.
    level: Floats,
    exact_level: Vec<f64>,
    /// The rest is room for a step: 1 if the proposal is in the body, and what follows from it.
    pub open: Floats,
    next_level: Floats,
    next_exact_level: Vec<f64>,
    chance: Floats,
    density_scratch: Scratch,
    rule_scratch: Scratch,
}

/// A bit for each lane, a tile at a time.
pub type Verdicts = [u16; N / TILE];

impl WalkKernel {
    /// For chains that begin at these points.
    pub(super) fn acceptance_at(&self, simd: Level, points: &[Lanes]) -> Acceptance {
        let mut acceptance = Acceptance {
            level: Floats::ZERO,
            exact_level: Vec::new(),
            open: Floats::ZERO,
            next_level: Floats::ZERO,
            next_exact_level: Vec::new(),
            chance: Floats::ZERO,
            density_scratch: self.density.program.scratch(),
            rule_scratch: self.rule.scratch(),
        };
        if self.density.needs_f64 {
            acceptance.exact_level = self.density.exact_lanes(points);
        } else {
            self.density.program.run(
                simd,
                points,
                &mut acceptance.density_scratch,
                &mut acceptance.level.0,
            );
        }
        acceptance
    }

    /// Decides which proposals are accepted, and takes on their levels.
    #[inline(always)]
    pub(super) fn accept<S: Simd>(
        &self,
        simd: S,
        acceptance: &mut Acceptance,
        proposed: &[Lanes],
        drawn: &Move,
        moved: &mut Row<u32, N>,
    ) -> Verdicts {
        self.weigh(simd.level(), acceptance, proposed);
        let (offset, mut verdicts) = (self.rule.offset() as f32, Verdicts::default());
        for (tile, verdict) in verdicts.iter_mut().enumerate() {
            let (level, next_level) =
                (load(simd, &acceptance.level.0, tile), load(simd, &acceptance.next_level.0, tile));
            let chance = match self.metropolis {
                Some(greatest) => math::metropolis(next_level - level) * greatest,
                None => load(simd, &acceptance.chance.0, tile) + offset,
            };
            let accepted = load(simd, &drawn.uniform.0, tile)
                .simd_le(chance * load(simd, &acceptance.open.0, tile))
                & next_level.simd_gt(VOID);
            let counts: u32x16<S> = word::load(simd, &**moved, tile);
            word::store(counts - accepted.to_vector().cast_unsigned(), &mut **moved, tile);
            store(accepted.select(next_level, level), &mut acceptance.next_level.0, tile);
            *verdict = accepted.to_bitmask() as u16;
        }
        if self.density.needs_f64 {
            lanes_of(verdicts)
                .for_each(|lane| acceptance.exact_level[lane] = acceptance.next_exact_level[lane]);
        } else {
            acceptance.level = acceptance.next_level;
        }
        verdicts
    }

    /// Finds the proposals' levels and, unless the rule is Metropolis's, their chances.
    #[inline(always)]
    fn weigh(&self, simd: Level, acceptance: &mut Acceptance, proposed: &[Lanes]) {
        if self.density.needs_f64 {
            acceptance.next_exact_level = self.density.exact_lanes(proposed);
            let rise =
                |lane: usize| acceptance.next_exact_level[lane] - acceptance.exact_level[lane];
            acceptance.next_level.0 = std::array::from_fn(|lane| (rise(lane) as f32).max(VOID));
        } else {
            self.density.program.run(
                simd,
                proposed,
                &mut acceptance.density_scratch,
                &mut acceptance.next_level.0,
            );
        }
        if self.metropolis.is_none() {
            let mut rise = acceptance.next_level;
            (0..N).for_each(|lane| rise.0[lane] -= acceptance.level.0[lane]);
            self.rule.run(
                simd,
                std::slice::from_ref(&rise.0),
                &mut acceptance.rule_scratch,
                &mut acceptance.chance.0,
            );
        }
    }
}

/// The lanes whose bits are set.
#[inline(always)]
pub fn lanes_of(verdicts: Verdicts) -> impl Iterator<Item = usize> {
    let mut bits = verdicts.iter().rfold(0, |bits, &tile| bits << TILE | u128::from(tile));
    std::iter::from_fn(move || {
        let lane = (bits != 0).then(|| bits.trailing_zeros() as usize % N)?;
        bits &= bits - 1;
        Some(lane)
    })
}
