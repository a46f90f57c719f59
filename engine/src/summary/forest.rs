//! The distinct subscriptions, each below one that covers it. The roots are those that nothing covers.

use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use hashbrown::{HashSet, HashTable};

use super::index::Index;
use super::keys::Offers;
use super::proof::covers_within;
use super::read::Source;

/// The steps that each change earns for its searches, and as many again for each few ops of its tree.
/// They bound the time that near-equal twigs can take, at the price of a cover that is missed.
const EARNED: usize = 2048;
const OPS_PER_EARNING: usize = 32;
/// What is not spent is kept, up to this.
const MOST_CREDIT: usize = 1 << 17;
/// Fetching a candidate's tree takes about as long as this many steps.
const FETCH: usize = 8;

struct Entry {
    source: Arc<Source>,
    /// One with none is kept only while it holds several others together. It is never a root.
    uses: usize,
    /// Its cover, and its place among that one's children.
    parent: Option<(u32, usize)>,
    children: Vec<u32>,
}

pub(super) struct Forest {
    entries: Vec<Option<Entry>>,
    free: Vec<u32>,
    distinct: HashTable<(u64, u32)>,
    /// Of the roots.
    index: Index,
    credit: usize,
    /// The slots that have become or ceased to be roots.
    pub(super) changed: HashSet<u32>,
}

impl Default for Forest {
    fn default() -> Self {
        let (entries, free, distinct, index, changed) = Default::default();
        Self { entries, free, distinct, index, changed, credit: MOST_CREDIT }
    }
}

impl Forest {
    pub(super) fn root(&self, slot: u32) -> Option<&Arc<Source>> {
        self.entries[slot as usize].as_ref().filter(|entry| entry.parent.is_none()).map(|entry| &entry.source)
    }

    pub(super) fn roots(&self) -> Vec<&Source> {
        (0..self.entries.len() as u32).filter_map(|slot| self.root(slot)).map(|source| &**source).collect()
    }

    fn entry(&mut self, slot: u32) -> &mut Entry {
        self.entries[slot as usize].as_mut().expect("the slot is in use")
    }

    /// Returns the slot to [`release`](Self::release).
    pub(super) fn add(&mut self, source: Source) -> u32 {
        let hash = source.hash();
        let is_like =
            |slot: u32| self.entries[slot as usize].as_ref().is_some_and(|entry| entry.source.is_like(&source));
        if let Some(&(_, slot)) = self.distinct.find(hash, |&(other, slot)| other == hash && is_like(slot)) {
            self.entry(slot).uses += 1;
            return slot;
        }
        let slot = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.entries.len() as u32 - 1
        });
        self.entries[slot as usize] =
            Some(Entry { source: Arc::new(source), uses: 1, parent: None, children: Vec::new() });
        self.distinct.insert_unique(hash, (hash, slot), |&(hash, _)| hash);
        self.settle(slot);
        slot
    }

    /// Puts an entry that has no place below a root, or makes it one and puts the roots that it covers below it.
    fn settle(&mut self, slot: u32) {
        let source = Arc::clone(&self.entry(slot).source);
        let (tree, offers) = (&source.tree, Offers::of(&source.tree));
        let earned = EARNED * (1 + tree.size / OPS_PER_EARNING) / 2;
        let Self { entries, index, credit, .. } = self;
        let fetch = |slot: u32, credit: &mut usize| {
            *credit = credit.saturating_sub(FETCH);
            &entries[slot as usize].as_ref().expect("a root is in use").source.tree
        };
        *credit = (*credit).min(MOST_CREDIT) + earned;
        let is_cover = |root, credit: &mut usize| covers_within(fetch(root, credit), tree, credit);
        if let Some(cover) = index.find_general(&offers, credit, is_cover) {
            return self.attach(slot, cover);
        }
        let (needs, mut covered) = (source.is_exact.then(|| index.needs(tree)), Vec::new());
        if let Some(needs) = &needs {
            let mut seen = HashSet::new();
            *credit += earned;
            index.each_specific(needs, credit, |root, credit| {
                if !seen.contains(&root) && covers_within(tree, fetch(root, credit), credit) {
                    seen.insert(root);
                    covered.push(root);
                    // Each success shortens the summary, so a cover of very many finds them all.
                    *credit += EARNED;
                }
            });
        }
        for root in covered {
            self.uproot(root);
            self.attach(root, slot);
        }
        self.index.insert(slot, offers, needs);
        self.changed.insert(slot);
    }

    fn uproot(&mut self, slot: u32) {
        let tree = self.entry(slot).source.tree.clone();
        self.index.remove(slot, &tree);
        self.changed.insert(slot);
    }

    fn attach(&mut self, slot: u32, cover: u32) {
        let siblings = &mut self.entry(cover).children;
        siblings.push(slot);
        self.entry(slot).parent = Some((cover, siblings.len() - 1));
    }

    pub(super) fn release(&mut self, slot: u32) {
        let entry = self.entry(slot);
        entry.uses -= 1;
        if entry.uses > 0 || entry.parent.is_some() {
            return self.prune(slot);
        }
        self.uproot(slot);
        let (mut pending, mut orphans) = (vec![slot], Vec::new());
        while let Some(slot) = pending.pop() {
            match self.entry(slot).uses {
                0 => pending.extend(self.forget(slot).children),
                _ => orphans.push(slot),
            }
        }
        // In a scrambled order, a run of thresholds does not all land on its next, to come back when that goes too.
        orphans.sort_by_cached_key(|&orphan| FixedState::default().hash_one((slot, orphan)));
        for orphan in orphans {
            self.entry(orphan).parent = None;
            self.settle(orphan);
        }
    }

    /// Takes out a covered entry that is not used, unless it has several children to move.
    fn prune(&mut self, slot: u32) {
        let entry = self.entry(slot);
        let (0, Some((cover, place)), 0 | 1) = (entry.uses, entry.parent, entry.children.len()) else { return };
        let heir = self.forget(slot).children.pop();
        let siblings = &mut self.entry(cover).children;
        siblings.extend(heir);
        siblings.swap_remove(place);
        if let Some(&moved) = siblings.get(place) {
            self.entry(moved).parent = Some((cover, place));
        }
        // The cover has lost a child at most, so this goes no further up.
        self.prune(cover);
    }

    fn forget(&mut self, slot: u32) -> Entry {
        let entry = self.entries[slot as usize].take().expect("the slot is in use");
        if let Ok(found) = self.distinct.find_entry(entry.source.hash(), |&(_, other)| other == slot) {
            found.remove();
        }
        self.free.push(slot);
        entry
    }
}
