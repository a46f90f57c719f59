//! The write buffer holds a scope's newest subscriptions, which no segment has yet. The evaluator answers them.

use std::sync::Arc;

use rpds::ListSync;

use super::details::{Details, MatchCount};
use super::prefilter::{NeededValue, Prefilter};
use crate::expression::{Expression, Namespaces};
use crate::tuning::Threshold;

pub(super) struct Added {
    pub(super) expression: Expression,
    pub(super) text: Box<str>,
    pub(super) namespaces: Arc<Namespaces>,
    pub(super) name: Option<Box<str>>,
    pub(super) owner: Option<u64>,
    pub(super) count: Option<MatchCount>,
}

impl Added {
    pub(super) fn details(&self) -> Details<'_> {
        Details { name: self.name.as_deref(), owner: self.owner, count: self.count.as_ref() }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    pub(super) id: u32,
    /// Its key in the prefilter, if it needs a value.
    pub(super) key: Option<u64>,
    /// The bits of the names that it needs.
    pub(super) name_bits: u64,
    pub(super) added: Arc<Added>,
}

/// Each change publishes a clone, which shares the list.
#[derive(Clone, Default)]
pub(super) struct WriteBuffer {
    /// The newest comes first.
    pub(super) entries: ListSync<Entry>,
    /// How many need no value, and so must be looked at for every message.
    pub(super) unfiltered: usize,
    pub(super) prefilter: Option<Prefilter>,
}

impl WriteBuffer {
    pub(super) fn add(&mut self, id: u32, added: Added, needed: Option<NeededValue>, name_bits: u64) {
        match needed {
            Some(needed) => {
                self.prefilter.get_or_insert_with(|| Prefilter::with_room(Threshold::MostBuffered.get())).add(needed);
            }
            None => self.unfiltered += 1,
        }
        self.entries.push_front_mut(Entry {
            id,
            key: needed.map(|needed| needed.key),
            name_bits,
            added: Arc::new(added),
        });
    }

    pub(super) fn get(&self, id: u32) -> Option<&Added> {
        self.entries.iter().find(|entry| entry.id == id).map(|entry| &*entry.added)
    }

    pub(super) fn remove(&mut self, id: u32) {
        let Some(place) = self.entries.iter().position(|entry| entry.id == id) else { return };
        let mut newer: Vec<_> = self.entries.iter().take(place + 1).cloned().collect();
        newer.iter().for_each(|_| _ = self.entries.drop_first_mut());
        self.unfiltered -= usize::from(newer.pop().is_some_and(|removed| removed.key.is_none()));
        newer.into_iter().rev().for_each(|entry| self.entries.push_front_mut(entry));
    }
}
