//! From an id to the text of its subscription. A run builds its table when it is first asked.

use std::ops::RangeInclusive;
use std::sync::Arc;

use foldhash::HashMap;

use super::{Run, Version};
use crate::expression::Namespaces;
use crate::support::fork;
use crate::support::grouping::Groups;

const NONE: u32 = u32::MAX;
/// Up to so many numbers for each id in use, an array is smaller than a hash table.
const DENSE: usize = 3;

/// Where a subscription's text is kept in one version.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Place {
    /// The number after the last run stands for the tail.
    run: u32,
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

impl Run {
    /// `id` must be within the run's range.
    #[inline]
    pub(super) fn text_number(&self, id: u32) -> Option<u32> {
        let (sources, range) = (&self.sources, &self.sources.id_range);
        fork::once(&self.by_id, || TextNumbers::new(&sources.ids, sources.texts.len(), range)).get(id, *range.start())
    }
}

impl Version {
    /// Finds each of `ids`, which must be in use and ascending.
    pub(crate) fn find(&self, ids: &[u32], places: &mut Vec<Place>) {
        places.clear();
        places.resize(ids.len(), Place { run: NONE, text: NONE });
        let tail = self.tail.open.iter().chain(self.tail.gated.iter().map(|(_, added)| added));
        for (text, added) in (0..).zip(tail) {
            if let Ok(found) = ids.binary_search(&added.id) {
                places[found] = Place { run: self.runs.len() as u32, text };
            }
        }
        // An id that was replaced is in an older run too.
        for (number, run) in self.runs.iter().enumerate().rev() {
            let range = &run.sources.id_range;
            let first = ids.partition_point(|id| id < range.start());
            let own = ids[first..].iter().take_while(|id| *id <= range.end()).zip(&mut places[first..]);
            for (&id, place) in own.filter(|(_, place)| place.run == NONE) {
                if let Some(text) = run.text_number(id) {
                    *place = Place { run: number as u32, text };
                }
            }
        }
    }

    /// A subscription as it was added.
    pub(crate) fn source(&self, Place { run, text }: Place) -> (&str, &Arc<Namespaces>) {
        if let Some(run) = self.runs.get(run as usize) {
            return run.sources.texts.with_namespaces(text);
        }
        let (open, text) = (&self.tail.open, text as usize);
        let added = open.get(text).unwrap_or_else(|| &self.tail.gated[text - open.len()].1);
        (&added.text, &added.namespaces)
    }
}
