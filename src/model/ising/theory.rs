//! What can be proved about the chain: sandwiches, symmetries, and reasons why it cannot converge.

use std::sync::Arc;

use super::Ising;
use super::lowering::Watched;
use crate::backend::Sandwich;
use crate::error::Result;
use crate::kernel::network_totals::PROJECTION_SIDE;
use crate::kernel::spins::{self, situation};
use crate::kernel::sweep::Order;
use crate::kernel::{Kernel, Pairing};
use crate::model::family::{Cap, Lowered, Sampler, Start, Theory};
use crate::model::rule::Rule;
use crate::warning::{Warning, WarningCode};

/// On a larger plain box, bounding chains would not meet within the work that a run allows them.
const MAX_BOUNDED_SITES: u32 = 1 << 18;

impl Ising {
    pub(super) fn provable(&self, start: &Start, lowered: &Lowered) -> Result<Theory> {
        let watched = self.watched(start)?;
        let own = self.own_bounds(lowered, &watched)?;
        let is_monotone = own.is_some() && self.is_ferromagnet();
        // Flipping every spin maps the side that π disfavours into the other, with no loss of weight.
        let sides = [(0, 1.0), (2, -1.0)]
            .into_iter()
            .filter(|side| self.push().is_some_and(|push| push * side.1 >= 0.0))
            .map(|(cell, _)| (spins::SIGN, cell));
        let is_symmetric = watched.direction.is_some() && self.push() == Some(0.0);
        let halves = sides.chain(is_symmetric.then_some((PROJECTION_SIDE, 1)));
        let advice = if !self.is_ferromagnet() {
            Some(
                "where bonds favour unequal spins a certificate needs bounding chains, which meet only at high temperature, so a cold glass or antiferromagnet cannot be certified",
            )
        } else {
            (!is_monotone).then_some("the same chain with `lazy` or with rule = \"barker\" is monotone, and can be certified unless it is too cold to mix")
        };
        Ok(Theory {
            sampler: self
                .heat_bath(&watched)?
                .map(|kernel| Sampler::Sandwich(self.sandwich(kernel))),
            pairings: vec![if own.is_some() || self.order.is_some() {
                Pairing::Shared
            } else {
                Pairing::Tailored
            }],
            sandwich: own.map(|kernel| self.sandwich(kernel)),
            caps: halves.map(|(reading, cell)| Cap { reading, cell, mass: 0.5 }).collect(),
            obstacle: self.obstacle(),
            hidden_steps: self.hidden_sweeps(),
            advice,
            dispersed: self.dispersed(start),
            ..Theory::default()
        })
    }

    fn sandwich(&self, kernel: Arc<dyn Kernel>) -> Sandwich {
        Sandwich { kernel, top: self.state_where(|_| true), bottom: self.state_where(|_| false) }
    }

    /// A kernel whose bounding pairs hold, if there is one.
    fn bounding(
        &self,
        rule: &Rule,
        order: Option<Order>,
        watched: &Watched,
    ) -> Result<Option<Arc<dyn Kernel>>> {
        if self.layout.plain().is_some() && self.sites() > MAX_BOUNDED_SITES {
            return Ok(None);
        }
        // Bit-sliced bounds take a site's own spin as it is, which is safe only if + favours +.
        Ok(match self.tables(rule)? {
            (_, false) => None,
            (network, _) if network.favours_own() => {
                Some(self.network_kernel(network, order, watched))
            }
            (network, _) => Some(self.general_kernel(network, order, watched)),
        })
    }

    /// A kernel with the chain's own law whose pairs of extremes keep every state between them.
    fn own_bounds(&self, lowered: &Lowered, watched: &Watched) -> Result<Option<Arc<dyn Kernel>>> {
        let is_monotone = self.layout.plain().is_some_and(|lattice| {
            let (thresholds, most) =
                (self.box_thresholds(lattice, &self.rule), 4 * lattice.dim as u32);
            let at = |own, around| thresholds[situation(own, around)];
            (0..=most).all(|around| at(0, around) <= at(2, around))
                && (0..most).all(|around| {
                    [0, 2].into_iter().all(|own| at(own, around) <= at(own, around + 1))
                })
        });
        if is_monotone {
            return Ok(Some(lowered.kernel.clone()));
        }
        // An unknown spin that is sure to flip when that costs nothing stays unknown.
        if self.always_flips() || (self.layout.plain().is_some() && self.is_ferromagnet()) {
            return Ok(None);
        }
        self.bounding(&self.rule, self.order, watched)
    }

