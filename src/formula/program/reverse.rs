//! Reverse-mode differentiation of a program: more steps, which give its gradient.
//!
//! A sum over rows is differentiated as if it were the result. Its loop then also totals the slopes along
//! all that the rows share, and those totals meet the sum's own adjoint afterwards. So the data is read
//! once, whatever is done with the sum.

use std::collections::BTreeMap;

use super::builder::{Builder, finite_or_zero};
use super::code::{Factor, Op, Pick, RowTotal};
use super::form::{Form, Known};
use crate::formula::graph::{Binary, Id, Unary};
use crate::formula::slopes::Calculus;

/// Adds to the code in `builder` its slope along each of `dim` inputs.
pub fn differentiate(builder: &mut Builder, dim: usize) {
    let steps = builder.code.schedule();
    let mut sweep = Sweep::new(builder);
    sweep.adjoints.insert(sweep.builder.code.result, Known::Fixed(1.0).into());
    for &id in steps.iter().rev() {
        if !matches!(sweep.builder.code.ops[id], Op::Input(_)) {
            sweep.pass_back(id);
        }
    }
    for index in 0..dim {
        let input = sweep.builder.push(Op::Input(index));
        let slope = sweep.adjoints.remove(&input).unwrap_or_default();
        let slope = sweep.builder.materialise(slope);
        sweep.builder.code.gradient.push(slope);
    }
}

impl Calculus for Builder {
    type Number = Form;

    fn constant(&mut self, value: f64) -> Form {
        Known::Fixed(value).into()
    }

    fn unary(&mut self, op: Unary, a: Form) -> Form {
        self.unary(op, a)
    }

    fn binary(&mut self, op: Binary, a: Form, b: Form) -> Form {
        self.binary(op, a, b)
    }

    fn choose(&mut self, condition: Form, [then, otherwise]: [Form; 2]) -> Form {
        self.choose(condition, then, otherwise)
    }

    fn special_slope(&mut self, op: Unary, a: Form) -> Form {
        let a = self.materialise(a);
        let function = self.push(Op::Unary(op, a));
        self.step(Op::Slope(function))
    }
}

struct Sweep<'a> {
    builder: &'a mut Builder,
    /// Whether each step of the program has a slope along any input.
    varies: Vec<bool>,
    /// What each step has so far been passed by its users.
    adjoints: BTreeMap<Id, Form>,
    /// Whether the loop at hand totals its rows' differences from their values at the origin.
    is_centred: bool,
}

impl<'a> Sweep<'a> {
    fn new(builder: &'a mut Builder) -> Self {
        let mut varies = Vec::with_capacity(builder.code.ops.len());
        for op in &builder.code.ops {
            varies.push(match op {
                Op::Input(_) | Op::Picked(_) => true,
                Op::Binary(Binary::Less | Binary::AtMost | Binary::Equal, ..) => false,
                _ => op.operands().into_iter().any(|operand| varies[operand]),
            });
        }
        Self { builder, varies, adjoints: BTreeMap::new(), is_centred: false }
    }

    fn give(&mut self, id: Id, part: Form) {
        let adjoint = self.adjoints.remove(&id).unwrap_or_default();
        self.adjoints.insert(id, adjoint.add(part));
    }

    /// Gives `operand` the adjoint times a slope, which is worked out only if it is needed.
    fn give_along(
        &mut self,
        operand: Id,
        adjoint: &Form,
        slope: impl FnOnce(&mut Builder) -> Form,
    ) {
        if self.varies[operand] {
            let slope = slope(self.builder);
            let part = self.chain(adjoint, slope);
            self.give(operand, part);
        }
    }

    /// The product of an adjoint and a slope, which is 0 wherever the adjoint is.
    fn chain(&mut self, adjoint: &Form, slope: Form) -> Form {
        if let Some(known) = slope.known() {
            return adjoint.clone().times(known);
        }
        if let Some(known) = adjoint.known() {
            return slope.times(known);
        }
        let (adjoint_scale, adjoint) = self.as_multiple(adjoint.clone());
        let (slope_scale, slope) = self.as_multiple(slope);
        self.builder.step(Op::Chain(adjoint, slope)).times(&adjoint_scale).times(&slope_scale)
    }

    /// A form as a multiple of a step, which spares a step that would only scale another.
    fn as_multiple(&mut self, form: Form) -> (Known, Id) {
        if form.terms.len() == 1
            && form.constant.all(|constant| constant == 0.0)
            && let Some((factor, scale @ Known::Fixed(_))) = form.terms.first_key_value()
        {
            return (scale.clone(), self.factor(*factor));
        }
        (Known::Fixed(1.0), self.builder.materialise(form))
    }

    /// The step that computes one factor.
    fn factor(&mut self, factor: Factor) -> Id {
        let shift = f32::from_bits(factor.shift).into();
        self.builder.materialise(Form::of(factor.value, shift, factor.squared))
    }

