//! A walk through space, on a grid or not, whose log-density is a formula evaluated at each step.
//! It decides in `f32`, so back ends agree in law and not bit for bit.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x16, u32x16};

use super::States;
use super::gauges::{Floats, Gauges, Points, program_of_point};
use super::lanes::{LaneKernel, LaneShader};
use super::proposal::{Kind, Move, Proposal};
use super::random::Streams;
use super::walls::Walls;
use crate::formula::{Formula, Frame, LANES as N, Lanes, Program, Scratch, VOID};

pub struct WalkKernel {
    pub proposal: Proposal,
    pub walls: Walls,
    pub density: Density,
    /// The chance of accepting, as a function of the logarithm of the ratio of densities.
    pub rule: Program,
    pub gauges: Gauges,
}

pub struct Density {
    pub formula: Formula,
    pub frame: Frame,
    pub program: Program,
    /// Set when `f32` would distort the chain. The formula then runs in `f64`, on the CPU alone.
    pub needs_f64: bool,
}

impl Density {
    /// The log-density in `f64` at a kernel's coordinates.
    pub fn exact(&self, coordinates: impl Iterator<Item = f32>) -> f64 {
        let point = coordinates
            .zip(&self.frame.origin)
            .map(|(u, origin)| origin + self.frame.scale * f64::from(u));
        self.formula.eval(&point.collect::<Vec<_>>())
    }
}

pub struct State {
    simd: Level,
    point: Points,
    /// The density program's value at the point.
    level: Floats,
    /// The rest is room for a step: the proposal, 1 if it is in the body, and what follows from it.
    proposed: Points,
    next: Points,
    open: Floats,
    next_level: Floats,
    rise: Floats,
    chance: Floats,
    density_scratch: Scratch,
    rule_scratch: Scratch,
}

impl WalkKernel {
    #[inline(always)]
    fn propose<S: Simd>(&self, simd: S, state: &mut State, drawn: &Move) {
        let open = &mut state.open;
        open.0.fill(1.0);
        let (point, step, proposed) =
            (state.point.axes(), drawn.step.axes(), state.proposed.axes_mut());
        if self.proposal.kind == Kind::HitAndRun {
            let ([from, to], mut length) = (self.walls.chord(point, step), Floats::ZERO);
            (0..N).for_each(|lane| {
                length.0[lane] = from[lane] + (to[lane] - from[lane]) * drawn.spare.0[lane]
            });
            for ((proposed, at), step) in proposed.iter_mut().zip(point).zip(step) {
                (0..N).for_each(|lane| proposed[lane] = at[lane] + length.0[lane] * step[lane]);
            }
            return;
        }
        if self.proposal.kind == Kind::Neighbour {
            step_on_grid(simd, point, drawn, &self.walls.sides, proposed, &mut open.0);
        } else {
            for ((proposed, at), step) in proposed.iter_mut().zip(point).zip(step) {
                (0..N).for_each(|lane| proposed[lane] = drawn.keep.0[lane] * at[lane] + step[lane]);
            }
            self.walls.close_outside_box(proposed, &mut open.0);
        }
        self.walls.close_outside_rest(proposed, &mut open.0);
    }

    /// Chooses its own SIMD level, so that it is compiled once for each and not for each caller too.
    #[inline(never)]
    fn step(&self, state: &mut State, drawn: &Move, moved: &mut [u32; N]) {
        dispatch!(state.simd, simd => {
            self.propose(simd, state, drawn);
            self.weigh(state);
            self.accept(simd, state, drawn, moved);
        });
    }

    /// Finds the proposals' levels and their chances.
    #[inline(always)]
    fn weigh(&self, state: &mut State) {
        if self.density.needs_f64 {
            state.rise.0 = std::array::from_fn(|lane| self.exact_rise(state, lane));
            state.next_level = state.rise;
        } else {
            self.density.program.run(
                state.simd,
                state.proposed.axes(),
                &mut state.density_scratch,
                &mut state.next_level.0,
            );
            for lane in 0..N {
                state.rise.0[lane] = state.next_level.0[lane] - state.level.0[lane];
            }
        }
        self.rule.run(
            state.simd,
            std::slice::from_ref(&state.rise.0),
            &mut state.rule_scratch,
            &mut state.chance.0,
        );
    }

    #[inline(always)]
    fn accept<S: Simd>(&self, simd: S, state: &mut State, drawn: &Move, moved: &mut [u32; N]) {
        let offset = self.rule.offset() as f32;
        let (zero, one) = (u32x16::splat(simd, 0), u32x16::splat(simd, 1));
        for tile in TILES {
            let next_level = load(simd, &state.next_level.0, tile);
            let chance =
                (load(simd, &state.chance.0, tile) + offset) * load(simd, &state.open.0, tile);
            let accepted =
                load(simd, &drawn.uniform.0, tile).simd_le(chance) & next_level.simd_gt(VOID);
            let counts = &mut moved.as_chunks_mut::<TILE>().0[tile];
            (u32x16::from_slice(simd, counts) + accepted.select(one, zero)).store_slice(counts);
            store(
                accepted.select(next_level, load(simd, &state.level.0, tile)),
                &mut state.rise.0,
                tile,
            );
            let both = state.point.axes().iter().zip(state.proposed.axes());
            for (next, (at, proposed)) in state.next.axes_mut().iter_mut().zip(both) {
                store(
                    accepted.select(load(simd, proposed, tile), load(simd, at, tile)),
                    next,
                    tile,
                );
            }
        }
        // Choosing in place would be compiled into masked stores, which are slow on some processors.
        std::mem::swap(&mut state.point, &mut state.next);
        state.level = state.rise;
    }

