//! Finds the first byte of each node in the text of a tape. Only the locations of results need that.
//!
//! In `<a k="1">x<!--c--></a>` the element starts at 0, the attribute at 3, the text at 9 and the comment at 10.

use super::joined::finish_tag;
use super::{Document, extents, len_before};

/// A node of one document, by its place in that document's lists.
#[derive(Clone, Copy)]
pub(crate) enum NodeIndex {
    /// Or the document node, which is 0.
    Element(u32),
    Attribute {
        element: u32,
        attribute: usize,
    },
    /// One of the element's [namespaces](Document::namespaces).
    Namespace {
        element: u32,
        index: usize,
    },
    /// One of the [leaves](Document::leaves).
    Leaf(usize),
}

pub(crate) struct Starts<'r, 'd> {
    document: &'r Document<'d>,
    /// Those of an XML message's leaves, once one has been asked for.
    leaves: Vec<u32>,
}

impl<'r, 'd> Starts<'r, 'd> {
    pub(crate) fn new(document: &'r Document<'d>) -> Self {
        Self { document, leaves: Vec::new() }
    }

    /// It is not for the document node. A namespace starts where its element does, and so does the text of a JSON
    /// value.
    pub(crate) fn of(&mut self, node: NodeIndex) -> usize {
        let (document, tape) = (self.document, self.document.tape());
        match node {
            NodeIndex::Element(element) | NodeIndex::Namespace { element, .. } => document.extent(element).start,
            NodeIndex::Attribute { attribute, .. } => {
                let attribute = tape.attributes()[attribute];
                let to_sign = tape.text[..attribute.value.range().start - "\"".len()].trim_ascii_end();
                to_sign[..to_sign.len() - "=".len()].trim_ascii_end().len() - tape.names().qualified_len(attribute.name)
            }
            NodeIndex::Leaf(leaf) if tape.is_json() => document.extent(document.leaves()[leaf].parent).start,
            NodeIndex::Leaf(leaf) => {
                if self.leaves.is_empty() {
                    self.leaves = of_leaves(tape.xml());
                    debug_assert_eq!(self.leaves.len(), document.leaves().len());
                }
                self.leaves[leaf] as usize
            }
        }
    }
}

/// Each comment and processing instruction is a leaf, and so is each run of text and CDATA sections within the root.
fn of_leaves(xml: &str) -> Vec<u32> {
    let (bytes, mut starts, mut at, mut depth, mut is_in_text) = (xml.as_bytes(), Vec::new(), 0, 0, false);
    while at < bytes.len() {
        let (start, rest) = (at, &bytes[at..]);
        let is_text = rest[0] != b'<' || rest.starts_with(b"<![");
        let is_leaf = if is_text {
            at = extents::skip_other_markup(bytes, at).unwrap_or_else(|| at + len_before(rest, *b"<"));
            depth > 0 && !is_in_text
        } else if let Some(end) = extents::skip_other_markup(bytes, at) {
            at = end;
            !(rest.starts_with(b"<?xml") && rest["<?xml".len()].is_ascii_whitespace())
        } else {
            at = finish_tag(xml, at);
            depth += if rest[1] == b'/' { -1 } else { i32::from(bytes[at - "/>".len()] != b'/') };
            false
        };
        starts.extend(is_leaf.then_some(start as u32));
        is_in_text = is_text;
    }
    starts
}
