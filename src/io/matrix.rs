//! Sparse matrices.

use std::path::Path;

use super::file::{Contents, in_file};
use super::{Readings, array, market, npy};
use crate::error::Result;

/// A matrix of finite numbers, without its zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// Row, column and value, counted from 0 and sorted by row and then column.
    pub entries: Vec<(u32, u32, f64)>,
}

impl Matrix {
    /// The matrix of `values` in row-major order.
    pub fn from_dense(rows: usize, columns: usize, values: &[f64]) -> Matrix {
        let places =
            (0..rows as u32).flat_map(|row| (0..columns as u32).map(move |column| (row, column)));
        let entries = places
            .zip(values)
            .filter(|&(_, &value)| value != 0.0)
            .map(|((i, j), &value)| (i, j, value));
        Matrix { rows, columns, entries: entries.collect() }
    }

    /// The matrix of `entries` in any order, summing those at one place.
    pub fn from_entries(rows: usize, columns: usize, mut entries: Vec<(u32, u32, f64)>) -> Matrix {
        entries.sort_by_key(|&(row, column, _)| (row, column));
        entries.dedup_by(|next, kept| {
            let same_place = (next.0, next.1) == (kept.0, kept.1);
            if same_place {
                kept.2 += next.2;
            }
            same_place
        });
        entries.retain(|&(_, _, value)| value != 0.0);
        Matrix { rows, columns, entries }
    }

    pub(super) fn parse(path: &Path, contents: Contents) -> Result<Matrix> {
        let array = match contents {
            Contents::Market(text) => return market::parse(path, &text),
            Contents::Npy(bytes) => npy::parse(path, &bytes)?,
            Contents::Table(text) => {
                let Readings { whole, below_header } = array::parse_table(path, &text)?;
                below_header.filter(|rest| rest.shape[0] == rest.shape[1]).unwrap_or(whole)
            }
        };
        match array.shape[..] {
            [rows, columns] => Ok(Matrix::from_dense(rows, columns, &array.values)),
            _ => {
                Err(in_file(path, format!("its shape is {:?}; a matrix has two axes", array.shape)))
            }
        }
    }
}

/// Reads Matrix Market, delimited text or `.npy`. A first row 0, 1, … is a header if the rest is square.
pub fn read_matrix(path: &Path) -> Result<Matrix> {
    Matrix::parse(path, Contents::read(path)?)
}
