//! The XML declaration, and decoding to UTF-8.

use encoding_rs::{DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::characters::is_space;
use super::cursor::Cursor;
use crate::scan::error::{Excerpt, Fault, Scanned, fault};
use crate::scan::{MessageError, UTF8_MARK};

#[derive(Clone, Copy, Default)]
pub(super) struct Declaration<'a> {
    /// The encoding's label, and where it stands.
    encoding: Option<(usize, &'a str)>,
    pub(super) is_standalone: bool,
    /// Where the rest of the document starts.
    pub(super) end: usize,
}

impl<'a> Declaration<'a> {
    pub(super) fn read(text: &'a str) -> Scanned<Self> {
        let mut cursor = Cursor { text, at: 0 };
        cursor.eat("\u{FEFF}");
        cursor.skip_space();
        let mut declaration = Self { end: cursor.at, ..Self::default() };
        if !(cursor.eat("<?xml") && cursor.peek().is_some_and(is_space)) {
            return Ok(declaration);
        }
        let Some((at, version)) = setting(&mut cursor, "version")? else {
            cursor.skip_space();
            return cursor.expected("version=\"1.0\"");
        };
        if !matches!(version.as_bytes(), [b'1', b'.', minor @ ..] if !minor.is_empty() && minor.iter().all(u8::is_ascii_digit))
        {
            return fault(at, "the version of XML must be 1.0");
        }
        declaration.encoding = setting(&mut cursor, "encoding")?;
        if let Some((at, label)) = declaration.encoding
            && !(label.starts_with(|first: char| first.is_ascii_alphabetic())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-')))
        {
            return fault(at, "this is not the name of an encoding");
        }
        declaration.is_standalone = match setting(&mut cursor, "standalone")? {
            Some((_, "yes")) => true,
            Some((_, "no")) | None => false,
            Some((at, _)) => return fault(at, "standalone must be yes or no"),
        };
        cursor.skip_space();
        cursor.expect("?>")?;
        Ok(Self { end: cursor.at, ..declaration })
    }

    pub(super) fn is_utf8(&self) -> bool {
        self.encoding.is_none_or(|(_, label)| label.eq_ignore_ascii_case("utf-8"))
    }
}

#[inline]
fn setting<'a>(cursor: &mut Cursor<'a>, name: &str) -> Scanned<Option<(usize, &'a str)>> {
    let mut ahead = *cursor;
    if !(ahead.skip_space() && ahead.eat(name)) {
        return Ok(None);
    }
    ahead.equals()?;
    let found = (ahead.at + 1, ahead.quoted()?);
    *cursor = ahead;
    Ok(Some(found))
}

/// Returns the message in UTF-8, from `buffer` if it is in another encoding.
#[cold]
pub(super) fn decode<'a>(message: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], MessageError> {
    let wide = match message {
        [0xFF, 0xFE, ..] | [b'<', 0, b'?', 0, ..] => Some(UTF_16LE),
        [0xFE, 0xFF, ..] | [0, b'<', 0, b'?', ..] => Some(UTF_16BE),
        _ => None,
    };
    if let Some(encoding) = wide {
        transcode(encoding, message, buffer)?;
        let label = declared(buffer, Some(encoding));
        return label.map(|_| &buffer[..]).map_err(|fault| fault.locate(buffer));
    }
    let marked = message.starts_with(UTF8_MARK).then_some(UTF_8);
    match declared(message, marked).map_err(|fault| fault.locate(message))? {
        None => return Ok(message),
        Some((encoding, _)) if encoding == UTF_8 || (encoding.is_ascii_compatible() && message.is_ascii()) => {
            return Ok(message);
        }
        // encoding_rs follows browsers, which read these labels as windows-1252.
        Some((encoding, label)) if encoding == WINDOWS_1252 && !label.ends_with("1252") => {
            if label.as_bytes().windows(5).any(|part| part.eq_ignore_ascii_case(b"ascii")) {
                let at = Encoding::ascii_valid_up_to(message);
                return Err(Fault { at, cause: format!("the byte 0x{:02X} is not ASCII", message[at]) }.locate(message));
            }
            buffer.resize(2 * message.len(), 0);
            let len = encoding_rs::mem::convert_latin1_to_utf8(message, buffer);
            buffer.truncate(len);
        }
        Some((encoding, _)) => transcode(encoding, message, buffer)?,
    }
    Ok(buffer)
}

/// The declared encoding and its label. It must agree with the one that the first bytes show.
fn declared<'a>(message: &'a [u8], shown: Option<&'static Encoding>) -> Scanned<Option<(&'static Encoding, &'a str)>> {
    // A declaration is ASCII, and ends at the first '>'.
    let head = &message[..memchr::memchr(b'>', message).map_or(message.len(), |at| at + 1)];
    let head = head.utf8_chunks().next().map_or("", |chunk| chunk.valid());
    let Some((at, label)) = Declaration::read(head)?.encoding else { return Ok(None) };
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()) else {
        return fault(at, format!("the encoding {} is not supported", Excerpt(label)));
    };
    let is_wide = |encoding| encoding == UTF_16LE || encoding == UTF_16BE;
    match shown {
        Some(shown) if shown != encoding && !(is_wide(shown) && is_wide(encoding)) => {
            fault(at, format!("the message declares {label}, but its first bytes are in {}", shown.name()))
        }
        None if is_wide(encoding) => fault(at, format!("the message declares {label}, but is not written in it")),
        _ => Ok(Some((encoding, label))),
    }
}

fn transcode(encoding: &'static Encoding, message: &[u8], buffer: &mut Vec<u8>) -> Result<(), MessageError> {
    let mut decoder = encoding.new_decoder_without_bom_handling();
    buffer.resize(decoder.max_utf8_buffer_length_without_replacement(message.len()).unwrap_or(0), 0);
    let (result, _, len) = decoder.decode_to_utf8_without_replacement(message, buffer, true);
    buffer.truncate(len);
    match result {
        DecoderResult::InputEmpty => Ok(()),
        _ => {
            let cause = format!("the bytes here are not valid {}", encoding.name());
            Err(Fault { at: buffer.len(), cause }.locate(buffer))
        }
    }
}
