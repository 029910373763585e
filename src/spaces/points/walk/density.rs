//! A log-density as kernels evaluate it: in `f32` from a frame's coordinates, or else in `f64`.

use crate::formula::{Formula, Frame, LANES as N, Lanes, Program};

#[derive(Clone)]
pub struct Density {
    pub formula: Formula,
    pub frame: Frame,
    pub program: Program,
    /// Set when `f32` would distort the chain. The formula then runs in `f64`, on the CPU alone.
    pub needs_f64: bool,
}

impl Density {
    /// The point at a kernel's coordinates.
    pub fn point(&self, coordinates: impl Iterator<Item = f32>) -> Vec<f64> {
        let axes = coordinates.zip(&self.frame.origin);
        axes.map(|(u, origin)| origin + self.frame.scale * f64::from(u)).collect()
    }

    /// The log-density there, in `f64`.
    pub fn exact(&self, coordinates: impl Iterator<Item = f32>) -> f64 {
        self.formula.eval(&self.point(coordinates))
    }

    #[inline(never)]
    pub fn exact_lanes(&self, points: &[Lanes]) -> Vec<f64> {
        (0..N).map(|lane| self.exact(points.iter().map(|axis| axis[lane]))).collect()
    }
}
