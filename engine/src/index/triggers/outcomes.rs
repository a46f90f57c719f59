//! What values have led to at a state, kept so that a field that repeats costs one look-up.
//!
//! Statuses, codes and senders repeat from message to message even where whole messages never do.

use std::cell::Cell;
use std::ops::Range;

use hashbrown::HashTable;

use super::sift::Hit;
use crate::index::triggers::keys::Fact;
use crate::index::triggers::record::{Answer, Row};
use crate::support::grouping::slice;
use crate::support::memory::bytes;
use crate::support::simd::prefetch;
use crate::support::words;

/// Longer values are prose or data, which seldom repeat.
pub(super) const LONGEST_VALUE: usize = 256;
const SIGHTINGS: usize = 1 << 14;

#[derive(Clone)]
pub(super) struct Outcome {
    hash: u64,
    reading: u32,
    /// The last message that had it.
    last_seen: Cell<Option<u64>>,
    value: Range<u32>,
    pub(super) facts: Range<u32>,
    /// Records that are too big or too involved to be sifted ahead.
    pub(super) hits: Range<u32>,
    /// Twigs that the value alone satisfies.
    pub(super) answers: Range<u32>,
    /// Twigs that also depend on other nodes, with only those tests left.
    pub(super) rows: Range<u32>,
}

#[derive(Default)]
pub(super) struct Outcomes {
    table: HashTable<Outcome>,
    values: Vec<u8>,
    pub(super) facts: Vec<Fact>,
    pub(super) hits: Vec<Hit>,
    pub(super) answers: Vec<Answer>,
    pub(super) rows: Vec<Row>,
    /// Bits of the hashes of values that came once.
    sightings: Vec<u16>,
    budget: usize,
    is_full: bool,
    message: u64,
}

impl Outcomes {
    pub(super) fn new(budget: usize) -> Self {
        Self { budget, ..Self::default() }
    }

    /// To be called between messages.
    #[inline]
    pub(super) fn restart(&mut self) {
        if self.is_full {
            *self = Self::new(self.budget);
        }
        self.message += 1;
    }

    #[inline]
    pub(super) fn get(&self, hash: u64, reading: u32, value: &[u8]) -> Option<&Outcome> {
        self.table.find(hash, |known| {
            // These are nearly sure to be needed, and can come while the value is compared.
            prefetch(&self.answers, known.answers.start as usize);
            prefetch(&self.facts, known.facts.start as usize);
            (known.reading == reading) & (known.value.len() == value.len())
                && words::starts_with(value, slice(&self.values, &known.value))
        })
    }

    /// Whether this is the first time that the message has `outcome`.
    #[inline(always)]
    pub(super) fn is_news(&self, outcome: &Outcome) -> bool {
        outcome.last_seen.replace(Some(self.message)) != Some(self.message)
    }

    /// Whether a value is worth keeping: it has come before, and there is room.
    #[inline]
    pub(super) fn admits(&mut self, hash: u64) -> bool {
        if self.is_full || self.budget < SIGHTINGS {
            return false;
        }
        self.sightings.resize(SIGHTINGS, 0);
        let tag = (hash >> 32) as u16;
        std::mem::replace(&mut self.sightings[hash as usize % SIGHTINGS], tag) == tag
    }

    /// An outcome with nothing in it yet. What is pushed from now on is its own, once it is `finish`ed.
    pub(super) fn begin(&mut self, hash: u64, reading: u32, value: &[u8]) -> Outcome {
        let empty = |len: usize| len as u32..len as u32;
        let start = self.values.len() as u32;
        self.values.extend_from_slice(value);
        let (facts, hits, answers, rows) =
            (empty(self.facts.len()), empty(self.hits.len()), empty(self.answers.len()), empty(self.rows.len()));
        Outcome {
            hash,
            reading,
            last_seen: Cell::default(),
            value: start..self.values.len() as u32,
            facts,
            hits,
            answers,
            rows,
        }
    }

    pub(super) fn finish(&mut self, mut outcome: Outcome) -> Outcome {
        outcome.facts.end = self.facts.len() as u32;
        outcome.hits.end = self.hits.len() as u32;
        outcome.answers.end = self.answers.len() as u32;
        outcome.rows.end = self.rows.len() as u32;
        self.table.insert_unique(outcome.hash, outcome.clone(), |known| known.hash);
        let lists =
            bytes(&self.values) + bytes(&self.facts) + bytes(&self.hits) + bytes(&self.answers) + bytes(&self.rows);
        self.is_full = lists + self.table.allocation_size() > self.budget;
        outcome
    }
}
