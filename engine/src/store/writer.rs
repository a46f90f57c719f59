//! Decides how matchers come to see the changes that are committed, and publishes each version.
//!
//! Until the first match, changes only pile up in the logs, so a million single adds are indexed once. From then on the
//! store is *serving*, and no match waits: a change is published before its call returns. A few adds go to the write
//! buffer. More than it holds are *sealed* into a segment by the writer itself.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;
use foldhash::HashMap;

use super::census::{self, Census, Sizes};
use super::directory::Directory;
use super::draft::{Counted, Draft};
use super::pending::Pending;
use super::segment::{self, Layout};
use super::transaction::Journal;
use super::version::Version;
use crate::expression::{Namespaces, Parser};
use crate::support::background::Queues;
use crate::support::fork::{self, Locked};
use crate::support::memory::trim;
use crate::tuning::Threshold;

/// Garbage waits this long, so that the background thread need not be woken for it.
const GARBAGE_DELAY: Duration = Duration::from_millis(20);

/// What the writers, the matchers and the background jobs share.
pub(super) struct Shared {
    writer: Mutex<Writer>,
    pub(super) census: Mutex<Census>,
    pub(super) version: ArcSwap<Version>,
    /// Counts the versions. Matchers read it for each message, so writers' state must not share its cache line.
    epoch: Padded<AtomicU64>,
    /// It is set under the writer's lock, and never cleared unless indexing panics.
    pub(super) is_serving: AtomicBool,
    pub(super) is_closing: AtomicBool,
    pub(super) queues: Queues,
}

#[derive(Default)]
#[repr(align(128))]
struct Padded<T>(T);

impl Shared {
    pub(super) fn new(layout: Layout, queues: Queues) -> Self {
        Self {
            writer: Mutex::new(Writer { parser: layout.parser(), layout: Arc::new(layout), ..Writer::default() }),
            census: Mutex::default(),
            version: ArcSwap::default(),
            epoch: Padded::default(),
            is_serving: AtomicBool::new(false),
            is_closing: AtomicBool::new(false),
            queues,
        }
    }

    pub(super) fn lock(&self) -> Locked<'_, Writer> {
        fork::lock(&self.writer)
    }

    pub(super) fn try_lock(&self) -> Option<Locked<'_, Writer>> {
        fork::try_lock(&self.writer)
    }

    #[inline]
    pub(super) fn epoch(&self) -> u64 {
        self.epoch.0.load(Ordering::Acquire)
    }

    pub(super) fn discard(&self, garbage: impl Send + 'static) {
        self.queues.short.schedule(GARBAGE_DELAY, move || {
            drop(garbage);
            segment::trim_if_due();
        });
    }
}

#[derive(Default)]
pub(super) struct Writer {
    pub(super) layout: Arc<Layout>,
    pub(super) namespaces: Arc<Namespaces>,
    parser: Parser,
    pub(super) directory: Directory,
    pub(super) journal: Journal,
    /// By the scope's number. The first is for the subscriptions without one.
    pub(super) drafts: Vec<Draft>,
    pub(super) numbers: HashMap<Arc<str>, u32>,
    pub(super) free_numbers: Vec<u32>,
    /// The scopes that the transaction under way has been to.
    pub(super) touched: Vec<u32>,
    /// The next version.
    version: Version,
    totals: Counted,
    /// Counts the transactions, for a background job to tell that they have stopped.
    pub(super) commits: u64,
    /// A background job waits to index the changes that pile up. It was started under this fork count.
    pub(super) pile_tended_under: Option<u64>,
}

