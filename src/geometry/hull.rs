//! The affine hull of a flat polytope, such as a metabolic network's fluxes, and the body within it.
//!
//! Equalities come as two opposite rows. They may pin further rows, as when they leave a reaction no
//! flux but 0, and linear programs find those. The hull's axes are orthonormal, so lengths are kept and
//! a density needs no Jacobian.

use std::collections::HashSet;

use super::body::check_sizes;
use super::extent::Extent;
use super::program::{Failure, Program};
use super::{Body, Facet, Stop, advance, axis, dot, norm};
use crate::error::{Error, Result};

/// A unit normal depends on others if less than this of it is outside their span.
const DEPENDENT: f64 = 1e-10;
/// A distance below this share of the lengths that it was found from is rounding.
const NEGLIGIBLE: f64 = 1e-10;
/// Coordinates that a wall does not involve count towards its rounding by this share of their size.
const FOREIGN: f64 = 1e-4;

/// The points `origin` + Σ uⱼ · `axes[j]`.
#[derive(Clone, Debug)]
pub struct Hull {
    /// The point that is nearest to 0.
    pub origin: Vec<f64>,
    /// Orthonormal, and exactly 0 in each coordinate that is pinned.
    pub axes: Vec<Vec<f64>>,
}

impl Body {
    /// As [`Body::measured`], but a flat polytope is given in the coordinates of its hull.
    pub fn reduced(
        dim: usize,
        sides: Option<(f64, f64)>,
        radius: Option<f64>,
        rows: &[Vec<f64>],
        stop: Stop,
    ) -> Result<(Body, Option<Hull>)> {
        check_sizes(dim, sides, radius)?;
        let walls = Facet::with_box(dim, sides, &Facet::from_rows(dim, rows)?);
        let whole = || Body::measured(dim, sides, radius, rows, stop);
        let mut equalities = opposed(&walls);
        if equalities.is_empty() || rows.is_empty() {
            let body = whole()?;
            if body.inradius() > 0.0 || rows.is_empty() {
                return Ok((body, None));
            }
        }
        let empty = || Extent::empty(sides.unwrap_or((f64::NEG_INFINITY, f64::INFINITY)));
        let stated = Hull::of(dim, &equalities).ok_or_else(empty)?;
        equalities.extend(stated.pinned(&walls, empty, stop)?);
        if equalities.is_empty() {
            return Ok((whole()?, None));
        }
        let unresolved = || {
            let problem = "the body is empty, or too thin in some direction to be told from flat; rescale the coordinates, so that each varies by about 1";
            Error::input("polytope", problem)
        };
        let hull = Hull::of(dim, &equalities).ok_or_else(unresolved)?;
        let cuts = hull.cuts(&walls).ok_or_else(empty)?;
        Ok((hull.body(radius, &cuts, stop)?, Some(hull)))
    }
}

/// The walls whose very opposite is a wall too.
fn opposed(walls: &[Facet]) -> Vec<&Facet> {
    let bits = |wall: &Facet, sign: f64| -> Vec<u64> {
        // Adding zero turns −0 into 0.
        wall.normal.iter().chain([&wall.offset]).map(|it| (sign * it + 0.0).to_bits()).collect()
    };
    let all: HashSet<_> = walls.iter().map(|wall| bits(wall, 1.0)).collect();
    walls.iter().filter(|wall| all.contains(&bits(wall, -1.0))).collect()
}

impl Hull {
    fn along_axes(&self, vector: &[f64]) -> Vec<f64> {
        self.axes.iter().map(|axis| dot(axis, vector)).collect()
    }

    /// What the surfaces of these facets have in common, if anything.
    fn of(dim: usize, equalities: &[&Facet]) -> Option<Self> {
        // An offset rides along as a last entry, so that it is combined as its normal is.
        let with_offset = |facet: &&Facet| [&facet.normal[..], &[facet.offset]].concat();
        let mut basis = Vec::new();
        extend_orthonormal(&mut basis, equalities.iter().map(with_offset).collect(), dim);
        let towards = |x: Vec<f64>, row: &Vec<f64>| advance(&x, row[dim], row);
        let mut origin = basis.iter().fold(vec![0.0; dim], towards);
        let rounding = NEGLIGIBLE * norm(&origin);
        let holds = |facet: &&Facet| (dot(&facet.normal, &origin) - facet.offset).abs() <= rounding;
        if !equalities.iter().all(holds) {
            return None;
        }

        let rank = basis.len();
        extend_orthonormal(&mut basis, (0..dim).map(|i| axis(dim, i, 1.0)).collect(), dim);
        let mut axes = basis.split_off(rank);
        for (i, level) in origin.iter_mut().enumerate() {
            if axes.iter().all(|axis| axis[i].abs() < DEPENDENT) {
                axes.iter_mut().for_each(|axis| axis[i] = 0.0);
                *level = if level.abs() <= 1e-3 * rounding { 0.0 } else { *level };
            }
        }
        Some(Self { origin, axes })
    }

