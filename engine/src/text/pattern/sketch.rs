//! Checks and measures a pattern without spelling out its large classes, which take far longer than all the rest.

use regex_syntax::ast::{Ast, ClassSet, ClassSetItem, ClassUnicode, Flag, Flags as Switches, RepetitionKind};
use regex_syntax::ast::{RepetitionRange, Span};
use regex_syntax::hir::translate::Translator;
use regex_syntax::hir::{Class, HirKind};

use super::dialect::{Detail, Rewritten};
use super::{Flags, PatternError, with_stack};

/// What the compiled form takes for a byte of a literal or a branch, and for a range of characters beyond ASCII.
const STATE_BYTES: usize = 32;
const RANGE_BYTES: usize = 32;
/// The ranges of `\w` and of `\d`.
const WORD_RANGES: usize = 800;
const DIGIT_RANGES: usize = 72;
/// To ignore case, each character of a class is looked up. So many take as long as compiling one byte does.
const FOLDS_PER_BYTE: usize = 4;

/// Of a pattern with its repeats written out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Size {
    pub(super) bytes: usize,
    /// Its characters, classes and branches, which bound the work for one byte of text.
    pub(super) places: usize,
}

impl Size {
    fn place(more_bytes: usize) -> Self {
        Self { bytes: STATE_BYTES.saturating_add(more_bytes), places: 1 }
    }

    fn plus(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), places: self.places.saturating_add(other.places) }
    }

    fn times(self, count: u32) -> Self {
        Self { bytes: self.bytes.saturating_mul(count as usize), places: self.places.saturating_mul(count as usize) }
    }
}

/// A pattern in which a dot stands for each class that is not a plain list.
pub(super) struct Sketch {
    pub(super) text: String,
    pub(super) tree: Ast,
    pub(super) size: Size,
    /// Whether any part of it ignores case.
    pub(super) ignores_case: bool,
    pub(super) is_multi_line: bool,
}

impl Sketch {
    pub(super) fn new(source: &str, flags: Flags, most_bytes: usize) -> Result<Self, PatternError> {
        if source.len() > most_bytes / STATE_BYTES {
            return Err(PatternError::TooLarge);
        }
        let rewritten = Rewritten::new(source, flags, Detail::Rough)?;
        let mut tree = rewritten.parse()?;
        let mut survey = Survey { rewritten: &rewritten, ignores_case: flags.ignores_case, bytes_left: most_bytes };
        let size = survey.measure(&mut tree)?;
        if size.bytes > most_bytes {
            return Err(PatternError::TooLarge);
        }
        let ignores_case = survey.ignores_case;
        Ok(Self { text: rewritten.text, tree, size, ignores_case, is_multi_line: flags.is_multi_line })
    }
}

struct Survey<'s> {
    rewritten: &'s Rewritten<'s>,
    ignores_case: bool,
    /// For named classes, so that too many are refused before all are looked up.
    bytes_left: usize,
}

