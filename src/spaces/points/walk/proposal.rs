//! The symmetric proposals of a walk through space, in units of the step length.

use fearless_simd::prelude::*;
use fearless_simd::{u32x16, u64x8};

use super::walls::dot;
use crate::formula::math::{self, all, from_bits, to_bits};
use crate::formula::{LANES as N, Lanes, TILE, load, store};
use crate::kernel::gather::look_up;
use crate::kernel::lanes::Row;
use crate::kernel::random::{Choices, Streams, Tile, fractions, scale_lanes};
use crate::kernel::source::ShaderText;
use crate::kernel::word;
use crate::spaces::points::observables::{Floats, Points};

/// The shader loops over the rows of a larger shape. Written out, its code would grow as dim².
const MOST_UNROLLED_ROWS: usize = 16;
/// Looking up a column of a larger shape is quicker than multiplying a unit vector by it.
const MOST_MULTIPLIED_ROWS: usize = 24;

type TileStreams<S> = Tile<S, u32x16<S>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// One of a grid's 2·dim neighbours.
    Neighbour,
    Gaussian,
    /// Uniform in the unit ball.
    Ball,
    /// Uniform on the body's chord along a random axis.
    HitAndRun,
}

pub struct Proposal {
    pub kind: Kind,
    pub dim: usize,
    /// A lower-triangular matrix, by rows of `dim`, that multiplies each step; empty for none.
    pub shape: Vec<f32>,
    /// Two for each axis.
    directions: Choices,
}

/// The randomness of a step. The proposed point is `keep`·(the present point) + `step`.
pub struct Move {
    pub step: Points,
    /// 1, but for a coupled copy that is sent to the very point that the other proposes.
    pub keep: Floats,
    /// On a grid the step is not written out: it is along this axis, by `length`.
    pub axis: Row<u32, N>,
    /// In a ball, the uniform that sets the step's length.
    pub length: Floats,
    /// Room for the normal number that an odd dimension wastes.
    odd: Floats,
    /// A uniform in (0, 1], for acceptance.
    pub uniform: Floats,
    /// Another: the place on the chord, or the coupling's coin.
    pub spare: Floats,
}

impl Move {
    /// In hit-and-run, the lengths of the steps to the drawn share of these chords.
    #[inline(always)]
    pub fn lengths_on(&self, [from, to]: &[Lanes; 2]) -> Lanes {
        let mut lengths = [0.0; N];
        for lane in 0..N {
            lengths[lane] = from[lane] + (to[lane] - from[lane]) * self.spare.0[lane];
        }
        lengths
    }

    /// Writes `point` + `lengths`·`step`.
    #[inline(always)]
    pub fn go_along(&self, point: &[Lanes], lengths: &Lanes, proposed: &mut [Lanes]) {
        for ((proposed, at), step) in proposed.iter_mut().zip(point).zip(self.step.axes()) {
            (0..N).for_each(|lane| proposed[lane] = at[lane] + lengths[lane] * step[lane]);
        }
    }
}

impl Proposal {
    pub fn new(kind: Kind, dim: usize, shape: Vec<f32>) -> Self {
        Self { kind, dim, shape, directions: Choices::new(2 * dim as u32) }
    }

    #[inline(always)]
    pub fn blank_draw(&self) -> Move {
        Move {
            step: Points::zeros(self.dim),
            keep: Floats([1.0; N]),
            axis: Row::default(),
            length: Floats::ZERO,
            odd: Floats::ZERO,
            uniform: Floats::ZERO,
            spare: Floats::ZERO,
        }
    }

