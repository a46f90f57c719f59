//! Matches a message against one shard of every segment in view. An engine without shards has just one shard.
//!
//! Each segment's index appends its ids. Shard 0 also has the evaluator answer the write buffers.

use fearless_simd::Level;

use super::buffer::WriteBuffer;
use super::caches::Caches;
use super::prefilter::MessageKeys;
use super::view::View;
use crate::Options;
use crate::document::{Clock, Decoded, Document, Tape};
use crate::expression::eval::Evaluator;
use crate::index::answers::Answers;
use crate::index::search::{Scratch, Search};
use crate::tuning::Mechanism;

/// One matcher's memory for one shard. The alignment keeps two workers from writing to the same cache line.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Shard {
    number: usize,
    pub(super) caches: Caches,
    keys: MessageKeys,
    scratch: Scratch,
    decoded: Decoded,
    pub(crate) answers: Answers,
}

impl Shard {
    pub(crate) fn new(number: usize, options: &Options, clock: Clock) -> Self {
        let mut shard = Self { number, decoded: Decoded::with_clock(clock), ..Self::default() };
        shard.answers.evaluator = Evaluator::new(options);
        shard
    }

    /// Makes ready to run on `view`. The caches that are no longer of use move to `stale`.
    pub(crate) fn enter(&mut self, view: &View, options: &Options, stale: &mut Vec<Search>) {
        self.caches.enter(view, self.number, options.cache_bytes_for(view.index_bytes), stale);
        let of_buffers = view.scopes.iter().map(|scope| &scope.buffer.prefilter);
        let prefilters = view.parts().map(|part| &part.segment.prefilter).chain(of_buffers).flatten();
        self.keys.wanted = prefilters.fold(0, |names, prefilter| names | prefilter.name_bits);
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, view: &View, tape: Tape, properties: &[(&str, &str)], level: Level) {
        let answers = &mut self.answers;
        answers.clear();
        let document = Document::new(tape, &mut self.decoded).with_properties(properties);
        self.keys.read(&document);
        for scope in &view.scopes {
            for (part, (_, search)) in scope.parts.iter().zip(&mut self.caches.scopes[scope.number as usize].searches) {
                let (Some(search), segment) = (search, &*part.segment) else { continue };
                if segment.prefilter.as_ref().is_some_and(|prefilter| !self.keys.any_passes(prefilter)) {
                    Mechanism::Prefilter.count();
                    continue;
                }
                let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
                search.run(&segment.indexes[self.number], &document, level, part.as_live(), &mut self.scratch, answers);
                if !answers.fallbacks.ids.is_empty() {
                    part.evaluate_fallbacks(answers, &document, [ids_from, undecided_from]);
                }
            }
            let WriteBuffer { unfiltered, prefilter, .. } = &scope.buffer;
            if self.number == 0 && (*unfiltered > 0 || prefilter.as_ref().is_some_and(|own| self.keys.any_passes(own)))
            {
                evaluate_buffer(&scope.buffer, &mut self.keys, &document, answers);
            }
        }
    }

    pub(crate) fn reread<'a>(&'a mut self, tape: Tape<'a>) -> (Document<'a>, &'a mut Answers) {
        (Document::new(tape, &mut self.decoded), &mut self.answers)
    }

    /// Frees what grows with a message, and the caches, whose names the scanner has forgotten. The answers stay.
    /// The next message must [enter](Self::enter) its view again.
    pub(crate) fn give_back(&mut self) {
        self.caches.clear();
        self.decoded.give_back();
        (self.scratch, self.keys) = Default::default();
    }

    pub(crate) fn has_given_back(&self) -> bool {
        self.caches.scopes.is_empty()
    }
}

#[inline(never)]
fn evaluate_buffer(buffer: &WriteBuffer, keys: &mut MessageKeys, document: &Document, answers: &mut Answers) {
    let lacking = if buffer.unfiltered > 0 { !keys.all_name_bits(document) } else { 0 };
    let keys = buffer.prefilter.as_ref().map_or(&[][..], |prefilter| keys.passing(prefilter));
    for entry in &buffer.entries {
        if entry.name_bits & lacking == 0 && entry.key.is_none_or(|key| keys.binary_search(&key).is_ok()) {
            answers.evaluate(&entry.added.expression, document, &[entry.id]);
        }
    }
}
