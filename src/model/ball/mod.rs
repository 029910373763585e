//! `ball`: the continuous walk on a density, with ball, Gaussian or hit-and-run proposals.

mod covariance;
mod tempering;

use std::sync::Arc;

pub use tempering::Tempering;

use super::family::{
    Cap, Family, Lowered, Range, Sampler, Space, Start, Statistic, Theory, Values,
};
use super::landscape::{
    self, Landscape, Placed, draws, encode, outside_body, point_value, weightless_start,
};
use super::rule::Rule;
use super::settings::{Settings, named, refuse_unknown_start};
use super::{Definition, Key, Model, Value};
use crate::backend::Origin;
use crate::error::{Error, Result};
use crate::formula::{Formula, Frame};
use crate::geometry::Body;
use crate::kernel::gauges::{Gauge, Gauges};
use crate::kernel::proposal::{Kind, Proposal};
use crate::kernel::{Kernel, Pairing};

pub const DEFINITION: Definition = Definition {
    name: "ball",
    about: "a continuous walk on a density or a body",
    key_sets: &[landscape::KEYS, KEYS],
    build,
};

const KEYS: &[Key] = &[
    Key::other("proposal", "ball (default), gaussian or hit-and-run"),
    Key::number("step", "The ball's radius, or the Gaussian's standard deviation"),
    Key::other(
        "covariance",
        "Shapes the proposal: a matrix, a file, or auto to learn it from a pilot run",
    ),
];

const PROPOSALS: [(&str, Kind); 3] =
    [("ball", Kind::Ball), ("gaussian", Kind::Gaussian), ("hit-and-run", Kind::HitAndRun)];
const STARTS: [(&str, bool); 4] =
    [("center", false), ("centre", false), ("mode", true), ("worst", false)];

/// The most steps from the mode at which `f32` still resolves a step to a few percent.
const FARTHEST: f64 = (1 << 18) as f64;

pub struct Ball {
    landscape: Landscape,
    rule: Rule,
    kind: Kind,
    /// The origin is a mode, and the unit is the longest step along an axis.
    frame: Frame,
    /// See [`Proposal::shape`].
    shape: Vec<f32>,
    /// Whether a state is a number, and not a list of one.
    is_scalar: bool,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let (landscape, kind) =
        (Landscape::read(settings, |_| 0.0)?, settings.choice("proposal", &PROPOSALS)?);
    let (body, dim) = (&landscape.body, landscape.dim as f64);
    if body.inradius() == 0.0 {
        let key = if body.facets.is_empty() { "box" } else { "polytope" };
        return Err(Error::input(
            key,
            "the body has no interior, so a walk could not move in it; leave out the dimensions that are fixed",
        ));
    }
    if kind == Kind::HitAndRun && body.is_everywhere() {
        return Err(Error::input(
            "proposal",
            "hit-and-run needs a bounded body: give `box`, `radius` or `polytope`",
        ));
    }
    // Roberts, Gelman and Gilks's scale (1997). A uniform point of the unit ball has variance 1/(dim + 2).
    let step = match kind {
        Kind::HitAndRun if settings.has("step") => {
            return Err(Error::input(
                "step",
                "hit-and-run has none, since it uses the whole chord",
            ));
        }
        Kind::HitAndRun => {
            if settings.has("covariance") {
                1.0
            } else {
                body.inradius()
            }
        }
        _ if settings.has("step") || !settings.has("covariance") => {
            settings.positive("step", 0.5)?
        }
        Kind::Ball => settings.settle("step", 2.38 * ((dim + 2.0) / dim).sqrt()),
        _ => settings.settle("step", 2.38 / dim.sqrt()),
    };

