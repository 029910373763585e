//! Where single-site updates are proved never to mix, and where they are not proved to.

use super::{FROZEN, STRIPES, SingleSite};
use crate::exact::Obstacle;
use crate::model::family::{Start, point_mass};
use crate::model::moves::Move;
use crate::model::target::StateList;
use crate::spaces::colours::kernel::Update;
use crate::spaces::colours::target::SpinModel;
use crate::warning::{Warning, WarningCode};

/// The most states of which each is tried as a trap.
const TRIED_STATES: usize = 1 << 10;

/// Why a chain may fail to reach every state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// Clashes may wall some states off from others.
    Clashes,
    /// A sweep that makes every move that costs nothing may go round in circles.
    RestlessSweep,
}

impl Doubt {
    /// The `verb` says how sure it is that some states are out of reach.
    pub fn warning(self, verb: &str) -> Warning {
        let remedy = match self {
            Self::Clashes => {
                "colourings are safe with two more colours than any site has neighbours"
            }
            Self::RestlessSweep => "`lazy` or rule = \"heat-bath\" cures that",
        };
        let message = format!(
            "from some starts these updates {verb} reach all states, so only a certificate shows that they have mixed; {remedy}"
        );
        Warning::new(WarningCode::Reducible, message)
    }
}

impl SingleSite {
    /// Whether every proposal that costs nothing is accepted.
    fn is_restless(&self) -> bool {
        matches!(&self.update, Update::Propose(rule) if rule.chance(0.0) == 1.0)
    }

    /// `None` if the chain is proved to be able to reach every state.
    pub(super) fn doubt(&self, model: &SpinModel) -> Option<Doubt> {
        if !is_connected(model) {
            return Some(Doubt::Clashes);
        }
        // With three colours and no clashes, two sweeps lead anywhere. In a colouring, a site can stay
        // by proposing a neighbour's colour. A sweep whose sites can stay makes any single move.
        let interaction = &model.interaction;
        let has_choices =
            interaction.colours > 2 && (!interaction.has_clashes() || interaction.is_colouring());
        (self.order.is_some() && self.is_restless() && !has_choices).then_some(Doubt::RestlessSweep)
    }

    /// Why the chain from this start never converges, and a distance that it stays above.
    pub(super) fn obstacle(&self, model: &SpinModel, start: &Start) -> Option<(Warning, f64)> {
        let colours: Vec<_> = model.packing.colours(start.state()?).collect();
        let q = model.interaction.colours;
        if model.is_symmetric() && !is_connected(model) && has_locked_site(model, &colours) {
            // Such a site keeps its colour, to which π gives the same chance as to any other.
            let floor = 1.0 - 1.0 / q as f64;
            let cause = "some sites of the start are frozen, since their neighbours have all the other colours";
            let remedy = "more colours would free them";
            return Some((Warning::of_floor(WarningCode::Reducible, cause, floor, remedy), floor));
        }
        let mut free_sites = 0..model.graph.sites;
        let can_flip =
            |site| model.local_level(&colours, site, 1 - colours[site as usize]).is_finite();
        if q != 2 || !self.is_restless() || !is_flat(model) || !free_sites.any(can_flip) {
            return None;
        }
        // π is uniform. The random scan knows the parity of its state, and a sweep the state itself.
        let cause = match self.order {
            None if model.interaction.is_soft() => {
                "every step flips a site, so the chain has period 2"
            }
            None => return None,
            Some(_) => "a sweep makes every flip that is allowed, so nothing in it is random",
        };
        let message = format!("{cause}; `lazy` or rule = \"heat-bath\" cures that");
        Some((Warning::new(WarningCode::Periodic, message), 0.5))
    }

    /// The start that stays farthest from π, if the states are few enough to try. `Some(None)` if every
    /// start converges.
    fn listed_trap(&self, model: &SpinModel) -> Option<Option<Start>> {
        let states = model.codes().map(<[u64]>::len).filter(|&states| states <= TRIED_STATES)?;
        let operator = self.operator(model, model.log_weights()).ok()?;
        let floor = |state| {
            let (Obstacle::Reducible { floor } | Obstacle::Periodic { floor, .. }) =
                operator.obstacle(&point_mass(states, state))?;
            Some((floor, state))
        };
        let farthest = (0..states).filter_map(floor).max_by(|a, b| a.0.total_cmp(&b.0));
        Some(farthest.map(|(_, state)| model.start_at(state)))
    }

    pub(super) fn suspected_traps(&self, model: &SpinModel) -> Vec<Start> {
        let (name, colours) = match self.doubt(model) {
            None => return Vec::from_iter(nearly_frozen(model)),
            Some(Doubt::Clashes) => (FROZEN, frozen(model)),
            Some(Doubt::RestlessSweep) => (STRIPES, stripes(model)),
        };
        let named = colours.map(|colours| model.named_start(name, &colours));
        named.into_iter().chain(self.listed_trap(model).flatten()).collect()
    }

