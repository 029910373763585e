//! Everything that is fixed before measuring: checkpoints, bins, methods and sizes.

pub mod lagged;
pub mod learnt;
pub mod price;
pub mod rewinding;
pub mod roles;
pub mod setup;
pub mod steps;

use serde::{Deserialize, Serialize};

use crate::backend::Job;
use crate::estimate::{coupling_bound, disagreement_margin};
use crate::kernel::Pairing;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::{Axis, Snapshot, Watch};
use crate::model::family::Range;
use crate::spec::Value;
use learnt::LearntStatistic;
use rewinding::Rewinding;
use setup::Setup;

/// A late run is this many times as long as the run that it is a reference for.
pub const LATE: u64 = 4;
/// The share of α that a run keeps back, so that it can be made longer after its answer has been seen.
pub const RESERVE: f64 = 1.0 / 16.0;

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
    // Format 1 has none of the fields below.
    /// The start, and how it was chosen.
    #[serde(default)]
    pub start: Option<(Value, StartChoice)>,
    /// The name of each axis's statistic.
    #[serde(default)]
    pub statistics: Vec<String>,
    /// Those that the pilot added to the model's own.
    #[serde(default)]
    pub learnt: Vec<LearntStatistic>,
    /// The start of each dispersed group.
    #[serde(default)]
    pub groups: Vec<Value>,
    /// Whether the number of chains was left to the plan.
    #[serde(default)]
    pub chose_chains: bool,
    /// Whether it keeps [`RESERVE`] back.
    #[serde(default)]
    pub has_reserve: bool,
    /// How often the finished run has been made longer.
    #[serde(default)]
    pub lengthenings: u32,
    #[serde(default)]
    pub rewinding: Option<Rewinding>,
    /// The effort that would pay for rewinding, if this one does not.
    #[serde(default)]
    pub rewinding_effort: Option<f64>,
    /// The lag that the user asked for.
    #[serde(default)]
    pub lag: Option<u64>,
    /// Why there are no certified draws, if the model was asked for them.
    #[serde(default)]
    pub declined: Option<String>,
    /// Whether the run was made long enough for lagged pairs to come down to ε. See [`lagged`].
    #[serde(default)]
    pub awaits_lagged: bool,
}

/// How the start was chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum StartChoice {
    /// The user gave it.
    Given,
    /// It has the longest exact mixing time of all states.
    SlowestOfAll,
    /// It has the longest exact mixing time of the model's extreme states.
    SlowestExtreme,
    /// Of the model's extreme states, a pilot run found none clearly slower.
    PilotExtreme,
    /// It is the model's extreme state, up to symmetry.
    Extreme,
    /// It is slower than the model's extreme states: a mode, a cycle or a far end of the slowest eigenvector.
    Trap,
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
    /// Draws that are proved to be within `error` of π. The partners are the first of them.
    Certified {
        draws: u64,
        error: f64,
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
    /// The same, with the partner flipped towards the chain by a symmetry that the start shares with π.
    Flipped(Pairing),
}

impl Ends {
    /// The pairs have the streams of `key`, and certified partners come from the pool of `draws`.
    pub fn job(
        self,
        setup: &Setup,
        reference: Reference,
        key: StreamKey,
        draws: StreamKey,
    ) -> Option<Job> {
        let (Self::Partner(pairing) | Self::Flipped(pairing)) = self else {
            return Some(setup.theory.sandwich.as_ref()?.job(key));
        };
        let partner = match reference {
            Reference::Squeezed { steps, .. } => setup.sampling_sandwich()?.after(steps),
            Reference::Certified { .. } => setup.pool(draws)?.reused(),
            _ => setup.stationary()?,
        };
        let symmetry = match self {
            Self::Flipped(_) => Some(setup.theory.symmetry.clone()?),
            _ => None,
        };
        Some(Job {
            kernel: setup.kernel.clone(),
            pairing,
            origins: vec![setup.start.origin.clone(), partner],
            key,
            symmetry,
        })
    }
}

impl Plan {
    /// The axes, with the readings by which today's kernel gives their statistics.
    pub fn axes(&self, setup: &Setup) -> Vec<Axis> {
        let pairs = self.axes.iter().zip(&setup.statistics);
        pairs.map(|(&axis, statistic)| Axis { reading: statistic.reading, ..axis }).collect()
    }

    /// Whether the run may end at this stop by looking mixed. One that expects a certificate runs on
    /// for it, unless its length is fixed.
    pub fn may_look_mixed(&self, stop: u64) -> bool {
        !self.certifies || (!self.extends && Some(&stop) == self.stops.last())
    }

    /// How closely the dispersed starts must agree for the chain to look mixed.
    pub fn agreement(&self) -> f64 {
        self.lagging().agreement
    }

    /// Whether its groups are large enough to be seen to agree so closely.
    pub fn can_show_agreement(&self) -> bool {
        groups_can_agree([self.group_chains(); 2], self.agreement(), self.confidence)
    }

    /// The chance of failure that this run's bounds may take. The kth lengthening takes 1/3^k of the
    /// reserve, so all of them together take half of it.
    pub fn alpha(&self) -> f64 {
        let share = match (self.has_reserve, self.lengthenings) {
            (false, _) => 1.0,
            (true, 0) => 1.0 - RESERVE,
            (true, times) => RESERVE / libm::pow(3.0, times.into()),
        };
        share * (1.0 - self.confidence)
    }

    pub fn watch(&self, setup: &Setup) -> Watch {
        // A histogram with a bin for each value holds its own moments.
        Watch {
            axes: self.axes(setup),
            with_moments: matches!(setup.statistics[0].range, Range::Integer | Range::Real),
        }
    }

    /// Chains from each dispersed start.
    pub fn group_chains(&self) -> u64 {
        group_chains(self.chains)
    }

    /// Where each statistic's bins lie in a half of a [`Snapshot`].
    pub fn spans(&self) -> Vec<std::ops::Range<usize>> {
        let watch = Watch { axes: self.axes.clone(), with_moments: false };
        (0..self.axes.len()).map(|axis| watch.span(axis)).collect()
    }

    /// How many chains some counts of the statistics are of.
    pub fn chains_in(&self, counts: &Snapshot) -> u64 {
        (0..self.axes[0].bins as usize).map(|bin| counts.count(bin)).sum()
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

/// About the upper bound that so many pairs give once all have met, in a run of 1,000 checkpoints.
pub fn coupling_margin(pairs: u64, confidence: f64) -> f64 {
    coupling_bound(0, pairs, 0.2 * (1.0 - confidence), 1000)
}

/// The fewest pairs, as a power of two, that leave room under ε for some to be unmet.
pub fn pairs_needed(epsilon: f64, confidence: f64) -> u64 {
    let suffice = |&pairs: &u64| coupling_margin(pairs, confidence) <= 0.6 * epsilon;
    (0..60).map(|power| 1 << power).find(suffice).unwrap_or(1 << 60)
}
