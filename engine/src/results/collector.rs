//! Goes from the ids that match to their results, once for each distinct subscription.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry::{Occupied, Vacant};

use super::cache::Cache;
use super::{Found, Output, Results};
use crate::document::Document;
use crate::expression::eval::Evaluator;
use crate::store::{TextLocation, Version};
use crate::{IdSorter, Options};

/// A buffer of more bytes is kept only while messages use an eighth of it.
const KEPT_BYTES: usize = 4 << 20;

/// One matcher's memory for results.
pub(crate) struct Collector {
    found: Found,
    sorter: IdSorter,
    places: Vec<TextLocation>,
    /// The distinct subscriptions that the message at hand matches: each one's hash, place and list.
    seen: HashTable<(u64, TextLocation, u32)>,
    hasher: RandomState,
    cache: Cache,
}

impl Collector {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            found: Found::default(),
            sorter: IdSorter::default(),
            places: Vec::new(),
            seen: HashTable::new(),
            hasher: RandomState::default(),
            cache: Cache::new(options),
        }
    }

    /// Starts on a message with these answers.
    pub(crate) fn start(&mut self, matches: crate::Matches) {
        let Found { ids, undecided, numbers, lists, entries, text } = &mut self.found;
        for (own, given) in [(ids, matches.ids()), (undecided, matches.undecided())] {
            self.sorter.sort(given).clone_into(own);
        }
        // Emptying a table takes time for all its room.
        if self.seen.capacity() > 1024 + 64 * self.seen.len() {
            self.seen = HashTable::new();
        }
        self.seen.clear();
        numbers.clear();
        lists.clear();
        entries.clear();
        text.clear();
    }

    /// `version` is the one that gave the answers, and `document` was read from `message`.
    pub(crate) fn collect(
        &mut self,
        version: &Version,
        options: &Options,
        (document, message): (&Document, &[u8]),
        evaluator: &mut Evaluator,
    ) {
        let Self { found: Found { ids, numbers, lists, entries, text, .. }, places, seen, hasher, cache, .. } = self;
        version.find(ids, places);
        let cache_bytes = options.cache_bytes_for(version.segments.iter().map(|segment| segment.index_bytes).sum());
        let mut output = Output::new(text, entries, options, message);
        let mut prefixes = (std::ptr::null(), 0);
        for &place in &*places {
            let source = version.source(place);
            // Most subscriptions share their prefixes, which may be many.
            if !std::ptr::eq(prefixes.0, &**source.1) {
                prefixes = (&**source.1, hasher.hash_one(source.1));
            }
            let hash = hasher.hash_one((source.0, prefixes.1));
            let is_same =
                |&(other_hash, other, _): &_| other == place || other_hash == hash && version.source(other) == source;
            numbers.push(match seen.entry(hash, is_same, |seen| seen.0) {
                Occupied(entry) => entry.get().2,
                Vacant(entry) => {
                    let parsed = cache.get(hash, source, cache_bytes);
                    let map = parsed.map.as_deref();
                    lists.push(output.list(|output| evaluator.results(&parsed.expression, map, document, output)));
                    entry.insert((hash, place, lists.len() as u32 - 1)).get().2
                }
            });
        }
        if text.capacity() > KEPT_BYTES.max(8 * text.len()) {
            text.shrink_to_fit();
        }
        if entries.capacity() > (KEPT_BYTES / size_of::<super::Entry>()).max(8 * entries.len()) {
            entries.shrink_to_fit();
        }
    }

    pub(crate) fn results(&self) -> Results<'_> {
        Results(&self.found)
    }
}
