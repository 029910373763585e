//! How much work a submission may hold, learnt from the time that earlier ones took.
//!
//! Work is counted in units: one workgroup's run of one phase, or of one round of chains. Each entry
//! point has an allowance of its own, since a reading may cost far more than a step. A model's code
//! starts at one unit, and is allowed more only as far as a submission has shown that more would fit.

use super::module::Entry;

/// The seconds that a submission should take. Windows resets a GPU after two.
const TARGET: f64 = 0.03;
/// The most seconds to aim at where a single unit is slow. A unit that takes more is too near a watchdog.
const LONGEST: f64 = 1.0;
/// No more than this many times the work that was timed is allowed next.
const GROWTH: f64 = 16.0;
/// The first allowance of the entry points that only fill memory, some tens of megabytes.
const FILLING_UNITS: u64 = 4096;
/// The most dispatches in a submission.
pub const DISPATCHES: u64 = 512;
/// Timings of full submissions after which the best of them is taken for the device's speed.
const TIMINGS: u32 = 8;

#[derive(Clone, Copy)]
struct Meter {
    allowance: u64,
    queued: u64,
    /// The seconds of the quickest submission that held any. One unit takes no longer.
    quickest: f64,
    submissions: u32,
}

impl Meter {
    fn new(allowance: u64) -> Self {
        Self { allowance, queued: 0, quickest: f64::INFINITY, submissions: 0 }
    }

    /// What was queued took no more than `seconds`, and perhaps all of them.
    fn learn(&mut self, seconds: f64, target: f64) {
        let queued = std::mem::take(&mut self.queued);
        if queued == 0 {
            return;
        }
        let fitting = (queued as f64 * GROWTH.min(target / seconds)).round().max(1.0) as u64;
        // A short submission is mostly overhead, so only a long one lowers the allowance.
        let was_long = seconds > LONGEST.min(2.0 * target);
        self.allowance = if was_long { fitting } else { fitting.max(self.allowance) };
    }
}

pub struct Pace {
    entries: [Meter; Entry::NAMES.len()],
    /// Dispatches are counted too, since each loads and stores its states however short it is.
    dispatches: Meter,
    /// The most units a second among full submissions that held steps alone, and how many there were.
    best_rate: f64,
    timings: u32,
}

impl Pace {
    pub fn new() -> Self {
        let mut entries = [Meter::new(1); Entry::NAMES.len()];
        for entry in [Entry::Seed, Entry::Spread, Entry::ClearTotals] {
            entries[entry as usize] = Meter::new(FILLING_UNITS);
        }
        Self { entries, dispatches: Meter::new(GROWTH as u64), best_rate: 0.0, timings: 0 }
    }

    /// The units that fit in a submission.
    pub fn allowance(&self, entry: Entry) -> u64 {
        self.entries[entry as usize].allowance
    }

    /// The units that still fit in this one. Nothing follows work that is slow or not yet timed.
    pub fn room(&self, entry: Entry) -> u64 {
        let holds_slow_work = self.entries.iter().any(|it| it.queued > 0 && it.quickest > TARGET);
        if holds_slow_work || self.dispatches.queued >= self.dispatches.allowance.min(DISPATCHES) {
            return 0;
        }
        self.allowance(entry).saturating_sub(self.entries[entry as usize].queued)
    }

    pub fn queue(&mut self, entry: Entry, units: u64) {
        self.entries[entry as usize].queued += units;
        self.dispatches.queued += 1;
    }

    /// Learns from the time that all the queued work took.
    pub fn record(&mut self, seconds: f64) {
        let mut target = TARGET;
        for meter in self.entries.iter_mut().filter(|meter| meter.queued > 0) {
            meter.quickest = meter.quickest.min(seconds);
            meter.submissions = meter.submissions.saturating_add(1);
            // Workgroups run side by side, so many slow units take no longer than one.
            target = target.max((2.0 * meter.quickest).min(LONGEST));
        }
        let steps = self.entries[Entry::Advance as usize].queued;
        let holds_steps_alone = steps == self.entries.iter().map(|meter| meter.queued).sum::<u64>();
        if holds_steps_alone && seconds > 0.7 * target {
            self.best_rate = self.best_rate.max(steps as f64 / seconds);
            self.timings = self.timings.saturating_add(1);
        }
        for meter in self.entries.iter_mut().chain([&mut self.dispatches]) {
            meter.learn(seconds, target);
        }
    }

    /// The seconds of a single unit, if they are too many. One timing may include the driver's start.
    pub fn overlong_unit(&self) -> Option<f64> {
        let timed = self.entries.iter().filter(|meter| meter.submissions > 1);
        timed.map(|meter| meter.quickest).find(|&seconds| seconds > LONGEST)
    }

    /// The units of steps that the device makes in a second, once that is known.
    pub fn stepping_rate(&self) -> Option<f64> {
        (self.timings >= TIMINGS).then_some(self.best_rate)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device that runs `width` workgroups at once, with the seconds of a step and of a reading.
    struct Device {
        width: u64,
        step: f64,
        reading: f64,
    }

    /// Steps and counts `workgroups` by turns, a phase to a dispatch. Gives each submission's seconds.
    fn run(device: &Device, workgroups: u64, turns: usize, pace: &mut Pace) -> Vec<f64> {
        let mut times = Vec::new();
        let mut seconds = 0.0;
        let work = [(Entry::Advance, device.step), (Entry::Tally, device.reading)];
        for (entry, unit) in work.repeat(turns).into_iter().filter(|work| work.1 > 0.0) {
            let mut left = workgroups;
            while left > 0 {
                if pace.room(entry) < left && seconds > 0.0 {
                    pace.record(seconds);
                    times.push(std::mem::take(&mut seconds));
                }
                let part = pace.room(entry).clamp(1, left);
                pace.queue(entry, part);
                seconds += unit * part.div_ceil(device.width) as f64;
                left -= part;
            }
        }
        times
    }

    #[test]
    fn no_submission_nears_a_watchdog_and_the_device_stays_full() {
        let units = [1e-6, 1e-3, 0.02, 0.1, 0.5];
        for (step, reading) in units.iter().flat_map(|&step| units.map(|reading| (step, reading))) {
            for width in [1, 24, 1000] {
                let (workgroups, turns) = (8000, 100);
                let times =
                    run(&Device { width, step, reading }, workgroups, turns, &mut Pace::new());
                let case = format!("{width} wide, {step} s a step, {reading} s a reading");
                assert!(times.iter().all(|&seconds| seconds <= 1.2), "{case}");
                let least = (step + reading) * (workgroups.div_ceil(width) * turns as u64) as f64;
                assert!(times.iter().sum::<f64>() <= 2.0 * least, "{case}");
            }
        }
    }

    #[test]
    fn a_unit_of_over_a_second_is_noticed() {
        for (reading, is_overlong) in [(0.9, false), (1.1, true)] {
            let mut pace = Pace::new();
            run(&Device { width: 24, step: 1e-6, reading }, 4, 1, &mut pace);
            assert_eq!(pace.overlong_unit().is_some(), is_overlong);
        }
    }

    #[test]
    fn the_rate_is_that_of_a_full_device() {
        let mut pace = Pace::new();
        run(&Device { width: 1000, step: 0.02, reading: 0.0 }, 8000, 10, &mut pace);
        assert!(pace.stepping_rate().is_some_and(|rate| rate > 0.7 * 1000.0 / 0.02));
    }
}
