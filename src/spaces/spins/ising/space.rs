//! The chain's definition in `f64`, over a list of all states. Site i is bit i of a state's index.

use super::Ising;
use super::starts::NAMES;
use crate::error::Result;
use crate::exact::{Operator, Transitions};
use crate::model::family::{Space, Start, point_mass};
use crate::spaces::numbered::weights::tabulate;
use crate::spec::Value;

fn spin(state: usize, site: u32) -> f64 {
    (state >> site & 1) as f64 * 2.0 - 1.0
}

impl Ising {
    /// The pull on a site of its free neighbours, and of everything else.
    fn pulls(&self, state: usize, site: u32) -> (f64, f64) {
        let system = self.system();
        let bonds = system.bonds(site).iter().map(|bond| bond.weight * spin(state, bond.site));
        (bonds.sum(), system.field[site as usize] + self.h)
    }

    fn flip_chance(&self, state: usize, site: u32) -> f64 {
        let (bonds, field) = self.pulls(state, site);
        self.rule.chance(-2.0 * self.beta * spin(state, site) * (bonds + field))
    }
}

impl Space for Ising {
    fn len(&self) -> usize {
        1 << self.sites()
    }

    fn moves(&self) -> usize {
        self.sites() as usize * if self.order.is_some() { 2 } else { 1 }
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

    fn operator(&self) -> Result<Operator> {
        let update_one_of = |sites: &[u32]| {
            Transitions::from_moves(self.len(), |state, moves| {
                let flip = |&site: &u32| {
                    (state as u32 ^ 1 << site, self.flip_chance(state, site) / sites.len() as f64)
                };
                moves.extend(sites.iter().map(flip));
            })
        };
        let Some(order) = self.order else {
            let sites: Vec<_> = (0..self.sites()).collect();
            return Ok(Operator::reversible(self.log_weights(), update_one_of(&sites)?));
        };
        let updates = self.in_order(order).chunks(1).map(update_one_of).collect::<Result<_>>()?;
        Ok(Operator::composed(self.log_weights(), updates))
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        start.state().map_or_else(
            || vec![1.0 / self.len() as f64; self.len()],
            |state| point_mass(self.len(), state[0] as usize),
        )
    }

    fn start_at(&self, index: usize) -> Option<Start> {
        let mut named = NAMES.iter().filter_map(|(_, start)| start(self));
        let spins = (0..self.sites()).map(|site| spin(index, site));
        let start = named.find(|start| start.state() == Some(&[index as u32]));
        Some(start.unwrap_or_else(|| Start::at(spins.collect::<Value>(), [index as u32])))
    }
}
