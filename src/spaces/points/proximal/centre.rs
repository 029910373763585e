//! A point well inside a density's mass, and the shape of the mass about it. No guarantee depends on
//! how good either is.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::{Problem, along_axes, displaced};
use crate::backend::Progress;
use crate::error::Result;
use crate::formula::{Domain, Line};
use crate::geometry::Body;
use crate::spaces::points::landscape::Landscape;
use crate::vector::norm;

const NEWTON_STEPS: usize = 60;
/// A step of Newton's is halved up to this many times.
const HALVINGS: i32 = 40;
/// Newton's method ends once its step is this short, in the Hessian's own metric.
const SETTLED: f64 = 1e-3;

/// The least point of the potential plus a logarithmic barrier for the walls.
pub struct Centre {
    pub point: Vec<f64>,
    /// A subgradient of the potential there.
    pub slope: Vec<f64>,
    /// The Hessian of that sum, raised where the density's widths show more curvature than it has.
    pub hessian: Mat<f64>,
    /// Axes in which that Hessian is the identity.
    pub axes: Mat<f64>,
}

/// A function's gradient and Hessian at a point.
struct Local {
    gradient: Vec<f64>,
    hessian: Mat<f64>,
}

/// A matrix L with Lᵀ·`hessian`·L at least the identity, and nearly equal to it, if there is one.
pub fn unit_axes(hessian: &Mat<f64>) -> Option<Mat<f64>> {
    /// This share of the diagonal is given up, which covers the rounding of the factors.
    const SLACK: f64 = 1e-11;
    let lowered =
        |row, column| hessian[(row, column)] * if row == column { 1.0 - SLACK } else { 1.0 };
    let factors = Mat::from_fn(hessian.nrows(), hessian.nrows(), lowered).llt(Side::Lower).ok()?;
    let axes = factors.inverse() * factors.L();
    axes.is_all_finite().then_some(axes)
}

/// −Σ ln(slack), which is infinite outside.
fn barrier(walls: &[Line], radius: Option<f64>, x: &[f64]) -> f64 {
    let slacks =
        walls.iter().map(|wall| -wall.at(x)).chain(radius.map(|it| it * it - norm(x).powi(2)));
    slacks.map(|slack| if slack > 0.0 { -libm::log(slack) } else { f64::INFINITY }).sum()
}

fn barrier_near(walls: &[Line], radius: Option<f64>, x: &[f64]) -> Local {
    let dim = x.len();
    let mut rows: Vec<_> = walls.iter().map(|wall| (wall.dense(dim), -wall.at(x))).collect();
    let room = radius.map(|radius| (radius * radius - norm(x).powi(2)) / 2.0);
    rows.extend(room.map(|room| (x.to_vec(), room)));
    let scaled = Mat::from_fn(rows.len(), dim, |row, axis| rows[row].0[axis] / rows[row].1);
    let mut hessian = scaled.transpose() * &scaled;
    (0..dim).for_each(|axis| hessian[(axis, axis)] += room.map_or(0.0, f64::recip));
    Local { gradient: along_axes(&scaled, &vec![1.0; rows.len()]), hessian }
}

/// Newton's method, with its steps halved until they go down.
fn minimise(
    mut x: Vec<f64>,
    height: impl Fn(&[f64]) -> f64,
    near: impl Fn(&[f64]) -> Local,
    progress: &Progress,
) -> Result<Vec<f64>> {
    for _ in 0..NEWTON_STEPS {
        progress.add(0.0)?;
        let Local { gradient, hessian } = near(&x);
        let Some(axes) = unit_axes(&hessian) else { break };
        let (uphill, level) = (along_axes(&axes, &gradient), height(&x));
        let step = |halvings: i32| {
            let share = -libm::exp2(-f64::from(halvings));
            displaced(&x, &axes, &Vec::from_iter(uphill.iter().map(|entry| share * entry)))
        };
        let is_settled = norm(&uphill) < SETTLED;
        match (0..HALVINGS).take_while(|_| !is_settled).map(step).find(|next| height(next) < level)
        {
            Some(next) => x = next,
            None => break,
        }
    }
    Ok(x)
}

