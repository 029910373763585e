//! What the two lattice kernels share: the update rule as a table, and the readings of a state.

use super::lattice::Lattice;
use crate::kernel::Reading;
use crate::kernel::source::ShaderText;

/// The number of + spins.
pub const UPS: Reading = Reading(0);
pub const ABS_MAGNETIZATION: Reading = Reading(1);
/// An integer without a field, and otherwise a float.
pub const ENERGY: Reading = Reading(2);
/// The number of sites that differ from [`Spins::pattern`].
pub const OFF_PATTERN: Reading = Reading(3);
/// Of the number of + spins.
pub const PARITY: Reading = Reading(4);
/// 0, 1 or 2 as the magnetization is negative, zero or positive.
pub const SIGN: Reading = Reading(5);
/// Broken bonds after odd sites less those after even ones, counted by sweeps of a line only.
pub const IMBALANCE: Reading = Reading(6);
/// The spins as the bits of a number, on lattices of at most [`NUMBERED_SITES`].
pub const STATE: Reading = Reading(7);
/// The size of the overlap with [`Spins::pattern`]. A network's readings have the two numbers before it.
pub const ABS_OVERLAP: Reading = Reading(10);

pub const NUMBERED_SITES: u32 = 16;

/// The field's term is rounded to a multiple of this, which keeps a GPU from fusing the product
/// into the sum and so getting other bits.
const FIELD_QUANTUM: f32 = 1.0 / (1 << 20) as f32;

#[derive(Clone)]
pub struct Spins {
    pub lattice: Lattice,
    /// A site becomes + if its uniform is below the entry at [`situation`]. Laziness is folded in,
    /// and a shared uniform gives a monotone coupling wherever the entries increase.
    pub thresholds: [u32; 32],
    pub field: f32,
    /// A state to compare with.
    pub pattern: Option<Vec<u32>>,
}

/// An index into [`Spins::thresholds`], from a site's own spin plus one and the sum over its 2·dim
/// neighbours of their spin plus one.
#[inline(always)]
pub fn situation(own: u32, around: u32) -> usize {
    ((8 * own + around) & 31) as usize
}

/// The counts from which a state's readings follow.
#[derive(Clone, Copy, Default)]
pub struct Totals {
    pub ups: u32,
    pub broken: u32,
    pub off_pattern: u32,
    pub odd_broken: u32,
    pub number: u32,
}

/// What turns [`Totals`] into readings.
#[derive(Default)]
pub struct Readout {
    pub sites: u32,
    /// The energy with no bond broken and no field, negated.
    pub bonds: u32,
    pub field: f32,
}

impl Readout {
    #[inline]
    pub fn read(&self, totals: &Totals, reading: Reading) -> u32 {
        let magnetization = 2 * totals.ups as i32 - self.sites as i32;
        match reading {
            UPS => totals.ups,
            ABS_MAGNETIZATION => magnetization.unsigned_abs(),
            ENERGY => {
                let bonds = 2 * totals.broken as i32 - self.bonds as i32;
                if self.field == 0.0 {
                    return bonds as u32;
                }
                let quanta = (self.field / FIELD_QUANTUM * magnetization as f32).round_ties_even();
                (bonds as f32 - quanta * FIELD_QUANTUM).to_bits()
            }
            OFF_PATTERN => totals.off_pattern,
            ABS_OVERLAP => self.sites.abs_diff(2 * totals.off_pattern),
            PARITY => totals.ups & 1,
            SIGN => (magnetization.signum() + 1) as u32,
            IMBALANCE => (2 * totals.odd_broken).wrapping_sub(totals.broken),
            _ => totals.number,
        }
    }

    /// The WGSL, which needs the constants `SITES` and `BONDS`. The field, in quanta, goes in the
    /// tables, so that one compiled shader serves every field.
    pub fn shader(&self, source: ShaderText, tables: &mut Vec<u32>) -> ShaderText {
        let field_at = tables.len();
        tables.push((self.field / FIELD_QUANTUM).to_bits());
        source
            .constant("HAS_FIELD", &(self.field != 0.0))
            .count("FIELD_AT", field_at)
            .constant("FIELD_QUANTUM", &FIELD_QUANTUM)
            .constant("UPS", &UPS)
            .constant("ABS_MAGNETIZATION", &ABS_MAGNETIZATION)
            .constant("ENERGY", &ENERGY)
            .constant("OFF_PATTERN", &OFF_PATTERN)
            .constant("ABS_OVERLAP", &ABS_OVERLAP)
            .constant("PARITY", &PARITY)
            .constant("SIGN", &SIGN)
            .constant("IMBALANCE", &IMBALANCE)
            .constant("NUMBERED_SITES", &NUMBERED_SITES)
            .code(include_str!("../../../shaders/spins/readout.wgsl"))
    }
}

impl Spins {
    pub fn readout(&self) -> Readout {
        Readout { sites: self.lattice.sites(), bonds: self.lattice.bonds(), field: self.field }
    }

    /// The WGSL and the tables: the thresholds, the pattern and the field.
    pub fn shader(&self) -> (ShaderText, Vec<u32>) {
        let mut tables = self.thresholds.to_vec();
        tables.extend(self.pattern.iter().flatten());
        let source = self.lattice.shader(ShaderText::default());
        let source = (self.readout().shader(source, &mut tables))
            .constant("HAS_PATTERN", &self.pattern.is_some())
            .count("PATTERN_AT", self.thresholds.len())
            .code(include_str!("../../../shaders/spins/pattern.wgsl"));
        (source, tables)
    }
}

/// One site's bit of a state.
#[inline(always)]
pub fn bit(state: &[u32], site: u32) -> u32 {
    state[site as usize / 32] >> (site % 32) & 1
}
