//! What a run asks of its lagged pairs.
//!
//! Usually they are an afterthought, and the run's length owes nothing to them. But if a pilot's pairs
//! met, the run is made long enough for their estimate to come down to ε, and it *awaits* them.

use super::Plan;

/// The usual number of lagged pairs. All must meet, so more would only take longer.
pub const USUAL_PAIRS: u64 = 512;
/// A small ε needs more of them, so that about this many are unmet when their estimate reaches it.
const UNMET_AT_EPSILON: f64 = 10.0;
/// Where lagged pairs vouch for ε, dispersed starts need agree no more closely than this. Comparing
/// starts takes chains in proportion to 1/ε², and coupling only to 1/ε.
const FINEST_AGREEMENT: f64 = 0.2;

/// All that depends on whether a run awaits its lagged pairs.
pub struct Lagging {
    /// How many pairs there are, if any are run.
    pub pairs: u64,
    /// They are waited for at least this many times the run's length, or the lag if that is longer.
    pub patience: u64,
    /// How closely the dispersed starts must agree for the chain to look mixed.
    pub agreement: f64,
}

impl Lagging {
    /// For pairs that are to vouch for ε. The run is as long as a pilot's pairs took to meet, so they
    /// need little more.
    pub fn awaited(epsilon: f64) -> Self {
        Self {
            pairs: ((UNMET_AT_EPSILON / epsilon).min(1e15) as u64).next_multiple_of(USUAL_PAIRS),
            patience: 3,
            agreement: epsilon.max(FINEST_AGREEMENT),
        }
    }
}

impl Plan {
    pub fn lagging(&self) -> Lagging {
        if self.awaits_lagged {
            return Lagging::awaited(self.epsilon);
        }
        Lagging { pairs: self.chains.min(USUAL_PAIRS), patience: 8, agreement: self.epsilon }
    }
}