    #[inline(always)]
    pub fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Move) {
        self.draw_unshaped(simd, streams, drawn);
        if self.kind == Kind::HitAndRun && self.dim > MOST_MULTIPLIED_ROWS {
            self.take_columns(drawn);
        } else {
            self.stretch(drawn.step.axes_mut());
        }
    }

    /// [`Self::stretch`] for steps of ±1 along one axis.
    #[inline(always)]
    fn take_columns(&self, drawn: &mut Move) {
        for (row, step) in self.shape.chunks_exact(self.dim).zip(drawn.step.axes_mut()) {
            let mut entries = drawn.axis;
            look_up::<u32, N>(bytemuck::cast_slice(row), &mut entries);
            (0..N)
                .for_each(|lane| step[lane] = drawn.length.0[lane] * f32::from_bits(entries[lane]));
        }
    }

    /// A move whose step has yet to be multiplied by the shape.
    #[inline(always)]
    pub fn draw_unshaped<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Move) {
        let is_normal = matches!(self.kind, Kind::Gaussian | Kind::Ball);
        for tile in 0..N / TILE {
            streams.with_tile(
                simd,
                tile,
                #[inline(always)]
                |streams: &mut TileStreams<S>| {
                    if is_normal {
                        self.draw_words(streams, drawn, tile);
                    } else {
                        self.draw_direction(streams, drawn, tile);
                    }
                    store(fractions(streams.word()), &mut drawn.uniform.0, tile);
                    if self.kind != Kind::Neighbour {
                        store(fractions(streams.word()), &mut drawn.spare.0, tile);
                    }
                },
            );
        }
        if is_normal {
            make_normals(simd, &mut drawn.step, &mut drawn.odd);
        }
        if self.kind == Kind::Ball {
            self.shrink(simd, drawn);
        }
    }

    /// Two words for each two axes, kept as the bits of floats, and one for a ball's radius.
    #[inline(always)]
    fn draw_words<S: Simd>(&self, streams: &mut TileStreams<S>, drawn: &mut Move, tile: usize) {
        for axis in drawn.step.axes_mut() {
            store(from_bits(streams.word()), axis, tile);
        }
        if self.dim % 2 == 1 {
            store(from_bits(streams.word()), &mut drawn.odd.0, tile);
        }
        if self.kind == Kind::Ball {
            store(fractions(streams.word()), &mut drawn.length.0, tile);
        }
    }

    #[inline(always)]
    fn draw_direction<S: Simd>(&self, streams: &mut TileStreams<S>, drawn: &mut Move, tile: usize) {
        let direction =
            scale_lanes::<S, _, u64x8<S>>(streams.unbiased(self.directions), self.directions.count);
        let (axis, sign) = (direction >> 1, from_bits(direction << 31 ^ (-1f32).to_bits()));
        word::store(axis, &mut *drawn.axis, tile);
        store(sign, &mut drawn.length.0, tile);
        if self.kind == Kind::HitAndRun {
            for (index, step) in (0u32..).zip(drawn.step.axes_mut()) {
                store(axis.simd_eq(index).select(sign, all(sign, 0.0)), step, tile);
            }
        }
    }

    /// Turns normal vectors into uniform points of the unit ball.
    #[inline(always)]
    fn shrink<S: Simd>(&self, simd: S, drawn: &mut Move) {
        let mut factors = squared_length(drawn.step.axes());
        for tile in 0..N / TILE {
            let radius =
                math::exp(math::ln_positive(load(simd, &drawn.length.0, tile)) / self.dim as f32);
            store(radius / load(simd, &factors, tile).max(1e-30).sqrt(), &mut factors, tile);
        }
        for axis in drawn.step.axes_mut() {
            (0..N).for_each(|lane| axis[lane] *= factors[lane]);
        }
    }

    /// Multiplies by the shape.
    #[inline(always)]
    pub fn stretch(&self, vector: &mut [Lanes]) {
        for (axis, row) in self.shape.chunks_exact(self.dim).enumerate().rev() {
            vector[axis] = dot(&row[..=axis], vector);
        }
    }

    /// Divides by the shape.
    #[inline(always)]
    pub fn unstretch(&self, vector: &mut [Lanes]) {
        for (axis, row) in self.shape.chunks_exact(self.dim).enumerate() {
            let known = dot(&row[..axis], vector);
            vector[axis]
                .iter_mut()
                .zip(known)
                .for_each(|(value, known)| *value = (*value - known) / row[axis]);
        }
    }

    /// Arithmetic operations in a draw.
    pub fn cost(&self) -> usize {
        let for_each_axis = if matches!(self.kind, Kind::Gaussian | Kind::Ball) { 45 } else { 3 };
        40 + for_each_axis * self.dim + self.shape.len()
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        self.vectors_shader(source, tables)
            .constant("NEIGHBOUR", &(self.kind == Kind::Neighbour))
            .constant("IN_BALL", &(self.kind == Kind::Ball))
            .constant("HIT_AND_RUN", &(self.kind == Kind::HitAndRun))
            .code(include_str!("../../../../shaders/points/walk/proposal.wgsl"))
    }

    /// The part of [`Self::shader`] that draws normal vectors and applies the shape.
    pub fn vectors_shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let rows = self.shape.len() / self.dim;
        let source = if rows <= MOST_UNROLLED_ROWS {
            source.count("SHAPED_ROWS", rows)
        } else {
            // A coupled step multiplies by the shape once, and divides by it twice.
            source.constant("SHAPED_ROWS", &(rows as u32)).passes(3 * rows as u32)
        };
        let is_normal = matches!(self.kind, Kind::Gaussian | Kind::Ball);
        let source = source
            .count("NORMAL_AXES", if is_normal { self.dim } else { 0 })
            .count("SHAPED_AXES", rows)
            .count("SHAPE_AT", tables.len())
            .code(include_str!("../../../../shaders/points/walk/vectors.wgsl"));
        tables.extend(self.shape.iter().map(|value| value.to_bits()));
        source
    }
}

