//! A search for the log-Sobolev constant α = inf E(f) / Σ π f² log(f²/‖f‖²). Every f bounds it from
//! above. The ratio has other local minima, so no search can bound it from below.

use serde::{Deserialize, Serialize};

use super::paths::Network;
use crate::exact::Spectrum;
use crate::exact::sums::{add_multiple, dot, norm};

/// A pass of the search costs the square of the states.
const MAX_STATES: usize = 512;
const MAX_PASSES: usize = 200;
/// A descent ends when a pass gains less than this share, or its stride is this short.
const LEAST_GAIN: f64 = 1e-9;
const LEAST_STRIDE: f64 = 1e-6;
/// A smaller entropy has too few digits. Such an f is nearly constant, where the ratio is λ/2 or more.
const LEAST_ENTROPY: f64 = 1e-10;

/// What is known of the log-Sobolev constant α.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LogSobolev {
    /// Proved, from the gap or from the model.
    pub lower: f64,
    /// The least ratio that a numerical search found. It may be above α, and is never below it.
    pub upper: f64,
}

/// The least ratio found, if the chain is small. `spectrum` then has all the eigenvectors.
pub fn search(network: &Network, spectrum: &Spectrum, support: &[usize]) -> Option<f64> {
    let states = Some(support.len()).filter(|&states| states <= MAX_STATES)?;
    let on_support =
        |index: usize| support.iter().map(|&x| spectrum.vectors[index][x].re).collect();
    let search = Search {
        network,
        roots: network.pi.iter().map(|pi| pi.sqrt()).collect(),
        decays: spectrum.values.iter().map(|value| (1.0 - value.re).max(0.0)).collect(),
        vectors: (0..states).map(on_support).collect(),
    };
    let half_gap = 0.5 * (spectrum.gap.value + spectrum.gap.error);
    Some(search.starts().into_iter().map(|start| search.descend(start)).fold(half_gap, f64::min))
}

/// A function f is held as √π·f, with length 1, as the eigenvectors are.
struct Search<'a> {
    network: &'a Network,
    /// √π.
    roots: Vec<f64>,
    /// 1 − β for each of the `vectors`.
    decays: Vec<f64>,
    vectors: Vec<Vec<f64>>,
}

impl Search<'_> {
    /// Either half of the slowest eigenfunction, and spikes at its ends, at the rarest state and at the
    /// state that alone has the least ratio. Each stands on a constant.
    fn starts(&self) -> Vec<Vec<f64>> {
        let (pi, states) = (&self.network.pi, self.roots.len());
        let least = |first: usize, score: &dyn Fn(usize) -> f64| {
            (first..states).min_by(|&a, &b| score(a).total_cmp(&score(b))).unwrap_or(first)
        };
        let slowest = &self.vectors[least(1, &|index| self.decays[index])];
        let leaving = |x: usize| self.network.graph.edges(x).map(|edge| edge.1).sum::<f64>();
        let mut peaks = vec![
            least(0, &|x| slowest[x] / self.roots[x]),
            least(0, &|x| -slowest[x] / self.roots[x]),
            least(0, &|x| pi[x]),
            least(0, &|x| leaving(x) / -libm::log(pi[x]).min(-f64::EPSILON)),
        ];
        peaks.sort_unstable();
        peaks.dedup();
        let halves =
            [1.0, -1.0].map(|sign| slowest.iter().map(|it| f64::max(sign * it, 0.0)).collect());
        let spikes =
            peaks.into_iter().map(|peak| (0..states).map(|x| f64::from(x == peak)).collect());
        let raised = |mut shape: Vec<f64>| {
            add_multiple(&mut shape, 0.1, &self.roots);
            normalised(shape)
        };
        halves.into_iter().chain(spikes).map(raised).collect()
    }

    /// The ratio, or infinity if it cannot be trusted. Both of its sums have no negative term.
    fn ratio(&self, scaled: &[f64]) -> f64 {
        let Network { graph, pi, .. } = self.network;
        let f: Vec<f64> =
            scaled.iter().zip(&self.roots).map(|(entry, root)| entry / root).collect();
        let (mut energy, mut entropy) = (0.0, 0.0);
        for x in 0..f.len() {
            let jumps = graph.edges(x).map(|(y, chance)| chance * (f[x] - f[y]).powi(2));
            energy += 0.5 * pi[x] * jumps.sum::<f64>();
            let square = f[x] * f[x];
            entropy += pi[x] * (square * log_square(f[x]) - (square - 1.0));
        }
        if entropy > LEAST_ENTROPY { energy / entropy } else { f64::INFINITY }
    }

    /// A step of inverse iteration for (I − M) f = R f log f², which a minimum of the ratio R satisfies.
    fn direction(&self, scaled: &[f64], ratio: f64) -> Vec<f64> {
        let pull = |(entry, root): (&f64, &f64)| entry * (1.0 + log_square(entry / root));
        let pulls: Vec<f64> = scaled.iter().zip(&self.roots).map(pull).collect();
        let mut direction: Vec<f64> = scaled.iter().map(|entry| -entry).collect();
        for (vector, decay) in self.vectors.iter().zip(&self.decays) {
            add_multiple(&mut direction, dot(vector, &pulls) * ratio / (decay + ratio), vector);
        }
        direction
    }

    /// The ratio at the end of a descent.
    fn descend(&self, mut scaled: Vec<f64>) -> f64 {
        let (mut ratio, mut stride) = (self.ratio(&scaled), 1.0);
        for _ in 0..MAX_PASSES {
            if ratio.is_infinite() || self.network.progress.is_cancelled() {
                break;
            }
            let (direction, before) = (self.direction(&scaled, ratio), ratio);
            while ratio == before && stride > LEAST_STRIDE {
                let mut tried = scaled.clone();
                add_multiple(&mut tried, stride, &direction);
                let tried = normalised(tried);
                match self.ratio(&tried) {
                    lower if lower < ratio => {
                        (scaled, ratio, stride) = (tried, lower, 1.5 * stride)
                    }
                    _ => stride /= 2.0,
                }
            }
            if ratio > before * (1.0 - LEAST_GAIN) {
                break;
            }
        }
        ratio
    }
}

/// log f², kept finite at 0.
fn log_square(f: f64) -> f64 {
    libm::log((f * f).max(f64::MIN_POSITIVE))
}

/// The sizes of the entries, scaled to length 1. Dropping the signs never raises the ratio.
fn normalised(mut scaled: Vec<f64>) -> Vec<f64> {
    let length = norm(&scaled);
    scaled.iter_mut().for_each(|entry| *entry = entry.abs() / length);
    scaled
}
