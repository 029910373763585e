//! Counts each chain's spins and broken bonds in a bit-sliced lattice, with bit-sliced counters.

use fearless_simd::{Level, dispatch};

use super::SLICE;
use crate::kernel::GROUP;
use crate::kernel::word::{Word, ones_by_bit};
use crate::spaces::spins::readout::{NUMBERED_SITES, Spins, Totals, bit};

/// Counters are emptied after each [`SLICE`]. A site adds at most 6 to one, so 9 digits do.
pub const DIGITS: usize = 9;

/// A count for each bit of a word, held as one word for each binary digit.
#[derive(Clone, Copy)]
struct Counter<W>([W; DIGITS]);

impl<W: Word> Counter<W> {
    #[inline(always)]
    fn add(&mut self, mut carry: W) {
        for digit in &mut self.0 {
            (*digit, carry) = (*digit ^ carry, *digit & carry);
        }
    }

    #[inline(always)]
    fn empty_into(&self, sums: &mut [W; GROUP]) {
        for (bit, sum) in (0..).zip(sums) {
            for (place, &digit) in (0..).zip(&self.0) {
                *sum = sum.plus((digit >> bit & digit.splat(1)) << place);
            }
        }
    }
}

/// The totals of each chain in `words`, laid out as `[site][lane]`.
#[inline(always)]
pub fn count<W: Word>(zero: W, spins: &Spins, words: &[u32]) -> Vec<Totals> {
    let lattice = &spins.lattice;
    let frame = (lattice.outside() != 1)
        .then_some(zero.splat(u32::from(lattice.outside() >> 1).wrapping_neg()));
    let mut sums = [[zero; GROUP]; 4];
    for first in (0..lattice.sites()).step_by(SLICE) {
        let [mut ups, mut broken, mut off_pattern, mut odd_broken] = [Counter([zero; DIGITS]); 4];
        for site in first..lattice.sites().min(first + SLICE as u32) {
            let (own, at) = (zero.load(words, site as usize), lattice.coordinates(site));
            ups.add(own);
            if let Some(pattern) = &spins.pattern {
                off_pattern.add(own ^ zero.splat(bit(pattern, site).wrapping_neg()));
            }
            for (axis, &at) in at[..lattice.dim].iter().enumerate() {
                let [before, after] = lattice.neighbours(site, axis, at);
                if let Some(frame) = frame.filter(|_| before == lattice.sites()) {
                    broken.add(own ^ frame);
                }
                let after = if after < lattice.sites() {
                    zero.load(words, after as usize)
                } else {
                    frame.unwrap_or(own)
                };
                broken.add(own ^ after);
                if lattice.dim == 1 && at % 2 == 1 {
                    odd_broken.add(own ^ after);
                }
            }
        }
        ups.empty_into(&mut sums[0]);
        broken.empty_into(&mut sums[1]);
        if spins.pattern.is_some() {
            off_pattern.empty_into(&mut sums[2]);
        }
        if lattice.dim == 1 {
            odd_broken.empty_into(&mut sums[3]);
        }
    }
    let mut totals = vec![Totals::default(); GROUP * W::LANES];
    for bit in 0..GROUP {
        let (ups, broken) = (sums[0][bit].lanes(), sums[1][bit].lanes());
        let (off_pattern, odd_broken) = (sums[2][bit].lanes(), sums[3][bit].lanes());
        let mut number = zero;
        for site in 0..if lattice.sites() <= NUMBERED_SITES { lattice.sites() } else { 0 } {
            number =
                number | (zero.load(words, site as usize) >> bit as u32 & zero.splat(1)) << site;
        }
        for (lane, &number) in number.lanes()[..W::LANES].iter().enumerate() {
            let (off_pattern, odd_broken) = (off_pattern[lane], odd_broken[lane]);
            totals[GROUP * lane + bit] =
                Totals { ups: ups[lane], broken: broken[lane], off_pattern, odd_broken, number };
        }
    }
    totals
}

/// The same for one word of chains, whose sites fill the vectors.
pub fn count_one_word(simd: Level, spins: &Spins, words: &[u32]) -> Vec<Totals> {
    let lattice = &spins.lattice;
    let ones = |words: &[u32]| dispatch!(simd, simd => ones_by_bit(simd, words));
    let frame = (lattice.outside() != 1).then(|| u32::from(lattice.outside() >> 1).wrapping_neg());
    let (mut broken, mut odd_broken, mut off_pattern) = ([0; GROUP], [0; GROUP], [0; GROUP]);
    let (mut bonds, mut stride) = (Vec::with_capacity(words.len()), 1);
    for (axis, &side) in lattice.sides[..lattice.dim].iter().enumerate() {
        bonds.clear();
        for slab in words.chunks(stride * side as usize) {
            let (first, last) = (&slab[..stride], &slab[slab.len() - stride..]);
            bonds.extend(slab.iter().zip(&slab[stride..]).map(|(own, after)| own ^ after));
            if lattice.wraps(axis) {
                bonds.extend(last.iter().zip(first).map(|(own, after)| own ^ after));
            } else if let Some(frame) = frame {
                bonds.extend(last.iter().chain(first).map(|own| own ^ frame));
            }
        }
        broken.iter_mut().zip(ones(&bonds)).for_each(|(broken, more)| *broken += more);
        stride *= side as usize;
    }
    if lattice.dim == 1 {
        // On a line, the bond after each site has that site's index.
        bonds.truncate(words.len());
        odd_broken = ones(&Vec::from_iter(bonds.into_iter().skip(1).step_by(2)));
    }
    if let Some(pattern) = &spins.pattern {
        let off = |(site, own): (usize, &u32)| own ^ bit(pattern, site as u32).wrapping_neg();
        off_pattern = ones(&Vec::from_iter(words.iter().enumerate().map(off)));
    }
    let numbered = if lattice.sites() <= NUMBERED_SITES { words } else { &[] };
    let totals = |(chain, ups): (usize, u32)| Totals {
        ups,
        broken: broken[chain],
        off_pattern: off_pattern[chain],
        odd_broken: odd_broken[chain],
        number: numbered.iter().rfold(0, |number, word| number << 1 | word >> chain & 1),
    };
    ones(words).into_iter().enumerate().map(totals).collect()
}
