//! JSON, laid out as elements. What the quick reader gives up on is read by simd-json.

mod diagnosis;
mod layout;
mod quick;
pub(super) mod scalars;

use fearless_simd::{Level, dispatch};
use simd_json::{Buffers, Node, StaticNode};

pub(crate) use diagnosis::check;

use super::UTF8_MARK;
use super::error::{Scanned, fault};
use crate::document::{Names, Nodes, Span};
use crate::tuning::Mechanism;
use layout::Layout;
use scalars::EXACT_DIGITS;

pub(super) struct JsonScanner {
    level: Level,
    max_depth: usize,
    /// A copy of the message, in which simd-json resolves the escapes.
    text: Vec<u8>,
    buffers: Buffers,
    parsed: Vec<Node<'static>>,
    memory: layout::Memory,
}

impl JsonScanner {
    pub(super) fn new(level: Level, max_depth: usize) -> Self {
        let (buffers, memory) = (Buffers::with_max_depth(0, max_depth), layout::Memory::default());
        Self { level, max_depth, text: vec![], buffers, parsed: vec![], memory }
    }

    /// Returns the text that the values point into, whose offsets are those of the message, and whether that text is
    /// the message itself.
    pub(super) fn scan<'a>(
        &'a mut self,
        message: &'a [u8],
        names: &mut Names,
        nodes: &mut Nodes,
    ) -> Scanned<(&'a [u8], bool)> {
        let (memory, max_depth) = (&mut self.memory, self.max_depth);
        if Mechanism::QuickJson.is_on()
            && dispatch!(self.level, simd => quick::read(simd, message, max_depth, Layout::new(memory, names, nodes)))
                .is_some()
        {
            Mechanism::QuickJson.count();
            return Ok((message, true));
        }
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
            Ok(()) => Ok((&self.text[..message.len()], false)),
            Err(error) => check(message, self.max_depth).and(fault(error.index(), "this is not valid JSON")),
        }
    }

    fn lay_out(&mut self, parsed: &[Node], message: &[u8], address: usize, names: &mut Names, nodes: &mut Nodes) {
        let mut layout = Layout::new(&mut self.memory, names, nodes);
        // The parsed nodes hold a number's value but not its text, so the offsets of the tokens are followed too.
        let offsets = self.buffers.structural_indexes();
        let (mut next, mut token) = (0, 0);
        loop {
            match parsed[next] {
                node @ (Node::Object { count, .. } | Node::Array { count, .. }) => {
                    layout.open(matches!(node, Node::Array { .. }), next + 1 + count);
                    token += 1 + usize::from(count == 0);
                }
                scalar => {
                    layout.scalar(match scalar {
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
                    });
                    token += 2;
                }
            }
            next += 1;
            while next == layout.container.end {
                layout.close();
                token += 1;
            }
            if next == parsed.len() {
                return;
            }
            if let (None, Node::String(key)) = (layout.container.items, parsed[next]) {
                layout.key(key);
                (next, token) = (next + 1, token + 2);
            }
            layout.member();
        }
    }
}

/// Whether a number may be a float that XPath writes in another way.
fn needs_rewriting(number: &[u8]) -> bool {
    number.iter().any(|&byte| byte > b'9')
        || (number.len() > EXACT_DIGITS + 1 || number.ends_with(b"0")) && number.contains(&b'.')
}
