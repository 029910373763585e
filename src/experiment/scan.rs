//! Curves and mixing times as one key or parameter varies.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::exact::{check_listable, exact_until};
use super::fit::{Fit, Observation};
use super::{Exact, ExactOptions, FORMAT, Tv, TvOptions, tv};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::formula::{Formula, Scope, Variables};
use crate::model::{Keys, Model, Spec, Value};
use crate::warning::{Warning, WarningCode};

const MAX_VALUES: usize = 1000;
/// Exact curves run to this multiple of the mixing time, so that a cutoff shows from both sides.
const SHOWN: u64 = 2;

/// A key or parameter, and the values to give it. It parses from `n=13,26,52`.
#[derive(Clone, Debug, PartialEq)]
pub struct Vary {
    /// A key of the model, or a name that its formulas use.
    pub key: String,
    /// Its values, in the order to run them.
    pub values: Vec<Value>,
}

impl FromStr for Vary {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, values) =
            text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
                Error::input(
                    "vary",
                    format!("`{}` is not KEY=V1,V2,…, such as n=13,26,52", Value::from(text)),
                )
            })?;
        let number = |value: &Value| {
            value.as_text()?.parse().ok().filter(|it: &f64| it.is_finite()).map(Value::Number)
        };
        let values = Value::from(values)
            .items()
            .iter()
            .map(|value| number(value).unwrap_or_else(|| value.clone()))
            .collect();
        Ok(Self { key: key.trim().into(), values })
    }
}

/// How each curve of a scan is found.
#[derive(Clone, Debug)]
pub enum ScanMethod {
    /// By [`tv`].
    Simulated(TvOptions),
    /// By [`exact`](super::exact()).
    Exact(ExactOptions),
}

/// The options of [`scan`].
#[derive(Clone, Debug)]
pub struct ScanOptions {
    /// What varies.
    pub vary: Vary,
    /// How each curve is found.
    pub method: ScanMethod,
    /// A formula in the key, the model's numeric keys and its parameters: the steps in a unit of time.
    pub time_unit: Option<String>,
}

/// One result for each value of a key. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Scan {
    /// The version of the JSON format.
    pub format: u32,
    /// The key or parameter that varied.
    pub key: String,
    /// Its values; only those that were run, if the scan was interrupted.
    pub values: Vec<Value>,
    /// Each value as a number, if it is one. A lattice's `size` counts as its number of sites.
    pub sizes: Vec<Option<f64>>,
    /// The formula for the unit of time.
    pub time_unit: Option<String>,
    /// The steps in that unit at each value, or 1.
    pub units: Vec<f64>,
    /// The result at each value.
    pub results: Vec<Run>,
    /// The growth law, if two or more positive sizes have a positive mixing time.
    pub fit: Option<Fit>,
    /// The caveats of all the results, each with its value.
    pub warnings: Vec<Warning>,
}

/// One result of a scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Run {
    /// From [`tv`].
    Simulated(Box<Tv>),
    /// From [`exact`](super::exact()).
    Exact(Box<Exact>),
}

impl Run {
    /// The true or estimated mixing time, if there is one.
    pub fn mixing_time(&self) -> Option<u64> {
        match self {
            Self::Simulated(result) => result.mixing_time.estimate,
            Self::Exact(result) => result.mixing_time.exact,
        }
    }

    /// The bounds on a simulated mixing time, if it has both.
    pub fn mixing_range(&self) -> Option<[u64; 2]> {
        let Self::Simulated(result) = self else { return None };
        Some([result.mixing_time.lower, result.mixing_time.upper?])
    }

    fn warnings(&self) -> &[Warning] {
        match self {
            Self::Simulated(result) => &result.warnings,
            Self::Exact(result) => &result.warnings,
        }
    }
}

