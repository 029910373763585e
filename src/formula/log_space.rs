//! Logarithms of sums and products of exponentials, worked out so that nothing underflows.
//!
//! In `f32`, e^x is 0 below x = −87, and a Gaussian's density in dimension 200 is about e^−100. So
//! under a logarithm each number is held as m·e^k, with k the greatest exponent in it.

use super::Formula;
use super::graph::{Binary, ExpressionGraph, Id, Node, Unary};

/// The exponent of 0. It is finite, so that the difference of two is not NaN.
const LEAST_EXPONENT: f64 = -1e30;

/// `mantissa` · e^`exponent`.
#[derive(Clone, Copy)]
struct Scaled {
    mantissa: Id,
    exponent: Id,
}

#[derive(Default)]
struct Rewriter {
    graph: ExpressionGraph,
    /// For each node, its copy, and its scaled form if it has an exponential in it.
    copies: Vec<Id>,
    scaled: Vec<Option<Scaled>>,
}

impl Formula {
    /// The same function with its logarithms taken in log space, or `None` if none needs that.
    pub(super) fn in_log_space(&self) -> Option<Self> {
        let mut rewriter = Rewriter::default();
        let mut is_changed = false;
        for &node in &self.nodes {
            let argument = match node {
                Node::Unary(Unary::Log, a) => rewriter.scaled[a],
                _ => None,
            };
            is_changed |= argument.is_some();
            let copy = match argument {
                Some(argument) => rewriter.logarithm(argument),
                None => rewriter.graph.add(node.reading(|id| rewriter.copies[id])),
            };
            let scaled = rewriter.scale(node);
            rewriter.copies.push(copy);
            rewriter.scaled.push(scaled);
        }
        let root = rewriter.copies[self.root()];
        is_changed.then(|| Self::extract(&rewriter.graph.nodes, root, self.data.as_ref()))
    }
}

impl Rewriter {
    fn logarithm(&mut self, Scaled { mantissa, exponent }: Scaled) -> Id {
        let log = self.graph.add(Node::Unary(Unary::Log, mantissa));
        let sum = self.graph.binary(Binary::Add, log, exponent);
        // A program's offset takes nothing from inside a logarithm, however that is worked out.
        self.graph.add(Node::Whole(sum))
    }

    fn scale(&mut self, node: Node) -> Option<Scaled> {
        match node {
            Node::Unary(Unary::Exp, a) => {
                Some(Scaled { mantissa: self.graph.constant(1.0), exponent: self.copies[a] })
            }
            Node::Unary(Unary::Sqrt, a) => {
                let half = self.graph.constant(0.5);
                Some(self.power(self.scaled[a]?, half))
            }
            Node::Binary(Binary::Pow, a, b) => {
                let base = self.scaled[a].or_else(|| self.positive_constant(a))?;
                Some(self.power(base, self.copies[b]))
            }
            Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
                let [a, b] = self.both(a, b)?;
                let in_exponent = if op == Binary::Mul { Binary::Add } else { Binary::Sub };
                Some(Scaled {
                    mantissa: self.graph.binary(op, a.mantissa, b.mantissa),
                    exponent: self.graph.binary(in_exponent, a.exponent, b.exponent),
                })
            }
            Node::Binary(op @ (Binary::Add | Binary::Sub | Binary::Max), a, b) => {
                let terms = self.both(a, b)?;
                Some(self.aligned(op, terms))
            }
            Node::If(condition, a, b) => {
                let [a, b] = self.both(a, b)?;
                let condition = self.copies[condition];
                Some(Scaled {
                    mantissa: self.graph.add(Node::If(condition, a.mantissa, b.mantissa)),
                    exponent: self.graph.add(Node::If(condition, a.exponent, b.exponent)),
                })
            }
            _ => None,
        }
    }

    /// Two operands in scaled form, if either has an exponential in it.
    fn both(&mut self, a: Id, b: Id) -> Option<[Scaled; 2]> {
        self.scaled[a].or(self.scaled[b])?;
        Some([a, b].map(|id| {
            let plain = Scaled { mantissa: self.copies[id], exponent: self.graph.constant(0.0) };
            self.scaled[id].or_else(|| self.positive_constant(id)).unwrap_or(plain)
        }))
    }

    fn positive_constant(&mut self, id: Id) -> Option<Scaled> {
        let log = libm::log(self.graph.nodes[self.copies[id]].constant()?);
        log.is_finite().then(|| Scaled {
            mantissa: self.graph.constant(1.0),
            exponent: self.graph.constant(log),
        })
    }

    fn power(&mut self, base: Scaled, power: Id) -> Scaled {
        let is_one = self.graph.nodes[base.mantissa].constant() == Some(1.0);
        let mantissa = if is_one {
            base.mantissa
        } else {
            self.graph.binary(Binary::Pow, base.mantissa, power)
        };
        Scaled { mantissa, exponent: self.graph.binary(Binary::Mul, base.exponent, power) }
    }

    /// `op` of two numbers, brought to the greater of their exponents.
    fn aligned(&mut self, op: Binary, terms: [Scaled; 2]) -> Scaled {
        let least = self.graph.constant(LEAST_EXPONENT);
        // A term that a mantissa of 0 switches off must not set the scale.
        let exponents = terms.map(|term| {
            let exponent = self.graph.add(Node::If(term.mantissa, term.exponent, least));
            self.graph.add(Node::Whole(exponent))
        });
        let greater = self.graph.binary(Binary::Max, exponents[0], exponents[1]);
        let exponent = self.graph.binary(Binary::Max, greater, least);
        let [a, b] = [0, 1].map(|side| {
            let shortfall = self.graph.binary(Binary::Sub, exponents[side], exponent);
            let factor = self.graph.add(Node::Unary(Unary::Exp, shortfall));
            self.graph.binary(Binary::Mul, terms[side].mantissa, factor)
        });
        Scaled { mantissa: self.graph.binary(op, a, b), exponent }
    }
}
