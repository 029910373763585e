//! What a scan varies, and the model at each combination of values.

use std::path::PathBuf;
use std::str::FromStr;

use crate::error::{Error, Result};
use crate::spec::{Spec, Value};

pub use crate::spec::check_commas;

/// The most runs in a scan.
const MAX_RUNS: usize = 1000;
/// The keys that set how many states there are, or how far apart they lie.
const SIZE_KEYS: [&str; 12] =
    ["size", "n", "min", "max", "dim", "radius", "box", "a", "mesh", "delta", "rows", "columns"];

/// A key or parameter, and the values to give it. It parses from `n=13,26,52`, and from `n=1..20`,
/// which includes both ends.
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
        let (key, list) =
            text.split_once('=').filter(|(key, _)| !key.trim().is_empty()).ok_or_else(|| {
                Error::input(
                    "vary",
                    format!("`{}` is not KEY=V1,V2,…, such as n=13,26,52", Value::from(text)),
                )
            })?;
        check_commas("vary", list)?;
        let mut values = Vec::new();
        for item in Value::from(list).items().iter() {
            let text = item.as_text().unwrap_or_default();
            match text.parse::<f64>() {
                Ok(number) if number.is_finite() => values.push(number.into()),
                _ => values.extend(range(text)?.unwrap_or_else(|| vec![item.clone()])),
            }
        }
        Ok(Self { key: key.trim().into(), values })
    }
}

/// The whole numbers of `first..last`, if the text has that form.
fn range(text: &str) -> Result<Option<Vec<Value>>> {
    let ends =
        text.split_once("..").map(|(first, last)| (first.parse::<i64>(), last.parse::<i64>()));
    let Some((Ok(first), Ok(last))) = ends else { return Ok(None) };
    if first > last || last.abs_diff(first) >= MAX_RUNS as u64 {
        let problem = format!("`{text}` is not a rising range of at most {MAX_RUNS} values");
        return Err(Error::input("vary", problem));
    }
    Ok(Some((first..=last).map(Value::from).collect()))
}

impl Vary {
    /// The existing files that its values name.
    pub fn files(&self) -> Vec<PathBuf> {
        let files = |value: &Value| Spec::default().with(&self.key, value.clone()).files();
        self.values.iter().flat_map(files).collect()
    }
}

/// One of the things that vary, settled as a key or as a parameter.
pub struct Factor {
    pub name: String,
    pub values: Vec<Value>,
    /// Whether it is a size, or a parameter that a size is made from.
    pub is_size: bool,
    is_param: bool,
}

/// Every combination of the factors' values.
pub struct Design {
    spec: Spec,
    /// The last is the one that a law is fitted against: a size, if there is one.
    pub factors: Vec<Factor>,
}

impl Design {
    pub fn new(spec: &Spec, varied: &[&Vary]) -> Result<Self> {
        let runs: f64 = varied.iter().map(|vary| vary.values.len() as f64).product();
        if !(1.0..=MAX_RUNS as f64).contains(&runs) {
            let problem = format!("that is {runs} runs; 1 to {MAX_RUNS} would do");
            return Err(Error::input("vary", problem));
        }
        // A parameter may appear only in the values of a key that varies too.
        let mut whole = spec.clone();
        for vary in varied.iter().filter(|vary| spec.key_named(&vary.key).is_some()) {
            whole = whole.with(&vary.key, vary.values.clone());
        }
        let mut factors: Vec<Factor> = Vec::new();
        for vary in varied {
            let factor = Factor::new(&whole, vary)?;
            if factors.iter().any(|other| other.name == factor.name) {
                let problem = format!("`{}` is there twice; give its values in one list", vary.key);
                return Err(Error::input("vary", problem));
            }
            factors.push(factor);
        }
        if let Some(place) = factors.iter().rposition(|factor| factor.is_size) {
            factors[place..].rotate_left(1);
        }
        Ok(Self { spec: spec.clone(), factors })
    }

    /// Each run's value for each factor. The last factor changes fastest.
    pub fn combinations(&self) -> Vec<Vec<Value>> {
        let mut combinations = vec![Vec::new()];
        for factor in &self.factors {
            let extended = |earlier: Vec<Value>| {
                factor
                    .values
                    .iter()
                    .map(move |value| [&earlier, std::slice::from_ref(value)].concat())
            };
            combinations = combinations.into_iter().flat_map(extended).collect();
        }
        combinations
    }

    pub fn spec_at(&self, combination: &[Value]) -> Spec {
        let set = |spec: Spec, (factor, value): (&Factor, &Value)| {
            if factor.is_param {
                spec.with_param(&factor.name, value.clone())
            } else {
                spec.with(&factor.name, value.clone())
            }
        };
        self.factors.iter().zip(combination).fold(self.spec.clone(), set)
    }
}

impl Factor {
    /// A name that is neither a key nor in any formula is taken for a misspelt key, which building
    /// the model will refuse.
    fn new(spec: &Spec, Vary { key: name, values }: &Vary) -> Result<Self> {
        let is_given = spec.param(name).is_some();
        let key = spec.key_named(name).filter(|&key| key == name || !(is_given || spec.uses(name)));
        let is_of_state = name == "r2" || name.trim_end_matches(char::is_numeric) == "x";
        let is_param = key.is_none() && spec.uses(name) && (is_given || !is_of_state);
        if is_given && key.is_none() && !is_param {
            let problem = format!("no formula uses `{name}`, so every run would be the same");
            return Err(Error::input("vary", problem));
        }
        Ok(Self {
            name: key.unwrap_or(name).into(),
            values: values.clone(),
            is_size: key
                .map_or_else(|| spec.uses_in(&SIZE_KEYS, name), |key| SIZE_KEYS.contains(&key)),
            is_param,
        })
    }
}
