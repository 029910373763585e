//! Follows a plan from stop to stop until there is a verdict.

mod conclusion;

use rayon::prelude::*;

use super::exact_column::ExactColumn;
use super::histogram::Recorder;
use super::simulation::CountSource;
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::estimate::{self, Point, Verdict};
use crate::kernel::tally::Tally;
use crate::memory;
use crate::tv::evidence::{
    Claim, Estimators, Groups, Need, Observed, ReferenceLaw, Rewound, Upper, When, unmet,
};
use crate::tv::plan::roles::{Role, STRETCH};
use crate::tv::plan::setup::Setup;
use crate::tv::plan::{LATE, Plan, Reference};
use crate::tv::result::UpperMethod;

pub struct Measurement<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    source: &'a mut dyn CountSource,
    engine: &'a Engine,
    estimators: Estimators<'a>,
    groups: Groups<'a>,
    observed: Observed,
    /// One for each checkpoint done, not yet made monotone.
    points: Vec<Point>,
    /// The first upper bound that is at most ε, or else the latest.
    upper: Option<Upper>,
    /// The first checkpoint at which the bound from the extremes is at most ε.
    every_start_upper: Option<u64>,
    exact: ExactColumn<'a>,
    histograms: Recorder,
    /// The chains that were counted at every checkpoint, which an interruption can make fewer.
    chains: u64,
    moves: u64,
    proposals: f64,
    verdict: Verdict,
    interrupted: bool,
}

impl<'a> Measurement<'a> {
    pub fn run(
        setup: &'a Setup,
        plan: &'a Plan,
        source: &'a mut dyn CountSource,
        engine: &'a Engine,
    ) -> Result<Self> {
        let mut measurement = Self {
            setup,
            plan,
            source,
            engine,
            estimators: Estimators::new(setup, plan),
            groups: Groups::new(setup, plan),
            observed: Observed::default(),
            points: Vec::new(),
            upper: None,
            every_start_upper: None,
            exact: ExactColumn::new(setup),
            histograms: Recorder::new(plan.axes[0]),
            chains: plan.chains,
            moves: 0,
            proposals: 0.0,
            verdict: Verdict::Undecided,
            interrupted: false,
        };
        measurement.find_reference()?;
        match measurement.measure() {
            Err(Error::Interrupted) if !measurement.points.is_empty() => measurement.salvage()?,
            outcome => outcome?,
        }
        Ok(measurement)
    }

    fn measure(&mut self) -> Result<()> {
        self.extend()?;
        self.run_lagged()?;
        self.rewind()
    }

    /// The last checkpoint done.
    fn reached(&self) -> u64 {
        self.points.last().map_or(0, |point| point.step)
    }

    fn needs(&self, when: When, last: u64) -> Vec<Need> {
        let mut needs = self.estimators.needs(last);
        needs.retain(|need| need.when == when);
        needs
    }

    /// Takes those of some counts that are up to `step` and not yet in hand.
    fn count(&mut self, mut needs: Vec<Need>, step: u64) -> Result<()> {
        for need in &mut needs {
            let reached = self.observed.reached(need.role);
            need.steps.retain(|&wanted| Some(wanted) > reached && wanted <= step);
        }
        needs.retain(|need| !need.steps.is_empty());
        self.source.expect(&needs.iter().map(Need::end).collect::<Vec<_>>())?;
        for Need { role, steps, .. } in needs {
            let tally = self.source.tally(role, &steps)?;
            self.observed.record(role, &steps, tally.snapshots);
        }
        Ok(())
    }

