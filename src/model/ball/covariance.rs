//! The covariance that shapes a proposal: given, or learnt from a pilot run and then frozen.

use std::sync::Arc;

use faer::{Mat, Side};

use super::Ball;
use crate::backend::{Backend, Engine, EngineOptions, Ensemble, Job, Origin};
use crate::error::{Error, Result};
use crate::formula::Frame;
use crate::kernel::gauges::Gauges;
use crate::kernel::proposal::Kind;
use crate::kernel::random::Key;
use crate::kernel::tally::Watch;
use crate::model::landscape::Landscape;
use crate::model::rule::Rule;
use crate::model::settings::{Settings, named, nested};

/// The most rounds of learning. Each can stretch the proposal several times over.
const ROUNDS: u64 = 40;
/// Learning ends early once it has cost this much.
const WORK: f64 = 2e10;

/// Shapes the walk by the `covariance` key, if there is one.
pub fn read(ball: &mut Ball, settings: &mut Settings) -> Result<()> {
    let (dim, Some(value)) = (ball.landscape.dim, settings.value("covariance")) else {
        return Ok(());
    };
    let entries = if named(value, &[("auto", ())]).is_some() {
        let covariance = learn(&ball.landscape, &ball.frame.origin)?.1;
        let entries: Vec<_> =
            (0..dim * dim).map(|index| covariance[(index / dim, index % dim)]).collect();
        settings.fill("covariance", nested(&entries, &[dim, dim]));
        entries
    } else {
        settings.array("covariance")?.map(|array| array.values).unwrap_or_default()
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
    let factor = cholesky(&covariance)?;
    let longest = (0..dim).map(|axis| factor[(axis, axis)]).fold(0.0, f64::max);
    (ball.shape, ball.frame.scale) = (shape(&factor, 1.0 / longest), ball.frame.scale * longest);
    Ok(())
}

pub fn cholesky(covariance: &Mat<f64>) -> Result<Mat<f64>> {
    let factored = covariance
        .llt(Side::Lower)
        .map_err(|_| Error::input("covariance", "it is not positive definite"))?;
    Ok(factored.L().to_owned())
}

fn shape(factor: &Mat<f64>, by: f64) -> Vec<f32> {
    let dim = factor.nrows();
    (0..dim * dim).map(|index| (factor[(index / dim, index % dim)] * by) as f32).collect()
}

/// The target's mean and covariance. Chains spread out from a mode, and each round proposes with the
/// covariance of the last, until that stops changing. The result depends on the model alone.
pub fn learn(landscape: &Landscape, mode: &[f64]) -> Result<(Vec<f64>, Mat<f64>)> {
    let (dim, is_flat) = (landscape.dim, landscape.log_density.as_constant().is_some());
    let engine = Engine::new(&EngineOptions {
        backend: Backend::Cpu,
        threads: Some(rayon::current_num_threads()),
        ..Default::default()
    })?;
    let first = |axis: usize| landscape.spread(mode, axis, 1.0, 0.5).min(landscape.body.inradius());
    let mut covariance =
        Mat::from_fn(dim, dim, |row, column| if row == column { first(row).powi(2) } else { 0.0 });
    let frame = Frame { origin: mode.to_vec(), scale: (0..dim).map(first).fold(0.0, f64::max) };
    let kind = if is_flat { Kind::HitAndRun } else { Kind::Gaussian };
    let mut pilot = Ball {
        landscape: landscape.clone(),
        rule: Rule::METROPOLIS,
        kind,
        frame,
        shape: Vec::new(),
        is_scalar: false,
    };

    let (chains, steps) = ((24 * dim).next_multiple_of(256), 12 * dim as u64 + 20);
    let (mut states, mut mean, mut settled, mut work) =
        (Arc::<[u32]>::from(vec![0; dim]), mode.to_vec(), 0, 0.0);
    for seed in 0..ROUNDS {
        let factor = cholesky(&covariance)?;
        pilot.shape = shape(&factor, 2.0 / (dim as f64).sqrt() / pilot.frame.scale);
        let job = Job::single(
            &pilot.kernel(Gauges::new(dim), &states[..dim])?,
            &Origin::Listed(states),
            Key { seed, purpose: u32::MAX >> 8 },
        );
        let mut ensemble = Ensemble::new(&engine, job, Watch::default(), 0..chains as u64, steps)?;
        work += ensemble.cost_to(steps);
        ensemble.advance(&[steps])?;
        states = ensemble.states()?.into();

        let points: Vec<_> = states.chunks(dim).map(|state| pilot.placed().point(state)).collect();
        mean = (0..dim)
            .map(|axis| points.iter().map(|x| x[axis]).sum::<f64>() / chains as f64)
            .collect();
        let product = |row: usize, column: usize| {
            points.iter().map(|x| (x[row] - mean[row]) * (x[column] - mean[column])).sum::<f64>()
        };
        // A trace of the last round's keeps it positive definite even if no chain moved.
        covariance = Mat::from_fn(dim, dim, |row, column| {
            product(row, column) / chains as f64 + 1e-3 * covariance[(row, column)]
        });
        let next = cholesky(&covariance)?;
        let is_steady = (0..dim).all(|axis| {
            libm::log(next[(axis, axis)] / factor[(axis, axis)]).abs()
                < 4.0 / (chains as f64).sqrt()
        });
        settled = if is_steady { settled + 1 } else { 0 };
        if settled == 3 || work > WORK {
            break;
        }
    }
    Ok((mean, covariance))
}
