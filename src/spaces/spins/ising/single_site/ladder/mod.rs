//! `ladder`: replicas of the system at several β, which are independent under π. Replica 0 has the
//! model's own β. The distances are between laws of the whole ladder.

mod hindrance;
mod starts;
mod sweep_and_swap;

use std::sync::Arc;

use super::SingleSite;
use crate::error::Result;
use crate::formula::Formula;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::model::certified::Certifier;
use crate::model::family::{KnownSet, Range, Sampler, Start, Statistic, Values};
use crate::model::rule::Rule;
use crate::model::sampled::Sampled;
use crate::model::spin_system::SpinSystem;
use crate::model::target::{StateList, Target};
use crate::spaces::spins::ising::lowering::Watched;
use crate::spaces::spins::ising::rungs::{LadderStates, Rungs};
use crate::spaces::spins::ising::{Ising, unpack_bits};
use crate::spaces::spins::network::rule::Network;
use crate::spaces::spins::network::totals::PROJECTION;
use crate::spaces::spins::readout::{self, NUMBERED_SITES};
use crate::spaces::spins::sweep::Order;
use crate::spaces::spins::tempering::swaps::Swap;
use crate::spaces::spins::tempering::{self, READINGS};
use crate::spec::settings::Settings;
use sweep_and_swap::SweepAndSwap;

struct Ladder {
    rungs: Rungs,
    /// The system at the β farthest from 0. It is the slowest, so it names the starts and the patterns.
    coldest: Ising,
    /// One replica with h among its sites' fields, so that its energy is counted in whole units.
    replica: Ising,
    /// All the replicas as one system in pieces, at β = 1. Its π is the ladder's.
    whole: Arc<Ising>,
}

pub fn assemble(settings: &mut Settings, ising: Ising, sweep: SingleSite) -> Result<Model> {
    let ladder = Ladder::read(settings, ising)?;
    let by = SweepAndSwap::new(&ladder, sweep)?;
    Model::assemble(settings, Sampled::new(ladder, by), |chain, settings, value| {
        chain.target.read_start(&chain.by.sweep, settings, value)
    })
}

impl Ladder {
    fn read(settings: &mut Settings, ising: Ising) -> Result<Self> {
        let rungs = Rungs::read(settings, ising.beta)?;
        rungs.check_size(ising.sites(), || ising.system().all_bonds().len() / 2)?;
        Ok(Self {
            coldest: ising.at_beta(rungs.coldest()),
            replica: ising.side_by_side(&[1.0]),
            whole: Arc::new(ising.side_by_side(&rungs.betas)),
            rungs,
        })
    }

    fn kernel(
        &self,
        network: Network,
        order: Order,
        swaps: Vec<Swap>,
        watched: &Watched,
    ) -> Arc<dyn Kernel> {
        let sites = self.rungs.in_order(&self.coldest.in_order(order));
        tempering::kernel(network, sites, self.replica.census(watched), swaps)
    }

    /// Replica 0's statistics under their usual names, and then those that show the ladder's slow modes.
    fn statistics(&self, watched: &Watched) -> Vec<Statistic> {
        let mut statistics = self.replica.statistics(watched, Vec::new());
        statistics.retain(|statistic| statistic.reading != readout::STATE);

        // Swaps soon make each replica look settled, while the states that they pass round are still
        // those of the start. Sums over the ladder are blind to swaps, and so show that.
        let integer = |name: &str, reading| Statistic::new(name, reading, Range::Integer);
        let summed = |reading| READINGS.summed(reading);
        let (sites, unit) = (f64::from(self.whole.sites()), self.replica.energy_unit());
        let census = self.replica.census(watched);
        let coarser =
            f64::from(1 << tempering::dropped_energy_bits(&census, self.rungs.betas.len()));
        statistics.extend([
            integer("ladder's magnetization", summed(readout::UPS)).scaled(-sites, 2.0),
            integer("ladder's abs-magnetization", summed(readout::ABS_MAGNETIZATION)),
            integer("ladder's energy", summed(readout::ENERGY)).scaled(0.0, unit * coarser),
        ]);
        if watched.pattern.is_some() {
            let overlap = integer("ladder's overlap", summed(readout::OFF_PATTERN));
            statistics.push(overlap.scaled(sites, -2.0));
            statistics.push(integer("ladder's abs-overlap", summed(readout::ABS_OVERLAP)));
        }
        if watched.direction.is_some() {
            statistics.push(integer("ladder's projection", summed(PROJECTION)));
        }
        statistics.extend(self.rungs.energies(READINGS, readout::ENERGY, unit));
        if self.whole.sites() <= NUMBERED_SITES {
            let states = Range::Sufficient(1 << self.whole.sites());
            statistics.push(Statistic::new("state", readout::STATE, states));
        }
        statistics
    }
}

impl Target for Ladder {
    type Readout = Watched;

    fn readout(&self, start: &Start, _: &[(String, Formula)]) -> Result<Watched> {
        self.coldest.watched(&self.of_replica(start, 0))
    }

    fn extremes(&self) -> Vec<Start> {
        self.each_at(self.coldest.extremes())
    }

    /// A cold replica that begins disordered may be slow to reach the low states.
    fn traps(&self) -> Vec<Start> {
        self.each_at([self.coldest.traps(), vec![self.coldest.random()]].concat())
    }

    fn dispersed(&self, start: &Start) -> Vec<Start> {
        self.each_at(self.coldest.dispersed(&self.of_replica(start, 0)))
    }

    /// The heat bath with no swaps, under which each replica is squeezed by itself.
    fn sampler(self: Arc<Self>, watched: &Watched, _: &[Statistic]) -> Result<Option<Sampler>> {
        let (network, rises) = self.whole.tables(&Rule::HEAT_BATH)?;
        let kernel = rises.then(|| self.kernel(network, Order::Sequential, Vec::new(), watched));
        Ok(kernel.map(|kernel| Sampler::Sandwich(self.whole.sandwich(kernel))))
    }

    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        self.whole.clone().certifier()
    }

    /// These are sets of replica 0. They rest on the sign of β alone, and at β = 0 either sign will do.
    fn known_sets(&self, watched: &Watched, _: &[Statistic]) -> Vec<KnownSet> {
        self.coldest.halves(watched)
    }

    fn list(self: Arc<Self>) -> Result<Arc<dyn StateList>> {
        let whole = self.whole.clone().list()?;
        Ok(Arc::new(LadderStates { whole, start_at: move |index| self.start_numbered(index) }))
    }

    /// Replica 0, whose spins come first and whose statistics have the usual names.
    fn spin_system(&self) -> Option<SpinSystem> {
        Some(SpinSystem { beta: self.rungs.betas[0], ..self.coldest.spin_system()? })
    }

    fn state_shape(&self) -> Vec<usize> {
        [vec![self.rungs.betas.len()], self.coldest.state_shape()].concat()
    }

    fn decode(&self, states: &[u32]) -> Values {
        let spins = unpack_bits(states, self.whole.sites() as usize, [-1, 1]);
        Values::Spins(self.coldest.layout.draw(spins))
    }
}
