//! Things that users should know about an answer.

use serde::{Deserialize, Serialize};

/// A caveat, with its cause and a remedy.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Warning {
    /// The kind of caveat.
    pub code: WarningCode,
    /// The cause and the remedy.
    pub message: String,
}

/// The kinds of [`Warning`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum WarningCode {
    /// The chain cycles, and never converges.
    Periodic,
    /// Some states cannot be reached from the start.
    Reducible,
    /// A grid falls into pieces that no step joins.
    Disconnected,
    /// Hardly any proposal moves the chain.
    LowAcceptance,
    /// The bounds are too wide to decide anything.
    TooFewChains,
    /// Nothing gives an upper bound for this chain.
    NoCertificate,
    /// A run that extends itself reached its limit of work.
    WorkLimit,
    /// The run was cancelled, and the answer covers what was finished.
    Interrupted,
    /// Chains from two starts were seen to be far apart, so one of them has not mixed.
    StartsDisagree,
    /// The density's integral seems to be infinite, so there is no π to converge to.
    Improper,
    /// The density needs `f64`, which runs on the CPU alone and many times more slowly.
    SlowPrecision,
    /// The GPU failed, and the work went on on the CPU.
    DeviceFailed,
    /// The lower bound rose above the upper, so neither can be trusted.
    BoundsCross,
    /// Some states have no mass under π, and the answer leaves them out.
    TransientStates,
    /// The eigenvalues are those of the chain on classes, which may lack some of the chain's own.
    Lumped,
    /// A body could not be made round, so its volume is less certain than its interval says.
    NotRound,
    /// A growth law does not fit the times that it was fitted to.
    PoorFit,
    /// Some of another sampler's chains have stopped moving.
    StuckChains,
    /// Another sampler's draws and the model do not name the same things.
    Unmatched,
    /// The chains began after a burn-in, and not at certified draws.
    BurnIn,
    /// The run was too short to show how fast a statistic decorrelates.
    TooShort,
    /// A statistic's autocorrelation keeps changing its sign, too fast for the lags that were taken.
    Oscillates,
    /// A statistic went so far from its usual values that it was clipped.
    HeavyTails,
    /// There were too many statistics to measure them all.
    TooManyStatistics,
}

impl Warning {
    pub(crate) fn new(code: WarningCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// That the chain never comes nearer to π than `floor`. The figure may be rounded up.
    pub(crate) fn of_floor(code: WarningCode, cause: &str, floor: f64, remedy: &str) -> Self {
        let shown = if floor < 1e-3 { format!("{floor:.1e}") } else { format!("{floor:.3}") };
        Self::new(code, format!("{cause}, so the distance stays above about {shown}; {remedy}"))
    }
}
