//! Bit-sliced sweeps on the CPU, of one word of chains or a vector of words.

use std::sync::Arc;

use fearless_simd::{Level, dispatch};

use super::rule::{BITS, MAX_DEGREE, SlicedRule, Workspace};
use super::slices::{gather_bits, slice_bits};
use super::{Neighbourhood, Schedule, SweepKernel};
use crate::kernel::random::next;
use crate::kernel::word::{Aligned, MAX_LANES, Wide, Word, set_bits};
use crate::kernel::{Assignment, Block, GROUP, Pairing, Reading, States, UNMET};
use crate::spaces::spins::readout::bit;

/// Slots whose neighbourhoods are asked for at a time.
const STRETCH: usize = 512;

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
        let below = |end: usize, lane: usize| {
            ((1u64 << end.saturating_sub(GROUP * lane).min(GROUP)) - 1) as u32
        };
        let live: [u32; MAX_LANES] = std::array::from_fn(|lane| {
            below(assignment.live.end, lane) & !below(assignment.live.start, lane)
        });
        let crosses = usize::from(assignment.pairing == Pairing::Bounding);
        let sweep = Sweep {
            assignment,
            step,
            rules: sites.rules(),
            degree: sites.degree(),
            sites: count as usize,
            crosses,
        };
        let (words, streams) = (&mut self.words[..], &mut self.streams[..]);
        let (mut rooms, mut neighbourhoods, mut flips) =
            ([Workspace::new(zero); COPIES], Vec::new(), zero);
        for phase in 0..phases {
            let (mut strip, end) = (0, (phase + 1) * slots);
            for first in (phase * slots..end).step_by(STRETCH) {
                for neighbourhood in
                    sites.neighbourhoods(first..end.min(first + STRETCH), &mut neighbourhoods)
                {
                    if neighbourhood.site < count {
                        let stream = &mut streams[4 * strip * W::LANES..][..4 * W::LANES];
                        flips = flips.plus(
                            (sweep.update(zero, words, stream, neighbourhood, &mut rooms)
                                & zero.load(&live, 0))
                            .ones(),
                        );
                    }
                    strip = if strip + 1 == strips { 0 } else { strip + 1 };
                }
            }
        }
        flips.lanes().into_iter().map(u64::from).sum()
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
            for parts in self.streams.chunks_exact_mut(4 * lanes) {
                let mut stream = std::array::from_fn(|part| parts[part * lanes + lane]);
                visit(&mut stream);
                parts[lane..]
                    .iter_mut()
                    .step_by(lanes)
                    .zip(stream)
                    .for_each(|(part, word)| *part = word);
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

/// What the updates of one sweep share.
struct Sweep<'a> {
    assignment: &'a Assignment,
    step: u64,
    rules: &'a [SlicedRule],
    degree: usize,
    sites: usize,
    /// 1 if links that favour unequal spins are read from the other copy, as bounds need.
    crosses: usize,
}

impl Sweep<'_> {
    /// Which vector of words a link reads.
    #[inline(always)]
    fn far_end<const COPIES: usize>(&self, copy: usize, link: u32) -> usize {
        (copy ^ link as usize & self.crosses) % COPIES * self.sites + (link >> 1) as usize
    }

    /// Updates one site of every chain, and returns the first copy's spins that flipped.
    #[inline(always)]
    fn update<W: Word, const COPIES: usize>(
        &self,
        zero: W,
        words: &mut [u32],
        stored: &mut [u32],
        neighbourhood: &Neighbourhood,
        rooms: &mut [Workspace<W>; COPIES],
    ) -> W {
        let rule = &self.rules[neighbourhood.kind as usize];
        let (mut owns, mut planes) = ([zero; COPIES], [&[0; BITS + 1]; COPIES]);
        for copy in 0..COPIES {
            let own = zero.load(words, copy * self.sites + neighbourhood.site as usize);
            let (mut alike, favoured) = ([zero; MAX_DEGREE], [!own, own]);
            for (index, &link) in neighbourhood.links.iter().enumerate() {
                if index < 4 || self.degree > 4 {
                    alike[index] = zero.load(words, self.far_end::<COPIES>(copy, link))
                        ^ favoured[link as usize & 1];
                }
            }
            rooms[copy].count(own, &alike, self.degree);
            (owns[copy], planes[copy]) = (own, rule.planes(own, &mut rooms[copy]));
        }

        // A chain that is sure to flip is settled from the start. The others are tied until a bit differs.
        let (mut tied, mut minus) = ([zero; COPIES], owns);
        for copy in 0..COPIES {
            tied[copy] = rooms[copy].plane(planes[copy][BITS]) ^ owns[copy];
            minus[copy] = owns[copy] & !tied[copy];
        }
        let mut stream = [
            zero.load(stored, 0),
            zero.load(stored, 1),
            zero.load(stored, 2),
            zero.load(stored, 3),
        ];
        #[expect(clippy::needless_range_loop, reason = "it indexes each copy's planes")]
        for bit in 0..BITS {
            let drawn = next(&mut stream);
            for copy in 0..COPIES {
                let decided = tied[copy] & (drawn ^ rooms[copy].plane(planes[copy][bit]));
                minus[copy] = minus[copy] | decided & drawn;
                tied[copy] = tied[copy] ^ decided;
            }
        }
        for (part, word) in stream.into_iter().enumerate() {
            word.store(stored, part);
        }

        for copy in 0..COPIES {
            if tied[copy].occupied() != 0 {
                let lost = self.break_ties::<COPIES>(
                    words,
                    W::LANES,
                    neighbourhood,
                    copy,
                    tied[copy].occupied(),
                    &tied[copy].lanes(),
                );
                minus[copy] = minus[copy] | zero.load(&lost, 0);
            }
        }
        for (copy, minus) in minus.into_iter().enumerate() {
            (!minus).store(words, copy * self.sites + neighbourhood.site as usize);
        }
        owns[0] ^ !minus[0]
    }

    /// Those of the `tied` chains that become −. `occupied` has a bit for each lane with any.
    #[inline(never)]
    fn break_ties<const COPIES: usize>(
        &self,
        words: &[u32],
        lanes: usize,
        neighbourhood: &Neighbourhood,
        copy: usize,
        occupied: u32,
        tied: &[u32; MAX_LANES],
    ) -> [u32; MAX_LANES] {
        let mut minus = [0; MAX_LANES];
        for lane in set_bits(occupied) {
            for bit in set_bits(tied[lane]) {
                let favours = |link: u32| {
                    ((words[self.far_end::<COPIES>(copy, link) * lanes + lane] >> bit ^ link) & 1)
                        as usize
                };
                let ups: usize =
                    neighbourhood.links[..self.degree].iter().map(|&link| favours(link)).sum();
                let threshold = self.rules[neighbourhood.kind as usize].thresholds
                    [favours(2 * neighbourhood.site)][ups];
                let chain = self.assignment.first_chain.wrapping_add((GROUP * lane + bit) as u64);
                let rest = self.assignment.key.hash(1 + neighbourhood.site, chain, self.step)[0]
                    >> (BITS + 1);
                minus[lane] |=
                    u32::from(rest >= tail(threshold, favours(2 * neighbourhood.site))) << bit;
            }
        }
        minus
    }
}

/// What a tied uniform's other bits are compared with. A + spin's tie is between complements, which
/// puts a threshold whose other bits are all 0 at the top of the range.
fn tail(threshold: u32, own: usize) -> u32 {
    (threshold.wrapping_sub(own as u32) & u32::MAX >> (BITS + 1)) + own as u32
}
