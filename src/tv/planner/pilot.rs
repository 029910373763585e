//! Small runs, on streams of their own, from which the plan is made. No bound depends on them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::backend::{Engine, Ensemble, Job, Origin, Pool};
use crate::error::Result;
use crate::kernel::purpose::Branch;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::{Axis, Edges, Watch};
use crate::model::family::{Range, Statistic};
use crate::tv::plan::price::Price;
use crate::tv::plan::setup::Setup;
use crate::tv::plan::steps::ladder;

/// Chains from each start of a race, and draws in a sample of π, unless states are very large or steps very dear.
const CHAINS: u64 = 256;
/// They are fewer if one step and one look at them would cost more than this.
const LEAST_WORK: f64 = 5e8;
/// A start's chains have settled if they end a race as they were at this fraction, 1/8, of its steps.
const SETTLED_FOR: u64 = 8;
/// Settled starts at this distance take at least some ten times the race's steps to agree.
const WHOLLY_APART: f64 = 0.9;

pub struct Pilot<'a> {
    pub setup: &'a Setup,
    engine: &'a Engine,
    key: StreamKey,
    /// [`CHAINS`], or as many as stay in memory.
    pub chains: u64,
    /// The work done so far.
    spent: AtomicU64,
}

/// What was read from some chains.
#[derive(Clone)]
pub struct Readings {
    /// For each statistic, its values in increasing order.
    sorted: Vec<Vec<f64>>,
    /// The states themselves, if they are points from which statistics can be learnt.
    pub states: Vec<u32>,
}

pub struct Race {
    /// For each start, the step from which its chains looked like the target. Without a target,
    /// that is the pooled chains at the end.
    pub arrivals: Vec<Option<u64>>,
    /// The step at which all starts agreed.
    pub finish: Option<u64>,
    /// Whether the first start and another have come to rest in places that chains hardly ever cross between.
    pub is_settled_apart: bool,
    /// Each start's chains at the end.
    pub ends: Vec<Readings>,
    /// All of them together.
    pub pooled: Readings,
    /// The first start's [`Readings::states`] at each step that was looked at.
    pub trail: Vec<Vec<u32>>,
}

/// Chains that squeeze π between two extremes, once all have met.
pub struct Squeeze {
    pub step: u64,
    pub sample: Readings,
}

/// How some pairs fared.
pub struct Meeting {
    /// The step at which few enough were left unmet.
    pub step: Option<u64>,
    /// The share unmet at the end.
    pub unmet: f64,
    pub ensemble: Ensemble,
}

impl<'a> Pilot<'a> {
    pub fn new(setup: &'a Setup, engine: &'a Engine, seed: u64) -> Self {
        let chains = setup.price().lean(CHAINS, LEAST_WORK);
        let key = StreamKey::new(seed).child(Branch::Pilot);
        Self { setup, engine, key, chains, spent: AtomicU64::new(0) }
    }

    pub fn key(&self, branch: Branch) -> StreamKey {
        self.key.child(branch)
    }

    /// The work done so far.
    pub fn spent(&self) -> f64 {
        self.spent.load(Relaxed) as f64
    }

    /// The work of reading one chain, which takes its state out and loads it again.
    fn reading_cost(&self) -> f64 {
        let price = self.setup.price();
        price.begin + price.look
    }

    pub fn read(&self, ensemble: &mut Ensemble) -> Result<Readings> {
        let Setup { statistics, kernel, model, .. } = self.setup;
        let wanted: Vec<_> = statistics.iter().map(|statistic| statistic.reading).collect();
        let states = ensemble.states()?;
        let readings = self.engine.readings(kernel, &states, &wanted)?;
        self.spent.fetch_add((self.reading_cost() * self.chains as f64) as u64, Relaxed);
        let values = |(readings, statistic): (Vec<u32>, &Statistic)| {
            readings.into_iter().map(|word| statistic.unscaled(word)).collect()
        };
        Ok(Readings {
            sorted: sorted(readings.into_iter().zip(statistics).map(values).collect()),
            states: if model.family.has_coordinates() { states } else { Vec::new() },
        })
    }

    fn group(&self, origin: &Origin, branch: Branch) -> Result<Ensemble> {
        let job = self.setup.job(origin, self.key(branch));
        Ensemble::new(self.engine, job, Watch::default(), 0..self.chains, 0)
    }

    /// A sample of π, where that takes no running of the model's chains.
    pub fn typical(&self) -> Result<Option<Readings>> {
        let certified = self.setup.pool(self.key(Branch::PilotSample)).map(Pool::origin);
        let Some(origin) = certified.or_else(|| self.setup.typical()) else { return Ok(None) };
        self.read(&mut self.group(&origin, Branch::PilotSample)?).map(Some)
    }

