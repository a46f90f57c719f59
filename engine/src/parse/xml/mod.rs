//! XML 1.0 with namespaces. Other encodings and DTDs are rewritten into plain UTF-8, which one parser reads.

mod characters;
mod cursor;
mod dtd;
mod encoding;
mod index;
mod namespaces;
mod parser;
mod replay;
mod tally;
mod tokens;
mod values;

use fearless_simd::Level;

pub(super) use characters::{Checked, check};
pub(crate) use dtd::grammar;
pub(crate) use encoding::Transcoder;
pub(super) use values::{attribute_value_at, cdata_at, content_at};

use super::error::{Scanned, fault};
use super::{MessageError, Original, ScanOptions};
use crate::document::{Names, Nodes, Span};
use cursor::Cursor;
use dtd::Rewritten;
use encoding::Declaration;
use parser::Parser;

pub(super) struct XmlScanner {
    level: Level,
    options: ScanOptions,
    memory: parser::Memory,
    /// A message that declares another encoding, in UTF-8.
    decoded: Vec<u8>,
    /// Encodings tend to stay the same, so after a transcoded message the next is not first tried as UTF-8.
    was_transcoded: bool,
    rewritten: Rewritten,
}

impl XmlScanner {
    pub(super) fn new(level: Level, options: ScanOptions) -> Self {
        Self {
            level,
            options,
            memory: parser::Memory::default(),
            decoded: Vec::new(),
            was_transcoded: false,
            rewritten: Rewritten::default(),
        }
    }

    /// The length that a DTD has expanded the last message to, or 0. Its text is dropped.
    pub(super) fn take_rewritten_len(&mut self) -> usize {
        let len = self.rewritten.text.len();
        self.rewritten.text.clear();
        len
    }

    /// Returns the text that the values point into, the message in UTF-8, and whether it is plain: UTF-8 without a DTD.
    pub(super) fn scan<'a>(
        &'a mut self,
        message: &'a [u8],
        is_decoded: bool,
        names: &mut Names,
        nodes: &mut Nodes,
    ) -> Result<(&'a [u8], Original<'a>, bool), MessageError> {
        let as_utf8 = (is_decoded || !self.was_transcoded).then(|| read_head(self.level, message));
        let (checked, declaration) = match as_utf8 {
            Some(Ok(head)) if is_decoded || head.1.is_utf8() => head,
            _ => {
                let bytes = if is_decoded { message } else { encoding::decode(message, &mut self.decoded)? };
                read_head(self.level, bytes).map_err(|fault| fault.locate(bytes))?
            }
        };
        self.was_transcoded = !std::ptr::eq(checked.text.as_bytes(), message);
        let is_plain = declaration.is_utf8() && !self.was_transcoded;
        let mut parser =
            Parser { level: self.level, max_depth: self.options.max_depth, memory: &mut self.memory, names, nodes };
        let mut cursor = Cursor { text: checked.text, at: declaration.end };
        let sent = checked.text.as_bytes();
        let parsed = cursor.skip_miscellany().and_then(|()| {
            if !cursor.rest().starts_with(b"<!DOCTYPE") {
                return parser.parse(checked, cursor.at).map(|()| (sent, Original::unchanged(sent), is_plain));
            }
            let id_attributes = self.rewritten.rewrite(cursor, declaration, self.options)?;
            let (rewritten, original) = (&self.rewritten, Original { text: sent, marks: &self.rewritten.origins });
            read_head(self.level, rewritten.text.as_bytes())
                .and_then(|(checked, _)| parser.parse(checked, rewritten.root))
                .map_err(|fault| original.trace(fault))?;
            parser.nodes.id_attributes = id_attributes;
            Ok((rewritten.text.as_bytes(), original, false))
        });
        parsed.map_err(|fault| fault.locate(sent))
    }
}

fn read_head(level: Level, bytes: &[u8]) -> Scanned<(Checked<'_>, Declaration<'_>)> {
    if bytes.len() > Span::MAX_TEXT {
        return fault(0, encoding::TOO_LONG_DECODED);
    }
    let checked = check(level, bytes)?;
    Ok((checked, Declaration::read(checked.text)?))
}
