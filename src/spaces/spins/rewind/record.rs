//! A path from the top, held so that it can be read backwards and a flipped spin followed along it.

use super::chances::{Case, Chances, GIVES_PLUS, uniform};
use super::extremes::Extremes;
use super::ferromagnet::Ferromagnet;
use super::in_stretches;
use super::wiring::Wiring;
use crate::backend::Progress;
use crate::error::Result;
use crate::kernel::random::{Stream, scale};

pub struct Record<'a> {
    chances: &'a Chances,
    /// That of each update.
    cases: Vec<Case>,
    wiring: Wiring,
    /// The updates whose outcomes the latest trace changed, and room for all the others.
    changed: Vec<u32>,
    /// The readers that all traces have visited.
    pub visits: u64,
}

/// A trace that has been written into the record.
struct Trace {
    /// The outcomes that it changed.
    changed: usize,
    /// Those of them whose readers it has been to. It ends early only on coming to the start.
    followed: usize,
}

impl Trace {
    fn survives(&self) -> bool {
        self.followed < self.changed
    }
}

/// How an update was undone.
pub struct Undoing {
    /// The chance a that the stationary backward chain would have given +.
    pub chance_of_plus: f64,
    /// The traces that survived in a row.
    pub survivors: u32,
    #[cfg(test)]
    pub gave_plus: bool,
}

impl<'a> Record<'a> {
    /// Runs the extremes through an order of sites, and records the top chain.
    pub fn new(
        magnet: &'a Ferromagnet,
        order: &[u32],
        extremes: &mut Extremes,
        stream: &mut Stream,
        progress: &Progress,
    ) -> Result<Self> {
        let wiring = Wiring::new(magnet, order, progress)?;
        let mut cases = vec![0; order.len()];
        for (index, (case, &site)) in cases.iter_mut().zip(order).enumerate() {
            in_stretches(index, progress)?;
            *case = extremes.update(site, stream);
        }
        let changed = vec![0; order.len() + 1];
        Ok(Self { chances: &magnet.chances, cases, wiring, changed, visits: 0 })
    }

    /// The updates that are still to be undone.
    pub fn len(&self) -> usize {
        self.cases.len()
    }

    /// Draws the last update's outcome anew, together with the path before it, and drops the update.
    /// Once `patience` traces in a row have survived, it gives up and leaves +.
    #[inline(always)]
    pub fn undo(&mut self, patience: u32, stream: &mut Stream) -> Undoing {
        let case = self.cases[self.len() - 1];
        let chance_of_plus = self.chances.of(case | GIVES_PLUS);
        if case & GIVES_PLUS == 0 {
            self.trace::<true>(stream);
        }
        let mut keeps_plus = stream.fraction() < chance_of_plus;
        let mut survivors = 0;
        // Once a first coin has refused +, the traces go on until one dies, for the sake of the score.
        let mut is_tracing = !keeps_plus;
        while is_tracing {
            let trace = self.trace::<false>(stream);
            if trace.survives() || keeps_plus {
                self.erase(&trace);
            }
            if !trace.survives() {
                break;
            }
            survivors += 1;
            is_tracing = survivors < patience;
            keeps_plus |= !is_tracing || stream.fraction() < chance_of_plus;
        }
        self.cases.pop();
        Undoing {
            chance_of_plus,
            survivors,
            #[cfg(test)]
            gave_plus: keeps_plus,
        }
    }

    /// Flips the last update's outcome, and writes all that follows from it into the record.
    fn trace<const TO_PLUS: bool>(&mut self, stream: &mut Stream) -> Trace {
        // A reader's uniform is known only to give its outcome in the case before, and the word draws it
        // from those that do. It is overturned if that is not among those that give it in the case after.
        match self.chances {
            Chances::Listed(thresholds) => {
                let thresholds = &thresholds[..];
                self.spread::<TO_PLUS>(stream, move |before, after, word| {
                    scale(word, thresholds[before as u32 as usize])
                        >= thresholds[after as u32 as usize]
                })
            }
            chances => self.spread::<TO_PLUS>(stream, |before, after, word| {
                uniform(word) * chances.of(before) > chances.of(after)
            }),
        }
    }

    /// [`Record::trace`], with a way to draw whether a change of case overturns an outcome.
    ///
    /// The chain is monotone, so every change goes the same way and none is ever taken back. Readers
    /// may therefore be visited in any order, and one that outlasts a change of what it reads has a
    /// uniform that is again uniform among those that give its outcome.
    #[inline(never)]
    fn spread<const TO_PLUS: bool>(
        &mut self,
        stream: &mut Stream,
        overturns: impl Fn(Case, Case, u32) -> bool,
    ) -> Trace {
        let (cases, changed) = (&mut self.cases[..], &mut self.changed[..]);
        // A copy of the stream can stay in registers.
        let mut words = stream.clone();
        let mut trace = Trace { changed: 1, followed: 0 };
        changed[0] = cases.len() as u32 - 1;
        while trace.followed < trace.changed {
            let index = changed[trace.followed];
            let Some(readers) = self.wiring.readers(index) else { break };
            for reader in readers {
                let place = index - reader.back;
                let case = &mut cases[place as usize];
                let after = if TO_PLUS { *case + reader.stride } else { *case - reader.stride };
                let is_overturned = overturns(*case, after, words.word());
                *case = after ^ Case::from(is_overturned);
                // Writing always, and counting only at times, spares a branch that cannot be predicted.
                changed[trace.changed] = place;
                trace.changed += usize::from(is_overturned);
            }
            self.visits += readers.len() as u64;
            trace.followed += 1;
        }
        *stream = words;
        trace
    }

    /// Takes the latest trace, which was of a flip to −, out of the record.
    fn erase(&mut self, trace: &Trace) {
        for &index in &self.changed[..trace.followed] {
            for reader in self.wiring.readers(index).unwrap_or_default() {
                self.cases[(index - reader.back) as usize] += reader.stride;
            }
        }
        for &index in &self.changed[..trace.changed] {
            self.cases[index as usize] |= GIVES_PLUS;
        }
    }
}
