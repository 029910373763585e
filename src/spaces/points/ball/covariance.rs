//! The covariance that shapes a proposal: given, or learnt from a pilot run and then frozen.

use faer::{Mat, Side};

use super::spreading;
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::exact::add_multiple;
use crate::formula::{Frame, Plane};
use crate::kernel::purpose::Purpose;
use crate::kernel::random::StreamKey;
use crate::spaces::points::landscape::{Landscape, Survey};
use crate::spec::Value;
use crate::spec::settings::{Settings, named, nested};

/// The most rounds of learning. Each can stretch the proposal several times over.
const ROUNDS: u64 = 40;
/// Learning ends early once it has cost this much.
const WORK: f64 = 2e10;
/// If a round would take more arithmetic operations than this, some rows of the data stand in for
/// all, so that it takes about the second figure. A CPU does some 50 in a nanosecond.
const MAX_ROUND_OPERATIONS: f64 = 1.5e11;
const SKETCH_ROUND_OPERATIONS: f64 = 1e10;

/// Learning from gradients widens a direction by at most this factor beyond the points' own spread. The
/// gradients know nothing of walls, and do not vary at all along a direction that only walls confine.
const MOST_WIDENED: f64 = 2.0;
/// A trace of the last round's covariance keeps the next positive definite even if no chain moved.
const TRACE: f64 = 1e-3;
/// Four standard errors of a variance that was learnt from the fewest chains, as a share of it.
const LEARNING_ERROR: f64 = 0.35;
/// A learnt factor is rounded to this share of its diagonal, since its last digits depend on the processor.
const GRAIN: f64 = 1.0 / 1024.0;

/// The Cholesky factor of the `covariance` key's matrix, unless that is absent or the identity.
/// `learn` gives what `"auto"` stands for, which may be the default.
pub fn read(
    settings: &mut Settings,
    landscape: &Landscape,
    is_auto_by_default: bool,
    learn: impl FnOnce() -> Result<Mat<f64>>,
) -> Result<Option<Mat<f64>>> {
    let dim = landscape.dim;
    let is_auto = match settings.value("covariance") {
        None if is_auto_by_default => true,
        None => return Ok(None),
        Some(value) if is_identity(value) => return Ok(None),
        Some(value) => value.is_auto(),
    };
    let entries = if is_auto {
        let covariance = learn()?;
        let entries: Vec<_> =
            (0..dim * dim).map(|index| covariance[(index / dim, index % dim)]).collect();
        settings.fill("covariance", nested(&entries, &[dim, dim]));
        entries
    } else {
        let given = settings.array("covariance")?.map(|array| array.values).unwrap_or_default();
        landscape.coordinates.plane().and_then(|plane| within(plane, &given)).unwrap_or(given)
    };
    if entries.len() != dim * dim {
        return Err(Error::input(
            "covariance",
            format!("it has {} entries, and dim = {dim} needs {dim} rows of {dim}", entries.len()),
        ));
    }
    let covariance = Mat::from_fn(dim, dim, |row, column| entries[row * dim + column]);
    let is_lopsided = |row, column| {
        (covariance[(row, column)] - covariance[(column, row)]).powi(2)
            > 1e-10 * (covariance[(row, row)] * covariance[(column, column)]).abs()
    };
    if let Some(index) = (0..dim * dim).find(|index| is_lopsided(index / dim, index % dim)) {
        return Err(Error::input(
            "covariance",
            format!("it is not symmetric in row {}, column {}", index / dim + 1, index % dim + 1),
        ));
    }
    cholesky(&covariance).map(Some)
}

/// The entries of a covariance within a plane, if those `given` are in the user's coordinates.
fn within(plane: &Plane, given: &[f64]) -> Option<Vec<f64>> {
    let user_dim = plane.origin.len();
    if given.len() != user_dim * user_dim {
        return None;
    }
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let row = |axis: &Vec<f64>| {
        let image: Vec<f64> = given.chunks(user_dim).map(|row| dot(row, axis)).collect();
        plane.projection.iter().map(move |other| dot(other, &image))
    };
    Some(plane.projection.iter().flat_map(row).collect())
}

