//! `grid`: a density on the points of δ·Z^dim in a body, proposing one of the 2·dim neighbours.
//!
//! It runs on the best of three kernels: a table of all moves, a table for each axis of a product
//! law, or the formula itself.

mod family;
mod kernels;
mod peaks;
mod points;
pub mod product;
mod space;

use std::sync::{Arc, OnceLock};

use super::landscape::{
    self, Landscape, Placed, Probes, Survey, encode, outside_body, point_value, weightless,
    weightless_start,
};
use crate::backend::Progress;
use crate::error::{Error, Result};
use crate::formula::Frame;
use crate::model::family::{COUNTED_STATES, Start};
use crate::model::rule::Rule;
use crate::model::{Definition, Model};
use crate::spaces::numbered::weights::heaviest;
use crate::spec::settings::{Settings, named, refuse_unknown_start};
use crate::spec::{Key, Value};
use points::{GridPoints, MAX_SIDE, Mesh, empty, is_box};

pub const DEFINITION: Definition = Definition {
    name: "grid",
    about: "a discretized density on a body",
    key_sets: &[landscape::KEYS, KEYS],
    build,
};

const KEYS: &[Key] = &[
    Key::number("delta", "The grid's spacing"),
    Key::switch("touching", "A ball keeps every point whose cube of side delta meets it"),
];

/// The most entries in a kernel's tables.
const TABLE_ENTRIES: f64 = (1 << 22) as f64;
/// The most arithmetic operations in filling the tables of every point, and those of the axes.
const LISTING_WORK: f64 = 2e8;
const AXES_WORK: f64 = 1e10;

struct Grid {
    landscape: Landscape,
    mesh: Mesh,
    rule: Rule,
    /// A mode, in multiples of δ. Kernels count coordinates from it.
    origin: Vec<f64>,
    tables: Tabulation,
    survey: OnceLock<Survey>,
    peaks: OnceLock<Vec<Vec<f64>>>,
    probes: Probes,
    /// The points of a grid that runs without a list, once a job has needed them.
    listing: OnceLock<Arc<GridPoints>>,
    /// That of the engine that built the model, which usually runs its jobs too.
    progress: Progress,
}

/// What could be tabulated.
enum Tabulation {
    /// Every point; a state is its number.
    Listed(Arc<GridPoints>),
    /// For each axis of a product law, the log-weights along it.
    Axes(Vec<Vec<f64>>),
    Nothing,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let (delta, touching) = (settings.positive("delta", 0.1)?, settings.switch("touching")?);
    if touching && !settings.has("radius") {
        return Err(Error::input("touching", "it applies to a ball, and there is no `radius`"));
    }
    let landscape = Landscape::read(settings, |dim| {
        if touching { delta * (dim as f64).sqrt() * 0.500001 } else { 0.0 }
    })?
    .on_grid();
    let progress = settings.engine.progress();
    let mesh = Mesh::new(&landscape.body, delta, settings.number("radius").filter(|_| touching))?;
    progress.begin("tabulating the density", 0.0);
    let tables = Tabulation::new(&landscape, &mesh, progress)?;
    let mut grid = Grid {
        landscape,
        mesh,
        rule: Rule::read(settings)?,
        origin: Vec::new(),
        tables,
        survey: OnceLock::new(),
        peaks: OnceLock::new(),
        probes: Probes::default(),
        listing: OnceLock::new(),
        progress: progress.clone(),
    };