/// Runs a model at each value of one key or parameter, and fits a law to the mixing times.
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
    let Vary { key, values } = &options.vary;
    if !(1..=MAX_VALUES).contains(&values.len()) {
        return Err(Error::input(
            "vary",
            format!("it has {} values; 1 to {MAX_VALUES} would do", values.len()),
        ));
    }
    let is_param = spec.takes_as_param(key);
    let model_at = |value: &Value| {
        let (spec, value) = (spec.clone(), value.clone());
        Model::new(&if is_param { spec.with_param(key, value) } else { spec.with(key, value) })
    };
    let mut scan = Scan {
        format: FORMAT,
        key: key.clone(),
        values: values.clone(),
        sizes: Vec::new(),
        time_unit: options.time_unit.clone(),
        units: Vec::new(),
        results: Vec::new(),
        fit: None,
        warnings: Vec::new(),
    };
    // Every model is checked before any is run, but only one is held at a time.
    for value in values {
        let model = model_at(value)?;
        let constants = constants(model.keys());
        scan.sizes.push(value.as_number().or(constants.get(key).copied()));
        scan.units
            .push(options.time_unit.as_ref().map_or(Ok(1.0), |formula| unit(formula, &constants))?);
        if matches!(options.method, ScanMethod::Exact(_)) {
            check_listable(&model)?;
        }
        engine.progress().add(0.0)?;
    }
    for value in values {
        let model = model_at(value)?;
        let run = match &options.method {
            ScanMethod::Simulated(options) => {
                tv(&model, options, engine).map(|it| Run::Simulated(it.into()))
            }
            ScanMethod::Exact(options) => {
                exact_until(&model, options, SHOWN, engine).map(|it| Run::Exact(it.into()))
            }
        };
        if matches!(run, Err(Error::Interrupted)) && !scan.results.is_empty() {
            scan.warnings.push(Warning::new(
                WarningCode::Interrupted,
                format!("the scan was stopped before it finished {key} = {value}"),
            ));
            break;
        }
        let run = run?;
        let named = |warning: &Warning| {
            Warning::new(warning.code, format!("at {key} = {value}, {}", warning.message))
        };
        scan.warnings.extend(run.warnings().iter().map(named));
        scan.results.push(run);
    }
    let done = scan.results.len();
    scan.values.truncate(done);
    scan.sizes.truncate(done);
    scan.units.truncate(done);
    scan.fit = Fit::new(&scan.observations());
    Ok(scan)
}

impl Scan {
    /// The mixing times that a law can be fitted to.
    pub(crate) fn observations(&self) -> Vec<Observation> {
        let observe = |(size, run): (&Option<f64>, &Run)| {
            Some(Observation {
                size: size.filter(|&size| size > 0.0)?,
                time: run.mixing_time().filter(|&time| time > 0)? as f64,
                range: run
                    .mixing_range()
                    .filter(|range| range[0] > 0)
                    .map(|range| range.map(|steps| steps as f64)),
            })
        };
        self.sizes.iter().zip(&self.results).filter_map(observe).collect()
    }
}

/// A model's numeric keys and parameters, and as `size` its number of sites.
fn constants(keys: &Keys) -> BTreeMap<String, f64> {
    let params =
        if let Some(Value::Table(params)) = keys.get("params") { Some(params) } else { None };
    let constant = |(name, value): (&String, &Value)| {
        let number = if name == "size" {
            value.items().iter().map(Value::as_number).product()
        } else {
            value.as_number()
        };
        Some((name.clone(), number?))
    };
    keys.iter().chain(params.into_iter().flatten()).filter_map(constant).collect()
}

fn unit(formula: &str, constants: &BTreeMap<String, f64>) -> Result<f64> {
    let scope = Scope { constants, variables: Variables::None, data: None };
    match Formula::parse("time-unit", formula, &scope)?.eval(&[]) {
        steps if steps.is_normal() && steps > 0.0 => Ok(steps),
        steps => Err(Error::input(
            "time-unit",
            format!("it is {steps} at one of the values; a positive number of steps would do"),
        )),
    }
}
