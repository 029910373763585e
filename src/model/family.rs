//! What a model gives the rest of the library.

use std::sync::Arc;

use super::certified::Certifier;
use super::classes::Classes;
use super::rewinder::Rewinder;
use super::spin_system::SpinSystem;
use super::theorems::Theorems;
use crate::backend::{Origin, Sandwich, Symmetry};
use crate::error::{Error, Result};
pub use crate::exact::point_mass;
use crate::exact::{MAX_STATES, Operator};
use crate::formula::{Coordinates, Formula};
use crate::geometry::Body;
use crate::kernel::random::Stream;
use crate::kernel::{Kernel, Pairing, Reading};
use crate::spec::Value;
use crate::warning::Warning;

/// A model with its keys checked: a chain, from whichever start. This is all that jobs see of it.
///
/// `Sampled` implements it for a target and a move. The other models implement it by hand.
pub trait Family: Send + Sync + 'static {
    /// The starts that may be the slowest, the likeliest first. Never empty.
    fn extremes(&self) -> Vec<Start>;

    /// Further starts that may be far slower than the extremes, such as a density's other modes.
    fn traps(&self) -> Vec<Start> {
        Vec::new()
    }

    /// Whether the chain may begin anywhere, and not only at its one extreme.
    fn takes_any_start(&self) -> bool {
        true
    }

    /// The chain as a kernel, and what to watch.
    fn lower(&self, start: &Start) -> Result<Lowered>;

    /// Whether a state is a point, whose coordinates formulas know as `x1`, `x2`, ….
    fn has_coordinates(&self) -> bool {
        false
    }

    /// How the user's formulas name a point's coordinates, if a state is a point.
    fn coordinates(&self) -> Option<&Coordinates> {
        None
    }

    /// The name of each entry of a decoded state, such as `mu`, `z[3]` or `x1`, if a state is a point.
    fn coordinate_names(&self) -> Option<Vec<String>> {
        self.coordinates().map(Coordinates::names)
    }

    /// What users should know of the chain from this start, whichever job runs it.
    fn caveats(&self, _start: &Start) -> Vec<Warning> {
        Vec::new()
    }

    /// A warning that another start is far slower. It qualifies what is said of mixing, and has no
    /// bearing on the chain's own states.
    fn uncovered_trap(&self, _start: &Start) -> Option<Warning> {
        None
    }

    /// The caveats of a job that says how fast the chain mixes.
    fn mixing_caveats(&self, start: &Start) -> Vec<Warning> {
        self.caveats(start).into_iter().chain(self.uncovered_trap(start)).collect()
    }

    /// The kernel of [`Family::lower`], with all that is known of it and of π. It also reads `more`,
    /// which are formulas in the coordinates, and there are none unless [`Family::has_coordinates`].
    fn analyse(
        self: Arc<Self>,
        start: &Start,
        more: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)>;

    /// The states, or classes of them that lose nothing from this start. Too many is an input error,
    /// and so is a list that would take more than about `work` nanoseconds to make.
    fn space(self: Arc<Self>, start: &Start, work: f64) -> Result<Arc<dyn Space>>;

    /// Every state, each by itself. A model whose [`Family::space`] lumps must give them here.
    fn all_states(self: Arc<Self>) -> Result<Arc<dyn Space>> {
        let start = self.extremes().remove(0);
        Some(self.space(&start, f64::INFINITY)?)
            .filter(|space| space.start_at(0).is_some())
            .ok_or_else(|| Error::input("model", "its states can be listed only in classes"))
    }

    /// The classes on which the chain is again a Markov chain, if there are any that can be listed.
    fn classes(self: Arc<Self>) -> Option<Arc<dyn Classes>> {
        None
    }

    /// What theorems about this particular chain say of its gap and mixing time.
    fn theorems(&self, _start: &Start, _epsilon: f64) -> Theorems {
        Theorems::default()
    }

    /// A way to draw from π that has to be prepared, if the model has one.
    fn certifier(self: Arc<Self>) -> Option<Arc<dyn Certifier>> {
        None
    }

    /// The chain from this start in a form that can be rewound, if it has one.
    fn rewinder(&self, _start: &Start) -> Option<Arc<dyn Rewinder>> {
        None
    }

    /// The shape of a state as users see it.
    fn state_shape(&self) -> Vec<usize>;

    /// A kernel's states as users see them.
    fn decode(&self, states: &[u32]) -> Values;

    /// The sites and the temperature, if a state is of spins.
    fn spin_system(&self) -> Option<SpinSystem> {
        None
    }

    /// The body that a continuous walk is in.
    fn body(&self) -> Option<&Body> {
        None
    }

    /// The steps in a sweep, where time is usually counted so.
    fn steps_per_sweep(&self) -> Option<u64> {
        None
    }
}

