//! How many Metropolis steps are enough?
//!
//! mixtime runs many independent copies of a Markov chain, on a GPU or on all cores, and turns their
//! counts into the total variation distance from stationarity at each step, with bounds that hold
//! at every step at once.
//!
//! ```
//! use mixtime::{Engine, EngineOptions, Model, Spec, TvOptions};
//!
//! let model = Model::new(&Spec::new("ising").with("size", [8, 8]).with("beta", 0.3))?;
//! let engine = Engine::new(&EngineOptions::default())?;
//! let result = mixtime::tv(&model, &TvOptions::default(), &engine)?;
//! println!("{}", result.sentence());
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! A [`Spec`] holds a model's keys and a [`Model`] has checked them. An [`Engine`] holds the threads
//! and the GPU. Each job is a function of the two: [`tv`], [`sample`], [`exact()`], [`spectrum`],
//! [`bounds`], [`scan`], [`verify`] and
//! [`bench()`]. Their results are plain data that [`report`] can show and save.

#![deny(unsafe_code)]
#![warn(missing_docs, clippy::print_stdout, clippy::print_stderr)]

// Each module imports only from those below it.
pub mod report;

mod jobs;

mod tv;

mod spaces;

mod model;

mod spec;

mod estimate;
mod exact;

mod backend;

mod kernel;

mod formula;
mod geometry;
mod io;

pub mod defaults;
mod error;
mod memory;
mod warning;

pub use backend::gpu::Adapter;
pub use backend::{
    Backend, BackendInfo, BackendKind, Devices, Engine, EngineOptions, Progress, Status,
};
pub use error::{Error, Result};
pub use estimate::{MixingTime, Point, Verdict};
pub use exact::{Bound, Distance, Indication, Omission, Quantity, Side};
pub use io::{Draws, DrawsView, read_draws, read_reference};
pub use jobs::*;
pub use kernel::chain::{Chain, Twin};
pub use kernel::random::Stream;
pub use kernel::threshold;
pub use model::{Definition, Model};
pub use spaces::DEFINITIONS;
pub use spec::{COMMON_KEYS, Key, KeyKind, Keys, Spec, Value};
pub use tv::{
    Covers, Disagreement, FORMAT, Histogram, Histograms, Part, ReferenceKind, StartChoice, Steps,
    Tv, TvOptions, UpperMethod, merge, merge_for, tv, tv_shard,
};
pub use warning::{Warning, WarningCode};
