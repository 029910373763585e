//! A system's update rule as integer thresholds.
//!
//! Sites list the thresholds for every pull that their neighbours can exert, and sites that are alike
//! share a list. Where that is too many, the pulls are summed in fixed point and one list is interpolated.

use std::collections::HashMap;

use super::system::{Bond, System};
use crate::error::{Error, Result};
use crate::kernel::{CERTAIN, threshold};
use crate::model::rule::Rule;
use crate::spaces::spins::network::rule::{Link, Network};

/// The most pairs of thresholds in all the lists.
const MAX_KEYS: f64 = (1 << 22) as f64;
/// An interpolated list has 2^`STEP_BITS` entries to each unit of the log-ratio, out to ±`REACH`,
/// beyond which a chance changes by less than 2^-31.
const STEP_BITS: u32 = 10;
const REACH: f64 = 24.0;
/// The most β Σ|J| at a site whose pulls are summed in fixed point, which leaves 18 bits of fraction.
const MAX_STRENGTH: f64 = 1000.0;
/// The most that interpolation may miss a chance by.
const TOLERANCE: f64 = 1e-6;

/// The thresholds below which a site that is − or + becomes +, if that raises log π by `rise`.
pub fn plus_thresholds(rule: &Rule, rise: f64) -> [u32; 2] {
    [threshold(rule.chance(rise)), CERTAIN - threshold(rule.chance(-rise))]
}

pub struct Tabulator<'a> {
    pub system: &'a System,
    pub beta: f64,
    pub h: f64,
    pub rule: &'a Rule,
}

/// A key has a digit for each size of weight, which counts the neighbours that favour + by so much.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Digit {
    /// The bits of an `f64`.
    weight: u64,
    values: u64,
}

/// What a site's list depends on: the bits of its field, and its digits.
type Kind = (u64, Vec<Digit>);

/// A site's digits and each bond's stride, unless there would be too many keys.
fn digits(bonds: &[Bond]) -> Option<(Vec<Digit>, Vec<u64>)> {
    let sizes = || bonds.iter().map(|bond| bond.weight.abs());
    let mut sorted: Vec<_> = sizes().map(f64::to_bits).collect();
    sorted.sort_unstable();
    let digit = |alike: &[u64]| Digit { weight: alike[0], values: alike.len() as u64 + 1 };
    let digits: Vec<_> = sorted.chunk_by(u64::eq).map(digit).collect();
    let keys: f64 = digits.iter().map(|digit| digit.values as f64).product();
    let sums = 1.0 + sizes().sum::<f64>();
    if sums < keys.min(MAX_KEYS) && sizes().all(|size| size.fract() == 0.0) {
        let digit = Digit { weight: 1f64.to_bits(), values: sums as u64 };
        return Some((vec![digit], sizes().map(|size| size as u64).collect()));
    }
    let stride = |size: f64| {
        let lesser = digits.iter().take_while(|digit| digit.weight < size.to_bits());
        lesser.map(|digit| digit.values).product()
    };
    let strides = (keys <= MAX_KEYS).then(|| sizes().map(stride).collect())?;
    Some((digits, strides))
}

fn key_count(digits: &[Digit]) -> usize {
    digits.iter().map(|digit| digit.values as usize).product()
}

