//! `mallows`: permutations with π(σ) ∝ θ^d(σ, identity), moved by random swaps.

mod draws;

use std::sync::Arc;

use super::cycle_types::{self, CycleTypes};
use super::deck::{self, DeckKernel};
use super::permutation::{MAX_ITEMS, Metric, Partitions, inverse, rank, unrank};
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::kernel::lanes::framed;
use crate::kernel::random::Choices;
use crate::kernel::{Pairing, threshold};
use crate::model::family::{
    COUNTED_STATES, Family, Lowered, Range, Sampler, Space, Start, Statistic, Theory, Values,
    asked_first, listable, point_mass,
};
use crate::model::rule::Rule;
use crate::model::theorems::Theorems;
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
];

const METRICS: [(&str, Metric); 5] = [
    ("cayley", Metric::Cayley),
    ("footrule", Metric::Footrule),
    ("spearman", Metric::Spearman),
    ("kendall", Metric::Kendall),
    ("hamming", Metric::Hamming),
];
const STATISTICS: [(&str, u32); 3] = [
    ("distance", deck::DISTANCE),
    ("fixed-points", deck::FIXED_POINTS),
    ("cycle-type", deck::CYCLE_TYPE),
];
/// The item at a position, in a deck of n.
type Deal = fn(u32, u32) -> u32;
const STARTS: [(&str, Deal); 3] =
    [("identity", |at, _| at), ("reverse", |at, n| n - 1 - at), ("cycle", |at, n| (at + 1) % n)];

/// Decks this small are never lumped, so that the worst start is sought among all of them.
const NEVER_LUMPED: usize = 6;

struct Mallows {
    items: usize,
    theta: f64,
    metric: Metric,
    rule: Rule,
    /// The readings that the user asked for.
    asked: Vec<u32>,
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
    let mallows = Mallows { items, theta, metric, rule: Rule::read(settings)?, asked };
    Model::assemble(settings, mallows, Mallows::read_start)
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

    /// The cycle types of start⁻¹ ∘ σ, if they lose nothing from this start and can be listed.
    fn lumping(&self, start: &Start) -> Option<Partitions> {
        let loses_nothing =
            self.theta == 1.0 || (self.is_central() && is_identity(Self::deck_of(start)));
        Partitions::new(self.items).filter(|_| loses_nothing && self.items > NEVER_LUMPED)
    }

    fn decks(&self) -> f64 {
        (1..=self.items).map(|factor| factor as f64).product()
    }

    fn thresholds(&self) -> Vec<u32> {
        let reach = if self.theta == 1.0 { 0 } else { self.metric.reach(self.items) };
        let log_theta = libm::log(self.theta);
        tabulate(2 * reach + 1, |entry| {
            threshold(self.rule.chance((entry as f64 - reach as f64) * log_theta))
        })
    }

    fn statistics(&self, start: &Start) -> Vec<Statistic> {
        let (from_identity, lumping) = (is_identity(Self::deck_of(start)), self.lumping(start));
        let places = Range::Cells(self.items as u32 + 1);
        let statistic = |reading: u32| {
            let range = match reading {
                deck::DISTANCE if self.is_central() => places,
                deck::FIXED_POINTS => places,
                _ => Range::Integer,
            };
            let is_of_type = from_identity && (reading != deck::DISTANCE || self.is_central());
            Statistic {
                varies_in_class: lumping.is_some() && !is_of_type,
                ..Statistic::new(STATISTICS[reading as usize].0, reading, range)
            }
        };
        let readings = asked_first(&self.asked, &[deck::DISTANCE, deck::FIXED_POINTS]);
        let mut statistics: Vec<_> = readings.into_iter().map(statistic).collect();
        if !from_identity {
            statistics.push(Statistic::new("overlap", deck::OVERLAP, places));
        }
        match lumping.as_ref().and_then(cycle_types::counted) {
            Some(range) if from_identity => {
                match statistics.iter_mut().find(|it| it.reading == deck::CYCLE_TYPE) {
                    Some(asked) => asked.range = range,
                    None => statistics.push(Statistic::new("cycle-type", deck::CYCLE_TYPE, range)),
                }
            }
            Some(range) => {
                statistics.push(Statistic::new("relative cycle-type", deck::RELATIVE_TYPE, range));
            }
            None if self.decks() <= COUNTED_STATES as f64 => {
                let range = Range::Sufficient(self.decks() as u32);
                statistics.push(Statistic::new("state", deck::RANK, range));
            }
            None => {}
        }
        statistics
    }
}

