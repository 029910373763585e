//! The coordinates that the sampler may run in, each with the theorem that counts its steps there.

use std::f64::consts::PI;
use std::sync::Arc;

use faer::linalg::solvers::DenseSolveCore;
use faer::{Mat, Side};

use super::centre::{Centre, polytope_width, unit_axes};
use super::kernel::{Field, ProximalKernel, State};
use super::walls::{Oval, Walls};
use super::{Problem, along_axes, displaced, eigenvalue_range, tails};
use crate::backend::{Origin, Progress};
use crate::error::Result;
use crate::formula::{Frame, GradientProgram, Line, Program};
use crate::kernel::Kernel;
use crate::kernel::lanes::framed;
use crate::spaces::points::walk::walls::Facet;
use crate::vector::norm;

/// Coordinates u for the points `origin` + `axes`·u.
pub struct Scheme {
    origin: Vec<f64>,
    axes: Mat<f64>,
    /// The unit of the inputs of the field's program, which are offsets from the origin.
    scale: f64,
    pub field: Arc<Field>,
    theorem: Theorem,
}

enum Theorem {
    /// The Hessian is at least the identity. Chains begin at the origin, from which π has at most this
    /// mean squared distance.
    StronglyConvex { squared_distance: f64 },
    /// π has at most this Poincaré constant. Chains begin uniformly in a ball of this radius, and the
    /// logarithm of that law's density over π's is at most `log_ratio`.
    Convex { poincare: f64, radius: f64, log_ratio: f64 },
}

/// The set that the sampler stays in: the domain, less a far part that has little mass.
struct Region<'a> {
    problem: &'a Problem,
    centre: &'a Centre,
    walls: Vec<&'a Line>,
    /// `(x₀, A)` for the one curved wall, (x − x₀)ᵀA(x − x₀) = 1.
    oval: Option<(Vec<f64>, Mat<f64>)>,
    /// What [`polytope_width`] gives.
    polytope: Option<(Mat<f64>, f64)>,
}

impl Scheme {
    /// Every scheme with a guarantee, for a law that leaves out at most `tail` of π.
    pub fn candidates(
        problem: &Problem,
        centre: &Centre,
        tail: f64,
        progress: &Progress,
    ) -> Result<Vec<Self>> {
        let (Problem { convex, domain, .. }, dim) = (problem, centre.point.len());
        let identity = Mat::<f64>::identity(dim, dim);
        let mut region = Region {
            problem,
            centre,
            walls: domain.walls.iter().collect(),
            oval: domain.radius.map(|radius| (vec![0.0; dim], &identity / (radius * radius))),
            polytope: polytope_width(&domain.walls, &centre.point, progress)?,
        };
        let is_flat = convex.formula.as_constant().is_some();
        let limit = if is_flat { 0.0 } else { region.cut_limit() };
        let cut =
            if limit > 0.0 { tails::radius(problem, centre, tail, limit, progress)? } else { None };
        let cut = cut.filter(|&radius| radius <= limit).inspect(|&radius| region.cut(radius));

        let ellipsoid = convex.ellipsoid(&centre.point, &centre.axes);
        let least_hessian = convex.least_hessian(cut.map(|radius| (&ellipsoid, radius)));
        let frame = Frame { origin: centre.point.clone(), scale: centre.axes.norm_max() };
        let program = (Arc::new(Program::with_gradient(&convex.formula, &frame)), frame.scale);
        let mut schemes = Vec::new();
        if let Some(axes) = unit_axes(&least_hessian).and_then(|axes| region.turned(axes)) {
            // Integrating by parts, E (u·∇U) ≤ dim, while u·∇U ≥ |u|² − |slope|·|u|.
            let slope = norm(&along_axes(&axes, &centre.slope));
            let distance = (slope + (slope * slope + 4.0 * dim as f64).sqrt()) / 2.0;
            let theorem = Theorem::StronglyConvex { squared_distance: distance * distance };
            schemes.push(region.scheme(axes, theorem, &program));
        }
        let plain = identity * frame.scale;
        let is_round = (&centre.axes - &plain).norm_max() < 0.01 * frame.scale;
        for axes in [Some(plain), (!is_round).then(|| centre.axes.clone())].into_iter().flatten() {
            progress.add(0.0)?;
            let axes = if region.oval.is_some() { region.turned(axes) } else { Some(axes) };
            let proved = axes.and_then(|axes| Some((region.poincare(&axes)?, axes)));
            schemes.extend(proved.map(|(theorem, axes)| region.scheme(axes, theorem, &program)));
        }
        Ok(schemes)
    }

