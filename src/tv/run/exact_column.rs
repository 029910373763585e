//! The true distance at a run's checkpoints, where that is cheap.

use crate::backend::Progress;
use crate::exact::{Distance, Evolution};
use crate::tv::plan::setup::Setup;

/// Multiply-adds to spend on it.
const WORK: f64 = 1.5e9;

pub struct ExactColumn<'a> {
    setup: &'a Setup,
    evolution: Option<Evolution<'a>>,
    /// At the first so many checkpoints.
    distances: Vec<f64>,
}

impl<'a> ExactColumn<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self { setup, evolution: None, distances: Vec::new() }
    }

    /// The distance at each checkpoint so far, unless that costs too much or the run is cancelled.
    pub fn up_to(&mut self, checkpoints: &[u64], progress: &Progress) -> Option<&[f64]> {
        let (operator, space) = self.setup.operator().zip(self.setup.space.as_ref())?;
        if operator.step_cost() as f64 * *checkpoints.last()? as f64 > WORK {
            return None;
        }
        let begin = || Evolution::new(operator, space.initial(&self.setup.start));
        let evolution = self.evolution.get_or_insert_with(begin);
        for &step in &checkpoints[self.distances.len()..] {
            progress.add(0.0).ok()?;
            evolution.advance_to(step);
            self.distances.push(evolution.distance(Distance::Tv));
        }
        Some(&self.distances)
    }
}
