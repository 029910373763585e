//! Mixing times, or measured times, as keys or parameters vary.

mod caveats;
pub mod compare;
pub mod fit;
mod result;
pub mod time;
pub mod vary;
pub mod window;

pub use result::{Run, Scan, Series};

use super::exact::{check_listable, exact_until};
use super::stopping::or_give_up;
use super::{ExactOptions, MeasureOptions, measure};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::spec::Spec;
use crate::tv;
use crate::tv::{FORMAT, TvOptions};
use crate::warning::{Warning, WarningCode};
use compare::DISORDER_KEY;
use fit::Fit;
use time::Timescale;
use vary::{Design, Vary};

/// Exact curves run to this multiple of the mixing time, so that a cutoff shows from both sides.
const SHOWN: u64 = 2;

/// How each run of a scan is made.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum ScanMethod {
    /// By [`tv`].
    Simulated(TvOptions),
    /// By [`exact`](super::exact()).
    Exact(ExactOptions),
    /// By [`measure`], to compare relaxation times.
    Measured(MeasureOptions),
    /// The same, to compare τ_int of the first statistic.
    MeasuredTauInt(MeasureOptions),
}

impl ScanMethod {
    fn timescale(&self) -> Timescale {
        match self {
            Self::Simulated(_) | Self::Exact(_) => Timescale::MixingTime,
            Self::Measured(_) => Timescale::RelaxationTime,
            Self::MeasuredTauInt(_) => Timescale::TauInt,
        }
    }
}

/// The options of [`scan`].
#[derive(Clone, Debug)]
pub struct ScanOptions {
    /// What varies.
    pub vary: Vary,
    /// How each run is made.
    pub method: ScanMethod,
    /// A formula in the key, the model's numeric keys and its parameters: the steps in a unit of time.
    /// It may also use `sweep`, and `work`, which counts time in nominal nanoseconds of one core.
    pub time_unit: Option<String>,
}

/// Runs a model at each value of one key or parameter, and if that is a size, fits a law to the
/// mixing times.
///
/// ```
/// use mixtime::{Engine, ScanMethod, ScanOptions, Spec};
///
/// let spec = Spec::new("path").with("min", 1).with("weight", "x");
/// let method = ScanMethod::Exact(Default::default());
/// let options = ScanOptions { vary: "max=50,100,200".parse()?, method, time_unit: None };
/// let result = mixtime::scan(&spec, &options, &Engine::new(&Default::default())?)?;
/// assert!((result.fit.unwrap().exponent - 2.0).abs() < 0.05);
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn scan(spec: &Spec, options: &ScanOptions, engine: &Engine) -> Result<Scan> {
    scan_across(spec, &[], options, engine)
}

