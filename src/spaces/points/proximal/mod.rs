//! Certified draws from a log-concave density on a convex body, by the proximal sampler.
//!
//! From x it draws y = x + √η·N(0, I), and then x′ from the density times N(y, ηI), exactly, by rejection.
//! Theorems bound its distance from π after k steps; `docs/log-concave.md` states them. Pilots choose
//! the coordinates and η, which change the cost and never the guarantee.

mod centre;
mod kernel;
mod precision;
mod scheme;
mod tails;
#[cfg(test)]
mod tests;
mod tuning;
mod walls;

use std::ops::Range;
use std::sync::Arc;

use faer::Mat;

use super::landscape::Landscape;
use crate::backend::{Engine, Ensemble, Job, RESIDENT_BYTES};
use crate::error::{Error, Result};
use crate::formula::{Convex, Domain, LANES, Line};
use crate::kernel::purpose::Branch;
use crate::kernel::random::{Stream, StreamKey};
use crate::kernel::tally::Watch;
use crate::vector::{dot, norm};
use centre::Centre;
use kernel::{MOST_STEPS, State};
use scheme::Scheme;
use tuning::Tuned;

/// A run is given up after this many times the passes that it should take, and so many more.
const PATIENCE: u64 = 100;
const GRACE: u64 = 1 << 20;

/// What the search for a certificate found, or else why it found nothing.
pub type Found<T> = std::result::Result<T, String>;

/// A log-density that is proved concave on a convex set.
pub struct Problem {
    pub convex: Convex,
    /// Its walls include the formula's own.
    pub domain: Domain,
    /// The sampled coordinates, as messages call them.
    pub names: Vec<String>,
}

/// A tuned sampler, with the number of steps that its guarantee needs.
#[derive(Clone)]
pub struct Proximal {
    tuned: Arc<Tuned>,
    steps: f64,
}

impl Problem {
    pub fn prove(landscape: &Landscape, mut domain: Domain) -> Found<Self> {
        let names = sampled_names(landscape);
        let convex = landscape.log_density.prove_concave(&domain, &names)?;
        domain.walls.extend(convex.walls.iter().cloned());
        Ok(Self { convex, domain, names })
    }

    /// Minus the log-density.
    pub fn potential(&self, x: &[f64]) -> f64 {
        -self.convex.formula.eval(x)
    }

    /// The potential, and a subgradient of it.
    fn tangent(&self, x: &[f64]) -> (f64, Vec<f64>) {
        let (level, gradient) = self.convex.formula.gradient(x);
        (-level, gradient.into_iter().map(|slope| -slope).collect())
    }

    /// Whether a point is inside all the walls, and on none.
    fn holds(&self, x: &[f64]) -> bool {
        self.domain.walls.iter().all(|wall| wall.at(x) < 0.0)
            && self.domain.radius.is_none_or(|radius| norm(x) < radius)
    }
}

/// The user's name for each sampled coordinate, marked if it is a transform of theirs.
fn sampled_names(landscape: &Landscape) -> Vec<String> {
    let coordinates = &landscape.coordinates;
    let (names, axes) = (coordinates.names(), coordinates.sampled_axes());
    let name = |axis: usize| match axes.iter().position(|&it| it == Some(axis)) {
        Some(index) => names[index].clone(),
        None if names.len() == landscape.dim => format!("unconstrained({})", names[axis]),
        None => format!("u{}", axis + 1),
    };
    (0..landscape.dim).map(name).collect()
}

/// A landscape's body, as the prover takes it.
pub fn domain_of(landscape: &Landscape) -> Domain {
    let body = &landscape.body;
    let walls = body.walls().iter().map(|facet| Line::new(&facet.normal, -facet.offset)).collect();
    Domain { bounds: body.bounds().to_vec(), radius: body.radius, walls }
}

impl Proximal {
    /// A sampler whose draws are within `tail` + `error` of π. It leaves out at most `tail` of the mass.
    /// `near` is a point near the mode, and `unit` a length at which to begin looking at the density.
    pub fn prepare(
        problem: &Problem,
        landscape: &Landscape,
        (near, unit): (&[f64], f64),
        [tail, error]: [f64; 2],
        engine: &Engine,
    ) -> Result<Found<Self>> {
        engine.progress().begin("proving a bound for certified draws", 0.0);
        let Some(centre) = Centre::find(problem, landscape, near, unit, engine.progress())? else {
            return Ok(Err("no point was found inside the walls of the log-density".into()));
        };
        let schemes = Scheme::candidates(problem, &centre, tail, engine.progress())?;
        if schemes.is_empty() {
            return Ok(Err(
                "the tails of the density are not proved to fall off; a `box` would do".into(),
            ));
        }
        let tuned = tuning::cheapest(problem, &centre, schemes, error, &engine.on_cpu())?;
        Ok(tuned.and_then(|tuned| Self::with(Arc::new(tuned), error)))
    }

