//! A scan's curves, and its mixing times against what varied.

use super::curves::{above_rounding, curve, distance_axis, epsilon_line, time_axis};
use crate::exact::Distance;
use crate::jobs::{Fit, Run, Scan};
use crate::report::plot::{AxisKind, Figure, GREY, INK, Mark, Panel, Points, RED, ordered_colour};

pub fn scan(scan: &Scan) -> Figure {
    let title = if scan.is_size { "Growth of the mixing time" } else { "Mixing times compared" };
    Figure {
        title: title.into(),
        subtitle: format!("{}\n{}", scan.family_line(), scan.sentence()),
        rows: vec![(320, [curves(scan)].into_iter().chain(times(scan)).collect())],
    }
}

/// Each run's curve, coloured by its value, or by its series if there are several.
fn curves(scan: &Scan) -> Panel {
    let distance = scan.results.first().map_or(Distance::Tv, Run::distance);
    let mut layers = Vec::new();
    let mut ends = Vec::new();
    for (index, (value, run, unit)) in scan.runs().enumerate() {
        let line = run.line(unit);
        ends.extend(line.last().map(|point| point.0));
        let line = if distance == Distance::L2 { above_rounding(line) } else { line };
        let by_value = ordered_colour(index, scan.results.len());
        layers.extend(match scan.series.iter().position(|series| series.runs.contains(&index)) {
            Some(place) => {
                let label = scan.series[place].settings().join(", ");
                curve(line, ordered_colour(place, scan.series.len()), &label)
            }
            None if index == 0 => curve(line, by_value, &format!("{} = {value}", scan.key)),
            None => curve(line, by_value, &value.to_string()),
        });
    }
    layers.extend(scan.results.first().map(|run| epsilon_line(run.epsilon())));
    let x = time_axis(ends.into_iter()).labelled(scan.time_axis_name());
    Panel::new(x, distance_axis(distance), layers)
}

/// Mixing times against the key, on the axes that make the first law a straight line.
fn times(scan: &Scan) -> Option<Panel> {
    let all = scan.all_series();
    let first_fit = all.iter().find_map(|series| series.fit.as_ref());
    let unit = first_fit.map_or(&scan.time_unit, |fit| &fit.time_unit).as_deref();
    let mut layers = Vec::new();
    let mut shown = 0;
    for (place, series) in all.iter().enumerate() {
        let mut observed = scan.observations(series.runs.clone(), unit.is_some());
        observed.sort_by(|a, b| a.size.total_cmp(&b.size));
        let points: Points = observed.iter().map(|it| (it.size, it.time)).collect();
        shown += points.len();
        let law = series.fit.as_ref().filter(|fit| !fit.is_poor()).map(|fit| law(fit, &points));
        layers.extend(law.map(|law| Mark::Line(law).layer(RED, "fitted law")));
        layers.extend(observed.iter().filter_map(|it| {
            Some(Mark::Line(it.range?.map(|time| (it.size, time)).into()).layer(GREY, "bounds"))
        }));
        let colour = if all.len() == 1 { INK } else { ordered_colour(place, all.len()) };
        layers.push(Mark::Dots(points).layer(colour, ""));
    }
    // A key that is no size may be 0 or negative, and an axis that left out those runs would mislead.
    let are_positive = scan.sizes.iter().all(|size| size.is_some_and(|size| size > 0.0));
    if shown < 2 || (first_fit.is_none() && !are_positive) {
        return None;
    }
    let is_power = first_fit.is_some_and(|fit| !fit.is_exponential());
    let x = if is_power { AxisKind::Log } else { AxisKind::Linear };
    let y = scan.time_name_in(unit) + if unit.is_none() { ", in steps" } else { "" };
    Some(Panel::new(x.labelled(scan.size_name()), AxisKind::Log.labelled(y), layers))
}

/// The law at the points' sizes. It is drawn through their centre, since a prefactor can underflow.
fn law(fit: &Fit, points: &Points) -> Points {
    let rise = |size: f64| {
        if fit.is_exponential() {
            fit.exponential.rate * size
        } else {
            fit.exponent * libm::log(size)
        }
    };
    let intercept = points.iter().map(|&(size, time)| libm::log(time) - rise(size)).sum::<f64>()
        / points.len() as f64;
    points.iter().map(|&(size, _)| (size, libm::exp(intercept + rise(size)))).collect()
}
