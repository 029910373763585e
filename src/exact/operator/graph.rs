//! A directed graph with a number on each edge, for the work that follows edges one at a time.

use std::ops::Range;

use crate::exact::Transitions;

/// Edges grouped by the vertex that they leave.
pub(crate) struct Digraph {
    starts: Vec<usize>,
    heads: Vec<u32>,
    values: Vec<f64>,
}

/// How a search first came to a vertex.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub vertex: usize,
    pub parent: usize,
    /// The edge's number, counting through the vertices in order. It means nothing at the root.
    pub edge: usize,
}

impl Digraph {
    /// `list` is run twice, and calls its argument with the tail, head and value of each edge.
    pub fn new(vertices: usize, list: impl Fn(&mut dyn FnMut(usize, usize, f64))) -> Self {
        let mut starts = vec![0; vertices + 1];
        list(&mut |tail, _, _| starts[tail + 1] += 1);
        for vertex in 0..vertices {
            starts[vertex + 1] += starts[vertex];
        }
        let (mut heads, mut values) = (vec![0; starts[vertices]], vec![0.0; starts[vertices]]);
        let mut next = starts.clone();
        list(&mut |tail, head, value| {
            (heads[next[tail]], values[next[tail]]) = (head as u32, value);
            next[tail] += 1;
        });
        Self { starts, heads, values }
    }

    /// The moves between different `states`, which increase and are numbered by their place in the list.
    /// Each vertex's edges are in order of their heads.
    pub fn of_moves(step: &Transitions, states: &[usize]) -> Self {
        let places = step.places(states);
        Self::new(states.len(), |add| {
            for (head, &to) in states.iter().enumerate() {
                step.arrivals(to, |from, chance| {
                    if let Some(tail) = places[from].filter(|_| from != to) {
                        add(tail as usize, head, chance);
                    }
                });
            }
        })
    }

    pub fn vertices(&self) -> usize {
        self.starts.len() - 1
    }

    /// The head and value of each edge out of `tail`.
    pub fn edges(&self, tail: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let edges = self.edge_numbers(tail);
        self.heads[edges.clone()]
            .iter()
            .zip(&self.values[edges])
            .map(|(&head, &value)| (head as usize, value))
    }

    /// The value of an edge, or zero if there is none. The edges must be in order of their heads.
    pub fn value(&self, tail: usize, head: usize) -> f64 {
        let edges = self.edge_numbers(tail);
        self.heads[edges.clone()]
            .binary_search(&(head as u32))
            .map_or(0.0, |place| self.values[edges.start + place])
    }

    /// The vertices that `root` reaches, nearest first.
    pub fn breadth_first(&self, root: usize) -> Vec<Visit> {
        let mut seen = vec![false; self.vertices()];
        seen[root] = true;
        let mut order = vec![Visit { vertex: root, parent: root, edge: 0 }];
        let mut done = 0;
        while let Some(&Visit { vertex: parent, .. }) = order.get(done) {
            let visits = self.edge_numbers(parent).map(|edge| Visit {
                vertex: self.heads[edge] as usize,
                parent,
                edge,
            });
            order.extend(visits.filter(|visit| !std::mem::replace(&mut seen[visit.vertex], true)));
            done += 1;
        }
        order
    }

    fn edge_numbers(&self, tail: usize) -> Range<usize> {
        self.starts[tail]..self.starts[tail + 1]
    }
}
