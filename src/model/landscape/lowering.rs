//! A landscape in a kernel's `f32` coordinates.
//!
//! The origin is put at a mode and the unit is one step, so neither a far-off body nor a large
//! constant costs any digits. A probe checks that, and falls back to `f64` if it has to.

use std::sync::Arc;

use fearless_simd::Level;

use super::Landscape;
use crate::error::Result;
use crate::formula::{Formula, Frame, LANES, Program};
use crate::kernel::gauges::{Gauge, Gauges, Points};
use crate::kernel::lanes::framed;
use crate::kernel::proposal::Proposal;
use crate::kernel::random::{Key, Stream};
use crate::kernel::walk::{Density, WalkKernel};
use crate::kernel::walls::{Ball, FAR, Walls};
use crate::kernel::{Kernel, States};
use crate::model::family::{Range, Statistic};
use crate::model::rule::Rule;
use crate::model::weights::unwatchable;

/// The mean error in the chance of accepting that `f32` may make.
const TOLERANCE: f64 = 2e-4;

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
        let hair = if is_grid { 2e-7 } else { 0.0 };
        let (body, Frame { origin, scale }) = (&self.landscape.body, &self.frame);
        let ball = radius.map(|radius| Ball {
            centre: origin.iter().map(|origin| (-origin / scale) as f32).collect(),
            reach,
            squared_radius: ((radius / scale).powi(2) * (1.0 + hair)).min(FAR.into()) as f32,
        });
        let mut facets = Vec::new();
        for facet in &body.facets {
            let terms = || facet.normal.iter().zip(origin).zip(body.bounds());
            let height: f64 = terms().map(|((normal, origin), _)| normal * origin).sum();
            let span: f64 =
                terms().map(|((normal, _), (low, high))| normal.abs() * (high - low)).sum();
            facets.extend(facet.normal.iter().map(|&normal| normal as f32));
            facets.push(
                ((facet.offset - height + hair * span + 1e-15 * height.abs()) / scale) as f32,
            );
        }
        Walls { sides, ball, facets }
    }

    /// The landscape's statistics and `more`, each coordinate and their sum. `tabulated` may give a
    /// gauge and its offset for a formula; otherwise it is compiled.
    pub fn gauges(
        &self,
        start: &[u32],
        more: &[(String, Formula)],
        tabulated: impl Fn(&Formula) -> Option<(Gauge, f64)>,
    ) -> Result<(Gauges, Vec<Statistic>)> {
        let (dim, Frame { origin, scale }) = (self.landscape.dim, &self.frame);
        let (mut gauges, mut statistics) = (Gauges::new(dim), Vec::new());
        for (name, formula, constant) in self.landscape.watched(more) {
            if ![origin, &self.point(start)].into_iter().all(|x| formula.eval(x).is_finite()) {
                return Err(unwatchable(name));
            }
            let (gauge, offset) = tabulated(formula).unwrap_or_else(|| {
                let program = Program::compile(formula, &self.frame);
                let offset = program.offset();
                (Gauge::Formula(program), offset)
            });
            statistics.push(
                Statistic::new(name, gauges.add(gauge), Range::Real).scaled(constant + offset, 1.0),
            );
        }
        if dim > 1 {
            statistics.push(
                Statistic::new("sum", gauges.sum(), Range::Real)
                    .scaled(origin.iter().sum(), *scale),
            );
        }
        let bins = (1024 / dim as u32).clamp(16, 128);
        for (axis, &origin) in (0..).zip(origin) {
            statistics.push(Statistic {
                bins,
                ..Statistic::new(format!("x{}", axis + 1), axis, Range::Real).scaled(origin, *scale)
            });
        }
        Ok((gauges, statistics))
    }

    pub fn walk(
        &self,
        proposal: Proposal,
        walls: Walls,
        rule: &Rule,
        gauges: Gauges,
        start: &[u32],
    ) -> Result<Arc<dyn Kernel>> {
        let formula = self.landscape.log_density.clone();
        let program = Program::compile(&formula, &self.frame);
        let mut error = 0.0f64;
        for from in [start, &vec![0; start.len()]] {
            error = error.max(self.probe(&program, rule, &proposal, from)?);
        }
        let density =
            Density { formula, frame: self.frame.clone(), program, needs_f64: error > TOLERANCE };
        let metropolis = rule.is_metropolis().then_some(rule.pace() as f32);
        Ok(framed(WalkKernel {
            proposal,
            walls,
            density,
            rule: rule.program()?,
            metropolis,
            gauges,
        }))
    }

    /// Walks a little along the axes in `f64`, and returns the mean error that `f32` would have made
    /// in the chance of accepting. A NaN on the way is a mistake in the model.
    fn probe(
        &self,
        program: &Program,
        rule: &Rule,
        proposal: &Proposal,
        from: &[u32],
    ) -> Result<f64> {
        let (dim, mut stream) = (from.len(), Stream::new(Key { seed: 0, purpose: 0 }, 0));
        let (mut at, mut level) = (from.to_vec(), self.landscape.level(&self.point(from))?);
        let (mut pairs, mut rises) = (Vec::new(), Vec::new());
        for _ in 0..LANES / 2 {
            let (mut next, axis) = (at.clone(), stream.below(dim as u32) as usize);
            let length = proposal.shape.get(axis * (dim + 1)).copied().unwrap_or(1.0);
            next[axis] = (f32::from_bits(at[axis])
                + if stream.below(2) == 0 { length } else { -length })
            .to_bits();
            let x = self.point(&next);
            let proposed = if self.landscape.body.contains(&x) {
                self.landscape.level(&x)?
            } else {
                f64::NEG_INFINITY
            };
            if proposed.is_finite() {
                pairs.extend(at.iter().chain(&next));
                rises.push(proposed - level);
                if stream.fraction() < rule.chance(proposed - level) {
                    (at, level) = (next, proposed);
                }
            }
        }
        if rises.is_empty() {
            return Ok(0.0);
        }
        let mut levels = [0.0; LANES];
        program.run(
            Level::baseline(),
            Points::load(dim, States::new(&pairs, dim)).axes(),
            &mut program.scratch(),
            &mut levels,
        );
        // A move is as likely to be met backwards, so both directions count.
        let error = |(rise, pair): (&f64, &[f32])| {
            let rounded = f64::from(pair[1] - pair[0]);
            (rule.chance(rounded) - rule.chance(*rise)).abs()
                + (rule.chance(-rounded) - rule.chance(-rise)).abs()
        };
        Ok(rises.iter().zip(levels.chunks(2)).map(error).sum::<f64>() / (2 * rises.len()) as f64)
    }
}
