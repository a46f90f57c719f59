//! Matches a tape against one shard of every run. An engine without shards has just one.

use fearless_simd::Level;

use super::opened::Opened;
use super::removals::Removals;
use super::{Tail, Version};
use crate::Options;
use crate::document::{Decoded, Document, Tape};
use crate::expression::eval::Evaluator;
use crate::index::answers::Answers;
use crate::index::search::{Scratch, Search};

/// It is aligned so that workers write to no cache line in common.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Shard {
    number: usize,
    /// One for each run. A small run is all in shard 0.
    searches: Vec<Option<(Search, Removals)>>,
    opened: Opened,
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

    /// Moves on to `version`, whose first `kept` runs it has caches for. Returns the caches of the others.
    pub(crate) fn catch_up(
        &mut self,
        version: &Version,
        kept: usize,
        options: &Options,
    ) -> Vec<Option<(Search, Removals)>> {
        let stale = self.searches.split_off(kept);
        for run in &version.runs[kept..] {
            self.note_removed(|| run.sources.removed.iter());
            let cache_bytes = options.cache_bytes_for(run.index_bytes) / run.indexes.len();
            let removals = Removals::new(run.sources.id_range.clone(), run.sources.weight());
            self.searches.push(run.indexes.get(self.number).map(|index| (Search::new(index, cache_bytes), removals)));
        }
        self.note_removed(|| version.tail.removed.iter().copied());
        let gates = version.runs.iter().filter_map(|run| run.gates.as_ref()).chain([&version.tail.gates]);
        self.opened.wanted = gates.fold(0, |names, gates| names | gates.name_bits);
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
        self.opened.read(&document);
        for (number, (run, search)) in version.runs.iter().zip(&mut self.searches).enumerate() {
            let Some((search, removals)) = search else { continue };
            if run.gates.as_ref().is_some_and(|gates| !self.opened.has_any(gates)) {
                continue;
            }
            let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
            search.run(&run.indexes[self.number], &document, level, &mut self.scratch, answers);
            if !answers.doubts.ids.is_empty() {
                answers.resolve_doubts(run, &document, [ids_from, undecided_from]);
            }
            if !removals.is_empty() {
                let is_removed = |id: u32| version.removes_after(number, id);
                removals.strike(level, &mut answers.ids, ids_from, is_removed);
                removals.strike(level, &mut answers.undecided, undecided_from, is_removed);
            }
        }
        if self.number == 0 && (!version.tail.open.is_empty() || self.opened.has_any(&version.tail.gates)) {
            evaluate_tail(&version.tail, self.opened.narrow(&version.tail.gates), &document, answers);
        }
    }

    pub(crate) fn reread<'a>(&'a mut self, tape: Tape<'a>) -> (Document<'a>, &'a mut Evaluator) {
        (Document::new(tape, &mut self.decoded), &mut self.answers.evaluator)
    }

    /// Frees what grows with a message, and the caches, whose names the scanner has forgotten. The answers stay.
    pub(crate) fn give_back(&mut self, version: &Version) {
        for (run, search) in version.runs.iter().zip(&mut self.searches) {
            if let Some((search, _)) = search {
                search.forget(&run.indexes[self.number]);
            }
        }
        (self.scratch, self.decoded) = Default::default();
        self.opened.give_back();
    }
}

#[inline(never)]
fn evaluate_tail(tail: &Tail, opened: &[u64], document: &Document, answers: &mut Answers) {
    let gated = tail.gated.iter().filter(|(key, _)| opened.binary_search(key).is_ok()).map(|(_, added)| added);
    for added in tail.open.iter().chain(gated) {
        answers.evaluate(&added.expression, document, &[added.id]);
    }
}
