//! Random states that take real work to make, and keeping them so that they are made once.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rayon::prelude::*;

use super::job::Draw;
use super::{Engine, Origin, Progress, RESIDENT_BYTES};
use crate::error::Result;
use crate::kernel::random::{Stream, StreamKey};

/// An endless list of independent random states for each key.
pub trait Draws: Send + Sync {
    /// The work of making one, in about a nanosecond of one core.
    fn cost(&self) -> f64;

    /// Some of the states, of so many `words` each. One depends on the key and its index alone.
    fn states(
        &self,
        engine: &Engine,
        key: StreamKey,
        indices: Range<u64>,
        words: usize,
    ) -> Result<Vec<u32>>;
}

/// Writes a random state, unless the work is interrupted.
type LongDraw = dyn Fn(&mut Stream, &mut [u32], &Progress) -> Result<()> + Send + Sync;

/// States that the host draws one by one, each from a stream of its own.
pub struct HostDraws {
    cost: f64,
    draw: Box<LongDraw>,
}

impl HostDraws {
    /// Draws that can be interrupted between one and the next.
    pub fn new(cost: f64, draw: Arc<Draw>) -> Self {
        Self::long(cost, move |stream, state, progress| {
            draw(stream, state);
            progress.check()
        })
    }

    /// Draws that take so long that each must check the progress as it goes.
    pub fn long(
        cost: f64,
        draw: impl Fn(&mut Stream, &mut [u32], &Progress) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self { cost, draw: Box::new(draw) }
    }
}

impl Draws for HostDraws {
    fn cost(&self) -> f64 {
        self.cost
    }

    fn states(
        &self,
        engine: &Engine,
        key: StreamKey,
        indices: Range<u64>,
        words: usize,
    ) -> Result<Vec<u32>> {
        let mut states = vec![0; (indices.end - indices.start) as usize * words];
        let draw = |(index, state)| {
            let stream = &mut Stream::new(key, indices.start + index as u64);
            (self.draw)(stream, state, engine.progress())
        };
        engine.install(|| states.par_chunks_mut(words).enumerate().try_for_each(draw))?;
        Ok(states)
    }
}

/// The draws of one key, for several ensembles to share. They are kept as far as memory allows.
pub struct Pool {
    draws: Arc<dyn Draws>,
    key: StreamKey,
    /// The index of the first state that is kept, and the states from there on.
    kept: Mutex<(u64, Arc<[u32]>)>,
}

/// A pool as one ensemble sees it.
struct Share {
    pool: Arc<Pool>,
    cost: f64,
}

impl Pool {
    pub fn new(draws: Arc<dyn Draws>, key: StreamKey) -> Arc<Self> {
        Arc::new(Self { draws, key, kept: Mutex::default() })
    }

    pub fn key(&self) -> StreamKey {
        self.key
    }

    /// The draws, for the ensemble that is charged for making them.
    pub fn origin(self: Arc<Self>) -> Origin {
        Origin::Sampled(Arc::new(Share { cost: self.draws.cost(), pool: self }))
    }

    /// The same draws, for an ensemble that finds them made.
    pub fn reused(self: Arc<Self>) -> Origin {
        Origin::Sampled(Arc::new(Share { cost: 0.0, pool: self }))
    }

    fn states(&self, engine: &Engine, wanted: Range<u64>, words: usize) -> Result<Vec<u32>> {
        // The lock is not held while drawing, since a waiting thread may take up another user's work.
        let lock = || self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut first, mut kept) = lock().clone();
        let mut end = first + (kept.len() / words) as u64;
        if !(first..=end).contains(&wanted.start) {
            (first, end, kept) = (wanted.start, wanted.start, Arc::default());
        }
        let place = |index: u64| (index - first) as usize * words;
        if wanted.end <= end {
            return Ok(kept[place(wanted.start)..place(wanted.end)].to_vec());
        }
        let fresh = self.draws.states(engine, self.key, end..wanted.end, words)?;
        if size_of::<u32>() * place(wanted.end) <= RESIDENT_BYTES {
            *lock() = (first, [&kept[..], &fresh].concat().into());
        }
        Ok([&kept[place(wanted.start)..], &fresh].concat())
    }
}

impl Draws for Share {
    fn cost(&self) -> f64 {
        self.cost
    }

    fn states(
        &self,
        engine: &Engine,
        _: StreamKey,
        indices: Range<u64>,
        words: usize,
    ) -> Result<Vec<u32>> {
        self.pool.states(engine, indices, words)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn a_pool_gives_the_draws_themselves_and_makes_each_once() {
        let made = Arc::new(AtomicU64::new(0));
        let counter = made.clone();
        let draw = Arc::new(move |stream: &mut Stream, state: &mut [u32]| {
            counter.fetch_add(1, Relaxed);
            state.fill_with(|| stream.word());
        });
        let draws = Arc::new(HostDraws::new(1.0, draw));
        let (engine, key) = (Engine::new(&Default::default()).unwrap(), StreamKey::new(3));
        let all = draws.states(&engine, key, 0..50, 2).unwrap();
        let pool = Pool::new(draws, key);
        for (wanted, fresh) in [(10..20, 10), (12..15, 0), (18..30, 10), (40..50, 10), (0..5, 5)] {
            made.store(0, Relaxed);
            let states = pool.states(&engine, wanted.start as u64..wanted.end as u64, 2).unwrap();
            assert_eq!(states, all[2 * wanted.start..2 * wanted.end]);
            assert_eq!(made.load(Relaxed), fresh);
        }
    }
}
