//! Turns the crate's syntax tree into parts, checks the names of classes, and measures what it would all compile to.

use regex_syntax::ast::{self, AssertionKind, Ast, ClassPerlKind, ClassSet, ClassSetItem, ClassUnicode, Flag};
use regex_syntax::ast::{ClassUnicodeKind, RepetitionKind, RepetitionRange};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{self, HirKind};

use super::beyond::Beyond;
use super::dialect::{Detail, Rewritten};
use super::part::{Class, Edge, Part};
use super::{Flags, PatternError, with_stack};

/// What the compiled form takes for a byte of a literal, a branch, or a range of a class.
const STATE_BYTES: usize = 32;
/// The states for any character beyond ASCII, and the ranges of `\w` and of `\d`.
const ANY_STATES: usize = 10;
const WORD_RANGES: usize = 800;
const DIGIT_RANGES: usize = 72;
/// Within ASCII neither has more.
const ASCII_RANGES: usize = 10;
/// To ignore case, each character of a class is looked up. So many take as long as compiling one byte does.
const FOLDS_PER_BYTE: usize = 4;

/// Of a pattern with its repeats written out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Size {
    pub(super) bytes: usize,
    /// Of those, what `\w` and `\d` take only for text beyond ASCII.
    pub(super) beyond_ascii: usize,
    /// Its characters, classes and branches, which bound the work for one byte of text.
    pub(super) places: usize,
}

pub(super) struct Survey {
    pub(super) whole: Part,
    pub(super) size: Size,
    /// Whether any part of it ignores case.
    pub(super) ignores_case: bool,
}

impl Survey {
    pub(super) fn new(source: &str, flags: Flags, most_bytes: usize) -> Result<Self, PatternError> {
        if source.len() > most_bytes / STATE_BYTES {
            return Err(PatternError::TooLarge);
        }
        let rewritten = &Rewritten::new(source, flags, Detail::Rough)?;
        let mut walk = Walk {
            rewritten,
            flags,
            has_ignored_case: flags.ignores_case,
            copies: 1,
            size: Size::default(),
            most_bytes,
        };
        let whole = walk.part(&rewritten.parse()?)?;
        Ok(Self { whole, size: walk.size, ignores_case: walk.has_ignored_case })
    }
}

struct Walk<'w> {
    rewritten: &'w Rewritten<'w>,
    /// Those that hold here.
    flags: Flags,
    has_ignored_case: bool,
    /// How often the repeats around it write out what is here.
    copies: usize,
    size: Size,
    most_bytes: usize,
}

