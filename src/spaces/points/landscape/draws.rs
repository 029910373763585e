//! Exact draws from a landscape by rejection, where some envelope accepts often enough.

use faer::linalg::solvers::{Llt, Solve};
use faer::{Mat, Side};

use super::{Landscape, along, stream};
use crate::backend::Origin;
use crate::formula::Formula;
use crate::kernel::random::Stream;
use crate::model::family::Categorical;
use crate::vector::norm;

/// An envelope is used if this many trials give [`SUCCESSES`].
const TRIALS: usize = 4000;
const SUCCESSES: usize = 10;
/// The costliest density that is drawn by rejection. Trials of a costlier one would take over a second.
const MAX_TRIAL_COST: usize = 250_000;
/// Under this much work, a draw is priced as any other.
const DEAR_DRAW: f64 = 2e4;
/// The work of a trial for each axis, besides the density.
const AXIS_COST: usize = 30;
/// The most products of two terms in expanding a sum over rows as a quadratic: a few seconds.
const MAX_EXPANSION: usize = 100_000_000;
/// A pivot under this share of its diagonal entry is what rounding leaves of 0.
const SINGULAR: f64 = 1e-13;
/// So many widths out, the rounding of a direction is still a small part of a width.
const FAR_WIDTHS: f64 = 1e14;
/// Pieces in the envelope of each axis of a product law.
const PIECES: usize = 512;

/// About how many trials make a draw, or ∞ if too few succeed to draw by repeating them.
pub fn trials<T>(trial: impl Fn(&mut Stream) -> Option<T>) -> f64 {
    let mut stream = stream(0);
    let last = (1..=TRIALS).filter(|_| trial(&mut stream).is_some()).nth(SUCCESSES);
    last.map_or(f64::INFINITY, |last| last as f64 / (SUCCESSES + 1) as f64)
}

pub fn succeeds<T>(trial: impl Fn(&mut Stream) -> Option<T>) -> bool {
    trials(trial).is_finite()
}

/// Draws by rejection that take this much work each. Dear ones say so, and a cheaper sampler is sought.
pub fn origin(cost: f64, draw: impl Fn(&mut Stream, &mut [u32]) + Send + Sync + 'static) -> Origin {
    if cost < DEAR_DRAW { Origin::drawn(draw) } else { Origin::priced(cost, draw) }
}

/// Repeats a trial for which [`trials`] is finite.
pub fn repeat<T>(stream: &mut Stream, trial: impl Fn(&mut Stream) -> Option<T>) -> T {
    loop {
        if let Some(drawn) = trial(stream) {
            return drawn;
        }
    }
}

/// The Cholesky factors of a matrix that is positive definite by more than its rounding.
fn definite(matrix: &Mat<f64>) -> Option<Llt<f64>> {
    let factors = matrix.llt(Side::Lower).ok()?;
    let is_firm = |axis| factors.L()[(axis, axis)].powi(2) > SINGULAR * matrix[(axis, axis)];
    (0..matrix.nrows()).all(is_firm).then_some(factors)
}

/// A law above the landscape's, to propose from.
pub enum Envelope {
    /// Uniform on the bounding box, or on the ball, under a ceiling for the log-density.
    Flat { in_ball: bool, ceiling: f64 },
    /// The log-density is quadratic; `factor` is the Cholesky factor of the precision.
    Gaussian { mean: Vec<f64>, factor: Mat<f64> },
    /// The log-density is a sum over the axes.
    Product(Vec<Staircase>),
}

/// One axis's term, under a ceiling for each of some equal pieces.
pub struct Staircase {
    term: Formula,
    low: f64,
    width: f64,
    ceilings: Vec<f64>,
    pieces: Categorical,
}

impl Landscape {
    /// A proved upper bound for the log-density on the body, if rejection is worth trying.
    pub fn ceiling(&self) -> Option<f64> {
        let bounded = self.suits_rejection().then(|| self.log_density.range(self.body.bounds()))?;
        bounded.map(|range| range.1).filter(|ceiling| ceiling.is_finite())
    }

    fn suits_rejection(&self) -> bool {
        !self.body.is_everywhere() && (self.is_flat() || self.cost() <= MAX_TRIAL_COST)
    }

    /// Whether to keep a point proposed uniformly under the ceiling.
    pub fn keeps(&self, x: &[f64], ceiling: f64, stream: &mut Stream) -> bool {
        libm::log(stream.fraction()) < self.log_density.eval(x) - ceiling
    }

    /// The first envelope that works. `near` is a point near the mode.
    pub fn envelope(&self, near: &[f64]) -> Option<Envelope> {
        let flat = |in_ball| self.ceiling().map(|ceiling| Envelope::Flat { in_ball, ceiling });
        let candidates: [&dyn Fn() -> Option<Envelope>; 4] = [
            &|| self.gaussian(near),
            &|| self.product(),
            &|| self.body.radius.and_then(|_| flat(true)),
            &|| flat(false),
        ];
        candidates
            .into_iter()
            .filter_map(|candidate| candidate())
            .find(|envelope| succeeds(|stream| self.trial(envelope, stream)))
    }

