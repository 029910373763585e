//! The H-representation of a polytope, as cdd, lrs and volesti write it.

use std::iter::Peekable;
use std::path::Path;

use super::file::{at_line, in_file, quoted, read_text};
use super::number::{real, whole};
use crate::error::Result;

const MAX_ROWS: usize = 1 << 14;
const MAX_COLUMNS: usize = 1025;

/// What lrs writes for a number of rows that it does not know yet.
const UNKNOWN_ROWS: &str = "*****";

/// A word that is not in a comment, and its line.
type Word<'a> = (&'a str, usize);

/// Reads an `.ine` file as rows `[a1, …, ad, b]` meaning a·x ≤ b. An equation gives two rows.
pub fn read_polytope(path: &Path) -> Result<Vec<Vec<f64>>> {
    let text = read_text(path)?;
    let words_on = |(text, line)| words_of(text).map(move |word| (word, line));
    let mut words = text.lines().zip(1..).flat_map(words_on).peekable();
    let mut options = Options::default();
    if !options.read(path, &mut words)? {
        return Err(in_file(path, "has no `begin` line, as a cdd .ine file does"));
    }
    let rows = read_rows(path, &mut words)?;
    if options.read(path, &mut words)? {
        return Err(in_file(path, "has a second `begin`; keep one polytope in a file"));
    }
    if let Some(line) = options.vertices {
        let problem = "these are vertices; convert them to an H-representation with cdd or lrs";
        return Err(at_line(path, line, problem));
    }
    options.apply(path, rows)
}

/// A line's words as far as any comment.
fn words_of(line: &str) -> impl Iterator<Item = &str> {
    let words = line.split_whitespace();
    let has_sizes = words.clone().last() == Some("rational");
    let starts_comment =
        move |word: &str| word.starts_with(['*', '#', '%']) && !(has_sizes && word == UNKNOWN_ROWS);
    words.take_while(move |word| !starts_comment(word))
}

/// Reads from the sizes to `end`. As in cdd and lrs, lines may break anywhere.
fn read_rows<'a>(
    path: &Path,
    words: &mut Peekable<impl Iterator<Item = Word<'a>>>,
) -> Result<Vec<Vec<f64>>> {
    let cut_short = || in_file(path, "has no `end` line; is it cut short?");
    let (rows, line) = words.next().ok_or_else(cut_short)?;
    let (columns, _) = words.next().ok_or_else(cut_short)?;
    let (stated, width) = sizes(rows, columns).map_err(|problem| at_line(path, line, problem))?;
    words.next_if(|(kind, _)| kind.starts_with(char::is_alphabetic) && !is(kind, "end"));

    let mut numbers = Vec::new();
    let mut lines = Vec::new();
    let end = loop {
        let (word, line) = words.next().ok_or_else(cut_short)?;
        if is(word, "end") {
            break line;
        }
        let refuse = |problem| at_line(path, line, problem);
        let most = stated.unwrap_or(MAX_ROWS);
        if numbers.len() == most * width {
            let found = quoted(word);
            return Err(refuse(format!(
                "expected `end` after {most} rows of {width}, found {found}"
            )));
        }
        numbers.push(rational(word).map_err(refuse)?);
        lines.push(line);
    };
    let count = numbers.len() / width;
    if count == 0 || numbers.len() != stated.unwrap_or(count) * width {
        let problem = format!("`end` comes early, after {count} whole rows of {width}");
        return Err(at_line(path, end, problem));
    }
    if let Some(line) = misshapen_line(&lines, count, width) {
        let problem = format!("this row does not have the stated {width} numbers");
        return Err(at_line(path, line, problem));
    }
    // The file's `b c1 … cd` means b + c·x ≥ 0.
    Ok(numbers.chunks(width).map(|row| negated(&row[1..]).chain([row[0]]).collect()).collect())
}