    fn find_reference(&mut self) -> Result<()> {
        let (setup, plan) = (self.setup, self.plan);
        self.count(self.needs(When::First, 0), u64::MAX)?;
        let draws = plan.reference_step().and_then(|step| self.observed.get(Role::Reference, step));
        if let Some(draws) = draws.cloned() {
            let error = match plan.reference {
                Reference::Certified { error, .. } => Some(error),
                _ => self.estimators.finding(Claim::ReferenceError, 0, &self.observed),
            };
            self.observed.reference =
                Some(ReferenceLaw::Drawn { draws, error: error.unwrap_or(0.0) });
        } else if plan.reference == Reference::Exact {
            let law = setup.exact_law(&plan.watch(setup), self.engine);
            self.observed.reference = Some(ReferenceLaw::Exact(law.ok_or(Error::Interrupted)?));
        } else {
            // All the counts are kept, to be compared with each late run.
            let counters = plan.checkpoints.len() * 2 * plan.watch(setup).bins();
            memory::check("at", (size_of::<u64>() * counters) as f64, "look at fewer steps")?;
        }
        Ok(())
    }

    fn extend(&mut self) -> Result<()> {
        let plan = self.plan;
        for &stop in &plan.stops {
            self.advance_to(stop)?;
            let is_certified = self.upper.is_some_and(|upper| upper.bound <= plan.epsilon);
            let may_end = is_certified || !plan.certifies || Some(&stop) == plan.stops.last();
            if plan.reference == Reference::LateRun && may_end {
                let late = stop.saturating_mul(LATE);
                self.count(self.groups.counts(), late)?;
                self.compare_anew(self.groups.late_run(late, &self.observed));
            }
            let curve = self.curve();
            self.verdict = estimate::verdict(&curve, plan.epsilon, || self.looks_mixed(stop))?;
            let is_decided = matches!(self.verdict, Verdict::Mixed | Verdict::LooksMixed);
            if is_decided || estimate::is_crossed(&curve) {
                break;
            }
        }
        Ok(())
    }

    /// Runs the chains, and all that goes along with them, through the checkpoints up to a stop.
    fn advance_to(&mut self, stop: u64) -> Result<()> {
        let plan = self.plan;
        let roles: Vec<_> = self.needs(When::Along, stop).iter().map(|need| need.role).collect();
        self.source.expect(&roles.iter().map(|&role| (role, stop)).collect::<Vec<_>>())?;
        let end = plan.checkpoints.partition_point(|&step| step <= stop);
        for steps in plan.checkpoints[self.points.len()..end].chunks(plan.stretch(self.setup)) {
            for &role in &roles {
                let tally = match self.source.tally(role, steps) {
                    // The chains come first, and their counts are worth having without the rest.
                    Err(Error::Interrupted) if role != Role::Chains => break,
                    tally => tally?,
                };
                if role == Role::Chains {
                    self.note_moves(steps, &tally);
                    self.histograms.record(steps, &tally.snapshots);
                }
                self.observed.record(role, steps, tally.snapshots);
            }
            for (point, upper) in self.points_at(steps) {
                self.points.push(point);
                if upper.is_some_and(|upper| upper.covers_every_start) {
                    self.every_start_upper.get_or_insert(point.step);
                }
                if self.upper.is_none_or(|known| known.bound > plan.epsilon) {
                    self.upper = upper.or(self.upper);
                }
            }
            if plan.reference != Reference::LateRun {
                roles.iter().for_each(|&role| self.observed.forget(role));
            }
            self.engine.progress().add(0.0)?;
        }
        Ok(())
    }

    fn note_moves(&mut self, steps: &[u64], tally: &Tally) {
        let chains = self.plan.chains_in(&tally.snapshots[0]);
        let made = steps[steps.len() - 1] - self.reached();
        self.proposals += chains as f64 * made as f64 * self.setup.shape.proposals as f64;
        self.moves += tally.moves;
        self.chains = self.chains.min(chains);
    }

    fn points_at(&self, steps: &[u64]) -> Vec<(Point, Option<Upper>)> {
        let Self { estimators, observed, .. } = self;
        steps.par_iter().filter_map(|&step| estimators.point(step, observed)).collect()
    }

    /// Makes all the points again, against a late run.
    fn compare_anew(&mut self, late_run: Option<ReferenceLaw>) {
        self.observed.reference = late_run;
        let points = self.points_at(&self.plan.checkpoints[..self.points.len()]);
        self.points = points.into_iter().map(|(point, _)| point).collect();
    }

