//! Verdicts in the face of evidence that is at hand.

use std::fmt::Write;

use mixtime::{
    Covers, StartChoice, Steps, Tv, TvOptions, UpperMethod, Value, Verdict, WarningCode,
};

use crate::common::{cpu, model};

fn run(keys: &str, effort: f64) -> Tv {
    mixtime::tv(&model(keys), &TvOptions { effort, ..Default::default() }, &cpu()).unwrap()
}

fn message(result: &Tv, code: WarningCode) -> Option<&str> {
    let found = result.warnings.iter().find(|warning| warning.code == code);
    found.map(|warning| warning.message.as_str())
}

fn brackets(result: &Tv, truth: u64) -> bool {
    result
        .mixing_time
        .upper
        .is_some_and(|upper| (result.mixing_time.lower..=upper).contains(&truth))
}

/// `tv` on the random walk along some arcs, which goes through a Matrix Market file.
fn walk_along(states: usize, arcs: &[(usize, usize)], effort: f64) -> Tv {
    let mut degrees = vec![0.0; states];
    arcs.iter().for_each(|&(from, _)| degrees[from] += 1.0);
    let mut text = format!(
        "%%MatrixMarket matrix coordinate real general\n{states} {states} {}\n",
        arcs.len()
    );
    for &(from, to) in arcs {
        writeln!(text, "{} {} {}", from + 1, to + 1, 1.0 / degrees[from]).unwrap();
    }
    let file = tempfile::Builder::new().suffix(".mtx").tempfile().unwrap();
    std::fs::write(&file, text).unwrap();
    run(&format!("model='finite'; transition='{}'", file.path().display()), effort)
}

#[test]
fn the_answer_says_which_starts_it_covers() {
    let cases = [
        ("model='path'; min=1; max=20; weight='x'", Covers::EveryStart),
        ("model='path'; min=1; max=20; weight='x'; start=20", Covers::ThisStart),
        ("model='ising'; size=[12,12]; beta=0.1; rule='barker'; h=1", Covers::EveryStart),
        ("model='ising'; size=[12,12]; beta=0.2", Covers::ThisStart),
        ("model='ising'; size=[12,12]; beta=0.9; rule='barker'", Covers::ThisStart),
    ];
    for (keys, covers) in cases {
        let result = run(keys, 0.02);
        assert_eq!(result.covers, covers, "{keys}");
        let says_so = result.sentence().contains("No start takes longer");
        assert_eq!(says_so, covers == Covers::EveryStart, "{keys}");
        if result.upper_method == Some(UpperMethod::Partner) && result.verdict == Verdict::Mixed {
            assert!(result.sentence().contains("from this start"), "{keys}");
        }
    }
}

#[test]
fn the_worst_start_may_be_transient() {
    let result = run("model='finite'; transition='tests/faults/transient_worst.csv'", 0.05);
    assert!(brackets(&result, 138), "{:?}", result.mixing_time);
    assert_eq!(
        (result.start_choice, result.covers),
        (StartChoice::SlowestOfAll, Covers::EveryStart)
    );
}

#[test]
fn the_worst_start_may_be_a_lesser_mode() {
    let keys = "model='grid'; dim=2; delta=0.2; box=[-5,5]; log_density='max(-r2, -3-40*((x1-3.6)^2+x2^2))'";
    let result = run(keys, 0.1);
    assert_eq!(result.start_choice, StartChoice::Trap);
    // That is the time from the mode (3.6, 0), and the points that fall into it take a few steps more.
    assert!(brackets(&result, 6602), "{:?}", result.mixing_time);
}

#[test]
fn the_worst_start_may_be_at_the_end_of_the_slowest_eigenvector() {
    // A well-connected graph with a hub and two tails, and a clique that hangs from it by one edge.
    let (ring, clique) = (4200, 4212);
    let mut edges: Vec<_> =
        (0..ring).flat_map(|from| [1, 17, 290].map(|jump| (from, (from + jump) % ring))).collect();
    edges.extend((0..40).map(|spoke| (5, 100 * spoke + 50)));
    for (root, first) in [(1000, ring), (3100, ring + 6)] {
        edges.push((root, first));
        edges.extend((first..first + 5).map(|from| (from, from + 1)));
    }
    edges.push((0, clique));
    edges.extend((0..30).flat_map(|i| (0..i).map(move |j| (clique + i, clique + j))));
    let arcs: Vec<_> = edges.iter().flat_map(|&(from, to)| [(from, to), (to, from)]).collect();
    let result = walk_along(clique + 30, &arcs, 0.2);
    assert!(brackets(&result, 1450), "{:?}", result.mixing_time);
}

#[test]
fn the_worst_start_of_a_metropolis_sweep_never_mixes() {
    for size in [4, 8, 40] {
        let result = run(
            &format!("model='ising'; size=[{size},{size}]; beta=0.35; scan='checkerboard'"),
            0.02,
        );
        assert_eq!(result.verdict, Verdict::NotMixed, "{size}");
        assert!(message(&result, WarningCode::Reducible).is_some(), "{size}");
    }
}

