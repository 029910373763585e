//! Checks on what the bounds assume: independent chains, and independent draws in the reference.

use ndarray::{Array1, ArrayView1, ArrayView2, ArrayView3, Axis, s};

use crate::error::{Error, Result};

/// The chains, and about the values of each, that the check of independence looks at.
const CHECKED_CHAINS: usize = 64;
const CHECKED_VALUES: usize = 1 << 13;
/// Independent chains have this many close neighbours once in five million arrays.
const CLOSE_NEIGHBOURS: usize = 14;
/// Rows of a reference count as independent up to this correlation, besides the noise in its estimate.
const SLIGHT_CORRELATION: f64 = 0.1;
/// Chains may be interleaved, as emcee's walkers are. Rows are compared up to so far apart, in so many
/// rows and columns, and the noise that is allowed is this many standard errors.
const INTERLEAVED: usize = 1024;
const INTERLEAVED_ROWS: usize = 4096;
const INTERLEAVED_COLUMNS: usize = 16;
const INTERLEAVED_NOISE: f64 = 5.0;
/// A reference is never thinned to fewer rows.
const LEAST_ROWS: usize = 50;

/// Refuses draws in which too many chains are unusually like the next one in the array.
///
/// Of n independent chains, the next is among a chain's two nearest with a chance of 2/(n − 1), so that
/// happens k times with a chance of about 2^k/k!.
pub fn check_chains(draws: ArrayView3<f64>) -> Result<()> {
    let chains = draws.slice(s![..draws.dim().0.min(CHECKED_CHAINS), .., ..]);
    let scale = |values: ArrayView2<f64>| values.std(0.0).max(f64::MIN_POSITIVE);
    let scales: Vec<_> = chains.axis_iter(Axis(2)).map(scale).collect();
    let stride = (chains.dim().1 * scales.len()).div_ceil(CHECKED_VALUES);
    let path = |chain: ArrayView2<f64>| {
        let values = chain.slice(s![..;stride, ..]);
        values.iter().zip(scales.iter().cycle()).map(|(value, scale)| value / scale).collect()
    };
    let paths: Vec<Vec<f64>> = chains.outer_iter().map(path).collect();
    let is_close_to_next = |&own: &usize| {
        let squared = |other: &Vec<f64>| {
            other.iter().zip(&paths[own]).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
        };
        let next = squared(&paths[own + 1]);
        // The chain itself, the next and one other may be as near. Ties count against.
        paths.iter().filter(|other| squared(other) <= next).count() <= 3
    };
    if (0..paths.len() - 1).filter(is_close_to_next).count() < CLOSE_NEIGHBOURS {
        return Ok(());
    }
    let problem = format!(
        "neighbouring chains are correlated, so the shape {:?} seems to be steps × chains; swap the first two axes. Chains must be independent, and in no order",
        draws.shape()
    );
    Err(Error::input("draws", problem))
}

/// The least power of two by which rows of the reference must be apart to be nearly uncorrelated, as
/// those of one long chain are not. It is `None` if that would leave too few.
pub fn stride(reference: ArrayView2<f64>) -> Option<usize> {
    let rows = reference.nrows();
    let limit = SLIGHT_CORRELATION + 4.0 / (rows as f64).sqrt();
    let suffices = |&lag: &usize| {
        let is_correlated = |column| Deviations::new(column).are_correlated(lag, limit);
        !reference.columns().into_iter().any(is_correlated)
            && !is_interleaved(reference.slice(s![..;lag, ..]))
    };
    let strides = (0..usize::BITS).map(|power| 1 << power);
    strides.take_while(|&stride| stride == 1 || rows / stride >= LEAST_ROWS).find(suffices)
}

/// Whether each row is like the one some fixed number of places on.
fn is_interleaved(reference: ArrayView2<f64>) -> bool {
    let rows = reference.nrows().min(INTERLEAVED_ROWS);
    let limit = SLIGHT_CORRELATION + INTERLEAVED_NOISE / (rows as f64).sqrt();
    let spacing = reference.ncols().div_ceil(INTERLEAVED_COLUMNS).max(1);
    let checked = reference.slice(s![..rows, ..;spacing]);
    let lags = 2..=INTERLEAVED.min(rows / 2);
    let mut columns = checked.columns().into_iter().map(Deviations::new);
    columns.any(|column| lags.clone().any(|lag| column.are_correlated(lag, limit)))
}

/// A column less its mean.
struct Deviations {
    values: Array1<f64>,
    sum_of_squares: f64,
}

impl Deviations {
    fn new(column: ArrayView1<f64>) -> Self {
        // The first value is taken off too, so that a constant leaves exactly 0.
        let shifted = &column - column.first().copied().unwrap_or(0.0);
        let values = &shifted - shifted.mean().unwrap_or(0.0);
        Self { sum_of_squares: values.dot(&values), values }
    }

    /// Whether values so far apart have a correlation above the `limit`. A constant has none.
    fn are_correlated(&self, lag: usize, limit: f64) -> bool {
        let pairs = self.values.len().saturating_sub(lag);
        let earlier = self.values.slice(s![..pairs]);
        let later = self.values.slice(s![self.values.len() - pairs..]);
        earlier.dot(&later) > limit * self.sum_of_squares
    }
}
