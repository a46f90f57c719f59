//! Hashes of keys, the facts made from them, and the table that finds a key's record.

use std::hash::Hasher;

use foldhash::SharedSeed;
use foldhash::fast::FoldHasher;

use crate::index::bytes;
use crate::plan::twig::Kind;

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

/// What a dictionary of prefixes or substrings gives for one of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Found {
    pub(crate) fact: Fact,
    pub(crate) record: u32,
}

/// Open addressing over pairs of a hash's high half and a record. It is never more than half full.
pub(crate) struct KeyTable {
    cells: Vec<[u32; 2]>,
}

impl KeyTable {
    pub(super) fn new(keys: &[(u64, u32)]) -> Self {
        let mut table = Self { cells: vec![[0; 2]; (keys.len() * 2 + 1).next_power_of_two()] };
        for &(hash, record) in keys {
            let mut at = table.home(hash);
            while table.cells[at][1] != 0 {
                at = table.home(at as u64 + 1);
            }
            table.cells[at] = [(hash >> 32) as u32, record];
        }
        table
    }

    #[inline]
    fn home(&self, hash: u64) -> usize {
        hash as usize & (self.cells.len() - 1)
    }

    #[inline]
    pub(crate) fn prefetch(&self, hash: u64) {
        crate::simd::prefetch(&self.cells, self.home(hash));
    }

    /// The records whose keys may have this hash.
    #[inline]
    pub(crate) fn candidates(&self, hash: u64) -> impl Iterator<Item = u32> {
        let cells = (0..).map(move |step| self.cells[self.home(hash.wrapping_add(step))]);
        cells.take_while(|cell| cell[1] != 0).filter(move |cell| cell[0] == (hash >> 32) as u32).map(|cell| cell[1])
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.cells)
    }
}
