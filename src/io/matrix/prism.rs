//! The `.tra` files in which PRISM lists a Markov chain's transitions.

use std::path::Path;

use crate::error::Result;
use crate::io::file::{at_line, in_file};
use crate::io::number::{numbers, whole};
use crate::io::{MAX_SIDE, MAX_VALUES, Matrix};

/// Reads the numbers of states and transitions, and then a line `from to probability` for each.
pub fn parse(path: &Path, text: &str) -> Result<Matrix> {
    let is_data = |text: &str| !text.is_empty() && !text.starts_with('#');
    let mut lines = text.lines().map(str::trim).zip(1..).filter(|(text, _)| is_data(text));
    let (first, line) = lines.next().ok_or_else(|| in_file(path, "holds no numbers"))?;
    let (states, stated) = sizes(first).map_err(|problem| at_line(path, line, problem))?;
    let found = lines.clone().count();
    if found != stated {
        return Err(at_line(
            path,
            line,
            format!("{stated} transitions are stated; {found} follow"),
        ));
    }
    let entry = |text: &str| -> Result<_, String> {
        // The name of an action may follow.
        let is_action = |(_, last): &(&str, &str)| last.starts_with(char::is_alphabetic);
        let text = text.rsplit_once(char::is_whitespace).filter(is_action).map_or(text, |it| it.0);
        let [from, to, chance] = numbers(text, "two states and a probability")?;
        let state = |number| whole("a state", number, 0..=states - 1);
        Ok((state(from)? as u32, state(to)? as u32, chance))
    };
    let entries = lines.map(|(text, line)| entry(text).map_err(|it| at_line(path, line, it)));
    Ok(Matrix::from_entries(states, states, entries.collect::<Result<_>>()?))
}

fn sizes(line: &str) -> Result<(usize, usize), String> {
    let [states, transitions] =
        numbers(line, "the numbers of states and transitions, as PRISM writes them for a DTMC")?;
    let states = whole("the number of states", states, 1..=MAX_SIDE)?;
    Ok((states, whole("the number of transitions", transitions, 1..=MAX_VALUES)?))
}
