//! The part of a stream that is still needed, in UTF-8.

use std::io::{self, ErrorKind, Read};
use std::ops::Range;

use fearless_simd::Level;

use crate::parse::{
    Compression, Form, MessageError, Position, ScanOptions, Transcoder, UTF8_MARK, is_json, refuse_form,
};
use crate::support::memory::{is_roomy, trim};

/// A buffer up to this size is kept however little of it is in use.
const ALWAYS_KEPT: usize = 4 << 20;

/// Bytes with room after them, which need not be zeroed for each read.
#[derive(Debug, Default)]
pub(super) struct Text {
    buffer: Vec<u8>,
    len: usize,
    /// Where its first byte stands in the stream.
    start: Position,
    /// How far [`Self::count_to`] has come, and the position there.
    counted: (usize, Position),
}

impl Text {
    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.buffer[..self.len]
    }

    pub(super) fn place_at(&self, level: Level, offset: usize) -> Position {
        let (from, position) = if offset < self.counted.0 { (0, self.start) } else { self.counted };
        position.after(level, &self.buffer[from..offset])
    }

    /// As [`Self::place_at`], and the next count goes on from here, so that one for each record takes linear time.
    pub(super) fn count_to(&mut self, level: Level, offset: usize) -> Position {
        self.counted = (offset, self.place_at(level, offset));
        self.counted.1
    }

    fn room(&mut self, len: usize) -> &mut [u8] {
        if self.buffer.len() < self.len + len {
            self.buffer.resize(self.len + len, 0);
        }
        &mut self.buffer[self.len..self.len + len]
    }

    /// Puts `bytes` in place of all from `offset` on.
    pub(super) fn replace_from(&mut self, offset: usize, bytes: &[u8]) {
        self.len = offset + bytes.len();
        if let Some(room) = self.buffer.get_mut(offset..self.len) {
            return room.copy_from_slice(bytes);
        }
        self.buffer.truncate(offset);
        self.buffer.extend_from_slice(bytes);
    }

    /// Gives back the room of a large text, unless the last one used much of it too.
    fn restart(&mut self, start: Position, bytes: &[u8]) {
        if self.buffer.len() > ALWAYS_KEPT.max(4 * self.len) {
            self.buffer = Vec::new();
        }
        (self.start, self.counted) = (start, (0, start));
        self.replace_from(0, bytes);
    }
}

/// How much is known of the format and the encoding.
#[derive(Clone, Copy, Default)]
enum Head {
    #[default]
    Unread,
    /// All is white space up to here.
    Blank(usize),
    /// The XML declaration does not end before here.
    Declaration(usize),
    Read {
        is_json: bool,
    },
}

#[derive(Default)]
pub(super) struct Source {
    pub(super) text: Text,
    /// The last text that was let go, whose buffer serves again.
    spent: Text,
    head: Head,
    /// The declared encoding is ignored.
    is_decoded: bool,
    /// What cannot be decoded is no fault, and reads as U+FFFD.
    is_lenient: bool,
    transcoder: Option<Transcoder>,
    undecoded: Vec<u8>,
    /// Why the bytes after the text cannot be decoded.
    pub(super) fault: Option<String>,
    pub(super) has_ended: bool,
}

impl Source {
    pub(super) fn lenient() -> Self {
        Self { is_lenient: true, ..Self::default() }
    }

    /// Keeps a part of the text from being decoded again, if it has been decoded.
    #[inline]
    pub(super) fn drop_declared(&mut self, document: Range<usize>) {
        if self.transcoder.is_some() {
            Transcoder::drop_declared(&mut self.text.buffer[document]);
        }
    }

    pub(super) fn restart(&mut self, is_decoded: bool) {
        self.text.restart(Position::default(), &[]);
        (self.head, self.is_decoded, self.has_ended) = (Head::Unread, is_decoded, false);
        (self.transcoder, self.fault) = (None, None);
    }

    pub(super) fn push(&mut self, bytes: &[u8]) {
        let fresh = self.text.len;
        self.text.replace_from(fresh, bytes);
        self.decode_from(fresh);
    }

    /// Reads once, up to `most` bytes.
    pub(super) fn read(&mut self, reader: &mut impl Read, most: usize) -> io::Result<()> {
        let count = loop {
            match reader.read(self.text.room(most.max(1))) {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                result => break result?,
            }
        };
        (self.text.len, self.has_ended) = (self.text.len + count, count == 0);
        self.decode_from(self.text.len - count);
        Ok(())
    }

    pub(super) fn finish(&mut self) {
        if !std::mem::replace(&mut self.has_ended, true) {
            self.decode_from(self.text.len);
        }
    }

    /// Moves the text to `other`, and keeps only what stands from `offset` on.
    pub(super) fn hand_over(&mut self, level: Level, offset: usize, other: &mut Text) {
        other.restart(self.text.place_at(level, offset), &self.text.bytes()[offset..]);
        std::mem::swap(&mut self.text, other);
    }

