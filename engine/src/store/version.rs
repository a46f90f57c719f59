//! The subscriptions at one moment. A version shares with the one before it all that a change has left alone.

use std::sync::{Arc, OnceLock};

use foldhash::fast::RandomState;
use rpds::HashTrieMapSync;

use super::buffer::WriteBuffer;
use super::details::Details;
use super::part::Part;
use super::sources::Source;
use crate::Subscription;
use crate::plan::reach::Patterns;

#[derive(Clone, Default)]
pub(crate) struct Version {
    /// The subscriptions that have no scope, if there are any.
    pub(super) common: Option<Arc<Scope>>,
    pub(super) scopes: HashTrieMapSync<Arc<str>, Arc<Scope>, RandomState>,
    /// Of all segments.
    pub(crate) index_bytes: usize,
    /// Counts the times that segments were dropped. Whoever leaves a version with a lower count may be the last to
    /// hold a large index.
    pub(crate) generation: u64,
}

/// The subscriptions of one scope, or those that have none.
pub(crate) struct Scope {
    pub(crate) name: Option<Arc<str>>,
    /// A small number that no other scope of the version has. It is 0 for the subscriptions without a scope.
    pub(super) number: u32,
    /// The largest comes first.
    pub(crate) parts: Arc<[Part]>,
    pub(super) buffer: WriteBuffer,
    /// What the write buffer's subscriptions can read. It is seldom needed, so it is worked out on demand.
    pub(super) buffer_patterns: OnceLock<Arc<Patterns>>,
}

impl Version {
    pub(crate) fn all_scopes(&self) -> impl Iterator<Item = &Arc<Scope>> {
        self.common.iter().chain(self.scopes.values())
    }

    pub(crate) fn all_parts(&self) -> impl Iterator<Item = &Part> {
        self.all_scopes().flat_map(|scope| &*scope.parts)
    }
}

impl Scope {
    /// Each subscription, in no set order.
    pub(crate) fn list(&self) -> impl Iterator<Item = (u32, Source<'_>, Details<'_>)> {
        let by_text = self.parts.iter().flat_map(Part::list);
        let indexed = by_text.flat_map(|(source, left)| left.map(move |(id, details)| (id, source, details)));
        let buffered = self.buffer.entries.iter().map(|entry| (entry.id, &entry.added));
        indexed.chain(buffered.map(|(id, added)| (id, (&*added.text, &added.namespaces), added.details())))
    }

    #[inline]
    pub(crate) fn get(&self, id: u32) -> Option<(Source<'_>, Details<'_>)> {
        match self.parts.iter().find_map(|part| Some((&part.segment.sources, part.slot(id)?))) {
            Some((sources, slot)) => Some((sources.texts.source(sources.text_number(slot)), sources.columns.get(slot))),
            None => self.buffer.get(id).map(|added| ((&*added.text, &added.namespaces), added.details())),
        }
    }

    /// As [`Self::get`], without the cost of finding the text.
    #[inline]
    pub(super) fn details(&self, id: u32) -> Option<Details<'_>> {
        self.parts.iter().find_map(|part| part.details(id)).or_else(|| self.buffer.get(id).map(|added| added.details()))
    }

    pub(crate) fn subscription(&self, id: u32) -> Option<Subscription<'_>> {
        let ((xpath, namespaces), Details { name, owner, .. }) = self.get(id)?;
        Some(Subscription { xpath, namespaces: Some(namespaces), name, owner, scope: self.name.as_deref() })
    }
}
