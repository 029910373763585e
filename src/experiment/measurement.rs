//! Follows a plan from stop to stop until there is a verdict.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::analysis::{Analysis, Target, Upper, unmet};
use super::exact_column::ExactColumn;
use super::histogram::Recorder;
use super::plan::{LATE, Plan, Reference};
use super::roles::{Role, STRETCH};
use super::setup::Setup;
use super::simulation::Source;
use super::{Covers, FORMAT, ReferenceKind, StartChoice, Tv, caveats};
use crate::backend::{Engine, Progress};
use crate::error::{Error, Result};
use crate::estimate::{self, Point, Verdict};
use crate::kernel::tally::Snapshot;
use crate::memory;
use crate::model::Model;

pub struct Measurement<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    source: &'a mut dyn Source,
    analysis: Analysis<'a>,
    /// `None` where the reference is a late run, which changes as the run extends.
    target: Option<Target>,
    /// The points so far, not yet made monotone.
    points: Vec<Point>,
    /// The counts and upper bounds so far, while they wait for a late run.
    waiting: Vec<(Snapshot, Option<f64>)>,
    /// The dispersed groups' counts at the steps where they are looked at.
    groups: BTreeMap<u64, Vec<Snapshot>>,
    histograms: Recorder,
    /// Checkpoints done.
    done: usize,
    chains: u64,
    moves: u64,
    proposals: f64,
    /// The lag, and the share of lagged pairs unmet at each step after it.
    lagged: Option<(u64, Vec<(u64, f64)>)>,
    progress: &'a Progress,
    /// The first upper bound that is at most ε, or else the latest.
    upper: Option<Upper>,
    exact: ExactColumn<'a>,
    has_obstacle: bool,
    verdict: Verdict,
    interrupted: bool,
}

impl<'a> Measurement<'a> {
    pub fn run(
        setup: &'a Setup,
        plan: &'a Plan,
        source: &'a mut dyn Source,
        engine: &'a Engine,
    ) -> Result<Self> {
        let analysis = Analysis::new(setup, plan);
        let target = match plan.reference_step() {
            Some(step) => {
                source.expect(&[(Role::Reference, step)])?;
                Some(analysis.drawn(source.tally(Role::Reference, &[step])?.snapshots.remove(0)))
            }
            None if plan.reference == Reference::Exact => {
                let law = setup.exact_law(&plan.watch(setup), engine);
                Some(Target::Exact(law.ok_or(Error::Interrupted)?))
            }
            None => {
                let counters = plan.checkpoints.len() * 2 * plan.watch(setup).bins();
                memory::check("at", 8.0 * counters as f64, "look at fewer steps")?;
                None
            }
        };
        let mut measurement = Self {
            setup,
            plan,
            source,
            analysis,
            target,
            points: Vec::new(),
            waiting: Vec::new(),
            groups: BTreeMap::new(),
            histograms: Recorder::new(plan.axes[0]),
            done: 0,
            chains: plan.chains,
            moves: 0,
            proposals: 0.0,
            lagged: None,
            progress: engine.progress(),
            upper: None,
            exact: ExactColumn::new(setup),
            has_obstacle: setup.obstacle().is_some(),
            verdict: Verdict::Undecided,
            interrupted: false,
        };
        match measurement.extend().and_then(|()| measurement.run_lagged()) {
            Err(Error::Interrupted) if measurement.done > 0 => measurement.salvage()?,
            outcome => outcome?,
        }
        Ok(measurement)
    }

    fn extend(&mut self) -> Result<()> {
        for (index, &stop) in self.plan.stops.iter().enumerate() {
            let is_last = index + 1 == self.plan.stops.len();
            self.advance_to(stop)?;
            let is_mixed = self
                .waiting
                .iter()
                .any(|(_, upper)| upper.is_some_and(|upper| upper <= self.plan.epsilon));
            if self.target.is_none() && (is_last || is_mixed || !self.plan.certifies) {
                let late = self.groups_at(stop.saturating_mul(LATE))?.to_vec();
                self.compare_waiting(&late);
            }
            let curve = self.curve();
            self.verdict = estimate::verdict(&curve, self.plan.epsilon, || self.looks_mixed(stop))?;
            if matches!(self.verdict, Verdict::Mixed | Verdict::LooksMixed)
                || estimate::is_crossed(&curve)
            {
                break;
            }
        }
        Ok(())
    }

