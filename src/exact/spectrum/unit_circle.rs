//! The eigenvalues of magnitude 1, which the graph alone decides. A Metropolis sweep can have hundreds.

use std::f64::consts::TAU;

use super::{Complex, Pairs, ranking};
use crate::exact::Operator;

/// The first `count` eigenvalues and the eigenvectors at the indices `wanted`, if they all have magnitude
/// 1. A class of period d has each d-th root of unity ω, with the eigenfunction ωʲ on its j-th cell.
pub fn leading_pairs(
    operator: &Operator,
    support: &[usize],
    count: usize,
    wanted: &[usize],
) -> Option<Pairs> {
    let classes = operator.classes();
    let roots: Vec<_> = classes
        .cells()
        .iter()
        .flat_map(|cells| (0..cells.len()).map(move |turns| (cells, turns)))
        .collect();
    let values: Vec<Complex> =
        roots.iter().map(|(cells, turns)| root_of_unity(*turns, cells.len())).collect();
    let order = ranking(&values, |_| 1.0);
    let vector = |&rank: &usize| {
        let (cells, turns) = roots[order[rank]];
        let phase = |state: usize| {
            classes
                .cell_of(state)
                .filter(|cell| cells.contains(cell))
                .map(|cell| cell - cells.start)
        };
        let log_pi = operator.log_pi();
        let largest =
            support.iter().filter_map(|&x| phase(x).map(|_| log_pi[x])).fold(f64::MIN, f64::max);
        let entry = |x: usize, phase| {
            root_of_unity(turns * phase, cells.len()) * libm::exp(0.5 * (log_pi[x] - largest))
        };
        support.iter().map(|&x| phase(x).map_or(Complex::ZERO, |phase| entry(x, phase))).collect()
    };
    Some(Pairs {
        values: order.get(..count)?.iter().map(|&index| values[index]).collect(),
        errors: Vec::new(),
        vectors: wanted.iter().map(vector).collect(),
    })
}

fn root_of_unity(turns: usize, period: usize) -> Complex {
    let (im, re) = libm::sincos(TAU * (turns % period) as f64 / period as f64);
    Complex::new(re, if (2 * turns).is_multiple_of(period) { 0.0 } else { im })
}