/// Turns random words into normal numbers by Box and Muller's method. Short loops let the processor
/// overlap their passes, which one long one would not.
#[inline(always)]
fn make_normals<S: Simd>(simd: S, words: &mut Points, odd: &mut Floats) {
    for pair in words.0.chunks_mut(2) {
        let (Floats(first), Floats(second)) = match pair {
            [first, second] => (first, second),
            _ => (&mut pair[0], &mut *odd),
        };
        for tile in 0..N / TILE {
            let level = math::ln_positive(fractions(to_bits(load(simd, first, tile))));
            store(level, first, tile);
        }
        for tile in 0..N / TILE {
            let radius = (load(simd, first, tile) * -2.0).sqrt();
            let (sin, cos) = math::sin_cos_of_word(to_bits(load(simd, second, tile)));
            store(radius * cos, first, tile);
            store(radius * sin, second, tile);
        }
    }
}

#[inline(always)]
pub fn inner(ours: &[Lanes], theirs: &[Lanes]) -> Lanes {
    let mut sums = [0.0; N];
    for (ours, theirs) in ours.iter().zip(theirs) {
        for lane in 0..N {
            sums[lane] += ours[lane] * theirs[lane];
        }
    }
    sums
}

#[inline(always)]
pub fn squared_length(vector: &[Lanes]) -> Lanes {
    inner(vector, vector)
}

#[cfg(test)]
mod tests {
    use fearless_simd::{Level, dispatch};

    use super::*;
    use crate::kernel::random::StreamKey;

    #[test]
    fn looking_up_a_column_gives_the_stretched_step() {
        let dim = MOST_MULTIPLIED_ROWS + 1;
        let entry = |at: usize| if at % dim <= at / dim { (at as f32).cos() } else { 0.0 };
        let proposal = Proposal::new(Kind::HitAndRun, dim, (0..dim * dim).map(entry).collect());
        let streams = || Streams::new(StreamKey::new(1), 0);
        let (mut found, mut expected) = (proposal.blank_draw(), proposal.blank_draw());
        dispatch!(Level::new(), simd => {
            proposal.draw(simd, &mut streams(), &mut found);
            proposal.draw_unshaped(simd, &mut streams(), &mut expected);
        });
        proposal.stretch(expected.step.axes_mut());
        assert_eq!(found.step.axes(), expected.step.axes());
    }
}
