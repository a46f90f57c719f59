//! Words for syntax errors, with the XPath spelling of what people bring from other languages.

use super::SubscriptionError;
use super::cursor::Cursor;
use super::error::shown;

/// What may stand where an operator should, and the operator that was meant.
const OPERATORS: [(&str, &str); 19] = [
    ("==", "="),
    ("<>", "!="),
    ("&&", "and"),
    ("||", "or"),
    ("&lt;", "<"),
    ("&gt;", ">"),
    ("%", "mod"),
    ("\\", "/"),
    ("≠", "!="),
    ("≤", "<="),
    ("≥", ">="),
    ("and", "and"),
    ("or", "or"),
    ("eq", "="),
    ("ne", "!="),
    ("lt", "<"),
    ("le", "<="),
    ("gt", ">"),
    ("ge", ">="),
];

impl Cursor<'_> {
    #[cold]
    pub(super) fn error(&self, offset: usize, cause: impl Into<String>) -> SubscriptionError {
        SubscriptionError::at(self.text, offset, cause)
    }

    #[cold]
    pub(super) fn unclosed(&self, open: usize, close: u8) -> SubscriptionError {
        let (opening, closing) = (char::from(self.text.as_bytes()[open]), char::from(close));
        self.error(open, format!("this `{opening}` is never closed; add `{closing}`"))
    }

    #[cold]
    pub(super) fn expected(&self, wanted: &str) -> SubscriptionError {
        let token = self.token();
        let Some(first) = token.chars().next() else {
            return self.error(self.offset, format!("expected {wanted}, but the expression ends"));
        };
        let advice = match first {
            '‘' | '’' | '“' | '”' | '„' | '`' | '´' => "; write a straight quote, ' or \"",
            '!' => "; to negate, write `not(...)`",
            _ => "",
        };
        let found = match first {
            _ if first.is_control() || first.is_whitespace() => format!("the character U+{:04X}", u32::from(first)),
            _ => format!("`{}`", shown(token)),
        };
        self.error(self.offset, format!("expected {wanted}, found {found}{advice}"))
    }

    /// For what follows a whole operand and cannot.
    #[cold]
    pub(super) fn expected_operator(&self, wanted: &str) -> SubscriptionError {
        if self.at_map() {
            return self.error(self.offset, "`!` can only stand outside all brackets, before a final `map{...}`");
        }
        let token = self.token();
        let is_here = |wrong: &str| match self.at_name() {
            true => token.eq_ignore_ascii_case(wrong),
            false => self.rest().starts_with(wrong),
        };
        match OPERATORS.iter().find(|(wrong, _)| is_here(wrong)) {
            Some((wrong, right)) => {
                let written = &self.rest()[..wrong.len()];
                self.error(self.offset, format!("`{written}` is not an operator; write `{right}`"))
            }
            None => self.expected(wanted),
        }
    }

    /// The name or the one character that stands here.
    fn token(&self) -> &str {
        match { *self }.name() {
            "" => &self.rest()[..self.rest().chars().next().map_or(0, char::len_utf8)],
            name => name,
        }
    }
}

/// Says that `name` is no `kind`, and suggests the known name that it may be a slip for.
pub(super) fn unknown<'k>(kind: &str, name: &str, known: impl Iterator<Item = &'k str> + Clone) -> String {
    let name = shown(name);
    let plain = |name: &str| name.rsplit(':').next().unwrap_or_default().to_ascii_lowercase();
    let nearest = known.clone().map(|known| (strsim::osa_distance(&plain(&name), &plain(known)), known)).min();
    match nearest {
        Some((distance, known)) if distance <= (known.len() / 3).min(2) => {
            format!("unknown {kind} `{name}`; did you mean `{known}`?")
        }
        _ => format!("unknown {kind} `{name}`; use one of {}", known.collect::<Vec<_>>().join(", ")),
    }
}
