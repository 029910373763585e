//! Work that cannot be interrupted, such as one very dear step, is left behind when a run is cancelled.

use std::panic::resume_unwind;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Progress;
use crate::error::{Error, Result};

/// Work of more than this cost, about a twentieth of a second, is worth a thread of its own.
pub const DEAR: f64 = 5e7;
const POLL: Duration = Duration::from_millis(20);

/// Runs `work` on a new thread while this one waits. If the run is cancelled this one returns, and
/// the other ends by itself.
pub fn run<T: Send + 'static>(
    progress: &Progress,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    progress.check()?;
    // The channel carries nothing. It closes when the work ends, even by a panic.
    let (running, ended) = mpsc::channel::<()>();
    let thread = std::thread::Builder::new().spawn(move || {
        let _running = running;
        work()
    });
    let thread = thread.map_err(|error| Error::input("threads", error))?;
    while ended.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
        progress.check()?;
    }
    Ok(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
}
