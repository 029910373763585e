//! A scan's warnings. Each is given once, with the runs that it concerns.

use super::fit::Fit;
use super::{Run, Scan};
use crate::warning::{Warning, WarningCode};

/// The most runs that a warning names besides its first.
const NAMED_RUNS: usize = 4;

impl Scan {
    /// The warning that some series follows no law.
    pub(super) fn poor_fit(&self) -> Option<Warning> {
        let mut poor = self.series.iter().filter(|it| it.fit.as_ref().is_some_and(Fit::is_poor));
        let message = format!(
            "{}neither a power nor an exponential of `{}` fits the {}s{}; a law may hold over a narrower range, or at larger sizes",
            poor.next()?.preamble(),
            self.key,
            self.timescale.noun(),
            likewise(poor.map(|series| series.settings().join(", ")).collect())
        );
        Some(Warning::new(WarningCode::PoorFit, message))
    }
}

/// The runs' warnings, where those that differ only in their figures are given once.
pub fn each_once(runs: &[Run], label: impl Fn(usize) -> String) -> Vec<Warning> {
    let wording = |warning: &Warning| {
        let words = warning.message.split_whitespace();
        words.filter(|word| !word.contains(|it: char| it.is_ascii_digit())).collect::<String>()
    };
    let mut kinds: Vec<(&Warning, Vec<String>)> = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        for warning in run.warnings() {
            let is_alike =
                |first: &Warning| first.code == warning.code && wording(first) == wording(warning);
            match kinds.iter_mut().find(|(first, _)| is_alike(first)) {
                Some((_, labels)) => labels.push(label(index)),
                None => kinds.push((warning, vec![label(index)])),
            }
        }
    }
    let merged = |(first, mut labels): (&Warning, Vec<String>)| {
        labels.dedup();
        let later = labels.split_off(1);
        Warning::new(first.code, format!("at {}, {}{}", labels[0], first.message, likewise(later)))
    };
    kinds.into_iter().map(merged).collect()
}

/// " (likewise at …)" for some more runs, and nothing for none.
fn likewise(mut labels: Vec<String>) -> String {
    if labels.is_empty() {
        return String::new();
    }
    if labels.len() > NAMED_RUNS {
        let more = format!("and {} more", labels.len() - NAMED_RUNS);
        labels.truncate(NAMED_RUNS);
        labels.push(more);
    }
    format!(" (likewise at {})", labels.join("; "))
}
