//! Coordinate hit-and-run on the CPU. A chain keeps its distance from each facet, so that a step reads
//! one column of the normals, where a general kernel reads them all.

use fearless_simd::{Level, dispatch};

use super::Tempering;
use crate::backend::Progress;
use crate::error::Result;
use crate::kernel::random::Stream;

/// Facets whose reach is found together, in vectors.
const LANES: usize = 8;

impl Tempering {
    /// About the nanoseconds that one step takes.
    pub fn step_cost(&self) -> f64 {
        20.0 + 0.5 * self.normals.nrows() as f64
    }

    /// Moves each of the consecutive `points` along every axis in turn, `sweeps` times over, under
    /// the density exp(−`a`·|u|²).
    pub fn walk(
        &self,
        points: &mut [f64],
        a: f64,
        sweeps: usize,
        stream: &mut Stream,
        progress: &Progress,
    ) -> Result<()> {
        let simd = Level::new();
        for point in points.chunks_mut(self.dim()) {
            dispatch!(simd, _ => self.walk_one(point, a, sweeps, stream));
            if progress.is_cancelled() {
                break;
            }
        }
        progress.add((points.len() * sweeps) as f64 * self.step_cost())
    }

    #[inline(always)]
    fn walk_one(&self, point: &mut [f64], a: f64, sweeps: usize, stream: &mut Stream) {
        let mut slacks = self.slacks(point);
        let mut room = self.ellipsoid.as_ref().map_or(0.0, |ellipsoid| ellipsoid.room_at(point));
        for axis in (0..sweeps).flat_map(|_| 0..self.dim()) {
            let u = point[axis];
            let [behind, ahead] = self.reach(axis, u, &slacks, room);
            let length = (behind + ahead) * stream.fraction() - behind;
            let log_ratio = -a * length * (2.0 * u + length);
            if log_ratio >= 0.0 || stream.fraction() < libm::exp(log_ratio) {
                point[axis] += length;
                self.shift_slacks(&mut slacks, axis, length);
                if let Some(ellipsoid) = &self.ellipsoid {
                    room -= 2.0 * length * ellipsoid.slope_at(axis, u + 0.5 * length);
                }
            }
        }
    }

    /// How far the body goes on along an `axis`, backwards and forwards, from a point with the
    /// coordinate `u`, these `slacks`, and so much `room` in the ellipsoid.
    #[inline(always)]
    fn reach(&self, axis: usize, u: f64, slacks: &[f64], room: f64) -> [f64; 2] {
        let [behind, ahead] = reach_of_facets(self.normals.col_as_slice(axis), slacks);
        let Some(ellipsoid) = &self.ellipsoid else { return [behind, ahead] };
        let curvature = ellipsoid.scales[axis] * ellipsoid.scales[axis];
        let slope = ellipsoid.slope_at(axis, u);
        // These are the roots of curvature·t² + 2·slope·t = room, each in the form that does not cancel.
        let sum = slope.abs() + (slope * slope + curvature * room.max(0.0)).sqrt();
        let outwards = room.max(0.0) / sum;
        let inwards = sum / curvature;
        if slope > 0.0 {
            [behind.min(inwards), ahead.min(outwards)]
        } else {
            [behind.min(outwards), ahead.min(inwards)]
        }
    }
}

/// How far a point can move, backwards and forwards, before one of its `slacks` is used up at its rate.
#[inline(always)]
fn reach_of_facets(rates: &[f64], slacks: &[f64]) -> [f64; 2] {
    // Comparisons vectorise where `f64::max`, with its care for NaN, does not.
    let greater = |a: f64, b: f64| if a > b { a } else { b };
    // The inverses of the reaches are kept, since they need no test of a rate's sign.
    let mut behind = [0.0; LANES];
    let mut ahead = [0.0; LANES];
    let mut meet = |lane: usize, rate: f64, slack: f64| {
        let nearness = rate / greater(slack, f64::MIN_POSITIVE);
        behind[lane] = greater(-nearness, behind[lane]);
        ahead[lane] = greater(nearness, ahead[lane]);
    };
    let (rate_groups, last_rates) = rates.as_chunks::<LANES>();
    let (slack_groups, last_slacks) = slacks.as_chunks::<LANES>();
    for (rates, slacks) in rate_groups.iter().zip(slack_groups) {
        (0..LANES).for_each(|lane| meet(lane, rates[lane], slacks[lane]));
    }
    last_rates.iter().zip(last_slacks).for_each(|(&rate, &slack)| meet(0, rate, slack));
    [behind, ahead].map(|nearness| nearness.into_iter().fold(0.0, greater).abs().recip())
}