    let named_start = settings.value("start").map(|value| named(value, &STARTS).ok_or(value));
    let given = named_start
        .and_then(Result::err)
        .map(|value| read_point(&landscape, settings, value))
        .transpose()?;
    if body.is_everywhere() && matches!(named_start, None | Some(Ok(("worst", _)))) {
        return Err(settings.missing("start", "0, where there is no box, radius or polytope"));
    }
    let mode =
        find_mode(&landscape, given.clone(), if settings.has("covariance") { 1.0 } else { step })?;
    let frame = Frame { origin: mode, scale: step };
    let mut ball = Ball {
        landscape,
        rule: Rule::read(settings)?,
        kind,
        frame,
        shape: Vec::new(),
        is_scalar: false,
    };
    covariance::read(&mut ball, settings)?;
    if let Some(x) = &given {
        ball.hold_exactly(x)?;
    }
    Model::assemble(settings, ball, |ball, _, value| {
        let x = match (&given, named(value, &STARTS)) {
            (Some(x), _) => x,
            (None, Some((_, true))) => &ball.frame.origin[..],
            (None, _) => ball.landscape.body.centre(),
        };
        if ball.landscape.level(x)?.is_finite() {
            Ok(ball.start_at(x))
        } else {
            Err(weightless_start(x))
        }
    })
}

fn read_point(landscape: &Landscape, settings: &mut Settings, value: &Value) -> Result<Vec<f64>> {
    refuse_unknown_start(settings, value, &["center", "mode"], "coordinates")?;
    let x = landscape.read_point(settings)?;
    if !landscape.body.contains(&x) {
        return Err(outside_body(&x));
    }
    if landscape.level(&x)?.is_finite() { Ok(x) } else { Err(weightless_start(&x)) }
}

/// A local mode; for a flat density, the body's centre.
fn find_mode(landscape: &Landscape, given: Option<Vec<f64>>, unit: f64) -> Result<Vec<f64>> {
    let (body, far_points) = (&landscape.body, landscape.body.far_points());
    let inner = far_points.iter().flat_map(|far| Landscape::inward(far, body.centre()).skip(50));
    let mut weighty = given.filter(|_| landscape.log_density.as_constant().is_none());
    for x in [body.centre().to_vec()]
        .into_iter()
        .filter(|_| weighty.is_none() || !body.is_everywhere())
        .chain(inner)
        .collect::<Vec<_>>()
    {
        if landscape.level(&x)?.is_finite() {
            weighty.get_or_insert(x);
        }
    }
    let from = weighty.ok_or_else(|| {
        Error::input(
            "log_density",
            "it is -inf wherever it was tried; give a `start` of positive density",
        )
    })?;
    Ok(landscape.summit(&from, unit))
}

impl Ball {
    /// The walk on a line that proposes a uniform point within 1.
    pub fn on_a_line(landscape: Landscape, rule: Rule) -> Self {
        Self {
            landscape,
            rule,
            kind: Kind::Ball,
            frame: Frame { origin: vec![0.0], scale: 1.0 },
            shape: Vec::new(),
            is_scalar: true,
        }
    }

    fn coordinates<'a>(&'a self, x: &'a [f64]) -> impl Iterator<Item = f64> + 'a {
        x.iter().zip(&self.frame.origin).map(|(x, origin)| (x - origin) / self.frame.scale)
    }

    fn is_within_reach(&self, x: &[f64]) -> bool {
        let step = |axis: usize| {
            self.shape.get(axis * (self.landscape.dim + 1)).map_or(1.0, |&length| length.into())
        };
        self.kind == Kind::HitAndRun
            || self.coordinates(x).enumerate().all(|(axis, u)| u.abs() <= FARTHEST * step(axis))
    }

    /// Nudges the origin so that `x` has exact `f32` coordinates.
    fn hold_exactly(&mut self, x: &[f64]) -> Result<()> {
        if !self.is_within_reach(x) {
            let problem = format!(
                "it is over {FARTHEST} steps from the mode, if the density has one; start nearer, or take longer steps"
            );
            return Err(Error::input("start", problem));
        }
        self.frame.origin = self
            .coordinates(x)
            .zip(x)
            .map(|(u, x)| x - self.frame.scale * f64::from(u as f32))
            .collect();
        Ok(())
    }

    pub fn start_at(&self, x: &[f64]) -> Start {
        Start::at(
            if self.is_scalar { x[0].into() } else { point_value(x) },
            encode(self.coordinates(x)),
        )
    }

