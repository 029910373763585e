//! The CPU's interpreter: one opcode match for [`LANES`] points.

use std::collections::HashMap;

use fearless_simd::{Simd, SimdBase, f32x16};

use super::code::{Code, Factor, Op, Uniform};
use super::graph::{Binary, Id, Unary};
use super::{LANES, Lanes, VOID, math};

/// Rows are added up in blocks of this many, so that rounding grows slowly.
const ROW_BLOCK: usize = 32;
/// Lanes of a sum that are held in machine registers across its terms.
const SUM_LANES: usize = 64;
const VECTOR: usize = 16;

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
    /// What a sum over rows repeats; its last instruction gives the row's term.
    body: Vec<Instruction>,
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
            let operands =
                self.code.ops[id].operands().iter().map(|operand| self.places[operand]).collect();
            instructions.push(Instruction { id, target, operands, body });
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

/// `out[lane] = value` for every lane, written out in place: a closure might not be inlined into the SIMD level.
macro_rules! lanewise {
    ($out:ident, |$($operand:ident),+| $value:expr) => {
        for lane in 0..LANES {
            $(let $operand = $operand[lane];)+
            $out[lane] = $value;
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
        Op::Sum(constant, ref terms) => sum(simd, out, constant, terms, &operands),
        Op::Unary(op, _) => unary(op, out, operands.get(0)),
        Op::Binary(op, ..) => binary(op, out, operands.get(0), operands.get(1)),
        Op::If(..) => choose(out, operands.get(0), operands.get(1), operands.get(2)),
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
    terms: &[(Uniform, Factor)],
    operands: &Operands,
) {
    for (part, out) in out.chunks_exact_mut(SUM_LANES).enumerate() {
        let mut totals = [f32x16::splat(simd, operands.uniform(constant)); SUM_LANES / VECTOR];
        for (index, &(coefficient, factor)) in terms.iter().enumerate() {
            let coefficient = f32x16::splat(simd, operands.uniform(coefficient));
            let shift = f32x16::splat(simd, f32::from_bits(factor.shift));
            let values =
                operands.get(index)[part * SUM_LANES..][..SUM_LANES].as_chunks::<VECTOR>().0;
            if factor.squared && factor.shift == 0 {
                for (total, values) in totals.iter_mut().zip(values) {
                    let values = f32x16::from_slice(simd, values);
                    *total += coefficient * (values * values);
                }
            } else if factor.squared {
                for (total, values) in totals.iter_mut().zip(values) {
                    let shifted = f32x16::from_slice(simd, values) + shift;
                    *total += coefficient * (shifted * shifted);
                }
            } else if factor.shift != 0 {
                for (total, values) in totals.iter_mut().zip(values) {
                    *total += coefficient * (f32x16::from_slice(simd, values) + shift);
                }
            } else {
                for (total, values) in totals.iter_mut().zip(values) {
                    *total += coefficient * f32x16::from_slice(simd, values);
                }
            }
        }
        for (total, out) in totals.iter().zip(out.chunks_exact_mut(VECTOR)) {
            total.store_slice(out);
        }
    }
}

#[inline(always)]
fn unary(op: Unary, out: &mut Lanes, a: &Lanes) {
    match op {
        Unary::Exp => lanewise!(out, |a| math::exp(a)),
        Unary::Log => lanewise!(out, |a| math::ln(a)),
        Unary::Sqrt => lanewise!(out, |a| a.sqrt()),
        Unary::Abs => lanewise!(out, |a| a.abs()),
        Unary::Sin => lanewise!(out, |a| math::sin_cos(a).0),
        Unary::Cos => lanewise!(out, |a| math::sin_cos(a).1),
        Unary::Tanh => lanewise!(out, |a| math::tanh(a)),
        Unary::Lgamma => lanewise!(out, |a| math::lgamma(a)),
        Unary::Softplus => {
            lanewise!(out, |a| math::decay(a));
            for (out, &a) in out.iter_mut().zip(a) {
                *out = math::softplus(a, *out);
            }
        }
    }
}

#[inline(always)]
fn binary(op: Binary, out: &mut Lanes, a: &Lanes, b: &Lanes) {
    match op {
        Binary::Add => lanewise!(out, |a, b| a + b),
        Binary::Sub => lanewise!(out, |a, b| a - b),
        Binary::Mul => lanewise!(out, |a, b| a * b),
        Binary::Div => lanewise!(out, |a, b| a / (b + 0.0)),
        Binary::Pow => lanewise!(out, |a, b| math::pow(a + 0.0, b)),
        Binary::Min => lanewise!(out, |a, b| if (a < b) | a.is_nan() { a } else { b }),
        Binary::Max => lanewise!(out, |a, b| if (a > b) | a.is_nan() { a } else { b }),
        Binary::Less => lanewise!(out, |a, b| truth(a < b, a, b)),
        Binary::AtMost => lanewise!(out, |a, b| truth(a <= b, a, b)),
        Binary::Equal => lanewise!(out, |a, b| truth(a == b, a, b)),
    }
}

#[inline(always)]
fn truth(holds: bool, a: f32, b: f32) -> f32 {
    if a.is_nan() | b.is_nan() { f32::NAN } else { f32::from(holds) }
}

#[inline(always)]
fn choose(out: &mut Lanes, condition: &Lanes, a: &Lanes, b: &Lanes) {
    lanewise!(out, |condition, a, b| {
        let chosen = std::hint::select_unpredictable(condition == 0.0, b, a);
        if condition.is_nan() { condition } else { chosen }
    });
}
