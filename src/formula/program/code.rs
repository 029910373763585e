//! A formula in `f32`, scheduled: what the CPU tape and the shader are both made from.

use crate::formula::graph::{Binary, Id, Unary, postorder};

/// A number that is the same for every chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Uniform {
    /// The bits of an `f32`.
    Fixed(u32),
    /// The current row's entry in a column of the table.
    Column(usize),
}

/// `value + shift`, or its square.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Factor {
    pub value: Id,
    /// The bits of an `f32`.
    pub shift: u32,
    pub squared: bool,
}

/// One step, done for all chains at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Input(usize),
    /// A constant plus multiples of factors.
    Sum(Uniform, Vec<(Uniform, Factor)>),
    Unary(Unary, Id),
    Binary(Binary, Id, Id),
    If(Id, Id, Id),
    /// The sum of a value over the rows of the table.
    Rows(Id),
}

impl Op {
    /// The values that this step reads.
    pub fn operands(&self) -> Vec<Id> {
        match *self {
            Self::Input(_) => vec![],
            Self::Sum(_, ref terms) => terms.iter().map(|(_, factor)| factor.value).collect(),
            Self::Unary(_, a) | Self::Rows(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::If(condition, a, b) => vec![condition, a, b],
        }
    }
}

/// The steps of a program and the table that they read.
#[derive(Clone, Debug, Default)]
pub struct Code {
    /// Operands come before their users. Some steps may be unused.
    pub ops: Vec<Op>,
    /// Whether each step changes from row to row.
    pub per_row: Vec<bool>,
    pub result: Id,
    /// Row-major.
    pub table: Vec<f32>,
    pub rows: usize,
    pub columns: usize,
}

impl Code {
    /// The steps outside the loops over rows, depth first so that few values are live at once.
    pub fn schedule(&self) -> Vec<Id> {
        postorder(self.result, |_| true, |id| self.needs(id))
    }

    /// The steps to repeat for each row to get `body`.
    pub fn schedule_rows(&self, body: Id) -> Vec<Id> {
        postorder(body, |id| self.per_row[id], |id| self.ops[id].operands())
    }

    /// The values that must be ready before a step; for a loop, all that is hoisted out of it.
    pub fn needs(&self, id: Id) -> Vec<Id> {
        let Op::Rows(body) = self.ops[id] else { return self.ops[id].operands() };
        let read = self.schedule_rows(body).into_iter().flat_map(|step| self.ops[step].operands());
        read.filter(|&operand| !self.per_row[operand]).collect()
    }

    /// Rough arithmetic operations in `steps`.
    pub fn cost(&self, steps: &[Id]) -> usize {
        let cost = |&id: &Id| match self.ops[id] {
            Op::Input(_) => 0,
            Op::Sum(_, ref terms) => 1 + 2 * terms.len(),
            Op::Unary(Unary::Abs, _) => 1,
            Op::Unary(Unary::Sqrt, _) | Op::Binary(Binary::Div, ..) => 4,
            Op::Unary(Unary::Lgamma, _) => 120,
            Op::Unary(..) => 25,
            Op::Binary(Binary::Pow, ..) => 60,
            Op::Binary(..) | Op::If(..) => 2,
            Op::Rows(body) => self.rows * (1 + self.cost(&self.schedule_rows(body))),
        };
        steps.iter().map(cost).sum()
    }
}