    fn placed(&self) -> Placed<'_> {
        Placed { landscape: &self.landscape, frame: self.frame.clone() }
    }

    fn kernel(&self, gauges: Gauges, start: &[u32]) -> Result<Arc<dyn Kernel>> {
        let (placed, Landscape { body, dim, .. }) = (self.placed(), &self.landscape);
        let side = |origin: &f64| {
            body.sides.map(|(low, high)| {
                [low, high].map(|end| ((end - origin) / self.frame.scale) as f32)
            })
        };
        let walls = placed.walls(
            self.frame.origin.iter().filter_map(side).collect(),
            body.radius,
            0.0,
            false,
        );
        placed.walk(
            Proposal::new(self.kind, *dim, self.shape.clone()),
            walls,
            &self.rule,
            gauges,
            start,
        )
    }
}

impl Family for Ball {
    fn extremes(&self) -> Vec<Start> {
        let (body, mode) = (&self.landscape.body, &self.frame.origin);
        // A walk can be stuck for ever in the very tip of a polytope, so it starts some way in.
        let inset = if body.facets.is_empty() && self.kind != Kind::HitAndRun { 0.0 } else { 0.1 };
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

    fn lower(&self, start: &Start) -> Result<Lowered> {
        self.lower_watching(start, &[])
    }

    fn has_coordinates(&self) -> bool {
        true
    }

    fn lower_watching(&self, start: &Start, more: &[(String, Formula)]) -> Result<Lowered> {
        let start = start.state().unwrap_or_default();
        let (mut gauges, mut statistics) = self.placed().gauges(start, more, |_| None)?;
        let unmoved =
            gauges.add(Gauge::At(start.iter().map(|&word| f32::from_bits(word)).collect()));
        statistics.push(Statistic::new("still at the start", unmoved, Range::Cells(2)));
        Ok(Lowered { kernel: self.kernel(gauges, start)?, statistics })
    }

    fn theory(self: Arc<Self>, start: &Start, lowered: &Lowered) -> Result<Theory> {
        let (mode, mut dispersed) = (&self.frame.origin, self.extremes());
        dispersed.truncate(3);
        let from = self.placed().point(start.state().unwrap_or_default());
        let others = self.landscape.dispersed(mode, &from, self.frame.scale);
        dispersed
            .extend(others.iter().filter(|x| self.is_within_reach(x)).map(|x| self.start_at(x)));
        // A density gives no mass to the start, which is the last thing watched.
        let caps = Vec::from_iter(lowered.statistics.last().map(|unmoved| Cap {
            reading: unmoved.reading,
            cell: 1,
            mass: 0.0,
        }));
        let (pairings, advice) = match self.kind {
            Kind::HitAndRun => (
                Vec::new(),
                "hit-and-run has no coupling here; the ball and gaussian proposals have",
            ),
            _ => (
                vec![Pairing::Tailored],
                "a walk can be certified where its target can be drawn from exactly: a Gaussian, a product law on a box, or a body that fills much of its bounding box",
            ),
        };
        let sampler = self.landscape.envelope(mode).map(|envelope| {
            Sampler::Direct(Origin::drawn(move |stream, state| {
                let x = draws::repeat(stream, |stream| self.landscape.trial(&envelope, stream));
                state.copy_from_slice(&encode(self.coordinates(&x)));
            }))
        });
        Ok(Theory { sampler, pairings, caps, advice: Some(advice), dispersed, ..Theory::default() })
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        let nearest =
            if self.is_scalar { "give a `mesh`" } else { "`grid` is its finite counterpart" };
        Err(Error::input(
            "model",
            format!("it is continuous, so its states cannot be listed; {nearest}"),
        ))
    }

    fn state_shape(&self) -> Vec<usize> {
        if self.is_scalar { Vec::new() } else { vec![self.landscape.dim] }
    }

    fn decode(&self, states: &[u32]) -> Values {
        let (low, high) = self.landscape.body.sides.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let place = |(&word, origin): (&u32, &f64)| {
            (origin + self.frame.scale * f64::from(f32::from_bits(word))).clamp(low, high)
        };
        Values::Reals(states.iter().zip(self.frame.origin.iter().cycle()).map(place).collect())
    }

    fn body(&self) -> Option<&Body> {
        Some(&self.landscape.body)
    }
}
