//! Spins joined by any bonds, updated one site at a time. The CPU holds a word a site, with a bit for
//! each chain. The shader holds a bit a spin.

pub mod census;
pub mod rule;
pub mod shortlists;
pub mod sparse;
pub mod totals;

use std::hint::select_unpredictable;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{Level, i32x4, u32x4};

use super::readout::bit;
use crate::kernel::gather::Indices;
use crate::kernel::lanes::{LaneKernel, LaneShader, MoveRun, Row, framed, tiles};
use crate::kernel::random::{Choices, Streams, Tile, scale_lanes};
use crate::kernel::source::ShaderText;
use crate::kernel::stepper::{Stepper, move_by_move};
use crate::kernel::word::{load, set_bits};
use crate::kernel::{Kernel, Pairing, Reading, States};
use rule::{LANES as N, Network, QUAD, Site, add_where, lane_bits};
use shortlists::Shortlists;
use sparse::{Links, Sparse};
use totals::Tallies;

/// A site with more bonds would take more loop passes than some drivers allow a dispatch.
pub const MOST_SHADER_BONDS: u32 = 1 << 13;

/// With an `order` a step updates those sites in turn, and otherwise one site at random.
pub fn kernel(network: Network, tallies: Tallies, order: Option<Vec<u32>>) -> Arc<dyn Kernel> {
    if let Some(order) = order {
        return framed(NetworkKernel { tallies, ..NetworkKernel::unread(network, order) });
    }
    let (sites, sparse) = (Choices::new(network.sites.len() as u32), Sparse::new(&network));
    framed(NetworkKernel::<false> {
        network,
        tallies,
        sites,
        order: Vec::new(),
        sparse,
        shortlists: None,
    })
}

pub struct NetworkKernel<const SWEEP: bool> {
    network: Network,
    tallies: Tallies,
    sites: Choices,
    order: Vec<u32>,
    /// A quicker form of the links for a random scan, if they allow it.
    sparse: Option<Sparse>,
    /// Likewise for a sweep.
    shortlists: Option<Shortlists>,
}

pub struct State {
    pub simd: Level,
    /// A word for each site.
    pub spins: Vec<u32>,
}

#[derive(Clone)]
pub struct Move {
    /// A sweep heeds the first alone, since all chains update the same site.
    site: Indices<N>,
    uniform: Row<u32, N>,
    /// Where in the order a sweep's next move is.
    turn: usize,
    /// The sites' links, if the network is [`Sparse`].
    links: Option<Links>,
}

impl NetworkKernel<true> {
    /// A sweep that is part of another kernel, which takes its own readings.
    pub fn unread(network: Network, order: Vec<u32>) -> Self {
        let sites = Choices::new(network.sites.len() as u32);
        let shortlists = Shortlists::new(&network, &order);
        Self { network, tallies: Tallies::default(), sites, order, sparse: None, shortlists }
    }
}

impl<const SWEEP: bool> NetworkKernel<SWEEP> {
    /// The part of the shader that updates a site. Its tables begin with the order.
    pub fn update_shader(&self) -> Option<LaneShader> {
        let quads = || self.network.sites.iter().map(|site| site.end - site.first);
        let most = quads().max().filter(|most| most * QUAD as u32 <= MOST_SHADER_BONDS)?;
        let mut tables = self.order.clone();
        let source = (self.network.shader(ShaderText::default(), &mut tables))
            .constant("ONE_QUAD", &quads().all(|quads| quads == 1))
            .code(include_str!("../../../../shaders/spins/network/update.wgsl"));
        let burst = if SWEEP { 1 } else { 2 };
        Some(LaneShader { burst, source, tables, derived: 4, indexed: true, passes: 4 + 2 * most })
    }

    /// A bit for each chain in which a site of a sweep becomes +.
    #[cold]
    #[inline(never)]
    fn decide_in_full<S: Simd>(
        &self,
        simd: S,
        site: u32,
        spins: &[u32],
        uniform: Row<u32, N>,
    ) -> u32 {
        simd.vectorize(
            #[inline(always)]
            || {
                let mut drawn = Move { uniform, ..self.blank_draw() };
                drawn.site.set(0, S::u32s::splat(simd, site));
                let keys = self.keys(simd, spins, spins, &drawn);
                self.network.decide(simd, &keys, spins[site as usize], &drawn.uniform)
            },
        )
    }

    /// Completes a move whose sites have been chosen.
    #[inline(always)]
    fn fetch_links<S: Simd>(&self, simd: S, drawn: &mut Move) {
        if !SWEEP && let (Some(sparse), Some(links)) = (&self.sparse, &mut drawn.links) {
            sparse.fetch(simd, &drawn.site, links);
        }
    }

    /// The drawn site's spin in each chain.
    #[inline(always)]
    fn own<S: Simd>(&self, simd: S, spins: &[u32], drawn: &Move) -> u32 {
        if SWEEP {
            return spins[drawn.site[0] as usize];
        }
        let (bits, mut own) = (lane_bits(), 0);
        for tile in tiles::<S, N>() {
            let words: S::u32s = drawn.site.entries(simd, spins, tile);
            own |= (words & bits.tile(simd, tile)).simd_ne(0).to_bitmask() << (tile * S::u32s::LEN);
        }
        own as u32
    }

