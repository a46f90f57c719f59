//! Names and values that new subscriptions need, which spare most messages a look at them.

use crate::index::triggers::keys;
use crate::plan::twig::Kind;

/// A local name and a value.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    name_bit: u64,
    pub(crate) key: u64,
}

impl Gate {
    pub(crate) fn name_bit(local_name: &str) -> u64 {
        1 << (keys::digest(local_name.as_bytes()) % 64)
    }

    #[inline]
    pub(crate) fn new(name_bit: u64, value: &[u8]) -> Self {
        // A long value is told by its length and its end, as it may be all the text of a message.
        let digest = keys::digest(&value[value.len().saturating_sub(64)..]);
        Self { name_bit, key: keys::hash(name_bit, Kind::Equals, digest ^ value.len() as u64) }
    }
}

/// A filter that the keys of some gates pass.
#[derive(Clone)]
pub(crate) struct Gates {
    pub(crate) name_bits: u64,
    filter: Vec<u64>,
}

impl Gates {
    pub(super) fn with_room(count: usize) -> Self {
        Self { name_bits: 0, filter: vec![0; (count / 4).next_power_of_two()] }
    }

    #[inline]
    fn place(&self, key: u64) -> (usize, u64) {
        ((key >> 12) as usize & (self.filter.len() - 1), 1 << (key % 64) | 1 << (key / 64 % 64))
    }

    pub(super) fn add(&mut self, gate: Gate) {
        let (word, bits) = self.place(gate.key);
        self.filter[word] |= bits;
        self.name_bits |= gate.name_bit;
    }

    #[inline]
    pub(crate) fn may_have(&self, key: u64) -> bool {
        let (word, bits) = self.place(key);
        self.filter[word] & bits == bits
    }
}
