//! Rewrites a pattern from XPath's syntax into that of the regex crates.

use regex_syntax::ast::{self, Ast, ErrorKind};

use super::{Flags, PatternError};
use crate::support::characters::is_space;

/// How deep groups, repeats and classes may nest.
pub(super) const MAX_NESTING: u32 = 250;

const NO_BACK_REFERENCES: &str = "back-references are not supported, as they cannot be matched in linear time";

const NAME_START: &str = ":A-Z_a-z\u{c0}-\u{d6}\u{d8}-\u{f6}\u{f8}-\u{2ff}\u{370}-\u{37d}\u{37f}-\u{1fff}\u{200c}\u{200d}\
    \u{2070}-\u{218f}\u{2c00}-\u{2fef}\u{3001}-\u{d7ff}\u{f900}-\u{fdcf}\u{fdf0}-\u{fffd}\u{10000}-\u{effff}";
const NAME_REST: &str = "\\-.0-9\u{b7}\u{300}-\u{36f}\u{203f}\u{2040}";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Detail {
    Exact,
    /// Right for ASCII text, and far smaller.
    Ascii,
    /// `.` and `\w` are left as they are, for a reader that knows what XPath means by them.
    Rough,
    /// As `Exact`, and its automaton can say where the groups are.
    WithGroups,
}

pub(super) struct Rewritten<'s> {
    source: &'s str,
    flags: Flags,
    detail: Detail,
    pub(super) text: String,
    /// Of the source.
    offset: usize,
    /// How many classes are open.
    classes: usize,
    /// Whether a class may have a subtraction.
    subtracts: bool,
}

impl<'s> Rewritten<'s> {
    pub(super) fn new(source: &'s str, flags: Flags, detail: Detail) -> Result<Self, PatternError> {
        let mut rewritten = Self::start(source, flags, detail);
        while rewritten.offset < source.len() {
            let start = rewritten.offset;
            rewritten.step().map_err(|cause| PatternError::Invalid(cause.into(), start))?;
        }
        Ok(rewritten)
    }

    pub(super) fn parse(&self) -> Result<Ast, PatternError> {
        ast::parse::ParserBuilder::new().nest_limit(MAX_NESTING).build().parse(&self.text).map_err(|error| {
            let cause = match error.kind() {
                ErrorKind::UnsupportedBackreference => NO_BACK_REFERENCES.into(),
                ErrorKind::UnsupportedLookAround => {
                    "look-around is not supported; join several matches() with `and` and `not()`".into()
                }
                kind => kind.to_string(),
            };
            self.error(cause, error.span())
        })
    }

    /// Traces a place in the rewritten text back to the source.
    pub(super) fn error(&self, cause: String, span: &ast::Span) -> PatternError {
        let (mut again, mut start) = (Self::start(self.source, self.flags, self.detail), 0);
        while again.text.len() <= span.start.offset && start < self.source.len() {
            start = again.offset;
            _ = again.step();
        }
        PatternError::Invalid(cause, start)
    }

    fn start(source: &'s str, flags: Flags, detail: Detail) -> Self {
        let text = String::with_capacity(source.len() + 16);
        Self { source, flags, detail, text, offset: 0, classes: 0, subtracts: source.contains("-[") }
    }

