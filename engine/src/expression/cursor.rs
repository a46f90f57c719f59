//! Reads the tokens of an expression. What a token is depends on where it stands, so the parser asks for each kind.

use super::{Arithmetic, Comparison, Function, SubscriptionError, Text, is_space, number};
use crate::support::characters::{is_name_character, is_name_start};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    Compare(Comparison),
    Arithmetic(Arithmetic),
    Union,
    CompareValues(Comparison),
    /// One that is a call of this function, such as `||` or `to`.
    Call(Function),
    /// `cast as` or `castable as`, which a type follows.
    Cast,
}

impl Operator {
    /// Higher binds tighter.
    pub(super) fn precedence(self) -> u8 {
        match self {
            Self::Or => 0,
            Self::And => 1,
            Self::Compare(comparison) | Self::CompareValues(comparison) if comparison.is_equality() => 2,
            Self::Call(Function::Concat) => 4,
            Self::Call(Function::Range) => 5,
            Self::Arithmetic(Arithmetic::Add | Arithmetic::Subtract) => 6,
            Self::Arithmetic(_) | Self::Call(Function::IntegerDivide) => 7,
            // It must take in a minus sign, and XPath 1.0 has that take in a union.
            Self::Cast => 8,
            Self::Union => 9,
            Self::Call(Function::Intersect | Function::Except) => 10,
            Self::Compare(_) | Self::CompareValues(_) | Self::Call(_) => 3,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Cursor<'t> {
    pub(super) text: &'t str,
    pub(super) offset: usize,
}

impl<'t> Cursor<'t> {
    pub(super) fn new(text: &'t str) -> Self {
        Self { text, offset: 0 }
    }

    pub(super) fn rest(&self) -> &'t str {
        &self.text[self.offset..]
    }

    /// The byte so far ahead, or 0 past the end.
    #[inline]
    pub(super) fn ahead(&self, distance: usize) -> u8 {
        self.text.as_bytes().get(self.offset + distance).copied().unwrap_or(0)
    }

    /// Skips white space and comments, and gives the byte after them.
    #[inline]
    pub(super) fn peek(&mut self) -> u8 {
        while is_space(self.ahead(0).into()) {
            self.offset += 1;
        }
        match self.ahead(0) {
            b'(' if self.ahead(1) == b':' => self.skip_comments(),
            byte => byte,
        }
    }

    /// Stops at a comment that is never closed.
    #[cold]
    fn skip_comments(&mut self) -> u8 {
        while let Some(length) = comment_length(self.rest()) {
            self.offset = self.text.len() - self.rest()[length..].trim_start_matches(is_space).len();
        }
        self.ahead(0)
    }

    /// Reads this word, if it is next.
    pub(super) fn eat_word(&mut self, word: &str) -> bool {
        self.peek();
        let mut ahead = *self;
        let is_there = ahead.name() == word;
        if is_there {
            *self = ahead;
        }
        is_there
    }

    /// Reads a name with its prefix, if it has one.
    #[inline(always)]
    pub(super) fn qualified_name(&mut self) -> &'t str {
        let start = self.offset;
        if !self.name().is_empty() && self.ahead(0) == b':' && (Self { offset: self.offset + 1, ..*self }).at_name() {
            self.offset += 1;
            self.name();
        }
        &self.text[start..self.offset]
    }

    #[inline]
    pub(super) fn eat(&mut self, byte: u8) -> bool {
        // Keep the branch: Rust 1.94 to 1.96 miscompile `offset += usize::from(found)` here (rust-lang/rust#158206).
        if self.peek() != byte {
            return false;
        }
        self.offset += 1;
        true
    }

    pub(super) fn since(&self, start: usize) -> Text {
        Text { start: start as u32, end: self.offset as u32 }
    }

    #[inline(always)]
    pub(super) fn at_name(&self) -> bool {
        let byte = self.ahead(0);
        byte.is_ascii_alphabetic() || byte == b'_' || !byte.is_ascii() && self.at_wide_name()
    }

    #[cold]
    fn at_wide_name(&self) -> bool {
        self.rest().starts_with(is_name_start)
    }

    #[cold]
    fn wide_name_length(&self) -> usize {
        self.rest().find(|character| !is_name_character(character)).unwrap_or(self.rest().len())
    }

