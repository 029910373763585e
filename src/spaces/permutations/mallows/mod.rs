//! `mallows`: permutations with π(σ) ∝ θ^d(σ, identity), moved by random swaps.

mod adjacent;
mod draws;
mod transpositions;

use std::marker::PhantomData;
use std::sync::Arc;

use super::deck::{self, DeckKernel, SwapProposal};
use super::permutation::{MAX_ITEMS, Metric, Partitions, inverse, rank, unrank};
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::formula::Formula;
use crate::kernel::lanes::framed;
use crate::kernel::random::Choices;
use crate::kernel::{Kernel, Reading, threshold};
use crate::model::family::{
    COUNTED_STATES, Range, Sampler, Start, Statistic, Values, asked_first, listable, point_mass,
};
use crate::model::moves::Move;
use crate::model::rule::Rule;
use crate::model::sampled::Sampled;
use crate::model::target::{StateList, Target};
use crate::model::{Definition, Model};
use crate::spaces::numbered::weights::tabulate;
use crate::spec::settings::{Settings, named, refuse_unknown_start, whole};
use crate::spec::{Key, Value};

pub const DEFINITION: Definition = Definition {
    name: "mallows",
    about: "permutations under random swaps",
    key_sets: &[KEYS],
    build,
};

pub(super) const THETA: Key =
    Key::number("theta", "The weight is theta to the power of the distance; 0 < theta <= 1");

const KEYS: &[Key] = &[
    Key::number("n", "The number of items"),
    THETA,
    Key::other("metric", "cayley (default), footrule, spearman, kendall or hamming"),
    Key::other("move", "The two positions that are swapped: random (default) or adjacent"),
];

/// Reads a move's own keys and the start, and makes the model.
type Assemble = fn(&mut Settings, Mallows) -> Result<Model>;
/// The moves, of which the first is the default.
const MOVES: [(&str, Assemble); 2] =
    [("random", transpositions::assemble), ("adjacent", adjacent::assemble)];

const METRICS: [(&str, Metric); 5] = [
    ("cayley", Metric::Cayley),
    ("footrule", Metric::Footrule),
    ("spearman", Metric::Spearman),
    ("kendall", Metric::Kendall),
    ("hamming", Metric::Hamming),
];
const STATISTICS: [(&str, Reading); 3] = [
    ("distance", deck::DISTANCE),
    ("fixed-points", deck::FIXED_POINTS),
    ("cycle-type", deck::CYCLE_TYPE),
];
/// The item at a position, in a deck of n.
type Deal = fn(u32, u32) -> u32;
const STARTS: [(&str, Deal); 3] =
    [("identity", |at, _| at), ("reverse", |at, n| n - 1 - at), ("cycle", |at, n| (at + 1) % n)];

struct Mallows {
    items: usize,
    theta: f64,
    metric: Metric,
    /// The readings that the user asked for.
    asked: Vec<Reading>,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let items = settings.integer("n", 2..=MAX_ITEMS as i64, 52)? as usize;
    let (theta, metric) = (read_theta(settings)?, settings.choice("metric", &METRICS)?);
    let asked = settings.choices("statistic", &STATISTICS)?;
    if asked.contains(&deck::CYCLE_TYPE) && items > Partitions::MAX_TOTAL {
        let most = Partitions::MAX_TOTAL;
        let problem = format!("cycle types are numbered for n up to {most}, and n is {items}");
        return Err(Error::input("statistic", problem));
    }
    // Stored runs are matched by their keys, and those of the default move have no `move`.
    let assemble = if settings.has("move") { settings.choice("move", &MOVES)? } else { MOVES[0].1 };
    assemble(settings, Mallows { items, theta, metric, asked })
}

pub(super) fn read_theta(settings: &mut Settings) -> Result<f64> {
    match settings.positive("theta", 0.5)? {
        theta if theta <= 1.0 => Ok(theta),
        theta => Err(Error::input("theta", format!("{theta} is above 1; 0 < theta <= 1 would do"))),
    }
}

fn is_identity(deck: &[u32]) -> bool {
    deck.is_sorted()
}

impl Mallows {
    fn sampled_by(self, by: impl Move<Self>, settings: &mut Settings) -> Result<Model> {
        Model::assemble(settings, Sampled::new(self, by), |chain, settings, value| {
            chain.target.read_start(settings, value)
        })
    }

    fn named_starts(&self) -> [Start; 3] {
        let n = self.items as u32;
        STARTS.map(|(name, item)| Start::at(name, (0..n).map(|at| item(at, n)).collect::<Vec<_>>()))
    }

    /// A deck as a start, by its name if it has one.
    fn start_of(&self, deck: &[u32]) -> Start {
        let named = self.named_starts().into_iter().find(|start| start.state() == Some(deck));
        let listed = || deck.iter().map(|&item| i64::from(item) + 1).collect::<Value>();
        named.unwrap_or_else(|| Start::at(listed(), deck))
    }

