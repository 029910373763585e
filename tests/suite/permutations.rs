//! The mallows, matchings and tables models.

use mixtime::{ExactOptions, Model, SampleOptions, Spec, States, Steps, TvOptions, Verdict};

use crate::common::{assert_holds, at, cpu, engines, gpu, model, try_model};

fn exact_curve(keys: &str, steps: &[u64]) -> (Vec<f64>, bool) {
    let options = ExactOptions { steps: Steps::At(steps.to_vec()), ..Default::default() };
    let result = mixtime::exact(&model(keys), &options, &cpu()).unwrap();
    (result.curve.iter().map(|point| point.exact).collect(), result.lumped)
}

fn rows(model: &Model, chains: u64, steps: u64, engine: &mixtime::Engine) -> Vec<Vec<i64>> {
    let options = SampleOptions { chains, steps: Steps::Until(steps), ..Default::default() };
    let States::Integers(states) = mixtime::sample(model, &options, engine).unwrap() else {
        panic!()
    };
    states.outer_iter().map(|row| row.iter().copied().collect()).collect()
}

/// Against the law of all 5,040 decks, iterated here from the definition.
#[test]
fn lumping_loses_nothing() {
    let mut decks = vec![vec![]];
    for item in 0..7 {
        let insertions = |deck: Vec<usize>| {
            (0..=item).map(move |place| [&deck[..place], &[item], &deck[place..]].concat())
        };
        decks = decks.into_iter().flat_map(insertions).collect();
    }
    decks.sort();
    let misplaced = |deck: &Vec<usize>| (0..7).filter(|&at| deck[at] != at).count() as i32;
    let weights: Vec<_> = decks.iter().map(|deck| 0.6f64.powi(misplaced(deck))).collect();
    let mut law: Vec<_> = (0..5040).map(|index| f64::from(index == 0)).collect();
    let (steps, total) = ([1, 2, 3, 4, 5, 6], weights.iter().sum::<f64>());
    let keys = "model='mallows'; n=7; theta=0.6; metric='hamming'; rule='barker'; start='identity'";
    let (curve, lumped) = exact_curve(keys, &steps);
    for found in curve {
        let before = law.clone();
        for (from, pair) in (0..5040).flat_map(|from| (0..49).map(move |pair| (from, pair))) {
            let mut deck = decks[from].clone();
            deck.swap(pair / 7, pair % 7);
            let to = decks.binary_search(&deck).unwrap();
            let flow = before[from] / 49.0 * weights[to] / (weights[from] + weights[to]);
            law[from] -= flow;
            law[to] += flow;
        }
        let tv: f64 = law.iter().zip(&weights).map(|(p, w)| (p - w / total).abs() / 2.0).sum();
        assert!(lumped && (found - tv).abs() < 1e-12, "{found} is not {tv}");
    }
}

/// The footrule has no law that the classes could give, so it must stay out of the lower bound.
#[test]
fn a_uniform_target_is_lumped_from_any_start() {
    let keys = "model='mallows'; n=10; theta=1; metric='footrule'; start=[3,1,2,9,10,4,8,7,5,6]";
    let steps = [5, 10, 20, 100];
    let (curve, _) = exact_curve("model='mallows'; n=10; theta=1", &steps);
    for engine in engines() {
        let result = mixtime::tv(&model(keys), &at(&steps, 16_384), &engine).unwrap();
        assert_holds(keys, &result, &curve, &curve);
        assert_eq!(result.verdict, Verdict::Mixed);
        assert!((result.curve[3].mean - 33.0).abs() < 0.3, "the mean is (n² − 1)/3");
    }
}

/// With too few chains to count 40,320 decks, the bound is the coupling's.
#[test]
fn a_stationary_partner_bounds_the_distance() {
    let keys = "model='mallows'; n=8; theta=0.95; metric='kendall'; start='reverse'";
    let steps = [4, 10, 30, 600];
    let result = mixtime::tv(&model(keys), &at(&steps, 4096), &cpu()).unwrap();
    let (curve, _) = exact_curve(keys, &steps);
    assert_holds(keys, &result, &curve, &curve);
    assert_eq!(result.verdict, Verdict::Mixed);
}

