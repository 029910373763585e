//! `interval`: the uniform law on [−a, a], proposing a uniform point within 1; on a mesh, or not.

pub mod window;

use std::sync::Arc;

use super::ball::{Ball, RandomWalk, SurveyedBall};
use super::landscape::Landscape;
use super::walk::proposal::Kind;
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::formula::Formula;
use crate::geometry::Body;
use crate::kernel::lanes::framed;
use crate::kernel::{Pairing, threshold};
use crate::model::family::{Family, Lowered, Space, Start, Theory, Values};
use crate::model::rule::Rule;
use crate::model::sampled::Sampled;
use crate::model::{Definition, Model};
use crate::spaces::numbered::listed::Listed;
use crate::spaces::numbered::weights::{MAX_STATES, X, watched_numbers};
use crate::spec::settings::{Settings, refuse_unknown_start};
use crate::spec::{Key, Value};
use window::WindowKernel;

pub const DEFINITION: Definition =
    Definition { name: "interval", about: "the uniform law on [-a, a]", key_sets: &[KEYS], build };

const KEYS: &[Key] = &[
    Key::number("a", "Half the interval's length"),
    Key::number("mesh", "Makes the states the multiples of 1/mesh (default: continuous)"),
];

/// Beyond this many steps from 0, `f32` would make a continuous walk a coarse one.
const LONGEST: f64 = 65_536.0;

struct Meshed {
    mesh: usize,
    /// The states above 0.
    half: usize,
    log_weights: Vec<f64>,
    rule: Rule,
    statistics: Vec<(String, Formula)>,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let (a, rule) = (settings.positive("a", 5.0)?, Rule::read(settings)?);
    settings.fill("statistic", "x");
    let mut statistics = settings.statistics(X)?;
    let read_start = |settings: &Settings, value: &Value| {
        refuse_unknown_start(settings, value, &[], "a number")?;
        let x = settings.to_number("start", value)?;
        if x.abs() <= a {
            Ok(x)
        } else {
            Err(Error::input("start", format!("{x} is not from {} to {a}", -a)))
        }
    };
    if !settings.has("mesh") {
        if !(1.0 / LONGEST..=LONGEST).contains(&a) {
            return Err(Error::input(
                "a",
                format!(
                    "without a mesh it can be from 1/{LONGEST} to {LONGEST}, not {}",
                    Value::from(a)
                ),
            ));
        }
        if statistics.is_empty() {
            statistics.push(("x".into(), settings.parse("statistic", "x", X)?));
        }
        let flat = Landscape::new(
            Body::new(1, Some((-a, a)), None, &[])?,
            settings.parse("a", "0", X)?,
            statistics,
        );
        let line = Sampled::new(
            SurveyedBall::new(Ball::on_a_line(flat)),
            RandomWalk::new(Kind::Ball, rule),
        );
        return Model::assemble(settings, line, |line, settings, value| {
            Ok(line.target.ball.start_at(&[read_start(settings, value)?]))
        });
    }
    let mesh = settings.integer("mesh", 1..=MAX_STATES as i64, 10)? as usize;
    let half = (a * mesh as f64 + 1e-9).floor();
    if 2.0 * half >= MAX_STATES as f64 {
        return Err(Error::input(
            "mesh",
            format!("it gives {} states, and the limit is {MAX_STATES}", 2.0 * half + 1.0),
        ));
    }
    let meshed = Meshed {
        mesh,
        half: half as usize,
        log_weights: vec![0.0; 2 * half as usize + 1],
        rule,
        statistics,
    };
    Model::assemble(settings, meshed, |meshed, settings, value| {
        let multiple = (read_start(settings, value)? * mesh as f64).round().clamp(-half, half);
        Ok(Listed::start_at(meshed, (multiple + half) as usize))
    })
}

impl Meshed {
    fn x(&self, index: usize) -> f64 {
        (index as f64 - self.half as f64) / self.mesh as f64
    }
}

impl Family for Meshed {
    /// The other end is its mirror image.
    fn extremes(&self) -> Vec<Start> {
        vec![Listed::start_at(self, 0)]
    }

    fn lower(&self, _: &Start) -> Result<Lowered> {
        let (lookups, statistics) = watched_numbers(
            &self.log_weights,
            &self.statistics,
            self.x(0),
            1.0 / self.mesh as f64,
        )?;
        let (states, threshold) = (self.log_weights.len() as u32, threshold(self.rule.chance(0.0)));
        Ok(Lowered {
            kernel: framed(WindowKernel { states, radius: self.mesh as u32, threshold, lookups }),
            statistics,
        })
    }

    fn analyse(
        self: Arc<Self>,
        start: &Start,
        _: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)> {
        let lowered = self.lower(start)?;
        let dispersed = [0, 2 * self.half].map(|end| Listed::start_at(&*self, end)).into();
        let theory = Theory { pairings: vec![Pairing::Tailored], dispersed, ..Theory::default() };
        Ok((lowered, theory))
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        Ok(self)
    }

    fn state_shape(&self) -> Vec<usize> {
        Vec::new()
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Reals(states.iter().map(|&index| self.x(index as usize)).collect())
    }
}

impl Listed for Meshed {
    fn log_weights(&self) -> &[f64] {
        &self.log_weights
    }

    /// The operator has a fast product, whatever the mesh.
    fn entries_per_state(&self) -> usize {
        2
    }

    fn operator(&self) -> Result<Operator> {
        let each = self.rule.chance(0.0) / (2 * self.mesh + 1) as f64;
        Ok(Operator::reversible(
            self.log_weights.clone(),
            Transitions::window(self.log_weights.len(), self.mesh, each)?,
        ))
    }

    fn start_at(&self, index: usize) -> Start {
        Start::at(self.x(index), [index as u32])
    }
}
