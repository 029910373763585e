//! Spins on regions and graphs, with fields and random couplings.

use mixtime::{
    ExactOptions, Model, ReferenceKind, SampleOptions, Spec, States, Steps, TvOptions, UpperMethod,
    Value, Verdict,
};
use ndarray::ArrayD;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::common::{assert_holds, at, cpu, model, try_model};

type Acceptance = fn(f64) -> f64;

/// A system written out by hand. Site i is bit i of a state.
struct Oracle {
    beta: f64,
    field: Vec<f64>,
    bonds: Vec<(usize, usize, f64)>,
}

fn spin(state: usize, site: usize) -> f64 {
    if state >> site & 1 == 1 { 1.0 } else { -1.0 }
}

impl Oracle {
    fn energy(&self, state: usize) -> f64 {
        let bonds =
            self.bonds.iter().map(|&(i, j, weight)| weight * spin(state, i) * spin(state, j));
        let fields = self.field.iter().enumerate().map(|(site, field)| field * spin(state, site));
        -bonds.chain(fields).sum::<f64>()
    }

    fn pi(&self) -> Vec<f64> {
        let weight = |state| (-self.beta * self.energy(state)).exp();
        let weights: Vec<_> = (0..1 << self.field.len()).map(weight).collect();
        let total: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// The distance from all + at each step. A step updates one site of each of the `turns`.
    fn curve(&self, accept: Acceptance, turns: &[Vec<usize>], steps: &[u64]) -> Vec<f64> {
        let pi = self.pi();
        let matrix = |sites: &Vec<usize>| {
            let mut matrix = ndarray::Array2::eye(pi.len());
            for (from, site) in
                (0..pi.len()).flat_map(|from| sites.iter().map(move |site| (from, site)))
            {
                let to = from ^ 1 << site;
                matrix[[from, to]] = accept(pi[to] / pi[from]) / sites.len() as f64;
                matrix[[from, from]] -= matrix[[from, to]];
            }
            matrix
        };
        let matrices: Vec<_> = turns.iter().map(matrix).collect();
        let mut law =
            ndarray::Array1::from_shape_fn(pi.len(), |state| f64::from(state + 1 == pi.len()));
        let mut curve = Vec::new();
        for _ in 0..=steps[steps.len() - 1] {
            curve.push(law.iter().zip(&pi).map(|(p, q)| (p - q).abs()).sum::<f64>() / 2.0);
            law = matrices.iter().fold(law, |law, matrix| law.dot(matrix));
        }
        steps.iter().map(|&step| curve[step as usize]).collect()
    }

    fn spec(&self) -> Spec {
        let rows = self.bonds.iter().map(|&(i, j, weight)| [i as f64, j as f64, weight]);
        (Spec::new("ising").with("graph", rows.collect::<Value>()))
            .with("field", self.field.clone())
            .with("beta", self.beta)
            .with("start", "plus")
    }

    /// Every two sites are joined, by weights of both signs and all sizes.
    fn complete(sites: usize, beta: f64) -> Self {
        let pairs = (0..sites).flat_map(|i| (0..i).map(move |j| (i, j)));
        let bonds =
            pairs.map(|(i, j)| (i, j, ((i * i * j + 40 * j * j + i) as f64).sin())).collect();
        Self { beta, field: (0..sites).map(|site| (site as f64).cos() - 0.5).collect(), bonds }
    }
}

fn exact_curve(model: &Model, steps: &[u64]) -> Vec<f64> {
    let options = ExactOptions { steps: Steps::At(steps.to_vec()), ..Default::default() };
    mixtime::exact(model, &options, &cpu()).unwrap().curve.iter().map(|point| point.exact).collect()
}

fn spins(model: &Model, chains: u64, steps: u64) -> ArrayD<i8> {
    let options = SampleOptions { chains, steps: Steps::Until(steps), ..Default::default() };
    let States::Spins(spins) = mixtime::sample(model, &options, &cpu()).unwrap() else { panic!() };
    spins
}

fn assert_close(name: &str, found: &[f64], wanted: &[f64]) {
    assert!(
        found.iter().zip(wanted).all(|(a, b)| (a - b).abs() < 1e-11),
        "{name}: {found:?} {wanted:?}"
    );
}

#[test]
fn small_systems_follow_their_transition_matrix() {
    let ferro = |pairs: &[(usize, usize)]| pairs.iter().map(|&(i, j)| (i, j, 1.0)).collect();
    let systems = [
        // The free sites are 0 1 in the first row, 2 3 4 in the second, and 5 in the third.
        (
            "region='+../.../#.-'; h=0.25; beta=0.4",
            Oracle {
                beta: 0.4,
                field: vec![1.25, 0.25, 1.25, 0.25, -0.75, -0.75],
                bonds: ferro(&[(0, 1), (0, 3), (1, 4), (2, 3), (3, 4), (3, 5)]),
            },
            [1, 3, 0, 2, 4, 5],
        ),
        (
            "field=[[0.5,-1,0],[-0.2,-2,0.3]]; boundary='minus'; beta=-0.3",
            Oracle {
                beta: -0.3,
                field: vec![-1.5, -2.0, -2.0, -2.2, -3.0, -1.7],
                bonds: ferro(&[(0, 1), (1, 2), (3, 4), (4, 5), (0, 3), (1, 4), (2, 5)]),
            },
            [0, 2, 4, 1, 3, 5],
        ),
        (
            "graph=[[1,2,1],[1,3,-2],[1,4,3],[1,5,-1],[2,6,0.5],[3,6,1.5]]; beta=0.3",
            Oracle {
                beta: 0.3,
                field: vec![0.0; 6],
                bonds: vec![
                    (0, 1, 1.0),
                    (0, 2, -2.0),
                    (0, 3, 3.0),
                    (0, 4, -1.0),
                    (1, 5, 0.5),
                    (2, 5, 1.5),
                ],
            },
            [0, 5, 1, 2, 3, 4],
        ),
    ];
    let rules: [(&str, Acceptance); 4] = [
        ("lazy=false", |r| r.min(1.0)),
        ("lazy=true", |r| r.min(1.0) / 2.0),
        ("rule='barker'", |r| r / (1.0 + r)),
        ("rule='r/sqrt(1+r^2)'", |r| r / r.hypot(1.0)),
    ];
    let steps = [0, 1, 2, 5, 20];
    for (keys, oracle, checkerboard) in systems {
        let scans = [
            ("random", vec![(0..6).collect()]),
            ("sequential", (0..6).map(|site| vec![site]).collect()),
            ("checkerboard", checkerboard.map(|site| vec![site]).to_vec()),
        ];
        for ((scan, turns), (rule, accept)) in
            scans.iter().flat_map(|scan| rules.map(|rule| (scan, rule)))
        {
            let keys = format!("model='ising'; {keys}; scan='{scan}'; {rule}; start='plus'");
            let (model, curve) = (model(&keys), oracle.curve(accept, turns, &steps));
            assert_close(&keys, &exact_curve(&model, &steps), &curve);
            let result = mixtime::tv(&model, &at(&steps, 1 << 15), &cpu()).unwrap();
            assert_holds(&keys, &result, &curve, &curve);
            assert!(
                result.curve.iter().all(|point| point.upper.unwrap() < point.lower + 0.1),
                "{keys}"
            );
        }
    }
}

/// Nineteen sites of eighteen different weights have too many thresholds to list.
#[test]
fn a_dense_graph_has_its_exact_energy() {
    let oracle = Oracle::complete(19, 0.25);
    let mean: f64 =
        oracle.pi().iter().enumerate().map(|(state, pi)| pi * oracle.energy(state)).sum();
    for (scan, steps) in [("random", 800), ("sequential", 40)] {
        let spec = oracle.spec().with("scan", scan).with("statistic", "energy");
        let options = at(&[0, steps], 1 << 14);
        let curve = mixtime::tv(&Model::new(&spec).unwrap(), &options, &cpu()).unwrap().curve;
        assert!((curve[0].mean - oracle.energy(usize::MAX)).abs() < 1e-4, "{:?}", curve[0]);
        assert!(
            (curve[1].mean - mean).abs() < 4.0 * curve[1].sd / 128.0,
            "{:?} is not {mean}",
            curve[1]
        );
        assert_eq!(curve[1].lower, 0.0);
    }
}

/// With more than 16 sites states are not counted, so the upper bound has to come from a coupling.
#[test]
fn couplings_bound_a_small_glass() {
    let glass = "model='ising'; region='....../....../.....#'; beta=0.4; start='plus'";
    for (keys, steps) in [
        ("couplings='gaussian'; rule='barker'; scan='sequential'", [1, 2, 3, 5, 14]),
        ("couplings='gaussian'; lazy=true; scan='checkerboard'", [1, 3, 6, 12, 40]),
        ("couplings='gaussian'", [10, 20, 40, 80, 400]),
        // These are bit-sliced.
        ("couplings='bimodal'; rule='barker'; scan='sequential'", [1, 2, 3, 5, 30]),
        ("couplings='bimodal'; lazy=true; scan='checkerboard'", [1, 3, 6, 12, 80]),
    ] {
        let model = model(&format!("{glass}; {keys}"));
        let (curve, result) =
            (exact_curve(&model, &steps), mixtime::tv(&model, &at(&steps, 8192), &cpu()).unwrap());
        assert_holds(keys, &result, &curve, &curve);
        assert_eq!(result.verdict, Verdict::Mixed, "{keys}");
    }
}

/// Flipping every other spin makes the one chain of the other, and zeros for a field change nothing.
/// So few chains buy no stationary partner, which leaves the extremes.
#[test]
fn bounding_chains_meet_as_the_monotone_ferromagnet_does() {
    let unmet = |keys: &str| {
        let model = model(&format!("model='ising'; rule='barker'; scan='checkerboard'; {keys}"));
        let options = TvOptions { effort: 1e-4, ..at(&[12, 20, 30, 45], 2048) };
        let result = mixtime::tv(&model, &options, &cpu()).unwrap();
        assert_eq!(
            (result.verdict, result.upper_method),
            (Verdict::Mixed, Some(UpperMethod::Extremes))
        );
        result.curve.iter().map(|point| point.upper.unwrap()).collect::<Vec<_>>()
    };
    let ferromagnet = unmet("size=[8,8]; beta=0.35; start='plus'");
    let zeros = format!("field={:?}; beta=0.35; start='plus'", [[0; 8]; 8]);
    for keys in ["size=[8,8]; beta=-0.35; start='staggered'", &zeros] {
        let found = unmet(keys);
        assert!(
            found.iter().zip(&ferromagnet).all(|(a, b)| (a - b).abs() < 0.07),
            "{found:?} {ferromagnet:?}"
        );
    }
}

/// The chains and their reference come from different kernels here, which must read states alike.
#[test]
fn a_certified_reference_matches_mixed_chains() {
    let start: Vec<_> = (0..36).map(|site| if site % 5 < 2 { 1 } else { -1 }).collect();
    for keys in
        ["beta=-0.2; h=0.7; boundary='plus'", "beta=0.2", "beta=0.2; h=0.3; couplings='gaussian'"]
    {
        let model = model(&format!("model='ising'; size=[6,6]; start={start:?}; {keys}"));
        let result = mixtime::tv(&model, &at(&[0, 1500], 4096), &cpu()).unwrap();
        assert_eq!((result.verdict, result.reference), (Verdict::Mixed, ReferenceKind::Certified));
        assert!(
            result.curve[0].lower > 0.9 && result.curve[1].lower == 0.0,
            "{keys}: {:?}",
            result.curve
        );
    }
}

#[test]
fn a_cold_glass_does_not_look_mixed() {
    let glass =
        model("model='ising'; size=[16,16]; couplings='bimodal'; beta=1.2; scan='checkerboard'");
    let fixed = TvOptions { confidence: 0.95, ..at(&[1000], 256) };
    let result = mixtime::tv(&glass, &fixed, &cpu()).unwrap();
    assert_eq!(result.verdict, Verdict::NotMixed);
    assert!(result.curve.last().unwrap().lower > 0.35, "{:?}", result.curve);

    let result =
        mixtime::tv(&glass, &TvOptions { effort: 0.01, ..Default::default() }, &cpu()).unwrap();
    assert_eq!(result.verdict, Verdict::NotMixed);
    assert!(result.warnings.iter().any(|warning| warning.message.contains("cold glass")));
}

#[test]
fn a_swept_line_does_not_look_mixed_while_it_remembers_its_start() {
    // Signs on a line can be gauged away, so what the plain line shows holds for both.
    let line = "model='ising'; size=[1000]; boundary='free'; beta=0.3; scan='checkerboard'";
    let verdict = |couplings: &str| {
        let options = TvOptions { effort: 0.005, ..at(&[10, 20, 50, 100], 2048) };
        mixtime::tv(&model(&format!("{line}{couplings}")), &options, &cpu()).unwrap().verdict
    };
    assert_eq!(verdict(""), Verdict::NotMixed);
    assert_eq!(verdict("; couplings='bimodal'"), Verdict::Undecided);
}

#[test]
fn a_gset_file_is_an_antiferromagnet_or_a_message() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("G0");
    std::fs::write(&path, "4 4\r\n1 2 1\r\n2 3 1\r\n1 3 1\r\n3 4 -1\r\n").unwrap();
    let spec = Spec::new("ising")
        .with("graph", path.to_str().unwrap())
        .with("beta", 0.7)
        .with("start", "plus");
    assert!(Model::new(&spec).unwrap_err().to_string().contains("graph_format = \"gset\""));

