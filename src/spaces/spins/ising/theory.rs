//! What can be proved about the chain: sandwiches, symmetries and floors.

use std::sync::Arc;

use super::lowering::Watched;
use super::sweep::Confinement;
use super::traps::Hindrance;
use super::{Ising, frame_spin};
use crate::backend::Sandwich;
use crate::error::Result;
use crate::kernel::{Kernel, Pairing};
use crate::model::family::{KnownSet, Lowered, Sampler, Start, Theory};
use crate::model::rule::Rule;
use crate::spaces::spins::lattice::Lattice;
use crate::spaces::spins::network::totals::PROJECTION_SIDE;
use crate::spaces::spins::readout::{self, situation};
use crate::spaces::spins::sweep::Order;

/// On a larger plain box, bounding chains would not meet within the work that a run allows them.
const MAX_BOUNDED_SITES: u32 = 1 << 18;

fn floor(confinements: Vec<Confinement>) -> Box<dyn Fn(u64) -> f64 + Send + Sync> {
    Box::new(move |steps| confinements.iter().map(|it| it.floor(steps)).fold(0.0, f64::max))
}

/// The fewest and the most bonds that a site of a box has to its frame.
fn frame_contacts(lattice: &Lattice) -> [f64; 2] {
    let along = |side: &u32| match side {
        1 => [2.0, 2.0],
        2 => [1.0, 1.0],
        _ => [0.0, 1.0],
    };
    [0, 1].map(|end| lattice.sides[..lattice.dim].iter().map(|side| along(side)[end]).sum())
}

impl Ising {
    pub(super) fn provable(&self, start: &Start, lowered: &Lowered) -> Result<Theory> {
        let watched = self.watched(start)?;
        let own = self.own_bounds(lowered, &watched)?;
        let is_monotone = own.is_some() && self.is_ferromagnet();
        let push = self.push();
        // Flipping every spin maps the side that π disfavours into the other, with no loss of weight.
        let sides = [(0, 1.0), (2, -1.0)]
            .into_iter()
            .filter(|side| push.is_some_and(|push| push * side.1 >= 0.0))
            .map(|(cell, _)| (readout::SIGN, cell));
        let is_symmetric = watched.direction.is_some() && push == Some(0.0);
        let halves = sides.chain(is_symmetric.then_some((PROJECTION_SIDE, 1)));
        let advice = if !self.is_ferromagnet() {
            Some(
                "where bonds favour unequal spins a certificate needs bounding chains, which meet only at high temperature, so a cold glass or antiferromagnet cannot be certified",
            )
        } else {
            (!is_monotone).then_some("the same chain with `lazy` or with rule = \"barker\" is monotone, and can be certified unless it is too cold to mix")
        };
        let Hindrance { confinements, obstacle } = self.hindrance(start);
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
            known_sets: halves
                .map(|(reading, cell)| KnownSet { reading, cell, mass: 0.5 })
                .collect(),
            floor: (!confinements.is_empty()).then(|| floor(confinements)),
            obstacle,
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
        match self.layout.plain() {
            Some(lattice) => {
                self.push_of(&frame_contacts(lattice).map(|bonds| bonds * frame_spin(lattice)))
            }
            None => self.push_of(&self.system().field),
        }
    }

    /// [`Ising::push`], if every site's field apart from h is within the range of `fields`.
    pub(super) fn push_of(&self, fields: &[f64]) -> Option<f64> {
        if !self.is_ferromagnet() && fields.iter().any(|&field| field != 0.0) {
            return None;
        }
        let pulls = || fields.iter().map(|field| self.beta * (field + self.h));
        match (pulls().any(|pull| pull > 0.0), pulls().any(|pull| pull < 0.0)) {
            (true, true) => None,
            (up, down) => Some(f64::from(i8::from(up) - i8::from(down))),
        }
    }

    pub(super) fn always_flips(&self) -> bool {
        self.rule.chance(0.0) == 1.0
    }

    /// For how long lines of sites remember the start, unless a statistic shows that.
    fn hidden_sweeps(&self) -> u64 {
        let has_no_line = self
            .layout
            .plain()
            .is_some_and(|lattice| lattice.sides.iter().filter(|&&side| side > 1).count() > 1);
        if has_no_line || self.counts_imbalance() {
            return 0;
        }
        self.restless_sweep().map_or(0, |sweep| sweep.memory_of_lines())
    }
}
