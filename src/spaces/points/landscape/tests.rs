//! What `grid` and `ball` tell the estimators, against what is known of their targets.

use std::collections::BTreeMap;

use crate::backend::{Engine, EngineOptions, Origin};
use crate::error::Error;
use crate::model::Model;
use crate::model::family::{Sampler, Start, Theory, Values, normalised};
use crate::spec::Spec;
use crate::warning::WarningCode;

const GAUSSIAN_WALK: &str = "model='ball'; proposal='gaussian'";

fn spec(keys: &str) -> Spec {
    Spec::from_toml(&keys.replace(';', "\n")).unwrap()
}

fn model(keys: &str) -> Model {
    Model::new(&spec(keys)).unwrap_or_else(|error| panic!("{keys}: {error}"))
}

fn fault(name: &str) -> Spec {
    Spec::from_file(format!("{}/tests/faults/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn start(model: &Model) -> Start {
    model.start.clone().unwrap_or_else(|| model.family.extremes().remove(0))
}

fn theory(model: &Model) -> Theory {
    let start = start(model);
    model.family.clone().analyse(&start, &[]).unwrap().1
}

fn point(model: &Model, state: &[u32]) -> Vec<f64> {
    let Values::Reals(x) = model.family.decode(state) else { panic!("points are real") };
    x
}

fn points(model: &Model, starts: &[Start]) -> Vec<Vec<f64>> {
    starts.iter().map(|start| point(model, start.state().unwrap())).collect()
}

fn dispersed(model: &Model) -> Vec<Vec<f64>> {
    points(model, &theory(model).dispersed)
}

fn warns(model: &Model, code: WarningCode) -> bool {
    model.family.caveats(&start(model)).iter().any(|warning| warning.code == code)
}

fn draws(model: &Model, count: usize) -> Vec<Vec<f64>> {
    let Some(Sampler::Direct(Origin::Drawn(draw))) = theory(model).sampler else {
        panic!("{model:?} has no direct draws")
    };
    let mut state = start(model).state().unwrap().to_vec();
    let mut stream = super::stream(7);
    let mut next = || {
        draw(&mut stream, &mut state);
        point(model, &state)
    };
    (0..count).map(|_| next()).collect()
}

#[test]
fn a_narrow_second_peak_is_the_first_trap() {
    let bump = "box=[-5,5]; log_density='max(-r2, -3 - 40*((x1-3.6)^2 + x2^2))'";
    let wells = "box=[-5,5]; log_density='max(-x1^2, -3 - 40*(x1-3.6)^2) - x2^2'";
    for keys in [
        format!("model='grid'; delta=0.2; {bump}"),
        format!("model='grid'; delta=0.002; {bump}"),
        format!("model='grid'; delta=0.02; {wells}"),
        format!("model='ball'; step=0.2; {bump}"),
    ] {
        let model = model(&format!("dim=2; {keys}"));
        let traps = points(&model, &model.family.traps());
        assert_eq!(traps.len(), 2, "{keys}: {traps:?}");
        for (trap, x1) in traps.iter().zip([3.6, 0.0]) {
            assert!((trap[0] - x1).hypot(trap[1]) < 1e-3, "{keys}: {traps:?}");
        }
    }
}

#[test]
fn modes_are_compared_if_they_have_mass() {
    let has_far_mode = |far: &str| {
        let density = format!("max(-dim*log(0.3) - r2/0.18, {far})");
        let keys = format!("{GAUSSIAN_WALK}; dim=20; step=0.15; start=0; log_density='{density}'");
        dispersed(&model(&keys)).iter().any(|x| x.iter().all(|x| (x - 10.0).abs() < 0.01))
    };
    // The first is 19 lower than the near mode with 99 times its mass, and the second has e^−30 of it.
    assert!(has_far_mode("log(99) - sum(i, (x[i]-10)^2)/2"));
    assert!(!has_far_mode("-30 - sum(i, (x[i]-10)^2)/2"));

    let ridges = model(&format!(
        "{GAUSSIAN_WALK}; dim=2; step=0.12; start=[0.5,-0.5]; log_density='-100*((x1-x2)^2-1)^2 - (x1+x2)^2/50'"
    ));
    assert!(dispersed(&ridges).iter().any(|x| (x[0] - x[1] + 1.0).abs() < 0.01));
}

#[test]
fn no_start_is_far_down_a_funnel() {
    for (name, log_scale) in [("funnel.toml", 0), ("three_groups.toml", 4), ("schools_c.toml", 1)] {
        let model = Model::new(&fault(name)).unwrap();
        let starts = dispersed(&model);
        assert!(
            starts.len() >= 3 && starts.iter().all(|x| x[log_scale] > -9.0),
            "{name}: {starts:?}"
        );
        assert!(model.family.caveats(&start(&model)).is_empty(), "{name}");
    }
}

#[test]
fn only_improper_targets_are_called_so() {
    for (dim, density, is_improper) in [
        (1, "-0.5*log(1+x^2)", true),
        (1, "max(-x^2, -100)", true),
        (1, "if(x > 0, -log(1+x), -inf)", true),
        (2, "-x1^2", true),
        (2, "-log(1+r2)", true),
        (2, "-softplus(x1) - x2^2", true),
        (3, "-(x1 + 2*x2 - 3)^2 - x3^2", true),
        (3, "-abs(x1-x2) - abs(x2-x3)", true),
        (1, "-0.501*log(1+x^2)", false),
        (1, "-log(3+abs(x)) - 2*log(log(3+abs(x)))", false),
        (1, "if(x > 0, lgamma(x+1) - lgamma(x+2.5), -inf)", false),
        (2, "-1.01*log(1+r2)", false),
        (2, "-x1^2 - (x2/1e15)^2", false),
        (2, "-(x1+x2)^2 - r2/1e24", false),
        (2, "-(x1*(1+x2^2))^2", false),
        (2, "-x1^2 - 100*(x2 - x1^2)^2", false),
        (5, "-sum(i, log(1+x[i]^2))", false),
    ] {
        for walk in [format!("{GAUSSIAN_WALK}; step=1"), "model='grid'; delta=0.5".into()] {
            let model = model(&format!("{walk}; dim={dim}; start=1; log_density='{density}'"));
            assert_eq!(warns(&model, WarningCode::Improper), is_improper, "{walk}: {density}");
            assert_eq!(theory(&model).obstacle.is_some(), is_improper, "{walk}: {density}");
        }
    }
}

/// Under (1 + x²)^−p, about r^(1 − 2p) of the mass is beyond r.
#[test]
fn heavy_tails_have_starts_where_their_mass_is() {
    let tails = |power: f64| {
        model(&format!(
            "{GAUSSIAN_WALK}; step=1; dim=1; start=0; log_density='-{power}*log(1+x^2)'"
        ))
    };
    for (power, farthest) in [(1.0, 4.0..20.0), (0.6, 1e4..1e5), (0.55, 1e5..3e5)] {
        let starts = dispersed(&tails(power));
        for sign in [1.0, -1.0] {
            let found = starts.iter().map(|x| sign * x[0]).fold(0.0, f64::max);
            assert!(farthest.contains(&found), "{power}: {starts:?}");
        }
        assert_eq!(theory(&tails(power)).hidden_steps > 1 << 40, power == 0.55);
    }
}

#[test]
fn f64_is_used_only_where_the_chain_stays_and_is_announced() {
    let is_slow = |model: &Model| warns(model, WarningCode::SlowPrecision);
    assert!(!is_slow(&Model::new(&fault("tight_fit.toml").with("start", 5.0)).unwrap()));
    for (dim, density, needs_f64) in [
        (200, "log(exp(-r2/2) + exp(-sum(i, (x[i]-0.05)^2)/2))", false),
        (2, "abs(1e8 - r2/2)", true),
        // These underflow in `f32` only once the chain has left the mode.
        (200, "log(sum(rows, exp(-w*r2)))", true),
        (140, "log(tanh(exp(-r2/2)))", true),
        (50, "log(tanh(exp(-r2/2)))", false),
    ] {
        let keys =
            format!("dim={dim}; step=0.15; start=0; data={{w=[0.5]}}; log_density='{density}'");
        assert_eq!(is_slow(&model(&format!("{GAUSSIAN_WALK}; {keys}"))), needs_f64, "{density}");
    }
}

#[test]
fn a_cancelled_engine_builds_nothing() {
    let engine = Engine::new(&EngineOptions::default()).unwrap();
    engine.progress().cancel();
    for keys in [
        "model='ball'; dim=3; step=1; start=1; log_density='-r2'",
        "model='grid'; dim=9; delta=0.1; box=[0,1]; log_density='-r2'",
        "model='grid'; dim=9; delta=0.1; box=[0,1]; log_density='-sqrt(r2)'",
    ] {
        assert!(matches!(Model::build(&spec(keys), &engine), Err(Error::Interrupted)), "{keys}");
    }
}

/// Each case has the mean of x1 and of r² in closed form, and between them they use every envelope.
#[test]
fn a_balls_direct_draws_have_the_targets_moments() {
    let e = std::f64::consts::E;
    let pi = std::f64::consts::PI;
    for (keys, mean, square) in [
        ("dim=3; radius=2", 0.0, 2.4),
        ("polytope=[[1,1,1],[-1,0,0],[0,-1,0]]", 1.0 / 3.0, 1.0 / 3.0),
        ("dim=2; start=0; log_density='-(x1-1)^2/2 - (x2-x1)^2/2'", 1.0, 5.0),
        ("dim=2; box=[0,30]; log_density='-r2/2'", (2.0 / pi).sqrt(), 2.0),
        (
            "dim=4; box=[0,1]; log_density='sum(i, x[i])'",
            1.0 / (e - 1.0),
            4.0 * (e - 2.0) / (e - 1.0),
        ),
        ("dim=2; box=[0,1]; log_density='log(x1 + x2)'", 7.0 / 12.0, 5.0 / 6.0),
        ("dim=2; radius=1; log_density='log(1 + x1)'", 0.25, 0.5),
        ("dim=1; box=[-50,50]; log_density='log(exp(-x^2/2) + exp(-(x-6)^2/2))'", 3.0, 19.0),
    ] {
        let draws = draws(&model(&format!("model='ball'; step=0.5; {keys}")), 20_000);
        let firsts = ndarray::Array1::from_iter(draws.iter().map(|x| x[0]));
        let squares: ndarray::Array1<f64> =
            draws.iter().map(|x| x.iter().map(|x| x * x).sum()).collect();
        for (values, expected) in [(firsts, mean), (squares, square)] {
            let error = (values.mean().unwrap() - expected).abs();
            assert!(error < 4.5 * values.std(1.0) / 20_000f64.sqrt(), "{keys}: {error}");
        }
    }
}

/// These grids are too large for a table of moves, and small enough to list.
#[test]
fn a_grids_direct_draws_follow_its_listed_law() {
    const DRAWS: usize = 20_000;
    for keys in [
        "dim=6; box=[-0.3,0.3]; log_density='if(x1 <= 0.1, 4*x1, -inf) - 9*r2'",
        "dim=8; box=[0,0.4]; log_density='if(sum(i, x[i]) <= 1.4, x1, -inf)'",
        "dim=8; box=[-0.2,0.2]; radius=0.3; touching=true; log_density='9*x1*x2 + x1'",
    ] {
        let model = model(&format!("model='grid'; delta=0.1; {keys}"));
        let space = model.family.clone().space(&start(&model), f64::INFINITY).unwrap();
        let cell = |x: &[f64]| [x[0], x[1..].iter().sum()].map(|x| (10.0 * x).round() as i32);
        let mut cells = BTreeMap::<_, (f64, f64)>::new();
        for (index, mass) in normalised(&space.log_weights()).into_iter().enumerate() {
            let x = point(&model, space.start_at(index).unwrap().state().unwrap());
            cells.entry(cell(&x)).or_default().0 += mass * DRAWS as f64;
        }
        for x in draws(&model, DRAWS) {
            cells.get_mut(&cell(&x)).unwrap().1 += 1.0;
        }
        for (cell, (expected, count)) in cells {
            let allowed = if expected > 0.0 { 4.5 * expected.sqrt() + 2.0 } else { 0.0 };
            assert!((count - expected).abs() <= allowed, "{keys}: {cell:?}: {count}, {expected}");
        }
    }
}

/// A shared move keeps two ordered points in order if, where they are level along its axis, the
/// higher is at least as likely to step up and at most as likely to step down.
#[test]
fn corners_are_offered_only_where_shared_moves_keep_order() {
    let densities = [
        "0",
        "sin(5*x1) - x2^2",
        "3*x1*x2 - r2",
        "-3*x1*x2",
        "-4*abs(x1 - x2)",
        "-sqrt(1 + r2)",
        "min(x1, x2)",
        "max(x1, x2)",
        "log(x1 - x2 + 3)",
        "-log(x1 + x2 + 3)",
        "log(x1 + x2 + 3)",
        "if(x1 == 0, -inf, 0) + x2",
        "if(x1 + x2 == 0, -inf, 0)",
    ];
    let mut offered = 0;
    for (density, rule) in densities.iter().flat_map(|it| [(it, "metropolis"), (it, "barker")]) {
        let keys = format!("dim=2; delta=0.5; box=[-1,1]; rule='{rule}'; log_density='{density}'");
        let model = model(&format!("model='grid'; {keys}"));
        if theory(&model).sandwich.is_none() {
            continue;
        }
        offered += 1;
        // Point (i, j) of the 5 × 5 is state i + 5 j. Both rules rise with the ratio.
        let levels =
            model.family.clone().space(&start(&model), f64::INFINITY).unwrap().log_weights();
        for corner in (0..20).filter(|corner| corner % 5 < 4) {
            let diagonal = levels[corner] + levels[corner + 6];
            let across = levels[corner + 1] + levels[corner + 5];
            assert!(diagonal >= across - 1e-12, "{keys}");
        }
    }
    assert_eq!(offered, 16);
}

/// From the centre of a box, hit-and-run's distance is the chance that an axis is still undrawn.
#[test]
fn hit_and_run_in_a_box_mixes_when_its_floor_says() {
    let keys = "model='ball'; dim=50; box=[-1,1]; start='center'";
    let floor = theory(&model(&format!("{keys}; proposal='hit-and-run'"))).floor.unwrap();
    assert!(floor(256) > 0.25 && floor(257) <= 0.25);
    assert!(theory(&model(&format!("{keys}; step=1"))).floor.is_none());
}
