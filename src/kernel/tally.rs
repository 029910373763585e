//! Turns readings into integers that merge exactly, in any order: histograms and exact sums.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use serde::{Deserialize, Serialize};

use super::{Block, Reading, UNMET};

pub const WGSL: &str = include_str!("../../shaders/kernel/tally.wgsl");

/// How one reading is binned. Values beyond the bins count in the outer ones.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub reading: Reading,
    pub bins: u32,
    pub edges: Edges,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Edges {
    /// The reading is an `i32`, and bins are 2^`shift` wide.
    Integer { low: i32, shift: u32 },
    /// The reading is an `f32`.
    Real { low: f32, per_unit: f32 },
}

/// An [`Axis`] as the shader reads it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct DeviceAxis {
    reading: u32,
    bins: u32,
    offset: u32,
    real: u32,
    low: u32,
    width: u32,
}

impl Axis {
    /// Bin 1 counts the pairs that have not met.
    pub const UNMET: Self = Self::cells(UNMET, 2);

    /// A bin for each of the values `0..cells`.
    pub const fn cells(reading: Reading, cells: u32) -> Self {
        Self { reading, bins: cells, edges: Edges::Integer { low: 0, shift: 0 } }
    }

    #[inline(always)]
    pub fn bin(&self, value: u32) -> usize {
        let bin = match self.edges {
            Edges::Integer { low, shift } => {
                ((value as i32).max(low).wrapping_sub(low) as u32) >> shift
            }
            Edges::Real { low, per_unit } => ((f32::from_bits(value) - low) * per_unit) as u32,
        };
        bin.min(self.bins - 1) as usize
    }

    fn is_real(&self) -> bool {
        matches!(self.edges, Edges::Real { .. })
    }
}

/// What is counted at each checkpoint.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    pub axes: Vec<Axis>,
    /// Whether the first axis's readings are summed too.
    pub with_moments: bool,
}

impl Watch {
    pub fn bins(&self) -> usize {
        self.axes.iter().map(|axis| axis.bins as usize).sum()
    }

    /// Where an axis's bins lie in a half of a [`Snapshot`].
    pub fn span(&self, axis: usize) -> Range<usize> {
        let begin = self.axes[..axis].iter().map(|axis| axis.bins as usize).sum();
        begin..begin + self.axes[axis].bins as usize
    }

    /// Whether every axis counts this many chains.
    pub fn is_whole(&self, snapshot: &Snapshot, chains: u64) -> bool {
        (0..self.axes.len()).all(|axis| {
            self.span(axis).map(|bin| u128::from(snapshot.count(bin))).sum::<u128>()
                == chains.into()
        })
    }

    pub fn device_axes(&self) -> Vec<DeviceAxis> {
        let describe = |(index, axis): (usize, &Axis)| {
            let (low, width) = match axis.edges {
                Edges::Integer { low, shift } => (low as u32, shift),
                Edges::Real { low, per_unit } => (low.to_bits(), per_unit.to_bits()),
            };
            let (offset, real) = (self.span(index).start as u32, axis.is_real().into());
            DeviceAxis { reading: axis.reading.0, bins: axis.bins, offset, real, low, width }
        };
        self.axes.iter().enumerate().map(describe).collect()
    }

    /// Adds the `live` chains of a block, whose first chain has an even index.
    pub fn count(
        &self,
        readings: &[Reading],
        block: &mut dyn Block,
        live: Range<usize>,
        snapshot: &mut Snapshot,
    ) {
        let (mut axes, mut offset) = (self.axes.iter(), 0);
        block.observe(readings, &mut |values| {
            let Some(axis) = axes.next() else { return };
            if offset == 0 && self.with_moments {
                snapshot.moments.add(&values[live.clone()], axis.is_real());
            }
            for chain in live.clone() {
                snapshot.halves[chain & 1][offset + axis.bin(values[chain])] += 1;
            }
            offset += axis.bins as usize;
        });
    }
}

/// The counts at one checkpoint.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The bins of every axis, for the chains of even and of odd index.
    pub halves: [Vec<u64>; 2],
    pub moments: Moments,
}

impl Snapshot {
    pub fn new(watch: &Watch) -> Self {
        Self { halves: [vec![0; watch.bins()], vec![0; watch.bins()]], moments: Moments::default() }
    }

    pub fn merge(&mut self, other: &Self) {
        for (ours, theirs) in self.halves.iter_mut().zip(&other.halves) {
            ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours += theirs);
        }
        other.moments.0.iter().for_each(|bucket| self.moments.merge(bucket));
    }

    pub fn parts(&self) -> [&[u64]; 2] {
        [&self.halves[0], &self.halves[1]]
    }

    /// The chains of both halves in a bin.
    pub fn count(&self, bin: usize) -> u64 {
        self.halves[0][bin] + self.halves[1][bin]
    }
}

/// The counts of some chains over a stretch of steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub snapshots: Vec<Snapshot>,
    /// Proposals that moved a chain.
    pub moves: u64,
}

