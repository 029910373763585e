//! The volume of a convex body, by annealing.
//!
//! The integral of exp(−a·r²) over the rounded body is known for a large a, as a Gaussian's times the
//! share of its draws that fall inside. Islands of chains carry it down to a = 0 by reweighting,
//! resampling and walking. Each island's product is unbiased however well the walk mixes (Del Moral
//! 2004) and the islands are independent, so their spread gives the interval.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use super::{FORMAT, check_probability};
use crate::backend::{BackendInfo, Engine, Ensemble, Job, Origin};
use crate::error::{Error, Result};
use crate::kernel::random::{Key, Stream};
use crate::kernel::tally::Watch;
use crate::model::family::Categorical;
use crate::model::{Keys, Model, Tempering};

const ISLANDS: usize = 64;
/// The least share of the first Gaussian that lies in the body.
const INSIDE: f64 = 0.2;
/// The standard deviation of the logarithm of a stage's weights.
const STAGE_SPREAD: f64 = 0.4;
/// What the default number of chains should cost, for each stage.
const STAGE_WORK: f64 = 2e9;
/// The most coordinates in memory.
const MAX_COORDINATES: u64 = 1 << 26;

/// The options of [`volume`].
#[derive(Clone, Debug)]
pub struct VolumeOptions {
    /// How many chains; by default, as many as the cost suggests.
    pub chains: Option<u64>,
    /// The nominal chance that the interval holds the volume.
    pub confidence: f64,
    /// The seed of every random stream.
    pub seed: u64,
}

impl Default for VolumeOptions {
    fn default() -> Self {
        Self { chains: None, confidence: 0.95, seed: 0 }
    }
}

/// A body's volume. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Volume {
    /// The version of the JSON format.
    pub format: u32,
    /// The keys of the model that describe its body.
    pub model: Keys,
    /// What ran the chains.
    pub backend: BackendInfo,
    /// How many chains.
    pub chains: u64,
    /// The seed of every random stream.
    pub seed: u64,
    /// The nominal chance that the interval holds the volume. It rests on the central limit theorem.
    pub confidence: f64,
    /// The volume; `None` if it is beyond the range of `f64`, like the ends of its interval.
    pub estimate: Option<f64>,
    /// The lower end of the interval.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
    /// The decimal logarithms of the lower end, the estimate and the upper end.
    pub log10: [f64; 3],
}

/// Some chains, and the logarithm of their estimate of the integral at the present a.
struct Island {
    states: Vec<u32>,
    log_integral: f64,
    stream: Stream,
}

/// The volume of a `ball` model's body.
pub fn volume(model: &Model, options: &VolumeOptions, engine: &Engine) -> Result<Volume> {
    check_probability("confidence", options.confidence)?;
    let body = model.family.body().filter(|body| !body.is_everywhere());
    let body = body.ok_or_else(|| {
        Error::input("model", "a volume needs a `ball` model with a box, a radius or a polytope")
    })?;
    let (dim, most) = (body.dim, MAX_COORDINATES / body.dim as u64);
    if let Some(chains) = options.chains.filter(|chains| !(1024..=most).contains(chains)) {
        return Err(Error::input("chains", format!("{chains} is not from 1024 to {most}")));
    }
    engine.install(|| {
        engine.progress().begin("rounding", 0.0);
        let (tempering, steps) = (Tempering::new(body)?, 3 * dim as u64);
        let affordable = (STAGE_WORK / (tempering.kernel(0.0)?.shape().cost * steps as f64)) as u64;
        let size = options.chains.unwrap_or(affordable.clamp(8192, 1 << 17)) as usize / ISLANDS;
        let key = Key { seed: options.seed, purpose: 0 };

        // The schedule comes from one more island, so that the others stay unbiased.
        let mut a = first_precision(&tempering, dim, key.child(1));
        let mut islands: Vec<_> = (0..=ISLANDS)
            .into_par_iter()
            .map(|index| {
                Island::new(&tempering, dim, a, size, Stream::new(key.child(2), index as u64))
            })
            .collect();
        let mut backend = engine.describe_chosen();
        engine.progress().begin("annealing", 0.0);
        for stage in 1.. {
            let fall = (STAGE_SPREAD
                / ndarray::Array1::from(islands[ISLANDS].squares(dim)).std(0.0))
            .max(a / 200.0)
            .min(a);
            islands.par_iter_mut().for_each(|island| island.reweight(dim, fall));
            a -= fall;
            if a <= 0.0 {
                break;
            }
            let origin = Origin::Listed(
                islands.iter().flat_map(|island| island.states.iter().copied()).collect(),
            );
            let job =
                Job::single(&tempering.kernel(a)?, &origin, Key { purpose: stage << 12, ..key });
            let mut ensemble = Ensemble::new(
                engine,
                job,
                Watch::default(),
                0..(size * islands.len()) as u64,
                steps,
            )?;
            ensemble.advance(&[steps])?;
            islands
                .iter_mut()
                .zip(ensemble.states()?.chunks(size * dim))
                .for_each(|(island, states)| island.states.copy_from_slice(states));
            backend = ensemble.backend();
        }

        let logs: Vec<_> = islands[..ISLANDS]
            .iter()
            .map(|island| island.log_integral + tempering.log_unit)
            .collect();
        let logs = interval(&logs, options.confidence)?;
        let [lower, estimate, upper] =
            logs.map(|log| Some(libm::exp(log)).filter(|volume| volume.is_normal()));
        let mut keys = model.keys().clone();
        keys.retain(|key, _| {
            ["model", "dim", "box", "radius", "polytope", "params"].contains(&key.as_str())
        });
        let (chains, log10) =
            ((size * ISLANDS) as u64, logs.map(|log| log / std::f64::consts::LN_10));
        Ok(Volume {
            format: FORMAT,
            model: keys,
            backend,
            chains,
            seed: options.seed,
            confidence: options.confidence,
            estimate,
            lower,
            upper,
            log10,
        })
    })
}