/// [`scan`] at every combination of the values of `others` and of the options' own `vary`.
///
/// ```
/// use mixtime::{Engine, ScanMethod, ScanOptions, Spec};
///
/// let spec = Spec::new("path").with("min", 1).with("weight", "x");
/// let method = ScanMethod::Exact(Default::default());
/// let options = ScanOptions { vary: "max=10,20".parse()?, method, time_unit: None };
/// let engine = Engine::new(&Default::default())?;
/// let result = mixtime::scan_across(&spec, &["lazy=false,true".parse()?], &options, &engine)?;
/// assert_eq!((result.results.len(), result.series.len()), (4, 2));
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn scan_across(
    spec: &Spec,
    others: &[Vary],
    options: &ScanOptions,
    engine: &Engine,
) -> Result<Scan> {
    let design = Design::new(spec, &others.iter().chain([&options.vary]).collect::<Vec<_>>())?;
    let combinations = design.combinations();
    let main = &design.factors[others.len()];
    let mut scan = Scan {
        format: FORMAT,
        key: main.name.clone(),
        is_size: main.is_size,
        values: combinations.iter().map(|values| values[others.len()].clone()).collect(),
        sizes: Vec::new(),
        time_unit: options.time_unit.clone(),
        units: Vec::new(),
        results: Vec::new(),
        timescale: options.method.timescale(),
        times: Vec::new(),
        time_errors: Vec::new(),
        windows: Vec::new(),
        fit: None,
        series: Vec::new(),
        best: Vec::new(),
        disorder: Vec::new(),
        warnings: Vec::new(),
    };
    // Every model is checked before any is run, but only one is held at a time.
    for (combination, value) in combinations.iter().zip(&scan.values) {
        let model = Model::build(&design.spec_at(combination), engine)?;
        scan.sizes.push(value.as_number().or(model.constants().get(&scan.key).copied()));
        let unit = |formula: &String| engine.install(|| time::unit(formula, &model));
        scan.units.push(options.time_unit.as_ref().map_or(Ok(1.0), unit)?);
        if matches!(options.method, ScanMethod::Exact(_)) {
            engine.install(|| check_listable(&model))?;
        }
        engine.progress().add(0.0)?;
    }
    for combination in &combinations {
        let spec = design.spec_at(combination);
        let method = options.method.clone();
        match or_give_up(engine, move |engine| run(&spec, &method, engine)) {
            Err(Error::Interrupted) if !scan.results.is_empty() => break,
            run => scan.results.push(run?),
        }
    }
    scan.conclude(&design);
    Ok(scan)
}

fn run(spec: &Spec, method: &ScanMethod, engine: &Engine) -> Result<Run> {
    engine.progress().add(0.0)?;
    let model = Model::build(spec, engine)?;
    Ok(match method {
        ScanMethod::Simulated(options) => Run::Simulated(tv(&model, options, engine)?.into()),
        ScanMethod::Exact(options) => {
            Run::Exact(exact_until(&model, options, SHOWN, engine)?.into())
        }
        ScanMethod::Measured(options) | ScanMethod::MeasuredTauInt(options) => {
            Run::Measured(measure(&model, options, engine)?.into())
        }
    })
}

impl Scan {
    /// Drops what was never run, finds the windows, fits the laws and gathers the warnings.
    fn conclude(&mut self, design: &Design) {
        let done = self.results.len();
        self.values.truncate(done);
        self.sizes.truncate(done);
        self.units.truncate(done);
        self.windows = self.results.iter().map(Run::window).collect();
        self.times = (0..done).map(|run| Some(self.time(run)?.value)).collect();
        self.time_errors = (0..done).map(|run| self.time(run)?.error).collect();

        let combinations = design.combinations();
        let keys_at = |run: usize| {
            design.factors.iter().map(|factor| factor.name.clone()).zip(combinations[run].clone())
        };
        let label = |run: usize| {
            keys_at(run)
                .map(|(key, value)| format!("{key} = {value}"))
                .collect::<Vec<_>>()
                .join(", ")
        };
        self.warnings = caveats::each_once(&self.results, label);
        if done < combinations.len() {
            let message = format!("the scan was stopped before it finished {}", label(done));
            self.warnings.push(Warning::new(WarningCode::Interrupted, message));
        }

        let others = design.factors.len() - 1;
        let length = design.factors[others].values.len();
        // One sample of disorder at one size has nothing to do with the same seed's at another.
        let has_seeds =
            design.factors.iter().any(|it| it.name == DISORDER_KEY && it.values.len() > 1);
        for first in (0..done).step_by(length) {
            let runs = first..done.min(first + length);
            let observations = self.observations(runs.clone(), self.time_unit.is_some());
            let fit = Fit::new(&observations, self.time_unit.clone())
                .filter(|_| self.is_size && !has_seeds);
            self.series.push(Series { at: keys_at(first).take(others).collect(), runs, fit });
        }
        self.warnings.extend(self.poor_fit());
        self.best =
            self.find_best(|key| design.factors.iter().any(|it| it.is_size && it.name == key));
        self.disorder = self.find_disorder();
        if others == 0 {
            self.fit = self.series.pop().and_then(|series| series.fit);
        }
    }
}
