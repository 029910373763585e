//! The spectrum of the independence sampler, in Liu's (1995) closed form.

use super::{Complex, Gap, Spectrum};
use crate::exact::layout::Independence;
use crate::exact::sums::{log_add, log_sum};

/// The first `count` eigenvalues, at least two, and the eigenvectors at the indices `wanted`.
///
/// Eigenvalue j belongs to the state of rank j, and is the chance that a proposal from there is refused.
/// Its eigenfunction is zero at the ranks before and constant at those after.
pub fn spectrum(
    sampler: &Independence,
    log_pi: &[f64],
    support: &[usize],
    count: usize,
    wanted: &[usize],
) -> Spectrum {
    let ranked: Vec<usize> =
        sampler.ranked[..support.len()].iter().map(|&state| state as usize).collect();
    let vector = |&index: &usize| {
        let mut entries = vec![0.0; log_pi.len()];
        let later = &ranked[index..];
        let later_mass = log_sum(later.iter().map(|&state| log_pi[state]));
        later
            .iter()
            .for_each(|&state| entries[state] = libm::exp(0.5 * (log_pi[state] - later_mass)));
        if let Some(&own) = ranked[..index].last() {
            let both = log_add(log_pi[own], later_mass);
            let scale = -libm::exp(0.5 * (log_pi[own] - both));
            entries.iter_mut().for_each(|entry| *entry *= scale);
            entries[own] = libm::exp(0.5 * (later_mass - both));
        }
        support.iter().map(|&state| entries[state].into()).collect()
    };
    let refusals =
        ranked[..count - 1].iter().map(|&state| (1.0 - sampler.accepted(state)).max(0.0));
    Spectrum {
        values: std::iter::once(1.0).chain(refusals).map(Complex::from).collect(),
        errors: Vec::new(),
        vectors: wanted.iter().map(vector).collect(),
        gap: Gap::accurate(sampler.accepted(ranked[0]), support.len()),
    }
}
