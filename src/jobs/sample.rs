//! The chains' states after some steps, or statistics of them.

use ndarray::{ArrayD, ArrayViewD, IxDyn};
use serde::{Serialize, Serializer};

use super::readout::StateReader;
use super::stationary;
use crate::backend::{BackendInfo, Engine, Ensemble, Job, Origin};
use crate::defaults;
use crate::error::{Error, Result};
use crate::kernel::GROUP;
use crate::kernel::random::StreamKey;
use crate::kernel::tally::Watch;
use crate::memory;
use crate::model::Model;
use crate::model::family::Values;
use crate::spec::Keys;
use crate::tv::plan::setup::Setup;
use crate::tv::planner::worst;
use crate::tv::{FORMAT, StartChoice, Steps, check_chains};
use crate::warning::Warning;

/// Entries decoded at a time.
const PIECE: usize = 1 << 20;
/// About the bytes that an entry takes while its piece is decoded and written as text.
const BYTES_IN_A_PIECE: f64 = 16.0;

/// The options of [`sample`].
#[derive(Clone, Debug)]
pub struct SampleOptions {
    /// How many chains.
    pub chains: u64,
    /// The index of the first. A chain's path depends on the model, the seed and its index alone.
    pub first_chain: u64,
    /// [`Steps::Until`] gives the states at that step, and [`Steps::At`] adds an axis over its steps.
    pub steps: Steps,
    /// Certified draws from π, in place of any steps. [`Sample::reference_error`] gives their δ.
    pub stationary: bool,
    /// The seed of every random stream.
    pub seed: u64,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self {
            chains: defaults::SAMPLE_CHAINS,
            first_chain: 0,
            steps: Steps::Auto,
            stationary: false,
            seed: defaults::SEED,
        }
    }
}

impl SampleOptions {
    /// The steps at which states are given, and the length of their axis if they have one.
    fn steps_and_axis(&self) -> Result<(Vec<u64>, Vec<usize>)> {
        Ok(match (&self.steps, self.steps.checkpoints()?) {
            (Steps::Auto, _) if self.stationary => (vec![0], Vec::new()),
            _ if self.stationary => {
                let problem = "its draws are from π itself, so it takes no `steps` or `at`";
                return Err(Error::input("stationary", problem));
            }
            (Steps::Until(last), _) => (vec![*last], Vec::new()),
            (Steps::At(given), Some(steps)) if *given == steps => (steps, vec![given.len()]),
            (Steps::At(_), _) => {
                return Err(Error::input(
                    "at",
                    "the steps must increase, since they become an axis",
                ));
            }
            (Steps::Auto, _) => {
                return Err(Error::input(
                    "steps",
                    "say how many to make, with `steps` or `at`, or ask for `stationary` draws; `tv` finds how many are enough",
                ));
            }
        })
    }
}

/// States, with one row for each chain.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum States {
    /// Spins, or bits.
    Spins(ArrayD<i8>),
    /// Integers.
    Integers(ArrayD<i64>),
    /// Coordinates.
    Reals(ArrayD<f64>),
}

/// As nested lists.
impl Serialize for States {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Nested<'a, T>(ArrayViewD<'a, T>);
        impl<T: Serialize> Serialize for Nested<'_, T> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                if self.0.ndim() == 1 {
                    serializer.collect_seq(&self.0)
                } else {
                    serializer.collect_seq(self.0.outer_iter().map(Nested))
                }
            }
        }
        match self {
            Self::Spins(array) => Nested(array.view()).serialize(serializer),
            Self::Integers(array) => Nested(array.view()).serialize(serializer),
            Self::Reals(array) => Nested(array.view()).serialize(serializer),
        }
    }
}

/// What a sample is of. Its JSON has the same fields.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// The version of the JSON format.
    pub format: u32,
    /// Every key of the model, with the defaults and the start filled in.
    pub model: Keys,
    /// How the start was chosen.
    pub start_choice: StartChoice,
    /// What ran the chains.
    pub backend: BackendInfo,
    /// How many chains.
    pub chains: u64,
    /// The index of the first.
    pub first_chain: u64,
    /// The seed of every random stream.
    pub seed: u64,
    /// The steps at which the states are given.
    pub steps: Vec<u64>,
    /// For certified draws, δ: the law of each is within this total variation distance of π.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference_error: Option<f64>,
    /// The shape of one chain's row: the steps, if they were listed, and then the state or its statistics.
    pub row_shape: Vec<usize>,
    /// The statistics that are given in place of the states, if any are.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub statistics: Vec<String>,
    /// The names of a state's entries. A lattice has thousands, so the JSON leaves them out.
    #[serde(skip)]
    entries: Vec<String>,
    /// Caveats, each with its cause and remedy.
    pub warnings: Vec<Warning>,
}