    /// Whether the dispersed starts agree at a stop, and nothing at hand says that it is too soon.
    fn looks_mixed(&mut self, stop: u64) -> Result<bool> {
        let Self { plan, setup, .. } = *self;
        if !plan.may_look_mixed(stop) || self.has_obstacle || stop < setup.theory.hidden_steps {
            return Ok(false);
        }
        let checkpoints = &plan.checkpoints[..self.done];
        let exact = self.exact.up_to(checkpoints, self.progress).and_then(<[f64]>::last);
        if exact.is_some_and(|&distance| distance > plan.epsilon) {
            return Ok(false);
        }
        let early = checkpoints.iter().rposition(|&step| step <= stop / LATE);
        if let Some(early) = early.filter(|_| self.target.is_none()) {
            let late = self.groups_at(stop.saturating_mul(LATE))?[0].clone();
            let [early, now] = [early, self.done - 1].map(|index| &self.waiting[index].0);
            if self.analysis.is_drifting([early, now, &late]) {
                return Ok(false);
            }
        }
        let groups = self.groups_at(stop)?.to_vec();
        Ok(self.analysis.agree(&groups))
    }

    fn advance_to(&mut self, stop: u64) -> Result<()> {
        let (plan, end) = (self.plan, self.plan.checkpoints.partition_point(|&step| step <= stop));
        let pairs = plan.coupling.map(|_| (Role::Pairs, stop));
        self.source.expect(&[(Role::Chains, stop)].into_iter().chain(pairs).collect::<Vec<_>>())?;
        for checkpoints in plan.checkpoints[self.done..end].chunks(plan.stretch(self.setup)) {
            let tally = self.source.tally(Role::Chains, checkpoints)?;
            let pairs = match pairs.map(|_| self.source.tally(Role::Pairs, checkpoints)).transpose()
            {
                Err(Error::Interrupted) => None,
                pairs => pairs?,
            };
            let chains = self.analysis.chains(&tally.snapshots[0]);
            let steps = checkpoints[checkpoints.len() - 1]
                - plan.checkpoints[..self.done].last().unwrap_or(&0);
            self.proposals += chains as f64 * steps as f64 * self.setup.shape.proposals as f64;
            (self.chains, self.moves) = (self.chains.min(chains), self.moves + tally.moves);
            self.histograms.record(checkpoints, &tally.snapshots);

            let (analysis, target) = (&self.analysis, self.target.as_ref());
            let upper = |(index, chains)| {
                analysis.upper(chains, pairs.as_ref().map(|pairs| &pairs.snapshots[index]), target)
            };
            let uppers: Vec<_> = tally.snapshots.par_iter().enumerate().map(upper).collect();
            for &upper in uppers.iter().flatten() {
                if self.upper.is_none_or(|known| known.bound > plan.epsilon) {
                    self.upper = Some(upper);
                }
            }
            let bounds = uppers.into_iter().map(|upper| upper.map(|upper| upper.bound));
            self.waiting.extend(tally.snapshots.into_iter().zip(bounds));
            if let Some(target) = target {
                self.points.extend(points(
                    analysis,
                    checkpoints,
                    &std::mem::take(&mut self.waiting),
                    target,
                ));
            }
            self.done += checkpoints.len();
            self.progress.add(0.0)?;
        }
        Ok(())
    }

    /// Runs lagged pairs until all have met, unless the run has shown that there is no point.
    fn run_lagged(&mut self) -> Result<()> {
        let lag = self.plan.checkpoints[self.done - 1];
        let has_point = self.verdict == Verdict::LooksMixed
            || (self.verdict == Verdict::Undecided && !self.plan.extends);
        let Some((role, checkpoints)) = self.plan.lagged(self.setup, lag).filter(|_| has_point)
        else {
            return Ok(());
        };
        let mut shares = Vec::new();
        for checkpoints in checkpoints.chunks(STRETCH) {
            let snapshots = self.source.tally(role, checkpoints)?.snapshots;
            shares.extend(
                checkpoints
                    .iter()
                    .zip(snapshots.iter().map(unmet))
                    .map(|(&step, (unmet, pairs))| (step, unmet as f64 / pairs as f64)),
            );
            if shares.last().is_some_and(|last| last.1 == 0.0) {
                break;
            }
        }
        self.lagged = Some((lag, shares));
        Ok(())
    }

    /// The dispersed groups at a stop, or at the late step of one.
    fn groups_at(&mut self, step: u64) -> Result<&[Snapshot]> {
        let reached = self.groups.last_key_value().map(|(&reached, _)| reached);
        if reached.is_none_or(|reached| reached < step) {
            let mut steps = self.plan.group_steps();
            steps.retain(|&other| reached.is_none_or(|reached| other > reached) && other <= step);
            let roles: Vec<_> = (0..self.setup.theory.dispersed.len())
                .map(|index| (Role::Group(index), step))
                .collect();
            self.source.expect(&roles)?;
            let tallies = roles
                .iter()
                .map(|&(role, _)| self.source.tally(role, &steps))
                .collect::<Result<Vec<_>>>()?;
            for tally in tallies {
                steps.iter().zip(tally.snapshots).for_each(|(&step, snapshot)| {
                    self.groups.entry(step).or_default().push(snapshot)
                });
            }
        }
        Ok(&self.groups[&step])
    }

