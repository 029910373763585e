//! Bit-sliced sweeps of one group of chains on the CPU, which fill vectors and threads with its sites.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};
use rayon::prelude::*;

use super::rule::{MAX_DEGREE, Workspace};
use super::slices::{gather_bits, slice_bits};
use super::tiling::{Ends, TILE, Tiling, Visit};
use super::update::{Outcome, Sweep, lend_stream, load_stream, select};
use super::{SweepKernel, live_chains, vector_lanes};
use crate::kernel::word::{Aligned, Wide, Word};
use crate::kernel::{Assignment, Block, GROUP, Pairing, Reading, States, UNMET};

pub struct TiledBlock {
    kernel: Arc<SweepKernel>,
    simd: Level,
    assignment: Assignment,
    /// As `[vector of strips][part][lane]`.
    streams: Aligned,
    /// Each as `[copy][place]`.
    colours: [Aligned; 2],
}

impl TiledBlock {
    pub fn new(
        kernel: Arc<SweepKernel>,
        simd: Level,
        assignment: &Assignment,
        starts: &[States],
    ) -> Self {
        let (schedule, tiling) = (kernel.sites.schedule(), kernel.tiling());
        let places = tiling.sites[0].len();
        let mut colours = [(); 2].map(|()| Aligned::zeros(starts.len() * places));
        let mut in_order = vec![0; schedule.sites as usize];
        for (copy, &states) in starts.iter().enumerate() {
            slice_bits(states, &mut in_order, 1);
            for (words, sites) in colours.iter_mut().zip(&tiling.sites) {
                for (word, &site) in words[copy * places..].iter_mut().zip(sites) {
                    *word = in_order.get(site as usize).copied().unwrap_or(0);
                }
            }
        }
        let streams = Aligned::zeros(4 * schedule.strips);
        let mut block = Self { kernel, simd, assignment: assignment.clone(), streams, colours };
        let mut strip = 0;
        block.each_stream(&mut |stream| {
            *stream = assignment.key.hash(0, assignment.first_chain, strip);
            strip += 1;
        });
        block
    }

    /// One copy's word for each site.
    fn in_order(&self, copy: usize) -> Vec<u32> {
        // The last entry takes the empty places.
        let mut in_order = vec![0; self.kernel.sites.schedule().sites as usize + 1];
        for (words, sites) in self.colours.iter().zip(&self.kernel.tiling().sites) {
            for (&word, &site) in words[copy * sites.len()..].iter().zip(sites) {
                in_order[site as usize] = word;
            }
        }
        in_order.pop();
        in_order
    }

    /// 1 for each chain whose copies differ.
    fn unmet(&self) -> Vec<u32> {
        let mut apart = 0;
        for words in &self.colours {
            let (ours, theirs) = words.split_at(words.len() / 2);
            apart |= ours.iter().zip(theirs).fold(0, |apart, (a, b)| apart | a ^ b);
        }
        (0..GROUP).map(|chain| apart >> chain & 1).collect()
    }

    /// Updates the sites of one colour, and returns the flips of live chains.
    fn phase<const COPIES: usize>(&mut self, step: u64, colour: usize) -> u64 {
        let (tiling, simd) = (self.kernel.tiling(), self.simd);
        let [first, second] = &mut self.colours;
        let (own, other) = if colour == 0 { (first, second) } else { (second, first) };
        let places = tiling.sites[colour].len();
        let phase = Phase::<COPIES> {
            sweep: self.kernel.sweep(&self.assignment, step),
            tiling,
            first_chain: self.assignment.first_chain,
            live: live_chains(&self.assignment, 0),
            others: std::array::from_fn(|copy| &other[copy * places..][..places]),
        };
        let mut words: Vec<_> = own.chunks_mut(tiling.band_places).collect();
        let count = tiling.visits[colour].len();
        let bands =
            (self.streams.chunks_mut(4 * tiling.band_strips).enumerate()).map(|(band, streams)| {
                Band {
                    visits: &tiling.visits[colour][band],
                    sites: &tiling.sites[colour][band * tiling.band_places..],
                    streams,
                    words: std::array::from_fn(|copy| {
                        std::mem::take(&mut words[copy * count + band])
                    }),
                }
            });
        let run = |band| dispatch!(simd, simd => phase.run(Wide::native(simd), band));
        // Outside the engine's pool the bands would go to the global one, past the limit on threads.
        if count == 1 || rayon::current_thread_index().is_none() {
            return bands.map(run).sum();
        }
        bands.collect::<Vec<_>>().into_par_iter().map(run).sum()
    }
}

impl Block for TiledBlock {
    fn advance(&mut self, from: u64, steps: u32) -> u64 {
        let phase = match self.assignment.pairing {
            Pairing::Single => Self::phase::<1>,
            _ => Self::phase::<2>,
        };
        let sweep = |step| phase(self, step, 0) + phase(self, step, 1);
        (from..from + u64::from(steps)).map(sweep).sum()
    }