impl Sample {
    /// The name of each entry that a chain has at one step: the statistics, or those of the state.
    pub fn names(&self) -> Vec<String> {
        if self.statistics.is_empty() { self.entries.clone() } else { self.statistics.clone() }
    }
}

/// A sample that has not been run yet, and can be had a piece at a time.
pub struct Sampling<'a> {
    /// What it will be of.
    pub about: Sample,
    model: &'a Model,
    engine: &'a Engine,
    ensemble: Ensemble,
    words: usize,
    /// The work of making one chain's start, if that is a dear draw from π.
    pub(super) draw_cost: f64,
    readout: Option<StateReader>,
}

/// What a sample's rows hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Content {
    States,
    Statistics,
}

impl<'a> Sampling<'a> {
    /// Checks the options and settles the start.
    pub fn new(model: &'a Model, options: &SampleOptions, engine: &'a Engine) -> Result<Self> {
        Self::prepare(model, options, Content::States, engine)
    }

    /// The same chains, giving the statistics that the model's `statistic` key names in place of
    /// each state.
    pub fn of_statistics(
        model: &'a Model,
        options: &SampleOptions,
        engine: &'a Engine,
    ) -> Result<Self> {
        Self::prepare(model, options, Content::Statistics, engine)
    }

    fn prepare(
        model: &'a Model,
        options: &SampleOptions,
        content: Content,
        engine: &'a Engine,
    ) -> Result<Self> {
        let SampleOptions { chains, first_chain, seed, .. } = *options;
        check_chains(chains)?;
        if first_chain > 1 << 63 {
            return Err(Error::input("first-chain", format!("{first_chain} is above 2^63")));
        }
        let (steps, mut row_shape) = options.steps_and_axis()?;
        engine.install(|| {
            let (start, start_choice) = match &model.start {
                None if options.stationary => {
                    (model.family.extremes().remove(0), StartChoice::Extreme)
                }
                _ => worst::extreme(model, 0.25, engine)?,
            };
            let drawn = || stationary::draws(&Setup::new(model, &start)?, engine);
            let (origin, reference_error) = options.stationary.then(drawn).transpose()?.unzip();
            let draw_cost =
                if let Some(Origin::Sampled(draws)) = &origin { draws.cost() } else { 0.0 };
            let lowered = model.family.lower(&start)?;
            let readout = (content == Content::Statistics)
                .then(|| StateReader::new(model, &lowered))
                .transpose()?;
            let statistics = readout.as_ref().map(StateReader::names).unwrap_or_default();
            match content {
                Content::States => row_shape.extend(model.family.state_shape()),
                Content::Statistics => row_shape.push(statistics.len()),
            }
            let job = Job::single(
                &lowered.kernel,
                origin.as_ref().unwrap_or(&start.origin),
                StreamKey::new(seed),
            );
            let words = job.kernel.shape().words;

            // However the rows are written, a group of chains is held at all the steps at once.
            let held_words = chains.min(GROUP as u64) as f64 * (steps.len() * words) as f64;
            let row_bytes = BYTES_IN_A_PIECE * row_shape.iter().product::<usize>() as f64;
            memory::check("at", 4.0 * held_words + row_bytes, "list fewer steps")?;
            let ensemble = Ensemble::new(
                engine,
                job,
                Watch::default(),
                first_chain..first_chain + chains,
                steps[steps.len() - 1],
            )?;
            // The chain's own faults do not touch draws from π.
            let mut warnings =
                if options.stationary { Vec::new() } else { model.family.caveats(&start) };
            warnings.extend(engine.progress().take_warnings());
            let about = Sample {
                format: FORMAT,
                model: model.keys_from(&start),
                start_choice,
                backend: ensemble.backend(),
                chains,
                first_chain,
                seed,
                steps,
                reference_error,
                row_shape,
                statistics,
                entries: entry_names(model),
                warnings,
            };
            Ok(Self { about, model, engine, ensemble, words, draw_cost, readout })
        })
    }

    /// Runs the chains, and hands `visit` their rows in order, a bounded number at a time.
    pub fn each(&self, mut visit: impl FnMut(States) -> Result<()>) -> Result<()> {
        let (steps, words) = (&self.about.steps, self.words);
        self.engine.progress().begin("sampling", self.ensemble.cost_to(steps[steps.len() - 1]));
        let rows = (PIECE / self.about.row_shape.iter().product::<usize>()).max(1);
        self.ensemble.stream(steps, |at_steps| {
            let chains = at_steps[0].len() / words;
            (0..chains).step_by(rows).try_for_each(|first| {
                let mut states = Vec::new();
                for chain in first..chains.min(first + rows) {
                    at_steps.iter().for_each(|at_step| {
                        states.extend_from_slice(&at_step[chain * words..][..words])
                    });
                }
                visit(self.shaped(self.values(&states)))
            })
        })
    }

