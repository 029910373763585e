//! The one description of a spin system: free sites, weighted bonds and a field at each site.

use std::collections::VecDeque;

pub struct System {
    /// Where each site's bonds begin, and where the last site's end.
    firsts: Vec<u32>,
    /// Each bond from both of its ends.
    bonds: Vec<Bond>,
    /// With the pull of fixed spins, and without the uniform field h.
    pub field: Vec<f64>,
}

#[derive(Clone, Copy, Default)]
pub struct Bond {
    /// The far end.
    pub site: u32,
    pub weight: f64,
}

impl System {
    /// `edges` has each bond once. Two sites may have several.
    pub fn new(field: Vec<f64>, edges: &[(u32, u32, f64)]) -> Self {
        let ends = || edges.iter().flat_map(|&(i, j, weight)| [(i, j, weight), (j, i, weight)]);
        let mut firsts = vec![0; field.len() + 1];
        ends().for_each(|(from, ..)| firsts[from as usize] += 1);
        (1..firsts.len()).for_each(|site| firsts[site] += firsts[site - 1]);
        let mut bonds = vec![Bond::default(); 2 * edges.len()];
        for (from, site, weight) in ends().rev() {
            firsts[from as usize] -= 1;
            bonds[firsts[from as usize] as usize] = Bond { site, weight };
        }
        Self { firsts, bonds, field }
    }

    pub fn sites(&self) -> u32 {
        self.field.len() as u32
    }

    pub fn bonds(&self, site: u32) -> &[Bond] {
        &self.bonds[self.firsts[site as usize] as usize..self.firsts[site as usize + 1] as usize]
    }

    pub fn all_bonds(&self) -> &[Bond] {
        &self.bonds
    }

    /// Σ |J| over a site's bonds.
    pub fn strength(&self, site: u32) -> f64 {
        self.bonds(site).iter().map(|bond| bond.weight.abs()).sum()
    }

    /// The sites of each connected piece, breadth first from its lowest.
    pub fn pieces(&self) -> impl Iterator<Item = Vec<u32>> {
        let mut seen = vec![false; self.field.len()];
        (0..self.sites()).filter_map(move |root| {
            let (mut piece, mut queue) = (Vec::new(), VecDeque::from([root]));
            while let Some(site) = queue.pop_front() {
                if !std::mem::replace(&mut seen[site as usize], true) {
                    piece.push(site);
                    queue.extend(self.bonds(site).iter().map(|bond| bond.site));
                }
            }
            (!piece.is_empty()).then_some(piece)
        })
    }

    /// Which sites are +, if each in turn follows those before it through bonds of weight
    /// `reweigh(weight)`. That satisfies every bond, if any state does.
    pub fn settled(&self, reweigh: impl Fn(f64) -> f64) -> Vec<bool> {
        let mut spins = vec![0.0; self.field.len()];
        for site in self.pieces().flatten() {
            let pulls = self
                .bonds(site)
                .iter()
                .map(|bond| reweigh(bond.weight) * spins[bond.site as usize]);
            spins[site as usize] = if pulls.sum::<f64>() < 0.0 { -1.0 } else { 1.0 };
        }
        spins.into_iter().map(|spin| spin > 0.0).collect()
    }
}
