//! Climbing by the gradient, with the quasi-Newton method of Broyden, Fletcher, Goldfarb and Shanno.
//!
//! The line search asks only for the weak Wolfe conditions, with which the method also works at kinks
//! (Lewis and Overton 2013). Every sum is in a fixed order, so the result is the same on every processor.

use std::cell::Cell;

use super::along;
use crate::vector::dot;

/// A step must gain this share of what its first slope promises, and lose this share of that slope.
const SUFFICIENT_GAIN: f64 = 1e-4;
const FLATTENING: f64 = 0.1;
/// The most points in a line search.
const TRIALS: usize = 50;
/// A climb ends after so many steps in a row that gain next to nothing.
const IDLE_STEPS: usize = 5;

/// Where a climb ended.
pub struct Ascent {
    pub point: Vec<f64>,
    /// If not, it ran out of evaluations, was stopped by points with no weight, or found no slope to follow.
    pub is_at_top: bool,
}

/// A point with its level and its gradient.
struct Foothold {
    point: Vec<f64>,
    level: f64,
    gradient: Vec<f64>,
}

/// Climbs `function`, which gives a level and a gradient, for about `evaluations` calls or until steps gain
/// less than `tolerance`. `widths` are a guess at the hill's along each axis.
pub fn ascend(
    mut function: impl FnMut(&[f64]) -> (f64, Vec<f64>),
    from: Vec<f64>,
    widths: &[f64],
    tolerance: f64,
    evaluations: usize,
) -> Ascent {
    let calls = Cell::new(0);
    let met_wall = Cell::new(false);
    let mut foothold = |point: Vec<f64>| {
        calls.set(calls.get() + 1);
        let (level, gradient) = function(&point);
        let is_firm = level.is_finite() && gradient.iter().all(|slope| slope.is_finite());
        met_wall.set(met_wall.get() || !is_firm);
        Foothold { point, level: if is_firm { level } else { f64::NEG_INFINITY }, gradient }
    };
    let mut here = foothold(from);
    let dim = widths.len();
    let mut inverse: Vec<Vec<f64>> = vec![vec![0.0; dim]; dim];
    for (axis, width) in widths.iter().enumerate() {
        inverse[axis][axis] = width * width;
    }
    let mut idle_steps = 0;
    let mut has_moved = false;
    while here.level.is_finite() && idle_steps < IDLE_STEPS && calls.get() < evaluations {
        let direction = times(&inverse, &here.gradient);
        let Some(next) = search_line(&mut foothold, &here, &direction) else { break };
        let step = along(&next.point, &here.point, -1.0);
        update(&mut inverse, &step, &along(&here.gradient, &next.gradient, -1.0));
        idle_steps = if next.level - here.level < tolerance { idle_steps + 1 } else { 0 };
        if idle_steps == 0 {
            met_wall.set(false);
        }
        has_moved = true;
        here = next;
    }
    let is_at_top = has_moved && !met_wall.get() && calls.get() < evaluations;
    Ascent { point: here.point, is_at_top }
}

/// A higher point along `direction`, at which the slope has fallen if one can be found.
fn search_line(
    foothold: &mut impl FnMut(Vec<f64>) -> Foothold,
    here: &Foothold,
    direction: &[f64],
) -> Option<Foothold> {
    let slope = dot(&here.gradient, direction);
    if !slope.is_normal() || slope < 0.0 {
        return None;
    }
    let mut higher = None;
    let mut too_short = 0.0;
    let mut too_long = f64::INFINITY;
    let mut length = 1.0;
    for _ in 0..TRIALS {
        let tried = foothold(along(&here.point, direction, length));
        if tried.level <= here.level + SUFFICIENT_GAIN * length * slope {
            too_long = length;
        } else if dot(&tried.gradient, direction) <= (1.0 - FLATTENING) * slope {
            return Some(tried);
        } else {
            too_short = length;
            higher = Some(tried);
        }
        length = match (too_short, too_long) {
            (_, f64::INFINITY) => 4.0 * length,
            (0.0, _) => length / 4.0,
            _ => too_short.midpoint(too_long),
        };
    }
    higher
}

/// Corrects the guess at minus the Hessian's inverse, by the `fall` of the gradient over a `step`.
fn update(inverse: &mut [Vec<f64>], step: &[f64], fall: &[f64]) {
    let curvature = dot(step, fall);
    if !curvature.is_normal() || curvature < 0.0 {
        return;
    }
    let expected = times(inverse, fall);
    let stretch = (1.0 + dot(fall, &expected) / curvature) / curvature;
    for (row, entries) in inverse.iter_mut().enumerate() {
        let of_step = stretch * step[row] - expected[row] / curvature;
        let of_expected = step[row] / curvature;
        for (column, entry) in entries.iter_mut().enumerate() {
            *entry += of_step * step[column] - of_expected * expected[column];
        }
    }
}

fn times(matrix: &[Vec<f64>], vector: &[f64]) -> Vec<f64> {
    matrix.iter().map(|row| dot(row, vector)).collect()
}
