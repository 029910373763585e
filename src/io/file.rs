//! Files as bytes and text, and errors that point into them.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{MAX_BYTES, MAX_VALUES};
use crate::error::{Error, Result};

/// A file's text, with `\n` ending its lines. It is UTF-8 unless a byte-order mark says UTF-16.
pub fn read_text(path: &Path) -> Result<String> {
    decode(path, &read_bytes(path)?)
}

/// What a file of numbers holds, judged by its first bytes rather than its name.
pub enum Contents {
    Npy(Vec<u8>),
    Market(String),
    Table(String),
}

impl Contents {
    pub fn read(path: &Path) -> Result<Contents> {
        let bytes = read_bytes(path)?;
        if bytes.starts_with(b"\x93NUMPY") {
            return Ok(Contents::Npy(bytes));
        }
        let text = decode(path, &bytes)?;
        let banner =
            text.trim_start().strip_prefix('%').map(|rest| rest.trim_start_matches(['%', ' ']));
        if banner
            .and_then(|banner| banner.get(..12))
            .is_some_and(|word| word.eq_ignore_ascii_case("MatrixMarket"))
        {
            Ok(Contents::Market(text))
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("mtx")) {
            // Read as a table, its sizes and indices would pass for values.
            Err(at_line(
                path,
                1,
                "expected a banner such as `%%MatrixMarket matrix coordinate real general`",
            ))
        } else {
            Ok(Contents::Table(text))
        }
    }
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |error| in_file(path, format!("cannot be read: {error}"));
    let file = File::open(path).map_err(unreadable)?;
    let stated = file.metadata().map_err(unreadable)?.len();
    let mut bytes = Vec::new();
    // A pipe states no length, so the reading is bounded too.
    if stated > MAX_BYTES
        || file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable)? as u64 > MAX_BYTES
    {
        return Err(in_file(path, format!("larger than the limit of {} GiB", MAX_BYTES >> 30)));
    }
    Ok(bytes)
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        return Err(in_file(
            path,
            "not a text file; unpack an archive, and save a workbook as CSV in UTF-8",
        ));
    }
    Ok(if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    })
}

/// A mistake in a file as a whole.
pub fn in_file(path: &Path, problem: impl Display) -> Error {
    Error::input(path.display(), problem)
}

/// A mistake on a line, counted from 1.
pub fn at_line(path: &Path, line: usize, problem: impl Display) -> Error {
    Error::input(format!("{}:{line}", path.display()), problem)
}

/// A piece of a file, in backquotes and short enough for a message.
pub fn quoted(text: &str) -> String {
    let mut characters = text.chars().map(|c| if c.is_control() { ' ' } else { c });
    let start: String = characters.by_ref().take(40).collect();
    format!("`{start}{}`", if characters.next().is_some() { "…" } else { "" })
}

/// The number of values in an array of this shape, if it is within the limit.
pub fn count_values(path: &Path, shape: &[usize]) -> Result<usize> {
    match shape.iter().fold(1, |count: usize, &side| count.saturating_mul(side)) {
        0 => Err(in_file(path, "holds no numbers")),
        count @ ..=MAX_VALUES => Ok(count),
        _ => Err(in_file(
            path,
            format!("its shape, {shape:?}, is past the limit of {MAX_VALUES} values"),
        )),
    }
}