    /// The same sampler, run until it is within another `error` of the law that it keeps.
    pub fn within(&self, error: f64) -> Found<Self> {
        Self::with(self.tuned.clone(), error)
    }

    fn with(tuned: Arc<Tuned>, error: f64) -> Found<Self> {
        let steps = tuned.scheme.steps(tuned.eta, error);
        if steps < MOST_STEPS {
            return Ok(Self { tuned, steps });
        }
        Err(format!("a certified draw would take {steps:.0e} steps, and the limit is {MOST_STEPS}"))
    }

    /// The work of a draw. It is rounded, since the last bits of a metric differ between processors.
    pub fn cost(&self) -> f64 {
        let cost = self.tuned.cost(self.steps);
        libm::exp2((4.0 * libm::log2(cost)).round() / 4.0)
    }

    /// Some independent draws, one after another. Every one is run to its end, however long that takes.
    pub fn points(&self, engine: &Engine, key: StreamKey, indices: Range<u64>) -> Result<Vec<f64>> {
        let Tuned { scheme, eta, pace } = &*self.tuned;
        let kernel = scheme.kernel(*eta, self.steps);
        let (shape, job) = (kernel.shape(), Job::single(&kernel, &scheme.start(), key));
        let expected = (self.steps / pace).ceil() as u64;
        let batch = (RESIDENT_BYTES / 2 / shape.bytes).next_multiple_of(LANES);
        let mut points = Vec::new();
        for first in indices.clone().step_by(batch) {
            let chains = first..indices.end.min(first + batch as u64);
            let mut ensemble =
                Ensemble::new(engine, job.clone(), Watch::default(), chains.clone(), expected)?;
            let mut passes = expected;
            let states = loop {
                ensemble.advance(&[passes])?;
                let states = ensemble.states()?;
                if states.chunks(shape.words).all(|state| State(state).steps() >= self.steps) {
                    break states;
                }
                if passes > PATIENCE * expected + GRACE {
                    let problem = "a certified draw did not finish, so no bound is given; please report this model";
                    return Err(Error::Numerical(problem.into()));
                }
                passes += passes / 8 + 16;
            };
            for (index, state) in chains.zip(states.chunks(shape.words)) {
                let stream = &mut Stream::new(key.child(Branch::Start(1)), index);
                // An `f32` stands for all the numbers that round to it, or a fine grid would show its gaps.
                let spread = |u: f32| {
                    let gap = f64::from(u.abs().next_up() - u.abs());
                    f64::from(u) + gap * (stream.fraction() - 0.5)
                };
                points.extend(scheme.point(&Vec::from_iter(State(state).point().map(spread))));
            }
        }
        Ok(points)
    }
}

/// `origin` + `matrix`·`vector`.
fn displaced(origin: &[f64], matrix: &Mat<f64>, vector: &[f64]) -> Vec<f64> {
    let mut point = origin.to_vec();
    for (column, factor) in vector.iter().enumerate() {
        point
            .iter_mut()
            .zip(matrix.col_as_slice(column))
            .for_each(|(x, entry)| *x += factor * entry);
    }
    point
}

/// `matrix`ᵀ·`slopes`: a gradient in the coordinates that the matrix's columns are the axes of.
fn along_axes(matrix: &Mat<f64>, slopes: &[f64]) -> Vec<f64> {
    let along = |column| dot(matrix.col_as_slice(column), slopes);
    (0..matrix.ncols()).map(along).collect()
}

/// The least and the greatest eigenvalue of a symmetric matrix, or 0 and ∞ if they cannot be found.
fn eigenvalue_range(matrix: &Mat<f64>) -> [f64; 2] {
    /// Eigenvalues are found to within far less than this share of the greatest.
    const ROUNDING: f64 = 1e-12;
    let Ok(all) = matrix.self_adjoint_eigenvalues(faer::Side::Lower) else {
        return [0.0, f64::INFINITY];
    };
    let (least, greatest) = (all[0], all[all.len() - 1]);
    [least - ROUNDING * greatest.abs(), greatest + ROUNDING * greatest.abs()]
}
