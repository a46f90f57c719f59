//! A bitmap whose clones share the pages that are equal. Clearing one bit of a million in a clone copies one page of
//! 2 kB, and a list of 62 pointers.

use std::sync::Arc;

use super::sorter::take_bits;

const PAGE_WORDS: usize = 256;
const PAGE_BITS: usize = 64 * PAGE_WORDS;

/// The last page may be short.
#[derive(Clone)]
pub(crate) struct PagedBits(Arc<[Arc<[u64]>]>);

impl PagedBits {
    /// So many bits, of which these are set.
    pub(crate) fn new(len: usize, set: impl Iterator<Item = usize>) -> Self {
        let mut words = vec![0; len.div_ceil(64)];
        set.for_each(|bit| words[bit / 64] |= 1 << (bit % 64));
        Self(words.chunks(PAGE_WORDS).map(Arc::from).collect())
    }

    /// The word that has a bit, shifted so that this is its lowest.
    #[inline(always)]
    pub(crate) fn from(&self, bit: usize) -> u64 {
        self.0[bit / PAGE_BITS][bit / 64 % PAGE_WORDS] >> (bit % 64)
    }

    #[inline(always)]
    pub(crate) fn has(&self, bit: usize) -> bool {
        self.from(bit) & 1 != 0
    }

    pub(crate) fn clear(&mut self, bit: usize) {
        let page = Arc::make_mut(&mut Arc::make_mut(&mut self.0)[bit / PAGE_BITS]);
        page[bit / 64 % PAGE_WORDS] &= !(1 << (bit % 64));
    }

    /// The bits that it has and a `later` clone of it lacks. Without one, that is all.
    pub(crate) fn lost_in<'a>(&'a self, later: Option<&'a Self>) -> impl Iterator<Item = usize> {
        let pages = self.0.iter().enumerate().map(move |(at, page)| (at, page, later.map(|later| &later.0[at])));
        let changed = pages.filter(|(_, page, later)| !later.is_some_and(|later| Arc::ptr_eq(page, later)));
        changed.flat_map(|(at, page, later)| {
            page.iter().enumerate().flat_map(move |(number, word)| {
                let mut lost = word & !later.map_or(0, |later| later[number]);
                take_bits(&mut lost).map(move |bit| at * PAGE_BITS + number * 64 + bit as usize)
            })
        })
    }
}
