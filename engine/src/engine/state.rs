//! What a matcher keeps of its engine: the version that it has caught up with, and caches for each shard of it.

use std::sync::{Arc, Mutex, PoisonError};

use super::core::Core;
use crate::Options;
use crate::document::{Document, Tape};
use crate::expression::eval::Evaluator;
use crate::index::Matches;
use crate::store::{Shard, Version};
use crate::support::memory::release_freed_pages;
use crate::support::pool::Pool;

/// Trimming walks the host's whole heap, which only a message of this weight repays.
const WORTH_TRIMMING: usize = 16 << 20;

pub(crate) struct State {
    pub(crate) engine: Arc<Core>,
    epoch: Option<u64>,
    version: Arc<Version>,
    /// Each is locked only by its own worker.
    shards: Vec<Mutex<Shard>>,
    /// Some segment of `version` is in shards.
    is_split: bool,
    /// If not, the calling thread matches every shard itself.
    pub(crate) spreads: bool,
    workers: Option<Arc<Pool>>,
    /// Room for the answers of all shards.
    ids: Vec<u32>,
    id_count: usize,
    undecided: Vec<u32>,
}

fn unlocked<T>(mutex: &mut Mutex<T>) -> &mut T {
    mutex.get_mut().unwrap_or_else(PoisonError::into_inner)
}

impl State {
    pub(crate) fn new(engine: Arc<Core>) -> Self {
        Self {
            shards: (0..engine.shards).map(|number| Mutex::new(Shard::new(number, &engine.options))).collect(),
            engine,
            epoch: None,
            version: Arc::default(),
            is_split: false,
            spreads: true,
            workers: None,
            ids: Vec::new(),
            id_count: 0,
            undecided: Vec::new(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_current(&self) -> bool {
        self.epoch == Some(self.engine.store.epoch())
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        if !self.is_current() {
            self.catch_up();
        }
        if self.is_split {
            return self.match_in_shards(tape, properties);
        }
        unlocked(&mut self.shards[0]).run(&self.version, tape, properties, self.engine.level);
    }

    /// Those of the last run.
    #[inline(always)]
    pub(crate) fn answers(&mut self) -> Matches<'_> {
        if self.is_split {
            return Matches::new(&self.ids[..self.id_count], &self.undecided);
        }
        let answers = &unlocked(&mut self.shards[0]).answers;
        Matches::new(&answers.ids, &answers.undecided)
    }

    /// Reads the tape of the last run again, for work that follows a match.
    pub(crate) fn reread<'a>(
        &'a mut self,
        tape: Tape<'a>,
        work: impl FnOnce(&Version, &Options, Document<'a>, &mut Evaluator),
    ) {
        let (document, evaluator) = unlocked(&mut self.shards[0]).reread(tape);
        work(&self.version, &self.engine.options, document, evaluator);
    }

    #[cold]
    pub(crate) fn give_back(&mut self, weight: usize) {
        self.shards.iter_mut().for_each(|shard| unlocked(shard).give_back(&self.version));
        if weight > WORTH_TRIMMING {
            release_freed_pages();
        }
    }

    #[inline(never)]
    fn match_in_shards(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        let Self { engine, version, shards, ids, undecided, .. } = self;
        let most = version.most_ids();
        if !(most..=4 * most).contains(&ids.len()) {
            *ids = vec![0; 2 * most];
        }
        undecided.clear();
        let output = Mutex::new((&mut ids[..], &mut *undecided));
        let work = |number: usize| {
            let mut shard = shards[number].lock().unwrap_or_else(PoisonError::into_inner);
            shard.run(version, tape, properties, engine.level);
            // Each worker copies its own ids, which are in its cache, outside the lock.
            let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
            output.1.extend_from_slice(&shard.answers.undecided);
            let room = output.0.split_off_mut(..shard.answers.ids.len()).expect("no id is given twice");
            drop(output);
            room.copy_from_slice(&shard.answers.ids);
        };
        if self.spreads {
            self.workers.take_if(|workers| !workers.is_usable());
            let workers = self.workers.get_or_insert_with(|| engine.shard_workers.get(shards.len(), Pool::pinned));
            workers.run_on_each(shards.len(), work);
        } else {
            (0..shards.len()).for_each(work);
        }
        let unused = output.into_inner().unwrap_or_else(PoisonError::into_inner).0.len();
        self.id_count = ids.len() - unused;
    }

    /// Moves on to the newest version, keeping the caches of the segments that it still has.
    #[cold]
    fn catch_up(&mut self) {
        let (epoch, version) = self.engine.store.version();
        let kept =
            self.version.segments.iter().zip(&*version.segments).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        let stale =
            self.shards.iter_mut().flat_map(|shard| unlocked(shard).catch_up(&version, kept, &self.engine.options));
        let stale: Vec<_> = stale.collect();
        self.is_split = version.segments.iter().any(|segment| segment.indexes.len() > 1);
        self.epoch = Some(epoch);
        let old = std::mem::replace(&mut self.version, version);
        if !stale.is_empty() {
            self.engine.store.discard(Box::new((old, stale)));
        }
    }
}
