//! `ladder`: replicas of the system at several β, which are independent under π. Replica 0 is the model's
//! own. The distances are between laws of the whole ladder.

mod starts;
mod sweep_and_swap;

use std::sync::{Arc, OnceLock};

use super::SingleSite;
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::io::Graph;
use crate::kernel::Kernel;
use crate::model::Model;
use crate::model::certified::Certifier;
use crate::model::family::{COUNTED_STATES, KnownSet, Range, Sampler, Start, Statistic, Values};
use crate::model::sampled::Sampled;
use crate::model::spin_system::SpinSystem;
use crate::model::target::{StateList, Target};
use crate::spaces::colours::certified;
use crate::spaces::colours::energies::Energies;
use crate::spaces::colours::interaction::Interaction;
use crate::spaces::colours::kernel::Update;
use crate::spaces::colours::kernel::ladder::{self as kernel, READINGS, Round};
use crate::spaces::colours::target::SpinModel;
use crate::spaces::colours::totals::{self, ENERGY, STATE, Totals, WATCHED_COUNTS};
use crate::spaces::spins::ising::layout::SiteLayout;
use crate::spaces::spins::ising::rungs::{self, LadderStates, Rungs};
use crate::spaces::spins::packing::Packing;
use crate::spaces::spins::sweep::Order;
use crate::spaces::spins::tempering::swaps::Swap;
use crate::spec::settings::Settings;
use sweep_and_swap::SweepAndSwap;

struct Ladder {
    rungs: Rungs,
    /// One replica, which names the starts and the patterns. If β is a key, it has the coldest.
    replica: SpinModel,
    /// The energies of a replica that β multiplies.
    tempered: Arc<Energies>,
    /// All the replicas as one system in pieces, at β = 1. Its π is the ladder's.
    whole: Arc<SpinModel>,
}

pub fn assemble(settings: &mut Settings, model: SpinModel, sweep: SingleSite) -> Result<Model> {
    let by = SweepAndSwap { order: rungs::sweep_order(sweep.order)?, sweep };
    let ladder = Ladder::read(settings, model)?;
    Model::assemble(settings, Sampled::new(ladder, by), |chain, settings, value| {
        chain.target.read_start(settings, value)
    })
}

/// The system in pieces whose law is that of independent replicas at these β.
fn side_by_side(replica: &SpinModel, betas: &[f64]) -> SpinModel {
    let mut interaction = Interaction { beta: 1.0, ..replica.interaction.clone() };
    // The Potts model's field is a bond to a fixed spin of colour 0, and so is scaled as bonds are.
    let pull = if interaction.has_beta { -std::mem::take(&mut interaction.site[0]) } else { 0.0 };
    let graph = replica.graph.side_by_side(betas, pull);
    let sites = graph.sites as usize;
    SpinModel {
        // Users see the replica's layout, so this one need only count the sites.
        layout: SiteLayout::of_graph(Graph { vertices: sites, edges: Vec::new() }, Vec::new()),
        graph,
        interaction,
        packing: Packing { sites, ..replica.packing },
        asked: Vec::new(),
        orderly: replica.orderly.each_ref().map(|colours| colours.repeat(betas.len())),
        listed: OnceLock::new(),
    }
}

impl Ladder {
    fn read(settings: &mut Settings, mut replica: SpinModel) -> Result<Self> {
        if replica.interaction.has_clashes() {
            let problem =
                "`pair` has a weight of 0, which no power softens; give it a small positive one";
            return Err(Error::input("ladder", problem));
        }
        let rungs = Rungs::read(settings, replica.interaction.beta)?;
        rungs.check_size(replica.graph.sites, || replica.graph.each_bond().count())?;
        if replica.interaction.has_beta {
            // At β = 0 nothing tells which states are orderly.
            replica.interaction.beta = rungs.coldest();
            replica.orderly = replica.find_orderly(settings)?;
        }
        let tempered = Energies::for_reading(&replica.graph, &replica.interaction.tempered())?;
        rungs.check_rounding(tempered.rounding())?;
        let whole = Arc::new(side_by_side(&replica, &rungs.betas));
        Ok(Self { rungs, replica, tempered: Arc::new(tempered), whole })
    }

    fn replicas(&self) -> usize {
        self.rungs.betas.len()
    }

    fn kernel(
        &self,
        update: &Update,
        order: Order,
        swaps: Vec<Swap>,
        totals: &Arc<Totals>,
    ) -> Result<Arc<dyn Kernel>> {
        let round = Round { swaps, energies: self.tempered.clone() };
        kernel::new(&self.replica, &self.rungs.betas, update, order, round, totals.clone())
    }