impl Survey<'_> {
    fn measure(&mut self, tree: &mut Ast) -> Result<Size, PatternError> {
        let mut is_plain = true;
        let size = match tree {
            Ast::Empty(_) | Ast::Assertion(_) => Size::place(0),
            Ast::Flags(set) => {
                self.note(&set.flags);
                Size::place(0)
            }
            Ast::Literal(literal) if self.ignores_case => Size::place(2 * STATE_BYTES * literal.c.len_utf8()),
            Ast::Literal(literal) => Size::place(STATE_BYTES * (literal.c.len_utf8() - 1)),
            Ast::Dot(_) => Size::place(10 * RANGE_BYTES),
            Ast::ClassPerl(class) => Size::place(self.item(&ClassSetItem::Perl((**class).clone()), &mut is_plain)?),
            Ast::ClassUnicode(class) => {
                is_plain = false;
                Size::place(self.named(class)?)
            }
            Ast::ClassBracketed(class) => Size::place(self.set(&class.kind, &mut is_plain)?),
            Ast::Repetition(repetition) => {
                let copies = match repetition.op.kind {
                    RepetitionKind::Range(
                        RepetitionRange::Exactly(count)
                        | RepetitionRange::AtLeast(count)
                        | RepetitionRange::Bounded(_, count),
                    ) => count.max(1),
                    _ => 1,
                };
                with_stack(|| self.measure(&mut repetition.ast))?.plus(Size::place(0)).times(copies)
            }
            Ast::Group(group) => {
                group.flags().inspect(|switches| self.note(switches));
                with_stack(|| self.measure(&mut group.ast))?
            }
            Ast::Alternation(branches) => self.sum(&mut branches.asts)?.plus(Size::place(0)),
            Ast::Concat(parts) => self.sum(&mut parts.asts)?,
        };
        if !is_plain {
            *tree = Ast::dot(*tree.span());
        }
        Ok(size)
    }

    fn sum(&mut self, trees: &mut [Ast]) -> Result<Size, PatternError> {
        with_stack(|| trees.iter_mut().try_fold(Size::default(), |sum, tree| Ok(sum.plus(self.measure(tree)?))))
    }

    fn note(&mut self, switches: &Switches) {
        self.ignores_case |= switches.flag_state(Flag::CaseInsensitive) == Some(true);
    }

    fn set(&mut self, set: &ClassSet, is_plain: &mut bool) -> Result<usize, PatternError> {
        with_stack(|| match set {
            ClassSet::Item(item) => self.item(item, is_plain),
            ClassSet::BinaryOp(both) => {
                *is_plain = false;
                Ok(self.set(&both.lhs, is_plain)?.saturating_add(self.set(&both.rhs, is_plain)?))
            }
        })
    }

    fn item(&mut self, item: &ClassSetItem, is_plain: &mut bool) -> Result<usize, PatternError> {
        use regex_syntax::ast::ClassPerlKind::Digit;
        *is_plain &= !matches!(item, ClassSetItem::Perl(_) | ClassSetItem::Unicode(_));
        Ok(match item {
            ClassSetItem::Empty(_) | ClassSetItem::Ascii(_) => RANGE_BYTES,
            ClassSetItem::Literal(literal) => self.range(literal.c, literal.c) * literal.c.len_utf8(),
            ClassSetItem::Range(range) => self.range(range.start.c, range.end.c) + RANGE_BYTES * range.end.c.len_utf8(),
            ClassSetItem::Perl(class) => RANGE_BYTES * if class.kind == Digit { DIGIT_RANGES } else { WORD_RANGES },
            ClassSetItem::Unicode(class) => self.named(class)?,
            ClassSetItem::Bracketed(class) => {
                *is_plain &= !class.negated;
                self.set(&class.kind, is_plain)?.saturating_add(usize::from(class.negated) * 10 * RANGE_BYTES)
            }
            ClassSetItem::Union(union) => {
                union.items.iter().try_fold(0usize, |sum, item| Ok(sum.saturating_add(self.item(item, is_plain)?)))?
            }
        })
    }

    fn range(&self, start: char, end: char) -> usize {
        RANGE_BYTES + if self.ignores_case { RANGE_BYTES + (end as usize - start as usize) / FOLDS_PER_BYTE } else { 0 }
    }

    fn named(&mut self, class: &ClassUnicode) -> Result<usize, PatternError> {
        let span: &Span = &class.span;
        // Case is folded before a class is negated.
        let plain = Ast::class_unicode(ClassUnicode { negated: class.negated != class.is_negated(), ..class.clone() });
        let Ok(found) = Translator::new().translate(&self.rewritten.text, &plain) else {
            let cause = "this is no Unicode category or script, as `\\p{Lu}` and `\\p{Greek}` are";
            return Err(self.rewritten.error(cause.into(), span));
        };
        let ranges = match found.kind() {
            HirKind::Class(Class::Unicode(class)) => class.ranges(),
            _ => &[],
        };
        let bytes = ranges.iter().map(|range| self.range(range.start(), range.end())).sum::<usize>() + 32 * RANGE_BYTES;
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or(PatternError::TooLarge)?;
        Ok(bytes)
    }
}
