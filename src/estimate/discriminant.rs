//! Statistics that tell one sample of points from another: Fisher's linear discriminant, and a
//! quadratic one for differences in spread.
//!
//! Two laws can differ widely while every coordinate's marginals nearly agree. These statistics are
//! learnt from draws, so a bound may measure them only on other draws.

use faer::linalg::solvers::DenseSolveCore;
use faer::{Col, Mat, Side};
use ndarray::{ArrayView2, s};

/// The least weight of the identity in a shrunken matrix, which keeps it invertible.
const RIDGE: f64 = 1e-6;
/// Standard errors that none of some thousands of entries reaches by chance.
const SIGNIFICANT: f64 = 5.0;

/// The kinds of discriminant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Along the whitened difference of the means.
    Linear,
    /// The logarithm of the ratio of two Gaussians about the target's mean.
    Quadratic,
    /// The same without products of different coordinates, so it costs no more than a linear one.
    Diagonal,
}

/// `constant` + `linear`·u + uᵀ·`square`·u, where u = x − `centre`.
pub struct Discriminant {
    pub centre: Vec<f64>,
    pub linear: Col<f64>,
    pub square: Option<Mat<f64>>,
    constant: f64,
}

impl Discriminant {
    /// Its value at each row.
    pub fn scores(&self, points: ArrayView2<f64>) -> Vec<f64> {
        let offset = |row, axis| points[(row, axis)] - self.centre[axis];
        let offsets = Mat::from_fn(points.nrows(), points.ncols(), offset);
        let mut scores = &offsets * &self.linear;
        if let Some(square) = &self.square {
            let mapped = &offsets * square;
            for axis in 0..points.ncols() {
                for row in 0..points.nrows() {
                    scores[row] += mapped[(row, axis)] * offsets[(row, axis)];
                }
            }
        }
        scores.iter().map(|score| score + self.constant).collect()
    }
}

/// A discriminant, and how it does on points that it has not seen.
pub struct FittedDiscriminant {
    pub discriminant: Discriminant,
    /// The scores of our points and of the target's, each by a discriminant learnt without it.
    pub unseen_scores: [Vec<f64>; 2],
}

/// Learns to tell any number of samples from one target.
pub struct Learner<'a> {
    target: ArrayView2<'a, f64>,
    whole: Gaussian,
    /// Fitted to the target's even rows and to its odd rows.
    folds: [Gaussian; 2],
}

impl<'a> Learner<'a> {
    /// The fewest rows from which anything is learnt.
    const FEWEST: usize = 16;

    /// `None` if the target has too few rows, or values too large to square.
    pub fn new(target: ArrayView2<'a, f64>) -> Option<Self> {
        if target.nrows() < Self::FEWEST {
            return None;
        }
        let folds = [Gaussian::fit(fold(target, 0))?, Gaussian::fit(fold(target, 1))?];
        Some(Self { target, whole: Gaussian::fit(target)?, folds })
    }

    /// `None` under the same conditions, or if the sample does not differ from the target at all.
    pub fn learn(&self, ours: ArrayView2<f64>, form: Form) -> Option<FittedDiscriminant> {
        if ours.nrows() < Self::FEWEST {
            return None;
        }
        let mut unseen_scores = [vec![0.0; ours.nrows()], vec![0.0; self.target.nrows()]];
        for (seen, unseen) in [(0, 1), (1, 0)] {
            let discriminant = self.folds[seen].discriminant(fold(ours, seen), form)?;
            for (scores, points) in unseen_scores.iter_mut().zip([ours.view(), self.target.view()])
            {
                let places = scores.iter_mut().skip(unseen).step_by(2);
                for (place, score) in places.zip(discriminant.scores(fold(points, unseen))) {
                    *place = score;
                }
            }
        }
        Some(FittedDiscriminant {
            discriminant: self.whole.discriminant(ours, form)?,
            unseen_scores,
        })
    }
}

