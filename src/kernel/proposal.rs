//! The symmetric proposals of a walk through space, in units of the step length.

use super::gauges::{Floats, Points};
use super::lanes::Row;
use super::random::{Choices, Streams, fraction, scale_small};
use super::source::Source;
use super::walls::{dot, greater};
use crate::formula::{LANES as N, Lanes, math};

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
}

/// The randomness of a step. The proposed point is `keep`·(the present point) + `step`.
pub struct Move {
    pub step: Points,
    /// 1, but for a coupled copy that is sent to the very point that the other proposes.
    pub keep: Floats,
    /// On a grid the step is not written out: it is along this axis, by `spare`.
    pub axis: Row<u32, N>,
    /// A uniform in (0, 1], for acceptance.
    pub uniform: Floats,
    /// Another: the place on the chord, or the coupling's coin.
    pub spare: Floats,
}

impl Proposal {
    #[inline(always)]
    pub fn blank_move(&self) -> Move {
        Move {
            step: Points::zeros(self.dim),
            keep: Floats([1.0; N]),
            axis: Row::default(),
            uniform: Floats::ZERO,
            spare: Floats::ZERO,
        }
    }

    #[inline(always)]
    pub fn draw(&self, streams: &mut Streams<N>, drawn: &mut Move) {
        let step = drawn.step.axes_mut();
        match self.kind {
            Kind::Neighbour => self.draw_direction(streams, &mut drawn.axis, &mut drawn.spare.0),
            Kind::HitAndRun => {
                self.draw_direction(streams, &mut drawn.axis, &mut drawn.spare.0);
                for (axis, step) in (0..).zip(&mut *step) {
                    for (lane, step) in step.iter_mut().enumerate() {
                        *step = if drawn.axis[lane] == axis { drawn.spare.0[lane] } else { 0.0 };
                    }
                }
            }
            Kind::Gaussian => draw_normals(streams, step),
            Kind::Ball => {
                draw_normals(streams, step);
                let mut factor = squared_length(step);
                for (lane, factor) in factor.iter_mut().enumerate() {
                    let radius = math::exp(
                        math::ln_positive(fraction(streams.word(lane))) / self.dim as f32,
                    );
                    *factor = radius / greater(*factor, 1e-30).sqrt();
                }
                step.iter_mut().for_each(
                    #[inline(always)]
                    |axis| (0..N).for_each(|lane| axis[lane] *= factor[lane]),
                );
            }
        }
        self.stretch(step);
        for (lane, uniform) in drawn.uniform.0.iter_mut().enumerate() {
            *uniform = fraction(streams.word(lane));
        }
        if self.kind != Kind::Neighbour {
            for (lane, spare) in drawn.spare.0.iter_mut().enumerate() {
                *spare = fraction(streams.word(lane));
            }
        }
    }

    #[inline(always)]
    fn draw_direction(&self, streams: &mut Streams<N>, axes: &mut [u32; N], signs: &mut Lanes) {
        let choices = Choices::new(2 * self.dim as u32);
        streams.unbiased(choices, axes);
        for lane in 0..N {
            let direction = scale_small(axes[lane], choices.count);
            (axes[lane], signs[lane]) =
                (direction >> 1, if direction & 1 == 1 { 1.0 } else { -1.0 });
        }
    }

    /// Multiplies by the shape.
    #[inline(always)]
    fn stretch(&self, vector: &mut [Lanes]) {
        for (axis, row) in self.shape.chunks_exact(self.dim).enumerate().rev() {
            vector[axis] = dot(&row[..=axis], vector);
        }
    }

    /// Divides by the shape.
    #[inline(always)]
    fn unstretch(&self, vector: &mut [Lanes]) {
        for (axis, row) in self.shape.chunks_exact(self.dim).enumerate() {
            let known = dot(&row[..axis], vector);
            vector[axis]
                .iter_mut()
                .zip(known)
                .for_each(|(value, known)| *value = (*value - known) / row[axis]);
        }
    }

