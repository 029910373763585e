//! Sweeps that flip for certain. Metropolis makes every flip that costs nothing, so if each site's
//! neighbours cancel when its turn comes, a sweep only turns the state into its mirror image, and the
//! next sweep turns it back.

use super::Ising;
use crate::model::rule::Rule;
use crate::spaces::spins::ising::system::Bond;
use crate::spaces::spins::readout::bit;
use crate::spaces::spins::sweep::Order;

/// A set that is left sooner than this bounds the distance for a step or two, which is of no use.
pub const LEAST_RETENTION: f64 = 0.5;
/// A site goes into the bound on a state's mass if its neighbours give its spin at most this chance.
const TELLING_CHANCE: f64 = 0.75;

/// A set of states that the chain is slow to leave. It may be a different set at odd and even steps.
#[derive(Clone, Copy)]
pub struct Confinement {
    /// A step keeps the chain in the set with at least this chance.
    pub retention: f64,
    /// π gives the set at most this.
    pub mass: f64,
}

impl Confinement {
    /// A chain of period 2 is always in one of two sets of equal mass.
    pub const HALF: Self = Self { retention: 1.0, mass: 0.5 };

    pub fn is_closed(&self) -> bool {
        self.retention == 1.0
    }

    /// A lower bound on the distance from π after so many steps.
    pub fn floor(&self, steps: u64) -> f64 {
        (libm::pow(self.retention, steps as f64) - self.mass).max(0.0)
    }

    /// The one that lasts longer, or else that with less mass.
    pub fn tighter(self, other: Self) -> Self {
        if (other.retention, -other.mass) > (self.retention, -self.mass) { other } else { self }
    }
}

pub fn spin(state: &[u32], site: u32) -> f64 {
    f64::from(2 * bit(state, site)) - 1.0
}

/// A system with the rule and the order of its updates.
pub struct Sweep<'a> {
    pub ising: &'a Ising,
    pub rule: &'a Rule,
    /// Whether each site has the first colour, unless sites go by number.
    colours: Option<Vec<bool>>,
}

impl<'a> Sweep<'a> {
    pub fn new(ising: &'a Ising, rule: &'a Rule, order: Order) -> Self {
        Self { ising, rule, colours: (order == Order::Checkerboard).then(|| ising.colours()) }
    }

    /// Whether a site's turn comes before its neighbour's.
    pub fn precedes(&self, site: u32, neighbour: u32) -> bool {
        self.colours.as_ref().map_or(site < neighbour, |colours| colours[site as usize])
    }

    /// What the spin that a neighbour began the sweep with counts for at a site's turn, if all flip.
    pub fn weight_at_turn(&self, site: u32, bond: Bond) -> f64 {
        if self.precedes(site, bond.site) { bond.weight } else { -bond.weight }
    }

    /// The pull of a site's neighbours at its turn, if every site before it has flipped.
    pub fn pull_at_turn(&self, state: &[u32], site: u32) -> f64 {
        let pull = |bond: Bond| self.weight_at_turn(site, bond) * spin(state, bond.site);
        self.ising.bonds(site).map(pull).sum()
    }

    /// How firmly some connected piece is held to alternating between this state and its mirror image.
    pub fn alternation(&self, state: &[u32]) -> Option<Confinement> {
        let mut is_counted = vec![false; self.ising.sites() as usize];
        let confinement = |piece: Vec<u32>| {
            let retention = self.chance_that_all_flip(state, &piece)?;
            Some(Confinement { retention, mass: self.mass_bound(state, &piece, &mut is_counted) })
        };
        self.ising.pieces().filter_map(confinement).reduce(Confinement::tighter)
    }

    /// The lesser of the chances from the state and from its mirror image, unless it is negligible.
    fn chance_that_all_flip(&self, state: &[u32], piece: &[u32]) -> Option<f64> {
        let beta = self.ising.beta;
        let mut from_state = 1.0;
        let mut from_mirror = 1.0;
        for &site in piece {
            let pull = self.pull_at_turn(state, site);
            let field = self.ising.field(site);
            let rise_per_pull = -2.0 * beta * spin(state, site);
            from_state *= self.rule.chance(rise_per_pull * (pull + field));
            from_mirror *= self.rule.chance(rise_per_pull * (pull - field));
            if f64::min(from_state, from_mirror) < LEAST_RETENTION {
                return None;
            }
        }
        Some(f64::min(from_state, from_mirror))
    }

    /// A bound on the chance under π that a piece is in this state, which holds for the mirror image
    /// too. Sites that share no bond are independent given all the others, so their chances multiply.
    fn mass_bound(&self, state: &[u32], piece: &[u32], is_counted: &mut [bool]) -> f64 {
        let ising = self.ising;
        let mut mass = 1.0;
        for &site in piece {
            if mass < f64::EPSILON {
                break;
            }
            let pull: f64 = ising.bonds(site).map(|it| it.weight * spin(state, it.site)).sum();
            let support =
                ising.beta * spin(state, site) * pull + (ising.beta * ising.field(site)).abs();
            let chance = 1.0 / (1.0 + libm::exp(-2.0 * support));
            let is_apart = ising.bonds(site).all(|bond| !is_counted[bond.site as usize]);
            if is_apart && chance <= TELLING_CHANCE {
                is_counted[site as usize] = true;
                mass *= chance;
            }
        }
        mass
    }
}