impl Walk<'_> {
    fn grow(&mut self, places: usize, bytes: usize) -> Result<(), PatternError> {
        self.size.bytes = self.size.bytes.saturating_add(bytes.saturating_mul(self.copies));
        self.size.places = self.size.places.saturating_add(places * self.copies);
        if self.size.bytes > self.most_bytes { Err(PatternError::TooLarge) } else { Ok(()) }
    }

    fn part(&mut self, tree: &Ast) -> Result<Part, PatternError> {
        self.grow(1, STATE_BYTES)?;
        Ok(match tree {
            Ast::Empty(_) => Part::Row(Vec::new()),
            Ast::Flags(set) => {
                self.switch(&set.flags);
                Part::Row(Vec::new())
            }
            Ast::Literal(literal) => {
                Part::Text { text: self.letter(literal.c)?.into(), ignores_case: self.flags.ignores_case }
            }
            Ast::Dot(_) => {
                self.grow(0, ANY_STATES * STATE_BYTES)?;
                Part::Class(if self.flags.dot_takes_all { Class::EMPTY } else { Class::LINE_ENDS }.negated_if(true))
            }
            Ast::Assertion(assertion) => Part::Edge(match assertion.kind {
                AssertionKind::StartLine if self.flags.is_multi_line => Edge::LineStart,
                AssertionKind::EndLine if self.flags.is_multi_line => Edge::LineEnd,
                AssertionKind::StartLine | AssertionKind::StartText => Edge::Start,
                AssertionKind::EndLine | AssertionKind::EndText => Edge::End,
                AssertionKind::WordBoundary => Edge::Word,
                AssertionKind::NotWordBoundary => Edge::NoWord,
                _ => Edge::Other,
            }),
            Ast::ClassPerl(class) => Part::Class(self.lettered(class)?),
            Ast::ClassUnicode(class) => Part::Class(self.named(class)?),
            Ast::ClassBracketed(class) => Part::Class(self.bracketed(class)?),
            Ast::Repetition(repetition) => with_stack(|| self.repeat(repetition))?,
            Ast::Group(group) => {
                let outer = self.flags;
                group.flags().inspect(|switches| self.switch(switches));
                let part = with_stack(|| self.part(&group.ast))?;
                self.flags = outer;
                part
            }
            Ast::Alternation(either) => Part::Either(with_stack(|| {
                either.asts.iter().map(|branch| self.part(branch)).collect::<Result<_, _>>()
            })?),
            Ast::Concat(row) => with_stack(|| self.row(&row.asts))?,
        })
    }

    fn row(&mut self, trees: &[Ast]) -> Result<Part, PatternError> {
        let mut parts = Vec::with_capacity(trees.len().min(8));
        for run in trees.chunk_by(|one, next| matches!((one, next), (Ast::Literal(_), Ast::Literal(_)))) {
            if let [only] = run {
                parts.push(self.part(only)?);
                continue;
            }
            self.grow(run.len(), run.len() * STATE_BYTES)?;
            let mut text = String::with_capacity(run.len());
            for tree in run {
                if let Ast::Literal(literal) = tree {
                    text.push(self.letter(literal.c)?);
                }
            }
            parts.push(Part::Text { text, ignores_case: self.flags.ignores_case });
        }
        Ok(Part::Row(parts))
    }

    fn letter(&mut self, letter: char) -> Result<char, PatternError> {
        let cases = if self.flags.ignores_case { 3 } else { 1 };
        self.grow(0, STATE_BYTES * (cases * letter.len_utf8() - 1)).map(|()| letter)
    }

    fn repeat(&mut self, repetition: &ast::Repetition) -> Result<Part, PatternError> {
        let (least, most) = match repetition.op.kind {
            RepetitionKind::ZeroOrOne => (0, Some(1)),
            RepetitionKind::ZeroOrMore => (0, None),
            RepetitionKind::OneOrMore => (1, None),
            RepetitionKind::Range(RepetitionRange::Exactly(count)) => (count, Some(count)),
            RepetitionKind::Range(RepetitionRange::AtLeast(least)) => (least, None),
            RepetitionKind::Range(RepetitionRange::Bounded(least, most)) => (least, Some(most)),
        };
        let outer = self.copies;
        self.copies = outer.saturating_mul(most.unwrap_or(least).max(1) as usize);
        self.grow(1, STATE_BYTES)?;
        let part = Box::new(self.part(&repetition.ast)?);
        self.copies = outer;
        Ok(Part::Repeat { part, least, most })
    }

    fn switch(&mut self, switches: &ast::Flags) {
        let Flags { ignores_case, is_multi_line, dot_takes_all, .. } = &mut self.flags;
        *ignores_case = switches.flag_state(Flag::CaseInsensitive).unwrap_or(*ignores_case);
        *is_multi_line = switches.flag_state(Flag::MultiLine).unwrap_or(*is_multi_line);
        *dot_takes_all = switches.flag_state(Flag::DotMatchesNewLine).unwrap_or(*dot_takes_all);
        self.has_ignored_case |= *ignores_case;
    }

    fn bracketed(&mut self, class: &ast::ClassBracketed) -> Result<Class, PatternError> {
        self.grow(0, usize::from(class.negated) * ANY_STATES * STATE_BYTES)?;
        Ok(self.set(&class.kind)?.negated_if(class.negated))
    }

    fn set(&mut self, set: &ClassSet) -> Result<Class, PatternError> {
        with_stack(|| match set {
            ClassSet::Item(item) => self.item(item),
            // The other operators have been escaped.
            ClassSet::BinaryOp(difference) => Ok(self.set(&difference.lhs)?.without(self.set(&difference.rhs)?)),
        })
    }

    fn item(&mut self, item: &ClassSetItem) -> Result<Class, PatternError> {
        let is_negated = match item {
            ClassSetItem::Perl(class) => class.negated,
            ClassSetItem::Unicode(class) => class.is_negated(),
            ClassSetItem::Bracketed(class) => class.negated,
            _ => false,
        };
        // The class around it is folded whole.
        if is_negated {
            self.fold('\0', char::MAX);
        }
        match item {
            ClassSetItem::Empty(_) | ClassSetItem::Ascii(_) => Ok(Class::EMPTY),
            ClassSetItem::Literal(literal) => self.range(literal.c, literal.c, literal.c.len_utf8()),
            ClassSetItem::Range(range) => self.range(range.start.c, range.end.c, range.end.c.len_utf8().pow(2)),
            ClassSetItem::Perl(class) => self.lettered(class),
            ClassSetItem::Unicode(class) => self.named(class),
            ClassSetItem::Bracketed(class) => self.bracketed(class),
            ClassSetItem::Union(all) => {
                all.items.iter().try_fold(Class::EMPTY, |some, item| Ok(some.or(self.item(item)?)))
            }
        }
    }

    fn range(&mut self, first: char, last: char, states: usize) -> Result<Class, PatternError> {
        self.fold(first, last);
        self.grow(0, (states + usize::from(self.flags.ignores_case)) * STATE_BYTES)?;
        Ok(Class::range(first, last, self.flags.ignores_case))
    }

    /// This work is done once, however often the class is repeated.
    fn fold(&mut self, first: char, last: char) {
        if self.flags.ignores_case {
            self.size.bytes += (last as usize - first as usize) / FOLDS_PER_BYTE;
        }
    }

    /// `\s` has been spelled out.
    fn lettered(&mut self, class: &ast::ClassPerl) -> Result<Class, PatternError> {
        let (members, ranges) =
            if class.kind == ClassPerlKind::Digit { (Class::DIGIT, DIGIT_RANGES) } else { (Class::WORD, WORD_RANGES) };
        self.grow(0, ranges * STATE_BYTES)?;
        self.size.beyond_ascii += (ranges - ASCII_RANGES) * STATE_BYTES * self.copies;
        Ok(members.negated_if(class.negated))
    }

    fn named(&mut self, class: &ClassUnicode) -> Result<Class, PatternError> {
        // Case is folded before a class is negated.
        let plain = Ast::class_unicode(ClassUnicode { negated: class.negated != class.is_negated(), ..class.clone() });
        let Ok(found) = Translator::new().translate(&self.rewritten.text, &plain) else {
            let cause = "this is no Unicode category or script, as `\\p{Lu}` and `\\p{Greek}` are";
            return Err(self.rewritten.error(cause.into(), &class.span));
        };
        self.grow(0, 3 * ANY_STATES * STATE_BYTES)?;
        let mut members = match found.kind() {
            HirKind::Class(hir::Class::Unicode(class)) => class
                .iter()
                .try_fold(Class::EMPTY, |some, range| Ok(some.or(self.range(range.start(), range.end(), 1)?)))?,
            // A few have one character, which is beyond ASCII, or none.
            _ => Class { ascii: 0, beyond: Beyond::UNKNOWN },
        };
        if matches!(&class.kind, ClassUnicodeKind::Named(name) if name == "L") {
            members.beyond = Beyond::letters(self.flags.ignores_case);
        }
        Ok(members.negated_if(class.is_negated()))
    }
}
