//! A walk through space, on a grid or not, whose log-density is a formula evaluated at each step.
//! It decides in `f32`, so back ends agree in law and not bit for bit.

use fearless_simd::Level;

use super::States;
use super::gauges::{Floats, Gauges, Points, program_of_point};
use super::lanes::{LaneKernel, LaneShader};
use super::proposal::{Kind, Move, Proposal};
use super::random::Streams;
use super::walls::Walls;
use crate::formula::{Formula, Frame, LANES as N, Program, Scratch, VOID};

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
    proposed: Points,
    density_scratch: Scratch,
    rule_scratch: Scratch,
}

impl WalkKernel {
    #[inline(always)]
    fn propose(&self, state: &mut State, drawn: &Move, open: &mut Floats) {
        let (point, step) = (state.point.axes(), drawn.step.axes());
        let mut length = Floats([1.0; N]);
        if self.proposal.kind == Kind::HitAndRun {
            let [from, to] = self.walls.chord(point, step);
            (0..N).for_each(|lane| {
                length.0[lane] = from[lane] + (to[lane] - from[lane]) * drawn.spare.0[lane]
            });
        }
        for ((proposed, at), step) in state.proposed.axes_mut().iter_mut().zip(point).zip(step) {
            for lane in 0..N {
                proposed[lane] = drawn.keep.0[lane] * at[lane] + length.0[lane] * step[lane];
            }
        }
        if self.proposal.kind != Kind::HitAndRun {
            self.walls.close_outside(state.proposed.axes(), &mut open.0);
        }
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
        8 * self.words() + 100
    }

    fn load(&self, simd: Level, states: States) -> State {
        let point = Points::load(self.words(), states);
        let (mut level, mut density_scratch) = (Floats::ZERO, self.density.program.scratch());
        self.density.program.run(simd, point.axes(), &mut density_scratch, &mut level.0);
        State {
            simd,
            proposed: point.clone(),
            point,
            level,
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
        let mut open = Floats([1.0; N]);
        self.propose(state, drawn, &mut open);

        let (mut level, mut rise, mut chance) = (Floats::ZERO, Floats::ZERO, Floats::ZERO);
        if self.density.needs_f64 {
            rise.0 = std::array::from_fn(|lane| self.exact_rise(state, lane));
            level = rise;
        } else {
            self.density.program.run(
                state.simd,
                state.proposed.axes(),
                &mut state.density_scratch,
                &mut level.0,
            );
            (0..N).for_each(|lane| rise.0[lane] = level.0[lane] - state.level.0[lane]);
        }
        self.rule.run(
            state.simd,
            std::slice::from_ref(&rise.0),
            &mut state.rule_scratch,
            &mut chance.0,
        );

        let (offset, mut accepted) = (self.rule.offset() as f32, [0u32; N]);
        for lane in 0..N {
            let passes = (drawn.uniform.0[lane] <= (chance.0[lane] + offset) * open.0[lane])
                & (level.0[lane] > VOID);
            accepted[lane] = u32::from(passes).wrapping_neg();
            moved[lane] = moved[lane].wrapping_add(u32::from(passes));
        }
        // Seen to be all ones or zeros, the masks would be compiled into masked stores, which are slow.
        let accepted = std::hint::black_box(&accepted);
        take_where(accepted, &level.0, &mut state.level.0);
        for (at, proposed) in state.point.axes_mut().iter_mut().zip(state.proposed.axes()) {
            take_where(accepted, proposed, at);
        }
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

#[inline(always)]
fn take_where(mask: &[u32; N], new: &[f32; N], old: &mut [f32; N]) {
    for lane in 0..N {
        let bits = old[lane].to_bits();
        old[lane] = f32::from_bits(bits ^ ((bits ^ new[lane].to_bits()) & mask[lane]));
    }
}
