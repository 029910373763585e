//! Makes a plan from pilot runs.
//!
//! Sizes come from the kernels' nominal costs and never from the clock, so a plan is reproducible.

use super::TvOptions;
use super::pilot::{self, Pilot, Race, Readings};
use super::plan::{Coupling, Ends, LATE, Plan, Reference, group_chains, groups_can_agree};
use super::setup::Setup;
use super::steps::{geometric, ladder};
use crate::backend::Engine;
use crate::error::Result;
use crate::estimate::{counting_margin, coupling_bound};
use crate::kernel::tally::Watch;

/// The most that a run which extends itself spends on its chains: some twenty seconds of two cores.
const WORK: f64 = 4e10;
/// What the default number of chains should cost.
const CHAINS_WORK: f64 = 1e10;
/// The least to allow for the reference and pilots of a run of fixed length.
const LEAST_WORK: f64 = 4e9;
/// The fewest chains by default, at ε = ¼.
const FEW_CHAINS: f64 = 1024.0;
/// The cost of a step with the pairs taken along, in steps of the chains alone.
const WITH_PAIRS: f64 = 1.5;
/// A bound is of use if its margin for sampling error is at most this share of ε.
const USABLE: f64 = 0.8;
/// Stands for the length of a run that the pilot saw no end to.
const ENDLESS: u64 = u64::MAX >> 4;

pub fn plan(setup: &Setup, options: &TvOptions, engine: &Engine) -> Result<Plan> {
    let planner = Planner::new(setup, options, engine)?;
    let (reference, sample) = planner.reference()?;
    let (outlook, sample) = match sample {
        Some(sample) => (planner.outlook_with_reference(reference, &sample)?, sample),
        None => planner.outlook_without_reference()?,
    };
    Ok(planner.size(reference, &outlook, &sample))
}

struct Planner<'a> {
    setup: &'a Setup,
    options: &'a TvOptions,
    engine: &'a Engine,
    pilot: Pilot<'a>,
    /// The user's checkpoints.
    fixed: Option<Vec<u64>>,
    /// Whether the chain is known to stay farther than ε from π.
    is_stuck: bool,
    /// The scale of all that the run spends.
    work: f64,
    /// The sampling error at ε = ¼, relative to that which matters here.
    precision: f64,
}

/// What the pilot expects of the run.
#[derive(Default)]
struct Outlook {
    /// About when it will end, if the pilot saw that far.
    horizon: Option<u64>,
    /// The chains with which counting should certify.
    counted_chains: Option<u64>,
    ends: Option<Ends>,
    /// Whether the pilot's pairs met.
    meets: bool,
}

/// A chain is seen to have mixed somewhat after a small sample looks as if it has.
fn horizon(race: &Race) -> Option<u64> {
    race.finish.map(|step| step + step / 2)
}

impl<'a> Planner<'a> {
    fn new(setup: &'a Setup, options: &'a TvOptions, engine: &'a Engine) -> Result<Self> {
        let TvOptions { epsilon, effort, seed, .. } = *options;
        let mut planner = Self {
            setup,
            options,
            engine,
            pilot: Pilot::new(setup, engine, seed),
            fixed: options.steps.checkpoints()?,
            is_stuck: setup.obstacle().is_some_and(|(_, floor)| floor > epsilon),
            work: WORK * effort,
            precision: 0.25 / epsilon.min(1.0 - epsilon).min(0.25),
        };
        if let Some(last) = planner.last() {
            let asked = planner.chains(last, false) as f64 * last as f64 * setup.shape.cost;
            planner.work = (2.0 * asked).max(LEAST_WORK * effort);
        } else if planner.is_stuck {
            // No length will do, so the run only has to show it.
            planner.work /= 20.0;
        }
        Ok(planner)
    }

    fn last(&self) -> Option<u64> {
        self.fixed.as_ref().and_then(|steps| steps.last().copied())
    }

    /// The steps that `work` buys for `chains`.
    fn steps_for(&self, work: f64, chains: f64) -> u64 {
        (work / (self.setup.shape.cost * chains)).clamp(1.0, 1e18) as u64
    }

    /// The user's number of chains, or a power of two that suits a run of so many steps.
    fn chains(&self, steps: u64, counting: bool) -> u64 {
        let (Setup { shape, statistics, .. }, effort) = (self.setup, self.options.effort);
        let looks = self.fixed.as_ref().map_or_else(|| geometric(steps).len(), Vec::len);
        let each =
            shape.cost * steps as f64 + (2 * looks * (statistics.len() + shape.words)) as f64;
        let most =
            if counting { 262_144.0 } else { 16_384.0 } * self.precision.powi(2) * effort.max(1.0);
        let fewest = (FEW_CHAINS * self.precision).min(65_536.0);
        let chains = (CHAINS_WORK * effort / each).min(most).clamp(fewest, 1e9);
        self.options.chains.unwrap_or(1 << (chains as u64).ilog2())
    }

