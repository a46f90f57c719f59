//! Writes the path that selects one node and no other, such as `/Invoice/cac:Line[2]/@id`.
//!
//! Results come in document order, so one path mostly starts as the last one did. That start is kept, and only the
//! steps below the common ancestor are written.

use super::ranks::Ranks;
use super::spelling::Spelling;
use crate::Namespaces;
use crate::document::{Document, Leaf, LeafKind, NameId, NodeIndex};
use crate::expression::push_literal;

pub(super) struct PathWriter<'r, 'd> {
    document: &'r Document<'d>,
    ignore_namespaces: bool,
    ranks: Ranks<'r, 'd>,
    /// The last path, and the prefixes that it was written with.
    text: String,
    prefixes: Option<&'r Namespaces>,
    /// The elements of the last path from the top down, each with the end of its step in `text`.
    steps: Vec<(u32, usize)>,
    /// The elements whose steps are still to be written, from the bottom up.
    missing: Vec<u32>,
}

impl<'r, 'd> PathWriter<'r, 'd> {
    pub(super) fn new(document: &'r Document<'d>, ignore_namespaces: bool) -> Self {
        let (ranks, (text, prefixes, steps, missing)) = (Ranks::new(document, ignore_namespaces), Default::default());
        Self { document, ignore_namespaces, ranks, text, prefixes, steps, missing }
    }

    /// None if it is longer than `room`. Each step may repeat a long URI, so a path can be far longer than its message.
    pub(super) fn write(&mut self, node: NodeIndex, prefixes: &'r Namespaces, room: usize) -> Option<&str> {
        if self.prefixes.replace(prefixes).is_none_or(|last| !std::ptr::eq(last, prefixes)) {
            self.steps.clear();
        }
        let document = self.document;
        match node {
            NodeIndex::Element(0) => return Some("/").filter(|path| path.len() <= room),
            NodeIndex::Element(element) => self.go_to(element, room)?,
            NodeIndex::Attribute { element, attribute } => {
                self.go_to(element, room)?;
                self.push_name(document.tape().attributes()[attribute].name, true);
                push_rank(&mut self.text, self.ranks.of_attribute(element, attribute));
            }
            NodeIndex::Namespace { element, index } => {
                self.go_to(element, room)?;
                let (prefix, _) = document.namespaces(element)[index];
                self.text.extend(["/namespace::", if prefix.is_empty() { "*[not(name())]" } else { prefix }]);
            }
            NodeIndex::Leaf(leaf) => {
                let Leaf { kind, parent, target, .. } = document.leaves()[leaf];
                self.go_to(parent, room)?;
                match kind {
                    LeafKind::Text => self.text.push_str("/text()"),
                    LeafKind::Comment => self.text.push_str("/comment()"),
                    LeafKind::Instruction => self.text.extend(["/processing-instruction('", target, "')"]),
                }
                push_rank(&mut self.text, self.ranks.of_leaf(leaf));
            }
        }
        Some(&*self.text).filter(|path| path.len() <= room)
    }

    /// Makes `text` the path of an element, which for the document node is empty.
    fn go_to(&mut self, mut element: u32, room: usize) -> Option<()> {
        let elements = self.document.tape().elements();
        while self.steps.pop_if(|&mut (step, _)| !(step..elements[step as usize].end).contains(&element)).is_some() {}
        let (ancestor, end) = self.steps.last().copied().unwrap_or_default();
        self.text.truncate(end);
        self.missing.clear();
        while element != ancestor {
            self.missing.push(element);
            element = elements[element as usize].parent;
        }
        while let Some(element) = self.missing.pop() {
            if self.text.len() > room {
                return None;
            }
            self.push_name(elements[element as usize].name, false);
            push_rank(&mut self.text, self.ranks.of_element(element));
            self.steps.push((element, self.text.len()));
        }
        Some(())
    }

    fn push_name(&mut self, name: NameId, is_attribute: bool) {
        let (names, text) = (self.document.tape().names(), &mut self.text);
        let (uri, local, axis) = (names.uri(name), names.local(name), if is_attribute { "/@" } else { "/" });
        match Spelling::of(uri, local, is_attribute, self.prefixes.filter(|_| !self.ignore_namespaces)) {
            Spelling::Key => {
                text.push_str(if text.is_empty() { "/?" } else { "?" });
                push_literal(text, local);
            }
            Spelling::Local => text.extend([axis, local]),
            Spelling::Prefixed(prefix) => text.extend([axis, prefix, ":", local]),
            // Braces have no escape.
            Spelling::Unbound if uri.contains(['{', '}']) => {
                text.extend([axis, "*:", local, "[namespace-uri()="]);
                push_literal(text, uri);
                text.push(']');
            }
            Spelling::Unbound => text.extend([axis, "Q{", uri, "}", local]),
        }
    }
}

fn push_rank(text: &mut String, rank: Option<u32>) {
    if let Some(rank) = rank {
        text.extend(["[", itoa::Buffer::new().format(rank), "]"]);
    }
}
