//! The writer's record of the ids in use, with the scope and the owner of each.
//!
//! It uses B-trees, which never stall a change to grow. A subscription with neither costs one bit.

use std::collections::{BTreeMap, BTreeSet};

use super::ids::IdSet;

#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    /// The number of its scope, or 0.
    pub(super) scope: u32,
    pub(super) owner: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct Directory {
    pub(super) ids: IdSet,
    scopes: BTreeMap<u32, u32>,
    owners: BTreeMap<u32, u64>,
    by_owner: BTreeSet<(u64, u32)>,
}

impl Directory {
    /// Fails with an id that is repeated.
    pub(super) fn new(entries: impl Iterator<Item = (u32, Entry)> + Clone) -> Result<Self, u32> {
        let mut ids = IdSet::default();
        entries.clone().try_for_each(|(id, _)| if ids.insert(id) { Ok(()) } else { Err(id) })?;
        let owned = entries.clone().filter_map(|(id, entry)| Some((id, entry.owner?)));
        Ok(Self {
            ids,
            scopes: entries.filter(|(_, entry)| entry.scope != 0).map(|(id, entry)| (id, entry.scope)).collect(),
            owners: owned.clone().collect(),
            by_owner: owned.map(|(id, owner)| (owner, id)).collect(),
        })
    }

    pub(super) fn get(&self, id: u32) -> Option<Entry> {
        let entry =
            || Entry { scope: self.scopes.get(&id).copied().unwrap_or(0), owner: self.owners.get(&id).copied() };
        self.ids.contains(id).then(entry)
    }

    /// Returns whether `id` was free.
    #[inline]
    pub(super) fn insert(&mut self, id: u32, Entry { scope, owner }: Entry) -> bool {
        if !self.ids.insert(id) {
            return false;
        }
        if scope != 0 {
            self.scopes.insert(id, scope);
        }
        if let Some(owner) = owner {
            self.owners.insert(id, owner);
            self.by_owner.insert((owner, id));
        }
        true
    }

    pub(super) fn remove(&mut self, id: u32) -> Option<Entry> {
        self.ids.remove(id).then(|| {
            let owner = self.owners.remove(&id).inspect(|&owner| _ = self.by_owner.remove(&(owner, id)));
            Entry { scope: self.scopes.remove(&id).unwrap_or(0), owner }
        })
    }

    pub(super) fn ids_of(&self, owner: u64) -> impl Iterator<Item = u32> {
        self.by_owner.range((owner, 0)..=(owner, u32::MAX)).map(|&(_, id)| id)
    }

    /// It counts the copy of the ids that readers have, and takes the trees to be half full.
    pub(super) fn memory(&self) -> usize {
        2 * (self.ids.memory() + self.scopes.len() * size_of::<[u32; 2]>() + self.owners.len() * size_of::<[u32; 7]>())
    }
}
