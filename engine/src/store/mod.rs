//! Holds the subscriptions, and publishes each change as a new version that matchers read without a lock.
//!
//! A version is a few *runs*, each an index of the changes of some stretch of time, and a short *tail* of
//! newer changes that the evaluator answers. A background thread indexes the tail and merges the runs.
//! While nobody is matching, changes only pile up, and the next match indexes them in one go.

mod merger;
mod sources;
mod writer;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arc_swap::ArcSwap;

use crate::fork::{self, Locked};
use crate::xpath::{Expression, Namespaces, SubscriptionError};
pub(crate) use sources::Run;
use writer::Writer;

/// The subscriptions at one moment.
#[derive(Default)]
pub(crate) struct Version {
    /// The oldest first. A run's removals apply to those before it.
    pub(crate) runs: Arc<[Arc<Run>]>,
    pub(crate) tail: Tail,
    /// If not, changes have piled up that it lacks.
    is_whole: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Tail {
    pub(crate) added: Vec<(u32, Arc<Expression>)>,
    /// Taken out of the runs.
    pub(crate) removed: Vec<u32>,
}

/// What the writers, the matchers and the background thread share.
struct Shared {
    writer: Mutex<Writer>,
    version: ArcSwap<Version>,
    /// Counts the versions. Matchers read it for each message, so writers' state must not share its cache line.
    epoch: Padded<AtomicU64>,
    /// A matcher has asked for a version since the tail was last indexed.
    is_watched: AtomicBool,
    is_closing: AtomicBool,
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
    pub(crate) fn new(ignore_namespaces: bool) -> Self {
        Self(Arc::new(Shared {
            writer: Mutex::new(Writer::new(ignore_namespaces)),
            version: ArcSwap::default(),
            epoch: Padded::default(),
            is_watched: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
        }))
    }

    /// Changes whenever the version does.
    #[inline]
    pub(crate) fn epoch(&self) -> u64 {
        self.0.epoch.0.load(Ordering::Acquire)
    }

    /// A version with every change that has returned, and an epoch that is no newer.
    pub(crate) fn version(&self) -> (u64, Arc<Version>) {
        let (epoch, version) = (self.epoch(), self.0.version.load_full());
        let version = if version.is_whole { version } else { self.index_all() };
        self.0.is_watched.store(true, Ordering::Relaxed);
        (epoch, version)
    }

    /// The newest version, with nothing left in its tail.
    pub(crate) fn index_all(&self) -> Arc<Version> {
        let mut writer = self.0.lock();
        writer.seal(&self.0);
        self.0.version.load_full()
    }

    pub(crate) fn add(
        &self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: Option<&Namespaces>,
    ) -> Result<(), SubscriptionError> {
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
        self.0.lock().live.contains(&id)
    }

    pub(crate) fn len(&self) -> usize {
        self.0.lock().live.len()
    }

    /// What it holds beside the runs.
    pub(crate) fn memory(&self) -> usize {
        sources::set_memory(&self.0.lock().live)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.0.is_closing.store(true, Ordering::Relaxed);
        let merger = std::mem::take(&mut self.0.lock().merger);
        merger.join();
    }
}
