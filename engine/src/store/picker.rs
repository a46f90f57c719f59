//! Picks ids for subscriptions that come without one.
//!
//! A set of changes learns its ids long before its commit, so what it was given stays *claimed* until then. Picked ids
//! are handed out in turn, and never clash with each other. But a file keeps its line numbers if it can, and those
//! start from 1. So one set at a time may claim them, and only if no other has picked an id among them.

use super::{IdSet, Store};
use crate::support::fork;

pub(super) struct Picker {
    /// The first id to try.
    next: u32,
    /// The ids up to this one are claimed as line numbers.
    last_line: u32,
    /// How many claims have picked ids, and the least that any has picked since there were none.
    pickers: usize,
    least_picked: u32,
}

impl Default for Picker {
    fn default() -> Self {
        Self { next: 1, last_line: 0, pickers: 0, least_picked: u32::MAX }
    }
}

/// What one set of changes has claimed. It must be [released](Store::release).
#[derive(Default)]
pub(crate) struct Claim {
    has_picked: bool,
    has_lines: bool,
}

impl Store {
    /// Picks the first of `count` ids in a row that are neither in use nor `taken`. An id comes again only after all
    /// others. If there is no such row, the caller's adds will be refused.
    pub(crate) fn pick_ids(&self, claim: &mut Claim, count: u32, taken: &IdSet) -> u32 {
        let picker = &mut *fork::lock(&self.picker);
        let mut candidates = (0..=u32::MAX / count).map(|_| {
            let first = picker.next.max(picker.last_line.wrapping_add(1));
            picker.next = first.wrapping_add(count);
            first
        });
        let is_free = |id| !taken.contains(id) && !self.contains(id);
        let are_free = |&first: &u32| first.checked_add(count - 1).is_some_and(|last| (first..=last).all(is_free));
        let first = candidates.find(are_free).unwrap_or(0);
        picker.pickers += usize::from(!std::mem::replace(&mut claim.has_picked, true));
        picker.least_picked = picker.least_picked.min(first);
        first
    }

    /// Claims the ids up to `last` as line numbers, if it can. `are_free` tells whether those of the file are.
    pub(crate) fn claim_lines(&self, claim: &mut Claim, last: u32, are_free: impl FnOnce() -> bool) -> bool {
        let mut picker = fork::lock(&self.picker);
        let can = (claim.has_lines || picker.last_line == 0) && last < picker.least_picked && are_free();
        if can {
            (claim.has_lines, picker.last_line) = (true, picker.last_line.max(last));
        }
        can
    }

    /// The claimed ids are in use by now, or are not wanted any more.
    pub(crate) fn release(&self, claim: Claim) {
        if !claim.has_picked && !claim.has_lines {
            return;
        }
        let mut picker = fork::lock(&self.picker);
        picker.pickers -= usize::from(claim.has_picked);
        if picker.pickers == 0 {
            picker.least_picked = u32::MAX;
        }
        if claim.has_lines {
            picker.last_line = 0;
        }
    }

    /// Where picking goes on, which a saved engine keeps.
    pub(crate) fn next_id(&self) -> u32 {
        fork::lock(&self.picker).next
    }

    pub(crate) fn set_next_id(&self, id: u32) {
        fork::lock(&self.picker).next = id;
    }
}
