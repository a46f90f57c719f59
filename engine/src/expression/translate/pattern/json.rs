//! The values in a pattern's JSON, each of which knows where it is written.

use std::borrow::Cow;
use std::ops::Range;

use serde_json::value::RawValue;

use crate::document::JsonType;
use crate::expression::SubscriptionError;
use crate::expression::parser::Parsed;

/// It is well-formed.
#[derive(Clone, Copy)]
pub(super) struct Json<'t> {
    whole: &'t str,
    pub(super) written: &'t str,
}

impl<'t> Json<'t> {
    pub(super) fn parse(whole: &'t str) -> Parsed<Self> {
        let value = serde_json::from_str::<&RawValue>(whole).map_err(|error| malformed(whole, 0, &error))?;
        Ok(Self { whole, written: value.get() })
    }

    pub(super) fn span(self) -> Range<usize> {
        let start = self.written.as_ptr().addr() - self.whole.as_ptr().addr();
        start..start + self.written.len()
    }

    pub(super) fn json_type(self) -> JsonType {
        JsonType::starting_with(self.written.as_bytes()[0])
    }

    #[cold]
    pub(super) fn refuse(self, cause: impl Into<String>) -> SubscriptionError {
        SubscriptionError::at(self.whole, self.span().start, cause)
    }

    /// None for another type.
    pub(super) fn string(self) -> Parsed<Option<Cow<'t, str>>> {
        Ok(match self.written.strip_prefix('"') {
            None => None,
            Some(rest) if !rest.contains('\\') => Some(rest[..rest.len() - 1].into()),
            Some(_) => {
                let decoded = serde_json::from_str::<String>(self.written);
                Some(decoded.map_err(|error| malformed(self.whole, self.span().start, &error))?.into())
            }
        })
    }

    /// The items of an array, or the keys and values of an object in turn.
    pub(super) fn parts(self) -> impl Iterator<Item = Self> {
        let mut rest = &self.written[1..self.written.len() - 1];
        std::iter::from_fn(move || {
            let text = rest.trim_start_matches([',', ':', ' ', '\t', '\r', '\n']);
            let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
            let written = values.next()?.expect("it is well-formed").get();
            rest = &text[values.byte_offset()..];
            Some(Self { written, ..self })
        })
    }

    /// The keys and values of an object.
    pub(super) fn members(self) -> impl Iterator<Item = (Self, Self)> {
        let mut parts = self.parts();
        std::iter::from_fn(move || parts.next().zip(parts.next()))
    }
}

/// `error` is about the text from `start` on.
#[cold]
fn malformed(whole: &str, start: usize, error: &serde_json::Error) -> SubscriptionError {
    let line: usize = whole[start..].split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let (offset, text) =
        (whole.floor_char_boundary(start + line + error.column().saturating_sub(1)), error.to_string());
    let cause = match text.split(" at line ").next().unwrap_or_default() {
        _ if error.is_eof() => "it ends too soon; in a file, a pattern takes one line",
        _ if whole[..offset].trim_end().ends_with(',') && whole[offset..].starts_with(['}', ']']) => {
            "it has a comma too many"
        }
        _ if whole[offset..].starts_with('\'') => "strings and keys take double quotes",
        "expected ident" => "expected true, false or null; a string takes double quotes",
        cause if cause.contains("surrogate") || cause.contains("hex escape") => "an escape is half a surrogate pair",
        cause => cause,
    };
    SubscriptionError::at(whole, offset, format!("the pattern is not valid JSON: {cause}"))
}
