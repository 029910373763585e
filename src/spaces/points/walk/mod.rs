//! A walk through space, on a grid or not, whose log-density is a formula evaluated at each step.
//! It decides in `f32`, so back ends agree in law and not bit for bit.

mod acceptance;
pub mod coupling;
mod density;
pub mod proposal;
pub mod walls;

pub use density::Density;

use fearless_simd::prelude::*;
use fearless_simd::{Level, mask32x16, u32x16};

use super::observables::{Observables, Points, program_of_point};
use crate::formula::math::Reals;
use crate::formula::{LANES as N, Lanes, Program, TILE, VOID, load, store};
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row};
use crate::kernel::random::Streams;
use crate::kernel::stepper::{Stepper, move_by_move};
use crate::kernel::{Pairing, Reading, States, word};
use acceptance::{Acceptance, Verdicts, lanes_of};
use proposal::{Kind, Move, Proposal};
use walls::Walls;

/// Why a kernel of points may have no shader.
pub const NEEDS_F64: &str = "this model's density needs f64, which GPUs lack";

pub struct WalkKernel {
    pub proposal: Proposal,
    pub walls: Walls,
    pub density: Density,
    /// The chance of accepting, as a function of the logarithm of the ratio of densities.
    pub rule: Program,
    /// If the rule is Metropolis's, its greatest chance. The CPU then does without the program.
    pub metropolis: Option<f32>,
    pub observables: Observables,
}

pub struct State {
    simd: Level,
    point: Points,
    /// Room for a proposal, and for the next point. A grid needs neither.
    proposed: Points,
    next: Points,
    acceptance: Acceptance,
}

impl WalkKernel {
    /// Moves the point itself, since a step changes one coordinate. [`take_back`] must follow.
    #[inline(always)]
    fn try_on_grid<S: Simd>(
        &self,
        simd: S,
        state: &mut State,
        drawn: &Move,
        moved: &mut Row<u32, N>,
    ) -> Verdicts {
        let point = state.point.axes_mut();
        move_to_neighbour(simd, point, drawn, &self.walls.sides, &mut state.acceptance.open.0);
        self.walls.close_outside_rest(point, &mut state.acceptance.open.0);
        self.accept(simd, &mut state.acceptance, point, drawn, moved)
    }

    /// Runs single chains on a grid. Taking steps back has to wait for the verdicts, and the next
    /// move is drawn in that time.
    #[inline(always)]
    fn run_on_grid<S: Simd>(&self, run: MoveRun<S, State, N>) {
        let MoveRun { simd, streams, copies, moves, moved, .. } = run;
        let (state, mut drawn) = (&mut copies[0], [self.blank_draw(), self.blank_draw()]);
        let mut verdicts = [u16::MAX; N / TILE];
        for turn in 0..=moves {
            let (this, last) = (turn as usize & 1, !turn as usize & 1);
            if turn < moves {
                self.proposal.draw(simd, streams, &mut drawn[this]);
            }
            take_back(state, &drawn[last], verdicts);
            if turn < moves {
                verdicts = self.try_on_grid(simd, state, &drawn[this], moved);
            }
        }
    }

    /// Runs hit-and-run pairs, whose coupling needs both chords and random words of its own.
    #[inline(always)]
    fn run_on_chords<S: Simd>(&self, run: MoveRun<S, State, N>) {
        let MoveRun { simd, streams, copies, moves, moved, .. } = run;
        let Some(pair) = copies.first_chunk_mut::<2>() else { return };
        let mut drawn = self.blank_draw();
        let mut uncounted = Row::default();
        for _ in 0..moves {
            self.draw(simd, streams, &mut drawn);
            let [first, second] = pair;
            coupling::propose_on_chords(
                &self.proposal,
                &self.walls,
                streams,
                &drawn,
                [&first.point, &second.point],
                [&mut first.proposed, &mut second.proposed],
            );
            for (copy, state) in pair.iter_mut().enumerate() {
                state.acceptance.open.0.fill(1.0);
                self.settle(simd, state, &drawn, if copy > 0 { &mut uncounted } else { moved });
            }
        }
    }