impl Writer {
    /// The number of a scope, which is made if need be. It lasts only if the caller [logs](Self::log) or notes it.
    #[inline]
    pub(super) fn number_of(&mut self, name: Option<&str>) -> u32 {
        if self.drafts.is_empty() {
            self.drafts.push(Draft::default());
        }
        let Some(name) = name else { return 0 };
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let number = self.free_numbers.pop().unwrap_or_else(|| {
                self.drafts.push(Draft::default());
                self.drafts.len() as u32 - 1
            });
            self.numbers.insert(Arc::clone(self.drafts[number as usize].name.insert(name.into())), number);
            number
        })
    }

    /// A scope's log for the transaction under way, with a parser and the engine's prefixes.
    #[inline]
    pub(super) fn log(&mut self, scope: u32) -> (&mut Pending, &mut Parser, &Arc<Namespaces>) {
        let draft = &mut self.drafts[scope as usize];
        if !std::mem::replace(&mut draft.is_touched, true) {
            self.touched.push(scope);
        }
        let pending = draft.pending.get_or_insert_with(|| Box::new(Pending::new(&self.layout)));
        (pending, &mut self.parser, &self.namespaces)
    }

    /// Ends a transaction. Any match that begins from now on sees its changes.
    pub(super) fn commit(&mut self, shared: &Arc<Shared>) {
        let is_serving = shared.is_serving.load(Ordering::Relaxed);
        let (has_changed, mut touched) = (!self.journal.toggled.is_empty(), std::mem::take(&mut self.touched));
        let now = (is_serving && has_changed).then(Instant::now);
        // All are committed before any is indexed, so that a panic in that leaves the set whole.
        touched.retain(|&scope| {
            let draft = &mut self.drafts[scope as usize];
            let pending = draft.pending.as_ref().expect("a scope is touched through its log");
            let (is_wasteful, is_empty) = (pending.is_wasteful(), pending.len() == 0);
            let must_seal = is_serving && (is_wasteful || pending.adds() > Threshold::MostBuffered.get());
            draft.commit((is_serving && !must_seal).then_some(&mut self.parser));
            (draft.is_touched, draft.last_change) = (false, now.or(draft.last_change));
            if is_empty {
                draft.pending = None;
            } else if is_serving {
                draft.buffered_since = draft.buffered_since.or(now);
            } else if let Some(pending) = draft.pending.as_mut().filter(|_| is_wasteful) {
                pending.compact();
                draft.committed = pending.len();
            }
            if !must_seal {
                self.note(scope, is_serving, shared);
            }
            must_seal
        });
        self.commits += 1;
        let must_publish = is_serving && has_changed || !touched.is_empty();
        self.seal(touched.drain(..), shared);
        self.touched = touched;
        if must_publish {
            self.publish(shared);
        } else {
            self.take_census(shared);
            self.tend_pile(shared);
        }
    }

    /// Indexes the pending changes of some scopes, for the next version.
    pub(super) fn seal(&mut self, scopes: impl Iterator<Item = u32>, shared: &Arc<Shared>) {
        for scope in scopes {
            let draft = &mut self.drafts[scope as usize];
            if let Err(panic) = panic::catch_unwind(AssertUnwindSafe(|| draft.seal())) {
                // The changes are still pending, so the next match must try again.
                draft.committed = draft.pending.as_deref().map_or(0, Pending::len);
                shared.is_serving.store(false, Ordering::Release);
                shared.epoch.0.fetch_add(1, Ordering::Release);
                self.take_census(shared);
                panic::resume_unwind(panic);
            }
            self.clear_backlog(scope);
            self.note(scope, true, shared);
        }
    }

    /// Publishes a version that has all changes in segments.
    pub(super) fn seal_all(&mut self, shared: &Arc<Shared>) {
        let is_serving = shared.is_serving.load(Ordering::Relaxed);
        if self.totals.pending > 0 || !is_serving {
            let unsealed = (0..).zip(&self.drafts).filter(|(_, draft)| draft.pending.is_some());
            self.seal(unsealed.map(|(scope, _)| scope).collect::<Vec<_>>().into_iter(), shared);
            self.publish(shared);
        }
    }

    pub(super) fn start_serving(&mut self, shared: &Arc<Shared>) {
        if !shared.is_serving.load(Ordering::Relaxed) {
            self.seal_all(shared);
            shared.is_serving.store(true, Ordering::Release);
        }
    }

    pub(super) fn pending(&self) -> usize {
        self.totals.pending
    }

    /// Takes note that a draft has changed: in the totals and, if it is to be shown, in the next version.
    pub(super) fn note(&mut self, scope: u32, is_shown: bool, shared: &Arc<Shared>) {
        let (draft, totals) = (&mut self.drafts[scope as usize], &mut self.totals);
        let (new, old) = (draft.count(), draft.counted);
        draft.counted = new;
        totals.pending = totals.pending + new.pending - old.pending;
        totals.memory = totals.memory + new.memory - old.memory;
        totals.index_bytes = totals.index_bytes + new.index_bytes - old.index_bytes;
        if is_shown || draft.pending.is_none() {
            self.version.generation += u64::from(std::mem::take(&mut draft.has_dropped));
            match (draft.name.clone(), draft.to_scope(scope)) {
                (None, shown) => self.version.common = shown,
                (Some(name), Some(shown)) => self.version.scopes.insert_mut(name, shown),
                (Some(name), None) => _ = self.version.scopes.remove_mut(&name),
            }
            self.tend(scope, shared);
            self.forget_if_empty(scope);
        }
    }

    pub(super) fn forget_if_empty(&mut self, scope: u32) {
        let draft = &mut self.drafts[scope as usize];
        let is_idle = draft.tended_under != Some(fork::count()) && draft.claimed.is_empty();
        if let Some(name) = draft.name.take_if(|_| is_idle && draft.parts.is_empty() && draft.pending.is_none()) {
            self.numbers.remove(&name);
            self.free_numbers.push(scope);
        }
    }

    pub(super) fn publish(&mut self, shared: &Shared) {
        self.version.index_bytes = self.totals.index_bytes;
        let old = shared.version.swap(Arc::new(self.version.clone()));
        shared.epoch.0.fetch_add(1, Ordering::Release);
        self.take_census(shared);
        if old.generation != self.version.generation {
            shared.discard(old);
        }
    }

    fn take_census(&mut self, shared: &Shared) {
        let (directory, toggled) = (&self.directory, &mut self.journal.toggled);
        let memory = self.totals.memory + directory.memory() + self.numbers.len() * size_of::<Draft>();
        let sizes = Sizes { subscriptions: directory.ids.len(), pending: self.totals.pending, memory };
        census::update(&shared.census, toggled, &directory.ids, sizes);
        toggled.clear();
        trim(toggled);
    }
}
