//! Matches many messages at once, on several threads.

mod results;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::support::fork;
use crate::support::pool::{self, LazyPool, Pool};
use crate::{Engine, Matcher, Matches, Message, MessageError};
pub use results::Batch;

/// Work is counted in bytes of message, and each message and property costs this many more.
const MESSAGE_WEIGHT: usize = 64;
/// A lighter block is not worth waking a thread for, and a heavier one's answers fall out of the cache.
const LIGHTEST_BLOCK: usize = 2 << 10;
const HEAVIEST_BLOCK: usize = 64 << 10;
const BLOCKS_PER_THREAD: usize = 16;

/// What an engine keeps between batches.
pub(super) struct Workers {
    /// The last one used comes last, as its caches are the warmest.
    #[expect(clippy::vec_box, reason = "a matcher is large, and moves in and out for each call")]
    idle: Mutex<Vec<Box<Matcher>>>,
    /// All engines of the process share it.
    pool: Arc<LazyPool>,
}

impl Workers {
    pub(super) fn new() -> Self {
        static POOL: Mutex<Weak<LazyPool>> = Mutex::new(Weak::new());
        Self { idle: Mutex::default(), pool: fork::shared(&POOL) }
    }
}

impl Engine {
    /// Matches each message, on at most `threads` threads, or with `None` or 0 on every core.
    ///
    /// The calling thread is one of them. The others are shared by all engines: they start when first needed, and end
    /// with the last engine. Each message sees at least the changes that returned before the call.
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// engine.add(7, "/a")?;
    /// let batch = engine.match_batch(&["<a/>", "<b/>", "<a>", r#"{"a": 1}"#], None);
    /// assert_eq!((batch.offsets(), batch.ids()), (&[0, 1, 1, 1, 2][..], &[7, 7][..]));
    /// assert_eq!(batch.errors()[0].0, 2);
    /// # Ok::<(), xsieve::SubscriptionError>(())
    /// ```
    pub fn match_batch(&self, messages: &[impl AsRef<[u8]> + Sync], threads: Option<usize>) -> Batch {
        let mut batch = Batch::new();
        self.extend_batch(&mut batch, messages, |message| Message::Bytes(message.as_ref()), threads);
        batch
    }

    /// As [`match_batch`](Self::match_batch), but appends to `batch`, and `view` finds the message in each item.
    pub fn extend_batch<T: Sync>(
        &self,
        batch: &mut Batch,
        items: &[T],
        view: impl Fn(&T) -> Message<'_> + Sync,
        threads: Option<usize>,
    ) {
        let weigh = |item| view(item).as_bytes().len();
        self.share_out(batch, items, weigh, |item, matcher| view(item).match_on(matcher), threads);
    }

