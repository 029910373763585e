//! The spectrum of a birth and death chain, by bisection on the eigenvalues of I − M.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::{Complex, Gap, Spectrum, inverse_iteration, ranking};
use crate::backend::Progress;
use crate::error::Result;
use crate::exact::birth_death::BirthDeath;

/// Eigenvalues sought together, which hides the time of a division.
const LANES: usize = 16;

/// The first `count` eigenvalues, at least two, and the eigenvectors at the indices `wanted`.
pub fn spectrum(
    chain: &BirthDeath,
    count: usize,
    wanted: &[usize],
    progress: &Progress,
) -> Result<Spectrum> {
    let states = chain.up.len();
    let mut rates = find(chain, (0..count).collect(), progress);
    let gap = Gap::accurate(rates[1], states);
    let less_negative = count_below(chain, [2.0 - rates[count - 1].min(1.0); LANES])[0];
    rates.extend(find(
        chain,
        (less_negative.max(count).max(states - count)..states).collect(),
        progress,
    ));
    progress.add(0.0)?;

    let values: Vec<Complex> = rates.iter().map(|rate| (1.0 - rate).into()).collect();
    let order = ranking(&values, |index| values[index].norm());
    let mut distinct: Vec<usize> = wanted.iter().map(|&rank| order[rank]).collect();
    distinct.sort_unstable();
    distinct.dedup();
    let found = inverse_iteration::eigenvectors(
        chain,
        &distinct.iter().map(|&index| rates[index]).collect::<Vec<_>>(),
        progress,
    )?;
    let vector = |&rank: &usize| {
        found[distinct.partition_point(|&index| index < order[rank])]
            .iter()
            .map(Complex::from)
            .collect()
    };
    let vectors = wanted.iter().map(vector).collect();
    Ok(Spectrum {
        values: order[..count].iter().map(|&index| values[index]).collect(),
        errors: Vec::new(),
        vectors,
        gap,
    })
}

/// The eigenvalues of I − M at `indices`, counting upwards from 0.
fn find(chain: &BirthDeath, indices: Vec<usize>, progress: &Progress) -> Vec<f64> {
    /// Anything less is zero.
    const LEAST: f64 = 1e-305;
    let bisect = |indices: &[usize]| {
        // Halving the range of bit patterns finds the exponent first, however small, and then the digits.
        let mut ranges = [(LEAST.to_bits(), 2.0_f64.to_bits()); LANES];
        while !progress.is_cancelled()
            && ranges[..indices.len()].iter().any(|(low, high)| high - low > 1)
        {
            let middles = ranges.map(|(low, high)| low.midpoint(high));
            let below = count_below(chain, middles.map(f64::from_bits));
            for (lane, &index) in indices.iter().enumerate() {
                *(if below[lane] > index { &mut ranges[lane].1 } else { &mut ranges[lane].0 }) =
                    middles[lane];
            }
        }
        let value = |(low, high)| if low == LEAST.to_bits() { 0.0 } else { f64::from_bits(high) };
        ranges.into_iter().take(indices.len()).map(value)
    };
    indices.par_chunks(LANES).flat_map_iter(bisect).collect()
}

/// How many eigenvalues of I − M lie below each of `shifts`: the negative pivots of I − M − shift. The
/// differential form of the recurrence (Dhillon and Parlett's dstqds) never adds a shift to 1, so a tiny
/// one keeps its digits.
fn count_below(chain: &BirthDeath, shifts: [f64; LANES]) -> [usize; LANES] {
    #[inline(always)]
    fn count(chain: &BirthDeath, shifts: [f64; LANES]) -> [usize; LANES] {
        let (mut carried, mut negative) = ([0.0; LANES], [0.0; LANES]);
        for (&up, &down) in chain.up.iter().zip(&chain.down) {
            for lane in 0..LANES {
                let excess = down * carried[lane] - shifts[lane];
                let pivot = if (up + excess).abs() < f64::MIN_POSITIVE {
                    -f64::MIN_POSITIVE
                } else {
                    up + excess
                };
                negative[lane] += if pivot < 0.0 { 1.0 } else { 0.0 };
                carried[lane] = excess / pivot;
            }
        }
        negative.map(|count: f64| count as usize)
    }
    dispatch!(Level::new(), _simd => count(chain, shifts))
}
