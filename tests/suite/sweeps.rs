//! Spin systems whose slowest start is not the obvious one, and sweeps that never forget theirs.

use mixtime::{ExactOptions, SampleOptions, States, Steps, Tv, TvOptions, Verdict, WarningCode};

use crate::common::{at, cpu, model, try_model};

fn tv(keys: &str, steps: &[u64]) -> Tv {
    let options = TvOptions { effort: 0.01, ..at(steps, 1024) };
    mixtime::tv(&model(&format!("model='ising'; {keys}")), &options, &cpu()).unwrap()
}

fn last_lower(result: &Tv) -> f64 {
    result.curve.last().unwrap().lower
}

/// A graph's key, for a torus. Some of its spins are turned over, which changes the signs of bonds.
fn twisted_torus(side: usize) -> String {
    let sign = |site: usize| if site * site % 7 < 3 { -1 } else { 1 };
    let edges = (0..side * side).flat_map(|site| {
        let ahead = [site - site % side + (site + 1) % side, (site + side) % (side * side)];
        ahead.map(|other| [site as i64, other as i64, sign(site) * sign(other)])
    });
    format!("graph={:?}", edges.collect::<Vec<_>>())
}

/// A graph's key, for a ring whose vertices are numbered `stride` apart.
fn ring(sites: usize, stride: usize) -> String {
    let edges = (0..sites).map(|site| [site, (site + stride) % sites]);
    format!("graph={:?}", edges.collect::<Vec<_>>())
}

#[test]
fn a_site_may_touch_the_frame_more_than_once() {
    let line = "size=[21,1]; beta=0.5; boundary='minus'; h=1.5; scan='checkerboard'; rule='barker'";
    let rod = "size=[3,3,100]; beta=0.1; boundary='minus'; h=1; scan='checkerboard'";
    for keys in [line, rod] {
        let result = tv(&format!("{keys}; start='minus'"), &[0, 30]);
        assert_eq!(last_lower(&result), 0.0, "{keys}");
    }
}

#[test]
fn the_corner_that_the_frame_disfavours_is_the_worst() {
    let strip = "size=[60,1]; beta=1; boundary='minus'; h=1; scan='sequential'; lazy=true";
    assert_eq!(tv(strip, &[1]).model["start"], "plus".into());
}

#[test]
fn from_a_trap_each_sweep_flips_every_spin() {
    let complete: Vec<_> = (0..41).flat_map(|i| (0..i).map(move |j| [i, j])).collect();
    for (shape, scan, start) in [
        ("size=[8,8]".to_owned(), "checkerboard", "stripes"),
        ("size=[6,10]".to_owned(), "checkerboard", "stripes"),
        ("size=[6,4,10]".to_owned(), "checkerboard", "stripes"),
        ("size=12".to_owned(), "checkerboard", "stripes"),
        ("size=9".to_owned(), "sequential", "stripes"),
        ("size=[7,5]".to_owned(), "sequential", "stripes"),
        ("size=[12,20]".to_owned(), "sequential", "stripes"),
        ("size=[6,3,6]".to_owned(), "sequential", "stripes"),
        ("size=[2,2]; boundary='plus'; h=-2".to_owned(), "checkerboard", "balanced"),
        (twisted_torus(30), "checkerboard", "balanced"),
        (twisted_torus(30), "sequential", "balanced"),
        (format!("graph={complete:?}"), "sequential", "balanced"),
    ] {
        for beta in [0.35, -0.35] {
            let keys =
                format!("model='ising'; {shape}; beta={beta}; scan='{scan}'; start='{start}'");
            let spins = |steps| {
                let options =
                    SampleOptions { chains: 8, steps: Steps::Until(steps), ..Default::default() };
                match mixtime::sample(&model(&keys), &options, &cpu()).unwrap() {
                    States::Spins(spins) => spins,
                    _ => panic!("not spins"),
                }
            };
            assert!(spins(5) == -spins(0), "{keys}");
        }
    }
}

#[test]
fn the_worst_start_of_a_swept_torus_never_mixes() {
    for (keys, start) in [
        ("size=[8,8]; scan='checkerboard'".to_owned(), "stripes"),
        ("size=[7,7]; scan='sequential'".to_owned(), "stripes"),
        (format!("{}; scan='checkerboard'", twisted_torus(6)), "balanced"),
    ] {
        let result = tv(&format!("beta=0.35; {keys}"), &[1000]);
        assert_eq!(result.model["start"], start.into(), "{keys}");
        assert!(result.verdict == Verdict::NotMixed && last_lower(&result) > 0.99, "{keys}");
        assert!(result.warnings.iter().any(|warning| warning.code == WarningCode::Reducible));
    }
}

