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
use crate::{IdSorter, Options, Subscription};

/// A buffer of more bytes is kept only while messages use an eighth of it.
const KEPT_BYTES: usize = 4 << 20;

/// Picks the subscriptions whose results are gathered.
pub(crate) type Selection<'a> = &'a mut dyn FnMut(Subscription) -> bool;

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

    /// `view` is the one that gave the answers. With `sent`, the results get their locations. With a `selection`, the
    /// total limit is for each owner apart.
    pub(crate) fn collect(
        &mut self,
        view: &View,
        options: &Options,
        document: &Document,
        sent: Option<Sent>,
        mut selection: Option<Selection>,
        evaluator: &mut Evaluator,
    ) {
        let Self { found: Found { ids, numbers, lists, entries, locations, text, .. }, seen, hasher, cache, .. } = self;
        let cache_bytes = options.cache_bytes_for(view.index_bytes);
        let locator = sent.map(|sent| Box::new(Locator::new(document, sent, options.ignore_namespaces)));
        let mut output = Output::new(text, entries, locations, locator, options);
        let (mut prefixes, bounds) = ((std::ptr::null(), 0), evaluator.bounds);
        let mut write = |parsed: &Parsed, prefixes, owner, steps| {
            let mut spent = 0;
            let list = output.list(prefixes, owner, |output| {
                let written;
                (written, spent) =
                    evaluator.results(&parsed.expression, parsed.map.as_deref(), document, steps, output);
                written
            });
            (list, spent)
        };
        // The lists that their granted steps do not suffice for, in order. They share an allowance of their own.
        let (mut costly, mut allowance) = (Vec::<(u32, u64, Source, Option<u64>)>::new(), Allowance::default());
        let mut empty = None;
        for &id in &*ids {
            if selection.as_mut().is_some_and(|wants| !view.subscription(id).is_some_and(wants)) {
                numbers.push(*empty.get_or_insert_with(|| {
                    lists.push(Ok(0..0));
                    lists.len() as u32 - 1
                }));
                continue;
            }
            let (source, details) = view.get(id);
            let owner = details.owner.filter(|_| selection.is_some());
            // Most subscriptions share their prefixes, which may be many.
            if !std::ptr::eq(prefixes.0, &**source.1) {
                prefixes = (&**source.1, hasher.hash_one(source.1));
            }
            let hash = hasher.hash_one((source.0, prefixes.1));
            // A list that did not fit one owner's total may fit another's.
            let is_same = |&(other_hash, other, list): &(u64, u32, u32)| {
                let is_over_total = || matches!(lists[list as usize], Err(ResultError::TotalTooLarge(_)));
                other_hash == hash && view.get(other).0 == source && !(owner.is_some() && is_over_total())
            };
            let list = match seen.entry(hash, is_same, |seen| seen.0) {
                Occupied(entry) => entry.get().2,
                Vacant(entry) => {
                    let (parsed, list) = (cache.get(hash, source, cache_bytes), lists.len() as u32);
                    lists.push(write(parsed, &**source.1, owner, Steps::Granted).0);
                    if lists[list as usize] == Err(ResultError::OverBudget) {
                        costly.push((list, hash, source, owner));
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
            let (list, hash, source, owner) = costly[run];
            let (written, spent) = write(cache.get(hash, source, cache_bytes), source.1, owner, steps);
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
