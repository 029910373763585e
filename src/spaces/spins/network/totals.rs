//! The readings of a network's state, from four integer totals: + spins, broken bonds by weight,
//! sites off a pattern, and a projection.

use fearless_simd::{Level, dispatch};

use super::rule::{LANES, Network, QUAD, add_where, lane_bits};
use crate::kernel::Reading;
use crate::kernel::source::ShaderText;
use crate::spaces::spins::readout::{NUMBERED_SITES, Readout, Totals};

/// Σ w_i x_i, for some integer weights.
pub const PROJECTION: Reading = Reading(8);
/// 1 if the projection is positive, and otherwise 0.
pub const PROJECTION_SIDE: Reading = Reading(9);

#[derive(Default)]
pub struct Tallies {
    pub readout: Readout,
    /// The totals when every spin is −.
    pub origin: [i32; 4],
    /// What each site adds to them when it is +.
    pub gains: Vec<[i32; 4]>,
    /// For each of the network's links, what is added to the broken bonds when both its ends are +.
    pub pair_gains: Vec<i32>,
}

pub struct GroupTotals {
    sums: [[i32; LANES]; 4],
    /// Each chain's first spins, as bits.
    numbers: [u32; LANES],
}

impl Tallies {
    /// The totals of `N` chains, whose spins at a site are the bits of `spins(site)`.
    #[inline(always)]
    pub fn totals<const N: usize>(
        &self,
        network: &Network,
        spins: impl Fn(u32) -> u32,
    ) -> [[i32; N]; 4] {
        let lanes = lane_bits();
        let mut totals = self.origin.map(|total| [total; N]);
        for (site, gains) in (0..).zip(&self.gains) {
            let own = spins(site);
            for (totals, &gain) in totals.iter_mut().zip(gains) {
                add_where(totals, gain, own, lanes);
            }
            let pair_gains = &self.pair_gains[QUAD * network.sites[site as usize].first as usize..];
            for (link, &gain) in network.quads(site).as_flattened().iter().zip(pair_gains) {
                if link.site < site {
                    add_where(&mut totals[1], gain, own & spins(link.site), lanes);
                }
            }
        }
        totals
    }

    /// The totals of a group of chains, whose spins are every `stride`th of the `words`.
    pub fn of_group(
        &self,
        simd: Level,
        network: &Network,
        words: &[u32],
        stride: usize,
    ) -> GroupTotals {
        let sums = dispatch!(simd, _ => self.totals(network, #[inline(always)] |site| words[site as usize * stride]));
        let first = words.iter().step_by(stride).take(NUMBERED_SITES as usize);
        let number = |lane| first.clone().rfold(0, |number, spins| number << 1 | spins >> lane & 1);
        GroupTotals { sums, numbers: std::array::from_fn(number) }
    }

    pub fn read(
        &self,
        GroupTotals { sums, numbers }: &GroupTotals,
        reading: Reading,
    ) -> [u32; LANES] {
        std::array::from_fn(|lane| {
            let (ups, broken) = (sums[0][lane] as u32, sums[1][lane] as u32);
            let (off_pattern, projection) = (sums[2][lane] as u32, sums[3][lane] as u32);
            match reading {
                PROJECTION => projection,
                PROJECTION_SIDE => u32::from(projection as i32 > 0),
                _ => {
                    let totals =
                        Totals { ups, broken, off_pattern, odd_broken: 0, number: numbers[lane] };
                    self.readout.read(&totals, reading)
                }
            }
        })
    }

    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let source = self.readout.shader(source, tables);
        tables.resize(tables.len().next_multiple_of(4), 0);
        let source = source
            .constant("BONDS", &self.readout.bonds)
            .constant("PROJECTION", &PROJECTION)
            .constant("PROJECTION_SIDE", &PROJECTION_SIDE)
            .count("GAINS_AT", tables.len())
            .count("PAIR_GAINS_AT", tables.len() + 4 * self.gains.len())
            .code(include_str!("../../../../shaders/spins/network/totals.wgsl"));
        let gains = self.gains.as_flattened().iter().chain(&self.pair_gains);
        tables.extend(gains.map(|&gain| gain as u32));
        source
    }
}
