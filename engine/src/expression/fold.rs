//! Puts its value in the place of each part that reads nothing of a message.
//!
//! `/a > 7 * 1000` becomes `/a > 7000`, and `/b = lower-case('Tea')` becomes `/b = 'tea'`. The evaluator works those
//! out.

use super::eval::{Evaluator, Focus, Value};
use super::{Expr, ExprId, Expression, Function, List, Type};
use crate::document::{Decoded, Document, Tape};

/// A number can be written with hundreds of digits. Folding stops once it has added this much text for each byte.
const GROWTH: usize = 4;

impl Expression {
    /// Whether `expr` gives the same for every message if its operands do.
    pub(super) fn is_pure(expr: Expr) -> bool {
        match expr {
            Expr::Union(_) | Expr::Filter(..) | Expr::Path(..) | Expr::Property(_) | Expr::Variable(..) => false,
            Expr::Call(function, _) => function.is_pure(),
            _ => true,
        }
    }

    /// `is_constant` tells the parts that read nothing of a message.
    pub(super) fn fold(&mut self, is_constant: impl Fn(ExprId) -> bool, evaluator: &mut Evaluator) {
        let mut largest = Vec::from_iter(Some(self.root).filter(|&root| is_constant(root)));
        for (id, &expr) in (0..).map(ExprId).zip(&self.exprs) {
            if !is_constant(id) {
                self.for_each_part(expr, |part, _| largest.extend(is_constant(part).then_some(part)));
            }
        }
        let (mut decoded, most_bytes) = (Decoded::default(), (1 + GROWTH) * self.text_len() + 1024);
        let document = Document::new(Tape::empty(), &mut decoded);
        let mut steps_left = evaluator.bounds.work_budget as u64;
        for id in largest {
            // A date stays a date, and it is its argument that becomes a number.
            let (value_type, place) = match *self.expr(id) {
                Expr::Literal(_) | Expr::Number(_) => continue,
                _ if matches!(self.type_of(id), Type::Items(_) | Type::Nodes) => continue,
                Expr::Call(Function::Date | Function::DateTime, arguments) => (Type::Date, self.list(arguments)[0]),
                _ => (self.type_of(id), id),
            };
            let mut text = String::new();
            let (value, steps) =
                evaluator.compute(self, id, &document, Focus::DOCUMENT, steps_left, (&mut text, &mut Vec::new()));
            steps_left = steps_left.saturating_sub(steps);
            let folded = match (value, value_type) {
                (Ok(Value::Number(truth)), Type::Boolean) => {
                    Expr::Call(if truth == 0.0 { Function::False } else { Function::True }, List::default())
                }
                (Ok(Value::Number(number)), _) if value_type == Type::Number || !number.is_nan() => {
                    Expr::Number(number)
                }
                (Ok(Value::Text), _) if self.text_len() + text.len() <= most_bytes => {
                    Expr::Literal(self.push_text(&text))
                }
                _ => continue,
            };
            self.replace(place, folded);
        }
    }
}