    fn rest(&self) -> &'s str {
        &self.source[self.offset..]
    }

    fn ignores(&self, character: char) -> bool {
        self.flags.ignores_space && !self.flags.is_quoted && self.classes == 0 && is_space(character)
    }

    /// The characters that `next` will give.
    fn ahead(&self) -> impl Iterator<Item = char> {
        self.rest().chars().filter(|&character| !self.ignores(character))
    }

    fn skip_ignored(&mut self) {
        self.offset = self.source.len() - self.rest().trim_start_matches(|character| self.ignores(character)).len();
    }

    fn next(&mut self) -> Option<char> {
        self.skip_ignored();
        self.rest().chars().next().inspect(|character| self.offset += character.len_utf8())
    }

    fn step(&mut self) -> Result<(), &'static str> {
        let Some(character) = self.next() else { return Ok(()) };
        match (character, self.classes) {
            _ if self.flags.is_quoted => regex_syntax::escape_into(character.encode_utf8(&mut [0; 4]), &mut self.text),
            ('\\', _) => self.escape()?,
            // A dot takes neither a line feed nor a carriage return.
            ('.', 0) if self.detail != Detail::Rough => self.text.push_str("(?R:.)"),
            ('(', 0) if self.ahead().next() == Some('?') => self.group()?,
            ('[', 0) => self.open_class()?,
            (_, 0) => self.text.push(character),
            ('[', _) => return Err("a `[` inside a class must be written `\\[`"),
            ('-', _) if self.rest().starts_with('[') => {
                self.offset += 1;
                self.text.push_str("]--");
                self.open_class()?;
            }
            (']', _) => self.close_classes()?,
            // Doubled, these are operators to the crate.
            ('&' | '~', _) => self.text.extend(['\\', character]),
            ('-', _) if self.is_after_plain_hyphen() => self.text.push_str("\\-"),
            _ => self.text.push(character),
        }
        Ok(())
    }

    fn is_after_plain_hyphen(&self) -> bool {
        let backslashes = |before: &str| before.len() - before.trim_end_matches('\\').len();
        self.text.strip_suffix('-').is_some_and(|before| backslashes(before).is_multiple_of(2))
    }

    fn group(&mut self) -> Result<(), &'static str> {
        if self.ahead().take(3).eq("?P=".chars()) {
            return Err(NO_BACK_REFERENCES);
        }
        let is_flag = |letter: &char| letter.is_ascii_alphabetic() || *letter == '-';
        if self.ahead().skip(1).take_while(is_flag).any(|letter| !"imsP-".contains(letter)) {
            return Err("only the flags i, m and s can be set inside a pattern");
        }
        self.text.push('(');
        Ok(())
    }

    /// `[^a-z-[x]]` becomes `[[^a-z]--[[x]]]`, since XPath negates before it subtracts.
    fn open_class(&mut self) -> Result<(), &'static str> {
        if self.rest().strip_prefix('^').unwrap_or(self.rest()).starts_with(']') {
            return Err("a class cannot be empty; a `]` inside it must be written `\\]`");
        }
        self.classes += 1;
        self.text.push_str(if self.subtracts { "[[" } else { "[" });
        // The crate would read `[:alpha:]` as a name.
        if self.rest().starts_with(':') {
            self.text.push('\\');
        }
        Ok(())
    }

    fn close_classes(&mut self) -> Result<(), &'static str> {
        self.text.push_str(if self.subtracts { "]]" } else { "]" });
        for _ in 1..self.classes {
            if self.next() != Some(']') {
                return Err("a subtraction must end its class, as in `[a-z-[aeiou]]`");
            }
            self.text.push(']');
        }
        self.classes = 0;
        Ok(())
    }

    fn escape(&mut self) -> Result<(), &'static str> {
        let letter = self.next().ok_or("the pattern ends in a `\\`; for the character itself write `\\\\`")?;
        if matches!(letter, 'p' | 'P') {
            self.skip_ignored();
        }
        let (plain, negated) = if letter.is_ascii_lowercase() { ("[", "[^") } else { ("[^", "[") };
        // What is left of ASCII is far quicker to fold than what is left of Unicode.
        let within = |members| match (self.detail, plain) {
            (Detail::Ascii, "[^") => [r"[\x00-\x7f--[", members, "]", "]"],
            _ => [plain, members, "", "]"],
        };
        let class = match letter {
            's' | 'S' => within(r" \t\n\r"),
            'w' | 'W' if self.detail == Detail::Ascii => within(r"$+0-9<=>A-Z\^`a-z|\~"),
            'd' | 'D' if self.detail == Detail::Ascii => within("0-9"),
            'w' | 'W' if self.detail != Detail::Rough => [negated, r"\p{P}\p{Z}\p{C}", "", "]"],
            'i' | 'I' => [plain, NAME_START, "", "]"],
            'c' | 'C' => [plain, NAME_START, NAME_REST, "]"],
            'p' | 'P' if self.rest().starts_with("{Is") => {
                return Err("Unicode blocks are not supported; write a range, or a script such as `\\p{Greek}`");
            }
            'p' | 'P' if self.rest().starts_with('{') => {
                let length = self.rest().find('}').ok_or("this `\\p{` is never closed; add `}`")? + 1;
                let name = &self.rest()[..length];
                self.offset += length;
                [if letter == 'p' { r"\p" } else { r"\P" }, name, "", ""]
            }
            'k' => return Err(NO_BACK_REFERENCES),
            // To the crate these two are the edges of a word.
            '<' | '>' => [if letter == '<' { "<" } else { ">" }, "", "", ""],
            _ => {
                self.text.extend(['\\', letter]);
                return Ok(());
            }
        };
        // The flag `i` does not widen a class that has a name.
        let (open, close) = if self.classes == 0 { ("(?-i:", ")") } else { ("", "") };
        self.text.extend([open].into_iter().chain(class).chain([close]));
        Ok(())
    }
}