    /// A sample of π from the model's sandwich, if it has one whose pairs all meet within `work`.
    pub fn squeeze(&self, work: f64) -> Result<Option<Squeeze>> {
        let Some(sandwich) = self.setup.sampling_sandwich() else { return Ok(None) };
        let job = sandwich.job(self.key(Branch::PilotSandwich));
        let limit = (work / (job.cost() * CHAINS as f64)) as u64;
        let mut meeting = self.meet(vec![job], self.chains, 0.0, limit, work)?.remove(0);
        let squeeze = |step| Ok(Squeeze { step, sample: self.read(&mut meeting.ensemble)? });
        meeting.step.map(squeeze).transpose()
    }

    /// The work beyond which a squeeze makes dearer draws than the model's certifier would.
    pub fn work_worth_squeezing(&self) -> f64 {
        let certifier = self.setup.model.family.clone().certifier();
        certifier.map_or(f64::INFINITY, |it| it.rough_cost() * CHAINS as f64)
    }

    /// Races the chain against a sample of π, or else against the dispersed starts.
    pub fn race_dispersed(&self, target: Option<&Readings>, work: f64, limit: u64) -> Result<Race> {
        let wanted = if target.is_some() { 1 } else { usize::MAX };
        let starts = self.setup.theory.dispersed.iter().take(wanted);
        let origins: Vec<_> = starts.map(|start| start.origin.clone()).collect();
        self.race(&origins, target, work, limit)
    }

    /// Runs chains from each origin until they all look like the target, or each other, or `work` is
    /// spent on their steps. Reading them may take as much again.
    pub fn race(
        &self,
        origins: &[Origin],
        target: Option<&Readings>,
        work: f64,
        limit: u64,
    ) -> Result<Race> {
        let price = self.setup.price();
        let work_each = work / (price.padded(self.chains) * origins.len() as f64);
        let limit = limit.min((work_each / price.step) as u64);
        let looks = work_each / self.reading_cost();
        // Kolmogorov's statistic stays under this for all comparisons, more often than not, if the laws are equal.
        let comparisons = (origins.len() * self.setup.statistics.len()) as f64;
        let near = 0.05 + (libm::log(6.0 * comparisons) / self.chains as f64).sqrt();
        let mut groups = origins
            .iter()
            .enumerate()
            .map(|(index, origin)| self.group(origin, Branch::PilotRace(index)))
            .collect::<Result<Vec<_>>>()?;
        let (mut history, mut finish) = (Vec::<(u64, Vec<Readings>)>::new(), None);
        for step in rungs(1.3, limit, looks, price.is_resident(self.chains)) {
            let now = groups
                .par_iter_mut()
                .map(|group| group.advance(&[step]).and_then(|_| self.read(group)))
                .collect::<Result<Vec<_>>>()?;
            let agree = (target.is_some() || now.len() > 1)
                && now.iter().all(|readings| readings.distance(target.unwrap_or(&now[0])) <= near);
            history.push((step, now));
            if agree {
                finish = Some(step);
                break;
            }
        }
        let steps: Vec<_> = history.iter().map(|&(step, _)| step).collect();
        let cost = origins.len() as f64 * price.run(self.chains, &steps, 0);
        self.spent.fetch_add(cost as u64, Relaxed);

        let ends = history.last().map(|(_, last)| last.clone()).unwrap_or_default();
        let pooled = Readings::pool(&ends);
        let arrival = |index: usize| {
            let arrived = history
                .iter()
                .rev()
                .take_while(|(_, all)| all[index].distance(target.unwrap_or(&pooled)) <= near);
            arrived.last().map(|&(step, _)| step)
        };
        let arrivals = (0..origins.len()).map(arrival).collect();
        let long_ago = steps.last().map_or(0, |last| last / SETTLED_FOR);
        let earlier = history.iter().rfind(|&&(step, _)| step <= long_ago);
        let has_settled = |index: usize| {
            earlier.is_some_and(|(_, all)| all[index].distance(&ends[index]) <= near)
        };
        let is_apart = |index: usize| ends[index].distance(&ends[0]) >= WHOLLY_APART;
        let is_settled_apart =
            has_settled(0) && (1..ends.len()).any(|index| has_settled(index) && is_apart(index));
        let trail = history.into_iter().map(|(_, mut all)| all.swap_remove(0).states).collect();
        Ok(Race { arrivals, finish, is_settled_apart, ends, pooled, trail })
    }

