//! One thread's way in.

use std::fmt;
use std::sync::Arc;

use fearless_simd::Level;

use super::answers::Answers;
use super::hint::{self, NamespaceHint};
use super::removals::Removals;
use super::search::{Scratch, Search};
use crate::Options;
use crate::engine::Core;
use crate::scan::{MessageError, Scanner};
use crate::store::Version;
use crate::tape::{Decoded, Document, Tape};

/// Scratch that a longer message has grown is given back when a much shorter one comes.
const HUGE_MESSAGE: usize = 4 << 20;

/// One thread's working memory and caches. Make one with [`Engine::matcher`](crate::Engine::matcher), and keep it.
///
/// It keeps its engine alive, and sees every change that returned before a match began.
pub struct Matcher {
    scanner: Scanner,
    state: State,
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
    pub(crate) fn new(engine: Arc<Core>, options: &Options, level: Level) -> Self {
        let state = State {
            engine,
            level,
            epoch: None,
            version: Arc::default(),
            searches: Vec::new(),
            removals: Removals::default(),
            scratch: Scratch::default(),
            decoded: Decoded::default(),
            answers: Answers::default(),
            longest_message: 0,
        };
        Self { scanner: Scanner::new(level, options.for_scanner()), state }
    }

    /// Matches one XML or JSON message.
    ///
    /// # Errors
    /// If the message is malformed or past a limit. The next one is unaffected.
    #[inline]
    pub fn matches(&mut self, message: &[u8]) -> Result<Matches<'_>, MessageError> {
        Ok(self.state.matches(self.scanner.scan(message)?))
    }

    /// As [`matches`](Self::matches), for text that is already decoded: an encoding that it declares is ignored.
    ///
    /// # Errors
    /// If the message is malformed or past a limit.
    #[inline]
    pub fn matches_str(&mut self, message: &str) -> Result<Matches<'_>, MessageError> {
        Ok(self.state.matches(self.scanner.scan_str(message)?))
    }

    /// Whether it has seen every change. If not, its next match may first wait for them to be indexed.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.state.epoch == Some(self.state.engine.store().epoch())
    }

    /// Looks for an element that the subscriptions name only in another namespace. It is for
    /// explaining why nothing matched, and far slower than matching.
    pub fn namespace_hint(&mut self, message: &[u8]) -> Option<NamespaceHint> {
        hint::find(&self.state.engine.store().index_all(), self.scanner.scan(message).ok()?)
    }
}

impl fmt::Debug for Matcher {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Matcher").finish_non_exhaustive()
    }
}

struct State {
    engine: Arc<Core>,
    level: Level,
    epoch: Option<u64>,
    version: Arc<Version>,
    /// One for each run of `version`.
    searches: Vec<Search>,
    removals: Removals,
    scratch: Scratch,
    decoded: Decoded,
    answers: Answers,
    longest_message: usize,
}

impl State {
    fn matches(&mut self, tape: Tape) -> Matches<'_> {
        if self.epoch != Some(self.engine.store().epoch()) {
            self.catch_up();
        }
        if self.longest_message > HUGE_MESSAGE && tape.message_len() < self.longest_message / 16 {
            (self.scratch, self.answers, self.longest_message) = Default::default();
        }
        self.longest_message = self.longest_message.max(tape.message_len());
        let Self { version, answers, .. } = self;
        answers.clear();
        let document = Document::new(tape, &mut self.decoded);
        for (number, (run, search)) in version.runs.iter().zip(&mut self.searches).enumerate() {
            let (ids_from, undecided_from) = (answers.ids.len(), answers.undecided.len());
            search.run(&run.index, &document, self.level, &mut self.scratch, answers);
            if !self.removals.is_empty() {
                self.removals.strike(&version.runs[number + 1..], version, &mut answers.ids, ids_from);
                self.removals.strike(&version.runs[number + 1..], version, &mut answers.undecided, undecided_from);
            }
        }
        for (id, expression) in &version.tail.added {
            answers.evaluate(expression, &document, &[*id]);
        }
        Matches { ids: &answers.ids, undecided: &answers.undecided }
    }

    /// Moves on to the newest version, keeping the caches of the runs that it still has.
    #[cold]
    fn catch_up(&mut self) {
        let (epoch, version) = self.engine.store().version();
        let kept = self.version.runs.iter().zip(&*version.runs).take_while(|(old, new)| Arc::ptr_eq(old, new)).count();
        self.searches.truncate(kept);
        if kept == 0 {
            self.removals = Removals::default();
        }
        for run in &version.runs[kept..] {
            self.searches.push(Search::new(&run.index, self.engine.options().cache_bytes_for(run.index_bytes)));
            self.removals.note(run.sources.removed.iter().copied());
        }
        self.removals.note(version.tail.removed.iter().copied());
        (self.epoch, self.version) = (Some(epoch), version);
    }
}