    pub(super) fn caveat(&self, model: &SpinModel, start: &Start) -> Option<Warning> {
        if let Some((warning, _)) = self.obstacle(model, start) {
            return Some(warning);
        }
        let doubt = self.doubt(model)?;
        match self.listed_trap(model) {
            Some(None) => None,
            Some(Some(_)) => Some(doubt.warning("cannot")),
            None => Some(doubt.warning("may be unable to")),
        }
    }
}

/// Whether single-site changes are proved to join all the states of positive weight.
fn is_connected(model: &SpinModel) -> bool {
    let interaction = &model.interaction;
    // Any state leads to the one in which every site has a safe colour.
    if interaction.has_safe_colour() {
        return true;
    }
    // Put the sites back one by one. One with two colours to spare can always make way for a neighbour.
    let spare = interaction.allowed().count().checked_sub(2);
    interaction.is_colouring() && spare.is_some_and(|bonds| model.graph.can_be_peeled(bonds))
}

/// Whether all that is allowed has the same weight.
fn is_flat(model: &SpinModel) -> bool {
    let interaction = &model.interaction;
    let are_equal = |energies: &[f64]| {
        let mut finite = energies.iter().filter(|energy| energy.is_finite());
        finite.next().is_none_or(|first| finite.all(|energy| energy == first))
    };
    let has_no_bonds = model.graph.each_bond().next().is_none();
    interaction.beta == 0.0
        || (are_equal(&interaction.site) && (has_no_bonds || are_equal(&interaction.pair)))
}

/// Whether there are sites that keep one another from ever changing.
fn has_locked_site(model: &SpinModel, colours: &[u8]) -> bool {
    let sites = model.graph.sites;
    let mut is_locked = vec![true; sites as usize];
    let mut pending: Vec<_> = (0..sites).collect();
    while let Some(site) = pending.pop() {
        let holds = |other: u32| other >= sites || is_locked[other as usize];
        let mut others =
            model.interaction.allowed().filter(|&colour| colour != colours[site as usize]);
        if holds(site) && others.any(|colour| !model.clashes(colours, site, colour).any(holds)) {
            is_locked[site as usize] = false;
            pending.extend(
                model.graph.bonds(site).iter().map(|bond| bond.site).filter(|&it| it < sites),
            );
        }
    }
    is_locked.contains(&true)
}

/// The state whose colours are the sites' coordinates times these `slopes`, modulo q, unless it has
/// weight zero. A vertex's one coordinate is its number.
fn linear(model: &SpinModel, slopes: [u32; 3]) -> Option<Vec<u8>> {
    let colour = |site| {
        let at = model
            .layout
            .lattice()
            .map_or([site, 0, 0], |it| it.coordinates(model.layout.place(site)));
        let sum: u32 = at.iter().zip(slopes).map(|(at, slope)| at * slope).sum();
        (sum % model.interaction.colours as u32) as u8
    };
    let colours: Vec<_> = (0..model.graph.sites).map(colour).collect();
    model.forbidden_site(&colours).is_none().then_some(colours)
}

pub fn stripes(model: &SpinModel) -> Option<Vec<u8>> {
    linear(model, [1, 0, 0])
}

/// Linear states whose slopes show a site of a lattice up to six other colours.
fn varied(model: &SpinModel) -> impl Iterator<Item = Vec<u8>> {
    let slopes = [[1, 1, 1], [1, 2, 1], [1, 1, 2], [2, 1, 1], [1, 2, 3]];
    slopes.into_iter().filter_map(|slopes| linear(model, slopes))
}

/// A state with sites that can never change.
pub fn frozen(model: &SpinModel) -> Option<Vec<u8>> {
    varied(model).chain([model.orderly[0].clone()]).find(|colours| has_locked_site(model, colours))
}

/// The same where equal neighbours only repel: a state in which any change costs at most sites.
pub fn nearly_frozen(model: &SpinModel) -> Option<Start> {
    let (interaction, sites) = (&model.interaction, model.graph.sites);
    if !(3..=7).contains(&interaction.colours) || !interaction.is_soft() {
        return None;
    }
    let rigid = varied(model).find(|colours| {
        let is_held = |&site: &u32| {
            let own = colours[site as usize];
            let level = |colour| model.local_level(colours, site, colour);
            interaction.all().all(|colour| colour == own || level(colour) < level(own))
        };
        2 * (0..sites).filter(is_held).count() > sites as usize
    });
    rigid.map(|colours| model.start_of(&colours))
}
