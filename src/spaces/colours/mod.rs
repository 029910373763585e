//! `spins`, and its short names `potts`, `colouring` and `hard-core`: each site has one of q *colours*,
//! and π(x) ∝ Π_bonds pair(x_i, x_j)^J_ij · Π_sites site(x_i), on any shape that `ising` has.
//!
//! The four models differ only in how their keys give the [`Interaction`]. The target is [`SpinModel`].

mod certified;
mod cluster_moves;
mod dobrushin;
mod energies;
mod graph;
mod interaction;
mod kernel;
mod list;
mod search;
mod single_site;
mod starts;
mod target;
mod totals;

use crate::error::Result;
use crate::model::{Definition, Model};
use crate::spaces::spins::cluster::{swendsen_wang, wolff};
use crate::spec::Key;
use crate::spec::settings::Settings;
use interaction::Interaction;
use target::SpinModel;

pub const SPINS: Definition = Definition {
    name: "spins",
    about: "q states at each site, with any weights for neighbours",
    key_sets: &[SPINS_KEYS, SHAPE_KEYS],
    build: |settings| build(settings, Interaction::general),
};

pub const POTTS: Definition = Definition {
    name: "potts",
    about: "q states at each site, weighted by e^beta for each equal bond",
    key_sets: &[POTTS_KEYS, SHAPE_KEYS],
    build: |settings| build(settings, Interaction::potts),
};

pub const COLOURING: Definition = Definition {
    name: "colouring",
    about: "the proper colourings of a lattice or a graph, all equally likely",
    key_sets: &[&[COLOURS], SHAPE_KEYS],
    build: |settings| build(settings, Interaction::colouring),
};

pub const HARD_CORE: Definition = Definition {
    name: "hard-core",
    about: "independent sets of a lattice or a graph, weighted by fugacity^size",
    key_sets: &[&[Key::number("fugacity", "The weight of an occupied site")], SHAPE_KEYS],
    build: |settings| build(settings, Interaction::hard_core),
};

const COLOURS: Key = Key::number("q", "The number of states of a site, which are 0 to q - 1");

const SPINS_KEYS: &[Key] = &[
    COLOURS,
    Key::other("pair", "A symmetric q by q matrix of the weights of a bond, where 0 forbids"),
    Key::other("site", "The q weights of a site (default 1)"),
    Key::other(
        "ladder",
        "Parallel tempering: the power of pair in each other replica, such as 0.5,0.75",
    ),
];

const POTTS_KEYS: &[Key] = &[
    COLOURS,
    Key::number("beta", "The inverse temperature"),
    Key::number("h", "The field towards state 0, which beta multiplies too (default 0)"),
    Key::other("couplings", "uniform (default), or a spin glass: bimodal, gaussian"),
    Key::number("disorder_seed", "The seed of a spin glass's couplings (default 0)"),
    Key::other("ladder", "Parallel tempering: the beta of each other replica, such as 0.6,0.8"),
];

const SHAPE_KEYS: &[Key] = &[
    Key::other("size", "The lattice's sides: 256, 64x64 or 16x16x16"),
    Key::other("boundary", "periodic (default), free, or a frame in state 1 or 0: plus, minus"),
    Key::other("region", "In place of size, a picture: . free, + and - fixed at 1 and 0, # a hole"),
    Key::other(
        "graph",
        "In place of size: complete:64, tree:3,5, regular:3,100, a file of edges, or rows [i, j, weight]",
    ),
    Key::other("graph_format", "auto (default), edges, or gset: weights favour unequal spins"),
    Key::other(
        "scan",
        "A step is one update of a random site (default), or a sweep: checkerboard, sequential",
    ),
    Key::other("move", "single-site (default), or for the Potts model: swendsen-wang, wolff"),
];

type Assemble = fn(&mut Settings, SpinModel) -> Result<Model>;
/// The moves, of which the first is the default.
const MOVES: [(&str, Assemble); 3] = [
    ("single-site", single_site::assemble),
    ("swendsen-wang", swendsen_wang::assemble),
    ("wolff", wolff::assemble),
];

fn build(settings: &mut Settings, read: fn(&mut Settings) -> Result<Interaction>) -> Result<Model> {
    let interaction = read(settings)?;
    let model = SpinModel::read(settings, interaction)?;
    settings.choice("move", &MOVES)?(settings, model)
}
