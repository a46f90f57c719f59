//! Checks a message, XML or JSON, and writes its tape.

mod error;
mod foreign;
mod json;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod judges;
mod shapes;
#[cfg(test)]
mod tests;
mod xml;

use fearless_simd::Level;

pub use error::MessageError;
pub(crate) use foreign::Form;

use crate::tape::{Names, Nodes, Span, Tape};
use json::JsonScanner;
use shapes::Shapes;
use xml::XmlScanner;

pub(crate) const UTF8_MARK: &[u8] = "\u{FEFF}".as_bytes();

/// Past this, the names and all that is keyed by them are forgotten before the next message.
const NAME_BUDGET: usize = 4 << 20;
/// The buffers of a longer text are given back when a much shorter message follows it.
const KEPT_TEXT_LEN: usize = 1 << 20;

/// How messages are read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// JSON if the message starts with `{` or `[`, and XML otherwise.
    #[default]
    Detect,
    /// Always XML.
    Xml,
    /// Always JSON.
    Json,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanOptions {
    pub(crate) format: Format,
    pub(crate) max_depth: usize,
    /// No setting lets in a message of 2 GiB or more.
    pub(crate) max_message_bytes: usize,
    pub(crate) max_expansion_bytes: usize,
    pub(crate) max_expansion_ratio: usize,
}

impl Default for ScanOptions {
    fn default() -> Self {
        crate::Options::default().for_scanner()
    }
}

/// One thread's scanning state: buffers, and what it has learnt from earlier messages.
pub(crate) struct Scanner {
    level: Level,
    options: ScanOptions,
    names: Names,
    nodes: Nodes,
    xml: XmlScanner,
    json: JsonScanner,
    shapes: Shapes,
    longest_text: usize,
    may_hold_excess: bool,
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
            shapes: Shapes::default(),
            longest_text: 0,
            may_hold_excess: false,
        }
    }

    #[inline]
    pub(crate) fn scan<'a>(&'a mut self, message: &'a [u8]) -> Result<Tape<'a>, MessageError> {
        self.scan_any(message, false)
    }

    /// Scans text that is decoded already, whatever encoding it declares.
    #[inline]
    pub(crate) fn scan_str<'a>(&'a mut self, message: &'a str) -> Result<Tape<'a>, MessageError> {
        self.scan_any(message.as_bytes(), true)
    }

    #[inline]
    fn scan_any<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Result<Tape<'a>, MessageError> {
        if message.len() > self.options.max_message_bytes {
            return Err(MessageError::too_long(self.options.max_message_bytes));
        }
        if self.may_hold_excess {
            self.release_excess(message.len());
        }
        if self.shapes.recognise(self.level, message, &mut self.nodes) {
            // SAFETY: the message is one that was UTF-8, but for values that are ASCII or were checked.
            return Ok(unsafe { Tape::new(&self.nodes, &self.names, message) });
        }
        self.scan_new_shape(message, is_decoded)
    }

    fn scan_new_shape<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Result<Tape<'a>, MessageError> {
        self.may_hold_excess = true;
        self.longest_text = self.longest_text.max(message.len());
        let scanned = if self.is_json(message) {
            let text = self.json.scan(message, &mut self.names, &mut self.nodes);
            text.map(|text| (text, true)).map_err(|fault| fault.locate(message))
        } else {
            let scanned = self.xml.scan(message, is_decoded, &mut self.names, &mut self.nodes);
            scanned.map(|(text, is_plain)| (text.as_bytes(), is_plain))
        };
        let (text, is_plain) = scanned.map_err(|error| foreign::explain(error, message, self.options.format))?;
        if is_plain {
            self.shapes.learn(message, &self.nodes);
        }
        // SAFETY: XML text is a `str` whose values end at ASCII markup; JSON values are `str`s or ASCII literals.
        Ok(unsafe { Tape::new(&self.nodes, &self.names, text) })
    }

    fn is_json(&self, message: &[u8]) -> bool {
        match self.options.format {
            Format::Detect => {
                let text = message.strip_prefix(UTF8_MARK).unwrap_or(message);
                matches!(text.trim_ascii_start(), [b'{' | b'[', ..])
            }
            format => format == Format::Json,
        }
    }

    fn release_excess(&mut self, message_len: usize) {
        let longest = self.longest_text.max(self.xml.longest_rewrite());
        self.may_hold_excess = longest > KEPT_TEXT_LEN;
        if self.names.bytes() > NAME_BUDGET || (longest > KEPT_TEXT_LEN && longest / 16 > message_len) {
            *self = Self::new(self.level, self.options);
        }
    }
}
