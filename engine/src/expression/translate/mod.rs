//! The other filter languages. Each is written out as XPath, which the one parser then reads.
//!
//! ```text
//! {"state": ["open"]}     flattened(?'state'[json-type()='string' and .='open'])
//! selector: NOT n > 5     $n<=5
//! ```

mod glob;
mod pattern;
mod selector;

use std::ops::Range;

use super::parser::Parsed;
use super::{SubscriptionError, is_space};
use crate::document::JsonType;

const SELECTOR: &str = "selector:";
/// A translation may be so many times as long as its text, on top of the limit on an expression. Only the combinations
/// of several `$or`, and conditions that are compared with each other, grow faster.
const MOST_GROWTH: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Language {
    Pattern,
    Selector,
}

/// A part of a pattern or a selector, for `explain`.
pub(crate) struct Clause {
    pub(crate) span: Range<usize>,
    /// The number of clauses around it.
    pub(crate) depth: usize,
    /// What it comes to by itself.
    pub(crate) xpath: String,
    /// The fields or the properties that it tests, unless it is made of other clauses. A field has dots between its
    /// keys.
    pub(crate) subjects: Vec<String>,
    /// The types of the values that can pass it, as far as they are known.
    pub(crate) types: Vec<JsonType>,
}

impl Language {
    /// None for XPath.
    #[inline]
    pub(crate) fn of(text: &str) -> Option<Self> {
        let text = text.trim_ascii_start();
        let is_selector = || text.strip_prefix(SELECTOR).is_some_and(|rest| rest.chars().next().is_none_or(is_space));
        if text.starts_with('{') { Some(Self::Pattern) } else { is_selector().then_some(Self::Selector) }
    }

    pub(super) fn translate(self, out: &mut Translation) -> Parsed<()> {
        match self {
            Self::Pattern => pattern::translate(out),
            Self::Selector => selector::translate(out),
        }
    }

    /// The clauses of a text that has been accepted, in the order written. Also tells whether they are all: the
    /// list ends after `most`, or once it is longer than one translation may be. A clause alone can take more room
    /// than the whole, where its neighbours kept it from being multiplied out.
    pub(crate) fn clauses(self, text: &str, most: usize, max_bytes: usize) -> (Vec<Clause>, bool) {
        let (mut out, mut clauses) = (Translation::new(text, String::new(), usize::MAX, max_bytes), Vec::new());
        let listed = match self {
            Self::Pattern => pattern::list_clauses(&mut out, most + 1, &mut clauses),
            Self::Selector => selector::list_clauses(&mut out, most + 1, &mut clauses),
        };
        let are_all = listed.is_ok() && clauses.len() <= most;
        clauses.truncate(most);
        (clauses, are_all)
    }
}

/// The XPath for a text, while it is written.
pub(super) struct Translation<'t> {
    source: &'t str,
    /// It is appended to what the caller has put there.
    pub(super) xpath: String,
    /// Pairs of an offset in the XPath and the offset in the source that it comes from.
    marks: Vec<(usize, usize)>,
    /// The expressions after `XPATH` in a selector, each with the offset of its opening quote.
    pub(super) embedded: Vec<(String, usize)>,
    max_depth: usize,
    most_bytes: usize,
}

impl<'t> Translation<'t> {
    pub(super) fn new(source: &'t str, xpath: String, max_depth: usize, max_bytes: usize) -> Self {
        let most_bytes = max_bytes.saturating_add(MOST_GROWTH * source.len()).min(i32::MAX as usize);
        Self { source, xpath, marks: Vec::new(), embedded: Vec::new(), max_depth, most_bytes }
    }

    /// Points an error in the XPath at the source.
    pub(super) fn in_source(&self, error: &SubscriptionError) -> SubscriptionError {
        let before = self.marks.iter().take_while(|mark| Some(mark.0) <= error.offset()).last();
        self.error(before.map_or(0, |mark| mark.1), error.cause())
    }

    /// The same for an error in the embedded expression whose opening quote is at `quote`.
    pub(super) fn in_embedded(&self, quote: usize, error: &SubscriptionError) -> SubscriptionError {
        let step = |at: usize, _| at + 1 + usize::from(self.source.as_bytes()[at] == b'\'');
        self.error((0..error.offset().unwrap_or(0)).fold(quote + 1, step), format!("in this XPath, {}", error.cause()))
    }

    #[cold]
    fn error(&self, offset: usize, cause: impl Into<String>) -> SubscriptionError {
        SubscriptionError::at(self.source, offset, cause)
    }

    fn check_depth(&self, depth: usize, offset: usize) -> Parsed<()> {
        if depth <= self.max_depth {
            return Ok(());
        }
        let cause = format!(
            "this is nested more than {} deep; split it, or raise the limit (max_expression_depth)",
            self.max_depth
        );
        Err(self.error(offset, cause))
    }

    /// What follows comes from this offset in the source.
    fn mark(&mut self, offset: usize) -> Parsed<()> {
        if self.xpath.len() > self.most_bytes {
            let cause = "its alternatives make too many combinations; split it into several subscriptions, \
                         or raise the limit (max_expression_bytes)";
            return Err(self.error(offset, cause));
        }
        self.marks.push((self.xpath.len(), offset));
        Ok(())
    }

    fn push(&mut self, text: &str) {
        self.xpath.push_str(text);
    }

    /// Writes each item, with `separator` between them.
    fn join<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        separator: &str,
        mut write: impl FnMut(&mut Self, T) -> Parsed<()>,
    ) -> Parsed<()> {
        items.into_iter().enumerate().try_for_each(|(place, item)| {
            self.push(if place > 0 { separator } else { "" });
            write(self, item)
        })
    }

    /// What `write` writes, by itself. It uses up room all the same.
    fn apart(&mut self, write: impl FnOnce(&mut Self) -> Parsed<()>) -> Parsed<String> {
        write(self)?;
        self.most_bytes = self.most_bytes.saturating_sub(self.xpath.len());
        Ok(std::mem::take(&mut self.xpath))
    }
}

/// Appends a text as an XPath string.
pub(crate) fn push_literal(out: &mut String, text: &str) {
    match (text.contains('\''), text.contains('"')) {
        (false, _) => out.extend(["'", text, "'"]),
        (true, false) => out.extend(["\"", text, "\""]),
        (true, true) => out.extend(["'", &text.replace('\'', "''"), "'"]),
    }
}

/// Whether an integer has neighbours that are the same double, so that only its digits tell it from them.
fn is_long_integer(number: &str) -> bool {
    let digits = number.strip_prefix('-').unwrap_or(number);
    digits.bytes().all(|byte| byte.is_ascii_digit()) && !digits.parse::<u64>().is_ok_and(|value| value < 1 << 53)
}
