//! A landscape in a kernel's `f32` coordinates.
//!
//! The origin is put at a mode and the unit is one step, so neither a far-off body nor a large
//! constant costs any digits. A probe checks that, and falls back to `f64` if it has to.

use std::sync::Arc;

use super::Landscape;
use crate::error::Result;
use crate::formula::{Formula, Frame, Program, common_unit};
use crate::geometry::Facet;
use crate::kernel::lanes::framed;
use crate::kernel::{Kernel, Reading};
use crate::model::family::{Range, Statistic};
use crate::model::rule::Rule;
use crate::spaces::numbered::weights::unwatchable;
use crate::spaces::points::observables::{Observable, Observables};
use crate::spaces::points::walk::proposal::Proposal;
use crate::spaces::points::walk::walls::{self, Ball, FAR, Walls};
use crate::spaces::points::walk::{Density, WalkKernel};

/// How much wider a grid's walls are, relative to their size, so that `f32` loses no surface point.
const HAIR: f64 = 2e-7;

/// A landscape and the frame of its kernel.
pub struct Placed<'a> {
    pub landscape: &'a Landscape,
    pub frame: Frame,
}

/// A kernel's coordinates as its state.
pub fn encode(coordinates: impl IntoIterator<Item = f64>) -> Arc<[u32]> {
    // Adding zero turns −0 into +0, so that equal points have equal words.
    coordinates.into_iter().map(|u| (u as f32 + 0.0).to_bits()).collect()
}

impl Placed<'_> {
    pub fn point(&self, state: &[u32]) -> Vec<f64> {
        let place = |(&word, origin): (&u32, &f64)| {
            origin + self.frame.scale * f64::from(f32::from_bits(word))
        };
        state.iter().zip(&self.frame.origin).map(place).collect()
    }

    /// The body's walls. On a grid they are a hair wider, so that rounding loses no surface point.
    pub fn walls(
        &self,
        sides: Vec<[f32; 2]>,
        radius: Option<f64>,
        reach: f32,
        is_grid: bool,
    ) -> Walls {
        let hair = if is_grid { HAIR } else { 0.0 };
        let (body, Frame { origin, scale }) = (&self.landscape.body, &self.frame);
        let ball = radius.map(|radius| Ball {
            centre: origin.iter().map(|origin| (-origin / scale) as f32).collect(),
            reach,
            squared_radius: ((radius / scale).powi(2) * (1.0 + hair)).min(FAR.into()) as f32,
        });
        let facets = body.facets.iter().map(|facet| self.facet(facet, is_grid)).collect();
        Walls { sides, ball, facets }
    }

    fn facet(&self, facet: &Facet, is_grid: bool) -> walls::Facet {
        let Frame { origin, scale } = &self.frame;
        let terms = || facet.normal.iter().zip(origin);
        let height: f64 = terms().map(|(normal, origin)| normal * origin).sum();
        if let Some(unit) = common_unit(&facet.normal).filter(|_| is_grid) {
            // Whole numbers add up exactly, so the wall can stand midway between two layers of points.
            let size: f64 = terms().map(|(normal, origin)| (normal * origin).abs()).sum();
            let rounding = 16.0 * f64::EPSILON * (size + facet.offset.abs());
            let layers = ((facet.offset - height + rounding) / (unit * scale)).floor();
            let normal = facet.normal.iter().map(|normal| (normal / unit).round());
            return walls::Facet::new(&Vec::from_iter(normal), layers + 0.5);
        }
        let sides = facet.normal.iter().zip(self.landscape.body.bounds());
        let span: f64 = sides.map(|(normal, (low, high))| normal.abs() * (high - low)).sum();
        let hair = if is_grid { HAIR * span } else { 0.0 };
        let offset = (facet.offset - height + hair + 1e-15 * height.abs()) / scale;
        walls::Facet::new(&facet.normal, offset)
    }

    /// The landscape's statistics and `more`, each coordinate and their sum. `ready` may give a
    /// observable and its offset for a formula; otherwise it is compiled.
    pub fn observables(
        &self,
        start: &[u32],
        more: &[(String, Formula)],
        ready: impl Fn(&Formula) -> Option<(Observable, f64)>,
    ) -> Result<(Observables, Vec<Statistic>)> {
        let (dim, Frame { origin, scale }) = (self.landscape.dim, &self.frame);
        let (mut observables, mut statistics) = (Observables::new(dim), Vec::new());
        for (name, formula, constant) in self.landscape.watched(more) {
            let is_finite = |x: &Vec<f64>| formula.eval(x).is_finite();
            // The log-density, which may be costly, is known to be finite at both.
            if !self.is_log_density(formula)
                && ![origin, &self.point(start)].into_iter().all(is_finite)
            {
                return Err(unwatchable(name));
            }
            let (observable, offset) = ready(formula).unwrap_or_else(|| self.compiled(formula));
            statistics.push(
                Statistic::new(name, observables.add(observable), Range::Real)
                    .scaled(constant + offset, 1.0),
            );
        }
        let coordinates = &self.landscape.coordinates;
        if dim > 1 {
            let name = if coordinates.are_sampled() { "sum" } else { "unconstrained sum" };
            statistics.push(
                Statistic::new(name, observables.sum(), Range::Real)
                    .scaled(origin.iter().sum(), *scale),
            );
        }
        let bins = (1024 / coordinates.dim() as u32).clamp(16, 128);
        let axes = coordinates.sampled_axes();
        for (index, name) in coordinates.names().into_iter().enumerate() {
            let statistic = match axes[index] {
                Some(axis) => Statistic::new(name, Reading::at(axis), Range::Real)
                    .scaled(origin[axis], *scale),
                None => {
                    let formula = coordinates.coordinate(index);
                    let (observable, offset) =
                        ready(&formula).unwrap_or_else(|| self.compiled(&formula));
                    Statistic::new(name, observables.add(observable), Range::Real)
                        .scaled(offset, 1.0)
                }
            };
            statistics.push(Statistic { bins, ..statistic });
        }
        Ok((observables, statistics))
    }

    /// A formula as an observable, and its offset.
    fn compiled(&self, formula: &Formula) -> (Observable, f64) {
        let program = Program::compile(formula, &self.frame);
        let offset = program.offset();
        (Observable::Formula(program), offset)
    }

    /// Whether a watched formula is the landscape's own.
    pub fn is_log_density(&self, formula: &Formula) -> bool {
        std::ptr::eq(formula, &self.landscape.log_density)
    }

    /// The density's own program as an observable, and its offset, if `formula` is the log-density.
    pub fn observable_of(&self, density: &Density, formula: &Formula) -> Option<(Observable, f64)> {
        self.is_log_density(formula)
            .then(|| (Observable::Formula(density.program.clone()), density.program.offset()))
    }

    pub fn walk(
        &self,
        proposal: Proposal,
        walls: Walls,
        density: Density,
        rule: &Rule,
        observables: Observables,
    ) -> Result<Arc<dyn Kernel>> {
        let metropolis = rule.is_metropolis().then_some(rule.pace() as f32);
        Ok(framed(WalkKernel {
            proposal,
            walls,
            density,
            rule: rule.program()?,
            metropolis,
            observables,
        }))
    }
}
