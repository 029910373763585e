//! Small runs, on streams of their own, from which the plan is made. No bound depends on them.

use rayon::prelude::*;

use super::setup::{Setup, usage};
use super::steps::ladder;
use crate::backend::{Engine, Ensemble, Job, Origin};
use crate::error::Result;
use crate::kernel::random::Key;
use crate::kernel::tally::{Axis, Edges, Watch};
use crate::model::family::{Range, Statistic};

/// Chains from each start of a race, and draws in a sample of π.
pub const CHAINS: u64 = 256;

pub struct Pilot<'a> {
    pub setup: &'a Setup,
    engine: &'a Engine,
    key: Key,
}

/// For each statistic, its readings in some chains, sorted.
#[derive(Clone)]
pub struct Readings(Vec<Vec<f64>>);

pub struct Race {
    /// For each start, the step from which its chains looked like the target. Without a target,
    /// that is the pooled chains at the end.
    pub arrivals: Vec<Option<u64>>,
    /// The step at which all starts agreed.
    pub finish: Option<u64>,
    /// All the chains at the end.
    pub pooled: Readings,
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
        Self { setup, engine, key: Key { seed, purpose: 0 }.child(usage::PILOT) }
    }

    pub fn key(&self, usage: usize) -> Key {
        self.key.child(usage as u32 + 1)
    }

    pub fn read(&self, ensemble: &mut Ensemble) -> Result<Readings> {
        let wanted: Vec<_> =
            self.setup.statistics.iter().map(|statistic| statistic.reading).collect();
        let readings = self.engine.cpu.readings(&self.setup.kernel, &ensemble.states()?, &wanted);
        let values = |(readings, statistic): (Vec<u32>, &Statistic)| {
            readings.into_iter().map(|word| statistic.unscaled(word)).collect()
        };
        Ok(Readings::sorted(readings.into_iter().zip(&self.setup.statistics).map(values).collect()))
    }

    fn group(&self, origin: &Origin, usage: usize) -> Result<Ensemble> {
        Ensemble::new(
            self.engine,
            self.setup.job(origin, self.key(usage)),
            Watch::default(),
            0..CHAINS,
            0,
        )
    }

    /// A sample of π, where that takes no running.
    pub fn typical(&self) -> Result<Option<Readings>> {
        self.setup.typical().map(|origin| self.read(&mut self.group(&origin, 0)?)).transpose()
    }

    /// Runs chains from each origin until they all look like the target, or each other, or `work` is spent.
    pub fn race(
        &self,
        origins: &[Origin],
        target: Option<&Readings>,
        work: f64,
        limit: u64,
    ) -> Result<Race> {
        let limit = limit.min(
            (work / (self.setup.shape.cost * (CHAINS as usize * origins.len()) as f64)) as u64,
        );
        // Kolmogorov's statistic stays under this for all comparisons, more often than not, if the laws are equal.
        let comparisons = (origins.len() * self.setup.statistics.len()) as f64;
        let near = 0.05 + (libm::log(6.0 * comparisons) / CHAINS as f64).sqrt();
        let mut groups = origins
            .iter()
            .enumerate()
            .map(|(index, origin)| self.group(origin, index + 16))
            .collect::<Result<Vec<_>>>()?;
        let (mut history, mut finish) = (Vec::<(u64, Vec<Readings>)>::new(), None);
        for step in ladder(1, 1.3, limit) {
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
        let pooled = Readings::pool(history.last().map_or(&[], |last| &last.1));
        let arrival = |index: usize| {
            let arrived = history
                .iter()
                .rev()
                .take_while(|(_, all)| all[index].distance(target.unwrap_or(&pooled)) <= near);
            arrived.last().map(|&(step, _)| step)
        };
        Ok(Race { arrivals: (0..origins.len()).map(arrival).collect(), finish, pooled })
    }

    /// Runs each job's pairs side by side until one job has at most `share` unmet, or to step `limit`.
    pub fn meet(&self, jobs: Vec<Job>, pairs: u64, share: f64, limit: u64) -> Result<Vec<Meeting>> {
        let watch = Watch { axes: vec![Axis::UNMET], with_moments: false };
        let begin = |job| {
            Ok(Meeting {
                step: None,
                unmet: 1.0,
                ensemble: Ensemble::new(self.engine, job, watch.clone(), 0..pairs, 0)?,
            })
        };
        let mut meetings = jobs.into_iter().map(begin).collect::<Result<Vec<_>>>()?;
        for step in ladder(1, 1.12, limit) {
            meetings.par_iter_mut().try_for_each(|meeting| {
                meeting.unmet =
                    meeting.ensemble.advance(&[step])?.snapshots[0].count(1) as f64 / pairs as f64;
                meeting.step = (meeting.unmet <= share).then_some(step);
                Ok::<_, crate::error::Error>(())
            })?;
            if meetings.is_empty() || meetings.iter().any(|meeting| meeting.step.is_some()) {
                break;
            }
        }
        Ok(meetings)
    }

    /// Bins for each statistic that cover a sample of where the chains end up.
    pub fn axes(&self, sample: &Readings) -> Vec<Axis> {
        self.setup
            .statistics
            .iter()
            .zip(&sample.0)
            .map(|(statistic, values)| fit(statistic, values))
            .collect()
    }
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
    fn sorted(mut values: Vec<Vec<f64>>) -> Self {
        values.iter_mut().for_each(|values| values.sort_unstable_by(f64::total_cmp));
        Self(values)
    }

    fn pool(groups: &[Self]) -> Self {
        let statistic =
            |index: usize| groups.iter().flat_map(|group| &group.0[index]).copied().collect();
        Self::sorted((0..groups.first().map_or(0, |first| first.0.len())).map(statistic).collect())
    }

    /// Kolmogorov's distance, for the statistic where it is largest.
    fn distance(&self, other: &Self) -> f64 {
        let one = |(ours, theirs): (&Vec<f64>, &Vec<f64>)| {
            let share = |values: &[f64], limit: f64| {
                values.partition_point(|&value| value <= limit) as f64 / values.len() as f64
            };
            let limits = [ours, theirs]
                .into_iter()
                .flat_map(|values| values.iter().step_by(values.len() / 32 + 1));
            limits
                .map(|&limit| (share(ours, limit) - share(theirs, limit)).abs())
                .fold(0.0, f64::max)
        };
        self.0.iter().zip(&other.0).map(one).fold(0.0, f64::max)
    }
}
