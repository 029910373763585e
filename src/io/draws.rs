//! Other samplers' draws. A header says what the columns are, or the file is refused.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::{ArrayD, ArrayViewD, Axis};

use super::array;
use super::file::{Contents, at_line, in_file, quoted};
use super::number::{EXACT_INTEGERS, whole};
use super::table::Table;
use super::table::layout::{counts_from, find_column};
use crate::error::Result;

const CHAIN_NAMES: [&str; 3] = ["chain", "chainid", "walker"];
/// R's posterior has both an `.iteration` within a chain and a `.draw` across chains, so the order matters.
const STEP_NAMES: [&str; 4] = ["iteration", "iter", "step", "draw"];

/// Chains from another sampler, with what their file's header says of them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Draws {
    /// Chains × steps × statistics. A file without names gives its own shape.
    pub values: ArrayD<f64>,
    /// The number of each step, in increasing order, if the file states them.
    pub steps: Option<Vec<u64>>,
    /// The name of each statistic, if the file states them.
    pub statistics: Option<Vec<String>>,
}

/// Borrowed [`Draws`], or a bare array of them.
#[derive(Clone, Debug)]
pub struct DrawsView<'a> {
    pub(crate) values: ArrayViewD<'a, f64>,
    pub(crate) steps: Option<&'a [u64]>,
    pub(crate) statistics: Option<&'a [String]>,
}

impl<'a> From<ArrayViewD<'a, f64>> for DrawsView<'a> {
    fn from(values: ArrayViewD<'a, f64>) -> Self {
        Self { values, steps: None, statistics: None }
    }
}

impl<'a> From<&'a Draws> for DrawsView<'a> {
    fn from(Draws { values, steps, statistics }: &'a Draws) -> Self {
        Self { values: values.view(), steps: steps.as_deref(), statistics: statistics.as_deref() }
    }
}

/// The [`Draws::values`] of a file.
pub fn read_draws(path: impl AsRef<Path>) -> Result<ArrayD<f64>> {
    Ok(Draws::read(path)?.values)
}

/// Reads independent draws from a target, as draws × statistics in the file's order.
pub fn read_reference(path: impl AsRef<Path>) -> Result<ArrayD<f64>> {
    reference(path.as_ref(), None)
}

impl Draws {
    /// Reads an array with no names, a table with `chain` and `step` columns and its rows in any
    /// order, or a table with a row for each chain and columns such as `x_step10`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let contents = Contents::read(path)?;
        let Some((table, names)) = named_table(path, &contents)? else {
            return Ok(Self { values: unnamed(path, contents)?, steps: None, statistics: None });
        };
        match (find_column(&names, &CHAIN_NAMES), find_column(&names, &STEP_NAMES)) {
            (Some(chain), Some(step)) => read_long(path, &table, &names, [chain, step]),
            _ => read_wide(path, &table, &names),
        }
    }

    /// As [`read_reference`], but where both files name their statistics, these are matched by name.
    pub fn read_reference(&self, path: impl AsRef<Path>) -> Result<ArrayD<f64>> {
        reference(path.as_ref(), self.statistics.as_deref())
    }
}

/// The table and its header, unless it has none or only the column numbers of pandas or R.
fn named_table<'a>(
    path: &'a Path,
    contents: &'a Contents,
) -> Result<Option<(Table<'a>, Vec<String>)>> {
    let Contents::Table(text) = contents else { return Ok(None) };
    let table = Table::new(path, text)?;
    let Some(names) = table.layout.names.clone() else { return Ok(None) };
    let numbers = || names.iter().map(|name| name.trim_start_matches('V'));
    let are_numbers = counts_from(0, numbers()) || counts_from(1, numbers());
    Ok((!are_numbers).then_some((table, names)))
}

fn unnamed(path: &Path, contents: Contents) -> Result<ArrayD<f64>> {
    let array = array::parse(path, contents, &[])?;
    shaped(path, &array.shape, array.values)
}

fn shaped(path: &Path, shape: &[usize], values: Vec<f64>) -> Result<ArrayD<f64>> {
    ArrayD::from_shape_vec(shape, values).map_err(|error| in_file(path, error))
}

/// The columns that are functions of the state: not the counters, nor Stan's records of its sampler.
fn statistic_columns(path: &Path, names: &[String]) -> Result<Vec<usize>> {
    let is_statistic = |&column: &usize| {
        let name = &names[column];
        let is_counter = find_column(&[name], &[&CHAIN_NAMES[..], &STEP_NAMES].concat()).is_some();
        !is_counter && (name == "lp__" || !name.ends_with("__"))
    };
    let columns: Vec<usize> = (0..names.len()).filter(is_statistic).collect();
    if columns.is_empty() {
        return Err(in_file(path, "its header names no statistic; add a column for each"));
    }
    Ok(columns)
}

fn value_in(table: &Table, names: &[String], cells: &[&str], column: usize) -> Result<f64, String> {
    let in_column = |problem| format!("in column {}, {problem}", quoted(&names[column]));
    table.mark.value(cells[column]).map_err(in_column)
}

/// The table's rows × these columns.
fn read_columns(
    path: &Path,
    table: &Table,
    names: &[String],
    columns: &[usize],
) -> Result<ArrayD<f64>> {
    let mut values = Vec::new();
    table.each_observation(|_, cells| {
        for &column in columns {
            values.push(value_in(table, names, cells, column)?);
        }
        Ok(())
    })?;
    shaped(path, &[values.len() / columns.len(), columns.len()], values)
}

