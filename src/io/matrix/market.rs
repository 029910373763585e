//! The Matrix Market exchange format.

use std::path::Path;

use crate::error::Result;
use crate::io::file::{at_line, count_values, in_file, quoted};
use crate::io::number::{numbers, whole};
use crate::io::{MAX_SIDE, MAX_VALUES, Matrix};

/// What the first line says of the rest.
struct Banner {
    /// Entries come with their places, rather than column by column.
    coordinate: bool,
    /// Entries have no values, and stand for 1.
    pattern: bool,
    /// The factor that turns an entry into its mirror image, where only one triangle is stored.
    mirror: Option<f64>,
}

/// Reads text that starts with a Matrix Market banner.
pub fn parse(path: &Path, text: &str) -> Result<Matrix> {
    let mut lines = text.lines().map(str::trim).zip(1..).filter(|(text, _)| !text.is_empty());
    let (first, line) = lines.next().unwrap_or(("", 1));
    let banner = Banner::parse(first).map_err(|problem| at_line(path, line, problem))?;
    let mut lines = lines.filter(|(text, _)| !text.starts_with('%'));
    let (sizes, line) =
        lines.next().ok_or_else(|| in_file(path, "ends before the line of sizes"))?;
    let (rows, columns, stated) =
        banner.sizes(sizes).map_err(|problem| at_line(path, line, problem))?;
    let expected = match (stated, banner.mirror) {
        (Some(count), _) => count,
        (None, None) => count_values(path, &[rows, columns])?,
        (None, Some(factor)) => {
            (count_values(path, &[rows, columns])? + rows) / 2 - rows * usize::from(factor < 0.0)
        }
    };

    let first_row = |column| banner.mirror.map_or(0, |factor| column + usize::from(factor < 0.0));
    let mut places =
        (0..columns).flat_map(|column| (first_row(column)..rows).map(move |row| (row, column)));
    let mut entry = |text: &str| -> Result<(usize, usize, f64), String> {
        if !banner.coordinate {
            let [value] = numbers(text, "one value")?;
            return places
                .next()
                .map(|(i, j)| (i, j, value))
                .ok_or_else(|| "one value too many".into());
        }
        let [row, column, value] = match banner.pattern {
            true => numbers(text, "a row and a column").map(|[row, column]| [row, column, 1.0])?,
            false => numbers(text, "a row, a column and a value")?,
        };
        Ok((
            whole("the row", row, 1..=rows)? - 1,
            whole("the column", column, 1..=columns)? - 1,
            value,
        ))
    };
    let mut entries = Vec::new();
    for (text, line) in lines {
        if entries.len() == expected {
            return Err(at_line(
                path,
                line,
                format!("more entries than the {expected} that the sizes promise"),
            ));
        }
        let (row, column, value) = entry(text).map_err(|problem| at_line(path, line, problem))?;
        entries.push((row as u32, column as u32, value));
    }
    if entries.len() < expected {
        return Err(in_file(
            path,
            format!("ends after {} of its {expected} entries", entries.len()),
        ));
    }
    if let Some(factor) = banner.mirror {
        entries = mirrored(path, Matrix::from_entries(rows, columns, entries).entries, factor)?;
    }
    let matrix = Matrix::from_entries(rows, columns, entries);
    match matrix.entries.iter().find(|entry| !entry.2.is_finite()) {
        Some((i, j, _)) => {
            Err(in_file(path, format!("the entries at {} {} sum to infinity", i + 1, j + 1)))
        }
        None => Ok(matrix),
    }
}

/// Sorted `entries` and their images in the diagonal. One that is already there would count twice.
fn mirrored(
    path: &Path,
    mut entries: Vec<(u32, u32, f64)>,
    factor: f64,
) -> Result<Vec<(u32, u32, f64)>> {
    let images: Vec<_> =
        entries.iter().filter(|(i, j, _)| i != j).map(|&(i, j, x)| (j, i, factor * x)).collect();
    let is_stored = |place| entries.binary_search_by_key(&place, |&(i, j, _)| (i, j)).is_ok();
    if let Some((i, j, _)) = images.iter().find(|&&(i, j, _)| i > j && is_stored((i, j))) {
        let (i, j) = (i + 1, j + 1);
        return Err(in_file(
            path,
            format!("has both {i} {j} and {j} {i}; keep one triangle, or call it `general`"),
        ));
    }
    entries.extend(images);
    Ok(entries)
}

impl Banner {
    fn parse(line: &str) -> Result<Banner, String> {
        let line = line.to_lowercase();
        let words: Vec<&str> =
            line.split_whitespace().skip_while(|&word| word != "matrix").take(5).collect();
        let [_, format, field, symmetry] = words[..] else {
            return Err(
                "expected a banner such as `%%MatrixMarket matrix coordinate real general`".into(),
            );
        };
        let unknown =
            |word, known| Err(format!("the banner says {}; it must be {known}", quoted(word)));
        let coordinate = match format {
            "coordinate" => true,
            "array" => false,
            _ => return unknown(format, "`coordinate` or `array`"),
        };
        let pattern = match field {
            "real" | "double" | "integer" | "unsigned-integer" => false,
            "pattern" if coordinate => true,
            _ => return unknown(field, "`real`, `integer` or, for coordinates, `pattern`"),
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" | "hermitian" => Some(1.0),
            "skew-symmetric" => Some(-1.0),
            _ => return unknown(symmetry, "`general`, `symmetric` or `skew-symmetric`"),
        };
        Ok(Banner { coordinate, pattern, mirror })
    }

    /// The numbers of rows, of columns and, where it is stated, of entries.
    fn sizes(&self, line: &str) -> Result<(usize, usize, Option<usize>), String> {
        let (rows, columns, count) = if self.coordinate {
            let [rows, columns, count] = numbers(line, "the numbers of rows, columns and entries")?;
            (rows, columns, Some(whole("the number of entries", count, 0..=MAX_VALUES)?))
        } else {
            let [rows, columns] = numbers(line, "the numbers of rows and columns")?;
            (rows, columns, None)
        };
        if self.mirror.is_some() && rows != columns {
            return Err(format!(
                "a symmetric matrix must be square, but this is {rows} by {columns}"
            ));
        }
        let side = |what, length| whole(what, length, 1..=MAX_SIDE);
        Ok((side("the number of rows", rows)?, side("the number of columns", columns)?, count))
    }
}
