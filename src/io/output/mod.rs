//! Results that reach their file whole or not at all.

pub mod drafts;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use super::file::in_file;
use crate::error::{Error, Result};
use drafts::{Draft, clear_abandoned};

/// The longest chain of symbolic links that is followed, as in Linux.
const MAX_LINKS: usize = 40;
/// The folders in which a process's open files are named by their numbers.
const DESCRIPTORS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];

/// A path that was writable before the work began.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    target: Destination,
}

/// What a path leads to.
#[derive(Debug, PartialEq, Eq)]
enum Destination {
    /// A file to make or replace, past any links.
    File(PathBuf),
    /// A pipe, a device or a file that the shell holds open, which is written in place.
    Stream,
    /// The process's own. Opened afresh, a redirected one would be overwritten by what is printed next.
    StandardOutput,
}

impl OutputFile {
    /// Checks that `path` can be written, without touching a file that is there.
    pub fn create(path: &Path) -> Result<OutputFile> {
        let target = writable_target(path)
            .map_err(|error| in_file(path, format!("cannot be written: {error}")))?;
        Ok(OutputFile { path: path.into(), target })
    }

    /// The path as it was given.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether this is a pipe or a device, whose name the user cannot choose.
    pub fn is_stream(&self) -> bool {
        !matches!(self.target, Destination::File(_))
    }

    pub fn is_standard_output(&self) -> bool {
        self.target == Destination::StandardOutput
    }

    /// Replaces the file with what `write` writes, unless that fails. It may be called again.
    pub fn commit(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let failed = |source| self.error(source);
        let fill = |sink: &mut dyn Write| {
            let mut buffer = BufWriter::with_capacity(1 << 16, sink);
            write(&mut buffer)?;
            buffer.flush().map_err(failed)
        };
        match &self.target {
            Destination::StandardOutput => fill(&mut io::stdout()),
            Destination::Stream => {
                fill(&mut File::options().append(true).open(&self.path).map_err(failed)?)
            }
            Destination::File(target) => {
                let mut draft = Draft::beside(target).map_err(failed)?;
                if let Ok(old) = fs::metadata(target) {
                    draft.file().set_permissions(old.permissions()).map_err(failed)?;
                }
                fill(draft.file())?;
                draft.replace(target).map_err(failed)
            }
        }
    }

    /// A failure to write this file.
    pub fn error(&self, source: io::Error) -> Error {
        Error::Output { path: self.path.clone(), source }
    }
}

/// Refuses a file to be written that is also one to be read, or another to be written, however the
/// paths are spelt.
pub fn check_distinct(written: &[PathBuf], read: &[PathBuf]) -> Result<()> {
    let mut taken: Vec<_> = read.iter().map(|path| (identity(path), path, "input")).collect();
    for path in written {
        let Some(file) = identity(path) else { continue };
        if let Some((_, other, role)) = taken.iter().find(|it| it.0.as_ref() == Some(&file)) {
            let problem = format!(
                "writing it would replace the {role} {}; choose another name",
                other.display()
            );
            return Err(in_file(path, problem));
        }
        taken.push((Some(file), path, "other output"));
    }
    Ok(())
}

/// The one name that all the paths to a file share, whether or not the file exists yet. A pipe or a
/// device has none, since writing to it replaces nothing.
fn identity(path: &Path) -> Option<PathBuf> {
    if path.exists() {
        return path.canonicalize().ok().filter(|file| file.is_file());
    }
    let target = past_links(path).ok()?;
    Some(target.parent()?.canonicalize().ok()?.join(target.file_name()?))
}

fn writable_target(path: &Path) -> io::Result<Destination> {
    if path.is_dir()
        || path.file_name().is_none()
        || path.to_string_lossy().ends_with(std::path::is_separator)
    {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let target = past_links(path)?;
    match fs::metadata(path) {
        Ok(_) if is_descriptor(&target) && target.ends_with("1") => {
            return Ok(Destination::StandardOutput);
        }
        Ok(found) if is_descriptor(&target) || !found.is_file() => return Ok(Destination::Stream),
        Ok(_) => drop(File::options().write(true).open(path)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    clear_abandoned(&target);
    Draft::beside(&target)?;
    Ok(Destination::File(target))
}

/// Follows symbolic links to their end, which need not exist, or to an open file's number.
fn past_links(path: &Path) -> io::Result<PathBuf> {
    let mut target = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        if is_descriptor(&target) {
            break;
        }
        let Ok(link) = fs::read_link(&target) else { break };
        target.pop();
        target.push(link);
    }
    Ok(target)
}

fn is_descriptor(path: &Path) -> bool {
    DESCRIPTORS.iter().any(|folder| path.starts_with(folder))
}