impl Tally {
    /// Adds the counts of other chains at the same checkpoints.
    pub fn merge(&mut self, other: Self) {
        self.moves += other.moves;
        if self.snapshots.is_empty() {
            self.snapshots = other.snapshots;
        } else {
            self.snapshots
                .iter_mut()
                .zip(&other.snapshots)
                .for_each(|(ours, theirs)| ours.merge(theirs));
        }
    }

    /// Adds the later counts of the same chains.
    pub fn extend(&mut self, later: Self) {
        self.moves += later.moves;
        self.snapshots.extend(later.snapshots);
    }
}

/// Readings of one sign and about one size, as multiples of a common power of two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bucket {
    /// 32 if negative, plus an eighth of a float's exponent field.
    pub index: u32,
    pub count: u64,
    pub sum: u128,
    pub squares: u128,
}

/// The sums of some readings and of their squares, with no rounding. Sorted by bucket.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Moments(Vec<Bucket>);

impl Moments {
    pub const BUCKETS: usize = 64;

    /// A value's bucket, and its size in that bucket's units.
    #[inline(always)]
    fn split(value: u32, real: bool) -> (u32, u32) {
        if !real {
            return (value >> 26 & 32, (value as i32).unsigned_abs());
        }
        let exponent = value >> 23 & 255;
        let mantissa = if exponent == 0 { 0 } else { value & 0x7f_ffff | 0x80_0000 };
        (if exponent == 0 { 0 } else { value >> 26 }, mantissa << (exponent & 7))
    }

    fn add(&mut self, values: &[u32], real: bool) {
        let present = values.iter().fold(0u64, |set, &value| set | 1 << Self::split(value, real).0);
        for index in (0..Self::BUCKETS as u32).filter(|index| present >> index & 1 == 1) {
            let mut bucket = Bucket { index, ..Bucket::default() };
            for (_, size) in
                values.iter().map(|&value| Self::split(value, real)).filter(|it| it.0 == index)
            {
                bucket.count += 1;
                bucket.sum += u128::from(size);
                bucket.squares += u128::from(u64::from(size) * u64::from(size));
            }
            self.merge(&bucket);
        }
    }

    pub fn merge(&mut self, other: &Bucket) {
        match self.0.binary_search_by_key(&other.index, |bucket| bucket.index) {
            Ok(found) => {
                let bucket = &mut self.0[found];
                bucket.count += other.count;
                bucket.sum += other.sum;
                bucket.squares += other.squares;
            }
            Err(place) if other.count > 0 => self.0.insert(place, *other),
            Err(_) => {}
        }
    }

    /// The moments of a histogram with a bin for each of the values 0, 1, ….
    pub fn of_cells(counts: impl Iterator<Item = u64>) -> Self {
        let mut bucket = Bucket::default();
        for (value, count) in (0u128..).zip(counts) {
            bucket.count += count;
            bucket.sum += value * u128::from(count);
            bucket.squares += value * value * u128::from(count);
        }
        Self(vec![bucket])
    }

    /// The mean and the standard deviation of the readings.
    pub fn mean_and_sd(&self, real: bool) -> (f64, f64) {
        let summary = |bucket: &Bucket| {
            let unit =
                if real { libm::exp2(f64::from(8 * (bucket.index & 31)) - 150.0) } else { 1.0 };
            let (count, sign) = (bucket.count as f64, if bucket.index < 32 { 1.0 } else { -1.0 });
            // Centring in integers first leaves nothing to cancel in floating point.
            let (centre, rest) =
                (bucket.sum / u128::from(bucket.count), bucket.sum % u128::from(bucket.count));
            let spread = (bucket.squares - centre * (bucket.sum + rest)) as f64
                - (rest as f64).powi(2) / count;
            (count, sign * unit * (centre as f64 + rest as f64 / count), unit * unit * spread)
        };
        let parts: Vec<_> = self.0.iter().filter(|bucket| bucket.count > 0).map(summary).collect();
        let count: f64 = parts.iter().map(|part| part.0).sum();
        let mean: f64 = parts.iter().map(|part| part.0 / count * part.1).sum();
        let spread: f64 = parts.iter().map(|part| part.2 + part.0 * (part.1 - mean).powi(2)).sum();
        (mean, (spread.max(0.0) / (count - 1.0).max(1.0)).sqrt())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_survive_offsets_signs_and_scales() {
        let mut integers = Moments::default();
        integers.add(&[16_000_001, 16_000_002, 16_000_003], false);
        assert_eq!(integers.mean_and_sd(false), (16_000_002.0, 1.0));

        let values = [-3e20f32, 0.0, 1e-9, 0.5, 7e20, -0.25];
        let mut reals = Moments::default();
        reals.add(&values.map(f32::to_bits), true);
        let mean = values.iter().map(|&value| f64::from(value)).sum::<f64>() / 6.0;
        let variance =
            values.iter().map(|&value| (f64::from(value) - mean).powi(2)).sum::<f64>() / 5.0;
        let found = reals.mean_and_sd(true);
        assert!(
            (found.0 / mean - 1.0).abs() < 1e-14 && (found.1 / variance.sqrt() - 1.0).abs() < 1e-14
        );
    }
}
