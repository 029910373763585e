//! Dense arrays.

use std::path::Path;

use super::file::{Contents, at_line, count_values};
use super::layout::counts_from;
use super::table::Table;
use super::{Matrix, market, npy};
use crate::error::{Error, Result};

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

    /// With one axis if it is a single row or column.
    fn squeezed(self) -> Self {
        if self.shape.contains(&1) { Self { shape: vec![self.values.len()], ..self } } else { self }
    }
}

/// What a file of numbers may mean.
#[derive(Debug)]
pub struct Readings {
    /// All of its rows.
    pub whole: Array,
    /// All but the first, if that may be the header 0, 1, … that pandas gives to unnamed columns.
    pub below_header: Option<Array>,
}

impl Readings {
    /// Reads delimited text, `.npy` or Matrix Market.
    pub fn read(path: &Path) -> Result<Self> {
        let only = |whole| Self { whole, below_header: None };
        let Self { whole, below_header } = match Contents::read(path)? {
            Contents::Npy(bytes) => return npy::parse(path, &bytes).map(only),
            Contents::Table(text) => parse_table(path, &text)?,
            Contents::Market(text) => only(Array::from_matrix(path, market::parse(path, &text)?)?),
        };
        Ok(Self { whole: whole.squeezed(), below_header: below_header.map(Array::squeezed) })
    }
}

/// Reads a file for which nothing could decide between two [`Readings`].
pub fn read_array(path: &Path) -> Result<Array> {
    let Readings { whole, below_header } = Readings::read(path)?;
    below_header.map_or(Ok(whole), |_| Err(unclear_header(path)))
}

/// The refusal of a file that has two [`Readings`].
pub fn unclear_header(path: &Path) -> Error {
    let problem = "this row may be data or pandas' column numbers; \
                   if it is data write its 0 as 0.0, and otherwise save with `header=False`";
    at_line(path, 1, problem)
}

/// The numbers of delimited text, with two axes.
pub fn parse_table(path: &Path, text: &str) -> Result<Readings> {
    let table = Table::new(path, text)?;
    let (mut values, mut are_floats) = (Vec::new(), Vec::new());
    let mut like_pandas = table.layout.first_line == 1;
    let is_float = |cell: &&str| cell.contains(['.', ',', 'e']);
    table.each_full_row(|_, cells| {
        if values.is_empty() {
            like_pandas &= counts_from(0, cells.iter().copied());
        } else if are_floats.is_empty() {
            are_floats.extend(cells.iter().map(is_float));
        } else {
            // pandas writes all of a column as integers, or all as floats.
            like_pandas = like_pandas && cells.iter().map(is_float).eq(are_floats.iter().copied());
        }
        for cell in cells {
            values.push(table.mark.value(cell)?);
        }
        Ok(())
    })?;
    let columns = table.layout.columns.len();
    let rows = values.len().checked_div(columns).unwrap_or(0);
    count_values(path, &[rows, columns])?;
    let below_header = (like_pandas && rows > 1)
        .then(|| Array { shape: vec![rows - 1, columns], values: values[columns..].to_vec() });
    Ok(Readings { whole: Array { shape: vec![rows, columns], values }, below_header })
}
