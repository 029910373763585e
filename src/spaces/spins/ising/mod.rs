//! `ising`: spins ±1 with π(x) ∝ exp(β (Σ_bonds J_ij x_i x_j + Σ_i (h + h_i) x_i)), on a box, a region
//! or a graph. A plain box has kernels of its own, and anything else is lowered to a network.

mod cluster_moves;
mod clusters;
mod complete;
mod directions;
pub mod layout;
mod lowering;
mod replicas;
pub mod rungs;
mod single_site;
mod space;
mod starts;
pub mod system;
mod tables;
mod theory;

use std::sync::{Arc, OnceLock};

use rayon::iter::Either;

use super::cluster::{swendsen_wang, wolff};
use super::lattice::Lattice;
use super::random_cluster::ByClusters;
use super::readout;
use super::sweep::Order;
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::kernel::Reading;
use crate::model::certified::Certifier;
use crate::model::family::{KnownSet, Sampler, Start, Statistic, Values, listable};
use crate::model::spin_system::SpinSystem;
use crate::model::target::{StateList, Target};
use crate::model::{Definition, Model};
use crate::spec::Key;
use crate::spec::settings::Settings;
use clusters::Unfrustrated;
use directions::DirectionCache;
use layout::SiteLayout;
use lowering::Watched;
use system::{Bond, System};

pub const DEFINITION: Definition = Definition {
    name: "ising",
    about: "spins on a lattice, a region or a graph",
    key_sets: &[KEYS],
    build,
};

const KEYS: &[Key] = &[
    Key::other("size", "The lattice's sides: 256, 64x64 or 16x16x16"),
    Key::number("beta", "The inverse temperature"),
    Key::number("h", "The field, which beta multiplies too (default 0)"),
    Key::other("boundary", "periodic (default), free, or a frame of fixed spins: plus, minus"),
    Key::other("move", "single-site (default), or a cluster move: swendsen-wang, wolff"),
    Key::other(
        "scan",
        "A single-site step is one update of a random site (default), or a sweep: checkerboard, sequential",
    ),
    Key::other("ladder", "Parallel tempering: the beta of each other replica, such as 0.2,0.3,0.4"),
    Key::other("region", "In place of size, a picture: . free, + and - fixed, # a hole"),
    Key::other(
        "graph",
        "In place of size: complete:64, tree:3,5, regular:3,100, a file of edges, or rows [i, j, weight]",
    ),
    Key::other("graph_format", "auto (default), edges, or gset: weights favour unequal spins"),
    Key::other("field", "An array or a file with a field for each site, added to h"),
    Key::other("couplings", "uniform (default), or a spin glass: bimodal, gaussian"),
    Key::number("disorder_seed", "The seed of a spin glass's couplings (default 0)"),
];

/// Reads a move's own keys and the start, and makes the model.
type Assemble = fn(&mut Settings, Ising) -> Result<Model>;
/// The moves, of which the first is the default.
const MOVES: [(&str, Assemble); 3] = [
    ("single-site", single_site::assemble),
    ("swendsen-wang", swendsen_wang::assemble),
    ("wolff", wolff::assemble),
];

const STATISTICS: [(&str, Reading); 4] = [
    ("magnetization", readout::UPS),
    ("abs-magnetization", readout::ABS_MAGNETIZATION),
    ("energy", readout::ENERGY),
    ("overlap", readout::OFF_PATTERN),
];

struct Ising {
    layout: SiteLayout,
    /// Built on demand, since a large plain box never needs it.
    system: OnceLock<System>,
    learnt: DirectionCache,
    beta: f64,
    h: f64,
    /// The readings that the user asked for.
    asked: Vec<Reading>,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let layout = SiteLayout::read(settings)?;
    let (beta, h) = (settings.required("beta", 0.3)?, settings.settle("h", 0.0));
    check_size("beta", beta)?;
    check_size("h", h)?;
    let asked = settings.choices("statistic", &STATISTICS)?;
    // Stored runs are matched by their keys, and those of the default move have no `move`.
    let assemble = if settings.has("move") { settings.choice("move", &MOVES)? } else { MOVES[0].1 };
    assemble(settings, Ising::new(layout, beta, h, asked))
}

pub fn check_size(key: &str, value: f64) -> Result<()> {
    if value.abs() > 1e12 {
        return Err(Error::input(key, format!("{value:e} is beyond the limit of ±1e12")));
    }
    Ok(())
}

/// The places next to a site of a box, where the number of sites stands for the outside.
fn places_around(lattice: &Lattice, site: u32) -> impl Iterator<Item = u32> {
    let at = lattice.coordinates(site);
    (0..lattice.dim).flat_map(move |axis| lattice.neighbours(site, axis, at[axis]))
}

/// The spin beyond a box's faces, or 0 if there is none.
fn frame_spin(lattice: &Lattice) -> f64 {
    f64::from(lattice.outside()) - 1.0
}

impl Ising {
    fn sites(&self) -> u32 {
        self.layout.sites()
    }

