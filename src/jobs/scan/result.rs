//! What a scan gives.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::compare::{Best, Disorder};
use super::fit::{Fit, Observation};
use super::time::Timescale;
use super::window::Window;
use crate::jobs::{Exact, Measure};
use crate::spec::{Keys, Value};
use crate::tv::Tv;
use crate::warning::Warning;

/// One result for each value of a key, or for each combination of values. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scan {
    /// The version of the JSON format.
    pub format: u32,
    /// The key or parameter that varied. Of several it is the last size, or else the last.
    pub key: String,
    /// Whether that is a size, or a parameter that a size is made from. Only then is a law fitted.
    #[serde(default)]
    pub is_size: bool,
    /// Its value in each run; only those that were run, if the scan was interrupted.
    pub values: Vec<Value>,
    /// Each value as a number, if it is one. A lattice's `size` counts as its number of sites.
    pub sizes: Vec<Option<f64>>,
    /// The formula for the unit of time.
    pub time_unit: Option<String>,
    /// The steps in that unit in each run, or 1.
    pub units: Vec<f64>,
    /// The result of each run.
    pub results: Vec<Run>,
    /// Which of their times is compared.
    #[serde(default)]
    pub timescale: Timescale,
    /// That time in each run, in the unit of time.
    #[serde(default)]
    pub times: Vec<Option<f64>>,
    /// Its standard error, if it was measured.
    #[serde(default)]
    pub time_errors: Vec<Option<f64>>,
    /// The window in which each run's curve falls from 1 − ε to ε, if it has a mixing time and ε < ½.
    #[serde(default)]
    pub windows: Vec<Option<Window>>,
    /// The growth law, if `key` alone varied and two or more positive sizes have a positive mixing time.
    pub fit: Option<Fit>,
    /// If other keys varied too, the runs at each combination of their values.
    #[serde(default)]
    pub series: Vec<Series>,
    /// For each size, the quickest setting of the other keys.
    #[serde(default)]
    pub best: Vec<Best>,
    /// If `disorder_seed` varied, the times' quantiles at each combination of the other keys. No law
    /// is fitted then.
    #[serde(default)]
    pub disorder: Vec<Disorder>,
    /// The caveats of all the results, each given once with the runs that it concerns.
    pub warnings: Vec<Warning>,
}

impl Scan {
    /// [`Scan::series`], or all the runs as one if a single key varied.
    pub(crate) fn all_series(&self) -> Vec<Series> {
        if self.series.is_empty() {
            vec![Series { at: Keys::new(), runs: 0..self.results.len(), fit: self.fit.clone() }]
        } else {
            self.series.clone()
        }
    }

    /// The positive times of some runs, in the unit of time or in steps, where the key is a number. A
    /// size has to be positive too.
    pub(crate) fn observations(&self, runs: Range<usize>, in_units: bool) -> Vec<Observation> {
        let observe = |run: usize| {
            let time = if in_units { self.time(run) } else { self.steps(run) };
            let is_fitted = self.is_size || self.fit.is_some();
            Some(Observation {
                size: self.sizes.get(run)?.filter(|&size| size > 0.0 || !is_fitted)?,
                time: time.filter(|time| time.value > 0.0)?,
            })
        };
        runs.filter_map(observe).collect()
    }
}

/// Consecutive runs of a scan that differ only in [`Scan::key`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Series {
    /// The values of the other keys and parameters that varied.
    pub at: Keys,
    /// The places of its runs in the scan's lists.
    pub runs: Range<usize>,
    /// Its growth law, as for [`Scan::fit`].
    pub fit: Option<Fit>,
}

impl Series {
    /// The other keys' values, each as `beta = 0.1`.
    pub(crate) fn settings(&self) -> Vec<String> {
        self.at.iter().map(|(key, value)| format!("{key} = {value}")).collect()
    }

    /// "at beta = 0.1, " to begin a statement with, or nothing if no other key varied.
    pub(crate) fn preamble(&self) -> String {
        if self.at.is_empty() {
            String::new()
        } else {
            format!("at {}, ", self.settings().join(", "))
        }
    }
}

/// One result of a scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Run {
    /// From [`tv`](crate::tv()).
    Simulated(Box<Tv>),
    /// From [`exact`](crate::exact()).
    Exact(Box<Exact>),
    /// From [`measure`](crate::measure()).
    Measured(Box<Measure>),
}

impl Run {
    /// The true or estimated mixing time, if there is one.
    pub fn mixing_time(&self) -> Option<u64> {
        match self {
            Self::Simulated(result) => result
                .mixing_time
                .estimate
                .filter(|_| result.verdict != crate::estimate::Verdict::Undecided),
            Self::Exact(result) => result.mixing_time.exact,
            Self::Measured(_) => None,
        }
    }

    /// The bounds on a simulated mixing time, if it has both.
    pub fn mixing_range(&self) -> Option<[u64; 2]> {
        let Self::Simulated(result) = self else { return None };
        Some([result.mixing_time.lower, result.mixing_time.upper?])
    }

    pub(super) fn window(&self) -> Option<Window> {
        match self {
            Self::Simulated(result) => Window::of_simulation(result),
            Self::Exact(result) => Window::of_exact(result),
            Self::Measured(_) => None,
        }
    }

    pub(super) fn warnings(&self) -> &[Warning] {
        match self {
            Self::Simulated(result) => &result.warnings,
            Self::Exact(result) => &result.warnings,
            Self::Measured(result) => &result.warnings,
        }
    }
}
