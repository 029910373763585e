//! Growth laws fitted to mixing times.

use serde::{Deserialize, Serialize};

/// A law that misses the times by more than this, as a root mean square of logarithms, does not fit.
/// The noise of a default simulation is a few hundredths.
const POOR_RESIDUAL: f64 = 0.1;

/// t_mix ≈ `prefactor` · size^`exponent`, by least squares in logarithms.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Fit {
    /// The slope of log t_mix against log size.
    pub exponent: f64,
    /// Its standard error, from the scatter about the line; `None` with only two sizes.
    pub standard_error: Option<f64>,
    /// The least and greatest slope that simulated mixing times within their bounds could give.
    pub exponent_range: Option<[f64; 2]>,
    /// The constant factor.
    pub prefactor: f64,
    /// The root mean square error of the fit, in log t_mix.
    pub residual: f64,
    /// The rival law.
    pub exponential: ExponentialFit,
    /// The formula for the unit that both laws count t_mix in; `None` for steps.
    #[serde(default)]
    pub time_unit: Option<String>,
}

/// t_mix ≈ `prefactor` · exp(`rate` · size).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExponentialFit {
    /// The slope of log t_mix against size.
    pub rate: f64,
    /// Its standard error; `None` with only two sizes.
    pub standard_error: Option<f64>,
    /// The constant factor.
    pub prefactor: f64,
    /// The root mean square error of the fit, in log t_mix.
    pub residual: f64,
}

/// A positive mixing time at a positive size.
pub struct Observation {
    pub size: f64,
    pub time: f64,
    /// For a simulated time, its bounds if it has both.
    pub range: Option<[f64; 2]>,
}

impl Fit {
    /// The fit, if there are two different sizes.
    pub(super) fn new(observations: &[Observation], time_unit: Option<String>) -> Option<Self> {
        let line = |place: fn(f64) -> f64| {
            Line::new(
                &observations
                    .iter()
                    .map(|it| (place(it.size), libm::log(it.time)))
                    .collect::<Vec<_>>(),
            )
        };
        let (power, exponential) = (line(libm::log)?, line(|size| size)?);
        // The slope is linear in each log t_mix, so it is extreme where each is at one end.
        let extreme = |is_greatest: bool| {
            let term = |(it, weight): (&Observation, &f64)| {
                Some(weight * libm::log(it.range?[usize::from((*weight > 0.0) == is_greatest)]))
            };
            observations.iter().zip(&power.weights).map(term).sum::<Option<f64>>()
        };
        Some(Self {
            exponent: power.slope,
            standard_error: power.standard_error,
            exponent_range: extreme(false).zip(extreme(true)).map(Into::into),
            prefactor: power.prefactor,
            residual: power.residual,
            exponential: ExponentialFit {
                rate: exponential.slope,
                standard_error: exponential.standard_error,
                prefactor: exponential.prefactor,
                residual: exponential.residual,
            },
            time_unit,
        })
    }

    /// Whether the exponential law fits clearly better than the power, which two sizes cannot show.
    pub fn is_exponential(&self) -> bool {
        let rival = self.exponential.residual;
        let alone_fits = rival <= POOR_RESIDUAL && self.residual > POOR_RESIDUAL;
        self.standard_error.is_some() && (rival < 0.5 * self.residual || alone_fits)
    }

    /// Whether the law that [`Fit::is_exponential`] chooses is far from the times.
    pub fn is_poor(&self) -> bool {
        self.chosen_residual() > POOR_RESIDUAL
    }

    /// The factor by which the chosen law typically misses a time.
    pub(crate) fn typical_miss(&self) -> f64 {
        libm::exp(self.chosen_residual())
    }

    fn chosen_residual(&self) -> f64 {
        if self.is_exponential() { self.exponential.residual } else { self.residual }
    }
}

/// The least-squares line through some points.
struct Line {
    slope: f64,
    /// The slope is Σ weight · y.
    weights: Vec<f64>,
    standard_error: Option<f64>,
    /// The exponential of the intercept.
    prefactor: f64,
    residual: f64,
}

impl Line {
    fn new(points: &[(f64, f64)]) -> Option<Self> {
        let count = points.len() as f64;
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| points.iter().map(|&(x, y)| term(x, y)).sum::<f64>();
        let (mean_x, mean_y) = (sum(&|x, _| x) / count, sum(&|_, y| y) / count);
        let spread = sum(&|x, _| (x - mean_x).powi(2));
        let slope = sum(&|x, y| (x - mean_x) * (y - mean_y)) / spread;
        let squares = sum(&|x, y| (y - mean_y - slope * (x - mean_x)).powi(2));
        (points.iter().any(|point| point.0 != points[0].0) && slope.is_finite()).then(|| Self {
            slope,
            weights: points.iter().map(|point| (point.0 - mean_x) / spread).collect(),
            standard_error: (count > 2.0).then(|| (squares / (count - 2.0) / spread).sqrt()),
            prefactor: libm::exp(mean_y - slope * mean_x).min(f64::MAX),
            residual: (squares / count).sqrt(),
        })
    }
}
