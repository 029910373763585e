//! Starts that may be far slower than the extremes, and what holds a chain back from any start.

use std::sync::{Arc, OnceLock};

use super::sweep::{Confinement, Sweep};
use super::{Ising, SingleSite};
use crate::model::family::Start;
use crate::spaces::spins::lattice::Lattice;
use crate::spaces::spins::sweep::Order;
use crate::warning::{Warning, WarningCode};

/// A field that changes log π by more than this at a flip breaks up a balanced state in a few sweeps.
const SLIGHT_RISE: f64 = 0.02;
/// A trap that holds a chain for fewer sweeps than this, on average, is not worth a warning.
const NOTABLE_SWEEPS: f64 = 100.0;
/// A set that lacks less than this of π's mass is no obstacle that anyone could see.
const NEGLIGIBLE_MASS: f64 = 1e-9;
/// On a larger plain box only stripes are tried.
const MAX_SEARCHED_SITES: u32 = 1 << 16;

const CURE: &str = "`lazy` or rule = \"barker\" cures that";

/// The states that take some work to find.
#[derive(Default)]
pub struct Found {
    stripes: OnceLock<Option<Arc<[u32]>>>,
    balanced: OnceLock<Option<Arc<[u32]>>>,
}

/// What keeps the chain from π, from one start.
#[derive(Default)]
pub struct Hindrance {
    pub confinements: Vec<Confinement>,
    pub obstacle: Option<Warning>,
}

impl Hindrance {
    fn add(&mut self, confinement: Confinement, code: WarningCode, cause: &str) {
        self.confinements.push(confinement);
        if confinement.is_closed() {
            self.obstacle.get_or_insert_with(|| Warning::new(code, format!("{cause}; {CURE}")));
        }
    }
}

/// Whether a place is + in stripes that balance as much of a lattice as they can. The pulls along the
/// `paired` axes cancel each other, and those along any other axis cancel by themselves.
fn is_plus_stripe(lattice: &Lattice, order: Order, paired: Option<[usize; 2]>, place: u32) -> bool {
    let at = lattice.coordinates(place);
    let across_pair = paired.map_or(0, |[first, second]| match order {
        Order::Checkerboard => at[first],
        // A sweep by rows meets the far side of a torus out of turn, which acts as a change of sign.
        // Diagonal stripes take that up if each side is an odd number of their widths.
        Order::Sequential => {
            let width = 1 << (lattice.sides[first] | lattice.sides[second]).trailing_zeros();
            (at[first] + lattice.sides[second] - at[second]) / width
        }
    });
    let alone = (0..lattice.dim).filter(|axis| paired.is_none_or(|pair| !pair.contains(axis)));
    let width = if order == Order::Checkerboard { 2 } else { 1 };
    (across_pair + alone.map(|axis| at[axis] / width).sum::<u32>()).is_multiple_of(2)
}

impl Ising {
    pub(super) fn has_slight_field(&self, site: u32) -> bool {
        2.0 * (self.beta * self.field(site)).abs() <= SLIGHT_RISE
    }
}

impl SingleSite {
    /// The chain's sweep, if it is likelier than not to make a flip that costs nothing.
    pub(super) fn restless_sweep<'a>(&'a self, ising: &'a Ising) -> Option<Sweep<'a>> {
        self.order
            .filter(|_| self.rule.chance(0.0) > 0.5)
            .map(|order| Sweep::new(ising, &self.rule, order))
    }

    /// Of a few kinds of stripes, that in which most sites' neighbours cancel at their turn.
    pub(super) fn stripes(&self, ising: &Ising) -> Option<Start> {
        let find = || {
            let lattice = ising.layout.lattice()?;
            let order = self.order.unwrap_or(Order::Checkerboard);
            let sweep = Sweep::new(ising, &self.rule, order);
            let pairs = [[0, 1], [0, 2], [1, 2]].into_iter().filter(|pair| pair[1] < lattice.dim);
            let kinds = pairs.map(Some).chain([None]).map(|paired| {
                let place = |site| ising.layout.place(site as u32);
                ising.state_where(|site| is_plus_stripe(lattice, order, paired, place(site)))
            });
            kinds.min_by_key(|state| {
                (0..ising.sites()).filter(|&site| sweep.pull_at_turn(state, site) != 0.0).count()
            })
        };
        self.found.stripes.get_or_init(find).clone().map(|state| Start::at("stripes", state))
    }

