//! Over many seeds, the whole exact curve lies inside the band at least as often as promised.

use mixtime::{ExactOptions, Point, ReferenceKind, Steps, TvOptions, UpperMethod};

use crate::common::{cpu, model};

const CONFIDENCE: f64 = 0.9;

/// A model, one with the same curve that `exact` can take, the steps, and how the bounds must come.
struct Way(&'static str, Truth, u64, ReferenceKind, Option<UpperMethod>);

enum Truth {
    Same,
    Of(&'static str),
    Formula(fn(u64) -> f64),
}

/// How often the band holds the curve, and how often it does when narrowed to a fifth about the estimate.
fn coverage(Way(keys, truth, steps, reference, method): &Way, effort: f64) {
    let (chain, steps) = (model(keys), Steps::Until(*steps));
    let exact = |model| {
        mixtime::exact(
            model,
            &ExactOptions { steps: steps.clone(), epsilon: 0.999, ..Default::default() },
            &cpu(),
        )
        .unwrap()
        .curve
    };
    let listed = match truth {
        Truth::Same => exact(&chain),
        Truth::Of(other) => exact(&model(other)),
        Truth::Formula(_) => Vec::new(),
    };
    let truth = |index: usize, point: &Point| {
        if let Truth::Formula(formula) = truth { formula(point.step) } else { listed[index].exact }
    };
    for (chains, seeds) in [(3, 40), (500, 40), (65_536, 10)] {
        let (mut held, mut held_narrowed) = (0, 0);
        for seed in 0..seeds {
            let options = TvOptions {
                chains: Some(chains),
                steps: steps.clone(),
                confidence: CONFIDENCE,
                // So loose an ε makes counting good enough by itself, and leaves the bounds as they are.
                epsilon: if *method == Some(UpperMethod::Counting) { 0.7 } else { 0.25 },
                seed,
                effort,
                ..Default::default()
            };
            let result = mixtime::tv(&chain, &options, &cpu()).unwrap();
            assert!(
                chains != 500 || (result.reference, result.upper_method) == (*reference, *method),
                "{keys}: {:?}",
                (result.reference, result.upper_method)
            );
            let holds = |width: f64| {
                result.curve.iter().enumerate().all(|(index, point)| {
                    let bound = |bound: f64| point.estimate + width * (bound - point.estimate);
                    (bound(point.lower) - 1e-7..=point.upper.map_or(1.0, bound) + 1e-7)
                        .contains(&truth(index, point))
                })
            };
            (held, held_narrowed) =
                (held + u32::from(holds(1.0)), held_narrowed + u32::from(holds(0.2)));
        }
        assert!(
            f64::from(held) >= CONFIDENCE * seeds as f64,
            "{keys}: {held} of {seeds} with {chains} chains"
        );
        assert!(
            chains != 500 || f64::from(held_narrowed) < CONFIDENCE * seeds as f64,
            "{keys}: a narrowed band would pass"
        );
    }
}

#[test]
fn counting_against_the_exact_law() {
    let path = "model='path'; min=1; max=3; weight='x^3'; lazy=true; start=1";
    coverage(&Way(path, Truth::Same, 30, ReferenceKind::Exact, Some(UpperMethod::Counting)), 1.0);
}

#[test]
fn extremes_against_squeezed_draws() {
    let sweeps = "model='ising'; size=[4,5]; beta=0.1; h=20; boundary='free'; scan='checkerboard'; lazy=true; start='minus'";
    coverage(
        &Way(sweeps, Truth::Same, 14, ReferenceKind::Certified, Some(UpperMethod::Extremes)),
        1.0,
    );
}

/// With so small a β only the field is left, and the spins are the bits of a hypercube.
#[test]
fn a_partner_from_squeezed_draws() {
    let spins = "model='ising'; size=[5,5]; beta=1e-10; h='log(2)/2e-10'; start='minus'";
    let cube = Truth::Of("model='hypercube'; n=25; theta=0.5; start='ones'");
    coverage(&Way(spins, cube, 120, ReferenceKind::Certified, Some(UpperMethod::Partner)), 1.0);
}

/// Every accepted move is an exact draw.
#[test]
fn a_partner_from_direct_draws() {
    let truth = Truth::Formula(|step| 0.9f64.powi(step as i32));
    coverage(
        &Way(
            "model='interval'; a=0.1; start=0",
            truth,
            30,
            ReferenceKind::Certified,
            Some(UpperMethod::Partner),
        ),
        1.0,
    );
}

/// With no effort to spare for a reference, the bounds come from spin flip and from two times.
#[test]
fn symmetry_and_two_times_without_a_reference() {
    let cold =
        "model='ising'; size=[4,5]; beta=0.9; boundary='free'; scan='sequential'; start='plus'";
    coverage(&Way(cold, Truth::Same, 8, ReferenceKind::LateRun, None), 1e-6);
}
