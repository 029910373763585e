//! The chains' states after some steps.

use ndarray::{ArrayD, ArrayViewD, IxDyn};
use serde::{Serialize, Serializer};

use super::{FORMAT, StartChoice, Steps, check_chains, worst};
use crate::backend::{BackendInfo, Engine, Ensemble, Job};
use crate::error::{Error, Result};
use crate::kernel::random::Key;
use crate::kernel::tally::Watch;
use crate::model::family::Values;
use crate::model::{Keys, Model};

/// The most entries that [`sample`] gathers in memory. [`Sampling::each`] has no limit.
const MAX_GATHERED: f64 = (1u64 << 31) as f64;
/// Entries decoded at a time.
const PIECE: usize = 1 << 20;

/// The options of [`sample`].
#[derive(Clone, Debug)]
pub struct SampleOptions {
    /// How many chains.
    pub chains: u64,
    /// The index of the first. A chain's path depends on the model, the seed and its index alone.
    pub first_chain: u64,
    /// [`Steps::Until`] gives the states at that step, and [`Steps::At`] adds an axis over its steps.
    pub steps: Steps,
    /// The seed of every random stream.
    pub seed: u64,
}

impl Default for SampleOptions {
    fn default() -> Self {
        Self { chains: 1000, first_chain: 0, steps: Steps::Auto, seed: 0 }
    }
}

/// States, with one row for each chain.
#[derive(Clone, Debug, PartialEq)]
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
    /// The shape of one chain's row: the steps, if they were listed, and then the state.
    pub row_shape: Vec<usize>,
}

/// A sample that has not been run yet, and can be had a piece at a time.
pub struct Sampling<'a> {
    /// What it will be of.
    pub about: Sample,
    model: &'a Model,
    engine: &'a Engine,
    ensemble: Ensemble,
    words: usize,
}

impl<'a> Sampling<'a> {
    /// Checks the options and settles the start.
    pub fn new(model: &'a Model, options: &SampleOptions, engine: &'a Engine) -> Result<Self> {
        let SampleOptions { chains, first_chain, seed, .. } = *options;
        check_chains(chains)?;
        if first_chain > 1 << 63 {
            return Err(Error::input("first-chain", format!("{first_chain} is above 2^63")));
        }
        let (steps, mut row_shape) = match (&options.steps, options.steps.checkpoints()?) {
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
                    "say how many to make, with `steps` or `at`; `tv` finds how many are enough",
                ));
            }
        };
        row_shape.extend(model.family.state_shape());
        engine.install(|| {
            let (start, start_choice) = worst::extreme(model, 0.25, engine)?;
            let job = Job::single(
                &model.family.lower(&start)?.kernel,
                &start.origin,
                Key { seed, purpose: 0 },
            );
            let words = job.kernel.shape().words;
            let ensemble = Ensemble::new(
                engine,
                job,
                Watch::default(),
                first_chain..first_chain + chains,
                steps[steps.len() - 1],
            )?;
            let (keys, backend) = (model.keys_from(&start), ensemble.backend());
            let about = Sample {
                format: FORMAT,
                model: keys,
                start_choice,
                backend,
                chains,
                first_chain,
                seed,
                steps,
                row_shape,
            };
            Ok(Self { about, model, engine, ensemble, words })
        })
    }

    /// Runs the chains, and hands `visit` their rows in order, a bounded number at a time.
    pub fn each(&self, mut visit: impl FnMut(States) -> Result<()>) -> Result<()> {
        let (steps, words) = (&self.about.steps, self.words);
        self.engine.progress().begin("running", self.ensemble.cost_to(steps[steps.len() - 1]));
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
                visit(self.shaped(self.model.family.decode(&states)))
            })
        })
    }

    /// Runs the chains, and gathers all their rows.
    pub fn gather(&self) -> Result<States> {
        let entries =
            self.about.chains as f64 * self.about.row_shape.iter().product::<usize>() as f64;
        if entries > MAX_GATHERED {
            return Err(Error::input(
                "chains",
                format!(
                    "that is {entries:.2e} numbers, and at most 2^31 are held in memory; write them to a file"
                ),
            ));
        }
        let mut all = self.model.family.decode(&[]);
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

/// The chains' states after some steps.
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
