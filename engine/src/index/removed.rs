//! Leaves out the subscriptions that were removed after their index was built.
//!
//! Their ids are struck out at the end of a search, so until then any answer will do for them: a twig is not
//! verified and an expression is not evaluated if all its ids are gone, and a computed value is not worked out if all that test it are.

use std::cell::Cell;

use super::deferred::{Deferred, Target};
use crate::plan::twig::Twig;
use crate::support::grouping::Groups;
use crate::support::paged_bits::PagedBits;

/// Tells which of an index's ids are still in use.
pub(crate) trait Live {
    fn has(&self, id: u32) -> bool;

    /// Takes the others out of `ids[from..]`.
    fn strike(&self, ids: &mut Vec<u32>, from: usize);

    /// A bit for each of [the ids of a shard's lanes](super::lanes::Lanes::all_ids), if it keeps those.
    fn lane_bits(&self, shard: usize) -> Option<&PagedBits>;
}

pub(crate) struct Removed<'a> {
    pub(super) live: &'a dyn Live,
    /// The ids that test each computed value.
    pub(super) users: &'a Groups<u32>,
    pub(super) deferred: &'a Deferred,
    /// How many of each value's first users are known to be gone. None ever comes back.
    pub(super) gone: &'a [Cell<u32>],
}

impl Removed<'_> {
    pub(super) fn has_all(&self, ids: &[u32]) -> bool {
        // The oldest tend to go first.
        !ids.iter().rev().any(|&id| self.live.has(id))
    }

    pub(super) fn has_target(&self, target: Target) -> bool {
        self.has_all(match target {
            Target::Ids(ids) => ids,
            Target::Deferred(entry) => self.deferred.ids(&self.deferred.entries[entry as usize]),
        })
    }

    pub(super) fn has_all_users(&self, value: u32) -> bool {
        let (users, gone) = (self.users.get(value as usize), &self.gone[value as usize]);
        let more = users[gone.get() as usize..].iter().take_while(|&&id| !self.live.has(id)).count();
        gone.set(gone.get() + more as u32);
        gone.get() as usize == users.len()
    }
}

/// Lists the ids that test each of so many computed values.
pub(super) fn users<'a>(values: usize, twigs: impl Iterator<Item = (Twig<'a>, &'a [u32])>) -> Groups<u32> {
    let (mut pairs, mut open, mut own) = (Vec::new(), Vec::new(), Vec::new());
    for (twig, ids) in twigs.take_while(|_| values > 0) {
        open.push(twig);
        while let Some(twig) = open.pop() {
            own.extend(twig.kind().computes().then(|| twig.operand()));
            if !twig.kind().has_payload() {
                open.extend(twig.children());
            }
        }
        own.sort_unstable();
        own.dedup();
        pairs.extend(own.drain(..).flat_map(|value| ids.iter().map(move |&id| (value, id))));
    }
    Groups::new(values, pairs.iter().copied())
}
