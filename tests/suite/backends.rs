//! A chain's path depends on the model, the seed and its index, and on nothing else.

use mixtime::{Backend, Engine, EngineOptions, Model, SampleOptions, States, Steps};
use ndarray::{ArrayD, Axis, Slice};

use crate::common::{at, cpu, engines, gpu, model};

/// One of each tabulated kernel and layout, with steps enough to forget the start.
const TABULATED: [(&str, u64); 13] = [
    ("model='path'; min=1; max=1000; weight='x'; start=1", 3000),
    ("model='ising'; size=[9,7]; beta=0.4; h=0.1; boundary='free'; start='random'", 2000),
    ("model='ising'; size=[40,30,20]; beta=0.2; lazy=true", 3000),
    ("model='ising'; size=[16,6]; beta=0.44; scan='checkerboard'; start='random'", 50),
    (
        "model='ising'; size=[128,101]; beta=0.4; scan='checkerboard'; boundary='plus'; rule='barker'",
        3,
    ),
    ("model='grid'; dim=2; delta=0.1; radius=1; log_density='-x1^2'; start=0", 500),
    ("model='grid'; dim=11; delta=0.5; box=[-2,2]; log_density='-r2'; start=2", 500),
    ("model='interval'; a=4; mesh=5", 300),
    ("model='independence'; min=0; max=30; weight='0.9^x'; start='proposal'", 20),
    ("model='mallows'; n=13; theta=0.8; metric='kendall'; move='adjacent'; start='reverse'", 400),
    ("model='ising'; size=[3,2,5]; beta=0.2; start='random'", 2000),
    (
        "model='ising'; size=[6,6]; beta=0.7; couplings='gaussian'; scan='checkerboard'; start='plus'",
        100,
    ),
    (
        "model='ising'; size=[3,4,3]; beta=0.5; couplings='gaussian'; scan='sequential'; start='plus'",
        100,
    ),
];

pub fn states(
    model: &Model,
    chains: std::ops::Range<u64>,
    steps: Steps,
    engine: &Engine,
) -> ArrayD<f64> {
    let options = SampleOptions {
        stationary: false,
        first_chain: chains.start,
        chains: chains.end - chains.start,
        steps,
        seed: 5,
    };
    match mixtime::sample(model, &options, engine).unwrap() {
        States::Spins(states) => states.mapv(f64::from),
        States::Integers(states) => states.mapv(|state| state as f64),
        States::Reals(states) => states,
        other => panic!("{other:?}"),
    }
}

pub fn cpu_with(threads: usize, simd: &str) -> Engine {
    Engine::new(&EngineOptions {
        backend: Backend::Cpu,
        threads: Some(threads),
        simd: Some(simd.into()),
        device: None,
    })
    .unwrap()
}

#[test]
fn states_are_identical_on_every_back_end_and_for_any_range_of_chains() {
    let levels = (1..).zip(Engine::simd_levels()).map(|(threads, simd)| cpu_with(threads, simd));
    let engines: Vec<_> = levels.chain(gpu()).collect();
    for (keys, steps) in TABULATED {
        let model = model(keys);
        let all = states(&model, 0..1000, Steps::Until(steps), &cpu());
        for engine in &engines {
            for chains in [0..1, 0..33, 0..1000, 301..370] {
                let expected = all
                    .slice_axis(Axis(0), Slice::from(chains.start as usize..chains.end as usize));
                assert!(
                    states(&model, chains.clone(), Steps::Until(steps), engine) == expected,
                    "{keys}: {chains:?}"
                );
            }
        }
        let halting = states(
            &model,
            0..1000,
            Steps::At(vec![1, steps / 2 + 1, steps]),
            &engines[engines.len() - 1],
        );
        assert!(halting.index_axis(Axis(1), 2) == all, "{keys}: checkpoints changed the path");
        assert!(halting.index_axis(Axis(1), 0) != all, "{keys}: nothing moved");
    }
}

/// Runs of one step look up every threshold. The weights have ends, a barrier and rough stretches within
/// reach of smooth ones.
#[test]
fn a_path_in_bursts_is_the_path_of_single_steps() {
    for keys in [
        "max=1500; weight=1; start=1440",
        "max=3000; weight='x'; start=150; rule='barker'",
        "max=999; log_weight='-(x-500)^2/3000'; start=460; lazy=true",
        "max=2000; weight='if(x==1040, 1e-12, if(x<940, 2+sin(x*x), 1))'; start=1000",
    ] {
        let model = model(&format!("model='path'; min=1; {keys}"));
        let singly = states(&model, 0..256, Steps::At((1..=1001).collect()), &cpu());
        for simd in Engine::simd_levels() {
            let found = states(&model, 0..256, Steps::Until(1001), &cpu_with(1, simd));
            assert!(found == singly.index_axis(Axis(1), 1000), "{keys}: {simd}");
        }
    }
}

