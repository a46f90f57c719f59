//! JSON values or XML documents one after another, read as one message for each.

use std::fmt;
use std::io::{self, Read};
use std::ops::Range;

use fearless_simd::Level;

use super::source::{Source, Text};
use super::splitter::Splitter;
use crate::document::Span;
use crate::files::Line;
use crate::parse::Form;
use crate::{Engine, MessageError};

type Cut = Result<Range<usize>, MessageError>;

/// Cuts JSON values or XML documents out of a stream, from chunks that may be split at any byte.
///
/// They may stand on any number of lines, with or without white space, zero bytes or the record separators of RFC 7464
/// between them. Only a matcher checks them, and the stream goes on after one that is malformed.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(7, "/bar > 5")?;
///
/// let (mut stream, mut matcher, mut hits) = (engine.stream(), engine.matcher(), Vec::new());
/// for chunk in [&b"{\"bar\": 2}\n<ba"[..], b"r>9</bar>"] {
///     stream.feed(chunk);
///     while let Some(message) = stream.next_message()? {
///         hits.push(matcher.matches(message)?.ids().len());
///     }
/// }
/// stream.finish();
/// assert_eq!((hits, stream.next_message()?), (vec![0, 1], None));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Stream {
    source: Source,
    splitter: Splitter,
    level: Level,
    max_bytes: usize,
    is_mark_read: bool,
    /// It is no text that can be read.
    has_failed: bool,
    count: u64,
}

/// Some documents of a stream, for one thread to match while another cuts the next. Its buffers serve again when it
/// is [read](Stream::read) into.
#[derive(Debug, Default)]
pub struct StreamChunk {
    text: Text,
    cuts: Vec<Cut>,
    first_number: u64,
    byte_count: usize,
}

impl Engine {
    /// Starts a stream of messages.
    pub fn stream(&self) -> Stream {
        Stream {
            source: Source::lenient(),
            splitter: Splitter::default(),
            level: self.level(),
            max_bytes: self.options().max_message_bytes.min(Span::MAX_TEXT),
            is_mark_read: false,
            has_failed: false,
            count: 0,
        }
    }
}

impl Stream {
    /// Takes a copy of the next bytes. After the end they are ignored.
    pub fn feed(&mut self, chunk: &[u8]) {
        if !self.has_ended() {
            self.let_go();
            self.source.push(chunk);
        }
    }

    /// Says that no more bytes will come. Ask for the next message once more: a number or a document that is cut off
    /// ends only here.
    pub fn finish(&mut self) {
        self.source.finish();
    }

    /// The next message, or `None` if none has closed yet or the stream has ended. UTF-16 is given as UTF-8.
    ///
    /// # Errors
    /// For a message past `max_message_bytes`, which is never held whole; the stream goes on after it. A stream that is
    /// compressed, or is in UTF-32, gives one error and no more.
    pub fn next_message(&mut self) -> Result<Option<&[u8]>, MessageError> {
        let cut = self.next_cut().transpose()?;
        if cut.is_none() {
            self.trim();
        }
        Ok(cut.map(|cut| &self.source.text.bytes()[cut]))
    }

    /// How many messages it has given or refused, which is the number of the last one.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Fills `chunk` with the next messages, reading up to `wanted_bytes` at a time, or returns false at the end.
    /// Once it has a message it waits for no more, so a live pipe is served promptly. `reader` needs no buffer.
    ///
    /// # Errors
    /// If reading fails.
    pub fn read(&mut self, mut reader: impl Read, chunk: &mut StreamChunk, wanted_bytes: usize) -> io::Result<bool> {
        chunk.cuts.clear();
        chunk.first_number = self.count + 1;
        loop {
            chunk.cuts.extend(std::iter::from_fn(|| self.next_cut()));
            if !chunk.cuts.is_empty() {
                chunk.byte_count = self.splitter.start;
                self.source.hand_over(self.level, self.splitter.start, &mut chunk.text);
                self.splitter.shift();
                return Ok(true);
            }
            if self.has_ended() {
                return Ok(false);
            }
            self.let_go();
            self.source.read(&mut reader, wanted_bytes)?;
        }
    }

    #[cfg(test)]
    pub(super) fn held_bytes(&self) -> usize {
        self.source.text.bytes().len()
    }

    fn has_ended(&self) -> bool {
        self.source.has_ended || self.has_failed
    }

    #[inline]
    fn next_cut(&mut self) -> Option<Cut> {
        let cut = if self.has_failed { None } else { self.find_cut() };
        cut.inspect(|_| self.count += 1)
    }

    #[inline]
    fn find_cut(&mut self) -> Option<Cut> {
        if !self.is_mark_read {
            self.source.read_mark(!self.source.has_ended).then(|| self.is_mark_read = true)?;
            if let Some(form) = Form::of_binary(self.source.text.bytes()) {
                self.has_failed = true;
                return Some(Err(MessageError::at_start(format!("the stream is {form}"))));
            }
        }
        let text = self.source.text.bytes();
        let is_too_long = match self.splitter.next(self.level, text, self.source.has_ended) {
            Some(cut) if cut.len() <= self.max_bytes => {
                self.source.drop_declared(cut.clone());
                return Some(Ok(cut));
            }
            Some(_) => true,
            None => text.len() - self.splitter.start > self.max_bytes && self.splitter.forget(text),
        };
        is_too_long.then(|| Err(MessageError::too_long(self.max_bytes)))
    }

    fn let_go(&mut self) {
        if self.source.let_go(self.level, self.splitter.start) {
            self.splitter.shift();
        }
    }

    /// Gives back what is not needed while it waits for more bytes, as a broker keeps many open.
    fn trim(&mut self) {
        if self.source.trim(self.level, self.splitter.start) {
            self.splitter.shift();
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Stream").field("count", &self.count).finish_non_exhaustive()
    }
}

impl StreamChunk {
    /// Its messages in order, each as a line would be, but with its number among the documents.
    pub fn messages(&self) -> impl Iterator<Item = Line<'_>> {
        (self.first_number..).zip(&self.cuts).map(|(number, cut)| Line {
            number,
            message: cut.clone().map(|cut| &self.text.bytes()[cut]),
            has_return: false,
        })
    }

    /// The bytes of the stream that it stands for, in UTF-8.
    pub fn byte_count(&self) -> usize {
        self.byte_count
    }
}
