//! The proximal sampler, as a kernel whose every move is one *pass*: one evaluation of the density.
//!
//! The *anchor* is a point of the region at which the log-density and its gradient, the *force*, are known. The
//! tangent there bounds the log-density, and so gives a Gaussian envelope to propose from. A step's first
//! pass draws y and tries for an anchor nearer the envelope's mean. Trials follow, with such a try after
//! every few. An accepted point is the next step's first anchor. Each lane counts its own steps.

use std::sync::Arc;

use faer::Mat;
use fearless_simd::Level;
use fearless_simd::prelude::*;

use super::walls::Walls;
use crate::formula::math::{self, Fused, Reals};
use crate::formula::{self, GradientProgram, LANES as N, Lanes, Scratch, TILE, VOID, load, store};
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun};
use crate::kernel::source::ShaderText;
use crate::kernel::{Reading, States};
use crate::spaces::points::leapfrog::matrix::Matrix;
use crate::spaces::points::observables::{Floats, Points};
use crate::spaces::points::walk::proposal::{Kind, Move, Proposal};

/// Steps are counted in an `f32`, whose whole numbers end here.
pub const MOST_STEPS: f64 = (1 << 24) as f64;
/// Turn 0 begins a step, this one tries for a better anchor, and those between are trials.
const LAST_TURN: f32 = 6.0;
/// A try goes at most this share of Newton's step, so that it stops short of a wall.
const FULL_STRIDE: f32 = 0.95;
/// Tries that have shrunk to this are jammed against a wall, perhaps where the density is steep and the
/// envelope useless. The next anchor is then a random way towards the centre, whether or not that is better.
const JAMMED_STRIDE: f32 = 1e-3;
/// A point whose squared force is greater is taken to be outside. Only a point on a wall can have one.
const STEEPEST: f32 = 1e20;
/// The shader loops over the rows of a larger matrix. Written out, its code would grow as dim².
const MOST_UNROLLED_ROWS: usize = 16;
/// Arithmetic operations in a unit of cost.
const OPERATIONS: f64 = 50.0;
/// A state has three vectors, and then these numbers.
const VECTORS: usize = 3;
const LEVEL: usize = 0;
const TURN: usize = 1;
const STRIDE: usize = 2;
const STEPS: usize = 3;
const NUMBERS: usize = 4;

/// The words of one chain: its anchor, the force there and y, and then its numbers.
#[derive(Clone, Copy)]
pub struct State<'a>(pub &'a [u32]);

impl State<'_> {
    /// A chain that is about to take its first step from a point, where nothing is known yet.
    pub fn at(mut point: Vec<f32>) -> Vec<u32> {
        point.resize(VECTORS * point.len(), 0.0);
        point.into_iter().chain([VOID, 0.0, FULL_STRIDE, 0.0]).map(f32::to_bits).collect()
    }

    /// The anchor, which between steps is the chain's point.
    pub fn point(self) -> impl Iterator<Item = f32> {
        self.0[..(self.0.len() - NUMBERS) / VECTORS].iter().map(|&word| f32::from_bits(word))
    }

    pub fn level(self) -> f32 {
        f32::from_bits(self.0[self.0.len() - NUMBERS + LEVEL])
    }

    pub fn steps(self) -> f64 {
        f32::from_bits(self.0[self.0.len() - NUMBERS + STEPS]).into()
    }
}

/// The density and its walls, in the sampler's coordinates.
pub struct Field {
    program: Arc<GradientProgram>,
    /// The matrix that takes those coordinates to the program's inputs, by rows.
    entries: Vec<f32>,
    to_inputs: Matrix,
    to_force: Matrix,
    walls: Walls,
    /// About the potential's second derivative along each axis.
    pub curvatures: Vec<f64>,
}

impl Field {
    pub fn new(
        program: Arc<GradientProgram>,
        to_inputs: &Mat<f64>,
        walls: Walls,
        curvatures: Vec<f64>,
    ) -> Self {
        let dim = curvatures.len();
        let entry = |row: usize, column: usize| to_inputs[(row, column)] as f32;
        Self {
            program,
            entries: (0..dim * dim).map(|index| entry(index / dim, index % dim)).collect(),
            to_inputs: Matrix::new(dim, entry),
            to_force: Matrix::new(dim, |row, column| entry(column, row)),
            walls,
            curvatures,
        }
    }

