//! Turns the ids of a match into their distinct owners or names, in order.
//!
//! A segment numbers its owners in ascending order. With the owners `[17, 42, 90]`, the ids of a match may give the
//! numbers `[2, 0, 2, 2]`. Those sort by a bitmap to `[0, 2]`, and only then become `[17, 90]`.

use super::buffer::Added;
use super::details::{Columns, NONE};
use super::view::View;
use crate::IdSorter;

/// One matcher's memory for this.
#[derive(Default)]
pub(crate) struct Recipients {
    /// The ids that no segment so far has had, and those that the one at hand lacks too.
    left: [Vec<u32>; 2],
    numbers: Vec<u32>,
    sorter: IdSorter,
    owners: Vec<u64>,
}

impl Recipients {
    pub(crate) fn owners(&mut self, view: &View, ids: &[u32]) -> &[u64] {
        let mut owners = std::mem::take(&mut self.owners);
        let of_number = |columns: &Columns, number| columns.owners[number as usize];
        let runs =
            self.gather(view, ids, |columns| &columns.owner_numbers, of_number, |added| added.owner, &mut owners);
        if runs > 1 {
            // This sort merges runs that are in order.
            owners.sort();
            owners.dedup();
        }
        self.owners = owners;
        &self.owners
    }

    pub(crate) fn names<'a>(&mut self, view: &'a View, ids: &[u32]) -> Vec<&'a str> {
        let (mut names, of_number) = (Vec::new(), |columns: &'a Columns, number| columns.names.get(number));
        self.gather(view, ids, |columns| &columns.name_numbers, of_number, |added| added.name.as_deref(), &mut names);
        names.sort_unstable();
        names.dedup();
        names
    }

    /// Fills `found` with a run of distinct values for each segment, in the order of their numbers, and one for each
    /// buffered subscription. Returns how many runs there are.
    #[inline(always)]
    fn gather<'a, T>(
        &mut self,
        view: &'a View,
        ids: &[u32],
        column: impl Fn(&Columns) -> &Vec<u32>,
        of_number: impl Fn(&'a Columns, u32) -> T,
        of_added: impl Fn(&'a Added) -> Option<T>,
        found: &mut Vec<T>,
    ) -> usize {
        found.clear();
        let (Self { left: [left, next], numbers, sorter, .. }, mut runs, mut is_first) = (self, 0, true);
        for part in view.parts() {
            let (columns, wanted) = (&part.segment.sources.columns, if is_first { ids } else { &left[..] });
            if wanted.is_empty() {
                return runs;
            }
            let column = &column(columns)[..];
            if column.is_empty() {
                continue;
            }
            part.look_up(column, wanted, numbers);
            next.clear();
            // An id without a number here may be a later segment's.
            if numbers.iter().fold(false, |any, &number| any | (number == NONE)) {
                next.extend(wanted.iter().zip(&*numbers).filter(|(_, number)| **number == NONE).map(|(id, _)| id));
                numbers.retain(|&number| number != NONE);
            }
            found.extend(sorter.sort(numbers).iter().map(|&number| of_number(columns, number)));
            std::mem::swap(left, next);
            (runs, is_first) = (runs + usize::from(!numbers.is_empty()), false);
        }
        let before = found.len();
        if view.scopes.iter().any(|scope| !scope.buffer.entries.is_empty()) {
            let wanted = sorter.sort(if is_first { ids } else { left });
            let buffered = view.scopes.iter().flat_map(|scope| &scope.buffer.entries);
            let matched = buffered.filter(|entry| wanted.binary_search(&entry.id).is_ok());
            found.extend(matched.filter_map(|entry| of_added(&entry.added)));
        }
        runs + found.len() - before
    }
}
