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
    /// The GPU was asked for and is sound, but cannot run these chains. The CPU can.
    #[error("backend: {0}; use `cpu` or `auto`")]
    Unsupported(String),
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
        .filter_map(|name| Some((slips(&word, &name.to_lowercase())?, name)))
        .min_by_key(|&(slips, _)| slips)
        .map_or_else(String::new, |(_, name)| format!("; did you mean `{name}`?"))
}

/// The letters in which `word` differs from `name`, if it could be a slip for it or its beginning.
fn slips(word: &str, name: &str) -> Option<usize> {
    /// One letter in this many may be wrong.
    const LETTERS_TO_A_SLIP: usize = 3;
    /// A name no longer than this is part of many others, as `sin` is of `asin` and `sinh`.
    const SHORT: usize = 3;

    let digits = |text: &str| text.replace(|letter: char| !letter.is_ascii_digit(), "");
    let extends_short_name = name.len() <= SHORT && word != name && word.contains(name);
    if extends_short_name || digits(word) != digits(name) {
        return None;
    }
    let slips = strsim::damerau_levenshtein(word, name);
    let is_close = slips * LETTERS_TO_A_SLIP <= word.len().max(name.len());
    let is_beginning = word.len() > SHORT && name.starts_with(word);
    (is_close || is_beginning).then_some(slips)
}
