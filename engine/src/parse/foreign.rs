//! Names the forms that files are often saved in and that cannot be read, where a parser would blame one byte.

use super::{Format, MessageError};

/// What the first bytes show a file to be.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Gzip,
    Utf16,
    Utf32,
}

impl Form {
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        match bytes {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => Some(Self::Utf32),
            [1..=0x7F, 0, 0, 0, 1..=0x7F, 0, 0, 0, ..] | [0, 0, 0, 1..=0x7F, 0, 0, 0, 1..=0x7F, ..] => {
                Some(Self::Utf32)
            }
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] | [1..=0x7F, 0, 1..=0x7F, 0, ..] | [0, 1..=0x7F, 0, 1..=0x7F, ..] => {
                Some(Self::Utf16)
            }
            _ => None,
        }
    }

    /// Follows "it is".
    pub(crate) fn advice(self) -> &'static str {
        match self {
            Self::Gzip => "compressed with gzip; decompress it first",
            Self::Utf16 => "UTF-16; save it as UTF-8",
            Self::Utf32 => "UTF-32; save it as UTF-8",
        }
    }
}

/// The error for a message that is in a form which cannot be read.
#[cold]
pub(crate) fn refuse_form(message: &[u8], format: Format) -> Option<MessageError> {
    let form = Form::of(message)?;
    let first = message.iter().find(|byte| byte.is_ascii_graphic());
    let cause = match (form, message) {
        (Form::Gzip | Form::Utf32, _) => form.advice(),
        _ if format == Format::Json || matches!(first, Some(b'{' | b'[')) => "UTF-16, but JSON must be UTF-8",
        (_, [0xFE | 0xFF, ..] | [b'<', 0, b'?', ..] | [0, b'<', 0, b'?', ..]) => return None,
        _ => "UTF-16 without a byte-order mark; add one, or save it as UTF-8",
    };
    Some(MessageError::at_start(format!("the message is {cause}")))
}
