//! The background jobs of a store. They do what the `policy` says, and exist only while it says something.
//!
//! A merge works on a version's parts without the lock. What is removed from them meanwhile is removed from the merged
//! segment when that is installed.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use super::draft::Draft;
use super::part::Part;
use super::pending::Pending;
use super::policy::{self, Buffered, Size, Task};
use super::segment::Layout;
use super::writer::{Shared, Writer};
use crate::index::Life;
use crate::support::fork;
use crate::tuning::Threshold;

/// A merge of more subscriptions is a long job, so that the short ones go on meanwhile.
const LONG_MERGE: usize = 1 << 14;
/// When the background thread falls behind, the writer merges the smallest segments, up to this size.
const WRITERS_MERGE: usize = 1200;
/// Before the first match, more changes than this are indexed once none has come for `IDLE`.
const FEWEST_IDLY_INDEXED: usize = 256;
const IDLE: Duration = Duration::from_millis(250);
/// A job that finds the writer at work comes back after this long, as other engines may be waiting for the thread.
const RETRY: Duration = Duration::from_millis(1);

impl Draft {
    /// The parts that are not being merged, the largest first, and their sizes.
    fn unclaimed(&self) -> (Vec<&Part>, Vec<Size>) {
        let mut parts: Vec<_> = self.parts.iter().filter(|part| !self.claimed.contains(&part.segment.serial)).collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.live));
        let sizes = parts.iter().map(|part| Size { live: part.live, dead: part.dead }).collect();
        (parts, sizes)
    }

    fn next_task(&self, sizes: &[Size]) -> Task {
        let (len, unfiltered) = (self.buffer.entries.len(), self.buffer.unfiltered);
        let buffered = self.buffered_since.map(|since| Buffered { len, unfiltered, age: since.elapsed() });
        policy::next(sizes, buffered, self.last_change.as_ref().map_or(Duration::MAX, Instant::elapsed))
    }
}

struct Merge {
    sources: Vec<Part>,
    life: Life,
    layout: Arc<Layout>,
}

impl Merge {
    fn new(draft: &Draft, sources: &[&Part], layout: &Arc<Layout>) -> Self {
        let sources: Vec<_> = sources.iter().copied().cloned().collect();
        let life = draft.life_of(sources.iter().map(|part| part.live).sum(), &sources);
        Self { sources, life, layout: Arc::clone(layout) }
    }

    /// Gives nothing if `stops` has cut it short.
    fn run(&self, stops: impl Fn() -> bool) -> Option<Part> {
        let (mut pending, mut parser) = (Pending::new(&self.layout), self.layout.parser());
        for (source, left) in self.sources.iter().flat_map(Part::list) {
            if stops() {
                return None;
            }
            pending.add_all(&mut parser, source, left).expect("it parsed before");
        }
        pending.take_part(self.life)
    }

    fn run_and_install(self, shared: &Arc<Shared>, scope: u32) {
        let Some(merged) = self.run(|| shared.is_closing.load(Ordering::Relaxed)) else { return };
        let mut writer = shared.lock();
        writer.drafts[scope as usize].install(&self.sources, Some(merged));
        writer.note(scope, true, shared);
        writer.publish(shared);
    }
}

impl Writer {
    /// Has a background job look after a scope, if it needs one and has none.
    pub(super) fn tend(&mut self, scope: u32, shared: &Arc<Shared>) {
        let draft = &mut self.drafts[scope as usize];
        match draft.tended_under {
            Some(forks) if forks == fork::count() => return,
            // The merges that were under way have stayed with the parent process.
            Some(_) => draft.claimed.clear(),
            None => {}
        }
        let delay = match draft.next_task(&draft.unclaimed().1) {
            Task::Rest => return draft.tended_under = None,
            Task::Wait(delay) => delay,
            Task::Seal | Task::Merge(_) => Duration::ZERO,
        };
        draft.tended_under = Some(fork::count());
        schedule_turn(shared, scope, delay);
    }

    /// Keeps the segments few while changes come faster than the background thread can merge them.
    pub(super) fn clear_backlog(&mut self, scope: u32) {
        let draft = &mut self.drafts[scope as usize];
        let (parts, sizes) = draft.unclaimed();
        if let Some(first) =
            policy::light_merge(&sizes, WRITERS_MERGE).filter(|_| parts.len() >= Threshold::MergeBacklog.get())
        {
            let merge = Merge::new(draft, &parts[first..], &self.layout);
            draft.install(&merge.sources, merge.run(|| false));
        }
    }

    /// Has the changes that pile up before the first match indexed when they stop coming.
    pub(super) fn tend_pile(&mut self, shared: &Arc<Shared>) {
        if self.pending() > FEWEST_IDLY_INDEXED && self.pile_tended_under != Some(fork::count()) {
            self.pile_tended_under = Some(fork::count());
            watch_pile(shared, self.commits);
        }
    }
}

fn watch_pile(shared: &Arc<Shared>, commits: u64) {
    let store = Arc::downgrade(shared);
    shared.queues.long.schedule(IDLE, move || {
        let Some(shared) = upgrade(&store).filter(|shared| !shared.is_serving.load(Ordering::Relaxed)) else { return };
        match shared.try_lock() {
            Some(mut writer) if writer.commits == commits => {
                writer.pile_tended_under = None;
                writer.seal_all(&shared);
            }
            writer => watch_pile(&shared, writer.map_or(commits, |writer| writer.commits)),
        }
    });
}

fn upgrade(store: &Weak<Shared>) -> Option<Arc<Shared>> {
    store.upgrade().filter(|shared| !shared.is_closing.load(Ordering::Relaxed))
}

fn schedule_turn(shared: &Arc<Shared>, scope: u32, delay: Duration) {
    let store = Arc::downgrade(shared);
    shared.queues.short.schedule(delay, move || {
        let Some(shared) = upgrade(&store) else { return };
        take_turn(&shared, scope).into_iter().for_each(|delay| schedule_turn(&shared, scope, delay));
    });
}

/// Does one task for a scope. Returns when to come back, if ever.
fn take_turn(shared: &Arc<Shared>, scope: u32) -> Option<Duration> {
    let Some(mut writer) = shared.try_lock() else { return Some(RETRY) };
    let draft = &writer.drafts[scope as usize];
    let (parts, sizes) = draft.unclaimed();
    match draft.next_task(&sizes) {
        Task::Wait(delay) => return Some(delay),
        // The job stays while a long merge runs, so that a forked child can tell that it has lost both.
        Task::Rest if !draft.claimed.is_empty() => return Some(policy::BUFFER_TIME),
        Task::Rest => {
            writer.drafts[scope as usize].tended_under = None;
            writer.forget_if_empty(scope);
            return None;
        }
        Task::Seal => {
            writer.seal([scope].into_iter(), shared);
            writer.publish(shared);
        }
        Task::Merge(first) => {
            let merge = Merge::new(draft, &parts[first..], &writer.layout);
            writer.drafts[scope as usize].claimed.extend(merge.sources.iter().map(|part| part.segment.serial));
            drop(writer);
            if policy::live(&sizes[first..]) > LONG_MERGE {
                let store = Arc::downgrade(shared);
                shared.queues.long.schedule(Duration::ZERO, move || {
                    if let Some(shared) = upgrade(&store) {
                        merge.run_and_install(&shared, scope);
                    }
                });
            } else {
                merge.run_and_install(shared, scope);
            }
        }
    }
    Some(Duration::ZERO)
}
