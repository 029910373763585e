//! The bonds of a random-cluster model, laid out for sweeps and for searches.

use std::ops::Range;

/// Sites numbered from 0, the ghost after them, and the bonds between them.
pub struct BondGraph {
    /// Where each site's links begin, and where the ghost's end. A link is a bond seen from one end.
    firsts: Vec<u32>,
    /// The far end of each link.
    pub(super) far_ends: Vec<u32>,
    pub(super) bonds: Vec<RandomBond>,
}

pub(super) struct RandomBond {
    pub ends: [u32; 2],
    /// Its link at each end.
    pub links: [u32; 2],
    /// The heat bath's chance of opening it where other bonds join its ends, which is p.
    pub chance_if_joined: f64,
    /// The chance where they do not. Opening it then costs a cluster, so that is p/(p + q(1 − p)).
    pub chance_if_apart: f64,
}

impl BondGraph {
    /// Each bond is listed once, with its two ends and its βJ, which is positive. The end numbered
    /// `sites` is the ghost. A cluster has one of so many `colours`.
    pub fn new(sites: u32, bonds: &[(u32, u32, f64)], colours: u32) -> Self {
        let q = f64::from(colours);
        let mut firsts = vec![0; sites as usize + 2];
        for end in bonds.iter().flat_map(|&(i, j, _)| [i, j]) {
            firsts[end as usize + 1] += 1;
        }
        for site in 1..firsts.len() {
            firsts[site] += firsts[site - 1];
        }
        let mut vacant = firsts.clone();
        let mut far_ends = vec![0; 2 * bonds.len()];
        let mut link = |from: u32, to: u32| {
            let place = vacant[from as usize];
            vacant[from as usize] += 1;
            far_ends[place as usize] = to;
            place
        };
        let random_bond = |&(i, j, strength): &(u32, u32, f64)| {
            let p = -libm::expm1(-2.0 * strength);
            RandomBond {
                ends: [i, j],
                links: [link(i, j), link(j, i)],
                chance_if_joined: p,
                chance_if_apart: p / (q - (q - 1.0) * p),
            }
        };
        let bonds = bonds.iter().map(random_bond).collect();
        Self { firsts, far_ends, bonds }
    }

    /// The ghost's number, which is the number of other sites.
    #[inline(always)]
    pub(super) fn ghost(&self) -> usize {
        self.firsts.len() - 2
    }

    #[inline(always)]
    pub(super) fn links(&self, site: u32) -> Range<usize> {
        self.firsts[site as usize] as usize..self.firsts[site as usize + 1] as usize
    }
}
