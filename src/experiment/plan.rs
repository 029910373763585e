//! Everything that is fixed before measuring: checkpoints, bins, methods and sizes.
//!
//! Sizes come from the kernels' nominal costs and never from the clock, so a plan is reproducible.

use serde::{Deserialize, Serialize};

use super::TvOptions;
use super::pilot::{self, Pilot, Readings};
use super::setup::Setup;
use super::steps::{geometric, ladder};
use crate::backend::{Engine, Job, Origin, RESIDENT_BYTES};
use crate::error::Result;
use crate::estimate::{Shares, Uses, counting_margin, coupling_bound, disagreement_margin};
use crate::kernel::Pairing;
use crate::kernel::random::Key;
use crate::kernel::tally::{Axis, Watch};
use crate::model::family::Range;

/// The most that a run which extends itself spends on its chains: some twenty seconds of two cores.
const WORK: f64 = 4e10;
/// What the default number of chains should cost.
const CHAINS_WORK: f64 = 1e10;
/// The least to allow for the reference and pilots of a run of fixed length.
const LEAST_WORK: f64 = 4e9;
/// The fewest chains by default, at ε = ¼.
const FEW_CHAINS: f64 = 1024.0;
/// A late run is this many times as long as the run that it is a reference for.
pub const LATE: u64 = 4;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub seed: u64,
    pub epsilon: f64,
    pub confidence: f64,
    pub chains: u64,
    pub checkpoints: Vec<u64>,
    /// The checkpoints at which the run may end. The last is the last checkpoint.
    pub stops: Vec<u64>,
    /// Whether the length was left to the run.
    pub extends: bool,
    pub axes: Vec<Axis>,
    pub reference: Reference,
    pub coupling: Option<Coupling>,
    /// Whether the upper bound can be expected to come down to ε.
    pub certifies: bool,
}

/// Where the statistics' law under π comes from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Reference {
    Exact,
    Direct {
        draws: u64,
    },
    /// The top copies of a sandwich after so many steps.
    Squeezed {
        draws: u64,
        steps: u64,
    },
    LateRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coupling {
    /// How the chain is tied to a stationary partner; `None` for a pair of extremes.
    pub partner: Option<Pairing>,
    pub pairs: u64,
}

impl Coupling {
    pub fn job(&self, setup: &Setup, reference: Reference, key: Key) -> Option<Job> {
        let Some(pairing) = self.partner else {
            return Some(setup.theory.sandwich.as_ref()?.job(key));
        };
        let partner = match reference {
            Reference::Squeezed { steps, .. } => setup.sampling_sandwich()?.after(steps),
            _ => setup.stationary()?,
        };
        Some(Job {
            kernel: setup.kernel.clone(),
            pairing,
            origins: vec![setup.start.origin.clone(), partner],
            key,
        })
    }
}

impl Plan {
    pub fn new(setup: &Setup, options: &TvOptions, engine: &Engine) -> Result<Self> {
        Planner::new(setup, options, engine)?.plan()
    }

    pub fn watch(&self, setup: &Setup) -> Watch {
        // A histogram with a bin for each value holds its own moments.
        Watch {
            axes: self.axes.clone(),
            with_moments: matches!(setup.statistics[0].range, Range::Integer | Range::Real),
        }
    }

    /// Chains from each dispersed start.
    pub fn group_chains(&self) -> u64 {
        group_chains(self.chains)
    }

    pub fn shares(&self, setup: &Setup) -> Shares {
        let uses = Uses {
            checkpoints: self.checkpoints.len(),
            references: if self.reference == Reference::LateRun { self.stops.len() } else { 1 },
            caps: if self.reference == Reference::Exact { 0 } else { setup.theory.caps.len() },
            counting: setup.sufficient().is_some(),
            coupling: self.coupling.is_some(),
        };
        Shares::new(1.0 - self.confidence, uses)
    }
}

