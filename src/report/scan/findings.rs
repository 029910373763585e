//! What a scan finds, in sentences: its laws, its quickest values, and its spread over disorder.

use super::headed_columns;
use crate::jobs::scan::compare::DISORDER_SHARES;
use crate::jobs::{Best, Disorder, Fit, Scan, Series};
use crate::report::text::{counted, percent, rounded, with_error};
use crate::spec::{Keys, Value};

/// The most rivals of the best run that a sentence names.
const NAMED_RIVALS: usize = 4;

/// Some keys' values, as `beta = 0.1, h = 2`.
pub(in crate::report) fn settings(keys: &Keys) -> String {
    keys.iter().map(|(key, value)| format!("{key} = {value}")).collect::<Vec<_>>().join(", ")
}

/// A finding as a sentence, after the keys that it holds at.
fn stated(at: &Keys, finding: &str) -> String {
    if !at.is_empty() {
        return format!("At {}, {finding}.", settings(at));
    }
    let mut sentence = format!("{finding}.");
    if let Some(first) = sentence.get_mut(..1).filter(|_| !finding.starts_with("t_mix")) {
        first.make_ascii_uppercase();
    }
    sentence
}

impl Scan {
    /// The growth law in one plain sentence, or the quickest value where the key is no size, or the
    /// median over disorder. If several keys varied, there is a line for each series.
    pub fn sentence(&self) -> String {
        if !self.disorder.is_empty() {
            return Vec::from_iter(self.disorder.iter().map(|it| self.median(it))).join("\n");
        }
        let line = |series: &Series| {
            let finding = match &series.fit {
                Some(fit) => self.law(series, fit),
                None if self.is_size => format!(
                    "a growth law needs {}s at two or more positive numeric values",
                    self.timescale.noun()
                ),
                None => match self.best_of(series.runs.clone()) {
                    Some(best) => self.quickest(&best, |key| key == self.key),
                    None => format!("no run gave a {}", self.timescale.noun()),
                },
            };
            stated(&series.at, &finding)
        };
        let lines =
            self.all_series().iter().map(line).chain(self.overall_best()).collect::<Vec<_>>();
        lines.join("\n")
    }

    /// The best of all the series, at the largest size if one varied.
    fn overall_best(&self) -> Option<String> {
        let size = |best: &&Best| self.sizes.get(best.run).copied().flatten().unwrap_or(0.0);
        let best = self.best.iter().max_by(|a, b| size(a).total_cmp(&size(b)));
        let best = best.filter(|_| self.series.len() > 1)?;
        let is_tuned = |key: &str| !(self.is_size && key == self.key);
        let mut at = best.at.clone();
        at.retain(|key, _| !is_tuned(key));
        let overall = if at.is_empty() { "of them all, " } else { "" };
        Some(stated(&at, &format!("{overall}{}", self.quickest(best, is_tuned))))
    }

    fn quickest(&self, best: &Best, is_tuned: impl Fn(&str) -> bool) -> String {
        let place = |run: usize| {
            let mut keys = self.keys_at(run);
            keys.retain(|key, _| is_tuned(key));
            settings(&keys)
        };
        let steps = self.steps(best.run).map_or(String::new(), |steps| match steps.error {
            Some(error) => format!("{} steps", with_error(steps.value, error)),
            None => counted(steps.value as u64, "step"),
        });
        let least = match self.time(best.run).filter(|_| self.time_unit.is_some()) {
            Some(time) => {
                let exactly = || rounded(time.value, 3);
                let shown = time.error.map_or_else(exactly, |error| with_error(time.value, error));
                format!("{shown}, which is {steps}")
            }
            None => steps,
        };
        let name = self.time_name_in(self.time_unit.as_deref());
        let mut finding = format!("the least {name} found is at {}: {least}", place(best.run));
        if !best.rivals.is_empty() {
            let mut rivals: Vec<_> =
                best.rivals.iter().take(NAMED_RIVALS).map(|&run| place(run)).collect();
            let unnamed = best.rivals.len() - rivals.len();
            rivals.extend((unnamed > 0).then(|| format!("{unnamed} more")));
            finding += &format!(", though it may be as small at {}", rivals.join(" or "));
        }
        finding
    }

    fn median(&self, disorder: &Disorder) -> String {
        let [low, median, high] = DISORDER_SHARES.map(|share| quantile_cell(disorder, share));
        let finding = format!(
            "over {} of the disorder the median {} is {median}, and the middle 80% lie from {low} to {high}",
            counted(disorder.runs.len() as u64, "sample"),
            self.time_name_in(self.time_unit.as_deref()),
        );
        stated(&disorder.at, &finding)
    }

    /// A table of the quantiles over disorder, if seeds varied beside another key.
    pub(super) fn disorder_text(&self) -> Option<String> {
        let row = |disorder: &Disorder| {
            let mut row: Vec<_> =
                disorder.at.iter().map(|(key, value)| (key.clone(), value.to_string())).collect();
            row.push(("samples".into(), disorder.runs.len().to_string()));
            row.push(("untimed".into(), disorder.untimed.to_string()));
            row.extend(
                DISORDER_SHARES.map(|share| (percent(share), quantile_cell(disorder, share))),
            );
            row
        };
        let name = self.time_name_in(self.time_unit.as_deref());
        let table = headed_columns(self.disorder.iter().map(row).collect());
        (self.disorder.len() > 1).then(|| format!("Quantiles of {name} over the disorder\n{table}"))
    }

    fn law(&self, series: &Series, fit: &Fit) -> String {
        let name = self.time_name_in(fit.time_unit.as_deref());
        let size = self.size_name();
        if fit.is_poor() {
            return format!(
                "neither a power nor an exponential of {size} fits {name}: the law misses by a factor of about {}",
                rounded(fit.typical_miss(), 3)
            );
        }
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
        if let Some(misfit) = fit.chi_squared.filter(|_| fit.has_corrections()) {
            sentence += &format!(
                "; the times stray from it by more than their errors (χ² = {} per degree of freedom)",
                rounded(misfit, 2)
            );
        }
        let fitted = self.observations(series.runs.clone(), false).len();
        if fitted < series.runs.len() {
            sentence += &format!(", from {fitted} of the {} values", series.runs.len());
        }
        sentence
    }

    /// The time's name, over a unit's formula if there is one.
    pub(in crate::report) fn time_name_in(&self, unit: Option<&str>) -> String {
        match unit {
            Some(unit) => format!("{} / ({})", self.time_name(), Value::from(unit)),
            None => self.time_name(),
        }
    }
}

fn quantile_cell(disorder: &Disorder, share: f64) -> String {
    let time = disorder.quantiles.get(&share.to_string()).copied().flatten();
    time.map_or("beyond reach".into(), |time| rounded(time, 3))
}
