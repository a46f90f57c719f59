//! One matcher's caches for one index's triggers, and the start of a search.

use super::children::Children;
use super::marks::Marks;
use super::probes::Probes;
use super::reader::{Reader, ReaderScratch};
use super::sift::{Sieve, SieveScratch};
use super::states::States;
use super::tables::Triggers;
use super::value_cache::ValueCache;
use super::verify::{Memory, Verifier};
use super::walk::{StopCache, Walk, WalkScratch};
use crate::index::answers::Answers;
use crate::index::message::Message;
use crate::tuning::Mechanism;

pub(in crate::index) struct TriggerSearch {
    states: States,
    stop_cache: StopCache,
    cache: ValueCache,
    children: Children,
    marks: Marks,
    /// For the states, and as much again for the value cache.
    cache_bytes: usize,
}

/// Memory that means nothing between searches, and so serves all indexes.
#[derive(Default)]
pub(in crate::index) struct TriggerScratch {
    walk: WalkScratch,
    reader: Box<ReaderScratch>,
    sieve: Box<SieveScratch>,
    verifier: Memory,
}

impl TriggerSearch {
    pub(in crate::index) fn new(triggers: &Triggers) -> Self {
        Self {
            states: States::new(&triggers.paths),
            stop_cache: StopCache::default(),
            cache: ValueCache::default(),
            children: Children::default(),
            marks: Marks::new(triggers),
            cache_bytes: 0,
        }
    }

    pub(in crate::index) fn set_cache_bytes(&mut self, cache_bytes: usize) {
        (self.cache_bytes, self.states.has_grown) = (cache_bytes / 2, true);
        self.cache.set_budget(self.cache_bytes);
    }

    pub(in crate::index) fn memory(&self) -> usize {
        self.states.memory() + self.stop_cache.memory() + self.cache.memory() + self.children.memory()
    }

    #[inline]
    pub(in crate::index) fn run(
        &mut self,
        triggers: &Triggers,
        message: &Message,
        scratch: &mut TriggerScratch,
        answers: &mut Answers,
    ) {
        if !Mechanism::StateCache.is_used() {
            let cache_bytes = std::mem::replace(self, Self::new(triggers)).cache_bytes;
            self.set_cache_bytes(2 * cache_bytes);
        }
        let Self { states, stop_cache, cache, children, marks, cache_bytes } = self;
        cache.restart();
        children.restart(message.document.tape());
        scratch.verifier.restart(message.document.tape(), triggers.facts);
        if message.symbols.computed.len() > 0 {
            let worker = &mut scratch.verifier.computed.worker;
            worker.evaluator.bounds = answers.evaluator.bounds;
            worker.trace = answers.trace.as_ref().map(|_| Vec::new());
        }
        let verifier = Verifier { message: *message, code: &triggers.code, children, memory: &mut scratch.verifier };
        let sieve = Sieve { triggers, scratch: &mut scratch.sieve, verifier, marks, answers, hits: 0 };
        let reader = Reader { sieve, cache, scratch: &mut scratch.reader, probes: Probes::default() };
        Walk { states, stop_cache, most_bytes: *cache_bytes, reader }.run(&mut scratch.walk);
        if let Some(trace) = &mut answers.trace {
            trace.computed = scratch.verifier.computed.worker.trace.take().unwrap_or_default();
        }
    }
}
