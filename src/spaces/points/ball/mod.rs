//! `ball`: the continuous walk on a density, by random steps, hit-and-run, MALA or HMC.

mod certified;
pub mod covariance;
mod dispersed;
mod hamiltonian;
mod lowering;
mod method;
mod pilot;
mod random_walk;
mod spreading;
mod target;
mod tuning;

use std::sync::Arc;

use super::landscape::{self, AskedStart, FARTHEST, Landscape, Placed, RANDOM, encode, weightless};
use super::walk::proposal::Kind;
use crate::backend::{Origin, Progress};
use crate::error::{Error, Result};
use crate::formula::Frame;
use crate::model::family::Start;
use crate::model::moves::Move;
use crate::model::rule::Rule;
use crate::model::sampled::Sampled;
use crate::model::{Definition, Model};
use crate::spec::Key;
use crate::spec::settings::Settings;
use hamiltonian::Hamiltonian;
use method::Method;

pub use random_walk::RandomWalk;
pub use target::SurveyedBall;

pub const DEFINITION: Definition = Definition {
    name: "ball",
    about: "a continuous walk on a density or a body",
    key_sets: &[landscape::KEYS, KEYS],
    build,
};

const KEYS: &[Key] = &[
    Key::other("proposal", "ball (default), gaussian, hit-and-run, mala or hmc"),
    Key::tunable(
        "step",
        "The ball's radius, the Gaussian's standard deviation or a leapfrog step; auto tunes it (default for mala and hmc)",
    ),
    Key::other(
        "covariance",
        "Shapes the proposal: a matrix, a file, identity, or auto to learn it from a pilot run",
    ),
    Key::number(
        "leapfrog",
        "For hmc, the most leapfrog steps; their number is uniform (default 8)",
    ),
];

/// Arithmetic operations to spend on looking for NaN between the centre and the far points.
const SCAN_WORK: usize = 500_000_000;

/// A density, and the coordinates in which kernels hold its points.
pub struct Ball {
    landscape: Landscape,
    /// The origin is a mode or a typical point, and the unit is the longest step along an axis.
    frame: Frame,
    /// The covariance's factor in the frame's unit, as a kernel's `Proposal` takes it.
    shape: Vec<f32>,
    /// Whether moves cross the whole body, so that the unit is no step and every point is within reach.
    spans_body: bool,
    /// Whether a state is a number, and not a list of one.
    is_scalar: bool,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let mut landscape = Landscape::read(settings, |_| 0.0)?;
    let method = Method::read(settings)?;
    landscape.climbs_by_gradient |= method.follows_gradient();
    let spans_body = method == Method::Walk(Kind::HitAndRun);
    let body = &landscape.body;
    if body.inradius() == 0.0 {
        let key = if body.facets.is_empty() { "box" } else { "polytope" };
        return Err(Error::input(
            key,
            "the body has no interior, so a walk could not move in it; leave out the dimensions that are fixed, or make the `parameters` of a flat `polytope` one vector",
        ));
    }
    if spans_body && body.is_everywhere() {
        return Err(Error::input(
            "proposal",
            "hit-and-run needs a bounded body: give `box`, `radius` or `polytope`",
        ));
    }
    let step = tuning::read_step(settings, method, body)?;

    let asked = landscape.read_start(settings)?;
    let given = asked.point();
    if let Some(x) = given {
        landscape.check_start(x)?;
    }
    let unit = step.filter(|_| !tuning::is_shaped(settings)).unwrap_or(1.0);
    let mode = find_mode(&landscape, given.map(<[f64]>::to_vec), unit, settings.engine.progress())?;
    let rule = Rule::read(settings)?;
    let mut ball = Ball { spans_body, ..Ball::new(landscape, Frame { origin: mode, scale: 1.0 }) };
    let typical = tuning::shape_proposal(&mut ball, settings, method, step, given)?;
    if let Some(x) = given {
        ball.hold_exactly(x)?;
    }
    let progress = settings.engine.progress();
    match method {
        Method::Walk(kind) => {
            let walk = RandomWalk::new(kind, rule);
            walk.prepare(&ball, given, progress)?;
            assemble(settings, ball, walk, &asked)
        }
        Method::Leapfrog(most_leaps) => {
            let hamiltonian = Hamiltonian::new(most_leaps, rule, typical);
            hamiltonian.prepare(&ball, given, progress)?;
            assemble(settings, ball, hamiltonian, &asked)
        }
    }
}

fn assemble(
    settings: &mut Settings,
    ball: Ball,
    by: impl Move<SurveyedBall>,
    asked: &AskedStart,
) -> Result<Model> {
    let chain = Sampled::new(SurveyedBall::new(ball), by);
    Model::assemble(settings, chain, |chain, _, _| {
        let ball = &chain.target.ball;
        let x = match asked {
            AskedStart::Random => return ball.random_start(),
            AskedStart::At(x) => x,
            AskedStart::Mode => &ball.frame.origin[..],
            AskedStart::Centre | AskedStart::Worst => ball.landscape.body.centre(),
        };
        ball.landscape.check_weight(x).map(|()| ball.start_at(x))
    })
}

