//! One thread's loop: draw a job, match its messages, hand over the answers.

use std::io;
use std::path::Path;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use xsieve::files::{Line, LineChunk};
use xsieve::{Matcher, Matches, Message, MessageError, RecordChunk, Records, Results, Until};

use super::Run;
use super::answers::{Answers, Place};
use super::jobs::{Chunks, Job, Work};
use crate::input;

const SMALLEST_CHUNK: usize = 1 << 10;
/// A chunk and its answers stay in the core's cache.
const LARGEST_CHUNK: usize = 128 << 10;
/// Chunks shrink until their answers are about this long and this prompt, so that the workers seldom wait.
const USUAL_ANSWERS: usize = 256 << 10;
const USUAL_TIME: Duration = Duration::from_millis(20);
/// Longer answers are written before their job is finished.
const MOST_ANSWERS: usize = 4 << 20;

pub(super) enum Ending {
    /// The jobs have run out.
    OfWorker,
    /// A fault has ended the last input, and all answers are written.
    OfRun,
}

pub(super) struct Worker<'a> {
    run: &'a Run,
    matcher: Matcher,
    answers: Answers<'a>,
    chunk_bytes: usize,
}

/// What cuts a file or a line, if anything does.
enum Cutter {
    None,
    Until(Box<Until>),
    Records(Box<Records>),
}

impl<'a> Worker<'a> {
    pub(super) fn new(run: &'a Run) -> Self {
        Self { run, matcher: run.engine.matcher(), answers: Answers::new(&run.names), chunk_bytes: SMALLEST_CHUNK }
    }

    /// Works until the jobs run out, or the output fails.
    pub(super) fn work(&mut self) -> io::Result<Ending> {
        let (mut chunks, mut buffer, cutting) = (Chunks::default(), Vec::new(), &self.run.cutting);
        let records = || cutting.records().map_or(Cutter::None, |records| Cutter::Records(records.into()));
        let mut cutter = cutting.until().map_or_else(records, |until| Cutter::Until(until.into()));
        while let Some(job) = &self.draw(&mut chunks) {
            let path = &*job.source.path;
            self.answers.set_source(path);
            match &job.work {
                Work::File if self.run.no_message => _ = self.answer_or_refuse(job, None, Ok(Message::Absent)),
                Work::File => {
                    let read = match &mut cutter {
                        Cutter::Until(until) => self.answer_start(job, until),
                        _ => self.answer_file(job, &mut buffer),
                    };
                    read.unwrap_or_else(|error| self.give_up(path, &error));
                }
                Work::Lines => self.answer_lines(job, &chunks.lines, &mut cutter)?,
                Work::Records => {
                    if !self.answer_records(job, &mut chunks.records)? && job.source.is_last {
                        return Ok(Ending::OfRun);
                    }
                }
                Work::NoRecord(hint) => self.run.progress.tell(format_args!("{}: {hint}", path.display())),
                Work::Unreadable(error) => self.give_up(path, error),
            }
            self.hand_over(job, true)?;
        }
        Ok(Ending::OfWorker)
    }

    fn draw(&self, chunks: &mut Chunks) -> Option<Job> {
        self.run.jobs.lock().unwrap_or_else(PoisonError::into_inner).draw(&self.run.cutting, chunks, self.chunk_bytes)
    }

    fn hand_over(&mut self, job: &Job, is_last: bool) -> io::Result<()> {
        self.run.output.write(job.turn, &job.source, &self.answers.bytes, is_last)?;
        self.answers.bytes.clear();
        Ok(())
    }

    fn answer_file(&mut self, job: &Job, buffer: &mut Vec<u8>) -> io::Result<()> {
        let path = &job.source.path;
        let message = input::read(path, self.run.engine.options().max_message_bytes, buffer)?;
        if !self.answer_or_refuse(job, None, message.map(Message::Bytes))
            && self.run.hints.holds_several(&mut self.matcher, buffer, b'\n')
        {
            self.run.progress.tell(format_args!("if each line of {} is a message, add --lines", path.display()));
        }
        self.run.progress.advance(1, buffer.len());
        Ok(())
    }

    fn answer_start(&mut self, job: &Job, until: &mut Until) -> io::Result<()> {
        let path = &job.source.path;
        if self.answer_or_refuse(job, None, until.read(input::open(path)?)?.map(Message::Bytes))
            && let Some(hint) = until.hint()
        {
            self.run.progress.tell(format_args!("{} was matched whole, as {hint}", path.display()));
        }
        self.run.progress.advance(1, input::size(path).unwrap_or(0) as usize);
        Ok(())
    }

    fn answer_lines(&mut self, job: &Job, chunk: &LineChunk, cutter: &mut Cutter) -> io::Result<()> {
        let mut stint = Stint::new(job);
        for Line { number, message } in chunk.lines() {
            let (line, text) = (Some(number), message.as_ref().copied().unwrap_or_default());
            let answered = message.and_then(|message| match cutter {
                Cutter::None => self.answer(job, Place { line, record: None }, Message::Bytes(message)),
                Cutter::Until(until) => self.answer_line_start(job, number, message, until),
                Cutter::Records(records) => self.answer_line_records(number, message, records, &mut stint),
            });
            let is_accepted = self.refuse_if_failed(line, answered);
            if !is_accepted {
                self.explain_returns(text);
            }
            self.count(&mut stint);
        }
        self.end_stint(stint, chunk.byte_count())
    }

    #[inline(never)]
    fn answer_line_start(
        &mut self,
        job: &Job,
        line: u64,
        message: &[u8],
        until: &mut Until,
    ) -> Result<(), MessageError> {
        self.answer(job, Place { line: Some(line), record: None }, Message::Bytes(until.cut(message)?))?;
        self.hint_for_line(job, line, || until.hint());
        Ok(())
    }

