//! Cheeger's constant h: the least Q(S, Sᶜ) / π(S) over sets S with at most half the mass.

use super::paths::Network;
use crate::exact::birth_death::BirthDeath;
use crate::exact::{Operator, Spectrum, Transitions};

/// Up to this many states, every set is tried.
const MAX_EXHAUSTIVE: usize = 18;
/// The most edges that a search among level sets may visit.
const MAX_ENTRIES: u64 = 1 << 29;

/// h itself, where it can be found.
pub fn constant(line: Option<&BirthDeath>, network: Option<&Network>) -> Option<f64> {
    line.map(of_line)
        .or_else(|| network.filter(|network| network.pi.len() <= MAX_EXHAUSTIVE).map(of_every_set))
}

/// On a line, some best set is everything to one side of an edge.
fn of_line(line: &BirthDeath) -> f64 {
    let (flows, (before, after)) = (line.log_flows(), line.log_sides());
    libm::exp(
        (0..flows.len())
            .map(|edge| flows[edge] - before[edge].min(after[edge]))
            .fold(0.0, f64::min),
    )
}

fn of_every_set(network: &Network) -> f64 {
    let ratio = |set: usize| {
        let (mut masses, mut flow) = ([0.0; 2], 0.0);
        for (x, pi) in network.pi.iter().enumerate() {
            masses[set >> x & 1] += pi;
            if set >> x & 1 == 1 {
                flow += pi
                    * network
                        .graph
                        .edges(x)
                        .filter(|(y, _)| set >> y & 1 == 0)
                        .map(|edge| edge.1)
                        .sum::<f64>();
            }
        }
        flow / f64::min(masses[0], masses[1])
    };
    (1..1 << (network.pi.len() - 1)).map(ratio).fold(1.0, f64::min)
}

/// The ratio of the best level set of the slowest positive eigenfunction, which is at least h.
pub fn best_level_set(operator: &Operator, step: &Transitions, spectrum: &Spectrum) -> Option<f64> {
    if step.entries() > MAX_ENTRIES {
        return None;
    }
    let slowest = (1..spectrum.values.len())
        .max_by(|&a, &b| spectrum.values[a].re.total_cmp(&spectrum.values[b].re))?;
    let pi = operator.pi();
    let levels: Vec<f64> =
        spectrum.vectors[slowest].iter().zip(pi).map(|(entry, pi)| entry.re / pi.sqrt()).collect();
    let mut order: Vec<usize> = (0..pi.len()).filter(|&state| pi[state] > 1e-100).collect();
    order.sort_by(|&x, &y| levels[x].total_cmp(&levels[y]));

    // A running sum picks the set. It cancels badly at a narrow bottleneck, so the set is measured afresh.
    let mut inside = vec![false; pi.len()];
    let (mut mass, mut flow, mut best) = (0.0, 0.0, (f64::INFINITY, 1));
    for (index, &state) in order[..order.len() - 1].iter().enumerate() {
        step.arrivals(state, |from, chance| match (from == state, inside[from]) {
            (true, _) => {}
            (false, true) => flow -= pi[from] * chance,
            (false, false) => flow += pi[from] * chance,
        });
        inside[state] = true;
        mass += pi[state];
        let ratio = (flow + 1e-14) / f64::min(mass, 1.0 - mass).max(0.0);
        if ratio < best.0 {
            best = (ratio, index + 1);
        }
    }
    order[best.1..].iter().for_each(|&state| inside[state] = false);
    let (mut masses, mut flow) = ([0.0; 2], 0.0);
    for state in 0..pi.len() {
        masses[usize::from(inside[state])] += pi[state];
        if inside[state] {
            // A probability too small to be stored is counted as the most that it can be.
            step.arrivals(state, |from, chance| {
                flow += if inside[from] { 0.0 } else { pi[from].max(1e-150) * chance }
            });
        }
    }
    Some(flow / f64::min(masses[0], masses[1])).filter(|ratio| ratio.is_finite())
}