    /// The log-density for some inputs of the program.
    pub fn levels(&self, simd: Level, inputs: &[Lanes]) -> Lanes {
        let (mut levels, mut gradient) = ([0.0; N], inputs.to_vec());
        self.program.run(simd, inputs, &mut self.program.scratch(), &mut levels, &mut gradient);
        levels
    }

    /// About how far rounding moves the curved wall, which is placed by its centre.
    pub fn wall_rounding(&self) -> f64 {
        let centre = self.walls.oval.iter().flat_map(|oval| &oval.centre);
        f64::from(f32::EPSILON * centre.fold(0.0, |most, entry| entry.abs().max(most)))
    }

    /// The work of a pass.
    pub fn cost(&self) -> f64 {
        let own = 150 + 80 * self.curvatures.len() + self.to_inputs.cost() + self.to_force.cost();
        (self.program.cost() + self.walls.cost() + own) as f64 / OPERATIONS
    }
}

pub struct ProximalKernel {
    field: Arc<Field>,
    noise: Proposal,
    eta: f32,
    /// The least curvature that the envelope relies on: 1 or 0.
    convexity: f32,
    /// The envelope's variance.
    variance: f32,
    /// For each axis, Newton's step over the way to the envelope's mean.
    newton: Vec<f32>,
    /// A chain stops after so many steps.
    steps: f32,
}

/// A block of chains.
pub struct Chains {
    /// The words of a [`State`].
    held: Points,
    /// The rest is room for a pass: the envelope's mean before and after the walls push it, and Σ v·b.
    unpushed: Points,
    mean: Points,
    pushed_offsets: Floats,
    /// 1 where this pass is a trial.
    pub(super) is_trial: Floats,
    /// The point that is evaluated, and what is found there.
    point: Points,
    inputs: Points,
    gradient: Points,
    force: Points,
    level: Floats,
    excess: Floats,
    /// For a trial, the logarithm of the chance of accepting it.
    pub(super) log_chance: Floats,
    scratch: Scratch,
}

impl ProximalKernel {
    pub fn new(field: Arc<Field>, eta: f64, is_strongly_convex: bool, steps: f64) -> Self {
        let convexity = f64::from(is_strongly_convex);
        let newton =
            |curvature: &f64| ((1.0 + eta * convexity) / (1.0 + eta * curvature)).min(1.0) as f32;
        Self {
            noise: Proposal::new(Kind::Gaussian, field.curvatures.len(), Vec::new()),
            eta: eta as f32,
            convexity: convexity as f32,
            variance: (eta / (1.0 + eta * convexity)) as f32,
            newton: field.curvatures.iter().map(newton).collect(),
            steps: steps as f32,
            field,
        }
    }

    /// Draws y where a step begins, finds the envelope's mean, and chooses the point to evaluate.
    #[inline(always)]
    fn propose<S: Simd>(&self, simd: S, chains: &mut Chains, drawn: &Move) {
        let (dim, noise) = (self.noise.dim, drawn.step.axes());
        let (anchor, rest) = chains.held.axes_mut().split_at_mut(dim);
        let (force, rest) = rest.split_at_mut(dim);
        let (noisy, numbers) = rest.split_at_mut(dim);
        let (unpushed, mean) = (chains.unpushed.axes_mut(), chains.mean.axes_mut());
        let (root, shrink) = (self.eta.sqrt(), self.variance / self.eta);
        for tile in 0..N / TILE {
            let begins = load(simd, &numbers[TURN], tile).simd_eq(0.0);
            for axis in 0..dim {
                let at = load(simd, &anchor[axis], tile);
                let fresh = load(simd, &noise[axis], tile).fused(root, at);
                let y = begins.select(fresh, load(simd, &noisy[axis], tile));
                let pull = at.fused(self.convexity, load(simd, &force[axis], tile));
                let centre = pull.fused(self.variance, y * shrink);
                store(y, &mut noisy[axis], tile);
                store(centre, &mut unpushed[axis], tile);
                store(centre, &mut mean[axis], tile);
            }
        }
        self.field.walls.push(simd, mean, &mut chains.pushed_offsets.0);
        let (point, spread) = (chains.point.axes_mut(), self.variance.sqrt());
        for tile in 0..N / TILE {
            let (turn, stride) =
                (load(simd, &numbers[TURN], tile), load(simd, &numbers[STRIDE], tile));
            let is_trial = turn.simd_gt(0.0) & turn.simd_lt(LAST_TURN);
            let is_jammed = stride.simd_lt(JAMMED_STRIDE);
            let retreat = load(simd, &drawn.uniform.0, tile) * spread.min(1.0);
            for axis in 0..dim {
                let (at, centre) = (load(simd, &anchor[axis], tile), load(simd, &mean[axis], tile));
                let trial = load(simd, &noise[axis], tile).fused(spread, centre);
                let nearer = (centre - at).fused(stride * self.newton[axis], at);
                let tried = is_jammed.select(at - retreat * at, nearer);
                store(is_trial.select(trial, tried), &mut point[axis], tile);
            }
            store(
                is_trial.select(math::all(turn, 1.0), math::all(turn, 0.0)),
                &mut chains.is_trial.0,
                tile,
            );
        }
    }

