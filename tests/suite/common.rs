//! What the tests share.

use std::io::Write;
use std::sync::OnceLock;

use assert_cmd::Command;
use mixtime::{Backend, Engine, EngineOptions, Model, Spec, Steps, Tv, TvOptions};

pub fn cpu() -> Engine {
    static ENGINE: OnceLock<Engine> = OnceLock::new();
    ENGINE
        .get_or_init(|| {
            Engine::new(&EngineOptions { backend: Backend::Cpu, ..Default::default() }).unwrap()
        })
        .clone()
}

/// Any adapter. Having none fails under `CI`, and is otherwise a skip that shows even when output is captured.
pub fn gpu() -> Option<Engine> {
    static ENGINE: OnceLock<Result<Engine, String>> = OnceLock::new();
    let options = EngineOptions { backend: Backend::Gpu, ..Default::default() };
    match ENGINE.get_or_init(|| Engine::new(&options).map_err(|error| error.to_string())) {
        Ok(engine) => Some(engine.clone()),
        Err(error) => {
            assert!(std::env::var_os("CI").is_none(), "CI needs an adapter: {error}");
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            writeln!(std::io::stderr().lock(), "SKIPPED the GPU part of {test}: {error}").unwrap();
            None
        }
    }
}

/// The CPU, and the GPU if there is one.
pub fn engines() -> Vec<Engine> {
    [cpu()].into_iter().chain(gpu()).collect()
}

/// A model from TOML, with `;` for line ends.
pub fn model(keys: &str) -> Model {
    try_model(keys).unwrap_or_else(|error| panic!("{keys}: {error}"))
}

pub fn try_model(keys: &str) -> mixtime::Result<Model> {
    Model::new(&Spec::from_toml(&keys.replace(';', "\n"))?)
}

/// Options for a quick run of fixed length, whose bounds fail once in 10,000 seeds at most.
pub fn at(steps: &[u64], chains: u64) -> TvOptions {
    TvOptions {
        chains: Some(chains),
        steps: Steps::At(steps.to_vec()),
        confidence: 0.9999,
        effort: 0.05,
        ..Default::default()
    }
}

/// Fails unless each point's bounds allow a distance between `least` and `most`.
pub fn assert_holds(name: &str, result: &Tv, least: &[f64], most: &[f64]) {
    assert_eq!(result.curve.len(), least.len(), "{name}");
    for ((point, least), most) in result.curve.iter().zip(least).zip(most) {
        assert!(point.lower <= most + 1e-9, "{name}: {point:?} is above {most}");
        assert!(
            point.upper.is_none_or(|upper| upper >= least - 1e-9),
            "{name}: {point:?} is below {least}"
        );
    }
}

/// The program, with arguments split at spaces.
pub fn program(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mixtime"));
    command.args(arguments.split_whitespace());
    command
}

/// The program's result as JSON.
pub fn json(command: &mut Command) -> serde_json::Value {
    serde_json::from_slice(&command.arg("--json").assert().success().get_output().stdout).unwrap()
}

/// The message with which the program refuses bad input.
pub fn refusal(command: &mut Command) -> String {
    let output = command.assert().code(2).get_output().clone();
    assert!(output.stdout.is_empty());
    String::from_utf8(output.stderr).unwrap()
}
