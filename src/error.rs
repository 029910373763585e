//! What can go wrong, sorted by who can put it right.

use std::fmt::Display;
use std::path::PathBuf;

/// The library's result type.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call gave no answer.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a model, a file or an option, or a size past a documented limit.
    #[error("{subject}: {problem}")]
    Input {
        /// The key, option, or file and line at fault.
        subject: String,
        /// What was found, and what would do.
        problem: String,
    },
    /// No adapter was found, or the device failed or left work unfinished.
    #[error("GPU: {0}")]
    Device(String),
    /// A result could not be written.
    #[error("{}: {source}", path.display())]
    Output {
        /// The file being written.
        path: PathBuf,
        /// The operating system's reason.
        source: std::io::Error,
    },
    /// A numerical method did not reach its tolerance.
    #[error("{0}")]
    Numerical(String),
    /// The run was cancelled before it had anything to report.
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// A mistake in the input.
    pub fn input(subject: impl Display, problem: impl Display) -> Self {
        Self::Input { subject: subject.to_string(), problem: problem.to_string() }
    }
}

/// "; did you mean …?" when one of `known` is a near miss for `word`, and otherwise nothing.
pub(crate) fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    known
        .into_iter()
        .map(|name| (strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase()), name))
        .filter(|&(likeness, _)| likeness >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}