    const NAMES: [(&str, bool); 4] =
        [("center", false), ("centre", false), ("mode", true), ("worst", false)];
    let given = settings.value("start").filter(|value| named(value, &NAMES).is_none());
    let given = given.map(|value| grid.read_point(settings, value)).transpose()?;
    if given.is_none()
        && grid.landscape.body.is_everywhere()
        && settings.value("start").is_none_or(|it| named(it, &NAMES[..3]).is_none())
    {
        return Err(settings.missing("start", "0, where there is no box, radius or polytope"));
    }
    grid.origin = grid.find_mode(given.clone(), progress)?;
    if matches!(grid.tables, Tabulation::Nothing) {
        let body = &grid.landscape.body;
        for multiples in body.far_points().iter().filter_map(|x| grid.mesh.snap(body, x, |_| true))
        {
            grid.landscape.level(&grid.mesh.point(&multiples))?;
            progress.add(0.0)?;
        }
        grid.prepare(given.as_ref().unwrap_or(&grid.origin), progress)?;
    }
    Model::assemble(settings, grid, |grid, _, value| {
        let multiples = match (given, named(value, &NAMES)) {
            (Some(multiples), _) => multiples,
            (None, Some((_, true))) => grid.origin.clone(),
            (None, _) => grid
                .weighty_near(grid.landscape.body.centre())
                .ok_or_else(|| weightless_start(grid.landscape.body.centre()))?,
        };
        if multiples
            .iter()
            .zip(&grid.origin)
            .any(|(multiple, origin)| (multiple - origin).abs() >= MAX_SIDE)
        {
            return Err(Error::input(
                "start",
                format!("it is more than {MAX_SIDE} steps from the mode, if the density has one"),
            ));
        }
        Ok(grid.start_at(&multiples))
    })
}

impl Tabulation {
    fn new(landscape: &Landscape, mesh: &Mesh, progress: &Progress) -> Result<Self> {
        let ([low, high], dim) = (mesh.ranges[0], landscape.dim as f64);
        let fits = is_box(&landscape.body)
            && 2.0 * dim * (high - low + 1.0) <= TABLE_ENTRIES
            && mesh.cells() > COUNTED_STATES as f64
            && (high - low + 1.0) * landscape.cost() as f64 <= AXES_WORK;
        if let Some(terms) = landscape.log_density.separate(landscape.dim).filter(|_| fits) {
            let axes: Vec<_> =
                terms.iter().map(|term| kernels::along_axis(mesh, term, progress)).collect();
            progress.add(0.0)?;
            for (axis, log_weights) in axes.iter().enumerate() {
                crate::spaces::numbered::weights::check("log_density", log_weights, |place| {
                    format!("x{} = {}", axis + 1, mesh.coordinate(low + place as f64))
                })?;
            }
            return Ok(Self::Axes(axes));
        }
        let listed = 2.0 * dim * mesh.cells() <= TABLE_ENTRIES
            && mesh.cells() * landscape.cost() as f64 <= LISTING_WORK;
        Ok(if listed {
            Self::Listed(Arc::new(GridPoints::new(mesh, landscape, progress)?))
        } else {
            Self::Nothing
        })
    }
}

impl Grid {
    fn level(&self, multiples: &[f64]) -> f64 {
        self.landscape.log_density.eval(&self.mesh.point(multiples))
    }

