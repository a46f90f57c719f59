//! Refuses wrong types, and comparisons that are valid XPath but can only be mistakes.

use super::error::shown;
use super::parser::{Parsed, Reader};
use super::{Comparison, Expr, ExprId, Function, Kinds, Start, SubscriptionError, Type, number};
use crate::expression::text::Moment;

/// From here on, neighbouring integers are the same `f64`.
const FIRST_INEXACT_INTEGER: f64 = (1u64 << 53) as f64;

const BARS: &str = "`||` joins strings; to join conditions, write `or`";

fn is_bare_date(text: &str) -> bool {
    text.matches('-').count() == 2 && Moment::parse(text).is_some()
}

fn described(kinds: Kinds) -> &'static str {
    match kinds.single() {
        Kinds::NODE => "a path",
        Kinds::BOOLEAN => "true or false",
        Kinds::TEXT | Kinds::UNTYPED => "a string",
        Kinds::MOMENT => "a date",
        Kinds::DURATION => "a duration",
        _ if kinds.is_within(Kinds::NUMERIC) => "a number",
        _ => "a sequence of values",
    }
}

/// Whether `other` is sure to be of a kind that `side` can never be read as.
fn lacks(kind: Kinds, side: Kinds, other: Kinds) -> bool {
    other.single() == kind && side.single() != Kinds::NONE && !side.has(kind.with(Kinds::STORED))
}

impl Reader<'_> {
    #[cold]
    pub(super) fn no_path(&self, id: ExprId, user: &str) -> SubscriptionError {
        let advice = match (user, self.tree().expr(id)) {
            ("|", _) => "; to join conditions, write `or`",
            (_, Expr::Literal(_)) => "; write a path without quotes",
            (_, Expr::Compare(..)) | ("! map", Expr::And(_) | Expr::Or(_) | Expr::Call(..)) => {
                "; put the test in a predicate, as in `a[b = 1]`"
            }
            _ => "",
        };
        self.refuse(id, format!("`{user}` needs a path, but this is {}{advice}", described(self.tree().kinds_of(id))))
    }

    /// Whether it is a list that is sure to start with two values.
    #[inline]
    fn has_several_values(&self, id: ExprId) -> bool {
        let tree = self.tree();
        let is_value = |&member: &ExprId| {
            matches!(tree.type_of(member), Type::Boolean | Type::Number | Type::String)
                || matches!(tree.expr(member), Expr::Call(Function::Exact, _))
        };
        matches!(*tree.expr(id), Expr::Sequence(list) if tree.list(list).get(..2).is_some_and(|two| two.iter().all(is_value)))
    }

    #[inline]
    pub(super) fn check_condition(&mut self, id: ExprId) -> Parsed<()> {
        if self.has_several_values(id) {
            return Err(self.refuse(id, "a list of values is no condition; compare it, as in `a = ('x', 'y')`"));
        }
        let joined = || self.joined_by_bars(id).iter().map(|&operand| self.tree().type_of(operand));
        if joined().any(|own| own == Type::Boolean) && joined().all(|own| matches!(own, Type::Boolean | Type::Nodes)) {
            return Err(self.refuse(id, BARS));
        }
        if self.is_list(id) { self.item(id).map(drop) } else { Ok(()) }
    }

    /// The operands of `id`, if it is written with `||`.
    #[inline]
    fn joined_by_bars(&self, id: ExprId) -> &[ExprId] {
        let Expr::Call(Function::Concat, list) = *self.tree().expr(id) else { return &[] };
        Some(self.tree().list(list)).filter(|operands| self.start_of(operands[0]) == self.start_of(id)).unwrap_or(&[])
    }

    /// For the open list from `first` on.
    pub(super) fn check_conditions(&mut self, first: usize) -> Parsed<()> {
        self.convert_each(first, |this, operand| this.check_condition(operand).map(|()| operand))
    }

    /// An argument that is read as one string or number.
    #[inline]
    pub(super) fn single_value(&mut self, id: ExprId) -> Parsed<ExprId> {
        if self.has_several_values(id) {
            let cause = "one value is wanted here, and not a list; to try each, write `some $x in (...) satisfies ...`";
            return Err(self.refuse(id, cause));
        }
        if self.is_typed(id) { self.item(id) } else { Ok(id) }
    }

    /// Refuses a calculation that can have no result although its operands have values.
    pub(super) fn check_operands(&self, result: ExprId, operands: &[ExprId]) -> Parsed<ExprId> {
        let kinds = |&id: &ExprId| self.tree().kinds_of(id).single();
        if kinds(&result) != Kinds::NONE || operands.iter().any(|id| kinds(id) == Kinds::NONE) {
            return Ok(result);
        }
        let found: Vec<_> = operands.iter().map(kinds).map(described).collect();
        let advice = match operands.iter().any(|id| kinds(id).has(Kinds::MOMENT.with(Kinds::DURATION))) {
            true => "; a date takes another date or a duration, as in `xs:date(a) + xs:dayTimeDuration('P1D')`",
            false => "",
        };
        Err(self.refuse(result, format!("this cannot be worked out for {}{advice}", found.join(" and "))))
    }

    /// Unlike `<`, `lt` can order strings.
    pub(super) fn check_value_comparison(&self, comparison: Comparison, left: ExprId, right: ExprId) -> Parsed<()> {
        let is_text = |id| self.tree().type_of(id) == Type::String;
        self.check_comparison(if is_text(left) || is_text(right) { Comparison::Equal } else { comparison }, left, right)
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
            _ if lacks(Kinds::DURATION, tree.kinds_of(side), tree.kinds_of(other)) => {
                Some("a duration can only be compared with a duration, such as xs:dayTimeDuration('P1DT2H')".into())
            }
            _ if lacks(Kinds::MOMENT, tree.kinds_of(side), tree.kinds_of(other)) => {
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
            // As in `a = 1 || b = 2`.
            Expr::Compare(_, left, right)
                if [left, right].iter().any(|&own| !self.joined_by_bars(own).is_empty())
                    && !self.cursor.text[..self.start_of(side)].trim_end().ends_with('(') =>
            {
                Some(BARS.into())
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
                let digits = self.digits(side);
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
