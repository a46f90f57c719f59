//! Describes the members of a class beyond ASCII by four kinds of character, without listing them.
//!
//! That is enough for `\w`, `\d`, `\p{L}` and their opposites, whose automata are by far the largest. `[\p{L}\d]` has
//! all letters and digits and nothing else, so a character's kind gives the answer. `[é-ü]` has only some letters, so
//! a search that meets a character beyond ASCII there is left to the automaton.

use regex_syntax::hir::{Class, ClassUnicode, HirKind};

const LETTER: u8 = 1;
const DIGIT: u8 = 2;
/// Marks, symbols and other numbers.
const REST_OF_WORD: u8 = 4;
const NO_WORD: u8 = 8;
const ANY: u8 = 15;

/// Nothing is said of the [`ASCII_TWINS`](super::part::ASCII_TWINS).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Beyond {
    /// The kinds of which it has every character, and those of which it may have any.
    whole: u8,
    touched: u8,
}

impl Beyond {
    pub(super) const NONE: Self = Self::exactly(0);
    pub(super) const UNKNOWN: Self = Self { whole: 0, touched: ANY };
    pub(super) const DIGITS: Self = Self::exactly(DIGIT);
    pub(super) const WORD: Self = Self::exactly(LETTER | DIGIT | REST_OF_WORD);

    const fn exactly(kinds: u8) -> Self {
        Self { whole: kinds, touched: kinds }
    }

    /// One mark, U+0345, is another case of a letter.
    pub(super) fn letters(ignores_case: bool) -> Self {
        Self { whole: LETTER, touched: if ignores_case { LETTER | REST_OF_WORD } else { LETTER } }
    }

    pub(super) fn or(self, other: Self) -> Self {
        Self { whole: self.whole | other.whole, touched: self.touched | other.touched }
    }

    pub(super) fn negated(self) -> Self {
        Self { whole: ANY & !self.touched, touched: ANY & !self.whole }
    }

    pub(super) fn to_byte(self) -> u8 {
        self.whole << 4 | self.touched
    }

    pub(super) fn from_byte(byte: u8) -> Self {
        Self { whole: byte >> 4, touched: byte & ANY }
    }

    /// Unless the character's kind does not tell.
    pub(super) fn has(self, character: char, kinds: &mut Kinds) -> Option<bool> {
        let kind = if self.whole == ANY || self.touched == 0 { ANY } else { kinds.of(character) };
        ((self.whole ^ self.touched) & kind == 0).then_some(self.whole & kind != 0)
    }
}

/// The characters of each kind but one, from when they are first needed.
#[derive(Default)]
pub(super) struct Kinds(Option<[(u8, ClassUnicode); 3]>);

impl Kinds {
    fn of(&mut self, character: char) -> u8 {
        let has = |class: &ClassUnicode| {
            let ranges = class.ranges();
            ranges
                .get(ranges.partition_point(|range| range.end() < character))
                .is_some_and(|range| range.start() <= character)
        };
        self.0.get_or_insert_with(read_kinds).iter().find(|(_, class)| has(class)).map_or(REST_OF_WORD, |found| found.0)
    }
}

#[cold]
fn read_kinds() -> [(u8, ClassUnicode); 3] {
    [(LETTER, r"\p{L}"), (DIGIT, r"\d"), (NO_WORD, r"[\p{P}\p{Z}\p{C}]")].map(|(kind, source)| match super::with_stack(
        || regex_syntax::parse(source).ok(),
    )
    .map(|tree| tree.into_kind())
    {
        Some(HirKind::Class(Class::Unicode(class))) => (kind, class),
        _ => unreachable!("{source} is a class"),
    })
}
