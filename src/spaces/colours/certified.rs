//! Draws from π with a guarantee: by random clusters for a Potts ferromagnet at any temperature, and
//! otherwise by as many sweeps of the heat bath as Dobrushin's theorem asks for.

use std::ops::Range;
use std::sync::Arc;

use super::dobrushin::steps_needed;
use super::target::SpinModel;
use crate::backend::{Draws, Engine, Ensemble, Job, Origin};
use crate::error::Result;
use crate::kernel::Kernel;
use crate::kernel::random::{Stream, StreamKey};
use crate::kernel::tally::Watch;
use crate::model::certified::{Certification, Certified, Certifier};
use crate::spaces::spins::random_cluster::{Bounds, ByClusters, RandomClusterModel};

/// The δ by which Dobrushin's draws are priced before any is asked for.
const USUAL_ERROR: f64 = 1e-3;

/// `heat_bath` makes a kernel that sweeps the model, if that should be wanted.
pub fn certifier(
    model: Arc<SpinModel>,
    heat_bath: impl Fn() -> Result<Arc<dyn Kernel>> + Send + Sync + 'static,
) -> Arc<dyn Certifier> {
    match favoured_colour(&model) {
        Some(favoured) => Arc::new(ByClusters(Arc::new(Ferromagnet { model, favoured }))),
        None => Arc::new(Dobrushin { model, heat_bath: Box::new(heat_bath) }),
    }
}

struct Dobrushin {
    model: Arc<SpinModel>,
    heat_bath: Box<dyn Fn() -> Result<Arc<dyn Kernel>> + Send + Sync>,
}

impl Dobrushin {
    /// `None` if the condition fails.
    fn sweeps(&self, error: f64) -> Option<Sweeps> {
        let model = &self.model;
        let count = steps_needed(model.graph.sites, model.dobrushin_coefficient()?, error) as u64;
        let start = Origin::State(model.packing.packed(&model.orderly[0]).into());
        Some(Sweeps { kernel: (self.heat_bath)().ok()?, start, count })
    }
}

impl Certifier for Dobrushin {
    fn prepare(&self, error: f64, _: &Engine) -> Result<Certification> {
        let reason = if self.model.has_bounding_chains() {
            "bounding chains do not meet, and Dobrushin's condition fails"
        } else {
            "it has no bounding chains, and Dobrushin's condition fails (colourings need q over twice the degree)"
        };
        Ok(match self.sweeps(error) {
            Some(sweeps) => Certification::Granted(Certified { draws: Arc::new(sweeps), error }),
            None => Certification::Declined(reason.into()),
        })
    }

    fn rough_cost(&self) -> f64 {
        self.sweeps(USUAL_ERROR).map_or(f64::INFINITY, |sweeps| sweeps.cost())
    }
}

/// Where chains are after a fixed number of sweeps.
struct Sweeps {
    kernel: Arc<dyn Kernel>,
    start: Origin,
    count: u64,
}

impl Draws for Sweeps {
    fn cost(&self) -> f64 {
        self.kernel.shape().cost * self.count as f64
    }

    fn states(
        &self,
        engine: &Engine,
        key: StreamKey,
        indices: Range<u64>,
        _: usize,
    ) -> Result<Vec<u32>> {
        let job = Job::single(&self.kernel, &self.start, key);
        Ensemble::new(engine, job, Watch::default(), indices, self.count)?.states_at(self.count)
    }
}

/// A Potts model in which every bond favours equal colours, and the field and the fixed spins favour
/// no colour but one. To the random clusters those are bonds to a ghost site of that colour.
struct Ferromagnet {
    model: Arc<SpinModel>,
    favoured: u8,
}

/// βJ of a bond of strength J, in a Potts model: what equal colours add to its log-weight.
fn attraction(model: &SpinModel, strength: f64) -> f64 {
    model.interaction.bond_level(0, 0, strength) - model.interaction.bond_level(0, 1, strength)
}

/// What the `favoured` colour adds to a site's log-weight, if the others are all alike.
fn field(model: &SpinModel, favoured: u8) -> Option<f64> {
    let interaction = &model.interaction;
    let mut others =
        interaction.all().filter(|&it| it != favoured).map(|it| interaction.site_level(it));
    let usual = others.next()?;
    others.all(|level| level == usual).then(|| interaction.site_level(favoured) - usual)
}

/// The ghost's colour, if the model is a [`Ferromagnet`].
fn favoured_colour(model: &SpinModel) -> Option<u8> {
    let SpinModel { graph, interaction, .. } = model;
    let is_potts = interaction.is_soft() && interaction.cost_of_equality().is_some();
    if !is_potts || graph.each_bond().any(|(_, bond)| attraction(model, bond.weight) < 0.0) {
        return None;
    }
    interaction.all().find(|&colour| {
        graph.fixed_colours().all(|fixed| fixed == colour)
            && field(model, colour).is_some_and(|field| field >= 0.0)
    })
}

impl RandomClusterModel for Ferromagnet {
    fn sites(&self) -> u32 {
        self.model.graph.sites
    }

    fn colours(&self) -> u32 {
        self.model.interaction.colours as u32
    }

    /// Each bond with half of its βJ, which is the coupling of ±1 spins that would open it as often.
    fn bonds(&self) -> impl Iterator<Item = (u32, u32, f64)> {
        let (model, ghost) = (&*self.model, self.model.graph.sites);
        let bonds = model.graph.each_bond();
        let bonds = bonds
            .map(move |(site, bond)| (site, bond.site.min(ghost), attraction(model, bond.weight)));
        let field = field(model, self.favoured).unwrap_or(0.0);
        let all = bonds.chain((0..ghost).map(move |site| (site, ghost, field)));
        all.filter(|bond| bond.2 > 0.0).map(|(i, j, strength)| (i, j, strength / 2.0))
    }

    fn paint(&self, clusters: Bounds, stream: &mut Stream, state: &mut [u32]) {
        let colours = clusters.painted(self.favoured, || stream.below(self.colours()) as u8);
        self.model.packing.write(&colours, |&colour| colour, state);
    }
}
