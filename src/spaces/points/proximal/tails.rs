//! A radius about the centre outside which π has little mass, found without the normalising constant.
//!
//! If the potential rises at a rate of at least G′(r) along every ray, then by likelihood ratios the
//! radius under π is dominated by the law with a density proportional to r^(dim − 1)·exp(−G(r)).

use super::centre::Centre;
use super::{Problem, along_axes, displaced, eigenvalue_range};
use crate::backend::Progress;
use crate::error::Result;
use crate::geometry::Body;
use crate::kernel::purpose::Branch;
use crate::kernel::random::{Stream, StreamKey};
use crate::vector::norm;

/// A shell's thickness is this share of its radius, or of 1 if that is more.
const THICKNESS: f64 = 0.1;
/// The integrals over a shell are sums over so many layers.
const LAYERS: usize = 16;
/// No radius beyond this is of use, in the centre's axes.
const FARTHEST: f64 = 1e7;
/// Tangent planes are taken in so many random directions for each dimension, and both ways along each axis.
const DIRECTIONS: usize = 4;

/// From this radius on, the potential rises at least at this rate.
#[derive(Clone, Copy)]
struct Rise {
    from: f64,
    rate: f64,
}

/// A radius, in the centre's axes and under `limit`, beyond which π has at most `mass`.
pub fn radius(
    problem: &Problem,
    centre: &Centre,
    mass: f64,
    limit: f64,
    progress: &Progress,
) -> Result<Option<f64>> {
    let limit = limit.min(FARTHEST);
    let curved = radius_given(problem, centre, None, mass, limit, progress)?;
    // Exponential tails that set in at once have a radius of about twice the dimension.
    if curved.is_some_and(|radius| radius < 10.0 * (centre.point.len() + 10) as f64) {
        return Ok(curved);
    }
    let Some(rise) = rise_by_tangents(problem, centre, progress)? else { return Ok(curved) };
    radius_given(problem, centre, Some(rise), mass, limit, progress)
}

/// G′ begins at minus the centre's slope, and grows in each shell by the least curvature within it.
fn radius_given(
    problem: &Problem,
    centre: &Centre,
    rise: Option<Rise>,
    mass: f64,
    limit: f64,
    progress: &Progress,
) -> Result<Option<f64>> {
    let Centre { point, axes, .. } = centre;
    let (ellipsoid, power) = (problem.convex.ellipsoid(point, axes), (point.len() - 1) as f64);
    let mut rate = -norm(&along_axes(axes, &centre.slope));
    let (mut radius, mut height, mut curvature) = (0.0, 0.0, 1.0);
    let mut log_density = if power == 0.0 { 0.0 } else { f64::NEG_INFINITY };
    let mut log_inside = f64::MIN;
    while radius < limit {
        progress.add(0.0)?;
        let thickness = THICKNESS * f64::max(radius, 1.0);
        // Once the curvature has died away, convexity alone keeps the rate from falling.
        curvature = if curvature * radius.max(1.0) > 1e-4 * rate.max(1e-4) {
            let hessian = problem.convex.least_hessian(Some((&ellipsoid, radius + thickness)));
            eigenvalue_range(&(axes.transpose() * hessian * axes))[0].max(0.0)
        } else {
            0.0
        };
        for _ in 0..LAYERS {
            let layer = thickness / LAYERS as f64;
            radius += layer;
            height += layer * (rate + curvature * layer / 2.0);
            rate += curvature * layer;
            rate = rise.filter(|rise| radius >= rise.from).map_or(rate, |rise| rate.max(rise.rate));

            // The dominating law is log-concave: least at an end of each layer, and under its tangent beyond.
            let inner = std::mem::replace(&mut log_density, power * libm::log(radius) - height);
            let log_layer = libm::log(layer) + inner.min(log_density);
            log_inside =
                log_inside.max(log_layer) + libm::log1p(libm::exp(-(log_inside - log_layer).abs()));
            let decay = rate - power / radius;
            if decay > 0.0 && log_density - libm::log(decay) - log_inside <= libm::log(mass) {
                return Ok(Some(radius));
            }
        }
    }
    Ok(None)
}

/// For kinks, which have no curvature. The potential is above its tangent planes, so the set on which
/// it has risen by less than some height lies in a polytope, whose extent linear programs give.
fn rise_by_tangents(
    problem: &Problem,
    centre: &Centre,
    progress: &Progress,
) -> Result<Option<Rise>> {
    let (Centre { point, axes, .. }, dim) = (centre, centre.point.len());
    let (base, height) = (problem.potential(point), dim as f64 + 2.0);
    let mut stream = Stream::new(StreamKey::new(0).child(Branch::Pilot), 0);
    let mut rows = Vec::new();
    for index in 0..(2 + DIRECTIONS) * dim {
        progress.add(0.0)?;
        let mut direction = vec![0.0; dim];
        match direction.get_mut(index / 2) {
            Some(entry) => *entry = if index % 2 == 0 { 1.0 } else { -1.0 },
            None => direction.fill_with(|| stream.normal() / (dim as f64).sqrt()),
        }
        let mut farthest = None;
        for reach in std::iter::successors(Some(0.25), |reach| Some(2.0 * reach))
            .take_while(|&it| it < FARTHEST)
        {
            let offset: Vec<_> = direction.iter().map(|entry| reach * entry).collect();
            let x = displaced(point, axes, &offset);
            let risen = problem.holds(&x).then(|| problem.potential(&x) - base);
            let Some(risen) = risen.filter(|risen| risen.is_finite()) else { break };
            farthest = Some((offset, x, risen));
            if risen >= height / 2.0 {
                break;
            }
        }
        let Some((offset, x, risen)) = farthest else { continue };
        let slopes = along_axes(axes, &problem.tangent(&x).1);
        let climbed: f64 = slopes.iter().zip(&offset).map(|(slope, offset)| slope * offset).sum();
        rows.push([slopes, vec![height - risen + climbed]].concat());
    }
    let walls = problem.domain.walls.iter();
    rows.extend(
        walls.map(|wall| [along_axes(axes, &wall.dense(dim)), vec![-wall.at(point)]].concat()),
    );
    let body = Body::measured(dim, None, None, &rows, &|| progress.add(0.0));
    progress.add(0.0)?;
    let Ok(body) = body else { return Ok(None) };
    let corner: Vec<_> =
        body.bounds().iter().map(|(low, high)| low.abs().max(high.abs())).collect();
    let from = norm(&corner) * (1.0 + 1e-6);
    Ok(from.is_finite().then_some(Rise { from, rate: height / from }))
}
