//! A convex body in a kernel's `f32` coordinates.

use crate::formula::{LANES as N, Lanes};
use crate::kernel::source::ShaderText;
use crate::spaces::points::observables::Floats;

/// Stands for a side that is not there.
pub const FAR: f32 = 1e30;
/// Few enough lanes that their sums stay in registers.
const TILE: usize = 32;

pub struct Walls {
    /// The least and greatest coordinate on each axis; empty if there is no box.
    pub sides: Vec<[f32; 2]>,
    pub ball: Option<Ball>,
    pub facets: Vec<Facet>,
}

/// The half-space normal·u ≤ offset.
pub struct Facet {
    normal: Vec<f32>,
    /// The normal's entries that are not 0, each after its axis. Most polytopes have few.
    pub terms: Vec<(usize, f32)>,
    pub offset: f32,
}

impl Facet {
    pub fn new(normal: &[f64], offset: f64) -> Self {
        let normal: Vec<_> = normal.iter().map(|&entry| entry as f32).collect();
        let terms = normal.iter().copied().enumerate().filter(|&(_, entry)| entry != 0.0).collect();
        Self { normal, terms, offset: offset as f32 }
    }

    /// As shaders read it: the normal, and then the offset.
    pub fn words(&self) -> impl Iterator<Item = u32> {
        self.normal.iter().chain([&self.offset]).map(|entry| entry.to_bits())
    }

    /// The normal's product with a vector in each lane.
    #[inline(always)]
    fn height(&self, vector: &[Lanes]) -> Lanes {
        // A term of the list takes about half as long again as one of the whole normal.
        if 3 * self.terms.len() > 2 * self.normal.len() {
            return dot(&self.normal, vector);
        }
        let mut sums = [0.0; N];
        for (tile, out) in sums.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
            let mut partial = [0.0; TILE];
            for &(axis, entry) in &self.terms {
                for (sum, u) in partial.iter_mut().zip(&vector[axis].as_chunks::<TILE>().0[tile]) {
                    *sum += entry * u;
                }
            }
            *out = partial;
        }
        sums
    }
}

/// The points with Σ max(|u − centre| − reach, 0)² ≤ `squared_radius`.
pub struct Ball {
    pub centre: Vec<f32>,
    /// ½ to keep the grid points whose cubes touch the ball, and otherwise 0.
    pub reach: f32,
    pub squared_radius: f32,
}

impl Walls {
    /// Sets `open` to 0 where the point is outside the box.
    #[inline(always)]
    pub fn close_outside_box(&self, point: &[Lanes], open: &mut Lanes) {
        for (axis, &[low, high]) in point.iter().zip(&self.sides) {
            for lane in 0..N {
                open[lane] =
                    if (axis[lane] >= low) & (axis[lane] <= high) { open[lane] } else { 0.0 };
            }
        }
    }

    /// The same for the ball and the facets.
    #[inline(always)]
    pub fn close_outside_rest(&self, point: &[Lanes], open: &mut Lanes) {
        if let Some(ball) = &self.ball {
            let mut squares = Floats::ZERO;
            for (axis, centre) in point.iter().zip(&ball.centre) {
                for (sum, u) in squares.0.iter_mut().zip(axis) {
                    let gap = greater((u - centre).abs() - ball.reach, 0.0);
                    *sum += gap * gap;
                }
            }
            close_above(&squares.0, ball.squared_radius, open);
        }
        for facet in &self.facets {
            close_above(&facet.height(point), facet.offset, open);
        }
    }

