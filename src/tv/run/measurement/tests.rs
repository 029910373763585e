//! The verdicts, on a source that makes its counts up and runs no chain.

use super::*;
use crate::backend::{Backend, BackendInfo, BackendKind, EngineOptions};
use crate::kernel::tally::{Axis, Snapshot};
use crate::model::Model;
use crate::spec::Spec;
use crate::tv::plan::{Coupling, Ends, StartChoice};
use crate::tv::result::{Covers, Tv};
use crate::warning::WarningCode;

const CHAINS: u64 = 4096;

/// Gives each ensemble the share `far(role, step)` of its chains in the second of two bins, on every
/// axis. For pairs that is the share unmet. It is interrupted past step `end`.
struct Scripted<'a> {
    setup: &'a Setup,
    plan: &'a Plan,
    far: &'a dyn Fn(Role, u64) -> f64,
    end: u64,
    asked: Vec<(Role, u64)>,
}

impl CountSource for Scripted<'_> {
    fn tally(&mut self, role: Role, checkpoints: &[u64]) -> Result<Tally> {
        if checkpoints.last() > Some(&self.end) {
            return Err(Error::Interrupted);
        }
        self.asked.extend(checkpoints.iter().map(|&step| (role, step)));
        let (_, watch, size) = self.plan.ensemble(self.setup, role)?;
        let snapshot = |&step: &u64| {
            let far = ((self.far)(role, step) * (size / 2) as f64) as u64;
            let half = [size / 2 - far, far].repeat(watch.axes.len());
            Snapshot { halves: [half.clone(), half], moments: Default::default() }
        };
        Ok(Tally { snapshots: checkpoints.iter().map(snapshot).collect(), moves: CHAINS * 100 })
    }

    fn backend(&mut self) -> Result<BackendInfo> {
        Ok(BackendInfo { kind: BackendKind::Cpu, name: "a script".into() })
    }
}

/// The result, and the counts that were asked for, each of which the plan's evidence must have listed.
fn measure(
    (reference, ends): (Reference, Option<Ends>),
    end: u64,
    far: impl Fn(Role, u64) -> f64,
) -> (Tv, Vec<(Role, u64)>) {
    let keys = "model='grid'\ndim=12\ndelta=1\nbox=[0,9]\nlog_density='-sum(i,x[i])'";
    let model = Model::new(&Spec::from_toml(keys).unwrap()).unwrap();
    let setup = Setup::new(&model, &model.family.extremes()[0]).unwrap();
    let plan = Plan {
        seed: 0,
        epsilon: 0.25,
        confidence: 0.95,
        chains: CHAINS,
        checkpoints: (0..=80).collect(),
        stops: vec![20, 40, 80],
        extends: true,
        axes: setup.statistics.iter().map(|it| Axis::cells(it.reading, 2)).collect(),
        reference,
        coupling: ends.map(|ends| Coupling { ends, pairs: CHAINS }),
        certifies: ends.is_some(),
        start: Some((setup.start.value.clone(), StartChoice::Given)),
        statistics: Vec::new(),
        learnt: Vec::new(),
        groups: Vec::new(),
        chose_chains: true,
        has_reserve: true,
        lengthenings: 0,
        rewinding: None,
        rewinding_effort: None,
        lag: None,
        declined: None,
        awaits_lagged: false,
    };
    let options = EngineOptions { backend: Backend::Cpu, ..Default::default() };
    let engine = Engine::new(&options).unwrap();
    let mut source = Scripted { setup: &setup, plan: &plan, far: &far, end, asked: Vec::new() };
    let measurement = Measurement::run(&setup, &plan, &mut source, &engine).unwrap();
    let result = measurement.conclude(StartChoice::Given).unwrap();

    let needs = Estimators::new(&setup, &plan).needs(result.curve.last().unwrap().step);
    for &(role, step) in &source.asked {
        assert!(
            needs.iter().any(|need| need.role == role && need.steps.contains(&step)),
            "{role:?}"
        );
    }
    (result, source.asked)
}

