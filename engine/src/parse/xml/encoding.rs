//! The XML declaration, and decoding to UTF-8.

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

use super::characters::is_space;
use super::cursor::Cursor;
use crate::document::Span;
use crate::parse::error::{Excerpt, Fault, Scanned, fault};
use crate::parse::{MessageError, UTF8_MARK};

pub(super) const TOO_LONG_DECODED: &str = "the message takes 2 GiB or more in UTF-8";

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
        Self::read_with(text, None)
    }

    /// As a DTD file has it, where the version may be left out.
    pub(super) fn read_loosely(text: &'a str) -> Scanned<Self> {
        Self::read_with(text, Some((0, "1.0")))
    }

    #[inline(always)]
    fn read_with(text: &'a str, default_version: Option<(usize, &'a str)>) -> Scanned<Self> {
        let mut cursor = Cursor { text, at: 0 };
        cursor.eat("\u{FEFF}");
        cursor.skip_space();
        let mut declaration = Self { end: cursor.at, ..Self::default() };
        if !(cursor.eat("<?xml") && cursor.peek().is_some_and(is_space)) {
            return Ok(declaration);
        }
        let Some((at, version)) = setting(&mut cursor, "version")?.or(default_version) else {
            cursor.skip_space();
            return cursor.expected("version=\"1.0\"");
        };
        if !matches!(version.as_bytes(), [b'1', b'.', minor @ ..] if !minor.is_empty() && minor.iter().all(u8::is_ascii_digit))
        {
            return fault(at, "the version of XML must be 1.0");
        }
        declaration.encoding = setting(&mut cursor, "encoding")?;
        if let Some((at, label)) = declaration.encoding
            && !(label.starts_with(|first: char| first.is_ascii_alphanumeric())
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

    /// Whether it needs no look-up to tell that the text is UTF-8. See [`declared`] for UTF-16.
    pub(super) fn is_utf8(&self) -> bool {
        self.encoding.is_none_or(|(_, label)| ["utf-8", "utf-16"].iter().any(|own| own.eq_ignore_ascii_case(label)))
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

/// Returns the message in UTF-8, from `buffer` if it declares another encoding.
#[cold]
pub(super) fn decode<'a>(message: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8], MessageError> {
    match declared(message).map_err(|fault| fault.locate(message))? {
        Some((encoding, label)) if !(encoding.is_ascii_compatible() && message.is_ascii()) => {
            Transcoder::new(encoding, label).decode_all(message, buffer).map(|()| &buffer[..])
        }
        _ => Ok(message),
    }
}

/// A declaration is ASCII, and ends at the first '>'.
fn ascii_head(message: &[u8]) -> &str {
    let head = &message[..memchr::memchr(b'>', message).map_or(message.len(), |at| at + 1)];
    head.utf8_chunks().next().map_or("", |chunk| chunk.valid())
}

/// The declared encoding and its label, unless the text is UTF-8.
///
/// A declaration that reads as ASCII is not in UTF-16, whatever it says. .NET writes that label into any string, which
/// is then sent as UTF-8.
fn declared(message: &[u8]) -> Scanned<Option<(&'static Encoding, &str)>> {
    // A misspelt version is reported as that, and not as one that was left out.
    let declaration =
        Declaration::read_loosely(ascii_head(message)).or_else(|_| Declaration::read(ascii_head(message)));
    let Some((at, label)) = declaration?.encoding else { return Ok(None) };
    let Some(encoding) = Encoding::for_label_no_replacement(label.as_bytes()).or_else(|| of_code_page(label)) else {
        return fault(at, format!("the encoding {} is not supported", Excerpt(label)));
    };
    Ok(Some((encoding, label)).filter(|_| ![UTF_8, UTF_16LE, UTF_16BE].contains(&encoding)))
}

/// Reads a label such as `CP932`, `windows-949` or `1252`.
fn of_code_page(label: &str) -> Option<&'static Encoding> {
    let (prefix, number) = label.split_at(label.find(|digit: char| digit.is_ascii_digit())?);
    let is_prefix = |known: &&str| known.eq_ignore_ascii_case(prefix.trim_end_matches(['-', '_']));
    ["", "cp", "x-cp", "ms", "win", "windows", "x-windows"].iter().find(|known| is_prefix(known))?;
    codepage::to_encoding_no_replacement(number.parse().ok()?)
}

/// Turns another encoding into UTF-8, a part at a time.
pub(crate) enum Transcoder {
    Ascii,
    Latin1,
    Other(Decoder),
    /// It gives U+FFFD for what it cannot decode.
    Lenient(Decoder),
}

impl Transcoder {
    fn new(encoding: &'static Encoding, label: &str) -> Self {
        // encoding_rs follows browsers, which read the labels of ASCII and Latin-1 as windows-1252.
        if encoding != WINDOWS_1252 || label.ends_with("1252") {
            Self::Other(encoding.new_decoder_without_bom_handling())
        } else if ["ascii", "us-ascii", "ansi_x3.4-1968"].iter().any(|name| name.eq_ignore_ascii_case(label)) {
            Self::Ascii
        } else {
            Self::Latin1
        }
    }

    /// For a document in UTF-16. Its byte-order mark shows that, or else the start of its declaration, as XML has it.
    pub(crate) fn of_wide(head: &[u8]) -> Option<Self> {
        let encoding = match head {
            [b'<', 0, b'?', 0, ..] => UTF_16LE,
            [0, b'<', 0, b'?', ..] => UTF_16BE,
            _ => Encoding::for_bom(head)?.0,
        };
        (encoding != UTF_8).then(|| Self::new(encoding, ""))
    }

    /// For lines and streams, where a fault must not end all that follows.
    pub(crate) fn lenient(self) -> Self {
        if let Self::Other(decoder) = self { Self::Lenient(decoder) } else { self }
    }

    /// Writes over the encoding that a decoded message declares, so that nobody decodes it again.
    pub(crate) fn drop_declared(message: &mut [u8]) {
        if message.strip_prefix(UTF8_MARK).unwrap_or(message).trim_ascii_start().starts_with(b"<?xml") {
            // The matcher will report a faulty declaration.
            _ = Self::take_declared(message, true);
        }
    }

    /// Gives a message in UTF-16 as UTF-8, from `buffer`.
    pub(crate) fn decode_if_wide<'a>(
        message: &[u8],
        is_decoded: bool,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Option<&'a [u8]>, MessageError> {
        let Some(mut transcoder) = Self::of_wide(message).filter(|_| !is_decoded) else { return Ok(None) };
        transcoder.decode_all(message, buffer)?;
        if buffer.len() > Span::MAX_TEXT {
            return Err(MessageError::at_start(TOO_LONG_DECODED.into()));
        }
        Ok(Some(buffer))
    }

    /// For what follows `head`, which ends with the XML declaration, unless that is UTF-8 or is decoded already.
    /// The declared encoding is written over with spaces, so that the text reads as UTF-8 and nothing in it moves.
    pub(crate) fn take_declared(head: &mut [u8], is_decoded: bool) -> Result<Option<Self>, MessageError> {
        let declaration = Declaration::read(ascii_head(head)).map_err(|fault| fault.locate(head))?;
        let Some((at, label)) = declaration.encoding.filter(|(_, label)| !label.eq_ignore_ascii_case("utf-8")) else {
            return Ok(None);
        };
        let is_decoded = is_decoded || head.starts_with(UTF8_MARK);
        let found = if is_decoded { None } else { declared(head).map_err(|fault| fault.locate(head))? };
        let transcoder = found.map(|(encoding, label)| Self::new(encoding, label));
        let setting = memchr::memmem::rfind(&head[..at], b"encoding").unwrap_or(at)..=at + label.len();
        head[setting].iter_mut().filter(|byte| !is_space(**byte)).for_each(|byte| *byte = b' ');
        Ok(transcoder)
    }

    /// The most that `len` more bytes can become.
    pub(crate) fn room_for(&self, len: usize) -> usize {
        match self {
            Self::Ascii | Self::Latin1 => 2 * len,
            Self::Lenient(decoder) => decoder.max_utf8_buffer_length(len).unwrap_or(0),
            Self::Other(decoder) => decoder.max_utf8_buffer_length_without_replacement(len).unwrap_or(0),
        }
    }

    /// Returns the length written, and the cause if a fault ends it there.
    pub(crate) fn decode(&mut self, bytes: &[u8], room: &mut [u8], is_last: bool) -> (usize, Option<String>) {
        match self {
            Self::Ascii => {
                let len = encoding_rs::mem::copy_ascii_to_ascii(bytes, room);
                (len, bytes.get(len).map(|byte| format!("the byte 0x{byte:02X} is not ASCII")))
            }
            Self::Latin1 => (encoding_rs::mem::convert_latin1_to_utf8(bytes, room), None),
            Self::Lenient(decoder) => (decoder.decode_to_utf8(bytes, room, is_last).2, None),
            Self::Other(decoder) => {
                let (result, _, len) = decoder.decode_to_utf8_without_replacement(bytes, room, is_last);
                let cause = || format!("the bytes here are not valid {}", decoder.encoding().name());
                (len, (result != DecoderResult::InputEmpty).then(cause))
            }
        }
    }

    fn decode_all(&mut self, message: &[u8], buffer: &mut Vec<u8>) -> Result<(), MessageError> {
        buffer.resize(self.room_for(message.len()), 0);
        let (len, cause) = self.decode(message, buffer, true);
        buffer.truncate(len);
        cause.map_or(Ok(()), |cause| Err(Fault { at: len, cause, is_unclosed: false }.locate(buffer)))
    }
}
