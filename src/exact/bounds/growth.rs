//! Moderate growth with a local Poincaré inequality, which give a Nash inequality and through it a mixing
//! time of order the squared diameter, with no factor log(1/π) (Theorem 6.3).

use rayon::prelude::*;

use super::paths::{Network, path_lengths, route};
use crate::exact::operator::graph::Visit;

const MAX_STATES: usize = 4096;
const MAX_EDGES: usize = 1 << 17;

/// The constants of the theorem, found from the graph.
pub struct Geometry {
    /// For r from 0 to the diameter γ, the least mass V(x, r) within r edges of a state.
    least_volumes: Vec<f64>,
    /// aγ², for an a with ‖f − fᵣ‖² ≤ a r² E(f) at every r, where fᵣ is the mean of f within r edges.
    time_scale: f64,
}

impl Geometry {
    /// The constants, or why they were not found.
    pub fn new(network: &Network) -> Result<Self, &'static str> {
        if network.pi.len() > MAX_STATES || network.flows.len() > MAX_EDGES {
            return Err("there are too many states to measure the balls around each");
        }
        let lesser = |mut a: Vec<f64>, b: Vec<f64>| {
            a.resize(a.len().max(b.len()), 1.0);
            a.iter_mut().zip(b).for_each(|(a, b)| *a = a.min(b));
            a
        };
        let around = |root| volumes(network, &network.graph.breadth_first(root));
        let roots = (0..network.pi.len()).into_par_iter();
        let roots = roots.take_any_while(|_| !network.progress.is_cancelled());
        let least_volumes = roots.map(around).reduce(Vec::new, lesser);
        if network.progress.is_cancelled() {
            return Err("it was interrupted");
        }
        let diameter = least_volumes.len() - 1;
        Ok(Self {
            least_volumes,
            time_scale: poincare_constant(network, diameter) * (diameter * diameter) as f64,
        })
    }

    /// The local inequality at the diameter is a bound on the gap from below.
    pub fn gap(&self) -> f64 {
        self.time_scale.recip()
    }

    /// From 2 d(k) ≤ √(2e(1 + d)A) (2 + d)^(d/4) exp(−m / aγ²) at k = 2aγ² + 1 + m, with the best dimension
    /// d and the least A for which V(x, r) ≥ ((r + 1)/γ)ᵈ / A.
    pub fn steps(&self, absolute_gap: f64, epsilon: f64) -> f64 {
        let diameter = (self.least_volumes.len() - 1) as f64;
        let log_prefactor = |d: f64| {
            let shortfall = |(r, &volume): (usize, &f64)| {
                d * libm::log((r + 1) as f64 / diameter) - libm::log(volume)
            };
            let log_a = self.least_volumes.iter().enumerate().map(shortfall).fold(0.0, f64::max);
            0.5 * (1.0 + libm::log(2.0 * (1.0 + d)) + log_a) + 0.25 * d * libm::log(2.0 + d)
        };
        let best = (2..=128)
            .map(|halves| log_prefactor(0.5 * f64::from(halves)))
            .fold(f64::INFINITY, f64::min);
        // The theorem also needs the least eigenvalue to be 1/aγ² above −1, which a larger a brings about.
        let time_scale = self.time_scale.max(absolute_gap.recip());
        2.0 + time_scale * (2.0 + (best - libm::log(2.0 * epsilon)).max(0.0))
    }
}

/// V(root, r) for r from 0 until it is everything.
fn volumes(network: &Network, tree: &[Visit]) -> Vec<f64> {
    let depths = path_lengths(tree, |_| 1.0);
    let (mut volumes, mut mass) = (Vec::new(), 0.0);
    for shell in tree.chunk_by(|a, b| depths[a.vertex] == depths[b.vertex]) {
        mass += shell.iter().map(|visit| network.pi[visit.vertex]).sum::<f64>();
        volumes.push(mass);
    }
    volumes
}

/// By Cauchy–Schwarz along shortest paths γ, ‖f − fᵣ‖² ≤ η(r) E(f), where η(r) is the largest over edges of
/// 2 Q(e)⁻¹ Σ |γ| π(x) π(y) / V(x, r), for the paths of at most r edges that cross e. Radii are taken in
/// bands, with the longest paths and the least volume of each.
fn poincare_constant(network: &Network, diameter: usize) -> f64 {
    let last = |first: usize| (first + first / 8).min(diameter);
    let bands: Vec<usize> =
        std::iter::successors(Some(1), |&first| (last(first) < diameter).then(|| last(first) + 1))
            .collect();
    let edges = network.flows.len();
    let loads = network.total_loads(bands.len(), |tree, loads| {
        let (depths, volumes) = (path_lengths(tree, |_| 1.0), volumes(network, tree));
        let demand: Vec<f64> =
            depths.iter().zip(&network.pi).map(|(depth, pi)| depth * pi).collect();
        for (&first, loads) in bands.iter().zip(loads.chunks_mut(edges)) {
            let near =
                &tree[..tree.partition_point(|visit| depths[visit.vertex] <= last(first) as f64)];
            let share = network.pi[tree[0].vertex] / volumes[first.min(volumes.len() - 1)];
            route(near, demand.clone(), |edge, total| loads[edge] += share * total);
        }
    });
    let constant = |(&radius, loads): (&usize, &[f64])| {
        let congestion =
            loads.iter().zip(&network.flows).map(|(load, flow)| load / flow).fold(0.0, f64::max);
        2.0 * congestion / (radius * radius) as f64
    };
    bands.iter().zip(loads.chunks(edges)).map(constant).fold(0.0, f64::max)
}
