//! Flat polytopes, against closed forms in the user's coordinates.

use std::f64::consts::PI;

use mixtime::{SampleOptions, States, Steps, TvOptions, Verdict, VolumeOptions};
use ndarray::{ArrayD, Axis};

use crate::common::{cpu, engines, model, try_model};

/// x1 + x2 + x3 = 1 and x4 + x5 = 0, with every coordinate at least 0, which pins the last two.
const TRIANGLE: &str = "model='ball'; box=[0,9];\
    polytope=[[1,1,1,0,0,1],[-1,-1,-1,0,0,-1],[0,0,0,1,1,0],[0,0,0,-1,-1,0]]";

fn states(keys: &str, steps: u64, engine: &mixtime::Engine) -> ArrayD<f64> {
    let options = SampleOptions { chains: 4000, steps: Steps::Until(steps), ..Default::default() };
    match mixtime::sample(&model(keys), &options, engine).unwrap() {
        States::Reals(states) => states,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_thin_coordinate_is_not_pinned_by_a_huge_one() {
    let rows = "[[1,0,0,1e9],[-1,0,0,-1e9],[0,1,0,0.05],[0,-1,0,0],[0,0,1,1],[0,0,-1,0]]";
    let draws =
        states(&format!("model='ball'; proposal='hit-and-run'; polytope={rows}"), 50, &cpu());
    assert!((draws.index_axis(Axis(1), 1).mean().unwrap() - 0.025).abs() < 0.001);
}

#[test]
fn a_slab_too_thin_for_the_chains_is_refused_but_still_measured() {
    let slab = |half: f64| {
        format!(
            "model='ball'; proposal='hit-and-run'; start='center';\
             polytope=[[1,1,1],[-1,-1,1],[1,-1,{half:e}],[-1,1,{half:e}]]"
        )
    };
    let thin = model(&slab(1e-7));
    let options = SampleOptions { steps: Steps::Until(10), ..Default::default() };
    let refusal = mixtime::sample(&thin, &options, &cpu()).unwrap_err();
    assert!(refusal.to_string().contains("too thin"), "{refusal}");
    let volume = mixtime::volume(&thin, &VolumeOptions::default(), &cpu()).unwrap();
    assert!((volume.estimate.unwrap() / 2e-7 - 1.0).abs() < 0.05, "{:?}", volume.estimate);

    let draws = states(&format!("{}; covariance='auto'", slab(1e-5)), 50, &cpu());
    assert!(draws.outer_iter().all(|row| (row[0] - row[1]).abs() < 1.02e-5));
    let along_an_axis = "polytope=[[1,0,1],[-1,0,1],[0,1,1e-9],[0,-1,1e-9]]";
    let draws =
        states(&format!("model='ball'; proposal='hit-and-run'; {along_an_axis}"), 50, &cpu());
    assert!(draws.outer_iter().all(|row| row[1].abs() < 1.001e-9));

    let sliver = try_model("model='ball'; polytope=[[1,0,1],[-1,0,1],[0,1,1e-12],[0,-1,1e-12]]");
    assert!(sliver.err().unwrap().to_string().contains("too thin"));
}

#[test]
fn a_density_on_a_flat_polytope_is_drawn_in_the_users_coordinates() {
    let dirichlet = format!("{TRIANGLE}; log_density='2*log(x1) + log(x[3]) + x4'; start='center'");
    for engine in engines() {
        let draws = states(&format!("{dirichlet}; step=0.3"), 200, &engine);
        for row in draws.outer_iter() {
            assert!((row.sum() - 1.0).abs() < 1e-12 && [row[3], row[4]] == [0.0; 2], "{row}");
        }
        // Dirichlet(3, 1, 2). Each mean has a standard error under 0.003.
        let means = draws.mean_axis(Axis(0)).unwrap();
        for (found, weight) in means.iter().zip([3.0, 1.0, 2.0]) {
            assert!((found - weight / 6.0).abs() < 0.012, "{means}");
        }
    }
}

#[test]
fn a_start_and_a_covariance_are_in_the_users_coordinates() {
    let start = "start=[0.5,0.3,0.2,0,0]; proposal='gaussian'; step=0.001";
    let covariance =
        "covariance=[[5,-4,-1,0,0],[-4,5,-1,0,0],[-1,-1,2,0,0],[0,0,0,0,0],[0,0,0,0,0]]";
    let draws = states(&format!("{TRIANGLE}; {start}; {covariance}"), 1, &cpu());
    let (means, variances) = (draws.mean_axis(Axis(0)).unwrap(), draws.var_axis(Axis(0), 1.0));
    for (axis, (mean, variance)) in [(0.5, 5e-6), (0.3, 5e-6), (0.2, 2e-6)].into_iter().enumerate()
    {
        assert!((means[axis] - mean).abs() < 2e-4, "{means}");
        assert!((variances[axis] / variance - 1.0).abs() < 0.1, "{variances}");
    }
    let error = try_model(&format!("{TRIANGLE}; step=1; start=0.2")).unwrap_err().to_string();
    assert!(error.contains("equalities"), "{error}");
}

#[test]
fn tv_watches_the_users_statistics_and_its_keys_can_be_run_again() {
    let keys = format!("{TRIANGLE}; proposal='hit-and-run'; covariance='auto'; statistic='x1+x2'");
    let options = TvOptions { chains: Some(4096), effort: 0.02, ..Default::default() };
    let result = mixtime::tv(&model(&keys), &options, &cpu()).unwrap();
    assert!(
        matches!(result.verdict, Verdict::Mixed | Verdict::LooksMixed),
        "{}",
        result.sentence()
    );
    assert!((result.curve.last().unwrap().mean - 2.0 / 3.0).abs() < 0.08, "{:?}", result.curve);
    mixtime::Model::new(&result.model.into_iter().collect()).unwrap();
}

#[test]
fn a_flat_body_has_a_volume_in_its_own_dimension() {
    let disc = "model='ball'; radius=1; polytope=[[1,1,1,1],[-2,-2,-2,-2]]";
    // No row here is the opposite of another.
    let segment = "model='ball'; polytope=[[-1,0,0,0],[0,-1,0,0],[1,1,0,0],[0,0,1,5],[1,0,-1,-2]]";
    for (keys, dimension, truth) in
        [(TRIANGLE, 2, 0.75f64.sqrt()), (disc, 2, PI * 2.0 / 3.0), (segment, 1, 3.0)]
    {
        let options = VolumeOptions { chains: Some(4096), ..Default::default() };
        let found = mixtime::volume(&model(&format!("{keys}; step=1")), &options, &cpu()).unwrap();
        assert_eq!(found.dimension, Some(dimension), "{keys}");
        assert!((found.estimate.unwrap() / truth - 1.0).abs() < 0.08, "{keys}: {found:?}");
    }
}

#[test]
fn equalities_that_leave_nothing_to_walk_in_are_refused() {
    for (keys, cause) in [
        ("polytope=[[1,1,1],[-1,-1,-1],[2,2,3],[-2,-2,-3]]", "empty"),
        ("polytope=[[1,1,3],[-1,-1,-3]]; box=[0,1]", "empty"),
        ("polytope=[[1,1,3],[-1,-1,-3]]; radius=1", "empty"),
        ("polytope=[[1,1,2],[-1,-1,-2]]; box=[0,1]", "a single point"),
        ("polytope=[[1,1,1],[-1,-1,-1],[-1,0,0]]", "unbounded within its equalities"),
    ] {
        let message = try_model(&format!("model='ball'; step=1; {keys}")).unwrap_err().to_string();
        assert!(message.contains(cause), "{keys}: {message}");
    }
}
