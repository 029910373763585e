//! A run's state file, from which it resumes to the result of an unbroken run.
//!
//! The file is a line naming the format, a line of JSON, the chains' words in little-endian order,
//! and the CRC-32 of all that. It is only ever replaced whole.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::TvOptions;
use super::counts::Counts;
use super::plan::Plan;
use super::roles::Role;
use crate::backend::Frozen;
use crate::error::{Error, Result};
use crate::io::OutputFile;
use crate::model::{Keys, Model};

const SIGNATURE: &str = "mixtime state, format ";
const VERSION: u32 = 1;

/// What makes two runs the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    model: Keys,
    files: BTreeMap<String, u32>,
    options: TvOptions,
    shard: Option<[u64; 2]>,
}

impl Identity {
    pub fn new(model: &Model, options: &TvOptions, shard: Option<[u64; 2]>) -> Result<Self> {
        Ok(Self {
            model: model.keys().clone(),
            files: model.checksums()?,
            options: TvOptions { state: None, ..options.clone() },
            shard,
        })
    }
}

#[derive(Serialize, Deserialize)]
pub struct Contents {
    identity: Identity,
    pub plan: Plan,
    /// The counts that are finished.
    pub counts: Counts,
    /// Each ensemble under way, and the lengths of its lists of words.
    ensembles: Vec<(Role, Frozen, Vec<usize>)>,
}

pub struct StateFile {
    file: OutputFile,
    pub contents: Contents,
    began: Instant,
    due: Instant,
}

impl StateFile {
    /// Takes up the run in the file, or else makes a plan and begins the file with it.
    pub fn open(
        path: &Path,
        identity: Identity,
        plan: impl FnOnce() -> Result<Plan>,
    ) -> Result<Self> {
        let file = OutputFile::create(path)?;
        let (contents, is_new) = match std::fs::read(path) {
            Ok(bytes) => (
                read(&bytes, &identity).map_err(|problem| {
                    Error::input(path.display(), format!("{problem}; it was left as it is"))
                })?,
                false,
            ),
            Err(error) if error.kind() == ErrorKind::NotFound => (
                Contents {
                    identity,
                    plan: plan()?,
                    counts: Counts::default(),
                    ensembles: Vec::new(),
                },
                true,
            ),
            Err(error) => return Err(Error::input(path.display(), error)),
        };
        let mut state = Self { file, contents, began: Instant::now(), due: Instant::now() };
        if is_new {
            state.save(Instant::now(), Vec::new())?;
        }
        Ok(state)
    }

    /// An ensemble as the file had it, once.
    pub fn take(&mut self, role: Role) -> Option<Frozen> {
        let index = self.contents.ensembles.iter().position(|saved| saved.0 == role)?;
        Some(self.contents.ensembles.remove(index).1)
    }

    /// Forgets the ensembles that were never taken, once the run is over.
    pub fn drop_ensembles(&mut self) {
        self.contents.ensembles.clear();
    }

    pub fn is_due(&self) -> bool {
        Instant::now() >= self.due
    }

    /// Saves the counts and these ensembles, whose freezing `began` then. Saving takes at most a
    /// twentieth of the time, and a kill loses about as much, or a minute.
    pub fn save(&mut self, began: Instant, running: Vec<(Role, Frozen)>) -> Result<()> {
        let untaken = self.contents.ensembles.len();
        let with_lengths = |(role, frozen): (Role, Frozen)| {
            let lengths = frozen.words.iter().map(Vec::len).collect();
            (role, frozen, lengths)
        };
        self.contents.ensembles.extend(running.into_iter().map(with_lengths));
        let mut bytes = format!("{SIGNATURE}{VERSION}\n").into_bytes();
        serde_json::to_writer(&mut bytes, &self.contents)
            .map_err(|error| self.file.error(error.into()))?;
        bytes.push(b'\n');
        bytes.extend(
            self.contents
                .ensembles
                .iter()
                .flat_map(|saved| saved.1.words.iter().flatten())
                .flat_map(|word| word.to_le_bytes()),
        );
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        self.contents.ensembles.truncate(untaken);
        self.file.commit(|out| out.write_all(&bytes).map_err(|error| self.file.error(error)))?;
        let pause =
            (self.began.elapsed() / 20).clamp(Duration::from_millis(100), Duration::from_secs(60));
        self.due = Instant::now() + pause.max(20 * began.elapsed());
        Ok(())
    }
}

fn read(bytes: &[u8], identity: &Identity) -> Result<Contents, String> {
    const DAMAGED: &str = "this state file is damaged or cut short";
    let rest =
        bytes.strip_prefix(SIGNATURE.as_bytes()).ok_or("this is not a mixtime state file")?;
    let (checked, checksum) = bytes.split_last_chunk().ok_or(DAMAGED)?;
    let mut lines = rest
        .strip_suffix(checksum)
        .filter(|_| crc32fast::hash(checked).to_le_bytes() == *checksum)
        .ok_or(DAMAGED)?
        .splitn(3, |&byte| byte == b'\n');
    if lines.next() != Some(VERSION.to_string().as_bytes()) {
        return Err("this state file comes from a later version of mixtime".into());
    }
    let mut contents: Contents = serde_json::from_slice(lines.next().ok_or(DAMAGED)?)
        .map_err(|error| format!("{DAMAGED}: {error}"))?;
    if contents.identity != *identity {
        return Err(format!(
            "it holds another run, which differs in {}",
            difference(&contents.identity, identity)
        ));
    }
    let mut words = lines.next().ok_or(DAMAGED)?.as_chunks().0;
    for (_, frozen, lengths) in &mut contents.ensembles {
        for &length in &*lengths {
            frozen.words.push(
                words
                    .split_off(..length)
                    .ok_or(DAMAGED)?
                    .iter()
                    .copied()
                    .map(u32::from_le_bytes)
                    .collect(),
            );
        }
    }
    Ok(contents)
}

/// The first field in which two unequal things differ, as a dotted path.
pub fn difference<T: Serialize>(ours: &T, theirs: &T) -> String {
    let (mut ours, mut theirs) = (
        serde_json::to_value(ours).unwrap_or_default(),
        serde_json::to_value(theirs).unwrap_or_default(),
    );
    let mut path = Vec::new();
    while let Some((a, b)) = ours.as_object().zip(theirs.as_object()) {
        let Some(key) = a.keys().chain(b.keys()).find(|&key| a.get(key) != b.get(key)).cloned()
        else {
            break;
        };
        (ours, theirs) = (ours[&key].take(), theirs[&key].take());
        path.push(key);
    }
    format!("`{}`", path.join("."))
}
