//! Bit-sliced sweeps on the CPU, of one word of chains or a vector of words.

use std::hint::black_box;
use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::rule::{MAX_DEGREE, Workspace};
use super::slices::{gather_bits, slice_bits};
use super::update::{Outcome, Sweep, lend_stream};
use super::{Neighbourhood, Schedule, SweepKernel, live_chains};
use crate::kernel::word::{Aligned, MAX_LANES, Wide, Word, set_bits};
use crate::kernel::{Assignment, Block, GROUP, Pairing, Reading, States, UNMET};
use crate::spaces::spins::readout::bit;

/// Slots whose neighbourhoods are asked for at a time.
const STRETCH: usize = 512;
/// The most slots whose ties are broken together. One vector in ten has a tie, so a branch at each slot
/// would often be mispredicted. There are either fewer strips than this, or a multiple of it.
const ROUND: usize = u32::BITS as usize;

pub struct SweepBlock {
    kernel: Arc<SweepKernel>,
    simd: Level,
    assignment: Assignment,
    /// As `[strip][part][lane]`.
    streams: Aligned,
    /// As `[copy][site][lane]`.
    words: Aligned,
}

impl SweepBlock {
    pub fn new(
        kernel: Arc<SweepKernel>,
        simd: Level,
        assignment: &Assignment,
        starts: &[States],
    ) -> Self {
        let (lanes, Schedule { sites, strips, .. }) =
            (assignment.size / GROUP, kernel.sites.schedule());
        let mut words = Aligned::zeros(starts.len() * sites as usize * lanes);
        for (states, words) in starts.iter().zip(words.chunks_mut(sites as usize * lanes)) {
            for lane in 0..lanes {
                slice_bits(states.shifted((GROUP * lane) as isize), &mut words[lane..], lanes);
            }
        }
        let mut block = Self {
            kernel,
            simd,
            assignment: assignment.clone(),
            streams: Aligned::zeros(4 * strips * lanes),
            words,
        };
        let mut invocations =
            (0..lanes).flat_map(|lane| (0..strips).map(move |strip| (GROUP * lane, strip)));
        block.each_stream(&mut |stream| {
            let (chain, strip) = invocations.next().unwrap_or_default();
            *stream = assignment.key.hash(
                0,
                assignment.first_chain.wrapping_add(chain as u64),
                strip as u64,
            );
        });
        block
    }

    fn copy(&self, copy: usize) -> &[u32] {
        let len = self.words.len() / self.assignment.pairing.copies();
        &self.words[copy * len..][..len]
    }

    /// 1 for each chain whose copies differ.
    fn unmet(&self) -> Vec<u32> {
        let lanes = self.assignment.size / GROUP;
        let mut apart = vec![0; lanes];
        for (ours, theirs) in self.copy(0).chunks_exact(lanes).zip(self.copy(1).chunks_exact(lanes))
        {
            apart
                .iter_mut()
                .zip(ours.iter().zip(theirs))
                .for_each(|(apart, (a, b))| *apart |= a ^ b);
        }
        (0..self.assignment.size as u32).map(|chain| bit(&apart, chain)).collect()
    }

    /// One sweep; returns the flips of live chains.
    #[inline(always)]
    fn sweep<W: Word, const COPIES: usize>(&mut self, zero: W, step: u64) -> u64 {
        let (sites, assignment) = (&*self.kernel.sites, &self.assignment);
        let Schedule { sites: count, phases, slots, strips } = sites.schedule();
        let live: [u32; MAX_LANES] = std::array::from_fn(|lane| live_chains(assignment, lane));
        let sweep = SiteBySite {
            sweep: self.kernel.sweep(assignment, step),
            first_chain: assignment.first_chain,
            sites: count as usize,
            signs: black_box([!0, 0]),
        };
        let (words, streams) = (&mut self.words[..], &mut self.streams[..]);
        let mut rooms = [Workspace::new(zero); COPIES];
        let mut outcomes = [[Outcome { flips: zero, tied: zero }; COPIES]; ROUND];
        let (live, mut neighbourhoods, mut flips) = (zero.load(&live, 0), Vec::new(), 0);
        let round = strips.min(ROUND);
        for phase in 0..phases {
            let (mut strip, end) = (0, (phase + 1) * slots);
            for first in (phase * slots..end).step_by(STRETCH) {
                let stretch = first..end.min(first + STRETCH);
                for slots in sites.neighbourhoods(stretch, &mut neighbourhoods).chunks(round) {
                    let streams = &mut streams[4 * strip * W::LANES..];
                    flips += sweep.round(words, streams, slots, live, &mut rooms, &mut outcomes);
                    strip = if strip + round == strips { 0 } else { strip + round };
                }
            }
        }
        flips
    }

    fn sweep_at_any_width<const COPIES: usize>(&mut self, step: u64) -> u64 {
        if self.assignment.size == GROUP {
            return self.sweep::<_, COPIES>(0u32, step);
        }
        dispatch!(self.simd, simd => self.sweep::<_, COPIES>(Wide::native(simd), step))
    }
}

impl Block for SweepBlock {
    fn advance(&mut self, from: u64, steps: u32) -> u64 {
        let sweep = match self.assignment.pairing {
            Pairing::Single => Self::sweep_at_any_width::<1>,
            _ => Self::sweep_at_any_width::<2>,
        };
        (from..from + u64::from(steps)).map(|step| sweep(self, step)).sum()
    }

