//! The law π of a spin system with q colours, and what is true of it whichever chain runs.

use std::sync::{Arc, OnceLock};

use super::certified;
use super::graph::SiteGraph;
use super::interaction::Interaction;
use super::kernel::{self, Update};
use super::totals::{self, LEADER, Totals};
use crate::backend::Sandwich;
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::kernel::{Kernel, Reading};
use crate::model::certified::Certifier;
use crate::model::family::{KnownSet, Sampler, Start, Statistic, Values};
use crate::model::spin_system::SpinSystem;
use crate::model::target::{StateList, Target};
use crate::spaces::spins::ising::layout::{MAX_NETWORK_SITES, SiteLayout};
use crate::spaces::spins::packing::Packing;
use crate::spaces::spins::sweep::Order;
use crate::spec::settings::Settings;

/// What `sample` shows at a hole of a region.
const HOLE: i8 = -1;

pub struct SpinModel {
    pub layout: SiteLayout,
    pub graph: SiteGraph,
    pub interaction: Interaction,
    pub packing: Packing,
    /// The readings that the user asked for.
    pub asked: Vec<Reading>,
    /// Two orderly states of positive weight, which prefer the lowest colours and the highest.
    pub orderly: [Vec<u8>; 2],
    /// The states of positive weight, if they are few. They are found on demand.
    pub listed: OnceLock<Option<Vec<u64>>>,
}

impl SpinModel {
    pub fn read(settings: &mut Settings, interaction: Interaction) -> Result<Self> {
        let layout = SiteLayout::read(settings)?;
        let sites = layout.sites();
        if sites > MAX_NETWORK_SITES {
            let problem = format!("it has {sites} sites, and the limit is {MAX_NETWORK_SITES}");
            return Err(Error::input("size", problem));
        }
        let mut model = Self {
            graph: SiteGraph::new(&layout, &interaction)?,
            packing: Packing::new(sites, interaction.colours),
            layout,
            interaction,
            asked: Vec::new(),
            orderly: Default::default(),
            listed: OnceLock::new(),
        };
        model.asked = totals::read_asked(settings, &model)?;
        model.orderly = model.find_orderly(settings)?;
        Ok(model)
    }

    /// The logarithm of the weight of a colour at a site, with its bonds, when the others have `colours`.
    pub fn local_level(&self, colours: &[u8], site: u32, colour: u8) -> f64 {
        let bonds = self.graph.bonds(site).iter().map(|bond| {
            self.interaction.bond_level(colour, self.graph.far_colour(bond, colours), bond.weight)
        });
        self.interaction.site_level(colour) + bonds.sum::<f64>()
    }

    /// A site that has weight zero with its bonds, if there is one.
    pub fn forbidden_site(&self, colours: &[u8]) -> Option<u32> {
        (0..self.graph.sites)
            .find(|&site| self.local_level(colours, site, colours[site as usize]).is_infinite())
    }

    /// Whether exchanging colours changes no state's weight.
    pub fn is_symmetric(&self) -> bool {
        self.interaction.is_symmetric() && self.graph.fixed_colours().next().is_none()
    }

    /// Totals for a kernel whose readings are not wanted.
    pub fn any_totals(&self) -> Result<Arc<Totals>> {
        Totals::new(self, self.orderly[0].clone()).map(Arc::new)
    }

    /// Sweeps of the heat bath, which is the chain that draws from π.
    pub fn heat_bath(&self, totals: Arc<Totals>) -> Result<Arc<dyn Kernel>> {
        kernel::new(self, &Update::HeatBath { lazy: false }, Some(Order::Sequential), totals)
    }

    /// Whether the heat bath has bounding chains that can meet. While nothing is known of a site's
    /// neighbours, only a colour that may stand beside any can be sure to be drawn.
    pub fn has_bounding_chains(&self) -> bool {
        self.interaction.colours <= kernel::MOST_BOUNDED_COLOURS
            && self.interaction.has_safe_colour()
    }

    /// States as users see them. By their `packing`, each may be of several replicas.
    pub fn drawn(&self, packing: Packing, states: &[u32]) -> Values {
        let mut colours = Vec::with_capacity(states.len() / packing.words() * packing.sites);
        for state in states.chunks(packing.words()) {
            colours.extend(packing.colours(state).map(|colour| colour as i8));
        }
        let shown = |spin: i8| if spin == 0 { HOLE } else { i8::from(spin > 0) };
        Values::Spins(self.layout.draw_with(colours, shown))
    }

    /// The bounding pair of a heat bath. Its ends may have weight zero.
    pub fn sandwich(&self, kernel: Arc<dyn Kernel>) -> Sandwich {
        let filled = |colour| self.packing.packed(&vec![colour; self.packing.sites]).into();
        Sandwich { kernel, top: filled(self.interaction.colours as u8 - 1), bottom: filled(0) }
    }
}

impl Target for SpinModel {
    type Readout = Arc<Totals>;

    fn readout(&self, start: &Start, _: &[(String, Formula)]) -> Result<Arc<Totals>> {
        Totals::new(self, self.pattern(start)).map(Arc::new)
    }

    fn extremes(&self) -> Vec<Start> {
        self.slow_starts()
    }

    fn traps(&self) -> Vec<Start> {
        self.other_phases()
    }

    fn dispersed(&self, _: &Start) -> Vec<Start> {
        self.dispersed_starts()
    }

    fn sampler(self: Arc<Self>, totals: &Arc<Totals>, _: &[Statistic]) -> Result<Option<Sampler>> {
        // Weights that are too steep for the heat bath may still suit the chain itself.
        let kernel = self.has_bounding_chains().then(|| self.heat_bath(totals.clone()).ok());
        Ok(kernel.flatten().map(|kernel| Sampler::Sandwich(self.sandwich(kernel))))
    }

    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        Some(certified::certifier(self.clone(), move || self.heat_bath(self.any_totals()?)))
    }

    fn known_sets(&self, _: &Arc<Totals>, _: &[Statistic]) -> Vec<KnownSet> {
        // By symmetry each colour is as likely as any other to be the commonest.
        let colours = self.interaction.colours;
        let cells = [0, colours - 1].into_iter().filter(|_| self.is_symmetric());
        cells.map(|cell| KnownSet { reading: LEADER, cell, mass: 1.0 / colours as f64 }).collect()
    }

    fn list(self: Arc<Self>) -> Result<Arc<dyn StateList>> {
        self.check_listable()?;
        Ok(self)
    }

    fn spin_system(&self) -> Option<SpinSystem> {
        let Interaction { beta, colours, .. } = self.interaction;
        Some(SpinSystem {
            sites: self.graph.sites,
            beta,
            colours: colours as u32,
            bits: self.packing.bits,
        })
    }

    fn state_shape(&self) -> Vec<usize> {
        self.layout.shape.clone()
    }

    fn decode(&self, states: &[u32]) -> Values {
        self.drawn(self.packing, states)
    }
}
