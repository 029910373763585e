//! The leading eigenvalues of a large matrix, by subspace iteration. A Krylov method that starts from
//! one vector sees each eigenvalue once, and the chains here are full of symmetries, so this moves a
//! whole block: through a Chebyshev polynomial if the matrix is symmetric, and through a power if not.

use faer::Mat;

use super::scaled::Scaled;
use super::{Complex, MAX_BLOCK_ENTRIES, Pairs, TIE, dense, noise, ranking};
use crate::error::{Error, Result};
use crate::memory;

pub const REMEDY: &str = "a smaller `count` needs less, and `exact` far less";

/// Whether so few of so many eigenvalues are wanted that iterating is quicker than the whole matrix.
pub fn suits(states: usize, count: usize) -> bool {
    states > 200 && count.saturating_mul(5) < states
}

/// The vectors in the block at first. Those beyond the `count` wanted speed the last of them up.
pub fn first_width(count: usize) -> usize {
    count + 4 + count / 4
}

/// The most memory that a block takes, with its image, their factors and the threads' bundles.
pub fn bytes(states: usize, width: usize) -> f64 {
    const COPIES: f64 = 6.0;
    COPIES * 8.0 * states as f64 * width as f64
}

/// The first `count` eigenvalues, and the eigenvectors at the indices `wanted`, within `work` multiply-adds.
pub fn leading_pairs(matrix: &Scaled, count: usize, wanted: &[usize], work: u64) -> Result<Pairs> {
    let mut pairs = iterate(matrix, count, wanted, work, 0)?;
    // The block may not hold the directions in which a matrix that is not symmetric is sensitive to
    // rounding. Then only a second block shows how far its eigenvalues are scattered.
    if !matrix.is_symmetric() {
        let again = iterate(matrix, count, &[], work, matrix.states())?.values;
        for ((error, value), other) in pairs.errors.iter_mut().zip(&pairs.values).zip(again) {
            *error = error.max(dense::CAUTION * (value.norm() - other.norm()).abs());
        }
    }
    Ok(pairs)
}

/// One iteration, from the noise that begins at column `first`.
fn iterate(
    matrix: &Scaled,
    count: usize,
    wanted: &[usize],
    mut work: u64,
    first: usize,
) -> Result<Pairs> {
    let noise = |row, column| noise(row, first + column);
    let states = matrix.states();
    let widest = (2 * MAX_BLOCK_ENTRIES / states).min(states / 2);
    let fitted = |width: usize| width.next_multiple_of(matrix.bundle_width()).min(widest);
    let with_room = |width: usize| {
        let subject = format!("the spectrum of {states} states");
        memory::check(subject, bytes(states, fitted(width)), REMEDY).map(|()| fitted(width))
    };
    let mut block = Mat::from_fn(states, with_room(first_width(count))?, noise);
    let mut filter = Filter { degree: 4, cut: 0.5 };
    let (mut longest, mut last_residual) = (32, f64::INFINITY);
    loop {
        let width = block.ncols() as u64;
        let cost =
            width * (filter.degree * (matrix.cost() + states as u64) + states as u64 * width);
        work = work.checked_sub(cost).ok_or_else(|| {
            Error::Numerical(format!(
                "the first {count} eigenvalues lie too close to the rest to be told apart in time"
            ))
        })?;
        block = filter.apply(matrix, &block);
        if matrix.is_stopped() {
            return Err(Error::Interrupted);
        }
        let ritz = Ritz::new(matrix, block.qr().compute_thin_Q())?;
        let residual = ritz.worst_residual(count);
        let (last_wanted, last_held) = (ritz.sizes[count - 1], ritz.sizes[block.ncols() - 1]);
        // A symmetric matrix's eigenvalue is within the residual, and within its square over the gap to
        // those that the block does not hold (Kato and Temple).
        let tolerance = if matrix.is_symmetric() && wanted.is_empty() {
            (1e-13 * (last_wanted - last_held)).sqrt().max(1e-9)
        } else {
            1e-12
        };
        if residual <= tolerance {
            let vectors = wanted.iter().map(|&rank| ritz.vector(rank)).collect();
            let values = ritz.values[..count].to_vec();
            let errors = if matrix.is_symmetric() {
                Vec::new()
            } else {
                dense::errors(ritz.projected, &values, residual)?
            };
            return Ok(Pairs { values, errors, vectors });
        }
        let stalled = residual > 0.5 * last_residual && filter.degree < longest / 2;
        if matrix.is_symmetric() {
            filter = Filter::chebyshev(last_wanted, last_held, residual / tolerance, longest);
            block = &ritz.basis * &ritz.real_parts;
        } else {
            filter = Filter::power(last_wanted, longest);
            block = ritz.basis;
        }
        (longest, last_residual) = ((2 * longest).min(1 << 20), residual);
        if stalled && longest > 64 {
            // The block ends inside a cluster of eigenvalues.
            block.resize_with(states, with_room(block.ncols() * 3 / 2)?, noise);
            last_residual = f64::INFINITY;
        }
    }
}

/// A polynomial that is small at the unwanted eigenvalues.
struct Filter {
    degree: u64,
    /// For a symmetric matrix, the polynomial is Chebyshev's for the interval [−cut, cut].
    cut: f64,
}

impl Filter {
    /// The logarithm of the most that the eigenvalue 1 may gain on the others before they drown in rounding.
    const CHEBYSHEV_RANGE: f64 = 27.0;
    /// The same for a power. It is less because Schur vectors keep a large share of those before them.
    const POWER_RANGE: f64 = 6.0;

