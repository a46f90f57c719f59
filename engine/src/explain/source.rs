//! An expression together with its text, so that its parts can be quoted and edited.

use std::ops::Range;

use crate::expression::{Expr, ExprId, Expression, Language, Limits, Parser, Text, comment_length, is_space};
use crate::{Namespaces, Options, SubscriptionError};

pub(super) type Span = Range<usize>;

pub(super) struct Source<'o> {
    pub(super) text: String,
    pub(super) tree: Expression,
    pub(super) namespaces: Namespaces,
    pub(super) options: &'o Options,
    spans: Vec<Span>,
}

/// A change that may mend an expression.
#[derive(Clone, Default)]
pub(super) struct Edit {
    pub(super) replacements: Vec<(Span, String)>,
    pub(super) bindings: Vec<(String, String)>,
}

impl Edit {
    pub(super) fn of(span: Span, text: impl Into<String>) -> Self {
        Self { replacements: vec![(span, text.into())], bindings: Vec::new() }
    }
}

impl<'o> Source<'o> {
    pub(super) fn parse(text: &str, namespaces: &Namespaces, options: &'o Options) -> Result<Self, SubscriptionError> {
        let mut parser = Parser::new(Limits::of(options)).with_costs(&options.costs);
        let tree = parser.parse_as_written(text, namespaces, options.ignore_namespaces)?.clone();
        Ok(Self {
            text: without_comments(text),
            tree,
            namespaces: namespaces.clone(),
            options,
            spans: parser.spans().collect(),
        })
    }

    /// Another expression with the same prefixes.
    pub(super) fn beside(&self, text: &str) -> Option<Self> {
        Self::parse(text, &self.namespaces, self.options).ok()
    }

    /// The same, with more bindings.
    pub(super) fn rebound(&self, text: &str, bindings: &[(String, String)]) -> Option<Self> {
        let mut namespaces = self.namespaces.clone();
        bindings.iter().try_for_each(|(prefix, uri)| namespaces.bind(prefix, uri)).ok()?;
        Self::parse(text, &namespaces, self.options).ok()
    }

    pub(super) fn edited(&self, edit: &Edit) -> Option<Self> {
        self.rebound(&self.replaced(0..self.text.len(), &edit.replacements)?, &edit.bindings)
    }

    /// The text of `span` with replacements, unless they overlap or lie outside it.
    pub(super) fn replaced(&self, span: Span, replacements: &[(Span, String)]) -> Option<String> {
        let mut sorted: Vec<_> = replacements.iter().collect();
        sorted.sort_by_key(|(span, _)| (span.start, span.end));
        sorted.dedup();
        let (mut out, mut at) = (String::new(), span.start);
        for (old, new) in sorted {
            out.extend([self.text.get(at..old.start)?, new]);
            at = old.end;
        }
        Some(out + self.text.get(at..span.end)?)
    }

    pub(super) fn span(&self, id: ExprId) -> Span {
        let mut span = self.spans[id.0 as usize].clone();
        // These two may be made after the rest of a comparison with a list has been read.
        match *self.tree.expr(id) {
            Expr::Filter(nodes, predicates) if self.tree.list(predicates).is_empty() => return self.span(nodes),
            Expr::Union(list) if self.text[span.clone()].starts_with('(') => {
                let closing = self.signs(span.clone()).find(|&(_, sign, depth)| sign == b')' && depth == 0);
                let last = self.tree.list(list).last().map_or(0, |last| self.spans[last.0 as usize].end);
                span.end = closing.filter(|closing| closing.0 >= last).map_or(span.end, |closing| closing.0 + 1);
            }
            _ => {}
        }
        for _ in self.signs(span.clone()).map(|(_, _, depth)| depth).min().unwrap_or(0)..0 {
            span.start = self.text[..span.start].rfind('(').unwrap_or(0);
        }
        self.trimmed(span)
    }

    pub(super) fn written(&self, id: ExprId) -> &str {
        &self.text[self.span(id)]
    }

    /// Whether `id` is a comparison with a list, whose operands have no text of their own.
    pub(super) fn is_list(&self, id: ExprId) -> bool {
        let Expr::Or(list) = *self.tree.expr(id) else { return false };
        self.tree.list(list).first().is_none_or(|first| self.spans[first.0 as usize] == self.spans[id.0 as usize])
    }

    /// Cuts a path before each of its steps and predicates.
    pub(super) fn pieces(&self, id: ExprId) -> Vec<Span> {
        let span = self.span(id);
        let follows_a_slash = |at| self.text[..at].trim_end_matches(is_space).ends_with('/');
        let is_cut = |&(at, sign, depth): &(usize, u8, isize)| {
            depth == 0 && at > span.start && (sign == b'[' || b"/?".contains(&sign) && !follows_a_slash(at))
        };
        let cuts = self.signs(span.clone()).filter(is_cut).map(|(at, ..)| at);
        let cuts: Vec<_> = [span.start].into_iter().chain(cuts).chain([span.end]).collect();
        cuts.windows(2).map(|pair| self.trimmed(pair[0]..pair[1])).collect()
    }

    /// The name test that ends in `local`, with its prefix or URI. None if it is not in the text, or is a key after
    /// `?`.
    pub(super) fn name_span(&self, local: Text) -> Option<Span> {
        let Span { start, end } = local.span();
        let before = self.text.get(..end).map(|text| &text[..start])?;
        let trimmed = before.trim_end_matches(is_space);
        let is_in_prefix = |character: char| character.is_alphanumeric() || "*_-.".contains(character);
        let start = match trimmed.strip_suffix(':') {
            Some(prefixed) if !prefixed.ends_with(':') => prefixed.trim_end_matches(is_in_prefix).len(),
            _ if trimmed.ends_with('}') => trimmed.rfind("Q{")?,
            _ if trimmed.ends_with(['?', '\'', '"']) => return None,
            _ => start,
        };
        Some(start..end)
    }

    fn trimmed(&self, span: Span) -> Span {
        span.start..span.start + self.text[span].trim_end_matches(is_space).len()
    }

    /// The bytes outside quotes and URIs, each with its place and the number of brackets open around it.
    fn signs(&self, span: Span) -> impl Iterator<Item = (usize, u8, isize)> {
        let (mut closer, mut depth) = (None, 0);
        span.clone().zip(self.text[span].bytes()).filter_map(move |(at, byte)| {
            if closer.is_some() {
                closer.take_if(|closer| *closer == byte);
                return None;
            }
            depth -= isize::from(matches!(byte, b')' | b']'));
            let around = depth;
            match byte {
                b'\'' | b'"' => closer = Some(byte),
                b'{' => closer = Some(b'}'),
                b'(' | b'[' => depth += 1,
                _ => {}
            }
            Some((at, byte, around))
        })
    }
}

/// Each comment becomes as many spaces, so that brackets and quotes in it are not taken for the expression's.
fn without_comments(text: &str) -> String {
    let (mut out, mut rest) = (String::new(), if Language::of(text).is_some() { "" } else { text });
    while let Some(at) = rest.find(['\'', '"', '(']) {
        let (before, sign) = (&rest[..at], char::from(rest.as_bytes()[at]));
        let (comment, after) = (comment_length(&rest[at..]), &rest[at + 1..]);
        let length = comment.unwrap_or(1 + if sign == '(' { 0 } else { after.find(sign).map_or(0, |end| end + 1) });
        out.push_str(before);
        out.push_str(&if comment.is_some() { " ".repeat(length) } else { rest[at..at + length].into() });
        rest = &rest[at + length..];
    }
    let done = out.len();
    out + &text[done..]
}