    /// The reflection-maximal coupling (Bou-Rabee, Eberle and Zimmer 2020). The second copy proposes
    /// the first's point as often as any coupling can, and otherwise takes the mirror-image step.
    #[inline(always)]
    pub fn couple(&self, [first, second]: [&Points; 2], drawn: &Move, adapted: &mut Move) -> bool {
        if !matches!(self.kind, Kind::Gaussian | Kind::Ball) {
            return false;
        }
        let (mut gap, mut noise) = (first.clone(), drawn.step.clone());
        for (gap, second) in gap.axes_mut().iter_mut().zip(second.axes()) {
            (0..N).for_each(|lane| gap[lane] -= second[lane]);
        }
        self.unstretch(gap.axes_mut());
        self.unstretch(noise.axes_mut());
        let (distance, length) = (squared_length(gap.axes()), squared_length(noise.axes()));
        let mut mirror = inner(gap.axes(), noise.axes());
        for lane in 0..N {
            // How much longer, squared, the second copy's step to the same point would be.
            let excess = 2.0 * mirror[lane] + distance[lane];
            let allowed = if self.kind == Kind::Ball {
                1.0 - length[lane]
            } else {
                -2.0 * math::ln_positive(drawn.spare.0[lane])
            };
            adapted.keep.0[lane] =
                if (excess <= allowed) | (distance[lane] == 0.0) { 0.0 } else { 1.0 };
            mirror[lane] *= 2.0 / greater(distance[lane], 1e-30);
        }
        for (axis, out) in adapted.step.axes_mut().iter_mut().enumerate() {
            let (step, first, second) =
                (&drawn.step.axes()[axis], &first.axes()[axis], &second.axes()[axis]);
            for lane in 0..N {
                let mirrored = step[lane] - mirror[lane] * (first[lane] - second[lane]);
                out[lane] =
                    if adapted.keep.0[lane] == 0.0 { first[lane] + step[lane] } else { mirrored };
            }
        }
        adapted.uniform = drawn.uniform;
        true
    }

    /// Arithmetic operations in a draw.
    pub fn cost(&self) -> usize {
        let for_each_axis = if matches!(self.kind, Kind::Gaussian | Kind::Ball) { 45 } else { 3 };
        40 + for_each_axis * self.dim + self.shape.len()
    }

    pub fn shader(&self, source: Source, tables: &mut Vec<u32>) -> Source {
        let is = |kind| self.kind == kind;
        let source = source
            .constant("NEIGHBOUR", &is(Kind::Neighbour))
            .constant("IN_BALL", &is(Kind::Ball))
            .constant("HIT_AND_RUN", &is(Kind::HitAndRun))
            .count("NORMAL_AXES", if is(Kind::Gaussian) || is(Kind::Ball) { self.dim } else { 0 })
            .count("SHAPED_AXES", self.shape.len() / self.dim)
            .count("SHAPE_AT", tables.len())
            .code(include_str!("../../shaders/proposal.wgsl"));
        tables.extend(self.shape.iter().map(|value| value.to_bits()));
        source
    }
}

/// Box and Muller's method. An odd last axis wastes a number.
#[inline(always)]
fn draw_normals(streams: &mut Streams<N>, axes: &mut [Lanes]) {
    let (mut radii, mut turns, mut sines) = (Floats::ZERO, Floats::ZERO, Floats::ZERO);
    // Short loops let the processor overlap their passes, which one long one would not.
    for pair in axes.chunks_mut(2) {
        for lane in 0..N {
            radii.0[lane] = fraction(streams.word(lane));
            turns.0[lane] = (streams.word(lane) >> 8) as i32 as f32 * (1.0 / 16_777_216.0);
        }
        for radius in &mut radii.0 {
            *radius = math::ln_positive(*radius);
        }
        for radius in &mut radii.0 {
            *radius = greater(-2.0 * *radius, 0.0).sqrt();
        }
        for (lane, cosine) in pair[0].iter_mut().enumerate() {
            let (sin, cos) = math::sin_cos_turns(turns.0[lane]);
            (*cosine, sines.0[lane]) = (radii.0[lane] * cos, radii.0[lane] * sin);
        }
        if let [_, second] = pair {
            *second = sines.0;
        }
    }
}

#[inline(always)]
fn inner(ours: &[Lanes], theirs: &[Lanes]) -> Lanes {
    let mut sums = [0.0; N];
    for (ours, theirs) in ours.iter().zip(theirs) {
        for lane in 0..N {
            sums[lane] += ours[lane] * theirs[lane];
        }
    }
    sums
}

#[inline(always)]
fn squared_length(vector: &[Lanes]) -> Lanes {
    inner(vector, vector)
}
