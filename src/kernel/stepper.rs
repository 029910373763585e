//! Lane kernels that draw a move, whatever the state, and then apply it. A coupling is this file's
//! business: it applies one move to two copies.

use fearless_simd::Simd;

use super::Pairing;
use super::lanes::{LaneKernel, MoveRun, Row};
use super::random::{Choices, Streams};

/// The two halves of a step. A run of whole steps begins with a blank move, and draws each over the last.
pub trait Stepper<const N: usize>: LaneKernel<N> {
    /// The randomness of one step of `N` chains.
    type Draw;

    /// Room for a move. Its contents do not matter.
    fn blank_draw(&self) -> Self::Draw;

    /// Overwrites `drawn` with the next move. What it takes from a lane's stream may depend on that
    /// stream alone, so that a chain's path does not depend on the chains beside it.
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Self::Draw);
    /// Makes the move, and adds 1 to `moved` where it changed the state. It uses no other
    /// randomness, so copies that have met stay together.
    fn apply<S: Simd>(
        &self,
        simd: S,
        state: &mut Self::State,
        drawn: &Self::Draw,
        moved: &mut Row<u32, N>,
    );
    /// Writes the second copy's move under [`Pairing::Tailored`], and says whether there is one.
    /// Whatever the pair's states, that move must have the law of a drawn one, and where the copies
    /// are equal it must take both to the same state.
    #[inline(always)]
    fn couple<S: Simd>(
        &self,
        _simd: S,
        _pair: &[Self::State; 2],
        _drawn: &Self::Draw,
        _adapted: &mut Self::Draw,
    ) -> bool {
        false
    }

    /// Moves an upper and a lower bound under [`Pairing::Bounding`], if [`LaneKernel::BOUNDS`].
    #[inline(always)]
    fn bound<S: Simd>(
        &self,
        _simd: S,
        _pair: &mut [Self::State; 2],
        _drawn: &Self::Draw,
        _moved: &mut Row<u32, N>,
    ) {
    }
}

/// The commonest draw: one of some equally likely choices, and a coin for accepting it.
#[derive(Default)]
pub struct Pick<const N: usize> {
    /// [`scale`](super::random::scale) turns this into the choice.
    pub word: Row<u32, N>,
    /// A 31-bit uniform.
    pub coin: Row<u32, N>,
}

impl<const N: usize> Pick<N> {
    #[inline(always)]
    pub fn redraw<S: Simd>(&mut self, simd: S, streams: &mut Streams<N>, choices: Choices) {
        streams.unbiased(simd, choices, &mut self.word);
        streams.uniforms(&mut self.coin);
    }
}

/// Draws and applies one move after another.
#[inline(always)]
pub fn move_by_move<S: Simd, K: Stepper<N>, const N: usize>(
    kernel: &K,
    run: MoveRun<S, K::State, N>,
) {
    let MoveRun { simd, streams, copies, pairing, moves, moved } = run;
    let mut both = [kernel.blank_draw(), kernel.blank_draw()];
    let mut uncounted = Row::default();
    for _ in 0..moves {
        let [drawn, adapted] = &mut both;
        kernel.draw(simd, streams, drawn);
        let is_adapted = match (copies.first_chunk_mut(), pairing) {
            (Some(pair), Pairing::Bounding) if K::BOUNDS => {
                kernel.bound(simd, pair, drawn, moved);
                continue;
            }
            (Some(pair), Pairing::Tailored) => kernel.couple(simd, pair, drawn, adapted),
            _ => false,
        };
        // One call serves every copy, since each call is compiled in place.
        for (copy, state) in copies.iter_mut().enumerate() {
            let drawn = &both[copy & usize::from(is_adapted)];
            kernel.apply(simd, state, drawn, if copy > 0 { &mut uncounted } else { moved });
        }
    }
}