    let bonds = vec![(0, 1, -1.0), (1, 2, -1.0), (0, 2, -1.0), (2, 3, 1.0)];
    let curve = Oracle { beta: 0.7, field: vec![0.0; 4], bonds }.curve(
        |r| r.min(1.0),
        &[vec![0, 1, 2, 3]],
        &[0, 3, 9],
    );
    let model = Model::new(&spec.with("graph_format", "gset")).unwrap();
    assert_close("gset", &exact_curve(&model, &[0, 3, 9]), &curve);
    assert_eq!(spins(&model, 7, 1).shape(), [7, 4]);
}

/// On a line no bond is frustrated, so the ordered state shows the sign of each.
#[test]
fn couplings_follow_their_seed_and_their_law() {
    let line = "model='ising'; size=4001; boundary='free'; beta=1; start='ordered'";
    let ordered = |keys: &str| spins(&model(&format!("{line}; {keys}")), 1, 0);
    for couplings in ["couplings='bimodal'", "couplings='gaussian'"] {
        let state = ordered(couplings);
        assert_eq!(state, ordered(&format!("{couplings}; disorder_seed=0")));
        assert_ne!(state, ordered(&format!("{couplings}; disorder_seed=1")));
        let negative =
            state.as_slice().unwrap().windows(2).filter(|pair| pair[0] != pair[1]).count();
        assert!(negative.abs_diff(2000) < 130, "{negative}");
    }
    for (couplings, size) in [("bimodal", 1.0), ("gaussian", std::f64::consts::FRAC_2_PI.sqrt())] {
        let model = model(&format!("{line}; couplings='{couplings}'; statistic='energy'"));
        let energy = mixtime::tv(&model, &TvOptions { effort: 1e-3, ..at(&[0], 32) }, &cpu())
            .unwrap()
            .curve[0]
            .mean;
        assert!((energy / 4000.0 + size).abs() < 0.04, "{energy}");
    }
}

