//! How precise a long run's average of a statistic is.

use std::collections::VecDeque;

use super::Operator;
use super::operator::RowVector;
use super::operator::elimination::Poisson;
use super::sums::{accurate_sum, add_multiple, dot, norm};
use crate::error::{Error, Result};
use crate::memory;

/// The multiply-adds that iteration may take.
const ITERATION_WORK: u64 = 1 << 37;
/// More than the relative rounding in a centred value of the statistic, π's included.
const ROUNDING: f64 = 1e-14;
/// An asymptotic variance is given if its error is under this share of it, or is a negligible share of
/// the variance.
const USEFUL: f64 = 1e-2;
const NEGLIGIBLE: f64 = 1e-9;

/// A statistic under π, and its average along the chain.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Precision {
    /// The mean under π.
    pub mean: f64,
    /// The variance under π.
    pub variance: f64,
    /// The limit of n times the variance of the average over n steps.
    pub asymptotic_variance: f64,
    /// About the most by which that is off.
    pub error: f64,
}

/// A solution of Poisson's equation, and the error that it leaves in its covariance with the statistic.
struct Solution {
    values: Vec<f64>,
    error: f64,
}

impl Precision {
    /// 1 + 2 Σ ρ(t): how many steps are worth one independent draw. `None` for a constant statistic.
    pub fn autocorrelation_time(&self) -> Option<f64> {
        (self.variance > 0.0).then(|| self.asymptotic_variance / self.variance)
    }
}

/// The precision of `statistic`, which has a value for each state; those at weight zero are not read.
pub fn precision(operator: &Operator, statistic: &[f64]) -> Result<Precision> {
    if !operator.classes().is_irreducible() {
        return Err(Error::input(
            "model",
            "some states never reach others, so an average does not tend to the mean",
        ));
    }
    let (support, pi) = (operator.support(), operator.pi());
    if let Some(&state) = support.iter().find(|&&state| !statistic[state].is_finite()) {
        return Err(Error::input(
            "statistic",
            format!("it is {} at state {state}, and must be finite", statistic[state]),
        ));
    }
    let mode =
        (0..support.len()).max_by(|&a, &b| pi[support[a]].total_cmp(&pi[support[b]])).unwrap_or(0);
    let origin = statistic[support[mode]];
    let shift = accurate_sum(support.iter().map(|&x| pi[x] * (statistic[x] - origin)));
    let centred: Vec<f64> = support.iter().map(|&x| statistic[x] - origin - shift).collect();
    let covariance = |other: &[f64]| {
        accurate_sum((0..support.len()).map(|i| pi[support[i]] * centred[i] * other[i]))
    };

    let variance = covariance(&centred);
    let solution = match Poisson::new(operator) {
        Some(poisson) => Some(by_elimination(operator, &support, &poisson, &centred)),
        None => {
            let vectors = 2 * directions_kept(operator) + 10;
            let bytes = (8 * vectors * operator.states()) as f64;
            memory::check("variance", bytes, "leave the option out")?;
            by_iteration(operator, &support, &centred)
        }
    };
    let found = solution.map(|solution| Precision {
        mean: origin + shift,
        variance,
        asymptotic_variance: (2.0 * covariance(&solution.values) - variance).max(0.0),
        error: 2.0 * solution.error + ROUNDING * variance,
    });
    let is_known = |found: &Precision| {
        found.error <= USEFUL * found.asymptotic_variance + NEGLIGIBLE * variance
    };
    found.filter(is_known).ok_or_else(|| {
        let problem =
            "the chain mixes too slowly for the asymptotic variance to be told from rounding";
        Error::Numerical(problem.into())
    })
}

/// Solves Poisson's equation (I − M) g = `centred`.
///
/// The covariance of f with g is a quadratic form in f, so rounding in f enters it twice: against g, and
/// against itself for as long as the chain stays from its mode. The second swamps a statistic that has
/// the same mean on both sides of a narrow enough bottleneck.
fn by_elimination(
    operator: &Operator,
    support: &[usize],
    poisson: &Poisson,
    centred: &[f64],
) -> Solution {
    let values = poisson.solve(centred);
    let roundings: Vec<f64> = centred.iter().map(|value| ROUNDING * value.abs()).collect();
    let gathered = poisson.solve(&roundings);
    let error =
        |i: usize| operator.pi()[support[i]] * roundings[i] * (2.0 * values[i].abs() + gathered[i]);
    Solution { error: (0..support.len()).map(error).sum(), values }
}

/// How many earlier directions the iteration keeps the next one orthogonal to.
fn directions_kept(operator: &Operator) -> usize {
    if operator.is_reversible() { 1 } else { 24 }
}

/// Solves Poisson's equation for the time reversal, which has the same covariances and whose step is a
/// product with a law. The method is conjugate residuals (Orthomin) on √π·g.
fn by_iteration(operator: &Operator, support: &[usize], centred: &[f64]) -> Option<Solution> {
    // Rarer states count for nothing, and a product would round their mass to zero.
    let root = |&state: &usize| {
        Some(operator.pi()[state].sqrt()).filter(|&root| root > 1e-55).unwrap_or(0.0)
    };
    let roots: Vec<f64> = support.iter().map(root).collect();
    let unscaled = |value: f64, root: f64| if root > 0.0 { value / root } else { 0.0 };
    let laplacian = |vector: &[f64]| -> Vec<f64> {
        let mut masses = vec![0.0; operator.states()];
        (0..support.len()).for_each(|i| masses[support[i]] = vector[i] * roots[i]);
        let mut masses = RowVector::new(masses);
        masses.step(operator.stages());
        (0..support.len())
            .map(|i| vector[i] - unscaled(masses.values[support[i]], roots[i]))
            .collect()
    };
    let mut target: Vec<f64> =
        centred.iter().zip(&roots).map(|(value, root)| value * root).collect();
    let size = norm(&target).max(f64::MIN_POSITIVE);
    target.iter_mut().for_each(|value| *value /= size);

    let kept = directions_kept(operator);
    let mut directions: VecDeque<(Vec<f64>, Vec<f64>)> = VecDeque::new();
    let (mut solution, mut residual) = (vec![0.0; support.len()], target.clone());
    for _ in 0..ITERATION_WORK
        / (operator.step_cost() + (16 + 4 * kept as u64) * support.len() as u64 + 4096)
    {
        if operator.is_stopped() {
            break;
        }
        let drift = dot(&residual, &roots);
        add_multiple(&mut residual, -drift, &roots);
        if norm(&residual) < 1e-12 {
            // The updated residual goes on falling after rounding has stopped the true one.
            add_multiple(&mut target, -1.0, &laplacian(&solution));
            let values =
                solution.iter().zip(&roots).map(|(&value, &root)| unscaled(value * size, root));
            let missed = norm(&target);
            let error = missed * norm(&solution) * size * size;
            return (missed < 1e-6).then(|| Solution { values: values.collect(), error });
        }
        let (mut direction, mut image) = (residual.clone(), laplacian(&residual));
        for (old_direction, old_image) in &directions {
            let overlap = dot(&image, old_image);
            add_multiple(&mut direction, -overlap, old_direction);
            add_multiple(&mut image, -overlap, old_image);
        }
        let length = Some(norm(&image)).filter(|&length| length > 0.0)?;
        direction.iter_mut().chain(&mut image).for_each(|value| *value /= length);
        let distance = dot(&residual, &image);
        add_multiple(&mut solution, distance, &direction);
        add_multiple(&mut residual, -distance, &image);
        if directions.len() == kept {
            directions.pop_front();
        }
        directions.push_back((direction, image));
    }
    None
}