    fn hint_for_line(&self, job: &Job, line: u64, hint: impl FnOnce() -> Option<String>) {
        if let Some(hint) = self.run.hints.for_line(hint) {
            self.run.progress.tell(format_args!("{}, line {line}: {hint}", job.source.path.display()));
        }
    }

    #[inline(never)]
    fn answer_line_records(
        &mut self,
        line: u64,
        document: &[u8],
        records: &mut Records,
        stint: &mut Stint,
    ) -> Result<(), MessageError> {
        records.restart();
        records.feed(document);
        records.finish();
        loop {
            let place = Place { line: Some(line), record: Some(records.count() + 1) };
            if records.next_with(|message| self.answer(stint.job, place, Message::Bytes(message)))?.is_none() {
                self.hint_for_line(stint.job, line, || records.hint());
                return Ok(());
            }
            self.count(stint);
        }
    }

    /// Returns whether the document goes on.
    fn answer_records(&mut self, job: &Job, chunk: &mut RecordChunk) -> io::Result<bool> {
        let mut stint = Stint::new(job);
        let answered = chunk.for_each(|number, message| {
            self.answer(job, Place { line: None, record: Some(number) }, Message::Bytes(message))?;
            self.count(&mut stint);
            Ok(())
        });
        self.end_stint(stint, chunk.byte_count())?;
        if self.refuse_if_failed(None, answered) {
            return Ok(true);
        }
        // This waits for the job's turn, so only the first fault is written.
        self.hand_over(job, false)?;
        job.source.has_failed.store(true, Relaxed);
        Ok(false)
    }

    #[inline]
    fn count(&mut self, stint: &mut Stint) {
        stint.messages += 1;
        if self.answers.bytes.len() > MOST_ANSWERS {
            stint.is_too_much = true;
            // After one failure to write, every write fails.
            stint.written = self.hand_over(stint.job, false);
            self.answers.bytes.clear();
        }
    }

    fn end_stint(&mut self, stint: Stint, bytes: usize) -> io::Result<()> {
        let is_too_much =
            stint.is_too_much || self.answers.bytes.len() > USUAL_ANSWERS || stint.start.elapsed() > USUAL_TIME;
        let next_bytes = if is_too_much { self.chunk_bytes / 2 } else { self.chunk_bytes + self.chunk_bytes / 4 };
        self.chunk_bytes = next_bytes.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        self.run.progress.advance(stint.messages, bytes);
        stint.written
    }

    /// Returns whether the message was accepted.
    #[inline]
    fn answer_or_refuse(&mut self, job: &Job, line: Option<u64>, message: Result<Message, MessageError>) -> bool {
        let answered = message.and_then(|message| self.answer(job, Place { line, record: None }, message));
        self.refuse_if_failed(line, answered)
    }

    /// Returns whether it was accepted.
    #[inline]
    fn refuse_if_failed(&mut self, line: Option<u64>, answered: Result<(), MessageError>) -> bool {
        answered.map_err(|error| self.refuse(line, &error.to_string())).is_ok()
    }

    #[inline(always)]
    fn answer(&mut self, job: &Job, place: Place, message: Message) -> Result<(), MessageError> {
        let has_match = if self.run.results || !self.run.properties.is_empty() {
            self.answer_with_more(job, place, message)?
        } else {
            let matches = message.match_on(&mut self.matcher)?;
            write(self.run, &mut self.answers, job, place, matches, None)
        };
        match has_match {
            true => self.run.hints.note_match(),
            false => self.run.hints.note_no_match(&mut self.matcher, message.as_bytes()),
        }
        Ok(())
    }

    /// Properties and results stand apart, so that a plain line does not pay for them.
    #[inline(never)]
    fn answer_with_more(&mut self, job: &Job, place: Place, message: Message) -> Result<bool, MessageError> {
        let properties = self.run.properties.iter().map(|(name, value)| (name, value));
        let (matches, results) = match self.run.results {
            true => self.matcher.results_with(message, properties).map(|it| (it.matches(), Some(it)))?,
            false => (self.matcher.matches_with(message, properties)?, None),
        };
        Ok(write(self.run, &mut self.answers, job, place, matches, results))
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
        self.answers.push_error(Place { line, record: None }, cause);
        self.run.is_incomplete.store(true, Relaxed);
    }
}

/// Returns whether anything matches.
#[inline(always)]
fn write(
    run: &Run,
    answers: &mut Answers,
    job: &Job,
    place: Place,
    matches: Matches,
    results: Option<Results>,
) -> bool {
    if !(run.only_matching && matches.ids().is_empty() && matches.undecided().is_empty()) {
        answers.push_matches(place, matches, results, |bytes| {
            if bytes.len() > MOST_ANSWERS {
                // A failure comes back from the next write.
                _ = run.output.write(job.turn, &job.source, bytes, false);
                bytes.clear();
            }
        });
    }
    if !matches.undecided().is_empty() || results.is_some_and(|results| !results.is_complete()) {
        run.is_incomplete.store(true, Relaxed);
    }
    !matches.ids().is_empty()
}

/// The work on one chunk.
struct Stint<'a> {
    job: &'a Job,
    start: Instant,
    messages: u64,
    is_too_much: bool,
    written: io::Result<()>,
}

impl<'a> Stint<'a> {
    fn new(job: &'a Job) -> Self {
        Self { job, start: Instant::now(), messages: 0, is_too_much: false, written: Ok(()) }
    }
}
