//! The spins as the cluster moves see them: colour 0 is − and colour 1 is +.

use fearless_simd::Level;

use super::Ising;
use super::lowering::Watched;
use crate::error::Result;
use crate::kernel::source::ShaderText;
use crate::kernel::{Reading, States};
use crate::model::family::{Range, Start, Statistic};
use crate::spaces::spins::cluster::{ClusterBond, ClusterBonds, Clustered, LANES, Reader};
use crate::spaces::spins::network::census::Census;
use crate::spaces::spins::readout::{self, bit};
use crate::spaces::spins::sweep::slices::slice_bits;
use crate::spec::Value;
use crate::spec::settings::Settings;

impl Ising {
    /// Every bond and every field, of either sign. Satisfying one multiplies π by e^(2|βJ|).
    pub(super) fn cluster_bonds(&self) -> impl Iterator<Item = ClusterBond> {
        let from = move |site: u32| {
            let bond = move |other, twist: bool, weight: f64| ClusterBond {
                site,
                other,
                twist: twist.into(),
                strength: 2.0 * (self.beta * weight).abs(),
            };
            let later = self.bonds(site).filter(move |it| it.site > site);
            let field = self.field(site);
            later
                .map(move |it| bond(Some(it.site), self.beta * it.weight < 0.0, it.weight))
                .chain([bond(None, self.beta * field > 0.0, field)])
        };
        (0..self.sites()).flat_map(from)
    }
}

impl Clustered for Ising {
    fn free_sites(&self) -> u32 {
        self.sites()
    }

    fn bonds_to_open(&self) -> Result<ClusterBonds> {
        Ok(ClusterBonds::new(self.sites(), 2, self.cluster_bonds()))
    }

    fn read_own_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        self.read_start(settings, value, &[])
    }

    fn reader(&self, watched: &Watched) -> Result<(Box<dyn Reader>, Vec<Statistic>)> {
        let mut slow = vec![Statistic::new("parity", readout::PARITY, Range::Cells(2))];
        if !self.asked.contains(&readout::ABS_MAGNETIZATION) {
            let reading = readout::ABS_MAGNETIZATION;
            slow.push(Statistic::new("abs-magnetization", reading, Range::Integer));
        }
        if watched.pattern.is_some() {
            slow.push(Statistic::new("abs-overlap", readout::ABS_OVERLAP, Range::Integer));
        }
        Ok((Box::new(self.census(watched)), self.statistics(watched, slow)))
    }

    fn disordered_starts(&self) -> Vec<Start> {
        // All + breaks the bonds of an antiferromagnet, and is among its extremes already.
        let broken = self.is_ferromagnet().then(|| self.staggered());
        self.besides_extremes(broken.into_iter().chain([self.random()]).collect())
    }
}

impl Reader for Census {
    fn observe(
        &self,
        simd: Level,
        states: States,
        wanted: &[Reading],
        visit: &mut dyn FnMut(&[u32]),
    ) {
        let mut spins = vec![0; self.sites() as usize];
        slice_bits(states, &mut spins, 1);
        let totals = self.of_group(simd, &spins);
        wanted.iter().for_each(|&reading| visit(&self.tallies.read(&totals, reading)[..LANES]));
    }

    fn totals(&self, state: &[u32]) -> Vec<u32> {
        self.of_chain(|site| bit(state, site)).to_vec()
    }

    fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        Census::shader(self, source, tables)
            .code(include_str!("../../../../shaders/spins/ising/cluster_moves.wgsl"))
    }
}
