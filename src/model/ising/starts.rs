//! Where the chains may begin.

use std::sync::Arc;

use super::Ising;
use super::layout::DISORDER;
use crate::backend::Origin;
use crate::error::{Error, Result};
use crate::kernel::random::{Key, Stream};
use crate::kernel::spins::bit;
use crate::model::Value;
use crate::model::family::Start;
use crate::model::settings::{Settings, named, refuse_unknown_start};

/// Fixed random states among a glass's dispersed starts, besides their mirror images.
const SCRAMBLED: u64 = 2;

type Named = (&'static str, fn(&Ising) -> Start);

pub const NAMES: [Named; 5] = [
    ("plus", |ising| ising.uniform(true)),
    ("minus", |ising| ising.uniform(false)),
    ("random", Ising::random),
    ("staggered", Ising::staggered),
    ("ordered", Ising::ordered),
];

impl Ising {
    /// The state that is + where `is_plus` holds.
    pub(super) fn state_where(&self, is_plus: impl Fn(usize) -> bool) -> Arc<[u32]> {
        let sites = self.sites() as usize;
        let word = |first: usize| {
            (first..sites.min(first + 32))
                .fold(0, |word, site| word | u32::from(is_plus(site)) << (site % 32))
        };
        (0..sites).step_by(32).map(word).collect()
    }

    fn uniform(&self, plus: bool) -> Start {
        Start::at(if plus { "plus" } else { "minus" }, self.state_where(|_| plus))
    }

    fn staggered(&self) -> Start {
        let colours = self.colours();
        Start::at("staggered", self.state_where(|site| colours[site]))
    }

    /// A state that satisfies many bonds: all of them, unless they are frustrated.
    pub(super) fn ordered(&self) -> Start {
        match self.layout.plain() {
            _ if self.is_ferromagnet() => self.uniform(true),
            Some(_) => self.staggered(),
            None => Start::at("ordered", self.annealed()),
        }
    }

    fn random(&self) -> Start {
        let all = self.state_where(|_| true);
        let origin = Origin::drawn(move |stream, state| {
            state.iter_mut().zip(&*all).for_each(|(word, all)| *word = stream.word() & all)
        });
        Start { value: "random".into(), origin }
    }

    /// One random state for all chains. Unlike `random`, it breaks the symmetry of flipping all spins.
    fn scrambled(&self, index: u64) -> Start {
        let mut stream = Stream::new(Key { seed: 0, purpose: DISORDER + 1 }, index);
        let state: Vec<_> =
            self.state_where(|_| true).iter().map(|all| stream.word() & all).collect();
        Start::at(format!("scrambled {index}"), state)
    }

    pub(super) fn slow_starts(&self) -> Vec<Start> {
        let is_ferromagnet = self.is_ferromagnet();
        let mut starts = match self.push() {
            Some(push) if is_ferromagnet => vec![self.uniform(push <= 0.0)],
            _ => vec![self.uniform(self.h <= 0.0), self.uniform(self.h > 0.0)],
        };
        if !is_ferromagnet {
            starts.insert(0, self.ordered());
        }
        starts
    }

    /// The same state with every spin flipped.
    fn mirrored(&self, start: &Start) -> Option<Start> {
        let state = start.state()?;
        let flipped = self.state_where(|site| bit(state, site as u32) == 0);
        Some(Start::at(format!("{}, flipped", start.value), flipped))
    }

    pub(super) fn dispersed(&self, own: &Start) -> Vec<Start> {
        if self.is_ferromagnet() || self.layout.plain().is_some() {
            return vec![self.ordered(), self.uniform(true), self.uniform(false), self.random()];
        }
        // In mirrored pairs the starts favour neither sign, and so their pooled chains are nearer to π.
        let scrambled = (0..SCRAMBLED).map(|index| self.scrambled(index));
        let starts = [own.clone(), self.ordered(), self.uniform(true)].into_iter().chain(scrambled);
        starts.flat_map(|start| [self.mirrored(&start), Some(start)]).flatten().collect()
    }

    pub(super) fn read_start(&self, settings: &mut Settings, value: &Value) -> Result<Start> {
        if let Some((_, start)) = named(value, &NAMES) {
            return Ok(start(self));
        }
        refuse_unknown_start(settings, value, &NAMES.map(|name| name.0), "an array of spins")?;
        let array =
            settings.array("start")?.ok_or_else(|| settings.missing("start", "\"plus\""))?;
        let spins = self.layout.at_sites("start", array)?;
        if let Some(other) = spins.iter().find(|spin| spin.abs() != 1.0) {
            return Err(Error::input("start", format!("it holds {other}, but a spin is 1 or -1")));
        }
        Ok(Start::at(settings.filled["start"].clone(), self.state_where(|site| spins[site] > 0.0)))
    }
}