    /// The steps after which the sampler is within `error` of the law that it keeps.
    pub fn steps(&self, eta: f64, error: f64) -> f64 {
        let steps = match self.theorem {
            // KL ≤ (W²/2η)·(1 + η)^(−2(k − 1)), and the distance is at most √(KL/2).
            Theorem::StronglyConvex { squared_distance } => {
                let fall = libm::log(squared_distance / (4.0 * eta * error * error));
                1.0 + fall.max(0.0) / (2.0 * libm::log1p(eta))
            }
            // χ² ≤ M·(1 + η/C)^(−2k), and the distance is at most ½√χ².
            Theorem::Convex { poincare, log_ratio, .. } => {
                (log_ratio - libm::log(4.0 * error * error)) / (2.0 * libm::log1p(eta / poincare))
            }
        };
        if steps.is_nan() { f64::INFINITY } else { steps.ceil().max(1.0) }
    }

    pub fn kernel(&self, eta: f64, steps: f64) -> Arc<dyn Kernel> {
        framed(self.lanes(eta, steps))
    }

    pub fn lanes(&self, eta: f64, steps: f64) -> ProximalKernel {
        let is_strong = matches!(self.theorem, Theorem::StronglyConvex { .. });
        ProximalKernel::new(self.field.clone(), eta, is_strong, steps)
    }

    pub fn start(&self) -> Origin {
        let dim = self.origin.len();
        let Theorem::Convex { radius, .. } = self.theorem else {
            return Origin::State(State::at(vec![0.0; dim]).into());
        };
        Origin::drawn(move |stream, state| {
            let direction: Vec<_> = (0..dim).map(|_| stream.normal()).collect();
            let factor = radius * libm::pow(stream.fraction(), 1.0 / dim as f64) / norm(&direction);
            state.copy_from_slice(&State::at(
                direction.iter().map(|it| (factor * it) as f32).collect(),
            ));
        })
    }

    /// The inputs that the field's program has at a point.
    pub fn inputs_at(&self, x: &[f64]) -> Vec<f32> {
        x.iter().zip(&self.origin).map(|(x, origin)| ((x - origin) / self.scale) as f32).collect()
    }

    pub fn point(&self, u: &[f64]) -> Vec<f64> {
        displaced(&self.origin, &self.axes, u)
    }
}

