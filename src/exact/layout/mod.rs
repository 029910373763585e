//! The ways to store a transition matrix. Each computes one row vector times the matrix by gathering
//! what arrives at a state, so threads never share a sum, and none subtracts, so small probabilities
//! keep their digits.

mod banded;
mod independence;
mod sparse;
mod window;

pub use banded::{Along, Banded};
pub use independence::Independence;
pub use sparse::Sparse;
pub use window::Window;

/// Smaller numbers are set to zero. The product of two that remain is never a subnormal number, which
/// many processors handle a hundred times more slowly.
pub const NEGLIGIBLE: f64 = 1e-150;

/// `value`, or zero if it is [`NEGLIGIBLE`].
#[inline(always)]
pub fn flushed(value: f64) -> f64 {
    if value.abs() < NEGLIGIBLE { 0.0 } else { value }
}

/// Consecutive rows of a matrix, without the diagonal in `targets` and `values`.
#[derive(Default)]
pub struct Rows {
    pub diagonal: Vec<f64>,
    pub lengths: Vec<u32>,
    pub targets: Vec<u32>,
    pub values: Vec<f64>,
}

impl Rows {
    /// The same, without the room that the lists kept for growing, which may be as much again.
    pub fn compact(mut self) -> Self {
        self.targets.shrink_to_fit();
        self.values.shrink_to_fit();
        self
    }
}

/// Calls `visit(from, to, value)` for each entry off the diagonal, row by row, freeing each block in turn.
fn drain_entries(blocks: Vec<Rows>, mut visit: impl FnMut(usize, usize, f64)) {
    let mut from = 0;
    for block in blocks {
        let mut entries = block.targets.iter().zip(&block.values);
        for &length in &block.lengths {
            entries
                .by_ref()
                .take(length as usize)
                .for_each(|(&to, &value)| visit(from, to as usize, value));
            from += 1;
        }
    }
}
