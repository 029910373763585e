//! The gap, and how well it is known. As 1 − β₁ it is known to about 1e-13, so a small one is found
//! from the Dirichlet form, and one too small even for that from the inverse of I − M.

use super::scaled::{Scaled, dirichlet_form};
use super::{Complex, Pairs, dense, leading_pairs, noise};
use crate::error::Result;
use crate::exact::Operator;
use crate::exact::operator::elimination::Poisson;
use crate::exact::sums::accurate_sum;

/// More than the error of a computed eigenvalue of a reversible chain, and of a well-conditioned
/// one of any other.
const SYMMETRIC_ERROR: f64 = 5e-13;
const GENERAL_ERROR: f64 = 5e-12;
/// A smaller gap has lost too many digits as 1 − β₁.
const SMALL_GAP: f64 = 1e-5;
/// The relative error of a gap that no subtraction has harmed. It comes from the moves' probabilities.
const RELATIVE_ERROR: f64 = 5e-13;
/// A gap with a greater relative error is sought in the next way.
const GOOD_ENOUGH: f64 = 1e-8;
/// The eigenvectors on which the Dirichlet form is taken, and the most by which each misses being one.
const SLOWEST_VECTORS: usize = 6;
const RESIDUAL: f64 = 2e-12;
/// The most solutions of Poisson's equation in the search for the least eigenvalue of I − M.
const INVERSE_STEPS: usize = 500;

/// 1 − β₁, with β₁ the second largest eigenvalue, or for a chain that is not reversible the second
/// largest magnitude.
#[derive(Clone, Copy, Debug, Default)]
pub struct Gap {
    pub value: f64,
    /// About the most by which the value is off. It may be the larger of the two.
    pub error: f64,
}

impl Gap {
    /// A gap that was found with no subtraction from a chain on so many `states`, or is 0 for want of range.
    pub(super) fn accurate(value: f64, states: usize) -> Self {
        const UNDERFLOW: f64 = 1e-305;
        let share = RELATIVE_ERROR + f64::EPSILON * states as f64;
        Self { value, error: (share * value).max(UNDERFLOW) }
    }

    /// The gap of a chain whose leading eigenvalues are `values`.
    pub(super) fn find(
        operator: &Operator,
        matrix: Scaled,
        values: &[Complex],
        errors: &[f64],
    ) -> Result<Self> {
        let classes = operator.classes();
        if !classes.is_irreducible() || !(operator.is_reversible() || classes.is_ergodic()) {
            return Ok(Self::default());
        }
        if !operator.is_reversible() {
            let error = errors.get(1).map_or(GENERAL_ERROR, |error| error.max(GENERAL_ERROR));
            return Ok(Self { value: (1.0 - values[1].norm()).max(0.0), error });
        }
        let second = values[1..].iter().map(|value| value.re).fold(-1.0, f64::max);
        let is_known = second > 0.0 || values.len() == matrix.states();
        if is_known && second < 1.0 - SMALL_GAP {
            return Ok(Self { value: 1.0 - second, error: SYMMETRIC_ERROR });
        }
        let by_form = by_dirichlet_form(operator, matrix)?;
        if by_form.error <= GOOD_ENOUGH * by_form.value || by_form.value > SMALL_GAP {
            return Ok(by_form);
        }
        Ok(by_inverse_iteration(operator).unwrap_or(by_form))
    }
}

/// The second eigenvalue of the Dirichlet form on the slowest few eigenvectors. That is a sum of
/// squares, so the vectors' errors enter it squared.
fn by_dirichlet_form(operator: &Operator, matrix: Scaled) -> Result<Gap> {
    let support = operator.support();
    let indices: Vec<usize> = (0..support.len().min(SLOWEST_VECTORS)).collect();
    let Pairs { values, mut vectors, .. } = leading_pairs(&matrix.lazy(), indices.len(), &indices)?;
    let gaps: Vec<f64> = values.iter().map(|value| 2.0 * (1.0 - value.re)).collect();
    if gaps[1] > SMALL_GAP {
        return Ok(Gap { value: gaps[1], error: SYMMETRIC_ERROR });
    }
    vectors.truncate(gaps.partition_point(|&gap| gap < 2.0 * gaps[1] + 1e-12));
    let form = dirichlet_form(operator, &support, &vectors);
    let of_form = form.self_adjoint_eigenvalues(faer::Side::Lower).map_err(dense::failure)?;
    let value = of_form[1].max(0.0);
    // The vectors stray from their span by the residual over the distance to the next eigenvalue. If
    // that was not found, it may be too close to be told from them.
    let separation = gaps.get(vectors.len()).map_or(0.0, |next| next - gaps[1]).max(RESIDUAL);
    let rounding = RELATIVE_ERROR * of_form[of_form.len() - 1].abs();
    Ok(Gap { value, error: RESIDUAL * RESIDUAL / separation + rounding })
}

/// The inverse of the largest eigenvalue of (I − M)⁻¹ on functions of mean zero. Elimination applies
/// that with no loss at a bottleneck, so this keeps its digits however small the gap is.
fn by_inverse_iteration(operator: &Operator) -> Option<Gap> {
    if operator.is_steep() {
        return None;
    }
    let poisson = Poisson::new(operator)?;
    let pi: Vec<f64> = operator.support().iter().map(|&state| operator.pi()[state]).collect();
    let inner = |f: &[f64], g: &[f64]| accurate_sum((0..pi.len()).map(|x| pi[x] * f[x] * g[x]));
    let ones = vec![1.0; pi.len()];
    // The largest value is divided out first, since squares of hitting times may overflow.
    let standardised = |mut f: Vec<f64>| {
        let largest = f.iter().fold(0.0, |largest, value| value.abs().max(largest));
        let mean = inner(&f, &ones);
        f.iter_mut().for_each(|value| *value = (*value - mean) / largest);
        let length = inner(&f, &f).sqrt();
        f.iter_mut().for_each(|value| *value /= length);
        f
    };
    let mut function = standardised((0..pi.len()).map(|x| noise(x, 0) / pi[x].sqrt()).collect());
    for _ in (0..INVERSE_STEPS).take_while(|_| !operator.is_stopped()) {
        let image = poisson.solve(&function);
        let relaxation_time = inner(&function, &image);
        let next = standardised(image);
        let change: Vec<f64> = next.iter().zip(&function).map(|(new, old)| new - old).collect();
        // Some eigenvalue is within this share of the quotient, however close the others lie.
        let share = inner(&change, &change).sqrt();
        if share < GOOD_ENOUGH {
            let value = relaxation_time.recip();
            return Some(Gap { value, error: GOOD_ENOUGH * value });
        }
        function = next;
    }
    None
}