/// The even rows (0) or the odd rows (1).
pub fn fold(points: ArrayView2<'_, f64>, parity: usize) -> ArrayView2<'_, f64> {
    let first = parity.min(points.nrows());
    points.slice_move(s![first..;2, ..])
}

/// The first two moments of a sample.
struct Gaussian {
    count: f64,
    mean: Vec<f64>,
    /// Each coordinate's standard deviation, or 1 if it is constant.
    scale: Vec<f64>,
    correlation: Mat<f64>,
    /// The inverse of `correlation`.
    precision: Mat<f64>,
}

impl Gaussian {
    fn fit(points: ArrayView2<f64>) -> Option<Self> {
        let (count, dim) = (points.nrows() as f64, points.ncols());
        let mean: Vec<_> = points.columns().into_iter().map(|it| it.sum() / count).collect();
        let deviations = points.columns().into_iter().map(|column| column.std(0.0));
        let scale: Vec<_> = deviations.map(|sd| if sd > 0.0 { sd } else { 1.0 }).collect();
        let mut sampled = second_moments(&standardised(points, &mean, &scale));
        sampled.diagonal_mut().fill(1.0);

        // Correlations shrink by the share of them that is noise (Schäfer and Strimmer 2005).
        let pairs = (0..dim).flat_map(|row| (0..row).map(move |column| (row, column)));
        let squares: Vec<_> = pairs.map(|pair| sampled[pair].powi(2)).collect();
        let noise: f64 = squares.iter().map(|square| (1.0 - square).powi(2) / count).sum();
        let share = noise_share(noise, squares.iter().sum());
        let correlation = shrunk(&sampled, &Mat::identity(dim, dim), share, count.recip().sqrt());
        Some(Self { count, mean, scale, precision: inverse(&correlation)?, correlation })
    }

    /// It has mean 0 and variance 1 under this Gaussian, so that those of two folds are alike.
    fn discriminant(&self, ours: ArrayView2<f64>, form: Form) -> Option<Discriminant> {
        let (ours, dim) = (standardised(ours, &self.mean, &self.scale), self.mean.len());
        let centre = self.mean.clone();
        let usable = |variance: f64| variance.is_normal().then(|| variance.sqrt());
        if form == Form::Linear {
            let shift = Col::from_fn(dim, |axis| ours.col(axis).sum() / ours.nrows() as f64);
            let weights = &self.precision * &shift;
            let sd = usable(weights.transpose() * &shift)?;
            let linear = Col::from_fn(dim, |axis| weights[axis] / self.scale[axis] / sd);
            return Some(Discriminant { centre, linear, square: None, constant: 0.0 });
        }
        let weights = self.square_weights(&ours, form)?;
        let product = &weights * &self.correlation;
        let sd = usable(2.0 * trace(&(&product * &product)))?;
        let entry = |row: usize, column: usize| {
            weights[(row, column)] / (self.scale[row] * self.scale[column] * sd)
        };
        Some(Discriminant {
            centre,
            linear: Col::zeros(dim),
            square: Some(Mat::from_fn(dim, dim, entry)),
            constant: -trace(&product) / sd,
        })
    }

    /// The target's precision less ours. Our second moments first shrink towards a multiple of the
    /// target's, by the share of the difference that is noise (after Ledoit and Wolf 2004).
    fn square_weights(&self, ours: &Mat<f64>, form: Form) -> Option<Mat<f64>> {
        let dim = ours.ncols();
        let is_kept = |row, column| form == Form::Quadratic || row == column;
        let restricted = |matrix: &Mat<f64>| {
            let entry =
                |row, column| if is_kept(row, column) { matrix[(row, column)] } else { 0.0 };
            Mat::from_fn(dim, dim, entry)
        };
        let (theirs, sampled) = (restricted(&self.correlation), restricted(&second_moments(ours)));
        let precision = inverse(&theirs)?;
        let ratio = &precision * &sampled;
        let multiple = trace(&ratio) / dim as f64;
        let spread = trace(&(&ratio * &ratio)) - dim as f64 * multiple.powi(2);
        let entries = if form == Form::Quadratic { dim * (dim + 1) } else { 2 * dim } as f64;
        let error = multiple * (1.0 / ours.nrows() as f64 + 1.0 / self.count).sqrt();
        let share = noise_share(entries * error.powi(2), spread);
        let moments = shrunk(&sampled, &(&theirs * multiple), share, error) + theirs * RIDGE;
        Some(precision - inverse(&moments)?)
    }
}

/// Moves a sampled matrix by `share` of the way to `prior`. Entries that are many times their standard
/// `error` from it are no noise and stay, unless that leaves the matrix singular.
fn shrunk(sampled: &Mat<f64>, prior: &Mat<f64>, share: f64, error: f64) -> Mat<f64> {
    let moved = |is_noise: &dyn Fn(f64) -> bool| {
        Mat::from_fn(prior.nrows(), prior.ncols(), |row, column| {
            let excess = sampled[(row, column)] - prior[(row, column)];
            sampled[(row, column)] - excess * if is_noise(excess) { share } else { RIDGE }
        })
    };
    let sparing = moved(&|excess| excess.abs() < SIGNIFICANT * error);
    if sparing.llt(Side::Lower).is_ok() { sparing } else { moved(&|_| true) }
}

fn noise_share(noise: f64, observed: f64) -> f64 {
    if noise < observed { (noise / observed).max(RIDGE) } else { 1.0 }
}

fn standardised(points: ArrayView2<f64>, mean: &[f64], scale: &[f64]) -> Mat<f64> {
    let entry = |row, axis: usize| (points[(row, axis)] - mean[axis]) / scale[axis];
    Mat::from_fn(points.nrows(), points.ncols(), entry)
}

fn second_moments(points: &Mat<f64>) -> Mat<f64> {
    points.transpose() * points / points.nrows() as f64
}

fn inverse(matrix: &Mat<f64>) -> Option<Mat<f64>> {
    Some(matrix.llt(Side::Lower).ok()?.inverse()).filter(|inverse| inverse.is_all_finite())
}

fn trace(matrix: &Mat<f64>) -> f64 {
    matrix.diagonal().column_vector().sum()
}
