//! Signals, drafts, and a standard error that is full or should be silent.
#![cfg(unix)]

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

const ENDLESS: &str = "path --min 1 --max 9 --weight x --start 1 --backend cpu --threads 1";

fn command(arguments: &str, folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mixtime"));
    command.args(arguments.split_whitespace()).current_dir(folder);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Waits for something that is bound to happen, so that a fault fails the test and does not hang it.
fn wait_until(child: &mut Child, mut has_happened: impl FnMut(&mut Child) -> bool) {
    for _ in 0..12_000 {
        if has_happened(child) {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().unwrap();
    panic!("it never happened");
}

fn stop(mut child: Child, signal: &str) -> Output {
    let kill = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    wait_until(&mut child, |child| child.try_wait().unwrap().is_some());
    child.wait_with_output().unwrap()
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn pipe(path: &Path) {
    assert!(Command::new("mkfifo").arg(path).status().unwrap().success());
}

/// A sample that has begun to fill the draft of `big.csv`.
fn writing_sample(folder: &Path) -> Child {
    let before = files(folder);
    let arguments = format!("sample {ENDLESS} --steps 1000 --chains 1e12 --out big.csv");
    let mut child = command(&arguments, folder).spawn().unwrap();
    let is_filling =
        |path: &PathBuf| !before.contains(path) && path.metadata().is_ok_and(|it| it.len() > 0);
    wait_until(&mut child, |_| files(folder).iter().any(is_filling));
    child
}

#[test]
fn sigterm_gives_the_answer_so_far() {
    let folder = tempfile::tempdir().unwrap();
    let arguments =
        format!("tv {ENDLESS} --steps 1e12 --chains 4096 --state run.state --out tv.json");
    let mut child = command(&arguments, folder.path()).spawn().unwrap();
    let state = || fs::read(folder.path().join("run.state")).ok();
    for _ in 0..4 {
        let before = state();
        wait_until(&mut child, |_| state() != before);
    }
    assert_eq!(stop(child, "TERM").status.code(), Some(143));
    let saved = fs::read_to_string(folder.path().join("tv.json")).unwrap();
    assert!(saved.contains("\"interrupted\"") && files(folder.path()).len() == 2);
}

#[test]
fn a_signal_stops_a_stage_that_cannot_notice_it() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let folder = tempfile::tempdir().unwrap();
        let weights = folder.path().join("w.csv");
        pipe(&weights);
        let child = command("exact path --weights w.csv", folder.path()).spawn().unwrap();
        // This opens once the program is reading, and then leaves it waiting.
        let _writer = File::create(&weights).unwrap();
        assert_eq!(stop(child, signal).status.code(), Some(status));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_scan_keeps_its_finished_runs_when_one_cannot_be_stopped() {
    let folder = tempfile::tempdir().unwrap();
    let second = folder.path().join("b.csv");
    fs::write(folder.path().join("a.csv"), "1\n2\n").unwrap();
    pipe(&second);
    let arguments = "scan path --exact --vary weights=a.csv,b.csv --json";
    let mut child = command(arguments, folder.path()).spawn().unwrap();
    // The file is read once to be checked, and again to be run. The second pipe is never written.
    let mut checked = File::create(&second).unwrap();
    fs::remove_file(&second).unwrap();
    pipe(&second);
    checked.write_all(b"1\n2\n").unwrap();
    drop(checked);
    let writer = std::thread::spawn(move || File::create(second).unwrap());
    wait_until(&mut child, |_| writer.is_finished());
    let scan: Value = serde_json::from_slice(&stop(child, "TERM").stdout).unwrap();
    assert_eq!(scan["values"], serde_json::json!(["a.csv"]));
    assert_eq!(scan["warnings"][0]["code"], "interrupted");
}

#[test]
fn a_signal_leaves_no_draft() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(stop(writing_sample(folder.path()), "TERM").status.code(), Some(143));
    assert_eq!(files(folder.path()), [] as [PathBuf; 0]);

    // Nothing reads this pipe, so the program has to be ended with its draft still open.
    pipe(&folder.path().join("stuck.csv"));
    let arguments =
        format!("sample {ENDLESS} --steps 1 --chains 1e9 --out big.csv --out stuck.csv");
    let mut child = command(&arguments, folder.path()).spawn().unwrap();
    let _reader = File::open(folder.path().join("stuck.csv")).unwrap();
    let has_rows = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() > 0);
    wait_until(&mut child, |_| files(folder.path()).iter().any(has_rows));
    assert_eq!(stop(child, "INT").status.code(), Some(130));
    assert_eq!(files(folder.path()), [folder.path().join("stuck.csv")]);
}

#[test]
fn a_killed_run_s_draft_is_cleared_away_and_a_live_one_is_not() {
    let folder = tempfile::tempdir().unwrap();
    let small = || {
        let arguments = format!("sample {ENDLESS} --steps 1 --out big.csv");
        assert!(command(&arguments, folder.path()).status().unwrap().success());
        files(folder.path()).len()
    };
    let live = writing_sample(folder.path());
    let while_alive = small();
    stop(live, "KILL");
    assert_eq!([while_alive, files(folder.path()).len(), small()], [2, 2, 1]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_standard_error_costs_neither_the_answer_nor_the_status() {
    let run = |arguments: &str| {
        let full = File::create("/dev/full").unwrap();
        command(arguments, Path::new(".")).stderr(full).output().unwrap()
    };
    let periodic = run("exact ising --size 2 --beta 0 --json");
    let answer: Value = serde_json::from_slice(&periodic.stdout).unwrap();
    assert!(periodic.status.success() && answer["warnings"][0]["code"] == "periodic");
    assert_eq!(run("exact isng").status.code(), Some(2));
}

#[test]
fn a_quiet_run_writes_nothing_to_standard_error() {
    for arguments in ["devices --quiet", "exact ising --size 2 --beta 0 --seed 1 --quiet"] {
        let output =
            command(arguments, Path::new(".")).env_remove("XDG_RUNTIME_DIR").output().unwrap();
        assert!(output.status.success());
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{arguments}");
    }
}
