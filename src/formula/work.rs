//! The nominal cost of evaluating a formula in `f64`.

use super::Formula;
use super::graph::{Binary, Id, Node, Unary};

/// The cost of a function such as `exp`, and of the slower `lgamma` or a power, in plain operations.
const FUNCTION: f64 = 5.0;
const SLOW_FUNCTION: f64 = 12.0;

impl Formula {
    /// The operations in one [`Formula::eval`], all rows included. Each is a few nanoseconds.
    pub fn operations(&self) -> f64 {
        let cost = |id: Id| match self.nodes[id] {
            Node::Binary(Binary::Pow, _, power) if self.nodes[power].constant() == Some(2.0) => 1.0,
            Node::Binary(Binary::Pow, ..) | Node::Unary(Unary::Lgamma, _) => SLOW_FUNCTION,
            Node::Unary(Unary::Abs | Unary::Sqrt, _) => 1.0,
            Node::Unary(..) => FUNCTION,
            _ => 1.0,
        };
        let repeats = |id: Id| if self.per_row[id] { self.rows() as f64 } else { 1.0 };
        (0..self.nodes.len()).map(|id| cost(id) * repeats(id)).sum()
    }
}
