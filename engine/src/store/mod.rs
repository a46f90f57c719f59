//! Holds the subscriptions, and publishes each change as a new version that matchers read without a lock.
//!
//! Each scope is a log-structured merge tree, and so are the subscriptions without one. It has a few *segments*, each
//! a read-only index, and a short *write buffer* of newer subscriptions that the evaluator answers. A removal only
//! clears a *live bit*. Here subscription 2 was replaced, and then 1 was removed:
//!
//! ```text
//!               segment 0             segment 1     write buffer
//! holds         1: /a  2: /b  4: /e   2: /c         3: /d
//! live bits     0      0      1       1
//! ```
//!
//! | Changing | |
//! |---|---|
//! | `transaction` | Checks a set of changes against the `directory`, and logs them as `pending`, or takes them back |
//! | `writer` | Carries the log over to each scope's `draft`, and publishes a `version` |
//! | `merger` | In the background, indexes write buffers and merges segments, as the `policy` says |
//!
//! | Matching | |
//! |---|---|
//! | `view` | The part of a version that one message meets |
//! | `shard` | Runs the view's indexes with a matcher's `caches`, each for the `part` of its segment that is left |
//! | `recipients` | Turns the ids into owners or names |

mod buffer;
mod caches;
mod census;
mod details;
mod directory;
mod draft;
mod ids;
mod load;
mod merger;
mod part;
mod pending;
mod picker;
mod policy;
mod prefilter;
mod reach;
mod recipients;
mod segment;
mod shard;
mod slots;
mod sources;
#[cfg(test)]
mod tests;
mod transaction;
mod version;
mod view;
mod writer;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};

use crate::Applied;
use crate::expression::{Namespaces, SubscriptionError};
use crate::support::background::Background;
use crate::support::fork;

use census::Sizes;
pub(crate) use ids::IdSet;
pub(crate) use load::{Listed, ListedScope};
pub(crate) use part::Part;
pub(crate) use picker::Claim;
pub(crate) use recipients::Recipients;
pub(crate) use segment::Layout;
pub(crate) use shard::Shard;
pub(crate) use sources::Source;
pub(crate) use transaction::{Change, Line, OnRefusal};
pub(crate) use version::Version;
pub(crate) use view::View;
use writer::Shared;

pub(crate) struct Store {
    shared: Arc<Shared>,
    picker: Mutex<picker::Picker>,
    _background: Arc<Background>,
}

impl Store {
    pub(crate) fn new(layout: Layout) -> Self {
        let background = Background::shared();
        let shared = Arc::new(Shared::new(layout, background.queues.clone()));
        Self { shared, picker: Mutex::default(), _background: background }
    }

    /// Changes whenever the version does.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.shared.epoch()
    }

    /// Returns a version with every change whose call has returned, and an epoch that is no newer than the version.
    /// Only the first call waits for changes to be indexed.
    pub(crate) fn version(&self) -> (u64, Arc<Version>) {
        if !self.shared.is_serving.load(Ordering::Acquire) {
            self.shared.lock().start_serving(&self.shared);
        }
        (self.epoch(), self.published())
    }

    /// The newest version that matchers may have. Before the first match, it may lack changes.
    pub(crate) fn published(&self) -> Arc<Version> {
        self.shared.version.load_full()
    }

    /// As [`Self::version`], but later changes may still pile up until the first match.
    pub(crate) fn whole(&self) -> Arc<Version> {
        if self.shared.is_serving.load(Ordering::Acquire) { self.published() } else { self.index_all() }
    }

    /// Indexes all changes, and has later ones indexed as they come.
    pub(crate) fn prepare(&self) {
        self.version();
        self.index_all();
    }

    /// The newest version, with nothing left in its write buffers.
    pub(crate) fn index_all(&self) -> Arc<Version> {
        self.snapshot().0
    }

    /// As `index_all`, with the prefixes that were bound at the same moment.
    pub(crate) fn snapshot(&self) -> (Arc<Version>, Arc<Namespaces>) {
        let mut writer = self.shared.lock();
        writer.seal_all(&self.shared);
        (self.published(), Arc::clone(&writer.namespaces))
    }

    /// Frees `garbage` off this thread, since giving back a large index takes milliseconds.
    pub(crate) fn discard(&self, garbage: impl Send + 'static) {
        self.shared.discard(garbage);
    }

    pub(crate) fn apply<'a>(
        &self,
        changes: impl IntoIterator<Item = (Change<'a>, Option<Line>)>,
        on_refusal: OnRefusal,
    ) -> Applied {
        transaction::run(&mut self.shared.lock(), &self.shared, changes, on_refusal)
    }

    /// Fills a new store, on at most so many threads.
    pub(crate) fn fill(
        &self,
        namespaces: &Arc<Namespaces>,
        scopes: &[ListedScope],
        threads: usize,
    ) -> Result<(), SubscriptionError> {
        load::fill(&self.shared, namespaces, scopes, threads)
    }

    /// Fills a new store with the same layout as `other`, which must not count matches.
    pub(crate) fn copy_from(&self, other: &Self) {
        load::copy(&other.shared, &self.shared);
        self.set_next_id(other.next_id());
    }

    pub(crate) fn bind_prefix(&self, prefix: &str, uri: &str) -> Result<(), SubscriptionError> {
        Arc::make_mut(&mut self.shared.lock().namespaces).bind(prefix, uri)
    }

    pub(crate) fn namespaces(&self) -> Namespaces {
        Namespaces::clone(&self.shared.lock().namespaces)
    }

    pub(crate) fn contains(&self, id: u32) -> bool {
        fork::lock(&self.shared.census).ids.contains(id)
    }

    pub(crate) fn sizes(&self) -> Sizes {
        fork::lock(&self.shared.census).sizes
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.shared.is_closing.store(true, Ordering::Relaxed);
    }
}
