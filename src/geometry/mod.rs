//! Convex bodies: a box, a ball, a polytope, or what they have in common.

mod body;
mod centre;
mod extent;
mod facet;
mod far_points;
#[cfg(test)]
mod tests;

pub use body::Body;
pub use facet::Facet;

/// How far outside a point may be and still count as on the surface, relative to the terms compared.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn norm(x: &[f64]) -> f64 {
    dot(x, x).sqrt()
}

fn difference(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a - b).collect()
}

/// The point `x + t·direction`.
fn advance(x: &[f64], t: f64, direction: &[f64]) -> Vec<f64> {
    x.iter().zip(direction).map(|(x, d)| x + t * d).collect()
}

/// The vector that is `length` in coordinate `index` and zero elsewhere.
fn axis(dim: usize, index: usize, length: f64) -> Vec<f64> {
    (0..dim).map(|i| if i == index { length } else { 0.0 }).collect()
}
