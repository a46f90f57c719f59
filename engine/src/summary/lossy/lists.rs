//! Packs the values of one frame into lists that fill their lines.

use std::collections::BTreeMap;

/// Equalities of one frame, which can share a line.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Shelf {
    pub(super) frame: usize,
    /// The bytes that a line has for values, and about how many of those a full list takes.
    pub(super) room: usize,
    pub(super) filled: usize,
}

/// Each item comes with its bytes. A list takes no more than `room`, unless it has one item.
pub(super) fn pack<T>(items: impl IntoIterator<Item = (usize, T)>, room: usize) -> Vec<Vec<T>> {
    let (mut by_size, mut count, mut total) = (BTreeMap::<_, Vec<_>>::new(), 0, 0);
    for (bytes, item) in items {
        by_size.entry(bytes).or_default().push(item);
        (count, total) = (count + 1, total + bytes);
    }
    let mut lists = Vec::new();
    while count > 0 {
        // It aims at as many items as fit on average, and takes for each the largest that leaves the others their
        // share.
        let (aim, mut left, mut list) = ((room * count + total / 2) / total, room, Vec::new());
        loop {
            let share = left / aim.saturating_sub(list.len()).max(1);
            let size = by_size.range(..=share).next_back().or(by_size.first_key_value()).map(|(&size, _)| size);
            let Some(size) = size.filter(|&size| size <= left || list.is_empty()) else { break };
            let items = by_size.get_mut(&size).expect("it was just found");
            list.extend(items.pop());
            if items.is_empty() {
                by_size.remove(&size);
            }
            (left, count, total) = (left.saturating_sub(size), count - 1, total - size);
        }
        lists.push(list);
    }
    lists
}
