//! The texts that one field's value may be a part of, as in `contains('tea coffee', drink)`, in a suffix array.
//!
//! `tea` and `eat` have the suffixes `a`, `at`, `ea`, `eat`, `t` and `tea`, in that order. A value is a part of a text
//! if one of its suffixes starts with the value, and all those stand together: `ea` finds `ea` and `eat`.

use super::keys::Found;
use crate::support::memory::bytes;
use crate::support::words::{self, word_at};

/// Suffixes are sorted by so many bytes, which bounds the work for a text that repeats itself.
const SORTED: usize = 64;
/// Follows each text, so that no value runs on into the next. UTF-8 has no such byte.
const END: u8 = 0xff;

#[derive(Default)]
pub(super) struct Substrings {
    text: Vec<u8>,
    /// Where each text starts, and what it gives.
    entries: Vec<(u32, Found)>,
    /// The first 4 bytes of each suffix, which spare most comparisons a look at the text, and then where it starts.
    suffixes: Vec<[u32; 2]>,
}

/// The first 4 bytes, as a number in the same order.
fn head(text: &[u8]) -> u32 {
    (word_at(text, 0) as u32).swap_bytes()
}

impl Substrings {
    pub(super) fn new(texts: Vec<(&[u8], Found)>) -> Self {
        let mut this = Self::default();
        for (text, found) in texts {
            this.entries.push((this.text.len() as u32, found));
            this.text.extend_from_slice(text);
            this.text.push(END);
        }
        let starts = (0..this.text.len()).filter(|&at| this.text[at] != END);
        let mut suffixes = Vec::with_capacity(this.text.len() - this.entries.len());
        suffixes.extend(starts.map(|at| [head(&this.text[at..]), at as u32]));
        suffixes.sort_unstable_by(|a, b| {
            a[0].cmp(&b[0]).then_with(|| this.start(a[1], SORTED).cmp(this.start(b[1], SORTED)))
        });
        Self { suffixes, ..this }
    }

    /// The first `len` bytes of a suffix.
    fn start(&self, suffix: u32, len: usize) -> &[u8] {
        let rest = &self.text[suffix as usize..];
        &rest[..len.min(rest.len())]
    }

    fn entry(&self, number: usize) -> &[u8] {
        let end = self.entries.get(number + 1).map_or(self.text.len(), |next| next.0 as usize);
        &self.text[self.entries[number].0 as usize..end - 1]
    }

    /// Reports each text that `value` is a part of, perhaps more than once. The empty value is a part of none.
    pub(super) fn search(&self, value: &[u8], mut report: impl FnMut(Found)) {
        let (part, wanted) = (&value[..value.len().min(SORTED)], head(value));
        // The bytes of a head that the value has.
        let mask = !u32::MAX.unbounded_shr(8 * value.len().min(4) as u32);
        let order = |&[head, suffix]: &[u32; 2]| {
            (head & mask).cmp(&wanted).then_with(|| self.start(suffix, part.len()).cmp(part))
        };
        let rest = &self.suffixes[self.suffixes.partition_point(|suffix| order(suffix).is_lt())..];
        if value.is_empty() || rest.first().is_none_or(|suffix| order(suffix).is_ne()) {
            return;
        }
        // A letter may stand many times in each text, and a long value takes long to compare at each place. Searching
        // each text once then takes less.
        let most = 2 * self.entries.len() * SORTED / value.len().max(SORTED);
        if rest.get(most).is_some_and(|suffix| order(suffix).is_eq()) {
            let found = (0..self.entries.len()).filter(|&number| words::contains(self.entry(number), value));
            return found.for_each(|number| report(self.entries[number].1));
        }
        for &[_, suffix] in rest.iter().take_while(|suffix| order(suffix).is_eq()) {
            if self.start(suffix, value.len()) == value {
                report(self.entries[self.entries.partition_point(|entry| entry.0 <= suffix) - 1].1);
            }
        }
    }

    /// Each text, with its posting list.
    pub(super) fn iter(&self) -> impl Iterator<Item = (Vec<u8>, u32)> {
        (0..self.entries.len()).map(|number| (self.entry(number).to_vec(), self.entries[number].1.list))
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.text) + bytes(&self.entries) + bytes(&self.suffixes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_just_the_texts_that_have_the_value() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut letters = |most: usize| -> Vec<u8> {
            (0..rng.usize(..=most)).map(|_| b"aaaaaaaaaaaaab\0"[rng.usize(..15)]).collect()
        };
        for longest in [3, 12, 400] {
            let texts: Vec<_> = (0..50).map(|_| letters(longest)).collect();
            let found = (0..).map(|list| Found { list, ..Found::default() });
            let substrings = Substrings::new(texts.iter().map(Vec::as_slice).zip(found).collect());
            let ends = texts.iter().map(|text| text[text.len() / 2..].to_vec());
            for value in (0..300).map(|round| letters(1 + round / 3)).chain(ends).collect::<Vec<_>>() {
                let mut reported = Vec::new();
                substrings.search(&value, |found| reported.push(found.list as usize));
                reported.sort_unstable();
                reported.dedup();
                let has_it =
                    |&number: &usize| !value.is_empty() && texts[number].windows(value.len()).any(|part| part == value);
                assert_eq!(reported, (0..texts.len()).filter(has_it).collect::<Vec<_>>(), "{value:?}");
            }
        }
    }
}
