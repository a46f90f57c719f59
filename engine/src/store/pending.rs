//! Changes that are checked and planned, and wait to be indexed.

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
use crate::support::grouping::Groups;

/// In place of the number of a text.
const REMOVED: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Pending {
    layout: Layout,
    parser: Parser,
    texts: Texts,
    /// Each text's number, under the high half of its hash so that growing and missing need not read it.
    known: HashTable<[u32; 2]>,
    hasher: RandomState,
    bindings: HashMap<Arc<Namespaces>, u32>,
    last_bindings: u32,
    plans: Plans,
    /// Ids with their texts, in order.
    changes: Vec<[u32; 2]>,
    /// Since it was last compacted.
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

    /// Whether much of what it holds may have been removed again, or was refused.
    pub(super) fn is_wasteful(&self) -> bool {
        let refused = self.texts.len().max(self.texts.namespaces.len()).saturating_sub(self.changes.len());
        self.removals + refused > self.changes.len() / 4 + (1 << 12)
    }

    /// The number by which `intern` knows these prefixes for `text`. Unless they are many, it serves for any text.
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

    /// Checks and plans an expression, unless it has before, and returns its number.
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

    /// A subscription as the write buffer keeps it.
    pub(super) fn added(&mut self, id: u32, number: u32) -> Added {
        let (text, namespaces) = self.texts.with_namespaces(number);
        let expression = self.parser.parse(text, namespaces, self.layout.ignore_namespaces).expect("it parsed before");
        Added { expression: expression.clone(), id, text: text.into(), namespaces: Arc::clone(namespaces) }
    }

    pub(super) fn needed_value(&self, number: u32) -> Option<NeededValue> {
        self.plans.needed_value(number as usize).map(|(name, value)| NeededValue::new(name, value))
    }

    fn prefilter(&self) -> Option<Prefilter> {
        let mut prefilter = Prefilter::with_room(self.plans.len());
        (0..self.plans.len() as u32)
            .try_for_each(|number| self.needed_value(number).map(|needed_value| prefilter.add(needed_value)))?;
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

    /// Indexes the changes, and is left empty.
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

    /// Takes on the net effect of `sources`, given oldest first, unless `stop` cuts that short. It must be empty.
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
