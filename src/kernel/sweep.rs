//! Bit-sliced sweeps of a lattice: a word holds one site of 32 chains.
//!
//! A site draws 12 words, the top 12 bits of 32 separate uniforms, and compares them with each
//! chain's threshold by bitwise logic. A tie, one in 4,096, takes its other 19 bits from Threefry.
//! Sites are dealt in turn to strips, each with a stream of its own and, on a GPU, an invocation.

use std::sync::Arc;

use fearless_simd::{Level, Simd, dispatch};

use super::lattice::Line;
use super::random::next;
use super::slices::{gather_bits, slice_bits};
use super::spins::Spins;
use super::sweep_rule::{self, BITS, Rule, flip_threshold};
use super::word::{MAX_LANES, Wide, Word};
use super::{
    Block, GROUP, Kernel, Limits, Pairing, Seat, Shader, Shape, States, UNMET, sweep_totals,
};

/// The most invocations in a workgroup that every adapter allows.
const WORKGROUP: usize = 256;

/// The order in which a sweep visits the sites.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    Checkerboard,
    Sequential,
}

pub struct SweepKernel {
    spins: Spins,
    order: Order,
    /// For sites with an even and an odd number of absent neighbours.
    rules: [Rule; 2],
    lines: Vec<Line>,
    /// A phase is a colour, or a run of sites in row order.
    phases: u32,
    /// Slots in a phase. A colour has one for every two sites of a row, the last perhaps empty.
    slots: u32,
    strips: usize,
}

impl SweepKernel {
    pub fn new(spins: Spins, order: Order) -> Self {
        let lattice = &spins.lattice;
        let (phases, slots, strips) = match order {
            Order::Sequential => (lattice.sites().div_ceil(256), lattice.sites().min(256), 1),
            Order::Checkerboard => {
                let slots = lattice.sides[0].div_ceil(2) * (lattice.sites() / lattice.sides[0]);
                // Changing this changes which stream serves a site, and so every sampled state.
                let few = (slots as usize).div_ceil(8).next_power_of_two().min(WORKGROUP);
                (
                    2,
                    slots,
                    few.max(
                        (slots as usize / 64).next_multiple_of(WORKGROUP)
                            * usize::from(slots > 1 << 14),
                    ),
                )
            }
        };
        let rules = [0, 1].map(|odd| Rule::new(&spins, odd));
        let lines = (0..lattice.dim).map(|axis| lattice.line(axis)).collect();
        Self { spins, order, rules, lines, phases, slots, strips }
    }

    /// Words of 32 chains in a block. One word costs as much time as a vector, but less memory.
    fn block_words(simd: Level, chains: usize) -> usize {
        fn lanes<S: Simd>(_: S) -> usize {
            Wide::<S>::LANES
        }
        if chains <= GROUP { 1 } else { dispatch!(simd, simd => lanes(simd)) }
    }
}

impl Kernel for SweepKernel {
    fn shape(&self) -> Shape {
        let (words, sites) = (self.spins.lattice.words(), self.spins.lattice.sites());
        let (cost, bytes) = (0.16 * f64::from(sites), 4 * words + self.strips / 2 + 1);
        Shape {
            words,
            proposals: sites.into(),
            cost,
            bytes,
            width: 256,
            invocations: self.strips,
            tabulated: true,
        }
    }

    fn block_size(&self, simd: Level, chains: usize) -> usize {
        GROUP * Self::block_words(simd, chains)
    }

    fn block(self: Arc<Self>, simd: Level, seat: &Seat, starts: &[States]) -> Box<dyn Block> {
        let (lanes, sites) = (seat.size / GROUP, self.spins.lattice.sites() as usize);
        let (strips, streams) = (self.strips, vec![0; 4 * self.strips * lanes]);
        let load = |states: &States| {
            let mut words = vec![0; sites * lanes];
            for lane in 0..lanes {
                slice_bits(states.shifted((GROUP * lane) as isize), &mut words[lane..], lanes);
            }
            words
        };
        let mut block = SweepBlock {
            copies: starts.iter().map(load).collect(),
            kernel: self,
            simd,
            seat: seat.clone(),
            streams,
        };
        let mut invocations =
            (0..lanes).flat_map(|lane| (0..strips).map(move |strip| (GROUP * lane, strip)));
        block.each_stream(&mut |stream| {
            let (chain, strip) = invocations.next().unwrap_or_default();
            *stream = seat.key.hash(0, seat.first_chain.wrapping_add(chain as u64), strip as u64);
        });
        Box::new(block)
    }