/// Whether two values of the key could have been learnt from one target. In coordinates that make
/// the first the identity, no entry of the second is then far from it.
pub fn are_alike(first: &Value, second: &Value) -> bool {
    let gap = || {
        let (factor, mut whitened) = (cholesky(&square(first)?).ok()?, square(second)?);
        let dim = Some(factor.nrows()).filter(|&dim| dim == whitened.nrows())?;
        factor.solve_lower_triangular_in_place(&mut whitened);
        factor.solve_lower_triangular_in_place(whitened.transpose_mut());
        Some((whitened - Mat::<f64>::identity(dim, dim)).norm_max())
    };
    gap().is_some_and(|gap| gap <= LEARNING_ERROR)
}

/// The matrix, if a value is as many rows of numbers as each has entries.
fn square(value: &Value) -> Option<Mat<f64>> {
    let rows = value.items();
    let numbers = |row: &Value| {
        let row: Vec<_> = row.items().iter().map(Value::as_number).collect::<Option<_>>()?;
        (row.len() == rows.len()).then_some(row)
    };
    let rows: Vec<_> = rows.iter().map(numbers).collect::<Option<_>>()?;
    Some(Mat::from_fn(rows.len(), rows.len(), |row, column| rows[row][column]))
}

pub fn is_identity(value: &Value) -> bool {
    named(value, &[("identity", ())]).is_some()
}

/// The target's covariance as chains that spread out from the mode show it.
pub fn from_walks(landscape: &Landscape, mode: &[f64], engine: &Engine) -> Result<Mat<f64>> {
    let proposals =
        spreading::chains(landscape.dim) as f64 * spreading::steps(landscape.dim) as f64;
    let (landscape, mode) = affordable(landscape, mode, proposals, engine)?;
    learn(&landscape, &mode, engine)
}

/// An improper target has no covariance, and one that was learnt would grow without end. This stands in.
pub fn if_improper(landscape: &Landscape, mode: &[f64]) -> Option<Mat<f64>> {
    let is_improper = Survey::new(landscape, mode, 1.0).improper().is_some();
    is_improper.then(|| independent(&landscape.finite_widths(mode, 1.0)))
}

/// The landscape and its mode, or a sketch and its mode if so many `evaluations` would cost too much.
pub fn affordable(
    landscape: &Landscape,
    mode: &[f64],
    evaluations: f64,
    engine: &Engine,
) -> Result<(Landscape, Vec<f64>)> {
    let is_costly = evaluations * landscape.cost() as f64 > MAX_ROUND_OPERATIONS;
    let sketch =
        is_costly.then(|| landscape.sketch(SKETCH_ROUND_OPERATIONS / evaluations)).flatten();
    let Some(sketch) = sketch else { return Ok((landscape.clone(), mode.to_vec())) };
    let mode = sketch.mode(mode, 1.0, engine.progress())?;
    Ok((sketch, mode))
}

/// What to multiply a Cholesky `factor` by, on the right, to make it that of the Σ with Σ·G·Σ = C.
/// C is the covariance of some `points`, and G is that of the log-density's `gradients` at them.
///
/// A Gaussian's gradient is −Σ⁻¹·(x − mean), so this is its covariance exactly, however few the points
/// and however far they are from having its law. For other targets it is narrower than the covariance
/// where they are steep in places, as leapfrog steps need.
pub fn balanced(factor: &Mat<f64>, points: &Mat<f64>, gradients: &Mat<f64>) -> Option<Mat<f64>> {
    let dim = factor.nrows();
    let mut whitened = points.clone();
    factor.solve_lower_triangular_in_place(&mut whitened);
    let root = cholesky(&scatter(whitened)).ok()?;
    let steepness = root.transpose() * scatter(factor.transpose() * gradients) * &root;
    let eigen = steepness.self_adjoint_eigen(Side::Lower).ok()?;
    let widening = |axis: usize| eigen.S()[axis].max(0.0).sqrt().sqrt().recip().min(MOST_WIDENED);
    let half = root * Mat::from_fn(dim, dim, |row, axis| eigen.U()[(row, axis)] * widening(axis));
    let change = cholesky(&(&half * half.transpose())).ok()?;
    Some(Mat::from_fn(dim, dim, |row, column| {
        let grain = GRAIN * libm::exp2(libm::log2(change[(row, row)]).round());
        (change[(row, column)] / grain).round() * grain
    }))
}

