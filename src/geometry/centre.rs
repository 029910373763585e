//! The Chebyshev centre: the x that maximises r with a·x + r ≤ b on each facet and |x| + r ≤ radius.
//!
//! This follows the central path of a logarithmic barrier. Unlike the simplex method it takes the
//! ball as it is, and where many points are equally deep it ends amid them rather than at a corner.

use super::{Facet, ROUNDING, Stop, advance, dot, norm, width};
use crate::error::Result;

/// A depth below this share of the body's width is taken for none.
const FLAT: f64 = 1e-12;
/// A body that misses having a point by less than this share of its width is flat rather than empty.
const EMPTY: f64 = 1e-9;
/// The weight of depth against the barrier grows by this factor at each stage, to 1e15 / width.
const GROWTH: f64 = 31.7;
const STAGES: usize = 11;
const MAX_NEWTON_STEPS: usize = 60;

/// The centre and its depth, or `None` if the body, which lies within `bounds`, is empty.
pub fn deepest_point(
    mut facets: Vec<Facet>,
    radius: Option<f64>,
    bounds: &[(f64, f64)],
    stop: Stop,
) -> Result<Option<(Vec<f64>, f64)>> {
    let origin: Vec<f64> = bounds.iter().map(|&(lo, hi)| lo.midpoint(hi)).collect();
    let width = width(bounds);
    let noise = ROUNDING * norm(&origin);
    // Measuring from the middle keeps a body far from 0 as precise as one near it.
    for facet in &mut facets {
        facet.offset -= dot(&facet.normal, &origin);
    }
    let barrier = Barrier { facets, radius, origin };
    let mut point = vec![0.0; bounds.len()];
    if width > noise {
        point.push(barrier.depth(&point) - width);
        let mut weight = 1.0 / width;
        for _ in 0..STAGES {
            barrier.minimise(&mut point, weight, stop)?;
            weight *= GROWTH;
        }
        point.pop();
    }
    let depth = barrier.depth(&point);
    let inradius = if depth > FLAT * width + noise { depth } else { 0.0 };
    Ok((depth >= -EMPTY * width - 4.0 * noise).then(|| (barrier.absolute(&point), inradius)))
}

/// The constraints on a point `[x − origin, r]`.
struct Barrier {
    facets: Vec<Facet>,
    radius: Option<f64>,
    origin: Vec<f64>,
}

impl Barrier {
    fn absolute(&self, point: &[f64]) -> Vec<f64> {
        advance(&self.origin, 1.0, point)
    }

    /// The distances to each facet and then to the sphere, whatever r is.
    fn distances(&self, point: &[f64]) -> impl Iterator<Item = f64> {
        let to_sphere = self.radius.map(|radius| radius - norm(&self.absolute(point)));
        self.facets.iter().map(|facet| facet.offset - dot(&facet.normal, point)).chain(to_sphere)
    }

    fn depth(&self, point: &[f64]) -> f64 {
        self.distances(point).fold(f64::INFINITY, f64::min)
    }

    /// The quantities whose logarithms the barrier sums. The ball has two, the factors of
    /// (radius − r)² − |x|², which is smooth where |x| is not.
    fn slacks(&self, point: &[f64]) -> Vec<f64> {
        let mirrored = self.radius.map(|radius| radius + norm(&self.absolute(point)));
        self.distances(point)
            .chain(mirrored)
            .map(|distance| distance - point[self.origin.len()])
            .collect()
    }

    /// Minimises −weight·r − Σ log slack by Newton's method, as far as rounding allows.
    fn minimise(&self, point: &mut Vec<f64>, weight: f64, stop: Stop) -> Result<()> {
        for _ in 0..MAX_NEWTON_STEPS {
            stop()?;
            let slacks = self.slacks(point);
            let (descent, hessian) = self.derivatives(point, &slacks, weight);
            let step = solve(hessian, &descent);
            let promised = dot(&descent, &step);
            let gains_enough = |&t: &f64| {
                let ratios = self
                    .slacks(&advance(point, t, &step))
                    .into_iter()
                    .zip(&slacks)
                    .map(|(new, old)| new / old);
                // A step outside gives NaN, which fails the comparison.
                weight * t * step[self.origin.len()] + ratios.map(libm::log).sum::<f64>()
                    >= 0.1 * t * promised
            };
            let Some(t) = (0..40).map(|halvings| libm::ldexp(1.0, -halvings)).find(gains_enough)
            else {
                break;
            };
            *point = advance(point, t, &step);
            if promised < 1e-2 {
                break;
            }
        }
        Ok(())
    }

    /// Minus the gradient, and the lower triangle of the Hessian.
    fn derivatives(&self, point: &[f64], slacks: &[f64], weight: f64) -> (Vec<f64>, Vec<Vec<f64>>) {
        let dim = self.origin.len();
        let mut descent = vec![0.0; dim + 1];
        descent[dim] = weight;
        let mut hessian: Vec<Vec<f64>> = (0..=dim).map(|i| vec![0.0; i + 1]).collect();
        let mut add = |along_x: &[f64], along_r: f64, slack: f64| {
            let gradient: Vec<f64> =
                along_x.iter().chain([&along_r]).map(|rate| rate / slack).collect();
            for (i, &factor) in gradient.iter().enumerate().filter(|&(_, &factor)| factor != 0.0) {
                descent[i] -= factor;
                hessian[i]
                    .iter_mut()
                    .zip(&gradient)
                    .for_each(|(entry, other)| *entry += factor * other);
            }
        };
        for (facet, &slack) in self.facets.iter().zip(slacks) {
            add(&facet.normal, 1.0, slack);
        }
        if let (Some(radius), &[.., near, far]) = (self.radius, slacks) {
            let half_slack = near * far / 2.0;
            add(&self.absolute(point), radius - point[dim], half_slack);
            for (i, row) in hessian.iter_mut().enumerate() {
                row[i] += if i < dim { 1.0 } else { -1.0 } / half_slack;
            }
        }
        (descent, hessian)
    }
}

/// Solves by Cholesky's method, given a lower triangle. Late on the path, directions along the deepest
/// face drown in rounding. They are central by then, so an infinite pivot holds them still.
fn solve(mut lower: Vec<Vec<f64>>, right: &[f64]) -> Vec<f64> {
    let mut x = right.to_vec();
    for i in 0..x.len() {
        let (above, rest) = lower.split_at_mut(i);
        let row = &mut rest[0];
        for (j, other) in above.iter().enumerate() {
            row[j] = (row[j] - dot(&row[..j], other)) / other[j];
        }
        let pivot = row[i] - dot(&row[..i], row);
        row[i] = if pivot > 1e-14 * row[i] { pivot.sqrt() } else { f64::INFINITY };
        x[i] = (x[i] - dot(&row[..i], &x)) / row[i];
    }
    for (i, row) in lower.iter().enumerate().rev() {
        let solved = x[i] / row[i];
        x[i] = solved;
        x[..i].iter_mut().zip(row).for_each(|(x, entry)| *x -= entry * solved);
    }
    x
}
