//! The `starts-with` constants of one channel, sorted.

use std::ops::Range;

use super::keys::Found;
use crate::support::memory::bytes;
use crate::support::words::word_at;

struct Prefix {
    text: Range<u32>,
    /// The longest other prefix that this one starts with.
    shorter: Option<u32>,
    found: Found,
}

pub(crate) struct Prefixes {
    /// What all prefixes start with. It is left out of the rest.
    common: Box<[u8]>,
    /// The first 8 bytes of each, as a number in the same order, for a search without branches.
    heads: Vec<u64>,
    prefixes: Vec<Prefix>,
    text: Vec<u8>,
}

fn head(text: &[u8]) -> u64 {
    word_at(text, 0).swap_bytes()
}

impl Prefixes {
    pub(super) fn new(mut entries: Vec<(&[u8], Found)>) -> Self {
        entries.sort_unstable_by_key(|(text, _)| *text);
        let (first, last) = (entries[0].0, entries[entries.len() - 1].0);
        let common = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let mut this =
            Self { common: first[..common].into(), heads: Vec::new(), prefixes: Vec::new(), text: Vec::new() };
        for (text, found) in entries {
            let (text, start) = (&text[common..], this.text.len() as u32);
            let shorter = this.longest_prefix(this.prefixes.len(), text);
            this.text.extend_from_slice(text);
            this.heads.push(head(text));
            this.prefixes.push(Prefix { text: start..this.text.len() as u32, shorter, found });
        }
        this
    }

    fn text(&self, prefix: &Prefix) -> &[u8] {
        &self.text[prefix.text.start as usize..prefix.text.end as usize]
    }

    fn chain(&self, first: Option<u32>) -> impl Iterator<Item = u32> {
        std::iter::successors(first, |&number| self.prefixes[number as usize].shorter)
    }

    /// Any prefix of `value` is also one of the last entry that sorts no later; `before` counts those entries.
    fn longest_prefix(&self, before: usize, value: &[u8]) -> Option<u32> {
        self.chain((before as u32).checked_sub(1))
            .find(|&number| value.starts_with(self.text(&self.prefixes[number as usize])))
    }

    /// Reports each prefix of `value`.
    pub(crate) fn search(&self, value: &[u8], mut report: impl FnMut(Found)) {
        let Some(value) = value.strip_prefix(&*self.common) else { return };
        let wanted = head(value);
        let mut before = self.heads.partition_point(|&head| head <= wanted);
        if before > 0 && self.heads[before - 1] == wanted && self.text(&self.prefixes[before - 1]) > value {
            let ties = self.heads[..before].partition_point(|&head| head < wanted);
            before = ties + self.prefixes[ties..before].partition_point(|prefix| self.text(prefix) <= value);
        }
        self.chain(self.longest_prefix(before, value)).for_each(|number| report(self.prefixes[number as usize].found));
    }

    pub(super) fn memory(&self) -> usize {
        self.common.len() + bytes(&self.heads) + bytes(&self.prefixes) + bytes(&self.text)
    }
}
