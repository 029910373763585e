//! Fits a plan, perhaps one that an earlier version stored, to the model as it is today.
//!
//! A plan names its start, its statistics and its groups' starts, so a version that tries other starts
//! or watches more statistics still reads its counts rightly. A plan of format 1 names none of them.

use super::counts::Counts;
use crate::backend::{Engine, Ensemble};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::model::family::{Range, Start, Statistic};
use crate::spec::{Keys, Value};
use crate::tv::plan::rewinding::Rewinding;
use crate::tv::plan::roles::Role;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::{Plan, Reference, StartChoice};
use crate::tv::planner::worst;

/// The `format` of parts and state files.
pub const STORED_FORMAT: u32 = 2;
/// The most bins that any plan gives a statistic.
const MAX_BINS: u32 = 1 << 24;

/// How far a start's reading may move, relative to its size, with the device that rounded it.
const ROUNDING: f64 = 1e-3;

/// The refusal of a stored run that is not of today's model.
pub fn misfit() -> Error {
    let problem = "the stored run does not fit the model. Either its file has been altered, or this version has corrected how the model is read, as the changelog says; run it again";
    Error::input("plan", problem)
}

impl Plan {
    pub fn is_format_1(&self) -> bool {
        self.start.is_none()
    }

    /// The model in the coordinates that this plan's counts and states are in. `stored` are its keys.
    pub fn model(&self, model: &Model, stored: &Keys, engine: &Engine) -> Result<Model> {
        if self.is_format_1() {
            model.as_in_format_1(stored, engine)
        } else {
            model.as_learnt_for(stored, engine)
        }
    }

    /// The setup of a stored run. `groups` is how many dispersed groups its file has, if it has any.
    pub fn restore(
        &self,
        model: &Model,
        groups: Option<usize>,
        engine: &Engine,
    ) -> Result<(Setup, StartChoice)> {
        self.check_timetable()?;
        let (start, choice) = match &self.start {
            Some((value, choice)) => (worst::named(model, value).ok_or_else(misfit)?, *choice),
            None => worst::extreme(model, self.epsilon, engine)?,
        };
        let mut setup = Setup::watching(model, &start, &self.learnt)?;
        setup.statistics = self.statistics_among(&setup.statistics).ok_or_else(misfit)?;
        let is_watched = |reading| setup.statistics.iter().any(|it| it.reading == reading);
        setup.theory.known_sets.retain(|set| is_watched(set.reading));
        setup.theory.dispersed = self.groups_among(&setup.theory.dispersed, groups);

        if let Reference::Certified { error, .. } = self.reference {
            let certifier = model.family.clone().certifier().ok_or_else(misfit)?;
            let outcome = certifier.prepare(error, engine)?;
            outcome.granted().filter(|certified| certified.error <= error).ok_or_else(misfit)?;
            setup.certification = outcome.into();
        }

        let has_chains = |role| self.ensemble(&setup, role).ok().is_none_or(|(.., size)| size > 0);
        let fits = (self.reference != Reference::Exact || setup.space.is_some())
            && [Role::Chains, Role::Pairs, Role::Reference].into_iter().all(has_chains);
        if fits { Ok((setup, choice)) } else { Err(misfit()) }
    }

    /// Refuses counts whose chains, at step 0, did not read as the start does today.
    pub fn check_start(&self, setup: &Setup, counts: &Counts, engine: &Engine) -> Result<()> {
        let (job, watch, _) = self.ensemble(setup, Role::Chains)?;
        let stored = counts.replay(Role::Chains, &[0], watch.bins());
        let Some(stored) = stored.filter(|_| setup.start.state().is_some()) else { return Ok(()) };
        let today = Ensemble::new(&engine.on_cpu(), job, watch, 0..1, 0)?.advance(&[0])?;
        let both = [&stored.snapshots[0], &today.snapshots[0]];
        let is_real = setup.statistics[0].range == Range::Real;
        let [was, is] = both.map(|counts| counts.moments.mean_and_sd(is_real).0);
        let has_same_bin = |span: &std::ops::Range<usize>| {
            let [was, is] = both.map(|counts| span.clone().position(|bin| counts.count(bin) > 0));
            was.zip(is).is_some_and(|(was, is)| was.abs_diff(is) <= 1)
        };
        let has_same_mean = (was - is).abs() <= ROUNDING * is.abs().max(1.0);
        if has_same_mean && self.spans().iter().all(has_same_bin) { Ok(()) } else { Err(misfit()) }
    }

    fn check_timetable(&self) -> Result<()> {
        let is_sound = !self.axes.is_empty()
            && self.axes.iter().all(|axis| (1..=MAX_BINS).contains(&axis.bins))
            && self.checkpoints.is_sorted_by(|a, b| a < b)
            && self.stops.is_sorted_by(|a, b| a < b)
            && self.stops.iter().all(|stop| self.checkpoints.binary_search(stop).is_ok())
            && self.stops.last().is_some_and(|last| Some(last) == self.checkpoints.last())
            && self.rewinding.as_ref().is_none_or(Rewinding::is_sound)
            && self.lag != Some(0)
            && [self.epsilon, self.confidence].iter().all(|&share| share > 0.0 && share < 1.0);
        if is_sound { Ok(()) } else { Err(misfit()) }
    }

    /// The statistic of each axis: by name, or in format 1 by the kernel's reading.
    fn statistics_among(&self, offered: &[Statistic]) -> Option<Vec<Statistic>> {
        let mut unused = offered.to_vec();
        let find = |index: usize| {
            let is_wanted = |statistic: &Statistic| match self.statistics.get(index) {
                Some(name) => statistic.name == *name,
                None => statistic.reading == self.axes[index].reading,
            };
            Some(unused.remove(unused.iter().position(is_wanted)?))
        };
        (0..self.axes.len()).map(find).collect()
    }

    /// The start of each group. One that is no longer offered keeps its counts, and if it has still
    /// to be run another stands in, since no bound depends on where any group but the first began.
    fn groups_among(&self, offered: &[Start], stored: Option<usize>) -> Vec<Start> {
        let values = match stored {
            _ if !self.groups.is_empty() => self.groups.clone(),
            Some(count) => {
                let others = (1..count).map(|index| format!("dispersed start {index}").into());
                [offered[0].value.clone()].into_iter().chain(others).collect()
            }
            None => return offered.to_vec(),
        };
        let start = |(index, value): (usize, Value)| {
            let found = offered.iter().find(|start| start.value == value);
            Start { origin: found.unwrap_or(&offered[index % offered.len()]).origin.clone(), value }
        };
        values.into_iter().enumerate().map(start).collect()
    }
}
