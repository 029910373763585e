//! The integral of exp(−a·r²) over a round body, carried from a large a down to 0.
//!
//! For a large a it is a Gaussian's, times the share of its draws that fall inside. Islands of chains
//! carry it down by reweighting, resampling and walking. Each island's product is unbiased however
//! well the walk mixes (Del Moral 2004), and the islands are independent.

use rayon::prelude::*;

use super::tempering::{Cloud, Tempering};
use crate::backend::{Backend, BackendInfo, BackendKind, Engine, Ensemble, Job, Origin, Progress};
use crate::error::Result;
use crate::exact::log_sum;
use crate::kernel::purpose::Branch;
use crate::kernel::random::{Stream, StreamKey};
use crate::kernel::tally::Watch;
use crate::model::family::Categorical;

pub const ISLANDS: usize = 64;
/// The least share of the first Gaussian that lies in the body, and the draws that it is judged from.
const INSIDE: f64 = 0.2;
const TRIALS: usize = 200;
/// The first a that is tried, whose Gaussian is wider than a round body, and the ratio of each to the last.
const LEAST_A: f64 = 0.2;
const A_RATIO: f64 = 1.15;
/// The standard deviation of the logarithm of a stage's weights.
const STAGE_SPREAD: f64 = 0.4;
/// The least share of a by which a stage lowers it.
const LEAST_FALL: f64 = 1.0 / 200.0;

/// What the islands found.
pub struct Annealed {
    /// The logarithm of each island's estimate of the original body's volume.
    pub log_volumes: Vec<f64>,
    /// Some of the chains at the end, when their law is uniform.
    pub cloud: Cloud,
    pub backend: BackendInfo,
}

/// Some chains, and the logarithm of their estimate of the integral at the present a.
struct Island {
    points: Vec<f64>,
    log_integral: f64,
    stream: Stream,
}

/// The moves along each axis that a chain makes at each stage. In a body whose facets are not square
/// to the axes, the sweeps that r² needs to forget its past grow with the dimension.
pub fn sweeps(dim: usize) -> usize {
    3 + dim / 16
}

/// Anneals islands of `size` chains each.
pub fn anneal(body: &Tempering, size: usize, key: StreamKey, engine: &Engine) -> Result<Annealed> {
    let dim = body.dim();
    let progress = engine.progress();
    progress.begin("drawing the first points", 0.0);
    let mut a = first_a(body, key.child(Branch::FirstPoints), progress)?;
    // The schedule comes from one more island, so that the others stay unbiased.
    let mut islands: Vec<Island> = (0..=ISLANDS as u64)
        .into_par_iter()
        .map(|index| {
            Island::new(body, a, size, Stream::new(key.child(Branch::Islands), index), progress)
        })
        .collect::<Result<_>>()?;
    let mut backend = engine.on_cpu().describe_chosen();
    progress.begin("annealing", 0.0);
    for stage in 1.. {
        let spread = ndarray::Array1::from(islands[ISLANDS].squares(dim)).std(0.0);
        let fall = (STAGE_SPREAD / spread).max(LEAST_FALL * a).min(a);
        islands.par_iter_mut().for_each(|island| island.reweight(dim, fall));
        a -= fall;
        if a <= 0.0 {
            break;
        }
        let stage_key = key.at_stage(stage);
        match walk_on_gpu(body, a, &mut islands, stage_key, engine)? {
            Some(gpu) => backend = gpu,
            None => {
                let walker = body.walker();
                islands.par_iter_mut().enumerate().try_for_each(|(index, island)| {
                    let streams = (stage_key, (index * size) as u64);
                    walker.walk(&mut island.points, a, sweeps(dim), streams, progress)
                })?;
            }
        }
    }
    let log_volume = |island: &Island| island.log_integral + body.log_unit;
    Ok(Annealed {
        log_volumes: islands[..ISLANDS].iter().map(log_volume).collect(),
        cloud: Cloud::from_points(dim, islands.iter().flat_map(|it| it.points.chunks(dim))),
        backend,
    })
}

