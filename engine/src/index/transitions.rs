//! The transitions of a lazy automaton: from a state and a name to the next state.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::document::Element;
use crate::support::memory::bytes;

const VACANT: u64 = u64::MAX;
/// Sets a symbol apart from a name. The bit above it is the caller's.
const BY_SYMBOL: u32 = 1 << 30;

/// Open addressing, at most half full, so that a look-up is nearly always one load.
pub(super) struct Transitions {
    cells: Vec<(u64, u32)>,
    len: usize,
    /// How far all keys stand from their first cells.
    displaced: usize,
    /// Grows with each new multiplier, which bounds how many are drawn.
    excused: usize,
    multiplier: u64,
    shift: u32,
}

impl Default for Transitions {
    fn default() -> Self {
        Self::with_cells(32)
    }
}

impl Transitions {
    fn with_cells(count: usize) -> Self {
        let multiplier = RandomState::default().hash_one(count) | 1;
        Self {
            cells: vec![(VACANT, 0); count],
            len: 0,
            displaced: 0,
            excused: 0,
            multiplier,
            shift: 64 - count.ilog2(),
        }
    }

    #[inline(always)]
    fn home(&self, key: u64) -> usize {
        (key.wrapping_mul(self.multiplier) >> self.shift) as usize
    }

    /// The cell that has `key`, or else the vacant one where it belongs, and what is in it.
    #[inline(always)]
    fn cell(&self, key: u64) -> (usize, (u64, u32)) {
        let mut at = self.home(key);
        loop {
            // SAFETY: the length is a power of two, and both the shift and the mask leave a number below it.
            let cell = unsafe { *self.cells.get_unchecked(at) };
            if cell.0 == key || cell.0 == VACANT {
                return (at, cell);
            }
            at = (at + 1) & (self.cells.len() - 1);
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, state: u32, name: u32) -> Option<u32> {
        let key = u64::from(name) << 32 | u64::from(state);
        let (found, next) = self.cell(key).1;
        (found == key).then_some(next)
    }

    /// Adds the transition for a name to the table of `owner`. Names with the same `symbol`, which no twig tells
    /// apart, share the state that `make` gives for the first of them.
    pub(super) fn learn<T>(
        owner: &mut T,
        table: fn(&mut T) -> &mut Self,
        state: u32,
        [name, symbol]: [u32; 2],
        make: impl FnOnce(&mut T) -> u32,
    ) -> u32 {
        let next = table(owner).get(state, symbol | BY_SYMBOL).unwrap_or_else(|| {
            let next = make(owner);
            table(owner).insert(state, symbol | BY_SYMBOL, next);
            next
        });
        table(owner).insert(state, name, next);
        next
    }

    pub(super) fn insert(&mut self, state: u32, name: u32, next: u32) {
        // A small table is kept sparse, as each collision is a mispredicted branch.
        let sparseness = if self.cells.len() < 1 << 12 { 8 } else { 2 };
        let is_crowded = self.len * sparseness >= self.cells.len();
        // Keys lie on a grid, which an unlucky multiplier piles up. Then another is drawn.
        if is_crowded || self.displaced > 2 * self.len / sparseness + self.excused {
            let old = std::mem::replace(self, Self::with_cells(self.cells.len() << u32::from(is_crowded)));
            old.cells.into_iter().filter(|cell| cell.0 != VACANT).for_each(|(key, next)| self.put(key, next));
            self.excused = if is_crowded { 0 } else { 2 * old.excused + 1 };
        }
        self.put(u64::from(name) << 32 | u64::from(state), next);
    }

    fn put(&mut self, key: u64, next: u32) {
        let at = self.cell(key).0;
        self.cells[at] = (key, next);
        self.len += 1;
        self.displaced += at.wrapping_sub(self.home(key)) & (self.cells.len() - 1);
    }

    pub(super) fn memory(&self) -> usize {
        bytes(&self.cells)
    }
}

/// The element that a walk goes to after this one, which has the given number.
#[inline(always)]
pub(super) fn next_element(number: usize, element: &Element, skips_descendants: bool) -> usize {
    if skips_descendants & (element.end as usize != number + 1) {
        // Keeps this a branch: with a conditional move, each element would wait for the last one's state.
        std::hint::black_box(());
        return element.end as usize;
    }
    number + 1
}
