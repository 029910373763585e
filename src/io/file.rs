//! Files as bytes and text, and errors that point into them.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{MAX_BYTES, MAX_VALUES};
use crate::error::{Error, Result};
use crate::memory;

/// So many bytes are looked at before the rest of a file is read.
const HEAD_BYTES: u64 = 1 << 12;
/// The memory that a value may take on its way from a file into a model, copies included.
const BYTES_PER_VALUE: f64 = 32.0;
const NPY_MAGIC: &[u8] = b"\x93NUMPY";

/// What to add to a message about text that TOML's escapes may have changed.
pub const BACKSLASH_HINT: &str =
    r"; in TOML, a path with backslashes needs single quotes, as in 'data\table.csv'";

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
        if bytes.starts_with(NPY_MAGIC) {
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
    let unreadable = |error| {
        // TOML turns the `\t` of "data\table.csv" into a tab.
        let is_escaped = path.to_string_lossy().contains(char::is_control);
        let hint = if is_escaped { BACKSLASH_HINT } else { "" };
        in_file(path, format!("cannot be read: {error}{hint}"))
    };
    let too_long = || in_file(path, format!("larger than the limit of {} GiB", MAX_BYTES >> 30));
    let file = File::open(path).map_err(unreadable)?;
    let stated = file.metadata().map_err(unreadable)?.len();
    if stated > MAX_BYTES {
        return Err(too_long());
    }
    check_memory(path, stated as f64)?;
    // A pipe states no length, so the reading is bounded too, and what is not text is refused early.
    let mut source = file.take(HEAD_BYTES);
    let mut bytes = Vec::with_capacity(stated as usize);
    source.read_to_end(&mut bytes).map_err(unreadable)?;
    if !bytes.starts_with(NPY_MAGIC) {
        decode(path, &bytes)?;
    }
    source.set_limit(MAX_BYTES + 1 - bytes.len() as u64);
    source.read_to_end(&mut bytes).map_err(unreadable)?;
    if source.limit() == 0 { Err(too_long()) } else { Ok(bytes) }
}

fn decode(path: &Path, bytes: &[u8]) -> Result<String> {
    // Each value starts a run of digits, and the text itself may be copied twice.
    let is_part = |byte: u8| byte.is_ascii_digit() || byte == b'.';
    let values = bytes.windows(2).filter(|pair| !is_part(pair[0]) && is_part(pair[1])).count();
    let needed = 2.0 * bytes.len() as f64 + BYTES_PER_VALUE * values as f64;
    check_memory(path, needed)?;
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

/// Refuses a file whose reading needs more `bytes` than there are.
pub fn check_memory(path: &Path, bytes: f64) -> Result<()> {
    memory::check(path.display(), bytes, "give a smaller file")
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
        count @ ..=MAX_VALUES => {
            check_memory(path, BYTES_PER_VALUE * count as f64)?;
            Ok(count)
        }
        _ => Err(in_file(
            path,
            format!("its shape, {shape:?}, is past the limit of {MAX_VALUES} values"),
        )),
    }
}