#[test]
fn chains_that_cannot_converge_are_named() {
    let ring: Vec<_> = (0..40).map(|site| [site, (site + 1) % 40]).collect();
    for (keys, cause) in [
        (format!("graph={ring:?}; couplings='bimodal'"), "conserves"),
        ("region='......#./......##/......##/......##'".into(), "period 2"),
    ] {
        let model =
            model(&format!("model='ising'; beta=0.2; scan='checkerboard'; start='plus'; {keys}"));
        let result =
            mixtime::tv(&model, &TvOptions { effort: 1e-3, ..at(&[50], 2048) }, &cpu()).unwrap();
        assert!(!matches!(result.verdict, Verdict::Mixed | Verdict::LooksMixed));
        assert!(result.warnings[0].message.contains(cause), "{:?}", result.warnings);
    }
}

/// A region's all-minus state.
fn drawn(region: impl Into<Value>) -> mixtime::Result<ArrayD<i8>> {
    let spec = Spec::new("ising").with("region", region).with("beta", 1).with("start", "minus");
    Ok(spins(&Model::new(&spec)?, 1, 0))
}

#[test]
fn pictures_are_read_as_people_type_them() {
    let wanted = ndarray::array![[[0, -1, 0], [1, -1, -1], [0, -1, 0]]].into_dyn();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("cross.txt");
    for text in [
        "#.#\n+.-\n#.#",
        "\r\n#.#\r\n+.-\r\n#.#\r\n\r\n",
        "    #.  \n    +.−\n    #.\n",
        " .\n+.-\n .",
        "#.#\n\t+.-\n\t#.#",
        "# . #\n+ . -\n# .",
        "#,.,#\n+,.,-\n#,.,#",
        "#.#/+.-/#.#",
    ] {
        std::fs::write(&path, text).unwrap();
        assert_eq!(drawn(text).unwrap(), wanted, "{text}");
        assert_eq!(drawn(path.to_str().unwrap()).unwrap(), wanted, "{text}");
    }
    assert_eq!(drawn(["#.#", "+.-", "#.#"]).unwrap(), wanted);
}

