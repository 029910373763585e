//! Whether `f32` is good enough for a density: short walks in `f64`, whose moves are decided both ways.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use fearless_simd::Level;

use super::{FARTHEST, Placed, encode, stream};
use crate::error::Result;
use crate::formula::{LANES, Program};
use crate::kernel::States;
use crate::kernel::gauges::Points;
use crate::kernel::proposal::{Kind, Proposal};
use crate::kernel::random::Stream;
use crate::kernel::walk::Density;
use crate::model::rule::Rule;
use crate::warning::{Warning, WarningCode};

/// The mean error in the chance of accepting that `f32` may make.
const TOLERANCE: f64 = 2e-4;
/// What an error counts for far below the typical set. A chain only passes through there, and noise
/// of a percent changes neither its way nor its pace.
const WEIGHT_IN_TRANSIT: f64 = 0.01;
/// Arithmetic operations in one walk, unless its fewest moves take more.
const WORK: usize = 200_000_000;
const LEAST_MOVES: usize = 4;
/// Sweeps on the way to the typical set. Moves are tried after each.
const SWEEPS: usize = 8;

/// A density's program, and what has been found out about it. They belong to one walk in one frame.
#[derive(Default)]
pub struct Probes {
    program: OnceLock<Program>,
    /// Whether to stay near the start and the mode, as will do for a walk that only tunes another.
    is_brief: bool,
    /// Whether `f32` fails on the way from each point that was tried.
    verdicts: Mutex<HashMap<Vec<u32>, bool>>,
}

impl Probes {
    /// Probes of this program that stay near the start and the mode.
    pub fn brief(program: Program) -> Self {
        Self { program: program.into(), is_brief: true, ..Self::default() }
    }

    /// The density for a kernel that begins at `start`. A NaN near there or the mode is refused.
    pub fn density(
        &self,
        placed: &Placed,
        proposal: &Proposal,
        rule: &Rule,
        start: &[u32],
    ) -> Result<Density> {
        let formula = &placed.landscape.log_density;
        let program = self.program.get_or_init(|| Program::compile(formula, &placed.frame));
        let probe = Probe { placed, program, proposal, rule };
        let verdicts = || self.verdicts.lock().unwrap_or_else(PoisonError::into_inner);
        let mut needs_f64 = false;
        for from in [start.to_vec(), vec![0; start.len()]] {
            let known = verdicts().get(&from).copied();
            let fails = match known {
                Some(fails) => fails,
                None => {
                    probe.error(&probe.nearby(&from)?) > TOLERANCE
                        || (!self.is_brief && probe.error(&probe.typical(&from)) > TOLERANCE)
                }
            };
            verdicts().insert(from, fails);
            needs_f64 |= fails;
        }
        Ok(Density {
            formula: formula.clone(),
            frame: placed.frame.clone(),
            program: program.clone(),
            needs_f64,
        })
    }
}

pub fn slow_precision() -> Warning {
    Warning::new(
        WarningCode::SlowPrecision,
        "32-bit numbers would distort this density, so it runs in 64 bits, on the CPU alone and some 50 times more slowly; to avoid that, centre and scale the data, and write the log-density as a sum of logarithms with no large terms that cancel",
    )
}

struct Probe<'a> {
    placed: &'a Placed<'a>,
    program: &'a Program,
    proposal: &'a Proposal,
    rule: &'a Rule,
}

/// A proposed move between two states, with the level of each in `f64`.
struct Trial {
    states: [Arc<[u32]>; 2],
    levels: [f64; 2],
}

