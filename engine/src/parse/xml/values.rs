//! Checks one value, for the parser and for the holes of known templates.

use memchr::memchr2;

use super::characters::Checked;
use super::cursor::{Cursor, Reference, less_than_in_value, undefined_entity};
use crate::document::{Span, find_end, len_before, predefined_entity};
use crate::parse::error::Scanned;

/// Reads a reference that needs no DTD.
#[inline(always)]
pub(super) fn builtin_reference(cursor: &mut Cursor) -> Scanned<()> {
    let is_common = cursor.eat("&lt;") || cursor.eat("&gt;") || cursor.eat("&amp;") || cursor.eat("&quot;");
    if is_common { Ok(()) } else { rarer_reference(cursor) }
}

fn rarer_reference(cursor: &mut Cursor) -> Scanned<()> {
    match (cursor.at, cursor.reference()?) {
        (at, Reference::Entity(name)) if predefined_entity(name).is_none() => undefined_entity(at, name),
        _ => Ok(()),
    }
}

/// Starts at the opening quote.
#[inline]
pub(super) fn attribute_value(cursor: &mut Cursor) -> Scanned<Span> {
    let start = cursor.at + 1;
    if let [quote @ (b'"' | b'\''), rest @ ..] = cursor.rest() {
        let len = len_before(rest, [*quote, b'<', b'&', b'\t', b'\n', b'\r']);
        if rest.get(len) == Some(quote) {
            cursor.at = start + len + 1;
            return Ok(Span::plain(start..start + len));
        }
    }
    let value = cursor.quoted()?;
    let range = start..start + value.len();
    let mut inside = Cursor { text: &cursor.text[..range.end], at: start };
    while let Some(skipped) = memchr2(b'<', b'&', inside.rest()) {
        inside.at += skipped;
        if inside.peek() == Some(b'<') {
            return less_than_in_value(inside.at);
        }
        builtin_reference(&mut inside)?;
    }
    Ok(Span::new(range, true))
}

/// The value after the quote before `start`, if it is well-formed.
pub(in crate::parse) fn attribute_value_at(checked: Checked, start: usize) -> Option<Span> {
    attribute_value(&mut Cursor { text: checked.text, at: start - 1 }).ok()
}

/// The text and references from `start` to the next markup, if they are well-formed.
pub(in crate::parse) fn content_at(checked: Checked, start: usize) -> Option<Span> {
    let (mut cursor, mut has_references) = (Cursor { text: checked.text, at: start }, false);
    while cursor.skip_text().ok().and(cursor.peek())? == b'&' {
        builtin_reference(&mut cursor).ok()?;
        has_references = true;
    }
    Some(Span::new(start..cursor.at, has_references || checked.has_return_in(start..cursor.at)))
}

/// The rest of a CDATA section, if it reads as it is written.
pub(in crate::parse) fn cdata_at(checked: Checked, start: usize) -> Option<Span> {
    let range = start..start + find_end(&checked.text.as_bytes()[start..], "]]>")?;
    (!checked.has_return_in(range.clone())).then_some(Span::plain(range))
}
