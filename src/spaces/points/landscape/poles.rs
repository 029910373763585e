//! Mass that hides in a pole. A Gamma(0.001) law has nine tenths of its mass below 1e-50, where no
//! walk of ordinary steps proposes a point, so chains from all starts agree without it.

use super::Landscape;
use super::modes::CLIMB_WORK;
use super::shape::log_volume;
use crate::backend::Progress;

/// The most climbs. Each goes on from the last, with steps as short as its summit is narrow.
const CLIMBS: usize = 8;
/// A summit is in a pole if it is this many times narrower than the steps that came before.
const NARROWER: f64 = 16.0;
/// The share of the mass about the first summit that is too little to matter.
const NEGLIGIBLE: f64 = 0.1;

impl Landscape {
    /// About the steps of length `unit` that it takes to hit the narrowest part of a pole at `mode`
    /// that still has mass; 0 if there is no such pole.
    pub(super) fn steps_into_pole(&self, mode: &[f64], unit: f64) -> u64 {
        let narrowest = |widths: &[f64]| widths.iter().copied().fold(f64::INFINITY, f64::min);
        let log_mass = |x: &[f64], widths: &[f64]| self.height(x) + log_volume(widths);
        let widths = self.finite_widths(mode, unit);
        let least_mass = log_mass(mode, &widths) + libm::log(NEGLIGIBLE);
        let mut width = narrowest(&widths);
        if NARROWER * width > unit {
            return 0;
        }
        let mut top = mode.to_vec();
        let mut steps = 0;
        for _ in 0..CLIMBS {
            top = self.summit(&top, width, CLIMB_WORK / CLIMBS, &Progress::default());
            let widths = self.finite_widths(&top, width);
            if NARROWER * narrowest(&widths) > width || log_mass(&top, &widths) < least_mass {
                break;
            }
            width = narrowest(&widths);
            steps = (unit / width) as u64;
        }
        steps
    }
}
