//! A chain's eigenvalues and eigenvectors.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::exact::{operator_of, transient_warning};
use crate::backend::Engine;
use crate::defaults;
use crate::error::{Error, Result};
use crate::exact::{self, Complex, check_room_for_spectrum, known};
use crate::memory;
use crate::model::Model;
use crate::model::classes::Classes;
use crate::model::family::Space;
use crate::spec::{Keys, Value};
use crate::tv::FORMAT;
use crate::warning::{Warning, WarningCode};

/// Where log π is less, dividing by √π would leave an eigenfunction with little but rounding.
const LEAST_LOG_PI: f64 = -37.0;
/// An eigenvalue with a smaller error is given as it was found.
const SMALL_ERROR: f64 = 1e-12;
/// About the bytes for an entry of an eigenvector, in the result and as a row of text.
const ENTRY_BYTES: f64 = 300.0;
/// The same for an eigenvalue with its partition.
const LABEL_BYTES: f64 = 1500.0;
const LUMPABLE: &str = "this chain has no classes to lump by. `hypercube` has; so have `matchings`, and \
    `mallows` under random swaps with theta = 1 or the cayley or hamming metric, for n up to 64";

/// The options of [`spectrum`].
#[derive(Clone, Debug)]
pub struct SpectrumOptions {
    /// How many eigenvalues to give, if there are so many.
    pub count: usize,
    /// The indices of the eigenvectors to give. Index 0 is that of the eigenvalue 1.
    pub vectors: Vec<usize>,
    /// Whether to take the chain on classes even if the states can be listed.
    pub lumped: bool,
}

impl Default for SpectrumOptions {
    fn default() -> Self {
        Self { count: defaults::EIGENVALUES, vectors: Vec::new(), lumped: false }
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
    /// The states of positive weight, and so the number of eigenvalues in all; or the classes, if there
    /// is a `lumping`.
    pub states: usize,
    /// If the eigenvalues are those of the chain on classes, how they stand to those of the whole chain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lumping: Option<Lumping>,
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
    /// The state of each entry of the eigenvectors, as `start` would name it; or its class.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vector_states: Vec<Value>,
    /// Caveats, each with its cause and remedy.
    #[serde(default)]
    pub warnings: Vec<Warning>,
}

/// Classes of states on which a chain is again a Markov chain. Each eigenvalue of that chain is one of
/// the whole chain, and they are all that have an eigenfunction which is constant on classes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lumping {
    /// What the states of a class share, such as `cycle type`.
    pub by: String,
    /// Whether the whole chain is known to have no other eigenvalue. If not, its gap may be smaller.
    pub complete: bool,
    /// The partition or the degree that each eigenvalue belongs to, if they have a closed form.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Value>,
    /// If `complete`, how many eigenvalues of the whole chain each stands for; `None` past 1e308.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub multiplicities: Vec<Option<f64>>,
}

impl Lumping {
    /// `indices` are those of the eigenvalues that are given, if they have a closed form.
    fn new(classes: &dyn Classes, indices: &[usize]) -> Self {
        let multiplicities = indices.iter().filter_map(|&index| classes.multiplicity(index));
        Self {
            by: classes.kind().into(),
            complete: classes.multiplicity(0).is_some(),
            labels: indices.iter().map(|&index| classes.name(index)).collect(),
            multiplicities: multiplicities.map(|it| it.is_finite().then_some(it)).collect(),
        }
    }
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

/// The eigenvalues of a chain whose states can be listed or lumped. The start plays no part.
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
        let family = &model.family;
        let mut result = if options.lumped {
            let classes =
                family.clone().classes().ok_or_else(|| Error::input("lumped", LUMPABLE))?;
            on_classes(model, classes, options, engine)?
        } else {
            match (family.clone().all_states(), family.clone().classes()) {
                (Err(Error::Input { .. }), Some(classes)) => {
                    on_classes(model, classes, options, engine)?
                }
                (states, _) => {
                    let states = states?;
                    let name = |state| states.start_at(state).map_or(state.into(), |it| it.value);
                    solved(model, &*states, &name, options, engine)?
                }
            }
        };
        result.warnings.extend(model.start.iter().flat_map(|start| family.mixing_caveats(start)));
        result.warnings.extend(engine.progress().take_warnings());
        Ok(result)
    })
}

