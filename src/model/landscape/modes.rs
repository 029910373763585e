//! Modes, and places far from them: the starts that can show that a chain has not mixed.

use rayon::prelude::*;

use super::Landscape;
use super::climb::climb;
use crate::formula::{Frame, Program};
use crate::kernel::random::{Key, Stream};

/// A second mode counts if its log-density is within this of the first's.
const NEGLIGIBLE: f64 = 12.0;
/// Two modes are apart if the log-density dips by this on the line between them.
const VALLEY: f64 = 1.0;

impl Landscape {
    /// A local mode, in multiples of `unit`, from a point of positive weight.
    pub fn climb(
        &self,
        from: Vec<f64>,
        unit: f64,
        finest: f64,
        is_inside: impl Fn(&[f64]) -> bool,
    ) -> Vec<f64> {
        if self.log_density.as_constant().is_some() {
            return from;
        }
        let level = |u: &[f64]| {
            let level = is_inside(u).then(|| self.log_density.eval(&scaled(u, unit)));
            level.filter(|level| level.is_finite()).unwrap_or(f64::NEG_INFINITY)
        };
        climb(level, from, finest, self.cost())
    }

    /// A local mode in the body, from a point of positive weight. `unit` is the scale of the first steps.
    pub fn summit(&self, from: &[f64], unit: f64) -> Vec<f64> {
        scaled(
            &self.climb(scaled(from, 1.0 / unit), unit, 1.0 / 4096.0, |u| {
                self.body.contains(&scaled(u, unit))
            }),
            unit,
        )
    }

    /// Arithmetic operations in testing a point and finding its density.
    pub fn cost(&self) -> usize {
        let frame = Frame { origin: self.body.centre().to_vec(), scale: 1.0 };
        Program::compile(&self.log_density, &frame).cost() + self.body.facets.len() * self.dim
    }

    /// How far from the mode the log-density has fallen by `fall` both ways along an axis.
    pub fn spread(&self, mode: &[f64], axis: usize, unit: f64, fall: f64) -> f64 {
        let floor = self.log_density.eval(mode) - fall;
        let is_high = |offset: f64| {
            let mut x = mode.to_vec();
            x[axis] += offset;
            self.log_density.eval(&x) >= floor
        };
        let mut distances = (-30..14).map(|power| unit * libm::exp2(power.into()));
        distances
            .find(|&distance| !is_high(distance) && !is_high(-distance))
            .unwrap_or(16_384.0 * unit)
    }

    /// Starts to compare, besides a body's far points: the mode or, where there is no body, points
    /// around it as far off as `start` and as the density's tails; and any other modes that a search finds.
    pub fn dispersed(&self, mode: &[f64], start: &[f64], unit: f64) -> Vec<Vec<f64>> {
        if self.log_density.as_constant().is_some() {
            return vec![mode.to_vec()];
        }
        let tails: Vec<_> = (0..self.dim).map(|axis| self.spread(mode, axis, unit, 4.0)).collect();
        let corner = |signs: [f64; 2]| {
            let reach = |axis: usize| tails[axis].max((start[axis] - mode[axis]).abs());
            self.weighty_towards(
                &(0..self.dim)
                    .map(|axis| mode[axis] + signs[axis % 2] * reach(axis))
                    .collect::<Vec<_>>(),
                mode,
            )
        };
        let around = [[1.0, 1.0], [-1.0, -1.0], [1.0, -1.0]]
            .into_iter()
            .take(2 * self.dim)
            .filter_map(corner);
        let near: Vec<_> =
            if self.body.is_everywhere() { around.collect() } else { vec![mode.to_vec()] };
        [near, self.other_modes(mode, &tails, unit)].concat()
    }

    /// The first point of the body with some weight on the way from `x` to `anchor`.
    pub fn weighty_towards(&self, x: &[f64], anchor: &[f64]) -> Option<Vec<f64>> {
        Self::inward(x, anchor)
            .find(|x| self.body.contains(x) && self.log_density.eval(x).is_finite())
    }

    /// Climbs from the mode's mirror image, and from random points up to 256 tails away.
    fn other_modes(&self, mode: &[f64], tails: &[f64], unit: f64) -> Vec<Vec<f64>> {
        let climb_from = |index: u64| {
            let (mut stream, distance) = (
                Stream::new(Key { seed: 0, purpose: 0 }, index),
                libm::exp2(2.0 * (1 + index % 4) as f64),
            );
            let scattered =
                mode.iter().zip(tails).map(|(mode, tail)| mode + distance * tail * stream.normal());
            let from = if index == 0 { scaled(mode, -1.0) } else { scattered.collect() };
            Some(self.summit(&self.weighty_towards(&from, mode)?, unit))
        };
        let tries = (1_000_000 / (self.cost() * self.dim)).clamp(1, 32) as u64;
        let (level, mut modes) = (|x: &[f64]| self.log_density.eval(x), vec![mode.to_vec()]);
        let are_apart = |ours: &[f64], theirs: &[f64]| {
            let floor = level(ours).min(level(theirs)) - VALLEY;
            Self::inward(ours, theirs).any(|x| level(&x) < floor)
        };
        for found in (0..tries).into_par_iter().filter_map(climb_from).collect::<Vec<_>>() {
            if modes.len() < 4
                && level(&found) > level(mode) - NEGLIGIBLE
                && modes.iter().all(|known| are_apart(known, &found))
            {
                modes.push(found);
            }
        }
        modes.split_off(1)
    }
}

fn scaled(x: &[f64], by: f64) -> Vec<f64> {
    x.iter().map(|x| x * by).collect()
}
