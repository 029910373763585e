//! The matrix √π M / √π, as something to multiply vectors by.

use faer::Mat;
use rayon::prelude::*;

use super::Complex;
use crate::error::Result;
use crate::exact::{Operator, Transitions};

/// Columns that a sparse matrix multiplies at once: a cache line.
const BUNDLE: usize = 8;

/// √π M / √π on the states of positive weight.
pub struct Scaled<'a> {
    operator: &'a Operator,
    /// Transposed and last first, so that row products with them make a column product with the whole.
    stages: Vec<Transitions>,
    lazy: bool,
}

impl<'a> Scaled<'a> {
    pub fn new(operator: &'a Operator, support: &[usize]) -> Result<Self> {
        let stages =
            operator.stages().iter().rev().map(|stage| {
                stage.scaled_transpose(operator.log_pi(), support, operator.progress())
            });
        Ok(Self { operator, stages: stages.collect::<Result<_>>()?, lazy: false })
    }

    /// The mean of this and the identity, whose eigenvalues are in the same order by value and by magnitude.
    pub fn lazy(self) -> Self {
        Self { lazy: true, ..self }
    }

    pub fn states(&self) -> usize {
        self.stages[0].states()
    }

    pub fn is_symmetric(&self) -> bool {
        self.operator.is_reversible()
    }

    pub fn is_stopped(&self) -> bool {
        self.operator.is_stopped()
    }

    /// Multiply-adds in a product.
    pub fn cost(&self) -> u64 {
        self.stages.iter().map(Transitions::cost).sum()
    }

    /// Sets `output` to the product with `input`, a bundle from [`map_bundles`](Self::map_bundles).
    /// With several stages `spare` holds what is between them.
    pub fn apply(&self, input: &[f64], output: &mut Vec<f64>, spare: &mut Vec<f64>) {
        let product = |stage: &Transitions, input: &[f64], output: &mut Vec<f64>| {
            output.resize(input.len(), 0.0);
            if self.bundle_width() == BUNDLE {
                stage.bundled_product::<BUNDLE>(input.as_chunks().0, output.as_chunks_mut().0);
            } else {
                stage.product(input, 0..input.len(), output);
            }
        };
        product(&self.stages[0], input, output);
        for stage in &self.stages[1..] {
            std::mem::swap(output, spare);
            product(stage, spare, output);
        }
        if self.lazy {
            output
                .iter_mut()
                .zip(input)
                .for_each(|(output, input)| *output = 0.5 * (*output + input));
        }
    }

    /// The product with each column of `block`.
    pub fn times(&self, block: &Mat<f64>) -> Mat<f64> {
        self.map_bundles(block, |bundle| {
            let mut image = Vec::new();
            self.apply(&bundle, &mut image, &mut Vec::new());
            image
        })
    }

    /// How many columns are best multiplied together.
    pub fn bundle_width(&self) -> usize {
        if self.stages.iter().any(Transitions::prefers_bundles) { BUNDLE } else { 1 }
    }

    /// `block` after `map`, which is given a few columns at a time, interleaved.
    pub fn map_bundles(
        &self,
        block: &Mat<f64>,
        map: impl Fn(Vec<f64>) -> Vec<f64> + Sync,
    ) -> Mat<f64> {
        let width = self.bundle_width();
        let mut result = Mat::zeros(block.nrows(), block.ncols());
        let mut columns: Vec<_> = result.col_iter_mut().collect();
        columns.par_chunks_mut(width).enumerate().for_each(|(index, columns)| {
            let mut bundle = vec![0.0; width * block.nrows()];
            for lane in 0..columns.len() {
                let entries = block.col_as_slice(index * width + lane);
                bundle.chunks_mut(width).zip(entries).for_each(|(row, &entry)| row[lane] = entry);
            }
            let bundle = map(bundle);
            for (lane, column) in columns.iter_mut().enumerate() {
                column
                    .as_mut()
                    .iter_mut()
                    .zip(bundle.chunks(width))
                    .for_each(|(entry, row)| *entry = row[lane]);
            }
        });
        result
    }
}

/// The lower triangle of E(fᵢ, fⱼ) for a reversible chain, where `vectors` are √π·f on `support`.
pub fn dirichlet_form(
    operator: &Operator,
    support: &[usize],
    vectors: &[Vec<Complex>],
) -> Mat<f64> {
    let (log_pi, places) = (operator.log_pi(), operator.stages()[0].places(support));
    let mut form = Mat::zeros(vectors.len(), vectors.len());
    let mut differences = Vec::new();
    for (y, &to) in support.iter().enumerate() {
        operator.stages()[0].arrivals(to, |from, chance| {
            // Each edge counts once, in the direction whose probability cannot have underflowed.
            let Some(x) = places[from].filter(|_| (log_pi[from], from) < (log_pi[to], to)) else {
                return;
            };
            let ratio = libm::exp(0.5 * (log_pi[from] - log_pi[to]));
            differences.clear();
            differences
                .extend(vectors.iter().map(|vector| vector[x as usize].re - ratio * vector[y].re));
            for i in 0..vectors.len() {
                (0..=i).for_each(|j| form[(i, j)] += chance * differences[i] * differences[j]);
            }
        });
    }
    form
}
