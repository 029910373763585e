//! Products of short vectors, summed in order.
//!
//! Sampled states depend on how these round. `geometry` and `exact` have quicker ones for their long
//! vectors, which round differently.

/// The inner product.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The Euclidean length.
pub fn norm(vector: &[f64]) -> f64 {
    dot(vector, vector).sqrt()
}