const COUPLED: (Reference, Option<Ends>) =
    (Reference::Direct { draws: 8192 }, Some(Ends::Extremes));
const UNCERTIFIED: (Reference, Option<Ends>) = (Reference::LateRun, None);

/// Halves every so many steps, and so is ¼ after twice as many.
fn halving(step: u64, every: f64) -> f64 {
    libm::exp2(-(step as f64) / every)
}

fn warns(result: &Tv, code: WarningCode) -> bool {
    result.warnings.iter().any(|warning| warning.code == code)
}

fn coupled(chains_halve: f64, pairs_halve: f64) -> impl Fn(Role, u64) -> f64 {
    move |role, step| match role {
        Role::Reference => 0.0,
        Role::Pairs => halving(step, pairs_halve),
        _ => halving(step, chains_halve),
    }
}

#[test]
fn a_certificate_ends_the_run_at_the_next_stop() {
    let (result, asked) = measure(COUPLED, u64::MAX, coupled(8.0, 12.0));
    assert_eq!((result.verdict, result.covers), (Verdict::Mixed, Covers::EveryStart));
    let time = result.mixing_time;
    assert!(
        (14..=16).contains(&time.lower) && (24..=27).contains(&time.upper.unwrap()),
        "{time:?}"
    );
    assert!(asked.iter().all(|&(role, step)| step <= 40 && !matches!(role, Role::Group(_))));
}

#[test]
fn a_slow_chain_runs_to_the_limit() {
    let (result, _) = measure(COUPLED, u64::MAX, coupled(100.0, 200.0));
    assert_eq!((result.verdict, result.mixing_time.lower), (Verdict::NotMixed, 81));
    assert!(warns(&result, WarningCode::WorkLimit));
}

#[test]
fn pairs_that_meet_before_the_chains_have_mixed_are_a_fault() {
    let (result, _) = measure(COUPLED, u64::MAX, coupled(100.0, 2.0));
    assert_eq!((result.verdict, result.mixing_time.lower), (Verdict::Undecided, 0));
    assert!(warns(&result, WarningCode::BoundsCross));
}

#[test]
fn an_interruption_keeps_what_was_finished() {
    for plan in [COUPLED, UNCERTIFIED] {
        let (result, _) = measure(plan, 30, coupled(8.0, 12.0));
        assert!(warns(&result, WarningCode::Interrupted) && result.mixing_time.lower > 1);
        assert_eq!((result.verdict, result.curve.len()), (Verdict::Undecided, 21));
        assert!(
            result.mixing_time.estimate.is_some_and(|step| step <= 17) && result.burn_in.is_none()
        );
    }
}

#[test]
fn starts_that_agree_look_mixed_and_those_that_do_not_are_named() {
    let (result, _) = measure(UNCERTIFIED, u64::MAX, |_, step| halving(step, 4.0));
    assert_eq!((result.verdict, result.mixing_time.upper), (Verdict::LooksMixed, None));
    assert!(result.curve[0].lagged.is_some());
    let burn_in = result.burn_in.unwrap();
    assert!(burn_in.grounds == estimate::Grounds::Lagged && (8..=9).contains(&burn_in.steps));

    let one_is_stuck = |role, step| if role == Role::Group(1) { 1.0 } else { halving(step, 4.0) };
    let (result, _) = measure(UNCERTIFIED, u64::MAX, one_is_stuck);
    assert_eq!(result.verdict, Verdict::Undecided);
    assert!(warns(&result, WarningCode::StartsDisagree) && result.disagreement.unwrap().gap > 0.9);
}

#[test]
fn a_steady_drift_never_looks_mixed() {
    // All starts agree, and each moves by 0.14 whenever the time is multiplied by four.
    let (result, _) = measure(UNCERTIFIED, u64::MAX, |_, step| 0.1 * libm::log(step as f64 + 1.0));
    assert_eq!(result.verdict, Verdict::Undecided);
}
