//! The plain way to find the leaves of XML, from its text alone, which the quick way is tested against.

use memchr::{memchr, memchr3};

use crate::document::decode::{push_lines, push_text, split_at};
use crate::document::{Document, Leaf, LeafKind};
use crate::support::characters::is_space;

/// JSON has no markup to read, and gives `None`.
pub(super) fn plain_leaves<'a>(document: &Document<'a>) -> Option<Vec<Leaf<'a>>> {
    let tape = document.tape();
    if tape.is_json() {
        return None;
    }
    let mut leaves = Vec::new();
    let lines = |text| document.decode(|out| push_lines(out, text)).0;
    let mut rest = tape.xml();
    let (mut parent, mut next_element) = (0, 1);
    while let Some(at) = memchr(b'<', rest.as_bytes()) {
        let mut push = |kind, target, value| leaves.push(Leaf { kind, parent, next_element, target, value });
        let mut markup = &rest[at..];
        if parent != 0 {
            let text;
            (text, markup) = document.decode(|out| push_text(out, rest));
            if markup.len() < rest.len() {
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
                let (target, value) = body.split_once(is_space).unwrap_or((body, ""));
                if target != "xml" {
                    push(LeafKind::Instruction, target, lines(value.trim_start_matches(is_space)));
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
    Some(leaves)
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
