//! The commands, each a short call into the library.

mod args;
mod model_args;
mod session;

use std::process::ExitCode;

use args::{Cli, Command};
use clap::Parser;
use mixtime::{
    BoundsOptions, DrawsOptions, Error, ExactOptions, Model, Part, Result, SampleOptions, Sampling,
    ScanMethod, ScanOptions, SpectrumOptions, TvOptions, read_draws,
};
use model_args::ModelArgs;
pub use session::INTERRUPTED;
use session::Session;

pub fn run() -> Result<ExitCode> {
    let Cli { command, shared } =
        Cli::parse_from(model_args::join_switch_values(std::env::args_os()));
    let (session, seed) = (Session::new(&shared)?, shared.seed);
    let engine = &session.engine;
    match command {
        Command::Tv { draws: Some(draws), reference, options, model, .. } if model.is_absent() => {
            let TvOptions { epsilon, confidence, .. } = options.options(seed);
            session.report(|| {
                let (draws, reference) =
                    (read_draws(draws)?, reference.map(mixtime::read_reference).transpose()?);
                mixtime::tv_from_draws(
                    draws.view(),
                    reference.as_ref().map(|it| it.view()),
                    &DrawsOptions { epsilon, confidence },
                )
            })?;
        }
        Command::Tv { model, options, state, shard: Some(shard), .. } => {
            if shared.out.is_empty() && !shared.json {
                return Err(Error::input(
                    "shard",
                    "a part has to be kept for `merge`, so add --out PART.json",
                ));
            }
            let options = TvOptions { state, ..options.options(seed) };
            session.report(|| mixtime::tv_shard(&model.build()?, &options, shard, engine))?;
        }
        Command::Tv { model, options, state, .. } => {
            let options = TvOptions { state, ..options.options(seed) };
            session.report(|| mixtime::tv(&model.build()?, &options, engine))?;
        }
        Command::Merge { files } => {
            session.report(|| {
                mixtime::merge(&files.iter().map(Part::read).collect::<Result<Vec<_>>>()?, engine)
            })?;
        }
        Command::Sample { model, steps, chains, first_chain } => {
            let (outputs, model) = (session.outputs::<mixtime::Sample>()?, model.build()?);
            let options = SampleOptions { chains, first_chain, steps: steps.steps(), seed };
            session
                .sample(&outputs, &session.watch(|| Sampling::new(&model, &options, engine))?)?;
        }
        Command::Exact { model, steps, epsilon, distance, all_starts, variance } => {
            let options =
                ExactOptions { steps: steps.steps(), epsilon, distance, all_starts, variance };
            session.report(|| mixtime::exact(&model.build()?, &options, engine))?;
        }
        Command::Spectrum { model, count, vectors } => {
            let options = SpectrumOptions { count: count as usize, vectors };
            session.report(|| mixtime::spectrum(&model.build()?, &options, engine))?;
        }
        Command::Bounds { model, epsilon } => {
            session
                .report(|| mixtime::bounds(&model.build()?, &BoundsOptions { epsilon }, engine))?;
        }
        Command::Scan { model, vary, exact, distance, time_unit, options } => {
            let tv = options.options(seed);
            let method = if exact {
                ScanMethod::Exact(ExactOptions {
                    steps: tv.steps,
                    epsilon: tv.epsilon,
                    distance,
                    ..Default::default()
                })
            } else {
                ScanMethod::Simulated(tv)
            };
            let options = ScanOptions { vary, method, time_unit };
            session.report(|| mixtime::scan(&model.spec()?, &options, engine))?;
        }
        Command::Volume { model, chains, confidence } => {
            let options = mixtime::VolumeOptions { chains, confidence, seed };
            session.report(|| {
                mixtime::volume(&Model::new(&model.spec()?.body_only())?, &options, engine)
            })?;
        }
        Command::Verify { model } => {
            let verify =
                || mixtime::verify(&one_or(&model, mixtime::verification_suite)?, seed, engine);
            if !session.report(verify)?.passed {
                return Ok(ExitCode::FAILURE);
            }
        }
        Command::Bench { model, pairs } => {
            session
                .report(|| mixtime::bench(&one_or(&model, mixtime::workloads)?, pairs, engine))?;
        }
        Command::Devices => {
            session.report(|| Ok(engine.devices()))?;
        }
    }
    Ok(if engine.progress().is_cancelled() {
        ExitCode::from(INTERRUPTED)
    } else {
        ExitCode::SUCCESS
    })
}

/// The model that was named, or else a standard list.
fn one_or(
    model: &ModelArgs<false>,
    standard: fn() -> Result<Vec<(String, Model)>>,
) -> Result<Vec<(String, Model)>> {
    if model.is_absent() { standard() } else { Ok(vec![(model.name().to_owned(), model.build()?)]) }
}
