//! The first step at which a distance is small enough.

use crate::exact::distance::within;
use crate::exact::{DISTANCE_ERROR, DISTANCE_STALL, Distance, Evolution};

/// More than the relative error in a distance, from rounding in the moves' probabilities and in π.
const RELATIVE_ERROR: f64 = 1e-11;

/// When a distance first comes down to ε.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crossing {
    /// At this step.
    At(u64),
    /// Within about `margin` steps of this one, since a step changes the distance by less than rounding does.
    Near { step: u64, margin: u64 },
    /// At no step: the chain is reducible or periodic.
    Never,
    /// After this step, where the work ran out, the run was stopped, or only rounding was left.
    Beyond(u64),
}

impl Evolution<'_> {
    /// Runs on to the first step with a distance of at most `epsilon` and stays there, spending at most
    /// about `work` multiply-adds. [`Crossing::Never`] is known at once, without a step.
    ///
    /// It calls `visit(step, distance)` at each of the increasing `checkpoints` on the way, the last step
    /// included.
    pub fn run_until_mixed(
        &mut self,
        kind: Distance,
        epsilon: f64,
        work: u64,
        checkpoints: &[u64],
        visit: &mut dyn FnMut(u64, f64),
    ) -> Crossing {
        let operator = self.operator();
        let floor = operator.floor(self.law(), kind);
        if !within(floor - 1e-12, epsilon) {
            return Crossing::Never;
        }
        let limit = self.spent().saturating_add(work);
        let mut checkpoints = checkpoints
            [checkpoints.partition_point(|&step| step < self.step())..]
            .iter()
            .peekable();
        let mut distance = self.distance(kind);
        let error = RELATIVE_ERROR * epsilon + DISTANCE_ERROR;
        // The earliest step known to be mixed. Distances never rise, so the first is found by bisection.
        let mut mixed_at = None;
        // The last step that is not mixed, whatever rounding has done.
        let mut surely_unmixed = self.step();
        // The steps in which the distance falls by its error, as it comes down to ε.
        let mut margin = 0;
        loop {
            let step = self.step();
            while checkpoints.next_if_eq(&&step).is_some() {
                visit(step, distance);
            }
            if within(distance, epsilon) {
                return match margin {
                    _ if epsilon < DISTANCE_ERROR => Crossing::Beyond(surely_unmixed),
                    0 => Crossing::At(step),
                    _ if margin > step / 4 => Crossing::Beyond(surely_unmixed),
                    _ => Crossing::Near { step, margin },
                };
            }
            if distance > epsilon + DISTANCE_STALL {
                surely_unmixed = step;
            }
            let stride = match mixed_at {
                Some(mixed_at) => Some(u64::max((mixed_at - step) / 2, 1)),
                None if self.has_settled(kind) => return Crossing::Beyond(surely_unmixed),
                None => self.affordable_stride(kind, limit.saturating_sub(self.spent())),
            };
            let Some(target) = stride
                .filter(|_| !operator.is_stopped())
                .and_then(|stride| step.checked_add(stride))
            else {
                return Crossing::Beyond(step);
            };
            let target = checkpoints
                .peek()
                .map_or(target, |&&checkpoint| checkpoint.clamp(step + 1, target));

            let before = (target > step + 1).then(|| self.clone());
            self.advance_to(target);
            let reached = self.distance(kind);
            let is_mixed = within(reached, epsilon);
            if is_mixed {
                margin = ((target - step) as f64 * error / (distance - reached)) as u64;
            }
            // Bisecting further than rounding allows would never end.
            match before.filter(|_| is_mixed && margin < target - step) {
                Some(before) => (*self, mixed_at) = (before, Some(target)),
                None => {
                    (distance, mixed_at) = (reached, mixed_at.filter(|&mixed_at| mixed_at > target))
                }
            }
        }
    }

    /// How far to go before looking again, within `work`. Looking costs a few steps of a sparse chain,
    /// and overshooting costs the stride twice.
    fn affordable_stride(&self, kind: Distance, work: u64) -> Option<u64> {
        let (step, operator) = (self.step(), self.operator());
        let longest = if self.leaps_to(step) {
            step
        } else {
            (step * operator.states() as u64 * 4 / operator.step_cost()).isqrt()
        };
        let strides = std::iter::successors(Some(longest.max(1)), |&stride| {
            (stride > 1).then_some(stride / 2)
        });
        strides.into_iter().find(|&stride| self.cost_to(step.saturating_add(stride), kind) <= work)
    }
}
