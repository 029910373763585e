//! Coordinate hit-and-run in a convex body, in `f64` on the CPU, for jobs that need many points and no
//! particular chain.
//!
//! A chain keeps its distance from each facet, so that a step reads one column of the normals, where a
//! general kernel reads them all. Chains take the axes in turn, so several can share that column.

use faer::{Col, Mat};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f64x8};
use rayon::prelude::*;

use crate::backend::Progress;
use crate::error::Result;
use crate::formula::math;
use crate::kernel::lanes::Row;
use crate::kernel::random::{StreamKey, Streams, fractions};
use crate::kernel::word::{load, store};

/// Chains that walk side by side.
const N: usize = 16;

type Lanes = Row<f64, N>;
/// The same in registers.
type Vectors<S> = [f64x8<S>; 2];

/// The points with Σ (`scales`ᵢ·uᵢ)² + 2 `slopes`·u ≤ `room`. Unlike a centre and a radius, this form
/// loses no digits in a thin cap of a large ball.
pub struct Ellipsoid {
    pub scales: Col<f64>,
    pub slopes: Col<f64>,
    pub room: f64,
}

impl Ellipsoid {
    /// How far the sum is under its limit at `point`.
    pub fn room_at(&self, point: &[f64]) -> f64 {
        let term = |(axis, &u): (usize, &f64)| u * (self.slopes[axis] + self.slope_at(axis, u));
        self.room - point.iter().enumerate().map(term).sum::<f64>()
    }

    /// Half the sum's derivative along an `axis`, where the coordinate is `u`.
    #[inline(always)]
    pub fn slope_at(&self, axis: usize, u: f64) -> f64 {
        self.slopes[axis] + self.scales[axis] * self.scales[axis] * u
    }

    /// How far it goes on along an `axis`, backwards and forwards, from a point with the coordinate `u`
    /// and so much `room`.
    #[inline(always)]
    fn reach(&self, axis: usize, u: f64, room: f64) -> [f64; 2] {
        let curvature = self.scales[axis] * self.scales[axis];
        let (slope, room) = (self.slope_at(axis, u), room.max(0.0));
        // These are the roots of curvature·t² + 2·slope·t = room, each in the form that does not cancel.
        let sum = slope.abs() + (slope * slope + curvature * room).sqrt();
        let (outwards, inwards) = (room / sum, sum / curvature);
        if slope > 0.0 { [inwards, outwards] } else { [outwards, inwards] }
    }
}

/// A bounded body, laid out for walking.
pub struct AxisWalk<'a> {
    offsets: Vec<f64>,
    /// For each axis, the facets that lie behind along it, and those that lie ahead.
    crossings: Vec<[Vec<Crossing>; 2]>,
    ellipsoid: Option<&'a Ellipsoid>,
}

/// A facet that an axis is not parallel to.
struct Crossing {
    facet: usize,
    /// The slack that a unit step forwards uses up.
    rate: f64,
    /// The length of the step that uses up a unit of slack.
    length: f64,
}

/// About the nanoseconds that one step of one chain takes among so many facets.
pub fn step_cost(facets: usize) -> f64 {
    4.0 + 0.1 * facets as f64
}

impl<'a> AxisWalk<'a> {
    /// The body lies where `normals`·u ≤ `offsets`, and within any `ellipsoid`.
    pub fn new(normals: &Mat<f64>, offsets: &Col<f64>, ellipsoid: Option<&'a Ellipsoid>) -> Self {
        let towards = |axis: usize, sign: f64| {
            let rates = normals.col_as_slice(axis).iter().copied().enumerate();
            let crossing =
                |(facet, rate)| Crossing { facet, rate, length: (sign / rate).min(f64::MAX) };
            rates.filter(|(_, rate)| sign * rate > 0.0).map(crossing).collect()
        };
        let both_ways = |axis| [towards(axis, -1.0), towards(axis, 1.0)];
        Self {
            offsets: offsets.iter().copied().collect(),
            crossings: (0..normals.ncols()).map(both_ways).collect(),
            ellipsoid,
        }
    }