impl Region<'_> {
    /// The greatest radius, in the centre's axes, at which a cut is of use. It must clear any ball's
    /// surface, since the kernel has one curved wall.
    fn cut_limit(&self) -> f64 {
        let Centre { point, axes, .. } = self.centre;
        let longest = eigenvalue_range(&(axes.transpose() * axes))[1].sqrt();
        let clearance = self.problem.domain.radius.map(|radius| (radius - norm(point)) / longest);
        clearance.unwrap_or(f64::INFINITY).min(self.diameter(axes))
    }

    /// Keeps what is within a radius of the centre, and the walls that reach into that.
    fn cut(&mut self, radius: f64) {
        let Centre { point, axes, .. } = self.centre;
        let inverse = axes.partial_piv_lu().inverse();
        self.oval = Some((point.clone(), inverse.transpose() * &inverse / (radius * radius)));
        let reach = |wall: &Line| radius * norm(&along_axes(axes, &wall.dense(point.len())));
        self.walls.retain(|wall| wall.at(point) + reach(wall) > 0.0);
    }

    /// The same metric, with its axes along those of the curved wall, or else of the Hessian.
    fn turned(&self, axes: Mat<f64>) -> Option<Mat<f64>> {
        let form = self.oval.as_ref().map_or(&self.centre.hessian, |(_, form)| form);
        let eigen = (axes.transpose() * form * &axes).self_adjoint_eigen(Side::Lower).ok()?;
        Some(axes * eigen.U())
    }

    /// A bound on the distance between two of its points, in these axes.
    fn diameter(&self, axes: &Mat<f64>) -> f64 {
        let longest = |form: &Mat<f64>| {
            eigenvalue_range(&(axes.transpose() * form * axes))[0].max(0.0).sqrt().recip()
        };
        let by_oval = self.oval.as_ref().map(|(_, form)| 2.0 * longest(form));
        let by_walls = self.polytope.as_ref().map(|(form, width)| width * longest(form));

        let inverse = axes.partial_piv_lu().inverse();
        let metric = inverse.transpose() * &inverse;
        let sides: Vec<_> =
            self.problem.domain.bounds.iter().map(|(low, high)| high - low).collect();
        let pairs =
            (0..sides.len()).flat_map(|row| (0..sides.len()).map(move |column| (row, column)));
        let squared_diagonal: f64 = pairs
            .map(|(row, column)| metric[(row, column)].abs() * sides[row] * sides[column])
            .sum();
        // An endless side makes that NaN or infinite, and `min` passes over both.
        let bounds = [by_oval, by_walls, Some(squared_diagonal.sqrt())];
        bounds.into_iter().flatten().fold(f64::INFINITY, f64::min) * (1.0 + 1e-9)
    }

    /// The facets' normals and offsets in these axes, and the curved wall's centre and weights.
    #[expect(clippy::type_complexity, reason = "both are taken apart at once")]
    fn walls_in(&self, axes: &Mat<f64>) -> (Vec<(Vec<f64>, f64)>, Option<(Vec<f64>, Vec<f64>)>) {
        let (origin, dim) = (&self.centre.point, self.centre.point.len());
        let facet = |wall: &&Line| {
            let normal = along_axes(axes, &wall.dense(dim));
            let size = norm(&normal);
            (normal.iter().map(|entry| entry / size).collect(), -wall.at(origin) / size)
        };
        let oval = self.oval.as_ref().map(|(middle, form)| {
            let apart: Vec<_> = middle.iter().zip(origin).map(|(a, b)| a - b).collect();
            let turned = axes.transpose() * form * axes;
            let middle = displaced(&vec![0.0; dim], &axes.partial_piv_lu().inverse(), &apart);
            (middle, (0..dim).map(|axis| turned[(axis, axis)]).collect())
        });
        (self.walls.iter().map(facet).collect(), oval)
    }

    /// Payne and Weinberger's bound, and a start whose density over π's is bounded.
    fn poincare(&self, axes: &Mat<f64>) -> Option<Theorem> {
        let (Centre { point, slope, .. }, dim) = (self.centre, self.centre.point.len());
        let diameter = Some(self.diameter(axes)).filter(|it| it.is_finite())?;
        let (facets, oval) = self.walls_in(axes);
        let to_oval = oval.map(|(middle, weights)| {
            let squared: f64 =
                middle.iter().zip(&weights).map(|(it, weight)| weight * it * it).sum();
            (1.0 - squared.sqrt()) / weights.into_iter().fold(0.0, f64::max).sqrt()
        });
        let clearance =
            0.99 * facets.iter().map(|facet| facet.1).chain(to_oval).fold(diameter, f64::min);

        // The region's volume is at most that of a ball with its diameter. On the start's ball, the
        // potential is at most its greatest at the corners of a cross-polytope about that ball.
        let fall = norm(&along_axes(axes, slope)) * diameter;
        let start = |radius: f64, rise: f64| {
            (radius, dim as f64 * libm::log(diameter / 2.0 / radius) + rise + fall)
        };
        let base = self.problem.potential(point);
        let within = |reach: f64| {
            let corner = |index: usize| {
                let mut offset = vec![0.0; dim];
                offset[index / 2] = if index.is_multiple_of(2) { reach } else { -reach };
                (self.problem.potential(&displaced(point, axes, &offset)) - base).min(f64::INFINITY)
            };
            start(reach / (dim as f64).sqrt(), (0..2 * dim).map(corner).fold(0.0, f64::max))
        };
        let (radius, log_ratio) = if self.problem.convex.formula.as_constant().is_some() {
            start(clearance, 0.0)
        } else {
            let starts = [1.0, 0.3, 0.1, 0.01, 1e-4].map(|share| within(share * clearance));
            starts.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))?
        };
        let poincare = (diameter / PI).powi(2);
        log_ratio.is_finite().then_some(Theorem::Convex { poincare, radius, log_ratio })
    }

    /// `scale` is the unit of the program's inputs.
    fn scheme(
        &self,
        axes: Mat<f64>,
        theorem: Theorem,
        (program, scale): &(Arc<GradientProgram>, f64),
    ) -> Scheme {
        let narrow = |values: Vec<f64>| values.into_iter().map(|value| value as f32).collect();
        let (facets, oval) = self.walls_in(&axes);
        let walls = Walls {
            facets: facets
                .into_iter()
                .map(|(normal, offset)| Facet::new(&normal, offset))
                .collect(),
            oval: oval
                .map(|(centre, weights)| Oval { centre: narrow(centre), weights: narrow(weights) }),
        };
        let hessian = axes.transpose() * &self.centre.hessian * &axes;
        let curvatures = (0..axes.nrows()).map(|axis| hessian[(axis, axis)]).collect();
        let field = Field::new(program.clone(), &(&axes / *scale), walls, curvatures);
        Scheme {
            origin: self.centre.point.clone(),
            axes,
            scale: *scale,
            field: Arc::new(field),
            theorem,
        }
    }
}
