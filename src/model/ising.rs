//! `ising`: spins ±1 on a box, with π(x) ∝ exp(β (Σ_bonds x_i x_j + h Σ_i x_i)).

use std::sync::Arc;

use super::family::{
    Cap, Family, Lowered, Range, Sampler, Space, Start, Statistic, Theory, Values, asked_first,
    listable, point_mass,
};
use super::rule::Rule;
use super::settings::{Settings, named, refuse_unknown_start, whole};
use super::weights::tabulate;
use super::{Definition, Key, Model, Value};
use crate::backend::{Origin, Sandwich};
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::kernel::lattice::{Boundary, Lattice};
use crate::kernel::spins::{self, Spins, bit, situation};
use crate::kernel::sweep::{Order, SweepKernel};
use crate::kernel::{CERTAIN, Kernel, Pairing, ising, threshold};
use crate::warning::{Warning, WarningCode};

pub const DEFINITION: Definition =
    Definition { name: "ising", about: "spins on a lattice", key_sets: &[KEYS], build };

const KEYS: &[Key] = &[
    Key::other("size", "The lattice's sides: 256, 64x64 or 16x16x16"),
    Key::number("beta", "The inverse temperature"),
    Key::number("h", "The field, which beta multiplies too (default 0)"),
    Key::other("boundary", "periodic (default), free, or a frame of fixed spins: plus, minus"),
    Key::other(
        "scan",
        "A step is one update of a random site (default), or a sweep: checkerboard, sequential",
    ),
];

const MAX_SITES: i64 = 1 << 24;

const BOUNDARIES: [(&str, Boundary); 4] = [
    ("periodic", Boundary::Periodic),
    ("free", Boundary::Free),
    ("plus", Boundary::Plus),
    ("minus", Boundary::Minus),
];
const SCANS: [(&str, Option<Order>); 3] = [
    ("random", None),
    ("checkerboard", Some(Order::Checkerboard)),
    ("sequential", Some(Order::Sequential)),
];
const STATISTICS: [(&str, u32); 3] = [
    ("magnetization", spins::UPS),
    ("abs-magnetization", spins::ABS_MAGNETIZATION),
    ("energy", spins::ENERGY),
];

struct Ising {
    /// The sides as given. The lattice leaves out those that make no bond.
    size: Vec<usize>,
    lattice: Lattice,
    beta: f64,
    h: f64,
    /// `None` for the random scan.
    order: Option<Order>,
    rule: Rule,
    /// The readings that the user asked for.
    asked: Vec<u32>,
}

fn build(settings: &mut Settings) -> Result<Model> {
    let size = read_size(settings)?;
    let boundary = settings.choice("boundary", &BOUNDARIES)?;
    let framed = matches!(boundary, Boundary::Plus | Boundary::Minus);
    let kept: Vec<_> = size.iter().filter(|&&side| side > 1 || framed).collect();
    let sides = std::array::from_fn(|axis| kept.get(axis).map_or(1, |&&side| side as u32));
    let lattice = Lattice { dim: kept.len().max(1), sides, boundary };
    let order = settings.choice("scan", &SCANS)?;
    if order == Some(Order::Checkerboard) && !lattice.is_two_colourable() {
        let problem = "a periodic lattice with an odd side has no checkerboard; use even sides, another boundary, or `sequential`";
        return Err(Error::input("scan", problem));
    }
    let (beta, h) = (settings.required("beta", 0.3)?, settings.settle("h", 0.0));
    if let Some((key, value)) =
        [("beta", beta), ("h", h)].into_iter().find(|(_, value)| value.abs() > 1e12)
    {
        return Err(Error::input(key, format!("{value:e} is beyond the limit of ±1e12")));
    }
    let asked = settings.choices("statistic", &STATISTICS)?;
    let ising = Ising { size, lattice, beta, h, order, rule: Rule::read(settings)?, asked };
    Model::assemble(settings, ising, Ising::read_start)
}

fn read_size(settings: &mut Settings) -> Result<Vec<usize>> {
    let value = settings.value("size").ok_or_else(|| settings.missing("size", "[64, 64]"))?;
    let crossed = value.as_text().map(|text| text.split(['x', 'X', '×']).collect::<Value>());
    let sides = crossed.map(|sides| settings.to_numbers("size", &sides)).filter(Result::is_ok);
    let sides = sides.unwrap_or_else(|| settings.to_numbers("size", value))?;
    if !(1..=3).contains(&sides.len()) {
        return Err(Error::input(
            "size",
            format!("`{value}` has {} sides; 1, 2 or 3 would do", sides.len()),
        ));
    }
    let size = sides
        .iter()
        .map(|&side| Ok(whole("size", side, 1..=MAX_SITES)? as usize))
        .collect::<Result<Vec<_>>>()?;
    let sites: f64 = sides.iter().product();
    if sites > MAX_SITES as f64 {
        return Err(Error::input(
            "size",
            format!("`{value}` has {sites} sites, and the limit is {MAX_SITES}"),
        ));
    }
    settings.fill("size", size.clone());
    Ok(size)
}

