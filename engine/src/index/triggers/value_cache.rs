//! What short values have led to in a state, kept so that a field which repeats costs one look-up.
//!
//! Statuses, codes and senders repeat from message to message even where whole messages never do. For `Severe` at
//! `/alert/level`, the *outcome* has the facts that it notes, the twigs that it satisfies by itself, such as
//! `//level[contains(., 'ev')]`, and the postings of those that also need other nodes.

use bytemuck::{Pod, Zeroable, cast_slice};
use hashbrown::HashTable;

use super::keys::{Fact, spread};
use super::lists::{Answer, Posting, append};
use super::woken::Hit;
use crate::support::memory::bytes;
use crate::support::simd::prefetch;
use crate::support::words;

const SIGHTINGS: usize = 1 << 14;

/// The parts of the outcome that is being worked out.
#[derive(Default)]
pub(super) struct Parts {
    pub(super) facts: Vec<Fact>,
    /// Lists that are too long to copy, or that have ranges.
    pub(super) hits: Vec<Hit>,
    pub(super) answers: Vec<Answer>,
    /// Only their tests of other nodes are left.
    pub(super) postings: Vec<Posting>,
}

/// It is followed by its value and its [`Parts`], so that a few cache lines in a row have it all.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    /// The last message that had it.
    last_seen: u64,
    reading: u32,
    lens: [u32; 5],
}

pub(super) struct Outcome<'a> {
    /// This is the first time that the message has it.
    pub(super) is_news: bool,
    pub(super) facts: &'a [Fact],
    pub(super) hits: &'a [Hit],
    pub(super) answers: &'a [Answer],
    /// Their offset and count, for [`ValueCache::postings`].
    pub(super) postings: [u32; 2],
}

#[derive(Default)]
pub(super) struct ValueCache {
    /// Half of each hash, and the offset of its outcome.
    table: HashTable<(u32, u32)>,
    outcomes: Vec<u64>,
    pub(super) next: Parts,
    /// Bits of the hashes of values that came once.
    sightings: Vec<u16>,
    budget: usize,
    is_full: bool,
    message: u64,
}

/// Splits off `len` items, and the padding after them.
#[inline(always)]
fn take<'a, T: Pod>(words: &mut &'a [u64], len: u32) -> &'a [T] {
    let (own, rest) = words.split_at((len as usize * size_of::<T>()).div_ceil(8));
    *words = rest;
    cast_slice(&cast_slice::<u64, u8>(own)[..len as usize * size_of::<T>()])
}

impl ValueCache {
    pub(super) fn set_budget(&mut self, budget: usize) {
        // Offsets count words in 32 bits.
        self.budget = budget.min(u32::MAX as usize);
        self.is_full = self.kept_bytes() > self.budget;
    }

    fn kept_bytes(&self) -> usize {
        bytes(&self.outcomes) + self.table.allocation_size()
    }

    pub(super) fn memory(&self) -> usize {
        self.kept_bytes() + bytes(&self.sightings)
    }

    pub(super) fn clear(&mut self) {
        *self = Self { budget: self.budget, ..Self::default() };
    }

    /// To be called between messages.
    #[inline]
    pub(super) fn restart(&mut self) {
        if self.is_full {
            self.clear();
        }
        self.message += 1;
    }

    /// The offset of a value's outcome.
    #[inline(always)]
    pub(super) fn find(&self, hash: u64, reading: u32, value: &[u8]) -> Option<u32> {
        let is_same = |&(known, at): &(u32, u32)| {
            // These are nearly sure to be needed, and can come while the value is compared.
            (1..4).for_each(|line| prefetch(&self.outcomes, at as usize + 8 * line));
            let mut rest = &self.outcomes[at as usize..];
            let header = &take::<Header>(&mut rest, 1)[0];
            (known == hash as u32) & (header.reading == reading) & (header.lens[0] as usize == value.len())
                && words::starts_with(value, take(&mut rest, header.lens[0]))
        };
        self.table.find(spread(hash as u32), is_same).map(|&(_, at)| at)
    }

    /// Notes that the message has the outcome at this offset.
    #[inline(always)]
    pub(super) fn visit(&mut self, at: u32) -> Outcome<'_> {
        let is_news = std::mem::replace(&mut self.outcomes[at as usize], self.message) != self.message;
        let mut rest = &self.outcomes[at as usize..];
        let [value, facts, hits, answers, postings] = take::<Header>(&mut rest, 1)[0].lens;
        take::<u8>(&mut rest, value);
        let (facts, hits, answers) = (take(&mut rest, facts), take(&mut rest, hits), take(&mut rest, answers));
        Outcome { is_news, facts, hits, answers, postings: [(self.outcomes.len() - rest.len()) as u32, postings] }
    }

    #[inline(always)]
    pub(super) fn postings(&self, [at, count]: [u32; 2]) -> &[Posting] {
        take(&mut &self.outcomes[at as usize..], count)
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

    /// Keeps the parts in `next` as the outcome of a value, and returns its offset.
    pub(super) fn insert(&mut self, hash: u64, reading: u32, value: &[u8]) -> u32 {
        fn move_to<T: Pod>(outcomes: &mut Vec<u64>, part: &mut Vec<T>) {
            append(outcomes, part);
            part.clear();
        }
        let (outcomes, Parts { facts, hits, answers, postings }) = (&mut self.outcomes, &mut self.next);
        let lens = [value.len(), facts.len(), hits.len(), answers.len(), postings.len()].map(|len| len as u32);
        let at = append(outcomes, &[Header { last_seen: u64::MAX, reading, lens }]);
        append(outcomes, value);
        move_to(outcomes, facts);
        move_to(outcomes, hits);
        move_to(outcomes, answers);
        move_to(outcomes, postings);
        self.table.insert_unique(spread(hash as u32), (hash as u32, at), |known| spread(known.0));
        self.is_full = self.kept_bytes() > self.budget;
        at
    }
}
