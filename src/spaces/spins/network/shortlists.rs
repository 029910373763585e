//! A sweep in which every site has a short list of thresholds, as in a glass on a lattice.
//!
//! All chains are at the same site, so its list fits in vectors and a shuffle looks up every chain's
//! threshold at once. Only the two leading bytes, or *heads*, are compared. They decide for all
//! 32 chains at all but one site in two thousand.

use std::collections::HashMap;

use fearless_simd::prelude::*;
use fearless_simd::{mask8x32, u8x32, u8x64, u16x32, u32x8, u32x16};

use super::State;
use super::rule::{LANES, Network};
use crate::kernel::CERTAIN;
use crate::kernel::lanes::{MoveRun, Row};
use crate::kernel::word::{ones_by_bit, store};

/// The most neighbours of any site.
const MOST_NEIGHBOURS: usize = 6;
/// The neighbours of a site of a plane lattice, whose list then fits in one page.
const PLANAR: usize = 4;
/// The heads in a *page*, which is as many as one shuffle reaches, and the most pages of a list.
const PAGE: usize = 32;
const MOST_PAGES: usize = 4;
/// The bits of a threshold or a uniform that follow its head.
const TAIL_BITS: u32 = 15;
/// The turns that a [`FlipLog`] holds.
const LOGGED: usize = 2048;

/// The low bytes of some heads, and then the high ones.
type Page = Row<[u8; PAGE], 2>;
/// The same for the chains' heads.
type Heads<S> = u8x64<S>;

/// A site's turn in the sweep.
struct Turn {
    site: u32,
    /// Where its pages begin.
    first_page: u32,
    /// The entry of its list when it and all its neighbours are −.
    base: Repeated,
    /// Each neighbour, and what it adds to the entry when it is +. Spare ones add nothing.
    links: [(u32, Repeated); MOST_NEIGHBOURS],
}

/// A byte four times over, since a vector is filled more cheaply from a word.
#[derive(Clone, Copy)]
struct Repeated(u32);

impl Repeated {
    /// The number is taken modulo 256.
    fn new(number: i32) -> Self {
        Self(u32::from_ne_bytes([number as u8; 4]))
    }

    #[inline(always)]
    fn splat<S: Simd>(self, simd: S) -> u8x32<S> {
        u32x8::splat(simd, self.0).bitcast()
    }
}

pub struct Shortlists {
    turns: Vec<Turn>,
    pages: Vec<Page>,
    /// The most pages and the most neighbours of any site.
    site_pages: usize,
    degree: usize,
}

impl Shortlists {
    /// `None` if thresholds are interpolated, or some site has too many of them or of neighbours.
    pub fn new(network: &Network, order: &[u32]) -> Option<Self> {
        if network.fraction_bits != 0 {
            return None;
        }
        let mut lists = Self { turns: Vec::new(), pages: Vec::new(), site_pages: 1, degree: 0 };
        let mut first_pages = HashMap::new();
        for &site in order {
            let mut links = [(site, Repeated::new(0)); MOST_NEIGHBOURS];
            let (mut lowered, mut keys) = (0, 1);
            let bonds = network.quads(site).as_flattened().iter().filter(|link| link.stride != 0);
            for (index, link) in bonds.enumerate() {
                *links.get_mut(index)? = (link.site, Repeated::new(2 * link.stride));
                lowered -= link.stride.min(0);
                keys += link.stride.unsigned_abs() as usize;
                lists.degree = lists.degree.max(index + 1);
            }
            let pages = Some((2 * keys).div_ceil(PAGE)).filter(|&pages| pages <= MOST_PAGES)?;
            lists.site_pages = lists.site_pages.max(pages);
            let least = (network.sites[site as usize].base - lowered) as usize;
            let list = &network.thresholds[2 * least..][..2 * keys];
            let first_page = *first_pages.entry((least, keys)).or_insert_with(|| lists.add(list));
            lists.turns.push(Turn { site, first_page, base: Repeated::new(2 * lowered), links });
        }
        // Every site reads as many pages as the longest list has.
        lists.pages.extend([Page::default(); MOST_PAGES]);
        Some(lists)
    }

    /// Adds the pages of a list, and returns the index of the first.
    fn add(&mut self, thresholds: &[u32]) -> u32 {
        let first = self.pages.len() as u32;
        for run in thresholds.chunks(PAGE) {
            let mut page = Page::default();
            for (entry, &threshold) in run.iter().enumerate() {
                // A certain threshold gets the greatest head, which no uniform's is above.
                let head = (threshold.min(CERTAIN - 1) >> TAIL_BITS) as u16;
                [page[0][entry], page[1][entry]] = head.to_le_bytes();
            }
            self.pages.push(page);
        }
        first
    }

    /// Makes whole sweeps. Where the heads do not decide, `in_full` is given the site, the spins and
    /// the uniforms, and returns a bit for each chain in which it becomes +.
    #[inline(always)]
    pub fn run<S: Simd>(
        &self,
        run: MoveRun<S, State, LANES>,
        in_full: impl Fn(u32, &[u32], Row<u32, LANES>) -> u32,
    ) {
        let is_planar = self.degree <= PLANAR && self.site_pages == 1;
        match (run.copies.len(), is_planar) {
            (1, true) => self.sweep::<S, 1, true>(run, in_full),
            (1, false) => self.sweep::<S, 1, false>(run, in_full),
            _ => self.sweep::<S, 2, false>(run, in_full),
        }
    }

