//! One thread's loop: draw a job, match its messages, hand over the answers.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use xsieve::files::Line;
use xsieve::{Lifter, Matcher, Matches, Message, MessageError, Origin, RecordChunk, Records, Results, Until};

use super::Run;
use super::answers::{Answers, Place};
use super::jobs::{Chunks, Job, Work};
use super::report::Findings;
use crate::input::{self, Chunk};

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
    /// For a run that copies records.
    lifter: Option<Lifter>,
    /// That of the record in hand, for a run with locations.
    origin: Origin,
    chunk_bytes: usize,
}

/// What there is to copy of a message.
#[derive(Clone, Copy)]
enum Original<'a> {
    /// As it came, and whether its line ended in CRLF.
    Whole(&'a [u8], bool),
    /// A record's message, with the record's start and end there if those are known.
    Record(&'a [u8], Option<[usize; 2]>),
}

/// What cuts a file or a line, if anything does.
enum Cutter {
    None,
    Until(Box<Until>),
    Records(Box<Records>),
}

impl<'a> Worker<'a> {
    pub(super) fn new(run: &'a Run) -> Self {
        let answers = Answers::new(&run.report, &run.names, run.framing.unit());
        let lifter = run.report.copies_messages().then(|| run.cutting.lifter()).flatten();
        Self {
            run,
            matcher: run.engine.matcher(),
            answers,
            lifter,
            origin: Origin::default(),
            chunk_bytes: SMALLEST_CHUNK,
        }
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
                Work::File if self.run.no_message => _ = self.answer_whole(job, Ok(Message::Absent), &[]),
                Work::File => {
                    let read = match &mut cutter {
                        Cutter::Until(until) => self.answer_start(job, until, &mut buffer),
                        _ => self.answer_file(job, &mut buffer),
                    };
                    read.unwrap_or_else(|error| self.give_up(path, &error));
                }
                Work::Messages => self.answer_messages(job, &chunks.messages, &mut cutter)?,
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
        self.run.output.write(job.turn, &job.source, &self.answers.findings, is_last)?;
        self.answers.findings.clear();
        Ok(())
    }

    fn answer_file(&mut self, job: &Job, buffer: &mut Vec<u8>) -> io::Result<()> {
        let path = &job.source.path;
        let message = input::read(path, self.run.engine.options().max_message_bytes, buffer)?;
        let original = message.clone().unwrap_or_default();
        if !self.answer_whole(job, message.map(Message::Bytes), original)
            && self.run.hints.holds_several(&mut self.matcher, buffer, b'\n')
        {
            self.run.progress.tell(format_args!("if each line of {} is a message, add --lines", path.display()));
        }
        self.run.progress.advance(1, buffer.len());
        Ok(())
    }

    fn answer_start(&mut self, job: &Job, until: &mut Until, buffer: &mut Vec<u8>) -> io::Result<()> {
        let path = &job.source.path;
        let (start, original) = if self.run.report.copies_messages() {
            let whole = input::read(path, self.run.engine.options().max_message_bytes, buffer)?;
            (whole.clone().and_then(|whole| until.cut(whole)), whole.unwrap_or_default())
        } else {
            (until.read(input::open(path)?)?, &[][..])
        };
        if self.answer_whole(job, start.map(Message::Bytes), original)
            && let Some(hint) = until.hint()
        {
            self.run.progress.tell(format_args!("{} was matched whole, as {hint}", path.display()));
        }
        self.run.progress.advance(1, input::size(path).unwrap_or(0) as usize);
        Ok(())
    }

    fn answer_messages(&mut self, job: &Job, chunk: &Chunk, cutter: &mut Cutter) -> io::Result<()> {
        let mut stint = Stint::new(job);
        chunk.for_each(|Line { number, message, has_return }| {
            let (place, text) =
                (Place { number: Some(number), record: None }, message.as_ref().copied().unwrap_or_default());
            let answered = message.and_then(|message| match cutter {
                Cutter::None => self.answer(job, place, Message::Bytes(message), Original::Whole(message, has_return)),
                Cutter::Until(until) => self.answer_message_start(job, place, (message, has_return), until),
                Cutter::Records(records) => self.answer_message_records(place, message, records, &mut stint),
            });
            if !self.refuse_if_failed(place, answered) {
                self.explain_returns(text);
            }
            self.count(&mut stint);
        });
        self.end_stint(stint, chunk.byte_count())
    }

    #[inline(never)]
    fn answer_message_start(
        &mut self,
        job: &Job,
        place: Place,
        (message, has_return): (&[u8], bool),
        until: &mut Until,
    ) -> Result<(), MessageError> {
        self.answer(job, place, Message::Bytes(until.cut(message)?), Original::Whole(message, has_return))?;
        self.hint_for_message(place, || until.hint());
        Ok(())
    }

    fn hint_for_message(&self, place: Place, hint: impl FnOnce() -> Option<String>) {
        if let Some(hint) = self.run.hints.for_line(hint) {
            self.run.progress.tell(format_args!("{}: {hint}", self.answers.name_of(place)));
        }
    }

    #[inline(never)]
    fn answer_message_records(
        &mut self,
        place: Place,
        document: &[u8],
        records: &mut Records,
        stint: &mut Stint,
    ) -> Result<(), MessageError> {
        records.restart();
        records.feed(document);
        records.finish();
        loop {
            let own = Place { record: Some(records.count() + 1), ..place };
            let answered = match self.run.report.locations {
                true => records.next_with_origin(|message, origin| self.answer_at(stint.job, own, message, origin)),
                false => records.next_with(|message| {
                    self.answer(stint.job, own, Message::Bytes(message), Original::Record(message, None))
                }),
            };
            if answered?.is_none() {
                self.hint_for_message(place, || records.hint());
                return Ok(());
            }
            self.count(stint);
        }
    }

    /// Returns whether the document goes on.
    fn answer_records(&mut self, job: &Job, chunk: &mut RecordChunk) -> io::Result<bool> {
        let mut stint = Stint::new(job);
        let place = |number| Place { number: None, record: Some(number) };
        let answered = match self.run.report.locations {
            true => chunk.for_each_with_origin(|number, message, origin| {
                self.answer_at(job, place(number), message, origin).map(|()| self.count(&mut stint))
            }),
            false => chunk.for_each_placed(|number, message, own| {
                let original = Original::Record(message, Some([own.start, own.end]));
                self.answer(job, place(number), Message::Bytes(message), original).map(|()| self.count(&mut stint))
            }),
        };
        self.end_stint(stint, chunk.byte_count())?;
        if self.refuse_if_failed(Place::default(), answered) {
            return Ok(true);
        }
        // This waits for the job's turn, so only the first fault is written.
        self.hand_over(job, false)?;
        job.source.has_failed.store(true, Relaxed);
        Ok(false)
    }

    /// For a record whose results get their locations in its document.
    #[inline(never)]
    fn answer_at(&mut self, job: &Job, place: Place, message: &[u8], origin: Origin) -> Result<(), MessageError> {
        self.origin = origin;
        self.answer(job, place, Message::Bytes(message), Original::Record(message, None))
    }

    #[inline]
    fn count(&mut self, stint: &mut Stint) {
        stint.messages += 1;
        if self.answers.findings.size() > MOST_ANSWERS {
            stint.is_too_much = true;
            // After one failure to write, every write fails.
            stint.written = self.hand_over(stint.job, false);
            self.answers.findings.clear();
        }
    }

    fn end_stint(&mut self, stint: Stint, bytes: usize) -> io::Result<()> {
        let is_too_much =
            stint.is_too_much || self.answers.findings.size() > USUAL_ANSWERS || stint.start.elapsed() > USUAL_TIME;
        let next_bytes = if is_too_much { self.chunk_bytes / 2 } else { self.chunk_bytes + self.chunk_bytes / 4 };
        self.chunk_bytes = next_bytes.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
        self.run.progress.advance(stint.messages, bytes);
        stint.written
    }

    /// For an input that is one message. Returns whether it was accepted.
    fn answer_whole(&mut self, job: &Job, message: Result<Message, MessageError>, original: &[u8]) -> bool {
        let answered =
            message.and_then(|message| self.answer(job, Place::default(), message, Original::Whole(original, false)));
        self.refuse_if_failed(Place::default(), answered)
    }

    /// Returns whether it was accepted.
    #[inline]
    fn refuse_if_failed(&mut self, place: Place, answered: Result<(), MessageError>) -> bool {
        answered.map_err(|error| self.refuse(place, &error.to_string())).is_ok()
    }

    #[inline(always)]
    fn answer(&mut self, job: &Job, place: Place, message: Message, original: Original) -> Result<(), MessageError> {
        let (has_match, is_copied) = if self.run.report.results || !self.run.properties.is_empty() {
            self.answer_with_more(job, place, message)?
        } else {
            let matches = message.match_on(&mut self.matcher)?;
            write(self.run, &mut self.answers, job, place, matches, None)
        };
        if is_copied {
            self.copy(place, original);
        }
        match has_match {
            true => self.run.hints.note_match(),
            false => self.run.hints.note_no_match(&mut self.matcher, message.as_bytes()),
        }
        Ok(())
    }

    /// Properties and results stand apart, so that a plain line does not pay for them.
    #[inline(never)]
    fn answer_with_more(&mut self, job: &Job, place: Place, message: Message) -> Result<(bool, bool), MessageError> {
        let properties = self.run.properties.iter().map(|(name, value)| (name, value));
        let (matches, results) = match self.run.report.results {
            true if self.run.report.locations => {
                self.matcher.locate_with(message, properties, self.origin).map(|it| (it.matches(), Some(it)))?
            }
            true => self.matcher.results_with(message, properties).map(|it| (it.matches(), Some(it)))?,
            false => (self.matcher.matches_with(message, properties)?, None),
        };
        Ok(write(self.run, &mut self.answers, job, place, matches, results))
    }

    #[inline(never)]
    fn copy(&mut self, place: Place, original: Original) {
        let lifted = match original {
            Original::Whole(message, has_return) => return self.answers.push_message(message, has_return),
            Original::Record(message, own) => {
                self.lifter.as_mut().expect("the run has records").lift(message, own.map(|[start, end]| start..end))
            }
        };
        match lifted {
            Ok(record) => self.answers.push_message(record, false),
            Err(cause) => {
                self.answers.end_message();
                self.refuse(place, &cause);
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
        // With --recursive, a folder is an input only if it cannot be listed, which is another error.
        let advice = if error.kind() == ErrorKind::IsADirectory { "; add --recursive" } else { "" };
        let cause = format!("cannot read {}: {error}{advice}", path.display());
        if self.run.report.has_answers() {
            self.answers.push_error(Place::default(), &cause);
        }
        self.answers.findings.notes.push(cause);
        self.run.is_incomplete.store(true, Relaxed);
    }

    fn refuse(&mut self, place: Place, cause: &str) {
        self.answers.push_error(place, cause);
        self.run.is_incomplete.store(true, Relaxed);
    }
}

/// Returns whether anything matches, and whether the message is to be copied.
#[inline(always)]
fn write(
    run: &Run,
    answers: &mut Answers,
    job: &Job,
    place: Place,
    matches: Matches,
    results: Option<Results>,
) -> (bool, bool) {
    let is_copied = answers.push_matches(place, matches, results, |text| {
        if text.len() > MOST_ANSWERS {
            let findings = Findings { text: std::mem::take(text), ..Findings::default() };
            // A failure comes back from the next write.
            _ = run.output.write(job.turn, &job.source, &findings, false);
        }
    });
    if !matches.undecided().is_empty() || results.is_some_and(|results| !results.is_complete()) {
        run.is_incomplete.store(true, Relaxed);
    }
    (!matches.ids().is_empty(), is_copied)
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
