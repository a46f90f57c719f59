//! Finds where each document of a stream starts and ends, however little of it comes at a time.
//!
//! `{"a": "}"} 7 <a><a/></a><!-- x --><?xml version="1.0"?><b/>` has four. JSON ends where its brackets balance, and
//! XML with its root element. A comment after that is the start of the next document, unless a declaration follows.
//!
//! Nothing is checked, so a malformed document is cut out like any other. One that was cut off would hide all later
//! ones. So a document also ends at a *separator*, which is a zero byte or the record separator of RFC 7464, and XML
//! ends before another declaration. None of those can stand within a document.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::kernels::Brackets;
use super::xml::markup::{Kind, is_declaration, is_space, name_in};
use super::xml::skipper::Skipper;
use crate::document::len_before;
use crate::parse::UTF8_MARK;

const RECORD_SEPARATOR: u8 = 0x1E;
/// A piece of XML is held until it is so long, by when its name has been read.
const LONGEST_HELD_PIECE: usize = 1024;

#[derive(Default)]
pub(super) struct Splitter {
    /// Of the document at hand, or of what is left of it.
    pub(super) start: usize,
    /// All before it has been passed.
    at: usize,
    /// No separator stands between `at` and here.
    clear: usize,
    within: Option<Part>,
    /// The start of the document at hand has been given up.
    is_forgotten: bool,
    skipper: Skipper,
}

#[derive(Clone, Copy)]
enum Part {
    Container(Brackets),
    String,
    /// A number or a word.
    Literal,
    /// What can start no document is one up to the end of its line, which the matcher will refuse.
    Junk,
    Prolog(Prolog),
    Root,
}

#[derive(Clone, Copy, Default)]
struct Prolog {
    has_comment: bool,
    /// It has more than comments, so it is a document even if no root follows.
    is_begun: bool,
    has_subset: bool,
    /// The skipper has the root's name already, since the start of its tag has been given up.
    is_root_named: bool,
}

impl Splitter {
    /// The next document of `all`, which is the text so far.
    #[inline]
    pub(super) fn next(&mut self, level: Level, all: &[u8], has_ended: bool) -> Option<Range<usize>> {
        loop {
            let part = self.within.take().or_else(|| self.begin(all, has_ended))?;
            self.clear = self.clear.max(self.at);
            self.clear += memchr::memchr2(0, RECORD_SEPARATOR, &all[self.clear..]).unwrap_or(all.len() - self.clear);
            let is_document = match self.pass(level, part, &all[..self.clear]) {
                Ok(is_document) => is_document,
                Err(part) if !has_ended && self.clear == all.len() => {
                    self.within = Some(part);
                    return None;
                }
                Err(Part::Prolog(Prolog { is_begun: false, .. })) if self.at == self.clear => false,
                Err(_) => {
                    (self.at, self.skipper.piece) = (self.clear, None);
                    true
                }
            };
            if !std::mem::take(&mut self.is_forgotten) && is_document {
                return Some(std::mem::replace(&mut self.start, self.at)..self.at);
            }
        }
    }

    /// Gives up what it has passed of the document at hand, which is then not given. Returns whether that is news.
    pub(super) fn forget(&mut self, all: &[u8]) -> bool {
        if let Some(piece) = self.skipper.piece.as_mut().filter(|_| all.len() - self.at > LONGEST_HELD_PIECE) {
            if let (Some(Part::Prolog(prolog @ Prolog { is_root_named: false, .. })), Kind::Start(_)) =
                (&mut self.within, piece.kind)
                && let name @ [_, ..] = name_in(&all[self.at + 1..])
            {
                self.skipper.name.set(name);
                prolog.is_root_named = true;
            }
            self.at += piece.forget();
        }
        self.start = self.at;
        !std::mem::replace(&mut self.is_forgotten, true)
    }

    /// The text has lost all that stood before `start`.
    pub(super) fn shift(&mut self) {
        let spent = std::mem::take(&mut self.start);
        (self.at, self.clear) = (self.at - spent, self.clear.saturating_sub(spent));
    }

