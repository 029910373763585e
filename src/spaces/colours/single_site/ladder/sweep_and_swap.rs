//! Parallel tempering: a sweep of each replica, and then a round of swaps between neighbours in β.
//!
//! Every swap has a chance to be accepted. So where one sweep or two can lead a replica anywhere, as many
//! steps can lead the ladder anywhere, and it converges. Otherwise it is in doubt, as a replica is.

use std::sync::Arc;

use super::{Ladder, SingleSite};
use crate::error::Result;
use crate::exact::Operator;
use crate::model::family::Start;
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::spaces::colours::single_site::obstacles::nearly_frozen;
use crate::spaces::colours::totals::Totals;
use crate::spaces::spins::ising::rungs::ADVICE;
use crate::spaces::spins::sweep::Order;
use crate::warning::Warning;

pub struct SweepAndSwap {
    pub sweep: SingleSite,
    pub order: Order,
}

impl Move<Ladder> for SweepAndSwap {
    fn compile<'a>(
        &'a self,
        ladder: &'a Ladder,
        _: &'a Start,
        totals: &'a Arc<Totals>,
    ) -> Result<Dynamics<'a>> {
        let swaps = ladder.rungs.swaps(ladder.tempered.unit);
        let kernel = ladder.kernel(&self.sweep.update, self.order, swaps, totals)?;
        // Two ladders whose sweeps are coupled, and that share the swaps' uniforms, are coupled. A swap
        // keeps no bounds on the colours, so the sweep's sandwich is not the ladder's.
        Ok(Dynamics::new(kernel, ladder.statistics(totals)).proving(|_| {
            Ok(Proofs {
                pairings: vec![self.sweep.pairing()],
                hidden_steps: self.sweep.hidden_steps(&ladder.replica),
                remote_starts: ladder.each_at(Vec::from_iter(nearly_frozen(&ladder.replica))),
                advice: Some(ADVICE),
                ..Proofs::default()
            })
        }))
    }

    fn operator(&self, ladder: &Ladder, log_weights: Vec<f64>) -> Result<Operator> {
        let sites = ladder.replica.graph.in_order(self.order);
        let update = |site| self.sweep.update_one_of(&ladder.whole, &[site]);
        ladder.rungs.operator(log_weights, &sites, update, |state, [first, second]| {
            let mut colours = ladder.whole.colours_at(state);
            (0..sites.len()).for_each(|site| colours.swap(first + site, second + site));
            ladder.whole.index_with(&colours)
        })
    }

    fn entries_per_state(&self, ladder: &Ladder) -> usize {
        self.sweep.entries_per_state(&ladder.whole) + 2 * ladder.rungs.round.len()
    }

    fn named_starts(&self, ladder: &Ladder) -> Vec<Start> {
        ladder.each_at(self.sweep.named_starts(&ladder.replica))
    }

    fn traps(&self, ladder: &Ladder) -> Vec<Start> {
        ladder.each_at(self.sweep.traps(&ladder.replica))
    }

    /// A search of one replica's states for traps says nothing of the ladder's, so a doubt always stands.
    fn caveats(&self, ladder: &Ladder, _: &Start) -> Vec<Warning> {
        let doubt = self.sweep.doubt(&ladder.replica);
        Vec::from_iter(doubt.map(|doubt| doubt.warning("may be unable to")))
    }

    fn steps_per_sweep(&self, _: &Ladder) -> Option<u64> {
        Some(1)
    }
}
