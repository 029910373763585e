//! Every eigenvalue of a matrix small enough to write out.

use faer::linalg::evd::EvdError;
use faer::{Mat, Side};

use super::scaled::Scaled;
use super::{Complex, Pairs, noise, ranking};
use crate::error::{Error, Result};
use crate::memory;

/// An error is taken to be this many times what noise moves a value by. In a large cluster that is hardly
/// farther than rounding already has.
pub const CAUTION: f64 = 10.0;

/// About as many sparse multiply-adds as would take the same time, or `None` past a minute or two.
pub fn cost(matrix: &Scaled, with_vectors: bool) -> Option<u64> {
    let (most_states, passes) = if matrix.is_symmetric() { (8192, 1) } else { (4096, 8) };
    let passes = if with_vectors { 3 * passes } else { passes };
    (matrix.states() <= most_states).then(|| passes * (matrix.states() as u64).pow(3) / 4)
}

/// The first `count` eigenvalues, and the eigenvectors at the indices `wanted`.
pub fn leading_pairs(matrix: &Scaled, count: usize, wanted: &[usize]) -> Result<Pairs> {
    // The matrices of this size that are alive at once, where a complex one counts twice.
    let copies = match (wanted.is_empty(), matrix.is_symmetric()) {
        (true, _) => 4.0,
        (false, true) => 7.0,
        (false, false) => 14.0,
    };
    let states = matrix.states();
    let subject = format!("the whole spectrum of {states} states");
    let remedy = format!("a `count` under {} needs no dense matrix", states / 5);
    memory::check(subject, copies * 8.0 * (states * states) as f64, &remedy)?;
    let whole = matrix.times(&Mat::identity(states, states));
    let (values, vectors) = match (wanted.is_empty(), matrix.is_symmetric()) {
        (true, true) => {
            let values = whole.self_adjoint_eigenvalues(Side::Lower).map_err(failure)?;
            (values.into_iter().map(Complex::from).collect(), Mat::new())
        }
        (true, false) => {
            (whole.eigenvalues().map_err(failure)?.into_iter().map(tidied).collect(), Mat::new())
        }
        (false, symmetric) => decompose(&whole, symmetric)?,
    };
    let order = ranking(&values, |index| values[index].norm());
    let values: Vec<Complex> = order[..count].iter().map(|&index| values[index]).collect();
    Ok(Pairs {
        errors: if matrix.is_symmetric() { Vec::new() } else { errors(whole, &values, 0.0)? },
        values,
        vectors: wanted.iter().map(|&rank| vectors.col_as_slice(order[rank]).to_vec()).collect(),
    })
}

/// About the most by which each of `values`, the leading eigenvalues of `matrix`, is off, when the matrix is itself
/// off by `uncertainty`. It is judged from how far noise moves them. Where an eigenvalue is repeated k
/// times with one eigenvector, that is the k-th root of the noise.
pub fn errors(mut matrix: Mat<f64>, values: &[Complex], uncertainty: f64) -> Result<Vec<f64>> {
    /// Some hundred times the rounding in a solve.
    const LEAST_NOISE: f64 = 3e-14;
    let size = matrix.nrows();
    let scale = uncertainty.max(LEAST_NOISE) / (size as f64).sqrt();
    matrix += Mat::from_fn(size, size, |row, column| scale * noise(row, column));
    let moved = matrix.eigenvalues().map_err(failure)?;
    let order = ranking(&moved, |index| moved[index].norm());
    // In a scattered cluster some moved value is near by chance, so the one of equal rank counts too.
    let error = |(value, &peer): (&Complex, &usize)| {
        let distances = moved.iter().map(|other| (other - value).norm());
        let nearest = distances.fold(f64::INFINITY, f64::min);
        CAUTION * nearest.max((moved[peer].norm() - value.norm()).abs())
    };
    Ok(values.iter().zip(&order).map(error).collect())
}

/// All eigenvalues, in no order, and their eigenvectors as columns.
pub fn decompose(matrix: &Mat<f64>, symmetric: bool) -> Result<(Vec<Complex>, Mat<Complex>)> {
    if symmetric {
        let found = matrix.self_adjoint_eigen(Side::Lower).map_err(failure)?;
        let vectors = Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| {
            found.U()[(row, column)].into()
        });
        Ok((found.S().column_vector().iter().map(Complex::from).collect(), vectors))
    } else {
        // faer 0.24's real routine gives wrong vectors for some repeated eigenvalues.
        let complex = Mat::from_fn(matrix.nrows(), matrix.ncols(), |row, column| {
            Complex::from(matrix[(row, column)])
        });
        let found = complex.eigen().map_err(failure)?;
        Ok((found.S().column_vector().iter().copied().map(tidied).collect(), found.U().to_owned()))
    }
}

/// `value` without an imaginary part that is only rounding.
fn tidied(value: Complex) -> Complex {
    if value.im.abs() < 1e-12 { value.re.into() } else { value }
}

pub fn failure(_: EvdError) -> Error {
    Error::Numerical("the eigenvalues of a dense matrix did not converge".into())
}
