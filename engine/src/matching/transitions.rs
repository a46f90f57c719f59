//! The transitions of a lazy automaton: from a state and a name to the next state.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;

use crate::index::bytes;
use crate::tape::Element;

const VACANT: u64 = u64::MAX;

/// Open addressing, at most half full, so that a look-up is nearly always one load.
pub(super) struct Transitions {
    cells: Vec<(u64, u32)>,
    len: usize,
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
        Self { cells: vec![(VACANT, 0); count], len: 0, multiplier, shift: 64 - count.ilog2() }
    }

    /// The cell that has `key`, or else the vacant one where it belongs.
    #[inline(always)]
    fn cell(&self, key: u64) -> usize {
        let mixed = key.wrapping_mul(self.multiplier);
        // Keys lie on a grid, and some multipliers would pile them up but for the second round.
        let mut at = ((mixed ^ mixed >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> self.shift) as usize;
        while self.cells[at].0 != key && self.cells[at].0 != VACANT {
            at = (at + 1) & (self.cells.len() - 1);
        }
        at
    }

    #[inline(always)]
    pub(super) fn get(&self, state: u32, name: u32) -> Option<u32> {
        let key = u64::from(name) << 32 | u64::from(state);
        let (found, next) = self.cells[self.cell(key)];
        (found == key).then_some(next)
    }

    pub(super) fn insert(&mut self, state: u32, name: u32, next: u32) {
        // A small table is kept sparse, as each collision is a mispredicted branch.
        let sparseness = if self.cells.len() < 1 << 12 { 8 } else { 2 };
        if self.len * sparseness >= self.cells.len() {
            let old = std::mem::replace(self, Self::with_cells(self.cells.len() * 2));
            old.cells.into_iter().filter(|cell| cell.0 != VACANT).for_each(|(key, next)| self.put(key, next));
        }
        self.put(u64::from(name) << 32 | u64::from(state), next);
    }

    fn put(&mut self, key: u64, next: u32) {
        let at = self.cell(key);
        self.cells[at] = (key, next);
        self.len += 1;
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
