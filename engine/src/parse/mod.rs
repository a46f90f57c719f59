//! Checks a message, XML or JSON, and writes its tape.
//!
//! A message is first compared with the `templates` of earlier ones, and on a hit only its values are checked.
//! Otherwise `xml` or `json` reads all of it. Each of those has a fast path that may give up at any point, and behind
//! it a plain reader that defines what is well-formed and words the errors. The tests hold the fast paths to the plain
//! readers.

mod error;
mod foreign;
mod inner;
mod json;
mod original;
mod padded;
mod position;
mod retention;
mod templates;
#[cfg(test)]
mod tests;
mod xml;

use std::time::Instant;

use fearless_simd::Level;

pub(crate) use crate::options::Format;
pub(crate) use crate::support::characters::UTF8_MARK;
pub use error::MessageError;
pub use foreign::Compression;
pub(crate) use foreign::{Form, refuse_form};
pub(crate) use inner::InnerScanner;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use json::check as check_json;
pub(crate) use original::Original;
pub(crate) use position::Position;
pub(crate) use xml::{Transcoder, grammar};

use crate::Options;
use crate::document::{Names, Nodes, Span, Tape};
use crate::tuning::Threshold;
use json::JsonScanner;
use retention::Retention;
use templates::Templates;
use xml::XmlScanner;

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanOptions {
    pub(crate) format: Format,
    pub(crate) max_depth: usize,
    /// No setting lets in a message of 2 GiB or more.
    pub(crate) max_message_bytes: usize,
    pub(crate) max_expansion_bytes: usize,
    pub(crate) max_expansion_ratio: usize,
}

impl Options {
    pub(crate) fn for_scanner(&self) -> ScanOptions {
        let Self { format, max_depth, max_message_bytes, max_expansion_bytes, max_expansion_ratio, .. } = *self;
        ScanOptions { format, max_depth, max_message_bytes, max_expansion_bytes, max_expansion_ratio }
    }
}

impl Default for ScanOptions {
    fn default() -> Self {
        Options::default().for_scanner()
    }
}

/// The words that a bare JSON value may be, and those that some senders take for one.
const JSON_WORDS: [&[u8]; 5] = [b"true", b"false", b"null", b"NaN", b"Infinity"];

pub(crate) fn is_json(message: &[u8], format: Format) -> bool {
    match (format, message.strip_prefix(UTF8_MARK).unwrap_or(message).trim_ascii_start()) {
        (Format::Detect, [b'<', ..]) => false,
        (Format::Detect, [b'{' | b'[' | b'"' | b'-' | b'0'..=b'9', ..]) => true,
        (Format::Detect, text) => JSON_WORDS.iter().any(|word| text.starts_with(word)),
        (format, _) => format == Format::Json,
    }
}

/// Takes off the zero bytes that a sender in C leaves after a message, with any white space among them.
#[inline(always)]
pub(crate) fn without_padding(message: &[u8]) -> &[u8] {
    if message.last().is_some_and(|&last| last > b' ') {
        return message;
    }
    let blank = message.iter().rev().take_while(|byte| matches!(byte, 0 | b' ' | b'\n' | b'\r' | b'\t')).count();
    let zero = (message.len() - blank..message.len()).find(|&at| message[at] == 0);
    // In UTF-16 a zero is half a character. That text loses its padding once it is decoded.
    zero.filter(|_| Transcoder::of_wide(message).is_none()).map_or(message, |zero| &message[..zero])
}

type Outcome<'a> = Result<(Tape<'a>, Original<'a>), MessageError>;

/// One thread's scanning state: buffers, and what it has learnt from earlier messages.
pub(crate) struct Scanner {
    level: Level,
    options: ScanOptions,
    names: Names,
    nodes: Nodes,
    xml: XmlScanner,
    json: JsonScanner,
    /// A message in UTF-16, decoded.
    decoded: Vec<u8>,
    templates: Templates,
    retention: Retention,
    /// The length of a message that `retention` has yet to hear of, or 0 for one that takes no memory.
    unweighed: Option<usize>,
}

impl Scanner {
    pub(crate) fn new(level: Level, mut options: ScanOptions) -> Self {
        options.max_message_bytes = options.max_message_bytes.min(Span::MAX_TEXT);
        Self {
            level,
            options,
            names: Names::default(),
            nodes: Nodes::default(),
            xml: XmlScanner::new(level, options),
            json: JsonScanner::new(level, options.max_depth),
            decoded: Vec::new(),
            templates: Templates::default(),
            retention: Retention::default(),
            unweighed: None,
        }
    }

