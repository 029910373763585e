//! A density on a convex body: what `grid` and `ball` have in common.

mod climb;
pub mod draws;
mod lowering;
mod modes;
mod poles;
mod probe;
mod shape;
mod survey;
mod tails;
#[cfg(test)]
mod tests;
mod typical;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};
use crate::formula::{Data, Formula, Frame, Program, Variables};
use crate::geometry::Body;
use crate::io;
use crate::kernel::random::{self, Stream};
use crate::spaces::numbered::weights::not_a_weight;
use crate::spec::settings::{Anchor, Settings};
use crate::spec::{Key, Keys, Value};

pub use lowering::{Placed, encode};
pub use probe::{Probes, slow_precision};
pub use survey::Survey;

pub const KEYS: &[Key] = &[
    Key::number("dim", "The dimension"),
    Key::other(
        "log_density",
        "The target's logarithm: a formula in x1, x2, …, r2 and sum(i, …) (default 0)",
    ),
    Key::other("data", "A CSV file with a header, for sum(rows, …)"),
    Key::other("box", "The least and greatest value of every coordinate: lo,hi"),
    Key::number("radius", "The radius of a ball about 0"),
    Key::other("polytope", "A cdd .ine file, or rows [a1, …, ad, b] meaning a·x ≤ b"),
];

const MAX_DIM: i64 = 256;
/// The most steps from the mode at which `f32` still resolves a step to a few percent.
pub const FARTHEST: f64 = (1 << 18) as f64;
/// A sketch keeps at least this many rows of the data for each dimension.
const ROWS_PER_AXIS: usize = 50;
const LOG_DENSITY: &str = "log-density";

#[derive(Clone)]
pub struct Landscape {
    pub dim: usize,
    pub body: Body,
    /// The log-density less `constant`, so that differences keep their digits.
    pub log_density: Formula,
    constant: f64,
    /// The user's statistics.
    statistics: Vec<(String, Formula)>,
    /// Whether this is only an estimate of a density, from some of its data.
    is_sketch: bool,
    anchor: Anchor,
    cost: OnceLock<usize>,
}

impl Landscape {
    /// `widening` gives, for the dimension, how much to add to the ball's radius.
    pub fn read(settings: &mut Settings, widening: impl Fn(usize) -> f64) -> Result<Self> {
        let rows = match settings.file("polytope") {
            Some(path)
                if !path.extension().is_some_and(|it| {
                    ["csv", "npy"].iter().any(|known| it.eq_ignore_ascii_case(known))
                }) =>
            {
                io::read_polytope(&path)?
            }
            _ => settings.rows("polytope")?.unwrap_or_default(),
        };
        if let Some(row) = rows.first() {
            let dim = settings.settle("dim", row.len() as f64 - 1.0);
            if dim + 1.0 != row.len() as f64 {
                return Err(Error::input(
                    "polytope",
                    format!("a row has {} numbers, and dim = {dim} needs {}", row.len(), dim + 1.0),
                ));
            }
        }
        let dim = settings.integer("dim", 1..=MAX_DIM, 2)? as usize;
        let sides = match settings
            .value("box")
            .map(|value| settings.to_numbers("box", value))
            .transpose()?
            .as_deref()
        {
            None => None,
            Some(&[low, high]) => {
                settings.fill("box", [low, high]);
                Some((low, high))
            }
            Some(other) => {
                return Err(Error::input(
                    "box",
                    format!("{other:?} is not two numbers, such as -1,1"),
                ));
            }
        };
        let radius =
            settings.has("radius").then(|| settings.positive("radius", 1.0)).transpose()?;
        let radius = radius.map(|radius| radius + widening(dim));
        let progress = settings.engine.progress();
        progress.begin("measuring the body", 0.0);
        let body = Body::measured(dim, sides, radius, &rows, &|| progress.add(0.0))?;
        let variables = Variables::Point(dim);
        read_data(settings)?;
        settings.fill("log_density", "0");
        let log_density = settings
            .formula("log_density", variables)?
            .map_or_else(|| settings.parse("log_density", "0", variables), Ok)?;
        if body.is_everywhere() && log_density.as_constant().is_some() {
            return Err(settings.missing(
                "box",
                "[-1, 1], or else radius, polytope or a log_density that falls off",
            ));
        }
        let is_own = |statistic: &Value| statistic.as_text() == Some(LOG_DENSITY);
        let statistics = if settings.value("statistic").is_none_or(is_own) {
            settings.fill("statistic", LOG_DENSITY);
            Vec::new()
        } else {
            settings.statistics(variables)?
        };
        Ok(Self { anchor: settings.anchor, ..Self::new(body, log_density, statistics) })
    }

