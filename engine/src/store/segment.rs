//! A segment is the read-only index of some subscriptions, with their text. A version has the *part* of it that has
//! not been removed.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::details::Details;
use super::live::LiveBits;
use super::prefilter::Prefilter;
use super::reach::KnownPatterns;
use super::sources::{Source, Sources};
use crate::Options;
use crate::document::Document;
use crate::expression::{Limits, Parser};
use crate::index::Index;
use crate::index::answers::Answers;
use crate::support::memory::release_freed_pages;

/// Trimming walks the host's whole heap, which only so many freed bytes repay.
const WORTH_TRIMMING: usize = 8 << 20;
/// The bytes of the long-lived segments that have been freed since the heap was last trimmed.
static FREED: AtomicUsize = AtomicUsize::new(0);

/// How segments are built.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(crate) ignore_namespaces: bool,
    pub(crate) limits: Limits,
    pub(crate) costs: crate::Costs,
    pub(crate) count_matches: bool,
    pub(crate) shards: usize,
    /// A segment with fewer expressions is not split into shards.
    pub(crate) fewest_to_split: usize,
}

impl Layout {
    pub(crate) fn new(options: &Options, shards: usize) -> Self {
        Self {
            ignore_namespaces: options.ignore_namespaces,
            limits: Limits::of(options),
            costs: options.costs.clone(),
            count_matches: options.count_matches,
            shards,
            fewest_to_split: 512,
        }
    }

    pub(crate) fn parser(&self) -> Parser {
        Parser::new(self.limits).with_costs(&self.costs)
    }
}

pub(crate) struct Segment {
    /// No other segment of the process has the same, so a matcher's caches can name it without keeping it alive.
    pub(super) serial: u64,
    /// There is one for each shard, or just one if the segment is small.
    pub(crate) indexes: Vec<Index>,
    /// A short-lived segment has one if each of its expressions needs a value. Most messages then skip the segment.
    pub(super) prefilter: Option<Prefilter>,
    pub(crate) index_bytes: usize,
    pub(super) sources: Sources,
    pub(super) layout: Arc<Layout>,
    pub(super) patterns: Mutex<Option<KnownPatterns>>,
}

impl Segment {
    pub(super) fn memory(&self) -> usize {
        size_of::<Self>() + self.index_bytes + self.sources.memory()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // The pages of a small one are soon used again.
        if self.memory() > WORTH_TRIMMING / 8 {
            FREED.fetch_add(self.memory(), Ordering::Relaxed);
        }
    }
}

/// Gives the pages of freed segments back to the system, once they are many.
pub(super) fn trim_if_due() {
    if FREED.load(Ordering::Relaxed) > WORTH_TRIMMING {
        FREED.store(0, Ordering::Relaxed);
        release_freed_pages();
    }
}

#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) segment: Arc<Segment>,
    pub(super) bits: LiveBits,
}

impl Part {
    pub(super) fn new(
        sources: Sources,
        indexes: Vec<Index>,
        prefilter: Option<Prefilter>,
        layout: Arc<Layout>,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (bits, serial) =
            (LiveBits::new(&sources.slots, sources.ids.all()), SERIALS.fetch_add(1, Ordering::Relaxed));
        let (index_bytes, patterns) = (Index::memory(&indexes), Mutex::default());
        Self { segment: Arc::new(Segment { serial, indexes, prefilter, index_bytes, sources, layout, patterns }), bits }
    }

    /// The slot of an id that it has.
    #[inline(always)]
    pub(super) fn slot(&self, id: u32) -> Option<usize> {
        self.segment.sources.slots.get(id).filter(|&slot| self.bits.has(slot))
    }

    pub(crate) fn has(&self, id: u32) -> bool {
        self.slot(id).is_some()
    }

    #[inline]
    pub(crate) fn details(&self, id: u32) -> Option<Details<'_>> {
        self.slot(id).map(|slot| self.segment.sources.columns.get(slot))
    }

    /// The ids that it has, and a `later` version of it lacks.
    pub(super) fn lost_in<'a>(&'a self, later: Option<&'a Self>) -> impl Iterator<Item = u32> {
        self.bits.lost_in(later.map(|later| &later.bits)).map(|slot| self.segment.sources.slots.id(slot))
    }

    /// Each expression that is left, with its subscriptions that are.
    pub(crate) fn list(&self) -> impl Iterator<Item = (Source<'_>, impl Iterator<Item = (u32, Details<'_>)>)> {
        self.segment.sources.list(&self.bits)
    }

    /// Each expression of the index in turn, with the ids that had it when the segment was built.
    pub(crate) fn expressions(&self) -> impl Iterator<Item = (&str, &[u32])> {
        let Sources { texts, ids, .. } = &self.segment.sources;
        (0..texts.len()).map(|number| (texts.get(number as u32).0, ids.get(number)))
    }

    /// Has the evaluator answer what its index has left to it. That index's ids and undecided ids start at these
    /// places.
    #[cold]
    pub(crate) fn evaluate_fallbacks(&self, answers: &mut Answers, document: &Document, starts: [usize; 2]) {
        let mut left = std::mem::take(&mut answers.fallbacks.ids);
        left.sort_unstable();
        left.dedup();
        for (ids, start) in [&mut answers.ids, &mut answers.undecided].into_iter().zip(starts) {
            ids.extract_if(start.., |id| left.binary_search(id).is_ok()).for_each(drop);
        }
        let Segment { sources, layout, .. } = &*self.segment;
        let mut texts: Vec<_> = left.iter().filter_map(|&id| Some(sources.text_number(self.slot(id)?))).collect();
        texts.sort_unstable();
        texts.dedup();
        let mut parser = layout.parser();
        for number in texts {
            let (ids, (text, namespaces)) = (sources.ids.get(number as usize), sources.texts.source(number));
            if answers.evaluator.bounds.is_late() {
                answers.undecided.extend_from_slice(ids);
            } else {
                let expression = parser.parse(text, namespaces, layout.ignore_namespaces);
                answers.evaluate(expression.expect("it parsed before"), document, ids);
            }
        }
    }
}
