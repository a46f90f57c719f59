//! Runs a walker over a stream, and has all that is outside the picked elements checked.

use std::ops::Range;

use super::context::Context;
use super::json::JsonWalker;
use super::judge::Judge;
use super::path::{Path, Trail};
use super::source::{Source, Text};
use super::walk::{Event, Walk, Walker};
use super::xml::XmlWalker;
use crate::parse::{MessageError, without_padding};
use crate::{Engine, Namespaces, SubscriptionError};

/// Text outside records is checked and let go in pieces of about this size.
const PIECE: usize = if cfg!(any(test, feature = "fuzzing")) { 48 } else { 64 << 10 };
/// A fault can hide the end of an element. So each time that what is held has grown by a factor of `PROBE_STEP`,
/// starting from this, the part that was held before is searched for one.
const FIRST_PROBE: usize = if cfg!(any(test, feature = "fuzzing")) { 512 } else { 16 << 20 };
const PROBE_STEP: usize = 16;
/// For a fault that the scanner has no words for.
const MALFORMED: &str = "the document is malformed here";

pub(super) struct Cutter {
    pub(super) source: Source,
    walk: Walk,
    xml: XmlWalker,
    json: JsonWalker,
    is_json: bool,
    /// If not, nothing is checked or let go, and a cut runs from the start of the document.
    cuts_records: bool,
    /// Where the text starts that is neither checked nor handed out.
    held: usize,
    /// How much can be held before the next probe.
    reach: usize,
    is_in_record: bool,
    /// Stands for all before `held`, outside a record.
    stand_in: Vec<u8>,
    /// What ends the message of the last cut.
    pub(super) closing: Vec<u8>,
    /// Changes whenever the opening or the closing may have.
    pub(super) frame: u64,
    pub(super) count: u64,
    stuck_at: Option<usize>,
    /// How the stream has ended.
    pub(super) outcome: Option<Result<(), MessageError>>,
}

impl Cutter {
    /// It cuts records if it is given a limit for their context.
    pub(super) fn new(
        engine: &Engine,
        path: &str,
        namespaces: &Namespaces,
        max_context_bytes: Option<usize>,
    ) -> Result<Self, SubscriptionError> {
        let walk = Walk {
            path: Path::parse(path, namespaces, engine.options())?,
            trail: Trail::default(),
            at: 0,
            pause_at: 0,
            is_dirty: true,
            context: max_context_bytes.map(|limit| Context::new(engine.core(), limit)).unwrap_or_default(),
            judge: Judge::new(engine.core()),
        };
        let mut cutter = Self {
            source: Source::default(),
            walk,
            xml: XmlWalker::default(),
            json: JsonWalker::default(),
            is_json: false,
            cuts_records: max_context_bytes.is_some(),
            held: 0,
            reach: 0,
            is_in_record: false,
            stand_in: Vec::new(),
            closing: Vec::new(),
            frame: 0,
            count: 0,
            stuck_at: None,
            outcome: None,
        };
        cutter.restart(false);
        Ok(cutter)
    }

    pub(super) fn restart(&mut self, is_decoded: bool) {
        self.source.restart(is_decoded);
        self.xml.restart();
        self.json.restart();
        self.stand_in.clear();
        self.walk.context.restart();
        (self.walk.trail, self.walk.at, self.walk.is_dirty) = (Trail::default(), 0, true);
        (self.is_in_record, self.count, self.stuck_at, self.outcome) = (false, 0, None, None);
        self.hold_from(0);
    }

    pub(super) fn context(&mut self) -> &mut Context {
        &mut self.walk.context
    }

    pub(super) fn level(&self) -> fearless_simd::Level {
        self.walk.judge.level
    }

    /// What starts the message of the last record, until the next is sought.
    pub(super) fn opening(&self) -> &[u8] {
        self.walk.context.text()
    }

    pub(super) fn hint(&self) -> Option<String> {
        (self.count == 0 && self.outcome == Some(Ok(()))).then(|| self.walk.trail.hint(&self.walk.path))
    }

    pub(super) fn let_go(&mut self) {
        if self.source.let_go(self.level(), self.held) {
            self.shift();
        }
    }

    /// Moves the text to `other`, and keeps only what is still needed.
    pub(super) fn hand_over(&mut self, other: &mut Text) {
        self.source.hand_over(self.level(), self.held, other);
        self.shift();
    }

