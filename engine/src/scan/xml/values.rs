//! Checks one value, for the parser and for the holes of known shapes.

use memchr::{memchr, memchr2, memmem};

use super::characters::Checked;
use super::cursor::{Cursor, Reference, less_than_in_value, undefined_entity};
use crate::scan::error::Scanned;
use crate::tape::{Span, predefined_entity};

/// Reads a reference that needs no DTD.
pub(super) fn builtin_reference(cursor: &mut Cursor) -> Scanned<()> {
    match (cursor.at, cursor.reference()?) {
        (at, Reference::Entity(name)) if predefined_entity(name).is_none() => undefined_entity(at, name),
        _ => Ok(()),
    }
}

/// Starts at the opening quote.
#[inline]
pub(super) fn attribute_value(cursor: &mut Cursor) -> Scanned<Span> {
    let start = cursor.at + 1;
    let value = cursor.quoted()?;
    let range = start..start + value.len();
    let is_encoded = value.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'&') | (byte == b'<'));
    if is_encoded {
        let mut inside = Cursor { text: &cursor.text[..range.end], at: start };
        while let Some(skipped) = memchr2(b'<', b'&', inside.rest()) {
            inside.at += skipped;
            if inside.peek() == Some(b'<') {
                return less_than_in_value(inside.at);
            }
            builtin_reference(&mut inside)?;
        }
    }
    Ok(Span::new(range, is_encoded))
}

/// The value after the quote before `start`, if it is well-formed.
pub(in crate::scan) fn attribute_value_at(checked: Checked, start: usize) -> Option<Span> {
    attribute_value(&mut Cursor { text: checked.text, at: start - 1 }).ok()
}

/// The text and references from `start` to the next markup, if they are well-formed.
pub(in crate::scan) fn content_at(checked: Checked, start: usize) -> Option<Span> {
    let (mut cursor, mut has_references) = (Cursor { text: checked.text, at: start }, false);
    while cursor.skip_text().ok().and(cursor.peek())? == b'&' {
        builtin_reference(&mut cursor).ok()?;
        has_references = true;
    }
    Some(Span::new(start..cursor.at, has_references || checked.has_return_in(start..cursor.at)))
}

/// The rest of a CDATA section, if it reads as it is written.
pub(in crate::scan) fn cdata_at(checked: Checked, start: usize) -> Option<Span> {
    let rest = &checked.text.as_bytes()[start..];
    let bracket = memchr(b']', rest)?;
    let skipped = if rest[bracket..].starts_with(b"]]>") { 0 } else { memmem::find(&rest[bracket..], b"]]>")? };
    let range = start..start + bracket + skipped;
    (!checked.has_return_in(range.clone())).then_some(Span::plain(range))
}
