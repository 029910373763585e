//! A library user's own [`Chain`] as a model.

use std::sync::Arc;

use crate::backend::Origin;
use crate::backend::gpu::module;
use crate::error::{Error, Result};
use crate::formula::Formula;
use crate::kernel::chain::{self, Chain};
use crate::kernel::random::{Stream, StreamKey};
use crate::kernel::{Kernel, Pairing};
use crate::model::Model;
use crate::model::family::{
    Family, Lowered, Range, Sampler, Space, Start, Statistic, Theory, Values,
};
use crate::spec::Keys;

const MAX_WORDS: usize = 1 << 20;
const MAX_OTHER_STARTS: usize = 16;
const MAX_PASSES: u32 = 1 << 24;

impl Model {
    /// A model that runs a chain of your own from its [`Chain::start`]. Results call it `name`.
    ///
    /// A [`Twin`](crate::Twin) is compiled here, so its mistakes show even where there is no GPU.
    pub fn from_chain(name: &str, chain: impl Chain) -> Result<Self> {
        let drawn = chain.draw(&mut Stream::new(StreamKey::new(0), 0));
        let (start, others) = (chain.start(), chain.other_starts());
        check(&chain, &start, &others, drawn.as_deref())?;

        let chain = Arc::new(chain);
        let kernel = chain::kernel(chain.clone(), Vec::new());
        module::check(kernel.as_ref())
            .map_err(|problem| Error::input("twin", problem.trim_end()))?;
        let exact = drawn.map(|_| {
            Origin::drawn(move |stream, state| {
                let drawn = chain.draw(stream).filter(|drawn| drawn.len() == state.len());
                state
                    .copy_from_slice(&drawn.expect("`Chain::draw` gives a whole state every time"));
            })
        });
        let numbered = |(index, state)| Start::at(format!("other start {index}"), state);
        let mut starts = vec![Start::at("its start", start)];
        starts.extend(others.into_iter().enumerate().map(numbered));

        let keys = [("model", name.into()), ("start", starts[0].value.clone())];
        Ok(Self {
            start: Some(starts[0].clone()),
            files: Default::default(),
            spec: Default::default(),
            family: Arc::new(Own { kernel, starts, exact }),
            keys: Keys::from(keys.map(|(key, value)| (key.into(), value))),
        })
    }

    /// The same chain from the slowest start that can be found, as with `start = "worst"`.
    #[must_use]
    pub fn at_worst_start(mut self) -> Self {
        self.keys.insert("start".into(), "worst".into());
        Self { start: None, ..self }
    }
}

fn check(
    chain: &impl Chain,
    start: &[u32],
    others: &[Vec<u32>],
    drawn: Option<&[u32]>,
) -> Result<()> {
    let words = start.len();
    if !(1..=MAX_WORDS).contains(&words) {
        return Err(Error::input(
            "start",
            format!("it has {words} words; 1 to {MAX_WORDS} would do"),
        ));
    }
    if others.len() > MAX_OTHER_STARTS {
        let problem = format!("there are {}, and the limit is {MAX_OTHER_STARTS}", others.len());
        return Err(Error::input("other_starts", problem));
    }
    let others = others.iter().map(|state| ("other_starts", &state[..]));
    for (method, state) in others.chain([("start", start)]).chain(drawn.map(|it| ("draw", it))) {
        if state.len() != words {
            let problem = format!("a state has {} words, and the start {words}", state.len());
            return Err(Error::input(method, problem));
        }
        let value = chain.statistic(state);
        if !value.is_finite() {
            let problem = format!("it is {value} at a state from `{method}`, and must be finite");
            return Err(Error::input("statistic", problem));
        }
    }
    if !(0.1..=1e12).contains(&chain.cost()) {
        return Err(Error::input("cost", format!("{} is not from 0.1 to 1e12", chain.cost())));
    }
    match chain.twin() {
        Some(twin) if twin.passes > MAX_PASSES => {
            Err(Error::input("twin", format!("{} passes is above {MAX_PASSES}", twin.passes)))
        }
        _ => Ok(()),
    }
}

/// What follows from a chain's far-apart starts and its exact draws, if it has any.
pub fn theory(mut dispersed: Vec<Start>, exact: Option<Origin>) -> Theory {
    dispersed.extend(exact.clone().map(|origin| Start { value: "stationary".into(), origin }));
    Theory {
        sampler: exact.map(Sampler::Direct),
        pairings: vec![Pairing::Shared],
        dispersed,
        ..Theory::default()
    }
}

struct Own {
    kernel: Arc<dyn Kernel>,
    starts: Vec<Start>,
    exact: Option<Origin>,
}

impl Family for Own {
    fn extremes(&self) -> Vec<Start> {
        self.starts.clone()
    }

    /// The changed bits tell apart starts that the user's statistic may not.
    fn lower(&self, _: &Start) -> Result<Lowered> {
        let statistics = vec![
            Statistic::new("statistic", chain::STATISTIC, Range::Real),
            Statistic::new("bits changed", chain::BITS_CHANGED, Range::Integer),
        ];
        Ok(Lowered { kernel: self.kernel.clone(), statistics })
    }

    fn analyse(
        self: Arc<Self>,
        start: &Start,
        _: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)> {
        let lowered = self.lower(start)?;
        let advice = match (&self.exact, self.starts.len()) {
            (Some(_), _) => None,
            (None, 1) => Some(
                "`Chain::other_starts` gives chains to compare with, and `Chain::draw` may certify",
            ),
            (None, _) => Some("`Chain::draw` may certify"),
        };
        let theory = Theory { advice, ..theory(self.starts.clone(), self.exact.clone()) };
        Ok((lowered, theory))
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        let problem = "a `Chain`'s states cannot be listed; give its matrix to the `finite` model";
        Err(Error::input("model", problem))
    }

    fn state_shape(&self) -> Vec<usize> {
        vec![self.kernel.shape().words]
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Integers(states.iter().map(|&word| word.into()).collect())
    }
}