/// The slowest mode is that of one card, which walks on a path (Bacher 1994).
#[test]
fn adjacent_swaps_have_the_gap_of_one_card() {
    let lazy = model("model='mallows'; n=8; theta=1; move='adjacent'; lazy=true");
    let gap = mixtime::spectrum(&lazy, &Default::default(), &cpu()).unwrap().gap;
    let known = (1.0 - f64::cos(std::f64::consts::PI / 8.0)) / 7.0;
    assert!((gap - known).abs() < 1e-8, "{gap} is not {known}");
}

/// Random transpositions would lump the first two by cycle types.
#[test]
fn adjacent_swaps_hold_their_exact_curve() {
    let steps = [3, 20, 60, 600];
    for (keys, verdict) in [
        ("n=7; theta=1; lazy=true; start='identity'", None),
        ("n=7; theta=0.6; start='identity'", None),
        ("n=5; theta=0.7; metric='kendall'; start='reverse'", Some(Verdict::Mixed)),
    ] {
        let keys = format!("model='mallows'; move='adjacent'; {keys}");
        let (curve, lumped) = exact_curve(&keys, &steps);
        assert!(!lumped, "{keys}");
        for engine in engines() {
            let result = mixtime::tv(&model(&keys), &at(&steps, 4096), &engine).unwrap();
            assert_holds(&keys, &result, &curve, &curve);
            assert!(verdict.is_none_or(|verdict| result.verdict == verdict), "{keys}");
        }
    }
}

/// A separate simulation of Wilson's eigenfunction puts the distance above 0.45 at this step. The target
/// is uniform, so that holds from every start.
#[test]
fn adjacent_swaps_show_their_slowest_mode() {
    let scattered: Vec<_> = (0..30).map(|at| (7 * at + 11) % 30 + 1).collect();
    for start in ["'identity'".to_string(), format!("{scattered:?}")] {
        let keys =
            format!("model='mallows'; n=30; theta=1; move='adjacent'; lazy=true; start={start}");
        for engine in engines() {
            let result = mixtime::tv(&model(&keys), &at(&[8000], 8192), &engine).unwrap();
            assert!(result.curve[0].lower > 0.3, "{start}: {:?}", result.curve[0]);
            assert_eq!(result.verdict, Verdict::NotMixed, "{start}");
        }
    }
}

#[test]
fn adjacent_swaps_that_are_never_refused_have_period_two() {
    let eager = model("model='mallows'; n=12; theta=1; move='adjacent'");
    let result = mixtime::tv(&eager, &at(&[3000], 256), &cpu()).unwrap();
    assert!(result.warnings.iter().any(|warning| warning.code == mixtime::WarningCode::Periodic));
    assert!(result.curve[0].lower >= 0.5);
}

/// Stored runs are matched by their keys, and the released ones have no `move`.
#[test]
fn the_move_is_among_the_keys_only_if_given() {
    assert!(!model("model='mallows'; n=5; theta=1").keys().contains_key("move"));
    assert!(model("model='mallows'; n=5; theta=1; move='adjacent'").keys().contains_key("move"));
}

#[test]
fn the_largest_decks_are_the_same_on_each_back_end() {
    let Some(gpu) = gpu() else { return };
    for (metric, theta) in [("cayley", 0.5), ("kendall", 0.999), ("spearman", 0.999_999)] {
        let keys =
            format!("model='mallows'; n=1024; theta={theta}; metric='{metric}'; start='cycle'");
        let run = |engine| mixtime::tv(&model(&keys), &at(&[0, 150], 64), engine).unwrap().curve;
        assert_eq!(run(&cpu()), run(&gpu), "{metric}");
    }
}

