//! Single-site updates: a flip is proposed at a random site or at each in turn, and accepted by the rule.

mod balance;
mod ladder;
mod lines;
mod proofs;
mod rewinding;
mod sweep;
mod traps;

use std::sync::Arc;

use super::Ising;
use super::complete::Magnetizations;
use super::lowering::Watched;
use super::rungs;
use super::space::spin;
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::model::Model;
use crate::model::family::{Range, Space, Start, Statistic};
use crate::model::moves::{Dynamics, Move};
use crate::model::rewinder::Rewinder;
use crate::model::rule::Rule;
use crate::model::sampled::Sampled;
use crate::model::target::StateList;
use crate::spaces::spins::readout;
use crate::spaces::spins::sweep::Order;
use crate::spec::Value;
use crate::spec::settings::{Settings, named};
use crate::warning::Warning;
use traps::Found;

/// A start's name, and the start if the system has it.
type Named = (&'static str, fn(&SingleSite, &Ising) -> Option<Start>);
/// The starts that are defined by the order of the updates.
const STARTS: [Named; 2] = [("stripes", SingleSite::stripes), ("balanced", SingleSite::balanced)];

struct SingleSite {
    rule: Rule,
    /// `None` for the random scan.
    order: Option<Order>,
    found: Found,
}

pub fn assemble(settings: &mut Settings, ising: Ising) -> Result<Model> {
    let order = rungs::read_scan(settings)?;
    let rule = Rule::read(settings)?;
    if order == Some(Order::Checkerboard) && !ising.is_two_colourable() {
        let problem = match ising.layout.lattice() {
            Some(_) => {
                "a periodic lattice with an odd side has no checkerboard; use even sides, another boundary, or `sequential`"
            }
            None => {
                "this graph has a cycle of odd length, and so no checkerboard; use `sequential`"
            }
        };
        return Err(Error::input("scan", problem));
    }
    let by = SingleSite { rule, order, found: Found::default() };
    if settings.has("ladder") {
        return ladder::assemble(settings, ising, by);
    }
    Model::assemble(settings, Sampled::new(ising, by), |chain, settings, value| {
        chain.by.read_start(&chain.target, settings, value)
    })
}

impl SingleSite {
    fn read_start(&self, ising: &Ising, settings: &mut Settings, value: &Value) -> Result<Start> {
        let Some((name, start)) = named(value, &STARTS) else {
            return ising.read_start(settings, value, &STARTS.map(|start| start.0));
        };
        let problem = match name {
            "stripes" => "a graph has no stripes; \"balanced\" is their like",
            _ if self.order.is_none() => "a state is balanced for a sweep, and the scan is random",
            _ => "no state was found in which each site's neighbours and field cancel",
        };
        start(self, ising).ok_or_else(|| Error::input("start", problem))
    }

    /// Whether the kernel counts the bond imbalance, which sweeps of a ring may conserve.
    fn counts_imbalance(&self, ising: &Ising) -> bool {
        self.order.is_some() && ising.layout.plain().is_some_and(|lattice| lattice.dim == 1)
    }

    /// The statistics that show what these updates may conserve.
    fn statistics(&self, ising: &Ising) -> Vec<Statistic> {
        let mut statistics = Vec::new();
        if self.order.is_none() {
            statistics.push(Statistic::new("parity", readout::PARITY, Range::Cells(2)));
        }
        if self.counts_imbalance(ising) {
            statistics.push(Statistic::new("bond imbalance", readout::IMBALANCE, Range::Integer));
        }
        statistics
    }

    /// The classes of a complete graph. A sweep tells the sites apart, and so has none.
    fn magnetizations(&self, ising: &Ising, start: &Start) -> Option<Magnetizations> {
        let model = ising.exchangeable(start).filter(|_| self.order.is_none())?;
        Some(Magnetizations { model, rule: self.rule.clone() })
    }

    /// An update of one of some sites, which is chosen uniformly.
    fn update_one_of(&self, ising: &Ising, sites: &[u32]) -> Result<Transitions> {
        Transitions::from_moves(ising.len(), |state, moves| {
            for &site in sites {
                let chance = self.flip_chance(ising, state, site) / sites.len() as f64;
                moves.push((state as u32 ^ 1 << site, chance));
            }
        })
    }

    fn flip_chance(&self, ising: &Ising, state: usize, site: u32) -> f64 {
        let (bonds, field) = ising.pulls(state, site);
        self.rule.chance(-2.0 * ising.beta * spin(state, site) * (bonds + field))
    }
}

impl Move<Ising> for SingleSite {
    fn compile<'a>(
        &'a self,
        ising: &'a Ising,
        start: &'a Start,
        watched: &'a Watched,
    ) -> Result<Dynamics<'a>> {
        let kernel = ising.kernel(&self.rule, self.order, watched)?;
        let mut statistics = ising.statistics(watched, self.statistics(ising));
        if self.magnetizations(ising, start).is_some() {
            statistics.iter_mut().for_each(|statistic| Magnetizations::describe(ising, statistic));
        }
        Ok(Dynamics::new(kernel, statistics)
            .proving(|kernel| self.proofs(ising, start, watched, kernel)))
    }

    fn operator(&self, ising: &Ising, log_weights: Vec<f64>) -> Result<Operator> {
        let update_one_of = |sites: &[u32]| self.update_one_of(ising, sites);
        let Some(order) = self.order else {
            let sites: Vec<_> = (0..ising.sites()).collect();
            return Ok(Operator::reversible(log_weights, update_one_of(&sites)?));
        };
        let updates = ising.in_order(order).chunks(1).map(update_one_of).collect::<Result<_>>()?;
        Ok(Operator::composed(log_weights, updates))
    }

    fn entries_per_state(&self, ising: &Ising) -> usize {
        ising.sites() as usize * if self.order.is_some() { 2 } else { 1 }
    }

    fn lumping(&self, ising: &Ising, start: &Start) -> Option<Arc<dyn Space>> {
        Some(Arc::new(self.magnetizations(ising, start)?))
    }

    fn rewinder(&self, ising: &Ising, start: &Start) -> Option<Arc<dyn Rewinder>> {
        Some(Arc::new(self.ferromagnet(ising, start)?))
    }

    fn named_starts(&self, ising: &Ising) -> Vec<Start> {
        STARTS.iter().filter_map(|(_, start)| start(self, ising)).collect()
    }

    fn traps(&self, ising: &Ising) -> Vec<Start> {
        let Some(sweep) = self.restless_sweep(ising) else { return Vec::new() };
        ising.besides_extremes(self.sweep_traps(ising, &sweep))
    }

    fn uncovered_trap(&self, ising: &Ising, start: &Start) -> Option<Warning> {
        self.slower_trap(ising, start)
    }

    fn steps_per_sweep(&self, ising: &Ising) -> Option<u64> {
        Some(if self.order.is_some() { 1 } else { ising.sites().into() })
    }
}
