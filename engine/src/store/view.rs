//! What one message meets of a version: the subscriptions of its scope, and those that have none.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrayvec::ArrayVec;

use super::details::Details;
use super::part::Part;
use super::sources::Source;
use super::version::{Scope, Version};
use crate::Subscription;

#[derive(Default)]
pub(crate) struct View {
    pub(super) scopes: ArrayVec<Arc<Scope>, 2>,
    /// Of the whole version.
    pub(crate) index_bytes: usize,
    /// Whether the version has any named scope.
    pub(super) has_scopes: bool,
}

impl Version {
    #[inline]
    pub(crate) fn view(&self, scope: Option<&str>) -> View {
        let scopes = self.common.iter().chain(scope.and_then(|name| self.scopes.get(name))).cloned().collect();
        View { scopes, index_bytes: self.index_bytes, has_scopes: !self.scopes.is_empty() }
    }
}

impl View {
    pub(crate) fn parts(&self) -> impl Iterator<Item = &Part> {
        self.scopes.iter().flat_map(|scope| &*scope.parts)
    }

    /// No message has more ids than this.
    pub(crate) fn most_ids(&self) -> usize {
        let buffered = self.scopes.iter().map(|scope| scope.buffer.entries.len());
        self.parts().map(|part| part.live).chain(buffered).sum()
    }

    /// `id` must be one that a match on this view has given.
    #[inline]
    pub(crate) fn get(&self, id: u32) -> (Source<'_>, Details<'_>) {
        self.scopes.iter().find_map(|scope| scope.get(id)).expect("the view has the ids that it gives")
    }

    pub(crate) fn subscription(&self, id: u32) -> Option<Subscription<'_>> {
        self.scopes.iter().find_map(|scope| scope.subscription(id))
    }

    pub(crate) fn count_matches(&self, ids: &[u32]) {
        let counts = ids.iter().filter_map(|&id| self.scopes.iter().find_map(|scope| scope.details(id))?.count);
        counts.for_each(|count| _ = count.fetch_add(1, Ordering::Relaxed));
    }
}
