//! Counts each chain's spins and broken bonds in a bit-sliced lattice, with bit-sliced counters.

use super::SLICE;
use crate::kernel::GROUP;
use crate::kernel::word::Word;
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
