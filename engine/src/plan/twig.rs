//! A twig's encoding: 64-bit words in prefix order, with constants in line.
//!
//! So a twig can be copied, hashed and compared as a slice, and is read without chasing a pointer.

use bytemuck::Contiguous;

use super::Symbol;

/// What an op tests of its context node. The children of an op must all hold, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Contiguous)]
#[repr(u8)]
pub(crate) enum Kind {
    All,
    /// One of its children holds.
    Any,
    Not,
    /// Some child element passes the name test in the operand, and the op's children hold for it.
    Child,
    Descendant,
    /// Only value tests stand below this and `Text`. The attributes of the document node are the properties.
    Attribute,
    Text,
    /// Its value tests hold for the computed value that the operand numbers: tests of text for a text, and of numbers
    /// for a number.
    Computed,
    /// The computed value that the operand numbers is a node-set, and the value tests hold for one of its nodes.
    Select,
    /// A chain of steps selects a node, and the value tests at its end hold for the first one.
    First,
    /// The string value against the text in the payload, whose length is the operand.
    Equals,
    /// Equal after `normalize-space`.
    Normalized,
    StartsWith,
    Contains,
    EndsWith,
    /// The value is a part of the text in the payload, and is not empty.
    Within,
    /// The number value against the number in the payload.
    NumberIs,
    AtLeast,
    AtMost,
    /// Among its siblings that pass the name test, it has the place in the payload; 0 is the last.
    Position,
    /// It has as many children that pass the name test as the payload says, or more.
    Children,
    /// Some element on the axis of that name passes the name test, and the op's children hold for it.
    /// Only summaries have the first four.
    FollowingSibling,
    PrecedingSibling,
    Following,
    Preceding,
    Ancestor,
    Parent,
    /// The parent, be it an element or the document node.
    Above,
    /// The ancestor at the depth in the operand.
    AtDepth,
    /// The ancestor that is as many levels up as the operand says. Only residual tests have this and the next two.
    Up,
    /// Its one child holds. The exact fact in the operand tells that, unless the index has left values unread.
    Noted,
    /// The parent is the document node.
    IsTop,
}

impl Kind {
    /// It tests a value in a way that a look-up can answer.
    #[inline]
    pub(crate) fn is_keyed(self) -> bool {
        use Kind::*;
        matches!(self, Equals | Normalized | StartsWith | Contains | EndsWith | Within | NumberIs)
    }

    /// It, or something below it, can wake a twig.
    #[inline]
    pub(crate) fn can_trigger(self) -> bool {
        self.has_children() && self != Self::Not || self.is_keyed() || self.is_limit()
    }

    #[inline]
    pub(crate) fn is_limit(self) -> bool {
        matches!(self, Self::AtLeast | Self::AtMost)
    }

    /// Its operand numbers a computed value.
    #[inline]
    pub(crate) fn computes(self) -> bool {
        matches!(self, Self::Computed | Self::Select)
    }

    /// What stands below it is a text or a number, and not ops.
    pub(crate) fn has_payload(self) -> bool {
        self.is_keyed() || self.is_limit() || matches!(self, Self::Position | Self::Children)
    }

    /// Ops stand below it, and it leads neither up nor sideways.
    #[inline]
    pub(crate) fn has_children(self) -> bool {
        use Kind::*;
        matches!(self, All | Any | Not | Child | Descendant | Attribute | Text | Computed | Select | First)
    }
}

/// An op's first word: its kind, the number of words below it, and an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Op(pub(crate) u64);

impl Op {
    /// The planner writes a few times this many words at most, which the size field holds.
    pub(crate) const MAX_SIZE: usize = 1 << 21;

    pub(crate) fn new(kind: Kind, operand: u32) -> Self {
        Self(kind as u64 | u64::from(operand) << 32)
    }