fn gaussian(dim: usize, a: f64, stream: &mut Stream) -> Vec<f64> {
    (0..dim).map(|_| stream.normal() / (2.0 * a).sqrt()).collect()
}

/// About the least a whose Gaussian has the share [`INSIDE`] in the body.
fn first_precision(tempering: &Tempering, dim: usize, key: Key) -> f64 {
    let mut stream = Stream::new(key, 0);
    let mut is_narrow = |a: &f64| {
        (0..200).filter(|_| tempering.contains(&gaussian(dim, *a, &mut stream))).count() as f64
            >= 200.0 * INSIDE
    };
    (0..400).map(|power| 0.2 * 1.15f64.powi(power)).find(&mut is_narrow).unwrap_or(f64::MAX)
}

impl Island {
    /// Exact draws under exp(−a·r²), by rejection.
    fn new(tempering: &Tempering, dim: usize, a: f64, size: usize, mut stream: Stream) -> Self {
        let (mut states, mut trials) = (Vec::new(), 0.0);
        while states.len() < size * dim {
            let point = gaussian(dim, a, &mut stream);
            trials += 1.0;
            if tempering.contains(&point) {
                states.extend(point.iter().map(|&u| (u as f32).to_bits()));
            }
        }
        // When trials go on until a fixed number succeed, this is the unbiased share.
        let share = (size as f64 - 1.0) / (trials - 1.0);
        Self {
            states,
            log_integral: dim as f64 / 2.0 * libm::log(std::f64::consts::PI / a) + libm::log(share),
            stream,
        }
    }

    fn squares(&self, dim: usize) -> Vec<f64> {
        self.states
            .chunks(dim)
            .map(|state| state.iter().map(|&word| f64::from(f32::from_bits(word)).powi(2)).sum())
            .collect()
    }

    /// Lowers a by `fall`, and resamples the chains systematically by their weights.
    fn reweight(&mut self, dim: usize, fall: f64) {
        let log_weights: Vec<_> = self.squares(dim).iter().map(|square| fall * square).collect();
        self.log_integral += log_mean(&log_weights);
        let (law, size, shift) =
            (Categorical::new(&log_weights), log_weights.len(), self.stream.fraction());
        let parents = (0..size).map(|child| law.quantile((child as f64 + shift) / size as f64));
        self.states =
            parents.flat_map(|parent| &self.states[parent * dim..][..dim]).copied().collect();
    }
}

fn log_mean(logs: &[f64]) -> f64 {
    let most = logs.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    most + libm::log(logs.iter().map(|log| libm::exp(log - most)).sum::<f64>() / logs.len() as f64)
}

/// The logarithm of the mean, between the ends of Student's interval for it.
fn interval(logs: &[f64], confidence: f64) -> Result<[f64; 3]> {
    let (centre, count) = (log_mean(logs), logs.len() as f64);
    let variance =
        logs.iter().map(|log| libm::expm1(log - centre).powi(2)).sum::<f64>() / (count - 1.0);
    let student = StudentsT::new(0.0, 1.0, count - 1.0)
        .map_err(|error| Error::Numerical(error.to_string()))?;
    let margin = student.inverse_cdf((1.0 + confidence) / 2.0) * (variance / count).sqrt();
    Ok([centre - margin, centre, centre + margin])
}
