//! Which systems are ferromagnets once some spins are flipped, and their exact draws by random clusters.

use std::sync::Arc;

use super::Ising;
use crate::kernel::random::Stream;
use crate::spaces::spins::random_cluster::{Bounds, RandomClusterModel};

/// The most sites. A draw of so many takes seconds, and its bonds some hundreds of megabytes.
const MOST_SITES: u32 = 1 << 22;

/// A system in which one state, its *gauge*, satisfies every bond and every field. Flipping the spins that
/// are − in that state makes it a ferromagnet whose fields all favour +.
pub struct Unfrustrated {
    ising: Arc<Ising>,
    gauge: Vec<bool>,
}

impl Unfrustrated {
    pub fn new(ising: Arc<Ising>) -> Option<Self> {
        if ising.sites() > MOST_SITES {
            return None;
        }
        Some(Self { gauge: gauge(&ising)?, ising })
    }
}

impl RandomClusterModel for Unfrustrated {
    fn sites(&self) -> u32 {
        self.ising.sites()
    }

    fn colours(&self) -> u32 {
        2
    }

    fn bonds(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        let ghost = self.ising.sites();
        let bonds = self.ising.cluster_bonds().filter(|bond| bond.strength > 0.0);
        bonds.map(move |bond| (bond.site, bond.other.unwrap_or(ghost), bond.strength / 2.0))
    }

    fn paint(&self, clusters: Bounds, stream: &mut Stream, state: &mut [u32]) {
        let spins = clusters.painted(true, || stream.word() & 1 == 1);
        state.copy_from_slice(&self.ising.state_where(|site| spins[site] == self.gauge[site]));
    }
}

/// Whether each site is + in a state that satisfies every bond and every field, if there is one.
fn gauge(ising: &Ising) -> Option<Vec<bool>> {
    // Sites that feel a field come first, so that the field settles the sign of each piece that has one.
    let pull = |site: u32| ising.beta * ising.field(site);
    let pulled = (0..ising.sites()).filter(|&site| pull(site) != 0.0);
    let mut gauge = vec![None; ising.sites() as usize];
    let mut pending = Vec::new();
    for root in pulled.chain(0..ising.sites()) {
        if gauge[root as usize].is_none() {
            gauge[root as usize] = Some(pull(root) >= 0.0);
            pending.push(root);
        }
        while let Some(site) = pending.pop() {
            let is_plus = gauge[site as usize]?;
            if pull(site) != 0.0 && (pull(site) > 0.0) != is_plus {
                return None;
            }
            for bond in ising.bonds(site).filter(|bond| ising.beta * bond.weight != 0.0) {
                let wanted = is_plus == (ising.beta * bond.weight > 0.0);
                match gauge[bond.site as usize].replace(wanted) {
                    None => pending.push(bond.site),
                    Some(settled) if settled != wanted => return None,
                    Some(_) => {}
                }
            }
        }
    }
    gauge.into_iter().collect()
}
