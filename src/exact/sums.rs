//! Sums: of many terms, of products, and of terms known by their logarithms. Also the gcd.

use faer::ColRef;

/// log Σ exp(term); −∞ for no terms.
pub fn log_sum(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let largest = terms.clone().fold(f64::NEG_INFINITY, f64::max);
    if largest.is_infinite() {
        return largest;
    }
    largest + libm::log(accurate_sum(terms.map(|term| libm::exp(term - largest))))
}

/// log(eᵃ + eᵇ).
pub fn log_add(a: f64, b: f64) -> f64 {
    log_sum([a, b].into_iter())
}

/// Shifts `log_weights` so that their exponentials sum to 1.
pub fn normalise(log_weights: &mut [f64]) {
    // Taking the largest off first keeps a huge common term from rounding the total.
    let largest = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    log_weights.iter_mut().for_each(|weight| *weight -= largest);
    let total = log_sum(log_weights.iter().copied());
    log_weights.iter_mut().for_each(|weight| *weight -= total);
}

/// The inner product.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    ColRef::from_slice(a).transpose() * ColRef::from_slice(b)
}

/// The Euclidean length.
pub fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}

/// Adds `factor` times `other` to `vector`.
pub fn add_multiple(vector: &mut [f64], factor: f64, other: &[f64]) {
    vector.iter_mut().zip(other).for_each(|(entry, other)| *entry += factor * other);
}

/// Kahan's sum of finite terms, whose error does not grow with their number.
pub fn accurate_sum(terms: impl Iterator<Item = f64>) -> f64 {
    let (mut sum, mut lost) = (0.0, 0.0);
    for term in terms {
        let next = sum + (term - lost);
        lost = (next - sum) - (term - lost);
        sum = next;
    }
    sum
}

/// The greatest common divisor.
pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}
