//! Learns, from a pilot run, the statistics that show a walk's distance from π best.

use ndarray::{Array2, Axis, concatenate};

use super::pilot::{Pilot, kolmogorov};
use crate::error::Result;
use crate::estimate::discriminant::{Discriminant, Form, Learner};
use crate::tv::plan::learnt::LearntStatistic;

/// A discriminant is worth watching if it shows this distance on points that it has not seen. It is
/// learnt at the last step at which it does, when only the slowest directions are left.
const CLEAR: f64 = 0.5;
/// Up to this dimension the quadratic discriminant has a term for every two coordinates.
const FULL_DIM: usize = 16;

/// Races the chains for at most `work`, and to step `limit`. There is nothing to learn unless states
/// are points of several coordinates that are too many to count.
pub fn learn(pilot: &Pilot, work: f64, limit: u64) -> Result<Vec<LearntStatistic>> {
    let (setup, dim) = (pilot.setup, pilot.setup.entries());
    if !setup.model.family.has_coordinates() || dim < 2 || setup.sufficient().is_some() {
        return Ok(Vec::new());
    }
    let typical = pilot.typical()?;
    let race = pilot.race_dispersed(typical.as_ref(), work, limit)?;
    let points = |states: &Vec<u32>| setup.points(states);
    let ends: Vec<_> = race.ends.iter().map(|sample| points(&sample.states)).collect();
    let target = match &typical {
        Some(sample) => points(&sample.states),
        None => concatenate(Axis(0), &Vec::from_iter(ends.iter().map(|end| end.view())))
            .unwrap_or_default(),
    };

    // Only a sum over the axes has the same bits on every device, as a tabulated model promises.
    let is_full = dim <= FULL_DIM && !setup.shape.tabulated;
    let quadratic = if is_full { Form::Quadratic } else { Form::Diagonal };
    let mut learnt = Vec::new();
    let mut keep = |name: &str, found: Option<Discriminant>| {
        learnt.extend(found.map(|it| LearntStatistic { name: name.into(), formula: formula(&it) }));
    };
    let learner = Learner::new(target.view());
    for (name, form) in
        [("linear discriminant", Form::Linear), ("quadratic discriminant", quadratic)]
    {
        let mut latest_first = race.trail.iter().rev().map(points);
        keep(name, latest_first.find_map(|ours| clear(learner.as_ref()?, &ours, form)));
    }
    // Starts that are still apart may lie in different modes, along no axis.
    let learner = Learner::new(ends[0].view());
    let mut others = ends[1..].iter();
    let line = others.find_map(|other| clear(learner.as_ref()?, other, Form::Linear));
    keep("line between starts", line);
    Ok(learnt)
}

fn clear(learner: &Learner, ours: &Array2<f64>, form: Form) -> Option<Discriminant> {
    let mut learnt = learner.learn(ours.view(), form)?;
    learnt.unseen_scores.iter_mut().for_each(|scores| scores.sort_unstable_by(f64::total_cmp));
    let [ours, theirs] = &learnt.unseen_scores;
    (kolmogorov(ours, theirs) >= CLEAR).then_some(learnt.discriminant)
}

/// The weights keep six digits, since the last few depend on the processor, and every part of a run
/// has to make the same plan.
fn formula(discriminant: &Discriminant) -> String {
    let offset = |axis: usize| format!("(x{}{:+e})", axis + 1, -discriminant.centre[axis]);
    let mut text = String::from("0");
    let mut add = |weight: f64, factors: String| {
        if weight != 0.0 {
            text += &format!("{weight:+.5e}*{factors}");
        }
    };
    for row in 0..discriminant.centre.len() {
        add(discriminant.linear[row], offset(row));
        let Some(square) = &discriminant.square else { continue };
        add(square[(row, row)], format!("{}^2", offset(row)));
        for column in 0..row {
            add(2.0 * square[(row, column)], format!("{}*{}", offset(row), offset(column)));
        }
    }
    text
}