/// The spectrum of the chain on classes, in closed form where there is one.
fn on_classes(
    model: &Model,
    classes: Arc<dyn Classes>,
    options: &SpectrumOptions,
    engine: &Engine,
) -> Result<Spectrum> {
    let labels = options.count.min(classes.len()) as f64;
    memory::check("count", labels * LABEL_BYTES, "ask for fewer")?;
    let decays: Option<Vec<f64>> =
        (0..classes.len()).into_par_iter().map(|it| classes.decay(it)).collect();
    engine.progress().add(0.0)?;
    let (found, indices) = decays.map(|it| exact::Spectrum::of_decays(&it, options.count)).unzip();
    let mut result = match found.filter(|_| options.vectors.is_empty()) {
        Some(found) => Spectrum::new(model, classes.len(), &found, options.count),
        None => solved(model, &*classes, &|class| classes.name(class), options, engine)?,
    };
    let lumping = Lumping::new(&*classes, &indices.unwrap_or_default());
    if !lumping.complete && !options.lumped {
        let message = format!(
            "the states are too many to list, so these are the eigenvalues of the chain on {}s; the whole chain may have others, and a smaller gap",
            lumping.by
        );
        result.warnings.push(Warning::new(WarningCode::Lumped, message));
    }
    result.lumping = Some(lumping);
    Ok(result)
}

/// The spectrum of the operator on `space`, whose states have these names.
fn solved(
    model: &Model,
    space: &dyn Space,
    name: &dyn Fn(usize) -> Value,
    options: &SpectrumOptions,
    engine: &Engine,
) -> Result<Spectrum> {
    let needed = options
        .vectors
        .iter()
        .fold(options.count, |count, index| count.max(index.saturating_add(1)));
    check_room_for_spectrum(space.len(), space.entries_per_state(), needed)?;
    check_room_for_vectors(model, space.len(), options.vectors.len())?;
    let operator = operator_of(space, engine)?;
    engine.progress().begin("finding eigenvalues", 0.0);
    let found = exact::spectrum(&operator, needed, &options.vectors);
    engine.progress().add(0.0)?;
    let (found, support, log_pi) = (found?, operator.support(), operator.log_pi());

    let vector = |(&index, scaled): (&usize, &Vec<Complex>)| {
        let unscaled = |&state: &usize| {
            (log_pi[state] > LEAST_LOG_PI)
                .then(|| Scalar::of(scaled[state] * libm::exp(-0.5 * log_pi[state])))
        };
        Eigenvector {
            index,
            eigenvalue: eigenvalue(&found, index),
            function: support.iter().map(unscaled).collect(),
            scaled: support.iter().map(|&state| Scalar::of(scaled[state])).collect(),
        }
    };
    let named = support.iter().filter(|_| !options.vectors.is_empty());
    let left_out = "the eigenvalues and the relaxation time are those of the other states alone";
    Ok(Spectrum {
        reversible: operator.is_reversible(),
        vectors: options.vectors.iter().zip(&found.vectors).map(vector).collect(),
        vector_states: named.map(|&state| name(state)).collect(),
        warnings: Vec::from_iter(transient_warning(&operator, left_out)),
        ..Spectrum::new(model, support.len(), &found, options.count)
    })
}

impl Spectrum {
    /// The first `count` eigenvalues and the gap of a reversible chain, with their known digits.
    fn new(model: &Model, states: usize, found: &exact::Spectrum, count: usize) -> Self {
        let mut errors: Vec<f64> = found.errors.iter().copied().take(count).collect();
        if errors.iter().all(|&error| error < SMALL_ERROR) {
            errors.clear();
        }
        let gap = known(found.gap.value, found.gap.error);
        let time = found.gap.value.recip();
        let time_error = time * (found.gap.error / found.gap.value);
        Self {
            format: FORMAT,
            model: model.keys().clone(),
            states,
            lumping: None,
            reversible: true,
            eigenvalues: (0..found.values.len().min(count))
                .map(|it| eigenvalue(found, it))
                .collect(),
            eigenvalue_errors: errors,
            gap,
            gap_error: found.gap.error,
            relaxation_time: Some(known(time, time_error)).filter(|&time| gap > 0.0 && time > 0.0),
            vectors: Vec::new(),
            vector_states: Vec::new(),
            warnings: Vec::new(),
        }
    }
}

/// One eigenvalue, with its known digits.
fn eigenvalue(found: &exact::Spectrum, index: usize) -> Scalar {
    let value = found.values[index];
    Scalar::of(match found.errors.get(index).filter(|&&error| error >= SMALL_ERROR) {
        Some(&error) => Complex::new(known(value.re, error), known(value.im, error)),
        None => value,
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