    /// Moves each of the consecutive `points` along every axis in turn, `sweeps` times over, under the
    /// density exp(−`a`·|u|²). They have the streams of `key`, from `first_chain` on.
    pub fn walk(
        &self,
        points: &mut [f64],
        a: f64,
        sweeps: usize,
        (key, first_chain): (StreamKey, u64),
        progress: &Progress,
    ) -> Result<()> {
        let (dim, simd) = (self.crossings.len(), Level::new());
        points.par_chunks_mut(N * dim).enumerate().try_for_each(|(block, points)| {
            let streams = &mut Streams::new(key, first_chain + (N * block) as u64);
            dispatch!(simd, simd => self.walk_block(simd, points, a, sweeps, streams));
            progress.add((points.len() * sweeps) as f64 * step_cost(self.offsets.len()))
        })
    }

    #[inline(always)]
    fn walk_block<S: Simd>(
        &self,
        simd: S,
        points: &mut [f64],
        a: f64,
        sweeps: usize,
        streams: &mut Streams<N>,
    ) {
        let dim = self.crossings.len();
        let (mut coordinates, mut rooms) = (vec![Lanes::default(); dim], Lanes::default());
        // Spare lanes take copies of the points.
        for (lane, point) in points.chunks(dim).cycle().take(N).enumerate() {
            coordinates.iter_mut().zip(point).for_each(|(lanes, &u)| lanes[lane] = u);
            rooms[lane] = self.ellipsoid.map_or(0.0, |ellipsoid| ellipsoid.room_at(point));
        }
        let mut slacks: Vec<_> = self.offsets.iter().map(|&offset| Row([offset; N])).collect();
        for (axis, lengths) in coordinates.iter().enumerate() {
            self.shift(simd, &mut slacks, axis, lengths);
        }

        for _ in 0..sweeps {
            for (axis, u) in coordinates.iter_mut().enumerate() {
                let lengths =
                    step(simd, u, &self.chord(simd, axis, u, &slacks, &rooms), a, streams);
                self.shift(simd, &mut slacks, axis, &lengths);
                if let Some(ellipsoid) = self.ellipsoid {
                    for lane in 0..N {
                        let slope = ellipsoid.slope_at(axis, u[lane] + 0.5 * lengths[lane]);
                        rooms[lane] -= 2.0 * lengths[lane] * slope;
                    }
                }
                (0..N).for_each(|lane| u[lane] += lengths[lane]);
            }
        }
        for (lane, point) in points.chunks_mut(dim).enumerate() {
            point.iter_mut().zip(&coordinates).for_each(|(u, lanes)| *u = lanes[lane]);
        }
    }

    /// How far the body goes on along an `axis`, backwards and forwards, from points with the
    /// coordinates `u`, these `slacks`, and these `rooms` in the ellipsoid.
    #[inline(always)]
    fn chord<S: Simd>(
        &self,
        simd: S,
        axis: usize,
        u: &Lanes,
        slacks: &[Lanes],
        rooms: &Lanes,
    ) -> [Lanes; 2] {
        let [behind, ahead] = &self.crossings[axis];
        let (mut behind, mut ahead) = (nearest(simd, behind, slacks), nearest(simd, ahead, slacks));
        if let Some(ellipsoid) = self.ellipsoid {
            for lane in 0..N {
                let [backwards, forwards] = ellipsoid.reach(axis, u[lane], rooms[lane]);
                behind[lane] = behind[lane].min(backwards);
                ahead[lane] = ahead[lane].min(forwards);
            }
        }
        [behind, ahead]
    }

    /// Updates the `slacks` for moves of these `lengths` along an `axis`.
    #[inline(always)]
    fn shift<S: Simd>(&self, simd: S, slacks: &mut [Lanes], axis: usize, lengths: &Lanes) {
        let lengths = vectors(simd, lengths);
        for crossings in &self.crossings[axis] {
            for &Crossing { facet, rate, .. } in crossings {
                let [first, second] = vectors(simd, &slacks[facet]);
                slacks[facet] = lanes([first - lengths[0] * rate, second - lengths[1] * rate]);
            }
        }
    }
}

