//! What is known about particular chains. The numbers are those of Diaconis and Saloff-Coste, "What do
//! we know about the Metropolis algorithm?" (1995).

use super::rule::Rule;
use crate::exact::{Bound, Indication, Quantity, Side, log_sum};
use crate::geometry::Body;

/// What a model's own theorems give for one start and one ε.
#[derive(Default)]
pub struct Theorems {
    pub proved: Vec<Bound>,
    pub indicative: Vec<Indication>,
    /// A proved lower bound on the log-Sobolev constant α.
    pub log_sobolev: Option<f64>,
}

impl Theorems {
    /// Proposition 6.1, for a path whose weights fall by a factor ρ < 1 or more at each step away from
    /// one end: λ ≥ (1 − √ρ)²/2 and β_min ≥ −ρ. The mixing time follows from 2 d(k) ≤ β⁎ᵏ/√π(x).
    pub fn of_falling_path(rule: &Rule, log_weights: &[f64], start: usize, epsilon: f64) -> Self {
        const NAME: &str = "proposition-6.1";
        let steepest = |direction: f64| {
            let rises = log_weights.windows(2).map(|pair| direction * (pair[1] - pair[0]));
            rises.fold(f64::NEG_INFINITY, f64::max)
        };
        let ratio = libm::exp(steepest(1.0).min(steepest(-1.0)));
        if !rule.is_metropolis() || ratio >= 1.0 {
            return Self::default();
        }
        // This is less than 1 − ρ, so it bounds 1 − β⁎ too.
        let gap = rule.pace() * (1.0 - ratio.sqrt()).powi(2) / 2.0;
        let log_rarity = log_sum(log_weights.iter().copied()) - log_weights[start];
        let steps = (0.5 * log_rarity - libm::log(2.0 * epsilon)) / -libm::log1p(-gap);
        Self::proving([
            Bound::new(NAME, Quantity::Gap, Side::Lower, gap),
            Bound::new(NAME, Quantity::MixingTime, Side::Upper, steps),
        ])
    }

    /// Theorem 2.1, for Cayley's metric from the identity: a·n log n + cn steps are enough, with
    /// a = 1/2θ + (1/θ − θ)/4θ.
    pub fn of_mallows(rule: &Rule, items: usize, theta: f64) -> Self {
        if !rule.is_metropolis() || rule.lazy {
            return Self::default();
        }
        let (n, a) = (items as f64, (2.0 + 1.0 / theta - theta) / (4.0 * theta));
        let bound =
            Bound::new("theorem-2.1", Quantity::MixingTime, Side::Upper, a * n * libm::log(n));
        Self::indicating([(bound, "it leaves out a term cn, where c depends on θ and ε")])
    }

    /// Theorem 2.2 (Liu): with w = π/p, β₁ = 1 − 1/max w, and d(k) ≤ β₁ᵏ from any start.
    pub fn of_independence(
        rule: &Rule,
        log_weights: &[f64],
        proposal: &[f64],
        epsilon: f64,
    ) -> Self {
        const NAME: &str = "theorem-2.2";
        if !rule.is_metropolis() {
            return Self::default();
        }
        let log_total = log_sum(log_weights.iter().copied());
        let log_ratios = log_weights
            .iter()
            .zip(proposal)
            .map(|(log_weight, &chance)| libm::log(chance) + log_total - log_weight);
        let gap = rule.pace() * libm::exp(log_ratios.fold(0.0, f64::min));
        let steps = libm::log(epsilon) / libm::log1p(-gap);
        Self::proving([
            Bound::new(NAME, Quantity::Gap, Side::Lower, gap),
            Bound::new(NAME, Quantity::Gap, Side::Upper, gap),
            Bound::new(NAME, Quantity::MixingTime, Side::Upper, steps.max(0.5)),
        ])
    }

    /// The log-Sobolev constant of a product is that of one factor over their number. For one bit with
    /// gap λ and log-odds u it is λ tanh(u/2)/u, which is (1 − θ)/log(1/θ) under Metropolis.
    pub fn of_hypercube(bits: usize, log_theta: f64, [rise, fall]: [f64; 2]) -> Self {
        let log_odds = log_theta.abs().max(1e-9);
        let alpha = (rise + fall) * libm::tanh(0.5 * log_odds) / log_odds / bits as f64;
        Self { log_sobolev: Some(alpha), ..Self::default() }
    }

    /// Theorem 5.1 as far as it stands: 1/λ ≲ (d/4)(γ/δ)² on a body of diameter γ.
    pub fn of_grid(rule: &Rule, body: &Body, delta: f64) -> Self {
        if !rule.is_metropolis() || body.is_everywhere() {
            return Self::default();
        }
        let diagonal =
            body.bounds().iter().map(|(low, high)| (high - low).powi(2)).sum::<f64>().sqrt();
        let diameter = body.radius.map_or(diagonal, |radius| diagonal.min(2.0 * radius));
        let gap = rule.pace() * 4.0 / body.dim as f64 * (delta / diameter).powi(2);
        let bound = Bound::new("theorem-5.1", Quantity::Gap, Side::Lower, gap);
        Self::indicating([(
            bound,
            "it holds only for a log-concave density, in the limit of fine meshes",
        )])
    }

    fn proving(bounds: impl IntoIterator<Item = Option<Bound>>) -> Self {
        Self { proved: bounds.into_iter().flatten().collect(), ..Self::default() }
    }

    fn indicating(values: impl IntoIterator<Item = (Option<Bound>, &'static str)>) -> Self {
        let indicative =
            values.into_iter().filter_map(|(bound, caveat)| Some(bound?.indicative(caveat)));
        Self { indicative: indicative.collect(), ..Self::default() }
    }
}
