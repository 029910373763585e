//! The half-spaces that make a polytope.

use super::{ROUNDING, axis, norm};
use crate::error::{Error, Result};

/// The most rows that a polytope may have.
pub const MAX_FACETS: usize = 4096;
/// The most that a polytope's nonzero coefficients, times the squared dimension, may come to. The
/// linear programs that measure it take time in proportion, and about 20 seconds on one core at this size.
const MAX_SIZE: u64 = 1 << 34;
/// The farthest from 0 that a surface may lie, so that squares and their sums stay finite.
pub const MAX_DISTANCE: f64 = 1e15;

/// The half-space `normal·x ≤ offset`.
#[derive(Clone, Debug)]
pub struct Facet {
    /// The outward normal, of unit length.
    pub normal: Vec<f64>,
    /// The signed distance of the surface from 0.
    pub offset: f64,
}

impl Facet {
    /// The facets of rows `[a1, …, ad, b]`, less those that every point satisfies.
    pub(super) fn from_rows(dim: usize, rows: &[Vec<f64>]) -> Result<Vec<Facet>> {
        if rows.len() > MAX_FACETS {
            return Err(Error::input(
                "polytope",
                format!("{} facets; the limit is {MAX_FACETS}", rows.len()),
            ));
        }
        let coefficients = rows.iter().flat_map(|row| row.iter().take(dim));
        let nonzero = coefficients.filter(|&&a| a != 0.0).count() as u64;
        let most = MAX_SIZE / (dim * dim) as u64;
        if nonzero > most {
            let problem = format!(
                "it has {nonzero} nonzero coefficients, and would take too long to measure; the limit in dim {dim} is {most}, which is {} full rows",
                most / dim as u64
            );
            return Err(Error::input("polytope", problem));
        }
        let facet = |(row, number): (&Vec<f64>, usize)| {
            Facet::from_row(dim, row)
                .map_err(|problem| Error::input("polytope", format!("row {number} {problem}")))
        };
        rows.iter().zip(1..).map(facet).filter_map(Result::transpose).collect()
    }

    fn from_row(dim: usize, row: &[f64]) -> Result<Option<Facet>, String> {
        if row.len() != dim + 1 {
            return Err(format!(
                "has {} numbers; in dim {dim} a row [a1, …, ad, b] has {}",
                row.len(),
                dim + 1
            ));
        }
        if let Some(value) = row.iter().find(|value| !value.is_finite()) {
            return Err(format!("holds {value}; every number must be finite"));
        }
        let (a, b) = (&row[..dim], row[dim]);
        let largest = a.iter().fold(0.0, |largest, a| a.abs().max(largest));
        if largest == 0.0 {
            return if b >= 0.0 {
                Ok(None)
            } else {
                Err(format!("says 0 ≤ {b}, so the body is empty"))
            };
        }
        // Dividing by the largest entry first keeps the squares from overflowing or vanishing.
        let scaled: Vec<f64> = a.iter().map(|a| a / largest).collect();
        let length = norm(&scaled);
        let offset = b / largest / length;
        if offset.abs() > MAX_DISTANCE {
            return Err(format!(
                "puts a facet {:e} from 0; the limit is {MAX_DISTANCE:e}",
                offset.abs()
            ));
        }
        Ok(Some(Facet { normal: scaled.iter().map(|a| a / length).collect(), offset }))
    }

    /// The facets of a box, if it has `sides`, and then `facets`.
    pub(super) fn with_box(dim: usize, sides: Option<(f64, f64)>, facets: &[Facet]) -> Vec<Facet> {
        let of_box = sides.into_iter().flat_map(|sides| Facet::of_box(dim, sides));
        of_box.chain(facets.iter().cloned()).collect()
    }

    /// The facets of the box `[lo, hi]^dim`.
    fn of_box(dim: usize, (lo, hi): (f64, f64)) -> impl Iterator<Item = Facet> {
        (0..dim).flat_map(move |i| {
            [(1.0, hi), (-1.0, -lo)]
                .map(|(sign, offset)| Facet { normal: axis(dim, i, sign), offset })
        })
    }

    /// How far inside `x` is; see [`slack`].
    pub(super) fn slack(&self, x: &[f64]) -> f64 {
        let terms = self.normal.iter().zip(x).map(|(a, x)| a * x);
        let (sum, size) =
            terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
        slack(sum, self.offset, size)
    }
}

/// `limit − value`, but 0 where rounding in terms of total magnitude `size` could have made it negative.
pub(super) fn slack(value: f64, limit: f64, size: f64) -> f64 {
    let slack = limit - value;
    if slack < 0.0 && slack + ROUNDING * (size + limit.abs()) >= 0.0 { 0.0 } else { slack }
}
