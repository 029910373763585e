//! A point as its user sees it, and as it is sampled.
//!
//! The user's coordinates may be bounded or tied to each other. Chains move in *sampled* coordinates, which
//! are free, and may be fewer. Formulas are written in the former and pulled back to the latter.

mod pull_back;

use std::ops::Range;

use super::graph::Unary;
use super::slopes::special_slope;
use crate::vector::dot;

/// How far, relative to its size, a given point may be from its simplex or plane.
const TOLERANCE: f64 = 1e-6;

/// The user's coordinates: some parameters, one after another.
#[derive(Clone, Debug)]
pub struct Coordinates {
    parameters: Vec<Parameter>,
    /// If not, there is one vector `x`, whose entries also go by `x1`, `x2`, ….
    is_named: bool,
}

/// A number or a vector that is sampled.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// `None` for a single number.
    pub size: Option<usize>,
    /// The value in the data that each entry belongs to, if the vector has levels.
    pub levels: Option<Vec<String>>,
    pub support: Support,
}

/// The values that a parameter takes.
#[derive(Clone, Debug, PartialEq)]
pub enum Support {
    /// Each entry is strictly between two bounds, which may be infinite. What is sampled is the logarithm of
    /// its distance from one finite bound, or the logit of its place between two.
    Between(f64, f64),
    /// The entries are positive and add up to 1. What is sampled is the logarithm of each over the last.
    Simplex,
    Plane(Plane),
}

/// The points `origin` + `basis` · u.
#[derive(Clone, Debug, PartialEq)]
pub struct Plane {
    pub origin: Vec<f64>,
    /// A row for each of the user's coordinates.
    pub basis: Vec<Vec<f64>>,
    /// A row for each sampled coordinate, such that u = `projection` · (x − `origin`) on the plane.
    pub projection: Vec<Vec<f64>>,
}

/// A parameter, and where it lies among the user's coordinates and among the sampled ones.
pub struct Block<'a> {
    pub parameter: &'a Parameter,
    pub user: Range<usize>,
    pub sampled: Range<usize>,
}

impl Support {
    /// Every number.
    pub const FREE: Self = Self::Between(f64::NEG_INFINITY, f64::INFINITY);

