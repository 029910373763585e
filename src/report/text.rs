//! Pieces of terminal output that several results share.

use textplots::{Chart, LabelBuilder, LabelFormat, Plot, Shape};

use crate::spec::{Keys, Value};
use crate::tv::StartChoice;

/// The rows of a curve that a terminal table shows.
const TABLE_ROWS: u64 = 10;
/// The most characters in a value that a caption shows, and the digits that it gives of a fraction.
const SHORT_VALUE: usize = 24;
const SHORT_DIGITS: i32 = 4;
/// The digits of a fraction in a heading. More would show the rounding errors of computed values.
const HEADING_DIGITS: i32 = 12;

/// A whole number with its thousands marked.
pub fn count(number: u64) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// So many of a thing whose plural adds an s: "1 step", "2,048 steps".
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// A number to about this many significant digits.
pub fn rounded(number: f64, digits: i32) -> String {
    match number.abs() {
        0.0 => "0".into(),
        size if (1e-3..1e9).contains(&size) => {
            format!("{number:.*}", (digits - 1 - size.log10().floor() as i32).max(0) as usize)
        }
        _ => format!("{number:.*e}", digits as usize - 1),
    }
}

/// A number and its standard error, to the error's second digit: "1.4987 ± 0.0042".
pub fn with_error(value: f64, error: f64) -> String {
    if !error.is_normal() {
        // An exact number needs no padding with zeros.
        let is_short = value.to_string().len() <= 12;
        return format!("{} ± 0", if is_short { value.to_string() } else { rounded(value, 7) });
    }
    let last_place = error.log10().floor() - 1.0;
    if last_place < -9.0 || value.abs().max(error) >= 1e12 {
        let digits = (value.abs().log10().floor() - last_place).clamp(0.0, 15.0) as usize;
        return format!("{value:.digits$e} ± {error:.1e}");
    }
    let (unit, decimals) = (libm::exp10(last_place), (-last_place).max(0.0) as usize);
    // Adding zero turns −0 into +0.
    let [value, error] = [value, error].map(|number| (number / unit).round() * unit + 0.0);
    format!("{value:.decimals$} ± {error:.decimals$}")
}

/// A share as a percentage, without the rounding error of multiplying by 100.
pub fn percent(share: f64) -> String {
    let rounded = (share * 1e10).round() / 1e8;
    if rounded > 0.0 && rounded < 100.0 {
        return format!("{rounded}%");
    }
    // Rounding must not turn a chance into a certainty, so here only the decimal point moves.
    format!("{}%", format!("{share}e2").parse().unwrap_or(rounded))
}

/// The model and the keys that matter, in a line.
pub fn model_line(keys: &Keys) -> String {
    let is_telling = |(name, value): &(&String, &Value)| match name.as_str() {
        "model" | "start" | "statistic" => false,
        // A finished transition matrix has no proposals for a rule to accept.
        "rule" => !keys.contains_key("transition"),
        _ => **value != Value::Bool(false),
    };
    let show = |(name, value): (&String, &Value)| {
        if *value == Value::Bool(true) {
            return name.clone();
        }
        match value.as_text().filter(|text| name == "region" && text.contains('\n')) {
            Some(picture) => format!("{name} = {}", in_one_line(picture)),
            None => format!("{name} = {}", briefly(value)),
        }
    };
    let name = keys.get("model").map(Value::to_string).unwrap_or_default();
    match keys.iter().filter(is_telling).map(show).collect::<Vec<_>>().join(", ") {
        shown if shown.is_empty() => name,
        shown => format!("{name} ({shown})"),
    }
}

/// The keys that a caption has room for: no long formula, no matrix, and no default rule.
pub fn short_keys(keys: &Keys) -> Keys {
    let shortened = |(name, value): (&String, &Value)| {
        let value = to_digits(value, SHORT_DIGITS);
        let is_default = name == "rule" && value.as_text() == Some("metropolis");
        let is_short = value.to_string().chars().count() <= SHORT_VALUE;
        (is_short && !is_default).then(|| (name.clone(), value))
    };
    keys.iter().filter_map(shortened).collect()
}

/// The chain and its start as far as [`short_keys`] tell them.
pub fn short_chain_line(keys: &Keys) -> String {
    let keys = short_keys(keys);
    let start = keys.get("start").map(|start| format!(" from {start}")).unwrap_or_default();
    model_line(&keys) + &start
}

