//! The background thread that indexes the write buffer and merges segments. It lives only while there is such work.
//!
//! Each segment costs every message some time, and each merge indexes all its subscriptions afresh. So a segment is
//! merged with all later ones only once they weigh a quarter of it, where the weight is the number of changes. With
//! weights of `[1000, 100, 20, 10]`, the last three become one: the 30 are over a quarter of the 100, but the 130
//! are under a quarter of the 1,000. After a lull in the changes, all segments become one.

use std::ops::Range;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle, Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

use super::pending::Pending;
use super::{Layout, Segment, Shared};
use crate::index::Life;
use crate::support::fork;
use crate::support::memory::release_freed_pages;
use crate::support::pool;

/// How long changes gather in the write buffer.
const BUFFER_TIME: Duration = Duration::from_millis(16);
/// A segment is merged with all later ones once it weighs at most this many times as much as they do.
const MERGE_RATIO: usize = 4;
/// All segments become one after a lull of this long for each subscription, which is some ten times the work.
const LULL: Duration = Duration::from_micros(25);
/// Each change since the oldest segment takes so many subscriptions off that count, so a burst is merged at once.
const LULL_PER_CHANGE: usize = 16;
const SHORTEST_LULL: Duration = Duration::from_millis(100);
/// A heavier merge gets a thread of its own, so that the light ones go on meanwhile.
const HEAVY_MERGE: usize = 1 << 16;
/// How long the thread stays for matchers to let go of the segments that it replaced, so as to free them.
const LINGER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Merger {
    thread: Option<JoinHandle<()>>,
    is_running: bool,
    /// The fork count when the thread was started. In a forked child the thread is gone.
    forks: u64,
    /// The segments up to here are being merged, or come before those that are.
    claimed: usize,
}

impl Merger {
    fn is_ours(&self) -> bool {
        self.forks == fork::count()
    }

    pub(super) fn claimed(&self) -> usize {
        if self.is_ours() { self.claimed } else { 0 }
    }

    pub(super) fn wake(&mut self, shared: &Arc<Shared>) {
        match &self.thread {
            Some(thread) if self.is_running && self.is_ours() => thread.thread().unpark(),
            _ if shared.is_closing.load(Ordering::Relaxed) => {}
            _ => {
                std::mem::take(self).join();
                let shared = Arc::clone(shared);
                // Without the thread, answers stay right and segments stay unmerged until the next try.
                let thread = pool::spawn("xsieve-merge", move || {
                    pool::wake_gently();
                    thread::scope(|scope| work(&shared, scope))
                })
                .ok();
                *self = Self { is_running: thread.is_some(), thread, forks: fork::count(), claimed: 0 };
            }
        }
    }

    /// The thread must have stopped running, or the store must be closing.
    pub(super) fn join(self) {
        match (self.is_ours(), self.thread) {
            (true, Some(thread)) => {
                thread.thread().unpark();
                _ = thread.join();
            }
            (_, gone) => std::mem::forget(gone),
        }
    }
}

/// Finds the oldest segment that is due to be merged with all later ones, in a merge that weighs `most` at most.
pub(super) fn lopsided(segments: &[Arc<Segment>], most: usize) -> Option<usize> {
    let (mut later, mut oldest) = (0, None);
    for (number, segment) in segments.iter().enumerate().rev() {
        let weight = segment.sources.weight();
        if later > 0 && later * MERGE_RATIO >= weight && later + weight <= most {
            oldest = Some(number);
        }
        later += weight;
    }
    oldest
}

/// Any segment but the oldest is soon merged again.
pub(super) fn life_at(place: usize) -> Life {
    if place == 0 { Life::Long } else { Life::Short }
}

/// Merges the segments from `first` on.
pub(super) fn merge(segments: &[Arc<Segment>], first: usize, layout: &Layout, stop: impl Fn() -> bool) -> Segment {
    let mut pending = Pending::new(layout.clone());
    pending.replay(segments[first..].iter().map(|segment| &segment.sources), &stop);
    if stop() { Pending::new(layout.clone()) } else { pending }.take_segment(life_at(first))
}

fn weight(segments: &[Arc<Segment>]) -> usize {
    segments.iter().map(|segment| segment.sources.weight()).sum()
}

