//! The subscriptions for which a twig that holds is not simply a match.

use std::ops::Range;
use std::sync::Arc;

use crate::expression::Expression;
use crate::support::grouping::slice;
use crate::support::memory::bytes;

/// What it means that a twig holds.
#[derive(Clone, Copy)]
pub(crate) enum Target<'a> {
    /// These subscriptions match.
    Ids(&'a [u32]),
    /// The entry with this number takes effect.
    Deferred(u32),
}

#[derive(Default)]
pub(crate) struct Deferred {
    /// A group comes just before its members.
    pub(crate) entries: Vec<Entry>,
    /// Ids that match until they are struck off.
    pub(crate) presumed: Vec<u32>,
    /// So many of those are presumed for every message. The rest are in groups.
    pub(crate) always_presumed: u32,
    pub(crate) others: Vec<u32>,
}

pub(crate) struct Entry {
    pub(crate) effect: Effect,
    /// Has the last word, if the twig only approximates it.
    pub(crate) expression: Option<Arc<Expression>>,
    pub(crate) ids: Range<u32>,
}

/// What it does that an entry's twig holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Evaluates,
    Strikes,
    /// The ids of a whole group are presumed.
    Presumes,
}

impl Deferred {
    /// Returns the entry's number. Those that belong to no group must all come first.
    pub(super) fn push(&mut self, effect: Effect, expression: Option<Arc<Expression>>, ids: &[u32]) -> u32 {
        let all = if effect == Effect::Evaluates { &mut self.others } else { &mut self.presumed };
        let start = all.len() as u32;
        all.extend_from_slice(ids);
        self.entries.push(Entry { effect, expression, ids: start..all.len() as u32 });
        self.entries.len() as u32 - 1
    }

    /// Adds a group, and returns its number. Its members have the numbers after that.
    pub(super) fn push_group<'a>(&mut self, members: impl Iterator<Item = &'a [u32]>) -> u32 {
        let group = self.push(Effect::Presumes, None, &[]);
        members.for_each(|ids| _ = self.push(Effect::Strikes, None, ids));
        self.entries[group as usize].ids.end = self.presumed.len() as u32;
        group
    }

    /// Whether an entry is a group, or a member of one.
    pub(crate) fn is_in_group(&self, entry: u32) -> bool {
        let entry = &self.entries[entry as usize];
        entry.effect != Effect::Evaluates && entry.ids.start >= self.always_presumed
    }

    pub(crate) fn ids(&self, entry: &Entry) -> &[u32] {
        slice(if entry.effect == Effect::Evaluates { &self.others } else { &self.presumed }, &entry.ids)
    }

    pub(super) fn memory(&self) -> usize {
        let expressions: usize =
            self.entries.iter().filter_map(|entry| entry.expression.as_deref()).map(Expression::memory).sum();
        expressions + bytes(&self.entries) + bytes(&self.presumed) + bytes(&self.others)
    }
}
