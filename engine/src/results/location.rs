//! Says where the nodes of one message are: at which line and column, and at which path.
//!
//! The results of several subscriptions jump back and forth in the message, so counting lines from the last one would
//! not be linear. The position is kept at every `STRIDE` bytes instead, and each node is counted from the nearest.

use fearless_simd::Level;

use super::path::PathWriter;
use crate::Namespaces;
use crate::document::{Document, NodeIndex, Starts};
use crate::parse::{Original, Position};

const STRIDE: usize = 256;

/// Where the node of a result is, from [`Items::locations`](super::Items::locations).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Location<'a> {
    /// The line of its first character, from 1, counted as for a [`MessageError`](crate::MessageError).
    pub line: usize,
    /// The column of that character, in characters from 1.
    pub column: usize,
    /// Selects just this node, under the prefixes of its subscription: `/Invoice/cac:Line[2]/@id`.
    pub path: &'a str,
}

/// Where a part of a message, such as a [record](crate::Records::origin), stands in the document that it was cut from.
/// The default is for a message that is a document of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The byte of the message, in UTF-8, that the part starts at. Nodes that start earlier have no location.
    pub offset: usize,
    /// The line of that byte in the document, from 1.
    pub line: usize,
    /// Its column there, from 1.
    pub column: usize,
}

impl Origin {
    pub(crate) fn new(offset: usize, position: Position) -> Self {
        Self { offset, line: position.line(), column: position.column() }
    }

    /// The line and column in the document of a position within the part.
    fn line_and_column(self, within: Position) -> (usize, usize) {
        match within.line() {
            1 => (self.line, self.column.saturating_add(within.column() - 1)),
            line => (self.line.saturating_add(line - 1), within.column()),
        }
    }
}

impl Default for Origin {
    fn default() -> Self {
        Self::new(0, Position::default())
    }
}

/// What it takes, beside its document, to count the lines of a message.
#[derive(Clone, Copy)]
pub(crate) struct Sent<'a> {
    pub(crate) level: Level,
    pub(crate) original: Original<'a>,
    pub(crate) origin: Origin,
}

pub(super) struct Locator<'r, 'd> {
    document: &'r Document<'d>,
    sent: Sent<'r>,
    starts: Starts<'r, 'd>,
    /// The position at each multiple of `STRIDE` after the origin, as far as has been needed.
    strides: Vec<Position>,
    paths: PathWriter<'r, 'd>,
}

impl<'r, 'd> Locator<'r, 'd> {
    pub(super) fn new(document: &'r Document<'d>, sent: Sent<'r>, ignore_namespaces: bool) -> Self {
        let (starts, paths) = (Starts::new(document), PathWriter::new(document, ignore_namespaces));
        Self { document, sent, starts, strides: vec![Position::default()], paths }
    }

    /// None for a node that is not in the text that was sent: one of an inner document, or of a record's context.
    pub(super) fn line_and_column(&mut self, home: &Document, node: NodeIndex) -> Option<(usize, usize)> {
        let Sent { level, original, origin } = self.sent;
        let is_own = std::ptr::addr_eq(home, self.document) && !original.text.is_empty();
        let offset = is_own.then(|| match node {
            NodeIndex::Element(0) => 0,
            _ => original.offset_of(self.starts.of(node)),
        })?;
        let before = original.text.get(origin.offset..offset)?;
        let (strides, rest) = before.as_chunks::<STRIDE>();
        for stride in strides.iter().skip(self.strides.len() - 1) {
            self.strides.push(self.strides[self.strides.len() - 1].after(level, stride));
        }
        Some(origin.line_and_column(self.strides[strides.len()].after(level, rest)))
    }

    /// None if it is longer than `room`.
    pub(super) fn path(&mut self, node: NodeIndex, prefixes: &'r Namespaces, room: usize) -> Option<&str> {
        self.paths.write(node, prefixes, room)
    }
}
