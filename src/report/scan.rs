//! The report of `scan`.

use super::curves::t_mix;
use super::text::{columns, count, model_line, plot, rounded};
use super::{DRAWN_FORMATS, Format, Report, cell, figures, header, value_cell};
use crate::exact::Distance;
use crate::experiment::{Run, Scan};
use crate::model::{Keys, Value};
use crate::warning::Warning;

impl Run {
    fn keys(&self) -> &Keys {
        match self {
            Self::Simulated(result) => &result.model,
            Self::Exact(result) => &result.model,
        }
    }

    pub(super) fn epsilon(&self) -> f64 {
        match self {
            Self::Simulated(result) => result.mixing_time.epsilon,
            Self::Exact(result) => result.mixing_time.epsilon,
        }
    }

    pub(super) fn distance(&self) -> Distance {
        if let Self::Exact(result) = self { result.distance } else { Distance::Tv }
    }

    /// The true or estimated distance against time, in units of so many steps.
    pub(super) fn line(&self, unit: f64) -> Vec<(f64, f64)> {
        match self {
            Self::Simulated(result) => {
                result.curve.iter().map(|it| (it.step as f64 / unit, it.estimate)).collect()
            }
            Self::Exact(result) => {
                result.curve.iter().map(|it| (it.step as f64 / unit, it.exact)).collect()
            }
        }
    }

    /// What is known of the mixing time, for a table.
    fn outcome(&self) -> String {
        match (self.mixing_time(), self) {
            (Some(steps), _) => count(steps),
            (None, Self::Simulated(_)) => "-".into(),
            (None, Self::Exact(result)) => result
                .mixing_time
                .beyond
                .map_or("never".into(), |steps| format!("> {}", count(steps))),
        }
    }
}

impl Scan {
    /// The growth law in one plain sentence.
    pub fn sentence(&self) -> String {
        let Some(fit) = &self.fit else {
            return "A growth law needs mixing times at two or more positive numeric values."
                .into();
        };
        let (name, size) = (self.time_name(), self.size_name());
        let mut sentence = if fit.is_exponential() {
            let law = &fit.exponential;
            format!(
                "{name} ≈ {} · exp(r · {size}) with r = {}{}, which fits better than a power (exponent {:.2})",
                rounded(law.prefactor, 3),
                rounded(law.rate, 3),
                law.standard_error
                    .map(|error| format!(" ± {}", rounded(error, 2)))
                    .unwrap_or_default(),
                fit.exponent
            )
        } else {
            let range = fit
                .exponent_range
                .map(|[least, most]| format!("; the bounds allow {least:.2} to {most:.2}"));
            format!(
                "{name} ≈ {} · {size}^p with p = {:.3}{}{}",
                rounded(fit.prefactor, 3),
                fit.exponent,
                fit.standard_error
                    .map(|error| format!(" ± {:.3}", error.max(1e-3)))
                    .unwrap_or_default(),
                range.unwrap_or_default()
            )
        };
        let fitted = self.observations().len();
        if fitted < self.values.len() {
            sentence += &format!(", from {fitted} of the {} values", self.values.len());
        }
        sentence + "."
    }

    pub(super) fn time_name(&self) -> String {
        match self.results.first() {
            Some(run) if run.distance() == Distance::Tv => t_mix(run.epsilon()),
            _ => "time to ε".into(),
        }
    }

    /// What [`Scan::sizes`] count.
    pub(super) fn size_name(&self) -> &str {
        if self.key == "size" && self.values.iter().any(|value| value.as_text().is_some()) {
            "sites"
        } else {
            &self.key
        }
    }

    pub(super) fn time_axis_name(&self) -> String {
        self.time_unit
            .as_ref()
            .map_or("steps".into(), |unit| format!("steps / ({})", Value::from(unit.as_str())))
    }

    /// The keys that all the runs share.
    pub(super) fn family_line(&self) -> String {
        let mut shared = self.results.first().map(|run| run.keys().clone()).unwrap_or_default();
        shared.retain(|name, value| {
            self.results.iter().all(|run| run.keys().get(name) == Some(value))
        });
        let start = shared.get("start").map(|start| format!(" from {start}")).unwrap_or_default();
        format!("{}{start}, as {} varies", model_line(&shared), self.key)
    }
}

impl Report for Scan {
    const FORMATS: &'static [Format] = DRAWN_FORMATS;

    fn text(&self) -> String {
        let (mut rows, mut curves) = (Vec::new(), Vec::new());
        for ((value, run), &unit) in self.values.iter().zip(&self.results).zip(&self.units) {
            let mut row =
                vec![(self.key.clone(), value.to_string()), (self.time_name(), run.outcome())];
            if self.time_unit.is_some() {
                row.push((
                    self.time_axis_name(),
                    run.mixing_time().map_or("-".into(), |steps| rounded(steps as f64 / unit, 4)),
                ));
            }
            if let Run::Simulated(result) = run {
                row.push(("at least".into(), count(result.mixing_time.lower)));
                row.push(("at most".into(), result.mixing_time.upper.map_or("-".into(), count)));
                row.push((
                    "acceptance".into(),
                    result.acceptance.map_or("-".into(), |it| rounded(it, 3)),
                ));
                row.push(("verdict".into(), cell(Some(result.verdict)).replace('"', "")));
            }
            let (names, cells) = row.into_iter().unzip();
            if rows.is_empty() {
                rows.push(names);
            }
            rows.push(cells);
            curves.push(
                run.line(unit)
                    .into_iter()
                    .map(|(time, distance)| (time as f32, distance.min(4.0) as f32))
                    .collect(),
            );
        }
        format!(
            "{}\n\nDistance against {}\n{}\n{}\n{}\n",
            self.family_line(),
            self.time_axis_name(),
            plot(&curves, self.results.first().map_or(0.0, Run::epsilon)),
            columns(&rows, 0),
            self.sentence()
        )
    }

    /// Each result's own table, after the value, the time in units and the mixing time.
    fn table(&self) -> Vec<Vec<String>> {
        let mut rows = Vec::new();
        for ((value, run), &unit) in self.values.iter().zip(&self.results).zip(&self.units) {
            let own = match run {
                Run::Simulated(result) => result.table(),
                Run::Exact(result) => result.table(),
            };
            if rows.is_empty() {
                rows.push(
                    [&header(&["key", "value", "mixing_time", "time"])[..], &own[0]].concat(),
                );
            }
            let (value, mixing_time) = (value_cell(value), cell(run.mixing_time()));
            for ((time, _), row) in run.line(unit).into_iter().zip(&own[1..]) {
                let first = header(&[&self.key, &value, &mixing_time, &cell(Some(time))]);
                rows.push([&first[..], row].concat());
            }
        }
        rows
    }

    fn svg(&self) -> std::io::Result<String> {
        figures::scan(self).svg()
    }

    fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}
