//! One matcher's caches for the segments of one shard, which together keep within `cache_bytes`.
//!
//! With scopes, a third of those bytes goes to the subscriptions without one, a third to the scope at hand, and a third
//! to the scopes of earlier messages. A scope's segments share its bytes by the sizes of their indexes.

use super::version::Scope;
use super::view::View;
use crate::index::search::Search;

/// A young segment's index is small, but it meets the same paths as the largest. It counts as this many bytes more.
const LEAST_WEIGHT: usize = 64 << 10;

#[derive(Default)]
pub(super) struct ScopeCaches {
    /// One for each part, with its segment's serial. A small segment is all in shard 0, and has none in the others.
    pub(super) searches: Vec<(u64, Option<Search>)>,
    /// What they may take together.
    cache_bytes: usize,
    /// What they took when the matcher left the scope, or 0 while it is in use.
    idle_bytes: usize,
}

#[derive(Default)]
pub(super) struct Caches {
    /// By the scope's number.
    pub(super) scopes: Vec<ScopeCaches>,
    /// The number of the named scope in use, or 0.
    current: usize,
    idle_bytes: usize,
    /// The idle scopes lose their caches in turn, from here on.
    next_evicted: usize,
}

impl Caches {
    /// Makes ready for the segments of `view`. The caches of segments that are gone move to `stale`.
    pub(super) fn enter(&mut self, view: &View, shard: usize, cache_bytes: usize, stale: &mut Vec<Search>) {
        let has_common = view.scopes.first().is_some_and(|scope| scope.number == 0);
        let share = if view.has_scopes { cache_bytes / (2 + usize::from(has_common)) } else { cache_bytes };
        let current = view.scopes.last().map_or(0, |scope| scope.number as usize);
        if self.scopes.len() <= current {
            self.scopes.resize_with(current + 1, ScopeCaches::default);
        }
        let left = std::mem::replace(&mut self.current, current);
        if left != current && left != 0 {
            let caches = &mut self.scopes[left];
            caches.idle_bytes = caches.searches.iter().flat_map(|(_, search)| search).map(Search::memory).sum();
            self.idle_bytes += caches.idle_bytes;
        }
        self.idle_bytes -= std::mem::take(&mut self.scopes[current].idle_bytes);
        if !has_common {
            self.scopes[0].give_up(stale);
        }
        while self.idle_bytes > if view.has_scopes { share } else { 0 } {
            self.next_evicted = (self.next_evicted + 1) % self.scopes.len();
            let caches = &mut self.scopes[self.next_evicted];
            if caches.idle_bytes > 0 {
                self.idle_bytes -= std::mem::take(caches).idle_bytes;
            }
        }
        view.scopes.iter().for_each(|scope| self.scopes[scope.number as usize].follow(scope, shard, share, stale));
    }

    /// Frees all caches. The next message must [enter](Self::enter) its view again.
    pub(super) fn clear(&mut self) {
        *self = Self::default();
    }
}

impl ScopeCaches {
    fn give_up(&mut self, stale: &mut Vec<Search>) {
        stale.extend(self.searches.drain(..).filter_map(|(_, search)| search));
    }

    fn follow(&mut self, scope: &Scope, shard: usize, cache_bytes: usize, stale: &mut Vec<Search>) {
        let segments = scope.parts.iter().map(|part| &*part.segment);
        if segments.clone().map(|segment| segment.serial).eq(self.searches.iter().map(|known| known.0))
            && self.cache_bytes == cache_bytes
        {
            return;
        }
        let mut old = std::mem::take(self);
        let all_weights: usize = segments.clone().map(|segment| segment.index_bytes + LEAST_WEIGHT).sum();
        self.cache_bytes = cache_bytes;
        self.searches.reserve_exact(scope.parts.len());
        for segment in segments {
            let share = cache_bytes as f64 * (segment.index_bytes + LEAST_WEIGHT) as f64 / all_weights as f64;
            let bytes = share as usize / segment.indexes.len();
            let known =
                old.searches.iter_mut().find(|known| known.0 == segment.serial).and_then(|known| known.1.take());
            let mut search = known.or_else(|| segment.indexes.get(shard).map(|index| Search::new(index, bytes)));
            if let Some(search) = &mut search {
                search.is_of_scope = scope.name.is_some();
                search.set_cache_bytes(bytes);
            }
            self.searches.push((segment.serial, search));
        }
        old.give_up(stale);
    }
}