    #[inline]
    pub(crate) fn scan<'a>(&'a mut self, message: &'a [u8]) -> Result<Tape<'a>, MessageError> {
        self.scan_with_original(message, false).map(|(tape, _)| tape)
    }

    /// Scans text from the middle of a document, where a zero byte is a fault even if it comes last.
    pub(crate) fn scan_piece<'a>(&'a mut self, text: &'a [u8]) -> Result<Tape<'a>, MessageError> {
        self.scan_any(text, false).map(|(tape, _)| tape)
    }

    /// Scans text that is decoded already, whatever encoding it declares.
    #[inline]
    pub(crate) fn scan_str<'a>(&'a mut self, message: &'a str) -> Result<Tape<'a>, MessageError> {
        self.scan_with_original(message.as_bytes(), true).map(|(tape, _)| tape)
    }

    /// Also gives the text that lines and columns are counted in.
    #[inline(always)]
    pub(crate) fn scan_with_original<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Outcome<'a> {
        self.scan_any(without_padding(message), is_decoded)
    }

    /// The tape of a document that holds nothing, whatever the format.
    pub(crate) fn scan_nothing(&mut self) -> Tape<'_> {
        self.nodes.restart(true);
        self.nodes.elements[0].end = 1;
        // SAFETY: the tape has no values.
        unsafe { Tape::new(&self.nodes, &self.names, &[]) }
    }

    #[inline]
    fn scan_any<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Outcome<'a> {
        if message.len() > self.options.max_message_bytes {
            return Err(MessageError::too_long(self.options.max_message_bytes));
        }
        if self.templates.recognise(self.level, message, &mut self.nodes) {
            // SAFETY: the message is one that was UTF-8, but for values that are ASCII or were checked.
            return Ok((unsafe { Tape::new(&self.nodes, &self.names, message) }, Original::unchanged(message)));
        }
        self.scan_new_template(message, is_decoded)
    }

    fn scan_new_template<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Outcome<'a> {
        if self.names.bytes() > Threshold::MostNameBytes.get() {
            self.start_afresh();
        }
        // An early fault must not leave the last message's nodes to be weighed.
        self.nodes.restart(false);
        self.unweighed = Some(message.len());
        let scanned = Transcoder::decode_if_wide(message, is_decoded, &mut self.decoded).and_then(|decoded| {
            let text = decoded.map_or(message, without_padding);
            let (text, original, is_plain) = if is_json(text, self.options.format) {
                let scanned = self.json.scan(text, &mut self.names, &mut self.nodes);
                (text, Original::unchanged(text), scanned.map_err(|fault| fault.locate(text))?)
            } else {
                // A byte-order mark wins over the declaration.
                let is_decoded = is_decoded || decoded.is_some() || text.starts_with(UTF8_MARK);
                self.xml.scan(text, is_decoded, &mut self.names, &mut self.nodes)?
            };
            Ok((text, original, is_plain && decoded.is_none()))
        });
        let (text, original, is_plain) = scanned.map_err(|error| refuse_form(message).unwrap_or(error))?;
        if is_plain {
            self.templates.learn(message, &self.nodes);
        }
        // SAFETY: the text was found to be UTF-8, and its values end at ASCII markup.
        Ok((unsafe { Tape::new(&self.nodes, &self.names, text) }, original))
    }

    /// To be called after each message. If its memory is given back, returns the weight in bytes of the message
    /// that it grew for.
    #[inline(always)]
    pub(crate) fn give_back_if_due(&mut self) -> Option<usize> {
        let message_len = self.unweighed.take()?;
        self.weigh(message_len)
    }

    fn weigh(&mut self, message_len: usize) -> Option<usize> {
        let tape_bytes = size_of_val(&*self.nodes.elements) + size_of_val(&*self.nodes.attributes);
        let weight = if message_len == 0 { 0 } else { message_len + self.xml.take_rewritten_len() + tape_bytes };
        let released = self.retention.note(weight, Instant::now);
        if released.is_some() {
            self.start_afresh();
        }
        // Messages of known templates end a stream too.
        self.unweighed = self.retention.is_watching().then_some(0);
        released
    }

    #[cold]
    fn start_afresh(&mut self) {
        *self = Self { retention: self.retention, ..Self::new(self.level, self.options) };
    }
}
