//! A model from one start, lowered to a kernel, with all that is known about its target.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndarray::Array2;
use rayon::prelude::*;

use super::learnt::LearntStatistic;
use super::price::{Price, origin_cost};
use crate::backend::{Engine, Job, Origin, Pool, Sandwich};
use crate::error::Result;
use crate::exact::{MAX_STATES, Obstacle, Operator};
use crate::kernel::random::StreamKey;
use crate::kernel::tally::Watch;
use crate::kernel::{Kernel, Shape};
use crate::model::Model;
use crate::model::certified::{Certification, Certified};
use crate::model::family::{
    Categorical, Range, Sampler, Space, Start, Statistic, Theory, Values, normalised,
};
use crate::model::rewinder::Rewinder;
use crate::warning::{Warning, WarningCode};

/// States times moves for which π is listed, and for which the transition operator is built too.
const LISTED_MOVES: usize = 1 << 25;
const OPERATOR_MOVES: usize = 1 << 22;
/// Nanoseconds to spend on listing states that nobody asked for.
const LISTING_WORK: f64 = 1e9;
/// Direct draws that cost less than this are not worth looking for a cheaper sampler.
const CHEAP_DRAW: f64 = 1e5;

pub struct Setup {
    pub model: Model,
    pub start: Start,
    pub kernel: Arc<dyn Kernel>,
    pub shape: Shape,
    pub statistics: Vec<Statistic>,
    pub theory: Theory,
    /// The states, if they are few enough to give an exact reference.
    pub space: Option<Arc<dyn Space>>,
    /// What came of asking the model for certified draws, if it has been asked.
    pub certification: OnceLock<Certification>,
    pools: Mutex<Vec<Arc<Pool>>>,
    operator: OnceLock<Option<Operator>>,
    listed_draws: OnceLock<Option<Origin>>,
    rewinder: OnceLock<Option<Arc<dyn Rewinder>>>,
}

impl Setup {
    pub fn new(model: &Model, start: &Start) -> Result<Self> {
        Self::watching(model, start, &[])
    }

    /// With some statistics besides the model's own.
    pub fn watching(model: &Model, start: &Start, learnt: &[LearntStatistic]) -> Result<Self> {
        let dim = model.family.state_shape().iter().product();
        let more = learnt.iter().map(|it| it.parsed(dim)).collect::<Result<Vec<_>>>()?;
        let (lowered, mut theory) = model.family.clone().analyse(start, &more)?;
        if theory.dispersed.is_empty() {
            theory.dispersed = model.family.extremes();
        }
        // The chain's own start comes first, and each start once.
        let others = std::mem::replace(&mut theory.dispersed, vec![start.clone()]);
        for other in others {
            let is_same = |known: &Start| {
                known.value == other.value
                    || (known.state().is_some() && known.state() == other.state())
            };
            if !theory.dispersed.iter().any(is_same) {
                theory.dispersed.push(other);
            }
        }
        let is_counted = lowered
            .statistics
            .iter()
            .any(|statistic| matches!(statistic.range, Range::Sufficient(_)));
        let space = model.family.clone().space(start, LISTING_WORK).ok();
        Ok(Self {
            model: model.clone(),
            start: start.clone(),
            shape: lowered.kernel.shape(),
            kernel: lowered.kernel,
            statistics: lowered.statistics,
            theory,
            space: space.filter(|space| {
                is_counted || space.len() * space.entries_per_state() <= LISTED_MOVES
            }),
            certification: OnceLock::new(),
            pools: Mutex::default(),
            operator: OnceLock::new(),
            listed_draws: OnceLock::new(),
            rewinder: OnceLock::new(),
        })
    }

    /// The same chain and draws, with some statistics besides the model's own.
    pub fn also_watching(self, learnt: &[LearntStatistic]) -> Result<Self> {
        let watching = Self::watching(&self.model, &self.start, learnt)?;
        Ok(Self { certification: self.certification, pools: self.pools, ..watching })
    }

