//! All the text of a message in one string, of which each element's value and each text node is a part.
//!
//! The value of an inner element is the text of all its descendants. Joining that for each element would copy deep text
//! many times, so all text is joined once, when the first such value is read. `<a>x<b>y</b><!--c-->z</a>` gives the
//! text `xyz`, the parts 0..3 for `a` and 1..2 for `b`, and the comment as an aside at 2.

use std::cmp::Reverse;

use bumpalo::collections::Vec as BumpVec;

use super::decode::{push_lines, push_text, split_at};
use super::search::{CHUNK, first_stop, len_before};
use super::{Document, Leaf, LeafKind, Span, Tape};
use crate::support::characters::is_space;

pub(super) struct Joined<'a> {
    pub(super) text: &'a str,
    /// The value of each element.
    pub(super) parts: &'a [Span],
    /// The comments, processing instructions and empty text nodes, each with its place in the text.
    pub(super) asides: &'a [(usize, Leaf<'a>)],
}

impl<'a> Joined<'a> {
    pub(super) fn of_json(document: &Document<'a>) -> Self {
        let (tape, mut text) = (document.tape(), BumpVec::new_in(document.arena()));
        let parts = document.arena().alloc_slice_fill_default::<Span>(tape.elements().len());
        text.reserve(tape.message_len());
        for (element, part) in (0..).zip(&mut *parts) {
            part.start = text.len() as u32;
            let value = tape.content(element).map_or("", |_| document.element_value(element));
            // Long floats such as 1e300 could outgrow a span.
            if text.len() + value.len() <= Span::MAX_TEXT {
                text.extend_from_slice_copy(value.as_bytes());
            }
        }
        for (number, element) in tape.elements().iter().enumerate() {
            parts[number].end = parts.get(element.end as usize).map_or(text.len() as u32, |next| next.start);
        }
        // SAFETY: it is made of whole strings.
        Self { text: unsafe { str::from_utf8_unchecked(text.into_bump_slice()) }, parts, asides: &[] }
    }

    /// Reads the message again. The tape tells which tag comes next and about where it ends.
    pub(super) fn of_xml(document: &Document<'a>) -> Self {
        let (tape, arena) = (document.tape(), document.arena());
        let (elements, message) = (tape.elements(), tape.xml());
        let parts = arena.alloc_slice_fill_default::<Span>(elements.len());
        // No text is longer than it is written.
        let out = arena.alloc_slice_fill_copy(message.len() + CHUNK, 0);
        let mut rare = RareText { document, message, asides: BumpVec::new_in(arena) };
        let (mut place, mut parent, mut next_element) = (Progress::default(), 0, 1);
        loop {
            place = match copy_text(message.as_bytes(), out, place, parent != 0) {
                Ok(place) => place,
                Err(stop) => rare.copy(out, place.len, stop, parent, next_element),
            };
            let innermost = &elements[parent as usize];
            if innermost.end != next_element {
                parts[next_element as usize] = Span::plain(place.len..place.len);
                place.at = finish_tag(message, known_part_end(tape, next_element, place.at));
                if message.as_bytes()[place.at - "/>".len()] != b'/' {
                    parent = next_element;
                }
                next_element += 1;
                continue;
            }
            parts[parent as usize].end = place.len as u32;
            if parent == 0 {
                // SAFETY: it is made of strings, and of parts of the message between ASCII bytes.
                let text = unsafe { str::from_utf8_unchecked(&out[..place.len]) };
                return Self { text, parts, asides: rare.asides.into_bump_slice() };
            }
            place.at = finish_tag(message, place.at + "</".len() + tape.names().qualified_len(innermost.name));
            parent = innermost.parent;
        }
    }

