//! Eigenvectors of a birth and death chain whose eigenvalues are known.

use super::noise;
use crate::backend::Progress;
use crate::error::Result;
use crate::exact::birth_death::BirthDeath;
use crate::exact::sums::{add_multiple, dot, norm};

const PASSES: usize = 4;
/// Vectors whose eigenvalues are closer than this are made orthogonal; others come out so by themselves.
const CLUSTER: f64 = 1e-3;
/// Keeps a shift from favouring one of several eigenvalues that are equal to rounding.
const OFFSET: f64 = 4e-15;

/// Orthonormal eigenvectors of the symmetrised I − M for its increasing eigenvalues `rates`.
pub fn eigenvectors(
    chain: &BirthDeath,
    rates: &[f64],
    progress: &Progress,
) -> Result<Vec<Vec<f64>>> {
    let mut vectors: Vec<Vec<f64>> = Vec::new();
    for (index, &rate) in rates.iter().enumerate() {
        let cluster = &vectors[rates.partition_point(|&other| other < rate - CLUSTER)..];
        let mut vector: Vec<f64> = (0..chain.up.len()).map(|state| noise(state, index)).collect();
        for _ in 0..PASSES {
            progress.add(0.0)?;
            solve(chain, rate - OFFSET, &mut vector);
            for other in cluster {
                let overlap = dot(&vector, other);
                add_multiple(&mut vector, -overlap, other);
            }
            let scale = norm(&vector).recip();
            vector.iter_mut().for_each(|entry| *entry *= scale);
        }
        vectors.push(vector);
    }
    Ok(vectors)
}

/// Replaces `vector` by (I − M − `shift`)⁻¹ `vector`, by elimination with row exchanges.
fn solve(chain: &BirthDeath, shift: f64, vector: &mut [f64]) {
    let states = vector.len();
    let diagonal = |x: usize| chain.up[x] + chain.down[x] - shift;
    let beside =
        |x: usize| chain.down.get(x + 1).map_or(0.0, |down| -(chain.up[x].sqrt() * down.sqrt()));
    let nonzero = |pivot: f64| if pivot.abs() < 1e-18 { 1e-18 } else { pivot };
    // The rows of the triangular factor, from the diagonal on.
    let mut rows = Vec::with_capacity(states);
    let mut row = [diagonal(0), beside(0), 0.0];
    for x in 1..states {
        let mut next = [beside(x - 1), diagonal(x), beside(x)];
        if next[0].abs() > row[0].abs() {
            std::mem::swap(&mut row, &mut next);
            vector.swap(x - 1, x);
        }
        let factor = next[0] / nonzero(row[0]);
        vector[x] -= factor * vector[x - 1];
        rows.push(row);
        row = [next[1] - factor * row[1], next[2] - factor * row[2], 0.0];
    }
    rows.push(row);
    let mut later = [0.0; 2];
    for (entry, row) in vector.iter_mut().zip(rows).rev() {
        *entry = (*entry - row[1] * later[0] - row[2] * later[1]) / nonzero(row[0]);
        later = [*entry, later[0]];
    }
}
