//! Exact results at their corners: transient states, large ε, and numbers at the edge of `f64`.

use mixtime::report::Report;
use mixtime::{
    Bounds, BoundsOptions, Distance, Exact, ExactOptions, Quantity, Side, Spectrum,
    SpectrumOptions, StartChoice, Warning, WarningCode,
};

use crate::common::{cpu, model};

const ABSORBING: &str = "model='finite'; transition=[[0.99,0.01,0],[0,0.5,0.5],[0,0,1]]";
const COLD_ISING: &str = "model='ising'; size=[3,3]; beta=5";

fn exact(keys: &str, options: ExactOptions) -> Exact {
    mixtime::exact(&model(keys), &options, &cpu()).unwrap()
}

fn spectrum(keys: &str) -> Spectrum {
    mixtime::spectrum(&model(keys), &SpectrumOptions::default(), &cpu()).unwrap()
}

fn bounds(keys: &str) -> Bounds {
    mixtime::bounds(&model(keys), &BoundsOptions::default(), &cpu()).unwrap()
}

fn in_distance(distance: Distance) -> ExactOptions {
    ExactOptions { distance, ..Default::default() }
}

fn codes(warnings: &[Warning]) -> Vec<WarningCode> {
    warnings.iter().map(|warning| warning.code).collect()
}

#[test]
fn all_starts_include_the_transient_ones() {
    let options = ExactOptions { all_starts: true, ..Default::default() };
    assert_eq!(exact(ABSORBING, options).mixing_time.exact, Some(140));
}

#[test]
fn the_worst_start_is_sought_at_the_epsilon_asked_for() {
    let keys = "model='finite'; weights=[6,4,0.001]; proposal=[[0.9899,0.0001,0.01],[0.0001,0.9999,0],[0.01,0,0.99]]";
    let found = exact(keys, ExactOptions { epsilon: 0.7, ..Default::default() });
    assert_eq!(found.mixing_time.exact, Some(36));
}

#[test]
fn the_slowest_of_all_is_so_in_the_distance_asked_for() {
    // The sticky end is the slowest in total variation, and the far, light one in ℓ².
    let keys = "model='finite'; weights=[1,1,1e-12]; proposal=[[0.99,0.01,0],[0.01,0.96,0.03],[0,0.03,0.97]]";
    let time_from = |start| exact(&format!("{keys}; start={start}"), in_distance(Distance::L2));
    let longest = (0..3).map(|start| time_from(start).mixing_time.exact).max().unwrap();
    let found = exact(keys, in_distance(Distance::L2));
    assert_eq!((found.mixing_time.exact, found.start_choice), (longest, StartChoice::SlowestOfAll));
}

#[test]
fn transient_states_are_announced() {
    let found = spectrum(ABSORBING);
    assert_eq!(codes(&found.warnings), [WarningCode::TransientStates]);
    assert!(found.sentence().starts_with("Among the recurrent states"));

    let keys = "model='finite'; transition=[[0.99,0.01,0],[0,0.5,0.5],[0,0.5,0.5]]; start=0";
    let found = bounds(keys);
    assert_eq!(codes(&found.warnings), [WarningCode::TransientStates]);
    assert_eq!(found.mixing_time, Some(138));
    let mut on_time = found.bounds.iter().filter(|bound| bound.of == Quantity::MixingTime);
    assert!(on_time.all(|bound| bound.side == Side::Lower));
}

#[test]
fn l2_is_refused_only_where_transient_mass_lasts_for_ever() {
    let lingering = model(&format!("{ABSORBING}; start=0"));
    let error = mixtime::exact(&lingering, &in_distance(Distance::L2), &cpu()).unwrap_err();
    assert!(error.to_string().contains("infinite at every step"), "{error}");
    let passing = "model='finite'; transition=[[0,1,0],[0,0,1],[0,0,1]]; start=0";
    assert_eq!(exact(passing, in_distance(Distance::L2)).mixing_time.exact, Some(2));
}

#[test]
fn a_gap_far_under_rounding_is_right_or_said_to_be_unresolved() {
    // From the chain's 512 states in 80-digit arithmetic.
    const GAP: f64 = 1.310757317e-34;
    let found = bounds(COLD_ISING);
    assert!((found.gap.unwrap() / GAP - 1.0).abs() < 1e-6, "{:?}", found.gap);
    for bound in found.bounds.iter().filter(|bound| bound.of == Quantity::Gap) {
        assert_eq!(bound.value <= GAP, bound.side == Side::Lower, "{bound:?}");
    }

    let sweep = spectrum(&format!("{COLD_ISING}; scan='sequential'; rule='barker'"));
    assert_eq!((sweep.gap, sweep.relaxation_time), (0.0, None));
    assert!(sweep.sentence().contains("under 1e-11"), "{}", sweep.sentence());
}

