//! Numbers grouped by a dense key, in two flat arrays.

use std::ops::Range;

use crate::support::memory::bytes;

#[derive(Default)]
pub(crate) struct Groups<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T: Copy + Default> Groups<T> {
    /// Groups `(key, item)` pairs, with keys below `keys`. Each group keeps the order of `pairs`.
    pub(crate) fn new(keys: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // A group's cursor stands one place late, so that it ends as the start of the next.
        let mut starts = vec![0_u32; keys + 2];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 2] += 1);
        (2..starts.len()).for_each(|key| starts[key] += starts[key - 1]);
        let mut items = vec![T::default(); starts[keys + 1] as usize];
        for (key, item) in pairs {
            let cursor = &mut starts[key as usize + 1];
            items[*cursor as usize] = item;
            *cursor += 1;
        }
        Self { starts, items }
    }

    #[inline]
    pub(crate) fn get(&self, key: usize) -> &[T] {
        &self.items[self.range(key)]
    }

    /// Where a group stands among `all`.
    #[inline]
    pub(crate) fn range(&self, key: usize) -> Range<usize> {
        self.starts[key] as usize..self.starts[key + 1] as usize
    }

    pub(crate) fn all(&self) -> &[T] {
        &self.items
    }

    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    pub(crate) fn memory(&self) -> usize {
        bytes(&self.starts) + bytes(&self.items)
    }
}

/// A group that is known by its range.
#[inline]
pub(crate) fn slice<'a, T>(items: &'a [T], range: &Range<u32>) -> &'a [T] {
    &items[range.start as usize..range.end as usize]
}
