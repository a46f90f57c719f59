//! The *part* of a segment that a version still has, with a *live bit* for each slot.
//!
//! Each version has bits of its own, so that a match sees a set of changes whole. The ids that an index gives are tested
//! one by one. Lanes may give hundreds of thousands, so their ids have a second bit each, in the order of the lanes,
//! which masks them as they are copied.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use smallvec::SmallVec;

use super::details::{Details, NONE};
use super::segment::Segment;
use super::slots::Slots;
use super::sources::{Source, Sources};
use crate::document::Document;
use crate::index::Live;
use crate::index::answers::Answers;
use crate::plan::reach::Patterns;
use crate::support::paged_bits::PagedBits;

#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) segment: Arc<Segment>,
    bits: PagedBits,
    /// One for each shard, or none if the segment has no `lane_places`.
    lane_bits: SmallVec<[PagedBits; 1]>,
    /// How many of the segment's subscriptions it has, and how many it has lost.
    pub(super) live: usize,
    pub(super) dead: usize,
    /// All versions of one store share them.
    pub(super) known_patterns: Arc<Mutex<Option<KnownPatterns>>>,
}

/// What a segment's subscriptions can read.
pub(super) struct KnownPatterns {
    pub(super) patterns: Arc<Patterns>,
    /// How many of the subscriptions they leave out.
    pub(super) dead: usize,
    pub(super) kept_until: Instant,
}

impl Part {
    /// All of a segment.
    pub(super) fn new(segment: Segment) -> Self {
        let lanes = segment.indexes.iter().filter(|_| !segment.lane_places.is_empty());
        let lane_bits = lanes.map(|index| index.lanes.all_ids().len()).map(|len| PagedBits::new(len, 0..len)).collect();
        let (bits, live) = (segment.sources.all_bits(), segment.sources.ids.len());
        Self { segment: Arc::new(segment), bits, lane_bits, live, dead: 0, known_patterns: Arc::default() }
    }

    /// The same for another store, which will lose other subscriptions.
    pub(super) fn for_copy(&self) -> Self {
        Self { known_patterns: Arc::default(), ..self.clone() }
    }

    /// The slot of an id that it has.
    #[inline(always)]
    pub(super) fn slot(&self, id: u32) -> Option<usize> {
        self.segment.sources.slots.get(id).filter(|&slot| self.bits.has(slot))
    }

    /// Fills `numbers` with what a column has for each of `ids`, or with `NONE` for one that this part lacks.
    pub(super) fn look_up(&self, column: &[u32], ids: &[u32], numbers: &mut Vec<u32>) {
        numbers.clear();
        match self.segment.sources.slots {
            Slots::Dense { least, .. } if self.dead == 0 => {
                numbers.extend(ids.iter().map(|id| *column.get(id.wrapping_sub(least) as usize).unwrap_or(&NONE)));
            }
            _ => numbers.extend(ids.iter().map(|&id| self.slot(id).map_or(NONE, |slot| column[slot]))),
        }
    }

    /// It must have the subscription in that slot.
    pub(super) fn remove(&mut self, slot: usize) {
        self.bits.clear(slot);
        (self.live, self.dead) = (self.live - 1, self.dead + 1);
        if let Some(place) = self.segment.lane_places.get(slot).filter(|&&place| place != NONE) {
            let (place, shards) = (*place as usize, self.lane_bits.len());
            self.lane_bits[place % shards].clear(place / shards);
        }
    }

    #[inline]
    pub(crate) fn details(&self, id: u32) -> Option<Details<'_>> {
        self.slot(id).map(|slot| self.segment.sources.columns.get(slot))
    }

    /// The ids that it has, and a `later` version of it lacks.
    pub(super) fn lost_in<'a>(&'a self, later: Option<&'a Self>) -> impl Iterator<Item = u32> {
        self.bits.lost_in(later.map(|later| &later.bits)).map(|slot| self.segment.sources.slots.id(slot))
    }

    pub(super) fn is_among(&self, parts: &[Self]) -> bool {
        parts.iter().any(|part| part.segment.serial == self.segment.serial)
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

    /// What its indexes need to know of it, which is nothing until it has lost a subscription.
    #[inline(always)]
    pub(crate) fn as_live(&self) -> Option<&dyn Live> {
        (self.dead > 0).then_some(self)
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
        let mut by_text: Vec<_> = left.iter().filter_map(|&id| Some(sources.text_number(self.slot(id)?))).collect();
        by_text.sort_unstable();
        by_text.dedup();
        let mut parser = layout.parser();
        for number in by_text {
            left.clear();
            left.extend(sources.ids.get(number as usize).iter().filter(|&&id| self.has(id)));
            if answers.evaluator.bounds.is_late() {
                answers.undecided.extend_from_slice(&left);
            } else {
                let (text, namespaces) = sources.texts.source(number);
                let expression = parser.parse(text, namespaces, layout.ignore_namespaces);
                answers.evaluate(expression.expect("it parsed before"), document, &left);
            }
        }
    }
}

impl Live for Part {
    fn has(&self, id: u32) -> bool {
        self.slot(id).is_some()
    }

    fn strike(&self, ids: &mut Vec<u32>, from: usize) {
        let kept = match &self.segment.sources.slots {
            Slots::Dense { least, .. } => compact(&mut ids[from..], |id| self.bits.has((id - least) as usize)),
            sparse => compact(&mut ids[from..], |id| self.bits.has(sparse.of(id))),
        };
        ids.truncate(from + kept);
    }

    fn lane_bits(&self, shard: usize) -> Option<&PagedBits> {
        self.lane_bits.get(shard)
    }
}

/// Moves the ids that `stays` accepts to the front, without a branch, and returns how many there are.
#[inline(always)]
fn compact(ids: &mut [u32], stays: impl Fn(u32) -> bool) -> usize {
    const BLOCK: usize = 8;
    let mut kept = 0;
    let whole = ids.len() - ids.len() % BLOCK;
    // All loads of a block come before its stores, whose places depend on them.
    for start in (0..whole).step_by(BLOCK) {
        let (mut block, mut steps) = ([0; BLOCK], [0; BLOCK]);
        block.copy_from_slice(&ids[start..][..BLOCK]);
        for at in 0..BLOCK {
            steps[at] = usize::from(stays(block[at]));
        }
        let (room, mut count) = (&mut ids[kept..][..BLOCK], 0);
        for at in 0..BLOCK {
            room[count % BLOCK] = block[at];
            count += steps[at];
        }
        kept += count;
    }
    for at in whole..ids.len() {
        ids[kept] = ids[at];
        kept += usize::from(stays(ids[kept]));
    }
    kept
}