    fn observe(&mut self, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        let read =
            std::cell::LazyCell::new(|| self.kernel.sites.reader(self.simd, &self.in_order(0)));
        for &reading in wanted {
            visit(&if reading == UNMET { self.unmet() } else { read(reading) });
        }
    }

    fn each_stream(&mut self, visit: &mut dyn FnMut(&mut [u32; 4])) {
        let lanes = vector_lanes(self.simd);
        for stored in self.streams.chunks_exact_mut(4 * lanes) {
            (0..lanes).for_each(|lane| lend_stream(stored, lane, visit));
        }
    }

    fn states(&self, copy: usize, states: &mut [u32]) {
        gather_bits(&self.in_order(copy), 1, states);
    }
}

/// What the bands of one colour share.
struct Phase<'a, const COPIES: usize> {
    sweep: Sweep<'a>,
    tiling: &'a Tiling,
    first_chain: u64,
    live: u32,
    /// Each copy's words of the other colour.
    others: [&'a [u32]; COPIES],
}

/// What one band has to itself. Places are counted from its first.
struct Band<'a, const COPIES: usize> {
    visits: &'a [Visit],
    sites: &'a [u32],
    streams: &'a mut [u32],
    words: [&'a mut [u32]; COPIES],
}

impl<const COPIES: usize> Phase<'_, COPIES> {
    /// Makes a band's visits, and returns the flips of live chains.
    #[inline(always)]
    fn run<S: Simd>(&self, zero: Wide<S>, band: Band<COPIES>) -> u64 {
        let (Band { visits, sites, streams, words }, lanes) = (band, Wide::<S>::LANES);
        let (mut rooms, mut flipped, mut late) = ([Workspace::new(zero); COPIES], zero, 0);
        for visit in visits {
            for vector in 0..TILE / lanes {
                let skipped = vector * lanes;
                let place = visit.place as usize + skipped;
                let mut owns = [zero; COPIES];
                for copy in 0..COPIES {
                    owns[copy] = zero.load(&words[copy][place..], 0);
                    let alike = self.alike(visit, skipped, copy, owns[copy]);
                    rooms[copy].count(owns[copy], &alike, self.sweep.degree);
                }
                let strip = place & (self.tiling.band_strips - 1);
                let stored = &mut streams[4 * strip..][..4 * lanes];
                let before = load_stream(zero, stored);
                let whose = move |lane: usize| (sites[place + lane], self.first_chain);
                let outcomes = self.sweep.compare(visit.kind, owns, &mut rooms, stored);
                // The other slots keep their spins, and their streams draw nothing.
                let present = zero.marking(visit.slots >> skipped);
                for (copy, Outcome { flips, tied }) in outcomes.into_iter().enumerate() {
                    let (spins, live) = (
                        &mut words[copy][place..],
                        zero.splat(if copy == 0 { self.live } else { 0 }),
                    );
                    (owns[copy] ^ flips & present).store(spins, 0);
                    flipped = flipped.plus((flips & present & live).ones());
                    if (tied & present).occupied() != 0 {
                        late += self.sweep.break_ties(
                            visit.kind,
                            [tied & present, live],
                            &rooms[copy],
                            spins,
                            whose,
                        );
                    }
                }
                if visit.slots != u16::MAX {
                    for (part, &before) in before.iter().enumerate() {
                        select(present, zero.load(stored, part), before).store(stored, part);
                    }
                }
            }
        }
        late + flipped.lanes().into_iter().map(u64::from).sum::<u64>()
    }

    /// For each link, the chains where it favours the `own` spin, in the slots after those `skipped`.
    #[inline(always)]
    fn alike<S: Simd>(
        &self,
        visit: &Visit,
        skipped: usize,
        copy: usize,
        own: Wide<S>,
    ) -> [Wide<S>; MAX_DEGREE] {
        let mut alike = [own; MAX_DEGREE];
        for (link, alike) in alike.iter_mut().enumerate() {
            if link < 4 || self.sweep.degree > 4 {
                let ends = visit.ends[link];
                let mut favours = self.far_ends(ends, skipped, copy, own);
                if visit.opposed[link] != 0 {
                    let mut against = favours;
                    if COPIES == 2 && self.sweep.crosses {
                        against = self.far_ends(ends, skipped, COPIES - 1 - copy, own);
                    }
                    let opposed = own.marking(visit.opposed[link] >> skipped);
                    favours = select(opposed, !against, favours);
                }
                *alike = favours ^ !own;
            }
        }
        alike
    }

    #[inline(always)]
    fn far_ends<W: Word>(&self, ends: Ends, skipped: usize, copy: usize, own: W) -> W {
        let words = self.others[copy];
        match ends {
            Ends::Spare => own,
            Ends::Run(first) => own.load(&words[first as usize + skipped..], 0),
            Ends::Listed(list) => {
                let places = &self.tiling.lists[list as usize][skipped..][..W::LANES];
                let mut gathered = [0; TILE];
                for (word, &place) in gathered.iter_mut().zip(places) {
                    *word = words[place as usize];
                }
                own.load(&gathered, 0)
            }
        }
    }
}
