//! The start of a message, up to the end of one element.

use std::fmt;
use std::io::{self, Read};

use super::cutter::Cutter;
use crate::{Engine, Message, MessageError, Namespaces, SubscriptionError};

/// Each step takes in twice as much as the last, so that little is copied past the element.
const FIRST_STEP: usize = 512;
const LONGEST_STEP: usize = 1 << 20;

/// Cuts messages short after the first element at a path. The rest of each is neither read nor checked.
///
/// ```
/// let engine = xsieve::Engine::new();
/// engine.add(7, "/order/head/to = 'billing'")?;
///
/// let (mut until, mut matcher) = (engine.until("/order/head")?, engine.matcher());
/// let start = until.cut("<order><head><to>billing</to></head><body>and much more")?;
/// assert_eq!(start, b"<order><head><to>billing</to></head></order>");
/// assert_eq!(matcher.matches(start)?.ids(), [7]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Until {
    cutter: Cutter,
}

impl Engine {
    /// Working memory for one thread to cut messages short with.
    ///
    /// # Errors
    /// If the path is more than names and wildcards joined by `/` and `//`, or has an unbound prefix.
    pub fn until(&self, path: &str) -> Result<Until, SubscriptionError> {
        self.until_with(path, &self.namespaces())
    }

    /// As [`until`](Self::until), with these prefixes in place of the engine's.
    pub fn until_with(&self, path: &str, namespaces: &Namespaces) -> Result<Until, SubscriptionError> {
        Ok(Until { cutter: Cutter::new(self, path, namespaces, None)? })
    }
}

impl Until {
    /// The message as if it ended with the element, in UTF-8, for a matcher to check and match. Its lines and columns
    /// are unchanged. A message with no such element is given whole, and then there is a [`hint`](Self::hint).
    ///
    /// # Errors
    /// If a fault or a limit keeps the element from being found, or the message stops short of its end. That error
    /// [is incomplete](MessageError::is_incomplete).
    #[inline]
    pub fn cut<'m>(&mut self, message: impl Into<Message<'m>>) -> Result<&[u8], MessageError> {
        let message = message.into();
        let (mut rest, mut step) = (message.as_bytes(), FIRST_STEP);
        self.cutter.restart(matches!(message, Message::Text(_)));
        loop {
            let part;
            (part, rest) = rest.split_at(rest.len().min(step));
            if part.is_empty() {
                self.cutter.source.finish()
            } else {
                self.cutter.source.push(part)
            }
            if self.is_done() {
                return self.message();
            }
            step = LONGEST_STEP.min(2 * step);
        }
    }

    /// As [`cut`](Self::cut), for a message that is read only as far as needed. `reader` needs no buffer.
    ///
    /// # Errors
    /// The outer one if reading fails.
    pub fn read(&mut self, mut reader: impl Read) -> io::Result<Result<&[u8], MessageError>> {
        self.cutter.restart(false);
        while !self.is_done() {
            let step = self.cutter.source.text.bytes().len().clamp(8 * FIRST_STEP, LONGEST_STEP);
            self.cutter.source.read(&mut reader, step)?;
        }
        Ok(self.message())
    }

    fn is_done(&mut self) -> bool {
        let cutter = &mut self.cutter;
        // So few bytes may be the start of a message in any encoding.
        let ends_in_head = cutter.source.has_ended && !cutter.source.is_head_read();
        let cut = cutter.next().inspect(|cut| cutter.source.text.replace_from(cut.end, &cutter.closing));
        if ends_in_head {
            cutter.outcome = cutter.outcome.take().map(|outcome| outcome.map_err(MessageError::into_incomplete));
        }
        cut.is_some() || cutter.outcome.is_some()
    }

    fn message(&self) -> Result<&[u8], MessageError> {
        self.cutter.outcome.clone().transpose().map(|_| self.cutter.source.text.bytes())
    }

    /// If the last message had no element at the path, what it has where the path fails.
    #[inline]
    pub fn hint(&self) -> Option<String> {
        self.cutter.hint()
    }
}

impl fmt::Debug for Until {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Until").finish_non_exhaustive()
    }
}
