//! The hashes of tests, and the table that finds the posting list of an equality by its hash.
//!
//! The test `symbol = 'TEA'` hashes the digest of `TEA` with the salt of the field `symbol`. A value in a message is
//! digested once, and then hashed with the salt of each field that it belongs to.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use crate::plan::twig::Kind;
use crate::support::memory::bytes;

/// What a string's hashes on all fields are made from.
#[inline]
pub(crate) fn digest(text: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(0, SharedSeed::global_random());
    hasher.write(text);
    hasher.finish()
}

/// The hash of a test on the field with this salt, for a digest or a number's bits.
/// That a node is there at all hashes as the salt itself.
#[inline]
pub(crate) fn hash(salt: u64, kind: Kind, constant: u64) -> u64 {
    let product = u128::from(salt.rotate_left(17) ^ constant) * u128::from(0x9e37_79b9_7f4a_7c15 + 2 * kind as u64);
    (product >> 64) as u64 ^ product as u64
}

/// What a [`KeyFilter`] has for each `normalize-space` test whose string has so many letters.
#[inline]
pub(super) fn hash_of_letters(salt: u64, count: usize) -> u64 {
    hash(salt, Kind::Text, count as u64)
}

/// The hash for a table that keeps only half of each.
#[inline]
pub(super) fn spread(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}

/// A *fact* is a few bits of the hash of a test. Reading a message notes those of the tests that its values would pass,
/// with no look-up, and a posting that needs one which is not noted is passed over. Collisions cost only time.
/// The numbers past the hashed ones are *exact*: each is noted if and only if one test of the document holds.
pub(super) type Fact = u16;

pub(super) const HASHED_FACTS: usize = 1 << 13;
/// Holds in every message.
pub(super) const NO_FACT: Fact = 0;

#[inline]
pub(super) fn fact(hash: u64) -> Fact {
    (hash >> 19) as Fact % HASHED_FACTS as Fact
}

/// A bit for the hash of each equality that has a posting list on some paths, and for the [`hash_of_letters`] of each
/// `normalize-space` test there. Where those are few, it spares most look-ups.
#[derive(Clone, Copy, Default)]
pub(super) struct KeyFilter([u32; 8]);

impl KeyFilter {
    pub(super) fn add(&mut self, hash: u64) {
        self.0[(hash >> 61) as usize] |= 1 << ((hash >> 56) % 32);
    }

    pub(super) fn union(self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline(always)]
    pub(super) fn may_have(&self, hash: u64) -> bool {
        self.0[(hash >> 61) as usize] >> ((hash >> 56) % 32) & 1 != 0
    }
}

/// What a dictionary of prefixes, suffixes or substrings gives for one of them.
#[derive(Clone, Copy, Default)]
pub(super) struct Found {
    pub(super) list: u32,
    pub(super) fact: Fact,
    /// The list gives nothing unless one of these holds, which spares fetching most lists.
    pub(super) needs: [Fact; 2],
}

/// The needs of a list that has notes. The first always holds, and the second tells it from other lists.
pub(super) const HAS_NOTES: [Fact; 2] = [NO_FACT, Fact::MAX];

const BUCKET: usize = 4;

/// The high halves of some hashes, and their lists. Vacant places come last, and have list 0.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    tags: [u32; BUCKET],
    lists: [u32; BUCKET],
}

/// A full bucket overflows into the next. They are so sparse that nearly all look-ups read one, without a branch.
pub(super) struct KeyTable {
    buckets: Vec<Bucket>,
}

impl KeyTable {
    pub(super) fn new(keys: &[(u64, u32)]) -> Self {
        let mut table = Self { buckets: vec![Bucket::default(); (keys.len() * 2 / 3 + 1).next_power_of_two()] };
        for &(hash, list) in keys {
            let mut at = table.home(hash);
            while table.buckets[at].lists[BUCKET - 1] != 0 {
                at = table.home(at as u64 + 1);
            }
            let bucket = &mut table.buckets[at];
            let place = bucket.lists.partition_point(|&list| list != 0);
            (bucket.tags[place], bucket.lists[place]) = ((hash >> 32) as u32, list);
        }
        table
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64) {
        crate::support::simd::prefetch(&self.buckets, self.home(hash));
    }

    /// One of the `candidates`, or 0 if there is none.
    #[inline(always)]
    pub(super) fn first_candidate(&self, hash: u64) -> u32 {
        let bucket = &self.buckets[self.home(hash)];
        let pick = |place: usize| {
            std::hint::select_unpredictable(bucket.tags[place] == (hash >> 32) as u32, bucket.lists[place], 0)
        };
        let list = (0..BUCKET).map(pick).fold(0, u32::max);
        if (list == 0) & (bucket.lists[BUCKET - 1] != 0) { self.overflowed_candidate(hash) } else { list }
    }

    #[cold]
    fn overflowed_candidate(&self, hash: u64) -> u32 {
        self.candidates(hash).next().unwrap_or(0)
    }

    /// The lists whose keys may have this hash.
    pub(super) fn candidates(&self, hash: u64) -> impl Iterator<Item = u32> {
        let buckets = (0..).map(move |step| &self.buckets[self.home(hash.wrapping_add(step))]);
        let places = buckets.flat_map(|bucket| bucket.tags.into_iter().zip(bucket.lists));
        places
            .take_while(|&(_, list)| list != 0)
            .filter(move |&(tag, _)| tag == (hash >> 32) as u32)
            .map(|(_, list)| list)
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.buckets)
    }
}
