//! Hashes of keys, the facts made from them, and the table that finds a key's record.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use crate::plan::twig::Kind;
use crate::support::memory::bytes;

/// What a string's hashes on all channels are made from.
#[inline]
pub(crate) fn digest(text: &[u8]) -> u64 {
    let mut hasher = FoldHasher::with_seed(0, SharedSeed::global_random());
    hasher.write(text);
    hasher.finish()
}

/// The hash of a test on the channel with this salt, for a digest or a number's bits.
/// That a node is there at all hashes as the salt itself.
#[inline]
pub(crate) fn hash(salt: u64, kind: Kind, constant: u64) -> u64 {
    let product = u128::from(salt.rotate_left(17) ^ constant) * u128::from(0x9e37_79b9_7f4a_7c15 + 2 * kind as u64);
    (product >> 64) as u64 ^ product as u64
}

/// A few bits of a key's hash. A message notes the facts that hold in it, and a row that needs
/// one that is not noted is passed over. Collisions cost only time.
pub(crate) type Fact = u16;

pub(crate) const FACTS: usize = 1 << 13;
/// Holds in every message.
pub(crate) const NO_FACT: Fact = 0;

#[inline]
pub(crate) fn fact(hash: u64) -> Fact {
    (hash >> 19) as Fact % FACTS as Fact
}

/// A bit for the hash of each key that is a trigger on some paths. It spares most look-ups where those are few.
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyFilter([u32; 8]);

impl KeyFilter {
    pub(super) fn add(&mut self, hash: u64) {
        self.0[(hash >> 61) as usize] |= 1 << ((hash >> 56) % 32);
    }

    pub(crate) fn union(self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    #[inline(always)]
    pub(crate) fn may_have(&self, hash: u64) -> bool {
        self.0[(hash >> 61) as usize] >> ((hash >> 56) % 32) & 1 != 0
    }
}

/// What a dictionary of prefixes or substrings gives for one of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Found {
    pub(crate) record: u32,
    pub(crate) fact: Fact,
    /// The record gives nothing unless one of these holds.
    pub(crate) needs: [Fact; 2],
}

const BUCKET: usize = 4;

/// The high halves of some hashes, and their records. Vacant places come last, and have record 0.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Bucket {
    tags: [u32; BUCKET],
    records: [u32; BUCKET],
}

/// A full bucket overflows into the next. They are so sparse that nearly all look-ups read one, without a branch.
pub(crate) struct KeyTable {
    buckets: Vec<Bucket>,
}

impl KeyTable {
    pub(super) fn new(keys: &[(u64, u32)]) -> Self {
        let mut table = Self { buckets: vec![Bucket::default(); (keys.len() * 2 / 3 + 1).next_power_of_two()] };
        for &(hash, record) in keys {
            let mut at = table.home(hash);
            while table.buckets[at].records[BUCKET - 1] != 0 {
                at = table.home(at as u64 + 1);
            }
            let bucket = &mut table.buckets[at];
            let place = bucket.records.partition_point(|&record| record != 0);
            (bucket.tags[place], bucket.records[place]) = ((hash >> 32) as u32, record);
        }
        table
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.buckets.len() - 1)
    }

    #[inline(always)]
    pub(crate) fn prefetch(&self, hash: u64) {
        crate::support::simd::prefetch(&self.buckets, self.home(hash));
    }

    /// One of the `candidates`, or 0 if there is none.
    #[inline(always)]
    pub(crate) fn first_candidate(&self, hash: u64) -> u32 {
        let bucket = &self.buckets[self.home(hash)];
        let pick = |place: usize| {
            std::hint::select_unpredictable(bucket.tags[place] == (hash >> 32) as u32, bucket.records[place], 0)
        };
        let record = (0..BUCKET).map(pick).fold(0, u32::max);
        if (record == 0) & (bucket.records[BUCKET - 1] != 0) { self.overflowed_candidate(hash) } else { record }
    }

    #[cold]
    fn overflowed_candidate(&self, hash: u64) -> u32 {
        self.candidates(hash).next().unwrap_or(0)
    }

    /// The records whose keys may have this hash.
    pub(crate) fn candidates(&self, hash: u64) -> impl Iterator<Item = u32> {
        let buckets = (0..).map(move |step| &self.buckets[self.home(hash.wrapping_add(step))]);
        let places = buckets.flat_map(|bucket| bucket.tags.into_iter().zip(bucket.records));
        places
            .take_while(|&(_, record)| record != 0)
            .filter(move |&(tag, _)| tag == (hash >> 32) as u32)
            .map(|(_, record)| record)
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.buckets)
    }
}
