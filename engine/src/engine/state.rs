//! What a matcher keeps of its engine: the version that it has caught up with, and caches for each shard of it.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::core::Core;
use super::counters::Tally;
use super::retry::retry;
use crate::Options;
use crate::document::{Clock, Document, Tape};
use crate::expression::eval::Evaluator;
use crate::index::Matches;
use crate::store::{Recipients, Shard, Version, View};
use crate::support::fork;
use crate::support::memory::release_freed_pages;
use crate::support::pool::Pool;

/// Trimming walks the host's whole heap, which only a message of this weight repays.
const WORTH_TRIMMING: usize = 16 << 20;

/// The name of a scope, or none, in a buffer that is used again.
#[derive(Default)]
struct ScopeName {
    text: String,
    is_set: bool,
}

impl ScopeName {
    #[inline]
    fn get(&self) -> Option<&str> {
        self.is_set.then_some(&self.text)
    }

    /// Returns whether that changes it.
    #[inline]
    fn set(&mut self, name: Option<&str>) -> bool {
        let differs = self.get() != name;
        self.is_set = name.is_some();
        if let Some(name) = name.filter(|_| differs) {
            name.clone_into(&mut self.text);
        }
        differs
    }
}

pub(crate) struct State {
    pub(crate) engine: Arc<Core>,
    /// That of `version`.
    epoch: Option<u64>,
    /// The same, or `None` if the next match must be prepared even so.
    ready: Option<u64>,
    version: Arc<Version>,
    /// What the last message met, and the scope that it was matched in.
    pub(crate) view: View,
    viewed: ScopeName,
    /// For the next message.
    scope: ScopeName,
    pub(super) timeout: Option<Duration>,
    pub(crate) tally: Arc<Tally>,
    recipients: Recipients,
    clock: Clock,
    /// Each is locked only by its own worker.
    shards: Vec<Mutex<Shard>>,
    /// Some segment in view is in shards.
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
        let tally = fork::lock(&engine.tallies).take_one();
        let clock = Clock::default();
        Self {
            shards: (0..engine.shards)
                .map(|number| Mutex::new(Shard::new(number, &engine.options, clock.clone())))
                .collect(),
            clock,
            engine,
            epoch: None,
            ready: None,
            version: Arc::default(),
            view: View::default(),
            viewed: ScopeName::default(),
            scope: ScopeName::default(),
            timeout: None,
            tally,
            recipients: Recipients::default(),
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

    #[inline]
    pub(crate) fn scope(&self) -> Option<&str> {
        self.scope.get()
    }

    #[inline]
    pub(crate) fn set_scope(&mut self, scope: Option<&str>) {
        if self.scope.set(scope) {
            self.ready = None;
        }
    }

    #[inline]
    pub(crate) fn set_timeout(&mut self, timeout: Option<Duration>) {
        if std::mem::replace(&mut self.timeout, timeout) != timeout {
            self.ready = None;
        }
    }

    #[inline(always)]
    pub(crate) fn run(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        if self.ready != Some(self.engine.store.epoch()) {
            self.prepare();
        }
        self.clock.restart();
        if self.is_split {
            self.match_in_shards(tape, properties);
        } else {
            unlocked(&mut self.shards[0]).run(&self.view, tape, properties, self.engine.level);
        }
        self.tally.messages.add(1);
        if !self.answers().undecided().is_empty() || self.engine.options.count_matches {
            self.conclude(tape, properties);
        }
    }

    #[cold]
    fn conclude(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        let (document, answers) = unlocked(&mut self.shards[0]).reread(tape);
        let undecided = if self.is_split { &mut self.undecided } else { &mut answers.undecided };
        if !undecided.is_empty() {
            let document = document.with_properties(properties);
            let matched = retry(&self.view, &self.engine.options, &document, &mut answers.evaluator, undecided);
            self.tally.undecided.add(undecided.len() as u64);
            if self.is_split {
                self.ids[self.id_count..][..matched.len()].copy_from_slice(&matched);
                self.id_count += matched.len();
            } else {
                answers.ids.extend(matched);
            }
        }
        if self.engine.options.count_matches {
            let (view, matches, _) = self.last();
            view.count_matches(matches.ids());
        }
    }

    /// Those of the last run.
    #[inline(always)]
    pub(crate) fn answers(&mut self) -> Matches<'_> {
        self.last().1
    }

    /// What the last run met and gave, and the memory for turning that into owners and names.
    #[inline(always)]
    pub(crate) fn last(&mut self) -> (&View, Matches<'_>, &mut Recipients) {
        let matches = if self.is_split {
            Matches::new(&self.ids[..self.id_count], &self.undecided)
        } else {
            let answers = &unlocked(&mut self.shards[0]).answers;
            Matches::new(&answers.ids, &answers.undecided)
        };
        (&self.view, matches, &mut self.recipients)
    }

    /// Notes that a message was refused, so that nobody takes the answers of the one before for its own.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        self.tally.refusals.add(1);
        unlocked(&mut self.shards[0]).answers.clear();
        self.id_count = 0;
        self.undecided.clear();
    }

    /// Reads the tape of the last run again, for work that follows a match.
    pub(crate) fn reread<'a>(
        &'a mut self,
        tape: Tape<'a>,
        work: impl FnOnce(&View, &Options, Document<'a>, &mut Evaluator),
    ) {
        let (document, answers) = unlocked(&mut self.shards[0]).reread(tape);
        work(&self.view, &self.engine.options, document, &mut answers.evaluator);
    }

    #[cold]
    pub(crate) fn give_back(&mut self, weight: usize) {
        self.shards.iter_mut().for_each(|shard| unlocked(shard).give_back());
        self.ready = None;
        if weight > WORTH_TRIMMING {
            release_freed_pages();
        }
    }

    #[inline(never)]
    fn match_in_shards(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        let Self { engine, view, shards, ids, undecided, .. } = self;
        let most = view.most_ids();
        if !(most..=4 * most).contains(&ids.len()) {
            *ids = vec![0; 2 * most];
        }
        undecided.clear();
        let output = Mutex::new((&mut ids[..], &mut *undecided));
        let work = |number: usize| {
            let mut shard = shards[number].lock().unwrap_or_else(PoisonError::into_inner);
            shard.run(view, tape, properties, engine.level);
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

    /// Moves on to the newest version and to the scope that is asked for, and sets the deadline. The caches of the
    /// segments that stay in view are kept.
    #[inline(never)]
    fn prepare(&mut self) {
        let (mut stale, mut old_version, mut old_view) = (Vec::new(), None, None);
        if !self.is_current() {
            let (epoch, version) = self.engine.store.version();
            (self.epoch, old_version) = (Some(epoch), Some(std::mem::replace(&mut self.version, version)));
        }
        if self.viewed.set(self.scope.get()) || old_version.is_some() {
            old_view = Some(std::mem::replace(&mut self.view, self.version.view(self.scope.get())));
            self.is_split = self.shards.len() > 1 && self.view.parts().any(|part| part.segment.indexes.len() > 1);
        }
        let deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        for shard in self.shards.iter_mut().map(unlocked) {
            shard.answers.evaluator.bounds.deadline = deadline;
            if old_view.is_some() || shard.has_given_back() {
                shard.enter(&self.view, &self.engine.options, &mut stale);
            }
        }
        self.ready = self.epoch.filter(|_| deadline.is_none());
        if !stale.is_empty() || old_version.as_ref().is_some_and(|old| old.generation != self.version.generation) {
            self.engine.store.discard((old_version, old_view, stale));
        }
    }
}
