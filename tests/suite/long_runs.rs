//! Runs that are split, stopped, killed and resumed.

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use mixtime::{
    Backend, DrawsOptions, Engine, EngineOptions, Part, Status, Steps, TvOptions, Verdict,
};
use ndarray::Axis;

use crate::backends::states;
use crate::common::{at, cpu, engines, json, model, program, refusal};

#[test]
fn parts_from_any_back_ends_merge_to_the_single_run() {
    let models = [
        "model='path'; min=1; max=30; weight='x'; statistic='log(x)'",
        "model='ising'; size=[6,6]; beta=0.3",
        "model='ising'; size=[8,8]; beta=0.9; scan='checkerboard'",
    ];
    for keys in models {
        let (model, engines, options) = (
            model(keys),
            engines(),
            TvOptions {
                steps: Steps::Until(if keys.contains("checkerboard") { 20 } else { 300 }),
                ..at(&[], 1001)
            },
        );
        let whole = mixtime::tv(&model, &options, &cpu()).unwrap();
        let part = |index: u64| {
            let part = mixtime::tv_shard(
                &model,
                &options,
                [index, 3],
                &engines[index as usize % engines.len()],
            )
            .unwrap();
            Part::from_json(&serde_json::to_string(&part).unwrap()).unwrap()
        };
        let mut merged = mixtime::merge(&[3, 1, 2].map(part), &cpu()).unwrap();
        merged.backend = whole.backend.clone();
        assert!(merged == whole, "{keys}");
    }
}

/// A covariance that is given stands in for one that another version learnt.
#[test]
fn a_saved_run_keeps_its_learnt_covariance() {
    let folder = tempfile::tempdir().unwrap();
    let run = |covariance: &str, file: &str| {
        let mut command = program(&format!(
            "tv ball --polytope [[-1,0,0],[0,-1,0],[1,1,6]] --proposal hit-and-run --start center \
             --backend cpu --chains 256 --steps 10 --effort 0.02 --covariance {covariance} --state"
        ));
        command.arg(folder.path().join(file));
        command
    };
    // The triangle's own covariance, and then one whose correlation has the wrong sign.
    let saved = json(&mut run("[[2,-1],[-1,2]]", "like"));
    assert_eq!(json(&mut run("auto", "like"))["curve"], saved["curve"]);
    assert!(refusal(&mut run("[[2.1,-1],[-1,2]]", "like")).contains("model.covariance"));
    json(&mut run("[[2,1],[1,2]]", "unlike"));
    assert!(refusal(&mut run("auto", "unlike")).contains("model.covariance"));
}

#[test]
fn merge_refuses_an_altered_plan() {
    let part = json(&mut program(
        "tv ising --size 8x8 --beta 0.1 --lazy --at 500,2000 --chains 64 --effort 0.05 --shard 1/1",
    ));
    let merge = |part: &serde_json::Value| {
        mixtime::merge(&[mixtime::Part::from_json(&part.to_string()).unwrap()], &cpu())
    };
    merge(&part).unwrap();
    for (field, value) in [
        ("/plan/coupling/pairs", 0.into()),
        ("/plan/reference/Squeezed/draws", 0.into()),
        ("/plan/stops", vec![2000, 1, 2000].into()),
        ("/plan/confidence", 2.into()),
    ] {
        let mut altered = part.clone();
        *altered.pointer_mut(field).expect(field) = value;
        assert!(merge(&altered).unwrap_err().to_string().contains("altered"), "{field}");
    }
}

#[cfg(unix)]
#[test]
fn a_part_cannot_come_from_a_pipe() {
    let mut command = program("tv path --weights /dev/stdin --steps 9 --shard 1/2 --json");
    assert!(refusal(command.write_stdin("1\n2\n")).contains("read again"));
}

#[test]
fn merge_refuses_what_is_not_one_whole_run() {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments: &str| {
        let mut command = program(arguments);
        command.current_dir(folder.path());
        command
    };
    std::fs::write(folder.path().join("weights.csv"), "1\n2\n3\n").unwrap();
    for (file, options) in [
        ("a", "--shard 1/3"),
        ("b", "--shard 2/3"),
        ("c", "--shard 3/3"),
        ("half", "--shard 1/2"),
        ("other", "--shard 3/3 --seed 1"),
    ] {
        run(&format!(
            "tv path --weights weights.csv --steps 9 --chains 2 {options} --out {file}.json"
        ))
        .assert()
        .success();
    }
    let single = json(&mut run("tv path --weights weights.csv --steps 9 --chains 2"));
    assert_eq!(json(&mut run("merge c.json a.json b.json")), single);
    std::fs::write(folder.path().join("result.json"), single.to_string()).unwrap();
    let faults = [
        ("a.json c.json", "missing: 2/3"),
        ("a.json b.json b.json c.json", "2/3 is there twice"),
        ("half.json b.json c.json", "overlap"),
        ("a.json b.json other.json", "plan.seed"),
        ("result.json", "not a whole part"),
    ];
    for (files, cause) in faults {
        let message = refusal(&mut run(&format!("merge {files}")));
        assert!(message.contains(cause), "{message}");
    }
    std::fs::write(folder.path().join("weights.csv"), "1\n2\n4\n").unwrap();
    assert!(
        refusal(&mut run("merge a.json b.json c.json"))
            .contains("not the one that the parts were made with")
    );
}

