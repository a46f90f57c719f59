//! What one writer at a time does: it records changes, and decides how matchers come to see them.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::ids::IdSet;
use super::merger::{self, Merger};
use super::sources::{Batch, Run};
use super::tail::LONGEST_TAIL;
use super::{Layout, Shared, Tail, Version};
use crate::xpath::{Namespaces, SubscriptionError};

/// If so many runs wait for the background thread, the writer merges the lightest, up to this weight.
const BACKLOG: usize = 12;
const LIGHT_MERGE: usize = 1200;

pub(super) struct Writer {
    pub(super) live: IdSet,
    pub(super) namespaces: Arc<Namespaces>,
    pub(super) runs: Arc<[Arc<Run>]>,
    pub(super) merger: Merger,
    pub(super) layout: Layout,
    /// The changes since the last run.
    batch: Batch,
    /// The same changes for the evaluator. Absent while they pile up unpublished.
    tail: Option<Tail>,
    in_tail: usize,
}

impl Writer {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            live: IdSet::default(),
            namespaces: Arc::default(),
            runs: Arc::default(),
            merger: Merger::default(),
            layout: layout.clone(),
            batch: Batch::new(layout),
            tail: None,
            in_tail: 0,
        }
    }

    fn bindings(&mut self, namespaces: Option<&Namespaces>) -> u32 {
        match namespaces {
            Some(given) => self.batch.bindings(given, || Arc::new(given.clone())),
            None => self.batch.bindings(&self.namespaces, || Arc::clone(&self.namespaces)),
        }
    }

    pub(super) fn add(
        &mut self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: Option<&Namespaces>,
    ) -> Result<(), SubscriptionError> {
        let (before, bindings) = (self.batch.len(), self.bindings(namespaces));
        let result = subscriptions.iter().try_for_each(|&(id, ref xpath)| {
            let text = self.batch.intern(xpath.as_ref(), bindings).map_err(|error| error.with_id(id))?;
            if !self.live.insert(id) {
                return Err(SubscriptionError::id_in_use(id));
            }
            self.batch.add(id, text);
            Ok(())
        });
        if result.is_err() {
            self.batch.undo_adds(before).for_each(|id| _ = self.live.remove(id));
        }
        result
    }

    /// Takes on a batch of adds, unless one of their ids is in use.
    pub(super) fn adopt(&mut self, adds: Batch, shared: &Arc<Shared>) -> Result<(), u32> {
        if self.batch.len() > 0 {
            self.seal(shared);
        }
        let id = |number| adds.change(number).0;
        if let Some(refused) = (0..adds.len()).find(|&number| !self.live.insert(id(number))) {
            (0..refused).for_each(|number| _ = self.live.remove(id(number)));
            return Err(id(refused));
        }
        self.batch = adds;
        Ok(())
    }

    pub(super) fn replace(
        &mut self,
        id: u32,
        xpath: &str,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, SubscriptionError> {
        let bindings = self.bindings(namespaces);
        let text = self.batch.intern(xpath, bindings).map_err(|error| error.with_id(id))?;
        let was_there = self.remove(id);
        self.live.insert(id);
        self.batch.add(id, text);
        Ok(was_there)
    }

    pub(super) fn remove(&mut self, id: u32) -> bool {
        let was_there = self.live.remove(id);
        if was_there {
            self.batch.remove(id);
        }
        was_there
    }

    /// Makes the changes so far visible to any match that begins from now on.
    pub(super) fn commit(&mut self, shared: &Arc<Shared>) {
        let is_wasteful = self.batch.is_wasteful();
        let Some(tail) = &mut self.tail else {
            if is_wasteful {
                self.batch = self.batch.take().compacted();
            }
            return;
        };
        if self.batch.len() > LONGEST_TAIL || is_wasteful {
            if shared.is_watched.swap(false, Ordering::Relaxed) {
                return self.seal(shared);
            }
            self.tail = None;
        } else if self.in_tail < self.batch.len() {
            if self.in_tail == 0 {
                self.merger.wake(shared);
            }
            for number in std::mem::replace(&mut self.in_tail, self.batch.len())..self.batch.len() {
                match self.batch.change(number) {
                    (id, Some(text)) => tail.add(self.batch.added(id, text), self.batch.gate(text)),
                    (id, None) => tail.remove(id),
                }
            }
        } else {
            return;
        }
        self.publish(shared);
    }

    pub(super) fn has_tail(&self) -> bool {
        self.tail.is_some() && self.in_tail > 0
    }

    /// Indexes the changes since the last run.
    pub(super) fn seal(&mut self, shared: &Arc<Shared>) {
        if self.tail.is_some() && self.batch.len() == 0 && !self.batch.is_wasteful() {
            return;
        }
        let life = merger::life_at(self.runs.len());
        let run = panic::catch_unwind(AssertUnwindSafe(|| self.batch.take_run(life))).unwrap_or_else(|panic| {
            // The changes are still pending, so the next match must try again.
            self.tail = None;
            self.publish(shared);
            panic::resume_unwind(panic)
        });
        self.splice(self.runs.len()..self.runs.len(), run);
        (self.tail, self.in_tail) = (Some(Tail::default()), 0);
        self.publish(shared);
        let unclaimed = self.merger.claimed();
        if self.runs.len() - unclaimed >= BACKLOG
            && let Some(first) = merger::lopsided(&self.runs[unclaimed..], LIGHT_MERGE).map(|first| unclaimed + first)
        {
            let merged = merger::merge(&self.runs, first, &self.layout, || false);
            self.splice(first..self.runs.len(), merged);
            self.publish(shared);
        }
        if self.runs.len() > 1 {
            self.merger.wake(shared);
        }
    }

    /// Puts `run` in the place of some runs.
    pub(super) fn splice(&mut self, replaced: Range<usize>, run: Run) {
        let mut runs = self.runs.to_vec();
        runs.splice(replaced, (run.sources.weight() > 0).then(|| Arc::new(run)));
        self.runs = runs.into();
    }

    pub(super) fn publish(&self, shared: &Shared) {
        shared.publish(Version {
            runs: Arc::clone(&self.runs),
            tail: self.tail.clone().unwrap_or_default(),
            is_whole: self.tail.is_some(),
        });
    }
}
