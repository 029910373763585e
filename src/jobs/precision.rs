//! How precise a long run's average of the reported statistic is.

use serde::{Deserialize, Serialize};

use crate::backend::Engine;
use crate::error::Result;
use crate::exact::{self, Operator, known};
use crate::model::Model;
use crate::model::family::{Space, Start};

/// States read at once.
const CHUNK: usize = 1 << 12;
/// The eigenvalues of an independence sampler that are given.
const EIGENVALUES: usize = 20;
/// More than the rounding in a mean, in standard deviations.
const MEAN_ERROR: f64 = 5e-14;

/// A statistic under π, and its average along the chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Precision {
    /// The statistic.
    pub statistic: String,
    /// Its mean under π.
    pub mean: f64,
    /// Its variance under π.
    pub variance: f64,
    /// The limit of n times the variance of its average over n steps.
    pub asymptotic_variance: f64,
    /// About the most by which that is off. It and the autocorrelation time have only their known digits.
    #[serde(default)]
    pub asymptotic_variance_error: f64,
    /// 1 + 2 Σ ρ(t), the steps that are worth one independent draw; `None` for a constant statistic.
    pub autocorrelation_time: Option<f64>,
    /// For an independence sampler, the asymptotic variance of self-normalised importance sampling
    /// from the same proposal, unless it is infinite.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub importance_sampling: Option<f64>,
    /// The same for rejection sampling, with n counting proposals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejection_sampling: Option<f64>,
}

/// Liu's closed forms for a Metropolis independence sampler, with w = target / proposal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Liu {
    /// The first 20 eigenvalues.
    pub eigenvalues: Vec<f64>,
    /// max w: the proposals that rejection sampling needs for one draw. `None` if it is infinite.
    pub largest_weight: Option<f64>,
    /// Σ π w: about the proposals that importance sampling needs to match one draw. `None` if it is infinite.
    pub mean_weight: Option<f64>,
}

fn finite(value: f64) -> Option<f64> {
    value.is_finite().then_some(value)
}

/// Σ π w g, for a function g of the state that is nowhere negative.
fn weighted_mean(operator: &Operator, log_importance: &[f64], g: impl Fn(usize) -> f64) -> f64 {
    let term = |state: usize| {
        libm::exp(operator.log_pi()[state] + log_importance[state] + libm::log(g(state)))
    };
    operator.support().into_iter().map(term).sum()
}

fn largest_weight(log_importance: &[f64]) -> f64 {
    libm::exp(log_importance.iter().copied().fold(0.0, f64::max))
}

impl Liu {
    /// The closed forms, if this is such a sampler.
    pub(super) fn of(operator: &Operator) -> Result<Option<Self>> {
        let Some(log_importance) = operator.log_importance() else { return Ok(None) };
        let values = exact::spectrum(operator, EIGENVALUES, &[])?.values;
        Ok(Some(Self {
            eigenvalues: values.iter().map(|value| value.re).collect(),
            largest_weight: finite(largest_weight(&log_importance)),
            mean_weight: finite(weighted_mean(operator, &log_importance, |_| 1.0)),
        }))
    }
}

impl Precision {
    pub(super) fn of(
        model: &Model,
        start: &Start,
        space: &dyn Space,
        operator: &Operator,
        engine: &Engine,
    ) -> Result<Self> {
        engine.progress().begin("finding the asymptotic variance", 0.0);
        let (statistic, values) = tabulate(model, start, space, engine)?;
        let found = exact::precision(operator, &values);
        engine.progress().add(0.0)?;
        let (found, log_importance) = (found?, operator.log_importance());
        let squared_error = |state: usize| (values[state] - found.mean).powi(2);
        Ok(Self {
            statistic,
            mean: known(found.mean, MEAN_ERROR * found.variance.sqrt()),
            variance: found.variance,
            asymptotic_variance: known(found.asymptotic_variance, found.error),
            asymptotic_variance_error: found.error,
            autocorrelation_time: found
                .autocorrelation_time()
                .map(|time| known(time, found.error / found.variance)),
            importance_sampling: log_importance
                .as_ref()
                .and_then(|log_w| finite(weighted_mean(operator, log_w, squared_error))),
            rejection_sampling: log_importance
                .and_then(|log_w| finite(largest_weight(&log_w) * found.variance)),
        })
    }
}

/// The reported statistic's name, and its value at each state as the chains would read it.
fn tabulate(
    model: &Model,
    start: &Start,
    space: &dyn Space,
    engine: &Engine,
) -> Result<(String, Vec<f64>)> {
    let lowered = model.family.lower(start)?;
    let (statistic, words) = (&lowered.statistics[0], lowered.kernel.shape().words);
    let value = |&word: &u32| statistic.offset + statistic.unit * statistic.unscaled(word);
    let mut values = Vec::with_capacity(space.len());
    for first in (0..space.len()).step_by(CHUNK) {
        engine.progress().add(0.0)?;
        let states = space.states(first..space.len().min(first + CHUNK), words);
        values.extend(
            engine.cpu.readings(&lowered.kernel, &states, &[statistic.reading])[0]
                .iter()
                .map(value),
        );
    }
    Ok((statistic.name.clone(), values))
}
