//! The law's definition in `f64`, over a list of all states. Site i is bit i of a state's index.

use super::Ising;
use super::starts::NAMES;
use crate::model::family::{Start, point_mass};
use crate::model::target::StateList;
use crate::spaces::numbered::weights::tabulate;
use crate::spec::Value;

pub fn spin(state: usize, site: u32) -> f64 {
    (state >> site & 1) as f64 * 2.0 - 1.0
}

impl Ising {
    /// The pull on a site of its free neighbours, and of everything else.
    pub(super) fn pulls(&self, state: usize, site: u32) -> (f64, f64) {
        let system = self.system();
        let bonds = system.bonds(site).iter().map(|bond| bond.weight * spin(state, bond.site));
        (bonds.sum(), system.field[site as usize] + self.h)
    }
}

impl StateList for Ising {
    fn len(&self) -> usize {
        1 << self.sites()
    }

    fn log_weights(&self) -> Vec<f64> {
        tabulate(self.len(), |state| {
            // A bond is met from both ends.
            let term = |site| {
                let (bonds, field) = self.pulls(state, site);
                spin(state, site) * (bonds / 2.0 + field)
            };
            self.beta * (0..self.sites()).map(term).sum::<f64>()
        })
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        words[0] = index as u32;
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        start.state().map_or_else(
            || vec![1.0 / self.len() as f64; self.len()],
            |state| point_mass(self.len(), state[0] as usize),
        )
    }

    fn start_at(&self, index: usize) -> Start {
        let mut named = NAMES.iter().map(|(_, start)| start(self));
        let spins = (0..self.sites()).map(|site| spin(index, site));
        let start = named.find(|start| start.state() == Some(&[index as u32]));
        start.unwrap_or_else(|| Start::at(spins.collect::<Value>(), [index as u32]))
    }
}
