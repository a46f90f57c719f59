//! Finds where one piece of XML ends, however little of it comes at a time.

use fearless_simd::{Level, dispatch};

use crate::document::{find_end, len_before};
use crate::stream::kernels::Tag;

#[derive(Clone, Copy)]
pub(in crate::stream) enum Kind {
    /// Character data, with its references.
    Text,
    Start(Tag),
    End,
    Comment,
    Instruction,
    Cdata,
    /// A declaration of a DTD, or a document type declaration up to its subset.
    Declaration {
        quote: u8,
        /// One of its literals has a `<`.
        has_markup: bool,
    },
}

/// A piece whose end is being sought.
#[derive(Clone, Copy)]
pub(in crate::stream) struct Piece {
    pub(in crate::stream) kind: Kind,
    /// Its end does not start within so many bytes.
    seen: usize,
}

impl Piece {
    /// The one that `rest` starts with, once enough of it has come to tell.
    #[inline(always)]
    pub(super) fn starting(rest: &[u8]) -> Option<Self> {
        let (kind, seen) = match rest {
            [] | [b'<'] | [b'<', b'!'] | [b'<', b'!', b'-'] => return None,
            [b'<', b'/', ..] => (Kind::End, 2),
            [b'<', b'?', ..] => (Kind::Instruction, 2),
            [b'<', b'!', b'-', b'-', ..] => (Kind::Comment, 4),
            [b'<', b'!', b'[', ..] => (Kind::Cdata, 3),
            [b'<', b'!', ..] => (Kind::Declaration { quote: 0, has_markup: false }, 2),
            [b'<', ..] => (Kind::Start(Tag::default()), 1),
            _ => (Kind::Text, 1),
        };
        Some(Self { kind, seen })
    }

    /// Lets go of what it has searched, but for the bytes before its end that tell its kind. Returns how much that is.
    pub(in crate::stream) fn forget(&mut self) -> usize {
        let searched = self.seen.saturating_sub(2);
        self.seen -= searched;
        searched
    }

    /// Its length, if all of it is in `rest`.
    #[inline(always)]
    pub(super) fn len(&mut self, level: Level, rest: &[u8]) -> Option<usize> {
        let from = std::mem::replace(&mut self.seen, rest.len());
        let end = match &mut self.kind {
            Kind::Text => return Some(from + len_before(&rest[from..], *b"<")).filter(|&len| len < rest.len()),
            Kind::Start(tag) => return dispatch!(level, simd => tag.end(simd, rest, from)),
            Kind::Declaration { quote, has_markup } => return declaration_len(rest, from, quote, has_markup),
            Kind::End => ">",
            Kind::Comment => "-->",
            Kind::Instruction => "?>",
            Kind::Cdata => "]]>",
        };
        self.seen = from.max(rest.len() + 1 - end.len());
        find_end(&rest[from..], end).map(|len| from + len + end.len())
    }
}

fn declaration_len(rest: &[u8], from: usize, quote: &mut u8, has_markup: &mut bool) -> Option<usize> {
    for (len, &byte) in (from + 1..).zip(&rest[from..]) {
        match (*quote, byte) {
            (0, b'>' | b'[') => return Some(len),
            (0, b'"' | b'\'') => *quote = byte,
            (_, b'<') => *has_markup = true,
            (open, _) if open == byte => *quote = 0,
            _ => {}
        }
    }
    None
}

#[inline(always)]
pub(in crate::stream) fn is_space(byte: u8) -> bool {
    crate::support::characters::is_space(byte.into())
}

#[inline(always)]
pub(super) fn ends_name(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b'/' | b'>')
}

/// Whether a processing instruction is the XML declaration.
pub(in crate::stream) fn is_declaration(instruction: &[u8]) -> bool {
    name_in(&instruction[2..]) == b"xml"
}

/// The name that `rest` starts with.
#[inline]
pub(in crate::stream) fn name_in(rest: &[u8]) -> &[u8] {
    &rest[..rest.iter().take_while(|&&byte| !ends_name(byte)).count()]
}

/// The prefixes that a start tag binds, and their URIs as written. `rest` follows its name.
pub(super) fn declarations(mut rest: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let attributes = std::iter::from_fn(move || {
        let (before, [quote, after @ ..]) = rest.split_at(len_before(rest, *b"\"'")) else { return None };
        let (value, after) = after.split_at(len_before(after, [*quote]));
        rest = after.get(1..)?;
        Some((before.trim_ascii().strip_suffix(b"=")?.trim_ascii_end(), value))
    });
    attributes.filter_map(|(name, uri)| match name.strip_prefix(b"xmlns")? {
        prefix @ [] | [b':', prefix @ ..] => Some((prefix, uri)),
        _ => None,
    })
}
