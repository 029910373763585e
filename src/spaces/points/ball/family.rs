//! What a continuous walk gives the rest of the library.

use std::sync::{Arc, OnceLock};

use super::Ball;
use crate::backend::{Origin, Progress};
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::geometry::Body;
use crate::kernel::Pairing;
use crate::model::family::{
    Family, KnownSet, Lowered, Range, Sampler, Space, Start, Statistic, Theory, Values,
};
use crate::spaces::points::landscape::draws::{self, Envelope};
use crate::spaces::points::landscape::{Probes, Survey, encode, slow_precision};
use crate::spaces::points::observables::Observable;
use crate::spaces::points::walk::proposal::Kind;
use crate::warning::Warning;

/// A walk, and what has been found out about its density, so that no search is made twice.
pub struct SurveyedBall {
    pub ball: Ball,
    survey: Survey,
    probes: Probes,
    envelope: OnceLock<Option<Arc<Envelope>>>,
}

impl SurveyedBall {
    pub fn new(ball: Ball) -> Self {
        let survey = Survey::new(&ball.landscape, &ball.frame.origin, ball.frame.scale);
        Self { ball, survey, probes: Probes::default(), envelope: OnceLock::new() }
    }

    /// Probes a costly density now, while that can be cancelled.
    pub fn prepare(&self, start: Option<&[f64]>, progress: &Progress) -> Result<()> {
        let ball = &self.ball;
        let start = encode(ball.coordinates(start.unwrap_or(&ball.frame.origin)));
        self.probes.prepare(&ball.placed(), &ball.proposal(), &ball.rule, &start, progress)
    }

    /// A start at each point that a kernel can hold.
    fn starts_at(&self, points: &[Vec<f64>]) -> Vec<Start> {
        let held = points.iter().filter(|x| self.ball.is_within_reach(x));
        held.map(|x| self.ball.start_at(x)).collect()
    }

    fn direct_draws(self: Arc<Self>) -> Option<Origin> {
        let Ball { landscape, frame, .. } = &self.ball;
        let envelope =
            self.envelope.get_or_init(|| landscape.envelope(&frame.origin).map(Arc::new));
        let envelope = envelope.clone()?;
        Some(Origin::drawn(move |stream, state| {
            let x = draws::repeat(stream, |stream| self.ball.landscape.trial(&envelope, stream));
            state.copy_from_slice(&encode(self.ball.coordinates(&x)));
        }))
    }

    /// Hit-and-run moves along one of `dim` fixed directions at a time. Until it has drawn them all it
    /// is on a plane through its start, to which π gives no mass.
    fn floor(&self) -> Option<Box<dyn Fn(u64) -> f64 + Send + Sync>> {
        if self.ball.kind != Kind::HitAndRun {
            return None;
        }
        let dim = self.ball.landscape.dim;
        let rate = self.ball.rule.pace() / dim as f64;
        Some(Box::new(move |steps| some_undrawn(dim, rate, steps)))
    }

    fn lower_watching(&self, start: &Start, more: &[(String, Formula)]) -> Result<Lowered> {
        let start = start.state().unwrap_or_default();
        let placed = self.ball.placed();
        let density = self.ball.density(&self.probes, start)?;
        let (mut observables, mut statistics) =
            placed.observables(start, more, |formula| placed.observable_of(&density, formula))?;
        let unmoved = observables
            .add(Observable::At(start.iter().map(|&word| f32::from_bits(word)).collect()));
        statistics.push(Statistic::new("still at the start", unmoved, Range::Cells(2)));
        Ok(Lowered { kernel: self.ball.kernel_with(density, observables)?, statistics })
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

impl Family for SurveyedBall {
    fn extremes(&self) -> Vec<Start> {
        self.ball.extremes()
    }

    fn traps(&self) -> Vec<Start> {
        if self.ball.landscape.is_flat() {
            return Vec::new();
        }
        let mut modes = self.survey.other_modes();
        modes.push(self.ball.frame.origin.clone());
        self.starts_at(&modes)
    }

    fn lower(&self, start: &Start) -> Result<Lowered> {
        self.lower_watching(start, &[])
    }

    fn has_coordinates(&self) -> bool {
        true
    }

    fn caveats(&self, start: &Start) -> Vec<Warning> {
        let density = self.ball.density(&self.probes, start.state().unwrap_or_default());
        let needs_f64 = density.is_ok_and(|density| density.needs_f64);
        self.survey.improper().into_iter().chain(needs_f64.then(slow_precision)).collect()
    }

    fn analyse(
        self: Arc<Self>,
        start: &Start,
        more: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)> {
        let lowered = self.lower_watching(start, more)?;
        let ball = &self.ball;
        let from = ball.placed().point(start.state().unwrap_or_default());
        let steps: Vec<_> =
            (0..ball.landscape.dim).map(|axis| ball.frame.scale * ball.step(axis)).collect();
        let far_mass = self.survey.far_mass(&steps);
        let mut dispersed = self.extremes();
        dispersed.truncate(3);
        dispersed.extend(self.starts_at(&self.survey.dispersed(&from)));
        dispersed.extend(self.starts_at(&far_mass.starts));
        // A density gives no mass to the start, which is the last thing watched.
        let known_sets = Vec::from_iter(lowered.statistics.last().map(|unmoved| KnownSet {
            reading: unmoved.reading,
            cell: 1,
            mass: 0.0,
        }));
        let (pairings, advice) = match ball.kind {
            Kind::HitAndRun => (
                Vec::new(),
                "hit-and-run has no coupling here; the ball and gaussian proposals have",
            ),
            _ => (
                vec![Pairing::Tailored],
                "a walk can be certified where its target can be drawn from exactly: a Gaussian, a product law on a box, or a body that fills much of its bounding box",
            ),
        };
        let theory = Theory {
            sampler: self.clone().direct_draws().map(Sampler::Direct),
            pairings,
            known_sets,
            floor: self.floor(),
            obstacle: self.survey.improper(),
            hidden_steps: far_mass.hidden_steps.max(self.survey.steps_into_pole()),
            advice: Some(advice),
            dispersed,
            ..Theory::default()
        };
        Ok((lowered, theory))
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        let nearest =
            if self.ball.is_scalar { "give a `mesh`" } else { "`grid` is its finite counterpart" };
        Err(Error::input(
            "model",
            format!("it is continuous, so its states cannot be listed; {nearest}"),
        ))
    }

    fn state_shape(&self) -> Vec<usize> {
        if self.ball.is_scalar { Vec::new() } else { vec![self.ball.landscape.dim] }
    }

    fn decode(&self, states: &[u32]) -> Values {
        let (low, high) =
            self.ball.landscape.body.sides.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let place = |(&word, origin): (&u32, &f64)| {
            (origin + self.ball.frame.scale * f64::from(f32::from_bits(word))).clamp(low, high)
        };
        Values::Reals(states.iter().zip(self.ball.frame.origin.iter().cycle()).map(place).collect())
    }

    fn body(&self) -> Option<&Body> {
        Some(&self.ball.landscape.body)
    }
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