    #[inline(always)]
    fn evaluate<S: Simd>(&self, simd: S, chains: &mut Chains) {
        let Field { program, to_inputs, to_force, walls, .. } = &*self.field;
        walls.excess(simd, chains.point.axes(), &mut chains.excess.0);
        to_inputs.multiply(simd, chains.point.axes(), chains.inputs.axes_mut());
        let (level, gradient) = (&mut chains.level.0, chains.gradient.axes_mut());
        program.run(simd.level(), chains.inputs.axes(), &mut chains.scratch, level, gradient);
        to_force.multiply(simd, chains.gradient.axes(), chains.force.axes_mut());
    }

    /// Accepts or refuses each trial, and keeps each other point that is a better anchor.
    #[inline(always)]
    fn settle<S: Simd>(&self, simd: S, chains: &mut Chains, drawn: &Move) {
        let (dim, zero) = (self.noise.dim, Reals::splat(simd, 0.0));
        let (anchor, rest) = chains.held.axes_mut().split_at_mut(dim);
        let (force, rest) = rest.split_at_mut(dim);
        let (noisy, numbers) = rest.split_at_mut(dim);
        let (point, next_force) = (chains.point.axes(), chains.force.axes());
        let (unpushed, mean) = (chains.unpushed.axes(), chains.mean.axes());
        for tile in 0..N / TILE {
            // The rise that the envelope allows, Σ v·(b − n·u), and the fall in the squared distance from y.
            let (mut allowed, mut nearer, mut steepness) = (zero, zero, zero);
            let mut slack = load(simd, &chains.pushed_offsets.0, tile);
            for axis in 0..dim {
                let (at, to) = (load(simd, &anchor[axis], tile), load(simd, &point[axis], tile));
                let (step, y) = (to - at, load(simd, &noisy[axis], tile));
                allowed = step
                    .fused(-0.5 * self.convexity, load(simd, &force[axis], tile))
                    .fused(step, allowed);
                slack = (load(simd, &mean[axis], tile) - load(simd, &unpushed[axis], tile))
                    .fused(to, slack);
                nearer = ((y - at) + (y - to)).fused(step, nearer);
                let next = load(simd, &next_force[axis], tile);
                steepness = next.fused(next, steepness);
            }
            let (level, next_level) =
                (load(simd, &numbers[LEVEL], tile), load(simd, &chains.level.0, tile));
            let (rise, steps) = (next_level - level, load(simd, &numbers[STEPS], tile));
            let is_open = load(simd, &chains.excess.0, tile).simd_le(0.0)
                & next_level.simd_gt(VOID)
                & steepness.simd_lt(STEEPEST)
                & steps.simd_lt(self.steps);
            let log_chance = is_open.select(rise - allowed - slack / self.variance, zero + VOID);
            let is_trial = load(simd, &chains.is_trial.0, tile).simd_gt(0.0);
            let accepts = is_trial
                & math::ln_positive(load(simd, &drawn.uniform.0, tile)).simd_lt(log_chance);
            let (turn, stride) =
                (load(simd, &numbers[TURN], tile), load(simd, &numbers[STRIDE], tile));
            let is_jammed = stride.simd_lt(JAMMED_STRIDE);
            let improves = is_open & nearer.fused(0.5 / self.eta, rise).simd_gt(0.0);
            let moves = accepts | (!is_trial & (improves | (is_open & is_jammed)));
            for axis in 0..dim {
                for (held, next) in
                    [(&mut anchor[axis], &point[axis]), (&mut force[axis], &next_force[axis])]
                {
                    store(moves.select(load(simd, next, tile), load(simd, held, tile)), held, tile);
                }
            }

            let level = moves.select(next_level, level);
            let turn = is_trial
                .select(turn + 1.0, level.simd_gt(VOID).select(zero + 1.0, zero + LAST_TURN));
            let tried = improves.select((stride * 2.0).min(FULL_STRIDE), stride * 0.25);
            let tried = is_jammed.select(zero + FULL_STRIDE, tried);
            store(level, &mut numbers[LEVEL], tile);
            store(accepts.select(zero, turn), &mut numbers[TURN], tile);
            store(
                accepts.select(zero + FULL_STRIDE, is_trial.select(stride, tried)),
                &mut numbers[STRIDE],
                tile,
            );
            store(accepts.select(steps + 1.0, steps), &mut numbers[STEPS], tile);
            store(log_chance, &mut chains.log_chance.0, tile);
        }
    }
}

