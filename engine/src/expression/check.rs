//! Refuses wrong types, and comparisons that are valid XPath but can only be mistakes.

use super::error::shown;
use super::parser::{Parsed, Reader};
use super::{Comparison, Expr, ExprId, Function, Start, Type, number};
use crate::expression::text::Moment;

/// From here on, neighbouring integers are the same `f64`.
const FIRST_INEXACT_INTEGER: f64 = (1u64 << 53) as f64;

fn is_bare_date(text: &str) -> bool {
    text.matches('-').count() == 2 && Moment::parse(text).is_some()
}

impl Reader<'_> {
    pub(super) fn check_nodes(&self, id: ExprId, user: &str) -> Parsed<()> {
        let found = match self.tree().type_of(id) {
            Type::Nodes => return Ok(()),
            _ if self.is_list(id) => return Err(self.misplaced_list(id)),
            Type::Date => "a date",
            Type::Boolean => "true or false",
            Type::Number => "a number",
            Type::String => "a string",
        };
        let advice = match (user, self.tree().expr(id)) {
            ("|", _) => "; to join conditions, write `or`",
            (_, Expr::Literal(_)) => "; write a path without quotes",
            (_, Expr::Compare(..)) | ("! map", Expr::And(_) | Expr::Or(_) | Expr::Call(..)) => {
                "; put the test in a predicate, as in `a[b = 1]`"
            }
            _ => "",
        };
        Err(self.cursor.error(self.start_of(id), format!("`{user}` needs a path, but this is {found}{advice}")))
    }

    /// For an operand that is to be read as a string or a number.
    pub(super) fn check_no_date(&self, id: ExprId) -> Parsed<()> {
        if self.tree().type_of(id) != Type::Date {
            return Ok(());
        }
        let cause = "a date is no string or number, and can only be compared with another date";
        Err(self.cursor.error(self.start_of(id), cause))
    }

    pub(super) fn check_comparison(&self, comparison: Comparison, left: ExprId, right: ExprId) -> Parsed<()> {
        for (side, other) in [(left, right), (right, left)] {
            if let Some(cause) = self.mistake(comparison, side, other) {
                return Err(self.cursor.error(self.start_of(side), cause));
            }
        }
        Ok(())
    }

    #[inline]
    fn mistake(&self, comparison: Comparison, side: ExprId, other: ExprId) -> Option<String> {
        let tree = self.tree();
        let mut written = self.cursor;
        written.offset = self.start_of(side);
        match *tree.expr(side) {
            _ if tree.type_of(other) == Type::Date && tree.type_of(side) != Type::Date => {
                let name =
                    if matches!(tree.expr(other), Expr::Call(Function::Date, _)) { "xs:date" } else { "xs:dateTime" };
                let example = match (*tree.expr(side), tree.type_of(side)) {
                    (Expr::Literal(text), _) if Moment::parse(tree.str(text)).is_some() => {
                        format!("'{}'", shown(tree.str(text)))
                    }
                    (Expr::Literal(_), _) | (_, Type::Number | Type::Boolean) => "'2026-03-01'".into(),
                    _ => "...".into(),
                };
                Some(format!("a date can only be compared with a date; write this side as {name}({example})"))
            }
            Expr::Path(Start::Context, steps) if matches!(written.ahead(0), b't' | b'f' | b'n') => {
                let name = written.name();
                let is_bare = written.ahead(0) != b':'
                    && matches!(tree.steps(steps), [step] if tree.list(step.predicates).is_empty());
                let value = match name {
                    "true" | "false" if is_bare => name,
                    "null" if is_bare => "",
                    _ => return None,
                };
                Some(format!(
                    "a bare `{name}` is the name of a child element; write '{value}' for the value, or ./{name} for the element"
                ))
            }
            Expr::Arithmetic(..) if written.rest().get(..10).is_some_and(is_bare_date) => {
                let date = &written.rest()[..10];
                Some(format!(
                    "without quotes this is a subtraction; write '{date}', or xs:date('{date}') on both sides"
                ))
            }
            Expr::Literal(text)
                if !comparison.is_equality()
                    && matches!(tree.expr(other), Expr::Call(..))
                    && Moment::parse(tree.str(text)).is_some()
                    && number::parse(tree.str(text)).is_nan() =>
            {
                Some("only numbers and dates have an order; write xs:dateTime(...) on both sides".into())
            }
            _ if tree.type_of(other) != Type::Nodes => None,
            Expr::Call(Function::True | Function::False, _) => {
                let name = written.name();
                Some(format!(
                    "comparing a path with {name}() tests only whether it exists; write '{name}' to test its value"
                ))
            }
            Expr::Literal(text) if !comparison.is_equality() && number::parse(tree.str(text)).is_nan() => {
                let (is_date, text) = (Moment::parse(tree.str(text)).is_some(), shown(tree.str(text)));
                let advice = match is_date {
                    true => {
                        format!("to compare dates, write xs:dateTime(...) on both sides, as in xs:dateTime('{text}')")
                    }
                    false => "write a number, use `=` or starts-with(), or compare dates with xs:dateTime()".into(),
                };
                Some(format!("'{text}' is not a number, so ordering a path against it is never true; {advice}"))
            }
            Expr::Number(value) if comparison.is_equality() && value.abs() >= FIRST_INEXACT_INTEGER => {
                written.offset += written.rest().find(|character: char| character.is_ascii_digit())?;
                let start = written.offset;
                written.number();
                let digits = &written.text[start..written.offset];
                let sign = if value < 0.0 { "-" } else { "" };
                // With a point or an exponent it is a measure, which nobody expects to be exact.
                digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| {
                    let digits = shown(digits);
                    format!(
                        "an integer this large also equals its neighbours; write '{sign}{digits}' to compare digits"
                    )
                })
            }
            _ => None,
        }
    }
}
