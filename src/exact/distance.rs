//! How far a law is from the stationary one.

use serde::{Deserialize, Serialize};

/// More than the usual rounding in a small distance, which is a sum of differences from π.
pub const DISTANCE_ERROR: f64 = 5e-15;
/// At worst, rounding stalls a slow chain's distance this far above its true value.
pub const DISTANCE_STALL: f64 = 1e-9;

/// A distance from stationarity. None of them ever rises as a chain runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Distance {
    /// Total variation: half the sum of |Pₜ − π|.
    #[default]
    Tv,
    /// The norm of Pₜ/π − 1 in L²(π). It is infinite while a state of weight zero has mass.
    L2,
    /// Separation: the largest 1 − Pₜ/π.
    Separation,
}

impl Distance {
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::Tv => "total variation distance",
            Self::L2 => "weighted L2 distance",
            Self::Separation => "separation distance",
        }
    }

    /// The distance of `law` from `pi`.
    pub(super) fn between(self, law: &[f64], pi: &[f64]) -> f64 {
        match self {
            Self::Tv => (0.5 * reduce(law, pi, |p, pi| (p - pi).abs(), |a, b| a + b)).min(1.0),
            Self::L2 => {
                let term = |p: f64, pi: f64| if p == pi { 0.0 } else { (p - pi) * ((p - pi) / pi) };
                reduce(law, pi, term, |a, b| a + b).sqrt()
            }
            Self::Separation => {
                reduce(law, pi, |p, pi| if pi > 0.0 { 1.0 - p / pi } else { 0.0 }, f64::max)
            }
        }
    }
}

/// Whether `distance` is at most `epsilon`, counting a tie that rounding has hidden.
pub(super) fn within(distance: f64, epsilon: f64) -> bool {
    distance <= epsilon * (1.0 + 1e-13)
}

/// Combines the terms in eight lanes, which vectorises.
fn reduce(
    law: &[f64],
    pi: &[f64],
    term: impl Fn(f64, f64) -> f64,
    combine: impl Fn(f64, f64) -> f64,
) -> f64 {
    let ((law_eights, law_rest), (pi_eights, pi_rest)) =
        (law.as_chunks::<8>(), pi.as_chunks::<8>());
    let mut lanes = [0.0; 8];
    for (law, pi) in law_eights.iter().zip(pi_eights) {
        for lane in 0..8 {
            lanes[lane] = combine(lanes[lane], term(law[lane], pi[lane]));
        }
    }
    law_rest.iter().zip(pi_rest).map(|(&p, &pi)| term(p, pi)).chain(lanes).fold(0.0, combine)
}