    /// Makes all the points anew, against groups at a step no earlier than any of them.
    fn compare_waiting(&mut self, groups: &[Snapshot]) {
        let (own, mut pooled) = (groups[0].clone(), groups[0].clone());
        groups[1..].iter().for_each(|group| pooled.merge(group));
        self.points = points(
            &self.analysis,
            &self.plan.checkpoints,
            &self.waiting,
            &Target::Late { own, pooled },
        );
    }

    /// After an interruption, makes an answer of the checkpoints that were finished.
    fn salvage(&mut self) -> Result<()> {
        self.interrupted = true;
        if self.points.is_empty() {
            // No late run was finished, so the last counts stand in for one. They are not independent
            // of the earlier ones, but each half is of the other half, which is all that the bound needs.
            let last = self.waiting[self.waiting.len() - 1].0.clone();
            self.compare_waiting(&[last]);
        }
        self.verdict =
            estimate::verdict(&self.curve(), self.plan.epsilon, || Ok::<_, Error>(false))?;
        Ok(())
    }

    fn curve(&self) -> Vec<Point> {
        let mut curve = self.points.clone();
        estimate::close(&mut curve);
        curve
    }

    pub fn conclude(mut self, model: &Model, start_choice: StartChoice) -> Result<Tv> {
        self.progress.begin("concluding", 0.0);
        let (setup, plan, mut curve) = (self.setup, self.plan, self.curve());
        let last = plan.checkpoints[self.done - 1];
        if let Some(exact) = self.exact.up_to(&plan.checkpoints[..self.done], self.progress) {
            curve.iter_mut().zip(exact).for_each(|(point, &exact)| point.exact = Some(exact));
        }
        if caveats::is_faulty(&curve, self.chains) {
            self.verdict = Verdict::Undecided;
        }
        let disagreement = (self.groups.last_key_value())
            .filter(|_| matches!(self.verdict, Verdict::NotMixed | Verdict::Undecided))
            .and_then(|(&step, groups)| self.analysis.widest_disagreement(step, groups));
        // Whoever asks about the worst start is answered by either of two that disagree.
        if start_choice != StartChoice::Given
            && !estimate::is_crossed(&curve)
            && disagreement
                .as_ref()
                .is_some_and(|it| it.gap / 2.0 > plan.epsilon && it.step >= last)
        {
            self.verdict = Verdict::NotMixed;
        }
        // Format 1 left transient states out of "all".
        let is_slowest = start_choice == StartChoice::SlowestOfAll && plan.start.is_some();
        let covers_every_start = self.verdict == Verdict::Mixed
            && (is_slowest || self.upper.is_some_and(|upper| upper.covers_every_start));
        if let Some((lag, shares)) = &self.lagged {
            curve.iter_mut().for_each(|point| {
                point.lagged = estimate::lagged_estimate(shares, *lag, point.step)
            });
        }
        let mut result = Tv {
            format: FORMAT,
            model: model.keys_from(&setup.start),
            start_choice,
            backend: self.source.backend()?,
            chains: self.chains,
            seed: plan.seed,
            confidence: plan.confidence,
            statistic: setup.statistics[0].name.clone(),
            watched: setup.statistics.iter().map(|statistic| statistic.name.clone()).collect(),
            resolves_state: setup.sufficient().is_some(),
            reference: match plan.reference {
                Reference::Exact => ReferenceKind::Exact,
                Reference::Direct { .. } | Reference::Squeezed { .. } => ReferenceKind::Certified,
                Reference::LateRun => ReferenceKind::LateRun,
            },
            upper_method: self.upper.map(|upper| upper.method),
            acceptance: (last > 0).then(|| self.moves as f64 / self.proposals),
            steps_per_sweep: model.family.steps_per_sweep(),
            mixing_time: estimate::mixing_time(&curve, plan.epsilon, self.verdict),
            covers: if covers_every_start { Covers::EveryStart } else { Covers::ThisStart },
            disagreement,
            histograms: self.histograms.finish(
                &setup.statistics[0],
                &curve,
                self.target.as_ref(),
                self.groups.values().last(),
            ),
            curve,
            verdict: self.verdict,
            warnings: Vec::new(),
        };
        if caveats::is_faulty(&result.curve, result.chains) {
            result.mixing_time.lower = 0;
        }
        result.warnings = caveats::warnings(&result, setup, plan, self.interrupted);
        result.warnings.extend(self.progress.take_warnings());
        Ok(result)
    }
}

fn points(
    analysis: &Analysis,
    steps: &[u64],
    counts: &[(Snapshot, Option<f64>)],
    target: &Target,
) -> Vec<Point> {
    counts
        .par_iter()
        .zip(steps)
        .map(|((chains, upper), &step)| analysis.point(step, chains, *upper, target))
        .collect()
}
