//! The hidden file in which an output is written, until it is whole and takes the output's name.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tempfile::NamedTempFile;

const PREFIX: &str = ".mixtime-";
const SUFFIX: &str = ".draft";
/// On some shared file systems one machine cannot see another's locks. So the draft of some other
/// output counts as abandoned only when it has also lain unchanged for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);

/// This process's drafts.
static OPEN: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

fn open_drafts() -> MutexGuard<'static, BTreeSet<PathBuf>> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file that can be renamed to its target. It is locked while it is open, and dropping it removes it.
pub struct Draft {
    file: NamedTempFile,
    _registration: Registration,
}

/// A draft's entry in [`OPEN`].
struct Registration(PathBuf);

impl Drop for Registration {
    fn drop(&mut self) {
        open_drafts().remove(&self.0);
    }
}

impl Draft {
    /// An empty draft in the target's folder, with the permissions of any new file.
    pub fn beside(target: &Path) -> io::Result<Self> {
        let mut open = open_drafts();
        let file = tempfile::Builder::new()
            .prefix(&prefix_for(target))
            .suffix(SUFFIX)
            .make_in(folder_of(target), |path| File::create_new(path))?;
        // Where files cannot be locked, no other run can take the lock to remove this one either.
        let _ = file.as_file().try_lock();
        let path = file.path().to_owned();
        open.insert(path.clone());
        Ok(Self { file, _registration: Registration(path) })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Puts the draft on the disk, and then in the target's place.
    pub fn replace(self, target: &Path) -> io::Result<()> {
        self.file.as_file().sync_all()?;
        self.file.persist(target).map(drop).map_err(|failure| failure.error)
    }
}

/// Removes the unfinished output files of this process, which is about to exit without unwinding.
pub fn discard_drafts() {
    for path in open_drafts().iter() {
        let _ = fs::remove_file(path);
    }
}

/// Removes the drafts that killed runs have left in the target's folder.
pub fn clear_abandoned(target: &Path) {
    let Ok(entries) = fs::read_dir(folder_of(target)) else { return };
    let own_prefix = prefix_for(target);
    for entry in entries.flatten() {
        let name = entry.file_name();
        let name = name.to_string_lossy();
        if !name.starts_with(PREFIX) || !name.ends_with(SUFFIX) {
            continue;
        }
        let Ok(about) = entry.metadata() else { continue };
        let age = about.modified().ok().and_then(|time| time.elapsed().ok()).unwrap_or_default();
        let is_due = name.starts_with(&own_prefix) || age > ABANDONED_AFTER;
        if is_due && about.is_file() && is_unlocked(&entry.path()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

fn is_unlocked(path: &Path) -> bool {
    File::options().write(true).open(path).is_ok_and(|file| file.try_lock().is_ok())
}

/// A checksum stands for the target's name, which may already be as long as a name can be.
fn prefix_for(target: &Path) -> String {
    let name = target.file_name().unwrap_or_default();
    format!("{PREFIX}{:08x}-", crc32fast::hash(name.as_encoded_bytes()))
}

fn folder_of(target: &Path) -> &Path {
    target.parent().unwrap_or(target)
}
