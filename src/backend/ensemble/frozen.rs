//! Putting an ensemble away, and taking it up again.

use serde::{Deserialize, Serialize};

use super::{Cursor, Ensemble, FEWER_CHAINS};
use crate::backend::Progress;
use crate::error::Result;
use crate::memory;

/// An ensemble put away, to be taken up again on any back end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Frozen {
    cursor: Cursor,
    /// The batch's streams and then each copy's states, if a batch is under way.
    #[serde(skip)]
    pub words: Vec<Vec<u32>>,
}

impl Ensemble {
    /// Puts the ensemble away, even after the run was cancelled. A batch that the GPU has lost is put
    /// away as it was when last frozen.
    pub fn freeze(&mut self) -> Result<Frozen> {
        let copies = self.job.pairing.copies();
        if self.batch.is_some() {
            let bytes = self.state_bytes(self.cursor.chains.end - self.cursor.chains.start);
            memory::check("state", bytes * copies as f64, FEWER_CHAINS)?;
        }
        let words = self.persevere(|ensemble| {
            let Some(batch) = &mut ensemble.batch else { return Ok(Vec::new()) };
            let mut words = vec![batch.streams()?];
            for copy in 0..copies {
                words.push(ensemble.engine.install(|| batch.states(copy, &Progress::default()))?);
            }
            Ok(words)
        })?;
        let frozen = Frozen { cursor: self.cursor.clone(), words };
        self.backup = self.gpu.is_some().then(|| frozen.clone());
        Ok(frozen)
    }

    /// Takes up where a like ensemble was frozen. A batch too big for this back end is begun again.
    pub fn thaw(&mut self, frozen: Frozen) -> Result<()> {
        self.backup = self.gpu.is_some().then(|| frozen.clone());
        let Frozen { cursor, mut words } = frozen;
        self.cursor = cursor;
        self.batch = None;
        let chains = self.cursor.chains.clone();
        let fits = match self.gpu {
            Some(_) => self.batch_from(chains.start, self.capacity).end >= chains.end,
            None => self.check_memory(chains.end - chains.start).is_ok(),
        };
        if words.is_empty() || !fits {
            return Ok(());
        }
        let streams = words.remove(0);
        let resumed = self.load(chains, words).and_then(|mut batch| {
            batch.resume(self.cursor.step, &streams)?;
            Ok(batch)
        });
        match resumed {
            Ok(batch) => self.batch = Some(batch),
            Err(error) => self.recover(error)?,
        }
        Ok(())
    }

    /// Once the batch under way is lost, goes on from its backup, if it has one.
    pub(super) fn return_to_backup(&mut self) -> Result<()> {
        let is_of_batch = |backup: &Frozen| backup.cursor.chains == self.cursor.chains;
        let Some(mut backup) = self.backup.take().filter(is_of_batch) else { return Ok(()) };
        // The counts of a call that has since finished are no part of this one.
        if backup.cursor.settled != self.cursor.settled {
            backup.cursor = Cursor { step: backup.cursor.step, ..self.cursor.clone() };
        }
        self.thaw(backup)
    }
}
