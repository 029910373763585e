//! Other samplers' draws.

use std::path::Path;

use ndarray::ArrayD;

use super::read_array;
use crate::error::{Error, Result};

/// Reads an array from a `.npy`, CSV or Matrix Market file.
pub fn read_draws(path: impl AsRef<Path>) -> Result<ArrayD<f64>> {
    let array = read_array(path.as_ref())?;
    ArrayD::from_shape_vec(array.shape, array.values)
        .map_err(|error| Error::input(path.as_ref().display(), error))
}

/// Reads independent draws from a target, as draws × statistics.
pub fn read_reference(path: impl AsRef<Path>) -> Result<ArrayD<f64>> {
    read_draws(path)
}
