//! Strikes out the ids of subscriptions that were removed after their segment was built.

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch};

/// The most bits for each id of the segment.
const SPARSEST: usize = 32;

/// The ids removed from one segment, a bit each. If its ids are too sparse for that, several share a bit.
pub(crate) struct Removals {
    range: RangeInclusive<u32>,
    /// A power of two, less one.
    mask: u32,
    /// Empty until one is removed.
    bits: Vec<u64>,
}

impl Removals {
    pub(crate) fn new(range: RangeInclusive<u32>, count: usize) -> Self {
        let span = range.end().saturating_sub(*range.start()).min(u32::try_from(SPARSEST * count).unwrap_or(u32::MAX));
        Self { range, mask: u32::MAX >> (span | 63).leading_zeros(), bits: Vec::new() }
    }

    fn is_exact(&self) -> bool {
        self.range.end().saturating_sub(*self.range.start()) <= self.mask
    }

    fn place(&self, id: u32) -> usize {
        // Sparse ids may differ only in their high bits.
        (if self.is_exact() { id } else { id.wrapping_mul(0x9e37_79b9).swap_bytes() } & self.mask) as usize
    }

    pub(crate) fn note(&mut self, ids: impl Iterator<Item = u32>) {
        for id in ids.filter(|id| self.range.contains(id)) {
            let place = self.place(id);
            self.bits.resize(self.mask as usize / 64 + 1, 0);
            self.bits[place / 64] |= 1 << (place % 64);
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.bits.is_empty()
    }

    /// Takes the removed ones out of `ids[from..]`. `is_removed` is the slow way to tell.
    pub(crate) fn strike(&self, level: Level, ids: &mut Vec<u32>, from: usize, is_removed: impl Fn(u32) -> bool) {
        let (bits, own) = (&self.bits[..], &mut ids[from..]);
        let kept = if own.is_empty() {
            0
        } else if self.is_exact() {
            dispatch!(level, _ => compact_exactly(own, bits))
        } else {
            compact(own, |id| {
                usize::from(bits[self.place(id) / 64] >> (self.place(id) % 64) & 1 != 0 && is_removed(id))
            })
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