    /// Shares a step's adjoint among its operands.
    fn pass_back(&mut self, id: Id) {
        let Some(mut adjoint) = self.adjoints.remove(&id) else { return };
        if adjoint.terms.len() > 1 {
            adjoint = self.builder.whole(adjoint);
        }
        let of = |step: Id| Form::of(step, 0.0, false);
        match self.builder.code.ops[id] {
            Op::Sum(..) => self.pass_through_sum(id, &adjoint),
            Op::Unary(op, a) => {
                self.give_along(a, &adjoint, |rules| rules.unary_slope(op, of(a), of(id)));
            }
            Op::Binary(op, a, b) => {
                self.give_along(a, &adjoint, |rules| rules.left_slope(op, of(a), of(b)));
                self.give_along(b, &adjoint, |rules| rules.right_slope(op, [a, b, id].map(of)));
            }
            Op::If(condition, a, b) => {
                let [then, otherwise] = self.builder.branch_slopes(of(condition));
                self.give_along(a, &adjoint, |_| then);
                self.give_along(b, &adjoint, |_| otherwise);
            }
            Op::Rows(body) => {
                for (shared, slope) in self.slopes_of_loop(id, body) {
                    self.give_along(shared, &adjoint, |_| slope);
                }
            }
            Op::Input(_) | Op::Picked(_) | Op::Chain(..) | Op::Slope(_) | Op::Total { .. } => {
                unreachable!("inputs keep their adjoints, and a gradient is not differentiated")
            }
        }
    }

    fn pass_through_sum(&mut self, id: Id, adjoint: &Form) {
        let is_in_loop = self.builder.code.per_row[id];
        let mut for_totals = None;
        for (factor, coefficient) in self.builder.terms[&id].clone() {
            if !self.varies[factor.value] {
                continue;
            }
            let part = if factor.squared {
                let shift = Known::Fixed(f32::from_bits(factor.shift).into());
                let root = Form::of(factor.value, 0.0, false).plus(&shift);
                self.chain(adjoint, root.times(&Known::Fixed(2.0)))
            } else if is_in_loop && !self.builder.code.per_row[factor.value] {
                for_totals.get_or_insert_with(|| self.for_totals(adjoint.clone())).clone()
            } else {
                adjoint.clone()
            };
            self.give(factor.value, part.times(&coefficient));
        }
    }

    /// A row's adjoint as one step with a coefficient of 1, so that the totals are weighted by columns that the
    /// table already has. Its value at the origin is left to the host if the loop is centred.
    fn for_totals(&mut self, adjoint: Form) -> Form {
        if adjoint.known().is_some() {
            return adjoint;
        }
        let terms: Vec<_> = adjoint.terms.clone().into_iter().collect();
        let taken = if self.is_centred {
            self.builder.terms_at_origin(&adjoint.constant, &terms).map(finite_or_zero)
        } else {
            Known::default()
        };
        self.builder.whole(adjoint.subtract(taken.clone().into())).plus(&taken)
    }

    /// The slope of a sum over rows along each step outside it that its rows read.
    fn slopes_of_loop(&mut self, id: Id, body: Id) -> Vec<(Id, Form)> {
        let seed = BTreeMap::from([(body, Known::Fixed(1.0).into())]);
        let outside = std::mem::replace(&mut self.adjoints, seed);
        self.is_centred = self.builder.centred.contains(&id);
        for step in self.builder.code.schedule_rows(id).into_iter().rev() {
            if !matches!(self.builder.code.ops[step], Op::Picked(_)) {
                self.pass_back(step);
            }
        }
        let mut slopes = Vec::new();
        for (step, adjoint) in std::mem::replace(&mut self.adjoints, outside) {
            match self.builder.code.ops[step] {
                Op::Picked(pick) => slopes.extend(self.totals_by_group(id, pick, adjoint)),
                _ => slopes.push((step, self.total(id, adjoint))),
            }
        }
        slopes
    }

    /// The sum of `adjoint` over the rows of the loop `id`.
    fn total(&mut self, id: Id, adjoint: Form) -> Form {
        let rows = self.builder.code.rows;
        let mut sum = Form::from(adjoint.constant.total(rows));
        for (factor, coefficient) in adjoint.terms {
            let value = self.factor(factor);
            let part = match coefficient {
                _ if !self.builder.code.per_row[value] => {
                    Form::of(value, 0.0, false).times(&coefficient.total(rows))
                }
                _ => {
                    let weight = self.builder.uniform(&coefficient);
                    let total = self.keep(id, RowTotal { weight, value, by: None });
                    self.builder.step(Op::Total { rows: id, total, group: 0 })
                }
            };
            sum = sum.add(part);
        }
        sum
    }

    /// For each input that `pick` may choose, the sum of `adjoint` over the rows that choose it.
    fn totals_by_group(&mut self, id: Id, pick: Pick, adjoint: Form) -> Vec<(Id, Form)> {
        let mut constants = vec![0.0; pick.count];
        let groups = &self.builder.groups[&pick];
        for row in 0..self.builder.code.rows {
            constants[groups.at(row) as usize] += adjoint.constant.at(row);
        }
        let total = adjoint.known().is_none().then(|| {
            let (scale, value) = self.as_multiple(Form { constant: Known::default(), ..adjoint });
            let weight = self.builder.uniform(&scale);
            self.keep(id, RowTotal { weight, value, by: Some(pick) })
        });
        let slope = |(group, constant)| {
            let part = total.map(|total| self.builder.step(Op::Total { rows: id, total, group }));
            let input = self.builder.push(Op::Input(pick.first + group));
            // The input may be new, since a program need not read it in any other way.
            self.varies.resize(self.builder.code.ops.len(), true);
            (input, part.unwrap_or_default().plus(&Known::Fixed(constant)))
        };
        constants.into_iter().enumerate().map(slope).collect()
    }

    /// Has the loop `id` keep `total`, and gives its number there.
    fn keep(&mut self, id: Id, total: RowTotal) -> usize {
        let totals = self.builder.code.totals.entry(id).or_default();
        totals.push(total);
        totals.len() - 1
    }
}
