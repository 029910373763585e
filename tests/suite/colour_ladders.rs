//! Parallel tempering of `potts` and `spins`.

use mixtime::{Engine, ExactOptions, SampleOptions, States, Steps, Verdict, WarningCode};
use ndarray::Axis;

use crate::backends::{cpu_with, states};
use crate::common::{at, cpu, gpu, model, try_model};
use crate::spin_moves::{assert_close, distances, exact_curve};

/// The distances of three replicas of one bond with three states, from the state in which all are 2.
/// The second is the coldest and the third the hottest. `weight` takes a replica and its two states.
fn enumerated(weight: impl Fn(usize, usize, usize) -> f64) -> Vec<f64> {
    let digit = |state: usize, site: usize| state / 3_usize.pow(site as u32) % 3;
    let with = |state: usize, site: usize, colour: usize| {
        let place = 3_usize.pow(site as u32);
        state - digit(state, site) * place + colour * place
    };
    let whole = |x| (0..3).map(|it| weight(it, digit(x, 2 * it), digit(x, 2 * it + 1))).product();
    let weights: Vec<f64> = (0..729).map(whole).collect();
    let metropolis = |law: Vec<f64>, propose: &dyn Fn(usize) -> Vec<usize>| {
        let mut next = law.clone();
        for (state, mass) in law.into_iter().enumerate() {
            let proposals = propose(state);
            for &to in &proposals {
                let moved = mass * (weights[to] / weights[state]).min(1.0) / proposals.len() as f64;
                next[state] -= moved;
                next[to] += moved;
            }
        }
        next
    };
    let others = |x, site| (1..3).map(|by| with(x, site, (digit(x, site) + by) % 3)).collect();
    let swapped = |x: usize, a: usize, b: usize| {
        let sites = [(2 * a, 2 * b), (2 * a + 1, 2 * b + 1)].into_iter();
        vec![sites.fold(x, |y, (i, j)| with(with(y, i, digit(x, j)), j, digit(x, i)))]
    };
    distances(&weights, |law| {
        let swept = (0..6).fold(law.to_vec(), |law, site| metropolis(law, &|x| others(x, site)));
        metropolis(metropolis(swept, &|x| swapped(x, 2, 0)), &|x| swapped(x, 0, 1))
    })
}

#[test]
fn operators_match_an_enumeration() {
    let bond = "graph=[[0,1,2]]; start=2";
    let potts = model(&format!("model='potts'; q=3; beta=0.5; h=0.7; ladder=[0.9,0.1]; {bond}"));
    let expected = enumerated(|replica, x, y| {
        let level = 2.0 * f64::from(x == y) + 0.7 * (f64::from(x == 0) + f64::from(y == 0));
        f64::exp([0.5, 0.9, 0.1][replica] * level)
    });
    assert_close(&exact_curve(&potts, 5), &expected);

    let (pair, site) = ([[1.0, 2.0, 0.5], [2.0, 3.0, 1.0], [0.5, 1.0, 7.0]], [1.0, 0.4, 2.0]);
    let spins =
        model(&format!("model='spins'; pair={pair:?}; site={site:?}; ladder=[1.37,0]; {bond}"));
    let expected = enumerated(|replica, x, y| {
        f64::powf(pair[x][y], 2.0 * [1.0, 1.37, 0.0][replica]) * site[x] * site[y]
    });
    assert_close(&exact_curve(&spins, 5), &expected);
}

/// `verify` compares the kernels, the couplings, the samplers and the known sets with the operator.
#[test]
fn every_fact_of_a_tiny_ladder_is_true() {
    let general = "model='spins'; pair=[[1,2,0.5],[2,3,1],[0.5,1,7]]";
    let models = [
        "model='potts'; q=3; beta=0.9; ladder=[1.4,0]; h=0.123; region='+./-.'".into(),
        "model='potts'; q=3; beta=1; ladder=0.3; size=3; start='random'".into(),
        "model='potts'; q=3; beta=0; ladder=-0.8; size=3; h=-1; rule='heat-bath'".into(),
        "model='potts'; q=2; beta=0.6; ladder=0; size=[2,2]; scan='checkerboard'".into(),
        format!("{general}; site=[1,0.4,5]; ladder=[0.37,0]; graph=[[0,1,2]]; lazy=true"),
        format!("{general}; site=[1,0,5]; ladder=0.37; size=3; rule='heat-bath'"),
    ];
    let models = models.map(|keys: String| (keys.clone(), model(&keys)));
    let checks = mixtime::verify(&models, 0, &cpu()).unwrap().checks;
    let failed: Vec<_> = checks.iter().filter(|check| !check.passed).collect();
    assert!(failed.is_empty(), "{failed:?}");
}

#[test]
fn paths_depend_on_neither_the_back_end_nor_the_checkpoints() {
    let levels = Engine::simd_levels().into_iter().map(|simd| cpu_with(1, simd));
    let engines: Vec<_> = levels.chain(gpu()).collect();
    for keys in [
        "model='potts'; q=5; beta=0.9; ladder=[1.1,0.7,0.8]; boundary='plus'",
        "model='spins'; pair=[[1,2,1],[2,3,1],[1,1,2]]; site=[1,2,3]; ladder=[0.37,0]; rule='heat-bath'",
    ] {
        let model = model(&format!("size=[5,3]; start='random'; {keys}"));
        let expected = states(&model, 7..90, Steps::Until(6), &cpu());
        for engine in &engines {
            let found = states(&model, 7..90, Steps::At(vec![1, 2, 6]), engine);
            assert!(found.index_axis(Axis(1), 2) == expected, "{keys}");
        }
    }
}