/// Few chains fill their vectors with sites, and many with chains.
#[test]
fn sweeps_of_few_chains_are_identical_to_those_of_many() {
    let levels = Engine::simd_levels();
    let engines = [cpu_with(1, levels[0]), cpu_with(3, levels[levels.len() - 1])];
    for keys in [
        "size=[150,130]; boundary='free'",
        "size=[202,180]; h=0.2",
        "size=[11,9,7]; boundary='minus'; lazy=true",
        "size=[301]; boundary='plus'; rule='barker'",
        "size=[2,100]",
        "size=[30,22]; couplings='bimodal'",
        "size=[9,8,5]; couplings='bimodal'; boundary='free'",
    ] {
        let shared = "model='ising'; beta=0.3; scan='checkerboard'; start='random'";
        let model = model(&format!("{shared}; statistic=['energy','overlap']; {keys}"));
        let many = states(&model, 0..260, Steps::Until(3), &engines[0]);
        for engine in &engines {
            let few = states(&model, 3..30, Steps::Until(3), engine);
            assert!(few == many.slice_axis(Axis(0), Slice::from(3..30)), "{keys}");
        }
        let [few, many] = [30, 260].map(|chains| {
            let options = SampleOptions { chains, steps: Steps::Until(3), ..Default::default() };
            mixtime::sample_statistics(&model, &options, &engines[0]).unwrap()
        });
        assert!(few == many.slice_axis(Axis(0), Slice::from(..30)), "{keys}: the statistics");
    }
}

/// A hundred pairs fill the narrowest vectors with chains, and wider ones with sites. A glass's bounding
/// copies read each other.
#[test]
fn curves_of_few_swept_pairs_are_identical_at_every_simd_level() {
    let model = model(
        "model='ising'; size=[18,10]; beta=0.25; couplings='bimodal'; scan='checkerboard'; rule='barker'",
    );
    let options = mixtime::TvOptions { chains: Some(100), effort: 0.02, ..Default::default() };
    let curve = |simd| {
        let result = mixtime::tv(&model, &options, &cpu_with(1, simd)).unwrap();
        (result.curve, result.acceptance)
    };
    let curves: Vec<_> = Engine::simd_levels().into_iter().map(curve).collect();
    assert!(curves[0].0.last().unwrap().upper.unwrap() < 0.5);
    assert!(curves.iter().all(|curve| *curve == curves[0]));
}

/// Batches are run ahead on the engine's threads, of which the caller may be the only one.
#[test]
fn a_sample_can_be_taken_on_the_engines_only_thread() {
    let (model, engine) = (model(TABULATED[0].0), cpu_with(1, Engine::simd_levels()[0]));
    let inside = engine.install(|| states(&model, 0..50_000, Steps::Until(5), &engine));
    assert!(inside == states(&model, 0..50_000, Steps::Until(5), &cpu()));
}

/// The polytope shortens one side of the box at its top and another at its bottom.
#[test]
fn a_formula_grid_reaches_its_walls_and_no_further() {
    let model = model(
        "model='grid'; dim=9; delta=1; box=[-3,3]; log_density='x1*x2/100'; start=0
        polytope=[[1,0,0,0,0,0,0,0,0,1],[0,-1,0,0,0,0,0,0,0,0]]",
    );
    for engine in engines() {
        let points = states(&model, 0..1000, Steps::Until(1000), &engine);
        let ends = |axis| {
            points
                .index_axis(Axis(1), axis)
                .fold((0.0, 0.0), |(low, high): (f64, f64), &x| (low.min(x), high.max(x)))
        };
        assert_eq!([0, 1, 8].map(ends), [(-3.0, 1.0), (0.0, 3.0), (-3.0, 3.0)]);
    }
}

