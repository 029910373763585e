//! Where a ladder may begin: with every replica at one of the system's starts, or each at its own state.

use super::{Ladder, SingleSite};
use crate::error::Result;
use crate::model::family::Start;
use crate::model::target::StateList;
use crate::spaces::spins::ising::rungs::name_each_state;
use crate::spaces::spins::ising::space::spin;
use crate::spaces::spins::readout::bit;
use crate::spec::Value;
use crate::spec::settings::Settings;

impl Ladder {
    /// Every replica at this start. A random one is drawn for each by itself.
    pub(super) fn all_at(&self, start: Start) -> Start {
        let Some(state) = start.state() else { return self.whole.random() };
        let sites = self.coldest.sites();
        let repeated = self.whole.state_where(|site| bit(state, site as u32 % sites) == 1);
        Start::at(start.value, repeated)
    }

    pub(super) fn each_at(&self, starts: Vec<Start>) -> Vec<Start> {
        starts.into_iter().map(|start| self.all_at(start)).collect()
    }

    /// Where one replica begins.
    pub(super) fn of_replica(&self, start: &Start, replica: usize) -> Start {
        let Some(state) = start.state() else { return self.coldest.random() };
        let first = replica * self.coldest.sites() as usize;
        let own = self.coldest.state_where(|site| bit(state, (first + site) as u32) == 1);
        Start::at(start.value.clone(), own)
    }

    /// The listed state with this number.
    pub(super) fn start_numbered(&self, index: usize) -> Start {
        let alike = self.all_at(self.coldest.start_at(index % self.coldest.len()));
        if alike.state() == Some(&[index as u32]) {
            return alike;
        }
        let spins = (0..self.whole.sites()).map(|site| spin(index, site) as i8);
        Start::at(name_each_state(&self.coldest.layout, spins.collect()), [index as u32])
    }

    pub(super) fn read_start(
        &self,
        sweep: &SingleSite,
        settings: &mut Settings,
        value: &Value,
    ) -> Result<Start> {
        match sweep.read_start(&self.coldest, settings, value) {
            Ok(start) => Ok(self.all_at(start)),
            Err(error) => self.read_each_state(settings).ok_or(error),
        }
    }

    /// The start, if it is an array of spins with a state for each replica.
    fn read_each_state(&self, settings: &mut Settings) -> Option<Start> {
        let spins = self.rungs.read_each_state(settings, &self.coldest.layout)?;
        let state = self.whole.state_where(|site| spins[site] > 0.0);
        let are_spins = spins.iter().all(|spin| spin.abs() == 1.0);
        are_spins.then(|| Start::at(settings.filled["start"].clone(), state))
    }
}