/// Replica 0 is hot and settles at once, and the other never leaves its phase.
#[test]
fn a_ladder_is_mixed_only_when_every_replica_is() {
    let run = |ladder: f64| {
        let keys = "model='potts'; q=3; size=[6,6]; beta=0.1; rule='heat-bath'; start=0";
        mixtime::tv(&model(&format!("{keys}; ladder={ladder}")), &at(&[100], 1024), &cpu()).unwrap()
    };
    assert_eq!(run(2.5).verdict, Verdict::NotMixed);
    assert_eq!(run(0.4).verdict, Verdict::Mixed);
}

/// Metropolis sweeps of a ring with two states conserve something that no statistic shows.
#[test]
fn a_ladder_in_doubt_never_looks_mixed() {
    let ring = model("model='potts'; q=2; size=30; beta=0.3; ladder=0.1; start=0");
    let result = mixtime::tv(&ring, &at(&[200], 256), &cpu()).unwrap();
    assert!(![Verdict::Mixed, Verdict::LooksMixed].contains(&result.verdict));
    assert!(result.warnings.iter().any(|warning| warning.code == WarningCode::Reducible));
}

#[test]
fn each_replica_may_have_its_own_start() {
    let model =
        model("model='potts'; q=3; region='+./..'; beta=1; ladder=0.1; start=[[2,0,1],[0,0,2]]");
    let colours = states(&model, 0..1, Steps::Until(0), &cpu());
    assert_eq!(colours.shape(), [1, 2, 2, 2]);
    assert!(colours.iter().eq(&[1.0, 2.0, 0.0, 1.0, 1.0, 0.0, 0.0, 2.0]));
}

/// With 17 states there are no bounding chains, and 0.37 is no small fraction of 1.
#[test]
fn dobrushin_draws_a_ladder_whatever_its_betas_are() {
    let weight = |i: usize, j: usize| [1.0, 1.5, 2.0][i % 2 + j % 2];
    let pair = Vec::from_iter((0..17).map(|i| Vec::from_iter((0..17).map(|j| weight(i, j)))));
    let ladder =
        model(&format!("model='spins'; pair={pair:?}; size=3; boundary='free'; ladder=0.37"));
    let options = SampleOptions { chains: 20_000, stationary: true, ..Default::default() };
    let Ok(States::Spins(draws)) = mixtime::sample(&ladder, &options, &cpu()) else { panic!() };
    for (replica, beta) in [1.0, 0.37].into_iter().enumerate() {
        // The middle site's weight is the square of what either end sums to.
        let mass = |i| (0..17).map(|j| f64::powf(weight(i, j), beta)).sum::<f64>().powi(2);
        let expected = (1..17).step_by(2).map(mass).sum::<f64>() / (0..17).map(mass).sum::<f64>();
        let odd = draws.outer_iter().filter(|draw| draw[[replica, 1]] % 2 == 1).count();
        assert!((odd as f64 / 20_000.0 - expected).abs() < 0.015, "{beta}: {odd}, {expected}");
    }
}

/// Two replicas of these regions have as many free sites as the picture has cells.
#[test]
fn the_worst_start_is_named_so_that_it_can_be_given_again() {
    for keys in [
        "model='potts'; q=4; region='+..-'; beta=0.1; h=0.5; ladder=2.2",
        "model='potts'; q=2; region='+..+'; beta=-0.5; ladder=-2.2",
        "model='ising'; region='+..+'; beta=-0.25; ladder=-1.1",
    ] {
        let options = ExactOptions { steps: Steps::At(vec![0, 1, 2]), ..Default::default() };
        let worst = mixtime::exact(&model(keys), &options, &cpu()).unwrap();
        let start = serde_json::to_string(&worst.model["start"]).unwrap();
        let again = mixtime::exact(&model(&format!("{keys}; start={start}")), &options, &cpu());
        assert_eq!(again.unwrap().curve, worst.curve, "{keys}");
    }
}

#[test]
fn keys_that_do_not_go_together_are_refused() {
    for (keys, cause) in [
        ("model='spins'; pair=[[1,1],[1,0]]; ladder=0.5", "weight of 0"),
        ("model='spins'; pair=[[2,1],[1,2]]; ladder=-1", "differ in sign"),
        ("model='potts'; q=3; beta=1; ladder=0.5; scan='random'", "swept"),
        ("model='potts'; q=3; beta=1; ladder=0.5; move='wolff'", "single-site sweeps"),
        ("model='potts'; q=3; beta=1; ladder=0.5; start=[[0,0,0],[0,0,3]]", "start"),
        ("model='colouring'; q=5; ladder=0.5", "ladder"),
    ] {
        let error = try_model(&format!("{keys}; size=3")).unwrap_err();
        assert!(error.to_string().contains(cause), "{keys}: {error}");
    }
}
