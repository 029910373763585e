//! Everything that is fixed before measuring: checkpoints, bins, methods and sizes.

use serde::{Deserialize, Serialize};

use super::setup::Setup;
use crate::backend::Job;
use crate::estimate::{Shares, Uses, disagreement_margin};
use crate::kernel::Pairing;
use crate::kernel::random::Key;
use crate::kernel::tally::{Axis, Watch};
use crate::model::family::Range;

/// A late run is this many times as long as the run that it is a reference for.
pub const LATE: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub seed: u64,
    pub epsilon: f64,
    pub confidence: f64,
    pub chains: u64,
    pub checkpoints: Vec<u64>,
    /// The checkpoints at which the run may end. The last is the last checkpoint.
    pub stops: Vec<u64>,
    /// Whether the length was left to the run.
    pub extends: bool,
    pub axes: Vec<Axis>,
    pub reference: Reference,
    pub coupling: Option<Coupling>,
    /// Whether the upper bound can be expected to come down to ε.
    pub certifies: bool,
}

/// Where the statistics' law under π comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reference {
    Exact,
    Direct {
        draws: u64,
    },
    /// The top copies of a sandwich after so many steps.
    Squeezed {
        draws: u64,
        steps: u64,
    },
    LateRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coupling {
    pub ends: Ends,
    pub pairs: u64,
}

/// What a coupled pair is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ends {
    /// The top and the bottom state.
    Extremes,
    /// The chain and a stationary partner, tied in this way.
    Partner(Pairing),
}

impl Ends {
    pub fn job(self, setup: &Setup, reference: Reference, key: Key) -> Option<Job> {
        let Self::Partner(pairing) = self else {
            return Some(setup.theory.sandwich.as_ref()?.job(key));
        };
        let partner = match reference {
            Reference::Squeezed { steps, .. } => setup.sampling_sandwich()?.after(steps),
            _ => setup.stationary()?,
        };
        Some(Job {
            kernel: setup.kernel.clone(),
            pairing,
            origins: vec![setup.start.origin.clone(), partner],
            key,
        })
    }
}

impl Plan {
    pub fn watch(&self, setup: &Setup) -> Watch {
        // A histogram with a bin for each value holds its own moments.
        Watch {
            axes: self.axes.clone(),
            with_moments: matches!(setup.statistics[0].range, Range::Integer | Range::Real),
        }
    }

    /// Chains from each dispersed start.
    pub fn group_chains(&self) -> u64 {
        group_chains(self.chains)
    }

    pub fn shares(&self, setup: &Setup) -> Shares {
        let uses = Uses {
            checkpoints: self.checkpoints.len(),
            references: if self.reference == Reference::LateRun { self.stops.len() } else { 1 },
            caps: if self.reference == Reference::Exact { 0 } else { setup.theory.caps.len() },
            counting: setup.sufficient().is_some(),
            coupling: self.coupling.is_some(),
        };
        Shares::new(1.0 - self.confidence, uses)
    }
}

/// Half of the chains, until there are so many that a smaller share says enough.
pub fn group_chains(chains: u64) -> u64 {
    chains.div_ceil(2).min((chains / 16).max(4096))
}

/// Whether two groups of these sizes could be seen to be within ε of each other.
pub fn groups_can_agree([ours, theirs]: [u64; 2], epsilon: f64, confidence: f64) -> bool {
    disagreement_margin(ours, theirs, 1.0 - confidence) <= 0.7 * epsilon
}