    /// Counts from `held`, once the text before it has gone.
    fn shift(&mut self) {
        let spent = std::mem::take(&mut self.held);
        (self.walk.at, self.walk.pause_at) = (self.walk.at - spent, self.walk.pause_at - spent);
        self.stuck_at = self.stuck_at.map(|at| at - spent);
    }

    /// Gives back what is not needed while the document waits for more bytes, as a broker keeps many open.
    pub(super) fn trim(&mut self) {
        if self.source.trim(self.level(), self.held) {
            self.shift();
        }
        self.walk.context.trim();
        self.walk.judge.trim();
    }

    /// Puts what new subscriptions read into the opening of the record that starts at `start`, or of those to come.
    /// Returns whether it may have changed.
    #[inline]
    pub(super) fn catch_up(&mut self, start: Option<usize>) -> Result<bool, MessageError> {
        if !self.walk.context.catch_up() {
            return Ok(false);
        }
        (self.frame, self.walk.is_dirty) = (self.frame + 1, true);
        start.map_or(Ok(()), |start| self.check_context(start)).map(|()| true)
    }

    /// The next cut. There is none if more text is needed, or there is an outcome.
    pub(super) fn next(&mut self) -> Option<Range<usize>> {
        if self.outcome.is_some() {
            return None;
        }
        self.advance().unwrap_or_else(|error| {
            self.outcome = Some(Err(error));
            None
        })
    }