    /// As [`extend_batch`](Self::extend_batch), but `view` also finds each message's
    /// [properties](Matcher::matches_with).
    ///
    /// ```
    /// let (engine, mut batch) = (xsieve::Engine::new(), xsieve::Batch::new());
    /// engine.add(7, "$topic = 'orders' and /a")?;
    /// let items = [("orders", "<a/>"), ("returns", "<a/>")];
    /// engine.extend_batch_with(&mut batch, &items, |&(topic, body)| (body.into(), [("topic", topic)]), None);
    /// assert_eq!((batch.offsets(), batch.ids()), (&[0, 1, 1][..], &[7][..]));
    /// # Ok::<(), xsieve::SubscriptionError>(())
    /// ```
    pub fn extend_batch_with<'a, T: Sync, N, V, P>(
        &self,
        batch: &mut Batch,
        items: &'a [T],
        view: impl Fn(&'a T) -> (Message<'a>, P) + Sync,
        threads: Option<usize>,
    ) where
        N: AsRef<[u8]> + ?Sized + 'a,
        V: AsRef<[u8]> + ?Sized + 'a,
        P: IntoIterator<Item = (&'a N, &'a V)>,
    {
        self.extend_batch_in(batch, items, |_| None, view, threads);
    }

    /// As [`extend_batch_with`](Self::extend_batch_with), and `scope` finds the [scope](Matcher::set_scope) that each
    /// message is matched in.
    pub fn extend_batch_in<'a, T: Sync, N, V, P>(
        &self,
        batch: &mut Batch,
        items: &'a [T],
        scope: impl Fn(&'a T) -> Option<&'a str> + Sync,
        view: impl Fn(&'a T) -> (Message<'a>, P) + Sync,
        threads: Option<usize>,
    ) where
        N: AsRef<[u8]> + ?Sized + 'a,
        V: AsRef<[u8]> + ?Sized + 'a,
        P: IntoIterator<Item = (&'a N, &'a V)>,
    {
        let weigh = |item| {
            let (message, properties) = view(item);
            message.as_bytes().len() + properties.into_iter().size_hint().0.min(HEAVIEST_BLOCK) * MESSAGE_WEIGHT
        };
        self.share_out(
            batch,
            items,
            weigh,
            |item, matcher| {
                let (message, properties) = view(item);
                matcher.set_scope(scope(item));
                matcher.matches_with(message, properties)
            },
            threads,
        );
    }

    fn share_out<'a, T: Sync>(
        &self,
        batch: &mut Batch,
        items: &'a [T],
        weigh: impl Fn(&'a T) -> usize + Clone,
        match_one: impl for<'m> Fn(&'a T, &'m mut Matcher) -> Result<Matches<'m>, MessageError> + Sync,
        threads: Option<usize>,
    ) {
        let fill = |part: &mut Batch, matcher: &mut Matcher, block: Range<usize>| {
            items[block].iter().for_each(|item| part.push(match_one(item, matcher)));
        };
        self.match_in_blocks(batch, items.iter().map(weigh), fill, Batch::append, threads);
    }

    /// What the batches are made with, for a binding whose answers have another form.
    ///
    /// `sizes` has the bytes of each message. `fill` adds the answers for a block of them to a part, and `append` moves
    /// a part to the end of the `whole`.
    #[doc(hidden)]
    pub fn match_in_blocks<P: Default + Send>(
        &self,
        whole: &mut P,
        sizes: impl ExactSizeIterator<Item = usize> + Clone,
        fill: impl Fn(&mut P, &mut Matcher, Range<usize>) + Sync,
        append: fn(&mut P, &mut P),
        threads: Option<usize>,
    ) {
        let (threads, count) = (Self::batch_threads(threads), sizes.len());
        let blocks = if threads > 1 { cut(sizes.map(|size| size + MESSAGE_WEIGHT), threads) } else { Vec::new() };
        if blocks.len() < 2 {
            return self.with_matcher(|matcher| fill(whole, matcher, 0..count));
        }
        let claimed = AtomicUsize::new(0);
        let output = Mutex::new(InOrder { whole, append, next: 0, early: BTreeMap::new() });
        let helpers = threads.min(blocks.len()) - 1;
        self.workers.pool.get(helpers, Pool::of_helpers).run(helpers, || {
            self.with_matcher(|matcher| {
                // Every core has messages of its own, so handing shards over would only cost.
                matcher.spread_over_workers(false);
                let mut part = P::default();
                loop {
                    let number = claimed.fetch_add(1, Ordering::Relaxed);
                    let Some(block) = blocks.get(number) else { break };
                    fill(&mut part, matcher, block.clone());
                    output.lock().unwrap_or_else(PoisonError::into_inner).take(number, &mut part);
                }
                matcher.spread_over_workers(true);
            });
        });
    }

    /// How many threads a batch may use, given this limit: never more than the process has cores.
    pub fn batch_threads(limit: Option<usize>) -> usize {
        match limit {
            None | Some(0) => pool::cores(),
            // Counting the cores takes a few system calls.
            Some(1) => 1,
            Some(limit) => limit.min(pool::cores()),
        }
    }

    /// Lends one of the warm matchers that batches use, for callers that have nowhere to keep their own. It comes
    /// with no scope and no timeout.
    #[inline]
    pub fn with_matcher<T>(&self, work: impl FnOnce(&mut Matcher) -> T) -> T {
        let idle = &self.workers.idle;
        let spare = fork::lock(idle).pop();
        let mut matcher = spare.unwrap_or_else(|| Box::new(self.matcher()));
        let result = work(&mut matcher);
        matcher.set_scope(None);
        matcher.set_timeout(None);
        fork::lock(idle).push(matcher);
        result
    }
}

/// Cuts messages into blocks of about equal weight, enough of them that threads finish together.
fn cut(weights: impl ExactSizeIterator<Item = usize> + Clone, threads: usize) -> Vec<Range<usize>> {
    let total = weights.clone().fold(0, usize::saturating_add);
    let target = (total / (threads * BLOCKS_PER_THREAD)).clamp(LIGHTEST_BLOCK, HEAVIEST_BLOCK);
    let (count, mut blocks, mut start, mut gathered) = (weights.len(), Vec::new(), 0, 0);
    for (end, weight) in (1..).zip(weights) {
        gathered += weight;
        if gathered >= target || end == count {
            blocks.push(start..end);
            (start, gathered) = (end, 0);
        }
    }
    blocks
}

/// Joins the blocks' answers in the order of their messages, while other threads go on matching.
struct InOrder<'a, P> {
    whole: &'a mut P,
    append: fn(&mut P, &mut P),
    next: usize,
    early: BTreeMap<usize, P>,
}

impl<P: Default> InOrder<'_, P> {
    /// Leaves `part` empty.
    fn take(&mut self, number: usize, part: &mut P) {
        if number != self.next {
            self.early.insert(number, std::mem::take(part));
            return;
        }
        (self.append)(self.whole, part);
        self.next += 1;
        while let Some(mut waiting) = self.early.remove(&self.next) {
            (self.append)(self.whole, &mut waiting);
            self.next += 1;
        }
    }
}

#[cfg(test)]
mod tests;
