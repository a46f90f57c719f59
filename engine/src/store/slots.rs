//! Numbers the ids of a segment closely, so that what is known of each can stand in arrays.
//!
//! The ids 7, 9 and 10 have the *slots* 0, 2 and 3: their distance from the least. Ids that lie far apart go into a
//! hash table, and each has the number of its bucket. Either way some slots are vacant.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::tuning::Threshold;

pub(super) enum Slots {
    Dense { least: u32, len: usize },
    Sparse { ids: HashTable<u32>, hasher: RandomState },
}

impl Slots {
    /// The ids must be distinct.
    pub(super) fn new(all: &[u32]) -> Self {
        let (least, greatest) =
            all.iter().fold((u32::MAX, 0), |(least, greatest), &id| (id.min(least), id.max(greatest)));
        let len = greatest.saturating_sub(least) as usize + 1;
        if len <= all.len().saturating_mul(Threshold::MostSlotsPerId.get()) {
            return Self::Dense { least, len };
        }
        let (mut ids, hasher) = (HashTable::with_capacity(all.len()), RandomState::default());
        all.iter().for_each(|&id| _ = ids.insert_unique(hasher.hash_one(id), id, |&id| hasher.hash_one(id)));
        Self::Sparse { ids, hasher }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Dense { len, .. } => *len,
            Self::Sparse { ids, .. } => ids.num_buckets(),
        }
    }

    /// An id that the segment lacks has no slot, or a vacant one.
    #[inline(always)]
    pub(super) fn get(&self, id: u32) -> Option<usize> {
        match self {
            Self::Dense { least, len } => Some(id.wrapping_sub(*least) as usize).filter(|slot| slot < len),
            Self::Sparse { ids, hasher } => ids.find_bucket_index(hasher.hash_one(id), |&own| own == id),
        }
    }

    /// The slot of one of the segment's own ids.
    #[inline(always)]
    pub(super) fn of(&self, id: u32) -> usize {
        self.get(id).expect("the segment has its own ids")
    }

    /// The id in a slot that is not vacant.
    pub(super) fn id(&self, slot: usize) -> u32 {
        match self {
            Self::Dense { least, .. } => least + slot as u32,
            Self::Sparse { ids, .. } => *ids.get_bucket(slot).expect("the slot is not vacant"),
        }
    }

    pub(super) fn memory(&self) -> usize {
        match self {
            Self::Dense { .. } => 0,
            Self::Sparse { ids, .. } => ids.allocation_size(),
        }
    }
}