/// Makes a stage's moves on a GPU and names it, if the engine would run them there.
fn walk_on_gpu(
    body: &Tempering,
    a: f64,
    islands: &mut [Island],
    key: StreamKey,
    engine: &Engine,
) -> Result<Option<BackendInfo>> {
    if engine.backend() == Backend::Cpu || !body.suits_a_kernel() {
        return Ok(None);
    }
    let states: Vec<u32> = islands.iter().flat_map(|island| body.encode(&island.points)).collect();
    let island_words = islands[0].points.len();
    let chains = (states.len() / body.dim()) as u64;
    let steps = (sweeps(body.dim()) * body.dim()) as u64;
    let job = Job::single(&body.kernel(a)?, &Origin::Listed(states.into()), key);
    let mut ensemble = Ensemble::new(engine, job, Watch::default(), 0..chains, steps)?;
    if ensemble.backend().kind == BackendKind::Cpu {
        return Ok(None);
    }
    ensemble.advance(&[steps])?;
    for (island, states) in islands.iter_mut().zip(ensemble.states()?.chunks(island_words)) {
        island.points = body.decode(states);
    }
    Ok(Some(ensemble.backend()))
}

fn gaussian(dim: usize, a: f64, stream: &mut Stream) -> Vec<f64> {
    (0..dim).map(|_| stream.normal() / (2.0 * a).sqrt()).collect()
}

/// About the least a whose Gaussian has the share [`INSIDE`] in the body. There is one, since 0 is inside.
fn first_a(body: &Tempering, key: StreamKey, progress: &Progress) -> Result<f64> {
    let mut stream = Stream::new(key, 0);
    let mut a = LEAST_A;
    loop {
        progress.add(0.0)?;
        let inside = (0..TRIALS).filter(|_| body.contains(&gaussian(body.dim(), a, &mut stream)));
        if inside.count() as f64 >= INSIDE * TRIALS as f64 {
            return Ok(a);
        }
        a *= A_RATIO;
    }
}

impl Island {
    /// Exact draws under exp(−a·r²), by rejection.
    fn new(
        body: &Tempering,
        a: f64,
        size: usize,
        mut stream: Stream,
        progress: &Progress,
    ) -> Result<Self> {
        let dim = body.dim();
        let mut points = Vec::with_capacity(size * dim);
        let mut trials = 0.0;
        while points.len() < size * dim && !progress.is_cancelled() {
            let point = gaussian(dim, a, &mut stream);
            trials += 1.0;
            if body.contains(&point) {
                points.extend(point);
            }
        }
        progress.add(trials)?;
        // When trials go on until a fixed number succeed, this is the unbiased share.
        let share = (size as f64 - 1.0) / (trials - 1.0);
        let log_whole = dim as f64 / 2.0 * libm::log(std::f64::consts::PI / a);
        Ok(Self { points, log_integral: log_whole + libm::log(share), stream })
    }

    fn squares(&self, dim: usize) -> Vec<f64> {
        self.points.chunks(dim).map(|point| point.iter().map(|u| u * u).sum()).collect()
    }

    /// Lowers a by `fall`, and resamples the chains systematically by their weights.
    fn reweight(&mut self, dim: usize, fall: f64) {
        let log_weights: Vec<_> = self.squares(dim).iter().map(|square| fall * square).collect();
        self.log_integral += log_mean(&log_weights);
        let law = Categorical::new(&log_weights);
        let size = log_weights.len();
        let shift = self.stream.fraction();
        let mut children = Vec::with_capacity(self.points.len());
        for child in 0..size {
            let parent = law.quantile((child as f64 + shift) / size as f64);
            children.extend_from_slice(&self.points[parent * dim..][..dim]);
        }
        self.points = children;
    }
}

/// The logarithm of the mean of the exponentials.
pub fn log_mean(logs: &[f64]) -> f64 {
    log_sum(logs.iter().copied()) - libm::log(logs.len() as f64)
}