/// The covariance of a matrix's columns, with a [`TRACE`] of the identity.
fn scatter(columns: Mat<f64>) -> Mat<f64> {
    let (dim, count) = columns.shape();
    let share = Mat::full(count, 1, 1.0 / count as f64);
    let centred = &columns - &columns * share * Mat::<f64>::ones(1, count);
    &centred * centred.transpose() / count as f64 + Mat::<f64>::identity(dim, dim) * TRACE
}

/// The covariance of independent coordinates with these standard deviations.
fn independent(deviations: &[f64]) -> Mat<f64> {
    let entry = |row: usize, column| if row == column { deviations[row].powi(2) } else { 0.0 };
    Mat::from_fn(deviations.len(), deviations.len(), entry)
}

/// The covariance of some points, with the same bits on every processor.
fn of_points(mut points: Vec<Vec<f64>>) -> Mat<f64> {
    let (dim, count) = (points[0].len(), points.len() as f64);
    let mean: Vec<_> =
        (0..dim).map(|axis| points.iter().map(|x| x[axis]).sum::<f64>() / count).collect();
    let mut upper = Mat::zeros(dim, dim);
    for point in &mut points {
        add_multiple(point, -1.0, &mean);
        for axis in 0..dim {
            add_multiple(upper.col_as_slice_mut(axis), point[axis], &point[..=axis]);
        }
    }
    Mat::from_fn(dim, dim, |row, column| upper[(row.min(column), row.max(column))] / count)
}

/// The error for a target whose covariance, as far as it was learnt, cannot be factored.
fn too_thin(landscape: &Landscape) -> Error {
    let body = &landscape.body;
    let key = match body.radius {
        _ if !landscape.is_flat() => "log_density",
        _ if !body.facets.is_empty() => "polytope",
        Some(_) => "radius",
        None => "box",
    };
    Error::input(
        key,
        "the target is too small, or too thin in some direction, for its shape to be learnt; turn and rescale the coordinates, so that it extends about 1 in every direction",
    )
}

fn cholesky(covariance: &Mat<f64>) -> Result<Mat<f64>> {
    let factored = covariance
        .llt(Side::Lower)
        .map_err(|_| Error::input("covariance", "it is not positive definite"))?;
    Ok(factored.L().to_owned())
}

/// A multiple of a factor, as a kernel takes it.
pub fn shape(factor: &Mat<f64>, by: f64) -> Vec<f32> {
    let dim = factor.nrows();
    (0..dim * dim).map(|index| (factor[(index / dim, index % dim)] * by) as f32).collect()
}

/// The target's covariance. Chains spread out from a mode, and each round proposes with the
/// covariance of the last, until that stops changing. The result depends on the model alone.
fn learn(landscape: &Landscape, mode: &[f64], engine: &Engine) -> Result<Mat<f64>> {
    let dim = landscape.dim;
    let engine = engine.on_cpu();
    engine.progress().begin("learning the covariance", 0.0);
    let factor_of = |covariance: &Mat<f64>| cholesky(covariance).map_err(|_| too_thin(landscape));
    let first = |axis: usize| landscape.spread(mode, axis, 1.0, 0.5).min(landscape.body.inradius());
    let deviations: Vec<_> = (0..dim).map(first).collect();
    let mut covariance = independent(&deviations);
    let frame = Frame { origin: mode.to_vec(), scale: deviations.into_iter().fold(0.0, f64::max) };
    let mut spreading = spreading::begin(landscape, frame);

    let mut settled = 0;
    let mut work = 0.0;
    for seed in 0..ROUNDS {
        let factor = factor_of(&covariance)?;
        let key = StreamKey { seed, purpose: Purpose::COVARIANCE };
        work += spreading.advance(&factor, key, &engine)?;
        let points = spreading.points();
        let chains = points.len();
        covariance = of_points(points) + covariance * TRACE;
        let next = factor_of(&covariance)?;
        let is_steady = (0..dim).all(|axis| {
            libm::log(next[(axis, axis)] / factor[(axis, axis)]).abs()
                < 4.0 / (chains as f64).sqrt()
        });
        settled = if is_steady { settled + 1 } else { 0 };
        if settled == 3 || work > WORK {
            break;
        }
    }
    Ok(covariance)
}
