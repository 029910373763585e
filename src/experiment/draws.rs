//! The estimators, applied to chains from any other sampler.

use ndarray::{ArrayView2, ArrayView3, ArrayViewD, Axis, Ix3};
use rayon::prelude::*;

use super::plan::groups_can_agree;
use super::{FORMAT, ReferenceKind, StartChoice, Tv, check_probability};
use crate::backend::{BackendInfo, BackendKind, Engine, Progress};
use crate::error::{Error, Result};
use crate::estimate::{self, Gap, Law, Point, compare_one_way, disagreement};
use crate::warning::{Warning, WarningCode};

const BINS: usize = 64;
/// Longer runs are looked at on the usual geometric grid.
const ALL_STEPS: usize = 200;

/// The options of [`tv_from_draws`].
#[derive(Clone, Debug)]
pub struct DrawsOptions {
    /// The distance that counts as mixed.
    pub epsilon: f64,
    /// The least chance that all the lower bounds hold at once.
    pub confidence: f64,
}

impl Default for DrawsOptions {
    fn default() -> Self {
        Self { epsilon: 0.25, confidence: 0.95 }
    }
}

/// Bounds the distance from below, from `draws` of shape chains × steps × statistics (or chains ×
/// steps) by another sampler. The chains must be independent and start from one law.
///
/// `reference` has independent draws from the target, as draws × statistics, and is taken on trust.
/// Without it each step is compared with the last. Draws alone never give an upper bound.
pub fn tv_from_draws(
    draws: ArrayViewD<f64>,
    reference: Option<ArrayViewD<f64>>,
    options: &DrawsOptions,
) -> Result<Tv> {
    analyse(draws, reference, options, &Progress::default())
}

/// [`tv_from_draws`] on an engine's threads, so that its [`Progress`] can watch and cancel the work.
pub fn tv_from_draws_on(
    draws: ArrayViewD<f64>,
    reference: Option<ArrayViewD<f64>>,
    options: &DrawsOptions,
    engine: &Engine,
) -> Result<Tv> {
    engine.install(|| analyse(draws, reference, options, engine.progress()))
}

fn analyse(
    draws: ArrayViewD<f64>,
    reference: Option<ArrayViewD<f64>>,
    options: &DrawsOptions,
    progress: &Progress,
) -> Result<Tv> {
    progress.begin("comparing the draws", 0.0);
    let DrawsOptions { epsilon, confidence } = *options;
    check_probability("epsilon", epsilon)?;
    check_probability("confidence", confidence)?;
    let draws: ArrayView3<f64> = checked::<Ix3>("draws", draws, "chains × steps × statistics")?;
    let (chains, steps, statistics) = draws.dim();
    let given: Option<ArrayView2<f64>> = reference
        .map(|reference| checked("reference", reference, "draws × statistics"))
        .transpose()?;
    if let Some(given) = given.filter(|given| given.ncols() != statistics) {
        return Err(Error::input(
            "reference",
            format!("it has {} statistics, and the draws have {statistics}", given.ncols()),
        ));
    }
    let last = draws.index_axis(Axis(1), steps - 1);
    let target = given.unwrap_or(last);
    let checkpoints = if steps <= ALL_STEPS {
        (0..steps as u64).collect()
    } else {
        super::steps::geometric(steps as u64 - 1)
    };
    let alpha = (1.0 - confidence) / checkpoints.len() as f64;

    // Each half of the target gives the bins in which that half of the chains chooses a set.
    let binnings = [0, 1].map(|half| Binning::new(target, half));
    let spans: Vec<_> =
        (0..statistics).map(|statistic| statistic * BINS..(statistic + 1) * BINS).collect();
    let point = |&step: &u64| {
        let now = draws.index_axis(Axis(1), step as usize);
        let one_way = |half: usize| {
            let ([even, odd], binning) = (binnings[half].count(now), &binnings[half]);
            compare_one_way(
                [&even, &odd],
                Law::Sampled(binning.target()),
                &spans,
                half,
                alpha / 2.0,
            )
        };
        let Gap { estimate, lower } = Gap::mean([one_way(0), one_way(1)]);
        let (mean, sd) = (
            now.column(0).sum() / chains as f64,
            now.column(0).std(f64::from(u8::from(chains > 1))),
        );
        Point {
            step,
            estimate,
            lower: if given.is_some() { lower } else { lower / 2.0 },
            upper: None,
            exact: None,
            lagged: None,
            mean,
            sd,
        }
    };
    let mut curve: Vec<_> = checkpoints.par_iter().map(point).collect();
    estimate::close(&mut curve);

    let verdict = estimate::verdict(&curve, epsilon, || {
        let [even, odd] = binnings[0].count(last);
        Ok::<_, Error>(
            given.is_some()
                && disagreement([&even, &odd], binnings[0].target(), &spans, 1.0 - confidence)
                    <= epsilon,
        )
    })?;
    let mut warnings = vec![Warning::new(
        WarningCode::NoCertificate,
        if given.is_some() {
            "draws give no upper bound, and the reference is taken on trust"
        } else {
            "without a `reference` the draws are compared with their own last step, which cannot show that they have mixed"
        },
    )];
    if !groups_can_agree([chains as u64, target.nrows() as u64], epsilon, confidence) {
        warnings.push(Warning::new(WarningCode::TooFewChains, format!("{chains} chains and {} reference draws say little; run hundreds or more, however short", target.nrows())));
    }
    let watched: Vec<_> =
        (1..=statistics).map(|statistic| format!("statistic {statistic}")).collect();
    Ok(Tv {
        format: FORMAT,
        model: [
            ("model", "draws".into()),
            ("shape", [chains, steps, statistics].into()),
            ("start", "their first step".into()),
        ]
        .map(|(key, value)| (key.into(), value))
        .into(),
        start_choice: StartChoice::Given,
        backend: BackendInfo { kind: BackendKind::Cpu, name: "another sampler".into() },
        chains: chains as u64,
        seed: 0,
        confidence,
        statistic: watched[0].clone(),
        watched,
        resolves_state: false,
        reference: if given.is_some() { ReferenceKind::Certified } else { ReferenceKind::LateRun },
        upper_method: None,
        acceptance: None,
        steps_per_sweep: None,
        mixing_time: estimate::mixing_time(&curve, epsilon, verdict),
        curve,
        verdict,
        histograms: Default::default(),
        warnings,
    })
}

