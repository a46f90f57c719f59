//! One thread's way in.

mod results;

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::hint::{self, NamespaceHint};
use super::properties::{self, Properties};
use super::shard::Shard;
use crate::Message;
use crate::engine::Core;
use crate::pool::Pool;
use crate::results::Collector;
use crate::scan::{MessageError, Scanner};
use crate::store::{Version, release_freed_pages};
use crate::tape::{Span, Tape};

/// Trimming walks the host's whole heap, which only a message of this weight repays.
const WORTH_TRIMMING: usize = 16 << 20;

/// One thread's working memory and caches. Make one with [`Engine::matcher`](crate::Engine::matcher), and keep it.
///
/// It keeps its engine alive, and sees every change that returned before a match began.
pub struct Matcher {
    scanner: Scanner,
    state: State,
    /// Empty between messages.
    properties: Properties<'static>,
    /// Made when results are first asked for.
    collector: Option<Box<Collector>>,
}

/// The subscriptions that one message matches.
#[derive(Clone, Copy, Debug)]
pub struct Matches<'a> {
    ids: &'a [u32],
    undecided: &'a [u32],
}

impl<'a> Matches<'a> {
    pub(crate) fn new(ids: &'a [u32], undecided: &'a [u32]) -> Self {
        Self { ids, undecided }
    }

    /// The ids that match, each once, in no set order.
    pub fn ids(&self) -> &'a [u32] {
        self.ids
    }

    /// The ids of subscriptions that ran out of their work budget. They may or may not match.
    pub fn undecided(&self) -> &'a [u32] {
        self.undecided
    }
}

impl Matcher {
    pub(crate) fn new(engine: Arc<Core>) -> Self {
        let scanner = Scanner::new(engine.level, engine.options().for_scanner());
        let shards = (0..engine.shards).map(|number| Mutex::new(Shard::new(number, engine.options()))).collect();
        let state = State {
            engine,
            epoch: None,
            version: Arc::default(),
            shards,
            is_split: false,
            spreads: true,
            workers: None,
            ids: Vec::new(),
            id_count: 0,
            undecided: Vec::new(),
        };
        Self { scanner, state, properties: Vec::new(), collector: None }
    }

    /// If not, the calling thread matches every shard itself.
    pub(crate) fn spread_over_workers(&mut self, spreads: bool) {
        self.state.spreads = spreads;
    }

    /// Matches one XML or JSON message.
    ///
    /// # Errors
    /// If the message is malformed or past a limit. The next one is unaffected.
    #[inline]
    pub fn matches(&mut self, message: &[u8]) -> Result<Matches<'_>, MessageError> {
        let outcome = self.scanner.scan(message).map(|tape| self.state.run(tape, &[]));
        self.finish(outcome)
    }

    /// As [`matches`](Self::matches), for text that is already decoded: an encoding that it declares is ignored.
    ///
    /// # Errors
    /// If the message is malformed or past a limit.
    #[inline]
    pub fn matches_str(&mut self, message: &str) -> Result<Matches<'_>, MessageError> {
        let outcome = self.scanner.scan_str(message).map(|tape| self.state.run(tape, &[]));
        self.finish(outcome)
    }

    /// Matches a message with properties, the names and values that subscriptions read as `$name`.
    ///
    /// A name may repeat. The message is bytes, decoded text, or [`Message::Absent`].
    ///
    /// ```
    /// let engine = xsieve::Engine::new();
    /// engine.add(7, "$topic = 'orders' and /total > 100")?;
    /// assert_eq!(engine.matcher().matches_with(r#"{"total": 120}"#, [("topic", "orders")])?.ids(), [7]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the message is malformed or past a limit, or a property is not UTF-8. Each property counts toward
    /// `max_message_bytes`, with its name, its value and 8 bytes more.
    #[inline]
    pub fn matches_with<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: impl Into<Message<'a>>,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
    ) -> Result<Matches<'_>, MessageError> {
        let outcome = self.with_properties(message.into(), properties, Self::run_with);
        self.finish(outcome)
    }

    /// Checks the properties, and hands them to `run`.
    #[inline(always)]
    fn with_properties<'a, N: AsRef<[u8]> + ?Sized + 'a, V: AsRef<[u8]> + ?Sized + 'a>(
        &mut self,
        message: Message,
        properties: impl IntoIterator<Item = (&'a N, &'a V)>,
        run: impl FnOnce(&mut Self, Message, &[(&str, &str)]) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        let mut list = std::mem::take(&mut self.properties);
        let given = properties.into_iter().map(|(name, value)| (name.as_ref(), value.as_ref()));
        let limit = self.state.engine.options().max_message_bytes.min(Span::MAX_TEXT);
        let checked = properties::check(&mut list, given, message.as_bytes().len(), limit);
        let outcome = checked.and_then(|()| run(self, message, &list));
        self.properties = properties::emptied(list);
        outcome
    }

    fn run_with(&mut self, message: Message, properties: &[(&str, &str)]) -> Result<(), MessageError> {
        scan(&mut self.scanner, message).map(|tape| self.state.run(tape, properties))
    }

    #[inline(always)]
    fn finish(&mut self, outcome: Result<(), MessageError>) -> Result<Matches<'_>, MessageError> {
        if let Some(weight) = self.scanner.give_back_if_due() {
            self.state.give_back(weight);
        }
        outcome.map(|()| self.state.answers())
    }

    /// Whether it has seen every change. If not, its next match may first wait for them to be indexed.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.state.epoch == Some(self.state.engine.store().epoch())
    }

    /// Looks for an element that the subscriptions name only in another namespace. It is for
    /// explaining why nothing matched, and far slower than matching.
    pub fn namespace_hint(&mut self, message: &[u8]) -> Option<NamespaceHint> {
        let version = self.state.engine.store().index_all();
        let hint = self.scanner.scan(message).ok().and_then(|tape| hint::find(&version, tape));
        _ = self.finish(Ok(()));
        hint
    }
}

