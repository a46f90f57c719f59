//! A segment is the read-only index of some subscriptions, with their text.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::details::NONE;
use super::prefilter::Prefilter;
use super::sources::Sources;
use crate::Options;
use crate::expression::{Limits, Parser};
use crate::index::Index;
use crate::support::memory::{bytes, release_freed_pages};
use crate::tuning::{Mechanism, Threshold};

/// Trimming walks the host's whole heap, which only so many freed bytes repay.
const WORTH_TRIMMING: usize = 8 << 20;
/// The bytes of the long-lived segments that have been freed since the heap was last trimmed.
static FREED: AtomicUsize = AtomicUsize::new(0);

/// How segments are built.
#[derive(Clone, Default)]
pub(crate) struct Layout {
    pub(crate) ignore_namespaces: bool,
    pub(crate) limits: Limits,
    pub(crate) costs: crate::Costs,
    pub(crate) count_matches: bool,
    pub(crate) shards: usize,
    /// A segment with fewer expressions is not split into shards.
    pub(crate) fewest_to_split: usize,
}

impl Layout {
    pub(crate) fn new(options: &Options, shards: usize) -> Self {
        Self {
            ignore_namespaces: options.ignore_namespaces,
            limits: Limits::of(options),
            costs: options.costs.clone(),
            count_matches: options.count_matches,
            shards,
            fewest_to_split: 512,
        }
    }

    pub(crate) fn parser(&self) -> Parser {
        Parser::new(self.limits).with_costs(&self.costs)
    }
}

pub(crate) struct Segment {
    /// No other segment of the process has the same, so a matcher's caches can name it without keeping it alive.
    pub(super) serial: u64,
    /// There is one for each shard, or just one if the segment is small.
    pub(crate) indexes: Vec<Index>,
    /// A short-lived segment has one if each of its expressions needs a value. Most messages then skip the segment.
    pub(super) prefilter: Option<Prefilter>,
    pub(crate) index_bytes: usize,
    pub(super) sources: Sources,
    /// By slot: the id's place among those of its lanes, times the number of shards, plus its shard. It is empty if the
    /// lanes have few ids.
    pub(super) lane_places: Vec<u32>,
    pub(super) layout: Arc<Layout>,
}

impl Segment {
    pub(super) fn new(
        sources: Sources,
        indexes: Vec<Index>,
        prefilter: Option<Prefilter>,
        layout: Arc<Layout>,
    ) -> Self {
        static SERIALS: AtomicU64 = AtomicU64::new(0);
        let (lanes, mut lane_places) = (indexes.iter().map(|index| index.lanes.all_ids()), Vec::new());
        let most = lanes.clone().map(<[u32]>::len).max().unwrap_or(0);
        if (Threshold::FewestMaskedIds.get()..NONE as usize / indexes.len()).contains(&most)
            && Mechanism::LaneMasks.is_on()
        {
            lane_places.resize(sources.slots.len(), NONE);
            for (shard, ids) in lanes.enumerate() {
                let places = (shard as u32..).step_by(indexes.len());
                ids.iter().zip(places).for_each(|(&id, place)| lane_places[sources.slots.of(id)] = place);
            }
        }
        let (serial, index_bytes) = (SERIALS.fetch_add(1, Ordering::Relaxed), Index::memory(&indexes));
        Self { serial, indexes, prefilter, index_bytes, sources, lane_places, layout }
    }

    pub(super) fn memory(&self) -> usize {
        size_of::<Self>() + self.index_bytes + self.sources.memory() + bytes(&self.lane_places)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // The pages of a small one are soon used again.
        if self.memory() > WORTH_TRIMMING / 8 {
            FREED.fetch_add(self.memory(), Ordering::Relaxed);
        }
    }
}

/// Gives the pages of freed segments back to the system, once they are many.
pub(super) fn trim_if_due() {
    if FREED.load(Ordering::Relaxed) > WORTH_TRIMMING {
        FREED.store(0, Ordering::Relaxed);
        release_freed_pages();
    }
}
