//! The warnings that a finished run calls for.

use crate::estimate::{Point, Verdict, crossing_depth, is_crossed};
use crate::tv::plan::setup::Setup;
use crate::tv::plan::{Plan, Reference, pairs_needed};
use crate::tv::result::Tv;
use crate::warning::{Warning, WarningCode};

/// A share of moving proposals under which the chain is nearly frozen.
const LOW_ACCEPTANCE: f64 = 1e-3;

/// Whether a bound has failed by more than chance allows. Each bound already has a margin of several
/// standard errors, and this is four more.
pub fn is_faulty(curve: &[Point], chains: u64) -> bool {
    crossing_depth(curve) > 2.0 / (chains as f64).sqrt()
}

pub fn warnings(result: &Tv, setup: &Setup, plan: &Plan, interrupted: bool) -> Vec<Warning> {
    let obstacle = setup.obstacle().map(|obstacle| obstacle.0);
    let crossing = crossing(result);
    let is_explained =
        result.verdict == Verdict::Mixed || obstacle.is_some() || crossing.is_some() || interrupted;

    let mut warnings: Vec<_> = crossing.into_iter().chain(obstacle).collect();
    for caveat in setup.model.family.mixing_caveats(&setup.start) {
        if warnings.iter().all(|known| known.code != caveat.code) {
            warnings.push(caveat);
        }
    }
    warnings.extend(low_acceptance(result));
    if !is_explained {
        warnings.extend(disagreement(result));
        warnings.extend(shortfalls(result, setup, plan));
    }
    if interrupted {
        let message = "the run was stopped, and the answer covers the work that it had finished";
        warnings.push(Warning::new(WarningCode::Interrupted, message));
    } else {
        warnings.extend(unmet_lagged_pairs(result, plan));
        warnings.extend(dear_rewinding(result, plan));
    }
    warnings
}

fn unmet_lagged_pairs(result: &Tv, plan: &Plan) -> Option<Warning> {
    let is_missing = plan.lag.is_some() && result.curve.iter().all(|point| point.lagged.is_none());
    let message = "some lagged pairs had not met when the wait for them ended, so there is no `lagged` column; a longer `lag` or more `steps` lengthens the wait";
    is_missing.then(|| Warning::new(WarningCode::WorkLimit, message))
}

fn dear_rewinding(result: &Tv, plan: &Plan) -> Option<Warning> {
    let effort = plan.rewinding_effort.filter(|_| result.verdict == Verdict::Mixed)?;
    let message = format!(
        "the upper bound waits for the last site, and may be twice the truth; an `effort` of {effort} would pay for rewinding, which usually takes a third off it"
    );
    Some(Warning::new(WarningCode::WorkLimit, message))
}

fn crossing(result: &Tv) -> Option<Warning> {
    let message = if is_faulty(&result.curve, result.chains) {
        format!(
            "a bound is out by {:.3}, which is far more than chance allows. That is a fault in mixtime, or in what a chain of your own asserts; please report it with this model",
            crossing_depth(&result.curve)
        )
    } else if is_crossed(&result.curve) {
        "the bounds cross by a little, as chance allows now and then; a higher `confidence` would decide".into()
    } else {
        return None;
    };
    Some(Warning::new(WarningCode::BoundsCross, message))
}

fn low_acceptance(result: &Tv) -> Option<Warning> {
    let is_low = |&share: &f64| share < LOW_ACCEPTANCE && result.verdict != Verdict::Mixed;
    let share = match result.acceptance.filter(is_low)? {
        0.0 => "none".into(),
        share => format!("only {share:.1e}"),
    };
    let message = format!(
        "{share} of the proposals moved the chain, so it may be frozen; another start, smaller steps or a flatter target may move more"
    );
    Some(Warning::new(WarningCode::LowAcceptance, message))
}

fn disagreement(result: &Tv) -> Option<Warning> {
    let found = result.disagreement.as_ref()?;
    let [first, second] = &found.starts;
    let message = format!(
        "at step {}, chains from {first} and from {second} still differ in `{}`. If they are in different modes, only a move that crosses between those will mix",
        found.step, found.statistic
    );
    Some(Warning::new(WarningCode::StartsDisagree, message))
}

/// Why there is no certificate, and what would give one or at least decide.
fn shortfalls(result: &Tv, setup: &Setup, plan: &Plan) -> Vec<Warning> {
    let is_decided = result.verdict == Verdict::LooksMixed;
    let may_come_down = plan.extends && result.verdict != Verdict::NotMixed;
    let too_few = !plan.certifies && !plan.can_show_agreement();
    let mut warnings = Vec::new();
    // A plan takes few chains when it sees no end to the run, and then more of them would not help.
    if too_few && (!plan.chose_chains || result.verdict != Verdict::NotMixed) {
        warnings.push(too_few_chains(plan));
    } else if !plan.certifies && (may_come_down || result.upper_method.is_none() || is_decided) {
        warnings.push(no_certificate(result, setup, plan));
    }
    let reached = result.curve.last().map(|point| &point.step);
    let is_at_limit = plan.extends && reached == plan.checkpoints.last();
    if is_at_limit && !is_decided && (plan.chose_chains || !too_few) {
        let message = "the run reached its default limit; raise `effort`, or give `steps`";
        warnings.push(Warning::new(WarningCode::WorkLimit, message));
    }
    warnings
}

fn too_few_chains(plan: &Plan) -> Warning {
    let Plan { chains, epsilon, confidence, .. } = *plan;
    // A quarter as many pairs as chains are run. Comparing starts takes far more than coupling does.
    let enough = match plan.coupling {
        Some(_) => pairs_needed(epsilon, confidence).saturating_mul(4),
        None => (64.0 / plan.agreement().powi(2)).ceil() as u64,
    };
    let few = if chains == 1 { "1 chain is".into() } else { format!("{chains} chains are") };
    let enough = enough.max(chains.saturating_mul(2));
    let message =
        format!("{few} too few to tell a distance of {epsilon} from 0; use {enough} or more");
    Warning::new(WarningCode::TooFewChains, message)
}

fn no_certificate(result: &Tv, setup: &Setup, plan: &Plan) -> Warning {
    let theory = &setup.theory;
    if let Some(reason) = plan.declined.as_ref().filter(|_| result.upper_method.is_none()) {
        let message = format!("there is no upper bound, since {reason}");
        return Warning::new(WarningCode::NoCertificate, message);
    }
    let can_couple = plan.reference != Reference::LateRun
        || theory.sampler.is_some()
        || theory.sandwich.is_some();
    let cause = match (result.upper_method, can_couple) {
        (Some(_), _) => {
            "the upper bound does not come down to epsilon with this much work, though more chains or steps may bring it there"
        }
        (None, true) => "no coupling met within the work allowed, so there is no upper bound",
        (None, false) => {
            "there is no way to draw from this target with a guarantee, so there is no upper bound"
        }
    };
    let parts: Vec<_> = [cause].into_iter().chain(theory.advice).collect();
    Warning::new(WarningCode::NoCertificate, parts.join("; "))
}
