//! Upper bounds on the distance.

use super::binomial::upper_bound;

/// Hoeffding's margin for a mean of `trials` indicators.
fn margin(trials: u64, alpha: f64) -> f64 {
    (-libm::log(alpha) / (2.0 * trials as f64)).sqrt()
}

/// From the counts of whole states, or of a sufficient statistic, and their exact law.
pub fn counting_bound(halves: [&[u64]; 2], law: &[f64], alpha: f64) -> f64 {
    let counts = || halves[0].iter().zip(halves[1]).map(|(even, odd)| even + odd);
    let chains: u64 = counts().sum();
    let plug_in: f64 =
        counts().zip(law).map(|(count, pi)| (count as f64 / chains as f64 - pi).max(0.0)).sum();
    (plug_in + margin(chains, alpha)).min(1.0)
}

/// About what [`counting_bound`] gives for chains that are exactly stationary.
pub fn counting_margin(law: &[f64], chains: u64, alpha: f64) -> f64 {
    let bias: f64 = law.iter().map(|&pi| pi.min(0.4 * (pi / chains as f64).sqrt())).sum();
    bias + margin(chains, alpha)
}

/// From the pairs not yet met at one of `checkpoints`. Half of `alpha` goes to the one-sided
/// Dvoretzky–Kiefer–Wolfowitz bound, which covers all steps at once, and half to binomial bounds,
/// which are narrower near 0.
pub fn coupling_bound(unmet: u64, pairs: u64, alpha: f64, checkpoints: usize) -> f64 {
    let uniform = unmet as f64 / pairs as f64 + margin(pairs, alpha / 2.0);
    upper_bound(unmet, pairs, alpha / 2.0 / checkpoints as f64).min(uniform)
}
