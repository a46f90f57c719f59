//! Finds the text nodes, comments and processing instructions, which a scan only checks.

use bumpalo::collections::Vec;

use super::Document;
use super::joined::Joined;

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

pub(super) fn of_json<'a>(document: &Document<'a>, leaves: &mut Vec<'a, Leaf<'a>>) {
    let tape = document.tape();
    for parent in (0..tape.elements().len() as u32).filter(|&element| tape.content(element).is_some()) {
        let value = document.element_value(parent);
        if !value.is_empty() {
            leaves.push(Leaf { kind: LeafKind::Text, parent, next_element: parent + 1, target: "", value });
        }
    }
}

/// Cuts the joined text at each tag and aside.
pub(super) fn of_xml<'a>(document: &Document<'a>, leaves: &mut Vec<'a, Leaf<'a>>) {
    let (elements, &Joined { text, parts, mut asides }) = (document.tape().elements(), document.joined());
    let (mut start, mut parent, mut next_element) = (0, 0, 1);
    loop {
        let closes = elements[parent as usize].end == next_element;
        let aside = asides.first().filter(|(_, leaf)| (leaf.parent, leaf.next_element) == (parent, next_element));
        let end = match aside {
            Some(&(place, _)) => place,
            None if closes => parts[parent as usize].range().end,
            None => parts[next_element as usize].range().start,
        };
        if start < end {
            leaves.push(Leaf { kind: LeafKind::Text, parent, next_element, target: "", value: &text[start..end] });
        }
        start = end;
        match aside {
            Some(&(_, leaf)) => {
                leaves.push(leaf);
                asides = &asides[1..];
            }
            None if !closes => (parent, next_element) = (next_element, next_element + 1),
            None if parent == 0 => return,
            None => parent = elements[parent as usize].parent,
        }
    }
}
