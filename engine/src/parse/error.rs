//! Why a message was refused, and where.

use std::fmt;

use fearless_simd::Level;

use super::Position;

/// A message that is malformed, or past a limit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MessageError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    line: usize,
    column: usize,
    cause: String,
    is_unclosed: bool,
    is_incomplete: bool,
}

impl MessageError {
    #[cold]
    pub(crate) fn too_long(limit: usize) -> Self {
        Self::at_start(format!("the message is longer than the limit of {limit} bytes (max_message_bytes)"))
    }

    pub(crate) fn at_start(cause: String) -> Self {
        Self::at(1, 1, cause)
    }

    pub(crate) fn at(line: usize, column: usize, cause: String) -> Self {
        Self(Box::new(Details { line, column, cause, is_unclosed: false, is_incomplete: false }))
    }

    pub(crate) fn moved_to(&self, line: usize, column: usize) -> Self {
        Self(Box::new(Details { line, column, ..Details::clone(&self.0) }))
    }

    /// Whether its place is the start of something that more text could still close.
    pub(crate) fn is_unclosed(&self) -> bool {
        self.0.is_unclosed
    }

    pub(crate) fn into_incomplete(mut self) -> Self {
        self.0.is_incomplete = true;
        self
    }

    /// Whether [`Until`](crate::Until) came to the end of the bytes before the end of its element or of the document.
    /// It may then be tried again with more of the message. No other call gives such an error.
    pub fn is_incomplete(&self) -> bool {
        self.0.is_incomplete
    }

    /// Whether the message was refused for its size, its depth or another limit. It may then be well-formed.
    pub fn is_past_limit(&self) -> bool {
        let mut cause = self.cause();
        // A fault within an entity comes after `in &name;: `.
        while let Some((_, inner)) = cause.strip_prefix("in ").and_then(|rest| rest.split_once(": ")) {
            cause = inner;
        }
        PAST_LIMIT.iter().any(|start| cause.starts_with(start))
    }

    /// The line of the fault, counting from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// The column of the fault in characters, counting from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }

    /// What is wrong, without the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }
}

impl fmt::Display for MessageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}: {}", self.line(), self.column(), self.cause())
    }
}

impl std::error::Error for MessageError {}

/// How the cause starts for each limit. Later words may quote the message, so they prove nothing.
const PAST_LIMIT: [&str; 7] = [
    "the message is longer than",
    "the message and its properties are longer than",
    "the message takes 2 GiB",
    "the nesting is deeper than",
    "entities and attribute defaults expand past",
    "the DTD declares more than",
    "the context before this record that subscriptions can read is longer than",
];

/// Ends the cause where a second message follows the first.
pub(super) const IN_A_ROW: &str = "to read several in a row, use a stream (--stream in the command)";

pub(super) const ONLY_LATER: &str = "only XML 1.1 allows that, and it is not supported";

/// An error whose place is still a byte offset.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) at: usize,
    pub(crate) cause: String,
    pub(super) is_unclosed: bool,
}

pub(crate) type Scanned<T> = Result<T, Box<Fault>>;

#[cold]
pub(super) fn fault<T>(at: usize, cause: impl Into<String>) -> Scanned<T> {
    Err(Box::new(Fault { at, cause: cause.into(), is_unclosed: false }))
}

/// Reports that the message ends within `what`, which starts at `at`.
#[cold]
pub(super) fn unclosed<T>(at: usize, what: &str) -> Scanned<T> {
    Err(Box::new(Fault { at, cause: format!("{what} is never closed"), is_unclosed: true }))
}

impl Fault {
    #[cold]
    pub(crate) fn locate(self, text: &[u8]) -> MessageError {
        let position = Position::default().after(Level::baseline(), &text[..self.at.min(text.len())]);
        MessageError(Box::new(Details {
            line: position.line(),
            column: position.column(),
            cause: self.cause,
            is_unclosed: self.is_unclosed,
            is_incomplete: false,
        }))
    }
}

/// Shows a part of the message, cut short so that an error stays small.
pub(super) struct Excerpt<'a>(pub(super) &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.char_indices().nth(80) {
            Some((cut, _)) => write!(formatter, "{}…", &self.0[..cut]),
            None => formatter.write_str(self.0),
        }
    }
}

/// Reports that `wanted` should stand at `at`, and what does.
#[cold]
pub(super) fn expected<T>(text: &str, at: usize, wanted: &str) -> Scanned<T> {
    match text.get(at..).and_then(|rest| rest.chars().next()) {
        Some('\u{A0}') => fault(at, format!("expected {wanted}, found a no-break space (U+00A0)")),
        Some(found) => fault(at, format!("expected {wanted}, found {found:?}")),
        None => fault(at, format!("expected {wanted}, but the message ends")),
    }
}

#[cold]
pub(super) fn too_deep<T>(at: usize, max_depth: usize) -> Scanned<T> {
    fault(at, format!("the nesting is deeper than the limit of {max_depth} (max_depth)"))
}

pub(super) fn utf8<'a>(bytes: &'a [u8], advice: &str) -> Scanned<&'a str> {
    simdutf8::compat::from_utf8(bytes).or_else(|error| {
        let at = error.valid_up_to();
        fault(at, format!("the byte 0x{:02X} is not valid UTF-8{advice}", bytes[at]))
    })
}
