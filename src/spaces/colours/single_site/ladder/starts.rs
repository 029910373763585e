//! Where a ladder may begin: with every replica at one of the system's starts, or each at its own state.

use super::Ladder;
use crate::error::Result;
use crate::model::family::Start;
use crate::spaces::colours::single_site;
use crate::spaces::spins::ising::rungs::name_each_state;
use crate::spec::Value;
use crate::spec::settings::Settings;

impl Ladder {
    /// Every replica at this start. A random one is drawn for each by itself.
    fn all_at(&self, start: Start) -> Start {
        let Some(state) = start.state() else { return self.whole.random() };
        let colours: Vec<_> = self.replica.packing.colours(state).collect();
        Start::at(start.value, self.whole.packing.packed(&colours.repeat(self.replicas())))
    }

    pub(super) fn each_at(&self, starts: Vec<Start>) -> Vec<Start> {
        starts.into_iter().map(|start| self.all_at(start)).collect()
    }

    /// Where replica 0 begins.
    pub(super) fn first_replica(&self, start: &Start) -> Start {
        let Some(state) = start.state() else { return self.replica.random() };
        self.replica.start_of(&self.replica.packing.colours(state).collect::<Vec<_>>())
    }

    /// The colours of all replicas as a start, by its name if it has one.
    pub(super) fn start_of(&self, colours: &[u8]) -> Start {
        let first = &colours[..self.replica.packing.sites];
        if colours.chunks(first.len()).all(|own| own == first) {
            return self.all_at(self.replica.start_of(first));
        }
        let numbers = colours.iter().map(|&colour| colour as i8).collect();
        let value = name_each_state(&self.replica.layout, numbers);
        Start::at(value, self.whole.packing.packed(colours))
    }

    pub(super) fn read_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        let error = match single_site::read_start(&self.replica, settings, value) {
            Ok(start) => return Ok(self.all_at(start)),
            Err(error) => error,
        };
        let numbers = self.rungs.read_each_state(settings, &self.replica.layout).ok_or(error)?;
        let colours = self.whole.checked_colours(&numbers)?;
        Ok(Start::at(settings.filled["start"].clone(), self.whole.packing.packed(&colours)))
    }
}
