//! The key `ladder`, and what every ladder has whatever its spins are: its β, its limits and its swaps.

use std::sync::Arc;

use super::check_size;
use super::layout::{MAX_NETWORK_BONDS, MAX_NETWORK_SITES, SiteLayout};
use crate::error::{Error, Result};
use crate::exact::{Operator, Transitions};
use crate::io::Array;
use crate::kernel::Reading;
use crate::model::family::{Range, Start, Statistic};
use crate::model::rule::Rule;
use crate::model::target::StateList;
use crate::spaces::spins::sweep::{Order, SCANS};
use crate::spaces::spins::tempering::readings::Numbering;
use crate::spaces::spins::tempering::swaps::{self, Swap};
use crate::spec::Value;
use crate::spec::settings::Settings;

/// The most replicas. Each has a watched statistic.
const MAX_REPLICAS: usize = 128;
/// The most that rounding the energies may change the logarithm of a swap's chance, as a standard deviation.
const SWAP_TOLERANCE: f64 = 1e-3;

pub const ADVICE: &str = "a ladder is certified by meeting a stationary partner at every beta at once, which takes long unless it is small or warm";

pub struct Rungs {
    /// Each replica's β, with the model's own first.
    pub betas: Vec<f64>,
    /// The pairs of replicas that a step proposes to swap, in turn.
    pub round: Vec<[usize; 2]>,
}

/// The key `scan`, where `None` is the random scan.
pub fn read_scan(settings: &mut Settings) -> Result<Option<Order>> {
    let mut scans = SCANS;
    if settings.has("ladder") {
        // Replicas are swept, so the default is the one sweep that every system has.
        scans.reverse();
    }
    settings.choice("scan", &scans)
}

/// Refuses the random scan.
pub fn sweep_order(scan: Option<Order>) -> Result<Order> {
    let problem = "a ladder's replicas are swept; use sequential (its default) or checkerboard";
    scan.ok_or_else(|| Error::input("scan", problem))
}

/// A state for each replica, as the `start` key would give it. `numbers` has each one's free sites.
pub fn name_each_state(layout: &SiteLayout, numbers: Vec<i8>) -> Value {
    // A list as long as a region's picture would be read as one replica, so each is given a picture.
    let is_ambiguous = layout.array_sizes().contains(&numbers.len());
    let numbers = if is_ambiguous { layout.draw_with(numbers, |_| 0) } else { numbers };
    numbers.into_iter().map(f64::from).collect()
}

fn read_betas(settings: &mut Settings, own: f64) -> Result<Vec<f64>> {
    let refuse = |problem: String| Err(Error::input("ladder", problem));
    let mut betas = settings.vector("ladder")?.unwrap_or_default();
    // So a whole ladder may be written out, with the model's own β among the rest.
    betas.retain(|&beta| beta != own);
    betas.insert(0, own);
    betas.iter().try_for_each(|&beta| check_size("ladder", beta))?;
    if !(2..=MAX_REPLICAS).contains(&betas.len()) {
        let (others, most) = (betas.len() - 1, MAX_REPLICAS - 1);
        return refuse(format!("it has {others} values besides beta; 1 to {most} would do"));
    }
    if let Some(twice) = (1..betas.len()).find(|&at| betas[..at].contains(&betas[at])) {
        return refuse(format!("{} is there twice", betas[twice]));
    }
    if betas.iter().any(|&beta| beta > 0.0) && betas.iter().any(|&beta| beta < 0.0) {
        return refuse("its values and beta must not differ in sign".into());
    }
    Ok(betas)
}

impl Rungs {
    /// `own` is the model's β.
    pub fn read(settings: &mut Settings, own: f64) -> Result<Self> {
        let betas = read_betas(settings, own)?;
        Ok(Self { round: swaps::round(&betas), betas })
    }