    pub fn new(body: Body, log_density: Formula, statistics: Vec<(String, Formula)>) -> Self {
        let is_void = log_density.as_constant().is_some_and(|level| !level.is_finite());
        let (constant, log_density) =
            if is_void { (0.0, log_density) } else { log_density.split_constant() };
        Self {
            dim: body.dim,
            body,
            log_density,
            constant,
            statistics,
            is_sketch: false,
            anchor: Anchor::Typical,
            cost: OnceLock::new(),
        }
    }

    /// The landscape for the points of a grid, where [a tie is a tie](Formula::on_grid).
    pub fn on_grid(mut self) -> Self {
        let statistics = self.statistics.iter_mut().map(|(_, formula)| formula);
        for formula in statistics.chain([&mut self.log_density]) {
            *formula = formula.on_grid(self.body.bounds());
        }
        self
    }

    /// An estimate from some of the data's rows, if that brings the cost down to about `cost`.
    pub fn sketch(&self, cost: f64) -> Option<Self> {
        let rows = self.log_density.rows();
        if rows == 0 {
            return None;
        }
        let affordable = (rows as f64 * cost / self.cost() as f64) as usize;
        let kept = affordable.max(ROWS_PER_AXIS * self.dim);
        (kept < rows).then(|| Self {
            log_density: self.log_density.thinned(kept),
            is_sketch: true,
            cost: OnceLock::new(),
            ..self.clone()
        })
    }

    /// Arithmetic operations in testing a point and finding its density. Each takes a nanosecond or two.
    pub fn cost(&self) -> usize {
        *self.cost.get_or_init(|| {
            let frame = Frame { origin: self.body.centre().to_vec(), scale: 1.0 };
            Program::as_written(&self.log_density, &frame).cost()
                + self.body.facets.len() * self.dim
        })
    }

    pub fn is_flat(&self) -> bool {
        self.log_density.as_constant().is_some()
    }

    /// The level for a search: −∞ outside the body, and wherever the formula is not finite.
    fn height(&self, x: &[f64]) -> f64 {
        let level = self.body.contains(x).then(|| self.log_density.eval(x));
        level.filter(|level| level.is_finite()).unwrap_or(f64::NEG_INFINITY)
    }

    /// The log-density, less its constant, at a point of the body. NaN and +∞ are mistakes.
    pub fn level(&self, x: &[f64]) -> Result<f64> {
        let level = self.log_density.eval(x);
        if level < f64::INFINITY {
            Ok(level)
        } else {
            Err(not_a_weight("log_density", level, &point_value(x).to_string()))
        }
    }

    /// What to watch, as a name, a formula and a constant to add: the user's, the log-density, and
    /// then `more`.
    pub fn watched<'a>(
        &'a self,
        more: &'a [(String, Formula)],
    ) -> impl Iterator<Item = (&'a str, &'a Formula, f64)> {
        let own = (self.statistics.is_empty() || self.log_density.as_constant().is_none())
            .then_some((LOG_DENSITY, &self.log_density, self.constant));
        let plain = |(name, formula): &'a (String, Formula)| (name.as_str(), formula, 0.0);
        self.statistics.iter().map(plain).chain(own).chain(more.iter().map(plain))
    }

    /// A start's coordinates; one number stands for all.
    pub fn read_point(&self, settings: &mut Settings) -> Result<Vec<f64>> {
        match settings.vector_sized("start", &[1, self.dim])?.unwrap_or_default() {
            point if point.len() == self.dim => Ok(point),
            point if point.len() == 1 => Ok(vec![point[0]; self.dim]),
            point => Err(Error::input(
                "start",
                format!("it has {} coordinates; 1 or {} would do", point.len(), self.dim),
            )),
        }
    }

    /// The points from `x` to `anchor`, closely spaced at first.
    pub fn inward<'a>(x: &'a [f64], anchor: &'a [f64]) -> impl Iterator<Item = Vec<f64>> + 'a {
        let shares = (0..=80).rev().map(|exponent| power(0.85, exponent));
        [0.0].into_iter().chain(shares).map(move |share| between(x, anchor, share))
    }
}