fn spawn(arguments: &str, state: &Path) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mixtime"));
    command
        .args(arguments.split_whitespace())
        .arg("--state")
        .arg(state)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

/// Waits until the run has saved so many more times, or has ended.
fn await_saves(child: &mut Child, state: &Path, saves: usize) {
    for _ in 0..saves {
        let before = std::fs::read(state).ok();
        while std::fs::read(state).ok() == before && child.try_wait().unwrap().is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
}

#[test]
fn a_killed_run_resumes_to_the_same_result() {
    let runs = [
        "tv ising --size 20x20 --beta 0.3 --chains 3001",
        "tv ising --size 32x32 --beta 0.3 --scan checkerboard --rule barker --chains 999 --steps 3000",
        // Too many to stay in memory, so they run batch after batch.
        "tv path --min 1 --max 50 --weight x --chains 8e6 --at 10,80",
    ];
    for run in runs {
        let (folder, run) = (tempfile::tempdir().unwrap(), format!("{run} --backend cpu"));
        let state = folder.path().join("run.state");
        for (saves, options) in [(1, "--threads 1"), (1, "--threads 3"), (2, "--threads 1")] {
            let mut child = spawn(&format!("{run} {options}"), &state);
            await_saves(&mut child, &state, saves);
            child.kill().unwrap();
            child.wait().unwrap();
        }
        let unbroken = json(&mut program(&run));
        for _ in ["resumed", "replayed"] {
            assert!(json(program(&run).arg("--state").arg(&state)) == unbroken, "{run}");
        }
    }
}

#[test]
fn a_run_saved_on_one_back_end_resumes_on_another() {
    let engines = engines();
    let (model, folder) = (
        model("model='ising'; size=[16,16]; beta=0.3; scan='checkerboard'; lazy=true"),
        tempfile::tempdir().unwrap(),
    );
    let plain = TvOptions { steps: Steps::Until(6000), ..at(&[], 1000) };
    let (state, unbroken) =
        (folder.path().join("run.state"), mixtime::tv(&model, &plain, &cpu()).unwrap());
    let mut child = spawn(
        "tv ising --size 16x16 --beta 0.3 --scan checkerboard --lazy --steps 6000 --chains 1000 --confidence 0.9999 --effort 0.05 --backend cpu --threads 1",
        &state,
    );
    await_saves(&mut child, &state, 2);
    child.kill().unwrap();
    child.wait().unwrap();
    let resumed = mixtime::tv(
        &model,
        &TvOptions { state: Some(state), ..plain },
        &engines[engines.len() - 1],
    )
    .unwrap();
    assert!(resumed.curve == unbroken.curve);
}

#[test]
fn a_wrong_state_file_is_refused_and_left_alone() {
    let folder = tempfile::tempdir().unwrap();
    let (state, run) = (
        folder.path().join("run.state"),
        "tv path --min 1 --max 9 --weight x --steps 20 --chains 99",
    );
    program(run).arg("--state").arg(&state).assert().success();
    let whole = std::fs::read(&state).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let faults = [
        (&whole[..], "--seed 1", "options.seed"),
        (&whole, "--max 10", "model.max"),
        (&flipped, "", "damaged"),
        (&whole[..whole.len() - 9], "", "damaged"),
        (&whole[..23], "", "damaged"),
        (b"my thesis", "", "not a mixtime state file"),
    ];
    for (bytes, change, cause) in faults {
        std::fs::write(&state, bytes).unwrap();
        let message = refusal(program(&format!("{run} {change}")).arg("--state").arg(&state));
        assert!(message.contains(cause) && std::fs::read(&state).unwrap() == bytes, "{message}");
    }
}

#[cfg(unix)]
#[test]
fn ctrl_c_gives_an_answer_from_the_work_so_far() {
    let folder = tempfile::tempdir().unwrap();
    let (state, out) = (folder.path().join("run.state"), folder.path().join("out.json"));
    let mut child = spawn(
        &format!(
            "tv path --min 1 --max 50 --weight x --chains 1e5 --steps 1e9 --backend cpu --out {}",
            out.display()
        ),
        &state,
    );
    await_saves(&mut child, &state, 3);
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130)
            && String::from_utf8(output.stdout).unwrap().contains("95% confidence")
    );
    let result: mixtime::Tv = serde_json::from_slice(&std::fs::read(out).unwrap()).unwrap();
    assert!(
        result.warnings.iter().any(|warning| warning.code == mixtime::WarningCode::Interrupted)
    );
    assert!(
        result.curve.len() > 1
            && result.curve.iter().all(|point| point
                .exact
                .is_none_or(|exact| point.lower <= exact && exact <= point.upper.unwrap()))
    );
}

