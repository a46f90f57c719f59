//! Matches a message against one shard of every segment. An engine without shards has just one shard.
//!
//! Each segment's index appends its ids, and those that were removed later are struck out again. Shard 0 also has the
//! evaluator answer the write buffer.

use fearless_simd::Level;

use super::prefilter::MessageKeys;
use super::removals::Removals;
use super::{Version, WriteBuffer};
use crate::Options;
use crate::document::{Decoded, Document, Tape};
use crate::expression::eval::Evaluator;
use crate::index::answers::Answers;
use crate::index::search::{Scratch, Search};
use crate::tuning::Mechanism;

/// One matcher's caches for one shard. The alignment keeps two workers from writing to the same cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Shard {
    number: usize,
    /// There is an entry for each segment. A small segment is all in shard 0, and has `None` in the others.
    searches: Vec<Option<(Search, Removals)>>,
    keys: MessageKeys,
    scratch: Scratch,
    decoded: Decoded,
    pub(crate) answers: Answers,
}

impl Shard {
    pub(crate) fn new(number: usize, options: &Options) -> Self {
        let mut shard = Self { number, ..Self::default() };
        shard.answers.evaluator = Evaluator::new(options.work_budget);
        shard
    }

    /// Moves on to `version`, whose first `kept` segments are unchanged. Returns the caches that are now stale.
    pub(crate) fn catch_up(
        &mut self,
        version: &Version,
        kept: usize,
        options: &Options,
    ) -> Vec<Option<(Search, Removals)>> {
        let stale = self.searches.split_off(kept);
        for segment in &version.segments[kept..] {
            self.note_removed(|| segment.sources.removed.iter());
            let cache_bytes = options.cache_bytes_for(segment.index_bytes) / segment.indexes.len();
            let removals = Removals::new(segment.sources.id_range.clone(), segment.sources.weight());
            self.searches
                .push(segment.indexes.get(self.number).map(|index| (Search::new(index, cache_bytes), removals)));
        }
        self.note_removed(|| version.buffer.removed.iter().copied());
        let of_segments = version.segments.iter().filter_map(|segment| segment.prefilter.as_ref());
        self.keys.wanted = of_segments.fold(version.buffer.prefilter.name_bits, |names, own| names | own.name_bits);
        stale
    }

    fn note_removed<I: Iterator<Item = u32>>(&mut self, ids: impl Fn() -> I) {
        self.searches.iter_mut().flatten().for_each(|(_, removals)| removals.note(ids()));
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, version: &Version, tape: Tape, properties: &[(&str, &str)], level: Level) {
        let answers = &mut self.answers;
        answers.clear();
        let document = Document::new(tape, &mut self.decoded).with_properties(properties);
        self.keys.read(&document);
        for (number, (segment, search)) in version.segments.iter().zip(&mut self.searches).enumerate() {
            let Some((search, removals)) = search else { continue };
            if segment.prefilter.as_ref().is_some_and(|prefilter| !self.keys.any_passes(prefilter)) {
                Mechanism::Prefilter.count();
                continue;
            }
            let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
            search.run(&segment.indexes[self.number], &document, level, &mut self.scratch, answers);
            if !answers.fallbacks.ids.is_empty() {
                segment.evaluate_fallbacks(answers, &document, [ids_from, undecided_from]);
            }
            if !removals.is_empty() {
                let is_removed = |id: u32| version.removes_after(number, id);
                removals.strike(level, &mut answers.ids, ids_from, is_removed);
                removals.strike(level, &mut answers.undecided, undecided_from, is_removed);
            }
        }
        if self.number == 0 && (version.buffer.has_unfiltered || self.keys.any_passes(&version.buffer.prefilter)) {
            evaluate_buffer(&version.buffer, self.keys.narrow(&version.buffer.prefilter), &document, answers);
        }
    }

    pub(crate) fn reread<'a>(&'a mut self, tape: Tape<'a>) -> (Document<'a>, &'a mut Evaluator) {
        (Document::new(tape, &mut self.decoded), &mut self.answers.evaluator)
    }

    /// Frees what grows with a message, and the caches, whose names the scanner has forgotten. The answers stay.
    pub(crate) fn give_back(&mut self, version: &Version) {
        for (segment, search) in version.segments.iter().zip(&mut self.searches) {
            if let Some((search, _)) = search {
                search.forget(&segment.indexes[self.number]);
            }
        }
        (self.scratch, self.decoded) = Default::default();
        self.keys.give_back();
    }
}

/// `keys` are the message's keys, in ascending order.
#[inline(never)]
fn evaluate_buffer(buffer: &WriteBuffer, keys: &[u64], document: &Document, answers: &mut Answers) {
    for (key, added) in &buffer.added {
        if key.is_none_or(|key| keys.binary_search(&key).is_ok()) {
            answers.evaluate(&added.expression, document, &[added.id]);
        }
    }
}
