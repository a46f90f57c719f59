//! Checks a message, XML or JSON, and writes its tape.

mod error;
mod json;
mod xml;

use fearless_simd::Level;

pub use error::MessageError;

use crate::tape::{Names, Nodes, Span, Tape};
use error::Fault;
use json::JsonScanner;
use xml::XmlScanner;

const UTF8_MARK: &[u8] = "\u{FEFF}".as_bytes();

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
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self { format: Format::Detect, max_depth: 1024, max_message_bytes: 1 << 30 }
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
    longest_text: usize,
}

impl Scanner {
    pub(crate) fn new(level: Level, mut options: ScanOptions) -> Self {
        options.max_message_bytes = options.max_message_bytes.min(Span::MAX_TEXT);
        Self {
            level,
            options,
            names: Names::default(),
            nodes: Nodes::default(),
            xml: XmlScanner::new(level, options.max_depth),
            json: JsonScanner::new(options.max_depth),
            longest_text: 0,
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

    fn scan_any<'a>(&'a mut self, message: &'a [u8], is_decoded: bool) -> Result<Tape<'a>, MessageError> {
        let limit = self.options.max_message_bytes;
        if message.len() > limit {
            let cause =
                format!("the message has {} bytes, and the limit is {limit} (max_message_bytes)", message.len());
            return Err(Fault { at: 0, cause }.locate(message));
        }
        self.release_excess(message.len());
        let text = if self.is_json(message) {
            self.json.scan(message, &mut self.names, &mut self.nodes).map_err(|fault| fault.locate(message))?
        } else {
            self.xml.scan(message, is_decoded, &mut self.names, &mut self.nodes)?.as_bytes()
        };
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
        if self.names.bytes() > NAME_BUDGET || (longest > KEPT_TEXT_LEN && longest / 16 > message_len) {
            *self = Self::new(self.level, self.options);
        }
        self.longest_text = self.longest_text.max(message_len);
    }
}
