//! The volume of a convex body: round it, anneal, and check that it was round. The spread of the
//! annealing's independent islands gives the interval.

pub mod annealing;
pub mod tempering;

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

use crate::backend::{Backend, BackendInfo, Engine};
use crate::defaults;
use crate::error::{Error, Result};
use crate::kernel::purpose::Branch;
use crate::kernel::random::StreamKey;
use crate::memory;
use crate::model::Model;
use crate::spec::Keys;
use crate::tv::{FORMAT, check_probability};
use crate::warning::{Warning, WarningCode};
use annealing::{Annealed, ISLANDS, anneal, log_mean, sweeps};
use tempering::Tempering;

/// What the default number of chains should cost at each stage, in nanoseconds on one core.
const STAGE_WORK: f64 = 4e8;
/// The fewest chains that may be asked for, and the range of the default.
const LEAST_CHAINS: u64 = 1024;
const LEAST_DEFAULT_CHAINS: u64 = 1 << 13;
const MOST_DEFAULT_CHAINS: u64 = 1 << 17;
/// The most coordinates in memory, and the bytes for each: an `f64`, and three copies in `f32` on the
/// way to a GPU and back.
const MAX_COORDINATES: u64 = 1 << 26;
const COORDINATE_BYTES: f64 = 20.0;
/// How often a body is rounded and annealed before it is refused.
const ATTEMPTS: usize = 3;
/// Where the islands' standard deviation is more than this share of their mean, a few of them carry
/// the mean, and Student's interval is too short.
const MAX_RELATIVE_SPREAD: f64 = 1.0;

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
        Self { chains: None, confidence: defaults::CONFIDENCE, seed: defaults::SEED }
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
    /// The dimension in which it is measured, if equalities make that less than the model's `dim`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dimension: Option<usize>,
    /// The volume; `None` if it is beyond the range of `f64`, like the ends of its interval.
    pub estimate: Option<f64>,
    /// The lower end of the interval.
    pub lower: Option<f64>,
    /// The upper end.
    pub upper: Option<f64>,
    /// The decimal logarithms of the lower end, the estimate and the upper end.
    pub log10: [f64; 3],
    /// Caveats, each with its cause and remedy.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

/// The volume of a `ball` model's body.
pub fn volume(model: &Model, options: &VolumeOptions, engine: &Engine) -> Result<Volume> {
    check_probability("confidence", options.confidence)?;
    let body = model.family.body().filter(|body| !body.is_everywhere());
    let body = body.ok_or_else(|| {
        Error::input("model", "a volume needs a `ball` model with a box, a radius or a polytope")
    })?;
    let mut body = Tempering::new(body);
    let size = island_size(&body, options.chains)?;
    let annealed = engine.install(|| round_and_anneal(&mut body, size, options.seed, engine))?;

    let mut warnings = engine.progress().take_warnings();
    if relative_spread(&annealed.log_volumes) > MAX_RELATIVE_SPREAD {
        let message = "a few islands of chains carry the estimate, so the interval may be too short and too low; use four times the `chains`";
        warnings.push(Warning::new(WarningCode::TooFewChains, message));
    }
    if engine.backend() == Backend::Gpu && !body.suits_a_kernel() {
        let message =
            "the body is too thin a part of its ball for f32, so the chains ran in f64 on the CPU";
        warnings.push(Warning::new(WarningCode::SlowPrecision, message));
    }
    let logs = interval(&annealed.log_volumes, options.confidence)?;
    let [lower, estimate, upper] =
        logs.map(|log| Some(libm::exp(log)).filter(|volume| volume.is_normal()));
    let mut keys = model.keys().clone();
    keys.retain(|key, _| {
        ["model", "dim", "box", "radius", "polytope", "params"].contains(&key.as_str())
    });
    Ok(Volume {
        format: FORMAT,
        model: keys,
        backend: annealed.backend,
        chains: (size * ISLANDS) as u64,
        seed: options.seed,
        confidence: options.confidence,
        dimension: model.family.coordinates().and_then(|it| it.plane()).map(|_| body.dim()),
        estimate,
        lower,
        upper,
        log10: logs.map(|log| log / std::f64::consts::LN_10),
        warnings,
    })
}

/// The chains in an island.
fn island_size(body: &Tempering, chains: Option<u64>) -> Result<usize> {
    let dim = body.dim();
    let most = MAX_COORDINATES / dim as u64;
    let affordable = (STAGE_WORK / (body.step_cost() * (sweeps(dim) * dim) as f64)) as u64;
    let chains = chains.unwrap_or(affordable.clamp(LEAST_DEFAULT_CHAINS, MOST_DEFAULT_CHAINS));
    if !(LEAST_CHAINS..=most).contains(&chains) {
        return Err(Error::input(
            "chains",
            format!("{chains} is not from {LEAST_CHAINS} to {most}"),
        ));
    }
    memory::check("chains", chains as f64 * dim as f64 * COORDINATE_BYTES, "use fewer")?;
    Ok(chains as usize / ISLANDS)
}

/// Anneals until the chains end up round. Chains that end up elongated have found a part of the body
/// that the rounding missed, and there may be more beyond it, so their estimate is thrown away.
fn round_and_anneal(
    body: &mut Tempering,
    size: usize,
    seed: u64,
    engine: &Engine,
) -> Result<Annealed> {
    let progress = engine.progress();
    let mut elongated = None;
    for attempt in 0..ATTEMPTS {
        let key = StreamKey::new(seed).child(Branch::Attempt(attempt));
        progress.begin("rounding", 0.0);
        let is_steady = match &elongated {
            None => body.round(key.child(Branch::Rounding), progress)?,
            Some(cloud) => body.round_from(cloud, key.child(Branch::Rounding), progress)?,
        };
        let annealed = anneal(body, size, key, engine)?;
        if !annealed.cloud.is_elongated()? {
            if !is_steady {
                let message = "the body's shape was still changing when the rounding ended, so the interval may be too short and too low; compare another `seed`";
                progress.warn(Warning::new(WarningCode::NotRound, message));
            }
            return Ok(annealed);
        }
        elongated = Some(annealed.cloud);
    }
    let problem = format!(
        "the body was still not round after {ATTEMPTS} attempts, so its volume would come out too low; rescale its coordinates"
    );
    Err(Error::input("model", problem))
}

/// The standard deviation over the mean, of the numbers with these logarithms.
fn relative_spread(logs: &[f64]) -> f64 {
    let centre = log_mean(logs);
    let squares: f64 = logs.iter().map(|log| libm::expm1(log - centre).powi(2)).sum();
    (squares / (logs.len() as f64 - 1.0)).sqrt()
}

/// The logarithm of the mean, between the ends of Student's interval for it.
fn interval(logs: &[f64], confidence: f64) -> Result<[f64; 3]> {
    let centre = log_mean(logs);
    let count = logs.len() as f64;
    let student = StudentsT::new(0.0, 1.0, count - 1.0)
        .map_err(|error| Error::Numerical(error.to_string()))?;
    let quantile = student.inverse_cdf((1.0 + confidence) / 2.0);
    let margin = quantile * relative_spread(logs) / count.sqrt();
    Ok([centre - margin, centre, centre + margin])
}
