//! Parallel tempering: a sweep of each replica, and then a round of swaps between neighbours in β.

use super::{Ladder, SingleSite};
use crate::error::Result;
use crate::exact::Operator;
use crate::kernel::Pairing;
use crate::model::family::Start;
use crate::model::moves::{Dynamics, Move, Proofs};
use crate::spaces::spins::ising::lowering::Watched;
use crate::spaces::spins::ising::rungs::{self, ADVICE};
use crate::spaces::spins::sweep::Order;
use crate::warning::Warning;

pub struct SweepAndSwap {
    pub sweep: SingleSite,
    order: Order,
}

impl SweepAndSwap {
    pub fn new(ladder: &Ladder, sweep: SingleSite) -> Result<Self> {
        let order = rungs::sweep_order(sweep.order)?;
        ladder.rungs.check_rounding(ladder.replica.energy_rounding())?;
        Ok(Self { sweep, order })
    }
}

impl Move<Ladder> for SweepAndSwap {
    fn compile<'a>(
        &'a self,
        ladder: &'a Ladder,
        start: &'a Start,
        watched: &'a Watched,
    ) -> Result<Dynamics<'a>> {
        let swaps = ladder.rungs.swaps(ladder.replica.energy_unit());
        let (network, _) = ladder.whole.tables(&self.sweep.rule)?;
        let kernel = ladder.kernel(network, self.order, swaps, watched);
        // Two ladders that share every uniform are coupled. A swap keeps no order of states, so the
        // sweep's sandwich is not the ladder's.
        Ok(Dynamics::new(kernel, ladder.statistics(watched)).proving(|_| {
            Ok(Proofs {
                pairings: vec![Pairing::Shared],
                advice: Some(ADVICE),
                ..ladder.hindrance(&self.sweep, start)
            })
        }))
    }

    fn operator(&self, ladder: &Ladder, log_weights: Vec<f64>) -> Result<Operator> {
        let sites = ladder.coldest.in_order(self.order);
        let update = |site| self.sweep.update_one_of(&ladder.whole, &[site]);
        ladder.rungs.operator(log_weights, &sites, update, |state, [first, second]| {
            let differences = (state >> first ^ state >> second) % (1 << sites.len());
            state ^ differences << first ^ differences << second
        })
    }

    fn entries_per_state(&self, ladder: &Ladder) -> usize {
        2 * (ladder.whole.sites() as usize + ladder.rungs.round.len())
    }

    fn named_starts(&self, ladder: &Ladder) -> Vec<Start> {
        ladder.each_at(self.sweep.named_starts(&ladder.coldest))
    }

    fn traps(&self, ladder: &Ladder) -> Vec<Start> {
        ladder.each_at(self.sweep.traps(&ladder.coldest))
    }

    fn caveats(&self, ladder: &Ladder, start: &Start) -> Vec<Warning> {
        Vec::from_iter(ladder.trapped_replica(&self.sweep, start))
    }

    fn uncovered_trap(&self, ladder: &Ladder, start: &Start) -> Option<Warning> {
        if ladder.trapped_replica(&self.sweep, start).is_some() {
            return None;
        }
        self.sweep.uncovered_trap(&ladder.coldest, &ladder.of_replica(start, 0))
    }

    fn steps_per_sweep(&self, _: &Ladder) -> Option<u64> {
        Some(1)
    }
}
