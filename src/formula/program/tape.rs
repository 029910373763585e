//! The CPU's interpreter: one opcode match for [`LANES`] points.

use std::collections::HashMap;

use fearless_simd::mask32x16;
use fearless_simd::prelude::*;

use super::code::{Code, Factor, Op, Uniform};
use crate::formula::graph::{Binary, Id, Unary};
use crate::formula::math::{self, Fused, Reals, all};
use crate::formula::{LANES, Lanes, TILE, VOID, load, store};

/// Rows are added up in blocks of this many, so that rounding grows slowly.
const ROW_BLOCK: usize = 32;
/// Lanes of a sum that are held in machine registers across its terms.
const SUM_LANES: usize = 64;

/// The registers of one program.
#[derive(Clone, Debug)]
pub struct Scratch(Vec<Register>);

#[derive(Clone, Debug)]
#[repr(align(64))]
struct Register(Lanes);

#[derive(Clone, Copy, Debug)]
enum Place {
    Input(usize),
    Register(usize),
}

#[derive(Clone, Debug)]
struct Instruction {
    /// The step of the code.
    id: Id,
    target: usize,
    operands: Vec<Place>,
    /// A sum's terms, one for each operand, apart from its `squares`.
    terms: Vec<(Uniform, Factor)>,
    squares: Option<Squares>,
    /// What a sum over rows repeats; its last instruction gives the row's term.
    body: Vec<Instruction>,
}

/// A multiple of Σ (input + shift)², as in `r2`. It is most of many formulas, so it has a loop of its own.
#[derive(Clone, Debug)]
struct Squares {
    coefficient: Uniform,
    inputs: Vec<(usize, f32)>,
}

/// Code with registers assigned.
#[derive(Clone, Debug)]
pub struct Tape {
    instructions: Vec<Instruction>,
    result: Place,
    registers: usize,
}

struct Allocator<'a> {
    code: &'a Code,
    places: HashMap<Id, Place>,
    free: Vec<usize>,
    registers: usize,
}

impl Allocator<'_> {
    /// Gives each step a register that is none of its operands', and frees it after its last use among `steps`.
    fn assign(&mut self, steps: &[Id]) -> Vec<Instruction> {
        let mut last_user: HashMap<Id, Id> = steps.iter().map(|&id| (id, id)).collect();
        for &id in steps {
            for operand in self.code.needs(id) {
                last_user.entry(operand).and_modify(|user| *user = id);
            }
        }
        let mut instructions = Vec::new();
        for &id in steps {
            if let Op::Input(index) = self.code.ops[id] {
                self.places.insert(id, Place::Input(index));
                continue;
            }
            let target = self.free.pop().unwrap_or(self.registers);
            self.registers = self.registers.max(target + 1);
            self.places.insert(id, Place::Register(target));
            let mut body = Vec::new();
            if let Op::Rows(term) = self.code.ops[id] {
                body = self.assign(&self.code.schedule_rows(term));
                self.free.extend(body.last().map(|last| last.target));
            }
            let (terms, squares) = self.split_sum(id);
            let operands = match self.code.ops[id] {
                Op::Sum(..) => terms.iter().map(|(_, factor)| factor.value).collect(),
                ref op => op.operands(),
            };
            let operands = operands.iter().map(|operand| self.places[operand]).collect();
            instructions.push(Instruction { id, target, operands, terms, squares, body });
            for operand in self.code.needs(id) {
                if let (true, Place::Register(register)) =
                    (last_user.get(&operand) == Some(&id), self.places[&operand])
                {
                    last_user.remove(&operand);
                    self.free.push(register);
                }
            }
        }
        instructions
    }

    /// Takes out of a sum its first squared input, and the others with that coefficient.
    fn split_sum(&self, id: Id) -> (Vec<(Uniform, Factor)>, Option<Squares>) {
        let (mut rest, mut squares) = (Vec::new(), None::<Squares>);
        let Op::Sum(_, terms) = &self.code.ops[id] else { return (rest, squares) };
        for &(coefficient, factor) in terms {
            let fits = squares.as_ref().is_none_or(|squares| squares.coefficient == coefficient);
            match self.places[&factor.value] {
                Place::Input(input) if factor.squared && fits => {
                    let squares =
                        squares.get_or_insert(Squares { coefficient, inputs: Vec::new() });
                    squares.inputs.push((input, f32::from_bits(factor.shift)));
                }
                _ => rest.push((coefficient, factor)),
            }
        }
        (rest, squares)
    }
}