/// How far the chains can go before they meet one of some facets.
#[inline(always)]
fn nearest<S: Simd>(simd: S, crossings: &[Crossing], slacks: &[Lanes]) -> Lanes {
    let mut reach = [f64x8::splat(simd, f64::INFINITY); 2];
    for &Crossing { facet, length, .. } in crossings {
        let [first, second] = vectors(simd, &slacks[facet]);
        reach = [reach[0].min(first * length), reach[1].min(second * length)];
    }
    // Rounding may have left a point just outside.
    lanes([reach[0].max(0.0), reach[1].max(0.0)])
}

/// The length of each chain's step from `u`: to a uniform point of its chord, or 0 if that is refused.
#[inline(always)]
fn step<S: Simd>(
    simd: S,
    u: &Lanes,
    [behind, ahead]: &[Lanes; 2],
    a: f64,
    streams: &mut Streams<N>,
) -> Lanes {
    let (shares, levels) = streams.with_tile(
        simd,
        0,
        #[inline(always)]
        |streams| (fractions(streams.word()), math::ln_positive(fractions(streams.word()))),
    );
    let (shares, levels) = (Vectors::from(shares.widen()), Vectors::from(levels.widen()));
    let mut lengths = Lanes::default();
    for half in 0..2 {
        let (behind, ahead) = (vectors(simd, behind)[half], vectors(simd, ahead)[half]);
        let length = (behind + ahead) * shares[half] - behind;
        let log_ratio = length * -a * (vectors(simd, u)[half] * 2.0 + length);
        let is_accepted = levels[half].simd_le(log_ratio);
        store(is_accepted.select(length, f64x8::splat(simd, 0.0)), &mut *lengths, half);
    }
    lengths
}

#[inline(always)]
fn vectors<S: Simd>(simd: S, lanes: &Lanes) -> Vectors<S> {
    [load(simd, &**lanes, 0), load(simd, &**lanes, 1)]
}

#[inline(always)]
fn lanes<S: Simd>([first, second]: Vectors<S>) -> Lanes {
    let mut lanes = Lanes::default();
    store(first, &mut *lanes, 0);
    store(second, &mut *lanes, 1);
    lanes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Under exp(−r²) on a quarter of the unit disc the angle is uniform, and r² is a cut exponential.
    #[test]
    fn chains_come_to_the_density_whatever_block_they_are_in() {
        const CHAINS: usize = 20_003;
        let normals = Mat::from_fn(2, 2, |row, axis| if row + axis == 2 { 1.0 } else { -1.0 });
        let disc = Ellipsoid { scales: Col::ones(2), slopes: Col::zeros(2), room: 1.0 };
        let walker = AxisWalk::new(&normals, &Col::zeros(2), Some(&disc));
        let walked = |first: u64, count: usize| {
            let mut points = [0.5, 0.0].repeat(count);
            let streams = (StreamKey::new(1), first);
            walker.walk(&mut points, 1.0, 20, streams, &Progress::default()).unwrap();
            points
        };
        let points = walked(0, CHAINS);
        assert_eq!(walked(21, 3), points[42..48]);

        let mut counts = [0.0; 16];
        for &[x, y] in points.as_chunks().0 {
            let angle = y.atan2(x) / std::f64::consts::FRAC_PI_2 + 0.5;
            let radius = (-x * x - y * y).exp_m1() / (-1.0_f64).exp_m1();
            assert!((0.0..1.0).contains(&angle) && radius < 1.0, "{x}, {y}");
            counts[4 * (4.0 * angle) as usize + (4.0 * radius) as usize] += 1.0;
        }
        let mean = CHAINS as f64 / 16.0;
        let chi_square: f64 = counts.iter().map(|count| (count - mean).powi(2) / mean).sum();
        assert!(chi_square < 45.0, "{chi_square} on 15 degrees of freedom");
    }
}
