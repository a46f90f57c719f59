//! The forms of a message.

use crate::{Matcher, Matches, MessageError};

/// A message in any of the forms that a [`Matcher`] takes.
#[derive(Clone, Copy, Debug)]
pub enum Message<'a> {
    /// As for [`Matcher::matches`].
    Bytes(&'a [u8]),
    /// As for [`Matcher::matches_str`]: already decoded.
    Text(&'a str),
    /// No message, as for a row that has only [properties](Matcher::matches_with). It reads as an empty document.
    Absent,
}

impl<'a> Message<'a> {
    /// Its bytes, in UTF-8 if it is text.
    pub fn as_bytes(self) -> &'a [u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Text(text) => text.as_bytes(),
            Self::Absent => &[],
        }
    }

    /// Matches it, by the method that suits its form.
    ///
    /// # Errors
    /// If it is malformed or past a limit.
    #[inline]
    pub fn match_on(self, matcher: &mut Matcher) -> Result<Matches<'_>, MessageError> {
        match self {
            Self::Bytes(bytes) => matcher.matches(bytes),
            Self::Text(text) => matcher.matches_str(text),
            Self::Absent => matcher.matches_with::<str, str>(self, []),
        }
    }
}

impl<'a> From<&'a [u8]> for Message<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a, const N: usize> From<&'a [u8; N]> for Message<'a> {
    fn from(bytes: &'a [u8; N]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a Vec<u8>> for Message<'a> {
    fn from(bytes: &'a Vec<u8>) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a str> for Message<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> From<&'a String> for Message<'a> {
    fn from(text: &'a String) -> Self {
        Self::Text(text)
    }
}
