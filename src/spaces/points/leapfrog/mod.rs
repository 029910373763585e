//! Hamiltonian Monte Carlo, whose number of leapfrog steps is uniform on 1..=`most_leaps`. With one
//! it is the Metropolis-adjusted Langevin algorithm. It decides in `f32`, so back ends agree in law.
//!
//! The shape S includes the step's length, and the *force* is Sᵀ times the log-density's gradient.
//! From a standard normal momentum p, a *leap* is p += force/2, u += S·p, p += force/2. A trajectory
//! that lands outside the body, or at weight zero, is refused. Its reverse would be too.

pub mod matrix;
mod run;
mod state;

use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::observables::Observables;
use super::walk::Density;
use super::walk::proposal::{Kind, Proposal, squared_length};
use super::walk::walls::{FAR, Walls, greater, lesser};
use crate::error::Result;
use crate::formula::{GradientProgram, LANES as N, Program};
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun};
use crate::kernel::{Reading, States};
use crate::model::rule::Rule;
use matrix::Matrix;
use state::State;

/// Lanes that run for this many steps wait for each other a tenth of the time.
const LONG_RUN: f64 = 128.0;
/// A run is shorter if it would cost more than this, so that it can be cancelled.
const RUN_COST: f64 = 3e8;
/// Arithmetic operations in a unit of cost.
const OPERATIONS: f64 = 50.0;

pub struct LeapfrogKernel {
    most_leaps: u32,
    /// Draws the momenta, and holds S.
    noise: Proposal,
    shape: Matrix,
    transposed_shape: Matrix,
    field: Field,
    /// The chance of accepting, as a function of the fall in energy.
    rule: Program,
    /// The greatest that this chance can be.
    pace: f32,
    observables: Observables,
}

/// What trajectories run through.
pub struct Field {
    pub walls: Walls,
    /// Gives the levels if they need `f64`. Any force at all keeps π, so `f32` always does for that.
    pub density: Density,
    pub gradient: Arc<GradientProgram>,
}

impl LeapfrogKernel {
    /// `shape` is as in a [`Proposal`]. The kernel's own observable is the force's length.
    pub fn new(
        most_leaps: u32,
        shape: Vec<f32>,
        field: Field,
        rule: &Rule,
        observables: Observables,
    ) -> Result<Self> {
        let dim = observables.dim;
        let matrix = |row_stride: usize, column_stride: usize| {
            if shape.is_empty() {
                return Matrix::IDENTITY;
            }
            Matrix::new(dim, |row, column| shape[row * row_stride + column * column_stride])
        };
        Ok(Self {
            most_leaps,
            shape: matrix(dim, 1),
            transposed_shape: matrix(1, dim),
            noise: Proposal::new(Kind::Gaussian, dim, shape),
            field,
            rule: rule.program()?,
            pace: rule.pace() as f32,
            observables,
        })
    }

    /// Arithmetic operations in a leap.
    fn leap_cost(&self) -> usize {
        let Field { walls, density, gradient } = &self.field;
        let exact = if density.needs_f64 { 100 * density.program.cost() } else { 0 };
        gradient.cost() + exact + walls.cost() + 2 * self.shape.cost() + 10 * self.words()
    }

    /// Arithmetic operations in ending one trajectory and beginning the next.
    fn turn_cost(&self) -> usize {
        100 + 65 * self.words() + self.rule.cost()
    }
}

impl LaneKernel<N> for LeapfrogKernel {
    type State = State;
    const TABULATED: bool = false;

    fn words(&self) -> usize {
        self.noise.dim
    }

    /// Between close checkpoints every lane waits for the longest trajectory.
    fn cost(&self) -> f64 {
        (self.most_leaps as usize * self.leap_cost() + self.turn_cost()) as f64 / OPERATIONS
    }

    fn bytes(&self) -> usize {
        28 * self.words() + 100
    }

    fn least_run(&self) -> u64 {
        let affordable = RUN_COST / (self.cost() * N as f64);
        if self.most_leaps > 1 { affordable.clamp(1.0, LONG_RUN) as u64 } else { 1 }
    }

    fn load(&self, simd: Level, states: States) -> State {
        dispatch!(simd, simd => State::load(simd, self, states))
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        state.now.point.store(lane, words);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, State, N>) {
        run::run(self, run);
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        for &reading in wanted {
            if self.observables.is_own(reading) {
                let lengths = squared_length(state.now.force.axes()).map(|it| it.min(FAR).sqrt());
                visit(bytemuck::cast_slice(&lengths));
            } else {
                self.observables.observe(state.simd, &state.now.point, &[reading], visit);
            }
        }
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        first.now.point.differs(&second.now.point, lane)
    }

    fn why_no_shader(&self) -> &'static str {
        super::walk::NEEDS_F64
    }

    fn shader(&self) -> Option<LaneShader> {
        let Field { walls, density, gradient } = &self.field;
        if density.needs_f64 {
            return None;
        }
        let dim = self.words();
        let mut tables = Vec::new();
        let (source, observing) = self.observables.shader(&mut tables);
        let source = walls.shader(source, &mut tables);
        let source = self.noise.vectors_shader(source, &mut tables);
        let log_density = gradient.wgsl(
            "log_density",
            &|axis| format!("point[{axis}]"),
            &|axis| format!("force[{axis}]"),
            tables.len() as u32,
        );
        tables.extend(gradient.table());
        let source = source
            .code(&log_density)
            .operations(gradient.cost())
            .acceptance(&self.rule)
            .constant("MOST_LEAPS", &self.most_leaps)
            .code(include_str!("../../../../shaders/points/leapfrog/mod.wgsl"));
        let rows = self.noise.shape.len() / dim;
        let facets = walls.facets.len();
        let leap = (2 + facets + 2 * rows) as u32 + gradient.loop_passes();
        let passes = (self.most_leaps * leap).max(observing);
        Some(LaneShader { burst: 1, source, tables, derived: 1 + dim, indexed: false, passes })
    }

    /// The level and then the force.
    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let Density { formula, frame, .. } = &self.field.density;
        let x = self.field.density.point(state.iter().map(|&word| f32::from_bits(word)));
        let (level, gradient) = formula.gradient(&x);
        let slope = |slope: &f64| if slope.is_nan() { 0.0 } else { slope * frame.scale };
        let mut force: Vec<f64> = gradient.iter().map(slope).collect();
        let rows = self.noise.shape.chunks_exact(state.len());
        for column in 0..rows.len() {
            let terms = rows.clone().zip(&force).skip(column);
            force[column] = terms.map(|(row, slope)| f64::from(row[column]) * slope).sum();
        }
        let level = level - self.field.gradient.offset();
        [level]
            .into_iter()
            .chain(force)
            .map(|it| lesser(greater(it as f32, -FAR), FAR).to_bits())
            .collect()
    }
}