    fn read_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        let names = STARTS.map(|start| start.0);
        if let Some((_, index)) = named(value, &[0, 1, 2].map(|index| (names[index], index))) {
            return Ok(self.named_starts()[index].clone());
        }
        refuse_unknown_start(settings, value, &names, "a list of the items 1..n")?;
        let n = self.items;
        let listed = settings.vector_sized("start", &[n])?.unwrap_or_default();
        if listed.len() != n {
            return Err(Error::input(
                "start",
                format!("it has {} items, and n is {n}", listed.len()),
            ));
        }
        let item = |&item: &f64| Ok(whole("start", item, 1..=n as i64)? as u32 - 1);
        let deck = listed.iter().map(item).collect::<Result<Vec<_>>>()?;
        match (1..n).find(|&at| deck[..at].contains(&deck[at])) {
            Some(at) => {
                let problem = format!("{} is there twice; list each of 1..{n} once", listed[at]);
                Err(Error::input("start", problem))
            }
            None => Ok(self.start_of(&deck)),
        }
    }

    fn deck_of(start: &Start) -> &[u32] {
        start.state().unwrap_or_default()
    }

    /// Whether the metric depends on the cycle type alone.
    fn is_central(&self) -> bool {
        matches!(self.metric, Metric::Cayley | Metric::Hamming)
    }

    fn decks(&self) -> f64 {
        (1..=self.items).map(|factor| factor as f64).product()
    }

    fn thresholds(&self, rule: &Rule) -> Vec<u32> {
        let reach = if self.theta == 1.0 { 0 } else { self.metric.reach(self.items) };
        let log_theta = libm::log(self.theta);
        tabulate(2 * reach + 1, |entry| {
            threshold(rule.chance((entry as f64 - reach as f64) * log_theta))
        })
    }

    /// The kernel that proposes swaps as `P` does, and accepts them by the rule.
    fn swap_kernel<P: SwapProposal>(&self, rule: &Rule, start: &Start) -> Arc<dyn Kernel> {
        framed(DeckKernel::<P> {
            metric: self.metric,
            thresholds: self.thresholds(rule),
            homes: inverse(Self::deck_of(start)),
            partitions: Partitions::new(self.items),
            pairs: Choices::new(P::choices(self.items as u32)),
            proposal: PhantomData,
        })
    }

    /// What a deck kernel reads under any move.
    fn statistics(&self, start: &Start) -> Vec<Statistic> {
        let places = Range::Cells(self.items as u32 + 1);
        let statistic = |reading: Reading| {
            let range = match reading {
                deck::DISTANCE if self.is_central() => places,
                deck::FIXED_POINTS => places,
                _ => Range::Integer,
            };
            Statistic::new(STATISTICS[reading.index()].0, reading, range)
        };
        let readings = asked_first(&self.asked, &[deck::DISTANCE, deck::FIXED_POINTS]);
        let mut statistics: Vec<_> = readings.into_iter().map(statistic).collect();
        if !is_identity(Self::deck_of(start)) {
            statistics.push(Statistic::new("overlap", deck::OVERLAP, places));
        }
        if self.decks() <= COUNTED_STATES as f64 {
            let range = Range::Sufficient(self.decks() as u32);
            statistics.push(Statistic::new("state", deck::RANK, range));
        }
        statistics
    }
}

impl Target for Mallows {
    type Readout = ();

    fn readout(&self, _: &Start, _: &[(String, Formula)]) -> Result<()> {
        Ok(())
    }

    fn extremes(&self) -> Vec<Start> {
        let [identity, reverse, cycle] = self.named_starts();
        match self.metric {
            _ if self.theta == 1.0 => vec![identity],
            _ if self.is_central() => vec![identity, cycle],
            _ => vec![reverse, identity],
        }
    }

    fn dispersed(&self, _: &Start) -> Vec<Start> {
        self.named_starts().into()
    }

    fn sampler(self: Arc<Self>, _: &(), _: &[Statistic]) -> Result<Option<Sampler>> {
        Ok(draws::direct(self.metric, self.items, self.theta).map(Sampler::Direct))
    }

    fn list(self: Arc<Self>) -> Result<Arc<dyn StateList>> {
        listable(self.decks())?;
        Ok(self)
    }

    fn state_shape(&self) -> Vec<usize> {
        vec![self.items]
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Integers(states.iter().map(|&item| i64::from(item) + 1).collect())
    }
}

/// More items than any listed deck has.
const LISTED_ITEMS: usize = 12;

impl Mallows {
    fn with_deck<T>(&self, index: usize, read: impl FnOnce(&mut [u32]) -> T) -> T {
        let deck = &mut [0; LISTED_ITEMS][..self.items];
        unrank(index as u32, deck);
        read(deck)
    }

    /// The operator of the chain that proposes each of the `pairs` of positions once in `one_in` steps.
    fn swap_operator(
        &self,
        rule: &Rule,
        pairs: &[(usize, usize)],
        one_in: f64,
        log_weights: Vec<f64>,
    ) -> Result<Operator> {
        let step = Transitions::from_moves(self.len(), |from, moves| {
            self.with_deck(from, |deck| {
                for &(i, j) in pairs {
                    deck.swap(i, j);
                    let to = rank(deck);
                    deck.swap(i, j);
                    let chance = rule.between(log_weights[from], log_weights[to as usize]);
                    moves.push((to, chance / one_in));
                }
            });
        })?;
        Ok(Operator::reversible(log_weights, step))
    }
}

impl StateList for Mallows {
    fn len(&self) -> usize {
        self.decks() as usize
    }

    fn log_weights(&self) -> Vec<f64> {
        let log_theta = libm::log(self.theta);
        tabulate(self.len(), |index| {
            f64::from(self.with_deck(index, |deck| self.metric.distance(deck))) * log_theta
        })
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        unrank(index as u32, words);
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        point_mass(self.len(), rank(Self::deck_of(start)) as usize)
    }

    fn start_at(&self, index: usize) -> Start {
        self.with_deck(index, |deck| self.start_of(deck))
    }
}
