//! Turns one checkpoint's counts into a point of the curve, with the plan's shares of α.

use std::ops::Range;

use super::plan::{Ends, Plan, Reference};
use super::result::{Disagreement, UpperMethod};
use super::setup::Setup;
use crate::estimate::{
    Law, Point, Shares, compare, counting_bound, coupling_bound, disagreement, disagreement_margin,
    lower_bound, upper_bound,
};
use crate::kernel::tally::{Moments, Snapshot};
use crate::model::family;

/// The share of α for the claim that two starts disagree. It comes out of the plan's reserve.
const DISAGREEMENT_SHARE: f64 = 1e-4;
/// Near π, the gap from t to 4t is well under this share of that from t/4 to t.
const SHRINKING: f64 = 0.6;

/// One upper bound at one checkpoint.
#[derive(Clone, Copy)]
pub struct Upper {
    pub bound: f64,
    pub method: UpperMethod,
    /// Whether the bound from the extremes, which is about every start, is at most ε here.
    pub covers_every_start: bool,
}

/// What the chains are compared with.
pub enum Target {
    Exact(Vec<f64>),
    /// Independent draws from a law within `slack` of π.
    Drawn {
        draws: Snapshot,
        slack: f64,
    },
    /// The chains from the dispersed starts at a late step: those from the chain's own, and all.
    Late {
        own: Snapshot,
        pooled: Snapshot,
    },
}

pub struct Analysis<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    shares: Shares,
    /// Each statistic's bins.
    spans: Vec<Range<usize>>,
}

/// The unmet pairs and all pairs, from the last axis of a snapshot.
pub fn unmet(snapshot: &Snapshot) -> (u64, u64) {
    let last = snapshot.halves[0].len() - 1;
    (snapshot.count(last), snapshot.count(last) + snapshot.count(last - 1))
}

impl<'a> Analysis<'a> {
    pub fn new(setup: &'a Setup, plan: &'a Plan) -> Self {
        let watch = plan.watch(setup);
        Self {
            setup,
            plan,
            shares: plan.shares(setup),
            spans: (0..plan.axes.len()).map(|axis| watch.span(axis)).collect(),
        }
    }

    /// The target that some reference draws give.
    pub fn drawn(&self, draws: Snapshot) -> Target {
        let slack = match (self.plan.reference, unmet(&draws)) {
            (Reference::Squeezed { .. }, (unmet, pairs)) => {
                upper_bound(unmet, pairs, self.shares.burn_in)
            }
            _ => 0.0,
        };
        Target::Drawn { draws, slack }
    }

    pub fn chains(&self, snapshot: &Snapshot) -> u64 {
        self.spans[0].clone().map(|bin| snapshot.count(bin)).sum()
    }

    /// The least upper bound, and where it came from.
    pub fn upper(
        &self,
        chains: &Snapshot,
        pairs: Option<&Snapshot>,
        target: Option<&Target>,
    ) -> Option<Upper> {
        let counted = match (
            self.setup.sufficient().map(|statistic| self.spans[statistic].clone()),
            target,
        ) {
            (Some(span), Some(Target::Exact(law))) => {
                let counts = chains.parts().map(|half| &half[span.clone()]);
                Some((
                    counting_bound(counts, &law[span], self.shares.counting),
                    UpperMethod::Counting,
                ))
            }
            _ => None,
        };
        let coupled = pairs.map(unmet).zip(self.plan.coupling).map(|((unmet, pairs), coupling)| {
            let bound =
                coupling_bound(unmet, pairs, self.shares.coupling, self.plan.checkpoints.len());
            match (coupling.ends, target) {
                (Ends::Extremes, _) => (bound, UpperMethod::Extremes),
                (_, Some(Target::Drawn { slack, .. })) => {
                    ((bound + slack).min(1.0), UpperMethod::Partner)
                }
                _ => (bound, UpperMethod::Partner),
            }
        });
        let (bound, method) =
            counted.into_iter().chain(coupled).min_by(|a, b| a.0.total_cmp(&b.0))?;
        let covers_every_start = coupled.is_some_and(|(bound, method)| {
            method == UpperMethod::Extremes && bound <= self.plan.epsilon
        });
        Some(Upper { bound, method, covers_every_start })
    }

