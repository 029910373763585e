//! Does this GPU agree with the CPU, and do both agree with the exact law?

use serde::Serialize;

use super::pilot::Pilot;
use super::setup::Setup;
use super::{FORMAT, Steps, TvOptions, tv, worst};
use crate::backend::{Backend, BackendInfo, Engine, Ensemble, Job};
use crate::error::{Error, Result};
use crate::estimate::{Law, compare};
use crate::kernel::Pairing;
use crate::kernel::random::Key;
use crate::kernel::tally::{Axis, Snapshot, Watch};
use crate::model::{Model, Spec};

/// The chance that a statistical check fails though all is well.
const FALSE_ALARM: f64 = 1e-6;
/// What each run of a check costs.
const WORK: f64 = 2e7;

/// Small models that between them use every kernel, and every layout of its memory.
const SUITE: &str = include_str!("verify.toml");

/// The outcome of some checks. Its JSON has the same fields.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Verification {
    /// The version of the JSON format.
    pub format: u32,
    /// What was checked: the GPU, unless the CPU was asked for.
    pub backend: BackendInfo,
    /// Whether every check passed.
    pub passed: bool,
    /// Each check.
    pub checks: Vec<Check>,
}

/// One check of one model.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Check {
    /// The model's name.
    pub model: String,
    /// What should hold.
    pub claim: String,
    /// Whether it did.
    pub passed: bool,
}

/// The models that [`verify`] is given by default, by name.
pub fn verification_suite() -> Result<Vec<(String, Model)>> {
    let named = |section: &str| {
        let (name, keys) = section.split_once("]\n").unwrap_or_default();
        Ok((name.to_owned(), Model::new(&Spec::from_toml(keys)?)?))
    };
    SUITE.replace('\r', "").split("\n[").skip(1).map(named).collect()
}

/// Checks each model's shader against its CPU kernel, and both against the exact curve where that is
/// cheap. Unless the engine is for the CPU alone, any adapter is taken, and having none is an error.
/// So is having nothing to check.
pub fn verify(models: &[(String, Model)], seed: u64, engine: &Engine) -> Result<Verification> {
    let (cpu, gpu) =
        (engine.on_cpu(), (engine.backend() != Backend::Cpu).then(|| engine.on_gpu()).transpose()?);
    let mut checks = Vec::new();
    for (name, model) in models {
        let setup = Setup::new(model, &worst::resolve(model, 0.25, engine)?.0)?;
        let gpu = gpu.as_ref().filter(|gpu| gpu.can_run(&setup.kernel));
        let mut note =
            |claim: String, passed| checks.push(Check { model: name.clone(), claim, passed });
        if let Some(gpu) = gpu {
            compare_backends(&setup, seed, [&cpu, gpu], &mut note)?;
        }
        for (side, engine) in [("CPU", Some(&cpu)), ("GPU", gpu)] {
            let Some(engine) = engine.filter(|_| setup.operator().is_some()) else { continue };
            let steps = Steps::At(checkpoints(WORK / setup.shape.cost / 16_384.0));
            let options = TvOptions {
                chains: Some(16_384),
                steps,
                confidence: 1.0 - FALSE_ALARM,
                seed,
                effort: 0.01,
                ..TvOptions::default()
            };
            let curve = tv(model, &options, engine)?.curve;
            let holds = curve.iter().all(|point| {
                point.exact.is_none_or(|exact| {
                    point.lower <= exact + 1e-9 && exact <= point.upper.unwrap_or(1.0) + 1e-9
                })
            });
            if curve.iter().any(|point| point.exact.is_some()) {
                note(format!("the {side}'s bounds hold the exact curve"), holds);
            }
        }
    }
    if checks.is_empty() {
        let cause = if gpu.is_some() { "it has no shader" } else { "the CPU alone was asked for" };
        let problem = format!("nothing could be checked: {cause}, and it has no cheap exact curve");
        return Err(Error::input("model", problem));
    }
    let backend = gpu.as_ref().unwrap_or(&cpu).describe_chosen();
    Ok(Verification {
        format: FORMAT,
        backend,
        passed: checks.iter().all(|check| check.passed),
        checks,
    })
}

/// 0, 1, 3, 9, … up to about `last`.
fn checkpoints(last: f64) -> Vec<u64> {
    [0].into_iter().chain(super::steps::ladder(1, 3.0, last.max(3.0) as u64)).collect()
}

fn compare_backends(
    setup: &Setup,
    seed: u64,
    engines: [&Engine; 2],
    note: &mut impl FnMut(String, bool),
) -> Result<()> {
    let tabulated = setup.shape.tabulated;
    // A ragged range, across 2^32, of as many chains as the check needs and the model allows.
    let chains =
        (WORK / 8.0 / setup.shape.cost).clamp(33.0, if tabulated { 1000.0 } else { 8000.0 }) as u64;
    let (range, steps) = (
        (1 << 32) - 7..(1 << 32) - 7 + chains,
        checkpoints(WORK / setup.shape.cost / chains as f64),
    );
    let (pilot, key) = (Pilot::new(setup, engines[0], seed), Key { seed, purpose: 0 });
    let axes = pilot.axes(
        &pilot
            .race(std::slice::from_ref(&setup.start.origin), None, WORK, steps[steps.len() - 1])?
            .pooled,
    );

    let mut jobs = vec![("chains", setup.job(&setup.start.origin, key))];
    for job in setup.coupled_jobs(key) {
        jobs.push((
            if job.pairing == Pairing::Shared { "shared-move pairs" } else { "coupled pairs" },
            job,
        ));
    }
    jobs.extend(setup.theory.sandwich.iter().map(|sandwich| ("bounding pairs", sandwich.job(key))));
    for (name, job) in jobs {
        let unmet = (job.pairing != Pairing::Single).then_some(Axis::UNMET);
        let watch = Watch { axes: axes.iter().copied().chain(unmet).collect(), with_moments: true };
        let run = |side: usize| {
            // Laws are compared on independent streams, as the bound assumes.
            let job = Job {
                key: if tabulated { key } else { key.child(1 + side as u32) },
                ..job.clone()
            };
            let mut ensemble = Ensemble::new(engines[side], job, watch.clone(), range.clone(), 0)?;
            Ok::<_, Error>((ensemble.advance(&steps)?, ensemble.states()?))
        };
        let (ours, theirs) = (run(0)?, run(1)?);
        if tabulated {
            note(format!("{name} have the same states and tallies"), ours == theirs);
            continue;
        }
        let spans: Vec<_> = (0..watch.axes.len()).map(|axis| watch.span(axis)).collect();
        let alike = |(ours, theirs): (&Snapshot, &Snapshot)| {
            compare(
                ours.parts(),
                Law::Sampled(theirs.parts()),
                &spans,
                FALSE_ALARM / steps.len() as f64,
            )
            .lower
                == 0.0
        };
        note(
            format!("{name} have the same law"),
            ours.0.snapshots.iter().zip(&theirs.0.snapshots).all(alike),
        );
    }
    Ok(())
}