impl Ising {
    fn sites(&self) -> u32 {
        self.lattice.sites()
    }

    /// The state that is + where `is_plus` holds.
    fn state_where(&self, is_plus: impl Fn(u32) -> bool) -> Arc<[u32]> {
        let word = |first: u32| {
            (first..self.sites().min(first + 32))
                .fold(0, |word, site| word | u32::from(is_plus(site)) << (site % 32))
        };
        (0..self.sites()).step_by(32).map(word).collect()
    }

    fn uniform(&self, plus: bool) -> Start {
        Start::at(if plus { "plus" } else { "minus" }, self.state_where(|_| plus))
    }

    fn is_even(&self, site: u32) -> bool {
        self.lattice.coordinates(site).iter().sum::<u32>() % 2 == 0
    }

    fn staggered(&self) -> Start {
        Start::at("staggered", self.state_where(|site| self.is_even(site)))
    }

    fn random(&self) -> Start {
        let all = self.state_where(|_| true);
        let origin = Origin::drawn(move |stream, state| {
            state.iter_mut().zip(&*all).for_each(|(word, all)| *word = stream.word() & all)
        });
        Start { value: "random".into(), origin }
    }

    fn read_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        const NAMES: [(&str, fn(&Ising) -> Start); 4] = [
            ("plus", |ising| ising.uniform(true)),
            ("minus", |ising| ising.uniform(false)),
            ("random", Ising::random),
            ("staggered", Ising::staggered),
        ];
        if let Some((_, start)) = named(value, &NAMES) {
            return Ok(start(self));
        }
        refuse_unknown_start(settings, value, &NAMES.map(|name| name.0), "an array of spins")?;
        let array =
            settings.array("start")?.ok_or_else(|| settings.missing("start", "\"plus\""))?;
        let long =
            |shape: &[usize]| shape.iter().copied().filter(|&side| side > 1).collect::<Vec<_>>();
        let (found, wanted) = (long(&array.shape), long(&self.state_shape()));
        let flattened = found.last() == wanted.last() && found.len() < wanted.len();
        if array.values.len() != self.sites() as usize
            || (found.len() > 1 && found != wanted && !flattened)
        {
            let problem = format!(
                "it has the shape {:?}, and the lattice {:?} (last side first)",
                array.shape,
                self.state_shape()
            );
            return Err(Error::input("start", problem));
        }
        if let Some(other) = array.values.iter().find(|spin| spin.abs() != 1.0) {
            return Err(Error::input("start", format!("it holds {other}, but a spin is 1 or -1")));
        }
        Ok(Start::at(
            settings.filled["start"].clone(),
            self.state_where(|site| array.values[site as usize] > 0.0),
        ))
    }

    fn spins(&self, rule: &Rule, pattern: Option<Vec<u32>>) -> Spins {
        let neighbours = 2 * self.lattice.dim as u32;
        let mut thresholds = [0; 32];
        for around in 0..=2 * neighbours {
            let rise = 2.0 * self.beta * (f64::from(around) - f64::from(neighbours) + self.h);
            thresholds[situation(0, around)] = threshold(rule.chance(rise));
            thresholds[situation(2, around)] = CERTAIN - threshold(rule.chance(-rise));
        }
        Spins { lattice: self.lattice.clone(), thresholds, field: self.h as f32, pattern }
    }

    /// Whether the chance of + never falls as the site's own spin or a neighbour rises.
    fn is_monotone(&self) -> bool {
        let (thresholds, most) =
            (self.spins(&self.rule, None).thresholds, 4 * self.lattice.dim as u32);
        let at = |own, around| thresholds[situation(own, around)];
        (0..=most).all(|around| at(0, around) <= at(2, around))
            && (0..most)
                .all(|around| [0, 2].into_iter().all(|own| at(own, around) <= at(own, around + 1)))
    }

    fn sandwich(&self, kernel: Arc<dyn Kernel>) -> Sandwich {
        Sandwich { kernel, top: self.state_where(|_| true), bottom: self.state_where(|_| false) }
    }

    /// Which way the field and the frame push the magnetization: 1, −1, or 0 if π is symmetric.
    /// `None` if they push against each other, or it is not known.
    fn push(&self) -> Option<f64> {
        let (field, frame) =
            (self.beta * self.h, self.beta * (f64::from(self.lattice.outside()) - 1.0));
        let sign = if field + frame == 0.0 { 0.0 } else { (field + frame).signum() };
        (frame == 0.0 || (self.beta > 0.0 && field * frame >= 0.0)).then_some(sign)
    }

    fn obstacle(&self) -> Option<Warning> {
        let always_flips = self.rule.chance(0.0) == 1.0;
        let is_ring = self.lattice.dim == 1 && self.lattice.wraps(0) && self.h == 0.0;
        let (code, cause) = match self.order {
            None if self.beta == 0.0 => (
                WarningCode::Periodic,
                "at beta = 0 every step flips a spin, so the chain has period 2",
            ),
            Some(_) if self.beta == 0.0 => {
                (WarningCode::Reducible, "at beta = 0 every sweep only flips all the spins")
            }
            Some(Order::Checkerboard) if is_ring => (
                WarningCode::Reducible,
                "a Metropolis sweep of a ring conserves the number of broken even bonds less broken odd bonds",
            ),
            _ => return None,
        };
        always_flips
            .then(|| Warning::new(code, format!("{cause}; `lazy` or rule = \"barker\" cures that")))
    }

    /// The sum of a site's neighbours' spins, and of those alone that are in the frame.
    fn around(&self, state: u32, site: u32) -> (f64, f64) {
        let (at, frame) = (self.lattice.coordinates(site), f64::from(self.lattice.outside()) - 1.0);
        let neighbours =
            (0..self.lattice.dim).flat_map(|axis| self.lattice.neighbours(site, axis, at[axis]));
        neighbours.fold((0.0, 0.0), |(all, fixed), other| {
            if other == self.sites() {
                (all + frame, fixed + frame)
            } else {
                (all + spin(state, other), fixed)
            }
        })
    }

    fn flip_chance(&self, state: u32, site: u32) -> f64 {
        self.rule
            .chance(-2.0 * self.beta * spin(state, site) * (self.around(state, site).0 + self.h))
    }
}

