//! The manual's quick commands, run as they are written.

use std::path::Path;

use crate::common::program;

/// The words of each command of the program that a page shows in a block.
fn commands(page: &str) -> Vec<Vec<String>> {
    let joined = page.replace("\\\n", " ");
    let blocks = joined.split("```").skip(1).step_by(2);
    let lines = blocks.flat_map(str::lines).filter_map(|line| line.strip_prefix("mixtime "));
    lines.map(|line| shlex::split(line).expect(line)).collect()
}

/// What a command prints. It runs in an empty folder, so that the files it writes do no harm.
fn output(words: &[String]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let mut command = program("");
    for word in words {
        if word.starts_with("examples/") {
            command.arg(Path::new(word).canonicalize().unwrap());
        } else {
            command.arg(word);
        }
    }
    let ran = command.current_dir(&folder).assert().success();
    String::from_utf8_lossy(&ran.get_output().stdout).into_owned()
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap().replace('\r', "")
}

#[test]
fn the_tutorial_quotes_what_its_commands_print() {
    let page = read("docs/tutorial.md");
    let printed: String = commands(&page).iter().map(|words| output(words)).collect();
    let answers = page.lines().filter_map(|line| line.strip_prefix("> "));
    let tables = page.split("```").filter_map(|block| block.strip_prefix("text\n"));
    // The page names the machine that it was written on, and all else is the same everywhere.
    let portable = tables.flat_map(|block| block.split("CPU (2 threads, avx512)"));
    let quoted: Vec<_> = answers.chain(portable).collect();
    assert!(quoted.len() >= 5);
    for text in quoted {
        assert!(printed.contains(text), "{text}\nis not in\n{printed}");
    }
}

#[test]
fn the_commands_that_simulate_nothing_run() {
    let pages = std::fs::read_dir("docs").unwrap().map(|entry| entry.unwrap().path());
    // The published results are large, and so is a deck of 52 cards.
    let is_manual = |path: &std::path::PathBuf| path.is_file() && !path.ends_with("papers.md");
    let is_quick = |words: &Vec<String>| {
        let has = |wanted: &str| words.iter().any(|word| word == wanted);
        ["exact", "spectrum", "bounds", "--exact"].into_iter().any(has) && !has("52")
    };
    let all = pages.filter(is_manual).flat_map(|path| commands(&read(path)));
    let quick: Vec<_> = all.filter(is_quick).collect();
    assert!(quick.len() >= 10);
    for words in quick {
        assert!(!output(&words).is_empty(), "{words:?}");
    }
}