    /// The least and the greatest t with `point` + t·`direction` inside.
    #[inline(always)]
    pub fn chord(&self, point: &[Lanes], direction: &[Lanes]) -> [Lanes; 2] {
        let mut chord = [[-FAR; N], [FAR; N]];
        for ((axis, along), &[low, high]) in point.iter().zip(direction).zip(&self.sides) {
            cut(&mut chord, axis, along, high, 1.0);
            cut(&mut chord, axis, along, low, -1.0);
        }
        for facet in &self.facets {
            cut(&mut chord, &facet.height(point), &facet.height(direction), facet.offset, 1.0);
        }
        if let Some(ball) = &self.ball {
            let (mut speed, mut outward, mut room) = ([0.0; N], [0.0; N], [ball.squared_radius; N]);
            for ((axis, along), centre) in point.iter().zip(direction).zip(&ball.centre) {
                for lane in 0..N {
                    let offset = axis[lane] - centre;
                    speed[lane] += along[lane] * along[lane];
                    outward[lane] += along[lane] * offset;
                    room[lane] -= offset * offset;
                }
            }
            for lane in 0..N {
                let root =
                    (outward[lane] * outward[lane] + speed[lane] * greater(room[lane], 0.0)).sqrt();
                chord[0][lane] = greater(chord[0][lane], (-outward[lane] - root) / speed[lane]);
                chord[1][lane] = lesser(chord[1][lane], (root - outward[lane]) / speed[lane]);
            }
        }
        chord
    }

    /// Arithmetic operations in testing a point, as a shader does it.
    pub fn cost(&self) -> usize {
        3 * self.sides.len()
            + self.ball.as_ref().map_or(0, |ball| 5 * ball.centre.len())
            + self.facets.iter().map(|facet| 2 * (facet.normal.len() + 1)).sum::<usize>()
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let side = |end: usize| self.sides.iter().map(|side| side[end]).collect::<Vec<_>>();
        let centre = self.ball.as_ref().map_or(&[][..], |ball| &ball.centre);
        let source = source
            .count("BOX_AXES", self.sides.len())
            .constant("BOX_LOW", &side(0)[..])
            .constant("BOX_HIGH", &side(1)[..])
            .count("BALL_AXES", centre.len())
            .constant("BALL_CENTRE", centre)
            .constant("BALL_REACH", &self.ball.as_ref().map_or(0.0, |ball| ball.reach))
            .constant(
                "BALL_SQUARED_RADIUS",
                &self.ball.as_ref().map_or(0.0, |ball| ball.squared_radius),
            )
            .count("FACETS", self.facets.len())
            .count("FACETS_AT", tables.len())
            .constant("FAR", &FAR)
            .code(include_str!("../../../../shaders/points/walk/walls.wgsl"));
        tables.extend(self.facets.iter().flat_map(Facet::words));
        source
    }
}

/// `f32::max` without its care for NaN, which costs several instructions.
#[inline(always)]
pub fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// The same for `f32::min`.
#[inline(always)]
pub fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

/// Σ `weights[i]`·`axes[i]` in each lane, over as many terms as both have.
#[inline(always)]
pub fn dot(weights: &[f32], axes: &[Lanes]) -> Lanes {
    let mut sums = [0.0; N];
    for (tile, out) in sums.as_chunks_mut::<TILE>().0.iter_mut().enumerate() {
        let mut partial = [0.0; TILE];
        for (weight, axis) in weights.iter().zip(axes) {
            for (sum, u) in partial.iter_mut().zip(&axis.as_chunks::<TILE>().0[tile]) {
                *sum += weight * u;
            }
        }
        *out = partial;
    }
    sums
}

#[inline(always)]
fn close_above(values: &Lanes, limit: f32, open: &mut Lanes) {
    for lane in 0..N {
        open[lane] = if values[lane] <= limit { open[lane] } else { 0.0 };
    }
}

/// Shortens a chord to where `sign`·(`height` + t·`rate`) ≤ `sign`·`limit`.
#[inline(always)]
fn cut([from, to]: &mut [Lanes; 2], height: &Lanes, rate: &Lanes, limit: f32, sign: f32) {
    for lane in 0..N {
        let rate = sign * rate[lane];
        let reach = greater(sign * (limit - height[lane]), 0.0) / rate;
        from[lane] = greater(from[lane], if rate < 0.0 { reach } else { -FAR });
        to[lane] = lesser(to[lane], if rate > 0.0 { reach } else { FAR });
    }
}
