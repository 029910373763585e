//! The report of `tv`.

use super::text::{chain_line, columns, count, percent, plot, rounded, spread};
use super::{Format, Report, cell, figures, header, page};
use crate::estimate::{MixingTime, Point, Verdict, is_crossed};
use crate::experiment::{Part, ReferenceKind, Tv, UpperMethod};
use crate::warning::Warning;

pub fn t_mix(epsilon: f64) -> String {
    if epsilon == 0.25 { "t_mix(1/4)".into() } else { format!("t_mix({epsilon})") }
}

impl Tv {
    /// The answer in one plain sentence.
    pub fn sentence(&self) -> String {
        let MixingTime { epsilon, estimate, lower, upper } = self.mixing_time;
        let name = t_mix(epsilon);
        let confidence = format!("with {} confidence", percent(self.confidence));
        let in_sweeps = |steps: &[u64]| match self.steps_per_sweep {
            Some(1) => " (sweeps)".into(),
            Some(sweep) => {
                let sweeps: Vec<_> =
                    steps.iter().map(|&steps| rounded(steps as f64 / sweep as f64, 3)).collect();
                format!(" ({} sweeps)", sweeps.join(" and "))
            }
            None => String::new(),
        };
        let steps = |steps: u64| format!("{} steps{}", count(steps), in_sweeps(&[steps]));
        let at_least = format!("{name} is at least {}, {confidence}", steps(lower));
        let last = self.curve.last().map_or(0, |point| point.step);
        match (self.verdict, upper, estimate) {
            (Verdict::Mixed, Some(upper), _) if lower == upper => format!("Mixed: {name} is {}, {confidence}.", steps(upper)),
            (Verdict::Mixed, Some(upper), _) => {
                format!("Mixed: {name} is between {} and {} steps{}, {confidence}.", count(lower), count(upper), in_sweeps(&[lower, upper]))
            }
            (Verdict::LooksMixed, _, Some(estimate)) => format!(
                "Looks mixed: {name} is {}about {} and {} by step {}, but nothing certifies that, and an unvisited mode cannot be excluded.",
                if self.resolves_state { "" } else { "at least " },
                steps(estimate),
                if self.is_from_draws() { "the draws agree with the reference" } else { "chains from far-apart starts agree" },
                count(last)
            ),
            (Verdict::NotMixed, ..) => {
                let distance = self.curve.last().map_or(0.0, |point| (point.lower * 1e3).floor() / 1e3);
                format!("Not mixed: after {} the distance is still at least {distance}, {confidence}.", steps(last))
            }
            _ if is_crossed(&self.curve) => "Undecided: the bounds cross, so one of them has failed; another seed or a higher confidence would decide.".into(),
            _ if lower > 0 => format!("Undecided: {at_least}, and {}.", self.what_would_decide()),
            _ => format!("Undecided: after {} neither bound settles it, and {}.", steps(last), self.what_would_decide()),
        }
    }

    fn is_from_draws(&self) -> bool {
        self.model.get("model") == Some(&"draws".into())
    }

    fn what_would_decide(&self) -> &'static str {
        match self.curve.last() {
            _ if self.is_from_draws() && self.reference == ReferenceKind::LateRun => {
                "draws from the target, as a reference, may show more"
            }
            Some(last) if last.estimate < self.mixing_time.epsilon => {
                "more chains or more steps may show that it has mixed"
            }
            _ => "more steps may show that it mixes, or more chains that it has not",
        }
    }

    pub(super) fn method_line(&self) -> String {
        let reference = match self.reference {
            ReferenceKind::Exact => "the exact target",
            ReferenceKind::Certified => "certified draws from the target",
            ReferenceKind::LateRun => "later runs",
        };
        let upper = match self.upper_method {
            Some(UpperMethod::Counting) => "upper bound by counting",
            Some(UpperMethod::Extremes) => "upper bound by coupling the extremes",
            Some(UpperMethod::Partner) => "upper bound by coupling with a stationary partner",
            None => "no upper bound",
        };
        format!(
            "{} chains on the {}, against {reference}; {upper}",
            count(self.chains),
            self.backend
        )
    }

    /// A few rows of the curve, under a header.
    pub(super) fn summary(&self) -> Vec<Vec<String>> {
        let has_exact = self.curve.iter().any(|point| point.exact.is_some());
        let distance = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.4}"));
        let mut rows = vec![header(&[
            "step",
            "lower",
            "estimate",
            "upper",
            if has_exact { "exact" } else { "lagged" },
            &format!("mean {}", self.statistic),
            "sd",
        ])];
        rows.extend(spread(&self.column(|point| point.step).to_vec()).into_iter().map(|index| {
            let Point { step, estimate, lower, upper, exact, lagged, mean, sd } = self.curve[index];
            vec![
                count(step),
                distance(Some(lower)),
                distance(Some(estimate)),
                distance(upper),
                distance(exact.or(lagged)),
                rounded(mean, 5),
                rounded(sd, 3),
            ]
        }));
        rows.iter_mut()
            .filter(|_| !has_exact && self.curve.iter().all(|point| point.lagged.is_none()))
            .for_each(|row| drop(row.remove(4)));
        rows
    }
}

impl Report for Tv {
    const FORMATS: &'static [Format] = &[Format::Json, Format::Csv, Format::Svg, Format::Html];

    fn svg(&self) -> std::io::Result<String> {
        figures::tv(self).svg()
    }

    fn html(&self) -> std::io::Result<String> {
        page::tv(self)
    }

    fn text(&self) -> String {
        let line = |value: fn(&Point) -> Option<f64>| {
            self.curve
                .iter()
                .filter_map(|point| Some((point.step as f32, value(point)? as f32)))
                .collect()
        };
        let curves =
            [line(|point| Some(point.lower)), line(|point| point.upper.or(Some(point.estimate)))];
        let legend = if self.upper_method.is_some() {
            "upper and lower bounds"
        } else {
            "estimate and lower bound"
        };
        format!(
            "{}\n{}\n\nTotal variation against steps: {legend}\n{}\n{}\n{}\n",
            chain_line(&self.model, self.start_choice),
            self.method_line(),
            plot(&curves, self.mixing_time.epsilon),
            columns(&self.summary(), 0),
            self.sentence()
        )
    }

    fn table(&self) -> Vec<Vec<String>> {
        let row = |&Point { step, estimate, lower, upper, exact, lagged, mean, sd }: &Point| {
            [step.to_string()]
                .into_iter()
                .chain(
                    [Some(estimate), Some(lower), upper, exact, Some(mean), Some(sd), lagged]
                        .map(cell),
                )
                .collect()
        };
        [header(&["step", "estimate", "lower", "upper", "exact", "mean", "sd", "lagged"])]
            .into_iter()
            .chain(self.curve.iter().map(row))
            .collect()
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Report for Part {
    const FORMATS: &'static [Format] = &[Format::Json];

    fn text(&self) -> String {
        format!(
            "Part {} of {} ran on the {}. `merge` joins all the parts' files.\n",
            self.shard[0], self.shard[1], self.backend
        )
    }

    fn table(&self) -> Vec<Vec<String>> {
        Vec::new()
    }
}
