//! A chain's eigenvalues and eigenvectors.

use serde::{Deserialize, Serialize};

use super::exact::{operator_of, transient_warning};
use crate::backend::Engine;
use crate::defaults;
use crate::error::{Error, Result};
use crate::exact::{self, Complex, check_room_for_spectrum, known};
use crate::memory;
use crate::model::Model;
use crate::spec::{Keys, Value};
use crate::tv::FORMAT;
use crate::warning::Warning;

/// Where log π is less, dividing by √π would leave an eigenfunction with little but rounding.
const LEAST_LOG_PI: f64 = -37.0;
/// An eigenvalue with a smaller error is given as it was found.
const SMALL_ERROR: f64 = 1e-12;
/// About the bytes for an entry of an eigenvector, in the result and as a row of text.
const ENTRY_BYTES: f64 = 300.0;

/// The options of [`spectrum`].
#[derive(Clone, Debug)]
pub struct SpectrumOptions {
    /// How many eigenvalues to give, if there are so many.
    pub count: usize,
    /// The indices of the eigenvectors to give. Index 0 is that of the eigenvalue 1.
    pub vectors: Vec<usize>,
}

impl Default for SpectrumOptions {
    fn default() -> Self {
        Self { count: defaults::EIGENVALUES, vectors: Vec::new() }
    }
}

/// The leading part of a chain's spectrum. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spectrum {
    /// The version of the JSON format.
    pub format: u32,
    /// Every key of the model, with the defaults filled in.
    pub model: Keys,
    /// The states of positive weight, and so the number of eigenvalues in all.
    pub states: usize,
    /// Whether the chain is in detailed balance, which makes its eigenvalues real.
    pub reversible: bool,
    /// By decreasing magnitude, with multiplicity.
    pub eigenvalues: Vec<Scalar>,
    /// About the most by which each is off, if any is off by 1e-12 or more; those have only their known
    /// digits. That can happen only to a chain that is not reversible.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub eigenvalue_errors: Vec<f64>,
    /// 1 less the second largest eigenvalue, or magnitude if the chain is not reversible. It has only
    /// the digits that are known, and is 0 if none is.
    pub gap: f64,
    /// About the most by which the gap is off.
    #[serde(default)]
    pub gap_error: f64,
    /// 1 / `gap`, unless that is 0.
    pub relaxation_time: Option<f64>,
    /// The eigenvectors that were asked for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vectors: Vec<Eigenvector>,
    /// The state of each entry of the eigenvectors, as `start` would name it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vector_states: Vec<Value>,
    /// Caveats, each with its cause and remedy.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

/// A real or complex number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Scalar {
    /// A real number.
    Real(f64),
    /// The real and imaginary parts.
    Complex(f64, f64),
}

impl Scalar {
    /// The real and imaginary parts.
    pub fn parts(self) -> (f64, f64) {
        match self {
            Self::Real(real) => (real, 0.0),
            Self::Complex(real, imaginary) => (real, imaginary),
        }
    }

    fn of(number: Complex) -> Self {
        if number.im == 0.0 { Self::Real(number.re) } else { Self::Complex(number.re, number.im) }
    }
}

/// A function f with M f = β f and Σ π |f|² = 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Eigenvector {
    /// The place of β among the eigenvalues.
    pub index: usize,
    /// β.
    pub eigenvalue: Scalar,
    /// f at each state; `None` where π is under 1e-16, too small for it to be known.
    pub function: Vec<Option<Scalar>>,
    /// √π·f at each state, which has length 1 and is accurate everywhere.
    pub scaled: Vec<Scalar>,
}

/// The eigenvalues of a chain whose states can be listed. The start plays no part.
///
/// ```
/// use mixtime::{Engine, Model, Spec, SpectrumOptions};
///
/// let model = Model::new(&Spec::new("path").with("min", 1).with("max", 3).with("weight", 1))?;
/// let result = mixtime::spectrum(&model, &SpectrumOptions::default(), &Engine::new(&Default::default())?)?;
/// assert!((result.gap - 0.5).abs() < 1e-12);
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn spectrum(model: &Model, options: &SpectrumOptions, engine: &Engine) -> Result<Spectrum> {
    if options.count == 0 {
        return Err(Error::input("count", "0 eigenvalues were asked for; 1 or more would do"));
    }
    engine.install(|| {
        engine.progress().begin("listing the states", 0.0);
        let space = model.family.clone().all_states()?;
        let needed = options
            .vectors
            .iter()
            .fold(options.count, |count, index| count.max(index.saturating_add(1)));
        check_room_for_spectrum(space.len(), space.entries_per_state(), needed)?;
        check_room_for_vectors(model, space.len(), options.vectors.len())?;
        let operator = operator_of(&*space, engine)?;
        engine.progress().begin("finding eigenvalues", 0.0);
        let found = exact::spectrum(&operator, needed, &options.vectors);
        engine.progress().add(0.0)?;
        let (found, support, log_pi) = (found?, operator.support(), operator.log_pi());

        let eigenvalue = |index: usize| {
            let value = found.values[index];
            Scalar::of(match found.errors.get(index).filter(|&&error| error >= SMALL_ERROR) {
                Some(&error) => Complex::new(known(value.re, error), known(value.im, error)),
                None => value,
            })
        };
        let mut errors: Vec<f64> = found.errors.iter().copied().take(options.count).collect();
        if errors.iter().all(|&error| error < SMALL_ERROR) {
            errors.clear();
        }
        let vector = |(&index, scaled): (&usize, &Vec<Complex>)| {
            let unscaled = |&state: &usize| {
                (log_pi[state] > LEAST_LOG_PI)
                    .then(|| Scalar::of(scaled[state] * libm::exp(-0.5 * log_pi[state])))
            };
            Eigenvector {
                index,
                eigenvalue: eigenvalue(index),
                function: support.iter().map(unscaled).collect(),
                scaled: support.iter().map(|&state| Scalar::of(scaled[state])).collect(),
            }
        };
        let name = |&state: &usize| space.start_at(state).map_or(state.into(), |start| start.value);
        let gap = known(found.gap.value, found.gap.error);
        let time = found.gap.value.recip();
        let time_error = time * (found.gap.error / found.gap.value);
        let left_out =
            "the eigenvalues and the relaxation time are those of the other states alone";
        let mut warnings = Vec::from_iter(transient_warning(&operator, left_out));
        warnings.extend(model.start.iter().flat_map(|start| model.family.caveats(start)));
        warnings.extend(engine.progress().take_warnings());
        Ok(Spectrum {
            format: FORMAT,
            model: model.keys().clone(),
            states: support.len(),
            reversible: operator.is_reversible(),
            eigenvalues: (0..found.values.len().min(options.count)).map(eigenvalue).collect(),
            eigenvalue_errors: errors,
            gap,
            gap_error: found.gap.error,
            relaxation_time: Some(known(time, time_error)).filter(|&time| gap > 0.0 && time > 0.0),
            vectors: options.vectors.iter().zip(&found.vectors).map(vector).collect(),
            vector_states: support
                .iter()
                .filter(|_| !options.vectors.is_empty())
                .map(name)
                .collect(),
            warnings,
        })
    })
}

/// Refuses eigenvectors that would not fit in memory, together with the names of their `states`.
fn check_room_for_vectors(model: &Model, states: usize, vectors: usize) -> Result<()> {
    if vectors == 0 {
        return Ok(());
    }
    let name = model.family.state_shape().iter().product::<usize>() * size_of::<Value>();
    let bytes = states as f64 * (name as f64 + vectors as f64 * ENTRY_BYTES);
    memory::check("vectors", bytes, "ask for fewer, or none")
}