/// Given each number's line, the first that shows a slip rather than free format: there is a line for
/// each row but they are uneven, or the two sizes seem to be swapped.
fn misshapen_line(lines: &[usize], rows: usize, width: usize) -> Option<usize> {
    let mut runs = lines.chunk_by(|a, b| a == b);
    let are_swapped = rows > 1 && runs.clone().all(|run| run.len() == rows);
    let is_meant_as_rows = are_swapped || runs.clone().count() == rows;
    runs.find(|run| is_meant_as_rows && run.len() != width).map(|run| run[0])
}

/// What the lines outside `begin` and `end` add to the rows.
#[derive(Default)]
struct Options {
    /// The numbers of the rows that are equations, and the line that lists them.
    equations: Vec<f64>,
    line: usize,
    /// Whether every coordinate is at least 0.
    nonnegative: bool,
    /// The line which says that the rows are vertices.
    vertices: Option<usize>,
}

impl Options {
    /// Reads as far as a `begin`, and says whether there is one. A keyword that starts a line is an
    /// option, unless words follow it, as they do in a title.
    fn read<'a>(
        &mut self,
        path: &Path,
        words: &mut Peekable<impl Iterator<Item = Word<'a>>>,
    ) -> Result<bool> {
        let mut last_line = 0;
        while let Some((word, line)) = words.next() {
            let starts_line = std::mem::replace(&mut last_line, line) != line;
            let is_in_title = words.peek().is_some_and(|&(next, next_line)| {
                next_line == line && next.starts_with(char::is_alphabetic) && !is(next, "begin")
            });
            let keyword = word.trim_end_matches([',', ':']).to_lowercase();
            match keyword.as_str() {
                "v-representation" => self.vertices = Some(line),
                "h-representation" if starts_line => self.vertices = None,
                "begin" if !is_in_title => return Ok(true),
                "hull" | "nonnegative" | "linearity" | "equality" | "partial_enum"
                    if starts_line && is_in_title && word == keyword =>
                {
                    let problem = format!(
                        "`{word}` may be an option or begin a title; put `*` before a title"
                    );
                    return Err(at_line(path, line, problem));
                }
                _ if is_in_title || !starts_line => {}
                "hull" => self.vertices = Some(line),
                "nonnegative" => self.nonnegative = true,
                "linearity" | "equality" | "partial_enum" => {
                    self.line = line;
                    self.read_equations(words).map_err(|problem| at_line(path, line, problem))?;
                }
                _ => {}
            }
        }
        Ok(false)
    }

    /// Reads a count and then so many rows' numbers, between spaces or commas.
    fn read_equations<'a>(
        &mut self,
        words: &mut Peekable<impl Iterator<Item = Word<'a>>>,
    ) -> Result<(), String> {
        let is_numbers =
            |(word, _): &Word| word.starts_with(|it: char| it.is_numeric() || it == ',');
        let listed = std::iter::from_fn(|| words.next_if(is_numbers));
        let listed = listed.flat_map(|(word, _)| word.split(',')).filter(|word| !word.is_empty());
        match listed.take(MAX_ROWS + 2).map(real).collect::<Result<Vec<_>, _>>()?.split_first() {
            Some((&count, rows)) if count == rows.len() as f64 && self.equations.is_empty() => {
                self.equations = rows.to_vec();
                Ok(())
            }
            _ => Err("expected one line `linearity K`, with K row numbers after the K".into()),
        }
    }

    fn apply(self, path: &Path, mut rows: Vec<Vec<f64>>) -> Result<Vec<Vec<f64>>> {
        let count = rows.len();
        let width = rows[0].len();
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

fn is(word: &str, keyword: &str) -> bool {
    word.eq_ignore_ascii_case(keyword)
}

/// The number of rows, if it is stated, and of columns.
fn sizes(rows: &str, columns: &str) -> Result<(Option<usize>, usize), String> {
    let size = |word| {
        let found = quoted(word);
        real(word)
            .map_err(|_| format!("expected sizes such as `6 4 real` after `begin`, found {found}"))
    };
    let rows = match rows {
        UNKNOWN_ROWS => None,
        _ => Some(whole("the number of rows", size(rows)?, 1..=MAX_ROWS)?),
    };
    Ok((rows, whole("the number of columns", size(columns)?, 2..=MAX_COLUMNS)?))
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
