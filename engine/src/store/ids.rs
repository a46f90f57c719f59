//! A set of ids that is small when they are dense, and never takes long to grow.
//!
//! It is a hash table of 64-bit words: the ids 3, 5 and 130 are `{0: 0b101000, 2: 0b100}`. A large set is split into
//! 64 tables, so that growing one of them does not stall a change. A Roaring bitmap is no substitute, since it keeps
//! its containers in a sorted array, which makes it slow to fill with ids that are hashes.

use foldhash::HashMap;

const PARTS: usize = 64;
/// A part holds this many words before the set is split, so that no table's growth is a stall.
const LARGEST_WHOLE: usize = 1 << 12;

/// Maps `id / 64` to a word with a bit for each of those 64 ids.
#[derive(Clone, Default)]
pub(crate) struct IdSet {
    /// There are no tables at first, then one, and in the end `PARTS`.
    parts: Vec<HashMap<u32, u64>>,
    len: usize,
}

impl IdSet {
    fn part(&self, word: u32) -> usize {
        (word.wrapping_mul(0x9e37_79b9) >> 26) as usize & self.parts.len().wrapping_sub(1)
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn contains(&self, id: u32) -> bool {
        self.parts
            .get(self.part(id / 64))
            .and_then(|part| part.get(&(id / 64)))
            .is_some_and(|word| word >> (id % 64) & 1 != 0)
    }

    /// Returns whether `id` is new.
    pub(crate) fn insert(&mut self, id: u32) -> bool {
        match &mut self.parts[..] {
            [] => self.parts.push(HashMap::default()),
            [whole] if whole.len() >= LARGEST_WHOLE => {
                let whole = std::mem::take(whole);
                self.parts.resize_with(PARTS, HashMap::default);
                for (number, word) in whole {
                    let part = self.part(number);
                    self.parts[part].insert(number, word);
                }
            }
            _ => {}
        }
        let part = self.part(id / 64);
        let word = self.parts[part].entry(id / 64).or_default();
        if *word >> (id % 64) & 1 != 0 {
            return false;
        }
        *word |= 1 << (id % 64);
        self.len += 1;
        true
    }

    /// Returns whether `id` was there.
    pub(crate) fn remove(&mut self, id: u32) -> bool {
        if !self.contains(id) {
            return false;
        }
        let part = self.part(id / 64);
        let part = &mut self.parts[part];
        let word = part.entry(id / 64).or_default();
        *word &= !(1 << (id % 64));
        if *word == 0 {
            part.remove(&(id / 64));
            if part.capacity() > 4 * part.len() + 64 {
                part.shrink_to_fit();
            }
        }
        self.len -= 1;
        true
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = u32> {
        self.parts.iter().flatten().flat_map(|(&number, &word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & (rest - 1)).filter(|&rest| rest != 0));
            rests.map(move |rest| number * 64 + rest.trailing_zeros())
        })
    }

    pub(crate) fn memory(&self) -> usize {
        self.parts.iter().map(|part| part.capacity() * (size_of::<(u32, u64)>() + 1) * 8 / 7).sum()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_plain_set_before_and_after_it_is_split() {
        let (mut rng, mut set, mut plain) = (fastrand::Rng::with_seed(1), IdSet::default(), BTreeSet::new());
        for _ in 0..100_000 {
            let id = if rng.bool() { rng.u32(..500) } else { u32::MAX - rng.u32(..20_000) * 37 };
            assert_eq!(set.contains(id), plain.contains(&id));
            assert!(if rng.u8(..3) == 0 {
                set.remove(id) == plain.remove(&id)
            } else {
                set.insert(id) == plain.insert(id)
            });
        }
        assert_eq!((set.parts.len(), set.len()), (PARTS, plain.len()));
        assert_eq!(set.iter().collect::<BTreeSet<_>>(), plain);
    }
}
