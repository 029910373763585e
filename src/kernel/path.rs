//! A walk on `0..n`. One word makes a step: its top bit is the direction, the rest a uniform.

use fearless_simd::{Level, Simd};

use super::States;
use super::gather::look_up;
use super::lanes::{LaneKernel, LaneShader, Row, Run, bursts, move_by_move};
use super::lookups::Lookups;
use super::random::Streams;
use super::source::Source;

const N: usize = 128;
/// Moves drawn at a time.
const BURST: usize = 16;
const UP: u32 = 1 << 31;

pub struct PathKernel {
    /// At 2x the threshold for stepping down from x, and at 2x + 1 for stepping up.
    pub thresholds: Vec<u32>,
    pub lookups: Lookups,
}

impl PathKernel {
    #[inline(always)]
    fn step(
        &self,
        state: &mut [u32; N],
        drawn: &[u32; N],
        thresholds: &mut Row<u32, N>,
        moved: &mut [u32; N],
    ) {
        for lane in 0..N {
            thresholds[lane] = 2 * state[lane] + (drawn[lane] >> 31);
        }
        look_up(&self.thresholds, thresholds);
        for lane in 0..N {
            // All ones if the uniform is below the threshold, and the other if the step is down.
            let accepted = ((drawn[lane] & !UP).wrapping_sub(thresholds[lane]) as i32 >> 31) as u32;
            let down = (!drawn[lane] as i32 >> 31) as u32;
            state[lane] = state[lane].wrapping_add((down | 1) & accepted);
            moved[lane] = moved[lane].wrapping_sub(accepted);
        }
    }
}

impl LaneKernel<N> for PathKernel {
    type State = Row<u32, N>;
    type Move = Row<u32, N>;

    fn words(&self) -> usize {
        1
    }

    fn cost(&self) -> f64 {
        0.7
    }

    fn load(&self, _: Level, states: States) -> Self::State {
        Row::gather(states, 0)
    }

    fn store(&self, state: &Self::State, lane: usize, words: &mut [u32]) {
        words[0] = state[lane];
    }

    #[inline(always)]
    fn blank_move(&self) -> Self::Move {
        Row::default()
    }

    #[inline(always)]
    fn draw(&self, streams: &mut Streams<N>, drawn: &mut Self::Move) {
        for lane in 0..N {
            drawn[lane] = streams.word(lane);
        }
    }

    #[inline(always)]
    fn apply(&self, state: &mut Self::State, drawn: &Self::Move, moved: &mut [u32; N]) {
        self.step(state, drawn, &mut Row::default(), moved);
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: Run<S, Self::State, N>) {
        let [state] = run.copies else { return move_by_move(self, run) };
        let (mut words, mut thresholds) = (Row([[0; N]; BURST]), Row::default());
        for length in bursts(run.moves, BURST) {
            run.streams.fill(run.simd, &mut words[..length]);
            for drawn in &words[..length] {
                self.step(state, drawn, &mut thresholds, run.moved);
            }
        }
    }

    /// Copies that are apart step in opposite directions.
    #[inline(always)]
    fn couple(
        &self,
        [first, second]: &[Self::State; 2],
        drawn: &Self::Move,
        adapted: &mut Self::Move,
    ) -> bool {
        for lane in 0..N {
            adapted[lane] = drawn[lane] ^ if first[lane] == second[lane] { 0 } else { UP };
        }
        true
    }

    fn observe(&self, state: &mut Self::State, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
        self.lookups.observe(state, wanted, visit);
    }

    fn differs(&self, [first, second]: &[Self::State; 2], lane: usize) -> bool {
        first[lane] != second[lane]
    }

    fn shader(&self) -> Option<LaneShader> {
        let mut tables = self.thresholds.clone();
        let source = self
            .lookups
            .shader(Source::default(), &mut tables)
            .code(include_str!("../../shaders/path.wgsl"));
        Some(LaneShader { burst: 4, source, tables, derived: 0, indexed: false, passes: 0 })
    }
}
