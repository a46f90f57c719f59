//! Holds the subscriptions, and publishes each change as a new version that matchers read without a lock.
//!
//! The store is a log-structured merge tree. A version is a few *segments*, each a read-only index of the changes of
//! some stretch of time, and a short *write buffer* of newer changes that the evaluator answers. A removal is only a
//! note, which applies to the older segments. Here subscription 2 was replaced, and then 1 was removed:
//!
//! ```text
//!               segment 0       segment 1     write buffer
//! added         1: /a  2: /b    2: /c         3: /d
//! removed                       2             1
//! in effect                     2: /c         3: /d
//! ```
//!
//! A background thread turns the write buffer into a segment, and merges segments. While nobody is matching, changes
//! only pile up, and the next match indexes them in one go.

mod buffer;
mod ids;
mod lookup;
mod merger;
mod pending;
mod prefilter;
mod reach;
mod removals;
mod segment;
mod shard;
mod sources;
mod staging;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use arc_swap::ArcSwap;

use crate::Options;
use crate::expression::{Limits, Namespaces, Parser, SubscriptionError};
use crate::index::Life;
use crate::plan::reach::Patterns;
use crate::support::fork::{self, Locked};
use crate::support::pool;

use buffer::WriteBuffer;
pub(crate) use lookup::TextLocation;
use pending::Pending;
pub(crate) use segment::Segment;
pub(crate) use shard::Shard;
pub(crate) use staging::Staging;
use writer::Writer;

/// The subscriptions at one moment.
#[derive(Default)]
pub(crate) struct Version {
    /// The oldest comes first. A segment's removals apply to those before it.
    pub(crate) segments: Arc<[Arc<Segment>]>,
    buffer: WriteBuffer,
    /// This is false while changes pile up unpublished. A matcher must then have them indexed first.
    is_whole: bool,
    /// What the write buffer's subscriptions can read. It is seldom needed, so it is worked out on demand.
    buffer_patterns: OnceLock<Arc<Patterns>>,
}

impl Version {
    /// Whether a later segment or the write buffer removes `id` from the segment with this number.
    pub(crate) fn removes_after(&self, segment: usize, id: u32) -> bool {
        self.segments[segment + 1..].iter().any(|later| later.sources.removed.contains(id))
            || self.buffer.removed.contains(&id)
    }

    /// No message has more ids than this.
    pub(crate) fn most_ids(&self) -> usize {
        self.segments.iter().map(|segment| segment.sources.weight()).sum::<usize>() + self.buffer.added.len()
    }

    /// Reports each expression of the segments, with its prefixes and the ids that still have it.
    pub(crate) fn list<'a>(&'a self, mut report: impl FnMut(&'a str, &'a Arc<Namespaces>, &[u32])) {
        sources::list(self.segments.iter().map(|segment| &segment.sources), |text, namespaces, ids| {
            report(text, namespaces, ids);
            true
        });
    }
}

/// Subscriptions that share an expression.
pub(crate) struct Listed<'a> {
    pub(crate) text: &'a str,
    pub(crate) namespaces: &'a Arc<Namespaces>,
    pub(crate) ids: &'a [u32],
}

/// How segments are built.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(crate) ignore_namespaces: bool,
    pub(crate) limits: Limits,
    pub(crate) costs: crate::Costs,
    pub(crate) shards: usize,
    /// A segment with fewer expressions is not split into shards.
    pub(crate) fewest_to_split: usize,
}

impl Layout {
    pub(crate) fn new(options: &Options, shards: usize) -> Self {
        Self {
            ignore_namespaces: options.ignore_namespaces,
            limits: Limits::of(options),
            costs: options.costs.clone(),
            shards,
            fewest_to_split: 512,
        }
    }

    fn parser(&self) -> Parser {
        Parser::new(self.limits).with_costs(&self.costs)
    }
}

/// A load builds up to this many segments side by side. Each slows matching until they are merged.
const MOST_LOADED_SEGMENTS: usize = 8;
const FEWEST_PER_LOADED_SEGMENT: usize = 50_000;

type Garbage = Box<dyn Send>;

/// What the writers, the matchers and the background thread share.
struct Shared {
    writer: Mutex<Writer>,
    version: ArcSwap<Version>,
    /// Counts the versions. Matchers read it for each message, so writers' state must not share its cache line.
    epoch: Padded<AtomicU64>,
    /// A matcher has asked for a version since the write buffer was last indexed.
    is_watched: AtomicBool,
    is_closing: AtomicBool,
    /// Matchers leave stale caches here for the background thread to free. It is `None` while there is no such thread.
    /// The lock is only ever tried, so that no match waits for it.
    garbage: Mutex<Option<Vec<Garbage>>>,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl Shared {
    fn lock(&self) -> Locked<'_, Writer> {
        fork::lock(&self.writer)
    }

