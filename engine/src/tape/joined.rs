//! All the text of a message in one string, of which each element's value and each text node is a part.

use bumpalo::collections::Vec as BumpVec;

use super::decode::{push_lines, push_text, split_at};
use super::search::{CHUNK, first_stop, len_before};
use super::{Document, Leaf, LeafKind, Span, Tape};

const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) struct Joined<'a> {
    pub(super) text: &'a str,
    /// The value of each element.
    pub(super) parts: &'a [Span],
    /// The comments and processing instructions, each with its place in the text.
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
        let (elements, message) = (tape.elements(), tape.written(Span::plain(0..tape.message_len())));
        let parts = arena.alloc_slice_fill_default::<Span>(elements.len());
        let mut asides = BumpVec::new_in(arena);
        let (text, ()) = document.decode(|out| {
            let (mut at, mut parent, mut next_element) = (0, 0, 1);
            loop {
                at = match parent {
                    0 => at + len_before(&message.as_bytes()[at..], *b"<"),
                    _ => copy_text(out, message, at),
                };
                match message.as_bytes()[at..] {
                    [_, b'/', ..] => {
                        let closed = &elements[parent as usize];
                        parts[parent as usize].end = out.len() as u32;
                        (at, _) = finish_tag(message, at + "</".len() + tape.names().qualified_len(closed.name));
                        parent = closed.parent;
                    }
                    [_, b'!' | b'?', ..] => {
                        let (kind, target, value, rest) = read_aside(&message[at..]);
                        at = message.len() - rest.len();
                        if target != "xml" {
                            asides.push((out.len(), Leaf { kind, parent, next_element, target, value }));
                        }
                    }
                    [_, ..] => {
                        parts[next_element as usize] = Span::plain(out.len()..out.len());
                        let is_empty;
                        (at, is_empty) = finish_tag(message, known_part_end(tape, next_element, at));
                        parent = if is_empty { parent } else { next_element };
                        next_element += 1;
                    }
                    [] => break,
                }
            }
        });
        parts[0] = Span::plain(0..text.len());
        for (_, Leaf { value, .. }) in asides.iter_mut().filter(|(_, leaf)| leaf.value.contains('\r')) {
            *value = document.decode(|out| push_lines(out, value)).0;
        }
        Self { text, parts, asides: asides.into_bump_slice() }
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
            while start < end {
                let aside = self.asides.get(self.asides.partition_point(|&(place, _)| place <= start));
                let stop = aside.map_or(end, |&(place, _)| place.min(end));
                if let found @ Some(_) = visit(&self.text[start..stop]) {
                    return found;
                }
                start = stop;
            }
            if child == after {
                return None;
            }
            (start, child) = (self.parts[child].range().end, tape.elements()[child].end as usize);
        }
    }
}

/// Appends the text at `at`, and returns the offset of the tag, comment or processing instruction that ends it.
#[inline(always)]
fn copy_text(out: &mut String, message: &str, mut at: usize) -> usize {
    while let Some(ahead) = message.as_bytes()[at..].first_chunk::<{ CHUNK + 2 }>() {
        let [chunk @ .., _, _] = ahead;
        let len = first_stop(chunk, *b"<&\r");
        // SAFETY: the copy ends at an ASCII byte, but for a whole chunk, whose last character is finished below.
        let bytes = unsafe { out.as_mut_vec() };
        bytes.extend_from_slice(chunk);
        bytes.truncate(bytes.len() - CHUNK + len);
        at += len;
        match ahead[len..] {
            _ if len == CHUNK => {}
            [b'<', second, ..] if second != b'!' => return at,
            [b'\r', b'\n', ..] => at += 1,
            _ => break,
        }
    }
    copy_other_text(out, message, at)
}

#[inline(never)]
fn copy_other_text(out: &mut String, message: &str, at: usize) -> usize {
    let boundary = message.ceil_char_boundary(at);
    // SAFETY: these bytes finish the character that `out` ends in.
    unsafe { out.as_mut_vec() }.extend(message.as_bytes()[at..boundary].iter().copied());
    message.len() - push_text(out, &message[boundary..]).len()
}

/// The end of the last attribute, or else of the name, in the start tag at `at`.
#[inline(always)]
fn known_part_end(tape: Tape, element: u32, at: usize) -> usize {
    match tape.attributes_of(element).next_back() {
        Some(last) => tape.attributes()[last as usize].value.range().end + "\"".len(),
        None => at + "<".len() + tape.names().qualified_len(tape.elements()[element as usize].name),
    }
}

/// Goes on from `at`, outside quotes, to the end of a tag. Also tells whether that is `/>`.
#[inline(always)]
fn finish_tag(message: &str, mut at: usize) -> (usize, bool) {
    let bytes = message.as_bytes();
    while bytes[at] != b'>' {
        at += len_before(&bytes[at..], *b">\"'");
        if bytes[at] != b'>' {
            at += len_before(&bytes[at + 1..], [bytes[at]]) + 2;
        }
    }
    (at + 1, bytes[at - 1] == b'/')
}

/// The kind, target and written value of the comment or processing instruction that `markup` starts with, and the rest.
#[inline(never)]
fn read_aside(markup: &str) -> (LeafKind, &str, &str, &str) {
    if let Some(comment) = markup.strip_prefix("<!--") {
        let (body, rest) = split_at(comment, "-->");
        return (LeafKind::Comment, "", body, rest);
    }
    let (body, rest) = split_at(&markup["<?".len()..], "?>");
    let (target, value) = body.split_once(SPACE).unwrap_or((body, ""));
    (LeafKind::Instruction, target, value.trim_start_matches(SPACE), rest)
}
