//! What a subscription has beside its id and its expression: a name, an owner, and a count of its matches.
//!
//! A segment keeps these in columns, by slot. A column that no subscription needs is empty.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use crate::support::memory::bytes;
use crate::support::strings::Strings;

/// In a column of numbers: the subscription has no such detail.
pub(super) const NONE: u32 = u32::MAX;

/// It moves from segment to segment with its subscription, so no match is lost to a merge.
pub(crate) type MatchCount = Arc<AtomicU64>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Details<'a> {
    pub(crate) name: Option<&'a str>,
    pub(crate) owner: Option<u64>,
    pub(crate) count: Option<&'a MatchCount>,
}

impl Details<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.name.is_none() && self.owner.is_none() && self.count.is_none()
    }
}

/// Details on their way into a segment, with the name as its number among some [`Strings`].
#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) name: Option<u32>,
    pub(super) owner: Option<u64>,
    pub(super) count: Option<MatchCount>,
}

#[derive(Default)]
pub(super) struct Columns {
    pub(super) names: Strings,
    pub(super) name_numbers: Vec<u32>,
    /// Ascending, so their numbers sort as they do.
    pub(super) owners: Vec<u64>,
    pub(super) owner_numbers: Vec<u32>,
    pub(super) counts: Vec<Option<MatchCount>>,
}

impl Columns {
    /// Each row comes with its slot, of which there are `len`.
    pub(super) fn new(len: usize, mut names: Strings, rows: impl Iterator<Item = (usize, Row)>) -> Self {
        fn put<T: Clone>(column: &mut Vec<T>, (slot, len): (usize, usize), value: T, vacant: T) {
            column.resize(len, vacant);
            column[slot] = value;
        }
        names.shrink_to_fit();
        let (mut columns, mut owned) = (Self { names, ..Self::default() }, Vec::new());
        for (slot, Row { name, owner, count }) in rows {
            name.into_iter().for_each(|name| put(&mut columns.name_numbers, (slot, len), name, NONE));
            count.into_iter().for_each(|count| put(&mut columns.counts, (slot, len), Some(count), None));
            owned.extend(owner.map(|owner| (owner, slot)));
        }
        owned.sort_unstable_by_key(|&(owner, _)| owner);
        for (number, of_one) in (0..).zip(owned.chunk_by(|one, other| one.0 == other.0)) {
            columns.owners.push(of_one[0].0);
            of_one.iter().for_each(|&(_, slot)| put(&mut columns.owner_numbers, (slot, len), number, NONE));
        }
        columns.owners.shrink_to_fit();
        columns
    }

    #[inline]
    pub(super) fn get(&self, slot: usize) -> Details<'_> {
        let number = |column: &[u32]| column.get(slot).copied().filter(|&number| number != NONE);
        Details {
            name: number(&self.name_numbers).map(|number| self.names.get(number)),
            owner: number(&self.owner_numbers).map(|number| self.owners[number as usize]),
            count: self.counts.get(slot).and_then(Option::as_ref),
        }
    }

    pub(super) fn memory(&self) -> usize {
        // A count's allocation is three words, which the allocator rounds up to four.
        let counts = self.counts.len() * size_of::<[usize; 5]>();
        self.names.memory() + bytes(&self.name_numbers) + bytes(&self.owners) + bytes(&self.owner_numbers) + counts
    }
}
