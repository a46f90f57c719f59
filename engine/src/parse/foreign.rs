//! Names the forms that messages often come in and that cannot be read, where a parser would blame one byte.

use std::fmt;

use super::{MessageError, Transcoder, UTF8_MARK};
use crate::parse::error::IN_A_ROW;

/// A way in which a file is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each is the format of that name")]
pub enum Compression {
    Gzip,
    Zstd,
    Bzip2,
    Xz,
    Lz4,
    Zip,
}

impl Compression {
    /// So many bytes tell it.
    pub const HEAD_BYTES: usize = 4;

    /// What a file's first bytes show, which no XML, JSON or XPath starts with.
    pub fn of(head: &[u8]) -> Option<Self> {
        match head {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            // A file of zstd may start with a frame that is to be skipped.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            [b'B', b'Z', b'h', b'1'..=b'9', ..] => Some(Self::Bzip2),
            [0xFD, b'7', b'z', b'X', ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4D, 0x18, ..] => Some(Self::Lz4),
            [b'P', b'K', 3, 4, ..] => Some(Self::Zip),
            _ => None,
        }
    }
}

impl fmt::Display for Compression {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// What the first bytes show a file to be. It displays as what follows "it is".
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Compressed(Compression),
    /// Text with zero bytes between its characters.
    Wide,
    Mime,
    /// JSON texts that each follow a record separator, as in RFC 7464.
    Sequence,
}

impl Form {
    /// So many bytes tell it, after any white space.
    pub(crate) const HEAD_BYTES: usize = 16;

    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        let text = bytes.strip_prefix(UTF8_MARK).unwrap_or(bytes).trim_ascii_start();
        let starts_with =
            |start: &&str| text.get(..start.len()).is_some_and(|own| own.eq_ignore_ascii_case(start.as_bytes()));
        match bytes {
            _ if ["--", "Content-", "MIME-Version:", "Message-ID:"].iter().any(starts_with) => Some(Self::Mime),
            _ if text.starts_with(b"\x1E") => Some(Self::Sequence),
            _ => Self::of_binary(bytes),
        }
    }

    /// Those that are not text in UTF-8 or in a declared encoding.
    pub(crate) fn of_binary(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Some(Self::Wide),
            [1..=0x7F, 0, 0..=0x7F, 0, ..] | [0, 0..=0x7F, 0, 1..=0x7F, ..] => {
                Transcoder::of_wide(bytes).is_none().then_some(Self::Wide)
            }
            _ => Compression::of(bytes).map(Self::Compressed),
        }
    }
}

impl fmt::Display for Form {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Compressed(way) => write!(formatter, "compressed with {way}; decompress it first"),
            Self::Wide => write!(formatter, "UTF-32, or UTF-16 without a byte-order mark; save it as UTF-8"),
            Self::Mime => {
                write!(formatter, "a MIME package, such as MTOM, by its start; pass only its XML or JSON part")
            }
            Self::Sequence => write!(formatter, "a sequence of JSON texts (RFC 7464); {IN_A_ROW}"),
        }
    }
}

/// The error for a message that is in a form which cannot be read.
#[cold]
pub(crate) fn refuse_form(message: &[u8]) -> Option<MessageError> {
    Form::of(message).map(|form| MessageError::at_start(format!("the message is {form}")))
}
