//! The H-representation of a polytope, as cdd, lrs and volesti write it.

use std::path::Path;

use super::file::{at_line, in_file, quoted, read_text};
use super::number::{real, whole};
use crate::error::Result;

const MAX_ROWS: usize = 1 << 14;
const MAX_COLUMNS: usize = 1025;

/// Reads an `.ine` file as rows `[a1, …, ad, b]` meaning a·x ≤ b. An equation gives two rows.
pub fn read_polytope(path: &Path) -> Result<Vec<Vec<f64>>> {
    let text = read_text(path)?;
    let mut lines =
        text.lines().map(str::trim).zip(1..).filter(|(text, _)| !is_blank_or_comment(text));
    let mut options = Options::default();
    loop {
        let (text, line) = lines
            .next()
            .ok_or_else(|| in_file(path, "has no `begin` line, as a cdd .ine file does"))?;
        if keyword(text) == "begin" {
            break;
        }
        options.note(text, line).map_err(|problem| at_line(path, line, problem))?;
    }
    let (text, line) = lines.next().ok_or_else(|| in_file(path, "ends after `begin`"))?;
    let (stated, width) = sizes(text).map_err(|problem| at_line(path, line, problem))?;

    let (mut rows, mut row) = (Vec::new(), Vec::new());
    loop {
        let (text, line) =
            lines.next().ok_or_else(|| in_file(path, "has no `end` line; is it cut short?"))?;
        let refuse = |problem| at_line(path, line, problem);
        if keyword(text) == "end" {
            if !row.is_empty()
                || stated.is_some_and(|stated| stated != rows.len())
                || rows.is_empty()
            {
                return Err(refuse(format!(
                    "`end` comes early, after {} whole rows of {width}",
                    rows.len()
                )));
            }
            break;
        }
        if rows.len() == stated.unwrap_or(MAX_ROWS) {
            return Err(refuse(format!(
                "expected `end` after {} rows, found {}",
                rows.len(),
                quoted(text)
            )));
        }
        // A long row may be wrapped, but the next one starts a line.
        for word in text.split_whitespace().take_while(|word| !is_blank_or_comment(word)) {
            if row.len() == width {
                return Err(refuse(format!(
                    "this row, or the one before, does not have the stated {width} numbers"
                )));
            }
            row.push(rational(word).map_err(refuse)?);
        }
        if row.len() == width {
            // The file's `b c1 … cd` means b + c·x ≥ 0.
            rows.push(negated(&row[1..]).chain([row[0]]).collect::<Vec<f64>>());
            row.clear();
        }
    }
    for (text, line) in lines {
        options.note(text, line).map_err(|problem| at_line(path, line, problem))?;
    }
    options.apply(path, rows, width)
}

/// What the lines outside `begin` and `end` add to the rows.
#[derive(Default)]
struct Options {
    /// The numbers of the rows that are equations, and the line that lists them.
    equations: Vec<f64>,
    line: usize,
    /// Whether every coordinate is at least 0.
    nonnegative: bool,
}

impl Options {
    fn note(&mut self, text: &str, line: usize) -> Result<(), String> {
        match keyword(text).as_str() {
            "v-representation" | "hull" if text.split_whitespace().count() == 1 => {
                return Err(
                    "these are vertices; convert them to an H-representation with cdd or lrs"
                        .into(),
                );
            }
            "linearity" | "equality" | "partial_enum" => {
                let numbers = text.split_whitespace().skip(1).take(MAX_ROWS + 2).map(real);
                match numbers.collect::<Result<Vec<_>, _>>()?.split_first() {
                    Some((&count, rows))
                        if count == rows.len() as f64 && self.equations.is_empty() =>
                    {
                        (self.equations, self.line) = (rows.to_vec(), line);
                    }
                    _ => {
                        return Err(
                            "expected one line `linearity K`, with K row numbers after the K"
                                .into(),
                        );
                    }
                }
            }
            "nonnegative" => self.nonnegative = true,
            _ => {}
        }
        Ok(())
    }

    fn apply(self, path: &Path, mut rows: Vec<Vec<f64>>, width: usize) -> Result<Vec<Vec<f64>>> {
        let count = rows.len();
        for row in self.equations {
            let row = whole("a `linearity` row", row, 1..=count)
                .map_err(|problem| at_line(path, self.line, problem))?;
            rows.push(negated(&rows[row - 1]).collect());
        }
        if self.nonnegative {
            rows.extend(
                (0..width - 1)
                    .map(|axis| (0..width).map(|i| if i == axis { -1.0 } else { 0.0 }).collect()),
            );
        }
        Ok(rows)
    }
}

fn is_blank_or_comment(text: &str) -> bool {
    // lrs writes `*****` for a number of rows that it does not know yet.
    let is_size_line = text.starts_with("*****") && text.ends_with(" rational");
    text.is_empty() || (text.starts_with(['*', '#', '%']) && !is_size_line)
}

fn keyword(text: &str) -> String {
    text.split_whitespace().next().unwrap_or_default().to_lowercase()
}

/// The number of rows, if it is stated, and of columns.
fn sizes(text: &str) -> Result<(Option<usize>, usize), String> {
    let words: Vec<&str> = text.split_whitespace().take(4).collect();
    let (rows, columns) = match words[..] {
        [rows, columns] => (rows, columns),
        [rows, columns, kind] if kind.starts_with(char::is_alphabetic) => (rows, columns),
        _ => {
            return Err(format!(
                "expected sizes such as `6 4 real` after `begin`, found {}",
                quoted(text)
            ));
        }
    };
    let rows = if rows == "*****" {
        None
    } else {
        Some(whole("the number of rows", real(rows)?, 1..=MAX_ROWS)?)
    };
    Ok((rows, whole("the number of columns", real(columns)?, 2..=MAX_COLUMNS)?))
}

fn rational(word: &str) -> Result<f64, String> {
    let Some((numerator, denominator)) = word.split_once('/') else { return real(word) };
    match (real(numerator), real(denominator)) {
        (Ok(numerator), Ok(denominator)) if (numerator / denominator).is_finite() => {
            Ok(numerator / denominator)
        }
        _ => Err(format!("expected a finite fraction such as 10/3, found {}", quoted(word))),
    }
}

/// Subtracting from zero never gives −0.
fn negated(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().map(|value| 0.0 - value)
}