    pub fn point(
        &self,
        step: u64,
        chains: &Snapshot,
        upper: Option<f64>,
        target: &Target,
    ) -> Point {
        let against = |law| compare(chains.parts(), law, &self.spans, self.shares.comparison);
        let (estimate, lower) = match target {
            Target::Exact(law) => {
                let spans = self.spans.iter().zip(&self.setup.statistics);
                let known = spans.filter(|(_, statistic)| !statistic.varies_in_class);
                let known: Vec<_> = known.map(|(span, _)| span.clone()).collect();
                let gap = compare(chains.parts(), Law::Exact(law), &known, self.shares.comparison);
                (gap.estimate, gap.lower)
            }
            Target::Drawn { draws, slack } => {
                let gap = against(Law::Sampled(draws.parts()));
                (gap.estimate, (gap.lower - slack).max(self.capped(chains)))
            }
            Target::Late { own, pooled } => {
                let two_times = against(Law::Sampled(own.parts())).lower / 2.0;
                (against(Law::Sampled(pooled.parts())).estimate, two_times.max(self.capped(chains)))
            }
        };
        let lower = self.setup.theory.floor.as_ref().map_or(lower, |floor| lower.max(floor(step)));
        let statistic = &self.setup.statistics[0];
        let (mean, sd) = match statistic.range {
            family::Range::Integer | family::Range::Real => {
                chains.moments.mean_and_sd(statistic.range == family::Range::Real)
            }
            _ => Moments::of_cells(self.spans[0].clone().map(|bin| chains.count(bin)))
                .mean_and_sd(false),
        };
        let (mean, sd) = (statistic.offset + statistic.unit * mean, statistic.unit.abs() * sd);
        Point { step, estimate, lower, upper, exact: None, lagged: None, mean, sd }
    }

    /// The lower bound from sets whose mass under π has a known bound.
    fn capped(&self, chains: &Snapshot) -> f64 {
        let bound = |cap: &family::Cap| {
            let axis = self.setup.statistics.iter().position(|it| it.reading == cap.reading)?;
            Some(
                lower_bound(
                    chains.count(self.spans[axis].start + cap.cell),
                    self.chains(chains),
                    self.shares.cap,
                ) - cap.mass,
            )
        };
        self.setup.theory.caps.iter().filter_map(bound).fold(0.0, f64::max)
    }

    /// Whether the chains move about as far from t to 4t as they did from t/4 to t, as they do on
    /// their way out into a heavy tail. The counts are those at the three steps.
    pub fn is_drifting(&self, [early, now, late]: [&Snapshot; 3]) -> bool {
        let alpha = 1.0 - self.plan.confidence;
        let gap = |ours: &Snapshot, theirs: &Snapshot| {
            compare(ours.parts(), Law::Sampled(theirs.parts()), &self.spans, alpha).estimate
        };
        let noise = 2.0 * disagreement_margin(self.chains(now), self.chains(late), alpha);
        gap(now, late) > noise.max(SHRINKING * gap(early, now))
    }

    /// The two groups and the statistic with the widest proved gap at a step, if that is above ε.
    pub fn widest_disagreement(&self, step: u64, groups: &[Snapshot]) -> Option<Disagreement> {
        let pairs = (0..groups.len()).flat_map(|later| (0..later).map(move |first| [first, later]));
        // The step is one of at most two for each stop.
        let claims = pairs.clone().count() * self.spans.len() * 2 * self.plan.stops.len();
        let alpha = DISAGREEMENT_SHARE * self.plan.alpha() / claims as f64;
        let mut widest: Option<Disagreement> = None;
        for pair in pairs {
            let [ours, theirs] = pair.map(|index| groups[index].parts());
            for (span, statistic) in self.spans.iter().zip(&self.setup.statistics) {
                let spans = std::slice::from_ref(span);
                let gap = compare(ours, Law::Sampled(theirs), spans, alpha).lower;
                if gap > widest.as_ref().map_or(self.plan.epsilon, |widest| widest.gap) {
                    let starts = pair.map(|index| self.setup.theory.dispersed[index].value.clone());
                    let statistic = statistic.name.clone();
                    widest = Some(Disagreement { starts, step, statistic, gap });
                }
            }
        }
        widest
    }

    /// Whether every two of the groups are confidently within ε of each other on every statistic.
    pub fn agree(&self, groups: &[Snapshot]) -> bool {
        let near = |ours: &Snapshot, theirs: &Snapshot| {
            disagreement(ours.parts(), theirs.parts(), &self.spans, 1.0 - self.plan.confidence)
                <= self.plan.epsilon
        };
        groups.len() > 1
            && groups
                .iter()
                .enumerate()
                .all(|(index, ours)| groups[..index].iter().all(|theirs| near(ours, theirs)))
    }
}
