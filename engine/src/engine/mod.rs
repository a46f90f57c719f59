//! The engine, which holds the subscriptions that all threads share, and the ways to match against it.

mod batch;
mod changes;
mod core;
mod counters;
pub(crate) mod hint;
mod matcher;
mod message;
pub(crate) mod properties;
mod retry;
mod saved;
mod state;
mod subscription;

use std::fmt;
use std::sync::{Arc, Mutex};

use fearless_simd::Level;

pub use batch::Batch;
pub use changes::{Applied, Changes, ChangesError};
pub(crate) use core::Core;
pub use counters::Counters;
pub use hint::NamespaceHint;
pub use matcher::Matcher;
pub use message::Message;
pub use saved::{LoadError, LoadOptions};
pub use subscription::{Subscription, Subscriptions};

use crate::store::{Change, Claim, IdSet, Layout, OnRefusal, Store};
use crate::support::pool::{self, LazyPool};
use crate::support::simd;
use crate::{Namespaces, Options, OptionsError, SubscriptionError, SubscriptionErrorKind, SubscriptionKind};
use batch::Workers;

/// A set of subscriptions. Any thread may change it while others match.
///
/// A clone is another handle to the same set.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.bind_prefix("s", "urn:shop")?;
/// engine.add(1, "/s:order[s:total > 100]")?;
///
/// let (mut matcher, order) = (engine.matcher(), b"<order xmlns='urn:shop'><total>120</total></order>");
/// assert_eq!(matcher.matches(order)?.ids(), [1]);
/// engine.replace(1, "/s:order[s:total > 500]")?;
/// assert!(matcher.matches(order)?.ids().is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Engine {
    core: Arc<Core>,
    workers: Arc<Workers>,
}

/// The size of an engine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The subscriptions that it holds.
    pub subscriptions: usize,
    /// The distinct expressions in its index. Those of removed subscriptions count until the index is rebuilt.
    pub expressions: usize,
    /// Of those, the ones that the index can only narrow down, and the evaluator must answer.
    pub evaluated: usize,
    /// The bytes of the index and the subscriptions' text, without the matchers' caches.
    pub memory_bytes: usize,
}

impl Engine {
    /// An empty engine with the default options. It passes over an `XSIEVE_SIMD` that this CPU cannot follow.
    pub fn new() -> Self {
        Self::with_level(Options::default(), simd::level_or_best())
    }

    /// An empty engine.
    ///
    /// # Errors
    /// If a limit is zero or too high, or `XSIEVE_SIMD` names an instruction set that this CPU lacks.
    pub fn with_options(options: Options) -> Result<Self, OptionsError> {
        Ok(Self::with_level(options.checked()?, simd::level().map_err(OptionsError)?))
    }

    pub(crate) fn with_level(options: Options, level: Level) -> Self {
        let shards = if options.shards > 1 { options.shards.min(pool::cores()) } else { 1 };
        Self::with_layout(Layout::new(&options, shards), options, level)
    }

    pub(crate) fn with_layout(layout: Layout, options: Options, level: Level) -> Self {
        let core = Arc::new(Core {
            store: Store::new(layout.clone()),
            options,
            level,
            shards: layout.shards,
            shard_workers: LazyPool::default(),
            tallies: Mutex::default(),
            spare_scanners: Mutex::default(),
        });
        Self { core, workers: Arc::new(Workers::new()) }
    }

    pub(crate) fn store(&self) -> &Store {
        &self.core.store
    }

    pub(crate) fn core(&self) -> &Arc<Core> {
        &self.core
    }

    pub(crate) fn level(&self) -> Level {
        self.core.level
    }

    /// The options that it was made with.
    pub fn options(&self) -> &Options {
        &self.core.options
    }

    /// Working memory for one thread to match with.
    pub fn matcher(&self) -> Matcher {
        Matcher::new(Arc::clone(&self.core))
    }

    /// Binds a prefix for the subscriptions added from now on. The empty prefix sets their default element namespace.
    ///
    /// # Errors
    /// If the prefix is not a name, or is reserved.
    pub fn bind_prefix(&self, prefix: &str, uri: &str) -> Result<(), SubscriptionError> {
        self.store().bind_prefix(prefix, uri)
    }

    /// A copy of the prefixes bound so far.
    pub fn namespaces(&self) -> Namespaces {
        self.store().namespaces()
    }

    /// Adds a subscription, and tells what it will add to the time of a match.
    ///
    /// # Errors
    /// If the id is in use, or the expression is malformed or can only be a mistake.
    pub fn add(&self, id: u32, xpath: &str) -> Result<SubscriptionKind, SubscriptionError> {
        Ok(self.change([Change::Add(id, xpath.into())])?.kind)
    }