#[test]
fn the_exact_curve_overrules_the_watched_statistics() {
    // The walk x → 1237x + (−1, 0 or 1) scatters evenly long before it covers the states.
    let states = 100_003;
    let arcs: Vec<_> = (0..states)
        .flat_map(|from| [states - 1, 0, 1].map(|noise| (from, (1237 * from + noise) % states)))
        .collect();
    let result = walk_along(states, &arcs, 0.05);
    assert_eq!(result.verdict, Verdict::LooksMixed);
    let truth = result.curve.iter().find(|point| point.exact.unwrap() <= 0.25).unwrap();
    assert_eq!(result.mixing_time.estimate, Some(truth.step));
}

#[test]
fn hit_and_run_has_not_mixed_while_an_axis_is_undrawn() {
    let result =
        run("model='ball'; dim=50; box=[-1,1]; proposal='hit-and-run'; start='center'", 0.05);
    assert!((253..=257).contains(&result.mixing_time.lower), "{:?}", result.mixing_time);
}

#[test]
fn the_pilot_learns_a_direction_that_no_axis_shows() {
    // The start is off along (1, −1, 1, …), which neither a coordinate nor their sum shows well.
    let start: Vec<_> = (0..40).map(|axis| if axis % 2 == 0 { 1 } else { -1 }).collect();
    let keys = format!(
        "model='ball'; dim=40; proposal='gaussian'; step=0.3; log_density='-r2/2'; start={start:?}"
    );
    let options =
        TvOptions { steps: Steps::At(vec![150]), chains: Some(4096), ..Default::default() };
    let result = mixtime::tv(&model(&keys), &options, &cpu()).unwrap();
    assert!(
        result.watched.iter().any(|name| name == "linear discriminant"),
        "{:?}",
        result.watched
    );
    // In the diffusion limit the mean shrinks by exp(−0.3² · 0.343 / 2) a step, from √40 to 0.62 at step
    // 150. The distance is then 2Φ(0.31) − 1 = 0.24, and a coordinate's is 0.04.
    assert!((0.17..0.28).contains(&result.curve[0].estimate), "{:?}", result.curve[0]);
}

#[test]
fn modes_poles_and_heavy_tails_never_look_mixed() {
    let walks = [
        "dim=2; log_density='-100*((x1-x2)^2-1)^2-(x1+x2)^2/50'; step=0.12; start=[0.5,-0.5]",
        "dim=20; step=0.15; start=0; log_density='max(log(0.01)-dim*log(0.3)-r2/0.18, log(0.99)-sum(i,(x[i]-10)^2)/2)'",
        "dim=1; log_density='-0.55*log(1+x^2)'; step=1; start=0",
        "dim=1; log_density='-0.5*log(1+x^2)'; step=1; start=0",
        // Gamma laws of shape 0.001 and 0.05, most of whose mass is under 1e-6, and one of shape 0.
        "dim=1; log_density='if(x>0,-0.999*log(x)-x,-inf)'; step=1; start=0.5",
        "dim=2; log_density='if(x1>0,-0.95*log(x1)-x1-x2^2,-inf)'; step=1; start=0.5",
        "dim=1; log_density='if(x>0,-log(x)-x,-inf)'; step=1; start=0.5",
    ];
    for keys in walks {
        let result = run(&format!("model='ball'; proposal='gaussian'; {keys}"), 0.04);
        assert!(matches!(result.verdict, Verdict::NotMixed | Verdict::Undecided), "{keys}");
    }
}

#[test]
fn starts_that_disagree_are_named() {
    let mixture = "model='ball'; dim=2; data='tests/faults/mixture.csv'; proposal='gaussian'; covariance='auto'
        log_density='sum(rows, log(0.5*exp(-(y-x1)^2/2)+0.5*exp(-(y-x2)^2/2))) - r2/200'";
    let result = run(&format!("{mixture}; start=[2,6]"), 0.02);
    let found = result.disagreement.as_ref().unwrap();
    assert!(found.gap > 0.8 && found.starts[0] == Value::from([2, 6]), "{found:?}");
    assert!(message(&result, WarningCode::StartsDisagree).unwrap().contains(&found.statistic));
    let sentence = result.sentence();
    assert!(sentence.contains("from [2, 6]") && !sentence.contains("more steps"), "{sentence}");

    // Of the worst start, two that far apart prove that it has not mixed.
    assert_eq!(run(&format!("{mixture}; box=[-10,10]"), 0.02).verdict, Verdict::NotMixed);
}

/// A chain that has not left its very start is proved not to have mixed, for as long as it is run.
#[test]
fn a_run_that_can_only_show_its_starts_apart_is_short() {
    let wells = "model='ball'; dim=6; step=0.5; log_density='-(abs(x1)-10)^2 - r2 + x1^2'";
    let settled = run(&format!("{wells}; start=[10,0,0,0,0,0]"), 0.02);
    assert!(settled.disagreement.as_ref().is_some_and(|found| found.gap > 0.8));
    let frozen = run(&format!("{}; start=[10,0,0,0,0,0]", wells.replace("0.5", "1000")), 0.02);
    assert_eq!((settled.verdict, frozen.verdict), (Verdict::Undecided, Verdict::NotMixed));
    let last = |result: &Tv| result.curve.last().unwrap().step;
    assert!(4 * last(&settled) < last(&frozen), "{} and {}", last(&settled), last(&frozen));
}

