//! What every command does around its work: progress, Ctrl-C, files and printing.

use std::io::{self, IsTerminal, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use mixtime::report::{self, Format, Output, Report};
use mixtime::{Engine, EngineOptions, Error, Progress, Result, Sample, Sampling, States};

use super::args::Shared;

/// The exit status after Ctrl-C.
pub const INTERRUPTED: u8 = 130;

pub struct Session<'a> {
    pub engine: Engine,
    shared: &'a Shared,
}

impl<'a> Session<'a> {
    pub fn new(shared: &'a Shared) -> Result<Self> {
        let threads = shared.threads.map(|threads| threads as usize);
        let options = EngineOptions {
            backend: shared.backend,
            device: shared.device.clone(),
            threads,
            simd: shared.simd.clone(),
        };
        let engine = Engine::new(&options)?;
        let progress = engine.progress().clone();
        // If there can be no handler, Ctrl-C simply ends the program.
        let _ = ctrlc::set_handler(move || {
            if progress.is_cancelled() {
                std::process::exit(INTERRUPTED.into());
            }
            progress.cancel();
        });
        Ok(Self { engine, shared })
    }

    pub fn outputs<R: Report>(&self) -> Result<Vec<Output>> {
        self.shared.out.iter().map(|path| Output::create(path, R::FORMATS)).collect()
    }

    /// Checks the outputs, does the work, and then saves and prints its result. A file that cannot
    /// be written costs neither the others nor the printed result.
    pub fn report<R: Report + Send>(&self, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        let outputs = self.outputs::<R>()?;
        let result = self.watch(|| self.engine.install(work))?;
        let saved: Vec<_> = outputs.iter().map(|output| output.save(&result)).collect();
        let printed = self.print(&result);
        saved.into_iter().chain([printed]).collect::<Result<()>>()?;
        Ok(result)
    }

    /// Runs a sample into its files, or else onto standard output.
    pub fn sample(&self, outputs: &[Output], sampling: &Sampling) -> Result<()> {
        #[derive(serde::Serialize)]
        struct WithStates<'a> {
            #[serde(flatten)]
            about: &'a Sample,
            states: States,
        }
        if !outputs.is_empty() {
            self.watch(|| report::write_states(sampling, outputs))?;
            self.print(&sampling.about)
        } else if self.shared.json {
            let whole =
                WithStates { about: &sampling.about, states: self.watch(|| sampling.gather())? };
            to_stdout(|out| {
                serde_json::to_writer(&mut *out, &whole)
                    .map_err(io::Error::from)
                    .and_then(|()| writeln!(out))
            })
        } else {
            self.watch(|| report::write_states_csv(sampling, &mut io::stdout().lock()))
        }
    }

    fn print(&self, result: &impl Report) -> Result<()> {
        for warning in result.warnings().iter().filter(|_| !self.shared.quiet) {
            eprintln!("warning: {}", warning.message);
        }
        to_stdout(|out| {
            if self.shared.json {
                Format::Json.write(result, out)
            } else {
                out.write_all(result.text().as_bytes())
            }
        })
    }

    /// Does some work while a progress bar shows on a terminal.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        if self.shared.quiet || !io::stderr().is_terminal() {
            return work();
        }
        let (running, finished) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            let _running = running;
            scope.spawn(move || show(self.engine.progress(), &finished));
            work()
        })
    }
}

fn show(progress: &Progress, finished: &mpsc::Receiver<()>) {
    let style = |template| {
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
    };
    let (bar, mut shown) = (ProgressBar::new(0), None);
    while finished.recv_timeout(Duration::from_millis(150)) == Err(RecvTimeoutError::Timeout) {
        let status = progress.status();
        let kind = Some((status.stage, status.expected > 0));
        if std::mem::replace(&mut shown, kind) != kind {
            bar.set_style(style(if status.expected > 0 {
                "{msg} {wide_bar} {percent:>3}%, {eta} left"
            } else {
                "{msg} {spinner} {elapsed}"
            }));
            bar.set_message(status.stage);
            bar.reset_eta();
        }
        bar.set_length(status.expected.max(status.done));
        bar.set_position(status.done);
        bar.tick();
    }
    bar.finish_and_clear();
}

fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    write(&mut out)
        .and_then(|()| out.flush())
        .map_err(|source| Error::Output { path: "standard output".into(), source })
}
