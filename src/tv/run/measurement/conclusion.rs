//! Turns a finished measurement into its result, and withdraws what the evidence does not bear out.

use super::Measurement;
use crate::error::Result;
use crate::estimate::{self, Point, Verdict};
use crate::tv::evidence::{Claim, ReferenceLaw};
use crate::tv::plan::{Reference, StartChoice};
use crate::tv::result::{Covers, FORMAT, ReferenceKind, Tv};
use crate::tv::run::caveats;
use crate::tv::store::restore::misfit;

impl Measurement<'_> {
    /// The curve with the columns that no bound depends on.
    fn full_curve(&mut self) -> Vec<Point> {
        let mut curve = self.curve();
        let exact = self.exact.up_to(&self.plan.checkpoints[..curve.len()], self.engine.progress());
        for (index, point) in curve.iter_mut().enumerate() {
            point.exact = exact.map(|exact| exact[index]);
            point.lagged = self.estimators.finding(Claim::Lagged, point.step, &self.observed);
        }
        curve
    }

    pub fn conclude(mut self, start_choice: StartChoice) -> Result<Tv> {
        self.engine.progress().begin("concluding", 0.0);
        let Self { setup, plan, .. } = self;
        let (curve, last) = (self.full_curve(), self.reached());
        let is_faulty = caveats::is_faulty(&curve, self.chains);
        if is_faulty && plan.is_format_1() {
            return Err(misfit());
        }
        let mut verdict = if is_faulty { Verdict::Undecided } else { self.verdict };

        // Starts that were compared only roughly say nothing of a small ε without the lagged pairs.
        let has_arrived = |point: &Point| point.lagged.is_some_and(|it| it <= plan.epsilon);
        let is_unvouched = plan.agreement() > plan.epsilon && !curve.iter().any(has_arrived);
        if verdict == Verdict::LooksMixed && is_unvouched {
            verdict = Verdict::Undecided;
        }

        let is_open = matches!(verdict, Verdict::NotMixed | Verdict::Undecided);
        let disagreement =
            is_open.then(|| self.groups.widest_disagreement(&self.observed)).flatten();
        // Whoever asks about the worst start is answered by either of two that disagree.
        let refutes =
            disagreement.as_ref().is_some_and(|it| it.gap / 2.0 > plan.epsilon && it.step >= last);
        if refutes && start_choice != StartChoice::Given && !estimate::is_crossed(&curve) {
            verdict = Verdict::NotMixed;
        }
        // Format 1 left transient states out of "all".
        let is_slowest = start_choice == StartChoice::SlowestOfAll && !plan.is_format_1();
        let mut mixing_time = estimate::mixing_time(&curve, plan.epsilon, verdict);
        if is_faulty {
            mixing_time.lower = 0;
        }
        let every_start_upper = match mixing_time.upper {
            Some(upper) if is_slowest => Some(upper),
            Some(_) => self.every_start_upper,
            None => None,
        };
        let covers_every_start =
            every_start_upper.is_some() && every_start_upper == mixing_time.upper;
        let is_broken = is_faulty || estimate::is_crossed(&curve);
        let is_doubtful = is_broken || disagreement.is_some();
        // Other starts matter to the estimate unless it compares the user's own with π itself.
        let is_direct = start_choice == StartChoice::Given && plan.reference != Reference::LateRun;
        if is_broken || (disagreement.is_some() && !is_direct) {
            mixing_time.estimate = None;
        }

        let statistic = &setup.statistics[0];
        let mut result = Tv {
            format: FORMAT,
            model: setup.model.keys_from(&setup.start),
            start_choice,
            backend: self.source.backend()?,
            chains: self.chains,
            seed: plan.seed,
            confidence: plan.confidence,
            statistic: statistic.name.clone(),
            watched: setup.statistics.iter().map(|statistic| statistic.name.clone()).collect(),
            slowest: None,
            resolves_state: setup.sufficient().is_some(),
            reference: match plan.reference {
                Reference::Exact => ReferenceKind::Exact,
                Reference::LateRun => ReferenceKind::LateRun,
                _ => ReferenceKind::Certified,
            },
            reference_error: match self.observed.reference {
                Some(ReferenceLaw::Drawn { error, .. }) => Some(error),
                _ => None,
            },
            upper_method: self.upper.map(|upper| upper.method),
            acceptance: (last > 0).then(|| self.moves as f64 / self.proposals),
            steps_per_sweep: setup.model.family.steps_per_sweep(),
            mixing_time,
            covers: if covers_every_start { Covers::EveryStart } else { Covers::ThisStart },
            every_start_upper,
            burn_in: estimate::burn_in(&curve, mixing_time).filter(|_| !is_doubtful),
            disagreement,
            histograms: self.histograms.finish(statistic, &curve, self.observed.reference.as_ref()),
            curve,
            verdict,
            warnings: Vec::new(),
        };
        result.warnings = caveats::warnings(&result, setup, plan, self.interrupted);
        result.warnings.extend(self.engine.progress().take_warnings());
        Ok(result)
    }
}
