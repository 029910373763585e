//! The jobs: each takes a model and gives a result, and none prints.

mod annealing;
mod bench;
mod bounds;
mod budget;
mod caveats;
mod counts;
mod draws;
mod evidence;
mod exact;
mod exact_column;
mod fit;
mod histogram;
mod learning;
mod lengthen;
mod measurement;
mod named_draws;
mod parts;
mod pilot;
mod plan;
mod planner;
mod precision;
mod readout;
mod result;
mod roles;
mod sample;
mod saved;
mod scan;
mod setup;
mod simulation;
mod sizing;
mod spectrum;
mod steps;
mod stopping;
mod stored;
mod tv;
mod vary;
mod verify;
mod volume;
mod worst;

pub use bench::{Bench, Timing, bench, workloads};
pub use bounds::{Bounds, BoundsOptions, bounds};
pub use draws::{DrawsOptions, tv_from_draws, tv_from_draws_on};
pub use exact::{Exact, ExactMixingTime, ExactOptions, ExactPoint, exact};
pub use fit::{ExponentialFit, Fit};
pub use histogram::{Histogram, Histograms};
pub use named_draws::tv_from_named_draws;
pub use parts::{Part, merge, merge_for, tv_shard};
pub use precision::{Liu, Precision};
pub use result::{Covers, Disagreement, ReferenceKind, Tv, UpperMethod};
pub use sample::{Sample, SampleOptions, Sampling, States, sample, sample_statistics};
pub use scan::{Run, Scan, ScanMethod, ScanOptions, Series, scan, scan_across};
pub use spectrum::{Eigenvector, Scalar, Spectrum, SpectrumOptions, spectrum};
pub use steps::Steps;
pub use tv::{TvOptions, tv};
pub use vary::{Vary, check_commas};
pub use verify::{Check, Verification, verification_suite, verify};
pub use volume::{Volume, VolumeOptions, volume};
pub use worst::StartChoice;

use crate::error::{Error, Result};

/// The `format` field of every result.
pub const FORMAT: u32 = 1;

fn check_probability(name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value < 1.0 {
        Ok(())
    } else {
        Err(Error::input(name, format!("{value} is not strictly between 0 and 1")))
    }
}

fn check_chains(chains: u64) -> Result<()> {
    if (1..=1 << 60).contains(&chains) {
        Ok(())
    } else {
        Err(Error::input("chains", format!("{chains} is not from 1 to 2^60")))
    }
}