/// Where the chains begin.
#[derive(Clone)]
pub struct Start {
    /// As the `start` key would give it.
    pub value: Value,
    pub origin: Origin,
}

impl Start {
    pub fn at(value: impl Into<Value>, state: impl Into<Arc<[u32]>>) -> Self {
        Self { value: value.into(), origin: Origin::State(state.into()) }
    }

    /// The state, unless each chain draws its own.
    pub fn state(&self) -> Option<&[u32]> {
        if let Origin::State(state) = &self.origin { Some(state) } else { None }
    }
}

/// The entries of states, one after another.
pub enum Values {
    Spins(Vec<i8>),
    Integers(Vec<i64>),
    Reals(Vec<f64>),
}

pub struct Lowered {
    pub kernel: Arc<dyn Kernel>,
    /// The first is the one whose mean is reported.
    pub statistics: Vec<Statistic>,
}

/// A function of the state: `offset` + `unit` × one of the kernel's readings.
#[derive(Clone, Debug)]
pub struct Statistic {
    pub name: String,
    pub reading: Reading,
    pub range: Range,
    pub offset: f64,
    pub unit: f64,
    /// The most bins to count it in, unless it has cells.
    pub bins: u32,
    /// Whether it differs within the classes of a lumped [`Space`], which so cannot give its law.
    pub varies_in_class: bool,
    /// Whether its values only tell states apart, and so have no mean worth giving.
    pub is_label: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    /// The readings are `0..n`, and each is counted by itself.
    Cells(u32),
    /// The same, and P_t(x)/π(x) depends on the reading alone, so its distance is the whole distance.
    Sufficient(u32),
    Integer,
    Real,
}

/// The most states that are counted one by one.
pub const COUNTED_STATES: usize = 1 << 16;

impl Statistic {
    pub fn new(name: impl Into<String>, reading: Reading, range: Range) -> Self {
        Self {
            name: name.into(),
            reading,
            range,
            offset: 0.0,
            unit: 1.0,
            bins: 128,
            varies_in_class: false,
            is_label: matches!(range, Range::Cells(_) | Range::Sufficient(_)),
        }
    }

    pub fn scaled(self, offset: f64, unit: f64) -> Self {
        Self { offset, unit, ..self }
    }

    /// The number that a kernel's word stands for, before `offset` and `unit`.
    pub fn unscaled(&self, word: u32) -> f64 {
        if self.range == Range::Real { f32::from_bits(word).into() } else { f64::from(word as i32) }
    }
}

/// The readings that the user asked for and then the model's own, each once.
pub fn asked_first(asked: &[Reading], own: &[Reading]) -> Vec<Reading> {
    let all = [asked, own].concat();
    (0..all.len())
        .filter(|&index| !all[..index].contains(&all[index]))
        .map(|index| all[index])
        .collect()
}

