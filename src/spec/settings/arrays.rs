//! The keys that hold arrays and matrices, inline or in a file.

use std::path::PathBuf;

use super::{Settings, whole};
use crate::error::{Error, Result};
use crate::io::{self, Array, Matrix};
use crate::spec::{Value, check_commas};

impl Settings<'_> {
    /// The file that a key names, unless its value reads as numbers.
    pub fn file(&mut self, key: &str) -> Option<PathBuf> {
        let value = self.value(key)?;
        let text = value.as_text()?.trim();
        let path = self.spec.locate(key, text);
        let is_inline =
            text.starts_with('[') || text.contains(',') || self.to_number(key, value).is_ok();
        (path.is_file() || !is_inline).then(|| {
            self.fill(key, path.display().to_string());
            self.files.insert(key.into(), path.clone());
            path
        })
    }

    /// Numbers in nested lists, a sparse matrix or a file.
    pub fn array(&mut self, key: &str) -> Result<Option<Array>> {
        self.array_sized(key, &[])
    }

    /// As [`Self::array`], where the model could use any of these numbers of values. They settle
    /// whether a file's first row 0, 1, … is a header; the caller still checks the size.
    pub fn array_sized(&mut self, key: &str, sizes: &[usize]) -> Result<Option<Array>> {
        if let Some(path) = self.file(key) {
            return io::read_array(&path, sizes).map(Some);
        }
        let Some(value) = self.value(key) else { return Ok(None) };
        if let Value::Table(_) = value {
            return self.matrix(key)?.map(|it| Array::from_matrix(key.as_ref(), it)).transpose();
        }
        let mut array = Array { shape: Vec::new(), values: Vec::new() };
        self.flatten(key, value, 0, &mut array)?;
        if array.values.is_empty() || array.values.len() != array.shape.iter().product::<usize>() {
            return Err(Error::input(
                key,
                format!("`{value}` is empty, or mixes numbers and rows"),
            ));
        }
        if value.as_text().is_some() {
            self.fill(key, nested(&array.values, &array.shape));
        }
        Ok(Some(array))
    }

    fn flatten(&self, key: &str, value: &Value, depth: usize, array: &mut Array) -> Result<()> {
        check_commas(key, value.as_text().unwrap_or_default())?;
        let items = value.items();
        if array.shape.len() == depth {
            array.shape.push(items.len());
        }
        if array.shape[depth] != items.len() || depth > 2 {
            let problem = format!(
                "a row has {} entries where another has {}, or is nested too deep",
                items.len(),
                array.shape[depth]
            );
            return Err(Error::input(key, problem));
        }
        for item in items.iter() {
            if matches!(item, Value::List(_))
                || item.as_text().is_some_and(|text| text.starts_with('['))
            {
                self.flatten(key, item, depth + 1, array)?;
            } else {
                array.values.push(self.to_number(key, item)?);
            }
        }
        Ok(())
    }

    /// An array with one row or one column.
    pub fn vector(&mut self, key: &str) -> Result<Option<Vec<f64>>> {
        self.vector_sized(key, &[])
    }

    /// As [`Self::vector`], with `sizes` as for [`Self::array_sized`].
    pub fn vector_sized(&mut self, key: &str, sizes: &[usize]) -> Result<Option<Vec<f64>>> {
        match self.array_sized(key, sizes)? {
            Some(Array { shape, .. }) if shape.iter().filter(|&&side| side > 1).count() > 1 => {
                Err(Error::input(
                    key,
                    format!("this has the shape {shape:?}; one row or one column would do"),
                ))
            }
            array => Ok(array.map(|array| array.values)),
        }
    }

    /// A matrix: rows, a file, or a table of `shape` and the `row`, `column` and `value` of each entry.
    pub fn matrix(&mut self, key: &str) -> Result<Option<Matrix>> {
        if let Some(path) = self.file(key) {
            return io::read_matrix(&path).map(Some);
        }
        let Some(Value::Table(table)) = self.value(key) else {
            let dense =
                |rows: Vec<Vec<f64>>| Matrix::from_dense(rows.len(), rows[0].len(), &rows.concat());
            return Ok(self.rows(key)?.map(dense));
        };
        let part = |name: &str| {
            let list = table.get(name).ok_or_else(|| {
                Error::input(
                    key,
                    format!(
                        "a sparse matrix needs shape, row, column and value, and has no `{name}`"
                    ),
                )
            })?;
            self.to_numbers(key, list)
        };
        let (shape, row, column, value) =
            (part("shape")?, part("row")?, part("column")?, part("value")?);
        if shape.len() != 2 || row.len() != value.len() || column.len() != value.len() {
            return Err(Error::input(
                key,
                "a sparse matrix needs two sides, and a row and a column for each value",
            ));
        }
        let (rows, columns) =
            (whole(key, shape[0], 1..=1 << 24)?, whole(key, shape[1], 1..=1 << 24)?);
        let entry = |index: usize| {
            Ok((
                whole(key, row[index], 0..=rows - 1)? as u32,
                whole(key, column[index], 0..=columns - 1)? as u32,
                value[index],
            ))
        };
        Ok(Some(Matrix::from_entries(
            rows as usize,
            columns as usize,
            (0..value.len()).map(entry).collect::<Result<_>>()?,
        )))
    }

    /// An array as rows of equal length.
    pub fn rows(&mut self, key: &str) -> Result<Option<Vec<Vec<f64>>>> {
        self.rows_sized(key, &[])
    }

    /// As [`Self::rows`], with `sizes` as for [`Self::array_sized`].
    pub fn rows_sized(&mut self, key: &str, sizes: &[usize]) -> Result<Option<Vec<Vec<f64>>>> {
        let rows = |Array { shape, values }| {
            values
                .chunks(shape.last().map_or(1, |&side| side.max(1)))
                .map(<[f64]>::to_vec)
                .collect()
        };
        Ok(self.array_sized(key, sizes)?.map(rows))
    }
}

/// Row-major values as nested lists.
pub fn nested(values: &[f64], shape: &[usize]) -> Value {
    match shape {
        [] | [_] => values.iter().copied().collect(),
        [rows, inner @ ..] => {
            values.chunks(values.len() / rows).map(|row| nested(row, inner)).collect()
        }
    }
}