/// The value with its fractions rounded to so many significant digits.
fn to_digits(value: &Value, digits: i32) -> Value {
    match value {
        &Value::Number(number) if number.fract() != 0.0 => {
            rounded(number, digits).parse().unwrap_or(number).into()
        }
        Value::List(items) => items.iter().map(|item| to_digits(item, digits)).collect(),
        _ => value.clone(),
    }
}

/// A picture with a `/` between its rows, as a flag would give it.
fn in_one_line(picture: &str) -> Value {
    let rows = picture.lines().map(str::trim).filter(|row| !row.is_empty());
    Vec::from_iter(rows).join("/").into()
}

/// A value, or only the names of parameters, or the shape of a matrix that would fill the line.
fn briefly(value: &Value) -> String {
    let whole = to_digits(value, HEADING_DIGITS).to_string();
    let Value::List(rows) = value else { return whole };
    let name = |item: &Value| match item {
        Value::Table(fields) => fields.get("name").cloned(),
        _ => None,
    };
    if let Some(names) = rows.iter().map(name).collect::<Option<Value>>() {
        return names.to_string();
    }
    match rows.first() {
        Some(Value::List(row)) if whole.len() > 80 => {
            format!("{}×{} matrix", rows.len(), row.len())
        }
        _ => whole,
    }
}

/// The chain and its start, in a line.
pub fn chain_line(keys: &Keys, choice: StartChoice) -> String {
    let how = match choice {
        StartChoice::Given => "",
        StartChoice::SlowestOfAll => ", the slowest of all states",
        StartChoice::SlowestExtreme => ", the slowest of its extreme states",
        StartChoice::PilotExtreme => ", the slowest of its extreme states in a pilot run",
        StartChoice::Extreme => ", its extreme state",
        StartChoice::Trap => ", which is slower than its extreme states",
    };
    let start = keys.get("start").map(|start| to_digits(start, HEADING_DIGITS).to_string());
    format!("{} from {}{how}", model_line(keys), start.unwrap_or_default())
}

/// Rows in columns, the first `left` of them aligned left and the others right.
pub fn columns(rows: &[Vec<String>], left: usize) -> String {
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    let line = |row: &Vec<String>| {
        let pad = |(column, (cell, &width)): (usize, (&String, &usize))| {
            if column < left { format!("{cell:width$}") } else { format!("{cell:>width$}") }
        };
        row.iter()
            .zip(&widths)
            .enumerate()
            .map(pad)
            .collect::<Vec<_>>()
            .join("  ")
            .trim_end()
            .to_owned()
            + "\n"
    };
    rows.iter().map(line).collect()
}

/// The indices of a few of some increasing steps, evenly spread; all of them if they are few.
pub fn spread(steps: &[u64]) -> Vec<usize> {
    let last = u128::from(steps.last().copied().unwrap_or(0));
    let nearest = |row: u64| {
        steps.partition_point(|&step| {
            u128::from(step) * u128::from(TABLE_ROWS) < last * u128::from(row)
        })
    };
    let mut indices: Vec<_> = if steps.len() <= 2 * TABLE_ROWS as usize {
        (0..steps.len()).collect()
    } else {
        (0..=TABLE_ROWS).map(nearest).collect()
    };
    indices.dedup();
    indices
}

/// Curves of (step, distance) in Braille dots, over a dotted line at ε. Nothing for a single step.
pub fn plot(curves: &[Vec<(f32, f32)>], epsilon: f64) -> String {
    let points = || curves.iter().flatten();
    let (first, last) = (
        points().map(|point| point.0).fold(f32::MAX, f32::min),
        points().map(|point| point.0).fold(0.0, f32::max),
    );
    if first >= last {
        return String::new();
    }
    let top = points().map(|point| point.1).fold(1.0, f32::max);
    let level: Vec<_> =
        (0..=34).map(|dot| (first + (last - first) * dot as f32 / 34.0, epsilon as f32)).collect();
    let shapes: Vec<_> =
        curves.iter().map(|curve| Shape::Lines(curve)).chain([Shape::Points(&level)]).collect();
    let mut blank = Chart::new_with_y_range(136, 56, first, last, 0.0, top);
    let time =
        |time: f32| if time.fract() == 0.0 { count(time as u64) } else { rounded(time.into(), 3) };
    let steps = LabelFormat::Custom(Box::new(time));
    let chart =
        shapes.iter().fold(blank.x_label_format(steps), |chart, shape| chart.lineplot(shape));
    chart.axis();
    chart.figures();
    chart.to_string()
}