/// The facts about π and the proofs about one kernel, as jobs use them. The default claims nothing.
#[derive(Default)]
pub struct Theory {
    /// A way to draw from π. Where the states can be listed, none is needed.
    pub sampler: Option<Sampler>,
    /// The chain's own extreme states, if shared moves keep all others between them.
    pub sandwich: Option<Sandwich>,
    /// The ways worth trying to tie the chain to a stationary partner.
    pub pairings: Vec<Pairing>,
    /// Flips that commute with the chain's steps, and change neither π nor the start's law.
    pub symmetry: Option<Arc<Symmetry>>,
    /// Sets whose probability under π has a known bound.
    pub known_sets: Vec<KnownSet>,
    /// A proved lower bound on the distance after so many steps, which needs no sample.
    pub floor: Option<Box<dyn Fn(u64) -> f64 + Send + Sync>>,
    /// Why the chain is known not to converge.
    pub obstacle: Option<Warning>,
    /// For this many steps the chain keeps a memory that no statistic shows, so it cannot look mixed.
    pub hidden_steps: u64,
    /// What to say if nothing certifies the chain: the nearest one that can be.
    pub advice: Option<&'static str>,
    /// Whether a chain that cannot reach every state is on a disconnected grid.
    pub is_grid: bool,
    /// Far-apart starts to compare when nothing certifies; by default, the extremes.
    pub dispersed: Vec<Start>,
}

pub enum Sampler {
    /// Exact draws.
    Direct(Origin),
    /// Some chain with the same π, run from its extremes until nearly all pairs have met.
    Sandwich(Sandwich),
}

/// π gives at most `mass` to the states with this value of a reading that has cells.
pub struct KnownSet {
    pub reading: Reading,
    pub cell: usize,
    pub mass: f64,
}

/// A list of all the states, or of classes of them.
pub trait Space: Send + Sync {
    fn len(&self) -> usize;

    /// About how many moves lead out of a state.
    fn entries_per_state(&self) -> usize;

    /// Unnormalised; of the whole class, for a class.
    fn log_weights(&self) -> Vec<f64>;

    /// Writes a state as the kernel holds it; for a class, any of its members.
    fn state(&self, index: usize, words: &mut [u32]);

    /// Some consecutive states of so many `words`, one after another.
    fn states(&self, indices: std::ops::Range<usize>, words: usize) -> Vec<u32> {
        let mut states = vec![0; indices.len() * words];
        indices.zip(states.chunks_mut(words)).for_each(|(index, state)| self.state(index, state));
        states
    }

    /// The transition operator, from the model's definition and not from the kernel's thresholds.
    fn operator(&self) -> Result<Operator>;

    /// The law of a start.
    fn initial(&self, start: &Start) -> Vec<f64>;

    /// A state as a start, or `None` if these are classes.
    fn start_at(&self, index: usize) -> Option<Start>;
}

/// Refuses a space too large to list.
pub fn listable(states: f64) -> Result<usize> {
    if states <= MAX_STATES as f64 {
        return Ok(states as usize);
    }
    let count = match states {
        ..1e15 => states.to_string(),
        ..1e300 => format!("{states:.3e}"),
        _ => "over 1e300".into(),
    };
    Err(Error::input(
        "model",
        format!(
            "it has {count} states, and at most {MAX_STATES} can be listed; `tv` needs no list"
        ),
    ))
}

/// Refuses a list of states that would take more than `work` to make.
pub fn affordable(cost: f64, work: f64) -> Result<()> {
    if cost <= work {
        Ok(())
    } else {
        Err(Error::input("model", "its states would take too long to list"))
    }
}

/// Probabilities from unnormalised log-weights.
pub fn normalised(log_weights: &[f64]) -> Vec<f64> {
    let most = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let mut weights: Vec<_> =
        log_weights.iter().map(|log_weight| libm::exp(log_weight - most)).collect();
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    weights
}

/// A law on `0..n`, to draw from by inversion.
pub struct Categorical(Vec<f64>);

impl Categorical {
    pub fn new(log_weights: &[f64]) -> Self {
        let (mut sums, mut sum) = (normalised(log_weights), 0.0);
        for entry in &mut sums {
            sum += *entry;
            *entry = sum;
        }
        Self(sums)
    }

    pub fn draw(&self, stream: &mut Stream) -> usize {
        self.quantile(stream.fraction())
    }

    /// The first outcome by which the law reaches `share`, which is in (0, 1).
    pub fn quantile(&self, share: f64) -> usize {
        let level = share * self.0[self.0.len() - 1];
        self.0.partition_point(|&sum| sum < level)
    }
}