/// Debian 12's lavapipe ends loops silently after 65,535 passes.
#[test]
fn two_hundred_thousand_steps_in_one_go() {
    let Some(gpu) = gpu() else { return };
    for keys in [
        TABULATED[0].0,
        TABULATED[1].0,
        "model='ising'; size=[4,4]; beta=0.3; scan='checkerboard'",
        TABULATED[6].0,
    ] {
        let [ours, theirs] =
            [&cpu(), &gpu].map(|engine| states(&model(keys), 0..33, Steps::Until(200_000), engine));
        assert!(ours == theirs, "{keys}");
    }
}

#[test]
fn verify_passes() {
    let Some(gpu) = gpu() else { return };
    let verification = mixtime::verify(&mixtime::verification_suite().unwrap(), 0, &gpu).unwrap();
    let failed: Vec<_> = verification.checks.iter().filter(|check| !check.passed).collect();
    assert!(
        verification.passed && failed.is_empty() && verification.checks.len() > 40,
        "{failed:?}"
    );
}

#[test]
fn curves_are_identical_on_every_back_end_and_for_any_threads() {
    let models =
        ["model='ising'; size=[12,12]; beta=0.3; h=0.05; statistic='energy'", TABULATED[6].0];
    for keys in models {
        let options = mixtime::TvOptions { chains: Some(600), effort: 0.02, ..Default::default() };
        let curve = |engine: Engine| {
            mixtime::tv(&model(keys), &options, &engine)
                .map(|result| (result.curve, result.acceptance))
                .unwrap()
        };
        let expected = curve(cpu_with(1, Engine::simd_levels()[0]));
        assert!(expected.0.last().unwrap().upper.unwrap() <= 0.25, "{keys}");
        assert!(
            [cpu_with(3, Engine::simd_levels().last().unwrap())]
                .into_iter()
                .chain(gpu())
                .all(|engine| curve(engine) == expected),
            "{keys}"
        );
    }
}

/// Chains that shared any randomness would have correlated magnetizations.
#[test]
fn chains_in_one_word_are_uncorrelated() {
    let words = 4000;
    let sweeps = model(
        "model='ising'; size=[6,6]; beta=0.3; scan='checkerboard'; rule='barker'; start='plus'",
    );
    let spins = states(&sweeps, 0..32 * words, Steps::Until(3), &cpu())
        .into_shape_with_order((words as usize, 32, 36))
        .unwrap();
    for values in [spins.sum_axis(Axis(2)), spins.index_axis(Axis(2), 7).to_owned()] {
        let scores =
            (&values - &values.mean_axis(Axis(0)).unwrap()) / values.std_axis(Axis(0), 0.0);
        let correlations = scores.t().dot(&scores) / (words as f64).sqrt();
        let pairs: Vec<_> =
            correlations.indexed_iter().filter(|((a, b), _)| a < b).map(|(_, &z)| z).collect();
        let mean_square = pairs.iter().map(|z| z * z).sum::<f64>() / pairs.len() as f64;
        assert!(
            pairs.iter().all(|z| z.abs() < 4.5) && (mean_square - 1.0).abs() < 0.25,
            "{mean_square}"
        );
    }
}

/// The chance of a flip is under 2^-12, so every flip comes from the bits that break a tie.
#[test]
fn ties_are_broken_with_the_right_odds() {
    let beta = 1.15;
    let keys =
        format!("model='ising'; size=[32,32]; beta={beta}; scan='checkerboard'; start='plus'");
    let acceptance =
        mixtime::tv(&model(&keys), &at(&[1], 100_000), &cpu()).unwrap().acceptance.unwrap();
    // Odd sites next to a flipped even one flip more readily.
    let (lone, next) = (f64::exp(-8.0 * beta), f64::exp(-4.0 * beta));
    let expected = lone + 2.0 * lone * next;
    assert!((acceptance / expected - 1.0).abs() < 0.04, "{acceptance} is not {expected}");
}

/// These states are part of the format: a change to them breaks users' reproducibility.
#[test]
fn sampled_states_are_pinned() {
    let digest = |&(keys, steps): &(&str, u64)| {
        let states = states(&model(keys), 0..40, Steps::Until(steps), &cpu());
        states.iter().fold(0u32, |digest, state| {
            digest.wrapping_mul(31).wrapping_add((state * 10.0).round() as i32 as u32)
        })
    };
    assert_eq!(
        TABULATED.each_ref().map(digest),
        [
            1756499450, 1997055392, 3269503272, 3991334976, 2097837220, 658048880, 2342644789,
            2026618800, 1416181560, 3329026056, 3006251040, 1696690756, 4225058548
        ]
    );
}