fn lull(segments: &[Arc<Segment>]) -> Duration {
    let changes = weight(segments.get(1..).unwrap_or_default());
    SHORTEST_LULL + LULL.mul_f64(weight(segments).saturating_sub(LULL_PER_CHANGE * changes) as f64)
}

fn work<'scope>(shared: &'scope Arc<Shared>, scope: &'scope Scope<'scope, '_>) {
    let is_closing = || shared.is_closing.load(Ordering::Relaxed);
    // Frees what matchers have left, and says whether they may leave more.
    let free_garbage = |stays: bool| {
        let taken = shared.garbage.try_lock().map(|mut waiting| std::mem::replace(&mut *waiting, stays.then(Vec::new)));
        drop(taken);
    };
    let (mut epoch, mut last_change, mut buffer_since) = (0, Instant::now(), None);
    let mut heavy: Option<(Range<usize>, ScopedJoinHandle<Segment>)> = None;
    let mut replaced: Weak<Segment> = Weak::new();
    // The weight of the merges that included the oldest segment, since freed pages were last released.
    let mut merged_weight = 0;
    while !is_closing() {
        free_garbage(true);
        if merged_weight > HEAVY_MERGE && heavy.is_none() && replaced.strong_count() == 0 {
            merged_weight = 0;
            release_freed_pages();
        }
        if let Some((range, thread)) = heavy.take_if(|(_, thread)| thread.is_finished()) {
            let merged = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            replaced = install(shared, range, merged, 0);
        }
        let mut writer = shared.lock();
        if !writer.has_buffer() {
            buffer_since = None;
        } else if buffer_since.get_or_insert_with(Instant::now).elapsed() >= BUFFER_TIME {
            writer.seal(shared);
            buffer_since = None;
        }
        let now = shared.epoch.0.load(Ordering::Relaxed);
        if std::mem::replace(&mut epoch, now) != now {
            last_change = Instant::now();
        }
        let (segments, layout) = (Arc::clone(&writer.segments), writer.layout.clone());
        let is_awaited = replaced.strong_count() > 0 && last_change.elapsed() < LINGER;
        if segments.len() <= 1 && !writer.has_buffer() && !is_awaited {
            writer.merger.is_running = false;
            drop(writer);
            free_garbage(false);
            if merged_weight > HEAVY_MERGE {
                release_freed_pages();
            }
            return;
        }
        let free = heavy.as_ref().map_or(0, |(range, _)| range.end);
        let rest_of_lull = lull(&segments).saturating_sub(last_change.elapsed());
        let due = if rest_of_lull.is_zero() && segments.len() > free + 1 {
            Some(0)
        } else {
            lopsided(&segments[free..], usize::MAX)
        };
        let Some(range) = due.map(|first| free + first..segments.len()) else {
            let is_busy = buffer_since.is_some() || heavy.is_some() || is_awaited;
            drop((writer, segments));
            thread::park_timeout(if is_busy { BUFFER_TIME } else { rest_of_lull });
            continue;
        };
        writer.merger.claimed = range.end;
        merged_weight += if range.start == 0 { weight(&segments) } else { 0 };
        drop(writer);
        let (first, is_heavy) = (range.start, heavy.is_none() && weight(&segments[range.clone()]) > HEAVY_MERGE);
        let job = move || merge(&segments, first, &layout, is_closing);
        match is_heavy.then(|| pool::spawn_scoped("xsieve-merge", scope, job.clone())) {
            Some(Ok(thread)) => heavy = Some((range, thread)),
            _ => _ = install(shared, range, job(), free),
        }
    }
}

/// Puts `merged` in the place of the segments in `range`. Returns the oldest of those, so that the caller can tell when
/// the matchers have let go of it.
fn install(shared: &Shared, range: Range<usize>, merged: Segment, still_claimed: usize) -> Weak<Segment> {
    let mut writer = shared.lock();
    let old = (Arc::clone(&writer.segments), range.start);
    // A merge that was stopped is unfinished.
    if !shared.is_closing.load(Ordering::Relaxed) {
        writer.merger.claimed = still_claimed;
        writer.splice(range, merged);
        writer.publish(shared);
    }
    // The old segments may be freed here, and that must not be under the lock.
    drop(writer);
    Arc::downgrade(&old.0[old.1])
}