    #[inline(always)]
    fn sweep<S: Simd, const COPIES: usize, const IS_PLANAR: bool>(
        &self,
        MoveRun { simd, streams, copies, moves, moved, .. }: MoveRun<S, State, LANES>,
        in_full: impl Fn(u32, &[u32], Row<u32, LANES>) -> u32,
    ) {
        let mut states = copies.iter_mut().map(|state| &mut state.spins[..]);
        let mut copies: [_; COPIES] = std::array::from_fn(|_| states.next().unwrap_or_default());
        let mut tiles = [streams.tile::<S, u32x16<S>>(simd, 0), streams.tile(simd, 1)];
        let pages = &self.pages[..];
        let mut log = FlipLog { flips: [0; LOGGED], len: 0, moved };
        for _ in 0..moves / self.turns.len() as u64 {
            for turns in self.turns.chunks(LOGGED) {
                for (turn, flips) in turns.iter().zip(log.room(simd, turns.len())) {
                    let words = [tiles[0].word(), tiles[1].word()];
                    let drawn = heads_of_uniforms(words);
                    for (copy, spins) in copies.iter_mut().enumerate() {
                        let own = spins[turn.site as usize];
                        let heads = self.heads::<S, IS_PLANAR>(simd, pages, turn, spins);
                        let plus = chains_below(drawn, heads).unwrap_or_else(
                            #[inline(always)]
                            || in_full(turn.site, spins, uniforms(words)),
                        );
                        spins[turn.site as usize] = plus;
                        if copy == 0 {
                            *flips = own ^ plus;
                        }
                    }
                }
            }
        }
        log.count(simd);
        streams.set_tile(0, &tiles[0]);
        streams.set_tile(1, &tiles[1]);
    }

    /// The head of each chain's threshold.
    #[inline(always)]
    fn heads<S: Simd, const IS_PLANAR: bool>(
        &self,
        simd: S,
        pages: &[Page],
        turn: &Turn,
        spins: &[u32],
    ) -> Heads<S> {
        let mut entries = raised(turn.base.splat(simd), spins, (turn.site, Repeated::new(1)));
        for (index, &link) in turn.links.iter().enumerate() {
            if index < PLANAR || !IS_PLANAR && self.degree > PLANAR {
                entries = raised(entries, spins, link);
            }
        }
        let (mut heads, first) = ([u8x32::splat(simd, 0); 2], turn.first_page as usize);
        for page in &pages[first..][..if IS_PLANAR { 1 } else { self.site_pages }] {
            for byte in 0..2 {
                let bytes = u8x32::from_slice(simd, &page[byte]);
                heads[byte] |= if IS_PLANAR {
                    bytes.swizzle_dyn(entries)
                } else {
                    // An entry of another page is out of range, and gives 0.
                    bytes.swizzle_dyn_precise(entries)
                };
            }
            entries -= PAGE as u8;
        }
        heads[0].combine(heads[1])
    }
}

/// The flips of recent turns, with a bit for each chain. Counting many at once is quicker.
struct FlipLog<'a> {
    flips: [u32; LOGGED],
    len: usize,
    moved: &'a mut Row<u32, LANES>,
}

impl FlipLog<'_> {
    /// Room for so many more turns, which the caller fills.
    #[inline(always)]
    fn room<S: Simd>(&mut self, simd: S, turns: usize) -> &mut [u32] {
        if self.len + turns > LOGGED {
            self.count(simd);
        }
        self.len += turns;
        &mut self.flips[self.len - turns..self.len]
    }

    /// Empties the log into each chain's count of moves.
    #[inline(always)]
    fn count<S: Simd>(&mut self, simd: S) {
        let flips = ones_by_bit(simd, &self.flips[..std::mem::take(&mut self.len)]);
        self.moved.iter_mut().zip(flips).for_each(|(moved, flips)| *moved += flips);
    }
}

/// The uniforms that these random words make.
#[inline(always)]
fn uniforms<S: Simd>([first, second]: [u32x16<S>; 2]) -> Row<u32, LANES> {
    let mut uniforms = Row::default();
    store(first >> 1, &mut *uniforms, 0);
    store(second >> 1, &mut *uniforms, 1);
    uniforms
}

/// The heads of those uniforms, which are the high halves of the words.
#[inline(always)]
fn heads_of_uniforms<S: Simd>([first, second]: [u32x16<S>; 2]) -> Heads<S> {
    let heads = first.bitcast::<u16x32<S>>().unzip_high(second.bitcast::<u16x32<S>>());
    let (early, late) = heads.bitcast::<u8x64<S>>().split();
    let (low, high) = early.deinterleave(late);
    low.combine(high)
}

/// A bit for each chain whose `drawn` head is below its threshold's, or `None` if any chain's are equal.
#[inline(always)]
fn chains_below<S: Simd>(drawn: Heads<S>, thresholds: Heads<S>) -> Option<u32> {
    let halves = |bits: u64| (bits as u32, (bits >> LANES) as u32);
    let (low_is_below, high_is_below) = halves(drawn.simd_lt(thresholds).to_bitmask());
    let (low_is_equal, high_is_equal) = halves(drawn.simd_eq(thresholds).to_bitmask());
    (high_is_equal & low_is_equal == 0).then_some(high_is_below | high_is_equal & low_is_below)
}

/// The entries, moved on in the chains where a site is +.
#[inline(always)]
fn raised<S: Simd>(entries: u8x32<S>, spins: &[u32], (site, stride): (u32, Repeated)) -> u8x32<S> {
    let simd = entries.token();
    let is_plus = mask8x32::from_bitmask(simd, spins[site as usize].into());
    entries + (stride.splat(simd) & is_plus.to_vector().cast_unsigned())
}
