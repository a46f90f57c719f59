//! Gives dense numbers to strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Numbers pairs of a tag and a string, from 0 in the order in which they are first seen.
#[derive(Clone, Default)]
pub(crate) struct Interner {
    table: HashTable<Slot>,
    entries: Vec<Entry>,
    text: String,
    hasher: RandomState,
}

/// It has the hash, so that growing a large table need not fetch every string.
#[derive(Clone)]
struct Slot {
    hash: u32,
    id: u32,
}

/// The table takes its place from the low bits of a hash, and its tag from the high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) * (1 << 32 | 1)
}

#[derive(Clone)]
struct Entry {
    tag: u32,
    start: u32,
    end: u32,
}

impl Interner {
    #[inline]
    pub(crate) fn find(&self, tag: u32, text: &str) -> Option<u32> {
        self.find_hashed(self.hash(tag, text), tag, text)
    }

    #[inline]
    pub(crate) fn intern(&mut self, tag: u32, text: &str) -> u32 {
        let hash = self.hash(tag, text);
        self.find_hashed(hash, tag, text).unwrap_or_else(|| self.add(hash, tag, text))
    }

    #[inline]
    fn hash(&self, tag: u32, text: &str) -> u32 {
        (self.hasher.hash_one((tag, text)) >> 32) as u32
    }

    #[inline]
    fn find_hashed(&self, hash: u32, tag: u32, text: &str) -> Option<u32> {
        let is_it = |slot: &Slot| slot.hash == hash && self.tag(slot.id) == tag && self.has_text(slot.id, text);
        self.table.find(widen(hash), is_it).map(|slot| slot.id)
    }

    #[cold]
    fn add(&mut self, hash: u32, tag: u32, text: &str) -> u32 {
        let (id, start) = (self.entries.len() as u32, self.text.len() as u32);
        self.text.push_str(text);
        self.entries.push(Entry { tag, start, end: self.text.len() as u32 });
        self.table.insert_unique(widen(hash), Slot { hash, id }, |slot| widen(slot.hash));
        id
    }

    #[inline]
    pub(crate) fn tag(&self, id: u32) -> u32 {
        self.entries[id as usize].tag
    }

    #[inline]
    pub(crate) fn text(&self, id: u32) -> &str {
        let entry = &self.entries[id as usize];
        &self.text[entry.start as usize..entry.end as usize]
    }

    #[inline]
    pub(crate) fn text_bytes(&self, id: u32) -> &[u8] {
        let entry = &self.entries[id as usize];
        &self.text.as_bytes()[entry.start as usize..entry.end as usize]
    }

    #[inline(always)]
    pub(crate) fn has_text(&self, id: u32, text: &str) -> bool {
        let known = self.text_bytes(id);
        known.len() == text.len() && crate::support::words::starts_with(known, text.as_bytes())
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Roughly the memory in use, with an allowance for tables that others keep beside each entry.
    pub(crate) fn bytes(&self) -> usize {
        self.text.len() + self.entries.len() * 48
    }
}