    fn shader(&self, pairing: Pairing, limits: Limits) -> Option<Shader> {
        let sites = self.spins.lattice.sites() as usize;
        // Small lattices share a workgroup, to fill a warp or two.
        let group_bytes = 4 * sites * pairing.copies();
        let workgroup = self.strips.clamp(64, WORKGROUP);
        let sharing = workgroup.div_ceil(self.strips);
        let dispatch_per_phase = self.strips > WORKGROUP;
        let held = !dispatch_per_phase && sharing * group_bytes <= limits.workgroup_bytes;
        let (source, tables) = self.spins.shader();
        let source = (sweep_rule::shader(&self.spins, source))
            .constant("SEQUENTIAL", &(self.order == Order::Sequential))
            .constant("PHASES", &self.phases)
            .constant("SLOTS", &self.slots)
            .count("WORKGROUP", workgroup)
            .constant("IN_WORKGROUP", &held)
            .count("HELD", if held { sharing * group_bytes / 4 } else { 1 })
            .code(include_str!("../../shaders/sweep.wgsl"));
        Some(Shader {
            source: sweep_totals::shader(source),
            tables,
            group_words: sites,
            workgroup: workgroup as u32,
            phases: self.phases,
            dispatch_per_phase,
            passes: 1 + 2 * self.slots.div_ceil(self.strips as u32),
            observers: sites.div_ceil(sweep_totals::SLICE),
            totals: sweep_totals::COUNTERS,
        })
    }

    fn pack(&self, states: States, group: &mut [u32]) {
        slice_bits(states, group, 1);
    }

    fn unpack(&self, group: &[u32], states: &mut [u32]) {
        gather_bits(group, 1, states);
    }
}

struct SweepBlock {
    kernel: Arc<SweepKernel>,
    simd: Level,
    seat: Seat,
    /// As `[strip][part][lane]`.
    streams: Vec<u32>,
    /// Each as `[site][lane]`.
    copies: Vec<Vec<u32>>,
}

impl Block for SweepBlock {
    fn advance(&mut self, from: u64, steps: u32) -> u64 {
        let sweeps = from..from + u64::from(steps);
        if self.seat.size == GROUP {
            return sweeps.map(|step| self.sweep(0u32, step)).sum();
        }
        sweeps.map(|step| dispatch!(self.simd, simd => self.sweep(Wide::zero(simd), step))).sum()
    }

    fn observe(&mut self, wanted: &[u32], visit: &mut dyn FnMut(&[u32])) {
        let (spins, lanes) = (&self.kernel.spins, self.seat.size / GROUP);
        let mut totals = Vec::new();
        for &reading in wanted {
            if reading == UNMET {
                visit(&sweep_totals::unmet(&self.copies[0], &self.copies[1], lanes));
                continue;
            }
            if totals.is_empty() {
                totals = match lanes {
                    1 => sweep_totals::count(0u32, spins, &self.copies[0]),
                    _ => {
                        dispatch!(self.simd, simd => sweep_totals::count(Wide::zero(simd), spins, &self.copies[0]))
                    }
                };
            }
            visit(
                &totals
                    .iter()
                    .map(|totals| spins.readout().read(totals, reading))
                    .collect::<Vec<_>>(),
            );
        }
    }

    fn each_stream(&mut self, visit: &mut dyn FnMut(&mut [u32; 4])) {
        let lanes = self.seat.size / GROUP;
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
        for (lane, group) in
            states.chunks_exact_mut(GROUP * self.kernel.spins.lattice.words()).enumerate()
        {
            gather_bits(&self.copies[copy][lane..], self.seat.size / GROUP, group);
        }
    }
}

