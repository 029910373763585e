//! A sweep in which every site has a short list of thresholds, as in a glass on a lattice.
//!
//! All chains are at the same site, so its list fits in vectors and a shuffle looks up every chain's
//! threshold at once. Only the leading bits, or *heads*, are compared, which doubles the chains in a
//! vector. They decide for all 32 chains at all but one site in a thousand.

use std::collections::HashMap;

use fearless_simd::prelude::*;
use fearless_simd::{mask16x32, u8x64, u16x32, u32x16};

use super::State;
use super::rule::{LANES, Network};
use crate::kernel::lanes::{MoveRun, Row};
use crate::kernel::word::store;

/// The most neighbours of any site.
const MOST_NEIGHBOURS: usize = 6;
/// Those of a site of a plane lattice, whose list then fits in one page.
const PLANAR: usize = 4;
/// The heads in a *page*, which is one vector, and the most pages that a byte can index.
const PAGE: usize = LANES;
const MOST_PAGES: usize = 4;
/// The bits of a threshold or a uniform that follow its head.
const TAIL_BITS: u32 = 16;

/// A site's turn in the sweep.
struct Turn {
    site: u32,
    /// Where its pages begin.
    first_page: u32,
    /// The [`selector`] of its threshold when it and all its neighbours are −.
    base: u32,
    /// Each neighbour, and what it adds to the selector when it is +. Spare ones add nothing.
    links: [(u32, u32); MOST_NEIGHBOURS],
}

pub struct Shortlists {
    turns: Vec<Turn>,
    pages: Vec<Row<u16, PAGE>>,
    /// The most pages and the most neighbours of any site.
    site_pages: usize,
    degree: usize,
}

/// The indices of the two bytes of the head at `entry`, in both halves of a word.
fn selector(entry: i32) -> u32 {
    stride(entry).wrapping_add(u32::from_ne_bytes([0, 1, 0, 1]))
}

/// What moves a [`selector`] on by so many entries, if the halves are added apart.
fn stride(entries: i32) -> u32 {
    u32::from((entries as u16).wrapping_mul(0x0202)) * 0x0001_0001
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
            let (mut links, mut lowered, mut keys) = ([(site, 0); MOST_NEIGHBOURS], 0, 1);
            let bonds = network.quads(site).as_flattened().iter().filter(|link| link.stride != 0);
            for (index, link) in bonds.enumerate() {
                *links.get_mut(index)? = (link.site, stride(2 * link.stride));
                lowered -= link.stride.min(0);
                keys += link.stride.unsigned_abs() as usize;
                lists.degree = lists.degree.max(index + 1);
            }
            let pages = Some((2 * keys).div_ceil(PAGE)).filter(|&pages| pages <= MOST_PAGES)?;
            lists.site_pages = lists.site_pages.max(pages);
            let least = (network.sites[site as usize].base - lowered) as usize;
            let list = &network.thresholds[2 * least..][..2 * keys];
            let first_page = *first_pages.entry((least, keys)).or_insert_with(|| lists.add(list));
            lists.turns.push(Turn { site, first_page, base: selector(2 * lowered), links });
        }
        // Every site reads as many pages as the longest list has.
        lists.pages.extend([Row::default(); MOST_PAGES]);
        Some(lists)
    }

    /// Adds the pages of a list, and returns the index of the first.
    fn add(&mut self, thresholds: &[u32]) -> u32 {
        let first = self.pages.len() as u32;
        for run in thresholds.chunks(PAGE) {
            let head =
                |entry| run.get(entry).map_or(0, |threshold| (threshold >> TAIL_BITS) as u16);
            self.pages.push(Row(std::array::from_fn(head)));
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
        for _ in 0..moves / self.turns.len() as u64 {
            // Flips are counted in 16 bits.
            for turns in self.turns.chunks(u16::MAX.into()) {
                let mut flips = u16x32::splat(simd, 0);
                for turn in turns {
                    let [low, high] = [tiles[0].word(), tiles[1].word()];
                    let drawn = (low >> (TAIL_BITS + 1)).narrow(high >> (TAIL_BITS + 1));
                    for (copy, spins) in copies.iter_mut().enumerate() {
                        let own = chains(simd, spins[turn.site as usize]);
                        let heads = self.heads::<S, IS_PLANAR>(simd, pages, turn, spins);
                        let mut plus = drawn.simd_lt(heads);
                        if drawn.simd_eq(heads).any_true() {
                            let mut uniforms = Row::default();
                            store(low >> 1, &mut *uniforms, 0);
                            store(high >> 1, &mut *uniforms, 1);
                            plus = chains(simd, in_full(turn.site, spins, uniforms));
                        }
                        spins[turn.site as usize] = plus.to_bitmask() as u32;
                        if copy == 0 {
                            flips = (own ^ plus).select(flips + 1, flips);
                        }
                    }
                }
                let flips: [u16; LANES] = flips.into();
                moved.iter_mut().zip(flips).for_each(|(moved, flips)| *moved += u32::from(flips));
            }
        }
        streams.set_tile(0, &tiles[0]);
        streams.set_tile(1, &tiles[1]);
    }

    /// The head of each chain's threshold.
    #[inline(always)]
    fn heads<S: Simd, const IS_PLANAR: bool>(
        &self,
        simd: S,
        pages: &[Row<u16, PAGE>],
        turn: &Turn,
        spins: &[u32],
    ) -> u16x32<S> {
        let own = (turn.site, stride(1));
        let mut selectors = raised(u32x16::splat(simd, turn.base).bitcast(), spins, own);
        for (index, &link) in turn.links.iter().enumerate() {
            if index < PLANAR || !IS_PLANAR && self.degree > PLANAR {
                selectors = raised(selectors, spins, link);
            }
        }
        let (mut bytes, first) = (selectors.bitcast::<u8x64<S>>(), turn.first_page as usize);
        if IS_PLANAR {
            return u16x32::from_slice(simd, &*pages[first]).swizzle_dyn(bytes);
        }
        let mut heads = u16x32::splat(simd, 0);
        for page in &pages[first..][..self.site_pages] {
            // A selector of another page is out of range, and gives 0.
            heads |= u16x32::from_slice(simd, &**page).swizzle_dyn_precise(bytes);
            bytes -= 2 * PAGE as u8;
        }
        heads
    }
}

/// The chains whose bits are set.
#[inline(always)]
fn chains<S: Simd>(simd: S, bits: u32) -> mask16x32<S> {
    mask16x32::from_bitmask(simd, bits.into())
}

/// The selectors, moved on in the chains where a site is +.
#[inline(always)]
fn raised<S: Simd>(selectors: u16x32<S>, spins: &[u32], (site, stride): (u32, u32)) -> u16x32<S> {
    let simd = selectors.token();
    let is_plus = chains(simd, spins[site as usize]);
    is_plus.select(selectors + u32x16::splat(simd, stride).bitcast::<u16x32<S>>(), selectors)
}
