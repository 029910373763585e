//! A matrix with a few full diagonals, as paths and boxes have. Its product vectorises.

use fearless_simd::{Level, dispatch};

use super::{Rows, drain_entries, flushed};

/// States computed together, in registers.
const LANES: usize = 16;

/// The diagonals, interleaved so that a product reads them as one stream.
pub struct Banded {
    /// `from - to` on each diagonal, increasing.
    offsets: Vec<isize>,
    /// Indexed by `to / LANES`, then diagonal, then `to % LANES`.
    weights: Vec<[f64; LANES]>,
    level: Level,
}

impl Banded {
    /// A product begins at a multiple of this.
    pub const ALIGNMENT: usize = LANES;

    /// `offsets` is what [`super::offsets`] gives for `blocks`.
    pub fn new(blocks: Vec<Rows>, states: usize, offsets: Vec<isize>) -> Self {
        let mut weights = vec![[0.0; LANES]; states.div_ceil(LANES) * offsets.len()];
        let mut store = |from: usize, to: usize, value: f64| {
            let band = offsets.partition_point(|&offset| offset < from as isize - to as isize);
            weights[to / LANES * offsets.len() + band][to % LANES] = value;
        };
        blocks
            .iter()
            .flat_map(|block| &block.diagonal)
            .enumerate()
            .for_each(|(x, &value)| store(x, x, value));
        drain_entries(blocks, store);
        Self { offsets, weights, level: Level::new() }
    }

    /// Calls `visit(from, value)` for the nonzero entries of column `to`, in order.
    #[inline(always)]
    pub fn arrivals(&self, to: usize, mut visit: impl FnMut(usize, f64)) {
        for (&offset, weights) in
            self.offsets.iter().zip(&self.weights[to / LANES * self.offsets.len()..])
        {
            if weights[to % LANES] != 0.0 {
                visit(to.wrapping_add_signed(offset), weights[to % LANES]);
            }
        }
    }

    /// Fills `output` with the product's entries from `first` on.
    pub fn product(&self, input: &[f64], first: usize, output: &mut [f64]) {
        dispatch!(self.level, _simd => self.vectorised_product(input, first, output));
    }

    #[inline(always)]
    fn vectorised_product(&self, input: &[f64], first: usize, output: &mut [f64]) {
        let bands = self.offsets.len();
        let mut weights = self.weights[first / LANES * bands..].chunks_exact(bands);
        let (groups, rest) = output.as_chunks_mut::<LANES>();
        let mut to = first;
        for (group, weights) in groups.iter_mut().zip(&mut weights) {
            *group = self.group(input, to, weights);
            to += LANES;
        }
        if let (false, Some(weights)) = (rest.is_empty(), weights.next()) {
            rest.copy_from_slice(&self.group(input, to, weights)[..rest.len()]);
        }
    }

    #[inline(always)]
    fn group(&self, input: &[f64], to: usize, weights: &[[f64; LANES]]) -> [f64; LANES] {
        let mut sums = [0.0; LANES];
        for (&offset, weights) in self.offsets.iter().zip(weights) {
            let from = to.wrapping_add_signed(offset);
            let padded;
            let sources = match input.get(from..).and_then(<[f64]>::first_chunk::<LANES>) {
                Some(sources) => sources,
                None => {
                    padded = padded_with_zeros(input, from);
                    &padded
                }
            };
            for lane in 0..LANES {
                sums[lane] += weights[lane] * sources[lane];
            }
        }
        for sum in &mut sums {
            *sum = flushed(*sum);
        }
        sums
    }
}

/// The entries from `from` on, where that runs over either end of `input`.
#[inline(never)]
fn padded_with_zeros(input: &[f64], from: usize) -> [f64; LANES] {
    std::array::from_fn(|lane| input.get(from.wrapping_add(lane)).copied().unwrap_or(0.0))
}