    /// Damps what is smaller than the block holds, for no longer than the residual's `excess` needs.
    fn chebyshev(last_wanted: f64, last_held: f64, excess: f64, longest: u64) -> Self {
        let rate = |value: f64, cut: f64| libm::acosh((value / cut).max(1.0));
        let last_held = last_held.max(1e-12);
        let needed = (libm::log(excess) + 3.0) / rate(last_wanted, last_held);
        let degree =
            (needed.min(Self::CHEBYSHEV_RANGE / rate(1.0, last_held)) as u64).clamp(1, longest);
        // Where the last eigenvalue wanted is repeated to the end of the block, the cut must lie below it.
        let is_apart = degree as f64 * rate(last_wanted, last_held) > 1.0;
        let cut = if is_apart { last_held } else { last_wanted / libm::cosh(10.0 / degree as f64) };
        Self { degree, cut: cut.max(1e-12) }
    }

    fn power(last_wanted: f64, longest: u64) -> Self {
        Self {
            degree: ((Self::POWER_RANGE / libm::log(last_wanted).abs()) as u64).clamp(1, longest),
            cut: 1.0,
        }
    }

    fn apply(&self, matrix: &Scaled, block: &Mat<f64>) -> Mat<f64> {
        matrix.map_bundles(block, |mut current| {
            let (mut before, mut image, mut spare) =
                (vec![0.0; current.len()], Vec::new(), Vec::new());
            for degree in (0..self.degree).take_while(|_| !matrix.is_stopped()) {
                if matrix.is_symmetric() {
                    matrix.apply(&current, &mut image, &mut spare);
                    let scale = if degree == 0 { 1.0 } else { 2.0 } / self.cut;
                    before
                        .iter_mut()
                        .zip(&image)
                        .for_each(|(before, image)| *before = scale * image - *before);
                } else {
                    matrix.apply(&current, &mut before, &mut spare);
                }
                std::mem::swap(&mut before, &mut current);
            }
            current
        })
    }
}

/// The best eigenpairs within the span of an orthonormal basis, in order.
struct Ritz {
    basis: Mat<f64>,
    /// The matrix, within the span of the basis.
    projected: Mat<f64>,
    values: Vec<Complex>,
    residuals: Vec<f64>,
    /// Magnitudes. In the symmetric case they are |M v|, which a blend of β and −β does not lower.
    sizes: Vec<f64>,
    /// The vectors' coordinates in the basis.
    real_parts: Mat<f64>,
    imaginary_parts: Mat<f64>,
}

impl Ritz {
    fn new(matrix: &Scaled, basis: Mat<f64>) -> Result<Self> {
        let (width, symmetric) = (basis.ncols(), matrix.is_symmetric());
        let mut outside = matrix.times(&basis);
        let projected = basis.transpose() * &outside;
        outside -= &basis * &projected;
        let (values, coordinates) = dense::decompose(&projected, symmetric)?;
        let lengths: Vec<f64> = coordinates.col_iter().map(|column| column.norm_l2()).collect();
        let part = |take: fn(Complex) -> f64, order: &[usize]| {
            Mat::from_fn(width, width, |row, rank| {
                take(coordinates[(row, order[rank])]) / lengths[order[rank]]
            })
        };
        let misses = |take| -> Vec<f64> {
            let errors = &outside * part(take, &(0..width).collect::<Vec<_>>());
            errors.col_iter().map(|error| error.norm_l2()).collect()
        };
        let mut residuals = misses(|entry| entry.re);
        if !symmetric {
            residuals
                .iter_mut()
                .zip(misses(|entry| entry.im))
                .for_each(|(real, other)| *real = real.hypot(other));
        }
        if !residuals.iter().all(|residual| residual.is_finite()) {
            return Err(Error::Numerical("the iteration for the eigenvalues broke down".into()));
        }
        let size = |index: usize| {
            values[index].norm().hypot(if symmetric { residuals[index] } else { 0.0 })
        };
        let order = ranking(&values, size);
        Ok(Self {
            basis,
            projected,
            values: order.iter().map(|&index| values[index]).collect(),
            residuals: order.iter().map(|&index| residuals[index]).collect(),
            sizes: order.iter().map(|&index| size(index)).collect(),
            real_parts: part(|entry| entry.re, &order),
            imaginary_parts: part(|entry| entry.im, &order),
        })
    }

    /// The largest residual that the first `count` pairs depend on. Unless the last of them leads its
    /// magnitude, a blend of eigenvectors of that magnitude may hide one that comes before it.
    fn worst_residual(&self, count: usize) -> f64 {
        let last = self.values[count - 1];
        let leads = last.im == 0.0 && last.re > -TIE;
        let is_rival = |rank: usize| {
            (self.values[rank].norm().hypot(self.residuals[rank]) - last.norm()).abs() < 1e-6
        };
        let ranks =
            (0..self.values.len()).filter(|&rank| rank < count || (!leads && is_rival(rank)));
        ranks.map(|rank| self.residuals[rank]).fold(0.0, f64::max)
    }

    fn vector(&self, rank: usize) -> Vec<Complex> {
        let (real, imaginary) =
            (&self.basis * self.real_parts.col(rank), &self.basis * self.imaginary_parts.col(rank));
        real.iter().zip(imaginary.iter()).map(|(&re, &im)| Complex::new(re, im)).collect()
    }
}
