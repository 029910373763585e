//! Scans over several keys, and the laws that are and are not fitted.

use mixtime::report::Report;
use mixtime::{Run, Scan, Timescale, WarningCode};

use crate::common::{cpu, json, model, program, refusal};

fn scan(arguments: &str) -> Scan {
    serde_json::from_value(json(&mut program(&format!("scan --exact {arguments}")))).unwrap()
}

fn codes(scan: &Scan) -> Vec<WarningCode> {
    scan.warnings.iter().map(|warning| warning.code).collect()
}

#[test]
fn every_combination_is_run() {
    let found =
        scan("ising --size 2x3 --beta 0.1 --rule barker --vary beta=0.1,0.6 --vary h=0.1,2");
    let alone = [(0.1, 0.1), (0.1, 2.0), (0.6, 0.1), (0.6, 2.0)].map(|(beta, h)| {
        let keys = format!("model='ising'; size='2x3'; rule='barker'; beta={beta}; h={h}");
        mixtime::exact(&model(&keys), &Default::default(), &cpu()).unwrap().mixing_time.exact
    });
    assert_eq!(found.results.iter().map(|run| run.mixing_time()).collect::<Vec<_>>(), alone);
    let table = found.table();
    assert_eq!(table[0][..5], ["key", "value", "key2", "value2", "mixing_time"]);
    assert_eq!(table[table.len() - 1][..4], ["h", "2", "beta", "0.6"]);
    assert!(found.text().contains("as beta and h vary") && found.svg().is_ok());
}

#[test]
fn each_series_has_its_own_law_over_the_size() {
    // With a drift the time is linear in the length, and with none it is quadratic.
    let found =
        scan("path --min 1 --max n --log-weight -c*x --lazy --vary n=100,200,400 --vary c=0,1");
    assert_eq!((&found.key[..], &found.fit), ("n", &None));
    let exponents: Vec<_> =
        found.series.iter().map(|it| it.fit.as_ref().unwrap().exponent).collect();
    assert!(
        (exponents[0] - 2.0).abs() < 0.02 && (exponents[1] - 1.0).abs() < 0.05,
        "{exponents:?}"
    );
    assert_eq!(found.series[1].runs, 3..6);
    assert!(found.sentence().contains("\nAt c = 1, t_mix"), "{}", found.sentence());
}

#[test]
fn only_a_size_has_a_law() {
    for (arguments, is_size) in [
        ("ising --size 2x2 --lazy --vary beta=0.1,0.2,0.4", false),
        ("ising --size 3x3 --beta 0.3 --couplings bimodal --vary disorder-seed=1..3", false),
        ("path --min 1 --max 9 --log-weight -c*x --vary c=1..3", false),
        ("ising --size Lx2 --beta 0.1 --lazy --vary L=2..4", true),
        ("path --min 1 --max n --param n=2*k --weight x --vary k=5,10,20", true),
    ] {
        let found = scan(arguments);
        assert_eq!((found.results.len(), found.fit.is_some()), (3, is_size), "{arguments}");
        let is_tuned = !is_size && found.disorder.is_empty();
        assert_eq!(found.sentence().starts_with("The least"), is_tuned, "{arguments}");
    }
}

#[test]
fn the_law_is_fitted_in_the_unit_of_time() {
    let arguments = "path --min 1 --weight x --vary max=50,100,200";
    let in_steps = scan(arguments).fit.unwrap();
    let in_units = scan(&format!("{arguments} --time-unit 2*max"));
    assert!(in_units.sentence().contains("/ (2*max) ≈"), "{}", in_units.sentence());
    let in_units = in_units.fit.unwrap();
    assert!((in_steps.exponent - in_units.exponent - 1.0).abs() < 1e-9);
    assert!((in_steps.prefactor / in_units.prefactor - 2.0).abs() < 1e-9);
}

#[test]
fn the_least_time_is_given_in_the_unit_of_time() {
    let result = scan("hypercube --n 10 --lazy --vary theta=0.25,1 --exact --time-unit n");
    let steps = result.results[result.best[0].run].mixing_time().unwrap();
    let ending = format!(": {:.2}, which is {steps} steps.", steps as f64 / 10.0);
    assert!(result.sentence().ends_with(&ending), "{}", result.sentence());
}