impl SweepBlock {
    /// One sweep; returns the flips of live chains.
    #[inline(always)]
    fn sweep<W: Word>(&mut self, zero: W, step: u64) -> u64 {
        let kernel = &*self.kernel;
        let [width, height, depth] = kernel.spins.lattice.sides;
        let below = |end: usize, lane: usize| {
            ((1u64 << end.saturating_sub(GROUP * lane).min(GROUP)) - 1) as u32
        };
        let live: [u32; MAX_LANES] = std::array::from_fn(|lane| {
            below(self.seat.live.end, lane) & !below(self.seat.live.start, lane)
        });
        let live = zero.load(&live, 0);
        let (colours, gap) = if kernel.order == Order::Sequential { (1, 1) } else { (2, 2) };
        let mut flips = zero;
        for colour in 0..colours {
            let mut strip = 0;
            for z in 0..depth {
                for y in 0..height {
                    for slot in 0..width.div_ceil(gap) {
                        let x = gap * slot + ((y + z + colour) & (gap - 1));
                        if x < width {
                            let random = draw(
                                zero,
                                &mut self.streams[4 * strip * W::LANES..][..4 * W::LANES],
                            );
                            let place =
                                Place { site: (z * height + y) * width + x, at: [x, y, z], step };
                            let mut counted = live;
                            for words in &mut self.copies {
                                flips = flips.plus(
                                    (kernel.update(words, &self.seat, &place, &random) & counted)
                                        .ones(),
                                );
                                counted = zero;
                            }
                        }
                        strip = if strip + 1 == kernel.strips { 0 } else { strip + 1 };
                    }
                }
            }
        }
        flips.lanes().into_iter().map(u64::from).sum()
    }
}

/// Which update is being made.
struct Place {
    site: u32,
    at: [u32; 3],
    step: u64,
}

#[inline(always)]
fn draw<W: Word>(zero: W, stored: &mut [u32]) -> [W; BITS] {
    let mut stream =
        [zero.load(stored, 0), zero.load(stored, 1), zero.load(stored, 2), zero.load(stored, 3)];
    let mut random = [zero; BITS];
    for word in &mut random {
        *word = next(&mut stream);
    }
    for (part, word) in stream.into_iter().enumerate() {
        word.store(stored, part);
    }
    random
}

impl SweepKernel {
    /// Updates one site of every chain, and returns the spins that flipped.
    #[inline(always)]
    fn update<W: Word>(
        &self,
        words: &mut [u32],
        seat: &Seat,
        place: &Place,
        random: &[W; BITS],
    ) -> W {
        let lattice = &self.spins.lattice;
        let zero = random[0].splat(0);
        let own = zero.load(words, place.site as usize);
        // The binary digits of the number of neighbours like it. Absent ones count as − and + in turn.
        let (mut alike, mut odd) = ([zero; 3], 0);
        for (line, &at) in self.lines.iter().zip(&place.at) {
            let mut near = [!own; 2];
            for (same, site) in near.iter_mut().zip(line.neighbours(place.site, at)) {
                if (site as usize + 1) * W::LANES <= words.len() {
                    *same = *same ^ zero.load(words, site as usize);
                } else {
                    let filled = u32::from(lattice.outside()) + odd;
                    *same = *same ^ zero.splat((filled >> 1).wrapping_neg());
                    odd = filled & 1;
                }
            }
            let either = near[0] ^ near[1];
            let carry = (near[0] & near[1]) | (either & alike[0]);
            alike = [alike[0] ^ either, alike[1] ^ carry, alike[2] | (alike[1] & carry)];
        }
        let (mut flips, tied) = self.rules[odd as usize].compare(own, alike, random);
        if tied.occupied() != 0 {
            let slices =
                [tied.lanes(), own.lanes(), alike[0].lanes(), alike[1].lanes(), alike[2].lanes()];
            flips =
                flips | zero.load(&self.break_ties(seat, place, odd, tied.occupied(), &slices), 0);
        }
        (own ^ flips).store(words, place.site as usize);
        flips
    }

    /// Those of the tied chains that flip.
    #[inline(never)]
    fn break_ties(
        &self,
        seat: &Seat,
        place: &Place,
        odd: u32,
        lanes: u32,
        [tied, own, ones, twos, fours]: &[[u32; MAX_LANES]; 5],
    ) -> [u32; MAX_LANES] {
        let mut flips = [0; MAX_LANES];
        for lane in set_bits(lanes) {
            for bit in set_bits(tied[lane]) {
                let of = |slice: &[u32; MAX_LANES]| slice[lane] >> bit & 1;
                let threshold = flip_threshold(
                    &self.spins,
                    of(own),
                    of(ones) + 2 * of(twos) + 4 * of(fours),
                    odd,
                );
                let chain = seat.first_chain.wrapping_add((GROUP * lane + bit) as u64);
                let rest = (seat.key.hash(1 + place.site, chain, place.step)[0]
                    ^ of(own).wrapping_neg())
                    >> (BITS + 1);
                flips[lane] |= u32::from(rest < threshold & (u32::MAX >> (BITS + 1))) << bit;
            }
        }
        flips
    }
}

fn set_bits(mut word: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}