    /// Runs each job's pairs side by side until one job has at most `share` unmet, or to step `limit`.
    /// Counting them takes at most `work`.
    pub fn meet(
        &self,
        jobs: Vec<Job>,
        pairs: u64,
        share: f64,
        limit: u64,
        work: f64,
    ) -> Result<Vec<Meeting>> {
        let prices: Vec<_> = jobs.iter().map(|job| Price::of(job, self.setup)).collect();
        let Some(price) = prices.first() else { return Ok(Vec::new()) };
        let watch = Watch { axes: vec![Axis::UNMET], with_moments: false };
        let begin = |job| {
            Ok(Meeting {
                step: None,
                unmet: 1.0,
                ensemble: Ensemble::new(self.engine, job, watch.clone(), 0..pairs, 0)?,
            })
        };
        let mut meetings = jobs.into_iter().map(begin).collect::<Result<Vec<_>>>()?;
        let looks = work / (price.look * price.padded(pairs) * prices.len() as f64);
        let mut steps = Vec::new();
        for step in rungs(1.12, limit, looks, price.is_resident(pairs)) {
            meetings.par_iter_mut().try_for_each(|meeting| {
                meeting.unmet =
                    meeting.ensemble.advance(&[step])?.snapshots[0].count(1) as f64 / pairs as f64;
                meeting.step = (meeting.unmet <= share).then_some(step);
                Ok::<_, crate::error::Error>(())
            })?;
            steps.push(step);
            if meetings.iter().any(|meeting| meeting.step.is_some()) {
                break;
            }
        }
        let cost: f64 = prices.iter().map(|price| price.run(pairs, &steps, steps.len())).sum();
        self.spent.fetch_add(cost as u64, Relaxed);
        Ok(meetings)
    }

    /// Bins for each statistic that cover a sample of where the chains end up.
    pub fn axes(&self, sample: &Readings) -> Vec<Axis> {
        self.setup
            .statistics
            .iter()
            .zip(&sample.sorted)
            .map(|(statistic, values)| fit(statistic, values))
            .collect()
    }
}

/// The steps at which a pilot looks: growing by `ratio` up to `limit`, less the earliest if only so
/// many `looks` can be paid for. Chains that do not stay in memory would begin again for each look,
/// so they have one.
fn rungs(ratio: f64, limit: u64, looks: f64, is_resident: bool) -> Vec<u64> {
    let mut all: Vec<_> = ladder(1, ratio, limit).collect();
    let kept = if is_resident { (looks as usize).max(1) } else { 1 };
    all.split_off(all.len().saturating_sub(kept))
}

fn fit(statistic: &Statistic, sorted: &[f64]) -> Axis {
    let Statistic { reading, bins, .. } = *statistic;
    // The outermost values are left out, or one stray could make every bin wide.
    let (least, most) = (sorted[sorted.len() / 100], sorted[sorted.len() - 1 - sorted.len() / 100]);
    let margin = (most - least) / 3.0;
    match statistic.range {
        Range::Cells(cells) | Range::Sufficient(cells) => Axis::cells(reading, cells),
        Range::Integer => {
            let (low, high) = ((least - margin - 2.0) as i64, (most + margin + 2.0) as i64);
            let shift = ((high - low) as u64 / u64::from(bins) + 1).next_power_of_two().ilog2();
            Axis {
                reading,
                bins: ((high - low) >> shift) as u32 + 1,
                edges: Edges::Integer { low: low as i32, shift },
            }
        }
        Range::Real => {
            let margin = margin.max(1e-4 * least.abs()).max(1e-20);
            let per_unit = f64::from(bins) / (most - least + 2.0 * margin);
            Axis {
                reading,
                bins,
                edges: Edges::Real { low: (least - margin) as f32, per_unit: per_unit as f32 },
            }
        }
    }
}

impl Readings {
    fn pool(groups: &[Self]) -> Self {
        let statistics = groups.first().map_or(0, |first| first.sorted.len());
        let values =
            |index: usize| groups.iter().flat_map(|group| &group.sorted[index]).copied().collect();
        Self { sorted: sorted((0..statistics).map(values).collect()), states: Vec::new() }
    }

    /// The share of the chains in one cell of a statistic.
    pub fn share(&self, statistic: usize, cell: usize) -> f64 {
        let values = &self.sorted[statistic];
        values.iter().filter(|&&value| value == cell as f64).count() as f64 / values.len() as f64
    }

    /// Kolmogorov's distance, for the statistic where it is largest.
    pub fn distance(&self, other: &Self) -> f64 {
        let pairs = self.sorted.iter().zip(&other.sorted);
        pairs.map(|(ours, theirs)| kolmogorov(ours, theirs)).fold(0.0, f64::max)
    }
}

fn sorted(mut values: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    values.iter_mut().for_each(|values| values.sort_unstable_by(f64::total_cmp));
    values
}

/// Kolmogorov's distance between two sorted samples, as some 32 quantiles of each show it.
pub fn kolmogorov(ours: &[f64], theirs: &[f64]) -> f64 {
    let share = |values: &[f64], limit: f64| {
        values.partition_point(|&value| value <= limit) as f64 / values.len() as f64
    };
    let limits =
        [ours, theirs].into_iter().flat_map(|values| values.iter().step_by(values.len() / 32 + 1));
    limits.map(|&limit| (share(ours, limit) - share(theirs, limit)).abs()).fold(0.0, f64::max)
}
