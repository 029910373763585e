//! Which updates of an order of sites read which.
//!
//! Read backwards, an update's outcome is the spin that it overwrote. That spin is read by the
//! updates of the neighbours since the site's previous update, and by that previous update itself.
//! These are the update's *readers*, and they all lie earlier in the order.

use super::chances::{Case, KEY, OWN_PLUS};
use super::ferromagnet::Ferromagnet;
use super::in_stretches;
use crate::backend::Progress;
use crate::error::Result;

#[derive(Clone, Copy)]
pub struct Reader {
    /// How many updates earlier it lies.
    pub back: u32,
    /// What a + spin adds to its case.
    pub stride: Case,
}

/// An update's readers are `first..end`.
#[derive(Clone, Copy)]
pub struct Span {
    first: u32,
    end: u32,
}

/// The `first` of a site's first update, whose outcome is a spin of the start.
const AT_START: u32 = u32::MAX;

pub struct Wiring {
    /// One for each update, but every sweep after the second has the second's. Sharing those keeps
    /// more of a record in the cache.
    spans: Vec<Span>,
    readers: Vec<Reader>,
    /// The updates in a sweep, and 2⁶⁴ over that, rounded up.
    period: u32,
    inverse: u64,
}

impl Wiring {
    pub fn new(magnet: &Ferromagnet, order: &[u32], progress: &Progress) -> Result<Self> {
        let sites = magnet.sites();
        let distinct =
            if magnet.sweep.is_some() { order.len().min(2 * sites) } else { order.len() };
        let mut spans = Vec::with_capacity(distinct);
        let mut readers =
            Vec::with_capacity((distinct as f64 * magnet.readers_per_update()) as usize);
        // For each site, the updates that have read its present spin, with their strides.
        let mut waiting = vec![Vec::<(u32, Case)>::new(); sites];
        let mut is_visited = vec![false; sites];
        for (index, &site) in (0..).zip(&order[..distinct]) {
            in_stretches(index as usize, progress)?;
            let was_visited = std::mem::replace(&mut is_visited[site as usize], true);
            let first = if was_visited { readers.len() as u32 } else { AT_START };
            let reader = |(earlier, stride): (u32, Case)| Reader { back: index - earlier, stride };
            readers.extend(waiting[site as usize].drain(..).map(reader));
            spans.push(Span { first, end: readers.len() as u32 });

            if magnet.network.heeds_own {
                waiting[site as usize].push((index, OWN_PLUS));
            }
            let links = magnet.network.quads(site).as_flattened();
            for link in links.iter().filter(|link| link.stride != 0) {
                waiting[link.site as usize].push((index, KEY * link.stride));
            }
        }
        let inverse = (u64::MAX / sites as u64).wrapping_add(1);
        Ok(Self { spans, readers, period: sites as u32, inverse })
    }

    /// An update's readers, or `None` if it is its site's first.
    #[inline(always)]
    pub fn readers(&self, update: u32) -> Option<&[Reader]> {
        let Span { first, end } = match self.spans.get(update as usize) {
            Some(&span) => span,
            None => self.spans[(self.period + self.place_in_sweep(update)) as usize],
        };
        (first != AT_START).then(|| &self.readers[first as usize..end as usize])
    }

    /// The remainder by the period, with no division (Lemire, Kaser and Kurz 2019).
    #[inline(always)]
    fn place_in_sweep(&self, update: u32) -> u32 {
        let fraction = self.inverse.wrapping_mul(update.into());
        ((u128::from(fraction) * u128::from(self.period)) >> 64) as u32
    }
}
