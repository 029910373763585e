//! A body made round, ready for hit-and-run under the densities exp(−a·|u|²).
//!
//! The body is held in coordinates u of its own, in which its uniform law has about mean 0 and
//! covariance 1. Its ball is then an ellipsoid, whose axes are kept along those of u.

mod device;
mod rounding;

use faer::{Col, ColRef, Mat};

use crate::error::{Error, Result};
use crate::exact::add_multiple;
use crate::geometry::Body;
use crate::spaces::points::axis_walk::{self, AxisWalk, Ellipsoid};

pub use rounding::Cloud;

/// An affine image of a body, with 0 inside it.
pub struct Tempering {
    /// The body lies where `normals`·u ≤ `offsets`. The sides of a box are among the rows.
    normals: Mat<f64>,
    offsets: Col<f64>,
    ellipsoid: Option<Ellipsoid>,
    /// The logarithm of the volume, in the original body, of a unit cube of coordinates.
    pub log_unit: f64,
}

impl Tempering {
    /// The body as it is, seen from its centre.
    pub fn new(body: &Body) -> Self {
        let walls = body.walls();
        let ball = |radius: f64| Ellipsoid {
            scales: Col::ones(body.dim),
            slopes: Col::zeros(body.dim),
            room: radius * radius,
        };
        let mut tempering = Self {
            normals: Mat::from_fn(walls.len(), body.dim, |row, axis| walls[row].normal[axis]),
            offsets: walls.iter().map(|wall| wall.offset).collect(),
            ellipsoid: body.radius.map(ball),
            log_unit: 0.0,
        };
        tempering.move_origin(body.centre());
        tempering
    }

    pub fn dim(&self) -> usize {
        self.normals.ncols()
    }

    /// The body in its present coordinates, laid out for walking.
    pub fn walker(&self) -> AxisWalk<'_> {
        AxisWalk::new(&self.normals, &self.offsets, self.ellipsoid.as_ref())
    }

    /// About the nanoseconds that one step takes.
    pub fn step_cost(&self) -> f64 {
        axis_walk::step_cost(self.normals.nrows())
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        self.ellipsoid.as_ref().is_none_or(|ellipsoid| ellipsoid.room_at(point) >= 0.0)
            && self.slacks(point).iter().all(|&slack| slack >= 0.0)
    }

    /// How far `point` is inside each facet.
    fn slacks(&self, point: &[f64]) -> Vec<f64> {
        let mut slacks: Vec<f64> = self.offsets.iter().copied().collect();
        for (axis, &u) in point.iter().enumerate() {
            add_multiple(&mut slacks, -u, self.normals.col_as_slice(axis));
        }
        slacks
    }

    /// Counts coordinates from `point`.
    fn move_origin(&mut self, point: &[f64]) {
        self.offsets = ColRef::from_slice(&self.slacks(point)).to_owned();
        if let Some(ellipsoid) = &mut self.ellipsoid {
            ellipsoid.room = ellipsoid.room_at(point);
            ellipsoid.slopes =
                Col::from_fn(point.len(), |axis| ellipsoid.slope_at(axis, point[axis]));
        }
    }

    /// Changes to coordinates v with u = `triangle`·W·v, and gives the rotation W. That turns the axes
    /// onto the ellipsoid's. With no ellipsoid it is the identity, so that a box keeps its own axes,
    /// along which a walk mixes fastest.
    fn change_axes(&mut self, triangle: &Mat<f64>) -> Result<Mat<f64>> {
        let dim = self.dim();
        let mut rotation = Mat::identity(dim, dim);
        if let Some(ellipsoid) = &mut self.ellipsoid {
            let scaled = ellipsoid.scales.as_diagonal() * triangle;
            let principal = scaled.svd().map_err(|_| too_thin())?;
            rotation = principal.V().to_owned();
            ellipsoid.scales = principal.S().column_vector().to_owned();
            ellipsoid.slopes = rotation.transpose() * (triangle.transpose() * &ellipsoid.slopes);
        }
        self.normals = &self.normals * triangle * &rotation;
        self.log_unit += (0..dim).map(|axis| libm::log(triangle[(axis, axis)].abs())).sum::<f64>();
        if self.log_unit.is_finite() { Ok(rotation) } else { Err(too_thin()) }
    }
}

fn too_thin() -> Error {
    Error::input(
        "model",
        "the body is too thin to be made round; rescale its coordinates, or leave out those that are all but fixed",
    )
}