impl Tabulator<'_> {
    /// The network, and whether its thresholds never fall as a neighbour comes to favour +.
    pub fn network(&self) -> Result<(Network, bool)> {
        let (mut network, rises) = self.listed().map_or_else(|| self.interpolated(), Ok)?;
        // The heat bath's two thresholds may differ by rounding, and it is cheaper if they do not.
        let pairs = network.thresholds.as_chunks_mut::<2>().0;
        network.heeds_own = pairs.iter().any(|[minus, plus]| minus.abs_diff(*plus) > 1);
        if !network.heeds_own {
            pairs.iter_mut().for_each(|[minus, plus]| *plus = *minus);
        }
        Ok((network, rises))
    }

    fn field(&self, site: u32) -> f64 {
        self.system.field[site as usize] + self.h
    }

    fn listed(&self) -> Option<(Network, bool)> {
        let (mut network, mut firsts, mut keys) =
            (Network::default(), HashMap::<Kind, _>::new(), 0);
        for site in 0..self.system.sites() {
            let bonds = self.system.bonds(site);
            let (digits, strides) = digits(bonds)?;
            let length = key_count(&digits);
            let first = *firsts.entry((self.field(site).to_bits(), digits)).or_insert_with(|| {
                keys += length;
                keys - length
            });
            if keys as f64 > MAX_KEYS {
                return None;
            }
            let link = |(bond, stride): (&Bond, u64)| {
                let sign = if self.beta * bond.weight < 0.0 { -1 } else { 1 };
                Link { site: bond.site, stride: sign * stride as i32 }
            };
            let links: Vec<_> = bonds.iter().zip(strides).map(link).collect();
            let lowered: i32 = links.iter().map(|link| link.stride.min(0)).sum();
            network.push(first as i32 - lowered, &links);
        }
        let (mut pairs, mut rises) = (vec![[0; 2]; keys], true);
        for ((field, digits), first) in firsts {
            let list = &mut pairs[first..first + key_count(&digits)];
            rises &= self.fill(list, f64::from_bits(field), &digits);
        }
        network.thresholds = pairs.into_flattened();
        Some((network, rises))
    }

    /// Writes one list, and says whether it rises with every digit.
    fn fill(&self, list: &mut [[u32; 2]], field: f64, digits: &[Digit]) -> bool {
        let mut rises = true;
        for key in 0..list.len() {
            let (mut stride, mut pull, mut floor) = (1, 0.0, [0; 2]);
            for digit in digits {
                let value = key / stride % digit.values as usize;
                pull +=
                    f64::from_bits(digit.weight) * ((2 * value + 1) as f64 - digit.values as f64);
                if value > 0 {
                    floor = [0, 1].map(|own| floor[own].max(list[key - stride][own]));
                }
                stride *= digit.values as usize;
            }
            list[key] =
                plus_thresholds(self.rule, 2.0 * (self.beta * field + self.beta.abs() * pull));
            rises &= is_rising(floor, list[key]);
        }
        rises
    }

    fn interpolated(&self) -> Result<(Network, bool)> {
        let sites = 0..self.system.sites();
        let strength = sites.clone().map(|site| self.system.strength(site)).fold(0.0, f64::max)
            * self.beta.abs();
        if strength > MAX_STRENGTH {
            let problem = format!(
                "beta times the sum of a site's |weights| is {strength:.3e}; with so many different weights the limit is {MAX_STRENGTH}"
            );
            return Err(Error::input("beta", problem));
        }
        // A field beyond this settles the spin whatever its neighbours do.
        let decisive = 2.0 * strength + REACH;
        let bits = 30 - ((2.0 * decisive).ceil() as u32).next_power_of_two().ilog2();
        let fixed = |rise: f64| (rise * f64::from(1 << bits)).round() as i32;
        let mut network = Network { fraction_bits: bits - STEP_BITS, ..Network::default() };
        for site in sites {
            let link = |bond: &Bond| Link {
                site: bond.site,
                stride: 2 * fixed(2.0 * self.beta * bond.weight),
            };
            let links: Vec<_> = self.system.bonds(site).iter().map(link).collect();
            let field = (2.0 * self.beta * self.field(site)).clamp(-decisive, decisive);
            let all_minus: i32 = links.iter().map(|link| -link.stride / 2).sum();
            network.push(fixed(REACH + field) + all_minus, &links);
        }

        let step = 1.0 / f64::from(1 << STEP_BITS);
        let rises =
            || (0..(2.0 * REACH / step) as u32 + 2).map(|key| f64::from(key) * step - REACH);
        let chance = |rise| self.rule.chance(rise);
        let bend = |rise| (chance(rise) + chance(rise + step)) / 2.0 - chance(rise + step / 2.0);
        if rises()
            .map(bend)
            .chain([chance(REACH) - chance(f64::MAX)])
            .any(|miss| miss.abs() > TOLERANCE)
        {
            let problem = "with so many different weights the rule is interpolated, and this one bends too sharply; metropolis or barker would do";
            return Err(Error::input("rule", problem));
        }
        let pairs: Vec<_> = rises().map(|rise| plus_thresholds(self.rule, rise)).collect();
        let rises = pairs.is_sorted_by(|&low, &high| is_rising(low, high));
        network.thresholds = pairs.into_flattened();
        Ok((network, rises))
    }
}

fn is_rising(low: [u32; 2], high: [u32; 2]) -> bool {
    low[0] <= high[0] && low[1] <= high[1]
}
