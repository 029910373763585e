//! The symmetric matrix that moves to each state within a radius with one probability.

use super::flushed;

/// A band of equal entries, whose product costs the same whatever its width.
#[derive(Clone, Copy)]
pub struct Window {
    pub states: usize,
    pub radius: usize,
    pub probability: f64,
}

impl Window {
    fn hold(&self, state: usize) -> f64 {
        let neighbours = state.min(self.radius) + (self.states - 1 - state).min(self.radius);
        (1.0 - neighbours as f64 * self.probability).max(0.0)
    }

    /// Calls `visit(from, value)` for the nonzero entries of column `to` within `radius` of the diagonal.
    #[inline(always)]
    pub fn arrivals(&self, to: usize, radius: usize, mut visit: impl FnMut(usize, f64)) {
        for from in to.saturating_sub(radius)..self.states.min(to + radius + 1) {
            let value = if from == to { self.hold(to) } else { self.probability };
            if value > 0.0 {
                visit(from, value);
            }
        }
    }

    /// The whole product. With the states cut into blocks of `radius`, the neighbours of a state are
    /// the rest of its block, the end of the block before and the beginning of the block after.
    pub fn product(&self, input: &[f64], output: &mut [f64]) {
        let radius = self.radius;
        let block = |index: usize| input.chunks(radius).nth(index).unwrap_or_default();
        for (index, output) in output.chunks_mut(radius).enumerate() {
            let (before, own, after) =
                (block(index.wrapping_sub(1)), block(index), block(index + 1));
            let mut sum = 0.0;
            for place in 0..own.len() {
                let ahead = after.get(place).copied().unwrap_or(0.0);
                output[place] = sum + ahead;
                sum += own[place] + ahead;
            }
            let mut sum: f64 = before.iter().skip(own.len()).sum();
            for place in (0..own.len()).rev() {
                let behind = before.get(place).copied().unwrap_or(0.0);
                let held = self.hold(index * radius + place) * own[place];
                output[place] = flushed(held + self.probability * (output[place] + sum + behind));
                sum += own[place] + behind;
            }
        }
    }
}