#[test]
fn mistakes_are_named() {
    for (keys, message) in [
        ("region=\"..\\n.x\"", "region:2: 'x' is not"),
        ("region='+#-'", "no free site"),
        ("region='.../ .../  ...'", "indent"),
        ("region='. . ./.   ./. . .'", "unevenly spaced"),
        ("region='../..//..'", "blank"),
        ("region='..'; size=2", "keep one"),
        ("size=[3,2]; field=[[1,2],[3,4],[5,6]]", "last side first"),
        ("size=4; field=[1,2,3,1e13]", "limit"),
        ("size=4; disorder_seed=3", "not random"),
        ("size=[2048,2048]; couplings='bimodal'", "2097152"),
        ("size=[3,4]; couplings='bimodal'; scan='checkerboard'", "odd side"),
        ("graph=[[0,1],[1,2],[2,0]]; scan='checkerboard'", "odd length"),
        ("graph=[[0,1],[1,1]]", "joined to itself"),
        ("graph=[[0,1.5]]", "a vertex"),
        ("graph=[[0,1]]; boundary='free'", "no meaning"),
        ("graph=[[0,1]]; field=[1,2,3]", "2 vertices"),
    ] {
        let error = try_model(&format!("model='ising'; beta=1; {keys}")).unwrap_err().to_string();
        assert!(error.contains(message), "{keys}: {error}");
    }
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_picture_comes_back_as_drawn(
        rows in prop::collection::vec("[.+#-]{0,3}", 0..4),
        indent in "[ \t]{0,3}",
        end in "\n|\r\n|/| \n",
    ) {
        let rows: Vec<_> = rows.iter().map(|row| format!("#{row}")).chain(["#..#".into()]).collect();
        let text: String = rows.iter().map(|row| format!("{indent}{row}{end}")).collect();
        let cells = rows.iter().flat_map(|row| format!("{row:#<4}").into_bytes());
        let wanted: Vec<_> = cells.map(|cell| match cell { b'+' => 1, b'#' => 0, _ => -1 }).collect();
        prop_assert_eq!(drawn(text).unwrap().into_raw_vec_and_offset().0, wanted);
    }

    #[test]
    fn no_picture_panics(text in "[.+#/, \t\r\n−x-]{0,12}") {
        let _ = drawn(text);
    }
}