    /// For each of the theory's couplings, pairs from the start and from the last dispersed start.
    pub fn coupled_jobs(&self, key: StreamKey) -> Vec<Job> {
        let other = &self.theory.dispersed[self.theory.dispersed.len() - 1];
        let origins = vec![self.start.origin.clone(), other.origin.clone()];
        let job = |&pairing| Job {
            kernel: self.kernel.clone(),
            pairing,
            origins: origins.clone(),
            key,
            symmetry: None,
        };
        self.theory.pairings.iter().map(job).collect()
    }

    pub fn job(&self, origin: &Origin, key: StreamKey) -> Job {
        Job::single(&self.kernel, origin, key)
    }

    /// The numbers in a state as users see it.
    pub fn entries(&self) -> usize {
        self.model.family.state_shape().iter().product()
    }

    /// What one of the user's chains costs.
    pub fn price(&self) -> Price {
        Price::of(&self.job(&self.start.origin, StreamKey::new(0)), self)
    }

    /// Some states of a model that has coordinates, a row for each.
    pub fn points(&self, states: &[u32]) -> Array2<f64> {
        let Values::Reals(values) = self.model.family.decode(states) else {
            return Array2::default((0, 0));
        };
        let shape = (states.len() / self.shape.words, self.entries());
        Array2::from_shape_vec(shape, values).unwrap_or_default()
    }

    /// The transition operator, if it is cheap to build.
    pub fn operator(&self) -> Option<&Operator> {
        let space = self.space.as_ref().filter(|space| {
            space.len() <= MAX_STATES && space.len() * space.entries_per_state() <= OPERATOR_MOVES
        })?;
        self.operator.get_or_init(|| space.operator().ok()).as_ref()
    }

    /// The chain in a form that can be rewound, if it has one.
    pub fn rewinder(&self) -> Option<&dyn Rewinder> {
        self.rewinder.get_or_init(|| self.model.family.rewinder(&self.start)).as_deref()
    }

    /// Which statistic gives the whole distance, if its exact law is known.
    pub fn sufficient(&self) -> Option<usize> {
        self.space.as_ref()?;
        self.statistics.iter().position(|statistic| matches!(statistic.range, Range::Sufficient(_)))
    }

    /// Draws whose statistics have their law under π. From a list of classes that is all they have.
    pub fn typical(&self) -> Option<Origin> {
        if let Some(Sampler::Direct(origin)) = &self.theory.sampler {
            return Some(origin.clone());
        }
        let draws = || {
            let space = self.space.clone()?;
            let law = Categorical::new(&space.log_weights());
            Some(Origin::drawn(move |stream, state| space.state(law.draw(stream), state)))
        };
        self.listed_draws.get_or_init(draws).clone()
    }

    /// Exact draws from π.
    pub fn stationary(&self) -> Option<Origin> {
        let lists_states = self.space.as_ref().is_some_and(|space| space.start_at(0).is_some());
        self.typical()
            .filter(|_| lists_states || matches!(self.theory.sampler, Some(Sampler::Direct(_))))
    }

    /// The work of one of the model's own exact draws, if it has any.
    pub fn direct_cost(&self) -> Option<f64> {
        let Some(Sampler::Direct(origin)) = &self.theory.sampler else { return None };
        Some(origin_cost(origin, self))
    }

    /// Whether there is a reference that no certified sampler could improve on.
    pub fn has_cheap_draws(&self) -> bool {
        self.space.is_some() || self.direct_cost().is_some_and(|cost| cost < CHEAP_DRAW)
    }

    /// Pairs of the chain and a copy that is `lag` steps ahead, if it has a coupling.
    pub fn lagged_job(&self, lag: u64, key: StreamKey) -> Option<Job> {
        let (kernel, start) = (self.kernel.clone(), self.start.origin.clone());
        let ahead =
            Origin::After { kernel: kernel.clone(), origin: Box::new(start.clone()), steps: lag };
        let pairing = *self.theory.pairings.first()?;
        Some(Job { kernel, pairing, origins: vec![start, ahead], key, symmetry: None })
    }

