//! Eigenvalues and eigenvectors, on the states of positive weight.
//!
//! Everything here is about √π M / √π, which has the eigenvalues of M, is symmetric for a reversible
//! chain, and has no entry above 1 however steep π is.

mod dense;
mod inverse_iteration;
mod liu;
mod scaled;
mod subspace;
mod tridiagonal;
mod unit_circle;

pub use faer::c64 as Complex;

use self::scaled::Scaled;
use super::Operator;
use super::birth_death::BirthDeath;
use crate::error::{Error, Result};

/// The most numbers that a solver may hold in one block of vectors: 1 GiB.
const MAX_BLOCK_ENTRIES: usize = 1 << 27;
/// Eigenvalues closer than this in magnitude are tied.
const TIE: f64 = 1e-10;
/// A smaller gap has lost too many digits as 1 − β₁, and is found another way.
const SMALL_GAP: f64 = 1e-5;

/// The leading part of a chain's spectrum.
#[derive(Clone, Debug)]
pub struct Spectrum {
    /// By decreasing magnitude, with multiplicity; among equals, by decreasing real and imaginary part.
    pub values: Vec<Complex>,
    /// For each index asked for, √π·f at every state, where M f = β f. It has length 1, and the first of its
    /// large entries is positive. Unlike f itself, it is as accurate where π is tiny as anywhere.
    pub vectors: Vec<Vec<Complex>>,
    /// 1 − β₁, with β₁ the second largest eigenvalue, or for a chain that is not reversible the second
    /// largest magnitude. It keeps its relative accuracy down to 1e-300 for a path or an independence
    /// sampler and to about 1e-16 for other reversible chains; otherwise it is good to about 1e-12.
    pub gap: f64,
}

/// The first `count` eigenvalues, or all if there are fewer, and the eigenvectors at the indices `vectors`.
pub fn spectrum(operator: &Operator, count: usize, vectors: &[usize]) -> Result<Spectrum> {
    let support = operator.support();
    if let Some(index) = vectors.iter().find(|&&index| index >= support.len()) {
        let problem =
            format!("there is no eigenvector {index}; they run from 0 to {}", support.len() - 1);
        return Err(Error::input("vectors", problem));
    }
    let needed =
        vectors.iter().map(|index| index + 1).fold(count.max(2), usize::max).min(support.len());
    check_size("count", needed, support.len())?;
    check_size("vectors", vectors.len(), 4 * operator.states())?;

    let mut spectrum = if support.len() == 1 {
        Spectrum {
            values: vec![Complex::ONE],
            vectors: vec![vec![Complex::ONE]; vectors.len()],
            gap: 1.0,
        }
    } else if let Some(sampler) = operator.reversible_step().and_then(|step| step.as_independence())
    {
        liu::spectrum(sampler, operator.log_pi(), &support, needed, vectors)
    } else if let Some(chain) = BirthDeath::of(operator) {
        tridiagonal::spectrum(&chain, needed, vectors)
    } else {
        general(operator, &support, needed, vectors)?
    };
    spectrum.values[0] = Complex::ONE;
    spectrum.values.truncate(count);
    for vector in &mut spectrum.vectors {
        *vector = standardised(vector, &support, operator.states());
    }
    Ok(spectrum)
}

fn check_size(subject: &str, asked: usize, length: usize) -> Result<()> {
    let most = MAX_BLOCK_ENTRIES / length;
    if asked <= most {
        return Ok(());
    }
    Err(Error::input(
        subject,
        format!("{asked} is too many for a chain of this size; at most {most} would do"),
    ))
}

/// What a solver finds: eigenvalues in order, and the eigenvectors asked for.
struct Pairs {
    values: Vec<Complex>,
    vectors: Vec<Vec<Complex>>,
}

fn general(
    operator: &Operator,
    support: &[usize],
    count: usize,
    wanted: &[usize],
) -> Result<Spectrum> {
    let matrix = Scaled::new(operator, support);
    let Pairs { values, vectors } =
        match unit_circle::leading_pairs(operator, support, count, wanted) {
            Some(pairs) => pairs,
            None => leading_pairs(&matrix, count, wanted)?,
        };
    let gap = if !operator.classes().is_irreducible() {
        0.0
    } else if !operator.is_reversible() {
        if operator.classes().is_ergodic() { (1.0 - values[1].norm()).max(0.0) } else { 0.0 }
    } else {
        let second = values[1..].iter().map(|value| value.re).fold(-1.0, f64::max);
        let is_known = second > 0.0 || count == support.len();
        if is_known && second < 1.0 - SMALL_GAP {
            1.0 - second
        } else {
            careful_gap(operator, support, matrix)?
        }
    };
    Ok(Spectrum { values, vectors, gap })
}

