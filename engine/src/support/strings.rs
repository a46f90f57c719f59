//! Many strings in one allocation, known by their numbers.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::memory::bytes;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Strings {
    text: String,
    ends: Vec<usize>,
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// Appends a string, and returns its number.
    pub(crate) fn push(&mut self, text: &str) -> u32 {
        self.text.push_str(text);
        self.ends.push(self.text.len());
        self.len() as u32 - 1
    }

    #[inline]
    pub(crate) fn get(&self, number: u32) -> &str {
        let number = number as usize;
        &self.text[number.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[number]]
    }

    pub(crate) fn shrink_to_fit(&mut self) {
        self.text.shrink_to_fit();
        self.ends.shrink_to_fit();
    }

    pub(crate) fn memory(&self) -> usize {
        self.text.capacity() + bytes(&self.ends)
    }
}

/// [`Strings`] that has each string once.
#[derive(Default)]
pub(crate) struct Interner {
    pub(crate) strings: Strings,
    numbers: HashTable<u32>,
    hasher: RandomState,
}

impl Interner {
    pub(crate) fn intern(&mut self, text: &str) -> u32 {
        let Self { strings, numbers, hasher } = self;
        let hash = |&number: &u32| hasher.hash_one(strings.get(number));
        let entry = numbers.entry(hasher.hash_one(text), |&number| strings.get(number) == text, hash);
        *entry.or_insert_with(|| strings.push(text)).get()
    }
}
