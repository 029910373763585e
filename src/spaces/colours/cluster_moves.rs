//! The Potts model as the cluster moves see it.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::graph::FIXED_COLOURS;
use super::target::SpinModel;
use super::totals::{PARITY, Totals};
use crate::error::{Error, Result};
use crate::kernel::source::ShaderText;
use crate::kernel::{Reading, States};
use crate::model::family::{Range, Start, Statistic};
use crate::spaces::spins::cluster::{ClusterBond, ClusterBonds, Clustered, LANES, Reader};
use crate::spec::Value;
use crate::spec::settings::Settings;

impl Clustered for SpinModel {
    fn free_sites(&self) -> u32 {
        self.graph.sites
    }

    /// The bonds, and a field for each colour that a site favours over its least likely one.
    fn bonds_to_open(&self) -> Result<ClusterBonds> {
        let Self { graph, interaction, .. } = self;
        if !interaction.is_soft() || interaction.cost_of_equality().is_none() {
            let problem = "a cluster move needs one weight for equal neighbours and one for unequal, as in `potts`, and no weight of 0";
            return Err(Error::input("move", problem));
        }
        let mut bonds = Vec::new();
        for (site, bond) in graph.each_bond() {
            let level = |other| interaction.bond_level(0, other, bond.weight);
            let gain = level(0) - level(1);
            if gain < 0.0 && interaction.colours > 2 {
                let problem = "with more than two states, a cluster move needs every bond to favour equal ones";
                return Err(Error::input("move", problem));
            }
            let fixed = graph.fixed_colour(&bond);
            let twist = u32::from(fixed.unwrap_or(0)) ^ u32::from(gain < 0.0);
            let other = fixed.is_none().then_some(bond.site);
            bonds.push(ClusterBond { site, other, twist, strength: gain.abs() });
        }
        let levels = || interaction.all().map(|colour| interaction.site_level(colour));
        let least = levels().fold(f64::INFINITY, f64::min);
        let favoured = (0..).zip(levels()).filter(|&(_, level)| level > least);
        let fields = favoured.flat_map(|(twist, level)| {
            let strength = level - least;
            (0..graph.sites).map(move |site| ClusterBond { site, other: None, twist, strength })
        });
        let all = bonds.into_iter().chain(fields);
        Ok(ClusterBonds::new(graph.sites, interaction.colours as u32, all))
    }

    fn read_own_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        self.read_start(settings, value, &[])
    }

    /// The energy and the magnetization are blind to the colours' names already.
    fn reader(&self, totals: &Arc<Totals>) -> Result<(Box<dyn Reader>, Vec<Statistic>)> {
        let mut statistics = totals.statistics(self);
        if self.interaction.colours == 2 {
            statistics.push(Statistic::new("parity", PARITY, Range::Cells(2)));
        }
        Ok((Box::new(totals.clone()), statistics))
    }

    fn disordered_starts(&self) -> Vec<Start> {
        vec![self.random()]
    }
}

impl Reader for Arc<Totals> {
    fn observe(
        &self,
        simd: Level,
        states: States,
        wanted: &[Reading],
        visit: &mut dyn FnMut(&[u32]),
    ) {
        let states: [_; LANES] = std::array::from_fn(|lane| states.get(lane));
        let free =
            (0..self.packing.sites).map(|site| states.map(|it| self.packing.colour(it, site)));
        let fixed = (0..FIXED_COLOURS as u8).map(|colour| [colour; LANES]);
        let rows: Vec<_> = free.chain(fixed).collect();
        let totals = dispatch!(simd, _ => self.of(&rows));
        for &reading in wanted {
            let read = |lane| self.read(&totals, &rows, lane, reading);
            visit(&std::array::from_fn::<_, LANES, _>(read));
        }
    }

    fn totals(&self, state: &[u32]) -> Vec<u32> {
        self.of_state(state)
    }

    fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let passes = self.energies.most_links() + self.len();
        Totals::shader(self, self.energies.shader(source), tables).passes(passes as u32)
    }
}