/// Iterates where few of many eigenvalues are wanted, and otherwise, or if that stalls, takes the whole matrix.
fn leading_pairs(matrix: &Scaled, count: usize, wanted: &[usize]) -> Result<Pairs> {
    /// A minute or two.
    const MAX_WORK: u64 = 1 << 38;
    let states = matrix.states();
    let dense_cost = dense::cost(matrix, !wanted.is_empty());
    if states > 200 && 5 * count < states {
        let found = subspace::leading_pairs(matrix, count, wanted, dense_cost.unwrap_or(MAX_WORK));
        if found.is_ok() || matrix.is_stopped() || dense_cost.is_none() {
            return found;
        }
    }
    if dense_cost.is_none() {
        let problem = format!(
            "{count} is too many for a chain of {states} states; under {} would do",
            states / 5
        );
        return Err(Error::input("count", problem));
    }
    dense::leading_pairs(matrix, count, wanted)
}

/// The gap of a reversible chain as the second eigenvalue of the Dirichlet form on the slowest few
/// eigenvectors. That is a sum of squares, so the vectors' errors enter it squared.
fn careful_gap(operator: &Operator, support: &[usize], matrix: Scaled) -> Result<f64> {
    let indices: Vec<usize> = (0..support.len().min(6)).collect();
    let Pairs { values, mut vectors } = leading_pairs(&matrix.lazy(), indices.len(), &indices)?;
    let gaps: Vec<f64> = values.iter().map(|value| 2.0 * (1.0 - value.re)).collect();
    if gaps[1] > SMALL_GAP {
        return Ok(gaps[1]);
    }
    vectors.truncate(gaps.partition_point(|&gap| gap < 2.0 * gaps[1] + 1e-12));
    let form = scaled::dirichlet_form(operator, support, &vectors);
    Ok(form.self_adjoint_eigenvalues(faer::Side::Lower).map_err(dense::failure)?[1].max(0.0))
}

/// The indices of `values` in the order of [`Spectrum::values`], going by `size` for the magnitude.
fn ranking(values: &[Complex], size: impl Fn(usize) -> f64) -> Vec<usize> {
    let mut order: Vec<usize> = (0..values.len()).collect();
    sort_down(&mut order, &[&size, &|index| values[index].re, &|index| values[index].im]);
    order
}

/// Sorts by the first of `keys`, largest first, and each run of ties by the others.
fn sort_down(mut items: &mut [usize], keys: &[&dyn Fn(usize) -> f64]) {
    let Some((key, later_keys)) = keys.split_first() else { return };
    items.sort_by(|&a, &b| key(b).total_cmp(&key(a)));
    while let Some(&first) = items.first() {
        let length = items.partition_point(|&other| key(other) >= key(first) - TIE).max(1);
        let (tied, rest) = items.split_at_mut(length);
        sort_down(tied, later_keys);
        items = rest;
    }
}

/// `vector`, which is given on `support`, as [`Spectrum::vectors`] describes it.
fn standardised(vector: &[Complex], support: &[usize], states: usize) -> Vec<Complex> {
    let length = vector.iter().map(Complex::norm_sqr).sum::<f64>().sqrt();
    let largest = vector.iter().map(|entry| entry.norm()).fold(0.0, f64::max);
    let first_large =
        vector.iter().find(|entry| entry.norm() > 0.4 * largest).unwrap_or(&Complex::ONE);
    let scale = first_large.conj() / (first_large.norm() * length);
    let mut whole = vec![Complex::ZERO; states];
    support.iter().zip(vector).for_each(|(&state, entry)| whole[state] = entry * scale);
    whole
}

/// A fixed number in [−½, ½) that looks random, to begin an iteration with (SplitMix64's mixer).
pub(super) fn noise(row: usize, column: usize) -> f64 {
    let mut bits =
        ((column as u64) << 32 | row as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    (bits >> 11) as f64 / (1_u64 << 53) as f64 - 0.5
}