#[test]
fn a_law_that_does_not_fit_is_not_stated() {
    // The barrier in the middle is lowest at n = 20, so the times make a U.
    let path = "path --min 0 --max n --vary n=10,20,30 --log-weight";
    let found = scan(&format!("{path} -abs(n-20)*(x==n/2)/2"));
    assert_eq!(codes(&found), [WarningCode::PoorFit]);
    assert!(
        found.sentence().starts_with("Neither") && !found.svg().unwrap().contains("fitted law")
    );
    assert_eq!(codes(&scan(&format!("{path} abs(x-n/2)"))), []);
}

#[test]
fn a_window_is_the_time_between_two_levels() {
    let cube = "hypercube --theta 1 --lazy --vary n=16,256 --epsilon";
    let found = scan(&format!("{cube} 0.1"));
    let early = scan(&format!("{cube} 0.9"));
    for (run, window) in found.windows.iter().enumerate() {
        let [begin, end] = [&early, &found].map(|scan| scan.results[run].mixing_time().unwrap());
        let window = window.unwrap();
        assert!(window.width.abs_diff(end - begin) <= 1, "{window:?}");
        assert!((window.share - (1.0 - begin as f64 / end as f64)).abs() < 0.02, "{window:?}");
    }
    assert!(found.text().contains("t_mix(0.9)") && found.svg().unwrap().contains("Its share"));
    let table = found.table();
    let column = table[0].iter().position(|name| name == "window").unwrap();
    assert_eq!(table[1][column], found.windows[0].unwrap().width.to_string());
    assert_eq!(early.windows, [None, None]);
    assert_eq!(scan(&format!("{cube} 0.1 --distance l2")).windows, [None, None]);
}

#[test]
fn the_bounds_on_a_window_cover_it_and_show_only_a_true_narrowing() {
    for (family, narrows) in [
        ("hypercube --theta 1 --lazy --vary n=8,256", true),
        ("path --min 1 --weight 1 --lazy --vary max=16,32", false),
    ] {
        let command = format!("scan {family} --chains 16384 --backend cpu");
        let found: Scan = serde_json::from_value(json(&mut program(&command))).unwrap();
        for (window, truth) in found.windows.iter().zip(scan(family).windows) {
            let (window, truth) = (window.unwrap(), truth.unwrap());
            let [least, most] = window.width_range.unwrap();
            assert!((least..=most).contains(&truth.width), "{window:?} {truth:?}");
            let [least, most] = window.share_range.unwrap();
            assert!((least..=most).contains(&truth.share), "{window:?} {truth:?}");
        }
        assert_eq!(found.text().contains("show that it narrows"), narrows, "{}", found.text());
    }
}

#[test]
fn a_warning_is_given_once() {
    let found = scan("ising --beta 0 --start plus --vary size=2,3,4");
    assert_eq!(codes(&found), [WarningCode::Periodic]);
    let message = &found.warnings[0].message;
    assert!(
        message.starts_with("at size = 2,") && message.ends_with("size = 3; size = 4)"),
        "{message}"
    );
}

#[test]
fn a_stored_scan_keeps_its_law_in_steps() {
    let arguments = "scan --exact path --min 1 --weight x --vary max=5,10";
    let mut stored = json(&mut program(arguments));
    stored["time_unit"] = "max".into();
    stored["units"] = [5, 10].into();
    stored["fit"].as_object_mut().unwrap().remove("time_unit");
    stored.as_object_mut().unwrap().retain(|field, _| field != "series" && field != "is_size");
    let opened: Scan = serde_json::from_value(stored).unwrap();
    assert_eq!(opened.sentence(), scan("path --min 1 --weight x --vary max=5,10").sentence());
}

fn measured(arguments: &str) -> Scan {
    let command = format!("scan --measure --backend cpu {arguments}");
    serde_json::from_value(json(&mut program(&command))).unwrap()
}