    /// The first result that `visit` gives for the text nodes between the children of `element`.
    pub(super) fn find_text<T>(
        &self,
        tape: Tape,
        element: u32,
        mut visit: impl FnMut(&'a str) -> Option<T>,
    ) -> Option<T> {
        let (whole, after) = (self.parts[element as usize].range(), tape.elements()[element as usize].end as usize);
        let (mut start, mut child) = (whole.start, element as usize + 1);
        loop {
            let end = if child == after { whole.end } else { self.parts[child].range().start };
            for &(place, leaf) in self.asides_before(child as u32, element) {
                let text = &self.text[std::mem::replace(&mut start, place)..place];
                if (!text.is_empty() || leaf.kind == LeafKind::Text)
                    && let found @ Some(_) = visit(text)
                {
                    return found;
                }
            }
            if start < end
                && let found @ Some(_) = visit(&self.text[start..end])
            {
                return found;
            }
            if child == after {
                return None;
            }
            (start, child) = (self.parts[child].range().end, tape.elements()[child].end as usize);
        }
    }

    /// The asides of `parent` that no element stands between, up to `next_element`.
    fn asides_before(&self, next_element: u32, parent: u32) -> impl Iterator<Item = &(usize, Leaf<'a>)> {
        // Between two start tags, the parents go outward.
        let (gap, gap_of) = ((next_element, Reverse(parent)), |leaf: &Leaf| (leaf.next_element, Reverse(leaf.parent)));
        let first = self.asides.partition_point(|(_, leaf)| gap_of(leaf) < gap);
        self.asides[first..].iter().take_while(move |(_, leaf)| gap_of(leaf) == gap)
    }
}

/// How far the message has been read, and the joined text written.
#[derive(Clone, Copy, Default)]
struct Progress {
    at: usize,
    len: usize,
}

/// Copies the text before the next tag. Stops short, between two characters, at what is not plain.
#[inline(always)]
fn copy_text(message: &[u8], out: &mut [u8], mut place: Progress, is_inside_root: bool) -> Result<Progress, Progress> {
    let start = place;
    while let (true, Some(ahead)) = (is_inside_root, message[place.at..].first_chunk::<{ CHUNK + 2 }>()) {
        let [chunk @ .., _, _] = ahead;
        let len = first_stop(chunk, *b"<&\r");
        out[place.len..][..CHUNK].copy_from_slice(chunk);
        place = Progress { at: place.at + len, len: place.len + len };
        if len < CHUNK {
            match (ahead[len], ahead[len + 1]) {
                (b'<', b'!' | b'?') => return Err(place),
                (b'<', _) => return Ok(place),
                (b'\r', b'\n') => place.at += 1,
                _ => return Err(place),
            }
        }
    }
    Err(start)
}

/// Reads references, CDATA sections, comments, processing instructions and the two ends of the message.
struct RareText<'d, 'a> {
    document: &'d Document<'a>,
    message: &'a str,
    asides: BumpVec<'a, (usize, Leaf<'a>)>,
}

impl RareText<'_, '_> {
    /// Goes on to the next tag, or the end. The text node in hand starts at `start` of the joined text.
    #[inline(never)]
    fn copy(&mut self, out: &mut [u8], mut start: usize, from: Progress, parent: u32, next_element: u32) -> Progress {
        let (mut rest, mut len) = (&self.message[from.at..], from.len);
        loop {
            if parent == 0 {
                rest = &rest[len_before(rest.as_bytes(), *b"<")..];
            } else {
                let (mut text, is_cdata) = (self.document.buffer(), rest.starts_with("<!["));
                rest = push_text(&mut text, rest);
                out[len..len + text.len()].copy_from_slice(text.as_bytes());
                len += text.len();
                if std::mem::replace(&mut start, len) == len && is_cdata {
                    self.asides.push((len, Leaf { kind: LeafKind::Text, parent, next_element, target: "", value: "" }));
                }
            }
            if !matches!(rest.as_bytes(), [_, b'!' | b'?', ..]) {
                return Progress { at: self.message.len() - rest.len(), len };
            }
            let (kind, target, mut value);
            (kind, target, value, rest) = read_aside(rest);
            if target != "xml" {
                if value.contains('\r') {
                    value = self.document.decode(|out| push_lines(out, value)).0;
                }
                self.asides.push((len, Leaf { kind, parent, next_element, target, value }));
            }
        }
    }
}

/// The end of the last attribute, or else of the name, in the start tag at `at`.
#[inline(always)]
pub(super) fn known_part_end(tape: Tape, element: u32, at: usize) -> usize {
    match tape.attributes_of(element).next_back() {
        Some(last) => tape.attributes()[last as usize].value.range().end + "\"".len(),
        None => at + "<".len() + tape.names().qualified_len(tape.elements()[element as usize].name),
    }
}

/// Goes on from `at`, outside quotes, to the end of a tag.
#[inline(always)]
pub(super) fn finish_tag(message: &str, mut at: usize) -> usize {
    let bytes = message.as_bytes();
    while bytes[at] != b'>' {
        at += len_before(&bytes[at..], *b">\"'");
        if bytes[at] != b'>' {
            at += len_before(&bytes[at + 1..], [bytes[at]]) + 2;
        }
    }
    at + 1
}

/// The kind, target and written value of the comment or processing instruction that `markup` starts with, and the rest.
fn read_aside(markup: &str) -> (LeafKind, &str, &str, &str) {
    if let Some(comment) = markup.strip_prefix("<!--") {
        let (body, rest) = split_at(comment, "-->");
        return (LeafKind::Comment, "", body, rest);
    }
    let (body, rest) = split_at(&markup["<?".len()..], "?>");
    let (target, value) = body.split_once(is_space).unwrap_or((body, ""));
    (LeafKind::Instruction, target, value.trim_start_matches(is_space), rest)
}
