//! One thread's loop: draw a job, match its messages, hand over the answers.

use std::io;
use std::path::Path;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use xsieve::files::LineChunk;
use xsieve::{Matcher, Message, MessageError};

use super::Run;
use super::jobs::{Job, Work};
use super::records::Records;
use crate::input;

const SMALLEST_CHUNK: usize = 1 << 10;
/// A chunk and its answers stay in the core's cache.
const LARGEST_CHUNK: usize = 128 << 10;
/// Chunks shrink until their answers are about this long and this prompt, so that the workers seldom wait.
const USUAL_ANSWERS: usize = 256 << 10;
const USUAL_TIME: Duration = Duration::from_millis(20);
/// Longer answers are written before their job is finished.
const MOST_ANSWERS: usize = 4 << 20;

pub(super) struct Worker<'a> {
    run: &'a Run,
    matcher: Matcher,
    records: Records<'a>,
    chunk_bytes: usize,
    /// Of the job in hand.
    turn: u64,
}

impl<'a> Worker<'a> {
    pub(super) fn new(run: &'a Run) -> Self {
        Self {
            run,
            matcher: run.engine.matcher(),
            records: Records::new(&run.names),
            chunk_bytes: SMALLEST_CHUNK,
            turn: 0,
        }
    }

    /// Works until the jobs run out, or the output fails.
    pub(super) fn work(&mut self) -> io::Result<()> {
        let (mut chunk, mut buffer) = (LineChunk::default(), Vec::new());
        while let Some(Job { turn, path, work }) = self.draw(&mut chunk) {
            self.turn = turn;
            self.records.set_source(&path);
            match work {
                Work::File if self.run.no_message => _ = self.answer(None, Ok(Message::Absent)),
                Work::File => self.answer_file(&path, &mut buffer).unwrap_or_else(|error| self.give_up(&path, &error)),
                Work::Lines => self.answer_lines(turn, &chunk)?,
                Work::Unreadable(error) => self.give_up(&path, &error),
            }
            self.hand_over(turn, true)?;
        }
        Ok(())
    }

    fn draw(&self, chunk: &mut LineChunk) -> Option<Job> {
        self.run.jobs.lock().unwrap_or_else(PoisonError::into_inner).draw(chunk, self.chunk_bytes)
    }

    fn hand_over(&mut self, turn: u64, is_last: bool) -> io::Result<()> {
        self.run.output.write(turn, &self.records.bytes, is_last)?;
        self.records.bytes.clear();
        Ok(())
    }

    fn answer_file(&mut self, path: &Path, buffer: &mut Vec<u8>) -> io::Result<()> {
        let message = input::read(path, self.run.engine.options().max_message_bytes, buffer)?;
        if !self.answer(None, message.map(Message::Bytes))
            && self.run.hints.holds_several(&mut self.matcher, buffer, b'\n')
        {
            self.run.progress.tell(format_args!("if each line of {} is a message, add --lines", path.display()));
        }
        self.run.progress.advance(1, buffer.len());
        Ok(())
    }

    fn answer_lines(&mut self, turn: u64, chunk: &LineChunk) -> io::Result<()> {
        let (start, mut messages, mut is_too_much) = (Instant::now(), 0, false);
        for line in chunk.lines() {
            if self.records.bytes.len() > MOST_ANSWERS {
                self.hand_over(turn, false)?;
                is_too_much = true;
            }
            let text = line.message.as_ref().copied().unwrap_or_default();
            if !self.answer(Some(line.number), line.message.map(Message::Bytes)) {
                self.explain_returns(text);
            }
            messages += 1;
        }
        is_too_much |= self.records.bytes.len() > USUAL_ANSWERS || start.elapsed() > USUAL_TIME;
        let next_bytes = if is_too_much { self.chunk_bytes / 2 } else { self.chunk_bytes + self.chunk_bytes / 4 };
        self.chunk_bytes = next_bytes.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        self.run.progress.advance(messages, chunk.byte_count());
        Ok(())
    }

    /// Returns whether the message was accepted.
    #[inline]
    fn answer(&mut self, line: Option<u64>, message: Result<Message, MessageError>) -> bool {
        let answer = message.and_then(|message| {
            let properties = self.run.properties.iter().map(|(name, value)| (name, value));
            if self.run.results {
                let results = self.matcher.results_with(message, properties)?;
                return Ok((message.as_bytes(), results.matches(), Some(results)));
            }
            let matches = match properties.len() {
                0 => message.match_with(&mut self.matcher),
                _ => self.matcher.matches_with(message, properties),
            };
            Ok((message.as_bytes(), matches?, None))
        });
        match answer {
            Ok((message, matches, results)) => {
                self.records.push_matches(line, matches, results, |bytes| {
                    if bytes.len() > MOST_ANSWERS {
                        // A failure comes back from the next write.
                        _ = self.run.output.write(self.turn, bytes, false);
                        bytes.clear();
                    }
                });
                if !matches.undecided().is_empty() || results.is_some_and(|results| !results.is_complete()) {
                    self.run.is_incomplete.store(true, Relaxed);
                }
                match matches.ids() {
                    [] => self.run.hints.note_no_match(&mut self.matcher, message),
                    _ => self.run.hints.note_match(),
                }
                true
            }
            Err(error) => {
                self.refuse(line, &error.to_string());
                false
            }
        }
    }

    #[cold]
    fn explain_returns(&mut self, line: &[u8]) {
        if self.run.hints.holds_several(&mut self.matcher, line, b'\r') {
            self.run.progress.tell("a CR alone does not end a line; end each message with LF or CRLF");
        }
    }

    fn give_up(&mut self, path: &Path, error: &io::Error) {
        let cause = format!("cannot read {}: {error}", path.display());
        self.run.progress.tell(&cause);
        self.refuse(None, &cause);
    }

    fn refuse(&mut self, line: Option<u64>, cause: &str) {
        self.records.push_error(line, cause);
        self.run.is_incomplete.store(true, Relaxed);
    }
}