    pub fn certified(&self) -> Option<&Certified> {
        self.certification.get()?.granted()
    }

    /// The certified draws that have this key. They are dear, so ensembles share them.
    pub fn pool(&self, key: StreamKey) -> Option<Arc<Pool>> {
        let mut pools = self.pools.lock().unwrap_or_else(PoisonError::into_inner);
        if pools.iter().all(|pool| pool.key() != key) {
            pools.push(Pool::new(self.certified()?.draws.clone(), key));
        }
        pools.iter().find(|pool| pool.key() == key).cloned()
    }

    /// The chain that draws from π by squeezing it between extremes.
    pub fn sampling_sandwich(&self) -> Option<&Sandwich> {
        if let Some(Sampler::Sandwich(sandwich)) = &self.theory.sampler {
            Some(sandwich)
        } else {
            None
        }
    }

    /// The law under π of each watched statistic's bins, if the states are listed and the run
    /// has not been cancelled.
    pub fn exact_law(&self, watch: &Watch, engine: &Engine) -> Option<Vec<f64>> {
        const CHUNK: usize = 1 << 12;
        let space = self.space.as_ref()?;
        let (pi, words) = (normalised(&space.log_weights()), self.shape.words);
        let readings: Vec<_> = watch.axes.iter().map(|axis| axis.reading).collect();
        let read = |first: usize| {
            let states = space.states(first..pi.len().min(first + CHUNK), words);
            (first, engine.cpu.readings(&self.kernel, &states, &readings))
        };
        let (mut law, firsts) =
            (vec![0.0; watch.bins()], (0..pi.len()).step_by(CHUNK).collect::<Vec<_>>());
        // Summing in order keeps the result the same for any number of threads.
        for wave in firsts.chunks(64) {
            engine.progress().add(0.0).ok()?;
            for (first, readings) in wave.par_iter().copied().map(read).collect::<Vec<_>>() {
                for (index, (axis, values)) in watch.axes.iter().zip(readings).enumerate() {
                    let bins = &mut law[watch.span(index)];
                    values
                        .into_iter()
                        .zip(&pi[first..])
                        .for_each(|(value, pi)| bins[axis.bin(value)] += pi);
                }
            }
        }
        Some(law)
    }

    /// Why the chain does not converge, if that is known, and a distance that it never gets below.
    pub fn obstacle(&self) -> Option<(Warning, f64)> {
        let Some((operator, space)) = self.operator().zip(self.space.as_ref()) else {
            // An obstacle with no floor of its own keeps the chain from half of π or more.
            let floor = self.theory.floor.as_ref().map_or(0.5, |floor| floor(u64::MAX));
            return self.theory.obstacle.clone().map(|warning| (warning, floor));
        };
        let (found, floor) = obstacle_warning(
            &operator.obstacle(&space.initial(&self.start))?,
            self.theory.is_grid,
        )?;
        Some((self.theory.obstacle.clone().unwrap_or(found), floor))
    }
}

/// The warning for an obstacle, and its floor.
pub fn obstacle_warning(obstacle: &Obstacle, is_grid: bool) -> Option<(Warning, f64)> {
    let (floor, code, cause, remedy) = match *obstacle {
        Obstacle::Periodic { period, floor } => (
            floor,
            WarningCode::Periodic,
            format!("the chain has period {period}"),
            "`lazy` cures that",
        ),
        Obstacle::Reducible { floor } if is_grid => (
            floor,
            WarningCode::Disconnected,
            "the grid falls into pieces that no step joins".into(),
            "a smaller delta may join them",
        ),
        Obstacle::Reducible { floor } => (
            floor,
            WarningCode::Reducible,
            "some states cannot be reached from the start".into(),
            "change the proposal, rule or weights that cut them off",
        ),
    };
    // A smaller floor is the underflow of some astronomically unlikely move.
    (floor > 1e-9).then(|| (Warning::of_floor(code, &cause, floor, remedy), floor))
}