fn spin(state: u32, site: u32) -> f64 {
    f64::from(state >> site & 1) * 2.0 - 1.0
}

impl Family for Ising {
    fn extremes(&self) -> Vec<Start> {
        let mut starts = match self.push() {
            Some(push) if self.beta >= 0.0 => vec![self.uniform(push <= 0.0)],
            _ => vec![self.uniform(self.h <= 0.0), self.uniform(self.h > 0.0)],
        };
        if self.beta < 0.0 {
            starts.insert(0, self.staggered());
        }
        starts
    }

    fn lower(&self, start: &Start) -> Result<Lowered> {
        let is_mixed =
            |state: &&[u32]| (1..self.sites()).any(|site| bit(state, site) != bit(state, 0));
        let staggered =
            || self.staggered().state().filter(|_| self.beta < 0.0).map(<[u32]>::to_vec);
        let pattern = start.state().filter(is_mixed).map(<[u32]>::to_vec).or_else(staggered);
        let (spins, sites) = (self.spins(&self.rule, pattern), f64::from(self.sites()));

        let mut statistics: Vec<_> = (asked_first(&self.asked, &[spins::UPS, spins::ENERGY])
            .into_iter())
        .map(|reading| match reading {
            spins::UPS => {
                Statistic::new("magnetization", reading, Range::Integer).scaled(-sites, 2.0)
            }
            spins::ENERGY => Statistic::new(
                "energy",
                reading,
                if spins.field == 0.0 { Range::Integer } else { Range::Real },
            ),
            _ => Statistic::new("abs-magnetization", reading, Range::Integer),
        })
        .collect();
        statistics.push(Statistic::new("sign", spins::SIGN, Range::Cells(3)));
        if spins.pattern.is_some() {
            statistics.push(
                Statistic::new("overlap", spins::OFF_PATTERN, Range::Integer).scaled(sites, -2.0),
            );
        }
        if self.order.is_none() {
            statistics.push(Statistic::new("parity", spins::PARITY, Range::Cells(2)));
        } else if self.lattice.dim == 1 {
            statistics.push(Statistic::new("bond imbalance", spins::IMBALANCE, Range::Integer));
        }
        if self.sites() <= spins::NUMBERED_SITES {
            statistics.push(Statistic::new(
                "state",
                spins::STATE,
                Range::Sufficient(1 << self.sites()),
            ));
        }
        let kernel = match self.order {
            Some(order) => Arc::new(SweepKernel::new(spins, order)),
            None => ising::kernel(spins),
        };
        Ok(Lowered { kernel, statistics })
    }