    /// As [`add`](Self::add), with these prefixes in place of the engine's.
    pub fn add_with(
        &self,
        id: u32,
        xpath: &str,
        namespaces: &Namespaces,
    ) -> Result<SubscriptionKind, SubscriptionError> {
        Ok(self.change([Change::Add(id, under(namespaces, xpath))])?.kind)
    }

    /// As [`add`](Self::add), for a subscription that may have a name, an owner and a scope. With `None`, the engine
    /// picks an id that is free. Returns the id too.
    pub fn subscribe(
        &self,
        id: Option<u32>,
        subscription: Subscription,
    ) -> Result<(u32, SubscriptionKind), SubscriptionError> {
        loop {
            let mut claim = Claim::default();
            let own = id.unwrap_or_else(|| self.store().pick_ids(&mut claim, 1, &IdSet::default()));
            let applied = self.change([Change::Add(own, subscription)]);
            self.store().release(claim);
            match applied {
                // Another thread has chosen the very id that was picked.
                Err(error) if id.is_none() && error.kind() == SubscriptionErrorKind::IdInUse => {}
                applied => return Ok((own, applied?.kind)),
            }
        }
    }

    /// Adds all of the subscriptions in one step, or none.
    ///
    /// # Errors
    /// For the first that [`add`](Self::add) would refuse; [`SubscriptionError::id`] names it.
    pub fn add_many(&self, subscriptions: &[(u32, impl AsRef<str>)]) -> Result<(), SubscriptionError> {
        self.change(subscriptions.iter().map(|(id, xpath)| Change::Add(*id, xpath.into()))).map(drop)
    }

    /// As [`add_many`](Self::add_many), with these prefixes in place of the engine's.
    pub fn add_many_with(
        &self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: &Namespaces,
    ) -> Result<(), SubscriptionError> {
        self.change(subscriptions.iter().map(|(id, xpath)| Change::Add(*id, under(namespaces, xpath.as_ref()))))
            .map(drop)
    }

    /// Gives `id` a new expression in one step, or adds it. It keeps its name, owner and scope. Returns whether it was
    /// in use.
    ///
    /// # Errors
    /// If the expression is refused. The old one then stays.
    pub fn replace(&self, id: u32, xpath: &str) -> Result<bool, SubscriptionError> {
        Ok(self.change([Change::Replace(id, xpath.into())])?.removed > 0)
    }

    /// As [`replace`](Self::replace), with these prefixes in place of the engine's.
    pub fn replace_with(&self, id: u32, xpath: &str, namespaces: &Namespaces) -> Result<bool, SubscriptionError> {
        Ok(self.change([Change::Replace(id, under(namespaces, xpath))])?.removed > 0)
    }

    /// Removes a subscription. Returns whether it was there.
    pub fn remove(&self, id: u32) -> bool {
        self.change([Change::Remove(id)]).is_ok_and(|applied| applied.removed > 0)
    }

    /// Removes all subscriptions of an owner in one step, and returns how many there were.
    pub fn remove_owner(&self, owner: u64) -> usize {
        self.change([Change::RemoveOwner(owner)]).map_or(0, |applied| applied.removed)
    }

    /// Makes all the changes, or fails with the first that is refused.
    #[inline]
    fn change<'a>(&self, changes: impl IntoIterator<Item = Change<'a>>) -> Result<Applied, SubscriptionError> {
        let mut applied = self.store().apply(changes.into_iter().map(|change| (change, None)), OnRefusal::Stop);
        applied.refused.pop().map_or(Ok(applied), Err)
    }

    /// Whether `id` is in use. Like [`len`](Self::len), it never waits for a change.
    pub fn contains(&self, id: u32) -> bool {
        self.store().contains(id)
    }

    /// The number of subscriptions.
    pub fn len(&self) -> usize {
        self.store().sizes().subscriptions
    }

    /// Whether it has no subscription.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Indexes what has been added, now. Otherwise the first match does it. After either, no match waits for a change.
    pub fn prepare(&self) {
        self.store().prepare();
    }

    /// Its size, once what has been added is indexed. For monitoring, see [`counters`](Self::counters).
    pub fn stats(&self) -> Stats {
        let (version, sizes) = (self.store().index_all(), self.store().sizes());
        let mut stats = Stats { subscriptions: sizes.subscriptions, memory_bytes: sizes.memory, ..Stats::default() };
        for index in version.all_parts().flat_map(|part| &part.segment.indexes) {
            stats.expressions += index.expressions;
            stats.evaluated += index.deferred.entries.iter().filter(|entry| entry.expression.is_some()).count();
        }
        stats
    }
}

fn under<'a>(namespaces: &'a Namespaces, xpath: &'a str) -> Subscription<'a> {
    Subscription { namespaces: Some(namespaces), ..Subscription::new(xpath) }
}

impl Default for Engine {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Engine").field("subscriptions", &self.len()).field("options", self.options()).finish()
    }
}
