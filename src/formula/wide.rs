//! Numbers beyond the range of `f64`, for weights such as `0.5^5000`.

use super::Formula;
use super::evaluate::Arithmetic;
use super::graph::{Binary, Unary};

/// A number whose logarithm is no larger than this in size is a normal `f64`.
const PLAIN_LOG: f64 = 700.0;

impl Formula {
    /// The logarithm of the value at `x`, even where the value would underflow or overflow.
    /// It is −∞ where the value is 0, and NaN where it is negative or NaN.
    pub fn eval_log(&self, x: &[f64]) -> f64 {
        self.evaluate(|index| Wide::Plain(x[index])).log()
    }

    /// The value at `x`, by steps that neither underflow nor overflow.
    pub(super) fn eval_wide(&self, x: &[f64]) -> f64 {
        self.evaluate(|index| Wide::Plain(x[index])).value()
    }
}

/// Plain for as long as it can be, so that `x - 5` is exactly 0 at 5.
#[derive(Clone, Copy)]
enum Wide {
    Plain(f64),
    /// `sign · exp(log)`, finite and not zero.
    Far {
        sign: f64,
        log: f64,
    },
}

impl Wide {
    fn new(sign: f64, log: f64) -> Self {
        let far = log.is_finite() && log.abs() > PLAIN_LOG && !sign.is_nan();
        if far { Self::Far { sign, log } } else { Self::Plain(sign * libm::exp(log)) }
    }

    /// The sign, and the logarithm of the size.
    fn parts(self) -> (f64, f64) {
        match self {
            Self::Plain(value) => ((value + 0.0).signum(), libm::log(value.abs())),
            Self::Far { sign, log } => (sign, log),
        }
    }

    fn value(self) -> f64 {
        match self {
            Self::Plain(value) => value,
            Self::Far { sign, log } => sign * libm::exp(log),
        }
    }

    /// A plain number that is negative, zero, positive or NaN as this one is.
    fn direction(self) -> f64 {
        let (Self::Plain(direction) | Self::Far { sign: direction, .. }) = self;
        direction
    }

    fn log(self) -> f64 {
        if self.direction() < 0.0 { f64::NAN } else { self.parts().1 }
    }

    fn add(a: (f64, f64), b: (f64, f64)) -> Self {
        let (large, small) = if a.1 >= b.1 { (a, b) } else { (b, a) };
        Self::new(large.0, large.1 + libm::log1p(a.0 * b.0 * libm::exp(small.1 - large.1)))
    }
}

impl Arithmetic for Wide {
    fn constant(value: f64) -> Self {
        Self::Plain(value)
    }

    fn unary(op: Unary, &a: &Self) -> Self {
        match (op, a) {
            (Unary::Exp, _) => Self::new(1.0, a.value()),
            (Unary::Log, _) => Self::Plain(a.log()),
            (Unary::Softplus, _) if a.value() < -PLAIN_LOG => Self::new(1.0, a.value()),
            (Unary::Softplus, _) if a.value() > PLAIN_LOG => a,
            (Unary::Sqrt, Self::Far { .. }) => Self::new(1.0, a.log() / 2.0),
            (Unary::Abs, Self::Far { log, .. }) => Self::new(1.0, log),
            (Unary::Sin | Unary::Tanh, Self::Far { log, .. }) if log < 0.0 => a,
            _ => Self::Plain(op.apply(a.value())),
        }
    }

    fn binary(op: Binary, &a: &Self, &b: &Self) -> Self {
        if let (Self::Plain(a), Self::Plain(b)) = (a, b) {
            let value = op.apply(a, b);
            let in_range = match op {
                Binary::Add | Binary::Sub => value.is_finite(),
                Binary::Mul | Binary::Div | Binary::Pow => value.is_normal(),
                _ => true,
            };
            if in_range || !a.is_finite() || !b.is_finite() {
                return Self::Plain(value);
            }
        }
        let ((sign_a, log_a), (sign_b, log_b)) = (a.parts(), b.parts());
        let difference = || Self::add((sign_a, log_a), (-sign_b, log_b));
        match op {
            Binary::Add => Self::add((sign_a, log_a), (sign_b, log_b)),
            Binary::Sub => difference(),
            Binary::Mul => Self::new(sign_a * sign_b, log_a + log_b),
            Binary::Div => Self::new(sign_a * sign_b, log_a - log_b),
            Binary::Pow => Self::new(op.apply(sign_a, b.value()), log_a * b.value()),
            Binary::Min => Self::choose(&Self::binary(Binary::Less, &a, &b), &a, &b),
            Binary::Max => Self::choose(&Self::binary(Binary::Less, &a, &b), &b, &a),
            Binary::Less | Binary::AtMost | Binary::Equal => {
                Self::Plain(op.apply(difference().direction(), 0.0))
            }
        }
    }

    fn choose(condition: &Self, then: &Self, otherwise: &Self) -> Self {
        match condition.direction() {
            0.0 => *otherwise,
            holds if holds.is_nan() => *condition,
            _ => *then,
        }
    }
}
