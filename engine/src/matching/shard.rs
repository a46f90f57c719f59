//! Matches a tape against one shard of every run. An engine without shards has just one.

use fearless_simd::Level;

use super::answers::Answers;
use super::removals::Removals;
use super::search::{Scratch, Search};
use super::tail::TailSearch;
use crate::Options;
use crate::store::Version;
use crate::tape::{Decoded, Document, Tape};

/// Scratch that a longer message has grown is given back when a much shorter one comes.
const HUGE_MESSAGE: usize = 4 << 20;

/// It is aligned so that workers write to no cache line in common.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Shard {
    number: usize,
    /// One for each run. A small run is all in shard 0.
    searches: Vec<Option<Search>>,
    removals: Removals,
    tail: TailSearch,
    scratch: Scratch,
    decoded: Decoded,
    pub(super) answers: Answers,
    longest_message: usize,
}

impl Shard {
    pub(super) fn new(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    /// Moves on to `version`, whose first `kept` runs it has caches for. Returns the caches of the others.
    pub(super) fn catch_up(&mut self, version: &Version, kept: usize, options: &Options) -> Vec<Option<Search>> {
        let stale = self.searches.split_off(kept);
        if kept == 0 {
            self.removals = Removals::default();
        }
        for run in &version.runs[kept..] {
            let index = run.indexes.get(self.number);
            self.searches.push(
                index.map(|index| Search::new(index, options.cache_bytes_for(run.index_bytes) / run.indexes.len())),
            );
            self.removals.note(run.sources.removed.iter());
        }
        self.removals.note(version.tail.removed.iter().copied());
        stale
    }

    #[inline(always)]
    pub(super) fn run(&mut self, version: &Version, tape: Tape, level: Level) {
        if self.longest_message > HUGE_MESSAGE && tape.message_len() < self.longest_message / 16 {
            self.give_back();
        }
        self.longest_message = self.longest_message.max(tape.message_len());
        let answers = &mut self.answers;
        answers.clear();
        let document = Document::new(tape, &mut self.decoded);
        for (number, (run, search)) in version.runs.iter().zip(&mut self.searches).enumerate() {
            let Some(search) = search else { continue };
            let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
            search.run(&run.indexes[self.number], &document, level, &mut self.scratch, answers);
            if !self.removals.is_empty() {
                self.removals.strike(&version.runs[number + 1..], version, &mut answers.ids, ids_from);
                self.removals.strike(&version.runs[number + 1..], version, &mut answers.undecided, undecided_from);
            }
        }
        if self.number == 0 {
            self.tail.run(&version.tail, &document, answers);
        }
    }

    #[cold]
    fn give_back(&mut self) {
        (self.scratch, self.answers, self.tail, self.longest_message) = Default::default();
    }
}
