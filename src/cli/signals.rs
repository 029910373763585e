//! Stopping for Ctrl-C, and for the SIGTERM that schedulers send.
//!
//! SIGHUP is left alone, since a handler for it would undo `nohup`.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use mixtime::{Error, Progress, report};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::tell;

/// How often signals are looked for.
const POLL: Duration = Duration::from_millis(20);
/// How long a cancelled job with nothing to keep has to return by itself.
const GRACE: Duration = Duration::from_millis(600);
/// Signals this close together are one request, as when `timeout` signals a process and its group.
const ONE_REQUEST: Duration = Duration::from_millis(100);
/// A shell reports a process that a signal ended as this plus the signal's number.
const SIGNALLED: u8 = 128;

static FIRST_SIGNAL: OnceLock<u8> = OnceLock::new();
static PHASE: Mutex<Phase> = Mutex::new(Phase::Working);

/// What the program is doing, and so whether it is worth waiting for.
#[derive(Clone, Copy)]
pub enum Phase {
    Working,
    Saving,
    /// This may never end, since nobody need be reading.
    Printing,
}

pub fn enter(phase: Phase) {
    *PHASE.lock().unwrap_or_else(PoisonError::into_inner) = phase;
}

/// The exit status after a signal.
pub fn interrupted_status() -> u8 {
    SIGNALLED + FIRST_SIGNAL.get().unwrap_or(&(SIGINT as u8))
}

/// From now on a signal cancels the job. The program is ended if the job does not return soon and
/// has nothing to keep, or at a second signal.
pub fn watch(progress: Progress) {
    let latest = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        // If there can be no handler, the signal simply ends the program.
        let _ = signal_hook::flag::register_usize(signal, latest.clone(), signal as usize);
    }
    let next = move || {
        std::thread::sleep(POLL);
        Some(latest.swap(0, Relaxed) as u8).filter(|&signal| signal != 0)
    };
    std::thread::spawn(move || {
        FIRST_SIGNAL
            .get_or_init(|| std::iter::repeat_with(&next).flatten().next().unwrap_or_default());
        progress.cancel();
        let cancelled = Instant::now();
        let mut last_wanted = cancelled;
        while last_wanted.elapsed() < GRACE {
            if next().is_some() && cancelled.elapsed() > ONE_REQUEST {
                break;
            }
            if is_worth_waiting_for(&progress) {
                last_wanted = Instant::now();
            }
        }
        report::discard_drafts();
        tell("error", Error::Interrupted);
        // The usual exit would unload a GPU's driver under the threads that are still using it.
        signal_hook::low_level::exit(interrupted_status().into());
    });
}

fn is_worth_waiting_for(progress: &Progress) -> bool {
    match *PHASE.lock().unwrap_or_else(PoisonError::into_inner) {
        Phase::Working => progress.status().has_work_to_keep(),
        Phase::Saving => true,
        Phase::Printing => false,
    }
}
