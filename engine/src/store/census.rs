//! What a host may ask at any time without waiting for a writer: which ids are in use, and how large the store is.
//!
//! It has a lock of its own, which a writer takes only to write in the outcome of its changes.

use std::sync::Mutex;

use super::ids::IdSet;
use crate::support::fork;

/// More changes than this would hold the lock for too long, so a copy of all ids is made outside it.
const MOST_IN_PLACE: usize = 2048;

#[derive(Clone, Copy, Default)]
pub(crate) struct Sizes {
    pub(crate) subscriptions: usize,
    /// The changes that no segment has yet.
    pub(crate) pending: usize,
    pub(crate) memory: usize,
}

#[derive(Default)]
pub(super) struct Census {
    pub(super) ids: IdSet,
    pub(super) sizes: Sizes,
}

/// Each of `toggled` has come into use or gone out of it, and that has led to `ids`.
pub(super) fn update(census: &Mutex<Census>, toggled: &[u32], ids: &IdSet, sizes: Sizes) {
    if toggled.len() > MOST_IN_PLACE {
        let fresh = Census { ids: ids.clone(), sizes };
        // The old one is freed after the lock is released.
        let _old = std::mem::replace(&mut *fork::lock(census), fresh);
        return;
    }
    let mut census = fork::lock(census);
    census.sizes = sizes;
    for &id in toggled {
        _ = census.ids.insert(id) || census.ids.remove(id);
    }
}
