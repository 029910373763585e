//! A box of sites, numbered along x first, and what lies beyond its faces.

use super::source::Source;

/// What a site on a face has for a neighbour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Boundary {
    Periodic,
    Free,
    Plus,
    Minus,
}

#[derive(Clone, Debug)]
pub struct Lattice {
    pub dim: usize,
    /// 1 beyond `dim`.
    pub sides: [u32; 3],
    pub boundary: Boundary,
}

impl Lattice {
    /// The number of sites, which also stands for any place outside the box.
    #[inline(always)]
    pub fn sites(&self) -> u32 {
        self.sides[0] * self.sides[1] * self.sides[2]
    }

    /// Words in a state, which has one bit a site: 1 for +.
    pub fn words(&self) -> usize {
        self.sites().div_ceil(32) as usize
    }

    /// The outside's spin plus one, where no neighbour at all counts as spin 0.
    #[inline(always)]
    pub fn outside(&self) -> u8 {
        match self.boundary {
            Boundary::Minus => 0,
            Boundary::Periodic | Boundary::Free => 1,
            Boundary::Plus => 2,
        }
    }

    /// A periodic side of 1 would bond a site to itself, so it has no bond.
    #[inline(always)]
    pub fn wraps(&self, axis: usize) -> bool {
        self.boundary == Boundary::Periodic && self.sides[axis] > 1
    }

    #[inline(always)]
    pub fn coordinates(&self, site: u32) -> [u32; 3] {
        let row = site / self.sides[0];
        [site % self.sides[0], row % self.sides[1], row / self.sides[1]]
    }

    /// The sites before and after `site` on an axis, along which it has coordinate `at`.
    #[inline(always)]
    pub fn neighbours(&self, site: u32, axis: usize, at: u32) -> [u32; 2] {
        let stride = [1, self.sides[0], self.sides[0] * self.sides[1]][axis];
        let last = self.sides[axis] - 1;
        let beyond = |wrapped| if self.wraps(axis) { wrapped } else { self.sites() };
        [
            if at == 0 {
                beyond(site.wrapping_add(last * stride))
            } else {
                site.wrapping_sub(stride)
            },
            if at == last {
                beyond(site.wrapping_sub(last * stride))
            } else {
                site.wrapping_add(stride)
            },
        ]
    }

    /// The number of bonds, those to a frame included.
    pub fn bonds(&self) -> u32 {
        let along = |axis: usize| {
            let side = self.sides[axis];
            let in_line =
                if self.outside() != 1 { side + 1 } else { side - u32::from(!self.wraps(axis)) };
            self.sites() / side * in_line
        };
        (0..self.dim).map(along).sum()
    }

    /// Whether no bond joins two sites whose coordinate sums have the same parity.
    pub fn is_two_colourable(&self) -> bool {
        (0..self.dim).all(|axis| !self.wraps(axis) || self.sides[axis].is_multiple_of(2))
    }

    pub fn shader(&self, source: Source) -> Source {
        source
            .count("DIM", self.dim)
            .constant("SIDES", &self.sides[..])
            .constant("WRAPS", &[0, 1, 2].map(|axis| self.wraps(axis))[..])
            .constant("OUTSIDE", &u32::from(self.outside()))
            .constant("BONDS", &self.bonds())
            .code(include_str!("../../shaders/lattice.wgsl"))
    }
}
