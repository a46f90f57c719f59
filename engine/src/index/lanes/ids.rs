//! Turns the bits of the lanes that match into ids.
//!
//! Lanes that match together stand together, so the ids of a whole stretch of set bits are copied at once. With
//! `starts = [0, 2, 3, 4, 6]` and lanes 0, 1 and 3 set, the two copies are `ids[0..3]` and `ids[4..6]`.

use fearless_simd::{Level, dispatch};

use crate::support::memory::bytes;

/// Ids are copied this many at a time, since a copy of a fixed length takes no branch.
const BLOCK: usize = 16;

pub(super) struct Ids {
    /// The ids of lane `n` are `ids[starts[n]..starts[n + 1]]`.
    starts: Vec<u32>,
    /// A block of padding follows the last id, so that a copy may read past the end of its stretch.
    ids: Vec<u32>,
}

impl Ids {
    /// `starts` has the index in `ids` of each lane's first id.
    pub(super) fn new(mut starts: Vec<u32>, mut ids: Vec<u32>) -> Self {
        starts.push(ids.len() as u32);
        assert!(starts.is_sorted());
        ids.extend([0; BLOCK]);
        ids.shrink_to_fit();
        Self { starts, ids }
    }

    /// Appends the ids of the lanes whose bits are set.
    pub(super) fn write(&self, level: Level, matched: &[u64], ids: &mut Vec<u32>) {
        ids.reserve(self.ids.len());
        let spare = ids.spare_capacity_mut();
        let written = dispatch!(level, _ => {
            let (from, to, mut written) = (self.ids.as_ptr(), spare.as_mut_ptr().cast::<u32>(), 0);
            let all = &self.starts[..];
            for (chunk, words) in matched.chunks(64).enumerate() {
                // Finding the words with a match first saves a mispredicted branch for each.
                let mut busy = words.iter().rev().fold(0_u64, |busy, &word| 2 * busy + u64::from(word != 0));
                while busy != 0 {
                    let at = busy.trailing_zeros() as usize;
                    busy &= busy - 1;
                    let (word, starts) = (words[at], &all[64 * (64 * chunk + at)..][..65]);
                    let (mut firsts, mut lasts) = (word & !(word << 1), word & !(word >> 1));
                    while firsts != 0 {
                        let start = starts[firsts.trailing_zeros() as usize] as usize;
                        let count = starts[lasts.trailing_zeros() as usize % 64 + 1] as usize - start;
                        (firsts, lasts) = (firsts & (firsts - 1), lasts & (lasts - 1));
                        let mut done = 0;
                        loop {
                            // SAFETY: `starts` never falls, and ends a block short of `self.ids`. So `written`
                            // is at most `start`, and both blocks are within that length.
                            unsafe { from.add(start + done).copy_to_nonoverlapping(to.add(written + done), BLOCK) };
                            done += BLOCK;
                            if done >= count {
                                break;
                            }
                        }
                        written += count;
                    }
                }
            }
            written
        });
        // SAFETY: the blocks have filled the first `written` spare places.
        unsafe { ids.set_len(ids.len() + written) };
    }

    pub(super) fn all(&self) -> &[u32] {
        &self.ids[..self.ids.len() - BLOCK]
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.starts) + bytes(&self.ids)
    }
}
