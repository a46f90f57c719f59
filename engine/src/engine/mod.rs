//! The engine, which holds the subscriptions that all threads share, and the ways to match against it.

mod batch;
mod core;
pub(crate) mod hint;
mod matcher;
mod message;
pub(crate) mod properties;
mod saved;
mod state;

use std::fmt;
use std::sync::{Arc, Mutex};

use fearless_simd::Level;

pub use batch::Batch;
pub(crate) use core::Core;
pub use hint::NamespaceHint;
pub use matcher::Matcher;
pub use message::Message;
pub use saved::LoadError;

use crate::store::{Layout, Store};
use crate::support::pool::{self, LazyPool};
use crate::support::simd;
use crate::{Namespaces, Options, OptionsError, SubscriptionError, SubscriptionKind};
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
        Self::with_level(Options::default(), simd::level().unwrap_or_else(|_| Level::new()))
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
            spare_scanners: Mutex::default(),
        });
        Self { core, workers: Arc::default() }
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
        self.store().add(&[(id, xpath)], None)
    }

    /// As [`add`](Self::add), with these prefixes in place of the engine's.
    pub fn add_with(
        &self,
        id: u32,
        xpath: &str,
        namespaces: &Namespaces,
    ) -> Result<SubscriptionKind, SubscriptionError> {
        self.store().add(&[(id, xpath)], Some(namespaces))
    }

    /// Adds all of the subscriptions in one step, or none.
    ///
    /// # Errors
    /// For the first that [`add`](Self::add) would refuse; [`SubscriptionError::id`] names it.
    pub fn add_many(&self, subscriptions: &[(u32, impl AsRef<str>)]) -> Result<(), SubscriptionError> {
        self.store().add(subscriptions, None).map(drop)
    }

    /// As [`add_many`](Self::add_many), with these prefixes in place of the engine's.
    pub fn add_many_with(
        &self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: &Namespaces,
    ) -> Result<(), SubscriptionError> {
        self.store().add(subscriptions, Some(namespaces)).map(drop)
    }

    /// Gives `id` a new expression in one step, or adds it. Returns whether it was in use.
    ///
    /// # Errors
    /// If the expression is refused. The old one then stays.
    pub fn replace(&self, id: u32, xpath: &str) -> Result<bool, SubscriptionError> {
        self.store().replace(id, xpath, None)
    }

    /// As [`replace`](Self::replace), with these prefixes in place of the engine's.
    pub fn replace_with(&self, id: u32, xpath: &str, namespaces: &Namespaces) -> Result<bool, SubscriptionError> {
        self.store().replace(id, xpath, Some(namespaces))
    }

    /// Removes a subscription. Returns whether it was there.
    pub fn remove(&self, id: u32) -> bool {
        self.store().remove(id)
    }

    /// Whether `id` is in use.
    pub fn contains(&self, id: u32) -> bool {
        self.store().contains(id)
    }

    /// The number of subscriptions.
    pub fn len(&self) -> usize {
        self.store().len()
    }

    /// Whether it has no subscription.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Indexes what has been added, now. It is never needed: otherwise the next match does it.
    pub fn prepare(&self) {
        self.store().index_all();
    }

    /// Its size, once what has been added is indexed.
    pub fn stats(&self) -> Stats {
        let version = self.store().index_all();
        let mut stats = Stats { subscriptions: self.len(), memory_bytes: self.store().memory(), ..Stats::default() };
        for segment in version.segments.iter() {
            for index in &segment.indexes {
                stats.expressions += index.expressions;
                stats.evaluated += index.deferred.entries.iter().filter(|entry| entry.expression.is_some()).count();
            }
            stats.memory_bytes += segment.index_bytes + segment.sources.memory();
        }
        stats
    }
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