impl LaneKernel<N> for ProximalKernel {
    type State = Chains;
    const TABULATED: bool = false;

    fn words(&self) -> usize {
        VECTORS * self.noise.dim + NUMBERS
    }

    fn cost(&self) -> f64 {
        self.field.cost()
    }

    fn bytes(&self) -> usize {
        12 * self.words() + 100
    }

    fn load(&self, _: Level, states: States) -> Chains {
        let room = || Points::zeros(self.noise.dim);
        Chains {
            held: Points::load(self.words(), states),
            unpushed: room(),
            mean: room(),
            pushed_offsets: Floats::ZERO,
            is_trial: Floats::ZERO,
            point: room(),
            inputs: room(),
            gradient: room(),
            force: room(),
            level: Floats::ZERO,
            excess: Floats::ZERO,
            log_chance: Floats::ZERO,
            scratch: self.field.program.scratch(),
        }
    }

    fn store(&self, chains: &Chains, lane: usize, words: &mut [u32]) {
        chains.held.store(lane, words);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Chains, N>) {
        let MoveRun { simd, streams, copies, moves, .. } = run;
        let (chains, mut drawn) = (&mut copies[0], self.noise.blank_draw());
        for _ in 0..moves {
            let steps = &chains.held.axes()[VECTORS * self.noise.dim + STEPS];
            if steps.iter().all(|&steps| steps >= self.steps) {
                return;
            }
            self.noise.draw_unshaped(simd, streams, &mut drawn);
            self.propose(simd, chains, &drawn);
            self.evaluate(simd, chains);
            self.settle(simd, chains, &drawn);
        }
    }

    /// Each reading is a word of the state.
    fn observe(&self, chains: &mut Chains, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        wanted
            .iter()
            .for_each(|reading| visit(bytemuck::cast_slice(&chains.held.axes()[reading.index()])));
    }

    fn differs(&self, [first, second]: &[Chains; 2], lane: usize) -> bool {
        first.held.differs(&second.held, lane)
    }

    fn shader(&self) -> Option<LaneShader> {
        let (Field { program, entries, walls, .. }, dim) = (&*self.field, self.noise.dim);
        let mut tables: Vec<_> = entries.iter().map(|entry| entry.to_bits()).collect();
        let source = ShaderText::default().count("DIM", dim).code(formula::WGSL);
        let source = if dim <= MOST_UNROLLED_ROWS {
            source.count("ROWS", dim)
        } else {
            source.constant("ROWS", &(dim as u32)).passes(2 * dim as u32)
        };
        let source = self.noise.vectors_shader(walls.shader(source, &mut tables), &mut tables);
        let (input, output) =
            (|axis| format!("inputs[{axis}]"), |axis| format!("gradient[{axis}]"));
        let log_density = program.wgsl("log_density", &input, &output, tables.len() as u32);
        tables.extend(program.table());
        let source = source
            .code(&log_density)
            .constant("ETA", &self.eta)
            .constant("CONVEXITY", &self.convexity)
            .constant("VARIANCE", &self.variance)
            .constant("NEWTON", &self.newton[..])
            .constant("LAST_STEP", &self.steps)
            .constant("LAST_TURN", &LAST_TURN)
            .constant("FULL_STRIDE", &FULL_STRIDE)
            .constant("JAMMED_STRIDE", &JAMMED_STRIDE)
            .constant("STEEPEST", &STEEPEST)
            .constant("VOID", &VOID)
            .code(include_str!("../../../../shaders/points/proximal/kernel.wgsl"));
        let passes = 2 + program.loop_passes();
        Some(LaneShader { burst: 1, source, tables, derived: 0, indexed: false, passes })
    }
}