    /// Minus the curvature of a quadratic log-density, and its slope at `near`.
    fn quadratic(&self, near: &[f64], work: usize) -> Option<(Mat<f64>, Vec<f64>)> {
        if self.log_density.rows() * (self.dim + 2).pow(2) > work {
            return None;
        }
        let (curvature, slope) = self.log_density.quadratic(self.dim, near)?;
        let entry = |row: usize, column: usize| -curvature[row * self.dim + column];
        Some((Mat::from_fn(self.dim, self.dim, entry), slope))
    }

    /// Whether the log-density is a quadratic that fails to fall off in some direction.
    pub(super) fn is_degenerate_gaussian(&self, near: &[f64]) -> bool {
        let Some((precision, _)) = self.quadratic(near, MAX_EXPANSION / 10) else { return false };
        if definite(&precision).is_some() {
            return false;
        }
        // A very vague prior is lost in the rounding of the matrix, but shows far out in the density.
        let Ok(eigen) = precision.self_adjoint_eigen(Side::Lower) else { return false };
        let flattest: Vec<_> = eigen.U().col(0).iter().copied().collect();
        let narrowest = eigen.S()[self.dim - 1].max(f64::MIN_POSITIVE).sqrt().recip().min(1.0);
        let is_level = |widths: f64| {
            self.height(&along(near, &flattest, widths * narrowest)) > self.height(near) - 1.0
        };
        is_level(FAR_WIDTHS) || is_level(-FAR_WIDTHS)
    }

    fn gaussian(&self, near: &[f64]) -> Option<Envelope> {
        let (precision, slope) = self.quadratic(near, MAX_EXPANSION)?;
        let cholesky = definite(&precision)?;
        let shift = cholesky.solve(Mat::from_fn(self.dim, 1, |row, _| slope[row]));
        let mean = (0..self.dim).map(|axis| near[axis] + shift[(axis, 0)]).collect();
        Some(Envelope::Gaussian { mean, factor: cholesky.L().to_owned() })
    }

    fn product(&self) -> Option<Envelope> {
        let terms = self.log_density.separate(self.dim).filter(|_| self.suits_rejection())?;
        let staircase = |(term, &(low, high)): (Formula, &(f64, f64))| {
            let width = (high - low) / PIECES as f64;
            let ceiling = |piece| {
                term.range(&[(low + width * piece as f64, low + width * (piece + 1) as f64)])
                    .map(|range| range.1)
            };
            let ceilings = (0..PIECES)
                .map(|piece| ceiling(piece).filter(|&it| it < f64::INFINITY))
                .collect::<Option<Vec<_>>>()?;
            let pieces =
                ceilings.iter().any(|it| it.is_finite()).then(|| Categorical::new(&ceilings))?;
            Some(Staircase { term, low, width, ceilings, pieces })
        };
        let axes =
            terms.into_iter().zip(self.body.bounds()).map(staircase).collect::<Option<Vec<_>>>()?;
        axes.iter()
            .all(|axis| succeeds(|stream| axis.trial(stream)))
            .then_some(Envelope::Product(axes))
    }

    /// The work of a [`Landscape::trial`].
    pub fn trial_cost(&self, envelope: &Envelope) -> f64 {
        let density = match envelope {
            Envelope::Gaussian { .. } => self.dim * (self.dim + self.body.facets.len()),
            _ => self.cost(),
        };
        (AXIS_COST * self.dim + density) as f64
    }

    /// A draw from π, or nothing if the proposal is refused.
    pub fn trial(&self, envelope: &Envelope, stream: &mut Stream) -> Option<Vec<f64>> {
        let mut normals = || (0..self.dim).map(|_| stream.normal()).collect::<Vec<_>>();
        let x: Vec<_> = match envelope {
            Envelope::Flat { in_ball: true, .. } => {
                let direction = normals();
                let radius =
                    self.body.radius? * libm::pow(stream.fraction(), 1.0 / self.dim as f64);
                let factor = radius / norm(&direction);
                direction.iter().map(|it| it * factor).collect()
            }
            Envelope::Flat { .. } => self
                .body
                .bounds()
                .iter()
                .map(|(low, high)| low + (high - low) * stream.fraction())
                .collect(),
            Envelope::Gaussian { mean, factor } => {
                let mut offset = normals();
                for row in (0..self.dim).rev() {
                    let known: f64 =
                        (row + 1..self.dim).map(|later| factor[(later, row)] * offset[later]).sum();
                    offset[row] = (offset[row] - known) / factor[(row, row)];
                }
                mean.iter().zip(offset).map(|(mean, offset)| mean + offset).collect()
            }
            Envelope::Product(axes) => {
                axes.iter().map(|axis| repeat(stream, |stream| axis.trial(stream))).collect()
            }
        };
        let kept = self.body.contains(&x)
            && match envelope {
                Envelope::Flat { ceiling, .. } => self.keeps(&x, *ceiling, stream),
                _ => true,
            };
        kept.then_some(x)
    }
}

impl Staircase {
    fn trial(&self, stream: &mut Stream) -> Option<f64> {
        let piece = self.pieces.draw(stream);
        let x = self.low + self.width * (piece as f64 + stream.fraction());
        (libm::log(stream.fraction()) < self.term.eval(&[x]) - self.ceilings[piece]).then_some(x)
    }
}
