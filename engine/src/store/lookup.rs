//! Finds the text of a subscription from its id, for results and for what an index leaves to the evaluator.
//!
//! A segment keeps its ids by text, as in `text 0: [7, 9], text 1: [10]`. The reverse is built when it is first needed:
//! here the array `[0, NONE, 0, 1]` for the ids 7 to 10, or a hash table if the ids are far apart.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Segment, Version};
use crate::expression::Namespaces;
use crate::support::fork;
use crate::support::grouping::Groups;
use crate::tuning::Threshold;

const NONE: u32 = u32::MAX;

/// Where a subscription's text is kept in one version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TextLocation {
    /// The number after the last segment stands for the write buffer.
    segment: u32,
    text: u32,
}

/// The number of each id's text.
pub(super) enum TextNumbers {
    /// The array starts at the least id.
    Dense(Vec<u32>),
    Sparse(HashMap<u32, u32>),
}

impl TextNumbers {
    fn new(ids: &Groups<u32>, texts: usize, range: &RangeInclusive<u32>) -> Self {
        let pairs = (0..texts).flat_map(|text| ids.get(text).iter().map(move |&id| (id, text as u32)));
        let last = (range.end() - range.start()) as usize;
        if last >= ids.len().saturating_mul(Threshold::WidestIdArray.get()) {
            let mut numbers = HashMap::with_capacity_and_hasher(ids.len(), Default::default());
            numbers.extend(pairs);
            return Self::Sparse(numbers);
        }
        let mut numbers = vec![NONE; last + 1];
        pairs.for_each(|(id, text)| numbers[(id - range.start()) as usize] = text);
        Self::Dense(numbers)
    }

    fn get(&self, id: u32, least: u32) -> Option<u32> {
        match self {
            Self::Dense(numbers) => Some(numbers[(id - least) as usize]).filter(|&text| text != NONE),
            Self::Sparse(numbers) => numbers.get(&id).copied(),
        }
    }
}

impl Segment {
    /// `id` must be within the segment's range.
    #[inline]
    pub(super) fn text_number(&self, id: u32) -> Option<u32> {
        let (sources, range) = (&self.sources, &self.sources.id_range);
        fork::once(&self.by_id, || TextNumbers::new(&sources.ids, sources.texts.len(), range)).get(id, *range.start())
    }
}

impl Version {
    /// Finds each of `ids`, which must be in use and ascending.
    pub(crate) fn find(&self, ids: &[u32], locations: &mut Vec<TextLocation>) {
        locations.clear();
        locations.resize(ids.len(), TextLocation { segment: NONE, text: NONE });
        for (text, (_, added)) in (0..).zip(&self.buffer.added) {
            if let Ok(found) = ids.binary_search(&added.id) {
                locations[found] = TextLocation { segment: self.segments.len() as u32, text };
            }
        }
        // The newest segment goes first, because an id that was replaced is in an older segment too.
        for (number, segment) in self.segments.iter().enumerate().rev() {
            let range = &segment.sources.id_range;
            let first = ids.partition_point(|id| id < range.start());
            let own = ids[first..].iter().take_while(|id| *id <= range.end()).zip(&mut locations[first..]);
            for (&id, location) in own.filter(|(_, location)| location.segment == NONE) {
                if let Some(text) = segment.text_number(id) {
                    *location = TextLocation { segment: number as u32, text };
                }
            }
        }
    }

    /// A subscription as it was added.
    pub(crate) fn source(&self, TextLocation { segment, text }: TextLocation) -> (&str, &Arc<Namespaces>) {
        if let Some(segment) = self.segments.get(segment as usize) {
            return segment.sources.texts.with_namespaces(text);
        }
        let (_, added) = &self.buffer.added[text as usize];
        (&added.text, &added.namespaces)
    }
}
