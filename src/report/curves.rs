//! The report of `tv`.

use super::clock::Clock;
use super::text::{chain_line, columns, counted, plot, rounded, spread};
use super::{Figure, Format, Report, cell, figures, header, page};
use crate::estimate::Point;
use crate::spec::Value;
use crate::tv::{Part, ReferenceKind, Tv, UpperMethod};
use crate::warning::Warning;

impl Tv {
    /// What was measured, in a line.
    pub(super) fn subject_line(&self) -> String {
        let shape = self.model.get("shape").filter(|_| self.is_from_draws()).map(Value::items);
        let Some([_, Value::Number(draws), _]) = shape.as_deref() else {
            return chain_line(&self.model, self.start_choice);
        };
        let names = Value::from_iter(self.watched.iter().map(String::as_str)).to_string();
        let (chains, draws) = (counted(self.chains, "chain"), counted(*draws as u64, "draw"));
        format!("{chains} of {draws} of {}", &names[1..names.len() - 1])
    }

    pub(super) fn method_line(&self) -> String {
        let reference = match self.reference {
            ReferenceKind::Exact => "the exact target",
            ReferenceKind::Certified => "certified draws from the target",
            ReferenceKind::LateRun if self.is_from_draws() => "its own last step",
            ReferenceKind::LateRun => "later runs",
            ReferenceKind::LongRun => "a long run of the model",
            ReferenceKind::Given => "the reference that was given",
        };
        let is_vacuous = self.curve.iter().all(|point| point.upper.is_none_or(|it| it >= 1.0));
        let upper = match self.upper_method {
            Some(_) if is_vacuous => "no upper bound below 1",
            Some(UpperMethod::Counting) => "upper bound by counting",
            Some(UpperMethod::Extremes) => "upper bound by coupling the extremes",
            Some(UpperMethod::Partner) => "upper bound by coupling with a stationary partner",
            Some(UpperMethod::Rewind) => "upper bound by rewinding",
            None => "no upper bound",
        };
        if self.is_from_draws() {
            return format!("Another sampler, against {reference}; {upper}");
        }
        let chains = counted(self.chains, "chain");
        format!("{chains} on the {}, against {reference}; {upper}", self.backend)
    }

    /// What the `lagged` column is, in a line, if there is one.
    pub(super) fn footnote(&self) -> &'static str {
        if self.curve.iter().all(|point| point.lagged.is_none()) {
            return "";
        }
        "lagged: an estimate of an upper bound, from how soon a chain meets a copy that began earlier. It is no certificate, since both may miss a mode, and above 1 it says nothing.\n"
    }

    /// A few rows of the curve, under a header.
    pub(super) fn summary(&self, clock: Clock) -> Vec<Vec<String>> {
        let has_exact = self.curve.iter().any(|point| point.exact.is_some());
        let distance = |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.4}"));
        let mut rows = vec![header(&[
            clock.unit(),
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
                clock.number(step),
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
    const FORMATS: &'static [Format] =
        &[Format::Json, Format::Csv, Format::Svg, Format::Png, Format::Pdf, Format::Html];

    fn figure(&self) -> Option<Figure> {
        Some(figures::tv(self))
    }

    fn titled_html(&self, title: Option<&str>) -> std::io::Result<String> {
        page::tv(self, title)
    }

    fn text(&self) -> String {
        if self.has_too_few_draws() && self.curve.iter().all(|point| point.lower == 0.0) {
            return format!(
                "{}\n{}\n\n{}\n",
                self.subject_line(),
                self.method_line(),
                self.sentence()
            );
        }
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
            "{}\n{}\n\nTotal variation against steps: {legend}\n{}\n{}{}\n{}\n",
            self.subject_line(),
            self.method_line(),
            plot(&curves, self.mixing_time.epsilon),
            columns(&self.summary(Clock::Steps), 0),
            self.footnote(),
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
