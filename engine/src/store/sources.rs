//! Subscriptions as their text, from which any index can be built again.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::ids::IdSet;
use crate::expression::Namespaces;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;

/// Distinct expressions, each with the prefixes that it was added under.
#[derive(Default)]
pub(super) struct Texts {
    text: String,
    ends: Vec<usize>,
    bindings: Vec<u32>,
    pub(super) namespaces: Vec<Arc<Namespaces>>,
}

impl Texts {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Appends a text, and returns its number.
    pub(super) fn push(&mut self, text: &str, bindings: u32) -> u32 {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.bindings.push(bindings);
        self.len() as u32 - 1
    }

    pub(super) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
        self.bindings.shrink_to_fit();
    }

    pub(super) fn get(&self, number: u32) -> (&str, u32) {
        let number = number as usize;
        (
            &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]],
            self.bindings[number],
        )
    }

    pub(super) fn with_namespaces(&self, number: u32) -> (&str, &Arc<Namespaces>) {
        let (text, bindings) = self.get(number);
        (text, &self.namespaces[bindings as usize])
    }
}

/// The net effect of some changes.
pub(crate) struct Sources {
    pub(super) texts: Texts,
    /// The ids that were added, grouped by the number of their text.
    pub(super) ids: Groups<u32>,
    /// The range from the least of `ids` to the greatest.
    pub(crate) id_range: RangeInclusive<u32>,
    /// The ids that were removed from older segments. One that is among `ids` too was replaced.
    pub(crate) removed: IdSet,
}

impl Sources {
    /// The number of changes, which is a measure of the work of merging them.
    pub(crate) fn weight(&self) -> usize {
        self.ids.len() + self.removed.len()
    }

    pub(crate) fn memory(&self) -> usize {
        let texts = self.texts.text.capacity() + bytes(&self.texts.ends) + bytes(&self.texts.bindings);
        texts + self.ids.memory() + self.removed.memory()
    }
}

/// Reports the subscriptions that are left after all of `sources`, given oldest first, until `report`
/// returns false. Returns the ids that they remove from still older segments.
pub(super) fn list<'a>(
    sources: impl DoubleEndedIterator<Item = &'a Sources>,
    mut report: impl FnMut(&'a str, &'a Arc<Namespaces>, &[u32]) -> bool,
) -> IdSet {
    let (mut removed, mut live) = (IdSet::default(), Vec::new());
    for Sources { texts, ids, removed: own, .. } in sources.rev() {
        for number in 0..texts.len() as u32 {
            live.clear();
            live.extend(ids.get(number as usize).iter().filter(|&&id| !removed.remove(id)));
            let (text, namespaces) = texts.with_namespaces(number);
            if !live.is_empty() && !report(text, namespaces, &live) {
                return removed;
            }
        }
        own.iter().for_each(|id| _ = removed.insert(id));
    }
    removed
}