    /// Runs the chains, and gathers all their rows.
    pub fn gather(&self) -> Result<States> {
        let entries =
            self.about.chains as f64 * self.about.row_shape.iter().product::<usize>() as f64;
        let mut all = match self.values(&[]) {
            Values::Spins(_) => Values::Spins(room_for(entries)?),
            Values::Integers(_) => Values::Integers(room_for(entries)?),
            Values::Reals(_) => Values::Reals(room_for(entries)?),
        };
        self.each(|piece| {
            match (&mut all, piece) {
                (Values::Spins(all), States::Spins(piece)) => {
                    all.extend(piece.into_raw_vec_and_offset().0)
                }
                (Values::Integers(all), States::Integers(piece)) => {
                    all.extend(piece.into_raw_vec_and_offset().0)
                }
                (Values::Reals(all), States::Reals(piece)) => {
                    all.extend(piece.into_raw_vec_and_offset().0)
                }
                _ => unreachable!("a model's states are all of one type"),
            }
            Ok(())
        })?;
        Ok(self.shaped(all))
    }

    /// [`Sampling::about`] once the chains have run, with the warnings that came up meanwhile and
    /// the back end that finished.
    pub fn conclude(&self) -> Sample {
        let mut about = self.about.clone();
        about.backend = self.ensemble.backend();
        about.warnings.extend(self.engine.progress().take_warnings());
        about
    }

    fn values(&self, states: &[u32]) -> Values {
        match &self.readout {
            Some(readout) => Values::Reals(readout.read(self.model, states, self.engine)),
            None => self.model.family.decode(states),
        }
    }

    fn shaped(&self, values: Values) -> States {
        fn array<T>(values: Vec<T>, row: &[usize]) -> ArrayD<T> {
            let shape = [&[values.len() / row.iter().product::<usize>()], row].concat();
            ArrayD::from_shape_vec(IxDyn(&shape), values)
                .expect("a model decodes states to its own shape")
        }
        match values {
            Values::Spins(values) => States::Spins(array(values, &self.about.row_shape)),
            Values::Integers(values) => States::Integers(array(values, &self.about.row_shape)),
            Values::Reals(values) => States::Reals(array(values, &self.about.row_shape)),
        }
    }
}

/// The name of each entry of a model's state.
pub(crate) fn entry_names(model: &Model) -> Vec<String> {
    if let Some(names) = model.family.coordinate_names().filter(|names| names != &["x1"]) {
        return names;
    }
    let named = model.family.coordinates().filter(|coordinates| coordinates.is_named());
    match (named, model.family.state_shape().iter().product()) {
        (Some(coordinates), _) => coordinates.names(),
        (None, 1) => vec!["x".into()],
        (None, entries) => (1..=entries).map(|entry: usize| format!("x{entry}")).collect(),
    }
}

fn room_for<T>(entries: f64) -> Result<Vec<T>> {
    let remedy =
        "take fewer at a time, with `first_chain`, or have the program write them to a file";
    memory::check("chains", entries * size_of::<T>() as f64, remedy)?;
    Ok(Vec::with_capacity(entries as usize))
}

/// The chains' states after some steps. [`Sampling`] gives them piece by piece, and with their warnings.
///
/// ```
/// use mixtime::{Engine, Model, SampleOptions, Spec, States, Steps};
///
/// let model = Model::new(&Spec::new("ising").with("size", "8x4").with("beta", 0.3))?;
/// let options = SampleOptions { chains: 10, steps: Steps::Until(1000), ..Default::default() };
/// let States::Spins(spins) = mixtime::sample(&model, &options, &Engine::new(&Default::default())?)? else { panic!() };
/// assert_eq!(spins.shape(), [10, 4, 8]);
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn sample(model: &Model, options: &SampleOptions, engine: &Engine) -> Result<States> {
    Sampling::new(model, options, engine)?.gather()
}

/// The statistics that the model's `statistic` key names, for the chains of [`sample`]: chains ×
/// statistics, with an axis over the steps between the two if they were listed.
///
/// ```
/// use mixtime::{Engine, Model, SampleOptions, Spec, Steps};
///
/// let spec = Spec::new("ising").with("size", "8x4").with("beta", 0.3);
/// let model = Model::new(&spec.with("statistic", ["energy", "magnetization"]))?;
/// let options = SampleOptions { chains: 10, steps: Steps::Until(1000), ..Default::default() };
/// let values = mixtime::sample_statistics(&model, &options, &Engine::new(&Default::default())?)?;
/// assert_eq!(values.shape(), [10, 2]);
/// # Ok::<(), mixtime::Error>(())
/// ```
pub fn sample_statistics(
    model: &Model,
    options: &SampleOptions,
    engine: &Engine,
) -> Result<ArrayD<f64>> {
    match Sampling::of_statistics(model, options, engine)?.gather()? {
        States::Reals(values) => Ok(values),
        _ => unreachable!("statistics are real numbers"),
    }
}