/// Where one step of one chain is in a long table.
struct Visit {
    step: u64,
    row: usize,
    line: usize,
}

/// Reads a table with a row for each step of each chain.
fn read_long(
    path: &Path,
    table: &Table,
    names: &[String],
    [chain, step]: [usize; 2],
) -> Result<Draws> {
    // Shorter labels come first, so that chain 10 follows chain 9.
    let mut chains: BTreeMap<(usize, String), Vec<Visit>> = BTreeMap::new();
    let mut row = 0;
    table.each_observation(|line, cells| {
        let step = whole("the step", value_in(table, names, cells, step)?, 0..=EXACT_INTEGERS)?;
        let label = (cells[chain].len(), cells[chain].to_owned());
        chains.entry(label).or_default().push(Visit { step: step as u64, row, line });
        row += 1;
        Ok(())
    })?;
    let mut steps: Vec<u64> = chains.values().flatten().map(|visit| visit.step).collect();
    steps.sort_unstable();
    steps.dedup();

    let mut order = Vec::new();
    for ((_, label), visits) in &mut chains {
        let label = quoted(label);
        visits.sort_by_key(|visit| visit.step);
        if let Some([first, again]) = visits.windows(2).find(|pair| pair[0].step == pair[1].step) {
            let problem = format!(
                "step {} of chain {label} is also on line {}; give it one row, with a column for each statistic",
                first.step, first.line
            );
            return Err(at_line(path, again.line, problem));
        }
        let has = |step: &u64| visits.binary_search_by_key(step, |visit| visit.step).is_ok();
        if let Some(step) = steps.iter().find(|step| !has(step)) {
            let problem = format!("chain {label} has no step {step}; all need the same steps");
            return Err(in_file(path, problem));
        }
        order.extend(visits.iter().map(|visit| visit.row));
    }
    let columns = statistic_columns(path, names)?;
    let rows = read_columns(path, table, names, &columns)?.select(Axis(0), &order);
    let shape = [chains.len(), steps.len(), columns.len()];
    Ok(Draws {
        values: shaped(path, &shape, rows.into_iter().collect())?,
        steps: Some(steps),
        statistics: Some(columns.iter().map(|&column| names[column].clone()).collect()),
    })
}

/// The statistic and the step in a name such as `x_step10`, or `draw 10` for a statistic with no name.
fn statistic_and_step(name: &str) -> Option<(&str, u64)> {
    const JOINS: [char; 3] = ['_', '.', ' '];
    let words = name.trim_end_matches(|it: char| it.is_ascii_digit());
    let step = name[words.len()..].parse().ok()?;
    let words = words.trim_end_matches(JOINS);
    let (statistic, last) = words.rsplit_once(JOINS).unwrap_or(("", words));
    find_column(&[last], &STEP_NAMES).map(|_| (statistic, step))
}

/// Reads a table with a row for each chain, as `sample` writes it.
fn read_wide(path: &Path, table: &Table, names: &[String]) -> Result<Draws> {
    let mut statistics = Vec::new();
    let mut statistic_numbers = BTreeMap::new();
    let mut columns = BTreeMap::new();
    for (column, name) in names.iter().enumerate() {
        if find_column(&[name], &CHAIN_NAMES).is_some() {
            continue;
        }
        let Some((statistic, step)) = statistic_and_step(name) else {
            let problem = format!(
                "the column {} is not a step, so this looks like one chain, as Stan saves it, or one step; \
                 stack many chains with `chain` and `step` columns, \
                 or give each chain a row, under names such as `x_step10`",
                quoted(name)
            );
            return Err(in_file(path, problem));
        };
        let number = *statistic_numbers.entry(statistic).or_insert_with(|| {
            statistics.push(statistic.to_owned());
            statistics.len() - 1
        });
        columns.insert((step, number), column);
    }
    let mut steps: Vec<u64> = columns.keys().map(|&(step, _)| step).collect();
    steps.dedup();
    let named_columns = statistic_columns(path, names)?.len();
    if columns.len() != named_columns || columns.len() != steps.len() * statistics.len() {
        return Err(in_file(path, "its header must name each statistic once at each step"));
    }
    let rows = read_columns(path, table, names, &Vec::from_iter(columns.into_values()))?;
    let shape = [rows.shape()[0], steps.len(), statistics.len()];
    Ok(Draws {
        values: shaped(path, &shape, rows.into_iter().collect())?,
        steps: Some(steps),
        statistics: (statistics != [""]).then_some(statistics),
    })
}

/// The reference's statistics, or those that are `wanted` if it has a header.
fn reference(path: &Path, wanted: Option<&[String]>) -> Result<ArrayD<f64>> {
    let contents = Contents::read(path)?;
    let Some((table, names)) = named_table(path, &contents)? else {
        return unnamed(path, contents);
    };
    let column_named = |statistic: &String| {
        let mut found = (0..names.len()).filter(|&column| names[column] == *statistic);
        found.next().filter(|_| found.next().is_none()).ok_or_else(|| {
            let statistic = quoted(statistic);
            in_file(
                path,
                format!("the draws have {statistic}, so it needs one column of that name"),
            )
        })
    };
    let columns = match wanted {
        Some(wanted) => wanted.iter().map(column_named).collect::<Result<_>>()?,
        None => statistic_columns(path, &names)?,
    };
    read_columns(path, &table, &names, &columns)
}
