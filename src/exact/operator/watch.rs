//! Letting a job cancel the making of an operator.
//!
//! Each model makes its own operator, and knows nothing of the job that asks for it. So the job leaves
//! its handle with the thread, where the long loops that all models share look for it.

use std::cell::RefCell;

use crate::backend::Progress;
use crate::error::Result;
use crate::exact::Operator;

thread_local! {
    static WATCHER: RefCell<Progress> = RefCell::default();
}

/// The operator that `make` gives. Making it, and later work with it, end once `progress` is cancelled.
pub fn watched(progress: &Progress, make: impl FnOnce() -> Result<Operator>) -> Result<Operator> {
    Ok(under(progress.clone(), make)?.stopped_by(progress))
}

/// Runs `work` with the handle that was left with this thread. It is away meanwhile, since a thread
/// that waits for others may take up a task of some other job.
pub(crate) fn with_watcher<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let watcher = WATCHER.with_borrow(Progress::clone);
    under(Progress::default(), || work(&watcher))
}

fn under<T>(progress: Progress, work: impl FnOnce() -> T) -> T {
    let outer = WATCHER.replace(progress);
    let result = work();
    WATCHER.set(outer);
    result
}