    fn observe(&mut self, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        let read = std::cell::LazyCell::new(|| self.kernel.sites.reader(self.simd, self.copy(0)));
        for &reading in wanted {
            visit(&if reading == UNMET { self.unmet() } else { read(reading) });
        }
    }

    fn each_stream(&mut self, visit: &mut dyn FnMut(&mut [u32; 4])) {
        let lanes = self.assignment.size / GROUP;
        for lane in 0..lanes {
            for stored in self.streams.chunks_exact_mut(4 * lanes) {
                lend_stream(stored, lane, visit);
            }
        }
    }

    fn states(&self, copy: usize, states: &mut [u32]) {
        let lanes = self.assignment.size / GROUP;
        for (lane, group) in states.chunks_exact_mut(states.len() / lanes).enumerate() {
            gather_bits(&self.copy(copy)[lane..], lanes, group);
        }
    }
}

/// A sweep in which every lane is at the same site.
struct SiteBySite<'a> {
    sweep: Sweep<'a>,
    first_chain: u64,
    sites: usize,
    /// What a link's lowest bit adds to its far end. The compiler is kept from working that out,
    /// since a vector is filled more cheaply from memory than from a register.
    signs: [u32; 2],
}

impl SiteBySite<'_> {
    /// Updates some `slots`, each from the next of the `streams`, and counts the first copy's flips
    /// among the `live` chains. The slots are in different strips, so none reads another's site.
    #[inline(always)]
    fn round<W: Word, const COPIES: usize>(
        &self,
        words: &mut [u32],
        streams: &mut [u32],
        slots: &[Neighbourhood],
        live: W,
        rooms: &mut [Workspace<W>; COPIES],
        outcomes: &mut [[Outcome<W>; COPIES]; ROUND],
    ) -> u64 {
        let (zero, streams) = (live.splat(0), streams.chunks_exact_mut(4 * W::LANES));
        let (mut flips, mut waiting) = (zero, 0);
        for (index, ((slot, stream), outcomes)) in
            slots.iter().zip(streams).zip(&mut *outcomes).enumerate()
        {
            if (slot.site as usize) < self.sites {
                let owns = self.count_links(zero, words, slot, rooms);
                *outcomes = self.sweep.compare(slot.kind, owns, rooms, stream);
                flips = flips.plus((self.flip(words, slot.site, outcomes) & live).ones());
                let tied = outcomes[0].tied | outcomes[COPIES - 1].tied;
                waiting |= u32::from(tied.occupied() != 0) << index;
            }
        }
        let mut flips = flips.lanes().into_iter().sum::<u32>().into();
        for index in set_bits(waiting) {
            flips += self.break_ties(words, &slots[index], live, rooms, &outcomes[index]);
        }
        flips
    }

    /// Updates the chains that were left tied at a site, and counts the first copy's flips.
    #[inline(always)]
    fn break_ties<W: Word, const COPIES: usize>(
        &self,
        words: &mut [u32],
        slot: &Neighbourhood,
        live: W,
        rooms: &mut [Workspace<W>; COPIES],
        outcomes: &[Outcome<W>; COPIES],
    ) -> u64 {
        self.count_links(live.splat(0), words, slot, rooms);
        let whose = |lane: usize| (slot.site, self.first_chain.wrapping_add((GROUP * lane) as u64));
        let mut flips = [0; COPIES];
        for (copy, outcome) in outcomes.iter().enumerate() {
            let spins = &mut words[(copy * self.sites + slot.site as usize) * W::LANES..];
            flips[copy] =
                self.sweep.break_ties(slot.kind, [outcome.tied, live], &rooms[copy], spins, whose);
        }
        flips[0]
    }

    /// Makes each copy's flips at a site, and returns the first's.
    #[inline(always)]
    fn flip<W: Word, const COPIES: usize>(
        &self,
        words: &mut [u32],
        site: u32,
        outcomes: &[Outcome<W>; COPIES],
    ) -> W {
        for (copy, &Outcome { flips, .. }) in outcomes.iter().enumerate() {
            let place = copy * self.sites + site as usize;
            (flips.load(words, place) ^ flips).store(words, place);
        }
        outcomes[0].flips
    }

    /// Which vector of words a link reads.
    #[inline(always)]
    fn far_end<const COPIES: usize>(&self, copy: usize, link: u32) -> usize {
        let copy = (copy ^ link as usize & usize::from(self.sweep.crosses)) % COPIES;
        copy * self.sites + (link >> 1) as usize
    }

    /// Counts the links that favour each copy's spins at a site, and returns those spins.
    #[inline(always)]
    fn count_links<W: Word, const COPIES: usize>(
        &self,
        zero: W,
        words: &[u32],
        neighbourhood: &Neighbourhood,
        rooms: &mut [Workspace<W>; COPIES],
    ) -> [W; COPIES] {
        let (site, degree) = (neighbourhood.site, self.sweep.degree);
        let mut owns = [zero; COPIES];
        for copy in 0..COPIES {
            let own = zero.load(words, copy * self.sites + site as usize);
            let mut alike = [zero; MAX_DEGREE];
            for (index, &link) in neighbourhood.links.iter().enumerate() {
                if index < 4 || degree > 4 {
                    alike[index] = zero.load(words, self.far_end::<COPIES>(copy, link))
                        ^ own
                        ^ zero.splat(self.signs[link as usize & 1]);
                }
            }
            rooms[copy].count(own, &alike, degree);
            owns[copy] = own;
        }
        owns
    }
}