/// The start's mode has under 1% of the mass, and loses its chains too slowly for a pilot to see.
#[test]
fn a_slow_leak_is_waited_for_if_epsilon_is_small() {
    let leaky = model(
        "model='ball'; dim=4; step=0.5; start=[1,0,0,0];\
         log_density='-13.7*(x1^2-1)^2 - 3*x1 - 2*(r2 - x1^2)'",
    );
    let options = TvOptions { epsilon: 0.01, effort: 0.05, ..Default::default() };
    let found = mixtime::tv(&leaky, &options, &cpu()).unwrap().mixing_time;
    assert!(found.lower > 5000, "{found:?}");
}

#[test]
fn crossed_bounds_are_owned_up_to() {
    // A part whose pairs are made to have met at once stands in for a faulty coupling.
    let model = model("model='ising'; size=[12,12]; beta=0.3; rule='barker'");
    let options =
        TvOptions { steps: Steps::At(vec![10, 5000]), chains: Some(512), ..Default::default() };
    let part = mixtime::tv_shard(&model, &options, [1, 1], &cpu()).unwrap();
    let mut part = serde_json::to_value(part).unwrap();
    for entry in
        part["counts"].as_array_mut().unwrap().iter_mut().filter(|it| it["role"] == "pairs")
    {
        entry["counts"] = vec![0, 256, 1, 256].into();
    }
    let part = mixtime::Part::from_json(&part.to_string()).unwrap();
    let result = mixtime::merge(&[part], &cpu()).unwrap();
    assert_eq!(result.verdict, Verdict::Undecided);
    assert_eq!((result.mixing_time.lower, result.mixing_time.upper), (0, None));
    let sentence = result.sentence();
    assert!(sentence.contains("fault in mixtime") && !sentence.contains("seed"), "{sentence}");
}

#[test]
fn the_chains_that_are_advised_are_enough_and_not_far_more() {
    let model = model("model='ising'; size=[6,6]; beta=0.2; rule='barker'");
    let run = |chains| {
        let options = TvOptions { epsilon: 0.001, chains: Some(chains), ..Default::default() };
        mixtime::tv(&model, &options, &cpu()).unwrap()
    };
    assert!(message(&run(1024), WarningCode::TooFewChains).unwrap().contains("use 131072 or more"));
    assert_eq!(run(131_072).verdict, Verdict::Mixed);
}

#[test]
fn a_mild_pole_or_a_steep_corner_does_not_keep_a_walk_from_looking_mixed() {
    let walks = [
        "dim=1; log_density='if(x>0,-0.3*log(x)-x,-inf)'; start=0.5",
        "dim=2; log_density='if(x2>0,-x1^2*exp(x2)-x2/4,-inf)'; start=[0,1]",
    ];
    for keys in walks {
        let result = run(&format!("model='ball'; proposal='gaussian'; step=0.5; {keys}"), 0.04);
        assert_eq!(result.verdict, Verdict::LooksMixed, "{keys}: {}", result.sentence());
    }
}

#[test]
fn a_gaussian_that_is_singular_but_for_rounding_is_improper() {
    let keys =
        "model='ball'; dim=2; log_density='-(x1-1.37*x2)^2'; step=1; proposal='gaussian'; start=0";
    let result = run(keys, 0.01);
    assert!(message(&result, WarningCode::Improper).is_some());
    assert_eq!(result.reference, mixtime::ReferenceKind::LateRun);
}

/// The chain stays in the + phase, where it meets just those partners that are there too.
#[test]
fn pairs_that_only_partly_meet_still_bound_the_distance() {
    let result = run("model='ising'; size=[3,6]; beta=1.5; lazy=true; start='plus'", 0.02);
    let last = result.curve.last().unwrap();
    assert_eq!((result.verdict, result.burn_in), (Verdict::NotMixed, None));
    assert!(last.upper.is_some_and(|upper| (0.5..0.7).contains(&upper)), "{last:?}");
}

/// Every accepted move is an exact draw, so at any lag the estimate is of the distance itself.
#[test]
fn a_lag_asks_for_the_lagged_column() {
    let chain = model("model='interval'; a=0.1; start=0");
    let with_lag = |lag| {
        let options = TvOptions { lag, effort: 0.05, ..Default::default() };
        mixtime::tv(&chain, &options, &cpu())
    };
    assert!(with_lag(None).unwrap().curve.iter().all(|point| point.lagged.is_none()));
    for point in with_lag(Some(12)).unwrap().curve {
        let distance = 0.9f64.powi(point.step as i32);
        assert!((point.lagged.unwrap() - distance).abs() < 0.12, "{point:?}");
    }
    assert!(with_lag(Some(0)).unwrap_err().to_string().starts_with("lag"));
}
