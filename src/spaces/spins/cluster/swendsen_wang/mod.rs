//! Swendsen and Wang's move (1987): every cluster takes a new, uniform colour.

mod kernel;

use std::sync::Arc;

use super::chances::{self, ClusterChances};
use super::{ClusterBonds, Clustered, Parts};
use crate::error::{Error, Result};
use crate::exact::Operator;
use crate::kernel::Pairing;
use crate::kernel::lanes::framed;
use crate::model::Model;
use crate::model::family::Start;
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::spec::settings::Settings;
use kernel::SwendsenWangKernel;

const ADVICE: &str = "copies of Swendsen–Wang meet when it is hot and when it is cold, but seldom just above a critical temperature or in a cold glass";

struct SwendsenWang {
    bonds: Arc<ClusterBonds>,
}

pub fn assemble<T: Clustered>(settings: &mut Settings, target: T) -> Result<Model> {
    super::assemble(settings, target, SwendsenWang::read)
}

impl SwendsenWang {
    /// It neither chooses sites nor refuses proposals, so `scan` and `rule` do not change it. They may
    /// be given, so that one model can be run with each move.
    fn read(settings: &mut Settings, bonds: ClusterBonds) -> Result<Self> {
        if settings.switch("lazy")? {
            let problem = "Swendsen–Wang has no proposal to skip, and may already stay where it is";
            return Err(Error::input("lazy", problem));
        }
        Ok(Self { bonds: Arc::new(bonds) })
    }
}

impl<T: Clustered> Move<T> for SwendsenWang {
    fn compile<'a>(
        &'a self,
        target: &'a T,
        _: &'a Start,
        readout: &'a T::Readout,
    ) -> Result<Dynamics<'a>> {
        let (reader, statistics) = target.reader(readout)?;
        let kernel = framed(SwendsenWangKernel(Parts { bonds: self.bonds.clone(), reader }));
        // A step is a function of the state and of one uniform for each bond and each site, so copies
        // that share those are coupled. No order of states is kept, and so there is no sandwich.
        let pairings = vec![Pairing::Shared];
        let proofs = Proofs { pairings, advice: Some(ADVICE), ..Proofs::default() };
        Ok(Dynamics::new(kernel, statistics).proving(|_| Ok(proofs)))
    }

    fn operator(&self, target: &T, log_weights: Vec<f64>) -> Result<Operator> {
        let step = chances::transitions(&self.bonds, target, ClusterChances::of_recolouring_all)?;
        Ok(Operator::reversible(log_weights, step))
    }

    fn entries_per_state(&self, target: &T) -> usize {
        target.len()
    }

    fn traps(&self, target: &T) -> Vec<Start> {
        target.disordered_starts()
    }

    fn steps_per_sweep(&self, _: &T) -> Option<u64> {
        Some(1)
    }
}
