//! Rows that are tried for each node of their slot, as there are too few of their kind for a look-up to pay.

use std::ops::Range;

use super::record::Row;
use crate::plan::twig::{Kind, Twig};
use crate::support::memory::bytes;
use crate::support::words;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CheckKind {
    Present,
    Range,
    Prefix,
    Substring,
}

impl CheckKind {
    pub(crate) const ALL: [Self; 4] = [Self::Present, Self::Range, Self::Prefix, Self::Substring];

    fn of(test: Twig) -> Self {
        match test.kind() {
            Kind::AtLeast | Kind::AtMost => Self::Range,
            Kind::StartsWith => Self::Prefix,
            Kind::Contains => Self::Substring,
            _ => Self::Present,
        }
    }
}

/// A check's test, made ready.
#[derive(Clone, Copy)]
pub(crate) struct Test {
    /// The first bytes of a text, or the bits of a lower limit.
    constant: u64,
    /// Which of those bytes count, or the sign bit if the number is to be negated first.
    mask: u64,
    start: u32,
    len: u32,
}

#[derive(Default)]
pub(crate) struct Checks {
    /// By slot and kind.
    starts: Vec<u32>,
    pub(crate) tests: Vec<Test>,
    pub(crate) rows: Vec<Row>,
    text: Vec<u8>,
}

impl Checks {
    /// Checks must come in this order.
    pub(super) fn order(slot: u32, test: Twig) -> usize {
        slot as usize * CheckKind::ALL.len() + CheckKind::of(test) as usize
    }

    pub(super) fn push(&mut self, slot: u32, test: Twig, row: Row) {
        self.starts.resize(Self::order(slot, test) + 1, self.rows.len() as u32);
        let text = if CheckKind::of(test) >= CheckKind::Prefix { test.text() } else { &[] };
        let (constant, mask) = match test.kind() {
            Kind::AtLeast => (test.number().to_bits(), 0),
            Kind::AtMost => ((-test.number()).to_bits(), 1 << 63),
            _ => (words::word_at(text, 0), words::mask(text.len())),
        };
        self.tests.push(Test { constant, mask, start: self.text.len() as u32, len: text.len() as u32 });
        self.text.extend_from_slice(text);
        self.rows.push(row);
    }

    pub(crate) fn of(&self, slot: u32, kind: CheckKind) -> Range<u32> {
        let start = |at: usize| self.starts.get(at).copied().unwrap_or(self.rows.len() as u32);
        let at = slot as usize * CheckKind::ALL.len() + kind as usize;
        start(at)..start(at + 1)
    }

    #[inline(always)]
    fn text(&self, test: &Test) -> &[u8] {
        &self.text[test.start as usize..][..test.len as usize]
    }

    #[inline(always)]
    pub(crate) fn is_in_range(&self, test: &Test, number: f64) -> bool {
        f64::from_bits(number.to_bits() ^ test.mask) >= f64::from_bits(test.constant)
    }

    /// `head` is the value's first word.
    #[inline(always)]
    pub(crate) fn is_prefix(&self, test: &Test, value: &[u8], head: u64) -> bool {
        head & test.mask == test.constant && words::starts_with(value, self.text(test))
    }

    #[inline(always)]
    pub(crate) fn is_substring(&self, test: &Test, value: &[u8]) -> bool {
        words::contains(value, self.text(test))
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.starts) + bytes(&self.tests) + bytes(&self.rows) + bytes(&self.text)
    }
}
