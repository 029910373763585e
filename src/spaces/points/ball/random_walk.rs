//! Walks with a symmetric proposal: a point of a ball, a Gaussian step, or hit-and-run.

use std::sync::Arc;

use super::Ball;
use super::target::SurveyedBall;
use crate::backend::Progress;
use crate::error::Result;
use crate::formula::Formula;
use crate::kernel::Kernel;
use crate::model::family::Start;
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::model::rule::Rule;
use crate::spaces::points::landscape::{Probes, encode, slow_precision};
use crate::spaces::points::observables::Observables;
use crate::spaces::points::walk::Density;
use crate::spaces::points::walk::proposal::{Kind, Proposal};
use crate::warning::Warning;

pub struct RandomWalk {
    kind: Kind,
    rule: Rule,
    /// What has been found of the precision that the density needs along this walk.
    probes: Probes,
}

impl RandomWalk {
    pub fn new(kind: Kind, rule: Rule) -> Self {
        Self { kind, rule, probes: Probes::default() }
    }

    /// Probes a costly density now, while that can be cancelled.
    pub fn prepare(&self, ball: &Ball, start: Option<&[f64]>, progress: &Progress) -> Result<()> {
        let start = encode(ball.coordinates(start.unwrap_or(&ball.frame.origin)));
        self.probes.prepare(&ball.placed(), &self.proposal(ball), &self.rule, &start, progress)
    }

    fn proposal(&self, ball: &Ball) -> Proposal {
        Proposal::new(self.kind, ball.landscape.dim, ball.shape.clone())
    }

    fn density(&self, ball: &Ball, start: &[u32]) -> Result<Density> {
        self.probes.density(&ball.placed(), &self.proposal(ball), &self.rule, start)
    }

    /// The kernel for a run that only tunes another.
    pub(super) fn kernel(
        &self,
        ball: &Ball,
        observables: Observables,
        start: &[u32],
    ) -> Result<Arc<dyn Kernel>> {
        self.kernel_with(ball, ball.pilot_density(&self.proposal(ball), start)?, observables)
    }

    fn kernel_with(
        &self,
        ball: &Ball,
        density: Density,
        observables: Observables,
    ) -> Result<Arc<dyn Kernel>> {
        ball.placed().walk(self.proposal(ball), ball.walls(), density, &self.rule, observables)
    }

    /// Hit-and-run moves along one of `dim` fixed directions at a time. Until it has drawn them all it
    /// is on a plane through its start, to which π gives no mass. That says nothing of a random start.
    fn floor(&self, dim: usize) -> Option<Box<dyn Fn(u64) -> f64 + Send + Sync>> {
        if self.kind != Kind::HitAndRun {
            return None;
        }
        let rate = self.rule.pace() / dim as f64;
        Some(Box::new(move |steps| some_undrawn(dim, rate, steps)))
    }
}

impl Move<SurveyedBall> for RandomWalk {
    fn compile<'a>(
        &'a self,
        target: &'a SurveyedBall,
        start: &'a Start,
        more: &'a Vec<(String, Formula)>,
    ) -> Result<Dynamics<'a>> {
        let ball = &target.ball;
        ball.check_thickness()?;
        let floor = start.state().and(self.floor(ball.landscape.dim));
        let start = &ball.state_of(start);
        let density = self.density(ball, start)?;
        let (observables, statistics) = ball.watched(start, more, &density)?;
        let kernel = self.kernel_with(ball, density, observables)?;
        let prove = move |_| Ok(Proofs { floor, ..target.local_proofs(1.0) });
        Ok(Dynamics::new(kernel, statistics).proving(prove))
    }

    fn caveats(&self, target: &SurveyedBall, start: &Start) -> Vec<Warning> {
        let density = self.density(&target.ball, &target.ball.state_of(start));
        Vec::from_iter(density.is_ok_and(|density| density.needs_f64).then(slow_precision))
    }
}

/// The chance that some of `count` things is still undrawn, if each step draws each with chance
/// `rate`. It is never too high, and at most 1e-5 too low.
fn some_undrawn(count: usize, rate: f64, steps: u64) -> f64 {
    /// With this many expected to be undrawn, the terms below reach e^12 and begin to cancel.
    const MANY: f64 = 12.0;
    const ROUNDING: f64 = 1e-7;
    let all_undrawn = |few: usize| libm::pow((1.0 - few as f64 * rate).max(0.0), steps as f64);
    if count as f64 * all_undrawn(1) > MANY {
        // Drawing one makes the others no likelier, so all are drawn no more often than if independent.
        return 1.0 - libm::pow(1.0 - all_undrawn(1), count as f64);
    }
    // Inclusion and exclusion.
    let mut signed_subsets = -1.0;
    let mut sum = 0.0;
    for few in 1..=count {
        signed_subsets *= -((count + 1 - few) as f64) / few as f64;
        sum += signed_subsets * all_undrawn(few);
    }
    (sum * (1.0 - ROUNDING)).clamp(0.0, 1.0)
}

#[cfg(test)]
mod tests {
    /// The number drawn is a Markov chain, whose law is found here step by step.
    #[test]
    fn the_floor_is_the_coupon_collectors_tail() {
        for (count, pace) in [(1, 1.0), (1, 0.5), (2, 1.0), (12, 1.0), (50, 0.5), (256, 1.0)] {
            let rate = pace / count as f64;
            let mut law = vec![0.0; count + 1];
            law[0] = 1.0;
            for steps in 0..20 * count as u64 {
                let truth: f64 = law[..count].iter().sum();
                let floor = super::some_undrawn(count, rate, steps);
                assert!(
                    (truth - 1e-5..=truth + 1e-12).contains(&floor),
                    "{count}, {steps}: {floor}"
                );
                for drawn in (0..count).rev() {
                    let moved = law[drawn] * rate * (count - drawn) as f64;
                    law[drawn] -= moved;
                    law[drawn + 1] += moved;
                }
            }
        }
    }
}
