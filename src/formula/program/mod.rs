//! A formula compiled to `f32`, for the CPU and the GPU.

mod builder;
pub mod code;
pub mod form;
pub mod gradient;
pub mod lower;
mod reverse;
pub mod tape;
pub mod wgsl;

use std::borrow::Cow;
use std::sync::Arc;

use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::Formula;
use super::math::Reals;
use code::{Code, Op};
use tape::{Scratch, Tape};

/// How many points a program evaluates at once.
pub const LANES: usize = 128;
/// One number for each of those points.
pub type Lanes = [f32; LANES];
/// Lanes are taken this many at a time.
pub const TILE: usize = 16;
/// A program's value where the formula is −∞, NaN or less than this. Large values stop at `-VOID`.
pub const VOID: f32 = -1e30;

/// One tile of lanes.
#[inline(always)]
pub fn load<S: Simd>(simd: S, lanes: &Lanes, tile: usize) -> Reals<S> {
    Reals::from_slice(simd, &lanes.as_chunks::<TILE>().0[tile])
}

/// The inverse of [`load`].
#[inline(always)]
pub fn store<S: Simd>(values: Reals<S>, lanes: &mut Lanes, tile: usize) {
    values.store_slice(&mut lanes.as_chunks_mut::<TILE>().0[tile]);
}

/// How a program's inputs `u` stand for a point: `x = origin + scale · u`.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The point at `u = 0`. A program is most precise near it.
    pub origin: Vec<f64>,
    /// The length of one unit of `u`.
    pub scale: f64,
}

/// A formula in `f32`: `formula(x) = offset + program(u)`.
#[derive(Clone, Debug)]
pub struct Program {
    offset: f64,
    code: Arc<Code>,
    tape: Arc<Tape>,
}

impl Program {
    /// Compiles `formula`, each of whose variables has an entry in the frame's origin. For a formula
    /// [on a grid](Formula::on_grid), the origin is one of its points and the unit is its spacing.
    pub fn compile(formula: &Formula, frame: &Frame) -> Self {
        Self::as_written(&Self::safeguarded(formula, frame), frame)
    }

    /// The formula with its ties settled for `f32`, and its logarithms taken in log space.
    fn safeguarded<'a>(formula: &'a Formula, frame: &Frame) -> Cow<'a, Formula> {
        let settled = formula.grid.as_ref().map(|grid| grid.settled(Some(frame)));
        let settled = settled.map_or(Cow::Borrowed(formula), Cow::Owned);
        settled.in_log_space().map_or(settled, Cow::Owned)
    }

    /// [`Self::compile`] with no care for ties or underflow.
    pub fn as_written(formula: &Formula, frame: &Frame) -> Self {
        let formula = formula.grid.as_ref().map_or(formula, |grid| &grid.written);
        Self::of(lower::lower(formula, frame).finish())
    }

    fn of((offset, code): (f64, Code)) -> Self {
        Self { offset, tape: Arc::new(Tape::new(&code)), code: Arc::new(code) }
    }

    /// The constant that the program leaves out.
    pub fn offset(&self) -> f64 {
        self.offset
    }

    /// Rough arithmetic operations in one evaluation, all rows included.
    pub fn cost(&self) -> usize {
        self.code.cost(&self.code.schedule()).max(1)
    }

    /// Registers for [`Self::run`].
    pub fn scratch(&self) -> Scratch {
        self.tape.scratch()
    }

    /// Evaluates at [`LANES`] points, with the same bits at every `level` that fuses. `scratch` is this program's own.
    pub fn run(&self, level: Level, inputs: &[Lanes], scratch: &mut Scratch, out: &mut Lanes) {
        self.tape.run(level, inputs, scratch, out, &mut []);
    }

    /// `fn {name}() -> f32`, which needs [`WGSL`](super::WGSL). `input(i)` is an expression for input `i`,
    /// and [`Self::table`] is at `table_at` in the shader's `tables`.
    pub fn wgsl(&self, name: &str, input: &dyn Fn(usize) -> String, table_at: u32) -> String {
        wgsl::function(&self.code, name, input, &[], table_at)
    }

    /// The words that the shader function reads from `tables`.
    pub fn table(&self) -> Vec<u32> {
        self.code.table.iter().map(|&value| wgsl::encode(value).to_bits()).collect()
    }

    /// Loop iterations in one call of the shader function.
    pub fn loop_passes(&self) -> u32 {
        let loops = self
            .code
            .schedule()
            .into_iter()
            .filter(|&id| matches!(self.code.ops[id], Op::Rows(_)))
            .count();
        (loops * (self.code.rows / wgsl::UNROLL + 1)) as u32
    }
}
