//! Canonical paths: the gap is at least 1/A, where A is the worst congestion of an edge when every pair
//! of states is joined by a shortest path.

use rayon::prelude::*;

use crate::backend::Progress;
use crate::exact::Operator;
use crate::exact::birth_death::BirthDeath;
use crate::exact::operator::graph::{Digraph, Visit};
use crate::exact::sums::log_add;

/// The most edges visited by the searches from every state: some seconds.
const MAX_WORK: u64 = 1 << 32;
/// The states are shared among this many tasks, whatever the threads, so that sums are always the same.
const TASKS: usize = 8;

/// A connected reversible chain's graph, with the flow Q(x, y) = π(x) M(x, y) on each edge.
pub struct Network {
    pub graph: Digraph,
    pub pi: Vec<f64>,
    /// By edge number.
    pub flows: Vec<f64>,
    /// Once this is cancelled, the searches from every state end early.
    pub progress: Progress,
}

impl Network {
    /// The network on `support`, or why there is none.
    pub fn new(operator: &Operator, support: &[usize]) -> Result<Self, &'static str> {
        let step = &operator.stages()[0];
        if step.entries().saturating_mul(support.len() as u64) > MAX_WORK {
            return Err("there are too many pairs of states to join by paths");
        }
        if operator.is_steep() {
            return Err("the stationary law falls below 1e-120");
        }
        let graph = Digraph::of_moves(step, support);
        let pi: Vec<f64> = support.iter().map(|&state| operator.pi()[state]).collect();
        let flows_from =
            |x: usize| graph.edges(x).map(|(_, chance)| pi[x] * chance).collect::<Vec<_>>();
        let flows: Vec<f64> = (0..pi.len()).flat_map(flows_from).collect();
        let is_two_way = |x: usize| graph.edges(x).all(|(y, _)| graph.value(y, x) > 0.0);
        if graph.breadth_first(0).len() < pi.len()
            || !(0..pi.len()).all(is_two_way)
            || flows.contains(&0.0)
        {
            return Err("some states never reach others, or all but never");
        }
        Ok(Self { graph, pi, flows, progress: operator.progress().clone() })
    }

    /// Adds up `count` loads for each edge over the shortest-path trees from every
    /// state. `load(tree, loads)` adds those of one tree.
    pub fn total_loads(
        &self,
        count: usize,
        load: impl Fn(&[Visit], &mut [f64]) + Sync,
    ) -> Vec<f64> {
        let task = |first: usize| {
            let mut loads = vec![0.0; count * self.flows.len()];
            (first..self.pi.len())
                .step_by(TASKS)
                .take_while(|_| !self.progress.is_cancelled())
                .for_each(|root| load(&self.graph.breadth_first(root), &mut loads));
            loads
        };
        let parts: Vec<Vec<f64>> = (0..TASKS).into_par_iter().map(task).collect();
        (0..count * self.flows.len())
            .map(|index| parts.iter().map(|part| part[index]).sum())
            .collect()
    }
}

/// Calls `cross(edge, total)` for each edge of `tree`, with the total of `demand` over the vertices beyond it.
pub fn route(tree: &[Visit], mut demand: Vec<f64>, mut cross: impl FnMut(usize, f64)) {
    for visit in tree[1..].iter().rev() {
        cross(visit.edge, demand[visit.vertex]);
        demand[visit.parent] += demand[visit.vertex];
    }
}

/// The length of the path to each vertex of `tree`, given the length of each edge.
pub fn path_lengths(tree: &[Visit], length: impl Fn(usize) -> f64) -> Vec<f64> {
    let mut lengths = vec![0.0; tree.len()];
    tree[1..]
        .iter()
        .for_each(|visit| lengths[visit.vertex] = lengths[visit.parent] + length(visit.edge));
    lengths
}

/// A = max (Q(e) ℓ(e))⁻¹ Σ ℓ(γ) π(x) π(y), over edges e and the paths γ from x to y that cross them.
pub struct Congestion {
    /// With ℓ = 1.
    pub plain: f64,
    /// With ℓ = 1/√Q.
    pub weighted: f64,
}

impl Congestion {
    pub fn of_network(network: &Network) -> Self {
        let lengths: Vec<[f64; 2]> =
            network.flows.iter().map(|flow| [1.0, flow.sqrt().recip()]).collect();
        let loads = network.total_loads(2, |tree, loads| {
            for kind in 0..2 {
                let mut demand = path_lengths(tree, |edge| lengths[edge][kind]);
                demand.iter_mut().zip(&network.pi).for_each(|(length, pi)| *length *= pi);
                route(tree, demand, |edge, total| {
                    loads[2 * edge + kind] += network.pi[tree[0].vertex] * total
                });
            }
        });
        let worst = |kind: usize| {
            let congestion =
                |edge: usize| loads[2 * edge + kind] / (network.flows[edge] * lengths[edge][kind]);
            (0..lengths.len()).map(congestion).fold(0.0, f64::max)
        };
        Self { plain: worst(0), weighted: worst(1) }
    }

    /// The same in linear time and in logarithms, for a chain on a line of any length and steepness.
    pub fn of_line(line: &BirthDeath) -> Self {
        let (flows, (before, after)) = (line.log_flows(), line.log_sides());
        if flows.contains(&f64::NEG_INFINITY) {
            return Self { plain: f64::INFINITY, weighted: f64::INFINITY };
        }
        let worst = |power: f64| {
            // Σ π(y) times the length from the edge's far end to y, over the states y after the edge.
            let mut onward = vec![f64::NEG_INFINITY; flows.len()];
            for edge in (1..flows.len()).rev() {
                onward[edge - 1] = log_add(onward[edge], after[edge] + power * flows[edge]);
            }
            let (mut backward, mut worst) = (f64::NEG_INFINITY, f64::NEG_INFINITY);
            for edge in 0..flows.len() {
                backward = log_add(backward, before[edge] + power * flows[edge]);
                let load = log_add(backward + after[edge], before[edge] + onward[edge]);
                worst = worst.max(load - (1.0 + power) * flows[edge]);
            }
            libm::exp(worst)
        };
        Self { plain: worst(0.0), weighted: worst(-0.5) }
    }
}