#[inline(always)]
fn scan<'a>(scanner: &'a mut Scanner, message: Message<'a>) -> Result<Tape<'a>, MessageError> {
    match message {
        Message::Bytes(bytes) => scanner.scan(bytes),
        Message::Text(text) => scanner.scan_str(text),
        Message::Absent => scanner.scan_nothing(),
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Matcher").finish_non_exhaustive()
    }
}

struct State {
    engine: Arc<Core>,
    epoch: Option<u64>,
    version: Arc<Version>,
    /// Each is locked only by its own worker.
    shards: Vec<Mutex<Shard>>,
    /// Some run of `version` is in shards.
    is_split: bool,
    spreads: bool,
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
    #[inline(always)]
    fn run(&mut self, tape: Tape, properties: &[(&str, &str)]) {
        if self.epoch != Some(self.engine.store().epoch()) {
            self.catch_up();
        }
        if self.is_split {
            return self.match_in_shards(tape, properties);
        }
        unlocked(&mut self.shards[0]).run(&self.version, tape, properties, self.engine.level);
    }

    /// Those of the last run.
    #[inline(always)]
    fn answers(&mut self) -> Matches<'_> {
        if self.is_split {
            return Matches { ids: &self.ids[..self.id_count], undecided: &self.undecided };
        }
        let answers = &unlocked(&mut self.shards[0]).answers;
        Matches { ids: &answers.ids, undecided: &answers.undecided }
    }

    #[cold]
    fn give_back(&mut self, weight: usize) {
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
            let workers = self.workers.get_or_insert_with(|| engine.shard_workers.get(|| Pool::pinned(shards.len())));
            workers.run_on_each(shards.len(), work);
        } else {
            (0..shards.len()).for_each(work);
        }
        let unused = output.into_inner().unwrap_or_else(PoisonError::into_inner).0.len();
        self.id_count = ids.len() - unused;
    }

    /// Moves on to the newest version, keeping the caches of the runs that it still has.
    #[cold]
    fn catch_up(&mut self) {
        let (epoch, version) = self.engine.store().version();
        let kept = self.version.runs.iter().zip(&*version.runs).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        let stale =
            self.shards.iter_mut().flat_map(|shard| unlocked(shard).catch_up(&version, kept, self.engine.options()));
        let stale: Vec<_> = stale.collect();
        self.is_split = version.runs.iter().any(|run| run.indexes.len() > 1);
        self.epoch = Some(epoch);
        let old = std::mem::replace(&mut self.version, version);
        if !stale.is_empty() {
            self.engine.store().discard(Box::new((old, stale)));
        }
    }
}
