//! The independence sampler on too many states to tabulate every pair. The proposal comes from one
//! alias table, and acceptance is decided in `f32`, so back ends agree in law and not bit for bit.

use fearless_simd::{Level, Simd};

use crate::formula::{self, LANES as N, Program, Scratch, VOID};
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row};
use crate::kernel::random::{Streams, fraction, scale};
use crate::kernel::source::ShaderText;
use crate::kernel::stepper::{Stepper, move_by_move};
use crate::kernel::{Reading, States};
use crate::spaces::numbered::lookups::Lookups;
use crate::spaces::numbered::table::Slot;

pub struct IndependentKernel {
    /// As many as some power of two.
    pub proposal: Vec<Slot>,
    /// Each state's log(π/p) as the sum of two floats, the first [`VOID`] at weight zero.
    pub levels: Vec<[f32; 2]>,
    /// The chance of accepting, as a function of the rise in level.
    pub rule: Program,
    pub lookups: Lookups,
}

pub struct State {
    simd: Level,
    at: Row<u32, N>,
    scratch: Scratch,
}

#[derive(Default)]
pub struct Move {
    proposed: Row<u32, N>,
    uniform: Row<f32, N>,
}

impl LaneKernel<N> for IndependentKernel {
    type State = State;
    const TABULATED: bool = false;

    fn words(&self) -> usize {
        1
    }

    fn cost(&self) -> f64 {
        5.0
    }

    fn load(&self, simd: Level, states: States) -> State {
        State { simd, at: Row::gather(states, 0), scratch: self.rule.scratch() }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        words[0] = state.at[lane];
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        move_by_move(self, run);
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        self.lookups.observe(&state.at, wanted, visit);
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        first.at[lane] != second.at[lane]
    }

    fn shader(&self) -> Option<LaneShader> {
        let mut tables: Vec<u32> =
            [bytemuck::cast_slice(&self.proposal), bytemuck::cast_slice(&self.levels)].concat();
        let source = (self.lookups.shader(ShaderText::default(), &mut tables))
            .count("SLOTS", self.proposal.len())
            .code(formula::WGSL)
            .acceptance(&self.rule)
            .code(include_str!("../../../../shaders/numbered/independence/kernel.wgsl"));
        Some(LaneShader { burst: 4, source, tables, derived: 0, indexed: false, passes: 0 })
    }
}

impl Stepper<N> for IndependentKernel {
    type Draw = Move;

    #[inline(always)]
    fn blank_draw(&self) -> Move {
        Move::default()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, _: S, streams: &mut Streams<N>, drawn: &mut Move) {
        let mut coins = Row::<u32, N>::default();
        for lane in 0..N {
            drawn.proposed[lane] = scale(streams.word(lane), self.proposal.len() as u32);
        }
        streams.uniforms(&mut coins);
        for (proposed, &coin) in drawn.proposed.iter_mut().zip(coins.iter()) {
            *proposed = self.proposal[*proposed as usize].toss(coin);
        }
        for lane in 0..N {
            drawn.uniform[lane] = fraction(streams.word(lane));
        }
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, _: S, state: &mut State, drawn: &Move, moved: &mut Row<u32, N>) {
        let (mut rise, mut chance) = ([0.0; N], [0.0; N]);
        for (lane, rise) in rise.iter_mut().enumerate() {
            let (from, to) =
                (self.levels[state.at[lane] as usize], self.levels[drawn.proposed[lane] as usize]);
            *rise = (to[0] - from[0]) + (to[1] - from[1]);
        }
        self.rule.run(state.simd, &[rise], &mut state.scratch, &mut chance);
        let offset = self.rule.offset() as f32;
        for lane in 0..N {
            let accepted =
                (drawn.uniform[lane] <= chance[lane] + offset) & (rise[lane] > VOID / 2.0);
            let change =
                (state.at[lane] ^ drawn.proposed[lane]) & u32::from(accepted).wrapping_neg();
            state.at[lane] ^= change;
            moved[lane] = moved[lane].wrapping_add(u32::from(change != 0));
        }
    }
}
