//! Interval arithmetic.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Formula;
use super::evaluate::Arithmetic;
use super::graph::{Binary, Unary};

/// Where `lgamma` is least on the positive numbers, and a value just under that least one.
const LGAMMA_MINIMUM: (f64, f64) = (1.461_632_144_968_362, -0.121_486_290_535_85);

impl Formula {
    /// An interval that holds every value on the box `bounds`, or `None` if one may be NaN.
    pub fn range(&self, bounds: &[(f64, f64)]) -> Option<(f64, f64)> {
        let range = self.evaluate(|index| Interval::hull([bounds[index].0, bounds[index].1]));
        (!range.nan).then_some((range.low, range.high))
    }
}

/// The numbers from `low` to `high`, which may be infinite, and perhaps NaN.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: f64,
    pub high: f64,
    pub nan: bool,
}

impl Interval {
    const REALS: Self = Self { low: f64::NEG_INFINITY, high: f64::INFINITY, nan: false };
    const ANYTHING: Self = Self { nan: true, ..Self::REALS };

    /// The least interval that holds all of `values`.
    pub fn hull(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { low: f64::INFINITY, high: f64::NEG_INFINITY, nan: false };
        let hull = values.into_iter().fold(empty, |hull, value| Self {
            low: hull.low.min(value),
            high: hull.high.max(value),
            nan: hull.nan || value.is_nan(),
        });
        hull.or_nan(false)
    }

    /// The largest absolute value.
    pub fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// Whether `value` is in the interval.
    pub fn contains(self, value: f64) -> bool {
        self.low <= value && value <= self.high
    }

    fn or_nan(self, nan: bool) -> Self {
        if self.nan || nan { Self::ANYTHING } else { self }
    }

    /// The range of a sine wave that is 1 at `crest`.
    fn wave(self, op: Unary, crest: f64) -> Self {
        let slack = 1e-14 * self.size();
        let reaches = |phase: f64| {
            phase + TAU * ((self.low - slack - phase) / TAU).ceil() <= self.high + slack
        };
        let extremes =
            [(crest, 1.0), (crest + PI, -1.0)].into_iter().filter(|&(phase, _)| reaches(phase));
        Self::hull(
            extremes.map(|(_, value)| value).chain([op.apply(self.low), op.apply(self.high)]),
        )
    }
}

impl Arithmetic for Interval {
    fn constant(value: f64) -> Self {
        Self::hull([value])
    }

    fn unary(op: Unary, a: &Self) -> Self {
        let ends_and = |extreme: Option<f64>| {
            Self::hull([op.apply(a.low), op.apply(a.high)].into_iter().chain(extreme))
        };
        let range = match op {
            Unary::Abs => ends_and(a.contains(0.0).then_some(0.0)),
            Unary::Sin => a.wave(op, FRAC_PI_2),
            Unary::Cos => a.wave(op, 0.0),
            Unary::Lgamma if a.low < 0.0 => Self::REALS,
            Unary::Lgamma => ends_and(a.contains(LGAMMA_MINIMUM.0).then_some(LGAMMA_MINIMUM.1)),
            // An end of 0 may be a positive number that has underflowed.
            Unary::Log => ends_and((a.high == 0.0).then(|| op.apply(f64::MIN_POSITIVE))),
            Unary::Exp | Unary::Sqrt | Unary::Tanh | Unary::Softplus => ends_and(None),
        };
        range.or_nan(a.nan)
    }

    fn binary(op: Binary, a: &Self, b: &Self) -> Self {
        let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)]
            .map(|(a, b)| op.apply(a, b));
        let hull = Self::hull(corners);
        let zero_times_infinity = |a: &Self, b: &Self| a.contains(0.0) && b.size().is_infinite();
        let whole_exponent = b.low == b.high && b.low.fract() == 0.0;
        let range = match op {
            Binary::Mul => hull.or_nan(zero_times_infinity(a, b) || zero_times_infinity(b, a)),
            Binary::Div if b.contains(0.0) => Self::REALS.or_nan(a.contains(0.0) || hull.nan),
            Binary::Pow if a.low < 0.0 && !whole_exponent => Self::ANYTHING,
            Binary::Pow if a.contains(0.0) && b.low < 0.0 => Self::REALS,
            Binary::Pow if a.contains(0.0) => {
                Self::hull(corners.into_iter().chain([op.apply(0.0, b.high)]))
            }
            Binary::Equal if a.low <= b.high && b.low <= a.high => Self::hull([hull.low, 1.0]),
            _ => hull,
        };
        range.or_nan(a.nan || b.nan)
    }

    fn choose(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        let range = if !condition.contains(0.0) {
            *then
        } else if condition.size() == 0.0 {
            *otherwise
        } else {
            Self::hull([then.low, then.high, otherwise.low, otherwise.high])
                .or_nan(then.nan || otherwise.nan)
        };
        range.or_nan(condition.nan)
    }
}
