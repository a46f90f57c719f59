//! The functions that cut a text into pieces, or join pieces into one.

use std::borrow::Cow;
use std::ops::Range;

use super::sequence::Sequence;
use super::{Context, Outcome, Run};
use crate::expression::text::{Groups, Pattern, Piece};
use crate::expression::{Atomic, ExprId, is_space, normalize_space};
use crate::support::characters::is_xml_character;

impl<'r> Run<'r, '_> {
    /// Without a pattern, it cuts at white space.
    pub(super) fn tokenize(&mut self, call: ExprId, text: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        let text = self.string(text, context)?;
        self.budget.spend(text.len() / 2)?;
        let mut push = |run: &mut Self, token: &str| run.budget.push_value(out, Atomic::Text(token));
        match self.expression.pattern(call) {
            None => normalize_space(&text).try_for_each(|token| push(self, token))?,
            Some(_) if text.is_empty() => {}
            Some(pattern) => self.split(pattern, &text, |run, between, _| push(run, &text[between]))?,
        }
        self.release_text(text);
        Ok(())
    }

    /// The result is empty if the replacement has a fault.
    pub(super) fn replace(&mut self, call: ExprId, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let pattern = self.expression.pattern(call).expect("the parser files a pattern for each call");
        let (text, replacement) = (self.string(arguments[0], context)?, self.string(arguments[2], context)?);
        let mut out = self.new_string();
        self.budget.spend(replacement.len())?;
        if pattern.pieces(&replacement, 0).all(|piece| piece.is_some()) {
            self.split(pattern, &text, |run, between, groups| {
                run.budget.append(&mut out, &text[between])?;
                let pieces = groups.len().checked_sub(1).map(|count| pattern.pieces(&replacement, count));
                pieces.into_iter().flatten().flatten().try_for_each(|piece| match piece {
                    Piece::Text(piece) => run.budget.append(&mut out, piece),
                    Piece::Group(number) => {
                        run.budget.append(&mut out, groups.get(number).map_or("", |group| &text[group.clone()]))
                    }
                })
            })?;
        }
        self.release_text(replacement);
        self.release_text(text);
        Ok(out.into())
    }

    /// Visits each match's groups, with the text between it and the last. The final visit has the rest, and no groups.
    fn split(
        &mut self,
        pattern: &Pattern,
        text: &str,
        mut visit: impl FnMut(&mut Self, Range<usize>, &Groups) -> Outcome<()>,
    ) -> Outcome<()> {
        let (mut at, mut groups) = (0, Groups::new());
        loop {
            self.with_searcher(|searcher, credit| searcher.find(pattern, text, at, credit, &mut groups))?;
            let Some(found) = groups.first().cloned() else { return visit(self, at..text.len(), &groups) };
            visit(self, at..found.start, &groups)?;
            at = found.end;
        }
    }

    pub(super) fn string_join(&mut self, arguments: &[ExprId], context: Context) -> Outcome<Cow<'r, str>> {
        let separator = arguments.get(1).map_or(Ok("".into()), |&separator| self.string(separator, context))?;
        let joined = self.joined(arguments[0], context, |run, out, place, value| {
            run.budget.append(out, if place > 0 { &separator } else { "" })?;
            run.budget.append_value(out, value).map(|()| true)
        });
        self.release_text(separator);
        joined
    }

    /// The function `Listed`.
    pub(super) fn listed(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        self.joined(id, context, |run, out, _, value| {
            run.enclose(out, value.text().filter(|text| !text.contains('\0')), "\0")
        })
    }

    /// The function `Tokens`.
    pub(super) fn spaced_tokens(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        self.joined(id, context, |run, out, _, value| {
            run.enclose(out, normalize_space(value.text().unwrap_or("")), " ")
        })
    }

    /// Appends texts so that each has a separator on both sides.
    fn enclose<'t>(
        &mut self,
        out: &mut String,
        texts: impl IntoIterator<Item = &'t str>,
        separator: &str,
    ) -> Outcome<bool> {
        for text in texts {
            let start = if out.is_empty() { separator } else { "" };
            [start, text, separator].into_iter().try_for_each(|part| self.budget.append(out, part))?;
        }
        Ok(true)
    }

    pub(super) fn string_of_code_points(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        self.joined(id, context, |run, out, _, value| {
            let character =
                || char::from_u32(value.as_operand()?.whole()?.try_into().ok()?).filter(|&own| is_xml_character(own));
            character().map_or(Ok(false), |own| run.budget.append(out, own.encode_utf8(&mut [0; 4])).map(|()| true))
        })
    }

    /// Has `append` write each item into one string, which is empty if that returns false for any.
    fn joined(
        &mut self,
        id: ExprId,
        context: Context,
        mut append: impl FnMut(&mut Self, &mut String, usize, Atomic) -> Outcome<bool>,
    ) -> Outcome<Cow<'r, str>> {
        self.with_items(id, context, |run, items| {
            let mut out = run.new_string();
            for place in 0..items.len() {
                let value = run.atomize(items, place)?;
                if !append(run, &mut out, place, value)? {
                    out.clear();
                    break;
                }
            }
            Ok(out.into())
        })
    }

    pub(super) fn contains_token(&mut self, arguments: &[ExprId], context: Context) -> Outcome<bool> {
        let token = self.string(arguments[1], context)?;
        self.budget.spend(token.len() / 8)?;
        let wanted = token.trim_matches(is_space);
        let holds = self.with_items(arguments[0], context, |run, items| {
            for place in 0..items.len() {
                let text = run.atomize(items, place)?.text().unwrap_or("");
                run.budget.spend(text.len() / 2)?;
                if normalize_space(text).any(|word| word == wanted) {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        self.release_text(token);
        holds
    }
}
