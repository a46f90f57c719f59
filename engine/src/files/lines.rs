//! Splits a stream into lines, a chunk at a time, so that each thread can take a chunk of its own.

use std::fmt;
use std::io::{self, ErrorKind, Read};

use memchr::{memchr, memchr_iter, memrchr};

use crate::MessageError;
use crate::document::Span;
use crate::parse::{Compression, Form, Transcoder, UTF8_MARK, without_padding};

/// The most that one read adds to a long line, and so the most that it reads past the line's end.
const LONGEST_STEP: usize = 1 << 20;

/// Reads a stream of any length as lines that end in LF or CRLF. One that starts with the byte-order mark of UTF-16
/// is decoded.
///
/// ```
/// use xsieve::files::{LineChunk, LineReader};
///
/// let mut reader = LineReader::new(&b"<a/>\r\n\r\n<b/>\n"[..], 1 << 20);
/// let (mut chunk, mut numbers) = (LineChunk::default(), Vec::new());
/// while reader.read(&mut chunk, 64 << 10)? {
///     numbers.extend(chunk.lines().map(|line| line.number));
/// }
/// assert_eq!(numbers, [1, 3]);
/// # Ok::<(), std::io::Error>(())
/// ```
pub struct LineReader<R> {
    reader: R,
    /// The first bytes have told whether it is UTF-16, which then has a transcoder.
    is_head_read: bool,
    transcoder: Option<Transcoder>,
    max_bytes: usize,
    /// The start of the line that the last chunk stopped before.
    unfinished: Vec<u8>,
    next_number: u64,
    has_ended: bool,
}

/// Some whole lines. Its buffer serves again when it is read into.
#[derive(Debug, Default)]
pub struct LineChunk {
    /// Longer than `len`, so that it need not be zeroed for each read.
    buffer: Vec<u8>,
    len: usize,
    first_number: u64,
    /// The first line was too long, and only its end is here.
    is_first_cut: bool,
    max_bytes: usize,
}

/// A line that is not blank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// Counts from 1, and counts blank lines too.
    pub number: u64,
    /// Its bytes without the line end, unless they are too many.
    pub message: Result<&'a [u8], MessageError>,
    /// Whether it ended in CRLF.
    pub has_return: bool,
}

impl<R: Read> LineReader<R> {
    /// A line longer than `max_bytes` will be refused, and is never held whole. `reader` needs no buffer.
    pub fn new(reader: R, max_bytes: usize) -> Self {
        let max_bytes = max_bytes.min(Span::MAX_TEXT);
        let (is_head_read, transcoder) = (false, None);
        Self { reader, is_head_read, transcoder, max_bytes, unfinished: Vec::new(), next_number: 1, has_ended: false }
    }

    /// Fills `chunk` with the next lines, about `wanted_bytes` of them, or returns false at the end.
    /// Once it has a whole line it waits for no more, so a live pipe is served promptly.
    ///
    /// # Errors
    /// If reading fails, or the stream is compressed, or is UTF-32 or unmarked UTF-16.
    pub fn read(&mut self, chunk: &mut LineChunk, wanted_bytes: usize) -> io::Result<bool> {
        let wanted_bytes = wanted_bytes.max(1);
        if chunk.buffer.len() > 4 * chunk.len.max(wanted_bytes).max(LONGEST_STEP) {
            chunk.buffer = Vec::new();
        }
        (chunk.len, chunk.is_first_cut) = (0, false);
        (chunk.first_number, chunk.max_bytes) = (self.next_number, self.max_bytes);
        let mut filled = self.unfinished.len();
        chunk.room(0, filled).copy_from_slice(&self.unfinished);
        self.unfinished.clear();

        let mut step = wanted_bytes;
        while !self.has_ended {
            let count = match self.reader.read(chunk.room(filled, step)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                result => result?,
            };
            let mut fresh = filled;
            (filled, self.has_ended) = (filled + count, count == 0);
            if !self.is_head_read {
                if !self.read_head(&chunk.buffer[..filled])? {
                    continue;
                }
                fresh = 0;
            }
            if let Some(transcoder) = &mut self.transcoder {
                let wide = chunk.buffer[fresh..filled].to_vec();
                let room = chunk.room(fresh, transcoder.room_for(wide.len()));
                filled = fresh + transcoder.decode(&wide, room, self.has_ended).0;
            }
            let read = &chunk.buffer[..filled];
            if let Some(at) = memrchr(b'\n', &read[fresh..]) {
                let (whole, unfinished) = read.split_at(fresh + at + 1);
                self.unfinished.extend_from_slice(unfinished);
                self.next_number += memchr_iter(b'\n', &whole[fresh..]).count() as u64;
                filled = whole.len();
                break;
            }
            // The one byte more may be the CR of a CRLF.
            if filled > self.max_bytes + 1 {
                (filled, chunk.is_first_cut) = (0, true);
            }
            step = step.max(filled.min(LONGEST_STEP));
        }
        chunk.len = filled;
        if self.transcoder.is_some() {
            chunk.buffer[..filled].split_mut(|&byte| byte == b'\n').for_each(Transcoder::drop_declared);
        }
        Ok(filled > 0 || chunk.is_first_cut)
    }

    /// Returns false until the first bytes tell how the stream is to be read.
    fn read_head(&mut self, head: &[u8]) -> io::Result<bool> {
        let is_short_line = head.ends_with(b"\n") && head.is_ascii() && !head.contains(&0);
        if head.len() < Compression::HEAD_BYTES && !is_short_line && !self.has_ended {
            return Ok(false);
        }
        if let Some(form) = Form::of_binary(head) {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("it is {form}")));
        }
        (self.is_head_read, self.transcoder) = (true, Transcoder::of_wide(head).map(Transcoder::lenient));
        Ok(true)
    }
}

impl<R> fmt::Debug for LineReader<R> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("LineReader").field("next_number", &self.next_number).finish_non_exhaustive()
    }
}

impl LineChunk {
    /// Its lines in order, but for the blank ones.
    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let (mut rest, mut next_number, mut is_cut) = (&self.buffer[..self.len], self.first_number, self.is_first_cut);
        std::iter::from_fn(move || {
            while !rest.is_empty() || is_cut {
                let line;
                (line, rest) = memchr(b'\n', rest).map_or((rest, &[][..]), |at| (&rest[..at], &rest[at + 1..]));
                let (has_return, number) = (line.ends_with(b"\r"), next_number);
                let line = &line[..line.len() - usize::from(has_return)];
                next_number += 1;
                if std::mem::take(&mut is_cut) || line.len() > self.max_bytes {
                    return Some(Line { number, message: Err(MessageError::too_long(self.max_bytes)), has_return });
                }
                if !without_padding(line.strip_prefix(UTF8_MARK).unwrap_or(line)).trim_ascii_start().is_empty() {
                    return Some(Line { number, message: Ok(line), has_return });
                }
            }
            None
        })
    }

    /// The bytes that it holds, with the line ends.
    pub fn byte_count(&self) -> usize {
        self.len
    }

    fn room(&mut self, start: usize, len: usize) -> &mut [u8] {
        if self.buffer.len() < start + len {
            self.buffer.resize(start + len, 0);
        }
        &mut self.buffer[start..start + len]
    }
}