    /// The fastest chain with the same π whose extremes bound it. It has the chain's own readings.
    fn heat_bath(&self, watched: &Watched) -> Result<Option<Arc<dyn Kernel>>> {
        let order = if self.is_two_colourable() { Order::Checkerboard } else { Order::Sequential };
        if self.layout.plain().is_some() && self.is_ferromagnet() {
            return self.kernel(&Rule::HEAT_BATH, Some(order), watched).map(Some);
        }
        if self.counts_imbalance() {
            return Ok(None);
        }
        self.bounding(&Rule::HEAT_BATH, Some(order), watched)
    }

    /// Which way the fields and the fixed spins push the magnetization: 1, −1, or 0 if π is symmetric.
    /// `None` if they push against each other, or it is not known.
    pub(super) fn push(&self) -> Option<f64> {
        let fields: &[f64] = match self.layout.plain() {
            Some(lattice) => &[0.0, f64::from(lattice.outside()) - 1.0],
            None => &self.system().field,
        };
        if !self.is_ferromagnet() && fields.iter().any(|&field| field != 0.0) {
            return None;
        }
        let pulls = || fields.iter().map(|field| self.beta * (field + self.h));
        match (pulls().any(|pull| pull > 0.0), pulls().any(|pull| pull < 0.0)) {
            (true, true) => None,
            (up, down) => Some(f64::from(i8::from(up) - i8::from(down))),
        }
    }

    fn always_flips(&self) -> bool {
        self.rule.chance(0.0) == 1.0
    }

    /// Whether a site has no field, and this many bonds, all equally strong.
    fn is_balanced(&self, site: u32, degree: usize) -> bool {
        let bonds = self.system().bonds(site);
        self.system().field[site as usize] + self.h == 0.0
            && bonds.len() == degree
            && bonds.iter().all(|bond| bond.weight.abs() == bonds[0].weight.abs())
    }

    /// Whether some connected piece is a ring with no field.
    fn has_ring(&self) -> bool {
        match self.layout.plain() {
            Some(lattice) => lattice.dim == 1 && lattice.wraps(0) && self.h == 0.0,
            None => self
                .system()
                .pieces()
                .any(|piece| piece.iter().all(|&site| self.is_balanced(site, 2))),
        }
    }

    /// A Metropolis sweep carries broken bonds along a line of balanced sites without loss, so the
    /// start is remembered for about three sweeps a site. Only a plain line has a statistic for that.
    fn hidden_sweeps(&self) -> u64 {
        if self.order.is_none() || !self.always_flips() || self.layout.plain().is_some() {
            return 0;
        }
        let is_in_line = |&site: &u32| {
            self.is_balanced(site, 2)
                && self.system().bonds(site).iter().all(|bond| self.is_balanced(bond.site, 2))
        };
        4 * (0..self.sites()).filter(is_in_line).count() as u64
    }

    fn obstacle(&self) -> Option<Warning> {
        let is_loose = |site| self.layout.plain().is_none() && self.is_balanced(site, 0);
        let (code, cause) = match self.order {
            _ if !self.always_flips() => return None,
            None if self.beta == 0.0 => (
                WarningCode::Periodic,
                "at beta = 0 every step flips a spin, so the chain has period 2",
            ),
            None if (0..self.sites()).all(is_loose) => (
                WarningCode::Periodic,
                "with no bonds and no field every step flips a spin, so the chain has period 2",
            ),
            Some(_) if self.beta == 0.0 => {
                (WarningCode::Reducible, "at beta = 0 every sweep only flips all the spins")
            }
            Some(_) if (0..self.sites()).any(is_loose) => (
                WarningCode::Periodic,
                "a site with no bond and no field flips in every sweep, so the chain has period 2",
            ),
            Some(Order::Checkerboard) if self.has_ring() => (
                WarningCode::Reducible,
                "a Metropolis sweep of a ring conserves the number of broken even bonds less broken odd bonds",
            ),
            _ => return None,
        };
        Some(Warning::new(code, format!("{cause}; `lazy` or rule = \"barker\" cures that")))
    }
}
