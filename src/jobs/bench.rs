//! Proposals per second on each back end.

use std::time::Instant;

use serde::Serialize;

use crate::backend::{Backend, BackendInfo, Engine, Ensemble, Job};
use crate::error::{Error, Result};
use crate::kernel::GROUP;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::Watch;
use crate::model::Model;
use crate::spec::Spec;
use crate::tv::FORMAT;
use crate::tv::plan::setup::Setup;
use crate::tv::planner::worst;
use crate::warning::{Warning, WarningCode};

/// The least time for a measurement, in seconds.
const DURATION: f64 = 0.25;
/// Invocations that keep the largest GPUs busy.
const INVOCATIONS: usize = 1 << 21;

macro_rules! workloads {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../benches/models/", $name, ".toml")))),*] };
}

/// The standard workloads, by name.
pub fn workloads() -> Result<Vec<(String, Model)>> {
    let files = workloads!["path", "ising-random", "ising-sweep", "grid", "ball", "mallows"];
    files
        .into_iter()
        .map(|(name, text)| Ok((name.into(), Model::new(&Spec::from_toml(text)?)?)))
        .collect()
}

/// Some timings. Its JSON has the same fields.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Bench {
    /// The version of the JSON format.
    pub format: u32,
    /// One for each model and back end.
    pub results: Vec<Timing>,
    /// Caveats, each with its model's name.
    pub warnings: Vec<Warning>,
}

/// The best of three runs of chains that are already in memory.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Timing {
    /// The model's name.
    pub workload: String,
    /// What ran it.
    pub backend: BackendInfo,
    /// Chains run at once.
    pub chains: u64,
    /// Steps in a run.
    pub steps: u64,
    /// Proposals made in a second.
    pub per_second: f64,
}

/// Times each model on the engine's back end; under `auto`, on the CPU and on a hardware GPU if there is one.
/// With `pairs` it times coupled pairs, as `tv` runs them for its upper bound, and counts both copies' proposals.
pub fn bench(models: &[(String, Model)], pairs: bool, engine: &Engine) -> Result<Bench> {
    let engines = match engine.backend() {
        Backend::Auto if engine.devices().adapters.iter().any(|adapter| adapter.auto) => {
            vec![engine.on_cpu(), engine.on_gpu()?]
        }
        Backend::Auto => vec![engine.on_cpu()],
        _ => vec![engine.clone()],
    };
    let mut results = Vec::new();
    let mut warnings = Vec::new();
    for (name, model) in models {
        let (start, _) = worst::extreme(model, 0.25, engine)?;
        let key = StreamKey::new(0);
        let job = if pairs {
            let setup = Setup::new(model, &start)?;
            let no_coupling = || Error::input("pairs", format!("{name} has no coupling"));
            setup.coupled_jobs(key).pop().ok_or_else(no_coupling)?
        } else {
            Job::single(&model.family.lower(&start)?.kernel, &start.origin, key)
        };
        engine.progress().begin("timing", 0.0);
        for each in engines.iter().filter(|each| engines.len() == 1 || each.can_run(&job.kernel)) {
            results.push(time(name, &job, each)?);
        }
        // Whether the chain mixes has no bearing on its speed.
        let caveats = model.family.caveats(&start).into_iter();
        let caveats = caveats.filter(|caveat| caveat.code == WarningCode::SlowPrecision);
        let caveats = caveats.chain(engine.progress().take_warnings());
        warnings
            .extend(caveats.map(|it| Warning::new(it.code, format!("in {name}, {}", it.message))));
    }
    Ok(Bench { format: FORMAT, results, warnings })
}

fn time(name: &str, job: &Job, engine: &Engine) -> Result<Timing> {
    let shape = job.kernel.shape();
    let wanted = match engine.backend() {
        Backend::Gpu if engine.is_hardware() => INVOCATIONS.div_ceil(shape.invocations) * GROUP,
        _ => 8 * engine.cpu.threads() * shape.width.max(128),
    };
    let begin = |chains: u64| Ensemble::new(engine, job.clone(), Watch::default(), 0..chains, 0);
    let mut chains = wanted as u64;
    while chains > GROUP as u64 && !begin(chains)?.is_resident() {
        chains /= 2;
    }
    let (mut ensemble, mut step) = (begin(chains)?, 0);
    let mut seconds_for = |steps: u64| {
        step += steps;
        let began = Instant::now();
        ensemble.advance(&[step]).map(|_| began.elapsed().as_secs_f64())
    };
    seconds_for(1)?;
    let (mut steps, mut seconds) = (1, seconds_for(1)?);
    while seconds < DURATION {
        steps = (steps as f64 * (1.2 * DURATION / seconds).min(16.0)).ceil() as u64;
        seconds = seconds_for(steps)?;
    }
    let best = seconds.min(seconds_for(steps)?).min(seconds_for(steps)?);
    let proposals = shape.proposals as f64 * job.pairing.copies() as f64;
    let per_second = chains as f64 * steps as f64 * proposals / best;
    Ok(Timing { workload: name.into(), backend: ensemble.backend(), chains, steps, per_second })
}