    /// Ends the document at the last record, which then does not count.
    #[cold]
    pub(super) fn refuse(&mut self, error: MessageError) -> MessageError {
        (self.outcome, self.count) = (Some(Err(error.clone())), self.count - 1);
        error
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<Option<Range<usize>>, MessageError> {
        let Some(is_json) = self.source.is_json(&self.walk.judge.options)? else { return Ok(None) };
        self.is_json = is_json;
        self.walk.context.set_json(is_json);
        self.catch_up(self.is_in_record.then_some(self.held))?;
        loop {
            let all = self.source.text.bytes();
            let text = &all[..all.len().min(self.held.saturating_add(self.reach))];
            let event = match self.stuck_at {
                Some(at) => Event::Stuck(at),
                None if is_json => self.json.walk(text, &mut self.walk),
                None => self.xml.walk(text, &mut self.walk),
            };
            match event {
                Event::Begin(start) if self.cuts_records => self.begin_record(start)?,
                Event::Begin(_) => self.close_frame(),
                Event::End => return Ok(Some(self.cut_from(self.held))),
                Event::Whole(start) => {
                    if self.walk.is_dirty {
                        self.check(start, true)?;
                    }
                    return Ok(Some(self.cut_from(start)));
                }
                Event::Pause => self.check(self.walk.at, false)?,
                Event::Starved if text.len() < all.len() => self.probe()?,
                Event::Starved => return self.starve().map(|()| None),
                Event::Stuck(at) => return self.give_up(at).map(|()| None),
                Event::Faulty => {
                    self.check(self.walk.at, false)?;
                    return Err(self.error_at(self.held, MALFORMED));
                }
                Event::Refused(at, cause) => return Err(self.error_at(at, cause)),
            }
        }
    }

    fn walker(&self) -> &dyn Walker {
        if self.is_json { &self.json } else { &self.xml }
    }

    #[inline]
    fn hold_from(&mut self, start: usize) {
        (self.held, self.reach) = (start, FIRST_PROBE.min(self.walk.judge.options.max_message_bytes));
        let piece = PIECE.max(self.stand_in.len()).min(self.reach / 4);
        self.walk.pause_at = if self.cuts_records { start + piece } else { usize::MAX };
        self.walk.judge.asked_bytes = 0;
    }

    #[inline]
    fn begin_record(&mut self, start: usize) -> Result<(), MessageError> {
        if self.walk.is_dirty {
            self.check(start, true)?;
        }
        self.is_in_record = true;
        self.hold_from(start);
        Ok(())
    }

    #[inline]
    fn cut_from(&mut self, start: usize) -> Range<usize> {
        (self.count, self.is_in_record) = (self.count + 1, false);
        self.hold_from(self.walk.at);
        start..self.walk.at
    }

    fn close_frame(&mut self) {
        let mut closing = std::mem::take(&mut self.closing);
        closing.clear();
        self.walker().closing(&mut closing);
        (self.closing, self.frame) = (closing, self.frame + 1);
    }

    /// Checks and lets go of the text up to `end`.
    #[inline(never)]
    fn check(&mut self, end: usize, record_follows: bool) -> Result<(), MessageError> {
        self.close_frame();
        let walker: &dyn Walker = if self.is_json { &self.json } else { &self.xml };
        let message = self.walk.judge.write(&self.stand_in, &self.source.text.bytes()[self.held..end]);
        if record_follows {
            walker.placeholder(message);
        }
        message.extend_from_slice(&self.closing);
        if let Err(error) = self.walk.judge.scan() {
            return Err(self.trace(&self.stand_in, self.held, &error));
        }
        self.stand_in.clear();
        walker.stand_in(&mut self.stand_in);
        // After a pause, the context has still to be checked for the next record.
        self.walk.is_dirty = !record_follows;
        self.hold_from(end);
        if record_follows { self.check_context(end) } else { Ok(()) }
    }

    fn check_context(&mut self, record: usize) -> Result<(), MessageError> {
        if self.walk.context.fits() {
            return Ok(());
        }
        let cause = format!(
            "the context before this record that subscriptions can read is longer than the limit of {} bytes \
             (max_context_bytes); raise it, begin their paths at the root, or make the earlier elements records too, \
             with * as the path's last step",
            self.walk.context.limit()
        );
        Err(self.error_at(record, &cause))
    }

    /// Scans what is held, up to `end`, as if the stream ended there.
    fn scan_held(&mut self, end: usize) -> Result<(), MessageError> {
        let opening = if self.is_in_record { self.walk.context.text() } else { &self.stand_in };
        self.walk.judge.write(opening, &self.source.text.bytes()[self.held..end]);
        let scanned = self.walk.judge.scan().map(drop);
        scanned.map_err(|error| self.trace(opening, self.held, &error))
    }

    /// Looks for a fault that no later text can mend, in the first `len` bytes that are held.
    fn search_held(&mut self, len: usize) -> Result<(), MessageError> {
        let part = &self.source.text.bytes()[self.held..self.held + len];
        // No name, number or character is cut short after this byte.
        let Some(last) = memchr::memrchr(if self.is_json { b',' } else { b'>' }, part) else { return Ok(()) };
        let end = self.held + last + 1;
        let ending = self.error_at(end, "");
        self.scan_held(end).or_else(|error| {
            let is_within = (error.line(), error.column()) < (ending.line(), ending.column());
            if is_within && !error.is_unclosed() { Err(error) } else { Ok(()) }
        })
    }

    #[cold]
    fn probe(&mut self) -> Result<(), MessageError> {
        self.search_held(self.reach / PROBE_STEP)?;
        let limit = self.walk.judge.options.max_message_bytes;
        if self.reach == limit {
            return Err(self.error_at(self.held, MessageError::too_long(limit).cause()));
        }
        self.reach = self.reach.saturating_mul(PROBE_STEP).min(limit);
        Ok(())
    }

    #[inline(never)]
    fn starve(&mut self) -> Result<(), MessageError> {
        let end = self.source.text.bytes().len();
        let is_cut_short = self.source.has_ended && !self.cuts_records && !self.walker().has_closed();
        let ending = match &self.source.fault {
            Some(cause) => Err(self.error_at(end, cause)),
            None if !self.source.has_ended => return Ok(()),
            // A message that is given whole is left for the matcher to check.
            None if !self.cuts_records && !is_cut_short => Ok(()),
            None if self.walker().has_closed() => {
                self.scan_held(self.held + without_padding(&self.source.text.bytes()[self.held..]).len())
            }
            None => self.scan_held(end),
        };
        if is_cut_short && let Err(error) = ending {
            self.search_held(end)?;
            return Err(error.into_incomplete());
        }
        ending.map(|()| self.outcome = Some(Ok(())))
    }

    /// Has the scanner word the error, once all of the character at `at` has come.
    #[cold]
    fn give_up(&mut self, at: usize) -> Result<(), MessageError> {
        let text = self.source.text.bytes();
        let end = at + text[at].leading_ones().clamp(1, 4) as usize;
        if end > text.len() && !self.source.has_ended && self.source.fault.is_none() {
            self.stuck_at = Some(at);
            return Ok(());
        }
        self.scan_held(end.min(text.len()))?;
        Err(self.error_at(at, MALFORMED))
    }

    fn error_at(&self, offset: usize, cause: &str) -> MessageError {
        self.source.text.place_at(self.level(), offset).error(cause)
    }

    /// Moves an error to the stream from a message: `opening`, and then the text from `start` on.
    pub(super) fn trace(&self, opening: &[u8], start: usize, error: &MessageError) -> MessageError {
        self.source.text.place_at(self.level(), start).trace(self.level(), opening, error)
    }
}
