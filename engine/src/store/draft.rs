//! The writer's own copy of one scope, with the changes that wait to be indexed.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::buffer::WriteBuffer;
use super::part::Part;
use super::pending::Pending;
use super::version::Scope;
use crate::expression::Parser;
use crate::index::Life;

#[derive(Default)]
pub(super) struct Draft {
    pub(super) name: Option<Arc<str>>,
    /// The largest comes first.
    pub(super) parts: Arc<[Part]>,
    pub(super) buffer: WriteBuffer,
    pub(super) pending: Option<Box<Pending>>,
    /// How many of the pending changes are committed. Any others belong to the transaction under way.
    pub(super) committed: usize,
    /// The transaction under way has been here.
    pub(super) is_touched: bool,
    /// Segments have been dropped since it was last published.
    pub(super) has_dropped: bool,
    /// When the oldest pending change came, if the write buffer has them.
    pub(super) buffered_since: Option<Instant>,
    pub(super) last_change: Option<Instant>,
    /// A background job is looking after it, which was started under this fork count.
    pub(super) tended_under: Option<u64>,
    /// The serials of the segments that are being merged.
    pub(super) claimed: Vec<u64>,
    /// What it adds to the store's totals.
    pub(super) counted: Counted,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Counted {
    pub(super) pending: usize,
    pub(super) memory: usize,
    pub(super) index_bytes: usize,
}

impl Draft {
    pub(super) fn count(&self) -> Counted {
        let segments = self.parts.iter().map(|part| &*part.segment);
        let pending = self.pending.as_deref();
        Counted {
            pending: pending.map_or(0, Pending::len),
            memory: pending.map_or(0, Pending::memory)
                + segments.clone().map(|segment| segment.memory()).sum::<usize>(),
            index_bytes: segments.map(|segment| segment.index_bytes).sum(),
        }
    }

    /// What matchers get of it, unless that is nothing.
    pub(super) fn to_scope(&self, number: u32) -> Option<Arc<Scope>> {
        (!self.parts.is_empty() || !self.buffer.entries.is_empty()).then(|| {
            let (name, parts, buffer) = (self.name.clone(), Arc::clone(&self.parts), self.buffer.clone());
            Arc::new(Scope { name, number, parts, buffer, buffer_patterns: OnceLock::new() })
        })
    }

    /// The name of a subscription that it has, as the transaction under way sees it.
    pub(super) fn name_of(&mut self, id: u32) -> Option<&str> {
        match self.pending.as_mut().and_then(|pending| pending.latest(id)) {
            Some(change) => self.pending.as_ref()?.name(change),
            None => self.parts.iter().find_map(|part| part.details(id)?.name),
        }
    }

    /// All the ids that it has as the transaction under way sees it, and perhaps some that it has lost.
    pub(super) fn candidates(&self) -> impl Iterator<Item = u32> {
        let logged = self.pending.iter().flat_map(|pending| (0..pending.len()).map(|change| pending.change(change).0));
        self.parts.iter().flat_map(|part| part.lost_in(None)).chain(logged)
    }

    /// Commits the transaction's changes. Removals take effect at once. With a parser, so do adds, through the write
    /// buffer. Without one, they wait to be sealed.
    pub(super) fn commit(&mut self, mut parser: Option<&mut Parser>) {
        let Some(pending) = &self.pending else { return };
        for change in std::mem::replace(&mut self.committed, pending.len())..pending.len() {
            let (id, is_add) = pending.change(change);
            if is_add {
                let Some((added, needed, name_bits)) = parser.as_mut().map(|parser| pending.added(parser, change))
                else {
                    continue;
                };
                self.buffer.add(id, added, needed, name_bits);
            } else if let Some((at, slot)) =
                self.parts.iter().enumerate().find_map(|(at, part)| Some((at, part.slot(id)?)))
            {
                Arc::make_mut(&mut self.parts)[at].remove(slot);
            } else {
                self.buffer.remove(id);
            }
        }
        if self.parts.iter().any(|part| part.live == 0) {
            self.splice(&[], None);
        }
    }

    /// Indexes the pending subscriptions, which must all be committed.
    pub(super) fn seal(&mut self) {
        let Some(pending) = &self.pending else { return };
        let life = self.life_of(pending.adds(), &[]);
        let part = self.pending.as_mut().and_then(|pending| pending.take_part(life));
        (self.pending, self.committed, self.buffer, self.buffered_since) = Default::default();
        self.splice(&[], part);
    }

    /// A segment of this size, which replaces some others, is soon merged again unless it is the largest.
    pub(super) fn life_of(&self, size: usize, replaced: &[Part]) -> Life {
        let mut others = self.parts.iter().filter(|part| !part.is_among(replaced));
        if others.all(|part| part.live < size) { Life::Long } else { Life::Short }
    }

    /// Puts `merged` in the place of the parts that it was made from, less what has been removed from them since.
    pub(super) fn install(&mut self, sources: &[Part], mut merged: Option<Part>) {
        if let Some(merged) = &mut merged {
            for source in sources {
                let now = self.parts.iter().find(|part| part.segment.serial == source.segment.serial);
                source.lost_in(now).for_each(|id| merged.remove(merged.segment.sources.slots.of(id)));
            }
        }
        self.claimed.retain(|&serial| sources.iter().all(|source| source.segment.serial != serial));
        self.splice(sources, merged);
    }

    /// Drops the `replaced` parts and any that are empty, and adds new ones.
    pub(super) fn splice(&mut self, replaced: &[Part], new: impl IntoIterator<Item = Part>) {
        let stays = |part: &Part| part.live > 0 && !part.is_among(replaced);
        self.has_dropped |= !self.parts.iter().all(stays);
        let mut parts: Vec<_> = self.parts.iter().cloned().chain(new).filter(stays).collect();
        parts.sort_by_key(|part| std::cmp::Reverse(part.live));
        self.parts = parts.into();
    }
}
