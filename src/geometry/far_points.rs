//! A few extreme points of a body, from which a walk is likely to be slowest.

use super::body::{Body, ball_chord};
use super::{advance, axis, difference, norm};

const MAX_POINTS: usize = 8;

/// Spread-out points of `body`, given `vertices` of the body without its ball.
pub fn choose(body: &Body, vertices: &[Vec<f64>]) -> Vec<Vec<f64>> {
    let centre = body.centre();
    let mut candidates: Vec<Vec<f64>> =
        vertices.iter().map(|vertex| pull_inside(body, vertex)).collect();
    if let Some(radius) = body.radius {
        let poles = (0..body.dim).flat_map(|i| [radius, -radius].map(|end| axis(body.dim, i, end)));
        candidates.extend(poles.filter(|pole| body.contains(pole)));
    }
    // Comparing in single precision lets the earlier of two symmetric points win, whatever the rounding.
    let distance = |a: &[f64], b: &[f64]| norm(&difference(a, b)) as f32;
    let mut gaps: Vec<f32> = candidates.iter().map(|point| distance(point, centre)).collect();
    let least_gap = 0.1 * gaps.iter().fold(0.0, |widest, gap| gap.max(widest));
    let mut chosen: Vec<Vec<f64>> = Vec::new();
    while chosen.len() < MAX_POINTS {
        let Some(best) = (0..gaps.len()).rev().max_by(|&i, &j| gaps[i].total_cmp(&gaps[j])) else {
            break;
        };
        if !chosen.is_empty() && gaps[best] <= least_gap {
            break;
        }
        for (gap, point) in gaps.iter_mut().zip(&candidates) {
            let to_best = distance(point, &candidates[best]);
            *gap = if chosen.is_empty() { to_best } else { gap.min(to_best) };
        }
        chosen.push(candidates[best].clone());
    }
    chosen.sort_by(|a, b| distance(b, centre).total_cmp(&distance(a, centre)));
    chosen
}

/// Moves `vertex` towards the centre: onto the ball, then past any rounding that leaves it outside.
/// In a flat body that may not help, and the point is then inside only to the solver's precision.
fn pull_inside(body: &Body, vertex: &[f64]) -> Vec<f64> {
    if body.contains(vertex) {
        return vertex.to_vec();
    }
    let outward = difference(vertex, body.centre());
    let reach = body
        .radius
        .map_or(1.0, |radius| ball_chord(radius, body.centre(), &outward).1.clamp(0.0, 1.0));
    let short_by = |share: f64| advance(body.centre(), reach * (1.0 - share), &outward);
    [0.0, 1e-15, 1e-12, 1e-9, 1e-6, 1e-3]
        .into_iter()
        .map(short_by)
        .find(|x| body.contains(x))
        .unwrap_or(short_by(0.0))
}