    fn publish(&self, version: Version) {
        self.version.store(Arc::new(version));
        self.epoch.0.fetch_add(1, Ordering::Release);
    }
}

pub(crate) struct Store(Arc<Shared>);

impl Store {
    pub(crate) fn new(layout: Layout) -> Self {
        Self(Arc::new(Shared {
            writer: Mutex::new(Writer::new(layout)),
            version: ArcSwap::default(),
            epoch: Padded::default(),
            is_watched: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            garbage: Mutex::default(),
        }))
    }

    /// Changes whenever the version does.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.0.epoch.0.load(Ordering::Acquire)
    }

    /// Returns a version with every change whose call has returned, and an epoch that is no newer than the version.
    pub(crate) fn version(&self) -> (u64, Arc<Version>) {
        let (epoch, version) = (self.epoch(), self.0.version.load_full());
        let version = if version.is_whole { version } else { self.index_all() };
        self.0.is_watched.store(true, Ordering::Relaxed);
        (epoch, version)
    }

    /// The newest version, with nothing left in its write buffer.
    pub(crate) fn index_all(&self) -> Arc<Version> {
        self.snapshot().0
    }

    /// As `index_all`, with the prefixes that were bound at the same moment.
    pub(crate) fn snapshot(&self) -> (Arc<Version>, Arc<Namespaces>) {
        let mut writer = self.0.lock();
        writer.seal(&self.0);
        (self.0.version.load_full(), Arc::clone(&writer.namespaces))
    }

    /// Frees `garbage`, off this thread if that can be, since giving back a large index takes milliseconds.
    pub(crate) fn discard(&self, garbage: Garbage) {
        if let Ok(Some(waiting)) = self.0.garbage.try_lock().as_deref_mut() {
            waiting.push(garbage);
        }
    }

    /// Fills a new store, on all cores.
    pub(crate) fn fill(&self, namespaces: &Arc<Namespaces>, listed: &[Listed]) -> Result<(), SubscriptionError> {
        let mut live = ids::IdSet::default();
        if let Some(&repeated) = listed.iter().flat_map(|listed| listed.ids).find(|&&id| !live.insert(id)) {
            return Err(SubscriptionError::id_in_use(repeated));
        }
        let layout = self.0.lock().layout.clone();
        let parts = (listed.len() / FEWEST_PER_LOADED_SEGMENT).clamp(1, pool::cores().min(MOST_LOADED_SEGMENTS));
        let segments = pool::in_parallel(parts, &|part| {
            let mut pending = Pending::new(layout.clone());
            let own = &listed[listed.len() * part / parts..listed.len() * (part + 1) / parts];
            own.iter().try_for_each(|listed| pending.add_all(listed.text, listed.namespaces, listed.ids))?;
            Ok(Arc::new(pending.take_segment(Life::Long)))
        });
        let segments = segments.into_iter().collect::<Result<_, _>>()?;
        let mut writer = self.0.lock();
        (writer.live, writer.namespaces, writer.segments) = (live, Arc::clone(namespaces), segments);
        writer.seal(&self.0);
        Ok(())
    }

    pub(crate) fn add(
        &self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: Option<&Namespaces>,
    ) -> Result<crate::SubscriptionKind, SubscriptionError> {
        self.change(|writer| writer.add(subscriptions, namespaces))
    }

    pub(crate) fn replace(
        &self,
        id: u32,
        xpath: &str,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, SubscriptionError> {
        self.change(|writer| writer.replace(id, xpath, namespaces))
    }

    pub(crate) fn remove(&self, id: u32) -> bool {
        self.change(|writer| writer.remove(id))
    }

    fn change<T>(&self, change: impl FnOnce(&mut Writer) -> T) -> T {
        let mut writer = self.0.lock();
        let result = change(&mut writer);
        writer.commit(&self.0);
        result
    }

    pub(crate) fn bind_prefix(&self, prefix: &str, uri: &str) -> Result<(), SubscriptionError> {
        Arc::make_mut(&mut self.0.lock().namespaces).bind(prefix, uri)
    }

    pub(crate) fn namespaces(&self) -> Namespaces {
        Namespaces::clone(&self.0.lock().namespaces)
    }

    pub(crate) fn contains(&self, id: u32) -> bool {
        self.0.lock().live.contains(id)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    /// The bytes that the store holds besides its segments.
    pub(crate) fn memory(&self) -> usize {
        self.0.lock().live.memory()
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.0.is_closing.store(true, Ordering::Relaxed);
        let merger = std::mem::take(&mut self.0.lock().merger);
        merger.join();
    }
}
