//! A body's checks, and the questions that a walk asks of it.

use super::extent::Extent;
use super::facet::{Facet, MAX_DISTANCE, slack};
use super::{Stop, advance, centre, dot, far_points, norm};
use crate::error::{Error, Result};

/// The largest dimension of a body.
const MAX_DIM: usize = 1024;

/// A closed convex body: the intersection of a box, a ball about 0 and half-spaces, each optional.
#[derive(Clone, Debug)]
pub struct Body {
    /// The number of coordinates.
    pub dim: usize,
    /// The range of every coordinate.
    pub sides: Option<(f64, f64)>,
    /// The radius of the ball about 0.
    pub radius: Option<f64>,
    /// The polytope's half-spaces.
    pub facets: Vec<Facet>,
    extent: Extent,
    centre: Vec<f64>,
    inradius: f64,
}

impl Body {
    /// The body with `rows` `[a1, …, ad, b]`, meaning a·x ≤ b. With nothing given it is all of space.
    ///
    /// An empty body and an unbounded polytope are refused. One with no interior is not, as a grid may
    /// live on it: see [`Body::inradius`].
    pub fn new(
        dim: usize,
        sides: Option<(f64, f64)>,
        radius: Option<f64>,
        rows: &[Vec<f64>],
    ) -> Result<Body> {
        Self::measured(dim, sides, radius, rows, &|| Ok(()))
    }

    /// The same for a polytope that may take many seconds to measure, during which it asks whether to `stop`.
    pub fn measured(
        dim: usize,
        sides: Option<(f64, f64)>,
        radius: Option<f64>,
        rows: &[Vec<f64>],
        stop: Stop,
    ) -> Result<Body> {
        check_sizes(dim, sides, radius)?;
        let facets = Facet::from_rows(dim, rows)?;
        let (lo, hi) = sides.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let reach = radius.unwrap_or(f64::INFINITY);
        let range = (lo.max(-reach), hi.min(reach));
        let misses = || {
            Error::input(
                "radius",
                format!("the body is empty: no point of it is within {reach} of 0"),
            )
        };
        if range.0 > range.1 {
            return Err(misses());
        }
        let extent = if rows.is_empty() {
            Extent::of_box(dim, range)
        } else {
            Extent::of_polytope(dim, range, &facets, stop)?
        };
        let (centre, inradius) = match (sides, radius) {
            (None, _) if rows.is_empty() => (vec![0.0; dim], reach),
            (Some(_), None) if rows.is_empty() => (vec![lo.midpoint(hi); dim], (hi - lo) / 2.0),
            _ => {
                let walls = Facet::with_box(dim, sides, &facets);
                centre::deepest_point(walls, radius, &extent.bounds, stop)?.ok_or_else(|| {
                    match radius {
                        Some(_) => misses(),
                        None => Extent::empty(range),
                    }
                })?
            }
        };
        Ok(Body { dim, sides, radius, facets, extent, centre, inradius })
    }

    /// The sides of the box, and then the polytope's facets.
    pub fn walls(&self) -> Vec<Facet> {
        Facet::with_box(self.dim, self.sides, &self.facets)
    }

    /// Whether rounding each coordinate, by this `share` of its range, could carry a point from some
    /// facet right across the body. Thinness along an axis never does that.
    pub fn is_blurred_by(&self, share: f64) -> bool {
        self.facets.iter().any(|facet| {
            let ranges = facet.normal.iter().zip(self.bounds());
            let blur: f64 = ranges.map(|(entry, (low, high))| entry.abs() * (high - low)).sum();
            let mut points = std::iter::once(&self.centre).chain(&self.extent.vertices);
            points.all(|point| facet.slack(point) < share * blur)
        })
    }

    /// Whether the body is all of space.
    pub fn is_everywhere(&self) -> bool {
        self.sides.is_none() && self.radius.is_none() && self.facets.is_empty()
    }

    /// Whether `x` is in the body. Rounding loses no point of the surface.
    pub fn contains(&self, x: &[f64]) -> bool {
        x.iter().all(|x| x.is_finite())
            && self.sides.is_none_or(|sides| {
                x.iter().all(|&x| side_slacks(sides, x).iter().all(|&gap| gap >= 0.0))
            })
            && self.radius.is_none_or(|radius| ball_slack(radius, x) >= 0.0)
            && self.facets.iter().all(|facet| facet.slack(x) >= 0.0)
    }

    /// A range for each coordinate that holds the body. It is tight unless a ball cuts something else,
    /// but for a margin of 1e-9 of its width on a polytope.
    pub fn bounds(&self) -> &[(f64, f64)] {
        &self.extent.bounds
    }

    /// The centre of the largest ball inside, and the most central one where there are many.
    pub fn centre(&self) -> &[f64] {
        &self.centre
    }

    /// The distance from the centre to the surface: 0 when there is no interior.
    pub fn inradius(&self) -> f64 {
        self.inradius
    }

    /// At most 8 well-separated extreme points, farthest from the centre first; none if the body is all
    /// of space. A box gives its highest and lowest corners, then the alternating ones.
    pub fn far_points(&self) -> Vec<Vec<f64>> {
        far_points::choose(self, &self.extent.vertices)
    }
}

const WHOLE_LINE: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);
const MISS: (f64, f64) = (f64::INFINITY, f64::NEG_INFINITY);

pub(super) fn check_sizes(
    dim: usize,
    sides: Option<(f64, f64)>,
    radius: Option<f64>,
) -> Result<()> {
    if !(1..=MAX_DIM).contains(&dim) {
        return Err(Error::input(
            "dim",
            format!("found {dim}; a body has 1 to {MAX_DIM} dimensions"),
        ));
    }
    if let Some((lo, hi)) = sides {
        if !(lo.abs() <= MAX_DISTANCE && hi.abs() <= MAX_DISTANCE) {
            return Err(Error::input(
                "box",
                format!("found [{lo:?}, {hi:?}]; both must be within ±{MAX_DISTANCE:e}"),
            ));
        }
        if lo > hi {
            return Err(Error::input(
                "box",
                format!("[{lo}, {hi}] is empty; give the lower end first"),
            ));
        }
    }
    match radius {
        Some(radius) if !(0.0..=MAX_DISTANCE).contains(&radius) => Err(Error::input(
            "radius",
            format!("found {radius:?}; it must be from 0 to {MAX_DISTANCE:e}"),
        )),
        _ => Ok(()),
    }
}

/// How far `x` is above the lower side, and below the upper one.
fn side_slacks((lo, hi): (f64, f64), x: f64) -> [f64; 2] {
    [slack(-x, -lo, x.abs()), slack(x, hi, x.abs())]
}

fn ball_slack(radius: f64, x: &[f64]) -> f64 {
    // The sum of many equal squares, as on a grid's diagonal, can round the same way each time.
    slack(norm(x), radius, radius * (1.0 + x.len() as f64 / 32.0))
}

pub(super) fn ball_chord(radius: f64, x: &[f64], direction: &[f64]) -> (f64, f64) {
    let speed = norm(direction);
    if speed == 0.0 {
        return if ball_slack(radius, x) >= 0.0 { WHOLE_LINE } else { MISS };
    }
    let nearest = -dot(x, direction) / speed / speed;
    let gap = ball_slack(radius, &advance(x, nearest, direction));
    let half = (gap * (2.0 * radius - gap)).sqrt() / speed;
    if gap < 0.0 { MISS } else { (nearest - half, nearest + half) }
}
