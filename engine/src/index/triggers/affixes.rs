//! The prefixes or the suffixes that are tested on one field, sorted. Suffixes are kept and sought backwards.
//!
//! Of `ab`, `abc`, `abd` and `b`, the last one that sorts no later than the value `abe` is `abd`. Any prefix of the
//! value is a prefix of that entry too, and each entry links to its longest one. So one binary search and a walk along
//! the links, from `abd` to `ab`, find them all.

use std::ops::Range;

use smallvec::SmallVec;

use super::keys::Found;
use crate::support::grouping::slice;
use crate::support::memory::bytes;
use crate::support::words::{starts_with, word_at};

struct Entry {
    text: Range<u32>,
    /// The longest other entry that this one starts with.
    shorter: Option<u32>,
    found: Found,
}

#[derive(Default)]
pub(super) struct Affixes {
    /// For suffixes, the length of the longest.
    reversed_len: Option<usize>,
    /// What all entries start with. It is left out of the rest.
    common: Box<[u8]>,
    /// The first 8 bytes of each, as a number in the same order, for a search without branches.
    heads: Vec<u64>,
    entries: Vec<Entry>,
    text: Vec<u8>,
}

fn head(text: &[u8]) -> u64 {
    word_at(text, 0).swap_bytes()
}

impl Affixes {
    pub(super) fn of_suffixes(suffixes: Vec<(&[u8], Found)>) -> Self {
        let reversed: Vec<Vec<u8>> = suffixes.iter().map(|(text, _)| text.iter().rev().copied().collect()).collect();
        let entries = reversed.iter().zip(suffixes).map(|(text, (_, found))| (&text[..], found)).collect();
        Self { reversed_len: reversed.iter().map(Vec::len).max(), ..Self::of_prefixes(entries) }
    }

    pub(super) fn of_prefixes(mut prefixes: Vec<(&[u8], Found)>) -> Self {
        prefixes.sort_unstable_by_key(|(text, _)| *text);
        let (first, last) = (prefixes[0].0, prefixes[prefixes.len() - 1].0);
        let common = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let mut this = Self { common: first[..common].into(), ..Self::default() };
        for (text, found) in prefixes {
            let (text, start) = (&text[common..], this.text.len() as u32);
            let shorter = this.longest_prefix(this.entries.len(), text);
            this.text.extend_from_slice(text);
            this.heads.push(head(text));
            this.entries.push(Entry { text: start..this.text.len() as u32, shorter, found });
        }
        this
    }

    fn text(&self, entry: &Entry) -> &[u8] {
        slice(&self.text, &entry.text)
    }

    fn chain(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(first, |&number| self.entries[number as usize].shorter)
    }

    /// `before` counts the entries that sort no later than `value`.
    fn longest_prefix(&self, before: usize, value: &[u8]) -> Option<u32> {
        self.chain((before as u32).checked_sub(1))
            .find(|&number| starts_with(value, self.text(&self.entries[number as usize])))
    }

    /// Reports each one that `value` has.
    pub(super) fn search(&self, value: &[u8], mut report: impl FnMut(Found)) {
        let mut reversed = SmallVec::<[u8; 64]>::new();
        let mut value = value;
        if let Some(len) = self.reversed_len {
            reversed.extend_from_slice(&value[value.len().saturating_sub(len)..]);
            reversed.reverse();
            value = &reversed;
        }
        if !starts_with(value, &self.common) {
            return;
        }
        let value = &value[self.common.len()..];
        let wanted = head(value);
        let mut before = self.heads.partition_point(|&head| head <= wanted);
        if before > 0 && self.heads[before - 1] == wanted && self.text(&self.entries[before - 1]) > value {
            let ties = self.heads[..before].partition_point(|&head| head < wanted);
            before = ties + self.entries[ties..before].partition_point(|entry| self.text(entry) <= value);
        }
        self.chain(self.longest_prefix(before, value)).for_each(|number| report(self.entries[number as usize].found));
    }

    /// Each string as it was written, with its posting list.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Vec<u8>, u32)> {
        self.entries.iter().map(|entry| {
            let mut text = [&self.common, self.text(entry)].concat();
            if self.reversed_len.is_some() {
                text.reverse();
            }
            (text, entry.found.list)
        })
    }

    pub(super) fn memory(&self) -> usize {
        self.common.len() + bytes(&self.heads) + bytes(&self.entries) + bytes(&self.text)
    }
}