    /// The heat bath with no swaps, under which each replica goes to its own law by itself.
    fn heat_bath(&self, totals: &Arc<Totals>) -> Result<Arc<dyn Kernel>> {
        self.kernel(&Update::HeatBath { lazy: false }, Order::Sequential, Vec::new(), totals)
    }

    /// Replica 0's statistics under their usual names, and then those that show the ladder's slow modes.
    fn statistics(&self, totals: &Totals) -> Vec<Statistic> {
        let mut statistics = totals.statistics(&self.replica);
        statistics.retain(|statistic| statistic.reading != STATE);
        let sums = self.sums(totals, &statistics);
        statistics.extend(sums);
        statistics.extend(self.rungs.energies(READINGS, ENERGY, totals.energies.unit));
        let states = self.whole.interaction.colours.checked_pow(self.whole.graph.sites);
        let states = states.filter(|&states| states <= COUNTED_STATES);
        statistics
            .extend(states.map(|it| Statistic::new("state", STATE, Range::Sufficient(it as u32))));
        statistics
    }

    /// Swaps soon make each replica look settled, while the states that they pass round are still those
    /// of the start. Sums over the ladder are blind to swaps, and so show that. They are of replica 0's
    /// `own` statistics, and of the counts, which show the colours that ordered states have.
    fn sums(&self, totals: &Totals, own: &[Statistic]) -> Vec<Statistic> {
        let counts = (0..self.replica.interaction.colours.min(WATCHED_COUNTS)).map(totals::count);
        let counts = counts.filter(|&count| own.iter().all(|it| it.reading != count));
        let counts = counts.map(|count| Statistic::new(totals::name(count), count, Range::Integer));
        let coarser = f64::from(1 << kernel::dropped_energy_bits(totals, self.replicas()));
        let summed = |of: Statistic| {
            let unit = of.unit * if of.reading == ENERGY { coarser } else { 1.0 };
            let name = format!("ladder's {}", of.name);
            Statistic::new(name, READINGS.summed(of.reading), Range::Integer)
                .scaled(of.offset * self.replicas() as f64, unit)
        };
        let whole_numbered = own.iter().filter(|it| it.range == Range::Integer).cloned();
        whole_numbered.chain(counts).map(summed).collect()
    }
}

impl Target for Ladder {
    type Readout = Arc<Totals>;

    fn readout(&self, start: &Start, more: &[(String, Formula)]) -> Result<Arc<Totals>> {
        self.replica.readout(&self.first_replica(start), more)
    }

    fn extremes(&self) -> Vec<Start> {
        self.each_at(self.replica.extremes())
    }

    /// A cold replica that begins disordered may be slow to reach the low states.
    fn traps(&self) -> Vec<Start> {
        let disordered = self.replica.interaction.is_soft().then(|| self.replica.random());
        self.each_at([self.replica.traps(), Vec::from_iter(disordered)].concat())
    }

    fn dispersed(&self, _: &Start) -> Vec<Start> {
        self.each_at(self.replica.dispersed_starts())
    }

    fn sampler(self: Arc<Self>, totals: &Arc<Totals>, _: &[Statistic]) -> Result<Option<Sampler>> {
        let kernel =
            self.whole.has_bounding_chains().then(|| self.heat_bath(totals).ok()).flatten();
        Ok(kernel.map(|kernel| Sampler::Sandwich(self.whole.sandwich(kernel))))
    }

    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        let whole = self.whole.clone();
        // Most `pair`s need the weights of a system's bonds to have a common unit, which the β may lack.
        let heat_bath = move || {
            let as_one = self.whole.any_totals().and_then(|totals| self.whole.heat_bath(totals));
            as_one.or_else(|_| self.heat_bath(&self.replica.any_totals()?))
        };
        Some(certified::certifier(whole, heat_bath))
    }

    /// These are sets of replica 0. They rest on the colours' symmetry, which no β changes.
    fn known_sets(&self, totals: &Arc<Totals>, statistics: &[Statistic]) -> Vec<KnownSet> {
        self.replica.known_sets(totals, statistics)
    }

    fn list(self: Arc<Self>) -> Result<Arc<dyn StateList>> {
        let whole = self.whole.clone().list()?;
        let start_at = move |index| self.start_of(&self.whole.colours_at(index));
        Ok(Arc::new(LadderStates { whole, start_at }))
    }

    /// Replica 0, whose colours come first and whose statistics have the usual names.
    fn spin_system(&self) -> Option<SpinSystem> {
        Some(SpinSystem { beta: self.rungs.betas[0], ..self.replica.spin_system()? })
    }

    fn state_shape(&self) -> Vec<usize> {
        [vec![self.replicas()], self.replica.state_shape()].concat()
    }

    fn decode(&self, states: &[u32]) -> Values {
        self.replica.drawn(self.whole.packing, states)
    }
}
