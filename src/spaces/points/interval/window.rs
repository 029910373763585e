//! The uniform law on `0..states`, proposing any of the places within `radius`, the present one too.

use fearless_simd::Simd;

use crate::kernel::lanes::{LaneShader, MoveRun, Row};
use crate::kernel::random::{Choices, Streams, scale};
use crate::kernel::source::ShaderText;
use crate::kernel::stepper::{Stepper, move_by_move};
use crate::spaces::numbered::lookups::Lookups;
use crate::spaces::numbered::one_word::{N, OneWordKernel};

pub struct WindowKernel {
    pub states: u32,
    pub radius: u32,
    /// For a proposal that is inside.
    pub threshold: u32,
    pub lookups: Lookups,
}

#[derive(Clone, Copy, Default)]
pub struct Move {
    /// In two's complement.
    offset: Row<u32, N>,
    uniform: Row<u32, N>,
}

impl OneWordKernel for WindowKernel {
    const COST: f64 = 0.8;

    fn lookups(&self) -> &Lookups {
        &self.lookups
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Row<u32, N>, N>) {
        move_by_move(self, run);
    }

    fn shader(&self) -> LaneShader {
        let mut tables = Vec::new();
        let source = (self.lookups.shader(ShaderText::default(), &mut tables))
            .constant("PLACES", &self.states)
            .constant("RADIUS", &self.radius)
            .constant("THRESHOLD", &self.threshold)
            .code(include_str!("../../../../shaders/points/interval/window.wgsl"));
        LaneShader { burst: 4, source, tables, derived: 0, indexed: false, passes: 1 }
    }
}

impl Stepper<N> for WindowKernel {
    type Draw = Move;

    #[inline(always)]
    fn blank_draw(&self) -> Move {
        Move::default()
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Move) {
        let choices = Choices::new(2 * self.radius + 1);
        streams.unbiased(simd, choices, &mut drawn.offset);
        for offset in drawn.offset.iter_mut() {
            *offset = scale(*offset, choices.count).wrapping_sub(self.radius);
        }
        streams.uniforms(&mut drawn.uniform);
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, _: S, state: &mut Self::State, drawn: &Move, moved: &mut Row<u32, N>) {
        for lane in 0..N {
            let inside = state[lane].wrapping_add(drawn.offset[lane]) < self.states;
            let offset = drawn.offset[lane]
                & u32::from(inside & (drawn.uniform[lane] < self.threshold)).wrapping_neg();
            state[lane] = state[lane].wrapping_add(offset);
            moved[lane] = moved[lane].wrapping_add(u32::from(offset != 0));
        }
    }

    /// The second copy proposes the first's place if it can reach it, and otherwise steps the other way.
    #[inline(always)]
    fn couple<S: Simd>(
        &self,
        _: S,
        [first, second]: &[Self::State; 2],
        drawn: &Move,
        adapted: &mut Move,
    ) -> bool {
        *adapted = *drawn;
        for (lane, offset) in adapted.offset.iter_mut().enumerate() {
            let joining = first[lane].wrapping_add(*offset).wrapping_sub(second[lane]);
            *offset = if (joining as i32).unsigned_abs() <= self.radius {
                joining
            } else {
                offset.wrapping_neg()
            };
        }
        true
    }
}
