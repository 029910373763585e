//! `independence`: the same proposal from every state.

pub mod kernel;

use std::sync::Arc;

use super::listed::{Listed, table_kernel};
use super::table::alias_slots;
use super::weights::{self, Weights, X, heaviest};
use crate::backend::Origin;
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::formula::Formula;
use crate::formula::VOID;
use crate::kernel::Pairing;
use crate::kernel::lanes::framed;
use crate::model::family::{
    Categorical, Family, Lowered, Space, Start, Theory, Values, normalised,
};
use crate::model::rule::Rule;
use crate::model::theorems::Theorems;
use crate::model::{Definition, Model};
use crate::spec::Key;
use crate::spec::settings::{Settings, named};
use kernel::IndependentKernel;

pub const DEFINITION: Definition = Definition {
    name: "independence",
    about: "the same proposal from every state",
    key_sets: &[weights::KEYS, KEYS],
    build,
};

const KEYS: &[Key] = &[Key::other(
    "proposal",
    "Unnormalised probabilities: a formula in x, a list or a file (default uniform)",
)];

/// The most states for which every pair's move is tabulated.
const TABULATED_STATES: usize = 1024;
/// The most states for which a dense operator is built.
const DENSE_STATES: usize = 1 << 14;

pub struct Independence {
    target: Weights,
    proposal: Vec<f64>,
    /// log(π/p), unnormalised, whose differences are the logarithms of Hastings's ratios.
    levels: Vec<f64>,
    rule: Rule,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let target = Weights::read(settings)?;
    let log_proposal = read_proposal(settings, &target)?;
    let place = |index: usize| format!("x = {}", target.min + index as i64);
    weights::check("proposal", &log_proposal, place)?;
    let level = |(&target, &proposal): (&f64, &f64)| {
        if target.is_finite() { target - proposal } else { target }
    };
    let levels: Vec<_> = target.log_weights.iter().zip(&log_proposal).map(level).collect();
    if let Some(index) = levels.iter().position(|&level| level == f64::INFINITY) {
        return Err(Error::input(
            "proposal",
            format!(
                "it is 0 at {}, where the target is not, so the chain could never get there",
                place(index)
            ),
        ));
    }
    let model = Independence {
        target,
        proposal: normalised(&log_proposal),
        levels,
        rule: Rule::read(settings)?,
    };
    Model::assemble(settings, model, |model, settings, value| {
        if named(value, &[("proposal", ())]).is_none() {
            return model.target.read_start(settings, value, &["proposal"]);
        }
        let law =
            Categorical::new(&model.drawn_law().into_iter().map(libm::log).collect::<Vec<_>>());
        Ok(Start {
            value: "proposal".into(),
            origin: Origin::drawn(move |stream, state| state[0] = law.draw(stream) as u32),
        })
    })
}

fn read_proposal(settings: &mut Settings, target: &Weights) -> Result<Vec<f64>> {
    settings.fill("proposal", "uniform");
    let Some(value) =
        settings.value("proposal").filter(|value| named(value, &[("uniform", ())]).is_none())
    else {
        return Ok(vec![0.0; target.len()]);
    };
    let is_file = |text: &str| {
        [".csv", ".tsv", ".txt", ".npy", ".mtx"]
            .iter()
            .any(|ending| text.to_lowercase().ends_with(ending))
    };
    if value.as_text().is_some_and(|text| !is_file(text) && !text.starts_with('['))
        && value.items().len() == 1
    {
        let formula = settings.to_formula("proposal", value, X)?;
        let progress = settings.engine.progress();
        return weights::tabulate_weights("proposal", &formula, target.min, target.len(), progress);
    }
    match settings.vector_sized("proposal", &[target.len()])?.unwrap_or_default() {
        listed if listed.len() == target.len() => Ok(listed.into_iter().map(libm::log).collect()),
        listed => Err(Error::input(
            "proposal",
            format!("it has {} entries, for {} states", listed.len(), target.len()),
        )),
    }
}

