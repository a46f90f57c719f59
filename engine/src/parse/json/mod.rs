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
use crate::document::{JsonType, Names, Nodes, Span, json_escape};
use crate::tuning::Mechanism;
use layout::Layout;
use scalars::EXACT_DIGITS;

pub(super) struct JsonScanner {
    level: Level,
    max_depth: usize,
    /// A copy of the message, since simd-json writes to what it reads.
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

    /// Returns whether the quick reader took it, whose values all fit the holes of a template.
    pub(super) fn scan(&mut self, message: &[u8], names: &mut Names, nodes: &mut Nodes) -> Scanned<bool> {
        let (memory, max_depth) = (&mut self.memory, self.max_depth);
        if Mechanism::QuickJson.is_on()
            && dispatch!(self.level, simd => quick::read(simd, message, max_depth, Layout::new(memory, names, nodes)))
                .is_some()
        {
            Mechanism::QuickJson.count();
            return Ok(true);
        }
        let mut text = std::mem::take(&mut self.text);
        text.clear();
        text.extend_from_slice(message);
        if message.starts_with(UTF8_MARK) {
            text[..UTF8_MARK.len()].fill(b' ');
        }
        replace_lone_surrogates(&mut text);
        text.extend_from_slice(&[b' '; simd_json::INPUT_PADDING]);
        let mut parsed = simd_json::Tape(std::mem::take(&mut self.parsed));
        let result = simd_json::fill_tape_padded(&mut text, message.len(), &mut self.buffers, &mut parsed);
        if result.is_ok() {
            self.lay_out(&parsed.0, message, names, nodes);
        }
        self.parsed = parsed.reset().0;
        self.text = text;
        match result {
            Ok(()) => Ok(false),
            Err(error) => check(message, self.max_depth).and(fault(error.index(), "this is not valid JSON")),
        }
    }

    fn lay_out(&mut self, parsed: &[Node], message: &[u8], names: &mut Names, nodes: &mut Nodes) {
        let mut layout = Layout::new(&mut self.memory, names, nodes);
        // The parsed nodes hold a value but not how it was written, so the offsets of the tokens are followed too.
        let offsets = self.buffers.structural_indexes();
        let (mut next, mut token) = (0, 0);
        loop {
            match parsed[next] {
                node @ (Node::Object { count, .. } | Node::Array { count, .. }) => {
                    layout.open(matches!(node, Node::Array { .. }), next + 1 + count);
                    token += 1 + usize::from(count == 0);
                }
                scalar => {
                    let start = offsets[token] as usize;
                    let limit = offsets.get(token + 1).map_or(message.len(), |&offset| offset as usize);
                    let written = message[start..limit].trim_ascii_end();
                    let end = start + written.len();
                    layout.scalar(match scalar {
                        // Each escape is longer than its meaning.
                        Node::String(string) => Span::new(start + 1..end - 1, string.len() + 2 < written.len()),
                        Node::Static(StaticNode::Null) => Span::default(),
                        Node::Static(StaticNode::F64(_)) => Span::new(start..end, needs_rewriting(written)),
                        _ => Span::plain(start..end),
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
            let type_at = |token: usize| JsonType::starting_with(message[offsets[token] as usize]);
            match (layout.container.items, parsed[next]) {
                (Some(array), _) => layout.item(array, type_at(token)),
                (None, Node::String(key)) => {
                    (next, token) = (next + 1, token + 2);
                    layout.member(key, type_at(token));
                }
                (None, _) => unreachable!("a member starts with its key"),
            }
        }
    }
}

/// simd-json refuses half a surrogate pair, so it gets the escape of what that means.
fn replace_lone_surrogates(text: &mut [u8]) {
    let mut at = 0;
    while let Some(skipped) = memchr::memchr(b'\\', &text[at..])
        && let Some((meaning, len)) = json_escape(&text[at + skipped..])
    {
        at += skipped + len;
        if meaning == char::REPLACEMENT_CHARACTER {
            text[at - len..at].copy_from_slice(br"\uFFFD");
        }
    }
}

/// Whether a number may be a float that XPath writes in another way.
fn needs_rewriting(number: &[u8]) -> bool {
    number.iter().any(|&byte| byte > b'9')
        || (number.len() > EXACT_DIGITS + 1 || number.ends_with(b"0")) && number.contains(&b'.')
}