    /// The drawn site's key in each chain. Neighbours that raise it are read from `raising`, and the
    /// others from `lowering`.
    #[inline(always)]
    fn keys<S: Simd>(
        &self,
        simd: S,
        raising: &[u32],
        lowering: &[u32],
        drawn: &Move,
    ) -> Row<i32, N> {
        if !SWEEP && let Some(links) = &drawn.links {
            return links.keys(simd, raising, lowering);
        }
        let source = |stride: i32| select_unpredictable(stride < 0, lowering, raising);
        let mut keys = Row([self.network.sites[drawn.site[0] as usize].base; N]);
        if SWEEP {
            for link in self.network.quads(drawn.site[0]).as_flattened() {
                add_where(
                    &mut keys,
                    link.stride,
                    source(link.stride)[link.site as usize],
                    lane_bits(),
                );
            }
            return keys;
        }
        let (sites, quads) = (&self.network.sites[..], &self.network.quads[..]);
        for (lane, (key, &site)) in keys.iter_mut().zip(drawn.site.iter()).enumerate() {
            let Site { first, end, base, .. } = sites[site as usize];
            // In vectors, since a compiler turns the same sum of scalars into branches on the spins.
            let mut sums = i32x4::splat(simd, 0);
            for quad in &quads[first as usize..end as usize] {
                let words =
                    u32x4::from_fn(simd, |at| source(quad[at].stride)[quad[at].site as usize]);
                let is_plus = (words << (31 - lane as u32)).cast_signed() >> 31;
                let links: &[i32] = bytemuck::cast_slice(quad);
                sums += load::<S, i32x4<S>>(simd, links, 0)
                    .unzip_high(load::<S, i32x4<S>>(simd, links, 1))
                    & is_plus;
            }
            *key = base + sums.reduce_sum();
        }
        keys
    }

    #[inline(always)]
    fn flip<S: Simd>(&self, simd: S, spins: &mut [u32], drawn: &Move, flips: u32) {
        if SWEEP {
            spins[drawn.site[0] as usize] ^= flips;
        } else {
            // Every chain writes, since a loop over the flips would end at a mispredicted branch.
            let (lanes, mut bits) = (lane_bits(), Row::default());
            for tile in tiles::<S, N>() {
                bits.set_tile::<S>(tile, lanes.tile(simd, tile) & flips);
            }
            // Reading the bits from memory is quicker than taking the vectors apart.
            drawn.site.toggle(spins, std::hint::black_box(&bits));
        }
    }
}

#[inline(always)]
fn count(flips: u32, moved: &mut Row<u32, N>) {
    add_where::<N>(bytemuck::cast_mut(&mut moved.0), 1, flips, lane_bits());
}

impl<const SWEEP: bool> LaneKernel<N> for NetworkKernel<SWEEP> {
    type State = State;
    const BOUNDS: bool = true;

    fn words(&self) -> usize {
        self.network.sites.len().div_ceil(32)
    }

    fn proposals(&self) -> u32 {
        if SWEEP { self.sites.count } else { 1 }
    }

    fn cost(&self) -> f64 {
        let (sites, quads) = (f64::from(self.sites.count), self.network.quads.len() as f64);
        let uncached = if quads <= f64::from(1 << 14) { 1.0 } else { 2.0 };
        if SWEEP { 0.8 * sites + 0.2 * quads } else { uncached * (3.5 + 2.0 * quads / sites) }
    }

    fn load(&self, simd: Level, states: States) -> State {
        let states: [_; N] = std::array::from_fn(|lane| states.get(lane));
        let word = |site| (0..N).fold(0, |word, lane| word | bit(states[lane], site) << lane);
        State { simd, spins: (0..self.sites.count).map(word).collect() }
    }

    fn store(&self, state: &State, lane: usize, words: &mut [u32]) {
        for (word, run) in words.iter_mut().zip(state.spins.chunks(32)) {
            *word = run.iter().rfold(0, |word, spins| word << 1 | spins >> lane & 1);
        }
    }

    #[inline(always)]
    fn run<S: Simd>(&self, run: MoveRun<S, Self::State, N>) {
        match &self.shortlists {
            Some(lists) if SWEEP && run.pairing != Pairing::Bounding => {
                let simd = run.simd;
                lists.run(run, |site, spins, uniforms| {
                    self.decide_in_full(simd, site, spins, uniforms)
                });
            }
            _ => move_by_move(self, run),
        }
    }

    fn observe(&self, state: &mut State, wanted: &[Reading], visit: &mut dyn FnMut(&[u32])) {
        let totals = self.tallies.of_group(state.simd, &self.network, &state.spins, 1);
        wanted.iter().for_each(|&reading| visit(&self.tallies.read(&totals, reading)));
    }