    fn theory(self: Arc<Self>, _: &Start, lowered: &Lowered) -> Result<Theory> {
        let order =
            if self.lattice.is_two_colourable() { Order::Checkerboard } else { Order::Sequential };
        let heat_bath =
            || self.sandwich(Arc::new(SweepKernel::new(self.spins(&Rule::HEAT_BATH, None), order)));
        // Flipping every spin maps the side that π disfavours into the other, with no loss of weight.
        let sides = [(0, 1.0), (2, -1.0)]
            .into_iter()
            .filter(|side| self.push().is_some_and(|push| push * side.1 >= 0.0));
        let monotone = self.is_monotone();
        Ok(Theory {
            sampler: (self.beta >= 0.0).then(|| Sampler::Sandwich(heat_bath())),
            sandwich: monotone.then(|| self.sandwich(lowered.kernel.clone())),
            pairings: vec![if monotone || self.order.is_some() { Pairing::Shared } else { Pairing::Tailored }],
            caps: sides.map(|(cell, _)| Cap { reading: spins::SIGN, cell, mass: 0.5 }).collect(),
            obstacle: self.obstacle(),
            advice: (!monotone && self.beta >= 0.0)
                .then_some("the same chain with `lazy` or with rule = \"barker\" is monotone, and can be certified"),
            dispersed: (self.beta < 0.0).then(|| self.staggered()).into_iter().chain([self.uniform(true), self.uniform(false), self.random()]).collect(),
            ..Theory::default()
        })
    }

    fn space(self: Arc<Self>, _: &Start, _: f64) -> Result<Arc<dyn Space>> {
        listable(libm::exp2(self.sites().into()))?;
        Ok(self)
    }

    fn state_shape(&self) -> Vec<usize> {
        self.size.iter().rev().copied().collect()
    }

    fn decode(&self, states: &[u32]) -> Values {
        Values::Spins(unpack_bits(states, self.sites() as usize, [-1, 1]))
    }

    fn steps_per_sweep(&self) -> Option<u64> {
        Some(if self.order.is_some() { 1 } else { self.sites().into() })
    }
}

/// A byte for each of the `sites` bits of each state.
pub fn unpack_bits(states: &[u32], sites: usize, bytes: [i8; 2]) -> Vec<i8> {
    let table: [[i8; 8]; 256] =
        std::array::from_fn(|eight| std::array::from_fn(|place| bytes[eight >> place & 1]));
    let words = sites.div_ceil(32);
    let mut unpacked = Vec::with_capacity(states.len() / words * sites + 32);
    for (index, state) in states.chunks_exact(words).enumerate() {
        for word in state {
            unpacked.extend_from_slice(
                word.to_le_bytes().map(|eight| table[usize::from(eight)]).as_flattened(),
            );
        }
        unpacked.truncate((index + 1) * sites);
    }
    unpacked
}

impl Space for Ising {
    fn len(&self) -> usize {
        1 << self.sites()
    }

    fn moves(&self) -> usize {
        self.sites() as usize * if self.order.is_some() { 2 } else { 1 }
    }

    fn log_weights(&self) -> Vec<f64> {
        tabulate(self.len(), |state| {
            // A bond between two sites is met from both ends, and one to the frame from one.
            let term = |site| {
                let (all, fixed) = self.around(state as u32, site);
                spin(state as u32, site) * ((all + fixed) / 2.0 + self.h)
            };
            self.beta * (0..self.sites()).map(term).sum::<f64>()
        })
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        words[0] = index as u32;
    }

    fn operator(&self) -> Result<Operator> {
        let update_one_of = |sites: &[u32]| {
            Transitions::from_moves(self.len(), |state, moves| {
                let flip = |&site: &u32| {
                    (
                        state as u32 ^ 1 << site,
                        self.flip_chance(state as u32, site) / sites.len() as f64,
                    )
                };
                moves.extend(sites.iter().map(flip));
            })
        };
        let mut sites: Vec<_> = (0..self.sites()).collect();
        match self.order {
            None => return Ok(Operator::reversible(self.log_weights(), update_one_of(&sites)?)),
            Some(Order::Checkerboard) => sites.sort_by_key(|&site| !self.is_even(site)),
            Some(Order::Sequential) => {}
        }
        Ok(Operator::composed(
            self.log_weights(),
            sites.chunks(1).map(update_one_of).collect::<Result<_>>()?,
        ))
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        start.state().map_or_else(
            || vec![1.0 / self.len() as f64; self.len()],
            |state| point_mass(self.len(), state[0] as usize),
        )
    }

    fn start_at(&self, index: usize) -> Option<Start> {
        let named = [self.uniform(true), self.uniform(false), self.staggered()];
        let spins = (0..self.sites()).map(|site| spin(index as u32, site));
        let start = named.into_iter().find(|start| start.state() == Some(&[index as u32]));
        Some(start.unwrap_or_else(|| Start::at(spins.collect::<Value>(), [index as u32])))
    }
}