    /// The kind of reference, not yet sized, and a sample of it unless it is a late run.
    fn reference(&self) -> Result<(Reference, Option<Readings>)> {
        if let Some(sample) = self.pilot.typical()? {
            let is_listed = self.setup.space.is_some();
            return Ok((
                if is_listed { Reference::Exact } else { Reference::Direct { draws: 0 } },
                Some(sample),
            ));
        }
        let Some(sandwich) = self.setup.sampling_sandwich() else {
            return Ok((Reference::LateRun, None));
        };
        let job = sandwich.job(self.pilot.key(1));
        let limit = (self.work / 8.0 / (job.cost() * pilot::CHAINS as f64)) as u64;
        let mut meeting = self.pilot.meet(vec![job], pilot::CHAINS, 0.0, limit)?.remove(0);
        let Some(step) = meeting.step else { return Ok((Reference::LateRun, None)) };
        // The share unmet falls off exponentially, so a little longer makes it far smaller than the pilot can see.
        let steps = (step as f64 * (1.3 + libm::log(self.precision) / 5.0)).ceil() as u64;
        Ok((Reference::Squeezed { draws: 0, steps }, Some(self.pilot.read(&mut meeting.ensemble)?)))
    }

    fn outlook_with_reference(&self, reference: Reference, sample: &Readings) -> Result<Outlook> {
        let (sufficient, epsilon) = (self.setup.sufficient(), self.options.epsilon);
        // Extremes are sure to meet in the end, so only other couplings need to know when to give up.
        let needs_race =
            self.fixed.is_none() && (sufficient.is_some() || self.setup.theory.sandwich.is_none());
        let raced = needs_race.then(|| self.race(Some(sample))).transpose()?;
        let settling = self.last().or(raced.as_ref().and_then(horizon));

        let counting = sufficient.map(|statistic| self.counting(statistic, sample, settling));
        let counted_chains =
            counting.filter(|&(_, margin)| margin <= USABLE * epsilon).map(|(chains, _)| chains);
        if counting.is_some_and(|(_, margin)| margin <= epsilon / 4.0) {
            return Ok(Outlook { horizon: settling, counted_chains, ..Outlook::default() });
        }
        // Pairs that meet long after counting has certified are of no use.
        let patience = if counted_chains.is_some() { 4 } else { 200 };
        let coupled = self.coupling(
            reference,
            settling.map_or(u64::MAX, |steps| steps.saturating_mul(patience)),
        )?;
        let horizon =
            match settling.filter(|_| counted_chains.is_some()).or(coupled.horizon).or(settling) {
                None if !needs_race => horizon(&self.race(Some(sample))?),
                known => known,
            };
        Ok(Outlook { horizon, counted_chains, ..coupled })
    }

    /// Also gives a sample of where the dispersed starts end up.
    fn outlook_without_reference(&self) -> Result<(Outlook, Readings)> {
        let (coupled, race) = (self.coupling(Reference::LateRun, u64::MAX)?, self.race(None)?);
        Ok((Outlook { horizon: coupled.horizon.or(horizon(&race)), ..coupled }, race.pooled))
    }

    /// Races the chain against a sample of π, or else against the dispersed starts.
    fn race(&self, target: Option<&Readings>) -> Result<Race> {
        let starts =
            self.setup.theory.dispersed.iter().take(if target.is_some() { 1 } else { usize::MAX });
        let origins: Vec<_> = starts.map(|start| start.origin.clone()).collect();
        let limit = self.last().map_or(u64::MAX, |last| last.saturating_mul(LATE));
        self.pilot.race(&origins, target, self.work / 8.0, limit)
    }

    /// The chains to use if states are counted, and about how far above the truth that bound will be.
    fn counting(&self, statistic: usize, sample: &Readings, horizon: Option<u64>) -> (u64, f64) {
        let watch = Watch { axes: vec![self.pilot.axes(sample)[statistic]], with_moments: false };
        let law = self.setup.exact_law(&watch, self.engine).unwrap_or_default();
        let margin = |chains| counting_margin(&law, chains, 2e-4 * (1.0 - self.options.confidence));
        let chains = self.chains(horizon.unwrap_or(ENDLESS), true);
        // Where counting is nearly good enough, a certificate is worth a few times the chains.
        let most = if self.options.chains.is_some() { chains } else { 4 * chains };
        let enough = [(USABLE / 2.0, chains), (USABLE / 2.0, most.min(2 * chains)), (USABLE, most)]
            .into_iter()
            .find(|&(share, chains)| margin(chains) <= share * self.options.epsilon);
        let chains = enough.map_or(chains, |(_, chains)| chains);
        (chains, margin(chains))
    }

