//! Weighted graphs: edge lists, Gset files and adjacency matrices.

use std::path::Path;

use super::file::{Contents, at_line, in_file};
use super::number::whole;
use super::table::Table;
use super::{MAX_SIDE, MAX_VALUES, Matrix};
use crate::error::{Error, Result};

/// How to read a graph's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphFormat {
    /// As `Edges`, but a file that looks like Gset is refused.
    #[default]
    Auto,
    /// An edge list or an adjacency matrix, where a positive weight favours equal spins.
    Edges,
    /// A max-cut instance, where it favours unequal ones: a line of counts, then edges on vertices from 1.
    Gset,
}

/// An undirected graph with no loops.
#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// The number of vertices, which count from 0.
    pub vertices: usize,
    /// Each edge once, in order, lower vertex first. Weights are not 0, and positive ones favour equal spins.
    pub edges: Vec<(u32, u32, f64)>,
}

impl Graph {
    /// The graph of rows of equal length: an edge list if that is 2 or 3, and otherwise an adjacency matrix.
    pub fn from_rows(subject: &str, rows: &[Vec<f64>], format: GraphFormat) -> Result<Graph> {
        let (path, columns) = (Path::new(subject), rows.first().map_or(0, Vec::len));
        let listed = |(line, row): (usize, &Vec<f64>)| {
            let end = |at: usize| {
                let vertex = whole("a vertex", row[at], 0..=MAX_VALUES);
                vertex.map(|vertex| vertex as u32).map_err(|problem| at_line(path, line, problem))
            };
            Ok(Listed { line, ends: [end(0)?, end(1)?], weight: row.get(2).copied() })
        };
        let graph = if (2..=3).contains(&columns) {
            from_listing(path, &(1..).zip(rows).map(listed).collect::<Result<Vec<_>>>()?, format)?
        } else {
            Graph::from_matrix(subject, &Matrix::from_dense(rows.len(), columns, &rows.concat()))?
        };
        Ok(graph.signed(format))
    }

    /// With positive weights for the edges that favour equal spins.
    pub fn signed(mut self, format: GraphFormat) -> Graph {
        if format == GraphFormat::Gset {
            self.edges.iter_mut().for_each(|edge| edge.2 = -edge.2);
        }
        self
    }

    /// The graph of a symmetric or triangular adjacency matrix. The diagonal adds only a constant to the
    /// energy, and is dropped.
    pub fn from_matrix(subject: &str, matrix: &Matrix) -> Result<Graph> {
        let Matrix { rows, columns, entries } = matrix;
        if rows != columns {
            return Err(Error::input(
                subject,
                format!("it is {rows} by {columns}; an adjacency matrix is square"),
            ));
        }
        let upper: Vec<_> = entries.iter().copied().filter(|(i, j, _)| i < j).collect();
        let lower = entries.iter().filter(|(i, j, _)| i > j).map(|&(i, j, weight)| (j, i, weight));
        let lower = Matrix::from_entries(*rows, *columns, lower.collect()).entries;
        if !upper.is_empty() && !lower.is_empty() {
            let unmatched = |these: &[(u32, u32, f64)], those: &[(u32, u32, f64)]| {
                these.iter().copied().find(|&(i, j, weight)| {
                    let twin = those.binary_search_by_key(&(i, j), |&(i, j, _)| (i, j));
                    !twin.is_ok_and(|twin| (those[twin].2 - weight).abs() <= 1e-12 * weight.abs())
                })
            };
            if let Some((i, j, _)) = unmatched(&upper, &lower).or_else(|| unmatched(&lower, &upper))
            {
                let (i, j) = (i + 1, j + 1);
                let problem = format!(
                    "row {i}, column {j} differs from row {j}, column {i}; make it symmetric or triangular"
                );
                return Err(Error::input(subject, problem));
            }
        }
        Ok(Graph { vertices: *rows, edges: if upper.is_empty() { lower } else { upper } })
    }
}

/// Reads an edge list, a Gset file, or an adjacency matrix in Matrix Market or `.npy`.
pub fn read_graph(path: &Path, format: GraphFormat) -> Result<Graph> {
    let graph = match Contents::read(path)? {
        Contents::Table(text) => {
            let listing = listing(path, &text)?;
            if format == GraphFormat::Auto && starts_like_pandas(&text, &listing) {
                let problem = "this line may be an edge or pandas' column numbers; \
                               save with `header=False`, or set `graph_format = \"edges\"` if it is an edge";
                return Err(at_line(path, 1, problem));
            }
            from_listing(path, &listing, format)?
        }
        matrix => Graph::from_matrix(&path.display().to_string(), &Matrix::parse(path, matrix)?)?,
    };
    Ok(graph.signed(format))
}

/// A line of an edge list, or a Gset file's counts.
struct Listed {
    line: usize,
    ends: [u32; 2],
    weight: Option<f64>,
}

