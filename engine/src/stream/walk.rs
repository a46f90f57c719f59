//! What the walkers of XML and JSON share.

use fearless_simd::Level;

use super::path::{Path, State, Trail};
use crate::scan::{MessageError, ScanOptions, Scanner};
use crate::tape::Tape;

/// How much may be scanned between two records only to learn names.
const MOST_ASKED_BYTES: usize = 64 << 20;

/// Why a walker has stopped.
#[derive(Clone, Copy)]
pub(super) enum Event {
    /// It needs more text.
    Starved,
    /// An element that the path picks begins at this offset.
    Begin(usize),
    /// That element has ended.
    End,
    /// Both at once, straight after another.
    Whole(usize),
    /// It has passed [`Walk::pause_at`], and stands where the text so far can be checked.
    Pause,
    /// The document is malformed at this offset, or before it.
    Stuck(usize),
    /// The text that it has just passed is malformed, or something before it is.
    Faulty,
    /// The document cannot be cut, though it may be well-formed.
    Refused(usize, &'static str),
}

/// Finds the elements in one format. Its events depend only on the text, never on how much of it came at a time.
pub(super) trait Walker {
    fn restart(&mut self);

    fn walk(&mut self, text: &[u8], walk: &mut Walk) -> Event;

    /// Writes a short text after which a parser is in the same state as after the last pause or picked element.
    fn stand_in(&self, out: &mut Vec<u8>);

    /// Writes the least that can take the place of the element that has just begun.
    fn placeholder(&self, out: &mut Vec<u8>);

    /// Writes the ends of all that is open, outside a picked element.
    fn closing(&self, out: &mut Vec<u8>);
}

pub(super) struct Walk {
    pub(super) path: Path,
    pub(super) trail: Trail,
    /// All before it has been passed.
    pub(super) at: usize,
    pub(super) pause_at: usize,
    /// Since the last check it has passed more than can stand between any two records.
    pub(super) is_dirty: bool,
    pub(super) context: Context,
    pub(super) judge: Judge,
}

impl Walk {
    pub(super) fn follow(&mut self, parent: State, uri: &[u8], local: &[u8]) -> State {
        self.trail.follow(&self.path, parent, uri, local)
    }
}

/// What a record would be seen after. Once past its limit it stays as it is, until it is cut back.
#[derive(Default)]
pub(super) struct Context {
    pub(super) bytes: Vec<u8>,
    pub(super) limit: usize,
}

impl Context {
    #[inline]
    pub(super) fn is_too_long(&self) -> bool {
        self.bytes.len() > self.limit
    }

    #[inline]
    pub(super) fn push(&mut self, bytes: &[u8]) {
        if !self.is_too_long() {
            let most = (self.limit - self.bytes.len()).saturating_add(1);
            self.bytes.extend_from_slice(&bytes[..bytes.len().min(most)]);
        }
    }
}

/// Scans what no matcher will see.
pub(super) struct Judge {
    pub(super) level: Level,
    pub(super) options: ScanOptions,
    /// Many documents never need it.
    scanner: Option<Box<Scanner>>,
    pub(super) message: Vec<u8>,
    pub(super) asked_bytes: usize,
}

impl Judge {
    pub(super) fn new(level: Level, options: ScanOptions) -> Self {
        Self { level, options, scanner: None, message: Vec::new(), asked_bytes: 0 }
    }

    /// Starts a message.
    pub(super) fn write(&mut self, opening: &[u8], text: &[u8]) -> &mut Vec<u8> {
        crate::files::recycle(&mut self.message);
        self.message.extend_from_slice(opening);
        self.message.extend_from_slice(text);
        &mut self.message
    }

    pub(super) fn scan(&mut self) -> Result<Tape<'_>, MessageError> {
        // What is held is within the limit already, and a stand-in is no part of it.
        let options = ScanOptions { max_message_bytes: usize::MAX, ..self.options };
        let scanner = self.scanner.get_or_insert_with(|| Box::new(Scanner::new(self.level, options)));
        scanner.give_back_if_due();
        let tape = scanner.scan(&self.message)?;
        self.asked_bytes = self.asked_bytes.saturating_add(self.message.len().max(tape.message_len()));
        Ok(tape)
    }

    pub(super) fn is_tired(&self) -> bool {
        self.asked_bytes > MOST_ASKED_BYTES
    }
}
