//! Affine combinations of `f32` values, with `f64` coefficients that may change from row to row.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::code::Factor;
use crate::formula::graph::{Binary, Id};

/// A number that does not depend on the point, and so is worked out on the host.
#[derive(Clone)]
pub enum Known {
    Fixed(f64),
    PerRow(Rc<[f64]>),
}

impl Default for Known {
    fn default() -> Self {
        Self::Fixed(0.0)
    }
}

impl Known {
    /// The value in one row.
    pub fn at(&self, row: usize) -> f64 {
        match self {
            Self::Fixed(value) => *value,
            Self::PerRow(values) => values[row],
        }
    }

    /// Whether the value in every row passes `test`.
    pub fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        match self {
            Self::Fixed(value) => test(*value),
            Self::PerRow(values) => values.iter().all(|&value| test(value)),
        }
    }

    /// `f` of the operands, row by row.
    pub fn combine<const N: usize>(operands: [&Self; N], f: impl Fn([f64; N]) -> f64) -> Self {
        let at = |row| f(operands.map(|operand| operand.at(row)));
        let rows = operands
            .iter()
            .find_map(|known| if let Self::PerRow(all) = known { Some(all.len()) } else { None });
        rows.map_or_else(|| Self::Fixed(at(0)), |rows| Self::PerRow((0..rows).map(at).collect()))
    }

    /// `f` of this number.
    pub fn map(&self, f: impl Fn(f64) -> f64) -> Self {
        Self::combine([self], |[a]| f(a))
    }

    /// `self op other`.
    pub fn apply(&self, op: Binary, other: &Self) -> Self {
        Self::combine([self, other], |[a, b]| op.apply(a, b))
    }

    /// The sum over `rows` rows.
    pub fn total(&self, rows: usize) -> Self {
        Self::Fixed((0..rows).map(|row| self.at(row)).sum())
    }
}

/// `constant + Σ coefficient · factor`.
#[derive(Clone, Default)]
pub struct Form {
    pub constant: Known,
    pub terms: BTreeMap<Factor, Known>,
}

impl From<Known> for Form {
    fn from(constant: Known) -> Self {
        Self { constant, terms: BTreeMap::new() }
    }
}

impl Form {
    /// `value + shift`, or its square.
    pub fn of(value: Id, shift: f64, squared: bool) -> Self {
        // Adding 0 makes a negative zero positive.
        let factor = Factor { value, shift: (shift as f32 + 0.0).to_bits(), squared };
        Self { constant: Known::default(), terms: BTreeMap::from([(factor, Known::Fixed(1.0))]) }
    }

    /// The value, if there are no terms.
    pub fn known(&self) -> Option<&Known> {
        self.terms.is_empty().then_some(&self.constant)
    }

    /// This form plus a constant.
    pub fn plus(self, constant: &Known) -> Self {
        Self { constant: self.constant.apply(Binary::Add, constant), ..self }
    }

    /// This form times a finite number.
    pub fn times(mut self, scale: &Known) -> Self {
        for coefficient in self.terms.values_mut().chain([&mut self.constant]) {
            *coefficient = coefficient.apply(Binary::Mul, scale);
        }
        self
    }

    /// The sum of two forms.
    pub fn add(self, other: Self) -> Self {
        let (mut long, short) =
            if self.terms.len() >= other.terms.len() { (self, other) } else { (other, self) };
        for (factor, coefficient) in short.terms {
            let sum = long.terms.entry(factor).or_default();
            *sum = sum.apply(Binary::Add, &coefficient);
        }
        long.plus(&short.constant)
    }

    /// The difference of two forms.
    pub fn subtract(self, other: Self) -> Self {
        self.add(other.times(&Known::Fixed(-1.0)))
    }
}
