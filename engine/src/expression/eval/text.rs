//! Strings: conversions and functions. A string is borrowed from the message or the expression where it can be.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem;

use super::goal::Goal;
use super::memo::{Kept, Sighting};
use super::node::Node;
use super::scalar::{OPERATION, round};
use super::{Context, Outcome, Run};
use crate::expression::{Expr, ExprId, Type, is_space, normalize_space, number};

/// For `translate()`: a character, its place in the list, and what it becomes.
pub(super) type Replacement = (char, usize, Option<char>);

impl<'r> Run<'r, '_> {
    pub(super) fn string(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        self.budget.spend(OPERATION)?;
        let borrowed = match (self.expression.expr(id), self.expression.type_of(id)) {
            (&Expr::Literal(text), _) => self.expression.str(text),
            (&Expr::Call(function, arguments), Type::String) => {
                let key = self.memo_key(id, context);
                if let Some(text) = self.recall_string(id, key)? {
                    return Ok(text);
                }
                let text = self.call_for_string(id, function, self.expression.list(arguments), context)?;
                return self.keep_string(id, key, text);
            }
            (_, Type::Boolean) => ["false", "true"][usize::from(self.boolean(id, context)?)],
            (_, Type::Number) => return self.number(id, context).and_then(|number| self.write_number(number)),
            (_, Type::Nodes) => self.first(id, context, &Goal::FirstValue)?.map_or("", |node| self.tree.value(node)),
            _ => return self.string_of_items(id, context),
        };
        Ok(Cow::Borrowed(borrowed))
    }

    fn recall_string(&mut self, id: ExprId, key: Option<Node>) -> Outcome<Option<Cow<'r, str>>> {
        let Some(Kept::String(kept)) = self.recall(id, key).map(std::mem::take) else {
            return Ok(None);
        };
        let copy = self.copy_of(&kept)?;
        self.keep(id, key, Kept::String(kept));
        Ok(Some(Cow::Owned(copy)))
    }

    /// A long text is not kept, as copying it back could cost more than borrowing it anew.
    fn keep_string(&mut self, id: ExprId, key: Option<Node>, text: Cow<'r, str>) -> Outcome<Cow<'r, str>> {
        let is_worth_it = text.len() <= 256 || matches!(text, Cow::Owned(_));
        if key.is_some() && is_worth_it && self.budget.can_spare(text.len()) {
            let copy = self.copy_of(&text)?;
            self.keep(id, key, Kept::String(copy));
        }
        Ok(text)
    }

    pub(super) fn first(&mut self, id: ExprId, context: Context, goal: &Goal) -> Outcome<Option<Node>> {
        let key = self.memo_key(id, context);
        if let Some(&mut Kept::First(node)) = self.recall(id, key) {
            return Ok(node);
        }
        let node = self.find(id, context, goal)?;
        if key.is_some() {
            self.keep(id, key, Kept::First(node));
        }
        Ok(node)
    }

    fn write_number(&mut self, value: f64) -> Outcome<Cow<'r, str>> {
        let mut text = self.new_string();
        self.budget.reserve(&mut text, number::LONGEST_WRITTEN)?;
        number::write(value, &mut text).expect("a string takes any text");
        self.budget.spend(32 + text.len() / 8)?;
        Ok(Cow::Owned(text))
    }

    pub(super) fn concat(&mut self, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let mut joined = self.new_string();
        for &argument in arguments {
            let text = self.string(argument, context)?;
            self.budget.append(&mut joined, &text)?;
            self.release_text(text);
        }
        Ok(Cow::Owned(joined))
    }

    pub(super) fn substring(&mut self, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let (first, end) = self.positions(&arguments[1..], context)?;
        let text = self.string(arguments[0], context)?;
        let start = self.skip_characters(&text, 0, first - 1)?;
        let end = self.skip_characters(&text, start, end - first)?;
        self.slice(text, start..end)
    }

    /// For a start and perhaps a length: the first position, counted from 1, and the one past the last.
    pub(super) fn positions(&mut self, arguments: &[ExprId], context: Context) -> Outcome<(usize, usize)> {
        let first = round(self.number(arguments[0], context)?);
        let end = match arguments.get(1) {
            Some(&length) => first + round(self.number(length, context)?),
            None => f64::INFINITY,
        };
        // Also when either is NaN, no position lies between them.
        Ok(if first < end { (first.max(1.0) as usize, end.max(1.0) as usize) } else { (1, 1) })
    }

    /// The offset so many characters after `start`, or the end.
    fn skip_characters(&mut self, text: &str, start: usize, count: usize) -> Outcome<usize> {
        if count >= text.len() - start {
            return Ok(text.len());
        }
        self.budget.spend(count / 2)?;
        if text.as_bytes()[start..start + count].is_ascii() {
            return Ok(start + count);
        }
        Ok(text[start..].char_indices().nth(count).map_or(text.len(), |(offset, _)| start + offset))
    }

    pub(super) fn slice(&mut self, text: Cow<'r, str>, range: Range<usize>) -> Outcome<Cow<'r, str>> {
        if let Cow::Borrowed(text) = text {
            return Ok(Cow::Borrowed(&text[range]));
        }
        let part = self.copy_of(&text[range])?;
        self.release_text(text);
        Ok(Cow::Owned(part))
    }

    /// The part of a text that `part` picks, given where a separator first stands in it, and its length.
    pub(super) fn beside(
        &mut self,
        arguments: &[ExprId],
        context: Context,
        part: fn(Range<usize>, usize) -> Range<usize>,
    ) -> Outcome<Cow<'r, str>> {
        let (text, separator) = (self.string(arguments[0], context)?, self.string(arguments[1], context)?);
        let range = self.locate(&text, &separator)?.map_or(0..0, |at| part(at..at + separator.len(), text.len()));
        self.release_text(separator);
        self.slice(text, range)
    }

    /// Whether a text starts, or ends, with another.
    pub(super) fn has_edge(
        &mut self,
        arguments: &[ExprId],
        context: Context,
        has: impl Fn(&str, &str) -> bool,
    ) -> Outcome<bool> {
        let (text, edge) = (self.string(arguments[0], context)?, self.string(arguments[1], context)?);
        self.budget.spend(edge.len() / 32)?;
        let holds = has(&text, &edge);
        self.release_text(edge);
        self.release_text(text);
        Ok(holds)
    }

    pub(super) fn contains(&mut self, arguments: &[ExprId], context: Context) -> Outcome<bool> {
        let (text, part) = (self.string(arguments[0], context)?, self.string(arguments[1], context)?);
        let holds = match (&text, self.expression.expr(arguments[1])) {
            (Cow::Borrowed(text), Expr::Literal(_)) if text.len() > 64 => {
                self.contains_constant(text, &part, arguments[1])?
            }
            _ => self.locate(&text, &part)?.is_some(),
        };
        self.release_text(part);
        self.release_text(text);
        Ok(holds)
    }

    pub(super) fn locate(&mut self, text: &str, part: &str) -> Outcome<Option<usize>> {
        let offset = match part.as_bytes() {
            &[byte] => memchr::memchr(byte, text.as_bytes()),
            part => memmem::find(text.as_bytes(), part),
        };
        // Priced for text that nearly matches everywhere, which is far slower to search than prose.
        self.budget.spend(8 + offset.unwrap_or(text.len()) / 4 + part.len())?;
        Ok(offset)
    }

    /// Borrowed text stays where it is for the whole run, so its address says what it is.
    fn contains_constant(&mut self, text: &'r str, constant: &str, id: ExprId) -> Outcome<bool> {
        let (start, end) = (text.as_ptr().addr(), text.as_ptr().addr() + text.len());
        let key = self.memo_key(id, Context::alone(Node::DOCUMENT));
        if let Some(Kept::Sighting(Sighting { searched, found, .. })) = self.recall(id, key)
            && searched.start <= start
            && end <= searched.end
            && found.is_none_or(|found| found >= start)
        {
            return Ok(found.is_some_and(|found| found + constant.len() <= end));
        }
        let found = self.locate(text, constant)?.map(|offset| start + offset);
        let cost = found.unwrap_or(end) - start;
        // The text of an element without children lies elsewhere, and must not oust that of its ancestors.
        match self.recall(id, key) {
            Some(Kept::Sighting(Sighting { credit, .. })) if *credit > cost => *credit -= cost,
            _ => self.keep(id, key, Kept::Sighting(Sighting { searched: start..end, found, credit: cost })),
        }
        Ok(found.is_some())
    }

    pub(super) fn string_length(&mut self, id: ExprId, context: Context) -> Outcome<usize> {
        let text = self.string(id, context)?;
        self.budget.spend(text.len() / 32)?;
        let length = text.chars().count();
        self.release_text(text);
        Ok(length)
    }

    pub(super) fn normalize_space(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        let text = self.string(id, context)?;
        // Most texts that are normalized are single words, such as codes.
        if text.len() <= 32 && text.bytes().all(|byte| byte > b' ') {
            return Ok(text);
        }
        self.rewrite(text, 1, |text, out| {
            for word in normalize_space(text) {
                if !out.is_empty() {
                    out.push(' ');
                }
                out.push_str(word);
            }
        })
    }

    /// Whether `normalize-space(id) = wanted`. It reads no further than the text can fit, so ancestors are cheap to
    /// test.
    pub(super) fn normalizes_to(&mut self, id: ExprId, context: Context, wanted: &str) -> Outcome<bool> {
        let text = self.string(id, context)?;
        let excess = text.bytes().enumerate().filter(|&(_, byte)| !is_space(byte.into())).nth(wanted.len());
        self.budget.spend(excess.map_or(text.len(), |(offset, _)| offset) + wanted.len() / 2)?;
        let starts_alike = || text.bytes().find(|&byte| !is_space(byte.into())) == wanted.bytes().next();
        let is_equal = excess.is_none()
            && starts_alike()
            && normalize_space(&text).eq(wanted.split(' ').filter(|_| !wanted.is_empty()));
        self.release_text(text);
        Ok(is_equal)
    }

    pub(super) fn translate(&mut self, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let text = self.string(arguments[0], context)?;
        let (from, to) = (self.string(arguments[1], context)?, self.string(arguments[2], context)?);
        if from.is_ascii() && to.is_ascii() {
            let translated = self.translate_ascii(text, &from, &to);
            self.release_text(to);
            self.release_text(from);
            return translated;
        }
        self.budget.spend_on_sorting(from.len())?;
        self.budget.spend(text.len() * (from.len() + 1).ilog2() as usize / 4)?;
        let (mut replacements, mut targets) = (self.memory.replacements.take(self.budget), to.chars());
        self.budget.reserve(&mut replacements, from.len())?;
        replacements.extend(from.chars().enumerate().map(|(place, character)| (character, place, targets.next())));
        replacements.sort_unstable();
        replacements.dedup_by_key(|replacement| replacement.0);
        let growth = replacements.iter().map(|&(from, _, to)| to.map_or(0, char::len_utf8).div_ceil(from.len_utf8()));
        let translated = self.rewrite(text, growth.fold(1, usize::max), |text, out| {
            out.extend(text.chars().filter_map(|character| {
                let place = replacements.binary_search_by_key(&character, |replacement| replacement.0);
                place.map_or(Some(character), |place| replacements[place].2)
            }));
        });
        self.memory.replacements.give_back(replacements, self.budget);
        self.release_text(to);
        self.release_text(from);
        translated
    }

    /// XPath 1.0 has no other way to ignore case, so this is the usual `translate()`. A table needs no sorting.
    fn translate_ascii(&mut self, text: Cow<str>, from: &str, to: &str) -> Outcome<Cow<'r, str>> {
        const DROPPED: u8 = u8::MAX;
        self.budget.spend(8 + from.len() / 4)?;
        let mut table: [u8; 128] = std::array::from_fn(|byte| byte as u8);
        // The first place of a character counts, so it is written last.
        for (place, byte) in from.bytes().enumerate().rev() {
            table[usize::from(byte & 127)] = to.as_bytes().get(place).copied().unwrap_or(DROPPED);
        }
        self.rewrite(text, 1, |text, out| {
            out.extend(text.chars().filter_map(|character| match table.get(character as usize) {
                Some(&DROPPED) => None,
                Some(&byte) => Some(char::from(byte & 127)),
                None => Some(character),
            }));
        })
    }

    /// Makes a new string from `text`, a character at a time. It may be up to `growth` times as long.
    fn rewrite(
        &mut self,
        text: Cow<str>,
        growth: usize,
        write: impl FnOnce(&str, &mut String),
    ) -> Outcome<Cow<'r, str>> {
        self.budget.spend(text.len() / 2)?;
        let mut out = self.new_string();
        self.budget.reserve(&mut out, growth * text.len())?;
        write(&text, &mut out);
        self.release_text(text);
        Ok(Cow::Owned(out))
    }
}
