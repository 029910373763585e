//! The lines of an edge list: which columns hold what, and which vertices they name.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;

use unicode_normalization::UnicodeNormalization;

use crate::error::Result;
use crate::io::MAX_VALUES;
use crate::io::file::{at_line, check_memory, quoted};
use crate::io::number::{is_missing, real};
use crate::io::table::layout::{TableLayout, find_column};
use crate::io::table::{Row, Table};

/// What headers call an edge's two ends.
const END_NAMES: [[&str; 2]; 8] = [
    ["source", "target"],
    ["source", "destination"],
    ["from", "to"],
    ["src", "dst"],
    ["node1", "node2"],
    ["vertex1", "vertex2"],
    ["fromnodeid", "tonodeid"],
    ["tail", "head"],
];
/// These may also be the names of vertices, so they do not show that a line is a header.
const END_LETTERS: [[&str; 2]; 3] = [["u", "v"], ["i", "j"], ["v", "w"]];
const WEIGHT_NAMES: [&str; 7] = ["weight", "weights", "coupling", "strength", "value", "w", "j"];
const ID_NAMES: [&str; 5] = ["id", "index", "edge", "edgeid", ""];

/// The memory that a line may take on its way into a graph, and each new name besides.
const BYTES_PER_EDGE: f64 = 100.0;
const BYTES_PER_NAME: f64 = 200.0;

/// A line of an edge list, or a Gset file's counts.
pub struct Listed {
    pub line: usize,
    /// Not yet known to be whole. Vertices with names are numbered as they first appear.
    pub ends: [f64; 2],
    pub weight: Option<f64>,
}

/// The lines of an edge list, and the names of its vertices if they are not numbers.
#[derive(Default)]
pub struct EdgeList {
    pub edges: Vec<Listed>,
    pub names: HashMap<String, usize>,
}

/// The columns that hold an edge.
struct EdgeColumns {
    ends: [usize; 2],
    weight: Option<usize>,
    /// Those that the header does not explain, and that might be weights if they held numbers.
    unexplained: Vec<usize>,
}

/// Whether these names include those of an edge's two ends.
pub fn names_ends(names: &[impl AsRef<str>]) -> bool {
    find_ends(names, &END_NAMES).is_some()
}

fn find_ends(names: &[impl AsRef<str>], pairs: &[[&str; 2]]) -> Option<[usize; 2]> {
    // Beside the vertex `j`, a physicist's `J` is the coupling.
    let exactly = |name| names.iter().position(|it| it.as_ref() == name);
    let column = |name| exactly(name).or_else(|| find_column(names, &[name]));
    pairs.iter().find_map(|&[from, to]| Some([column(from)?, column(to)?]))
}

/// The text with each of networkx's dictionaries of attributes replaced by its weight.
pub fn without_attributes<'a>(path: &Path, text: &'a str) -> Result<Cow<'a, str>> {
    if !text.contains('{') {
        return Ok(text.into());
    }
    let mut plain = String::new();
    for (text, line) in text.lines().zip(1..) {
        match text.trim_end().strip_suffix('}').and_then(|text| text.split_once('{')) {
            Some((ends, attributes)) if !ends.starts_with(['#', '%']) => {
                plain += ends;
                plain +=
                    weight_among(attributes).map_err(|problem| at_line(path, line, problem))?;
            }
            _ => plain += text,
        }
        plain.push('\n');
    }
    Ok(plain.into())
}

fn weight_among(attributes: &str) -> Result<&str, &'static str> {
    let mut pairs = attributes.split(',').filter_map(|pair| pair.split_once(':'));
    match pairs.clone().find(|(name, _)| find_column(&[name], &["weight"]).is_some()) {
        Some((_, weight)) => Ok(weight.trim()),
        None if pairs.any(|(_, value)| real(value.trim()).is_ok()) => {
            Err("this edge has a number but no `weight`; rename that attribute, or save without it")
        }
        None => Ok("1"),
    }
}

/// The layout of a graph's table. Where vertices have names, only its words can show a header.
pub fn layout(sample: &[Row]) -> Option<TableLayout> {
    let last = sample.iter().rfind(|row| !row.starts_as_comment())?;
    let is_header = |row: &Row| {
        let names: Vec<&str> = row.cells.iter().collect();
        names_ends(&names) || (names.len() > 2 && find_column(&names, &["weight"]).is_some())
    };
    let numbers = last.cells.iter().filter(|cell| real(cell).is_ok()).count();
    if numbers >= 2 { TableLayout::of(sample) } else { TableLayout::of_words(sample, is_header) }
}

/// Whether the table is too wide for an edge list that does not name its columns.
pub fn is_matrix(table: &Table) -> bool {
    let names = table.layout.names.as_deref().unwrap_or_default();
    table.layout.columns.len() > 3
        && !names_ends(names)
        && find_column(names, &["weight"]).is_none()
}

