//! Strikes out the ids of subscriptions that were removed after their segment was built.
//!
//! A matcher keeps a bitmap for each segment. If the segment has the ids 100 to 149, then 64 bits tell them apart:
//! removing 130 sets bit `130 % 64`, and the answer `[101, 130, 149]` is compacted to `[101, 149]`. Ids that lie far
//! apart are hashed to their bits instead, and a set bit is then confirmed against the version's lists of removals.

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch};

use crate::tuning::Threshold;

/// The ids that were removed from one segment.
pub(crate) struct Removals {
    range: RangeInclusive<u32>,
    /// The number of bits, which is a power of two, less one.
    mask: u32,
    /// The bitmap is not allocated until an id is removed.
    bits: Vec<u64>,
}

impl Removals {
    pub(crate) fn new(range: RangeInclusive<u32>, count: usize) -> Self {
        let most_bits = u32::try_from(Threshold::RemovalBits.get() * count).unwrap_or(u32::MAX);
        let span = range.end().saturating_sub(*range.start()).min(most_bits);
        Self { range, mask: u32::MAX >> (span | 63).leading_zeros(), bits: Vec::new() }
    }

    /// Whether each id has a bit of its own.
    fn is_exact(&self) -> bool {
        self.range.end().saturating_sub(*self.range.start()) <= self.mask
    }

    fn bit(&self, id: u32) -> usize {
        // Sparse ids may differ only in their high bits.
        (if self.is_exact() { id } else { id.wrapping_mul(0x9e37_79b9).swap_bytes() } & self.mask) as usize
    }

    pub(crate) fn note(&mut self, ids: impl Iterator<Item = u32>) {
        for id in ids.filter(|id| self.range.contains(id)) {
            let bit = self.bit(id);
            self.bits.resize(self.mask as usize / 64 + 1, 0);
            self.bits[bit / 64] |= 1 << (bit % 64);
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    /// Takes the removed ids out of `ids[from..]`. `is_removed` is slow, and is asked only about bits that ids share.
    pub(crate) fn strike(&self, level: Level, ids: &mut Vec<u32>, from: usize, is_removed: impl Fn(u32) -> bool) {
        let (bits, own) = (&self.bits[..], &mut ids[from..]);
        let kept = if own.is_empty() {
            0
        } else if self.is_exact() {
            dispatch!(level, _ => compact_exactly(own, bits))
        } else {
            compact(own, |id| usize::from(bits[self.bit(id) / 64] >> (self.bit(id) % 64) & 1 != 0 && is_removed(id)))
        };
        ids.truncate(from + kept);
    }
}

#[inline(always)]
fn compact_exactly(ids: &mut [u32], bits: &[u64]) -> usize {
    let Some(last) = bits.len().checked_sub(1) else { return ids.len() };
    // SAFETY: the mask leaves no more than `last`.
    compact(ids, |id| (unsafe { bits.get_unchecked((id as usize / 64) & last) } >> (id % 64) & 1) as usize)
}

/// Moves the ids for which `drops` is 0 to the front, without a branch, and returns how many there are.
#[inline(always)]
fn compact(ids: &mut [u32], drops: impl Fn(u32) -> usize) -> usize {
    const BLOCK: usize = 8;
    let mut kept = 0;
    let whole = ids.len() - ids.len() % BLOCK;
    // All loads of a block come before its stores, whose places depend on them.
    for start in (0..whole).step_by(BLOCK) {
        let mut block = [0; BLOCK];
        block.copy_from_slice(&ids[start..][..BLOCK]);
        let mut dropped = [0; BLOCK];
        for at in 0..BLOCK {
            dropped[at] = drops(block[at]);
        }
        let (room, mut count) = (&mut ids[kept..][..BLOCK], 0);
        for at in 0..BLOCK {
            room[count % BLOCK] = block[at];
            count += 1 - dropped[at];
        }
        kept += count;
    }
    for at in whole..ids.len() {
        ids[kept] = ids[at];
        kept += 1 - drops(ids[kept]);
    }
    kept
}