#[test]
fn eigenvalues_that_rounding_scatters_have_no_false_digits() {
    // A shift register forgets its start in a fixed number of steps, so every eigenvalue but 1 is 0.
    for states in [64, 256] {
        let chance = |from: usize, to: usize| match to / 2 == from % (states / 2) {
            true => [0.3, 0.7][to % 2],
            false => 0.0,
        };
        let row = |from| (0..states).map(|to| chance(from, to)).collect::<Vec<_>>();
        let rows: Vec<_> = (0..states).map(row).collect();
        let found = spectrum(&format!("model='finite'; transition={rows:?}"));
        assert_eq!(found.gap, 1.0, "{}", found.text());
        assert_eq!(found.eigenvalues[1].parts(), (0.0, 0.0), "{}", found.text());
    }
}

#[test]
fn a_huge_mixing_time_has_only_its_known_digits() {
    let found = exact(
        "model='finite'; weights=[1,1]; proposal=[[1,1e-16],[1e-16,1]]; start=0",
        ExactOptions::default(),
    );
    let truth = 2f64.ln() / 2e-16;
    let steps = found.mixing_time.exact.unwrap();
    assert!((steps as f64 / truth - 1.0).abs() < 1e-9 && steps.is_multiple_of(1000), "{steps}");
    assert!(found.text().contains("about 3.46573590e15 steps"), "{}", found.sentence());
}

#[test]
fn a_gap_near_machine_precision_ends_the_search() {
    let keys = "model='path'; min=0; max=256; start='max'; rule='barker'; log_weight='1.5*(2*x-max)^2/(2*max)-lgamma(x+1)-lgamma(max-x+1)'";
    let steps = exact(keys, ExactOptions::default()).mixing_time.exact.unwrap();
    // Between two equal wells the distance is ½ exp(−gap·t).
    assert!((steps as f64 * spectrum(keys).gap / 2f64.ln() - 1.0).abs() < 1e-8, "{steps}");
}

#[test]
fn separation_leaps_where_pi_underflows() {
    let time = |last_weight: &str| {
        let keys = format!("model='path'; weights=[1,1e-9,1,{last_weight}]; start=0");
        exact(&keys, in_distance(Distance::Separation)).mixing_time.exact.unwrap()
    };
    // The wells trade mass at the rate 1e-9 / 2, and separation is exp(−rate·t).
    assert!((time("1e-200") as f64 * 0.5e-9 / 4f64.ln() - 1.0).abs() < 1e-7);
    assert!(time("1e-200").abs_diff(time("1e-100")) <= 1);
}

#[test]
fn an_epsilon_under_rounding_gives_a_true_lower_bound() {
    let keys = "model='finite'; transition=[[0.7,0.3],[0.1,0.9]]; start=0";
    let found = exact(keys, ExactOptions { epsilon: 1e-20, ..Default::default() });
    // The distance is 0.75 × 0.6ᵗ, which is 1e-20 at step 90.
    assert_eq!(found.mixing_time.exact, None);
    assert!((30..90).contains(&found.mixing_time.beyond.unwrap()), "{:?}", found.mixing_time);
    assert_eq!(found.curve.last().unwrap().exact, 0.0);
}

#[test]
fn an_asymptotic_variance_lost_in_rounding_is_refused() {
    let variance = |statistic: &str| {
        let keys =
            format!("model='path'; weights=[3,1,1e-40,1,3]; min=-2; statistic='{statistic}'");
        let options = ExactOptions { variance: true, ..Default::default() };
        mixtime::exact(&model(&keys), &options, &cpu())
    };
    assert!(variance("x^2").unwrap_err().to_string().contains("rounding"));
    assert_eq!(variance("x").unwrap().precision.unwrap().mean, 0.0);
}

#[cfg(target_os = "linux")]
#[test]
fn jobs_too_large_for_memory_are_refused_with_the_figure() {
    let jobs = [
        "spectrum ising --size 22 --beta 0.3",
        "bounds ising --size 22 --beta 0.3 --start plus",
        "exact independence --min 1 --max 16384 --weight x --rule barker --steps 1",
        "spectrum hypercube --n 13 --theta 0.5 --count 8192 --vectors 1",
    ];
    for job in jobs {
        let script = format!("ulimit -v 2097152; exec \"$0\" {job} --threads 1");
        let mut shell = assert_cmd::Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_mixtime")]);
        let message = crate::common::refusal(&mut shell);
        assert!(message.contains("GiB of memory"), "{job}: {message}");
    }
}