    fn differs(&self, [first, second]: &[State; 2], lane: usize) -> bool {
        let apart = |(ours, theirs): (&[u32], &[u32])| {
            ours.iter().zip(theirs).fold(0, |apart, (a, b)| apart | a ^ b) >> lane & 1 == 1
        };
        first.spins.chunks(64).zip(second.spins.chunks(64)).any(apart)
    }

    fn shader(&self) -> Option<LaneShader> {
        let mut shader = self.update_shader()?;
        shader.source = (self.tallies.shader(shader.source, &mut shader.tables))
            .constant("SITES", &self.sites.count)
            .constant("SWEEP", &SWEEP)
            .code(include_str!("../../../../shaders/spins/coupling.wgsl"))
            .code(include_str!("../../../../shaders/spins/network/spins.wgsl"))
            .code(include_str!("../../../../shaders/spins/network/mod.wgsl"));
        Some(shader)
    }

    fn why_no_shader(&self) -> &'static str {
        "this model has no shader, since a site has more than 8,192 bonds"
    }

    fn derived(&self, state: &[u32]) -> Vec<u32> {
        let totals = self.tallies.totals::<1>(&self.network, |site| bit(state, site));
        totals.map(|[total]| total as u32).to_vec()
    }
}

impl<const SWEEP: bool> Stepper<N> for NetworkKernel<SWEEP> {
    type Draw = Move;

    #[inline(always)]
    fn blank_draw(&self) -> Move {
        let links = self.sparse.as_ref().map(Sparse::blank_links);
        Move {
            site: Indices::new(self.sites.count as usize),
            uniform: Row::default(),
            turn: 0,
            links,
        }
    }

    #[inline(always)]
    fn draw<S: Simd>(&self, simd: S, streams: &mut Streams<N>, drawn: &mut Move) {
        if SWEEP {
            drawn.site.set(0, S::u32s::splat(simd, self.order[drawn.turn]));
            drawn.turn = if drawn.turn + 1 == self.order.len() { 0 } else { drawn.turn + 1 };
        }
        for tile in tiles::<S, N>() {
            streams.with_tile(
                simd,
                tile,
                #[inline(always)]
                |streams: &mut Tile<S>| {
                    if !SWEEP {
                        let word = streams.unbiased(self.sites);
                        drawn.site.set(tile, scale_lanes::<S, _, S::u64s>(word, self.sites.count));
                    }
                    drawn.uniform.set_tile::<S>(tile, streams.word() >> 1);
                },
            );
        }
        self.fetch_links(simd, drawn);
    }

    #[inline(always)]
    fn apply<S: Simd>(&self, simd: S, state: &mut State, drawn: &Move, moved: &mut Row<u32, N>) {
        let (own, keys) = (
            self.own(simd, &state.spins, drawn),
            self.keys(simd, &state.spins, &state.spins, drawn),
        );
        let flips = own ^ self.network.decide(simd, &keys, own, &drawn.uniform);
        self.flip(simd, &mut state.spins, drawn, flips);
        count(flips, moved);
    }

    /// The upper copy's site becomes + if that of any state between the two could, and the lower
    /// copy's if all must. Thresholds have to rise with the key, but may go either way with the own spin.
    #[inline(always)]
    fn bound<S: Simd>(
        &self,
        simd: S,
        [upper, lower]: &mut [State; 2],
        drawn: &Move,
        moved: &mut Row<u32, N>,
    ) {
        let owns = [self.own(simd, &upper.spins, drawn), self.own(simd, &lower.spins, drawn)];
        let greatest = self.keys(simd, &upper.spins, &lower.spins, drawn);
        let least = self.keys(simd, &lower.spins, &upper.spins, drawn);
        let (mut could, mut must) = (0, u32::MAX);
        for &own in &owns[..if owns[0] == owns[1] || !self.network.heeds_own { 1 } else { 2 }] {
            could |= self.network.decide(simd, &greatest, own, &drawn.uniform);
            must &= self.network.decide(simd, &least, own, &drawn.uniform);
        }
        self.flip(simd, &mut upper.spins, drawn, owns[0] ^ could);
        self.flip(simd, &mut lower.spins, drawn, owns[1] ^ must);
        count(owns[0] ^ could, moved);
    }

    /// As on a lattice, the second copy goes on from a site where they disagree to the next such site.
    #[inline(always)]
    fn couple<S: Simd>(
        &self,
        simd: S,
        [first, second]: &[State; 2],
        drawn: &Move,
        adapted: &mut Move,
    ) -> bool {
        if SWEEP {
            return false;
        }
        let mut sites = *drawn.site;
        for lane in
            set_bits(self.own(simd, &first.spins, drawn) ^ self.own(simd, &second.spins, drawn))
        {
            let site = sites[lane] as usize;
            let disagrees =
                |&site: &usize| (first.spins[site] ^ second.spins[site]) >> lane & 1 == 1;
            let next = (site + 1..first.spins.len()).chain(0..site).find(disagrees);
            sites[lane] = next.unwrap_or(site) as u32;
        }
        for tile in tiles::<S, N>() {
            adapted.site.set(tile, sites.tile(simd, tile));
        }
        adapted.uniform = drawn.uniform;
        self.fetch_links(simd, adapted);
        true
    }
}
