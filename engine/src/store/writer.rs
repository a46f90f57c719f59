//! Records changes under the store's lock, and decides how matchers come to see them.
//!
//! Every change goes to the pending log. While somebody is matching, it also goes to the write buffer, and a new
//! version is published at once. A full write buffer is *sealed*: the log becomes a segment. But if no matcher has
//! asked for a version since the last time, the writer drops the buffer and lets the log grow until the next match.
//! So a million single adds are indexed once.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use super::ids::IdSet;
use super::merger::{self, Merger};
use super::pending::Pending;
use super::{Layout, Segment, Shared, Version, WriteBuffer};
use crate::expression::{Namespaces, SubscriptionError};
use crate::plan::SubscriptionKind;
use crate::tuning::Threshold;

/// When the background thread falls behind, the writer merges the lightest segments, up to this weight.
const LIGHT_MERGE: usize = 1200;

pub(super) struct Writer {
    pub(super) live: IdSet,
    pub(super) namespaces: Arc<Namespaces>,
    pub(super) segments: Arc<[Arc<Segment>]>,
    pub(super) merger: Merger,
    pub(super) layout: Layout,
    /// The changes since the last segment.
    pending: Pending,
    /// The same changes, ready for the evaluator. There is no buffer while they pile up unpublished.
    buffer: Option<WriteBuffer>,
    /// How many of the pending changes the write buffer has.
    buffered: usize,
}

impl Writer {
    pub(super) fn new(layout: Layout) -> Self {
        Self {
            live: IdSet::default(),
            namespaces: Arc::default(),
            segments: Arc::default(),
            merger: Merger::default(),
            layout: layout.clone(),
            pending: Pending::new(layout),
            buffer: None,
            buffered: 0,
        }
    }

    fn bindings(&mut self, xpath: &str, namespaces: Option<&Namespaces>) -> u32 {
        match namespaces {
            Some(given) => self.pending.bindings(xpath, given, || Arc::new(given.clone())),
            None => self.pending.bindings(xpath, &self.namespaces, || Arc::clone(&self.namespaces)),
        }
    }

    /// Returns the costliest kind among them.
    pub(super) fn add(
        &mut self,
        subscriptions: &[(u32, impl AsRef<str>)],
        namespaces: Option<&Namespaces>,
    ) -> Result<SubscriptionKind, SubscriptionError> {
        let before = self.pending.len();
        let common = (!namespaces.unwrap_or(&self.namespaces).are_many()).then(|| self.bindings("", namespaces));
        let result = subscriptions.iter().try_fold(SubscriptionKind::Indexed, |kind, &(id, ref xpath)| {
            let bindings = common.unwrap_or_else(|| self.bindings(xpath.as_ref(), namespaces));
            let text = self.pending.intern(xpath.as_ref(), bindings).map_err(|error| error.with_id(id))?;
            if !self.live.insert(id) {
                return Err(SubscriptionError::id_in_use(id));
            }
            self.pending.add(id, text);
            Ok(kind.max(self.pending.kind(text)))
        });
        if result.is_err() {
            self.pending.undo_adds(before).for_each(|id| _ = self.live.remove(id));
        }
        result
    }

    /// Takes on adds that were staged, unless one of their ids is in use.
    pub(super) fn adopt(&mut self, adds: Pending, shared: &Arc<Shared>) -> Result<(), u32> {
        if self.pending.len() > 0 {
            self.seal(shared);
        }
        let id = |number| adds.change(number).0;
        if let Some(refused) = (0..adds.len()).find(|&number| !self.live.insert(id(number))) {
            (0..refused).for_each(|number| _ = self.live.remove(id(number)));
            return Err(id(refused));
        }
        self.pending = adds;
        Ok(())
    }

    pub(super) fn replace(
        &mut self,
        id: u32,
        xpath: &str,
        namespaces: Option<&Namespaces>,
    ) -> Result<bool, SubscriptionError> {
        let bindings = self.bindings(xpath, namespaces);
        let text = self.pending.intern(xpath, bindings).map_err(|error| error.with_id(id))?;
        let was_there = self.remove(id);
        self.live.insert(id);
        self.pending.add(id, text);
        Ok(was_there)
    }

    pub(super) fn remove(&mut self, id: u32) -> bool {
        let was_there = self.live.remove(id);
        if was_there {
            self.pending.remove(id);
        }
        was_there
    }

    /// Makes the changes so far visible to any match that begins from now on.
    pub(super) fn commit(&mut self, shared: &Arc<Shared>) {
        let is_wasteful = self.pending.is_wasteful();
        let Some(buffer) = &mut self.buffer else {
            if is_wasteful {
                self.pending = self.pending.take().compacted();
            }
            return;
        };
        if self.pending.len() > Threshold::MostBuffered.get() || is_wasteful {
            if shared.is_watched.swap(false, Ordering::Relaxed) {
                return self.seal(shared);
            }
            self.buffer = None;
        } else if self.buffered < self.pending.len() {
            if self.buffered == 0 {
                self.merger.wake(shared);
            }
            for number in std::mem::replace(&mut self.buffered, self.pending.len())..self.pending.len() {
                match self.pending.change(number) {
                    (id, Some(text)) => buffer.add(self.pending.added(id, text), self.pending.needed_value(text)),
                    (id, None) => buffer.remove(id),
                }
            }
        } else {
            return;
        }
        self.publish(shared);
    }

    pub(super) fn has_buffer(&self) -> bool {
        self.buffer.is_some() && self.buffered > 0
    }

    /// Indexes the changes since the last segment.
    pub(super) fn seal(&mut self, shared: &Arc<Shared>) {
        if self.buffer.is_some() && self.pending.len() == 0 && !self.pending.is_wasteful() {
            return;
        }
        let life = merger::life_at(self.segments.len());
        let segment =
            panic::catch_unwind(AssertUnwindSafe(|| self.pending.take_segment(life))).unwrap_or_else(|panic| {
                // The changes are still pending, so the next match must try again.
                self.buffer = None;
                self.publish(shared);
                panic::resume_unwind(panic)
            });
        self.splice(self.segments.len()..self.segments.len(), segment);
        (self.buffer, self.buffered) = (Some(WriteBuffer::default()), 0);
        self.publish(shared);
        let unclaimed = self.merger.claimed();
        if self.segments.len() - unclaimed >= Threshold::MergeBacklog.get()
            && let Some(first) =
                merger::lopsided(&self.segments[unclaimed..], LIGHT_MERGE).map(|first| unclaimed + first)
        {
            let merged = merger::merge(&self.segments, first, &self.layout, || false);
            self.splice(first..self.segments.len(), merged);
            self.publish(shared);
        }
        if self.segments.len() > 1 {
            self.merger.wake(shared);
        }
    }

    /// Puts `segment` in the place of the `replaced` ones. An empty segment is dropped.
    pub(super) fn splice(&mut self, replaced: Range<usize>, segment: Segment) {
        let mut segments = self.segments.to_vec();
        segments.splice(replaced, (segment.sources.weight() > 0).then(|| Arc::new(segment)));
        self.segments = segments.into();
    }

    pub(super) fn publish(&self, shared: &Shared) {
        shared.publish(Version {
            segments: Arc::clone(&self.segments),
            buffer: self.buffer.clone().unwrap_or_default(),
            is_whole: self.buffer.is_some(),
            buffer_patterns: OnceLock::new(),
        });
    }
}
