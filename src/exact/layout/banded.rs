//! A matrix with a few full diagonals, as paths and boxes have, or their like for chains that flip bits.
//! Its product vectorises.

use fearless_simd::{Level, dispatch};

use super::{Rows, drain_entries, flushed};

/// States computed together, in registers.
const LANES: usize = 16;

/// What is the same all along a diagonal.
#[derive(Clone, Copy, PartialEq)]
pub enum Along {
    /// `from - to`.
    Difference,
    /// `from ^ to`.
    Flips,
}

impl Along {
    fn offset(self, from: usize, to: usize) -> isize {
        match self {
            Self::Difference => from as isize - to as isize,
            Self::Flips => (from ^ to) as isize,
        }
    }

    #[inline(always)]
    fn source(self, to: usize, offset: isize) -> usize {
        match self {
            Self::Difference => to.wrapping_add_signed(offset),
            Self::Flips => to ^ offset as usize,
        }
    }

    /// The distinct offsets of the entries, zero included, in increasing order.
    pub fn offsets(self, blocks: &[Rows], states: usize) -> Vec<isize> {
        let (mut seen, mut from) = (vec![false; 3 * states], 0);
        seen[states] = true;
        for block in blocks {
            let mut targets = block.targets.iter();
            for &length in &block.lengths {
                for &to in targets.by_ref().take(length as usize) {
                    seen[states.wrapping_add_signed(self.offset(from, to as usize))] = true;
                }
                from += 1;
            }
        }
        (0..seen.len())
            .filter(|&index| seen[index])
            .map(|index| index as isize - states as isize)
            .collect()
    }
}

/// The diagonals, interleaved so that a product reads them as one stream.
pub struct Banded {
    along: Along,
    offsets: Vec<isize>,
    /// Indexed by `to / LANES`, then diagonal, then `to % LANES`.
    weights: Vec<[f64; LANES]>,
    level: Level,
}

impl Banded {
    /// A product begins at a multiple of this.
    pub const ALIGNMENT: usize = LANES;

    /// `offsets` is what [`Along::offsets`] gives for `blocks`.
    pub fn new(blocks: Vec<Rows>, states: usize, along: Along, offsets: Vec<isize>) -> Self {
        let mut weights = vec![[0.0; LANES]; states.div_ceil(LANES) * offsets.len()];
        let mut store = |from: usize, to: usize, value: f64| {
            let band = offsets.partition_point(|&offset| offset < along.offset(from, to));
            weights[to / LANES * offsets.len() + band][to % LANES] = value;
        };
        blocks
            .iter()
            .flat_map(|block| &block.diagonal)
            .enumerate()
            .for_each(|(x, &value)| store(x, x, value));
        drain_entries(blocks, store);
        Self { along, offsets, weights, level: Level::new() }
    }

    /// Calls `visit(from, value)` for the nonzero entries of column `to`.
    #[inline(always)]
    pub fn arrivals(&self, to: usize, mut visit: impl FnMut(usize, f64)) {
        for (&offset, weights) in
            self.offsets.iter().zip(&self.weights[to / LANES * self.offsets.len()..])
        {
            if weights[to % LANES] != 0.0 {
                visit(self.along.source(to, offset), weights[to % LANES]);
            }
        }
    }

    /// Fills `output` with the product's entries from `first` on.
    pub fn product(&self, input: &[f64], first: usize, output: &mut [f64]) {
        // Each call is compiled for its own constant.
        dispatch!(self.level, _simd => match self.along {
            Along::Difference => self.vectorised_product(Along::Difference, input, first, output),
            Along::Flips => self.vectorised_product(Along::Flips, input, first, output),
        });
    }

    /// Whether it has so many diagonals that reading them limits a product, and vectors had better share it.
    pub fn is_heavy(&self) -> bool {
        self.along == Along::Flips
    }

    /// One entry of the product for `N` interleaved vectors, if it [`is_heavy`](Self::is_heavy).
    #[inline(always)]
    pub fn bundled_entry<const N: usize>(&self, input: &[[f64; N]], to: usize) -> [f64; N] {
        let mut sums = [0.0; N];
        for (&offset, weights) in
            self.offsets.iter().zip(&self.weights[to / LANES * self.offsets.len()..])
        {
            if let Some(sources) = input.get(Along::Flips.source(to, offset)) {
                (0..N).for_each(|lane| sums[lane] += weights[to % LANES] * sources[lane]);
            }
        }
        sums
    }

    #[inline(always)]
    fn vectorised_product(&self, along: Along, input: &[f64], first: usize, output: &mut [f64]) {
        let bands = self.offsets.len();
        let mut weights = self.weights[first / LANES * bands..].chunks_exact(bands);
        let (groups, rest) = output.as_chunks_mut::<LANES>();
        let mut to = first;
        for (group, weights) in groups.iter_mut().zip(&mut weights) {
            *group = self.group(along, input, to, weights);
            to += LANES;
        }
        if let (false, Some(weights)) = (rest.is_empty(), weights.next()) {
            rest.copy_from_slice(&self.group(along, input, to, weights)[..rest.len()]);
        }
    }

    #[inline(always)]
    fn group(
        &self,
        along: Along,
        input: &[f64],
        to: usize,
        weights: &[[f64; LANES]],
    ) -> [f64; LANES] {
        let mut sums = [0.0; LANES];
        for (&offset, weights) in self.offsets.iter().zip(weights) {
            // Flips of the low bits only reorder a group.
            let shuffle = if along == Along::Flips { offset as usize % LANES } else { 0 };
            let from = along.source(to, offset - shuffle as isize);
            let padded;
            let sources = match input.get(from..).and_then(<[f64]>::first_chunk::<LANES>) {
                Some(sources) => sources,
                None => {
                    padded = padded_with_zeros(input, from);
                    &padded
                }
            };
            match shuffle {
                0 => add_products(&mut sums, weights, sources, 0),
                1 => add_products(&mut sums, weights, sources, 1),
                2 => add_products(&mut sums, weights, sources, 2),
                4 => add_products(&mut sums, weights, sources, 4),
                8 => add_products(&mut sums, weights, sources, 8),
                _ => add_products(
                    &mut sums,
                    weights,
                    &std::array::from_fn(|lane| sources[lane ^ shuffle]),
                    0,
                ),
            }
        }
        for sum in &mut sums {
            *sum = flushed(*sum);
        }
        sums
    }
}

#[inline(always)]
fn add_products(
    sums: &mut [f64; LANES],
    weights: &[f64; LANES],
    sources: &[f64; LANES],
    shuffle: usize,
) {
    for lane in 0..LANES {
        sums[lane] += weights[lane] * sources[lane ^ shuffle];
    }
}

/// The entries from `from` on, where that runs over either end of `input`.
#[inline(never)]
fn padded_with_zeros(input: &[f64], from: usize) -> [f64; LANES] {
    std::array::from_fn(|lane| input.get(from.wrapping_add(lane)).copied().unwrap_or(0.0))
}
