//! Figures for monitoring. Reading them waits for no writer, and builds no index.
//!
//! Each matcher counts in memory of its own, so matchers never contend. A reader adds them up.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::Engine;
use crate::support::fork;

/// What an engine holds, and what its matchers have done since it was made or loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// The messages that were matched.
    pub messages: u64,
    /// The messages that were refused, as malformed or past a limit.
    pub refusals: u64,
    /// How often a subscription was left undecided for a message.
    pub undecided: u64,
    /// The subscriptions that it holds.
    pub subscriptions: usize,
    /// The changes that are in effect, and wait to be indexed.
    pub pending_changes: usize,
    /// The bytes of the index and the subscriptions, without the matchers' caches.
    pub memory_bytes: usize,
}

/// A number that one thread writes.
#[derive(Default)]
pub(crate) struct Count(AtomicU64);

impl Count {
    #[inline(always)]
    pub(crate) fn add(&self, more: u64) {
        self.0.store(self.get() + more, Ordering::Relaxed);
    }

    #[inline(always)]
    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// One matcher's counts, in cache lines of their own.
#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Tally {
    pub(crate) messages: Count,
    pub(crate) refusals: Count,
    pub(crate) undecided: Count,
}

/// The tallies of all an engine's matchers. One whose matcher is gone serves the next.
#[derive(Default)]
pub(crate) struct Tallies(Vec<Arc<Tally>>);

impl Tallies {
    pub(crate) fn take_one(&mut self) -> Arc<Tally> {
        let free = self.0.iter_mut().position(|tally| Arc::get_mut(tally).is_some()).unwrap_or_else(|| {
            self.0.push(Arc::default());
            self.0.len() - 1
        });
        Arc::clone(&self.0[free])
    }
}

impl Engine {
    /// Its counters as they are now. It never waits for a change, and is cheap enough to call often.
    pub fn counters(&self) -> Counters {
        let (sizes, tallies) = (self.store().sizes(), fork::lock(&self.core.tallies));
        let sum = |count: fn(&Tally) -> &Count| tallies.0.iter().map(|tally| count(tally).get()).sum();
        Counters {
            messages: sum(|tally| &tally.messages),
            refusals: sum(|tally| &tally.refusals),
            undecided: sum(|tally| &tally.undecided),
            subscriptions: sizes.subscriptions,
            pending_changes: sizes.pending,
            memory_bytes: sizes.memory,
        }
    }

    /// How many messages each subscription has matched since it was added, replaced or loaded, by ascending id. Those
    /// that have matched none are left out. It is `None` unless [`count_matches`](crate::Options::count_matches) is set.
    pub fn match_counts(&self) -> Option<Vec<(u32, u64)>> {
        let version = self.options().count_matches.then(|| self.store().published())?;
        let all = version.all_scopes().flat_map(|scope| scope.list());
        let counts = all.filter_map(|(id, _, details)| Some((id, details.count?.load(Ordering::Relaxed))));
        let mut counts: Vec<_> = counts.filter(|&(_, count)| count > 0).collect();
        counts.sort_unstable();
        Some(counts)
    }
}