/// An array of finite numbers, with its last axis added if it has only one statistic.
fn checked<'a, D: ndarray::Dimension>(
    name: &str,
    mut array: ArrayViewD<'a, f64>,
    axes: &str,
) -> Result<ndarray::ArrayView<'a, f64, D>> {
    let wrong_shape = Error::input(
        name,
        format!("it has the shape {:?}, and should be {axes}, none of them 0", array.shape()),
    );
    if let Some((index, value)) = array.indexed_iter().find(|(_, value)| !value.is_finite()) {
        return Err(Error::input(
            name,
            format!("it has {value} at {:?}", ndarray::Dimension::slice(&index)),
        ));
    }
    if D::NDIM == Some(array.ndim() + 1) {
        array.insert_axis_inplace(Axis(array.ndim()));
    }
    array.into_dimensionality().ok().filter(|array| !array.is_empty()).ok_or(wrong_shape)
}

/// Bins at the quantiles of one half of the target, and the whole target's counts in them.
struct Binning {
    edges: Vec<Vec<f64>>,
    target: [Vec<u64>; 2],
}

impl Binning {
    fn new(target: ArrayView2<f64>, half: usize) -> Self {
        let edges = |column: ndarray::ArrayView1<f64>| {
            let mut values: Vec<_> = column.iter().copied().skip(half).step_by(2).collect();
            values.sort_unstable_by(f64::total_cmp);
            // An edge on each side of a quantile gives an atom a bin of its own.
            let quantiles = (0..BINS / 2 - 1).filter_map(|edge| {
                values.get(edge * values.len().saturating_sub(1) / (BINS / 2 - 2))
            });
            let mut edges: Vec<_> = quantiles.flat_map(|&value| [value, value.next_up()]).collect();
            edges.sort_unstable_by(f64::total_cmp);
            edges.dedup();
            edges
        };
        let mut binning = Self {
            edges: target.columns().into_iter().map(edges).collect(),
            target: Default::default(),
        };
        binning.target = binning.count(target);
        binning
    }

    fn target(&self) -> [&[u64]; 2] {
        [&self.target[0], &self.target[1]]
    }

    fn count(&self, rows: ArrayView2<f64>) -> [Vec<u64>; 2] {
        let mut halves = [vec![0; BINS * self.edges.len()], vec![0; BINS * self.edges.len()]];
        for ((row, statistic), value) in rows.indexed_iter() {
            halves[row % 2]
                [statistic * BINS + self.edges[statistic].partition_point(|edge| edge <= value)] +=
                1;
        }
        halves
    }
}
