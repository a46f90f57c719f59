//! JSON, checked by simd-json and laid out as elements.

mod diagnosis;

use simd_json::{Buffers, Node, StaticNode};

pub(super) use diagnosis::check;

use super::UTF8_MARK;
use super::error::{Scanned, fault};
use crate::tape::{Element, NameId, Names, Nodes, Span, UriId};

/// A decimal of this many digits survives the round trip through a double.
pub(super) const EXACT_DIGITS: usize = 15;

pub(super) struct JsonScanner {
    max_depth: usize,
    /// A copy of the message, in which simd-json resolves the escapes.
    text: Vec<u8>,
    buffers: Buffers,
    parsed: Vec<Node<'static>>,
    enclosing: Vec<Container>,
    /// For each key, the key that came after it last time.
    successors: Vec<NameId>,
}

#[derive(Clone, Copy)]
struct Container {
    /// The parsed node after its last one.
    end: usize,
    /// The element that its members become children of.
    parent: u32,
    /// The name of an array's members, and none for an object.
    items: Option<NameId>,
}

impl JsonScanner {
    pub(super) fn new(max_depth: usize) -> Self {
        let buffers = Buffers::with_max_depth(0, max_depth);
        Self { max_depth, text: vec![], buffers, parsed: vec![], enclosing: vec![], successors: vec![NameId(0)] }
    }

    /// Returns the text that the values point into. Its offsets are those of the message.
    pub(super) fn scan(&mut self, message: &[u8], names: &mut Names, nodes: &mut Nodes) -> Scanned<&[u8]> {
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        text.extend_from_slice(message);
        if message.starts_with(UTF8_MARK) {
            text[..UTF8_MARK.len()].fill(b' ');
        }
        text.extend_from_slice(&[b' '; simd_json::INPUT_PADDING]);
        let address = text.as_ptr().addr();
        let mut parsed = simd_json::Tape(std::mem::take(&mut self.parsed));
        let result = simd_json::fill_tape_padded(&mut text, message.len(), &mut self.buffers, &mut parsed);
        if result.is_ok() {
            self.lay_out(&parsed.0, message, address, names, nodes);
        }
        self.parsed = parsed.reset().0;
        self.text = text;
        match result {
            Ok(()) => Ok(&self.text[..message.len()]),
            Err(error) => check(message, self.max_depth).and(fault(error.index(), "this is not valid JSON")),
        }
    }

    fn lay_out(&mut self, parsed: &[Node], message: &[u8], address: usize, names: &mut Names, nodes: &mut Nodes) {
        nodes.restart(true);
        let elements = &mut nodes.elements;
        // The parsed nodes hold a number's value but not its text, so the offsets of the tokens are followed too.
        let offsets = self.buffers.structural_indexes();
        let (mut next, mut token, mut last_key) = (0, 0, NameId(0));
        let mut container = Container { end: usize::MAX, parent: 0, items: None };
        self.enclosing.clear();
        // The element that holds the next value.
        let mut element = 0;
        let mut key = None;
        loop {
            match parsed[next] {
                node @ (Node::Object { count, .. } | Node::Array { count, .. }) => {
                    self.enclosing.push(container);
                    container = Container { end: next + 1 + count, parent: element as u32, items: None };
                    if let Node::Array { .. } = node {
                        container.items = Some(key.unwrap_or_else(|| names.intern(UriId::NONE, "item")));
                        if key.is_some() {
                            container.parent = elements[element].parent;
                            elements.pop();
                        }
                    }
                    token += 1 + usize::from(count == 0);
                }
                scalar => {
                    elements[element].end = element as u32 + 1;
                    elements[element].value = match scalar {
                        Node::String(string) => {
                            let start = string.as_ptr().addr() - address;
                            Span::plain(start..start + string.len())
                        }
                        Node::Static(StaticNode::Null) => Span::default(),
                        _ => {
                            let start = offsets[token] as usize;
                            let limit = offsets.get(token + 1).map_or(message.len(), |&offset| offset as usize);
                            let literal = message[start..limit].trim_ascii_end();
                            let is_float = matches!(scalar, Node::Static(StaticNode::F64(_)));
                            Span::new(start..start + literal.len(), is_float && needs_rewriting(literal))
                        }
                    };
                    token += 2;
                }
            }
            next += 1;
            while next == container.end {
                elements[container.parent as usize].end = elements.len() as u32;
                container = self.enclosing.pop().unwrap_or(container);
                token += 1;
            }
            if next == parsed.len() {
                return;
            }
            key = None;
            if let (None, Node::String(text)) = (container.items, parsed[next]) {
                let guess = self.successors[last_key.0 as usize];
                if guess != NameId(0) && names.qualified(guess) == text {
                    last_key = guess;
                } else {
                    let name = names.intern(UriId::NONE, text);
                    self.successors.resize(names.len(), NameId(0));
                    self.successors[last_key.0 as usize] = name;
                    last_key = name;
                }
                key = Some(last_key);
                (next, token) = (next + 1, token + 2);
            }
            element = elements.len();
            let name = container.items.unwrap_or(last_key);
            elements.push(Element { name, parent: container.parent, ..Element::default() });
        }
    }
}

/// Whether a number may be a float that XPath writes in another way.
fn needs_rewriting(number: &[u8]) -> bool {
    number.iter().any(|&byte| byte > b'9')
        || (number.len() > EXACT_DIGITS + 1 || number.ends_with(b"0")) && number.contains(&b'.')
}