impl EdgeColumns {
    /// By their names if the header has the two ends', and otherwise by position.
    fn of(layout: &TableLayout) -> Result<Self, String> {
        let Some(names) = &layout.names else {
            return Ok(Self { ends: [0, 1], weight: Some(2), unexplained: Vec::new() });
        };
        if layout.row_names_are_guessed {
            return Err("the line above is one cell short of a header; name every column".into());
        }
        let Some(ends) = find_ends(names, &END_NAMES).or_else(|| find_ends(names, &END_LETTERS))
        else {
            let others = [&WEIGHT_NAMES[..], &ID_NAMES].concat();
            if names.len() > 3 || (names.len() == 3 && find_column(&names[..2], &others).is_some())
            {
                return Err("the header does not say which columns are the vertices; \
                            name them `source` and `target`"
                    .into());
            }
            return Ok(Self { ends: [0, 1], weight: Some(2), unexplained: Vec::new() });
        };
        let rest = || (0..names.len()).filter(|column| !ends.contains(column));
        let is_one_of =
            |column: usize, known: &[&str]| find_column(&[&names[column]], known).is_some();
        let weight =
            WEIGHT_NAMES.iter().find_map(|&name| rest().find(|&column| is_one_of(column, &[name])));
        let unexplained =
            rest().filter(|&column| weight.is_none() && !is_one_of(column, &ID_NAMES));
        Ok(Self { ends, weight, unexplained: unexplained.collect() })
    }
}

impl EdgeList {
    pub fn read(path: &Path, table: &Table) -> Result<Self> {
        let layout = &table.layout;
        let columns =
            EdgeColumns::of(layout).map_err(|problem| at_line(path, layout.first_line, problem))?;
        let header = layout.names.as_deref().unwrap_or_default();
        let width = if header.is_empty() { 3 } else { header.len() };
        let lines = table.lines().min(MAX_VALUES);
        check_memory(path, BYTES_PER_EDGE * lines as f64)?;
        let mut listing = Self { edges: Vec::with_capacity(lines), ..Self::default() };
        table.each_row(|row, cells| {
            if !(2..=width).contains(&cells.len()) {
                let found = quoted(&cells.join(" "));
                return Err(format!("expected two vertices and perhaps a weight, found {found}"));
            }
            if listing.edges.len() > MAX_VALUES {
                return Err(format!("past the limit of {MAX_VALUES} edges"));
            }
            if header.is_empty() && row.starts_as_comment() {
                return Err(
                    "this may be an edge or a comment; add a header, or a space after its mark"
                        .into(),
                );
            }
            let cell = |column: usize| cells.get(column).copied().unwrap_or_default();
            if let Some(&column) = columns.unexplained.iter().find(|&&it| real(cell(it)).is_ok()) {
                let name = quoted(&header[column]);
                return Err(format!("{name} may be the weight; name it `weight`, or remove it"));
            }
            let weight = match columns.weight.and_then(|column| cells.get(column)) {
                // A spreadsheet pads a Gset file's counts.
                Some(&"") if listing.edges.is_empty() && header.is_empty() => None,
                weight => weight.map(|cell| table.mark.value(cell)).transpose()?,
            };
            let mut ends = [0.0; 2];
            for (end, column) in columns.ends.into_iter().enumerate() {
                if header.get(column).is_some_and(|name| name == cell(column)) {
                    return Err("the header comes again here; keep only the first".into());
                }
                let is_first = listing.edges.is_empty() && end == 0;
                ends[end] = listing.vertex(table, cell(column), is_first)?;
            }
            listing.edges.push(Listed { line: row.line, ends, weight });
            Ok(())
        })?;
        Ok(listing)
    }

    /// Two names that differ only in letter case, spacing, a last full stop or their form in Unicode.
    pub fn lookalikes(&self) -> Option<[&str; 2]> {
        let folded = |name: &str| {
            let letters = name.trim_end_matches('.').nfkc().filter(|it| !it.is_whitespace());
            letters.flat_map(char::to_lowercase).collect::<String>()
        };
        let mut names: Vec<_> = self.names.keys().map(|name| (folded(name), &**name)).collect();
        names.sort_unstable();
        names.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| [pair[0].1, pair[1].1])
    }

    /// The first vertex decides whether all are numbers or all are names, so that a slip is not a name.
    fn vertex(&mut self, table: &Table, cell: &str, is_first: bool) -> Result<f64, String> {
        let number = table.mark.value(cell);
        let is_name = number.is_err() && !is_missing(cell) && real(&cell.replace(',', "")).is_err();
        let are_names = !self.names.is_empty();
        if !is_first && is_name != are_names && !is_missing(cell) {
            return Err(format!(
                "{} is {} number, unlike the first vertex; give all vertices numbers, or all names",
                quoted(cell),
                if is_name { "not a" } else { "a" }
            ));
        }
        if !is_name {
            return number;
        }
        // Names that differ only in bytes that are not UTF-8 would become one vertex.
        if cell.contains(char::REPLACEMENT_CHARACTER) {
            return Err(format!("{} is not in UTF-8; save the file in that", quoted(cell)));
        }
        let next = self.names.len();
        if next == self.names.capacity() && !self.names.contains_key(cell) {
            let doubled = BYTES_PER_NAME * 2.0 * next as f64;
            check_memory("the vertices' names".as_ref(), doubled).map_err(|it| it.to_string())?;
        }
        Ok(*self.names.entry(cell.into()).or_insert(next) as f64)
    }
}
