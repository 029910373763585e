//! The steps at which to look.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// The ratio of consecutive checkpoints, and so the resolution of a mixing time.
const RATIO: f64 = 1.015;
/// The most steps in [`Steps::At`].
const MAX_LISTED: usize = 100_000;
/// The last step that can be asked for.
const MAX_STEP: u64 = 1 << 60;

/// How long to run, and where to look.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Steps {
    /// Until the chain has mixed, or a default amount of work is spent.
    #[default]
    Auto,
    /// This many, looking at a geometric grid of checkpoints on the way.
    Until(u64),
    /// At these steps and no others.
    At(Vec<u64>),
}

impl Steps {
    /// The checkpoints in increasing order, or `None` if the run chooses them.
    pub(crate) fn checkpoints(&self) -> Result<Option<Vec<u64>>> {
        let (name, mut steps) = match self {
            Self::Auto => return Ok(None),
            Self::Until(last) => ("steps", geometric(*last)),
            Self::At(steps) => ("at", steps.clone()),
        };
        steps.sort_unstable();
        steps.dedup();
        match steps.last() {
            Some(&last) if last <= MAX_STEP && steps.len() <= MAX_LISTED => Ok(Some(steps)),
            _ => Err(Error::input(
                name,
                format!("1 to {MAX_LISTED} steps, none above 2^60, would do"),
            )),
        }
    }
}

/// 0, 1, 2, … and then growing by [`RATIO`], up to `last`.
pub fn geometric(last: u64) -> Vec<u64> {
    let mut steps = vec![0];
    steps.extend(ladder(1, RATIO, last).filter(|&step| step > 0));
    steps
}

/// From `first`, growing by `ratio` and at least 1, to end at `last`.
pub fn ladder(first: u64, ratio: f64, last: u64) -> impl Iterator<Item = u64> {
    let next = move |&step: &u64| {
        (step < last).then(|| ((step as f64 * ratio) as u64).clamp(step + 1, last))
    };
    std::iter::successors(Some(first.min(last)), next)
}
