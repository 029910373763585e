//! The Metropolis independence sampler. Its matrix is dense, but with the states ranked by
//! w = target / proposal a product is two running sums (Liu 1995).

use super::flushed;

/// The matrix M(x, y) = q(y) min(1, w(y) / w(x)) for x ≠ y.
pub struct Independence {
    /// The states by decreasing w.
    pub ranked: Vec<u32>,
    /// The chance q of proposing each state, which sums to less than 1 for a lazy chain.
    pub proposal: Vec<f64>,
    /// log w: −∞ at weight zero, and otherwise +∞ at a state that is never proposed.
    log_importance: Vec<f64>,
    /// By rank: w over the w of the rank before.
    decay: Vec<f64>,
    /// The chance of moving to another state.
    leaving: Vec<f64>,
}

impl Independence {
    /// The sampler for a target and the chances of proposing each state.
    pub fn new(log_weights: &[f64], proposal: Vec<f64>) -> Self {
        let log_importance: Vec<f64> = (log_weights.iter().zip(&proposal))
            .map(
                |(&weight, &chance)| {
                    if weight == f64::NEG_INFINITY { weight } else { weight - libm::log(chance) }
                },
            )
            .collect();
        let mut ranked: Vec<u32> = (0..proposal.len() as u32).collect();
        ranked.sort_by(|&x, &y| log_importance[y as usize].total_cmp(&log_importance[x as usize]));
        let decay: Vec<f64> = (0..ranked.len())
            .map(|rank| {
                acceptance(
                    &log_importance,
                    ranked[rank.saturating_sub(1)] as usize,
                    ranked[rank] as usize,
                )
            })
            .collect();

        let mut leaving = vec![0.0; ranked.len()];
        let mut upward = 0.0;
        for &state in &ranked {
            let state = state as usize;
            leaving[state] = upward;
            upward += if log_importance[state].is_finite() { proposal[state] } else { 0.0 };
        }
        let mut downward = 0.0;
        for (&state, decay) in ranked.iter().zip(&decay).rev() {
            leaving[state as usize] += downward;
            downward = (downward + proposal[state as usize]) * decay;
        }
        Self { ranked, proposal, log_importance, decay, leaving }
    }

    fn hold(&self, state: usize) -> f64 {
        (1.0 - self.leaving[state]).max(0.0)
    }

    /// The chance of an accepted proposal from a `state` of positive weight, one of itself included.
    pub fn accepted(&self, state: usize) -> f64 {
        self.leaving[state] + self.proposal[state]
    }

    /// Calls `visit(from, value)` for the nonzero entries of column `to` in the rows `sources`.
    #[inline(always)]
    pub fn arrivals(
        &self,
        to: usize,
        sources: impl Iterator<Item = usize>,
        mut visit: impl FnMut(usize, f64),
    ) {
        for from in sources {
            let moving = || self.proposal[to] * acceptance(&self.log_importance, from, to);
            let value = if from == to { self.hold(to) } else { moving() };
            if value > 0.0 {
                visit(from, value);
            }
        }
    }

    /// Rows enough to show which states communicate: `to` itself, and two that reach every state.
    pub fn linking_rows(&self, to: usize) -> impl Iterator<Item = usize> {
        let end =
            self.ranked.partition_point(|&x| self.log_importance[x as usize] > f64::NEG_INFINITY);
        self.ranked[end.saturating_sub(2)..end].iter().map(|&x| x as usize).chain([to])
    }

    /// The whole product.
    pub fn product(&self, input: &[f64], output: &mut [f64]) {
        let mut from_above = 0.0;
        for (&state, decay) in self.ranked.iter().zip(&self.decay) {
            from_above = flushed(from_above * decay);
            output[state as usize] = from_above;
            from_above += input[state as usize];
        }
        let mut from_below = 0.0;
        for state in self.ranked.iter().rev().map(|&state| state as usize) {
            let offered = if self.log_importance[state].is_finite() {
                output[state] + from_below
            } else {
                0.0
            };
            output[state] =
                flushed(self.hold(state) * input[state] + self.proposal[state] * offered);
            from_below += input[state];
        }
    }
}

fn acceptance(log_importance: &[f64], from: usize, to: usize) -> f64 {
    if log_importance[to].is_finite() {
        libm::exp(log_importance[to] - log_importance[from]).min(1.0)
    } else {
        0.0
    }
}
