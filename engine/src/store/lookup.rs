//! From an id to the text of its subscription. A segment builds its table when it is first asked.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Segment, Version};
use crate::expression::Namespaces;
use crate::support::fork;
use crate::support::grouping::Groups;

const NONE: u32 = u32::MAX;
/// Up to so many numbers for each id in use, an array is smaller than a hash table.
const DENSE: usize = 3;

/// Where a subscription's text is kept in one version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct TextLocation {
    /// The number after the last segment stands for the write buffer.
    segment: u32,
    text: u32,
}

/// The number of each id's text.
pub(super) enum TextNumbers {
    /// From the least id on.
    Dense(Vec<u32>),
    Sparse(HashMap<u32, u32>),
}

impl TextNumbers {
    fn new(ids: &Groups<u32>, texts: usize, range: &RangeInclusive<u32>) -> Self {
        let pairs = (0..texts).flat_map(|text| ids.get(text).iter().map(move |&id| (id, text as u32)));
        let last = (range.end() - range.start()) as usize;
        if last / DENSE >= ids.len() {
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
    pub(crate) fn find(&self, ids: &[u32], places: &mut Vec<TextLocation>) {
        places.clear();
        places.resize(ids.len(), TextLocation { segment: NONE, text: NONE });
        let buffer = self.buffer.unfiltered.iter().chain(self.buffer.filtered.iter().map(|(_, added)| added));
        for (text, added) in (0..).zip(buffer) {
            if let Ok(found) = ids.binary_search(&added.id) {
                places[found] = TextLocation { segment: self.segments.len() as u32, text };
            }
        }
        // An id that was replaced is in an older segment too.
        for (number, segment) in self.segments.iter().enumerate().rev() {
            let range = &segment.sources.id_range;
            let first = ids.partition_point(|id| id < range.start());
            let own = ids[first..].iter().take_while(|id| *id <= range.end()).zip(&mut places[first..]);
            for (&id, place) in own.filter(|(_, place)| place.segment == NONE) {
                if let Some(text) = segment.text_number(id) {
                    *place = TextLocation { segment: number as u32, text };
                }
            }
        }
    }

    /// A subscription as it was added.
    pub(crate) fn source(&self, TextLocation { segment, text }: TextLocation) -> (&str, &Arc<Namespaces>) {
        if let Some(segment) = self.segments.get(segment as usize) {
            return segment.sources.texts.with_namespaces(text);
        }
        let (unfiltered, text) = (&self.buffer.unfiltered, text as usize);
        let added = unfiltered.get(text).unwrap_or_else(|| &self.buffer.filtered[text - unfiltered.len()].1);
        (&added.text, &added.namespaces)
    }
}