fn listing(path: &Path, text: &str) -> Result<Vec<Listed>> {
    let table = Table::new(path, text)?;
    let mut listing = Vec::new();
    table.each_row(|line, cells| {
        let end = |cell| {
            whole("a vertex", table.mark.value(cell)?, 0..=MAX_VALUES).map(|vertex| vertex as u32)
        };
        let (from, to, weight) = match *cells {
            // networkx writes `{}` for an edge with no attributes, and a spreadsheet pads the first line.
            [from, to] | [from, to, "{}"] => (from, to, None),
            [from, to, ""] if listing.is_empty() => (from, to, None),
            [from, to, weight] => (from, to, Some(table.mark.value(weight)?)),
            [from, to, "{'weight':", weight] => {
                (from, to, Some(table.mark.value(weight.trim_end_matches('}'))?))
            }
            _ => {
                return Err(format!(
                    "expected two vertices and perhaps a weight, found {} cells",
                    cells.len()
                ));
            }
        };
        if listing.len() > MAX_VALUES {
            return Err(format!("past the limit of {MAX_VALUES} edges"));
        }
        listing.push(Listed { line, ends: [end(from)?, end(to)?], weight });
        Ok(())
    })?;
    Ok(listing)
}

/// Many a list begins with the edge `0,1`, so that is suspect only if it comes again.
fn starts_like_pandas(text: &str, listing: &[Listed]) -> bool {
    text.starts_with("0,1,2\n")
        || (text.starts_with("0,1\n") && listing.iter().skip(1).any(|edge| edge.ends == [0, 1]))
}

fn from_listing(path: &Path, listing: &[Listed], format: GraphFormat) -> Result<Graph> {
    let (first, rest) = listing.split_first().ok_or_else(|| in_file(path, "holds no edges"))?;
    let [vertices, count] = first.ends;
    let stray = rest.iter().find(|edge| edge.ends.iter().any(|end| !(1..=vertices).contains(end)));
    let counts_fit = first.weight.is_none() && count as usize == rest.len();
    let alone_unweighted =
        first.weight.is_none() && !rest.is_empty() && rest.iter().all(|edge| edge.weight.is_some());
    let refuse = |problem: &str| Err(at_line(path, first.line, problem));
    match format {
        GraphFormat::Gset if !counts_fit => refuse(&format!(
            "a Gset file starts with its numbers of vertices and edges; {} edges follow",
            rest.len()
        )),
        GraphFormat::Gset => match stray {
            Some(edge) => {
                Err(at_line(path, edge.line, format!("the vertices must be from 1 to {vertices}")))
            }
            None => join(path, rest, 1, vertices),
        },
        GraphFormat::Auto
            if alone_unweighted || (counts_fit && stray.is_none() && !rest.is_empty()) =>
        {
            refuse(
                "this looks like the counts of a Gset file, whose weights favour unequal spins; \
             set `graph_format = \"gset\"`, or `graph_format = \"edges\"` if the line is an edge",
            )
        }
        GraphFormat::Auto | GraphFormat::Edges => {
            let ends = || listing.iter().flat_map(|edge| edge.ends);
            join(path, listing, u32::from(ends().all(|end| end > 0)), ends().max().unwrap_or(0))
        }
    }
}

/// The graph on the vertices `first..=last`. An edge listed once in each direction is one edge.
fn join(path: &Path, listing: &[Listed], first: u32, last: u32) -> Result<Graph> {
    let vertices = whole("the number of vertices", f64::from(last + 1 - first), 1..=MAX_SIDE)
        .map_err(|problem| in_file(path, problem))?;
    let pair = |edge: &Listed| (edge.ends[0].min(edge.ends[1]), edge.ends[0].max(edge.ends[1]));
    let weight = |edge: &Listed| edge.weight.unwrap_or(1.0);
    let mut sorted: Vec<&Listed> = listing.iter().collect();
    sorted.sort_by_key(|edge| pair(edge));
    let mut edges = Vec::new();
    for copies in sorted.chunk_by(|a, b| pair(a) == pair(b)) {
        let (edge, (i, j)) = (copies[0], pair(copies[0]));
        if i == j {
            return Err(at_line(
                path,
                edge.line,
                format!("vertex {i} is joined to itself; give a bias as `field`"),
            ));
        }
        match copies[1..] {
            [] => {}
            [back] if back.ends != edge.ends && weight(back) == weight(edge) => {}
            [.., again] => {
                let problem = format!(
                    "the edge {i} {j} is also on line {}; list it once, with its weight",
                    edge.line
                );
                return Err(at_line(path, again.line, problem));
            }
        }
        if weight(edge) != 0.0 {
            edges.push((i - first, j - first, weight(edge)));
        }
    }
    Ok(Graph { vertices, edges })
}
