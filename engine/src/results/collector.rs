//! Goes from the ids that match to their results, once for each distinct subscription.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry::{Occupied, Vacant};

use super::cache::{Cache, Parsed};
use super::location::Locator;
use super::{Found, Output, ResultError, Results, Sent};
use crate::document::Document;
use crate::expression::eval::allowance::Allowance;
use crate::expression::eval::{Evaluator, Steps};
use crate::store::{Source, View};
use crate::{IdSorter, Options};

/// A buffer of more bytes is kept only while messages use an eighth of it.
const KEPT_BYTES: usize = 4 << 20;

/// One matcher's memory for results.
pub(crate) struct Collector {
    found: Found,
    sorter: IdSorter,
    /// The distinct subscriptions that the message at hand matches: each one's hash, first id and list.
    seen: HashTable<(u64, u32, u32)>,
    hasher: RandomState,
    cache: Cache,
}

impl Collector {
    pub(crate) fn new(options: &Options) -> Self {
        Self {
            found: Found::default(),
            sorter: IdSorter::default(),
            seen: HashTable::new(),
            hasher: RandomState::default(),
            cache: Cache::new(options),
        }
    }

    /// Starts on a message with these answers.
    pub(crate) fn start(&mut self, matches: crate::Matches) {
        let Found { ids, undecided, numbers, lists, entries, locations, text } = &mut self.found;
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
        locations.clear();
        text.clear();
    }

    /// `view` is the one that gave the answers. With `sent`, the results get their locations.
    pub(crate) fn collect(
        &mut self,
        view: &View,
        options: &Options,
        document: &Document,
        sent: Option<Sent>,
        evaluator: &mut Evaluator,
    ) {
        let Self { found: Found { ids, numbers, lists, entries, locations, text, .. }, seen, hasher, cache, .. } = self;
        let cache_bytes = options.cache_bytes_for(view.index_bytes);
        let locator = sent.map(|sent| Box::new(Locator::new(document, sent, options.ignore_namespaces)));
        let mut output = Output::new(text, entries, locations, locator, options);
        let (mut prefixes, bounds) = ((std::ptr::null(), 0), evaluator.bounds);
        let mut write = |parsed: &Parsed, prefixes, steps| {
            let mut spent = 0;
            let list = output.list(prefixes, |output| {
                let written;
                (written, spent) =
                    evaluator.results(&parsed.expression, parsed.map.as_deref(), document, steps, output);
                written
            });
            (list, spent)
        };
        // The lists that their granted steps do not suffice for, in order. They share an allowance of their own.
        let (mut costly, mut allowance): (Vec<(u32, u64, Source)>, _) = (Vec::new(), Allowance::default());
        for &id in &*ids {
            let (source, details) = view.get(id);
            // Most subscriptions share their prefixes, which may be many.
            if !std::ptr::eq(prefixes.0, &**source.1) {
                prefixes = (&**source.1, hasher.hash_one(source.1));
            }
            let hash = hasher.hash_one((source.0, prefixes.1));
            let is_same = |&(other_hash, other, _): &_| other_hash == hash && view.get(other).0 == source;
            let list = match seen.entry(hash, is_same, |seen| seen.0) {
                Occupied(entry) => entry.get().2,
                Vacant(entry) => {
                    let (parsed, list) = (cache.get(hash, source, cache_bytes), lists.len() as u32);
                    lists.push(write(parsed, &**source.1, Steps::Granted).0);
                    if lists[list as usize] == Err(ResultError::OverBudget) {
                        costly.push((list, hash, source));
                        allowance.add(&bounds, &parsed.expression, document);
                    }
                    entry.insert((hash, id, list)).get().2
                }
            };
            numbers.push(list);
            if let Ok(run) = costly.binary_search_by_key(&list, |costly| costly.0) {
                allowance.claim(details.owner, run);
            }
        }
        allowance.share(|run, steps| {
            let (list, hash, source) = costly[run];
            let (written, spent) = write(cache.get(hash, source, cache_bytes), source.1, steps);
            lists[list as usize] = written;
            (lists[list as usize] != Err(ResultError::OverBudget), spent)
        });
        if text.capacity() > KEPT_BYTES.max(8 * text.len()) {
            text.shrink_to_fit();
        }
        give_back(entries);
        give_back(locations);
    }

    pub(crate) fn results(&self) -> Results<'_> {
        Results(&self.found)
    }
}

fn give_back<T>(list: &mut Vec<T>) {
    if list.capacity() > (KEPT_BYTES / size_of::<T>()).max(8 * list.len()) {
        list.shrink_to_fit();
    }
}