    /// Whether the dispersed starts agree at a stop, and nothing at hand says that it is too soon.
    fn looks_mixed(&mut self, stop: u64) -> Result<bool> {
        let Self { plan, setup, .. } = *self;
        let is_ruled_out = !plan.may_look_mixed(stop)
            || stop < setup.theory.hidden_steps
            || setup.obstacle().is_some()
            || self.groups.is_drifting(stop, &self.observed);
        if is_ruled_out {
            return Ok(false);
        }
        let exact =
            self.exact.up_to(&plan.checkpoints[..self.points.len()], self.engine.progress());
        if exact.and_then(<[f64]>::last).is_some_and(|&distance| distance > plan.epsilon) {
            return Ok(false);
        }
        self.count(self.groups.counts(), stop)?;
        let apart = self.estimators.finding(Claim::Agreement, stop, &self.observed);
        Ok(apart.is_some_and(|apart| apart <= plan.agreement()))
    }

    /// Runs lagged pairs until all have met, unless the run has shown that there is no point.
    fn run_lagged(&mut self) -> Result<()> {
        let has_point = self.plan.lag.is_some()
            || self.verdict == Verdict::LooksMixed
            || (self.verdict == Verdict::Undecided && !self.plan.extends);
        let needs = self.needs(When::IfAsked, self.reached());
        let lagged = needs.into_iter().find(|need| need.role.lag().is_some());
        let Some(Need { role, steps, .. }) = lagged.filter(|_| has_point) else { return Ok(()) };
        for steps in steps.chunks(STRETCH) {
            let snapshots = self.source.tally(role, steps)?.snapshots;
            let have_met = snapshots.last().is_some_and(|last| unmet(last).0 == 0);
            self.observed.record(role, steps, snapshots);
            if have_met {
                break;
            }
        }
        Ok(())
    }

    /// Makes the rewound runs, if the plan has any, and lowers the upper bounds to theirs.
    fn rewind(&mut self) -> Result<()> {
        let Plan { rewinding: Some(rewinding), epsilon, .. } = self.plan else { return Ok(()) };
        let tally = self.source.tally(Role::Rewound, &rewinding.checkpoints)?;
        self.observed.record(Role::Rewound, &rewinding.checkpoints, tally.snapshots);
        let mut is_certified = false;
        for point in &mut self.points {
            let rewound = self.estimators.finding(Rewound::CLAIM, point.step, &self.observed);
            if let Some(bound) = rewound.filter(|&bound| bound < point.upper.unwrap_or(1.0)) {
                point.upper = Some(bound);
                if !is_certified && (bound <= *epsilon || self.upper.is_none()) {
                    let method = UpperMethod::Rewind;
                    self.upper = Some(Upper { bound, method, covers_every_start: false });
                }
            }
            is_certified |= point.upper.is_some_and(|upper| upper <= *epsilon);
        }
        let looked_mixed = self.verdict == Verdict::LooksMixed;
        self.verdict = estimate::verdict(&self.curve(), *epsilon, || Ok::<_, Error>(looked_mixed))?;
        self.engine.progress().add(0.0)
    }

    /// After an interruption, makes an answer of the checkpoints that were finished.
    fn salvage(&mut self) -> Result<()> {
        self.interrupted = true;
        let step = self.reached();
        match (&self.observed.reference, self.observed.get(Role::Chains, step)) {
            (Some(ReferenceLaw::Late { step: late, .. }), _) => {
                self.points.retain(|point| point.step <= *late);
            }
            // No late run was finished, so the last counts stand in for one. They are not independent
            // of the earlier ones, but each half is of the other half, which is all that the bound needs.
            (None, Some(last)) => {
                let stand_in = ReferenceLaw::Late { step, own: last.clone(), pooled: last.clone() };
                self.compare_anew(Some(stand_in));
            }
            _ => {}
        }
        let never_agree = || Ok::<_, Error>(false);
        self.verdict = estimate::verdict(&self.curve(), self.plan.epsilon, never_agree)?;
        Ok(())
    }

    fn curve(&self) -> Vec<Point> {
        let mut curve = self.points.clone();
        estimate::close(&mut curve);
        curve
    }
}

#[cfg(test)]
mod tests;
