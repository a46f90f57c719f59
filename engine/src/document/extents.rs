//! Finds where each element is written, from its first byte to its last.
//!
//! Only results need that, so a scan does not note it. In `<a><b>x</b></a>` the extent of `b` is 3..11, which is found
//! by looking around its value. For an element without such a value, the message is read again, once for all elements.

use std::ops::Range;

use super::joined::{finish_tag, known_part_end};
use super::{Span, Tape, find_end, len_before};
use crate::support::characters::UTF8_MARK;

/// The markup of the root or of a simple element, found without reading the rest of `xml`.
pub(super) fn nearby_in_xml(tape: Tape, xml: &str, element: u32) -> Option<Range<usize>> {
    let bytes = xml.as_bytes();
    if element == 1 {
        let all = bytes.trim_ascii_end();
        return (!all.ends_with(b"-->") && !all.ends_with(b"?>")).then(|| next_tag(bytes, 0)..all.len());
    }
    let Range { start, end } = tape.content(element)?.range();
    // The value of a lone CDATA section stands within its brackets, and an empty one anywhere.
    if start == end || bytes[start - 1] != b'>' {
        return None;
    }
    Some(memchr::memrchr(b'<', &bytes[..start])?..finish_tag(xml, end))
}

pub(super) fn of_xml(tape: Tape, xml: &str, extents: &mut [Span]) {
    let (bytes, mut at, mut parent, mut next) = (xml.as_bytes(), 0, 0, 1);
    while parent != 0 || next == 1 {
        let start = next_tag(bytes, at);
        if bytes[start + 1] == b'/' {
            let closed = &tape.elements()[parent];
            at = finish_tag(xml, start + "</".len() + tape.names().qualified_len(closed.name));
            extents[parent].end = at as u32;
            parent = closed.parent as usize;
        } else {
            at = finish_tag(xml, known_part_end(tape, next as u32, start));
            extents[next] = Span::plain(start..at);
            if bytes[at - "/>".len()] != b'/' {
                parent = next;
            }
            next += 1;
        }
    }
}

/// Where the next start tag or end tag begins.
#[inline(always)]
fn next_tag(xml: &[u8], mut at: usize) -> usize {
    loop {
        at += len_before(&xml[at..], *b"<");
        let Some(end) = skip_other_markup(xml, at) else { return at };
        at = end;
    }
}

/// The end of the comment, CDATA section or processing instruction that starts at `at`, if one does.
#[inline(always)]
pub(super) fn skip_other_markup(xml: &[u8], at: usize) -> Option<usize> {
    let (opening, closing) = match xml[at..] {
        [b'<', b'!', b'-', ..] => ("<!--", "-->"),
        [b'<', b'!', ..] => ("<![CDATA[", "]]>"),
        [b'<', b'?', ..] => ("<?", "?>"),
        _ => return None,
    };
    let inside = at + opening.len();
    Some(inside + find_end(&xml[inside..], closing).expect("the scanner found its end") + closing.len())
}

/// The whole message or a value that is not empty, found without reading the rest of `json`.
pub(super) fn nearby_in_json(tape: Tape, json: &[u8], element: u32) -> Option<Range<usize>> {
    if element == 0 {
        let value = json.strip_prefix(UTF8_MARK).unwrap_or(json).trim_ascii_start();
        return Some(json.len() - value.len()..json.trim_ascii_end().len());
    }
    let value = Some(tape.content(element)?.range()).filter(|value| !value.is_empty())?;
    Some(if json[value.start - 1] == b'"' { value.start - 1..value.end + 1 } else { value })
}

/// Follows the rules by which `parse/json/layout.rs` lays out the elements.
pub(super) fn of_json(json: &[u8], extents: &mut [Span]) {
    // For each open container, whether it is an object, and its element unless it is an array under a key.
    let mut open = smallvec::SmallVec::<[(bool, Option<usize>); 32]>::new();
    let (mut at, mut next, mut has_key) = (if json.starts_with(UTF8_MARK) { UTF8_MARK.len() } else { 0 }, 0, false);
    while let Some(&byte) = json.get(at) {
        let start = at;
        at += 1;
        match byte {
            b' ' | b'\n' | b'\r' | b'\t' | b',' | b':' => continue,
            b'}' | b']' => {
                if let Some((_, Some(element))) = open.pop() {
                    extents[element].end = at as u32;
                }
                continue;
            }
            b'"' => at = after_string(json, at),
            b'[' if std::mem::take(&mut has_key) => {
                open.push((false, None));
                continue;
            }
            b'{' | b'[' => open.push((byte == b'{', Some(next))),
            _ => at += json[at..].iter().take_while(|&&byte| byte > b' ' && !b",]}".contains(&byte)).count(),
        }
        has_key = byte == b'"' && !has_key && open.last().is_some_and(|&(is_object, _)| is_object);
        if !has_key {
            extents[next] = Span::plain(start..at);
            next += 1;
        }
    }
}

/// Goes on from within a string to just after its closing quote.
#[inline(always)]
fn after_string(json: &[u8], mut at: usize) -> usize {
    loop {
        at += len_before(&json[at..], *b"\"\\");
        if json[at] == b'"' {
            return at + 1;
        }
        at += 2;
    }
}
