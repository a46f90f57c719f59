//! The part of an engine that matchers hold. The workers of batches stay outside it, since they hold matchers.

use std::sync::Mutex;

use fearless_simd::Level;

use super::counters::Tallies;
use crate::Options;
use crate::parse::Scanner;
use crate::store::Store;
use crate::support::pool::LazyPool;

pub(crate) struct Core {
    pub(crate) store: Store,
    pub(crate) options: Options,
    pub(crate) level: Level,
    /// How many of the shards asked for are used.
    pub(crate) shards: usize,
    pub(crate) shard_workers: LazyPool,
    pub(crate) tallies: Mutex<Tallies>,
    /// Lent to documents that are read as records, so that one which waits for more bytes need not keep its own.
    #[expect(clippy::vec_box, reason = "a scanner is large, and moves in and out for each chunk")]
    pub(crate) spare_scanners: Mutex<Vec<Box<Scanner>>>,
}
