//! From counts to bounds. These are pure functions that know no model and no device.
//! `docs/bounds.md` gives the proofs.

mod band;
mod binomial;
pub mod discriminant;
mod held_out;
mod lagged;
mod samples;
mod upper;

pub use band::{
    MixingTime, Point, Verdict, close, crossing_depth, is_crossed, mixing_time, verdict,
};
pub use binomial::{lower_bound, upper_bound};
pub use held_out::{Gap, Law, compare, disagreement, disagreement_margin};
pub use lagged::lagged_estimate;
pub use samples::Comparison;
pub use upper::{counting_bound, counting_margin, coupling_bound};

/// The chance of failure that each single one-sided bound may take, so that all hold at once.
#[derive(Clone, Copy, Debug)]
pub struct Shares {
    /// For the share of reference draws that have not met.
    pub burn_in: f64,
    /// For one comparison with the reference or a later time, at one checkpoint.
    pub comparison: f64,
    /// For one set of bounded mass, at one checkpoint.
    pub cap: f64,
    /// For the counting bound at one checkpoint.
    pub counting: f64,
    /// For the coupling, at all checkpoints together.
    pub coupling: f64,
}

/// How many of each kind of bound a plan may use.
#[derive(Clone, Copy, Debug)]
pub struct Uses {
    pub checkpoints: usize,
    /// The laws that a checkpoint may come to be compared with.
    pub references: usize,
    pub caps: usize,
    pub counting: bool,
    pub coupling: bool,
}

impl Shares {
    /// A tenth of α goes to the burn-in, and the rest equally to the two sides.
    pub fn new(alpha: f64, uses: Uses) -> Self {
        let (side, checkpoints) = (0.45 * alpha, uses.checkpoints as f64);
        let upper = if uses.counting && uses.coupling { side / 2.0 } else { side };
        let capped = if uses.caps > 0 { side / 5.0 } else { 0.0 };
        Self {
            burn_in: 0.1 * alpha,
            comparison: (side - capped) / checkpoints / uses.references as f64,
            cap: capped / checkpoints / uses.caps.max(1) as f64,
            counting: upper / checkpoints,
            coupling: upper,
        }
    }
}