    /// Drops the text before `offset` if that is most of it. Returns whether it did, as offsets must then shift.
    #[must_use]
    pub(super) fn let_go(&mut self, level: Level, offset: usize) -> bool {
        let is_mostly_spent = offset > self.text.len / 2;
        if is_mostly_spent {
            let mut spent = std::mem::take(&mut self.spent);
            self.hand_over(level, offset, &mut spent);
            self.spent = spent;
        }
        is_mostly_spent
    }

    /// Gives back spare room. Returns whether the text before `offset` went with it, as offsets must then shift.
    #[must_use]
    pub(super) fn trim(&mut self, level: Level, offset: usize) -> bool {
        self.undecoded.clear();
        trim(&mut self.undecoded);
        if is_roomy(self.spent.buffer.capacity(), 0) {
            self.spent = Text::default();
        }
        let has_spare_room = is_roomy(self.text.buffer.capacity(), self.text.len - offset);
        if has_spare_room {
            self.hand_over(level, offset, &mut Text::default());
        }
        has_spare_room
    }

    fn decode_from(&mut self, fresh: usize) {
        let Some(transcoder) = &mut self.transcoder else { return };
        self.text.bytes()[fresh..].clone_into(&mut self.undecoded);
        self.text.len = fresh;
        if self.fault.is_none() {
            let room = self.text.room(transcoder.room_for(self.undecoded.len()));
            let written;
            (written, self.fault) = transcoder.decode(&self.undecoded, room, self.has_ended);
            self.text.len += written;
        }
    }

    pub(super) fn is_head_read(&self) -> bool {
        matches!(self.head, Head::Read { .. })
    }

    /// Whether the stream is JSON, or `None` until its first bytes tell. After that the text is UTF-8.
    #[inline]
    pub(super) fn is_json(&mut self, options: &ScanOptions) -> Result<Option<bool>, MessageError> {
        match self.head {
            Head::Read { is_json } => Ok(Some(is_json)),
            _ => self.read_head(options),
        }
    }

    /// Starts to decode UTF-16, if the first bytes show it. Returns false until they tell.
    pub(super) fn read_mark(&mut self, may_grow: bool) -> bool {
        let text = self.text.bytes();
        let is_usual = matches!(text, [b'<' | b'{' | b'[' | b'"' | b'0'..=b'9', 1..=0xFF, ..]);
        if may_grow && !is_usual && text.len() < Compression::HEAD_BYTES {
            return false;
        }
        if !self.is_decoded && Form::of_binary(text).is_none() {
            self.transcoder = Transcoder::of_wide(text).map(|wide| if self.is_lenient { wide.lenient() } else { wide });
            self.decode_from(0);
        }
        true
    }

    fn read_head(&mut self, options: &ScanOptions) -> Result<Option<bool>, MessageError> {
        loop {
            let text = &self.text.bytes()[..self.text.len.min(options.max_message_bytes)];
            let may_grow = !self.has_ended && self.fault.is_none() && text.len() < options.max_message_bytes;
            self.head = match self.head {
                Head::Unread => {
                    if !self.read_mark(may_grow) {
                        return Ok(None);
                    }
                    Head::Blank(if self.text.bytes().starts_with(UTF8_MARK) { UTF8_MARK.len() } else { 0 })
                }
                Head::Blank(blank) => {
                    let rest = text[blank.min(text.len())..].trim_ascii_start();
                    let (blank, is_json) = (text.len() - rest.len(), is_json(rest, options.format));
                    // No document that starts in another way has a record, so it loses nothing by waiting.
                    let is_usual =
                        matches!(rest, [b'<' | b'{' | b'[', ..]) && !text.iter().take(2).any(|&byte| byte == 0);
                    if may_grow && (b"<?xml".starts_with(rest) || !is_usual && rest.len() < Form::HEAD_BYTES) {
                        self.head = Head::Blank(blank);
                        return Ok(None);
                    }
                    refuse_form(text).filter(|_| !is_usual).map_or(Ok(()), Err)?;
                    if !is_json && rest.starts_with(b"<?xml") {
                        Head::Declaration(blank)
                    } else {
                        Head::Read { is_json }
                    }
                }
                Head::Declaration(seen) => match memchr::memchr(b'>', &text[seen..]) {
                    Some(len) => self.adopt_declaration(seen + len + 1).map(|()| Head::Read { is_json: false })?,
                    None if may_grow => {
                        self.head = Head::Declaration(text.len());
                        return Ok(None);
                    }
                    None => Head::Read { is_json: false },
                },
                Head::Read { is_json } => return Ok(Some(is_json)),
            };
        }
    }

    fn adopt_declaration(&mut self, end: usize) -> Result<(), MessageError> {
        let head = &mut self.text.buffer[..end];
        if let Some(declared) = Transcoder::take_declared(head, self.is_decoded || self.transcoder.is_some())? {
            self.transcoder = Some(declared);
            self.decode_from(end);
        }
        Ok(())
    }
}
