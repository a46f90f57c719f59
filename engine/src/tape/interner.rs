//! Gives dense numbers to strings.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// Numbers pairs of a tag and a string, from 0 in the order in which they are first seen.
#[derive(Default)]
pub(crate) struct Interner {
    table: HashTable<u32>,
    entries: Vec<Entry>,
    text: String,
    hasher: RandomState,
}

struct Entry {
    tag: u32,
    start: u32,
    end: u32,
}

impl Interner {
    #[inline]
    pub(crate) fn find(&self, tag: u32, text: &str) -> Option<u32> {
        self.table
            .find(self.hasher.hash_one((tag, text)), |&id| self.tag(id) == tag && self.has_text(id, text))
            .copied()
    }

    #[inline]
    pub(crate) fn intern(&mut self, tag: u32, text: &str) -> u32 {
        self.find(tag, text).unwrap_or_else(|| self.add(tag, text))
    }

    #[cold]
    fn add(&mut self, tag: u32, text: &str) -> u32 {
        let (id, start) = (self.entries.len() as u32, self.text.len() as u32);
        self.text.push_str(text);
        self.entries.push(Entry { tag, start, end: self.text.len() as u32 });
        let hash = |&id: &u32| {
            let entry = &self.entries[id as usize];
            self.hasher.hash_one((entry.tag, &self.text[entry.start as usize..entry.end as usize]))
        };
        self.table.insert_unique(hash(&id), id, hash);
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
        known.len() == text.len() && crate::words::starts_with(known, text.as_bytes())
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