    /// Each wall that cuts the hull, with its facet there. It is `None` if a wall misses the hull.
    fn cuts<'a>(&self, walls: &'a [Facet]) -> Option<Vec<(&'a Facet, Facet)>> {
        let mut cuts = Vec::new();
        for wall in walls {
            let normal = self.along_axes(&wall.normal);
            let length = norm(&normal);
            let rounding = NEGLIGIBLE * norm(&self.origin).max(wall.offset.abs());
            let room = wall.offset - dot(&wall.normal, &self.origin);
            if length > DEPENDENT {
                let normal = normal.iter().map(|entry| entry / length).collect();
                cuts.push((wall, Facet { normal, offset: room / length }));
            } else if room < -rounding {
                return None;
            }
        }
        Some(cuts)
    }

    /// The walls that cut the hull, and that no point of the polytope is away from.
    fn pinned<'a>(
        &self,
        walls: &'a [Facet],
        empty: impl Fn() -> Error,
        stop: Stop,
    ) -> Result<Vec<&'a Facet>> {
        let (walls, facets): (Vec<_>, Vec<_>) =
            self.cuts(walls).ok_or_else(&empty)?.into_iter().unzip();
        if facets.is_empty() {
            return Ok(Vec::new());
        }
        let refusal = |failure: Failure| failure.into_error(&empty, &empty);
        let program = Program::new(self.axes.len(), &facets, stop).map_err(refusal)?;
        let mut is_pinned = vec![true; facets.len()];
        for index in 0..facets.len() {
            if !is_pinned[index] {
                continue;
            }
            let inward: Vec<f64> = facets[index].normal.iter().map(|entry| -entry).collect();
            let point = match program.farthest(&inward) {
                Err(Failure::Unbounded) => {
                    is_pinned[index] = false;
                    continue;
                }
                found => found.map_err(refusal)?,
            };
            // One point is away from many facets, which then need no search of their own.
            let common = norm(&point) + program.unit() + FOREIGN * norm(&self.origin);
            for ((is_pinned, facet), wall) in is_pinned.iter_mut().zip(&facets).zip(&walls) {
                let terms = wall.normal.iter().zip(&self.origin).map(|(a, x)| (a * x).abs());
                *is_pinned &= facet.slack(&point) <= NEGLIGIBLE * (common + terms.sum::<f64>());
            }
        }
        Ok(walls.into_iter().zip(is_pinned).filter_map(|(wall, is)| is.then_some(wall)).collect())
    }

    /// The body that these facets, and the ball of this radius about 0, cut from the hull.
    fn body(&self, radius: Option<f64>, cuts: &[(&Facet, Facet)], stop: Stop) -> Result<Body> {
        if self.axes.is_empty() {
            let problem = "its equalities leave a single point, so a walk could not move in it";
            return Err(Error::input("polytope", problem));
        }
        // The origin is square to the axes, so the ball's section is a ball about it.
        let section =
            radius.map(|radius| (radius.powi(2) - dot(&self.origin, &self.origin)).sqrt());
        if section.is_some_and(f64::is_nan) {
            return Err(Error::input("radius", "the body is empty: its equalities miss the ball"));
        }
        let row = |(_, facet): &(_, Facet)| [&facet.normal[..], &[facet.offset]].concat();
        let rows: Vec<_> = cuts.iter().map(row).collect();
        Body::measured(self.axes.len(), None, section, &rows, stop).map_err(|error| match error {
            // That message names a coordinate of the hull, which would mean nothing to the user.
            Error::Input { subject, problem } if problem.starts_with(Extent::UNBOUNDED) => {
                let problem =
                    "it is unbounded within its equalities; add rows, a `box` or a `radius`";
                Error::input(subject, problem)
            }
            other => other,
        })
    }
}

/// Adds to an orthonormal `basis` until it spans the unit `vectors` too, judging by their first `dim`
/// entries. This is Gram and Schmidt's method with pivoting. A library's factorisation would give other
/// axes on other processors, and so other chains.
fn extend_orthonormal(basis: &mut Vec<Vec<f64>>, mut vectors: Vec<Vec<f64>>, dim: usize) {
    let less = |vector: &[f64], unit: &[f64]| advance(vector, -dot(&vector[..dim], unit), unit);
    let less_all = |vector: Vec<f64>, basis: &[Vec<f64>]| {
        basis.iter().fold(vector, |vector, unit| less(&vector, unit))
    };
    let length = |vector: &Vec<f64>| norm(&vector[..dim]);
    vectors = vectors.into_iter().map(|vector| less_all(vector, basis)).collect();
    loop {
        vectors.retain(|vector| length(vector) > DEPENDENT);
        let Some(longest) = vectors.iter().max_by(|a, b| length(a).total_cmp(&length(b))) else {
            return;
        };
        // A second pass removes what rounding left of the earlier directions.
        let next = less_all(longest.clone(), basis);
        let size = length(&next);
        let unit: Vec<f64> = next.iter().map(|entry| entry / size).collect();
        vectors.iter_mut().for_each(|vector| *vector = less(vector, &unit));
        basis.push(unit);
    }
}
