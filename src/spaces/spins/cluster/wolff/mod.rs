//! Wolff's move (1989): the cluster of one random site takes another colour.

mod kernel;

use std::sync::{Arc, OnceLock};

use super::chances;
use super::{ClusterBonds, Clustered, Parts};
use crate::error::Result;
use crate::exact::Operator;
use crate::kernel::lanes::framed;
use crate::kernel::threshold;
use crate::model::Model;
use crate::model::family::Start;
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::model::rule::Rule;
use crate::spec::settings::Settings;
use crate::warning::{Warning, WarningCode};
use kernel::WolffKernel;

const ADVICE: &str =
    "Wolff's move has no coupling, and move = \"swendsen-wang\" is the nearest chain with one";

struct Wolff {
    bonds: Arc<ClusterBonds>,
    /// The chance of accepting a cluster that is free of the ghost. Its Hastings ratio is 1.
    acceptance: f64,
    /// The work of a step, which a pilot finds.
    cost: OnceLock<f64>,
}

pub fn assemble<T: Clustered>(settings: &mut Settings, target: T) -> Result<Model> {
    super::assemble(settings, target, Wolff::read)
}

impl Wolff {
    /// Its site is always a random one, so `scan` does not change it.
    fn read(settings: &mut Settings, bonds: ClusterBonds) -> Result<Self> {
        let acceptance = Rule::read(settings)?.chance(0.0);
        Ok(Self { bonds: Arc::new(bonds), acceptance, cost: OnceLock::new() })
    }

    /// Any bond gives the chain a cycle of odd length: a pair of sites and then each alone, or a refusal.
    /// So does a third colour.
    fn period(&self, start: &Start) -> Option<Warning> {
        let flips_one_spin =
            self.bonds.listed.is_empty() && self.bonds.colours.count == 2 && self.acceptance == 1.0;
        let message = "with no bond to open, every step flips one spin, so the chain has period 2; `lazy` cures that";
        (flips_one_spin && start.state().is_some())
            .then(|| Warning::new(WarningCode::Periodic, message))
    }
}

impl<T: Clustered> Move<T> for Wolff {
    fn compile<'a>(
        &'a self,
        target: &'a T,
        start: &'a Start,
        readout: &'a T::Readout,
    ) -> Result<Dynamics<'a>> {
        let (reader, statistics) = target.reader(readout)?;
        let ordered = target.extremes().remove(0);
        let cost = *self.cost.get_or_init(|| kernel::pilot_cost(&self.bonds, ordered.state()));
        let parts = Parts { bonds: self.bonds.clone(), reader };
        let kernel = framed(WolffKernel { parts, acceptance: threshold(self.acceptance), cost });
        let proofs =
            Proofs { obstacle: self.period(start), advice: Some(ADVICE), ..Proofs::default() };
        Ok(Dynamics::new(kernel, statistics).proving(|_| Ok(proofs)))
    }

    fn operator(&self, target: &T, log_weights: Vec<f64>) -> Result<Operator> {
        let step = chances::transitions(&self.bonds, target, |chances, changes| {
            self.acceptance * chances.of_recolouring_one(changes)
        })?;
        Ok(Operator::reversible(log_weights, step))
    }

    fn entries_per_state(&self, target: &T) -> usize {
        target.len()
    }

    fn traps(&self, target: &T) -> Vec<Start> {
        target.disordered_starts()
    }
}