impl Independence {
    fn moves_from(&self, from: usize, moves: &mut Vec<(u32, f64)>) {
        let chance =
            |to: usize| self.proposal[to] * self.rule.between(self.levels[from], self.levels[to]);
        moves.extend((0..self.levels.len()).map(|to| (to as u32, chance(to))));
    }
}

impl Family for Independence {
    /// The state with the greatest π/p is the hardest to leave.
    fn extremes(&self) -> Vec<Start> {
        let mut states = vec![heaviest(&self.levels)];
        states.extend(self.target.ends().into_iter().filter(|&end| end != heaviest(&self.levels)));
        states.into_iter().map(|index| self.target.start_at(index)).collect()
    }

    fn lower(&self, _: &Start) -> Result<Lowered> {
        let (lookups, statistics) = self.target.watched()?;
        if self.levels.len() <= TABULATED_STATES {
            return Ok(Lowered {
                kernel: table_kernel(
                    self.levels.len(),
                    |from, moves| self.moves_from(from, moves),
                    lookups,
                ),
                statistics,
            });
        }
        let top = self.levels[heaviest(&self.levels)];
        let split = |level: &f64| {
            let rough = ((level - top).max(f64::from(VOID) / 4.0)) as f32;
            if level.is_finite() {
                [rough, (level - top - f64::from(rough)).max(-1e20) as f32]
            } else {
                [VOID, 0.0]
            }
        };
        let proposal = alias_slots(&(0..).zip(self.proposal.iter().copied()).collect::<Vec<_>>());
        let kernel = IndependentKernel {
            proposal,
            levels: self.levels.iter().map(split).collect(),
            rule: self.rule.program()?,
            lookups,
        };
        Ok(Lowered { kernel: framed(kernel), statistics })
    }

    fn analyse(
        self: Arc<Self>,
        start: &Start,
        _: &[(String, Formula)],
    ) -> Result<(Lowered, Theory)> {
        let lowered = self.lower(start)?;
        let theory = Theory { pairings: vec![Pairing::Shared], ..Theory::default() };
        Ok((lowered, theory))
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        Ok(self)
    }

    fn theorems(&self, _: &Start, epsilon: f64) -> Theorems {
        Theorems::of_independence(&self.rule, &self.target.log_weights, &self.proposal, epsilon)
    }

    fn state_shape(&self) -> Vec<usize> {
        Vec::new()
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Integers(self.target.decode(states))
    }
}

impl Listed for Independence {
    fn log_weights(&self) -> &[f64] {
        &self.target.log_weights
    }

    /// The operator of the Metropolis rule has a fast product. Other rules are dense, and their
    /// moves are only capped so that π is still listed.
    fn entries_per_state(&self) -> usize {
        if self.rule.is_metropolis() {
            2
        } else {
            self.levels.len().min((1 << 25) / self.levels.len())
        }
    }

    fn operator(&self) -> Result<Operator> {
        let step = if self.rule.is_metropolis() {
            Transitions::independence(
                &self.target.log_weights,
                self.proposal.iter().map(|it| it * self.rule.pace()).collect(),
            )?
        } else if self.levels.len() > DENSE_STATES {
            let problem = format!(
                "under any but Metropolis's the matrix is dense, and at most {DENSE_STATES} states can be listed; `tv` needs no list"
            );
            return Err(Error::input("rule", problem));
        } else {
            Transitions::from_moves(self.levels.len(), |from, moves| self.moves_from(from, moves))?
        };
        Ok(Operator::reversible(self.target.log_weights.clone(), step))
    }

    fn start_at(&self, index: usize) -> Start {
        self.target.start_at(index)
    }

    /// The proposal, given that the weight is positive.
    fn drawn_law(&self) -> Vec<f64> {
        let log_chance = |(chance, level): (&f64, &f64)| {
            if level.is_finite() { libm::log(*chance).max(-1e300) } else { *level }
        };
        normalised(&self.proposal.iter().zip(&self.levels).map(log_chance).collect::<Vec<_>>())
    }
}
