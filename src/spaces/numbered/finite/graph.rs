//! The random walk on a user's graph, and what a search of its moves shows.

use std::collections::VecDeque;

use super::Finite;
use super::stochastic::Stochastic;
use crate::error::{Error, Result};
use crate::exact::{MAX_STATES, log_sum};
use crate::io::Matrix;
use crate::spec::settings::Settings;
use crate::warning::{Warning, WarningCode};

/// A chance of refusal under this is rounding.
const ROUNDING: f64 = 1e-13;
/// A chain that misses less of π than this is not said to miss any.
const LEAST_FLOOR: f64 = 1e-9;

/// The walk that leaves a vertex by an edge drawn in proportion to its weight, and each vertex's total
/// of those weights, which is the walk's own stationary law. A vertex with no edge is never left.
pub fn read_walk(settings: &mut Settings) -> Result<(Stochastic, Vec<f64>)> {
    let graph = settings.unsigned_graph()?;
    let vertices = graph.vertices;
    let refuse = |problem: String| Err(Error::input("graph", problem));
    if vertices > MAX_STATES {
        return refuse(format!("it has {vertices} vertices, and the limit is {MAX_STATES}"));
    }
    if let Some((i, j, weight)) = graph.edges.iter().find(|edge| edge.2 < 0.0) {
        return refuse(format!(
            "the edge {i} {j} (from 0) has the weight {weight}, and a walk needs positive ones"
        ));
    }
    let arcs = || graph.edges.iter().flat_map(|&(i, j, weight)| [(i, j, weight), (j, i, weight)]);
    let mut degrees = vec![0.0; vertices];
    arcs().for_each(|(from, _, weight)| degrees[from as usize] += weight);
    if degrees.contains(&f64::INFINITY) {
        return refuse("the weights at a vertex add up to over 1e308; scale them down".into());
    }
    let steps = arcs().map(|(from, to, weight)| (from, to, weight / degrees[from as usize]));
    let isolated = (0..).zip(&degrees).filter(|vertex| *vertex.1 == 0.0);
    let entries = steps.chain(isolated.map(|(vertex, _)| (vertex, vertex, 1.0))).collect();
    let matrix = Matrix::from_entries(vertices, vertices, entries);
    Ok((Stochastic::new(vertices, matrix.entries), degrees))
}

/// Where a chain can go from one state.
pub struct Reach {
    /// The fewest moves to each state, or `None` if none lead there.
    pub depths: Vec<Option<u32>>,
    /// Whether every step is a move between an even depth and an odd one.
    alternates: bool,
}

impl Reach {
    pub fn new(finite: &Finite, start: usize) -> Self {
        let mut reach = Self { depths: vec![None; finite.log_pi.len()], alternates: true };
        reach.depths[start] = Some(0);
        let (mut queue, mut moves) = (VecDeque::from([(start, 0)]), Vec::new());
        while let Some((from, depth)) = queue.pop_front() {
            moves.clear();
            finite.moves_from(from, &mut moves);
            for (&(to, chance), &(_, _, proposed)) in moves.iter().zip(finite.matrix.row(from)) {
                let known = &mut reach.depths[to as usize];
                reach.alternates &= chance > proposed * (1.0 - ROUNDING) && *known != Some(depth);
                if known.is_none() && chance > 0.0 {
                    *known = Some(depth + 1);
                    queue.push_back((to as usize, depth + 1));
                }
            }
        }
        reach
    }

    /// Why the chain does not converge, if it does not, and the distance that it never gets below.
    pub fn obstacle(&self, log_pi: &[f64]) -> Option<(Warning, f64)> {
        let missed = log_pi.iter().zip(&self.depths).filter(|it| it.1.is_none()).map(|it| *it.0);
        let missed = libm::exp(log_sum(missed) - log_sum(log_pi.iter().copied()));
        // The two sides of an alternating chain have equal mass.
        let floor = if self.alternates { 0.5 + 0.5 * missed } else { missed };
        let (code, cause) = match (missed > LEAST_FLOOR, self.alternates) {
            (true, _) => (WarningCode::Reducible, "some vertices cannot be reached from the start"),
            (false, true) => {
                (WarningCode::Periodic, "the graph is bipartite, and the walk has period 2")
            }
            (false, false) => return None,
        };
        let remedy = match code {
            WarningCode::Periodic => "`lazy` cures that",
            _ => "join them, or give them weight zero",
        };
        Some((Warning::of_floor(code, cause, floor, remedy), floor))
    }
}
