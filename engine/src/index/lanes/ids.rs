//! Turns the bits of the lanes that match into ids.
//!
//! Lanes that match together stand together, so the ids of a whole stretch of set bits are copied at once. With
//! `starts = [0, 2, 3, 4, 6]` and lanes 0, 1 and 3 set, the two copies are `ids[0..3]` and `ids[4..6]`.

use fearless_simd::{Level, dispatch, mask32x16, prelude::*, u32x16};

use crate::support::memory::bytes;
use crate::support::paged_bits::PagedBits;
use crate::tuning::Mechanism;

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

    /// Appends the ids of the lanes whose bits are set. `mask` has a bit for each of [`Self::all`] that may be given.
    pub(super) fn write(&self, level: Level, matched: &[u64], mask: Option<&PagedBits>, ids: &mut Vec<u32>) {
        ids.reserve(self.ids.len());
        let (to, mut written) = (ids.spare_capacity_mut().as_mut_ptr().cast::<u32>(), 0);
        let put = |block: &[u32; BLOCK], at: usize| {
            // SAFETY: `starts` never falls, and ends a block short of `self.ids`. No more ids have been written than
            // come before the first of this block that is to be, so the block is within the room that was reserved.
            unsafe { block.as_ptr().copy_to_nonoverlapping(to.add(at), BLOCK) }
        };
        // SAFETY: `at` is at most the last of `starts`, which is a block short of the end.
        let block = |at: usize| unsafe { &*self.ids.as_ptr().add(at).cast::<[u32; BLOCK]>() };
        match mask {
            None => dispatch!(level, _ => self.for_each_stretch(matched, #[inline(always)] |start, end| {
                let mut done = 0;
                loop {
                    put(block(start + done), written + done);
                    done += BLOCK;
                    if start + done >= end {
                        break;
                    }
                }
                written += end - start;
            })),
            Some(mask) => dispatch!(level, simd => self.for_each_stretch(matched, #[inline(always)] |start, end| {
                // A block starts where its bits are within one word of the mask.
                let (mut at, mut wanted) = (start - start % BLOCK, u64::MAX << (start % BLOCK));
                while at < end {
                    let bits = mask.from(at) & wanted & !(u64::MAX << (end - at).min(BLOCK));
                    let kept = u32x16::from_slice(simd, block(at)).compress(mask32x16::from_bitmask(simd, bits));
                    put(&kept.into(), written);
                    (at, wanted, written) = (at + BLOCK, u64::MAX, written + bits.count_ones() as usize);
                }
            })),
        }
        mask.inspect(|_| Mechanism::LaneMasks.count());
        // SAFETY: the blocks have filled the first `written` spare places.
        unsafe { ids.set_len(ids.len() + written) };
    }

    /// Reports the start and the end of the ids of each stretch of set bits, in order.
    #[inline(always)]
    fn for_each_stretch(&self, matched: &[u64], mut report: impl FnMut(usize, usize)) {
        for (chunk, words) in matched.chunks(64).enumerate() {
            // Finding the words with a match first saves a mispredicted branch for each.
            let mut busy = words.iter().rev().fold(0_u64, |busy, &word| 2 * busy + u64::from(word != 0));
            while busy != 0 {
                let at = busy.trailing_zeros() as usize;
                busy &= busy - 1;
                let (word, starts) = (words[at], &self.starts[64 * (64 * chunk + at)..][..65]);
                let (mut firsts, mut lasts) = (word & !(word << 1), word & !(word >> 1));
                while firsts != 0 {
                    let (first, last) = (firsts.trailing_zeros() as usize, lasts.trailing_zeros() as usize % 64);
                    (firsts, lasts) = (firsts & (firsts - 1), lasts & (lasts - 1));
                    report(starts[first] as usize, starts[last + 1] as usize);
                }
            }
        }
    }

    pub(super) fn all(&self) -> &[u32] {
        &self.ids[..self.ids.len() - BLOCK]
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.starts) + bytes(&self.ids)
    }
}
