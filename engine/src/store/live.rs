//! Which subscriptions of a segment a version still has: a bit for each slot.
//!
//! Each version has bits of its own, so that a match sees a set of changes whole. They stand in pages, and versions
//! share the pages that are equal. So a removal from a million copies one page of 2 kB, and a list of 62 pointers.

use std::sync::Arc;

use super::slots::Slots;
use crate::support::sorter::take_bits;

const PAGE_WORDS: usize = 256;
const PAGE_BITS: usize = 64 * PAGE_WORDS;

#[derive(Clone)]
pub(super) struct LiveBits {
    /// The last page may be short.
    pages: Arc<[Arc<[u64]>]>,
    /// How many bits are set, and how many have been cleared.
    pub(super) live: usize,
    pub(super) dead: usize,
}

impl LiveBits {
    pub(super) fn new(slots: &Slots, ids: &[u32]) -> Self {
        let mut words = vec![0; slots.len().div_ceil(64)];
        ids.iter().map(|&id| slots.of(id)).for_each(|slot| words[slot / 64] |= 1 << (slot % 64));
        Self { pages: words.chunks(PAGE_WORDS).map(Arc::from).collect(), live: ids.len(), dead: 0 }
    }

    #[inline(always)]
    pub(super) fn has(&self, slot: usize) -> bool {
        self.pages[slot / PAGE_BITS][slot / 64 % PAGE_WORDS] >> (slot % 64) & 1 != 0
    }

    /// The bit must be set.
    pub(super) fn clear(&mut self, slot: usize) {
        let page = Arc::make_mut(&mut Arc::make_mut(&mut self.pages)[slot / PAGE_BITS]);
        page[slot / 64 % PAGE_WORDS] &= !(1 << (slot % 64));
        (self.live, self.dead) = (self.live - 1, self.dead + 1);
    }

    /// The slots that it has and a `later` version of it lacks. Without one, all are gone.
    pub(super) fn lost_in<'a>(&'a self, later: Option<&'a Self>) -> impl Iterator<Item = usize> {
        let pages =
            self.pages.iter().enumerate().map(move |(at, page)| (at, page, later.map(|later| &later.pages[at])));
        pages.filter(|(_, page, later)| !later.is_some_and(|later| Arc::ptr_eq(page, later))).flat_map(
            |(at, page, later)| {
                page.iter().enumerate().flat_map(move |(number, word)| {
                    let mut lost = word & !later.map_or(0, |later| later[number]);
                    take_bits(&mut lost).map(move |bit| at * PAGE_BITS + number * 64 + bit as usize)
                })
            },
        )
    }

    /// Takes the ids that are gone out of `ids[from..]`, which are all the segment's own.
    #[inline(never)]
    pub(super) fn strike(&self, slots: &Slots, ids: &mut Vec<u32>, from: usize) {
        let kept = match *slots {
            Slots::Dense { least, .. } => compact(&mut ids[from..], |id| self.has((id - least) as usize)),
            Slots::Sparse { .. } => compact(&mut ids[from..], |id| self.has(slots.of(id))),
        };
        ids.truncate(from + kept);
    }
}

/// Moves the ids that `stays` accepts to the front, without a branch, and returns how many there are.
#[inline(always)]
fn compact(ids: &mut [u32], stays: impl Fn(u32) -> bool) -> usize {
    const BLOCK: usize = 8;
    let mut kept = 0;
    let whole = ids.len() - ids.len() % BLOCK;
    // All loads of a block come before its stores, whose places depend on them.
    for start in (0..whole).step_by(BLOCK) {
        let mut block = [0; BLOCK];
        block.copy_from_slice(&ids[start..][..BLOCK]);
        let (room, mut count) = (&mut ids[kept..][..BLOCK], 0);
        for (id, stays) in block.into_iter().zip(block.map(&stays)) {
            room[count % BLOCK] = id;
            count += usize::from(stays);
        }
        kept += count;
    }
    for at in whole..ids.len() {
        ids[kept] = ids[at];
        kept += usize::from(stays(ids[kept]));
    }
    kept
}
