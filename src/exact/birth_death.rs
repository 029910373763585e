//! Chains that move only between neighbouring states, for which much has a closed form.

use super::Operator;
use super::sums::log_add;

/// A reversible chain on a line: its states of positive weight, in order.
pub(super) struct BirthDeath {
    pub log_pi: Vec<f64>,
    /// The chance of moving to the next state.
    pub up: Vec<f64>,
    /// The chance of moving to the one before.
    pub down: Vec<f64>,
}

impl BirthDeath {
    /// `None` if `operator` is no such chain.
    pub fn of(operator: &Operator) -> Option<Self> {
        let step = operator.reversible_step().filter(|step| step.reach() <= 1)?;
        let support = operator.support();
        let (mut up, mut down) = (vec![0.0; operator.states()], vec![0.0; operator.states()]);
        for &to in &support {
            step.arrivals(to, |from, chance| match from.cmp(&to) {
                std::cmp::Ordering::Less => up[from] = chance,
                std::cmp::Ordering::Equal => {}
                std::cmp::Ordering::Greater => down[from] = chance,
            });
        }
        let on_support = |values: &[f64]| support.iter().map(|&state| values[state]).collect();
        Some(Self {
            log_pi: on_support(operator.log_pi()),
            up: on_support(&up),
            down: on_support(&down),
        })
    }

    /// For each edge, log Q(x, x + 1), from the direction whose probability cannot have underflowed.
    pub fn log_flows(&self) -> Vec<f64> {
        let flow = |x: usize| match self.up[x] > self.down[x + 1] {
            true => self.log_pi[x] + libm::log(self.up[x]),
            false => self.log_pi[x + 1] + libm::log(self.down[x + 1]),
        };
        (0..self.up.len() - 1).map(flow).collect()
    }

    /// For each edge, the logarithms of the mass before it and of the mass after it.
    pub fn log_sides(&self) -> (Vec<f64>, Vec<f64>) {
        let add = |total: &mut f64, &log: &f64| {
            *total = log_add(*total, log);
            Some(*total)
        };
        let before =
            self.log_pi[..self.log_pi.len() - 1].iter().scan(f64::NEG_INFINITY, add).collect();
        let mut after: Vec<f64> =
            self.log_pi[1..].iter().rev().scan(f64::NEG_INFINITY, add).collect();
        after.reverse();
        (before, after)
    }
}
