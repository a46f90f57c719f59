//! Why a subscription was refused.

use std::fmt;

/// How many characters an excerpt shows on each side of the place.
const WINDOW: usize = 60;

/// The class of a [`SubscriptionError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SubscriptionErrorKind {
    /// The expression or the namespace binding is wrong.
    Invalid,
    /// Another subscription has the id.
    IdInUse,
}

/// A refused subscription or namespace binding. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SubscriptionError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    kind: SubscriptionErrorKind,
    cause: String,
    id: Option<u32>,
    line: Option<u64>,
    place: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Place {
    offset: usize,
    column: usize,
    excerpt: String,
}

impl SubscriptionError {
    #[cold]
    pub(crate) fn new(cause: impl Into<String>) -> Self {
        let kind = SubscriptionErrorKind::Invalid;
        Self(Box::new(Details { kind, cause: cause.into(), id: None, line: None, place: None }))
    }

    #[cold]
    pub(super) fn at(expression: &str, offset: usize, cause: impl Into<String>) -> Self {
        let (before, after) = expression.split_at(offset);
        let passed = before.chars().count();
        let mut line = String::from(if passed > WINDOW { "..." } else { "" });
        let indent = line.len() + passed.min(WINDOW);
        line.extend(
            before.chars().skip(passed.saturating_sub(WINDOW)).chain(after.chars().take(WINDOW)).map(printable),
        );
        if after.chars().nth(WINDOW).is_some() {
            line.push_str("...");
        }
        let mut error = Self::new(cause);
        error.0.place = Some(Place { offset, column: passed + 1, excerpt: format!("{line}\n{:indent$}^", "") });
        error
    }

    pub(crate) fn id_in_use(id: u32) -> Self {
        let mut error = Self::new("the id is in use; choose another, or replace the subscription").with_id(id);
        error.0.kind = SubscriptionErrorKind::IdInUse;
        error
    }

    pub(crate) fn with_id(mut self, id: u32) -> Self {
        self.0.id = Some(id);
        self
    }

    /// Moves it to a line of a file, where so many characters stand before the expression.
    pub(crate) fn in_line(mut self, line: u64, indent: usize) -> Self {
        self.0.line = Some(line);
        self.0.place.iter_mut().for_each(|place| place.column += indent);
        self
    }

    /// The number of its line, if it comes from a subscriptions file.
    pub fn line(&self) -> Option<u64> {
        self.0.line
    }

    /// Whether the expression or the id is at fault.
    pub fn kind(&self) -> SubscriptionErrorKind {
        self.0.kind
    }

    /// What is wrong and what to write instead, without the id or the place.
    pub fn cause(&self) -> &str {
        &self.0.cause
    }

    /// The id of the refused subscription.
    pub fn id(&self) -> Option<u32> {
        self.0.id
    }

    /// The place in the expression, in bytes from 0.
    pub fn offset(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.offset)
    }

    /// The place in the expression, or in the line of a file, in characters from 1.
    pub fn column(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.column)
    }

    /// Two lines: the expression, or a window of a long one, and a caret under the place.
    pub fn excerpt(&self) -> Option<&str> {
        self.0.place.as_ref().map(|place| place.excerpt.as_str())
    }
}

impl fmt::Display for SubscriptionError {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.line(), self.id()) {
            (Some(line), _) => write!(out, "line {line}{} ", if self.column().is_some() { "," } else { ":" })?,
            (_, Some(id)) => write!(out, "subscription {id}: ")?,
            _ => {}
        }
        if let Some(column) = self.column() {
            write!(out, "column {column}: ")?;
        }
        out.write_str(self.cause())
    }
}

impl std::error::Error for SubscriptionError {}

/// The user's text, cut and cleaned to stand in a one-line message.
pub(crate) fn shown(text: &str) -> String {
    let cut = if text.chars().nth(WINDOW).is_some() { "..." } else { "" };
    text.chars().take(WINDOW).map(printable).chain(cut.chars()).collect()
}

fn printable(character: char) -> char {
    if character.is_control() || character.is_whitespace() { ' ' } else { character }
}