/// A limit on the size of files stands in for a full disk.
#[cfg(unix)]
#[test]
fn a_full_disk_loses_no_earlier_result() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("out.json"), "earlier").unwrap();
    let script = format!(
        "trap '' XFSZ; ulimit -f 1; '{}' tv path --min 1 --max 30 --weight x --out out.json",
        env!("CARGO_BIN_EXE_mixtime")
    );
    let output =
        Command::new("sh").args(["-c", &script]).current_dir(folder.path()).output().unwrap();
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8(output.stdout).unwrap().contains("Mixed")
    );
    assert_eq!(std::fs::read_to_string(folder.path().join("out.json")).unwrap(), "earlier");
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn another_samplers_draws_are_bounded_from_below() {
    let path = model("model='path'; min=1; max=12; weight='x'; start=1");
    let draws = states(&path, 0..4000, Steps::At((0..120).collect()), &cpu());
    let reference = states(&path, 4000..12_000, Steps::Until(2000), &cpu());
    let exact = mixtime::exact(
        &path,
        &mixtime::ExactOptions { steps: Steps::At((0..120).collect()), ..Default::default() },
        &cpu(),
    )
    .unwrap();
    let compared =
        mixtime::tv_from_draws(draws.view(), Some(reference.view()), &DrawsOptions::default())
            .unwrap();
    let alone =
        mixtime::tv_from_draws(draws.view().insert_axis(Axis(2)), None, &DrawsOptions::default())
            .unwrap();
    for ((compared, alone), truth) in compared.curve.iter().zip(&alone.curve).zip(&exact.curve) {
        assert!(
            compared.lower <= truth.exact && (compared.estimate - truth.exact).abs() < 0.04,
            "{compared:?}"
        );
        assert!(alone.lower <= truth.exact.min(0.5) && compared.upper.is_none());
    }
    assert_eq!((compared.verdict, alone.verdict), (Verdict::LooksMixed, Verdict::Undecided));
    assert!(alone.curve[0].lower > 0.45);
    assert!(
        compared.sentence().contains("within 0.25 of the reference"),
        "{}",
        compared.sentence()
    );
    assert!(alone.sentence().contains("as a reference"), "{}", alone.sentence());
}

#[test]
fn rewound_runs_are_the_same_in_parts_and_after_a_break() {
    let model = model("model='ising'; size=[24,24]; beta=0.2; rule='barker'; scan='sequential'");
    let options =
        TvOptions { chains: Some(1 << 14), steps: Steps::Until(16), ..Default::default() };
    let whole = mixtime::tv(&model, &options, &cpu()).unwrap();
    assert_eq!(whole.upper_method, Some(mixtime::UpperMethod::Rewind));
    let part = |index| {
        let part = mixtime::tv_shard(&model, &options, [index, 2], &cpu()).unwrap();
        Part::from_json(&serde_json::to_string(&part).unwrap()).unwrap()
    };
    assert!(mixtime::merge(&[2, 1].map(part), &cpu()).unwrap() == whole);

    let folder = tempfile::tempdir().unwrap();
    let options = TvOptions { state: Some(folder.path().join("run.state")), ..options };
    let one_thread =
        EngineOptions { backend: Backend::Cpu, threads: Some(1), ..Default::default() };
    let engine = Engine::new(&one_thread).unwrap();
    let broken = std::thread::scope(|scope| {
        let run = scope.spawn(|| mixtime::tv(&model, &options, &engine));
        let has_rewound = |status: Status| status.stage == "rewinding" && status.done > 0;
        while !run.is_finished() && !has_rewound(engine.progress().status()) {
            std::thread::sleep(Duration::from_millis(5));
        }
        engine.progress().cancel();
        run.join().unwrap().unwrap()
    });
    assert_eq!(broken.column(|point| point.lower), whole.column(|point| point.lower));
    assert!(mixtime::tv(&model, &options, &cpu()).unwrap() == whole);
}