    /// A point of positive weight near `x`.
    fn weighty_near(&self, x: &[f64]) -> Option<Vec<f64>> {
        let Tabulation::Listed(listing) = &self.tables else {
            return self
                .mesh
                .snap(&self.landscape.body, x, |multiples| self.level(multiples).is_finite());
        };
        let distance = |index: usize| {
            listing
                .multiples(index)
                .iter()
                .zip(x)
                .map(|(it, x)| (it * self.mesh.delta - x).powi(2))
                .sum::<f64>()
        };
        let weighty = (0..listing.len()).filter(|&index| listing.log_weights[index].is_finite());
        weighty
            .map(|index| (distance(index), index))
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, index)| listing.multiples(index))
    }

    fn read_point(&self, settings: &mut Settings, value: &Value) -> Result<Vec<f64>> {
        refuse_unknown_start(settings, value, &["center", "mode"], "coordinates")?;
        let (x, body) = (self.landscape.read_point(settings)?, &self.landscape.body);
        let rounded: Vec<_> = x.iter().map(|x| (x / self.mesh.delta).round()).collect();
        let multiples = match (self.mesh.contains(body, &rounded), body.contains(&x)) {
            (true, _) => rounded,
            (false, true) => self.weighty_near(&x).ok_or_else(|| self.nothing_found())?,
            (false, false) => return Err(outside_body(&x)),
        };
        if self.landscape.level(&self.mesh.point(&multiples))?.is_finite() {
            Ok(multiples)
        } else {
            Err(weightless_start(&x))
        }
    }

    fn find_mode(&self, given: Option<Vec<f64>>, progress: &Progress) -> Result<Vec<f64>> {
        let body = &self.landscape.body;
        match &self.tables {
            _ if self.landscape.log_density.as_constant().is_some() => {}
            Tabulation::Listed(listing) => {
                return Ok(listing.multiples(heaviest(&listing.log_weights)));
            }
            Tabulation::Axes(axes) => {
                return Ok(axes
                    .iter()
                    .map(|axis| self.mesh.ranges[0][0] + heaviest(axis) as f64)
                    .collect());
            }
            Tabulation::Nothing => {}
        }
        let found = || {
            [body.centre().to_vec()]
                .into_iter()
                .chain(body.far_points())
                .find_map(|x| self.weighty_near(&x))
        };
        let from = given.or_else(found).ok_or_else(|| {
            self.landscape.level(body.centre()).err().unwrap_or_else(|| self.nothing_found())
        })?;
        let is_inside = |multiples: &[f64]| self.mesh.contains(body, multiples);
        self.landscape.mode_on_grid(from, self.mesh.delta, is_inside, progress)
    }

    /// Why no point of positive weight was found.
    fn nothing_found(&self) -> Error {
        let body = &self.landscape.body;
        let any_point = self.mesh.snap(body, body.centre(), |_| true);
        if any_point.is_some() { weightless() } else { empty(self.mesh.delta) }
    }

    /// Lists the points. With no limit on the `work`, that has a stage and can be cancelled, unless
    /// the builder's engine was cancelled before: the job is then another engine's.
    fn list(&self, work: f64) -> Result<Arc<GridPoints>> {
        if let Some(listing) = self.listing.get() {
            return Ok(listing.clone());
        }
        let is_watched = work.is_infinite() && !self.progress.is_cancelled();
        let progress = if is_watched { self.progress.clone() } else { Progress::default() };
        progress.begin("listing the states", 0.0);
        let listing = Arc::new(GridPoints::new(&self.mesh, &self.landscape, &progress)?);
        Ok(self.listing.get_or_init(|| listing).clone())
    }

    fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| {
            Survey::new(&self.landscape, &self.mesh.point(&self.origin), self.mesh.delta)
        })
    }

    /// A start near each point, where there is one that a kernel can hold.
    fn starts_near(&self, points: &[Vec<f64>]) -> Vec<Start> {
        let is_near = |multiples: &Vec<f64>| {
            multiples.iter().zip(&self.origin).all(|(a, b)| (a - b).abs() < MAX_SIDE)
        };
        let found = points.iter().filter_map(|x| self.weighty_near(x));
        found.filter(is_near).map(|multiples| self.start_at(&multiples)).collect()
    }

    fn placed(&self) -> Placed<'_> {
        Placed {
            landscape: &self.landscape,
            frame: Frame { origin: self.mesh.point(&self.origin), scale: self.mesh.delta },
        }
    }

    fn encode(&self, multiples: &[f64]) -> Arc<[u32]> {
        match &self.tables {
            Tabulation::Listed(listing) => {
                [listing.index(multiples).unwrap_or_default() as u32].into()
            }
            _ => encode(
                multiples.iter().zip(&self.origin).map(|(multiple, origin)| multiple - origin),
            ),
        }
    }

    fn multiples(&self, state: &[u32]) -> Vec<f64> {
        match &self.tables {
            Tabulation::Listed(listing) => listing.multiples(state[0] as usize),
            _ => self.unlisted_multiples(state),
        }
    }

    /// For any number of states that are coordinates.
    fn unlisted_multiples(&self, states: &[u32]) -> Vec<f64> {
        let multiple = |(&word, origin): (&u32, &f64)| origin + f64::from(f32::from_bits(word));
        states.iter().zip(self.origin.iter().cycle()).map(multiple).collect()
    }

    fn start_at(&self, multiples: &[f64]) -> Start {
        Start::at(point_value(&self.mesh.point(multiples)), self.encode(multiples))
    }
}