/// By squaring and multiplying. The bits of `powi` differ between systems.
fn power(base: f64, exponent: u32) -> f64 {
    let squares = std::iter::successors(Some(base), |square| Some(square * square));
    let bits = (0..u32::BITS - exponent.leading_zeros()).map(|bit| exponent >> bit & 1);
    squares.zip(bits).filter(|&(_, bit)| bit == 1).map(|(square, _)| square).product()
}

/// The point that is `share` of the way from `from` to `to`.
fn between(from: &[f64], to: &[f64], share: f64) -> Vec<f64> {
    from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
}

/// `x` + `length` · `direction`.
fn along(x: &[f64], direction: &[f64], length: f64) -> Vec<f64> {
    x.iter().zip(direction).map(|(x, direction)| x + length * direction).collect()
}

/// `x`, moved by `offset` along one axis.
fn shifted(x: &[f64], axis: usize, offset: f64) -> Vec<f64> {
    let mut moved = x.to_vec();
    moved[axis] += offset;
    moved
}

/// A search's random numbers, which depend on no seed.
fn stream(index: u64) -> Stream {
    Stream::new(random::StreamKey::new(0), index)
}

fn read_data(settings: &mut Settings) -> Result<()> {
    let io::Columns { names, columns } = match settings.file("data") {
        Some(path) => io::read_columns(&path)?,
        None => match settings.value("data") {
            Some(Value::Table(table)) => given_columns(settings, table)?,
            Some(other) => {
                let problem = format!("`{other}` is neither a CSV file nor a table of columns");
                return Err(Error::input("data", problem));
            }
            None => return Ok(()),
        },
    };
    let formulas: Vec<_> = ["log_density", "statistic"]
        .into_iter()
        .filter_map(|key| settings.value(key))
        .flat_map(|it| it.items().to_vec())
        .collect();
    let words = || {
        formulas
            .iter()
            .filter_map(Value::as_text)
            .flat_map(|text| text.split(|it: char| !it.is_alphanumeric() && it != '_'))
    };
    let mut data = Data { names: Vec::new(), columns: Vec::new() };
    for (name, column) in names.into_iter().zip(columns) {
        // A column of text is no fault unless a formula wants it.
        if column.is_ok() || words().any(|word| word.eq_ignore_ascii_case(&name)) {
            data.columns.push(column?);
            data.names.push(name);
        }
    }
    settings.data = Some(Arc::new(data));
    Ok(())
}

/// Columns that are given in place of a file. Only those that are all numbers are recorded.
fn given_columns(settings: &mut Settings, table: &Keys) -> Result<io::Columns> {
    let lengths: BTreeSet<_> = table.values().map(|column| column.items().len()).collect();
    if lengths.len() != 1 || lengths.contains(&0) {
        let problem = format!("its columns have {lengths:?} rows; one length above 0 would do");
        return Err(Error::input("data", problem));
    }
    let numbers = |(name, column): (&String, &Value)| {
        let number = |cell: &Value| match *cell {
            Value::Number(number) if number.is_finite() => Ok(number),
            _ => Err(Error::input(
                "data",
                format!("in column `{name}`, `{cell}` is not a finite number"),
            )),
        };
        column.items().iter().map(number).collect()
    };
    let columns: Vec<Result<_>> = table.iter().map(numbers).collect();
    let mut usable = table.clone();
    for (name, _) in table.keys().zip(&columns).filter(|(_, column)| column.is_err()) {
        usable.remove(name);
    }
    settings.fill("data", Value::Table(usable));
    let names = table.keys().map(|name| io::formula_name(name)).collect();
    Ok(io::Columns { names, columns })
}

/// A point as the `start` key would give it.
pub fn point_value(x: &[f64]) -> Value {
    x.iter().copied().collect()
}

pub fn outside_body(x: &[f64]) -> Error {
    Error::input("start", format!("{} is outside the body; \"center\" is inside", point_value(x)))
}

pub fn weightless() -> Error {
    Error::input(
        "log_density",
        "it is -inf wherever it was tried in the body; check it, or give a `start` of positive density",
    )
}

pub fn weightless_start(x: &[f64]) -> Error {
    Error::input(
        "start",
        format!("{} has weight zero; start where the density is positive", point_value(x)),
    )
}