    /// The bounds that each entry is strictly between.
    pub fn bounds(&self) -> (f64, f64) {
        match *self {
            Self::Between(lower, upper) => (lower, upper),
            Self::Simplex => (0.0, 1.0),
            Self::Plane(_) => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    /// Appends the entries that `u` stands for.
    fn extend_user(&self, x: &mut Vec<f64>, u: &[f64]) {
        match *self {
            Self::Between(lower, upper) => {
                x.extend(u.iter().map(|&u| match (lower.is_finite(), upper.is_finite()) {
                    (false, false) => u,
                    (true, false) => lower + libm::exp(u),
                    (false, true) => upper - libm::exp(u),
                    (true, true) => {
                        (lower + (upper - lower) * special_slope(Unary::Softplus, u)).min(upper)
                    }
                }))
            }
            Self::Simplex => {
                let greatest = u.iter().copied().fold(0.0, f64::max);
                let weights = u.iter().chain(&[0.0]).map(|u| libm::exp(u - greatest));
                let total: f64 = weights.clone().sum();
                x.extend(weights.map(|weight| weight / total));
            }
            Self::Plane(Plane { ref origin, ref basis, .. }) => {
                x.extend(origin.iter().zip(basis).map(|(origin, row)| origin + dot(row, u)));
            }
        }
    }

    /// What is sampled for the entries `x`, or else what is wrong with them.
    pub fn to_sampled(&self, x: &[f64]) -> Result<Vec<f64>, String> {
        let (lower, upper) = self.bounds();
        if let Some(entry) = x.iter().find(|&&entry| entry <= lower) {
            return Err(format!("must be above {lower}, and {entry} is not"));
        }
        if let Some(entry) = x.iter().find(|&&entry| entry >= upper) {
            return Err(format!("must be below {upper}, and {entry} is not"));
        }
        match self {
            Self::Between(..) => {
                let free = |&x: &f64| match (lower.is_finite(), upper.is_finite()) {
                    (false, false) => x,
                    (true, false) => libm::log(x - lower),
                    (false, true) => libm::log(upper - x),
                    (true, true) => libm::log((x - lower) / (upper - x)),
                };
                Ok(x.iter().map(free).collect())
            }
            Self::Simplex => {
                let total: f64 = x.iter().sum();
                match x.split_last() {
                    Some((last, others)) if (total - 1.0).abs() <= TOLERANCE => {
                        Ok(others.iter().map(|entry| libm::log(entry / last)).collect())
                    }
                    _ => Err(format!("must add up to 1, and not to {total}")),
                }
            }
            Self::Plane(Plane { origin, projection, .. }) => {
                let offset: Vec<_> = x.iter().zip(origin).map(|(x, origin)| x - origin).collect();
                let u: Vec<_> = projection.iter().map(|row| dot(row, &offset)).collect();
                let mut nearest = Vec::new();
                self.extend_user(&mut nearest, &u);
                let slack = TOLERANCE * x.iter().fold(1.0, |size, x| x.abs().max(size));
                let is_on_plane = x.iter().zip(nearest).all(|(x, near)| (x - near).abs() <= slack);
                if is_on_plane { Ok(u) } else { Err("does not satisfy its equalities".into()) }
            }
        }
    }
}

impl Parameter {
    /// Its entries.
    pub fn len(&self) -> usize {
        self.size.unwrap_or(1)
    }

    fn sampled_len(&self) -> usize {
        match &self.support {
            Support::Between(..) => self.len(),
            Support::Simplex => self.len() - 1,
            Support::Plane(plane) => plane.projection.len(),
        }
    }
}

impl Coordinates {
    /// `x1` to `x{dim}`.
    pub fn numbered(dim: usize, support: Support) -> Self {
        let x = Parameter { name: "x".into(), size: Some(dim), levels: None, support };
        Self { parameters: vec![x], is_named: false }
    }

    /// These parameters, in this order.
    pub fn named(parameters: Vec<Parameter>) -> Self {
        Self { parameters, is_named: true }
    }

    /// The same coordinates, which are one free vector, confined to a plane.
    pub fn on_plane(mut self, plane: Plane) -> Self {
        self.parameters[0].support = Support::Plane(plane);
        self
    }

    /// The plane that they are confined to, if any.
    pub fn plane(&self) -> Option<&Plane> {
        match &self.parameters[..] {
            [Parameter { support: Support::Plane(plane), .. }] => Some(plane),
            _ => None,
        }
    }

    /// Whether the user has named them.
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Whether they are the sampled coordinates themselves.
    pub fn are_sampled(&self) -> bool {
        self.parameters.iter().all(|parameter| parameter.support == Support::FREE)
    }

    pub fn blocks(&self) -> impl Iterator<Item = Block<'_>> {
        self.parameters.iter().scan([0, 0], |ends, parameter| {
            let user = ends[0]..ends[0] + parameter.len();
            let sampled = ends[1]..ends[1] + parameter.sampled_len();
            *ends = [user.end, sampled.end];
            Some(Block { parameter, user, sampled })
        })
    }

    /// How many the user sees.
    pub fn dim(&self) -> usize {
        self.parameters.iter().map(Parameter::len).sum()
    }

    /// How many are sampled.
    pub fn sampled_dim(&self) -> usize {
        self.parameters.iter().map(Parameter::sampled_len).sum()
    }

    /// What a formula calls each: `mu` and `z[3]`, or `x3`.
    pub fn names(&self) -> Vec<String> {
        let of = |Parameter { name, size, .. }: &Parameter| match *size {
            None => vec![name.clone()],
            Some(size) if self.is_named => (1..=size).map(|at| format!("{name}[{at}]")).collect(),
            Some(size) => (1..=size).map(|at| format!("{name}{at}")).collect(),
        };
        self.parameters.iter().flat_map(of).collect()
    }

    /// The same names, but with an entry that has a level going by that, as in `z[Anoka]`.
    pub fn names_by_level(&self) -> Vec<String> {
        let mut names = self.names();
        for Block { parameter, user, .. } in self.blocks() {
            for (name, level) in names[user].iter_mut().zip(parameter.levels.iter().flatten()) {
                *name = format!("{}[{level}]", parameter.name);
            }
        }
        names
    }

    /// For each of the user's coordinates, the sampled one that it is, if any.
    pub fn sampled_axes(&self) -> Vec<Option<usize>> {
        let axes = |Block { parameter, user, sampled }| {
            let is_free = parameter.support == Support::FREE;
            (0..user.len()).map(move |entry| is_free.then_some(sampled.start + entry))
        };
        self.blocks().flat_map(axes).collect()
    }

    /// The user's coordinates of some sampled points, one after another.
    pub fn to_user(&self, points: Vec<f64>) -> Vec<f64> {
        if self.are_sampled() {
            return points;
        }
        let mut entries = Vec::with_capacity(points.len() / self.sampled_dim() * self.dim());
        for u in points.chunks(self.sampled_dim()) {
            for block in self.blocks() {
                block.parameter.support.extend_user(&mut entries, &u[block.sampled]);
            }
        }
        entries
    }
}
