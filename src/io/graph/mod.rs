//! Weighted graphs: edge lists, Gset files and adjacency matrices.

pub mod edges;

use std::path::Path;

use super::file::{Contents, at_line, in_file, quoted};
use super::number::{EXACT_INTEGERS, whole};
use super::table::Table;
use super::{MAX_SIDE, Matrix};
use crate::error::{Error, Result};
use edges::{EdgeList, Listed};

/// How to read a graph's file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum GraphFormat {
    /// As `Edges`, but a file that looks like Gset, or that may be read in two ways, is refused.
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
    /// The graph of rows of equal length, which are read as the lines of a file would be.
    pub fn from_rows(subject: &str, rows: &[Vec<f64>], format: GraphFormat) -> Result<Graph> {
        let columns = rows.first().map_or(0, Vec::len);
        let listed = |(line, row): (usize, &Vec<f64>)| Listed {
            line,
            ends: [row[0], row[1]],
            weight: row.get(2).copied(),
        };
        let graph = if (2..=3).contains(&columns) {
            let edges = (1..).zip(rows).map(listed).collect();
            from_listing(Path::new(subject), &EdgeList { edges, ..EdgeList::default() }, format)?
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

/// Reads an edge list, a Gset file or an adjacency matrix.
pub fn read_graph(path: &Path, format: GraphFormat) -> Result<Graph> {
    let contents = Contents::read(path)?;
    if let Contents::Table(text) = &contents {
        let text = edges::without_attributes(path, text)?;
        let table = Table::with_layout(path, &text, edges::layout)?;
        if !edges::is_matrix(&table) {
            let listing = EdgeList::read(path, &table)?;
            if format == GraphFormat::Auto {
                check_names(path, &listing)?;
                if table.layout.names.is_none() {
                    check_first_line(path, &text, &listing)?;
                }
            }
            return Ok(from_listing(path, &listing, format)?.signed(format));
        }
    }
    let matrix = Matrix::parse(path, contents)?;
    Ok(Graph::from_matrix(&path.display().to_string(), &matrix)?.signed(format))
}

/// Refuses two names that may be meant for one vertex.
fn check_names(path: &Path, listing: &EdgeList) -> Result<()> {
    let Some([one, other]) = listing.lookalikes().map(|names| names.map(quoted)) else {
        return Ok(());
    };
    let remedy = "spell them alike, or set `graph_format = \"edges\"` if they are two";
    Err(in_file(path, format!("{one} and {other} may be one vertex; {remedy}")))
}

/// Refuses a first line that reads as an edge but may be a header.
fn check_first_line(path: &Path, text: &str, listing: &EdgeList) -> Result<()> {
    let Some((first, rest)) = listing.edges.split_first() else { return Ok(()) };
    let refuse = |other: &str, remedy: &str| {
        let problem = format!(
            "this line may be an edge or {other}; {remedy}, or set `graph_format = \"edges\"` if it is an edge"
        );
        Err(at_line(path, first.line, problem))
    };
    // Many a list begins with the edge `0,1`, so that is suspect only if it comes again.
    let comes_again = || rest.iter().any(|edge| edge.ends == first.ends);
    if text.starts_with("0,1,2\n") || (text.starts_with("0,1\n") && comes_again()) {
        return refuse("pandas' column numbers", "save with `header=False`");
    }
    let stands_apart =
        || !rest.iter().flat_map(|edge| edge.ends).any(|it| first.ends.contains(&it));
    if !listing.names.is_empty() && !rest.is_empty() && stands_apart() {
        return refuse("a header", "name the columns `source` and `target`");
    }
    Ok(())
}

/// The matrix that two or three lines make, if it is square and symmetric with a zero diagonal.
/// As an edge list it would have a loop, a clash of weights, or just one edge.
fn small_adjacency(edges: &[Listed]) -> Option<Matrix> {
    let side = edges.len();
    if side > 3 || edges.iter().any(|edge| edge.weight.is_some() != (side == 3)) {
        return None;
    }
    let cells: Vec<f64> =
        edges.iter().flat_map(|edge| edge.ends.into_iter().chain(edge.weight)).collect();
    let at = |row: usize, column: usize| cells[row * side + column];
    let fits = |i: usize| at(i, i) == 0.0 && (0..i).all(|j| at(i, j) == at(j, i));
    (side > 1 && (0..side).all(fits)).then(|| Matrix::from_dense(side, side, &cells))
}

fn from_listing(path: &Path, listing: &EdgeList, format: GraphFormat) -> Result<Graph> {
    let EdgeList { edges, names } = listing;
    if let Some(matrix) = small_adjacency(edges).filter(|_| names.is_empty()) {
        return Graph::from_matrix(&path.display().to_string(), &matrix);
    }
    for edge in edges {
        for end in edge.ends {
            whole("a vertex", end, 0..=EXACT_INTEGERS)
                .map_err(|it| at_line(path, edge.line, it))?;
        }
    }
    let (first, rest) = edges.split_first().ok_or_else(|| in_file(path, "holds no edges"))?;
    let [vertices, count] = first.ends;
    let may_be_counts = first.weight.is_none() && names.is_empty();
    let counts_fit = may_be_counts && counts_edges(count, rest);
    let stray =
        rest.iter().find(|edge| edge.ends.iter().any(|end| !(1.0..=vertices).contains(end)));
    let refuse = |problem: &str| Err(at_line(path, first.line, problem));
    if format == GraphFormat::Gset {
        if !counts_fit {
            return refuse(&format!(
                "a Gset file starts with its numbers of vertices and edges; {} edges follow",
                rest.len()
            ));
        }
        if let Some(edge) = stray {
            let problem = format!("the vertices must be from 1 to {vertices}");
            return Err(at_line(path, edge.line, problem));
        }
        return join(path, listing, rest, vertices, |vertex| vertex as u32 - 1);
    }
    let alone_unweighted = may_be_counts && rest.iter().all(|edge| edge.weight.is_some());
    let looks_like_gset = !rest.is_empty() && (alone_unweighted || (counts_fit && stray.is_none()));
    if format == GraphFormat::Auto && looks_like_gset {
        return refuse(
            "this looks like the counts of a Gset file, whose weights favour unequal spins; \
             set `graph_format = \"gset\"`, or `graph_format = \"edges\"` if the line is an edge",
        );
    }
    let mut ids: Vec<u64> = edges.iter().flat_map(pair).collect();
    ids.sort_unstable();
    ids.dedup();
    let rank = |vertex| ids.partition_point(|&id| id < vertex) as u32;
    join(path, listing, edges, ids.len() as f64, rank)
}

/// An edge's ends, the lower first.
fn pair(edge: &Listed) -> [u64; 2] {
    let [i, j] = edge.ends.map(|end| end as u64);
    [i.min(j), i.max(j)]
}

/// Whether `count` is the number of these lines, or of their edges if each is listed both ways.
fn counts_edges(count: f64, edges: &[Listed]) -> bool {
    let is_doubled = || {
        let mut pairs: Vec<_> = edges.iter().map(pair).collect();
        pairs.sort_unstable();
        pairs.chunk_by(|a, b| a == b).all(|copies| copies.len() == 2)
    };
    count == edges.len() as f64 || (2.0 * count == edges.len() as f64 && is_doubled())
}

/// The graph of `edges`, which are among the `listing`'s. An edge listed once in each direction is one
/// edge. `number` gives each vertex its place from 0, and keeps their order.
fn join(
    path: &Path,
    listing: &EdgeList,
    edges: &[Listed],
    vertices: f64,
    number: impl Fn(u64) -> u32,
) -> Result<Graph> {
    let vertices = whole("the number of vertices", vertices, 1..=MAX_SIDE)
        .map_err(|problem| in_file(path, problem))?;
    let shown = |vertex: u64| {
        let name = listing.names.iter().find(|&(_, &id)| id as u64 == vertex);
        name.map_or(vertex.to_string(), |(name, _)| quoted(name))
    };
    let weight = |edge: &Listed| edge.weight.unwrap_or(1.0);
    let mut sorted: Vec<&Listed> = edges.iter().collect();
    sorted.sort_by_key(|edge| pair(edge));
    let mut graph = Graph { vertices, edges: Vec::new() };
    for copies in sorted.chunk_by(|a, b| pair(a) == pair(b)) {
        let edge = copies[0];
        let [i, j] = pair(edge);
        if i == j {
            let problem =
                format!("vertex {} is joined to itself; give a bias as `field`", shown(i));
            return Err(at_line(path, edge.line, problem));
        }
        match copies[1..] {
            [] => {}
            [back] if back.ends != edge.ends && weight(back) == weight(edge) => {}
            [.., again] => {
                let problem = format!(
                    "the edge {} {} is also on line {}; list it once, with its weight",
                    shown(i),
                    shown(j),
                    edge.line
                );
                return Err(at_line(path, again.line, problem));
            }
        }
        if weight(edge) != 0.0 {
            graph.edges.push((number(i), number(j), weight(edge)));
        }
    }
    Ok(graph)
}