impl Centre {
    /// `None` if no point is found strictly inside the walls. `unit` is a guess at the density's widths.
    pub fn find(
        problem: &Problem,
        landscape: &Landscape,
        near: &[f64],
        unit: f64,
        progress: &Progress,
    ) -> Result<Option<Self>> {
        let (Domain { walls, radius, .. }, dim) = (&problem.domain, landscape.dim);
        let widths = landscape.finite_widths(near, unit);
        // Many walls would push the centre far from the mode.
        let weight = (2.0 * dim as f64 / walls.len() as f64).min(1.0);
        let height = |x: &[f64]| {
            if !problem.holds(x) {
                return f64::INFINITY;
            }
            (problem.potential(x) + weight * barrier(walls, *radius, x)).min(f64::INFINITY)
        };
        let local = |x: &[f64]| {
            let Local { gradient, hessian } = barrier_near(walls, *radius, x);
            let slopes = problem.tangent(x).1.into_iter().zip(gradient);
            let mut hessian = problem.convex.hessian_at(x) + weight * hessian;
            // Kinks, and terms known only to be convex, show in the widths alone.
            for (axis, width) in widths.iter().enumerate() {
                hessian[(axis, axis)] =
                    (hessian[(axis, axis)] * (1.0 + 1e-9)).max(0.5 / width.powi(2));
            }
            Local { gradient: slopes.map(|(own, walls)| own + weight * walls).collect(), hessian }
        };

        let Some(inside) = interior_point(problem, landscape, near, &widths) else {
            return Ok(None);
        };
        let between = |halvings: i32| {
            let share = libm::exp2(-f64::from(halvings));
            let x = Vec::from_iter(
                near.iter().zip(&inside).map(|(near, far)| near + share * (far - near)),
            );
            (height(&x), x)
        };
        let from = (0..HALVINGS).step_by(2).map(between).min_by(|a, b| a.0.total_cmp(&b.0));
        let Some((_, from)) = from.filter(|(height, _)| height.is_finite()) else {
            return Ok(None);
        };
        let point = minimise(from, height, local, progress)?;
        let hessian = local(&point).hessian;
        let slope = problem.tangent(&point).1;
        Ok(unit_axes(&hessian).map(|axes| Self { point, slope, hessian, axes }))
    }
}

/// A point that is on no wall.
fn interior_point(
    problem: &Problem,
    landscape: &Landscape,
    near: &[f64],
    widths: &[f64],
) -> Option<Vec<f64>> {
    let dim = landscape.dim;
    if problem.convex.walls.is_empty() {
        return Some(
            if landscape.body.is_everywhere() { near } else { landscape.body.centre() }.to_vec(),
        );
    }
    // The formula's own walls need not close, so a box about the mode is added to them.
    let side = |(axis, sign): (usize, f64)| Line {
        slopes: vec![(axis, sign)],
        offset: -sign * near[axis] - 4.0 * widths[axis],
    };
    let sides: Vec<_> = (0..dim).flat_map(|axis| [(axis, 1.0), (axis, -1.0)]).map(side).collect();
    let row = |wall: &Line| [wall.dense(dim), vec![-wall.offset]].concat();
    let rows: Vec<_> = problem.domain.walls.iter().chain(&sides).map(row).collect();
    Some(Body::new(dim, None, problem.domain.radius, &rows).ok()?.centre().to_vec())
}

/// A matrix H and a length D such that any two points inside the walls are within D in the metric H.
///
/// Let t be a point's slacks over those of the analytic centre, where the barrier has the Hessian H. The
/// t are not negative and sum to about the number of walls, so two of them are at most √2 times that apart.
pub fn polytope_width(
    walls: &[Line],
    from: &[f64],
    progress: &Progress,
) -> Result<Option<(Mat<f64>, f64)>> {
    if walls.len() <= from.len() {
        return Ok(None);
    }
    let near = |x: &[f64]| barrier_near(walls, None, x);
    let centre = minimise(from.to_vec(), |x| barrier(walls, None, x), near, progress)?;
    let Local { gradient, hessian } = near(&centre);
    let Some(axes) = unit_axes(&hessian) else { return Ok(None) };
    // Off the exact centre, the sum can be greater by the gradient's length times D.
    let room = 1.0 - std::f64::consts::SQRT_2 * norm(&along_axes(&axes, &gradient));
    Ok((room > 0.5).then(|| (hessian, std::f64::consts::SQRT_2 * walls.len() as f64 / room)))
}
