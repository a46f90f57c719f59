//! A match, as the name and the owner in the engine describe it.

use crate::link::answers::Match;

/// Starts the name, in the engine, of a subscription that asks for its results. No key has this sign.
pub(crate) const RESULTS: char = '!';

/// A subscription that matches, or a link's line that may.
pub(super) struct Hit<'a> {
    /// The same for all that go into one copy: whether it asks for results, and its owner. Sorted by that, the whole
    /// copies stand together, so the backlog stores their message once.
    pub(super) copy: (bool, u64),
    pub(super) key: &'a str,
    pub(super) id: u32,
    pub(super) is_decided: bool,
}

impl<'a> Hit<'a> {
    /// `name` is the one in the engine.
    pub(super) fn new(id: u32, name: &'a str, owner: u64) -> Self {
        let key = name.strip_prefix(RESULTS);
        Self { copy: (key.is_some(), owner), key: key.unwrap_or(name), id, is_decided: true }
    }

    /// Those that the site upstream has found, each with its results.
    pub(super) fn all_of(matches: &'a [Match]) -> impl Iterator<Item = (Self, Option<&'a str>)> {
        matches.iter().flat_map(|Match { members, results }| {
            members.iter().map(|own| (Self::new(own.id, &own.name, own.owner), results.as_deref()))
        })
    }

    /// Its name without its subscriber's.
    pub(super) fn name(&self) -> &'a str {
        self.key.split_once('.').unwrap_or_default().1
    }
}
