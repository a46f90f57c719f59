//! The background thread that indexes the tail and merges runs. It lives only while there is such work.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::Shared;
use super::sources::{Batch, Run};
use crate::fork;

/// How long changes gather in the tail.
const TAIL_TIME: Duration = Duration::from_millis(2);
/// A run is merged with all later ones once they weigh this fraction of it.
const MERGE_RATIO: usize = 4;
/// All runs become one after a lull of this long for each subscription, which is some ten times the work.
const LULL: Duration = Duration::from_micros(25);
const SHORTEST_LULL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Merger {
    thread: Option<JoinHandle<()>>,
    is_running: bool,
    /// The fork count when it was started. In a later process the thread is gone.
    forks: u64,
    /// The runs up to here are being merged, or come before those that are.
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
                // Without the thread, answers stay right and runs stay unmerged until the next try.
                let thread = thread::Builder::new().name("xsieve-merge".into()).spawn(move || work(&shared)).ok();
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

/// The oldest run that is due to be merged with all after it, if they weigh no more than `most`.
pub(super) fn lopsided(runs: &[Arc<Run>], most: usize) -> Option<usize> {
    let (mut later, mut oldest) = (0, None);
    for (number, run) in runs.iter().enumerate().rev() {
        let weight = run.sources.weight();
        if later > 0 && later * MERGE_RATIO >= weight && later + weight <= most {
            oldest = Some(number);
        }
        later += weight;
    }
    oldest
}

pub(super) fn merge(runs: &[Arc<Run>], ignore_namespaces: bool, stop: impl Fn() -> bool) -> Run {
    let mut batch = Batch::new(ignore_namespaces);
    batch.replay(runs.iter().map(|run| &run.sources), &stop);
    if stop() { Batch::new(ignore_namespaces) } else { batch }.into_run()
}

fn work(shared: &Arc<Shared>) {
    let is_closing = || shared.is_closing.load(Ordering::Relaxed);
    let (mut epoch, mut last_change, mut tail_since) = (0, Instant::now(), None);
    while !is_closing() {
        let mut writer = shared.lock();
        if !writer.has_tail() {
            tail_since = None;
        } else if tail_since.get_or_insert_with(Instant::now).elapsed() >= TAIL_TIME {
            writer.seal(shared);
            tail_since = None;
        }
        let now = shared.epoch.0.load(Ordering::Relaxed);
        if std::mem::replace(&mut epoch, now) != now {
            last_change = Instant::now();
        }
        let runs = Arc::clone(&writer.runs);
        if runs.len() <= 1 && !writer.has_tail() {
            writer.merger.is_running = false;
            return;
        }
        let weight: usize = runs.iter().map(|run| run.sources.weight()).sum();
        let rest_of_lull = (SHORTEST_LULL + LULL.mul_f64(weight as f64)).saturating_sub(last_change.elapsed());
        let Some(first) =
            (rest_of_lull.is_zero() && runs.len() > 1).then_some(0).or_else(|| lopsided(&runs, usize::MAX))
        else {
            drop((writer, runs));
            thread::park_timeout(if tail_since.is_some() { TAIL_TIME } else { rest_of_lull });
            continue;
        };
        writer.merger.claimed = runs.len();
        let ignore_namespaces = writer.ignore_namespaces;
        drop(writer);
        let merged = merge(&runs[first..], ignore_namespaces, is_closing);
        if !is_closing() {
            let mut writer = shared.lock();
            writer.merger.claimed = 0;
            writer.splice(first..runs.len(), merged);
            writer.publish(shared);
        }
    }
}
