//! The chain of [`AxisWalk`](crate::spaces::points::axis_walk::AxisWalk) as a kernel, for a GPU.
//!
//! A kernel knows balls and no ellipsoids, so its coordinates are the uᵢ times the ellipsoid's scales.
//! Hit-and-run along the axes is the same chain at any such scales.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Ellipsoid, Tempering};
use crate::error::Result;
use crate::formula::{Formula, Frame, Program, Scope, Variables};
use crate::kernel::Kernel;
use crate::kernel::lanes::framed;
use crate::model::rule::Rule;
use crate::spaces::points::observables::Observables;
use crate::spaces::points::walk::proposal::{Kind, Proposal};
use crate::spaces::points::walk::walls::{Ball, Facet, Walls};
use crate::spaces::points::walk::{Density, WalkKernel};

/// The most that the ball's squared radius, times the dimension, may be to the room in it at the origin.
/// Rounding to `f32` then changes the volume by under about one part in 10,000.
const MAX_CANCELLATION: f64 = 4096.0;
/// The least ratio of two scales for which a kernel's squares stay well within the range of `f32`.
const LEAST_SCALE: f64 = 1e-12;

impl Tempering {
    /// Whether `f32` is precise enough for this body. It is not for a thin cap of a ball.
    pub fn suits_a_kernel(&self) -> bool {
        self.ellipsoid.as_ref().is_none_or(|ellipsoid| {
            ellipsoid.squared_radius() * self.dim() as f64 <= MAX_CANCELLATION * ellipsoid.room
                && (0..self.dim()).all(|axis| self.scale(axis) >= LEAST_SCALE)
        })
    }

    /// Hit-and-run under the density exp(−`a`·|u|²).
    pub fn kernel(&self, a: f64) -> Result<Arc<dyn Kernel>> {
        let dim = self.dim();
        let square = |axis: usize| format!("(x{} / {:e})^2", axis + 1, self.scale(axis));
        let text = format!("-{a:e} * ({})", (0..dim).map(square).collect::<Vec<_>>().join(" + "));
        let scope =
            Scope { constants: &BTreeMap::new(), variables: Variables::Point(dim), data: None };
        let formula = Formula::parse("log_density", &text, &scope)?;
        let frame = Frame { origin: vec![0.0; dim], scale: 1.0 };
        let program = Program::compile(&formula, &frame);
        Ok(framed(WalkKernel {
            proposal: Proposal::new(Kind::HitAndRun, dim, Vec::new()),
            walls: self.walls(),
            density: Density { formula, frame, program, needs_f64: false },
            rule: Rule::METROPOLIS.program()?,
            metropolis: Some(1.0),
            observables: Observables::new(dim),
        }))
    }

    /// Consecutive `points` as the kernel's states.
    pub fn encode(&self, points: &[f64]) -> Vec<u32> {
        let word = |(u, axis): (&f64, usize)| ((u * self.scale(axis)) as f32).to_bits();
        points.iter().zip((0..self.dim()).cycle()).map(word).collect()
    }

    /// The kernel's `states` as consecutive points.
    pub fn decode(&self, states: &[u32]) -> Vec<f64> {
        let u = |(&word, axis): (&u32, usize)| f64::from(f32::from_bits(word)) / self.scale(axis);
        states.iter().zip((0..self.dim()).cycle()).map(u).collect()
    }

    /// The kernel's coordinate along an `axis` over the body's own. It is 1 for the first, the longest.
    fn scale(&self, axis: usize) -> f64 {
        let relative = |ellipsoid: &Ellipsoid| ellipsoid.scales[axis] / ellipsoid.scales[0];
        self.ellipsoid.as_ref().map_or(1.0, relative)
    }

    fn walls(&self) -> Walls {
        let facet = |row: usize| {
            let entry = |axis| self.normals[(row, axis)] / self.scale(axis) / self.offsets[row];
            Facet::new(&Vec::from_iter((0..self.dim()).map(entry)), 1.0)
        };
        let ball = |ellipsoid: &Ellipsoid| {
            let unit = ellipsoid.scales[0];
            Ball {
                centre: ellipsoid.centre().map(|x| (x / unit) as f32).collect(),
                reach: 0.0,
                squared_radius: (ellipsoid.squared_radius() / (unit * unit)) as f32,
            }
        };
        Walls {
            sides: Vec::new(),
            ball: self.ellipsoid.as_ref().map(ball),
            facets: (0..self.normals.nrows()).map(facet).collect(),
        }
    }
}

impl Ellipsoid {
    /// The centre of the ball that it becomes when each coordinate is multiplied by its scale.
    fn centre(&self) -> impl Iterator<Item = f64> {
        self.slopes.iter().zip(self.scales.iter()).map(|(slope, scale)| -slope / scale)
    }

    fn squared_radius(&self) -> f64 {
        self.room + self.centre().map(|x| x * x).sum::<f64>()
    }
}