/// Half of the chains, until there are so many that a smaller share says enough.
fn group_chains(chains: u64) -> u64 {
    chains.div_ceil(2).min((chains / 16).max(4096))
}

struct Planner<'a> {
    setup: &'a Setup,
    options: &'a TvOptions,
    engine: &'a Engine,
    pilot: Pilot<'a>,
    /// The user's checkpoints.
    fixed: Option<Vec<u64>>,
    obstacle_floor: f64,
    /// The scale of all that the run spends.
    work: f64,
    /// The sampling error that matters, relative to that at ε = ¼.
    precision: f64,
}

impl<'a> Planner<'a> {
    fn new(setup: &'a Setup, options: &'a TvOptions, engine: &'a Engine) -> Result<Self> {
        let fixed = options.steps.checkpoints()?;
        let obstacle_floor = setup.obstacle().map_or(0.0, |obstacle| obstacle.1);
        let (pilot, precision) = (
            Pilot::new(setup, engine, options.seed),
            0.25 / options.epsilon.min(1.0 - options.epsilon).min(0.25),
        );
        let mut planner = Self {
            setup,
            options,
            engine,
            pilot,
            fixed,
            obstacle_floor,
            work: WORK * options.effort,
            precision,
        };
        if let Some(last) = planner.last() {
            let asked = planner.chains(last, false) as f64 * last as f64 * setup.shape.cost;
            planner.work = (2.0 * asked).max(LEAST_WORK * options.effort);
        } else if obstacle_floor > options.epsilon {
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

    /// The user's number of chains, or a power of two that suits a run of `horizon` steps.
    fn chains(&self, horizon: u64, counting: bool) -> u64 {
        let shape = self.setup.shape;
        let looks = self.fixed.as_ref().map_or_else(|| geometric(horizon).len(), Vec::len);
        let each = shape.cost * horizon as f64
            + looks as f64 * (2 * (self.setup.statistics.len() + shape.words)) as f64;
        let most = if counting { 262_144.0 } else { 16_384.0 }
            * self.precision.powi(2)
            * self.options.effort.max(1.0);
        let chains = (CHAINS_WORK * self.options.effort / each)
            .min(most)
            .min(1e9)
            .max((FEW_CHAINS * self.precision).min(65_536.0));
        self.options.chains.unwrap_or(1 << (chains as u64).ilog2())
    }

    fn plan(self) -> Result<Plan> {
        let (setup, epsilon, alpha) =
            (self.setup, self.options.epsilon, 1.0 - self.options.confidence);
        let (squeezing_steps, mut sample) = self.sample_target()?;
        let has_reference = sample.is_some();
        let mut reference = match squeezing_steps {
            _ if setup.space.is_some() => Reference::Exact,
            Some(steps) => Reference::Squeezed { draws: 0, steps },
            None if has_reference => Reference::Direct { draws: 0 },
            None => Reference::LateRun,
        };

        let (mut horizon, mut raced) = (self.last(), false);
        let mut counting = None;
        if let Some((statistic, target)) = setup.sufficient().zip(sample.as_ref()) {
            if horizon.is_none() {
                (horizon, raced) =
                    (self.race(Some(target))?.finish.map(|step| step + step / 2), true);
            }
            counting = Some(self.counting(statistic, target, horizon));
        }
        let counts_well = counting.is_some_and(|(_, margin)| margin <= epsilon / 4.0);
        let counts = counting.is_some_and(|(_, margin)| margin <= 0.8 * epsilon);
        // Pairs that meet long after counting has certified are of no use.
        let patience = horizon.filter(|_| counts).map_or(u64::MAX, |steps| steps.saturating_mul(4));
        let (partner, meeting) =
            if counts_well { (None, None) } else { self.choose_coupling(reference, patience)? };
        if !counts || horizon.is_none() {
            horizon = self.last().or(meeting).or(horizon);
        }
        if (horizon.is_none() && !raced) || sample.is_none() {
            let race = self.race(sample.as_ref())?;
            horizon = horizon.or(race.finish.map(|step| step + step / 2));
            sample.get_or_insert(race.pooled);
        }

        let will_certify = counts || meeting.is_some();
        // Each step of the chains also takes the pairs along, or the groups and their late runs.
        let group_steps = if has_reference { 1.0 } else { LATE as f64 };
        let overhead = if will_certify {
            1.5
        } else {
            1.0 + group_steps * setup.theory.dispersed.len() as f64 / 2.0
        };
        let chains = match counting.filter(|_| counts) {
            Some((chains, _)) => chains,
            None => self.chains(
                horizon.map_or(u64::MAX >> 4, |steps| (steps as f64 * overhead / 1.5) as u64),
                false,
            ),
        };
        let coupling =
            partner.map(|partner| Coupling { partner, pairs: (chains / 4).max(chains.min(512)) });
        let meets = coupling.is_some_and(|it| {
            meeting.is_some() && coupling_bound(0, it.pairs, 0.2 * alpha, 1000) <= 0.8 * epsilon
        });
        let certifies = (counts || meets) && self.obstacle_floor <= epsilon;
        match &mut reference {
            Reference::Direct { draws } => *draws = (2 * chains).max(1024),
            Reference::Squeezed { draws, steps } => {
                let each = setup
                    .sampling_sandwich()
                    .map_or(1.0, |sandwich| 2.0 * sandwich.kernel.shape().cost)
                    * *steps as f64;
                *draws = ((self.work / 8.0 / each) as u64).clamp(512, (4 * chains).max(1024));
            }
            Reference::Exact | Reference::LateRun => {}
        }

        let can_agree =
            disagreement_margin(group_chains(chains), group_chains(chains), alpha) <= 0.7 * epsilon;
        let (checkpoints, stops) =
            self.timetable(horizon, chains, overhead, certifies || can_agree);
        let axes = sample.map(|sample| self.pilot.axes(&sample)).unwrap_or_default();
        let TvOptions { seed, confidence, .. } = *self.options;
        Ok(Plan {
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
        })
    }

    /// A sample of π if one can be had, and the steps of the sandwich if that is where it came from.
    fn sample_target(&self) -> Result<(Option<u64>, Option<Readings>)> {
        let typical = self.pilot.typical()?;
        let Some(sandwich) = self.setup.sampling_sandwich().filter(|_| typical.is_none()) else {
            return Ok((None, typical));
        };
        let job = sandwich.job(self.pilot.key(1));
        let limit = (self.work / 8.0 / (job.cost() * pilot::CHAINS as f64)) as u64;
        let mut meeting = self.pilot.meet(vec![job], pilot::CHAINS, 0.0, limit)?.remove(0);
        let Some(step) = meeting.step else { return Ok((None, None)) };
        // The share unmet falls off exponentially, so a little longer makes it far smaller than the pilot can see.
        let steps = (step as f64 * (1.3 + libm::log(self.precision) / 5.0)).ceil() as u64;
        Ok((Some(steps), Some(self.pilot.read(&mut meeting.ensemble)?)))
    }

    /// Races the chain against a sample of π, or else against the dispersed starts.
    fn race(&self, target: Option<&Readings>) -> Result<pilot::Race> {
        let starts = &self.setup.theory.dispersed
            [..if target.is_some() { 1 } else { self.setup.theory.dispersed.len() }];
        let origins: Vec<_> = starts.iter().map(|start| start.origin.clone()).collect();
        self.pilot.race(
            &origins,
            target,
            self.work / 8.0,
            self.last().map_or(u64::MAX, |last| last.saturating_mul(LATE)),
        )
    }

    /// The chains to use if states are counted, and about how far above the truth that bound will be.
    fn counting(&self, statistic: usize, target: &Readings, horizon: Option<u64>) -> (u64, f64) {
        let watch = Watch { axes: vec![self.pilot.axes(target)[statistic]], with_moments: false };
        let law = self.setup.exact_law(&watch, self.engine).unwrap_or_default();
        let margin = |chains| counting_margin(&law, chains, 2e-4 * (1.0 - self.options.confidence));
        let chains = self.chains(horizon.unwrap_or(u64::MAX >> 4), true);
        // Where counting is nearly good enough, a certificate is worth a few times the chains.
        let most = if self.options.chains.is_some() { chains } else { 4 * chains };
        let enough = [(0.4, chains), (0.4, most.min(2 * chains)), (0.8, most)]
            .into_iter()
            .find(|&(share, chains)| margin(chains) <= share * self.options.epsilon);
        let chains = enough.map_or(chains, |(_, chains)| chains);
        (chains, margin(chains))
    }

    /// The coupling to use, if any, and the step at which the pilot's pairs had mostly met.
    fn choose_coupling(
        &self,
        reference: Reference,
        patience: u64,
    ) -> Result<(Option<Option<Pairing>>, Option<u64>)> {
        let theory = &self.setup.theory;
        let partners =
            theory.pairings.iter().filter(|_| reference != Reference::LateRun).copied().map(Some);
        let offered =
            [None].into_iter().chain(partners).enumerate().filter_map(|(index, partner)| {
                Some((
                    partner,
                    Coupling { partner, pairs: 0 }.job(
                        self.setup,
                        reference,
                        self.pilot.key(2 + index),
                    )?,
                ))
            });
        let (partners, jobs): (Vec<_>, Vec<_>) = offered.unzip();
        let pairs = (self.setup.shape.width as u64).max(64);
        let affordable =
            self.steps_for(self.work / 4.0, (2 * pairs as usize * jobs.len().max(2)) as f64);
        let limit = affordable.min(self.last().unwrap_or(patience));
        let meetings = self.pilot.meet(jobs, pairs, 0.75 * self.options.epsilon, limit)?;
        // The extremes bound every start and need no reference, so they win unless clearly slower.
        let score = |index: usize| {
            meetings[index].unmet * if partners[index].is_none() { 0.6 } else { 1.0 }
        };
        let Some(best) = (0..meetings.len()).min_by(|&a, &b| score(a).total_cmp(&score(b))) else {
            return Ok((None, None));
        };
        let step = meetings.iter().find_map(|meeting| meeting.step);
        let worthwhile = step.is_some()
            || self.last().is_some_and(|last| {
                last > limit || meetings[best].unmet < 1.0 || partners[best].is_none()
            });
        Ok((worthwhile.then_some(partners[best]), step))
    }

    /// The checkpoints and the stops. `hopeful` is whether these chains could ever reach a verdict.
    fn timetable(
        &self,
        horizon: Option<u64>,
        chains: u64,
        overhead: f64,
        hopeful: bool,
    ) -> (Vec<u64>, Vec<u64>) {
        if let Some((checkpoints, last)) = self.fixed.clone().zip(self.last()) {
            return (checkpoints, vec![last]);
        }
        let affordable = self.steps_for(self.work, (chains as f64).max(FEW_CHAINS) * overhead);
        let needed =
            horizon.map(|steps| (steps as f64 * (2.0 + libm::log(self.precision))) as u64 + 8);
        // Beyond a hundred times the pilot's answer, more steps would only hide what is wrong.
        let last = needed.map_or(affordable, |needed| {
            if hopeful { affordable.clamp(needed, needed.saturating_mul(50)) } else { needed }
        });
        let checkpoints = geometric(last);
        // Chains that do not stay in memory start again at each stop, so they stop seldom.
        let (first, ratio) = match horizon {
            Some(steps)
                if chains.saturating_mul(self.setup.shape.bytes as u64)
                    <= RESIDENT_BYTES as u64 =>
            {
                (steps, 1.12)
            }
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