    /// Reads a name without a colon, which is empty if none starts here.
    #[inline(always)]
    pub(super) fn name(&mut self) -> &'t str {
        if !self.at_name() {
            return "";
        }
        let rest = self.rest();
        let mut length = rest.bytes().take_while(|&byte| ASCII_NAME_BYTES[usize::from(byte)]).count();
        if !self.ahead(length).is_ascii() {
            length = self.wide_name_length();
        }
        self.offset += length;
        &rest[..length]
    }

    /// Reads from the opening byte here to `close`, and gives what lies between.
    pub(super) fn enclosed(&mut self, close: u8) -> Result<Text, SubscriptionError> {
        let start = self.offset + 1;
        let Some(length) = memchr::memchr(close, &self.text.as_bytes()[start..]) else {
            return Err(self.unclosed(self.offset, close));
        };
        self.offset = start + length + 1;
        Ok(Text { start: start as u32, end: (start + length) as u32 })
    }

    pub(super) fn number(&mut self) -> f64 {
        let start = self.offset;
        self.skip_digits();
        if self.ahead(0) == b'.' {
            self.offset += 1;
            self.skip_digits();
        }
        if matches!(self.ahead(0), b'e' | b'E') {
            let digits = 1 + usize::from(matches!(self.ahead(1), b'+' | b'-'));
            if self.ahead(digits).is_ascii_digit() {
                self.offset += digits;
                self.skip_digits();
            }
        }
        number::parse(&self.text[start..self.offset])
    }

    fn skip_digits(&mut self) {
        while self.ahead(0).is_ascii_digit() {
            self.offset += 1;
        }
    }

    /// The operator that comes next and its length, without reading it.
    #[inline(always)]
    pub(super) fn operator(&mut self) -> Option<(Operator, usize)> {
        Some(match (self.peek(), self.ahead(1)) {
            (b'=', b'=' | b'>') | (b'<', b'>') => return None,
            (b'|', b'|') => (Operator::Call(Function::Concat), 2),
            (b'<', b'<') => (Operator::Call(Function::IsBefore), 2),
            (b'>', b'>') => (Operator::Call(Function::IsAfter), 2),
            (b'=', _) => (Operator::Compare(Comparison::Equal), 1),
            (b'!', b'=') => (Operator::Compare(Comparison::NotEqual), 2),
            (b'<', b'=') => (Operator::Compare(Comparison::LessOrEqual), 2),
            (b'<', _) => (Operator::Compare(Comparison::Less), 1),
            (b'>', b'=') => (Operator::Compare(Comparison::GreaterOrEqual), 2),
            (b'>', _) => (Operator::Compare(Comparison::Greater), 1),
            (b'+', _) => (Operator::Arithmetic(Arithmetic::Add), 1),
            (b'-', _) => (Operator::Arithmetic(Arithmetic::Subtract), 1),
            (b'*', _) => (Operator::Arithmetic(Arithmetic::Multiply), 1),
            (b'|', _) => (Operator::Union, 1),
            (b'a'..=b'u', _) => {
                let word = { *self }.name();
                (operator_named(word)?, word.len())
            }
            _ => return None,
        })
    }
}

#[inline]
fn operator_named(word: &str) -> Option<Operator> {
    Some(match word {
        "and" => Operator::And,
        "or" => Operator::Or,
        "div" => Operator::Arithmetic(Arithmetic::Divide),
        "mod" => Operator::Arithmetic(Arithmetic::Modulo),
        "eq" => Operator::CompareValues(Comparison::Equal),
        "ne" => Operator::CompareValues(Comparison::NotEqual),
        "lt" => Operator::CompareValues(Comparison::Less),
        "le" => Operator::CompareValues(Comparison::LessOrEqual),
        "gt" => Operator::CompareValues(Comparison::Greater),
        "ge" => Operator::CompareValues(Comparison::GreaterOrEqual),
        "idiv" => Operator::Call(Function::IntegerDivide),
        "to" => Operator::Call(Function::Range),
        "is" => Operator::Call(Function::IsSame),
        "intersect" => Operator::Call(Function::Intersect),
        "except" => Operator::Call(Function::Except),
        "union" => Operator::Union,
        "cast" | "castable" => Operator::Cast,
        _ => return None,
    })
}

/// The length of the comment that `text` starts with, if it is closed. Comments nest.
pub(crate) fn comment_length(text: &str) -> Option<usize> {
    let (mut rest, mut depth) = (text.strip_prefix("(:")?.as_bytes(), 1);
    while depth > 0 {
        (rest, depth) = match rest {
            [b'(', b':', rest @ ..] => (rest, depth + 1),
            [b':', b')', rest @ ..] => (rest, depth - 1),
            _ => (rest.get(1..)?, depth),
        };
    }
    Some(text.len() - rest.len())
}

static ASCII_NAME_BYTES: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte.is_ascii() {
        table[byte as usize] = is_name_character(byte as char);
        byte += 1;
    }
    table
};