    /// The rise of the log-density in `f64`, or [`VOID`] at a point of no weight.
    #[inline(never)]
    fn exact_rise(&self, state: &State, lane: usize) -> f32 {
        let level =
            |points: &Points| self.density.exact(points.axes().iter().map(|axis| axis[lane]));
        ((level(&state.proposed) - level(&state.point)) as f32).max(VOID)
    }
}

impl LaneKernel<N> for WalkKernel {
    type State = State;
    type Move = Move;
    const TABULATED: bool = false;

    fn words(&self) -> usize {
        self.proposal.dim
    }

    fn cost(&self) -> f64 {
        let density = self.density.program.cost() * if self.density.needs_f64 { 100 } else { 1 };
        let walls = self.walls.cost() * if self.proposal.kind == Kind::HitAndRun { 2 } else { 1 };
        (self.proposal.cost() + 4 * self.words() + walls + density + self.rule.cost()) as f64 / 50.0
    }

    fn bytes(&self) -> usize {
        12 * self.words() + 100
    }

    fn load(&self, simd: Level, states: States) -> State {
        let point = Points::load(self.words(), states);
        let (mut level, mut density_scratch) = (Floats::ZERO, self.density.program.scratch());
        self.density.program.run(simd, point.axes(), &mut density_scratch, &mut level.0);
        State {
            simd,
            proposed: point.clone(),
            next: point.clone(),
            point,
            level,
            open: level,
            next_level: level,
            rise: level,
            chance: level,
            density_scratch,
            rule_scratch: self.rule.scratch(),
        }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        state.point.store(lane, words);
    }

    #[inline(always)]
    fn blank_move(&self) -> Move {
        self.proposal.blank_move()
    }

    #[inline(always)]
    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Move) {
        self.proposal.draw(streams, drawn);
    }

    #[inline(always)]
    fn apply(&self, state: &mut State, drawn: &Move, moved: &mut [u32; N]) {
        self.step(state, drawn, moved);
    }

    #[inline(always)]
    fn couple(&self, [first, second]: &[State; 2], drawn: &Move, adapted: &mut Move) -> bool {
        self.proposal.couple([&first.point, &second.point], drawn, adapted)
    }

    fn observe(&self, state: &mut State, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
        self.gauges.observe(state.simd, &state.point, wanted, visit);
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        first.point.differs(&second.point, lane)
    }

    fn shader(&self) -> Option<LaneShader> {
        if self.density.needs_f64 {
            return None;
        }
        let mut tables = Vec::new();
        let (source, observing) = self.gauges.shader(&mut tables);
        let source = self.walls.shader(source, self.words(), &mut tables);
        let source = (self.proposal.shader(source, &mut tables))
            .code(&program_of_point(&self.density.program, "log_density", &mut tables))
            .acceptance(&self.rule)
            .code(include_str!("../../shaders/walk.wgsl"));
        let facets = (self.walls.facets.len() / (self.words() + 1)) as u32;
        let passes = 2 + facets + self.density.program.loop_passes().max(observing);
        Some(LaneShader { burst: 1, source, tables, derived: 1, indexed: false, passes })
    }

    /// The level is kept between dispatches, so that their length cannot change a rounding.
    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let level = self.density.exact(state.iter().map(|&word| f32::from_bits(word)))
            - self.density.program.offset();
        vec![(level as f32).max(VOID).to_bits()]
    }
}

/// Lanes are taken this many at a time, so that what is the same for every axis stays in registers.
const TILE: usize = 16;
const TILES: Range<usize> = 0..N / TILE;

#[inline(always)]
fn load<S: Simd>(simd: S, lanes: &Lanes, tile: usize) -> f32x16<S> {
    f32x16::from_slice(simd, &lanes.as_chunks::<TILE>().0[tile])
}

#[inline(always)]
fn store<S: Simd>(values: f32x16<S>, lanes: &mut Lanes, tile: usize) {
    values.store_slice(&mut lanes.as_chunks_mut::<TILE>().0[tile]);
}

/// Proposes a neighbour, and closes the lanes where that is outside the box, which a grid always has.
#[inline(always)]
fn step_on_grid<S: Simd>(
    simd: S,
    point: &[Lanes],
    drawn: &Move,
    sides: &[[f32; 2]],
    proposed: &mut [Lanes],
    open: &mut Lanes,
) {
    let zero = f32x16::splat(simd, 0.0);
    for tile in TILES {
        let (sign, mut gap) = (load(simd, &drawn.spare.0, tile), zero);
        let axis = u32x16::from_slice(simd, &drawn.axis.as_chunks::<TILE>().0[tile]);
        for (index, ((at, proposed), &[low, high])) in
            (0u32..).zip(point.iter().zip(&mut *proposed).zip(sides))
        {
            let next = load(simd, at, tile) + axis.simd_eq(index).select(sign, zero);
            store(next, proposed, tile);
            gap = gap.min((next - low).min(f32x16::splat(simd, high) - next));
        }
        store(gap.simd_ge(0.0).select(zero + 1.0, zero), open, tile);
    }
}