impl Tape {
    /// Assigns registers to `code`.
    pub fn new(code: &Code) -> Self {
        let mut allocator =
            Allocator { code, places: HashMap::new(), free: Vec::new(), registers: 0 };
        let instructions = allocator.assign(&code.schedule());
        Self {
            instructions,
            result: allocator.places[&code.result],
            registers: allocator.registers,
        }
    }

    /// As many registers as the tape needs.
    pub fn scratch(&self) -> Scratch {
        Scratch(vec![Register([0.0; LANES]); self.registers])
    }

    /// Runs the tape that was made from `code`.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        simd: S,
        code: &Code,
        inputs: &[Lanes],
        scratch: &mut Scratch,
        out: &mut Lanes,
    ) {
        let registers = &mut scratch.0[..];
        for instruction in &self.instructions {
            let Some(last) = instruction.body.last() else {
                execute(simd, code, instruction, &[], inputs, registers);
                continue;
            };
            registers[instruction.target].0 = [0.0; LANES];
            for first in (0..code.rows).step_by(ROW_BLOCK) {
                *out = [0.0; LANES];
                for row in first..code.rows.min(first + ROW_BLOCK) {
                    let row = &code.table[row * code.columns..][..code.columns];
                    for step in &instruction.body {
                        execute(simd, code, step, row, inputs, registers);
                    }
                    accumulate(out, &registers[last.target].0);
                }
                accumulate(&mut registers[instruction.target].0, out);
            }
        }
        let result = match self.result {
            Place::Input(index) => &inputs[index],
            Place::Register(index) => &registers[index].0,
        };
        for (out, &value) in out.iter_mut().zip(result) {
            let value = if value > VOID { value } else { VOID };
            *out = if value < -VOID { value } else { -VOID };
        }
    }
}

#[inline(always)]
fn accumulate(total: &mut Lanes, terms: &Lanes) {
    for (total, term) in total.iter_mut().zip(terms) {
        *total += term;
    }
}

/// All that an instruction may read: everything but its target.
struct Operands<'a> {
    places: &'a [Place],
    row: &'a [f32],
    inputs: &'a [Lanes],
    below: &'a [Register],
    above: &'a [Register],
}

impl Operands<'_> {
    #[inline(always)]
    fn get(&self, operand: usize) -> &Lanes {
        match self.places[operand] {
            Place::Input(index) => &self.inputs[index],
            Place::Register(index) if index < self.below.len() => &self.below[index].0,
            Place::Register(index) => &self.above[index - self.below.len() - 1].0,
        }
    }

    #[inline(always)]
    fn uniform(&self, uniform: Uniform) -> f32 {
        match uniform {
            Uniform::Fixed(bits) => f32::from_bits(bits),
            Uniform::Column(index) => self.row[index],
        }
    }
}

/// Stores `value` in every tile of `out`, written out in place: a closure might not be inlined into the SIMD level.
macro_rules! lanewise {
    ($simd:ident, $out:ident, |$($operand:ident),+| $value:expr) => {
        for tile in 0..LANES / TILE {
            $(let $operand = load($simd, $operand, tile);)+
            store($value, $out, tile);
        }
    };
}

#[inline(always)]
fn execute<S: Simd>(
    simd: S,
    code: &Code,
    instruction: &Instruction,
    row: &[f32],
    inputs: &[Lanes],
    registers: &mut [Register],
) {
    let (below, rest) = registers.split_at_mut(instruction.target);
    let (target, above) = rest.split_at_mut(1);
    let out = &mut target[0].0;
    let operands = Operands { places: &instruction.operands, row, inputs, below, above };
    match code.ops[instruction.id] {
        Op::Sum(constant, _) => sum(simd, out, constant, instruction, &operands),
        Op::Unary(op, _) => unary(simd, op, out, operands.get(0)),
        Op::Binary(op, ..) => binary(simd, op, out, operands.get(0), operands.get(1)),
        Op::If(..) => choose(simd, out, operands.get(0), operands.get(1), operands.get(2)),
        Op::Input(_) | Op::Rows(_) => {
            unreachable!("inputs are read in place, and loops do not nest")
        }
    }
}

