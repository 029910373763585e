//! Exact draws from a ferromagnet at any temperature, by coupling from the past in its random-cluster
//! model (Propp and Wilson 1996).
//!
//! In that model each bond is open or closed. A state has the weight p for each open bond, 1 − p for each
//! closed one and 2 for each cluster of sites that open bonds join, where p = 1 − e^(−2βJ). Giving each
//! cluster one fair spin then gives the Ising model (Edwards and Sokal 1988). A field is a bond to one
//! more site, the *ghost*, whose cluster is always +. With q in place of 2, all of this holds for the
//! Potts model.
//!
//! The heat bath on single bonds is monotone, so the chains from all open and from all closed hold every
//! other between them. Unlike the spins' extremes, they meet within a few sweeps even when it is cold.

mod bounds;
mod certified;
mod graph;

pub use bounds::Bounds;
pub use certified::{ByClusters, RandomClusterModel};

use crate::error::Result;
use crate::kernel::purpose::Purpose;
use crate::kernel::random::{Stream, StreamKey};
use graph::BondGraph;

/// The pilot runs the extreme chains so many times, or fewer once it has spent this many nanoseconds.
const TRIALS: usize = 16;
const PILOT_WORK: f64 = 5e8;
/// It gives up on a single run that takes more than this.
const LONGEST_TRIAL: f64 = 1e10;
/// A draw's work over that of its first attempt, for the few that go further back and for the spins.
const OVERHEAD: f64 = 1.2;
/// About a draw's nanoseconds for each bond. On a plane they are 70 well below the critical temperature,
/// and 400 at it.
const USUAL_BOND_WORK: f64 = 200.0;

/// What a pilot found of the draws. Their law does not depend on it.
pub struct Pace {
    /// Sweeps in which the extreme chains nearly always meet.
    pub depth: usize,
    /// The nominal nanoseconds of a draw.
    pub work: f64,
}

impl BondGraph {
    /// Runs the extreme chains forwards until they meet, which takes as many sweeps, in law, as a draw has
    /// to go back. `None` if that takes too long. `go_on` is asked before each sweep.
    pub fn pace(&self, go_on: impl Fn() -> Result<()>) -> Result<Option<Pace>> {
        let stream = &mut Stream::new(StreamKey { seed: 0, purpose: Purpose::CLUSTER_PILOT }, 0);
        let mut lengths = Vec::new();
        let mut work = 0.0;
        while lengths.len() < TRIALS && work < PILOT_WORK {
            let mut bounds = Bounds::new(self);
            while bounds.sweeps() == 0 || !bounds.have_met() {
                if bounds.work() > LONGEST_TRIAL {
                    return Ok(None);
                }
                go_on()?;
                bounds.sweep(fork(stream));
            }
            lengths.push(bounds.sweeps());
            work += bounds.work();
        }
        // One draw in about n + 1 goes further back than the longest of n trials, so few trials need a margin.
        let longest = lengths.iter().copied().max().unwrap_or(1);
        let depth = longest + usize::from(lengths.len() < TRIALS);
        let sweep_work = work / lengths.iter().sum::<usize>() as f64;
        Ok(Some(Pace { depth, work: OVERHEAD * depth as f64 * sweep_work }))
    }

    /// An exact draw of the open bonds. The extreme chains begin `depth` sweeps ago, and twice as long
    /// ago whenever they have not met by now. `go_on` is asked before each sweep.
    pub fn clusters(
        &self,
        mut depth: usize,
        stream: &mut Stream,
        go_on: impl Fn() -> Result<()>,
    ) -> Result<Bounds<'_>> {
        // The uniforms of each sweep, the latest first. A longer attempt has to use them again, since
        // new ones would favour the states in which the chains meet quickly.
        let mut past = Vec::new();
        loop {
            past.resize_with(depth.max(1), || fork(stream));
            let mut bounds = Bounds::new(self);
            for uniforms in past.iter().rev() {
                go_on()?;
                bounds.sweep(uniforms.clone());
            }
            if bounds.have_met() {
                return Ok(bounds);
            }
            depth = 2 * past.len();
        }
    }
}

/// A stream of its own for one sweep.
fn fork(stream: &mut Stream) -> Stream {
    Stream::seeded(std::array::from_fn(|_| stream.word()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With a first depth of 1 most draws have to go further back, so any fault in that shows.
    #[test]
    fn draws_that_go_further_back_are_exact() {
        // A square with one diagonal, and a field at one corner.
        let bonds = [(0, 1, 0.7), (1, 2, 0.5), (2, 3, 0.9), (3, 0, 0.4), (0, 2, 0.3), (1, 4, 0.3)];
        let graph = BondGraph::new(4, &bonds, 2);
        let spin = |state: u32, site: u32| f64::from((state | 1 << 4) >> site & 1) * 2.0 - 1.0;
        let weight = |state| {
            libm::exp(bonds.iter().map(|&(i, j, it)| it * spin(state, i) * spin(state, j)).sum())
        };
        let draws = 200_000;
        let mut counts = [0.0; 16];
        for index in 0..draws {
            let stream = &mut Stream::new(StreamKey::new(1), index);
            let clusters = graph.clusters(1, stream, || Ok(())).unwrap();
            let spins = clusters.painted(true, || stream.word() & 1 == 1);
            counts[spins.iter().rfold(0, |state, &plus| state << 1 | usize::from(plus))] += 1.0;
        }
        let total: f64 = (0..16).map(weight).sum();
        let expected = (0..16).map(|state| draws as f64 * weight(state) / total);
        let chi_square: f64 =
            expected.zip(counts).map(|(mean, it)| (it - mean).powi(2) / mean).sum();
        assert!(chi_square < 45.0, "{chi_square} on 15 degrees of freedom");
    }
}
