//! The names that a subscriptions file gives to its lines.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Namespaces;

/// The labels of a subscriptions file, by id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels {
    text: String,
    /// Where the label of each id starts, up to the last that has one.
    starts: Vec<usize>,
    pub(super) namespaces: Namespaces,
}

impl Labels {
    /// The label of a subscription, if it has one.
    #[inline]
    pub fn get(&self, id: u32) -> Option<&str> {
        let start = *self.starts.get(id as usize)?;
        let end = self.starts.get(id as usize + 1).copied().unwrap_or(self.text.len());
        (start < end).then(|| &self.text[start..end])
    }

    /// The ids that have a label, ascending, each with it.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &str)> {
        (0..self.starts.len()).filter_map(|id| Some((id as u32, self.get(id as u32)?)))
    }

    /// The prefixes in force at the end of the file, for a path that is given beside it.
    pub fn namespaces(&self) -> &Namespaces {
        &self.namespaces
    }

    /// Whether no subscription has a label.
    pub fn is_empty(&self) -> bool {
        self.starts.is_empty()
    }
}

/// Collects labels, and keeps them unique.
#[derive(Default)]
pub(super) struct UniqueLabels {
    pub(super) labels: Labels,
    ids: HashTable<u32>,
    hasher: RandomState,
}

impl UniqueLabels {
    /// Labels an id above all earlier ones, or gives the id that has the label already.
    pub(super) fn push(&mut self, id: u32, label: &str) -> Result<(), u32> {
        let Self { labels, ids, hasher } = self;
        let hash = |&id: &u32| hasher.hash_one(labels.get(id));
        match ids.entry(hasher.hash_one(Some(label)), |&id| labels.get(id) == Some(label), hash) {
            Entry::Occupied(earlier) => return Err(*earlier.get()),
            Entry::Vacant(slot) => _ = slot.insert(id),
        }
        labels.starts.resize(id as usize + 1, labels.text.len());
        labels.text.push_str(label);
        Ok(())
    }
}
