//! Building `f32` code. Affine parts stay in `f64` until a nonlinear operation needs them.

use std::collections::{HashMap, HashSet};

use super::code::{Code, Factor, Op, Pick, Uniform};
use super::form::{Form, Known};
use crate::formula::evaluate::Arithmetic;
use crate::formula::graph::{Binary, Id, Unary, shared_constant};
use crate::formula::slopes::{chain, special_slope};

/// Longer sums are done in stages, so that few values are live at once.
const MAX_TERMS: usize = 16;
/// Whole powers up to this are multiplications.
const MAX_POWER: f64 = 1024.0;
/// A shift whose square is still far from overflow.
const MAX_SHIFT: f64 = 1e12;
/// Over more rows than this, a running sum that grows with the rows loses too many digits.
const MANY_ROWS: usize = 100_000;

/// `value`, or 0 if it is NaN or infinite.
pub fn finite_or_zero(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// Code under construction.
#[derive(Default)]
pub struct Builder {
    pub code: Code,
    /// Each sum's terms, before they were rounded.
    pub terms: HashMap<Id, Vec<(Factor, Known)>>,
    /// Each pick's column.
    pub groups: HashMap<Pick, Known>,
    /// The loops that add up their rows' differences from their values at the origin.
    pub centred: HashSet<Id>,
    offset: f64,
    ids: HashMap<Op, Id>,
    /// Each step's value where every input is 0.
    at_origin: Vec<Known>,
    /// The table's columns as bits, each with its place.
    columns: HashMap<Vec<u32>, usize>,
}

impl Builder {
    /// For a formula whose table has so many rows.
    pub fn new(rows: usize) -> Self {
        Self { code: Code { rows, ..Code::default() }, ..Self::default() }
    }

    /// Makes this the code's value. Its constant is kept apart, in `f64`, as the offset.
    pub fn set_result(&mut self, result: Form) {
        self.offset = finite_or_zero(result.constant.at(0));
        self.code.result = self.materialise(result.plus(&Known::Fixed(-self.offset)));
    }

    /// `(offset, code)` with `formula(x) = offset + code(u)`.
    pub fn finish(mut self) -> (f64, Code) {
        self.code.columns = self.columns.len();
        self.code.table = vec![0.0; self.code.rows * self.code.columns];
        for (column, place) in self.columns {
            for (row, bits) in column.into_iter().enumerate() {
                self.code.table[row * self.code.columns + place] = f32::from_bits(bits);
            }
        }
        (self.offset, self.code)
    }

    fn intern(&mut self, op: Op, at_origin: Known) -> Id {
        *self.ids.entry(op).or_insert_with_key(|op| {
            self.code.ops.push(op.clone());
            self.code.per_row.push(matches!(at_origin, Known::PerRow(_)));
            self.at_origin.push(at_origin);
            self.code.ops.len() - 1
        })
    }

    /// Adds any step but a sum of terms.
    pub fn push(&mut self, op: Op) -> Id {
        let at = &self.at_origin;
        let at_origin = match op {
            // Only what a loop reads needs a value, and no loop reads a total.
            Op::Input(_) | Op::Sum(..) | Op::Total { .. } => Known::default(),
            Op::Picked(pick) => self.groups[&pick].map(|_| 0.0),
            Op::Chain(a, b) => Known::combine([&at[a], &at[b]], |[a, b]| chain(a, b)),
            Op::Slope(function) => {
                let (op, a) = self.code.function(function);
                at[a].map(|a| special_slope(op, a))
            }
            Op::Unary(op, a) => at[a].map(|a| op.apply(a)),
            Op::Binary(op, a, b) => at[a].apply(op, &at[b]),
            Op::If(c, a, b) => {
                Known::combine([&at[c], &at[a], &at[b]], |[c, a, b]| f64::choose(&c, &a, &b))
            }
            Op::Rows(body) => at[body].total(self.code.rows),
        };
        self.intern(op, at_origin)
    }

    /// The form that is one new step.
    pub fn step(&mut self, op: Op) -> Form {
        Form::of(self.push(op), 0.0, false)
    }

    /// The input whose index in each row is given.
    pub fn pick(&mut self, indices: &Known) -> Form {
        let all = (0..self.code.rows).map(|row| indices.at(row) as usize);
        let first = all.clone().min().unwrap_or(0);
        let count = all.max().unwrap_or(0) + 1 - first;
        let groups = indices.map(|index| index - first as f64);
        let Uniform::Column(column) = self.uniform(&groups) else {
            unreachable!("the indices are a column of the data")
        };
        let pick = Pick { first, count, column };
        self.groups.insert(pick, groups);
        self.step(Op::Picked(pick))
    }

    /// A known number as a step reads it, which adds a column to the table if need be.
    pub fn uniform(&mut self, known: &Known) -> Uniform {
        let bits = |value: &f64| (*value as f32).to_bits();
        match known {
            Known::Fixed(value) => Uniform::Fixed(bits(value)),
            Known::PerRow(values) => {
                let next = self.columns.len();
                Uniform::Column(
                    *self.columns.entry(values.iter().map(bits).collect()).or_insert(next),
                )
            }
        }
    }

    fn is_input(&self, factor: &Factor) -> bool {
        matches!(self.code.ops[factor.value], Op::Input(_))
    }

    /// `(slope, input, shift)` if `form = slope · (input + shift)`, which is exactly 0 at a grid point that is a root.
    fn as_line(&self, form: &Form) -> Option<(f64, Id, f64)> {
        let (factor, slope) = form.terms.first_key_value()?;
        let (&Known::Fixed(slope), &Known::Fixed(constant)) = (slope, &form.constant) else {
            return None;
        };
        let shift = constant / slope;
        let is_line = form.terms.len() == 1
            && self.is_input(factor)
            && !factor.squared
            && shift.abs() < MAX_SHIFT;
        is_line.then_some((slope, factor.value, shift))
    }

    /// `constant` + Σ `terms` where every input is 0.
    pub fn terms_at_origin(&self, constant: &Known, terms: &[(Factor, Known)]) -> Known {
        terms.iter().fold(constant.clone(), |sum, (factor, coefficient)| {
            Known::combine(
                [&sum, coefficient, &self.at_origin[factor.value]],
                |[sum, coefficient, value]| {
                    let shifted = value + f64::from(f32::from_bits(factor.shift));
                    sum + coefficient * if factor.squared { shifted * shifted } else { shifted }
                },
            )
        })
    }

    /// The step that computes `form`.
    pub fn materialise(&mut self, mut form: Form) -> Id {
        // Any other factor may be NaN, which a coefficient of 0 does not hide.
        form.terms.retain(|factor, coefficient| {
            !(self.is_input(factor) && coefficient.all(|value| value == 0.0))
        });
        if let Some((slope, input, shift)) = self.as_line(&form) {
            form = Form::of(input, shift, false).times(&Known::Fixed(slope));
        }
        let mut terms = form.terms.into_iter();
        let mut stage: Vec<_> = terms.by_ref().take(MAX_TERMS).collect();
        let mut constant = form.constant;
        loop {
            let sum = self.sum(&std::mem::take(&mut constant), &stage);
            if terms.len() == 0 {
                return sum;
            }
            stage = Form::of(sum, 0.0, false)
                .terms
                .into_iter()
                .chain(terms.by_ref().take(MAX_TERMS))
                .collect();
        }
    }

    fn sum(&mut self, constant: &Known, terms: &[(Factor, Known)]) -> Id {
        if let (
            Known::Fixed(0.0),
            [(Factor { value, shift: 0, squared: false }, Known::Fixed(1.0))],
        ) = (constant, terms)
        {
            return *value;
        }
        let rounded = terms
            .iter()
            .map(|(factor, coefficient)| (self.uniform(coefficient), *factor))
            .collect();
        let op = Op::Sum(self.uniform(constant), rounded);
        let id = self.intern(op, self.terms_at_origin(constant, terms));
        self.terms.entry(id).or_insert_with(|| terms.to_vec());
        id
    }

    /// `form` as one step, unless it is known.
    pub fn whole(&mut self, form: Form) -> Form {
        if form.known().is_some() { form } else { Form::of(self.materialise(form), 0.0, false) }
    }

    /// `op` of a form.
    pub fn unary(&mut self, op: Unary, a: Form) -> Form {
        if let Some(a) = a.known() {
            return a.map(|a| op.apply(a)).into();
        }
        let a = self.materialise(a);
        self.step(Op::Unary(op, a))
    }

    /// `a op b`.
    pub fn binary(&mut self, op: Binary, a: Form, b: Form) -> Form {
        let finite = |form: &Form| form.known().filter(|known| known.all(f64::is_finite)).cloned();
        if let (Some(a), Some(b)) = (a.known(), b.known()) {
            return a.apply(op, b).into();
        }
        match (op, finite(&a), finite(&b)) {
            (Binary::Add, ..) => a.add(b),
            (Binary::Sub, ..) => a.subtract(b),
            (Binary::Mul, Some(scale), _) => b.times(&scale),
            (Binary::Mul, _, Some(scale)) => a.times(&scale),
            (Binary::Div, _, Some(divisor)) if divisor.all(f64::is_normal) => {
                a.times(&divisor.map(f64::recip))
            }
            (Binary::Pow, _, Some(Known::Fixed(0.5))) => self.unary(Unary::Sqrt, a),
            (Binary::Pow, _, Some(Known::Fixed(n)))
                if n.fract() == 0.0 && (1.0..=MAX_POWER).contains(&n.abs()) =>
            {
                let power = self.whole_power(a, n.abs() as u32);
                if n > 0.0 {
                    power
                } else {
                    self.plain(Binary::Div, Known::Fixed(1.0).into(), power)
                }
            }
            (Binary::Pow, Some(base), _) if base.all(|base| base > 0.0 && base != 1.0) => {
                self.unary(Unary::Exp, b.times(&base.map(libm::log)))
            }
            (Binary::Min | Binary::Max, ..) => self.alternatives(a, b, |a, b| Op::Binary(op, a, b)),
            (Binary::Less | Binary::AtMost | Binary::Equal, ..) => self.compare(op, a, b),
            _ => self.plain(op, a, b),
        }
    }

    fn plain(&mut self, op: Binary, a: Form, b: Form) -> Form {
        let op = Op::Binary(op, self.materialise(a), self.materialise(b));
        self.step(op)
    }

    fn whole_power(&mut self, base: Form, exponent: u32) -> Form {
        if exponent == 1 {
            return base;
        }
        if exponent % 2 == 1 {
            let even = self.whole_power(base.clone(), exponent - 1);
            return self.plain(Binary::Mul, even, base);
        }
        let half = self.whole_power(base, exponent / 2);
        match self.as_line(&half) {
            Some((slope, input, shift)) => {
                Form::of(input, shift, true).times(&Known::Fixed(slope * slope))
            }
            None => Form::of(self.materialise(half), 0.0, true),
        }
    }

    /// Polynomial sides are compared by their difference in units of the inputs, and others
    /// without the constant that they share.
    fn compare(&mut self, op: Binary, a: Form, b: Form) -> Form {
        let polynomial = |form: &Form| {
            form.constant.all(f64::is_finite) && form.terms.keys().all(|f| self.is_input(f))
        };
        if !(polynomial(&a) && polynomial(&b)) {
            let (_, [a, b]) = self.unshared(a, b);
            return self.step(Op::Binary(op, a, b));
        }
        let difference = a.subtract(b);
        let unit = match difference.terms.first_key_value() {
            Some((_, &Known::Fixed(coefficient))) if coefficient.is_normal() => coefficient.abs(),
            _ => 1.0,
        };
        self.plain(op, difference.times(&Known::Fixed(1.0 / unit)), Form::default())
    }

    /// `if(condition, a, b)`.
    pub fn choose(&mut self, condition: Form, a: Form, b: Form) -> Form {
        if let (Some(condition), Some(a), Some(b)) = (condition.known(), a.known(), b.known()) {
            return Known::combine([condition, a, b], |[condition, a, b]| {
                f64::choose(&condition, &a, &b)
            })
            .into();
        }
        let condition = self.materialise(condition);
        self.alternatives(a, b, |a, b| Op::If(condition, a, b))
    }

    /// A step that picks `a` or `b`, with their shared constant kept out of it.
    fn alternatives(&mut self, a: Form, b: Form, pick: impl Fn(Id, Id) -> Op) -> Form {
        let (shared, [a, b]) = self.unshared(a, b);
        self.step(pick(a, b)).plus(&shared)
    }

    /// The constant that two forms share, and the steps that compute the rest of each.
    fn unshared(&mut self, a: Form, b: Form) -> (Known, [Id; 2]) {
        let shared = Known::combine([&a.constant, &b.constant], |[a, b]| shared_constant(a, b));
        let rests = [a, b].map(|form| self.materialise(form.subtract(shared.clone().into())));
        (shared, rests)
    }

    /// Only terms whose factor changes by row stay in the loop. With `centre` each row's value at the origin is
    /// taken out too, which keeps the running sum small but would ruin a sum that nears 0, as under a logarithm.
    pub fn sum_rows(&mut self, body: Form, centre: bool) -> Form {
        let rows = self.code.rows;
        let changes = |factor: &Factor| self.code.per_row[factor.value];
        // At a mode the slopes of whole rows cancel, but those of some of their terms add up.
        let stays_whole = centre && rows > MANY_ROWS && body.terms.keys().any(changes);
        let (looped, hoisted): (Vec<_>, Vec<_>) =
            body.terms.into_iter().partition(|(factor, _)| stays_whole || changes(factor));
        let hoisted =
            hoisted.into_iter().map(|(factor, coefficient)| (factor, coefficient.total(rows)));
        let outside = Form { constant: body.constant.total(rows), terms: hoisted.collect() };
        if looped.is_empty() {
            return outside;
        }
        let zero = Known::default();
        let taken =
            if centre { self.terms_at_origin(&zero, &looped).map(finite_or_zero) } else { zero };
        let body = self.materialise(Form {
            constant: taken.map(|value| -value),
            terms: looped.into_iter().collect(),
        });
        let sum = self.push(Op::Rows(body));
        if centre {
            self.centred.insert(sum);
        }
        Form::of(sum, 0.0, false).add(outside).plus(&taken.total(rows))
    }
}
