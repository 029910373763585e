//! Makes a plan from pilot runs: first the reference, then the coupling and about how long it will take.

pub mod budget;
pub mod certified;
pub mod learning;
pub mod lengthen;
pub mod pilot;
pub mod rewinding;
pub mod sizing;
pub mod worst;

use super::options::TvOptions;
use super::plan::lagged::Lagging;
use super::plan::learnt::LearntStatistic;
use super::plan::price::Price;
use super::plan::setup::Setup;
use super::plan::{Ends, LATE, Plan, Reference};
use crate::backend::Engine;
use crate::error::Result;
use crate::estimate::counting_margin;
use crate::kernel::purpose::Branch;
use crate::kernel::tally::Watch;
use crate::model::family::KnownSet;
use budget::BUDGET;
use pilot::{Pilot, Race, Readings};
use sizing::{ENDLESS, Forecast, Sizer, USABLE, precision};

/// A coupling that leaves more than this share unmet gives no bound worth its cost.
const MOSTLY_UNMET: f64 = 0.9;
/// Lagged pairs are waited for this many times as long as the watched statistics take to settle.
const LAGGED_PATIENCE: u64 = 100;
/// The same for other pairs, unless counting certifies.
const PATIENCE: u64 = 200;
/// The share of its work that a run keeps if it can only show that its starts disagree.
const SHOWING_SHARE: f64 = 1.0 / 8.0;
/// About the least drift that a pilot sees. For a smaller ε, chains that seem settled may be leaking
/// enough to raise the lower bound.
const LEAST_SEEN_DRIFT: f64 = 0.2;

/// The statistics to watch besides the model's own, and the work that learning them took.
pub fn learn(
    setup: &Setup,
    options: &TvOptions,
    engine: &Engine,
) -> Result<(Vec<LearntStatistic>, f64)> {
    budget::check_least_run(setup, options)?;
    certified::seek_first(setup, options, engine)?;
    let planner = Planner::new(setup, options, engine)?;
    let learnt = learning::learn(&planner.pilot, planner.work / 16.0, planner.late_step())?;
    Ok((learnt, planner.pilot.spent()))
}

/// The plan for a run that has `spent` some of its budget already.
pub fn plan(setup: &Setup, options: &TvOptions, spent: f64, engine: &Engine) -> Result<Plan> {
    let mut planner = Planner::new(setup, options, engine)?;
    let (reference, sample) = planner.reference()?;
    let (forecast, sample) = match sample {
        Some(sample) => (planner.forecast_with_reference(reference, &sample)?, sample),
        None => planner.forecast_without_reference()?,
    };
    if forecast.is_lagged {
        planner.sizer.precision = precision(Lagging::awaited(options.epsilon).agreement);
    }
    let drawing = setup.certified().map_or(0.0, |it| it.draws.cost() * planner.pilot.chains as f64);
    let budget = BUDGET * options.effort.max(1.0) - spent - drawing - planner.pilot.spent();
    Ok(planner.sizer.plan(reference, &forecast, planner.pilot.axes(&sample), budget))
}

struct Planner<'a> {
    setup: &'a Setup,
    options: &'a TvOptions,
    engine: &'a Engine,
    pilot: Pilot<'a>,
    sizer: Sizer<'a>,
    /// The scale of what the pilot spends.
    work: f64,
}

/// A chain is seen to have mixed somewhat after a small sample looks as if it has.
fn horizon(race: &Race) -> Option<u64> {
    race.finish.map(|step| step + step / 2)
}

impl<'a> Planner<'a> {
    fn new(setup: &'a Setup, options: &'a TvOptions, engine: &'a Engine) -> Result<Self> {
        let sizer = Sizer::new(setup, options)?;
        let pilot = Pilot::new(setup, engine, options.seed);
        Ok(Self { setup, options, engine, pilot, work: sizer.work, sizer })
    }

    fn last(&self) -> Option<u64> {
        self.sizer.last()
    }

    /// The last step that any ensemble of the run can come to.
    fn late_step(&self) -> u64 {
        self.last().map_or(u64::MAX, |last| last.saturating_mul(LATE))
    }

    /// The kind of reference, not yet sized, and a sample of it unless it is a late run.
    fn reference(&self) -> Result<(Reference, Option<Readings>)> {
        certified::seek_first(self.setup, self.options, self.engine)?;
        if let Some(sample) = self.pilot.typical()? {
            return Ok((self.drawn_reference(), Some(sample)));
        }
        let allowed = self.work / 8.0;
        let worthwhile = self.pilot.work_worth_squeezing();
        let mut squeeze = self.pilot.squeeze(allowed.min(worthwhile))?;
        if squeeze.is_none() {
            certified::seek(self.setup, self.options, self.engine)?;
            if let Some(sample) = self.pilot.typical()? {
                return Ok((self.drawn_reference(), Some(sample)));
            }
            if worthwhile < allowed {
                squeeze = self.pilot.squeeze(allowed)?;
            }
        }
        let Some(squeeze) = squeeze else { return Ok((Reference::LateRun, None)) };
        // The share unmet falls off exponentially, so a little longer makes it far smaller than the pilot can see.
        let stretch = 1.3 + libm::log(self.sizer.precision) / 5.0;
        let steps = (squeeze.step as f64 * stretch).ceil() as u64;
        Ok((Reference::Squeezed { draws: 0, steps }, Some(squeeze.sample)))
    }

