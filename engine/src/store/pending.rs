//! The changes to one scope that are checked and planned, and wait to be indexed as one segment.
//!
//! Each distinct expression is planned once and gets a number, and the changes are a log of ids with those numbers.
//! Adding `1: /a`, `2: /b` and `3: /a`, and then removing 2 and 9, gives the texts `[/a, /b]` and the log
//! `[1, 0] [2, 1] [3, 0] [2, REMOVED] [9, REMOVED]`. The segment gets `/a` for 1 and 3. The removal of 9 is for the
//! writer to carry out in an older segment.

use std::hash::BuildHasher;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::buffer::Added;
use super::details::{Columns, Details, Row};
use super::ids::IdSet;
use super::part::Part;
use super::prefilter::{NeededValue, Prefilter, name_bit};
use super::segment::{Layout, Segment};
use super::slots::Slots;
use super::sources::{Source, Sources, Texts};
use crate::expression::{Namespaces, Parser, SubscriptionError, with_stack_for};
use crate::index::{Life, Plans};
use crate::plan::SubscriptionKind;
use crate::support::grouping::Groups;
use crate::support::memory::bytes;
use crate::support::strings::Interner;
use crate::tuning::Mechanism;

/// Stands in the log for the number of a text, where the change is a removal.
const REMOVED: u32 = u32::MAX;
/// Fewer needless texts are not worth planning the others again for.
const FEWEST_WASTED: usize = 1 << 12;

#[derive(Default)]
pub(super) struct Pending {
    layout: Arc<Layout>,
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
    /// The details of the changes, up to the last that has any.
    rows: Vec<Row>,
    names: Interner,
    /// The number of removals in the log.
    removals: usize,
    /// The last change to each id, among the first `searched`. Only replacements need it, so it is filled on demand.
    latest: HashMap<u32, usize>,
    searched: usize,
}

fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Pending {
    pub(super) fn new(layout: &Arc<Layout>) -> Self {
        Self { layout: Arc::clone(layout), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.changes.len()
    }

    pub(super) fn adds(&self) -> usize {
        self.changes.len() - self.removals
    }

    pub(super) fn memory(&self) -> usize {
        let logs = bytes(&self.changes) + bytes(&self.rows) + self.names.strings.memory();
        size_of::<Self>() + logs + self.texts.memory() + self.known.allocation_size() + self.plans.memory()
    }

    /// Whether many of the texts may belong to subscriptions that were removed again, or were refused.
    pub(super) fn is_wasteful(&self) -> bool {
        let refused = self.texts.len().max(self.texts.namespaces.len()).max(self.names.strings.len());
        self.removals + refused.saturating_sub(self.changes.len()) > self.changes.len() / 4 + FEWEST_WASTED
    }

    /// Returns the number of an expression. A new one is checked and planned first. `shared` gives `namespaces` for
    /// keeps. If the prefixes are many, only those that `text` uses are kept.
    pub(super) fn intern(
        &mut self,
        parser: &mut Parser,
        text: &str,
        namespaces: &Namespaces,
        shared: impl FnOnce() -> Arc<Namespaces>,
    ) -> Result<u32, SubscriptionError> {
        let bindings = if namespaces.are_many() {
            let used = namespaces.used_by(text);
            self.number_of(&used, || Arc::new(used.clone()))
        } else {
            self.number_of(namespaces, shared)
        };
        let hash = (self.hasher.hash_one((text, bindings)) >> 32) as u32;
        if let Some(&[_, number]) =
            self.known.find(spread(hash), |known| known[0] == hash && self.texts.get(known[1]) == (text, bindings))
        {
            return Ok(number);
        }
        let namespaces = &self.texts.namespaces[bindings as usize];
        let expression = parser.parse(text, namespaces, self.layout.ignore_namespaces)?;
        with_stack_for(expression.depth(), || self.plans.push(expression));
        let number = self.texts.push(text, bindings);
        self.known.insert_unique(spread(hash), [hash, number], |known| spread(known[0]));
        Ok(number)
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

    pub(super) fn kind(&self, text: u32) -> SubscriptionKind {
        self.plans.kind(text as usize)
    }

    #[inline]
    pub(super) fn add(&mut self, id: u32, text: u32, details: Details) {
        if !details.is_empty() {
            let name = details.name.map(|name| self.names.intern(name));
            self.rows.resize(self.changes.len(), Row::default());
            self.rows.push(Row { name, owner: details.owner, count: details.count.cloned() });
        }
        self.changes.push([id, text]);
    }

    /// Adds subscriptions that share an expression.
    pub(super) fn add_all<'a>(
        &mut self,
        parser: &mut Parser,
        (text, namespaces): Source,
        subscriptions: impl Iterator<Item = (u32, Details<'a>)>,
    ) -> Result<(), SubscriptionError> {
        let text = self.intern(parser, text, namespaces, || Arc::clone(namespaces))?;
        subscriptions.for_each(|(id, details)| self.add(id, text, details));
        Ok(())
    }

    pub(super) fn remove(&mut self, id: u32) {
        self.changes.push([id, REMOVED]);
        self.removals += 1;
    }

    /// Takes back all changes after the first `len`.
    pub(super) fn truncate(&mut self, len: usize) {
        self.removals -= self.changes.drain(len..).filter(|change| change[1] == REMOVED).count();
        self.rows.truncate(len);
        if self.searched > len {
            (self.latest, self.searched) = Default::default();
        }
    }

    /// A change's id, and whether it is an add.
    pub(super) fn change(&self, number: usize) -> (u32, bool) {
        (self.changes[number][0], self.changes[number][1] != REMOVED)
    }

    /// The number of the last change to `id`.
    pub(super) fn latest(&mut self, id: u32) -> Option<usize> {
        let unsearched = std::mem::replace(&mut self.searched, self.changes.len())..self.changes.len();
        self.latest.extend(unsearched.map(|number| (self.changes[number][0], number)));
        self.latest.get(&id).copied()
    }

    pub(super) fn name(&self, change: usize) -> Option<&str> {
        self.rows.get(change)?.name.map(|name| self.names.strings.get(name))
    }

    /// An add as the write buffer keeps it, with the value and the bits of the names that it needs.
    pub(super) fn added(&self, parser: &mut Parser, change: usize) -> (Added, Option<NeededValue>, u64) {
        let number = self.changes[change][1];
        let (text, namespaces) = self.texts.source(number);
        let expression =
            parser.parse(text, namespaces, self.layout.ignore_namespaces).expect("it parsed before").clone();
        let Row { owner, count, .. } = self.rows.get(change).cloned().unwrap_or_default();
        let (text, namespaces, name) = (text.into(), Arc::clone(namespaces), self.name(change).map(Box::from));
        let mut name_bits = 0;
        if Mechanism::Prefilter.is_on() {
            with_stack_for(expression.depth(), || {
                self.plans.needed_names(number as usize, |name| name_bits |= name_bit(name))
            });
        }
        (Added { expression, text, namespaces, name, owner, count }, self.needed_value(number), name_bits)
    }

    fn needed_value(&self, text: u32) -> Option<NeededValue> {
        if !Mechanism::Prefilter.is_on() {
            return None;
        }
        let is_flat = self.plans.is_flat(text as usize);
        self.plans.needed_value(text as usize).map(|(name, value)| NeededValue::new(name, value, is_flat))
    }

    /// Returns `None` if some expression needs no value, since no message could then skip the segment.
    fn prefilter(&self) -> Option<Prefilter> {
        let mut prefilter = Prefilter::with_room(self.plans.len());
        (0..self.plans.len() as u32)
            .try_for_each(|number| self.needed_value(number).map(|needed| prefilter.add(needed)))?;
        Some(prefilter)
    }

    /// Leaves it empty.
    fn take_sources(&mut self) -> (Sources, Plans) {
        let empty = Self::new(&self.layout);
        let Self { mut texts, plans, mut changes, rows, names, .. } = std::mem::replace(self, empty);
        // From the newest back, a removal cancels the add before it.
        let mut removed = IdSet::default();
        for [id, text] in changes.iter_mut().rev() {
            if *text == REMOVED {
                removed.insert(*id);
            } else if removed.remove(*id) {
                *text = REMOVED;
            }
        }
        let added = changes.iter().filter(|change| change[1] != REMOVED);
        let ids = Groups::new(texts.len(), added.map(|&[id, text]| (text, id)));
        let slots = Slots::new(ids.all());
        let rows = changes.iter().zip(rows).filter(|(change, _)| change[1] != REMOVED);
        let columns = Columns::new(slots.len(), names.strings, rows.map(|(change, row)| (slots.of(change[0]), row)));
        texts.shrink_to_fit();
        (Sources { texts, ids, slots, columns, text_numbers: OnceLock::new() }, plans)
    }

    /// Moves all the subscriptions into a new segment, if any are left.
    pub(super) fn take_part(&mut self, life: Life) -> Option<Part> {
        // The texts of refused sets would otherwise stay for as long as the segment does.
        if self.texts.len() > 2 * self.adds() + FEWEST_WASTED {
            self.compact();
        }
        let shards = if self.plans.len() < self.layout.fewest_to_split { 1 } else { self.layout.shards };
        let prefilter = (life == Life::Short).then(|| self.prefilter()).flatten();
        let (sources, indexes) = self.take_with(|sources, plans| {
            (sources.ids.len() > 0).then(|| plans.build(shards, life, |text| sources.ids.get(text)))
        });
        Some(Part::new(Segment::new(sources, indexes?, prefilter, Arc::clone(&self.layout))))
    }

    /// If `build` panics, the subscriptions stay. A host may carry on after that, and must not miss their matches.
    fn take_with<T>(&mut self, build: impl FnOnce(&Sources, Plans) -> T) -> (Sources, T) {
        let (sources, plans) = self.take_sources();
        match panic::catch_unwind(AssertUnwindSafe(|| build(&sources, plans))) {
            Ok(built) => (sources, built),
            Err(panic) => {
                self.refill(&sources);
                panic::resume_unwind(panic)
            }
        }
    }

    /// Drops the removals, with the adds that they cancel.
    pub(super) fn compact(&mut self) {
        let sources = self.take_sources().0;
        self.refill(&sources);
    }

    fn refill(&mut self, sources: &Sources) {
        let (all, mut parser) = (sources.all_bits(), self.layout.parser());
        sources
            .list(&all)
            .for_each(|(source, left)| self.add_all(&mut parser, source, left).expect("it parsed before"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_outlive_a_panic_in_indexing() {
        let layout = Arc::new(Layout::new(&crate::Options::default(), 1));
        let (mut pending, details) = (Pending::new(&layout), Details { owner: Some(9), ..Details::default() });
        pending
            .add_all(&mut layout.parser(), ("/a", &Arc::default()), [(1, details), (2, details)].into_iter())
            .unwrap();
        let failing = AssertUnwindSafe(|| pending.take_with(|_, _| panic!("a fault in indexing")));
        assert!(panic::catch_unwind(failing).is_err());

        let part = pending.take_part(Life::Long).unwrap();
        let left = part.list().flat_map(|((text, _), left)| left.map(move |(id, details)| (id, text, details.owner)));
        assert_eq!(left.collect::<Vec<_>>(), [(1, "/a", Some(9)), (2, "/a", Some(9))]);
    }
}