    pub(crate) fn with_operand(self, operand: u32) -> Self {
        Self(u64::from(self.0 as u32) | u64::from(operand) << 32)
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        Kind::from_integer(self.0 as u8).unwrap_or(Kind::IsTop)
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        (self.0 as u32 >> 8) as usize + 1
    }

    #[inline]
    pub(crate) fn operand(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline]
    pub(crate) fn symbol(self) -> Symbol {
        Symbol(self.operand())
    }
}

/// An op with all that stands below it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Twig<'a> {
    words: &'a [u64],
    op: Op,
}

impl<'a> Twig<'a> {
    #[inline]
    pub(crate) fn at(code: &'a [u64], at: usize) -> Self {
        let op = Op(code[at]);
        Self { op, words: &code[at..at + op.size()] }
    }

    #[inline]
    pub(crate) fn words(self) -> &'a [u64] {
        self.words
    }

    #[inline]
    pub(crate) fn kind(self) -> Kind {
        self.op.kind()
    }

    #[inline]
    pub(crate) fn operand(self) -> u32 {
        self.op.operand()
    }

    #[inline]
    pub(crate) fn symbol(self) -> Symbol {
        self.op.symbol()
    }

    #[inline]
    pub(crate) fn size(self) -> usize {
        self.op.size()
    }

    /// Its children, or its payload.
    #[inline]
    pub(crate) fn body(self) -> &'a [u64] {
        &self.words[1..]
    }

    #[inline]
    pub(crate) fn children(self) -> impl Iterator<Item = Twig<'a>> + Clone {
        let mut rest = self.body();
        std::iter::from_fn(move || {
            let first;
            (first, rest) = split_first(rest)?;
            Some(first)
        })
    }

    #[inline]
    pub(crate) fn sole_child(self) -> Option<Twig<'a>> {
        self.children().next().filter(|child| child.size() == self.body().len())
    }

    #[inline]
    pub(crate) fn text(self) -> &'a [u8] {
        &bytemuck::cast_slice(self.body())[..self.operand() as usize]
    }

    #[inline]
    pub(crate) fn number(self) -> f64 {
        f64::from_bits(self.words[1])
    }

    #[inline]
    pub(crate) fn is_step(self) -> bool {
        matches!(self.kind(), Kind::Child | Kind::Descendant | Kind::Attribute | Kind::Text | Kind::Select)
    }

    pub(crate) fn copy_to(self, code: &mut Vec<u64>) {
        code.extend_from_slice(self.words);
    }
}

/// The first of the twigs that stand one after another in `code`, and the rest.
#[inline(always)]
pub(crate) fn split_first(code: &[u64]) -> Option<(Twig<'_>, &[u64])> {
    let op = Op(*code.first()?);
    let (words, rest) = code.split_at(op.size());
    Some((Twig { op, words }, rest))
}

/// Writing twigs at the end of a buffer.
pub(crate) trait Write {
    /// Starts an op, and returns its place for `close`.
    fn open(&mut self, kind: Kind, operand: u32) -> usize;
    fn close(&mut self, at: usize);
    fn put(&mut self, kind: Kind, operand: u32, payload: u64);
    fn put_text(&mut self, kind: Kind, text: &[u8]);
}

impl Write for Vec<u64> {
    #[inline]
    fn open(&mut self, kind: Kind, operand: u32) -> usize {
        self.push(Op::new(kind, operand).0);
        self.len() - 1
    }

    #[inline]
    fn close(&mut self, at: usize) {
        self[at] += ((self.len() - at - 1) as u64) << 8;
    }

    fn put(&mut self, kind: Kind, operand: u32, payload: u64) {
        let at = self.open(kind, operand);
        self.push(payload);
        self.close(at);
    }

    fn put_text(&mut self, kind: Kind, text: &[u8]) {
        let at = self.open(kind, text.len() as u32);
        self.resize(at + 1 + text.len().div_ceil(8), 0);
        bytemuck::cast_slice_mut(&mut self[at + 1..])[..text.len()].copy_from_slice(text);
        self.close(at);
    }
}
