//! Chains that spread out from a mode, round by round, so that the target's covariance can be learnt.

use std::sync::Arc;

use faer::{Col, Mat};

use super::covariance::shape;
use super::{Ball, RandomWalk};
use crate::backend::{Engine, Ensemble, Job, Origin};
use crate::error::Result;
use crate::exact::add_multiple;
use crate::formula::Frame;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::Watch;
use crate::model::rule::Rule;
use crate::spaces::points::axis_walk::{AxisWalk, step_cost};
use crate::spaces::points::landscape::Landscape;
use crate::spaces::points::observables::Observables;
use crate::spaces::points::walk::proposal::Kind;
use crate::vector::dot;

/// Chains in a polytope are cheap, and more of them give a truer shape.
const FEWEST_IN_POLYTOPE: usize = 2048;

/// The chains that spread out.
pub fn chains(dim: usize) -> usize {
    (24 * dim).next_multiple_of(256)
}

/// The steps of one round.
pub fn steps(dim: usize) -> u64 {
    12 * dim as u64 + 20
}

pub trait Spreading {
    /// Runs a round that proposes with the covariance of this Cholesky `factor`, and gives its work.
    fn advance(&mut self, factor: &Mat<f64>, key: StreamKey, engine: &Engine) -> Result<f64>;

    /// Where the chains are.
    fn points(&self) -> Vec<Vec<f64>>;
}

/// Chains at the frame's origin.
pub fn begin(landscape: &Landscape, frame: Frame) -> Box<dyn Spreading> {
    let (dim, body) = (landscape.dim, &landscape.body);
    if landscape.is_flat() && body.radius.is_none() && !body.facets.is_empty() {
        return Box::new(InPolytope::new(landscape, frame));
    }
    let kind = if landscape.is_flat() { Kind::HitAndRun } else { Kind::Gaussian };
    Box::new(ByKernel {
        ball: Ball { spans_body: kind == Kind::HitAndRun, ..Ball::new(landscape.clone(), frame) },
        walk: RandomWalk::new(kind, Rule::METROPOLIS),
        states: vec![0; dim].into(),
    })
}

/// For any target.
struct ByKernel {
    ball: Ball,
    walk: RandomWalk,
    states: Arc<[u32]>,
}

impl Spreading for ByKernel {
    fn advance(&mut self, factor: &Mat<f64>, key: StreamKey, engine: &Engine) -> Result<f64> {
        let dim = factor.nrows();
        self.ball.shape = shape(factor, 2.0 / (dim as f64).sqrt() / self.ball.frame.scale);
        let kernel = self.walk.kernel(&self.ball, Observables::new(dim), &self.states[..dim])?;
        let job = Job::single(&kernel, &Origin::Listed(self.states.clone()), key);
        let (chains, steps) = (0..chains(dim) as u64, steps(dim));
        let mut ensemble = Ensemble::new(engine, job, Watch::default(), chains, steps)?;
        let work = ensemble.cost_to(steps);
        ensemble.advance(&[steps])?;
        self.states = ensemble.states()?.into();
        Ok(work)
    }

    fn points(&self) -> Vec<Vec<f64>> {
        let placed = self.ball.placed();
        self.states.chunks(self.ball.landscape.dim).map(|state| placed.point(state)).collect()
    }
}

/// For the uniform law on a polytope, where a step can do with one number from each facet.
struct InPolytope {
    frame: Frame,
    /// The walls and the consecutive points, in the frame's coordinates.
    normals: Vec<Vec<f64>>,
    offsets: Col<f64>,
    points: Vec<f64>,
}

impl InPolytope {
    fn new(landscape: &Landscape, frame: Frame) -> Self {
        let walls = landscape.body.walls();
        let offsets =
            walls.iter().map(|wall| (wall.offset - dot(&wall.normal, &frame.origin)) / frame.scale);
        Self {
            offsets: offsets.collect(),
            normals: walls.into_iter().map(|wall| wall.normal).collect(),
            points: vec![0.0; landscape.dim * chains(landscape.dim).max(FEWEST_IN_POLYTOPE)],
            frame,
        }
    }
}

/// The products here are written out, since `faer`'s have other bits on other processors.
impl Spreading for InPolytope {
    fn advance(&mut self, factor: &Mat<f64>, key: StreamKey, engine: &Engine) -> Result<f64> {
        let (dim, facets) = (factor.nrows(), self.normals.len());
        // Rounding drops the factor's last digits, which depend on the processor too.
        let rounded = shape(factor, 1.0 / self.frame.scale);
        let factor = Mat::from_fn(dim, dim, |row, axis| f64::from(rounded[row * dim + axis]));
        let column = |axis: usize| &factor.col_as_slice(axis)[axis..];
        let rate = |facet: usize, axis: usize| dot(&self.normals[facet][axis..], column(axis));
        let walker = AxisWalk::new(&Mat::from_fn(facets, dim, rate), &self.offsets, None);

        // The walk is along the factor's columns, so the points are divided by it and then multiplied.
        for point in self.points.chunks_mut(dim) {
            for axis in 0..dim {
                let u = point[axis] / column(axis)[0];
                add_multiple(&mut point[axis..], -u, column(axis));
                point[axis] = u;
            }
        }
        let sweeps = (steps(dim) as usize).div_ceil(dim);
        engine
            .install(|| walker.walk(&mut self.points, 0.0, sweeps, (key, 0), engine.progress()))?;
        for point in self.points.chunks_mut(dim) {
            for axis in (0..dim).rev() {
                let u = std::mem::take(&mut point[axis]);
                add_multiple(&mut point[axis..], u, column(axis));
            }
        }
        Ok((self.points.len() * sweeps) as f64 * step_cost(facets))
    }

    fn points(&self) -> Vec<Vec<f64>> {
        let Frame { origin, scale } = &self.frame;
        let place = |point: &[f64]| origin.iter().zip(point).map(|(x, u)| x + scale * u).collect();
        self.points.chunks(origin.len()).map(place).collect()
    }
}
