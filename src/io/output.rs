//! Results that reach their file whole or not at all.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::file::in_file;
use crate::error::{Error, Result};

/// The longest chain of symbolic links that is followed, as in Linux.
const MAX_LINKS: usize = 40;

/// A path that was writable before the work began.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    /// The file to replace, past any links; `None` for a pipe or a device, which is written in place.
    target: Option<PathBuf>,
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

    /// Replaces the file with what `write` writes, unless that fails. It may be called again.
    pub fn commit(&self, write: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
        let failed = |source| self.error(source);
        let fill = |sink: &mut dyn Write| {
            let mut buffer = BufWriter::with_capacity(1 << 16, sink);
            write(&mut buffer)?;
            buffer.flush().map_err(failed)
        };
        match &self.target {
            // Opened afresh, a redirected standard output would be overwritten by what is printed next.
            None if self.path == Path::new("/dev/stdout") => fill(&mut io::stdout()),
            None => fill(&mut File::options().append(true).open(&self.path).map_err(failed)?),
            Some(target) => {
                let mut draft = draft_beside(target).map_err(failed)?;
                if let Ok(old) = fs::metadata(target) {
                    draft.as_file().set_permissions(old.permissions()).map_err(failed)?;
                }
                fill(draft.as_file_mut())?;
                draft.as_file().sync_all().map_err(failed)?;
                draft.persist(target).map(drop).map_err(|failure| failed(failure.error))
            }
        }
    }

    /// A failure to write this file.
    pub fn error(&self, source: io::Error) -> Error {
        Error::Output { path: self.path.clone(), source }
    }
}

fn writable_target(path: &Path) -> io::Result<Option<PathBuf>> {
    if path.is_dir()
        || path.file_name().is_none()
        || path.to_string_lossy().ends_with(std::path::is_separator)
    {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    match fs::metadata(path) {
        Ok(found) if !found.is_file() => return Ok(None),
        Ok(_) => drop(File::options().write(true).open(path)?),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {}
        Err(error) => return Err(error),
    }
    let mut target = std::path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        // These name a file that the shell holds open, which a new file would not replace.
        if (target.starts_with("/dev/fd") || target.starts_with("/proc/self/fd")) && target.exists()
        {
            return Ok(None);
        }
        let Ok(link) = fs::read_link(&target) else { break };
        target.pop();
        target.push(link);
    }
    draft_beside(&target)?;
    Ok(Some(target))
}

/// A file that can be renamed to `target`, with the permissions of any new file. Dropping it removes it.
fn draft_beside(target: &Path) -> io::Result<NamedTempFile> {
    let folder = target.parent().unwrap_or(target);
    tempfile::Builder::new().prefix(".mixtime-").make_in(folder, |path| File::create_new(path))
}