#[test]
fn a_measured_law_is_weighted_by_its_errors() {
    // A lazy walk on the cube has a relaxation time of exactly n steps.
    let found = measured("hypercube --theta 1 --lazy --vary n=8,16,32 --effort 0.02");
    let fit = found.fit.as_ref().unwrap();
    assert!((fit.exponent - 1.0).abs() < 3.0 * fit.standard_error.unwrap(), "{fit:?}");

    let point = |run: usize| {
        let (time, error) = (found.times[run].unwrap(), found.time_errors[run].unwrap());
        (found.sizes[run].unwrap().ln(), time.ln(), (time / error).powi(2))
    };
    let points = [0, 1, 2].map(point);
    let pairs = [(0, 1), (0, 2), (1, 2)].map(|(a, b)| (points[a], points[b]));
    let moment = |rise: fn((f64, f64, f64)) -> f64| -> f64 {
        pairs.iter().map(|&(a, b)| a.2 * b.2 * (a.0 - b.0) * (rise(a) - rise(b))).sum()
    };
    assert!((fit.exponent - moment(|it| it.1) / moment(|it| it.0)).abs() < 1e-9);
    assert!(found.sentence().starts_with("Relaxation time ≈") && found.svg().is_ok());
    assert_eq!(found.table()[0][..5], ["key", "value", "time", "time_error", "quantity"]);
}

#[test]
fn moves_are_compared_by_their_work() {
    let found = measured(
        "ising --size LxL --beta 0.44 --scan checkerboard --vary L=4,6 --effort 0.003 --tau-int \
         --vary move=single-site,swendsen-wang --time-unit work --statistic magnetization",
    );
    assert_eq!((found.timescale, found.series.len()), (Timescale::TauInt, 2));
    // A sweep's work grows with the sites, and a cluster move forgets the sign at once.
    assert!((found.units[0] / found.units[1] - 36.0 / 16.0).abs() < 1e-9);
    let Run::Measured(cluster) = &found.results[3] else { panic!() };
    let tau_int = cluster.statistics[0].tau_int.unwrap();
    assert!((tau_int - 0.5).abs() < 0.1 && found.times[3] == Some(tau_int / found.units[3]));
    let quicker = if found.times[1] < found.times[3] { 1 } else { 3 };
    assert_eq!((found.best.len(), found.best[1].run), (2, quicker));
    assert!(found.sentence().contains("\nAt L = 6, the least"), "{}", found.sentence());
}

#[test]
fn the_best_value_comes_with_those_that_are_as_good() {
    // The barrier's height is |c|, so the two smallest are equally quick.
    let path = "path --min 0 --max 8 --lazy --log-weight -abs(c)*(x==4) --vary c=-3,-1,1,2";
    for found in [scan(path), measured(&format!("{path} --effort 0.05"))] {
        let [best] = &found.best[..] else { panic!("{:?}", found.best) };
        assert_eq!((best.run, &best.rivals[..]), (1, &[2][..]));
        assert!(found.sentence().ends_with("as small at c = 1."), "{}", found.sentence());
    }
}

#[test]
fn disorder_has_quantiles_and_no_law() {
    let found = scan(
        "ising --size Lx2 --beta 0.5 --couplings gaussian --lazy --vary L=2,3 --vary disorder-seed=1..5",
    );
    assert!(found.series.iter().all(|series| series.fit.is_none()));
    assert_eq!(found.disorder.len(), 2);
    for (size, disorder) in found.disorder.iter().enumerate() {
        let of_seed = |seed: usize| found.results[2 * seed + size].mixing_time().unwrap();
        let mut times = [0, 1, 2, 3, 4].map(of_seed);
        times.sort_unstable();
        let times = times.map(|steps| steps as f64);
        assert_eq!(disorder.quantiles["0.5"], Some(times[2]));
        assert!(
            (disorder.quantiles["0.9"].unwrap() - 0.4 * times[3] - 0.6 * times[4]).abs() < 1e-9
        );
    }
    assert!(found.text().contains("Quantiles of") && found.svg().unwrap().contains("median"));
}

#[test]
fn a_senseless_scan_is_refused() {
    for (options, cause) in [
        ("--vary max=4,5 --vary MAX=6", "twice"),
        ("--vary max=1,000", "ambiguous"),
        ("--vary max=9..2", "rising"),
        ("--vary max=4,5 --tau-int", "--measure"),
        ("--vary max=4,5 --measure --epsilon 0.1", "--epsilon"),
        ("--vary max=4,5 --time-unit sweep", "no sweeps"),
        ("--vary max=1..100 --vary min=-100..0", "10100 runs"),
        ("--max 5 --param n=1 --vary n=1,2", "no formula uses `n`"),
        ("--vary max=4,5 --vary lasy=true", "did you mean `lazy`"),
    ] {
        let message = refusal(&mut program(&format!("scan path --min 0 --weight 1 {options}")));
        assert!(message.contains(cause), "{options}: {message}");
    }
}
