//! Moves that follow the gradient: Hamiltonian Monte Carlo, and MALA, which is its case of one leap.

use std::sync::{Arc, OnceLock};

use super::target::SurveyedBall;
use super::{Ball, dispersed};
use crate::backend::Progress;
use crate::error::Result;
use crate::formula::{Formula, GradientProgram, Program};
use crate::kernel::lanes::framed;
use crate::model::family::{Range, Start, Statistic};
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::model::rule::Rule;
use crate::spaces::points::landscape::{Probes, encode, slow_precision};
use crate::spaces::points::leapfrog::{Field, LeapfrogKernel};
use crate::spaces::points::observables::Observable;
use crate::spaces::points::walk::Density;
use crate::spaces::points::walk::proposal::{Kind, Proposal};
use crate::warning::Warning;

/// The length of the gradient in the proposal's metric. The stiffest directions make up most of it, and
/// those are where leaps come near resonance and are refused. So a chain is slow to enter or leave the
/// places where it is large, such as a light tail or a funnel's neck.
const STEEPNESS: &str = "steepness";

pub struct Hamiltonian {
    /// The number of leapfrog steps is uniform from 1 to this.
    most_leaps: u32,
    rule: Rule,
    /// What has been found of the precision that the density needs.
    probes: Probes,
    gradient: OnceLock<Arc<GradientProgram>>,
}

impl Hamiltonian {
    /// `typical` are any points that are known to be so.
    pub fn new(most_leaps: u32, rule: Rule, typical: Vec<Vec<f64>>) -> Self {
        Self { most_leaps, rule, probes: Probes::among(typical), gradient: OnceLock::new() }
    }

    /// Probes a costly density now, while that can be cancelled.
    pub fn prepare(&self, ball: &Ball, start: Option<&[f64]>, progress: &Progress) -> Result<()> {
        let start = encode(ball.coordinates(start.unwrap_or(&ball.frame.origin)));
        self.probes.prepare(&ball.placed(), &stand_in(ball), &self.rule, &start, progress)
    }

    fn density(&self, ball: &Ball, start: &[u32]) -> Result<Density> {
        self.probes.density(&ball.placed(), &stand_in(ball), &self.rule, start)
    }
}

/// A random walk to probe with. Its steps are shorter than a leap, so that about as many are accepted:
/// rounding makes no difference to a proposal that is sure to be refused.
fn stand_in(ball: &Ball) -> Proposal {
    let dim = ball.landscape.dim;
    let entry = |index: usize| {
        let identity = f32::from(index.is_multiple_of(dim + 1));
        ball.shape.get(index).unwrap_or(&identity) / (dim as f32).sqrt()
    };
    Proposal::new(Kind::Gaussian, dim, (0..dim * dim).map(entry).collect())
}

impl Move<SurveyedBall> for Hamiltonian {
    fn compile<'a>(
        &'a self,
        target: &'a SurveyedBall,
        start: &'a Start,
        more: &'a Vec<(String, Formula)>,
    ) -> Result<Dynamics<'a>> {
        let ball = &target.ball;
        ball.check_thickness()?;
        let state = &ball.state_of(start);
        let density = self.density(ball, state)?;
        let (mut observables, mut statistics) = ball.watched(state, more, &density)?;
        statistics.push(Statistic::new(STEEPNESS, observables.add(Observable::Own), Range::Real));
        let gradient = self.gradient.get_or_init(|| {
            Arc::new(Program::with_gradient(&ball.landscape.log_density, &ball.frame))
        });
        let field = Field { walls: ball.walls(), density, gradient: gradient.clone() };
        let shape = ball.shape.clone();
        let kernel = LeapfrogKernel::new(self.most_leaps, shape, field, &self.rule, observables)?;
        let mean_leaps = f64::from(self.most_leaps + 1) / 2.0;
        let prove = move |kernel| {
            let dispersed = Some(dispersed::escapable(target, start, &kernel));
            Ok(Proofs { dispersed, ..target.local_proofs(mean_leaps) })
        };
        Ok(Dynamics::new(framed(kernel), statistics).proving(prove))
    }

    fn caveats(&self, target: &SurveyedBall, start: &Start) -> Vec<Warning> {
        let density = self.density(&target.ball, &target.ball.state_of(start));
        Vec::from_iter(density.is_ok_and(|density| density.needs_f64).then(slow_precision))
    }
}

#[cfg(test)]
mod tests {
    use crate::backend::{Backend, Engine, EngineOptions};
    use crate::model::Model;
    use crate::spec::Spec;

    /// The gradient at the start is (−3, −4). The covariance's factor has the rows (2, 0) and (1, 1).
    #[test]
    fn steepness_is_in_the_proposals_metric() {
        let keys = "model='ball'; dim=2; proposal='mala'; step=0.5; covariance=[[4,2],[2,2]]; \
                    log_density='-r2/2'; start=[3,4]";
        let model = Model::new(&Spec::from_toml(&keys.replace(';', "\n")).unwrap()).unwrap();
        let start = model.start.as_ref().unwrap();
        let lowered = model.family.lower(start).unwrap();
        let steepness = lowered.statistics.iter().find(|it| it.name == super::STEEPNESS).unwrap();
        let engine = Engine::new(&EngineOptions { backend: Backend::Cpu, ..Default::default() });
        let state = start.state().unwrap();
        let words = engine.unwrap().readings(&lowered.kernel, state, &[steepness.reading]).unwrap();
        assert!((steepness.unscaled(words[0][0]) - 0.5 * 10f64.hypot(4.0)).abs() < 1e-5);
    }
}