impl Probe<'_> {
    fn moves(&self) -> usize {
        (WORK / self.placed.landscape.cost()).clamp(LEAST_MOVES, LANES / 2)
    }

    /// Moves along the axes from a state. A NaN on the way is a mistake in the model.
    fn nearby(&self, from: &[u32]) -> Result<Vec<Trial>> {
        let along_axis = |stream: &mut Stream| {
            let axis = stream.below(from.len() as u32) as usize;
            let length = self.proposal.shape.get(axis * (from.len() + 1)).copied().unwrap_or(1.0);
            let mut step = vec![0.0; from.len()];
            step[axis] = if stream.below(2) == 0 { length } else { -length };
            step
        };
        let level = |x: &[f64]| self.placed.landscape.level(x);
        self.walk(from.into(), self.moves(), &mut stream(0), along_axis, level)
    }

    /// Moves like the chain's own, from points on the way from a state to the typical set.
    fn typical(&self, from: &[u32]) -> Vec<Trial> {
        let Placed { landscape, frame } = self.placed;
        if landscape.is_flat() {
            return Vec::new();
        }
        let is_grid = self.proposal.kind == Kind::Neighbour;
        let mut stream = stream(1);
        let mut trials = Vec::new();
        let sweeps = landscape.sweeps_for(WORK).min(SWEEPS);
        for x in landscape.wander(&self.placed.point(from), frame.scale).take(sweeps) {
            let coordinates = x.iter().zip(&frame.origin).map(|(x, at)| (x - at) / frame.scale);
            if coordinates.clone().any(|u| u.abs() > FARTHEST) {
                break;
            }
            let state = encode(coordinates.map(|u| if is_grid { u.round() } else { u }));
            if landscape.height(&self.placed.point(&state)).is_finite() {
                let step = |stream: &mut Stream| self.step(stream);
                let level = |x: &[f64]| Ok(landscape.height(x));
                let walked = self.walk(state, self.moves() / sweeps, &mut stream, step, level);
                trials.extend(walked.into_iter().flatten());
            }
        }
        trials
    }

    /// A step in about the proposal's law.
    fn step(&self, stream: &mut Stream) -> Vec<f32> {
        let Proposal { kind, dim, ref shape, .. } = *self.proposal;
        let mut step = vec![0.0; dim];
        match kind {
            Kind::Gaussian => step.fill_with(|| stream.normal() as f32),
            Kind::Ball => step.fill_with(|| (stream.normal() / (dim as f64 + 2.0).sqrt()) as f32),
            Kind::HitAndRun => step[stream.below(dim as u32) as usize] = stream.normal() as f32,
            Kind::Neighbour => {
                step[stream.below(dim as u32) as usize] = (stream.normal() as f32).signum();
            }
        }
        if shape.is_empty() {
            return step;
        }
        shape.chunks(dim).map(|row| row.iter().zip(&step).map(|(a, b)| a * b).sum()).collect()
    }

    /// Metropolis's walk in `f64`. Gives its proposals that were in the body.
    fn walk(
        &self,
        mut at: Arc<[u32]>,
        moves: usize,
        stream: &mut Stream,
        step: impl Fn(&mut Stream) -> Vec<f32>,
        level_at: impl Fn(&[f64]) -> Result<f64>,
    ) -> Result<Vec<Trial>> {
        let mut level = level_at(&self.placed.point(&at))?;
        let mut trials = Vec::new();
        for _ in 0..moves {
            let moved = |(&word, step): (&u32, f32)| (f32::from_bits(word) + step).to_bits();
            let next: Arc<[u32]> = at.iter().zip(step(stream)).map(moved).collect();
            let x = self.placed.point(&next);
            if !self.placed.landscape.body.contains(&x) {
                continue;
            }
            let proposed = level_at(&x)?;
            trials.push(Trial { states: [at.clone(), next.clone()], levels: [level, proposed] });
            if proposed.is_finite() && stream.fraction() < self.rule.chance(proposed - level) {
                at = next;
                level = proposed;
            }
        }
        Ok(trials)
    }

    /// The mean error that `f32` would have made in the chance of accepting.
    fn error(&self, trials: &[Trial]) -> f64 {
        if trials.is_empty() {
            return 0.0;
        }
        let Placed { landscape, frame } = self.placed;
        let states = trials.iter().flat_map(|trial| trial.states.concat()).collect::<Vec<_>>();
        let points = Points::load(landscape.dim, States::new(&states, landscape.dim));
        let mut levels = [0.0; LANES];
        // Every SIMD level gives the same bits.
        self.program.run(Level::new(), points.axes(), &mut self.program.scratch(), &mut levels);
        let in_transit = landscape.height(&frame.origin) - 10.0 * landscape.dim as f64 - 100.0;
        let error = |(trial, rounded): (&Trial, &[f32])| {
            let rise = trial.levels[1] - trial.levels[0];
            let rounded = f64::from(rounded[1] - rounded[0]);
            let miss = |sign: f64| {
                (self.rule.chance(sign * rounded) - self.rule.chance(sign * rise)).abs()
            };
            let weight = if trial.levels[0] < in_transit { WEIGHT_IN_TRANSIT } else { 1.0 };
            // A move is as likely to be met backwards, so both directions count.
            weight * miss(1.0).midpoint(miss(-1.0))
        };
        trials.iter().zip(levels.chunks(2)).map(error).sum::<f64>() / trials.len() as f64
    }
}
