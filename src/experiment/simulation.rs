//! The ensembles of a run, each of which is a pure function of the plan.

use std::collections::btree_map::{BTreeMap, Entry};
use std::ops::Range;
use std::time::Instant;

use super::plan::Plan;
use super::roles::Role;
use super::saved::StateFile;
use super::setup::Setup;
use crate::backend::{BackendInfo, Engine, Ensemble};
use crate::error::{Error, Result};
use crate::kernel::tally::Tally;

/// Where a run's counts come from.
pub trait Source {
    /// An ensemble's counts at some checkpoints, which follow those of the last call for it. After an
    /// interruption they may be those of its first chains only.
    fn tally(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally>;

    /// Says that these ensembles are about to be run to these steps.
    fn expect(&mut self, _targets: &[(Role, u64)]) -> Result<()> {
        Ok(())
    }

    /// What ran the user's chains.
    fn backend(&mut self) -> Result<BackendInfo>;
}

/// The chains that part `index` of `count` takes of an ensemble.
pub fn share(size: u64, [index, count]: [u64; 2]) -> Range<u64> {
    let end = |index: u64| (u128::from(size) * u128::from(index) / u128::from(count)) as u64;
    end(index - 1)..end(index)
}

pub struct Simulation<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    engine: &'a Engine,
    shard: [u64; 2],
    state: Option<StateFile>,
    ensembles: BTreeMap<Role, Ensemble>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        setup: &'a Setup,
        plan: &'a Plan,
        engine: &'a Engine,
        shard: [u64; 2],
        state: Option<StateFile>,
    ) -> Self {
        Self { setup, plan, engine, shard, state, ensembles: BTreeMap::new() }
    }

    fn ensemble(&mut self, role: Role) -> Result<&mut Ensemble> {
        Ok(match self.ensembles.entry(role) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let (job, watch, size) = self.plan.ensemble(self.setup, role)?;
                let horizon = if role == Role::Reference { 0 } else { self.plan.stops[0] };
                let mut ensemble =
                    Ensemble::new(self.engine, job, watch, share(size, self.shard), horizon)?;
                self.state
                    .as_mut()
                    .and_then(|state| state.take(role))
                    .map_or(Ok(()), |frozen| ensemble.thaw(frozen))?;
                entry.insert(ensemble)
            }
        })
    }

    /// Runs in slices, and saves between them when that is due.
    fn tally_and_save(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally> {
        loop {
            let ensemble = self.ensemble(role)?;
            let finished = ensemble.advance_some(checkpoints, ensemble.slice())?;
            let Some(state) = &mut self.state else { continue };
            finished
                .iter()
                .for_each(|tally| state.contents.counts.record(role, checkpoints, tally));
            if state.is_due() {
                let began = Instant::now();
                let frozen = self
                    .ensembles
                    .iter_mut()
                    .map(|(&role, ensemble)| Ok((role, ensemble.freeze()?)));
                state.save(began, frozen.collect::<Result<_>>()?)?;
            }
            if let Some(tally) = finished {
                return Ok(tally);
            }
        }
    }

    /// Leaves a state file with the counts alone, which give the result again at once.
    pub fn finish(self) -> Result<()> {
        let Some(mut state) = self.state.filter(|_| !self.engine.progress().is_cancelled()) else {
            return Ok(());
        };
        state.drop_ensembles();
        state.save(Instant::now(), Vec::new())
    }
}

impl Source for Simulation<'_> {
    fn tally(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally> {
        let tally = match &self.state {
            Some(state) => match state.contents.counts.replay(
                role,
                checkpoints,
                self.plan.ensemble(self.setup, role)?.1.bins(),
            ) {
                Some(tally) => Ok(tally),
                None => self.tally_and_save(role, checkpoints),
            },
            None => self.ensemble(role)?.advance(checkpoints),
        };
        let tally = match tally {
            Err(Error::Interrupted) => {
                self.ensemble(role)?.finished_batches().ok_or(Error::Interrupted)
            }
            tally => tally,
        };
        if role == Role::Reference {
            self.ensembles.remove(&role);
        }
        tally
    }

    fn expect(&mut self, targets: &[(Role, u64)]) -> Result<()> {
        let cost = targets
            .iter()
            .map(|&(role, step)| Ok(self.ensemble(role)?.cost_to(step)))
            .sum::<Result<f64>>()?;
        self.engine.progress().expect_more(cost);
        Ok(())
    }

    fn backend(&mut self) -> Result<BackendInfo> {
        Ok(self.ensemble(Role::Chains)?.backend())
    }
}