/// A local mode or a typical point; for a flat density, the body's centre.
fn find_mode(
    landscape: &Landscape,
    given: Option<Vec<f64>>,
    unit: f64,
    progress: &Progress,
) -> Result<Vec<f64>> {
    let body = &landscape.body;
    let mut weighty = given.filter(|_| !landscape.is_flat());
    let centre = (weighty.is_none() || !body.is_everywhere()).then(|| body.centre().to_vec());
    let far_points = body.far_points();
    let inner = far_points.iter().flat_map(|far| Landscape::inward(far, body.centre()).skip(50));
    for (tried, x) in centre.into_iter().chain(inner).enumerate() {
        if weighty.is_some() && tried * landscape.cost() > SCAN_WORK {
            break;
        }
        if landscape.level(&x)?.is_finite() {
            weighty.get_or_insert(x);
        }
        progress.add(0.0)?;
    }
    let from = weighty.or_else(|| landscape.weighty_at_random()).ok_or_else(weightless)?;
    landscape.mode(&from, unit, progress)
}

impl Ball {
    /// A density whose proposals have no shape.
    fn new(landscape: Landscape, frame: Frame) -> Self {
        Self { landscape, frame, shape: Vec::new(), spans_body: false, is_scalar: false }
    }

    /// A density on a line, in its own coordinate.
    pub fn on_a_line(landscape: Landscape) -> Self {
        Self { is_scalar: true, ..Self::new(landscape, Frame { origin: vec![0.0], scale: 1.0 }) }
    }

    fn coordinates<'a>(&'a self, x: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        x.iter().zip(&self.frame.origin).map(|(x, origin)| (x - origin) / self.frame.scale)
    }

    /// A step along an axis while the others stay put, in the frame's unit.
    fn step(&self, axis: usize) -> f64 {
        self.shape.get(axis * (self.landscape.dim + 1)).map_or(1.0, |&length| length.into())
    }

    fn is_within_reach(&self, x: &[f64]) -> bool {
        self.spans_body
            || self
                .coordinates(x)
                .enumerate()
                .all(|(axis, u)| u.abs() <= FARTHEST * self.step(axis))
    }

    /// Refuses a start that a kernel cannot hold.
    fn check_reach(&self, x: &[f64]) -> Result<()> {
        if self.is_within_reach(x) {
            return Ok(());
        }
        let problem = format!(
            "it is over {FARTHEST} steps from the mode, if the density has one; start nearer, or take longer steps"
        );
        Err(Error::input("start", problem))
    }

    /// Nudges the origin so that `x` has exact `f32` coordinates.
    fn hold_exactly(&mut self, x: &[f64]) -> Result<()> {
        self.check_reach(x)?;
        self.frame.origin = self
            .coordinates(x)
            .zip(x)
            .map(|(u, x)| x - self.frame.scale * f64::from(u as f32))
            .collect();
        Ok(())
    }

    pub fn start_at(&self, x: &[f64]) -> Start {
        Start::at(
            if self.is_scalar { x[0].into() } else { self.landscape.start_value(x) },
            encode(self.coordinates(x)),
        )
    }

    /// The start from which each chain draws its own point.
    fn random_start(&self) -> Result<Start> {
        let (lows, highs): (Vec<_>, Vec<_>) = self.landscape.random_window().into_iter().unzip();
        self.check_reach(&lows)?;
        self.check_reach(&highs)?;
        let draw = self.landscape.random_points(&self.frame.origin);
        let ball = Self::new(self.landscape.clone(), self.frame.clone());
        let origin = Origin::drawn(move |stream, state| {
            state.copy_from_slice(&encode(ball.coordinates(&draw(stream))));
        });
        Ok(Start { value: RANDOM.into(), origin })
    }

    /// A start's state. The origin stands in for a random start.
    fn state_of(&self, start: &Start) -> Arc<[u32]> {
        start.state().map_or_else(|| vec![0; self.landscape.dim].into(), Arc::from)
    }

    fn placed(&self) -> Placed<'_> {
        Placed { landscape: &self.landscape, frame: self.frame.clone() }
    }

    fn extremes(&self) -> Vec<Start> {
        let (body, mode) = (&self.landscape.body, &self.frame.origin);
        // A walk can be stuck for ever in the very tip of a polytope, so it starts some way in.
        let inset = if body.facets.is_empty() && !self.spans_body { 0.0 } else { 0.1 };
        let usable = |far: Vec<f64>| {
            let far: Vec<_> = far
                .iter()
                .zip(body.centre())
                .map(|(far, centre)| far + inset * (centre - far))
                .collect();
            let near = Landscape::inward(&far, mode).find(|x| self.is_within_reach(x))?;
            self.landscape.weighty_towards(&near, mode)
        };
        let mut points: Vec<_> = body.far_points().into_iter().filter_map(usable).collect();
        let distance = |x: &[f64]| self.coordinates(x).map(|u| u * u).sum::<f64>();
        points.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        points.extend(points.is_empty().then(|| mode.clone()));
        points.iter().map(|x| self.start_at(x)).collect()
    }
}
