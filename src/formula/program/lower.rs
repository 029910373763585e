//! From a formula to `f32` code, node by node.

use super::builder::Builder;
use super::code::Op;
use super::form::{Form, Known};
use crate::formula::graph::{Binary, Id, Node};
use crate::formula::{Formula, Frame};

/// The steps that compute `formula`, to which more can be added.
pub fn lower(formula: &Formula, frame: &Frame) -> Builder {
    let mut uses = vec![0; formula.nodes.len()];
    formula.nodes.iter().flat_map(|node| node.operands()).for_each(|operand| uses[operand] += 1);
    let additive = additive_nodes(formula);
    let mut builder = Builder::new(formula.rows());
    let mut forms: Vec<Form> = Vec::with_capacity(formula.nodes.len());
    for (id, &node) in formula.nodes.iter().enumerate() {
        // The last user takes a form without copying it, which keeps a long sum linear in time.
        let mut take = |operand: Id| {
            uses[operand] -= 1;
            if uses[operand] == 0 {
                std::mem::take(&mut forms[operand])
            } else {
                forms[operand].clone()
            }
        };
        let form = match node {
            Node::Constant(bits) => Form::from(Known::Fixed(f64::from_bits(bits))),
            Node::Column(index) => Form::from(Known::PerRow(formula.column(index).into())),
            Node::Variable(index) => builder
                .step(Op::Input(index))
                .times(&Known::Fixed(frame.scale))
                .plus(&Known::Fixed(frame.origin[index])),
            Node::Picked(column) => {
                let indices = Known::PerRow(formula.column(column).into());
                let origin = indices.map(|index| frame.origin[index as usize]);
                builder.pick(&indices).times(&Known::Fixed(frame.scale)).plus(&origin)
            }
            Node::Unary(op, a) => builder.unary(op, take(a)),
            Node::Binary(op, a, b) => builder.binary(op, take(a), take(b)),
            Node::If(condition, a, b) => builder.choose(take(condition), take(a), take(b)),
            Node::Rows(body) => builder.sum_rows(take(body), additive[id]),
            Node::Whole(a) => builder.whole(take(a)),
        };
        forms.push(form);
    }
    builder.set_result(forms.swap_remove(formula.root()));
    builder
}

/// Whether a constant added to each node would reach the program's offset by every path.
fn additive_nodes(formula: &Formula) -> Vec<bool> {
    let mut additive = vec![true; formula.nodes.len()];
    for (id, &node) in formula.nodes.iter().enumerate().rev() {
        let linear = matches!(node, Node::Binary(Binary::Add | Binary::Sub, ..))
            || node.scaling(&formula.nodes).is_some();
        for operand in node.operands() {
            let passes = match node {
                Node::If(condition, a, b) => {
                    let wall = |id: Id| {
                        formula.nodes[id].constant().is_some_and(|value| !value.is_finite())
                    };
                    operand != condition && (wall(a) || wall(b))
                }
                _ => linear,
            };
            additive[operand] &= additive[id] && passes;
        }
    }
    additive
}
