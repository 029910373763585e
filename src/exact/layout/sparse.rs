//! Any matrix, by compressed columns.

use fearless_simd::{Level, dispatch};

use super::{Rows, drain_entries, flushed};

/// A larger palette would not stay in cache.
const PALETTE_BITS: u32 = 14;
const PALETTE_SIZE: usize = 1 << PALETTE_BITS;

/// The diagonal, and the other entries column by column.
pub struct Sparse {
    diagonal: Vec<f64>,
    starts: Vec<u32>,
    /// The row in the low `state_bits`; above them, for a palette, the value's index in it.
    entries: Vec<u32>,
    state_bits: u32,
    values: Values,
    level: Level,
}

enum Values {
    /// One for each entry.
    Listed(Vec<f64>),
    /// The distinct values. A product is limited by memory traffic, and this cuts that to a third.
    Palette(Box<[f64; PALETTE_SIZE]>),
}

impl Sparse {
    /// Transposes `blocks`.
    pub fn new(blocks: Vec<Rows>, states: usize) -> Self {
        let diagonal = blocks.iter().flat_map(|block| &block.diagonal).copied().collect();
        let mut starts = vec![0_u32; states + 1];
        blocks.iter().flat_map(|block| &block.targets).for_each(|&to| starts[to as usize + 1] += 1);
        for state in 0..states {
            starts[state + 1] += starts[state];
        }
        let state_bits = states.next_power_of_two().ilog2();
        let mut palette = Palette::new(u32::BITS - state_bits);
        let coded = blocks
            .iter()
            .flat_map(|block| &block.values)
            .all(|&value| palette.index(value).is_some());

        let mut entries = vec![0; starts[states] as usize];
        let mut listed = vec![0.0; if coded { 0 } else { entries.len() }];
        let mut next = starts.clone();
        drain_entries(blocks, |from, to, value| {
            let place = next[to] as usize;
            next[to] += 1;
            entries[place] = from as u32;
            match coded.then(|| palette.index(value)).flatten() {
                Some(index) => entries[place] |= index << state_bits,
                None => listed[place] = value,
            }
        });
        let values = if coded { Values::Palette(palette.values) } else { Values::Listed(listed) };
        Self { diagonal, starts, entries, state_bits, values, level: Level::new() }
    }

    /// Calls `visit(from, value)` for the nonzero entries of column `to`.
    #[inline(always)]
    pub fn arrivals(&self, to: usize, mut visit: impl FnMut(usize, f64)) {
        if self.diagonal[to] != 0.0 {
            visit(to, self.diagonal[to]);
        }
        for place in self.starts[to] as usize..self.starts[to + 1] as usize {
            let (from, index) = self.decode(self.entries[place]);
            match &self.values {
                Values::Listed(values) => visit(from, values[place]),
                Values::Palette(values) => visit(from, values[index]),
            }
        }
    }

    /// Fills `output` with the product's entries from `first` on.
    pub fn product(&self, input: &[f64], first: usize, output: &mut [f64]) {
        dispatch!(self.level, _simd => self.dispatched_product(input, first, output));
    }

    #[inline(always)]
    fn dispatched_product(&self, input: &[f64], first: usize, output: &mut [f64]) {
        for (to, output) in (first..).zip(output) {
            let column = self.starts[to] as usize..self.starts[to + 1] as usize;
            let entries = &self.entries[column.clone()];
            let arriving = match &self.values {
                Values::Listed(values) => {
                    sum_of(entries, &values[column], |from, value| input[from as usize] * value)
                }
                Values::Palette(values) => sum_of(entries, entries, |entry, _| {
                    let (from, index) = self.decode(entry);
                    input[from] * values[index]
                }),
            };
            *output = flushed(self.diagonal[to] * input[to] + arriving);
        }
    }

    #[inline(always)]
    fn decode(&self, entry: u32) -> (usize, usize) {
        (
            (entry & ((1 << self.state_bits) - 1)) as usize,
            (entry >> self.state_bits) as usize % PALETTE_SIZE,
        )
    }
}

/// Σ term(aᵢ, bᵢ), in four running sums so that the additions overlap.
#[inline(always)]
fn sum_of<A: Copy, B: Copy>(a: &[A], b: &[B], term: impl Fn(A, B) -> f64) -> f64 {
    let ((a_fours, a_rest), (b_fours, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let mut sums = [0.0; 4];
    for (a, b) in a_fours.iter().zip(b_fours) {
        for lane in 0..4 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let rest = a_rest.iter().zip(b_rest).fold(0.0, |sum, (&a, &b)| sum + term(a, b));
    (sums[0] + sums[1]) + (sums[2] + sums[3]) + rest
}

/// Numbers the distinct values in order of appearance. It is asked twice for every entry, and the
/// standard hash map would take longer than the rest of the build.
struct Palette {
    values: Box<[f64; PALETTE_SIZE]>,
    used: usize,
    capacity: usize,
    /// An open-addressed table of indices into `values`, at most half full.
    slots: Vec<Option<u16>>,
}

impl Palette {
    fn new(bits: u32) -> Self {
        Self {
            values: Box::new([0.0; PALETTE_SIZE]),
            used: 0,
            capacity: 1 << bits.min(PALETTE_BITS),
            slots: vec![None; 2 * PALETTE_SIZE],
        }
    }

    /// The index of `value`, or `None` if it is new and there is no room.
    fn index(&mut self, value: f64) -> Option<u32> {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let mut slot = (value.to_bits().wrapping_mul(GOLDEN_RATIO) >> (63 - PALETTE_BITS)) as usize;
        loop {
            match self.slots[slot] {
                Some(index) if self.values[usize::from(index)] == value => {
                    return Some(index.into());
                }
                Some(_) => slot = (slot + 1) % (2 * PALETTE_SIZE),
                None if self.used == self.capacity => return None,
                None => {
                    self.slots[slot] = Some(self.used as u16);
                    self.values[self.used] = value;
                    self.used += 1;
                }
            }
        }
    }
}
