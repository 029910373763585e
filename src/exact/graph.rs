//! A directed graph with a number on each edge, for the work that follows edges one at a time.

use std::ops::Range;

use super::Transitions;

/// Edges grouped by the vertex that they leave.
pub(super) struct Graph {
    starts: Vec<usize>,
    heads: Vec<u32>,
    values: Vec<f64>,
}

impl Graph {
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
        let mut places = vec![None; step.states()];
        states.iter().enumerate().for_each(|(place, &state)| places[state] = Some(place as u32));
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

    /// The vertices that `root` reaches, nearest first, each with the vertex that led to it.
    pub fn breadth_first(&self, root: usize) -> Vec<(usize, usize)> {
        let mut seen = vec![false; self.vertices()];
        seen[root] = true;
        let mut order = vec![(root, root)];
        let mut done = 0;
        while let Some(&(tail, _)) = order.get(done) {
            let unseen =
                self.edges(tail).filter(|&(head, _)| !std::mem::replace(&mut seen[head], true));
            order.extend(unseen.map(|(head, _)| (head, tail)));
            done += 1;
        }
        order
    }

    fn edge_numbers(&self, tail: usize) -> Range<usize> {
        self.starts[tail]..self.starts[tail + 1]
    }
}