    /// The kind of reference that the pilot's typical states are from.
    fn drawn_reference(&self) -> Reference {
        match self.setup.certified() {
            Some(certified) => Reference::Certified { draws: 0, error: certified.error },
            None if self.setup.space.is_some() => Reference::Exact,
            None => Reference::Direct { draws: 0 },
        }
    }

    fn forecast_with_reference(&self, reference: Reference, sample: &Readings) -> Result<Forecast> {
        let (sufficient, epsilon) = (self.setup.sufficient(), self.options.epsilon);
        // Extremes are sure to meet in the end, so only other couplings need to know when to give up.
        let needs_race =
            self.last().is_none() && (sufficient.is_some() || self.setup.theory.sandwich.is_none());
        // If that is all that the race is for, it can end once the patience outlasts the pairs' budget.
        let is_whole = sufficient.is_some();
        let limit = if is_whole { self.late_step() } else { self.pair_steps() / PATIENCE + 1 };
        let race = || self.pilot.race_dispersed(Some(sample), self.work / 8.0, limit);
        let raced = needs_race.then(race).transpose()?;
        let settling = self.last().or(raced.as_ref().and_then(horizon));

        let counting = sufficient.map(|statistic| self.counting(statistic, sample, settling));
        let counted_chains =
            counting.filter(|&(_, margin)| margin <= USABLE * epsilon).map(|(chains, _)| chains);
        if counting.is_some_and(|(_, margin)| margin <= epsilon / 4.0) {
            return Ok(Forecast { horizon: settling, counted_chains, ..Forecast::default() });
        }
        // Pairs that meet long after counting has certified are of no use.
        let patience = if counted_chains.is_some() { 4 } else { PATIENCE };
        let coupled = self.coupling(
            reference,
            settling.map_or(u64::MAX, |steps| steps.saturating_mul(patience)),
        )?;
        let horizon =
            match settling.filter(|_| counted_chains.is_some()).or(coupled.horizon).or(settling) {
                None if !(needs_race && is_whole) => horizon(&self.race(Some(sample))?),
                known => known,
            };
        Ok(Forecast { horizon, counted_chains, ..coupled })
    }

    /// Also gives a sample of where the dispersed starts end up.
    fn forecast_without_reference(&mut self) -> Result<(Forecast, Readings)> {
        let (coupled, race) = (self.coupling(Reference::LateRun, u64::MAX)?, self.race(None)?);
        let mut forecast = Forecast { horizon: coupled.horizon.or(horizon(&race)), ..coupled };
        if let (None, Some(settled)) = (coupled.horizon, horizon(&race))
            && let Some(met) = self.lagged_meeting(settled)?
        {
            forecast = Forecast { horizon: Some(met.max(settled)), is_lagged: true, ..forecast };
        }
        if race.is_settled_apart && coupled.ends.is_none() && !self.bound_may_grow(&race.ends[0]) {
            self.sizer.work *= SHOWING_SHARE;
        }
        Ok((forecast, race.pooled))
    }

    /// Whether more steps may raise the lower bound of chains that have settled `here`, apart from others.
    /// They do for the worst start, and in a set that is known to be too small for them. Otherwise π might
    /// have all its mass `here`, so that staying proves nothing, and only a leak could.
    fn bound_may_grow(&self, here: &Readings) -> bool {
        let Setup { model, theory, statistics, .. } = self.setup;
        let is_crowded = |set: &KnownSet| {
            let statistic = statistics.iter().position(|it| it.reading == set.reading);
            statistic
                .is_some_and(|it| here.share(it, set.cell) > set.mass + self.options.epsilon / 2.0)
        };
        model.start.is_none()
            || self.options.epsilon < LEAST_SEEN_DRIFT
            || theory.known_sets.iter().any(is_crowded)
    }

    /// The step by which the lagged estimate should be safely under ε. The watched statistics have
    /// `settled` well before that, and a run that ended with them would have no burn-in to give.
    fn lagged_meeting(&self, settled: u64) -> Result<Option<u64>> {
        let (lag, epsilon) = (settled.saturating_mul(LATE), self.options.epsilon);
        let Some(job) = self.setup.lagged_job(lag, self.pilot.key(Branch::PilotLagged)) else {
            return Ok(None);
        };
        let pairs = self.pilot.chains.max(Lagging::awaited(epsilon).pairs / 2);
        let work = self.work / 4.0;
        let price = Price::of(&job, self.setup);
        let affordable = (work / (price.step * price.padded(pairs))) as u64;
        if affordable < lag || !price.is_resident(pairs) {
            return Ok(None);
        }
        let limit = affordable.min(settled.saturating_mul(LAGGED_PATIENCE));
        Ok(self.pilot.meet(vec![job], pairs, 0.3 * epsilon, limit, work)?[0].step)
    }