    /// Passes what stands between two documents.
    #[inline]
    fn begin(&mut self, all: &[u8], has_ended: bool) -> Option<Part> {
        loop {
            self.start = self.at;
            let (part, len) = match &all[self.at..] {
                [] => return None,
                [0 | RECORD_SEPARATOR | b' ' | b'\n' | b'\r' | b'\t', ..] => (None, 1),
                [b'{' | b'[', ..] => (Some(Part::Container(Brackets::default())), 0),
                [b'<', ..] => (Some(Part::Prolog(Prolog::default())), 0),
                [b'"', ..] => (Some(Part::String), 1),
                [b'-' | b'0'..=b'9' | b't' | b'f' | b'n' | b'N' | b'I', ..] => (Some(Part::Literal), 1),
                rest if !has_ended && UTF8_MARK.starts_with(rest) => return None,
                rest => match rest.strip_prefix(UTF8_MARK) {
                    // XML keeps its byte-order mark, which wins over its declaration.
                    Some([b'<', ..]) => (Some(Part::Prolog(Prolog::default())), UTF8_MARK.len()),
                    Some(_) => (None, UTF8_MARK.len()),
                    None => (Some(Part::Junk), 1),
                },
            };
            self.at += len;
            if part.is_some() {
                return part;
            }
        }
    }

    /// Returns whether it has passed a document, or else only comments. If `text` runs out, gives what to go on with.
    #[inline]
    fn pass(&mut self, level: Level, mut part: Part, text: &[u8]) -> Result<bool, Part> {
        let (from, rest) = (self.at, &text[self.at..]);
        let end = match &mut part {
            Part::Container(brackets) => dispatch!(level, simd => brackets.end(simd, text, from)),
            Part::Literal => {
                rest.iter().position(|&byte| is_space(byte) || b"{[<\"".contains(&byte)).map(|len| from + len)
            }
            Part::Junk => memchr::memchr2(b'\n', b'\r', rest).map(|len| from + len),
            Part::String => return self.pass_string(text).ok_or(part),
            Part::Prolog(prolog) => return self.pass_prolog(level, *prolog, text),
            Part::Root => {
                let passed = dispatch!(level, simd => self.skipper.pass_element(simd, text, &mut self.at, true));
                return passed.map(|()| true).ok_or(part);
            }
        };
        self.at = end.unwrap_or(text.len());
        end.map(|_| true).ok_or(part)
    }

    /// A string cannot hold a line end, so one that was cut off ends there.
    fn pass_string(&mut self, text: &[u8]) -> Option<bool> {
        loop {
            self.at += len_before(&text[self.at..], *b"\"\\\n");
            match text[self.at..] {
                [] | [b'\\'] => return None,
                [b'\\', ..] => self.at += 2,
                _ => break self.at += 1,
            }
        }
        Some(true)
    }

    fn pass_prolog(&mut self, level: Level, mut prolog: Prolog, text: &[u8]) -> Result<bool, Part> {
        loop {
            if self.skipper.piece.is_none() {
                self.at += text[self.at..].iter().take_while(|&&byte| is_space(byte)).count();
                if text.get(self.at).is_some_and(|&byte| byte != b'<') && !prolog.has_subset {
                    return Ok(prolog.is_begun);
                }
            }
            let start = self.at;
            let kind = self.skipper.pass_piece(level, text, &mut self.at).ok_or(Part::Prolog(prolog))?;
            let piece = &text[start..self.at];
            match kind {
                Kind::Start(_) if prolog.is_root_named || !name_in(&piece[1..]).is_empty() => {
                    if !prolog.is_root_named {
                        self.skipper.name.set(name_in(&piece[1..]));
                    }
                    self.skipper.enter(piece);
                    return self.pass(level, Part::Root, text);
                }
                Kind::Instruction if is_declaration(piece) && (prolog.is_begun || prolog.has_comment) => {
                    self.at = start;
                    return Ok(prolog.is_begun);
                }
                Kind::Instruction if is_declaration(piece) => prolog.is_begun = true,
                Kind::Instruction | Kind::Comment => prolog.has_comment = true,
                Kind::Declaration { .. } => {
                    (prolog.is_begun, prolog.has_subset) = (true, prolog.has_subset || piece.ends_with(b"["));
                }
                Kind::Text => {}
                Kind::Start(_) | Kind::End | Kind::Cdata => return Ok(true),
            }
        }
    }
}