    /// The β farthest from 0.
    pub fn coldest(&self) -> f64 {
        self.betas.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0)
    }

    /// Refuses replicas of so many sites and bonds if they are too large together.
    pub fn check_size(&self, sites: u32, bonds: impl FnOnce() -> usize) -> Result<()> {
        let replicas = self.betas.len();
        if u64::from(sites) * replicas as u64 > MAX_NETWORK_SITES.into()
            || bonds() * replicas > MAX_NETWORK_BONDS
        {
            let problem = format!(
                "its {replicas} replicas may have {MAX_NETWORK_SITES} sites and {MAX_NETWORK_BONDS} bonds in all, and each has {sites} sites"
            );
            return Err(Error::input("ladder", problem));
        }
        Ok(())
    }

    /// `rounding` is the standard deviation of the error in a difference of two energies.
    pub fn check_rounding(&self, rounding: f64) -> Result<()> {
        let widest = self.round.iter().map(|&pair| self.gap(pair)).fold(0.0, f64::max);
        if widest * rounding > SWAP_TOLERANCE {
            let problem = format!(
                "this system's energy is rounded too coarsely for swaps across a gap of {widest} in beta; add values between"
            );
            return Err(Error::input("ladder", problem));
        }
        Ok(())
    }

    fn gap(&self, [lower, higher]: [usize; 2]) -> f64 {
        self.betas[higher] - self.betas[lower]
    }

    /// The round's swaps, for energies that are counted in this `unit`.
    pub fn swaps(&self, unit: f64) -> Vec<Swap> {
        self.round.iter().map(|&pair| Swap::new(pair, self.gap(pair) * unit)).collect()
    }

    /// The sites of all replicas as a step visits them, if a sweep of one has this order.
    pub fn in_order(&self, sweep: &[u32]) -> Vec<u32> {
        let firsts = (0..self.betas.len()).map(|replica| (replica * sweep.len()) as u32);
        firsts.flat_map(|first| sweep.iter().map(move |site| first + site)).collect()
    }

    /// A step on the listed states: an `update` of each site in turn, and then the round. `swapped`
    /// takes a state and the first sites of two replicas.
    pub fn operator(
        &self,
        log_weights: Vec<f64>,
        sweep: &[u32],
        update: impl Fn(u32) -> Result<Transitions>,
        swapped: impl Fn(usize, [usize; 2]) -> usize + Sync,
    ) -> Result<Operator> {
        let swap = |pair: &[usize; 2]| {
            Transitions::from_moves(log_weights.len(), |state, moves| {
                let next = swapped(state, pair.map(|replica| replica * sweep.len()));
                let chance = Rule::METROPOLIS.between(log_weights[state], log_weights[next]);
                moves.push((next as u32, chance));
            })
        };
        let updates = self.in_order(sweep).into_iter().map(update);
        let stages = updates.chain(self.round.iter().map(swap)).collect::<Result<_>>()?;
        Ok(Operator::composed(log_weights, stages))
    }

    /// The energy of each replica but the first, which one system reads as `energy` in this `unit`.
    pub fn energies(&self, readings: Numbering, energy: Reading, unit: f64) -> Vec<Statistic> {
        let statistic = |(replica, beta)| {
            let name = format!("energy at beta = {beta}");
            let reading = readings.of_replica(replica, energy);
            Statistic::new(name, reading, Range::Integer).scaled(0.0, unit)
        };
        self.betas.iter().enumerate().skip(1).map(statistic).collect()
    }

    /// The start's number at each site of each replica, if it is an array with a state for each.
    pub fn read_each_state(
        &self,
        settings: &mut Settings,
        layout: &SiteLayout,
    ) -> Option<Vec<f64>> {
        let sizes = layout.array_sizes().map(|size| size * self.betas.len());
        let array = settings.array_sized("start", &sizes).ok()??;
        let entries = sizes.contains(&array.values.len()).then_some(array.values.len())?;
        let mut numbers = Vec::new();
        for values in array.values.chunks(entries / self.betas.len()) {
            let state = Array { shape: vec![values.len()], values: values.to_vec() };
            numbers.extend(layout.at_sites("start", state).ok()?);
        }
        Some(numbers)
    }
}

/// A ladder's states. They are those of its replicas as one `whole` system, but have the ladder's names.
pub struct LadderStates<F> {
    pub whole: Arc<dyn StateList>,
    pub start_at: F,
}

impl<F: Fn(usize) -> Start + Send + Sync> StateList for LadderStates<F> {
    fn len(&self) -> usize {
        self.whole.len()
    }

    fn log_weights(&self) -> Vec<f64> {
        self.whole.log_weights()
    }

    fn state(&self, index: usize, words: &mut [u32]) {
        self.whole.state(index, words);
    }

    fn initial(&self, start: &Start) -> Vec<f64> {
        self.whole.initial(start)
    }

    fn start_at(&self, index: usize) -> Start {
        (self.start_at)(index)
    }
}
