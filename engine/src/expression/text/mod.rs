//! What the functions beyond XPath 1.0 make of a text. The evaluator and the index both use these.

mod address;
mod case;
mod date;
pub(crate) mod duration;
mod pattern;
mod spelling;
#[cfg(test)]
mod tests;
mod topic;
mod words;

pub(crate) use address::Network;
pub(crate) use date::Moment;
pub(crate) use pattern::{Flags, Groups, Pattern, PatternError, Piece, Searcher};
pub(crate) use topic::Wildcards;

/// A rewriting of a text, after which a test of it is one of equality, prefix, substring or number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
pub(crate) enum Form {
    Lower,
    Upper,
    /// One character for each, and the same for all that a pattern's `i` flag takes as alike.
    Folded,
    /// The folded words, each after one space, and then one more space.
    Words,
    /// [`Moment::instant`] as a decimal number, or nothing.
    DateTime,
    /// [`Moment::day`] as a decimal number, or nothing.
    Date,
    /// An IPv6 address as `:` and 32 hex digits, or nothing.
    Ipv6,
    /// An IPv4 address as a decimal number, or nothing.
    Ipv4,
}

impl Form {
    /// Appends this form of `text`.
    pub(crate) fn write(self, text: &str, out: &mut String) {
        match self {
            Self::Lower => case::push_lower(text, out),
            Self::Upper => case::push_upper(text, out),
            Self::Folded => case::push_folded(text, out),
            Self::Words => words::push_words(text, out),
            Self::DateTime => date::push_seconds(Moment::parse(text).map(Moment::instant), out),
            Self::Date => date::push_seconds(Moment::parse(text).map(Moment::day), out),
            Self::Ipv4 => address::push_number(text, out),
            Self::Ipv6 => address::push_digits(text, out),
        }
    }

    /// About what [`Self::write`] takes in steps of the work budget, and the most bytes that it appends.
    #[inline]
    pub(crate) fn cost(self, text: &str) -> (usize, usize) {
        // Beyond ASCII, each character is looked up.
        let wide = if text.is_ascii() { 0 } else { text.bytes().filter(|byte| !byte.is_ascii()).count() };
        let bytes = if wide == 0 { text.len() + 2 } else { 3 * text.len() + 2 };
        match self {
            Self::Words => (16 + text.len() / 2 + 4 * wide + 16 * words::count_joiners(text), bytes),
            Self::Lower | Self::Upper | Self::Folded => (4 + text.len() / 16 + 2 * wide, bytes),
            Self::DateTime | Self::Date | Self::Ipv6 | Self::Ipv4 => (32 + text.len() / 16, 33),
        }
    }
}
