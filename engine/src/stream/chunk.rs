//! Records in bulk, so that one thread can match some while another cuts the next.

use std::io::{self, Read};
use std::ops::Range;

use fearless_simd::Level;

use super::Records;
use super::records::Assembly;
use super::source::Text;
use crate::{MessageError, Origin};

/// A chunk ends once its contexts take this much.
const MOST_FRAME_BYTES: usize = 1 << 20;

/// Some records of a document, which need nothing else to be matched. Its buffers serve again when it is read into.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(7, "/item > 1")?;
///
/// let (mut file, mut records, mut matcher) = (&b"[1, 2, 3]"[..], engine.records("/item")?, engine.matcher());
/// let (mut chunk, mut hits) = (xsieve::RecordChunk::default(), Vec::new());
/// while records.read(&mut file, &mut chunk, 64 << 10)? {
///     chunk.for_each(|number, message| {
///         hits.extend(matcher.matches(message)?.ids().iter().map(|&id| (number, id)));
///         Ok(())
///     })?;
/// }
/// assert_eq!(hits, [(2, 7), (3, 7)]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
pub struct RecordChunk {
    text: Text,
    cuts: Vec<Range<usize>>,
    frames: Vec<Frame>,
    frame_bytes: Vec<u8>,
    first_number: u64,
    /// What ends the document after these records.
    fault: Option<MessageError>,
    message: Assembly,
}

/// What stands around some records in a row.
#[derive(Debug)]
struct Frame {
    first_cut: usize,
    opening: Range<usize>,
    closing: Range<usize>,
}

impl Records {
    /// Fills `chunk` with the next records, reading up to `wanted_bytes` at a time, or returns false at the end.
    /// Once it has a record it waits for no more, so a live pipe is served promptly. `reader` needs no buffer.
    ///
    /// # Errors
    /// If reading fails.
    pub fn read(&mut self, mut reader: impl Read, chunk: &mut RecordChunk, wanted_bytes: usize) -> io::Result<bool> {
        self.cutter.context().follow_all_scopes();
        self.last_start = None;
        chunk.cuts.clear();
        chunk.frames.clear();
        chunk.frame_bytes.clear();
        (chunk.first_number, chunk.fault, chunk.message.frame) = (self.count() + 1, None, None);
        while self.cutter.outcome.is_none() {
            self.cut_into(chunk);
            chunk.fault = self.cutter.outcome.clone().and_then(Result::err);
            if !chunk.cuts.is_empty() || chunk.fault.is_some() {
                self.cutter.hand_over(&mut chunk.text);
                return Ok(true);
            }
            if self.cutter.outcome.is_none() {
                self.cutter.let_go();
                self.cutter.source.read(&mut reader, wanted_bytes)?;
            }
        }
        Ok(false)
    }

    fn cut_into(&mut self, chunk: &mut RecordChunk) {
        let (cutter, mut last_frame) = (&mut self.cutter, None);
        while chunk.frame_bytes.len() < MOST_FRAME_BYTES || chunk.frames.len() == 1 {
            let Some(cut) = cutter.next() else { break };
            if last_frame.replace(cutter.frame) != Some(cutter.frame) {
                let [opening, closing] = [cutter.opening(), &cutter.closing].map(|part| {
                    chunk.frame_bytes.extend_from_slice(part);
                    chunk.frame_bytes.len() - part.len()..chunk.frame_bytes.len()
                });
                chunk.frames.push(Frame { first_cut: chunk.cuts.len(), opening, closing });
            }
            chunk.cuts.push(cut);
        }
    }
}

impl RecordChunk {
    /// Gives `answer` the number and the message of each record, as [`Records::next_with`] does.
    ///
    /// # Errors
    /// At the first fault, with its place in the document. Later chunks may have been read, and are to be dropped.
    #[inline]
    pub fn for_each(
        &mut self,
        mut answer: impl FnMut(u64, &[u8]) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.for_each_placed(|number, message, _| answer(number, message))
    }

    /// As [`for_each`](Self::for_each), with the record's own place in its message.
    #[doc(hidden)]
    #[inline]
    pub fn for_each_placed(
        &mut self,
        mut answer: impl FnMut(u64, &[u8], Range<usize>) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.visit(|number, message, own, _, _| answer(number, message, own))
    }

    /// As [`for_each`](Self::for_each), with each record's [origin](Records::origin).
    ///
    /// # Errors
    /// As for `for_each`.
    pub fn for_each_with_origin(
        &mut self,
        mut answer: impl FnMut(u64, &[u8], Origin) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        self.visit(|number, message, own, text, start| {
            answer(number, message, Origin::new(own.start, text.count_to(Level::baseline(), start)))
        })
    }

    /// `answer` also gets the chunk's text, and the record's start there.
    #[inline(always)]
    fn visit(
        &mut self,
        mut answer: impl FnMut(u64, &[u8], Range<usize>, &mut Text, usize) -> Result<(), MessageError>,
    ) -> Result<(), MessageError> {
        for (index, frame) in self.frames.iter().enumerate() {
            let [opening, closing] = [&frame.opening, &frame.closing].map(|part| &self.frame_bytes[part.clone()]);
            let end = self.frames.get(index + 1).map_or(self.cuts.len(), |next| next.first_cut);
            for (number, cut) in (self.first_number + frame.first_cut as u64..).zip(&self.cuts[frame.first_cut..end]) {
                let message = self.message.join(index as u64, opening, &self.text.bytes()[cut.clone()], closing);
                let own = opening.len()..opening.len() + cut.len();
                answer(number, message, own, &mut self.text, cut.start).map_err(|error| {
                    self.text.place_at(Level::baseline(), cut.start).trace(Level::baseline(), opening, &error)
                })?;
            }
        }
        self.fault.clone().map_or(Ok(()), Err)
    }

    /// The bytes of the document, in UTF-8, up to the end of its last record.
    pub fn byte_count(&self) -> usize {
        self.cuts.last().map_or(0, |cut| cut.end)
    }
}