    /// Goes to the proposed point in the lanes that accept it.
    #[inline(always)]
    fn settle<S: Simd>(&self, simd: S, state: &mut State, drawn: &Move, moved: &mut Row<u32, N>) {
        let verdicts =
            self.accept(simd, &mut state.acceptance, state.proposed.axes(), drawn, moved);
        for (tile, verdict) in verdicts.into_iter().enumerate() {
            let accepted = mask32x16::from_bitmask(simd, verdict.into());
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
    }

    #[inline(always)]
    fn propose(&self, state: &mut State, drawn: &Move) {
        let open = &mut state.acceptance.open.0;
        open.fill(1.0);
        let (point, step, proposed) =
            (state.point.axes(), drawn.step.axes(), state.proposed.axes_mut());
        if self.proposal.kind == Kind::HitAndRun {
            let lengths = drawn.lengths_on(&self.walls.chord(point, step));
            drawn.go_along(point, &lengths, proposed);
            return;
        }
        for ((proposed, at), step) in proposed.iter_mut().zip(point).zip(step) {
            (0..N).for_each(|lane| proposed[lane] = drawn.keep.0[lane] * at[lane] + step[lane]);
        }
        self.walls.close_outside_box(proposed, open);
        self.walls.close_outside_rest(proposed, open);
    }
}

impl LaneKernel<N> for WalkKernel {
    type State = State;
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
        let acceptance = self.acceptance_at(simd, point.axes());
        let room =
            Points::zeros(if self.proposal.kind == Kind::Neighbour { 0 } else { self.words() });
        State { simd, point, proposed: room.clone(), next: room, acceptance }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        state.point.store(lane, words);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        if self.proposal.kind == Kind::HitAndRun && run.pairing == Pairing::Tailored {
            self.run_on_chords(run);
        } else if self.proposal.kind == Kind::Neighbour && run.pairing == Pairing::Single {
            self.run_on_grid(run);
        } else {
            move_by_move(self, run);
        }
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        self.observables.observe(state.simd, &state.point, wanted, visit);
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        first.point.differs(&second.point, lane)
    }

    fn why_no_shader(&self) -> &'static str {
        NEEDS_F64
    }

    fn shader(&self) -> Option<LaneShader> {
        if self.density.needs_f64 {
            return None;
        }
        let mut tables = Vec::new();
        let (source, observing) = self.observables.shader(&mut tables);
        let source = self.walls.shader(source, &mut tables);
        let source = (self.proposal.shader(source, &mut tables))
            .code(&program_of_point(&self.density.program, "log_density", &mut tables))
            .acceptance(&self.rule)
            .constant("MOST_MISSED", &coupling::MOST_MISSED)
            .constant("ROUNDING", &coupling::ROUNDING)
            .constant("ABOVE_ZERO", &coupling::ABOVE_ZERO)
            .code(include_str!("../../../../shaders/points/walk/coupling.wgsl"))
            .code(include_str!("../../../../shaders/points/walk/mod.wgsl"));
        let facets = self.walls.facets.len() as u32;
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

impl Stepper<N> for WalkKernel {
    type Draw = Move;

    #[inline(always)]
    fn blank_draw(&self) -> Move {
        self.proposal.blank_draw()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Move) {
        self.proposal.draw(simd, streams, drawn);
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, state: &mut State, drawn: &Move, moved: &mut Row<u32, N>) {
        if self.proposal.kind == Kind::Neighbour {
            let verdicts = self.try_on_grid(simd, state, drawn, moved);
            take_back(state, drawn, verdicts);
        } else {
            self.propose(state, drawn);
            self.settle(simd, state, drawn, moved);
        }
    }

    #[inline(always)]
    fn couple<S: Simd>(
        &self,
        simd: S,
        [first, second]: &[State; 2],
        drawn: &Move,
        adapted: &mut Move,
    ) -> bool {
        let points = [&first.point, &second.point];
        match self.proposal.kind {
            Kind::Neighbour => coupling::permute_directions(simd, points, drawn, adapted),
            Kind::Gaussian | Kind::Ball => {
                coupling::reflect(simd, &self.proposal, points, drawn, adapted);
            }
            Kind::HitAndRun => return false,
        }
        true
    }
}

/// Takes back the steps on a grid that were refused.
#[inline(always)]
fn take_back(state: &mut State, drawn: &Move, verdicts: Verdicts) {
    let point = state.point.axes_mut();
    for lane in lanes_of(verdicts.map(|accepted| !accepted)) {
        point[drawn.axis[lane] as usize][lane] -= drawn.length.0[lane];
    }
}

/// Moves each point to a neighbour, and closes the lanes where that is outside the box. A grid always has
/// one, with sides of equal length.
#[inline(always)]
fn move_to_neighbour<S: Simd>(
    simd: S,
    point: &mut [Lanes],
    drawn: &Move,
    sides: &[[f32; 2]],
    open: &mut Lanes,
) {
    // What is the same for every axis stays in registers, for two tiles at a time.
    let zero = Reals::splat(simd, 0.0);
    for first in (0..N / TILE).step_by(2) {
        let axes: [u32x16<S>; 2] =
            [word::load(simd, &*drawn.axis, first), word::load(simd, &*drawn.axis, first + 1)];
        let signs = [load(simd, &drawn.length.0, first), load(simd, &drawn.length.0, first + 1)];
        let mut heights = [zero; 2];
        for (index, (at, &[low, _])) in (0u32..).zip(point.iter_mut().zip(sides)) {
            for half in 0..2 {
                let is_drawn = axes[half].simd_eq(index);
                let next = load(simd, at, first + half) + is_drawn.select(signs[half], zero);
                store(next, at, first + half);
                heights[half] = is_drawn.select(next - low, heights[half]);
            }
        }
        for (half, height) in heights.into_iter().enumerate() {
            let is_inside = height.simd_ge(0.0) & height.simd_le(sides[0][1] - sides[0][0]);
            store(is_inside.select(zero + 1.0, zero), open, first + half);
        }
    }
}
