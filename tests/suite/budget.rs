//! What a run spends.

use mixtime::{Chain, Model, Steps, Stream, Tv, TvOptions, Verdict, WarningCode};

use crate::common::{cpu, model, program, refusal};

/// The same chains, cut short by `effort`, and then let run.
#[test]
fn a_finished_run_can_be_made_longer() {
    let folder = tempfile::tempdir().unwrap();
    let model = model("model='ising'; size=[16,16]; beta=0.3; rule='barker'");
    let run = |steps, state: Option<&str>| -> Tv {
        let state = state.map(|name| folder.path().join(name));
        let options = TvOptions { steps, chains: Some(1000), state, ..Default::default() };
        mixtime::tv(&model, &options, &cpu()).unwrap()
    };
    let short = run(Steps::Until(500), Some("run.state"));
    assert_eq!(short.verdict, Verdict::NotMixed);
    let longer = run(Steps::Until(3000), Some("run.state"));
    let unbroken = run(Steps::At(longer.column(|point| point.step).to_vec()), None);
    assert_eq!(longer.column(|point| point.mean), unbroken.column(|point| point.mean));
    assert_eq!((longer.acceptance, longer.confidence), (unbroken.acceptance, 0.95));
    // Going on after seeing an answer is paid for with wider bounds.
    assert!(longer.curve[0].lower < unbroken.curve[0].lower);
    assert_eq!(run(Steps::Until(3000), Some("run.state")), longer);

    let (longest, fresh) = (run(Steps::Auto, Some("run.state")), run(Steps::Auto, None));
    assert_eq!(longest.verdict, Verdict::Mixed);
    assert!(longest.mixing_time.lower <= fresh.mixing_time.upper.unwrap());
    assert!(fresh.mixing_time.lower <= longest.mixing_time.upper.unwrap());
}

#[test]
fn a_run_that_reached_its_limit_goes_on_with_more_effort() {
    let folder = tempfile::tempdir().unwrap();
    let model = model(
        "model='ball'; dim=2; proposal='gaussian'; step=0.1; log_density='-sqrt(1+r2)'; start=9",
    );
    let run = |effort| {
        let options = TvOptions {
            effort,
            state: Some(folder.path().join("run.state")),
            ..Default::default()
        };
        mixtime::tv(&model, &options, &cpu()).unwrap()
    };
    let short = run(1e-4);
    assert!(short.warnings.iter().any(|warning| warning.code == WarningCode::WorkLimit));
    let longer = run(1e-2);
    let means = |result: &Tv| result.column(|point| (point.step, point.mean)).to_vec();
    assert!(means(&longer).starts_with(&means(&short)) && longer.curve.len() > short.curve.len());
}

#[test]
fn a_saved_run_is_never_made_shorter() {
    let folder = tempfile::tempdir().unwrap();
    let run = |steps: &str| {
        let mut command =
            program(&format!("tv path --min 1 --max 9 --weight x --chains 99 {steps}"));
        command.arg("--state").arg(folder.path().join("run.state"));
        command
    };
    run("--at 10,20").assert().success();
    assert!(refusal(&mut run("--steps 15")).contains("has made 20 steps"));
    assert!(refusal(&mut run("--at 10,15,30")).contains("passed step 15"));
    run("--at 10,20,30").assert().success();
}

#[cfg(unix)]
#[test]
fn a_device_is_no_state_file() {
    let message = refusal(&mut program("tv path --min 1 --max 9 --weight x --state /dev/zero"));
    assert!(message.contains("/dev/zero"), "{message}");
}

#[test]
fn a_model_too_dear_for_the_shortest_run_is_refused_with_the_effort_that_would_do() {
    /// It claims to take a second for each step.
    struct Dear;

    impl Chain for Dear {
        fn start(&self) -> Vec<u32> {
            vec![0]
        }

        fn step(&self, state: &mut [u32], stream: &mut Stream) -> bool {
            state[0] = stream.below(2);
            true
        }

        fn statistic(&self, state: &[u32]) -> f32 {
            state[0] as f32
        }

        fn cost(&self) -> f64 {
            1e9
        }
    }

    let model = Model::from_chain("dear", Dear).unwrap();
    let run = |effort| mixtime::tv(&model, &TvOptions { effort, ..Default::default() }, &cpu());
    let message = run(1.0).unwrap_err().to_string();
    let advised = message.split("an `effort` of ").nth(1).and_then(|rest| rest.split(' ').next());
    assert!(run(advised.expect(&message).parse().unwrap()).is_ok());
}
