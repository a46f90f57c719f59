//! A pattern as a small tree. Unlike the crate's own, it does not spell out what a class has beyond ASCII,
//! which takes far longer than all the rest.

use super::beyond::Beyond;

pub(super) enum Part {
    Text { text: String, ignores_case: bool },
    Class(Class),
    Edge(Edge),
    Row(Vec<Part>),
    Either(Vec<Part>),
    Repeat { part: Box<Part>, least: u32, most: Option<u32> },
}

impl Part {
    pub(super) fn can_be_empty(&self) -> bool {
        super::with_stack(|| match self {
            Self::Text { text, .. } => text.is_empty(),
            Self::Class(_) => false,
            Self::Edge(_) => true,
            Self::Row(parts) => parts.iter().all(Self::can_be_empty),
            Self::Either(parts) => parts.iter().any(Self::can_be_empty),
            Self::Repeat { part, least, .. } => *least == 0 || part.can_be_empty(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edge {
    Start,
    End,
    LineStart,
    LineEnd,
    Word,
    NoWord,
    Other,
}

impl Edge {
    pub(super) const ALL: [Self; 7] =
        [Self::Start, Self::End, Self::LineStart, Self::LineEnd, Self::Word, Self::NoWord, Self::Other];
}

#[derive(Clone, Copy)]
pub(super) struct Class {
    pub(super) ascii: u128,
    pub(super) beyond: Beyond,
}

/// The characters beyond ASCII that are another case of a letter in it.
pub(super) const ASCII_TWINS: [(char, char); 2] = [('\u{17f}', 's'), ('\u{212a}', 'k')];

pub(super) const CAPITALS: u128 = bits('A', 'Z');

impl Class {
    pub(super) const EMPTY: Self = Self { ascii: 0, beyond: Beyond::NONE };
    pub(super) const LINE_ENDS: Self = Self { ascii: 1 << b'\n' | 1 << b'\r', beyond: Beyond::NONE };
    pub(super) const DIGIT: Self = Self { ascii: bits('0', '9'), beyond: Beyond::DIGITS };
    /// XPath's `\w` has symbols, and no punctuation.
    pub(super) const WORD: Self = Self {
        ascii: Self::DIGIT.ascii
            | CAPITALS
            | bits('<', '>')
            | bits('`', 'z')
            | (1 << b'$' | 1 << b'+' | 1 << b'^' | 1 << b'|' | 1 << b'~'),
        beyond: Beyond::WORD,
    };

    pub(super) fn range(first: char, last: char, ignores_case: bool) -> Self {
        let mut ascii = bits(first, last);
        if ignores_case {
            let twins = ASCII_TWINS.iter().filter(|(twin, _)| (first..=last).contains(twin));
            ascii = twins.fold(ascii, |ascii, &(_, letter)| ascii | bits(letter, letter));
            ascii |= (ascii & CAPITALS) << 32 | (ascii >> 32) & CAPITALS;
        }
        Self { ascii, beyond: if last.is_ascii() { Beyond::NONE } else { Beyond::UNKNOWN } }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { ascii: self.ascii | other.ascii, beyond: self.beyond.or(other.beyond) }
    }

    pub(super) fn without(self, other: Self) -> Self {
        self.negated_if(true).or(other).negated_if(true)
    }

    pub(super) fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self { ascii: !self.ascii, beyond: self.beyond.negated() } } else { self }
    }
}

const fn bits(first: char, last: char) -> u128 {
    u128::MAX.unbounded_shl(first as u32) & !u128::MAX.unbounded_shl(last as u32 + 1)
}