impl Family for Mallows {
    fn extremes(&self) -> Vec<Start> {
        let [identity, reverse, cycle] = self.named_starts();
        match self.metric {
            _ if self.theta == 1.0 => vec![identity],
            _ if self.is_central() => vec![identity, cycle],
            _ => vec![reverse, identity],
        }
    }

    fn lower(&self, start: &Start) -> Result<Lowered> {
        let kernel = DeckKernel {
            metric: self.metric,
            thresholds: self.thresholds(),
            homes: inverse(Self::deck_of(start)),
            partitions: Partitions::new(self.items),
            pairs: Choices::new((self.items * self.items) as u32),
        };
        Ok(Lowered { kernel: framed(kernel), statistics: self.statistics(start) })
    }

    fn theory(self: Arc<Self>, _: &Start, _: &Lowered) -> Result<Theory> {
        // At θ = 1 shared swaps keep two decks as far apart as they began.
        let shared = (self.theta < 1.0).then_some(Pairing::Shared);
        Ok(Theory {
            sampler: draws::direct(self.metric, self.items, self.theta).map(Sampler::Direct),
            pairings: [Pairing::Tailored].into_iter().chain(shared).collect(),
            advice: (self.is_central() && self.items <= 52)
                .then_some("from start = \"identity\" cycle types are counted, which certifies"),
            dispersed: self.named_starts().into(),
            ..Theory::default()
        })
    }

    fn space(self: Arc<Self>, start: &Start, _: f64) -> Result<Arc<dyn Space>> {
        let Some(partitions) = self.lumping(start) else {
            return self.all_states();
        };
        let distance = |length: usize| match self.metric {
            Metric::Hamming if length > 1 => length as f64,
            _ => length as f64 - 1.0,
        };
        let start = Self::deck_of(start).to_vec();
        Ok(Arc::new(CycleTypes {
            partitions,
            alpha: 1.0,
            log_factors: (0..=self.items).map(|it| distance(it) * libm::log(self.theta)).collect(),
            rule: self.rule.clone(),
            member: Box::new(move |cycles, deck| {
                deck.iter_mut().zip(cycles).for_each(|(item, &from)| *item = start[from as usize]);
            }),
        }))
    }

    fn all_states(self: Arc<Self>) -> Result<Arc<dyn Space>> {
        listable(self.decks())?;
        Ok(self)
    }

    fn theorems(&self, start: &Start, _: f64) -> Theorems {
        let applies = matches!(self.metric, Metric::Cayley) && Self::deck_of(start).is_sorted();
        if applies {
            Theorems::of_mallows(&self.rule, self.items, self.theta)
        } else {
            Theorems::default()
        }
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
}

impl Space for Mallows {
    fn len(&self) -> usize {
        self.decks() as usize
    }

    fn moves(&self) -> usize {
        self.items * (self.items - 1) / 2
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

    fn operator(&self) -> Result<Operator> {
        let (log_weights, n) = (self.log_weights(), self.items);
        let step = Transitions::from_moves(self.len(), |from, moves| {
            self.with_deck(from, |deck| {
                for (i, j) in (0..n).flat_map(|i| (0..i).map(move |j| (i, j))) {
                    deck.swap(i, j);
                    let to = rank(deck);
                    deck.swap(i, j);
                    let chance = self.rule.between(log_weights[from], log_weights[to as usize]);
                    moves.push((to, 2.0 * chance / (n * n) as f64));
                }
            });
        })?;
        Ok(Operator::reversible(log_weights, step))
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        point_mass(self.len(), rank(Self::deck_of(start)) as usize)
    }

    fn start_at(&self, index: usize) -> Option<Start> {
        Some(self.with_deck(index, |deck| self.start_of(deck)))
    }
}