    fn system(&self) -> &System {
        self.system.get_or_init(|| self.layout.system())
    }

    /// A site's bonds to free sites. This and the next two spare a plain box its [`System`].
    fn bonds(&self, site: u32) -> impl Iterator<Item = Bond> {
        let Some(lattice) = self.layout.plain() else {
            return Either::Left(self.system().bonds(site).iter().copied());
        };
        let inside = places_around(lattice, site).filter(|&place| place != lattice.sites());
        Either::Right(inside.map(|site| Bond { site, weight: 1.0 }))
    }

    /// The whole field at a site, with h and the pull of fixed spins.
    fn field(&self, site: u32) -> f64 {
        let own = match self.layout.plain() {
            Some(lattice) if frame_spin(lattice) == 0.0 => 0.0,
            Some(lattice) => {
                let outside = places_around(lattice, site).filter(|&it| it == lattice.sites());
                frame_spin(lattice) * outside.count() as f64
            }
            None => self.system().field[site as usize],
        };
        own + self.h
    }

    /// The sites of each connected piece.
    fn pieces(&self) -> impl Iterator<Item = Vec<u32>> {
        match self.layout.plain() {
            Some(_) => Either::Left(std::iter::once((0..self.sites()).collect())),
            None => Either::Right(self.system().pieces()),
        }
    }

    /// Whether each site has the checkerboard's first colour.
    fn colours(&self) -> Vec<bool> {
        self.layout.even_sites().unwrap_or_else(|| self.system().settled(|_| -1.0))
    }

    fn is_two_colourable(&self) -> bool {
        if let Some(lattice) = self.layout.plain() {
            return lattice.is_two_colourable();
        }
        let colours = self.colours();
        let differs = |site| {
            let mut bonds = self.system().bonds(site).iter();
            bonds.all(|bond| colours[bond.site as usize] != colours[site as usize])
        };
        (0..self.sites()).all(differs)
    }

    /// The sites as a sweep visits them.
    fn in_order(&self, order: Order) -> Vec<u32> {
        let mut sites: Vec<_> = (0..self.sites()).collect();
        if order == Order::Checkerboard {
            let colours = self.colours();
            sites.sort_by_key(|&site| !colours[site as usize]);
        }
        sites
    }

    /// Whether no bond favours unequal spins.
    fn is_ferromagnet(&self) -> bool {
        match self.layout.plain() {
            Some(_) => self.beta >= 0.0,
            None => self.system().all_bonds().iter().all(|bond| self.beta * bond.weight >= 0.0),
        }
    }
}

impl Target for Ising {
    type Readout = Watched;

    fn readout(&self, start: &Start, _: &[(String, Formula)]) -> Result<Watched> {
        self.watched(start)
    }

    fn extremes(&self) -> Vec<Start> {
        self.slow_starts()
    }

    fn traps(&self) -> Vec<Start> {
        self.slow_traps()
    }

    fn dispersed(&self, start: &Start) -> Vec<Start> {
        self.dispersed_starts(start)
    }

    fn sampler(
        self: Arc<Self>,
        watched: &Watched,
        statistics: &[Statistic],
    ) -> Result<Option<Sampler>> {
        if let Some(model) = self.curie_weiss() {
            return Ok(Some(Sampler::Direct(model.draws())));
        }
        let kernel = self.heat_bath(watched, statistics)?;
        Ok(kernel.map(|kernel| Sampler::Sandwich(self.sandwich(kernel))))
    }

    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        let system = Arc::new(Unfrustrated::new(self)?);
        Some(Arc::new(ByClusters(system)))
    }

    fn known_sets(&self, watched: &Watched, _: &[Statistic]) -> Vec<KnownSet> {
        self.halves(watched)
    }

    fn list(self: Arc<Self>) -> Result<Arc<dyn StateList>> {
        listable(libm::exp2(self.sites().into()))?;
        Ok(self)
    }

    fn spin_system(&self) -> Option<SpinSystem> {
        Some(SpinSystem { sites: self.sites(), beta: self.beta, colours: 2, bits: 1 })
    }

    fn state_shape(&self) -> Vec<usize> {
        self.layout.shape.clone()
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Spins(self.layout.draw(unpack_bits(states, self.sites() as usize, [-1, 1])))
    }
}

/// A byte for each of the `sites` bits of each state.
pub fn unpack_bits(states: &[u32], sites: usize, bytes: [i8; 2]) -> Vec<i8> {
    let table: [[i8; 8]; 256] =
        std::array::from_fn(|eight| std::array::from_fn(|place| bytes[eight >> place & 1]));
    let words = sites.div_ceil(32);
    let mut unpacked = Vec::with_capacity(states.len() / words * sites + 32);
    for (index, state) in states.chunks_exact(words).enumerate() {
        for word in state {
            unpacked.extend_from_slice(
                word.to_le_bytes().map(|eight| table[usize::from(eight)]).as_flattened(),
            );
        }
        unpacked.truncate((index + 1) * sites);
    }
    unpacked
}