    /// A state in which the neighbours of every site of some piece cancel at its turn, if one is found.
    pub(super) fn balanced(&self, ising: &Ising) -> Option<Start> {
        let find = || {
            if ising.layout.plain().is_some() && ising.sites() > MAX_SEARCHED_SITES {
                return None;
            }
            let is_plus = Sweep::new(ising, &self.rule, self.order?).balance()?;
            Some(ising.state_where(|site| is_plus[site]))
        };
        self.found.balanced.get_or_init(find).clone().map(|state| Start::at("balanced", state))
    }

    /// Starts from which sweeps do little but flip every spin. Stripes count even where an edge or a
    /// seam breaks them, since they then melt only from there.
    pub(super) fn sweep_traps(&self, ising: &Ising, sweep: &Sweep) -> Vec<Start> {
        let unsure_sites = |start: &Start| {
            let state = start.state().unwrap_or_default();
            let is_sure =
                |site| sweep.pull_at_turn(state, site) == 0.0 && ising.has_slight_field(site);
            (0..ising.sites()).filter(|&site| !is_sure(site)).count()
        };
        let stripes = self.stripes(ising).map(|stripes| (unsure_sites(&stripes), stripes));
        match stripes {
            Some((0, stripes)) => vec![stripes],
            Some((unsure, stripes)) if unsure <= ising.sites() as usize / 2 => {
                self.balanced(ising).into_iter().chain([stripes]).collect()
            }
            _ => Vec::from_iter(self.balanced(ising)),
        }
    }

    pub(super) fn hindrance(&self, ising: &Ising, start: &Start) -> Hindrance {
        let mut hindrance = Hindrance::default();
        let state = start.state();
        // A random start is already stationary wherever π is flat.
        if let Some(cause) = state.and_then(|_| self.cause_of_period(ising)) {
            let is_reducible = self.order.is_some() && ising.beta == 0.0;
            let code = if is_reducible { WarningCode::Reducible } else { WarningCode::Periodic };
            hindrance.add(Confinement::HALF, code, cause);
        }
        let Some(sweep) = self.restless_sweep(ising) else { return hindrance };
        if let Some(alternation) = state.and_then(|state| sweep.alternation(state)) {
            let cause = "from this start each site's neighbours cancel when its turn comes, so every sweep flips those spins and the chain never mixes";
            hindrance.add(alternation, WarningCode::Reducible, cause);
        }
        let matters = |ring: &Confinement| {
            ising.beta != 0.0 && (state.is_none() || ring.mass < 1.0 - NEGLIGIBLE_MASS)
        };
        if let Some(imbalance) = sweep.imbalance(state).filter(matters) {
            let cause = "a Metropolis sweep of a ring conserves the number of broken bonds that travel one way less those that travel the other";
            hindrance.add(imbalance, WarningCode::Reducible, cause);
        }
        hindrance
    }

    /// Why the chain has period 2 from every state, if it has.
    fn cause_of_period(&self, ising: &Ising) -> Option<&'static str> {
        let is_loose = |site| ising.bonds(site).next().is_none() && ising.field(site) == 0.0;
        match self.order {
            _ if !self.always_flips() => None,
            None if ising.beta == 0.0 => {
                Some("at beta = 0 every step flips a spin, so the chain has period 2")
            }
            None => (0..ising.sites()).all(is_loose).then_some(
                "with no bonds and no field every step flips a spin, so the chain has period 2",
            ),
            Some(_) if ising.beta == 0.0 => {
                Some("at beta = 0 every sweep only flips all the spins")
            }
            Some(_) => (0..ising.sites()).any(is_loose).then_some(
                "a site with no bond and no field flips in every sweep, so the chain has period 2",
            ),
        }
    }

    /// The warning that another start holds the chain for far longer than this one.
    pub(super) fn slower_trap(&self, ising: &Ising, start: &Start) -> Option<Warning> {
        let sweep = self.restless_sweep(ising)?;
        let retention = |start: &Start| {
            start.state().and_then(|state| sweep.alternation(state)).map_or(0.0, |it| it.retention)
        };
        let least = retention(start).max(1.0 - NOTABLE_SWEEPS.recip());
        let traps = self.sweep_traps(ising, &sweep);
        let (trap, retention) = traps
            .iter()
            .map(|trap| (trap, retention(trap)))
            .find(|&(_, retention)| retention > least)?;
        let how_long = match (1.0 - retention).recip() {
            f64::INFINITY => "for ever".to_owned(),
            sweeps => format!("for about {sweeps:.0} sweeps"),
        };
        let message = format!(
            "this answer does not cover starts such as start = \"{}\", where each site's neighbours cancel when its turn comes, so that sweeps only flip those spins to and fro {how_long}; {CURE}",
            trap.value
        );
        Some(Warning::new(WarningCode::Reducible, message))
    }
}
