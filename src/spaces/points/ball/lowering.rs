//! What every move on a density needs for its kernel, and what is true of any that makes local steps.

use super::Ball;
use super::target::{SurveyedBall, UNMOVED};
use crate::error::{Error, Result};
use crate::formula::{Formula, Program};
use crate::kernel::Pairing;
use crate::model::family::{Range, Statistic};
use crate::model::moves::Proofs;
use crate::model::rule::Rule;
use crate::spaces::points::landscape::Probes;
use crate::spaces::points::observables::{Observable, Observables};
use crate::spaces::points::walk::Density;
use crate::spaces::points::walk::proposal::Proposal;
use crate::spaces::points::walk::walls::Walls;

/// The least width of a body, as a share of its length. `f32` resolves that to a few percent.
const LEAST_WIDTH: f64 = 1e-6;

impl Ball {
    /// Refuses a uniform law whose chains rounding would push through the walls. A density may keep
    /// its chains near the origin, where `f32` is finer.
    pub(super) fn check_thickness(&self) -> Result<()> {
        if self.landscape.is_flat() && self.landscape.body.is_blurred_by(LEAST_WIDTH) {
            return Err(Error::input(
                "polytope",
                "it is too thin, in a direction that is no axis, for a chain's 32-bit coordinates; make that direction an axis, or state it as an equality",
            ));
        }
        Ok(())
    }

    pub(super) fn walls(&self) -> Walls {
        let body = &self.landscape.body;
        let side = |origin: &f64| {
            body.sides.map(|(low, high)| {
                [low, high].map(|end| ((end - origin) / self.frame.scale) as f32)
            })
        };
        let sides = self.frame.origin.iter().filter_map(side).collect();
        self.placed().walls(sides, body.radius, 0.0, false)
    }

    /// The landscape's statistics and `more`, and whether the chain is still at its `start`.
    pub(super) fn watched(
        &self,
        start: &[u32],
        more: &[(String, Formula)],
        density: &Density,
    ) -> Result<(Observables, Vec<Statistic>)> {
        let placed = self.placed();
        let (mut observables, mut statistics) =
            placed.observables(start, more, |formula| placed.observable_of(density, formula))?;
        let unmoved = observables
            .add(Observable::At(start.iter().map(|&word| f32::from_bits(word)).collect()));
        statistics.push(Statistic::new(UNMOVED, unmoved, Range::Cells(2)));
        Ok((observables, statistics))
    }

    /// The density for a run that only tunes another. It needs no thorough probe, and takes the formula
    /// as written wherever that will do.
    pub(super) fn pilot_density(&self, proposal: &Proposal, start: &[u32]) -> Result<Density> {
        let probed = |program: Program| {
            Probes::brief(program).density(&self.placed(), proposal, &Rule::METROPOLIS, start)
        };
        let formula = &self.landscape.log_density;
        let density = probed(Program::as_written(formula, &self.frame))?;
        if density.needs_f64 { probed(Program::compile(formula, &self.frame)) } else { Ok(density) }
    }
}

impl SurveyedBall {
    /// For a chain with a tailored coupling, which moves some `steps` at a time.
    pub(super) fn local_proofs(&self, steps: f64) -> Proofs {
        let Self { ball, survey, .. } = self;
        let length = |axis: usize| steps * ball.frame.scale * ball.step(axis);
        let far_mass = survey.far_mass(&Vec::from_iter((0..ball.landscape.dim).map(length)));
        Proofs {
            pairings: vec![Pairing::Tailored],
            hidden_steps: far_mass.hidden_steps.max(survey.steps_into_pole()),
            remote_starts: self.starts_at(&far_mass.starts),
            ..Proofs::default()
        }
    }
}
