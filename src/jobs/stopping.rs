//! Giving up on work that cannot be interrupted, such as a dense solve or the reading of a file.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::backend::{Engine, Status};
use crate::error::{Error, Result};

/// How often the waiting thread looks for a cancellation.
const POLL: Duration = Duration::from_millis(25);
/// How long cancelled work has to return by itself. The program and Python wait longer than this for
/// a whole job, so that it can still give what it had finished.
const GRACE: Duration = Duration::from_millis(250);

impl Status {
    /// Whether a job that is cancelled in this stage is worth waiting for, since it has a partial
    /// answer to give or a state file to save.
    pub fn has_work_to_keep(&self) -> bool {
        matches!(self.stage, "running" | "concluding")
    }
}

/// Does `work` on another thread. If it is cancelled, has nothing to keep and does not return, this
/// returns without it, and the work ends at its next check.
pub(super) fn or_give_up<T: Send + 'static>(
    engine: &Engine,
    work: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
) -> Result<T> {
    // One of the engine's own threads must not wait, since the work may need it.
    if rayon::current_thread_index().is_some() {
        return work(engine);
    }
    let (sender, outcome) = mpsc::channel();
    let own_engine = engine.clone();
    let worker = std::thread::spawn(move || drop(sender.send(work(&own_engine))));
    let progress = engine.progress();
    let mut last_wanted = Instant::now();
    while last_wanted.elapsed() < GRACE {
        match outcome.recv_timeout(POLL) {
            Ok(result) => return result,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                break;
            }
        }
        if !progress.is_cancelled() || progress.status().has_work_to_keep() {
            last_wanted = Instant::now();
        }
    }
    Err(Error::Interrupted)
}
