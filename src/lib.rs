//! How many Metropolis steps are enough?
//!
//! mixtime runs many independent copies of a Markov chain, on a GPU or on all cores, and turns their
//! counts into the total variation distance from stationarity at each step, with bounds that hold
//! at every step at once.
//!
//! ```
//! use mixtime::builders::Ising;
//! use mixtime::{Engine, EngineOptions, TvOptions};
//!
//! let model = Ising::new([4, 4], 0.2).build()?;
//! let engine = Engine::new(&EngineOptions::default())?;
//! let options = TvOptions { effort: 0.01, ..Default::default() };
//! let result = mixtime::tv(&model, &options, &engine)?;
//! println!("{}", result.sentence());
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! # Models
//!
//! A [`Model`] is a chain and its start, checked and ready to run. It is made from a [`Spec`], which
//! holds the same keys as a model file. The [`builders`] fill one with typed methods.
//!
//! ```
//! use mixtime::builders::{Ising, Scan};
//! use mixtime::{Model, Spec};
//!
//! let typed = Ising::new([8, 8], 0.3).scan(Scan::Checkerboard).build()?;
//! let keys = Spec::new("ising").with("size", [8, 8]).with("beta", 0.3).with("scan", "checkerboard");
//! assert_eq!(Model::new(&keys)?.keys(), typed.keys());
//!
//! // A mistake is an `Error::Input` that names the key.
//! let error = Model::new(&keys.with("boundary", "open")).unwrap_err();
//! assert!(error.to_string().starts_with("boundary"));
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! [`Spec::from_file`] reads a model file, and [`DEFINITIONS`] lists every model with its keys.
//!
//! # The engine
//!
//! An [`Engine`] holds the threads and the GPU. Make one and share it. By default it takes a GPU
//! when a job repays the start-up; [`EngineOptions`] can insist on a [`Backend`].
//!
//! # Jobs
//!
//! Most jobs are a function of a model, their options and an engine. None prints. Write options with
//! `..Default::default()`, which gives the [`defaults`].
//!
//! | job | answers |
//! | --- | --- |
//! | [`tv()`] | how far from stationarity the chain is at each step, by simulation |
//! | [`tv_shard`], [`merge`] | the same, in parts for several machines |
//! | [`tv_from_draws`] | the same from below, for another sampler's draws; [`tv_against_model`] draws their reference |
//! | [`sample()`] | the chains' states after some steps |
//! | [`measure()`] | averages under π, and how fast they decorrelate |
//! | [`exact()`] | the true curve, where the states can be listed |
//! | [`spectrum()`], [`bounds()`] | the eigenvalues, and what the classical inequalities give |
//! | [`scan()`] | how the mixing time changes as keys vary |
//! | [`volume()`] | the volume of a convex body |
//! | [`verify()`], [`bench()`] | whether the GPU agrees with the CPU, and how fast each is |
//!
//! ```
//! use mixtime::builders::Path;
//! use mixtime::{SampleOptions, ScanMethod, ScanOptions, States, Steps};
//! # let engine = mixtime::Engine::new(&Default::default())?;
//!
//! let walk = Path::new(1, 10, "x");
//! let model = walk.build()?;
//!
//! let truth = mixtime::exact(&model, &Default::default(), &engine)?;
//! let spectrum = mixtime::spectrum(&model, &Default::default(), &engine)?;
//! println!("{:?} steps, and a gap of {}", truth.mixing_time.exact, spectrum.gap);
//!
//! let options = SampleOptions { chains: 5, steps: Steps::Until(100), ..Default::default() };
//! if let States::Integers(states) = mixtime::sample(&model, &options, &engine)? {
//!     println!("{states}");
//! }
//!
//! // A scan builds a model for each value, so it takes the keys.
//! let method = ScanMethod::Exact(Default::default());
//! let options = ScanOptions { vary: "max=10,20,40".parse()?, method, time_unit: None };
//! let growth = mixtime::scan(&walk.spec(), &options, &engine)?;
//! assert_eq!(growth.results.len(), 3);
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! # Reading and saving a result
//!
//! Results are plain data, with the fields of their JSON. Read a [`Tv`]'s [`Verdict`] first: only
//! `Mixed` comes with an upper bound on the mixing time. [`report`] shows results and saves them.
//!
//! ```
//! use mixtime::report::{Output, Report};
//! use mixtime::{Tv, TvOptions, Verdict};
//! # let engine = mixtime::Engine::new(&Default::default())?;
//! # let model = mixtime::builders::Path::new(1, 10, "x").build()?;
//! # let folder = tempfile::tempdir().unwrap();
//! # let folder = folder.path();
//!
//! // A file that cannot be written is refused here, before the work.
//! let figure = Output::create(folder.join("curve.svg"), Tv::FORMATS)?;
//! let options = TvOptions { chains: Some(10_000), ..Default::default() };
//! let result = mixtime::tv(&model, &options, &engine)?;
//!
//! match result.verdict {
//!     Verdict::Mixed => println!("{:?} steps are enough", result.mixing_time.upper),
//!     _ => println!("at least {} steps are needed", result.mixing_time.lower),
//! }
//! for warning in &result.warnings {
//!     println!("{}", warning.message);
//! }
//! let lower_bounds = result.column(|point| point.lower);
//! figure.save(&result)?;
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! # Watching and cancelling
//!
//! Any thread can watch or cancel an engine's work through its [`Progress`]. A cancelled [`tv()`] returns
//! the steps that it has finished, or [`Error::Interrupted`] if there are none. With
//! [`TvOptions::state`] it saves as it goes, and the same call later resumes it.
//!
//! ```
//! # let engine = mixtime::Engine::new(&Default::default())?;
//! # let model = mixtime::builders::Path::new(1, 10, "x").build()?;
//! // Cancelling is for good, so give the job a handle of its own on the same threads and GPU.
//! let engine = engine.with_fresh_progress();
//! let progress = engine.progress().clone();
//! let job = std::thread::spawn(move || mixtime::tv(&model, &Default::default(), &engine));
//!
//! println!("{}", progress.status().stage);
//! progress.cancel();
//! match job.join().unwrap() {
//!     Ok(so_far) => println!("{}", so_far.sentence()),
//!     Err(error) => println!("{error}"),
//! }
//! # Ok::<(), mixtime::Error>(())
//! ```
//!
//! # Your own chain
//!
//! Implement [`Chain`], whose page has an example, and [`Model::from_chain`] gives a model like any
//! other. A start, a step and a statistic are enough for lower bounds. Exact draws from the target add
//! an upper bound, and a [`Twin`] in WGSL runs the chain on the GPU.

#![deny(unsafe_code)]
#![warn(missing_docs, clippy::print_stdout, clippy::print_stderr)]

// Each module imports only from those below it.
pub mod builders;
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
mod vector;
mod warning;

pub use backend::gpu::Adapter;
pub use backend::{
    Backend, BackendInfo, BackendKind, Devices, Engine, EngineOptions, Progress, Status,
};
pub use error::{Error, Result};
pub use estimate::series::Estimate;
pub use estimate::{BurnIn, Grounds, MixingTime, Point, Verdict};
pub use exact::{Bound, Distance, Indication, LogSobolev, NashConstants, Omission, Quantity, Side};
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