    fn race(&self, target: Option<&Readings>) -> Result<Race> {
        self.pilot.race_dispersed(target, self.work / 8.0, self.late_step())
    }

    /// The chains to use if states are counted, and about how far above the truth that bound will be.
    fn counting(&self, statistic: usize, sample: &Readings, horizon: Option<u64>) -> (u64, f64) {
        let watch = Watch { axes: vec![self.pilot.axes(sample)[statistic]], with_moments: false };
        let law = self.setup.exact_law(&watch, self.engine).unwrap_or_default();
        let margin = |chains| counting_margin(&law, chains, 2e-4 * (1.0 - self.options.confidence));
        let chains = self.sizer.chains(horizon.unwrap_or(ENDLESS), true);
        // Where counting is nearly good enough, a certificate is worth a few times the chains.
        let most = if self.options.chains.is_some() { chains } else { 4 * chains };
        let enough = [(USABLE / 2.0, chains), (USABLE / 2.0, most.min(2 * chains)), (USABLE, most)]
            .into_iter()
            .find(|&(share, chains)| margin(chains) <= share * self.options.epsilon);
        let chains = enough.map_or(chains, |(_, chains)| chains);
        (chains, margin(chains))
    }

    /// The pilot's pairs for each coupling.
    fn pairs(&self) -> u64 {
        (self.setup.shape.width.max(64) as u64).min(self.pilot.chains)
    }

    /// About the most steps that [`Planner::coupling`] can afford: two couplings, of two copies each.
    fn pair_steps(&self) -> u64 {
        let price = self.setup.price();
        (self.work / 4.0 / (4.0 * price.step * price.padded(self.pairs()))) as u64
    }

    /// Tries each coupling for up to `patience` steps, and keeps the best if it is worth running.
    fn coupling(&self, reference: Reference, patience: u64) -> Result<Forecast> {
        // A flip gains nothing where extremes meet soon enough to squeeze π.
        let is_squeezed = matches!(reference, Reference::Squeezed { .. });
        let flips = self.setup.theory.symmetry.is_some() && !is_squeezed;
        let partner = if flips { Ends::Flipped } else { Ends::Partner };
        let partners =
            self.setup.theory.pairings.iter().filter(|_| reference != Reference::LateRun);
        let all = [Ends::Extremes].into_iter().chain(partners.copied().map(partner));
        let job = |(index, ends): (usize, Ends)| {
            let key = self.pilot.key(Branch::PilotPairs(index));
            Some((ends, ends.job(self.setup, reference, key, self.pilot.key(Branch::PilotSample))?))
        };
        let (offered, jobs): (Vec<_>, Vec<_>) = all.enumerate().filter_map(job).unzip();
        let pairs = self.pairs();
        let Some(price) = jobs.first().map(|job| Price::of(job, self.setup)) else {
            return Ok(Forecast { horizon: self.last(), ..Forecast::default() });
        };
        let step_cost = price.step * price.padded(pairs) * jobs.len().max(2) as f64;
        let affordable = (self.work / 4.0 / step_cost).max(1.0) as u64;
        let limit = affordable.min(self.last().unwrap_or(patience));
        let meetings =
            self.pilot.meet(jobs, pairs, 0.75 * self.options.epsilon, limit, self.work / 8.0)?;

        // The extremes bound every start and need no reference, so they win unless clearly slower.
        let scored = offered
            .iter()
            .zip(&meetings)
            .map(|(&ends, it)| (ends, it.unmet * if ends == Ends::Extremes { 0.6 } else { 1.0 }));
        let step = meetings.iter().find_map(|meeting| meeting.step);
        // Pairs that only partly meet still bound the distance, unless counting does that better.
        let partly_meet = self.setup.sufficient().is_none()
            && meetings.iter().any(|meeting| meeting.unmet <= MOSTLY_UNMET);
        // A run of fixed length shows the bound whenever it may be under 1.
        let is_worthwhile = |&(_, unmet): &(Ends, f64)| {
            step.is_some()
                || partly_meet
                || self.last().is_some_and(|last| last > limit || unmet < 1.0)
        };
        let ends =
            scored.min_by(|a, b| a.1.total_cmp(&b.1)).filter(is_worthwhile).map(|best| best.0);
        Ok(Forecast {
            horizon: self.last().or(step),
            ends,
            meets: step.is_some(),
            ..Forecast::default()
        })
    }
}
