//! Finds the text nodes, comments and processing instructions, which a scan only checks.

use bumpalo::collections::Vec;
use memchr::{memchr, memchr3};

use super::decode::{is_encoded_text, push_lines, push_text, split_at};
use super::{Document, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LeafKind {
    Text,
    Comment,
    Instruction,
}

/// A node that is neither an element nor an attribute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Leaf<'a> {
    pub(crate) kind: LeafKind,
    pub(crate) parent: u32,
    /// The number of elements that start before it, the document node included.
    pub(crate) next_element: u32,
    /// The target of a processing instruction, and empty for the others.
    pub(crate) target: &'a str,
    pub(crate) value: &'a str,
}

const SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

pub(super) fn of_json<'a>(document: &Document<'a>, leaves: &mut Vec<'a, Leaf<'a>>) {
    let tape = document.tape();
    for parent in (0..tape.elements().len() as u32).filter(|&element| tape.content(element).is_some()) {
        let value = document.element_value(parent);
        if !value.is_empty() {
            leaves.push(Leaf { kind: LeafKind::Text, parent, next_element: parent + 1, target: "", value });
        }
    }
}

/// Reads the message again, now that it is known to be well-formed.
pub(super) fn of_xml<'a>(document: &Document<'a>, leaves: &mut Vec<'a, Leaf<'a>>) {
    let tape = document.tape();
    let lines = |text| document.decode(|out| push_lines(out, text)).0;
    let mut rest = tape.written(Span::plain(0..tape.message_len()));
    let (mut parent, mut next_element) = (0, 1);
    while let Some(at) = memchr(b'<', rest.as_bytes()) {
        let mut push = |kind, target, value| leaves.push(Leaf { kind, parent, next_element, target, value });
        let (mut text, mut markup) = rest.split_at(at);
        if parent != 0 {
            if markup.starts_with("<![") || is_encoded_text(text) {
                (text, markup) = document.decode(|out| push_text(out, rest));
            }
            if !text.is_empty() {
                push(LeafKind::Text, "", text);
            }
        }
        let body;
        match markup.as_bytes()[1] {
            b'!' => {
                (body, rest) = split_at(&markup["<!--".len()..], "-->");
                push(LeafKind::Comment, "", lines(body));
            }
            b'?' => {
                (body, rest) = split_at(&markup["<?".len()..], "?>");
                let (target, value) = body.split_once(SPACE).unwrap_or((body, ""));
                if target != "xml" {
                    push(LeafKind::Instruction, target, lines(value.trim_start_matches(SPACE)));
                }
            }
            second => {
                (body, rest) = markup.split_at(tag_len(markup.as_bytes()));
                if second == b'/' {
                    parent = tape.elements()[parent as usize].parent;
                } else {
                    if !body.ends_with("/>") {
                        parent = next_element;
                    }
                    next_element += 1;
                }
            }
        }
    }
}

fn tag_len(markup: &[u8]) -> usize {
    let mut len = 0;
    while let Some(at) = memchr3(b'>', b'"', b'\'', &markup[len..]) {
        let found = markup[len + at];
        len += at + 1;
        if found == b'>' {
            break;
        }
        len += memchr(found, &markup[len..]).map_or(0, |at| at + 1);
    }
    len
}
