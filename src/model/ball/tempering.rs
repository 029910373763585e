//! A body made round, and hit-and-run on it under the densities exp(−a·|x − centre|²).

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Ball;
use super::covariance::{cholesky, learn};
use crate::error::Result;
use crate::formula::{Formula, Frame, Scope, Variables};
use crate::geometry::Body;
use crate::kernel::Kernel;
use crate::kernel::gauges::Gauges;
use crate::kernel::proposal::Kind;
use crate::model::landscape::Landscape;
use crate::model::rule::Rule;

/// A kernel's coordinates are counted from the body's mean, in about its standard deviation.
pub struct Tempering {
    body: Body,
    frame: Frame,
    /// The logarithm of the volume, in the original body, of a unit cube of coordinates.
    pub log_unit: f64,
}

fn landscape(body: &Body, log_density: &str) -> Result<Landscape> {
    let scope =
        Scope { constants: &BTreeMap::new(), variables: Variables::Point(body.dim), data: None };
    Ok(Landscape::new(
        body.clone(),
        Formula::parse("log_density", log_density, &scope)?,
        Vec::new(),
    ))
}

impl Tempering {
    pub fn new(body: &Body) -> Result<Self> {
        let (dim, (mean, covariance)) = (body.dim, learn(&landscape(body, "0")?, body.centre())?);
        let factor = cholesky(&covariance)?;
        let log_unit: f64 = (0..dim).map(|axis| libm::log(factor[(axis, axis)])).sum();
        if body.radius.is_some() {
            // A ball would become an ellipsoid, so such a body is only scaled.
            return Ok(Self {
                body: body.clone(),
                frame: Frame { origin: mean, scale: libm::exp(log_unit / dim as f64) },
                log_unit,
            });
        }
        let along = |axis: usize, sign: f64| {
            (0..dim).map(|other| if other == axis { sign } else { 0.0 }).collect::<Vec<_>>()
        };
        let sides = body.sides.into_iter().flat_map(|(low, high)| {
            (0..dim).flat_map(move |axis| [(along(axis, 1.0), high), (along(axis, -1.0), -low)])
        });
        let row = |(normal, offset): (Vec<f64>, f64)| {
            let turned = (0..dim)
                .map(|column| (0..dim).map(|row| normal[row] * factor[(row, column)]).sum());
            turned
                .chain([offset - normal.iter().zip(&mean).map(|(a, x)| a * x).sum::<f64>()])
                .collect()
        };
        let rows: Vec<_> = body
            .facets
            .iter()
            .map(|facet| (facet.normal.clone(), facet.offset))
            .chain(sides)
            .map(row)
            .collect();
        Ok(Self {
            body: Body::new(dim, None, None, &rows)?,
            frame: Frame { origin: vec![0.0; dim], scale: 1.0 },
            log_unit,
        })
    }

    pub fn contains(&self, coordinates: &[f64]) -> bool {
        self.body.contains(
            &coordinates
                .iter()
                .zip(&self.frame.origin)
                .map(|(u, origin)| origin + self.frame.scale * u)
                .collect::<Vec<_>>(),
        )
    }

    pub fn kernel(&self, a: f64) -> Result<Arc<dyn Kernel>> {
        let Frame { origin, scale } = &self.frame;
        let squares: Vec<_> = origin
            .iter()
            .enumerate()
            .map(|(axis, origin)| format!("((x{} - ({origin:e})) / {scale:e})^2", axis + 1))
            .collect();
        let landscape = landscape(&self.body, &format!("-{a:e} * ({})", squares.join(" + ")))?;
        let ball = Ball {
            landscape,
            rule: Rule::METROPOLIS,
            kind: Kind::HitAndRun,
            frame: self.frame.clone(),
            shape: Vec::new(),
            is_scalar: false,
        };
        ball.kernel(Gauges::new(origin.len()), &vec![0; origin.len()])
    }
}