#[test]
fn another_start_is_told_of_the_trap_unless_it_is_cured() {
    let names_stripes = |keys: &str| {
        let result =
            tv(&format!("size=[8,8]; beta=0.2; scan='checkerboard'; start='plus'; {keys}"), &[50]);
        result.warnings.iter().any(|warning| warning.message.contains("\"stripes\""))
    };
    assert!(names_stripes("") && names_stripes("h=1e-5"));
    for cure in ["lazy=true", "rule='barker'", "h=0.5"] {
        assert!(!names_stripes(cure), "{cure}");
    }
}

#[test]
fn a_sample_is_not_told_of_a_trap_that_it_is_not_in() {
    let model = model("model='ising'; size=[8,8]; beta=0.2; scan='checkerboard'; start='plus'");
    let options = SampleOptions { chains: 1, steps: Steps::Until(1), ..Default::default() };
    assert_eq!(mixtime::Sampling::new(&model, &options, &cpu()).unwrap().about.warnings, []);
}

/// Each sweep has 32 flips against the field, so all of 200 sweeps flip every spin with chance 0.639.
#[test]
fn a_tiny_field_frees_stripes_only_slowly() {
    let result = tv("size=[8,8]; beta=0.35; h=1e-4; scan='checkerboard'", &[200]);
    assert_eq!(result.model["start"], "stripes".into());
    assert!(last_lower(&result) > 0.638, "{:?}", result.curve);
}

#[test]
fn a_ring_keeps_its_imbalance_in_any_order() {
    for (stride, scan) in [(1, "checkerboard"), (1, "sequential"), (5, "sequential")] {
        let keys =
            |sites| format!("{}; beta=0.3; scan='{scan}'; start='plus'", ring(sites, stride));
        let result = tv(&keys(202), &[2000]);
        assert_eq!(result.verdict, Verdict::NotMixed, "{scan}");
        assert!(result.warnings.iter().any(|warning| warning.message.contains("conserves")));

        let small = model(&format!("model='ising'; {}", keys(12)));
        let options = ExactOptions { steps: Steps::At(vec![2000]), ..Default::default() };
        let limit = mixtime::exact(&small, &options, &cpu()).unwrap().curve[0].exact;
        let floor = last_lower(&tv(&keys(12), &[2000]));
        assert!((floor - limit).abs() < 1e-6, "{floor} is not {limit}");
    }
}

#[test]
fn a_ring_under_a_tiny_field_does_not_look_mixed() {
    let verdict = |h: f64| {
        let keys = format!("{}; beta=0.5; h={h}; scan='checkerboard'; start='minus'", ring(512, 1));
        tv(&keys, &[72]).verdict
    };
    assert!(matches!(verdict(1e-4), Verdict::Undecided | Verdict::NotMixed));
    assert!(matches!(verdict(0.5), Verdict::LooksMixed | Verdict::Mixed));
}

#[test]
fn the_overlap_can_be_the_reported_statistic() {
    for (keys, overlap) in [
        ("beta=0.2; start='staggered'", 36.0),
        ("beta=0.2; start='minus'", -36.0),
        ("beta=-0.2; start='plus'", 0.0),
        ("beta=0.2; couplings='gaussian'; start='ordered'", 36.0),
    ] {
        let result = tv(&format!("size=[6,6]; statistic='overlap'; {keys}"), &[0]);
        assert_eq!(result.curve[0].mean, overlap, "{keys}");
    }
}

#[test]
fn a_start_that_a_system_lacks_is_refused_with_the_cause() {
    for (keys, cause) in [
        ("graph=[[0,1]]; start='stripes'", "a graph has no stripes"),
        ("size=4; start='balanced'", "the scan is random"),
        ("size=[4,4]; boundary='free'; scan='sequential'; start='balanced'", "no state was found"),
    ] {
        let error = try_model(&format!("model='ising'; beta=1; {keys}")).unwrap_err().to_string();
        assert!(error.contains(cause), "{keys}: {error}");
    }
}