#[inline(always)]
fn sum<S: Simd>(
    simd: S,
    out: &mut Lanes,
    constant: Uniform,
    Instruction { terms, squares, .. }: &Instruction,
    operands: &Operands,
) {
    const TILES: usize = SUM_LANES / TILE;
    for part in 0..LANES / SUM_LANES {
        let mut totals = [Reals::splat(simd, operands.uniform(constant)); TILES];
        if let Some(Squares { coefficient, inputs }) = squares {
            let mut sums = [Reals::splat(simd, 0.0); TILES];
            for &(input, shift) in inputs {
                for (tile, sum) in sums.iter_mut().enumerate() {
                    let value = load(simd, &operands.inputs[input], TILES * part + tile) + shift;
                    *sum = value.fused(value, *sum);
                }
            }
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total = sum.fused(operands.uniform(*coefficient), *total);
            }
        }
        for (index, &(coefficient, factor)) in terms.iter().enumerate() {
            let (coefficient, shift) =
                (operands.uniform(coefficient), f32::from_bits(factor.shift));
            let mut values = totals;
            for (tile, value) in values.iter_mut().enumerate() {
                *value = load(simd, operands.get(index), TILES * part + tile);
            }
            if factor.shift != 0 {
                values.iter_mut().for_each(
                    #[inline(always)]
                    |value| *value += shift,
                );
            }
            if factor.squared {
                values.iter_mut().for_each(
                    #[inline(always)]
                    |value| *value *= *value,
                );
            }
            for (total, value) in totals.iter_mut().zip(values) {
                *total = value.fused(coefficient, *total);
            }
        }
        for (tile, total) in totals.into_iter().enumerate() {
            store(total, out, TILES * part + tile);
        }
    }
}

#[inline(always)]
fn unary<S: Simd>(simd: S, op: Unary, out: &mut Lanes, a: &Lanes) {
    match op {
        Unary::Exp => lanewise!(simd, out, |a| math::exp(a)),
        Unary::Log => lanewise!(simd, out, |a| math::ln(a)),
        Unary::Sqrt => lanewise!(simd, out, |a| a.sqrt()),
        Unary::Abs => lanewise!(simd, out, |a| a.abs()),
        Unary::Sin => lanewise!(simd, out, |a| math::sin_cos(a).0),
        Unary::Cos => lanewise!(simd, out, |a| math::sin_cos(a).1),
        Unary::Tanh => lanewise!(simd, out, |a| math::tanh(a)),
        Unary::Lgamma => lanewise!(simd, out, |a| math::lgamma(a)),
        Unary::Softplus => {
            lanewise!(simd, out, |a| math::decay(a));
            for tile in 0..LANES / TILE {
                store(math::softplus(load(simd, a, tile), load(simd, out, tile)), out, tile);
            }
        }
    }
}

#[inline(always)]
fn binary<S: Simd>(simd: S, op: Binary, out: &mut Lanes, a: &Lanes, b: &Lanes) {
    match op {
        Binary::Add => lanewise!(simd, out, |a, b| a + b),
        Binary::Sub => lanewise!(simd, out, |a, b| a - b),
        Binary::Mul => lanewise!(simd, out, |a, b| a * b),
        Binary::Div => lanewise!(simd, out, |a, b| a / (b + 0.0)),
        Binary::Pow => lanewise!(simd, out, |a, b| math::pow(a + 0.0, b)),
        Binary::Min => lanewise!(simd, out, |a, b| (a.simd_lt(b) | a.is_nan()).select(a, b)),
        Binary::Max => lanewise!(simd, out, |a, b| (a.simd_gt(b) | a.is_nan()).select(a, b)),
        Binary::Less => lanewise!(simd, out, |a, b| truth(a.simd_lt(b), a, b)),
        Binary::AtMost => lanewise!(simd, out, |a, b| truth(a.simd_le(b), a, b)),
        Binary::Equal => lanewise!(simd, out, |a, b| truth(a.simd_eq(b), a, b)),
    }
}

#[inline(always)]
fn truth<S: Simd>(holds: mask32x16<S>, a: Reals<S>, b: Reals<S>) -> Reals<S> {
    (a.is_nan() | b.is_nan()).select(all(a, f32::NAN), holds.select(all(a, 1.0), all(a, 0.0)))
}

#[inline(always)]
fn choose<S: Simd>(simd: S, out: &mut Lanes, condition: &Lanes, a: &Lanes, b: &Lanes) {
    lanewise!(simd, out, |condition, a, b| {
        condition.is_nan().select(condition, condition.simd_eq(0.0).select(b, a))
    });
}
