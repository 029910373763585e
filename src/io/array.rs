//! Dense arrays.

use std::path::Path;

use super::file::{Contents, at_line, count_values};
use super::layout::counts_from;
use super::table::Table;
use super::{Matrix, market, npy};
use crate::error::Result;

/// Finite numbers along any number of axes.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis. A single row or column of a text file has one axis.
    pub shape: Vec<usize>,
    /// In row-major order.
    pub values: Vec<f64>,
}

impl Array {
    /// A matrix with its zeros written out. `source` names it if it is too large.
    pub fn from_matrix(source: &Path, matrix: Matrix) -> Result<Self> {
        let shape = vec![matrix.rows, matrix.columns];
        let mut values = vec![0.0; count_values(source, &shape)?];
        for (row, column, value) in matrix.entries {
            values[row as usize * matrix.columns + column as usize] = value;
        }
        Ok(Self { shape, values })
    }
}

/// Reads delimited text, `.npy` or Matrix Market.
pub fn read_array(path: &Path) -> Result<Array> {
    let mut array = match Contents::read(path)? {
        Contents::Npy(bytes) => return npy::parse(path, &bytes),
        Contents::Table(text) => parse_table(path, &text)?,
        Contents::Market(text) => Array::from_matrix(path, market::parse(path, &text)?)?,
    };
    if array.shape.contains(&1) {
        array.shape = vec![array.values.len()];
    }
    Ok(array)
}

/// The numbers of delimited text, with two axes.
pub fn parse_table(path: &Path, text: &str) -> Result<Array> {
    let table = Table::new(path, text)?;
    let mut values = Vec::new();
    // With `index=False` pandas heads unnamed columns 0, 1, …, and writes its floats with a point.
    let mut like_pandas = table.layout.names.is_none();
    table.each_full_row(|_, cells| {
        like_pandas &= if values.is_empty() {
            counts_from(0, cells.iter().copied())
        } else {
            cells.iter().all(|cell| cell.contains(['.', 'e']))
        };
        for cell in cells {
            values.push(table.mark.value(cell)?);
        }
        Ok(())
    })?;
    let columns = table.layout.columns.len();
    let rows = values.len().checked_div(columns).unwrap_or(0);
    count_values(path, &[rows, columns])?;
    if like_pandas && rows > 1 && rows != columns {
        let problem =
            "this row may be data or pandas' column numbers; write its 0 as 0.0, or remove the row";
        return Err(at_line(path, table.layout.first_line, problem));
    }
    Ok(Array { shape: vec![rows, columns], values })
}
