//! A box of sites, numbered along x first, and what lies beyond its faces.

use crate::kernel::source::ShaderText;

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

/// One axis, in a form that finds neighbours without a branch.
#[derive(Clone, Copy)]
pub struct Line {
    stride: u32,
    last: u32,
    /// Past each end lies site (`site` & `kept`) + `beyond`.
    kept: u32,
    beyond: [u32; 2],
}

impl Line {
    #[inline(always)]
    pub fn neighbours(self, site: u32, at: u32) -> [u32; 2] {
        let (first, second) = (
            (site & self.kept).wrapping_add(self.beyond[0]),
            (site & self.kept).wrapping_add(self.beyond[1]),
        );
        [
            if at == 0 { first } else { site.wrapping_sub(self.stride) },
            if at == self.last { second } else { site.wrapping_add(self.stride) },
        ]
    }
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
        self.line(axis).neighbours(site, at)
    }

    #[inline(always)]
    pub fn line(&self, axis: usize) -> Line {
        let (stride, last) =
            ([1, self.sides[0], self.sides[0] * self.sides[1]][axis], self.sides[axis] - 1);
        let (kept, beyond) = if self.wraps(axis) {
            (u32::MAX, [last * stride, (last * stride).wrapping_neg()])
        } else {
            (0, [self.sites(); 2])
        };
        Line { stride, last, kept, beyond }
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

    pub fn shader(&self, source: ShaderText) -> ShaderText {
        source
            .count("DIM", self.dim)
            .constant("SIDES", &self.sides[..])
            .constant("WRAPS", &[0, 1, 2].map(|axis| self.wraps(axis))[..])
            .constant("OUTSIDE", &u32::from(self.outside()))
            .constant("BONDS", &self.bonds())
            .code(include_str!("../../../shaders/spins/lattice.wgsl"))
    }
}
