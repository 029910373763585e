//! Points where a density's mass is, which may be nowhere near its highest.
//!
//! In a centred hierarchical model the density grows as the groups' spread shrinks, often without
//! end, in a funnel so narrow that it holds next to no mass. A climb runs down it.

use super::shape::log_volume;
use super::{Landscape, shifted, stream};
use crate::backend::Progress;

/// A summit is suspected of being a spike if it is narrower than this share of a climb's first step.
const SUSPECT: f64 = 1.0 / 64.0;
/// A spike is this much narrower than a typical point along some axis, and has less mass about it
/// by a factor of e to this power.
const NARROWER: f64 = 100.0;
const LIGHTER: f64 = 4.0;
/// The most sweeps, and arithmetic operations, in the search for a typical point.
const SWEEPS: usize = 600;
const WORK: usize = 500_000_000;
/// An interval that is too long shrinks at once, while one that is too short grows slowly.
const FIRST_INTERVAL: f64 = 256.0;
/// Evaluations in a usual update of one coordinate, and in the longest.
const USUAL_TRIES: usize = 6;
const MAX_TRIES: usize = 60;

impl Landscape {
    /// A point after each sweep of a walk that soon reaches the typical set whatever its scale:
    /// Neal's slice sampler (2003) along each axis in turn, with intervals that adapt from `unit`.
    pub(super) fn wander(&self, from: &[f64], unit: f64) -> impl Iterator<Item = Vec<f64>> {
        let mut stream = stream(0);
        let mut x = from.to_vec();
        let mut level = self.height(from);
        let mut lengths = vec![FIRST_INTERVAL * unit; self.dim];
        std::iter::repeat_with(move || {
            for (axis, length) in lengths.iter_mut().enumerate() {
                let slice = level + libm::log(stream.fraction());
                let mut low = -*length * stream.fraction();
                let mut high = low + *length;
                for _ in 0..MAX_TRIES {
                    let offset = low + (high - low) * stream.fraction();
                    let next = shifted(&x, axis, offset);
                    let next_level = self.height(&next);
                    if next_level > slice {
                        x = next;
                        level = next_level;
                        *length = length.midpoint(8.0 * offset.abs());
                        break;
                    }
                    *if offset < 0.0 { &mut low } else { &mut high } = offset;
                }
            }
            x.clone()
        })
    }

    /// The sweeps of [`Self::wander`] that `work` operations pay for.
    pub(super) fn sweeps_for(&self, work: usize) -> usize {
        work / (USUAL_TRIES * self.dim * self.cost())
    }

    /// A typical point, if the climb from `from` to `top` ended in a spike.
    pub(super) fn instead_of_spike(
        &self,
        top: &[f64],
        from: &[f64],
        unit: f64,
        progress: &Progress,
    ) -> Option<Vec<f64>> {
        let sweeps = self.sweeps_for(WORK).min(SWEEPS);
        if self.is_flat() || sweeps < 10 {
            return None;
        }
        if self.widths(top, unit).iter().all(|&width| width >= SUSPECT * unit) {
            return None;
        }
        // Most of a true mode's mass is within this of it, so the walk soon ends if it is one.
        let near_top = self.height(top) - self.dim as f64;
        let mut points = Vec::new();
        // A start such as 0 may be on the funnel's very axis, down which the first sweep would slide.
        let mut stream = stream(1);
        let aside: Vec<_> = from.iter().map(|x| x + unit * stream.normal()).collect();
        for x in self.wander(&self.weighty_towards(&aside, from)?, unit).take(sweeps) {
            let level = self.height(&x);
            if level > near_top || progress.is_cancelled() {
                return None;
            }
            points.push((level, x));
        }
        let mut points = points.split_off(sweeps / 3);
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (_, median) = points.get(points.len() / 2)?;
        self.is_spike(top, median, unit).then(|| median.clone())
    }

    /// Whether `top` is far higher and narrower than a typical point, and has less mass about it.
    pub(super) fn is_spike(&self, top: &[f64], typical: &[f64], unit: f64) -> bool {
        // A log-concave density's mode is about `dim` above its typical points at most.
        let rise = self.height(top) - self.height(typical);
        if rise < 2.0 * self.dim as f64 + 8.0 {
            return false;
        }
        let widths = self.widths(top, unit);
        let usual = self.finite_widths(typical, unit);
        // A pole at a wall, as in a Beta(½, ½) law, makes a good origin: `f32` is finest there.
        let is_neck = |axis: usize| {
            let is_open = |offset: f64| self.height(&shifted(top, axis, offset)).is_finite();
            let beyond = 4.0 * widths[axis];
            NARROWER * widths[axis] < usual[axis] && is_open(beyond) && is_open(-beyond)
        };
        let is_light =
            widths.contains(&0.0) || rise + log_volume(&widths) < log_volume(&usual) - LIGHTER;
        is_light && (0..self.dim).any(is_neck)
    }
}
