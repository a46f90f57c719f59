//! Changes that are checked and planned, and wait to be indexed as one segment.
//!
//! Each distinct expression is planned once and gets a number, and the changes are a log of ids with those numbers.
//! Adding `1: /a`, `2: /b` and `3: /a`, and then removing 2 and 9, gives the texts `[/a, /b]` and the log
//! `[1, 0] [2, 1] [3, 0] [2, REMOVED] [9, REMOVED]`. Its net effect is `/a` for 1 and 3, and that an older segment
//! loses 9.

use std::hash::BuildHasher;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::buffer::Added;
use super::ids::IdSet;
use super::prefilter::{NeededValue, Prefilter};
use super::sources::{Sources, Texts, list};
use super::{Layout, Segment};
use crate::expression::{Namespaces, Parser, SubscriptionError, with_stack_for};
use crate::index::{Index, Life, Plans};
use crate::plan::SubscriptionKind;
use crate::support::grouping::Groups;
use crate::tuning::Mechanism;

/// Stands in the log for the number of a text, where the change is a removal.
const REMOVED: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Pending {
    layout: Layout,
    parser: Parser,
    texts: Texts,
    /// Finds a text's number. The high half of its hash is stored too, so that growing and missing need not read the
    /// text.
    known: HashTable<[u32; 2]>,
    hasher: RandomState,
    bindings: HashMap<Arc<Namespaces>, u32>,
    last_bindings: u32,
    plans: Plans,
    /// The log of changes: each is an id and the number of its text.
    changes: Vec<[u32; 2]>,
    /// The number of removals since the log was last compacted.
    removals: usize,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Pending {
    pub(super) fn new(layout: Layout) -> Self {
        Self { parser: layout.parser(), layout, ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.changes.len()
    }

    /// Whether many of the texts may belong to subscriptions that were removed again, or were refused.
    pub(super) fn is_wasteful(&self) -> bool {
        let refused = self.texts.len().max(self.texts.namespaces.len()).saturating_sub(self.changes.len());
        self.removals + refused > self.changes.len() / 4 + (1 << 12)
    }

    /// Returns the number by which `intern` knows these prefixes. If the prefixes are many, only those that `text` uses
    /// are kept. Otherwise the number serves for any text.
    pub(super) fn bindings(
        &mut self,
        text: &str,
        namespaces: &Namespaces,
        shared: impl FnOnce() -> Arc<Namespaces>,
    ) -> u32 {
        if namespaces.are_many() {
            let used = namespaces.used_by(text);
            return self.number_of(&used, || Arc::new(used.clone()));
        }
        self.number_of(namespaces, shared)
    }

    fn number_of(&mut self, namespaces: &Namespaces, shared: impl FnOnce() -> Arc<Namespaces>) -> u32 {
        let last = self.texts.namespaces.get(self.last_bindings as usize);
        if !last.is_some_and(|last| std::ptr::eq(&**last, namespaces) || **last == *namespaces) {
            self.last_bindings = self.bindings.get(namespaces).copied().unwrap_or_else(|| {
                let (namespaces, number) = (shared(), self.texts.namespaces.len() as u32);
                self.texts.namespaces.push(Arc::clone(&namespaces));
                self.bindings.insert(namespaces, number);
                number
            });
        }
        self.last_bindings
    }

    /// Returns the number of an expression. A new one is checked and planned first.
    pub(super) fn intern(&mut self, text: &str, bindings: u32) -> Result<u32, SubscriptionError> {
        let hash = (self.hasher.hash_one((text, bindings)) >> 32) as u32;
        if let Some(&[_, number]) =
            self.known.find(spread(hash), |known| known[0] == hash && self.texts.get(known[1]) == (text, bindings))
        {
            return Ok(number);
        }
        let namespaces = &self.texts.namespaces[bindings as usize];
        let expression = self.parser.parse(text, namespaces, self.layout.ignore_namespaces)?;
        with_stack_for(expression.depth(), || self.plans.push(expression));
        let number = self.texts.push(text, bindings);
        self.known.insert_unique(spread(hash), [hash, number], |known| spread(known[0]));
        Ok(number)
    }

    pub(super) fn kind(&self, number: u32) -> SubscriptionKind {
        self.plans.kind(number as usize)
    }

    /// A subscription as the write buffer keeps it.
    pub(super) fn added(&mut self, id: u32, number: u32) -> Added {
        let (text, namespaces) = self.texts.with_namespaces(number);
        let expression = self.parser.parse(text, namespaces, self.layout.ignore_namespaces).expect("it parsed before");
        Added { expression: expression.clone(), id, text: text.into(), namespaces: Arc::clone(namespaces) }
    }

    pub(super) fn needed_value(&self, number: u32) -> Option<NeededValue> {
        if !Mechanism::Prefilter.is_on() {
            return None;
        }
        self.plans.needed_value(number as usize).map(|(name, value)| NeededValue::new(name, value))
    }

    /// Returns `None` if some expression needs no value, since no message could then skip the segment.
    fn prefilter(&self) -> Option<Prefilter> {
        let mut prefilter = Prefilter::with_room(self.plans.len());
        (0..self.plans.len() as u32)
            .try_for_each(|number| self.needed_value(number).map(|needed| prefilter.add(needed)))?;
        Some(prefilter)
    }

    /// Adds subscriptions that share an expression.
    pub(super) fn add_all(
        &mut self,
        text: &str,
        namespaces: &Arc<Namespaces>,
        ids: &[u32],
    ) -> Result<(), SubscriptionError> {
        let bindings = self.bindings(text, namespaces, || Arc::clone(namespaces));
        let text = self.intern(text, bindings)?;
        self.changes.extend(ids.iter().map(|&id| [id, text]));
        Ok(())
    }

    pub(super) fn add(&mut self, id: u32, text: u32) {
        self.changes.push([id, text]);
    }

    pub(super) fn remove(&mut self, id: u32) {
        self.changes.push([id, REMOVED]);
        self.removals += 1;
    }

    /// A change's id, with its text unless it was removed.
    pub(super) fn change(&self, number: usize) -> (u32, Option<u32>) {
        let [id, text] = self.changes[number];
        (id, (text != REMOVED).then_some(text))
    }

    /// Takes back all changes after the first `len`. They must be adds.
    pub(super) fn undo_adds(&mut self, len: usize) -> impl Iterator<Item = u32> {
        self.changes.drain(len..).map(|[id, _]| id)
    }

    pub(super) fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.layout.clone()))
    }

    fn into_parts(self) -> (Sources, Plans) {
        let Self { mut texts, plans, mut changes, .. } = self;
        // From the newest back, a removal cancels the add before it, or else one in an older segment.
        let mut removed = IdSet::default();
        for [id, text] in changes.iter_mut().rev() {
            if *text == REMOVED {
                removed.insert(*id);
            } else if removed.remove(*id) {
                *text = REMOVED;
            }
        }
        let added = changes.iter().filter(|change| change[1] != REMOVED).map(|&[id, text]| (text, id));
        let ids = Groups::new(texts.len(), added.clone());
        texts.shrink_to_fit();
        let (least, greatest) =
            added.fold((u32::MAX, 0), |(least, greatest), (_, id)| (id.min(least), id.max(greatest)));
        (Sources { texts, ids, id_range: least..=greatest, removed }, plans)
    }

    /// Moves all the changes into a new segment.
    pub(super) fn take_segment(&mut self, life: Life) -> Segment {
        let shards = if self.plans.len() < self.layout.fewest_to_split { 1 } else { self.layout.shards };
        let prefilter = (life == Life::Short).then(|| self.prefilter()).flatten();
        let (sources, indexes) =
            self.take_with(|sources, plans| plans.build(shards, life, |text| sources.ids.get(text)));
        Segment {
            index_bytes: indexes.iter().map(Index::memory).sum::<usize>() + indexes[0].symbols.memory(),
            indexes,
            prefilter,
            by_id: OnceLock::new(),
            patterns: OnceLock::new(),
            sources,
            layout: self.layout.clone(),
        }
    }

    /// If `build` panics, the changes stay. A host may carry on after that, and must not miss their matches.
    fn take_with<T>(&mut self, build: impl FnOnce(&Sources, Plans) -> T) -> (Sources, T) {
        let (sources, plans) = self.take().into_parts();
        match panic::catch_unwind(AssertUnwindSafe(|| build(&sources, plans))) {
            Ok(built) => (sources, built),
            Err(panic) => {
                self.replay([&sources].into_iter(), || false);
                panic::resume_unwind(panic)
            }
        }
    }

    /// The same changes, less those that cancel out.
    pub(super) fn compacted(self) -> Self {
        let mut pending = Self::new(self.layout.clone());
        pending.replay([&self.into_parts().0].into_iter(), || false);
        pending
    }

    /// Fills this empty log with the net effect of `sources`, given oldest first, unless `stop` cuts that short.
    pub(super) fn replay<'a>(
        &mut self,
        sources: impl DoubleEndedIterator<Item = &'a Sources>,
        stop: impl Fn() -> bool,
    ) {
        let removed = list(sources, |text, namespaces, ids| {
            self.add_all(text, namespaces, ids).expect("it parsed before");
            !stop()
        });
        self.changes.splice(..0, removed.iter().map(|id| [id, REMOVED]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_outlive_a_panic_in_indexing() {
        let mut pending = Pending::new(Layout::new(&crate::Options::default(), 1));
        pending.remove(7);
        pending.add_all("/a", &Arc::default(), &[1, 2]).unwrap();
        let failing = AssertUnwindSafe(|| pending.take_with(|_, _| panic!("a fault in indexing")));
        assert!(panic::catch_unwind(failing).is_err());

        let sources = pending.take_segment(Life::Long).sources;
        assert_eq!((sources.texts.get(0).0, sources.ids.get(0)), ("/a", &[1, 2][..]));
        assert!(sources.removed.contains(7));
    }
}
