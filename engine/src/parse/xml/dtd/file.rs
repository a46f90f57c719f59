//! Reads a DTD file. Unlike an internal subset, it may have conditional sections, and entities inside declarations.

use super::declarations::{DtdReader, parameter_name};
use super::entities::{Entities, Flow, Nesting, expand};
use super::grammar::Grammar;
use crate::parse::error::{Excerpt, Scanned, fault, utf8};
use crate::parse::xml::cursor::Cursor;
use crate::parse::xml::encoding::{Declaration, decode};
use crate::parse::{MessageError, ScanOptions};
use crate::support::characters::is_name_start;

impl Grammar {
    pub(crate) fn read(file: &[u8]) -> Result<Self, MessageError> {
        let mut decoded = Vec::new();
        let bytes = decode(file, &mut decoded)?;
        let text = utf8(bytes, "; name the encoding in <?xml encoding=\"…\"?>");
        text.and_then(read).map_err(|mut fault| {
            fault.cause = fault.cause.replace("the message", "the DTD");
            fault.locate(bytes)
        })
    }
}

fn read(text: &str) -> Scanned<Grammar> {
    let mut file =
        File { reader: DtdReader::new(text.len(), ScanOptions::default(), Some(Grammar::default())), sections: 0 };
    expand(&mut Cursor { text, at: Declaration::read_loosely(text)?.end }, |cursor, nesting| {
        file.piece(cursor, nesting)
    })?;
    match file.reader.grammar.filter(|grammar| !grammar.elements.is_empty()) {
        _ if file.sections > 0 => fault(text.len(), "a conditional section is never closed"),
        Some(grammar) => Ok(grammar),
        None => fault(0, "the DTD declares no element, so no message is valid"),
    }
}

struct File {
    reader: DtdReader,
    /// The included sections that are open.
    sections: usize,
}

impl File {
    fn piece(&mut self, cursor: &mut Cursor, nesting: Nesting) -> Scanned<Flow> {
        cursor.skip_miscellany()?;
        let at = cursor.at;
        match cursor.peek() {
            None => return Ok(Flow::Finish),
            Some(b'%') => return enter(&self.reader.dtd.entities, cursor),
            _ if self.sections > 0 && cursor.eat("]]>") => self.sections -= 1,
            _ if cursor.eat("<!DOCTYPE") => {
                return fault(at, "a DTD file holds declarations alone; leave out <!DOCTYPE name [ and ]> around them");
            }
            _ if cursor.eat("<![") => match self.flatten(cursor, '[')?.trim_end_matches('[').trim_ascii() {
                "INCLUDE" => self.sections += 1,
                "IGNORE" => skip_section(cursor, at)?,
                _ => return fault(at, "a conditional section starts with <![INCLUDE[ or <![IGNORE["),
            },
            _ => {
                let flat = self.flatten(cursor, '>')?;
                // Where entities have moved the text, a fault is placed at the start of its declaration.
                let is_verbatim = flat == cursor.text[at..cursor.at];
                let mut inside = Cursor { text: &flat, at: 0 };
                let read = self.reader.declaration(&mut inside, nesting.depth > 0);
                read.or_else(|inner| fault(at + if is_verbatim { inner.at } else { 0 }, inner.cause))?;
                if inside.peek().is_some() {
                    return fault(at, "an entity ends a declaration that it did not start");
                }
            }
        }
        Ok(Flow::Next)
    }

    /// Reads through `end`, with each parameter entity outside quotes replaced by its text between spaces.
    fn flatten(&self, cursor: &mut Cursor, end: char) -> Scanned<String> {
        let (mut flat, mut quote) = (String::new(), None);
        expand(cursor, |cursor, nesting| {
            let Some(character) = cursor.text[cursor.at..].chars().next() else {
                flat.extend((nesting.depth > 0).then_some(' '));
                return Ok(Flow::Finish);
            };
            if character == '%' && quote.is_none() && cursor.text[cursor.at + 1..].starts_with(is_name_start) {
                flat.push(' ');
                return enter(&self.reader.dtd.entities, cursor);
            }
            flat.push(character);
            cursor.at += character.len_utf8();
            match quote {
                None if character == end && nesting.depth == 0 => return Ok(Flow::Finish),
                None => quote = Some(character).filter(|_| matches!(character, '"' | '\'')),
                Some(open) => quote = Some(open).filter(|&open| open != character),
            }
            Ok(Flow::Next)
        })?;
        Ok(flat)
    }
}

/// Reads a reference to a parameter entity. One that is not here could declare anything, so it is refused.
pub(super) fn enter(entities: &Entities, cursor: &mut Cursor) -> Scanned<Flow> {
    let (at, reference) = (cursor.at, parameter_name(cursor)?);
    let why = match entities.enter(at, reference)? {
        Some(flow) => return Ok(flow),
        None if entities.is_declared(reference) => "is in another file, which is not read; put that file's text here",
        None => "is not defined",
    };
    fault(at, format!("the entity {} {why}", Excerpt(reference)))
}

fn skip_section(cursor: &mut Cursor, start: usize) -> Scanned<()> {
    let mut open = 1usize;
    while open > 0 {
        match cursor.peek() {
            None => return fault(start, "this conditional section is never closed"),
            _ if cursor.eat("<![") => open += 1,
            _ if cursor.eat("]]>") => open -= 1,
            _ => cursor.at += 1,
        }
    }
    Ok(())
}
