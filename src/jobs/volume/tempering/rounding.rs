//! Finding coordinates in which a body is round.
//!
//! The Dikin ellipsoid at the analytic centre has the body's shape to within a factor of the number of
//! facets, however thin the body is. The covariance of a cloud of chains then corrects that, as often
//! as it takes.

use faer::linalg::solvers::{Solve, SolveLstsq};
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::{Col, Mat, MatRef, Par, Side};

use super::{Tempering, too_thin};
use crate::backend::Progress;
use crate::error::Result;
use crate::kernel::random::StreamKey;

/// The most Newton steps towards the analytic centre. Each can take the point half as far again from
/// the nearest facet.
const NEWTON_STEPS: usize = 400;
/// A point is central enough once a Newton step would change no slack by more than this share.
const CENTRAL: f64 = 0.05;
/// The most rounds of sampling. Each about doubles the variance along a direction not yet filled.
const ROUNDS: u64 = 40;
/// A cloud has this many chains for each dimension. The variances of two such clouds, along any
/// direction, are within a factor of about 1.8.
const CHAINS_TO_A_DIMENSION: usize = 24;
const LEAST_CHAINS: usize = 1024;
/// A body is round once a round of sampling changes no variance by more than this factor.
const STEADY: f64 = 2.25;

/// Points in a body, one after another.
pub struct Cloud {
    dim: usize,
    points: Vec<f64>,
}

impl Cloud {
    /// As many points as a covariance needs, taken at even intervals from `points`.
    pub fn from_points<'a>(dim: usize, points: impl Iterator<Item = &'a [f64]> + Clone) -> Self {
        let interval = (points.clone().count() / Self::size(dim)).max(1);
        Self { dim, points: points.step_by(interval).flatten().copied().collect() }
    }

    fn size(dim: usize) -> usize {
        (CHAINS_TO_A_DIMENSION * dim).max(LEAST_CHAINS)
    }

    /// The points as columns.
    fn columns(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.points, self.dim, self.points.len() / self.dim)
    }

    fn mean(&self) -> Vec<f64> {
        self.columns().row_iter().map(|row| row.sum() / row.ncols() as f64).collect()
    }

    /// The points less their mean, as columns.
    fn centred(&self) -> Mat<f64> {
        let mean = self.mean();
        let columns = self.columns();
        Mat::from_fn(self.dim, columns.ncols(), |axis, point| columns[(axis, point)] - mean[axis])
    }

    fn covariance(&self) -> Mat<f64> {
        let centred = self.centred();
        &centred * centred.transpose() / centred.ncols() as f64
    }

    /// The variances along the principal axes, the least first.
    fn variances(&self) -> Result<Vec<f64>> {
        self.covariance().self_adjoint_eigenvalues(Side::Lower).map_err(|_| too_thin())
    }

    /// Whether the points are spread, along some direction, over twice as widely as chance would spread
    /// so many points of a round body (Marchenko and Pastur's edge).
    pub fn is_elongated(&self) -> Result<bool> {
        let by_chance = 1.0 + (self.dim as f64 / self.columns().ncols() as f64).sqrt();
        Ok(self.variances()?[self.dim - 1].sqrt() > 2.0 * by_chance)
    }
}

impl Tempering {
    /// Makes the body round, and tells whether the search came to rest.
    pub fn round(&mut self, key: StreamKey, progress: &Progress) -> Result<bool> {
        self.centre(progress)?;
        let mut inverse = Mat::zeros(self.dim(), self.dim());
        invert_upper_triangular(inverse.as_mut(), self.barrier_rows().qr().thin_R(), Par::Seq);
        self.change_axes(&inverse)?;
        let origin = Cloud { dim: self.dim(), points: vec![0.0; self.dim()] };
        self.round_from(&origin, key, progress)
    }

    /// The same by sampling alone, with chains that begin at the points of `starts`.
    pub fn round_from(
        &mut self,
        starts: &Cloud,
        key: StreamKey,
        progress: &Progress,
    ) -> Result<bool> {
        let dim = self.dim();
        let points = starts.points.iter().copied().cycle().take(dim * Cloud::size(dim));
        let mut cloud = Cloud { dim, points: points.collect() };
        // Across a turned cube a sweep adds a variance of about 3/dim, so a round adds about 1.
        let sweeps = 8 + dim / 4;
        for round in 0..ROUNDS {
            self.walker().walk(&mut cloud.points, 0.0, sweeps, (key, round << 32), progress)?;
            let variances = cloud.variances()?;
            self.whiten(&mut cloud)?;
            // Chains fresh from their starts may show a variance of 1 on their way to a greater.
            if round > 0 && variances[0] > STEADY.recip() && variances[dim - 1] < STEADY {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Changes to coordinates in which `cloud` has mean 0 and covariance 1.
    fn whiten(&mut self, cloud: &mut Cloud) -> Result<()> {
        let factor = cloud.covariance().llt(Side::Lower).map_err(|_| too_thin())?.L().to_owned();
        self.move_origin(&cloud.mean());
        let rotation = self.change_axes(&factor)?;
        let moved = (factor * rotation).partial_piv_lu().solve(cloud.centred());
        cloud.points = moved.col_iter().flat_map(|point| point.iter()).copied().collect();
        Ok(())
    }

    /// Moves the origin to the analytic centre, where the product of the slacks is greatest, by damped
    /// Newton steps.
    fn centre(&mut self, progress: &Progress) -> Result<()> {
        let facets = self.normals.nrows();
        for _ in 0..NEWTON_STEPS {
            progress.add(0.0)?;
            let rows = self.barrier_rows();
            let descent = Col::from_fn(rows.nrows(), |row| if row <= facets { -1.0 } else { 0.0 });
            let step = rows.qr().solve_lstsq(&descent);
            let changes = &rows * &step;
            let (of_facets, of_ellipsoid) = changes.split_at_row(facets);
            let largest = of_facets.norm_max().max(of_ellipsoid.norm_l2());
            if !largest.is_finite() {
                return Err(too_thin());
            }
            if largest < CENTRAL {
                break;
            }
            self.move_origin(&step.iter().map(|u| u / (1.0 + largest)).collect::<Vec<_>>());
        }
        Ok(())
    }

    /// A matrix B for which BᵀB is the Hessian at 0 of the barrier −Σ log slack; the Hessian itself would
    /// lose twice the digits. The rows of the facets and the ellipsoid's first add up to the gradient.
    fn barrier_rows(&self) -> Mat<f64> {
        let facets = self.normals.nrows();
        let further = if self.ellipsoid.is_some() { 1 + self.dim() } else { 0 };
        Mat::from_fn(facets + further, self.dim(), |row, axis| match &self.ellipsoid {
            _ if row < facets => self.normals[(row, axis)] / self.offsets[row],
            Some(ellipsoid) if row == facets => 2.0 * ellipsoid.slopes[axis] / ellipsoid.room,
            Some(ellipsoid) if row == facets + 1 + axis => {
                ellipsoid.scales[axis] * (2.0 / ellipsoid.room).sqrt()
            }
            _ => 0.0,
        })
    }
}
