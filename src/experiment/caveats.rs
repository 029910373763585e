//! The warnings that a finished run calls for.

use super::Tv;
use super::plan::{Plan, groups_can_agree};
use super::setup::Setup;
use crate::estimate::Verdict;
use crate::warning::{Warning, WarningCode};

/// A share of moving proposals under which the chain is nearly frozen.
const LOW_ACCEPTANCE: f64 = 1e-3;

pub fn warnings(result: &Tv, setup: &Setup, plan: &Plan, interrupted: bool) -> Vec<Warning> {
    let mut warnings: Vec<_> = setup.obstacle().map(|obstacle| obstacle.0).into_iter().collect();
    let (has_obstacle, is_mixed) = (!warnings.is_empty(), result.verdict == Verdict::Mixed);
    let mut warn = |code, message: String| warnings.push(Warning::new(code, message));
    if let Some(acceptance) =
        result.acceptance.filter(|&acceptance| acceptance < LOW_ACCEPTANCE && !is_mixed)
    {
        let message = format!(
            "only {acceptance:.1e} of the proposals moved the chain, so it may be frozen; smaller steps or a flatter target move more"
        );
        warn(WarningCode::LowAcceptance, message);
    }
    if is_mixed || has_obstacle || interrupted {
        return warnings;
    }
    let too_few = !plan.certifies
        && !groups_can_agree([plan.group_chains(); 2], plan.epsilon, plan.confidence);
    if too_few {
        let enough = (64.0 / plan.epsilon.powi(2)).ceil();
        warn(
            WarningCode::TooFewChains,
            format!(
                "{} chains are too few to tell a distance of {} from 0; use {enough} or more",
                plan.chains, plan.epsilon
            ),
        );
    }
    if !plan.certifies
        && !too_few
        && (plan.extends || result.upper_method.is_none() || result.verdict == Verdict::LooksMixed)
    {
        let cause = match (
            result.upper_method,
            setup.theory.sampler.is_some()
                || setup.theory.sandwich.is_some()
                || setup.space.is_some(),
        ) {
            (Some(_), _) => {
                "the upper bound does not come down to epsilon with this much work, though more chains or steps may bring it there"
            }
            (None, true) => "no coupling met within the work allowed, so there is no upper bound",
            (None, false) => {
                "there is no way to draw from this target with a guarantee, so there is no upper bound"
            }
        };
        warn(
            WarningCode::NoCertificate,
            [cause].into_iter().chain(setup.theory.advice).collect::<Vec<_>>().join("; "),
        );
    }
    if plan.extends
        && !too_few
        && result.curve.last().map(|point| &point.step) == plan.checkpoints.last()
    {
        warn(
            WarningCode::WorkLimit,
            "the run reached its default limit; raise `effort`, or give `steps`".into(),
        );
    }
    warnings
}
