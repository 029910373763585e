//! `tv` on draws whose file says which steps and statistics they are.

use ndarray::ArrayViewD;

use super::{DrawsOptions, tv_from_draws_on};
use crate::backend::Engine;
use crate::error::{Error, Result};
use crate::estimate;
use crate::io::Draws;
use crate::tv::Tv;

/// [`tv_from_draws_on`], with the result in the draws' own step numbers and names.
pub fn tv_from_named_draws(
    draws: &Draws,
    reference: Option<ArrayViewD<f64>>,
    options: &DrawsOptions,
    engine: &Engine,
) -> Result<Tv> {
    let mut result = tv_from_draws_on(draws.values.view(), reference, options, engine)?;
    if let Some(steps) = &draws.steps {
        let too_few = || Error::input("draws", "they have more steps than step numbers");
        for point in &mut result.curve {
            point.step = *steps.get(point.step as usize).ok_or_else(too_few)?;
        }
        result.mixing_time = estimate::mixing_time(&result.curve, options.epsilon, result.verdict);
    }
    if let Some(names @ [first, ..]) = draws.statistics.as_deref() {
        result.statistic = first.clone();
        result.watched = names.to_vec();
    }
    Ok(result)
}
