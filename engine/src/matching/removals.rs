//! Strikes out the ids of subscriptions that were removed after their index was built.

use std::sync::Arc;

use crate::store::{Run, Version};

const FILTER_BITS: u32 = 18;

/// A filter that every removed id passes, which spares nearly all others the look-ups.
#[derive(Default)]
pub(super) struct Removals {
    filter: Vec<u64>,
}

fn bit(id: u32) -> (usize, u64) {
    let hash = id.wrapping_mul(0x9e37_79b9) >> (32 - FILTER_BITS);
    (hash as usize / 64, 1 << (hash % 64))
}

impl Removals {
    pub(super) fn is_empty(&self) -> bool {
        self.filter.is_empty()
    }

    pub(super) fn note(&mut self, ids: impl IntoIterator<Item = u32>) {
        for (word, bit) in ids.into_iter().map(bit) {
            self.filter.resize((1 << FILTER_BITS) / 64, 0);
            self.filter[word] |= bit;
        }
    }

    /// Removes from `ids[from..]` those that the `later` runs or the tail have removed.
    pub(super) fn strike(&self, later: &[Arc<Run>], version: &Version, ids: &mut Vec<u32>, from: usize) {
        let passes = |&id: &u32| self.filter[bit(id).0] & bit(id).1 != 0;
        let mut at = from;
        while let Some(skipped) = ids[at..].iter().position(passes) {
            at += skipped;
            if version.tail.removed.contains(&ids[at]) || later.iter().any(|run| run.sources.removed.contains(ids[at]))
            {
                ids.swap_remove(at);
            } else {
                at += 1;
            }
        }
    }
}
