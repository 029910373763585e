//! The sampler's walls, and pushing a proposal's mean back inside them.
//!
//! Each push is by some length v along the normal n of a plane n·u = b that has the region on one side. It
//! multiplies the proposal's density by exp(v·(b − n·u)/σ²), which is at least 1 in the region, and a trial
//! divides by that again.

use fearless_simd::prelude::*;

use crate::formula::math::{Fused, Reals};
use crate::formula::{LANES as N, Lanes, TILE, load, store};
use crate::kernel::source::ShaderText;
use crate::spaces::points::walk::walls::Facet;

/// So many tiles of lanes have their heights in registers together.
const TILES: usize = 4;

pub struct Walls {
    /// Their normals have length 1.
    pub facets: Vec<Facet>,
    pub oval: Option<Oval>,
}

/// The points with Σ weight·(u − centre)² ≤ 1.
pub struct Oval {
    pub centre: Vec<f32>,
    pub weights: Vec<f32>,
}

impl Facet {
    /// How far outside the points of some tiles are.
    #[inline(always)]
    fn excess<S: Simd>(&self, simd: S, points: &[Lanes], first: usize) -> [Reals<S>; TILES] {
        let mut sums = [Reals::splat(simd, -self.offset); TILES];
        for &(axis, entry) in &self.terms {
            for (tile, sum) in sums.iter_mut().enumerate() {
                *sum = load(simd, &points[axis], first + tile).fused(entry, *sum);
            }
        }
        sums
    }
}

impl Oval {
    #[inline(always)]
    fn squared_radius<S: Simd>(&self, simd: S, points: &[Lanes], tile: usize) -> Reals<S> {
        let mut sum = Reals::splat(simd, 0.0);
        for (axis, points) in points.iter().enumerate() {
            let offset = load(simd, points, tile) - self.centre[axis];
            sum = (offset * self.weights[axis]).fused(offset, sum);
        }
        sum
    }

    /// Projects on the tangent plane where the line from the centre leaves, and returns v·b.
    #[inline(always)]
    fn push<S: Simd>(&self, simd: S, points: &mut [Lanes], tile: usize) -> Reals<S> {
        let zero = Reals::splat(simd, 0.0);
        let radius = self.squared_radius(simd, points, tile).sqrt();
        let is_outside = radius.simd_gt(1.0);
        if is_outside.to_bitmask() == 0 {
            return zero;
        }
        // The plane is normal·(u − centre) = radius, with normal = weights·(point − centre).
        let (mut squared_normal, mut offset) = (zero, radius);
        for (axis, points) in points.iter().enumerate() {
            let normal = (load(simd, points, tile) - self.centre[axis]) * self.weights[axis];
            squared_normal = normal.fused(normal, squared_normal);
            offset = normal.fused(self.centre[axis], offset);
        }
        let factor = is_outside.select(radius * (radius - 1.0) / squared_normal, zero);
        for (axis, points) in points.iter_mut().enumerate() {
            let point = load(simd, points, tile);
            store(point - factor * (point - self.centre[axis]) * self.weights[axis], points, tile);
        }
        factor * offset
    }
}

impl Walls {
    /// Projects the points on each wall in turn that they are outside, and gives Σ v·b.
    #[inline(always)]
    pub fn push<S: Simd>(&self, simd: S, points: &mut [Lanes], pushed_offsets: &mut Lanes) {
        for first in (0..N / TILE).step_by(TILES) {
            let mut sums = [Reals::splat(simd, 0.0); TILES];
            for facet in &self.facets {
                let mut lengths = facet.excess(simd, points, first);
                for tile in 0..TILES {
                    lengths[tile] = lengths[tile].max(0.0);
                    sums[tile] = lengths[tile].fused(facet.offset, sums[tile]);
                }
                for &(axis, entry) in &facet.terms {
                    for (tile, length) in lengths.iter().enumerate() {
                        let point = load(simd, &points[axis], first + tile);
                        store(length.fused(-entry, point), &mut points[axis], first + tile);
                    }
                }
            }
            for (tile, &sum) in sums.iter().enumerate() {
                let sum = match &self.oval {
                    Some(oval) => sum + oval.push(simd, points, first + tile),
                    None => sum,
                };
                store(sum, pushed_offsets, first + tile);
            }
        }
    }

    /// Gives a number that is positive just where a point is outside some wall.
    #[inline(always)]
    pub fn excess<S: Simd>(&self, simd: S, points: &[Lanes], excess: &mut Lanes) {
        for first in (0..N / TILE).step_by(TILES) {
            let mut worst = [Reals::splat(simd, 0.0); TILES];
            for facet in &self.facets {
                let excess = facet.excess(simd, points, first);
                for tile in 0..TILES {
                    worst[tile] = worst[tile].max(excess[tile]);
                }
            }
            for (tile, &worst) in worst.iter().enumerate() {
                let worst = match &self.oval {
                    Some(oval) => worst.max(oval.squared_radius(simd, points, first + tile) - 1.0),
                    None => worst,
                };
                store(worst, excess, first + tile);
            }
        }
    }

    /// Arithmetic operations in a push and a test.
    pub fn cost(&self) -> usize {
        let facets: usize = self.facets.iter().map(|facet| 6 + 4 * facet.terms.len()).sum();
        facets + self.oval.as_ref().map_or(0, |oval| 10 * oval.centre.len())
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let (centre, weights) =
            self.oval.as_ref().map_or((&[][..], &[][..]), |oval| (&oval.centre, &oval.weights));
        let source = source
            .count("OVAL_AXES", centre.len())
            .constant("OVAL_CENTRE", centre)
            .constant("OVAL_WEIGHTS", weights)
            .count("FACETS", self.facets.len())
            .count("FACETS_AT", tables.len())
            .passes(2 * self.facets.len() as u32)
            .code(include_str!("../../../../shaders/points/proximal/walls.wgsl"));
        tables.extend(self.facets.iter().flat_map(Facet::words));
        source
    }
}