    /// Tries each coupling for up to `patience` steps, and keeps the best if it is worth running.
    fn coupling(&self, reference: Reference, patience: u64) -> Result<Outlook> {
        let partners =
            self.setup.theory.pairings.iter().filter(|_| reference != Reference::LateRun);
        let all = [Ends::Extremes].into_iter().chain(partners.copied().map(Ends::Partner));
        let job = |(index, ends): (usize, Ends)| {
            Some((ends, ends.job(self.setup, reference, self.pilot.key(2 + index))?))
        };
        let (offered, jobs): (Vec<_>, Vec<_>) = all.enumerate().filter_map(job).unzip();
        let pairs = self.setup.shape.width.max(64);
        let affordable = self.steps_for(self.work / 4.0, (2 * pairs * jobs.len().max(2)) as f64);
        let limit = affordable.min(self.last().unwrap_or(patience));
        let meetings = self.pilot.meet(jobs, pairs as u64, 0.75 * self.options.epsilon, limit)?;

        // The extremes bound every start and need no reference, so they win unless clearly slower.
        let scored = offered
            .iter()
            .zip(&meetings)
            .map(|(&ends, it)| (ends, it.unmet * if ends == Ends::Extremes { 0.6 } else { 1.0 }));
        let step = meetings.iter().find_map(|meeting| meeting.step);
        // A run of fixed length shows the bound whenever it may be under 1.
        let is_worthwhile = |&(_, unmet): &(Ends, f64)| {
            step.is_some() || self.last().is_some_and(|last| last > limit || unmet < 1.0)
        };
        let ends =
            scored.min_by(|a, b| a.1.total_cmp(&b.1)).filter(is_worthwhile).map(|best| best.0);
        Ok(Outlook {
            horizon: self.last().or(step),
            counted_chains: None,
            ends,
            meets: step.is_some(),
        })
    }

    fn size(&self, mut reference: Reference, outlook: &Outlook, sample: &Readings) -> Plan {
        let TvOptions { seed, epsilon, confidence, .. } = *self.options;
        // Each step of the chains also takes the pairs along, or the groups and their late runs.
        let group_steps = if reference == Reference::LateRun { LATE as f64 } else { 1.0 };
        let with_groups = 1.0 + group_steps * self.setup.theory.dispersed.len() as f64 / 2.0;
        let overhead = if outlook.counted_chains.is_some() || outlook.meets {
            WITH_PAIRS
        } else {
            with_groups
        };
        let steps =
            outlook.horizon.map_or(ENDLESS, |steps| (steps as f64 * overhead / WITH_PAIRS) as u64);
        let chains = outlook.counted_chains.unwrap_or_else(|| self.chains(steps, false));
        let pairs = (chains / 4).max(chains.min(512));
        match &mut reference {
            Reference::Direct { draws } => *draws = (2 * chains).max(1024),
            Reference::Squeezed { draws, steps } => {
                let cost = self
                    .setup
                    .sampling_sandwich()
                    .map_or(1.0, |sandwich| sandwich.kernel.shape().cost);
                *draws = ((self.work / 16.0 / (2.0 * cost * *steps as f64)) as u64)
                    .clamp(512, (4 * chains).max(1024));
            }
            Reference::Exact | Reference::LateRun => {}
        }
        let pairs_suffice = outlook.meets
            && coupling_bound(0, pairs, 0.2 * (1.0 - confidence), 1000) <= USABLE * epsilon;
        let certifies = (outlook.counted_chains.is_some() || pairs_suffice) && !self.is_stuck;
        let is_hopeful =
            certifies || groups_can_agree([group_chains(chains); 2], epsilon, confidence);
        let (checkpoints, stops) = self.timetable(outlook.horizon, chains, overhead, is_hopeful);
        let (axes, coupling) =
            (self.pilot.axes(sample), outlook.ends.map(|ends| Coupling { ends, pairs }));
        Plan {
            seed,
            epsilon,
            confidence,
            chains,
            checkpoints,
            stops,
            extends: self.fixed.is_none(),
            axes,
            reference,
            coupling,
            certifies,
        }
    }

    /// The checkpoints and the stops. `is_hopeful` is whether these chains could ever reach a verdict.
    fn timetable(
        &self,
        horizon: Option<u64>,
        chains: u64,
        overhead: f64,
        is_hopeful: bool,
    ) -> (Vec<u64>, Vec<u64>) {
        if let Some((checkpoints, last)) = self.fixed.clone().zip(self.last()) {
            return (checkpoints, vec![last]);
        }
        let affordable = self.steps_for(self.work, (chains as f64).max(FEW_CHAINS) * overhead);
        let needed =
            horizon.map(|steps| (steps as f64 * (2.0 + libm::log(self.precision))) as u64 + 8);
        // Far beyond the pilot's answer, more checkpoints would only take shares of α.
        let last = needed.map_or(affordable, |needed| {
            affordable.clamp(needed, needed.saturating_mul(if is_hopeful { 50 } else { 1 }))
        });
        let checkpoints = geometric(last);
        // Chains that do not stay in memory start again at each stop, so they stop seldom.
        let (first, ratio) = match horizon {
            Some(steps) if self.setup.is_resident(chains) => (steps, 1.12),
            Some(steps) => (steps + steps / 3, 2.0),
            None => (last / 8, 2.0),
        };
        let on_grid =
            |step| checkpoints[checkpoints.partition_point(|&checkpoint| checkpoint < step)];
        let mut stops: Vec<_> = ladder(first.max(4), ratio, last).map(on_grid).collect();
        stops.dedup();
        (checkpoints, stops)
    }
}