#[test]
fn default_runs_certify() {
    for keys in [
        "model='mallows'; n=12; theta=0.5",
        "model='matchings'; n=8; theta=0.7",
        "model='tables'; rows=[6,5,4]; columns=[4,5,6]",
    ] {
        let options = TvOptions { effort: 0.02, ..Default::default() };
        let result = mixtime::tv(&model(keys), &options, &cpu()).unwrap();
        assert_eq!(result.verdict, Verdict::Mixed, "{keys}");
        let exact: Vec<_> = result.curve.iter().map(|point| point.exact.unwrap()).collect();
        assert_holds(keys, &result, &exact, &exact);
    }
}

#[test]
fn matchings_have_no_other_start_to_try() {
    let options = ExactOptions { all_starts: true, ..Default::default() };
    let [small, large] = [4, 100].map(|n| model(&format!("model='matchings'; n={n}; theta=0.5")));
    for model in [small.clone(), small.at_worst_start(), large] {
        let message = mixtime::exact(&model, &options, &cpu()).unwrap_err().to_string();
        assert!(message.ends_with("always starts at `base`, so leave the option out"), "{message}");
    }
}

#[test]
fn matchings_stay_perfect() {
    for partners in rows(&model("model='matchings'; n=40; theta=0.8"), 20, 500, &cpu()) {
        let is_paired =
            |(point, &partner)| partner != point && partners[partner as usize - 1] == point;
        assert!(partners.len() == 80 && (1..).zip(&partners).all(is_paired));
    }
}

/// The walk keeps the sums, and agrees with exact draws, which are made in quite another way.
#[test]
fn the_walk_from_snees_table_reaches_the_uniform_law() {
    let snee =
        Model::new(&Spec::from_toml(include_str!("../../examples/snee.toml")).unwrap()).unwrap();
    for table in rows(&snee, 10, 5000, &cpu()) {
        let sums: Vec<i64> = table.chunks(4).map(|row| row.iter().sum()).collect();
        assert_eq!((sums, table.iter().step_by(4).sum()), (vec![220, 215, 93, 64], 108));
    }
    let options = TvOptions { effort: 1.0, ..at(&[0, 100, 60_000], 512) };
    let curve = mixtime::tv(&snee, &options, &cpu()).unwrap().curve;
    assert!((curve[0].mean - 138.29).abs() < 0.005);
    assert!(curve[1].lower > 0.7 && curve[2].lower == 0.0, "{curve:?}");
}

#[test]
fn mistakes_are_named() {
    for (keys, part) in [
        ("model='mallows'; n=1025; theta=1", "from 2 to 1024"),
        ("model='mallows'; n=5; theta=1.5", "above 1"),
        ("model='mallows'; n=5; theta=1; metric='kendal'", "did you mean `kendall`"),
        ("model='mallows'; n=3; theta=1; start=[1,2]", "it has 2 items"),
        ("model='mallows'; n=3; theta=1; start=[0,1,2]", "from 1 to 3"),
        ("model='mallows'; n=3; theta=1; start=[2,1,2]", "2 is there twice"),
        ("model='mallows'; n=65; theta=1; statistic='cycle-type'", "up to 64"),
        ("model='matchings'; n=3; theta=1; start='cycle'", "not one of base"),
        ("model='tables'; rows=[1,2]; columns=[2,2]", "add up to 4"),
        ("model='tables'; rows=[1,2]; start=[[1,1],[0,1]]", "the start's"),
        ("model='tables'; start=[[1,-1],[0,1]]", "-1 is not a whole number"),
        ("model='tables'; start=[[1,1,1]]", "2 to 64 rows"),
        ("model='tables'; start=[[0,0],[0,0]]", "the total is 0"),
        ("model='tables'; rows=[1,2]", "needs this key"),
    ] {
        let message = try_model(keys).unwrap_err().to_string();
        assert!(message.contains(part), "{keys}: {message}");
    }
}
