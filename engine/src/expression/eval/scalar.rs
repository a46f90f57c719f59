//! Booleans and numbers: operators and conversions.

use super::goal::Goal;
use super::memo::Kept;
use super::shared::is_aggregate;
use super::{Context, Outcome, Run};
use crate::expression::{Arithmetic, Expr, ExprId, Type, is_space, number};

/// The work of one operator or call, apart from its operands.
pub(super) const OPERATION: usize = 3;

impl Run<'_, '_> {
    /// Whether a predicate keeps the context node.
    #[inline]
    pub(super) fn keeps(&mut self, predicate: ExprId, context: Context) -> Outcome<bool> {
        match self.expression.type_of(predicate) {
            _ if context.node.is_foreign() => self.keeps_foreign(predicate, context),
            Type::Number => Ok(self.number(predicate, context)? == f64::from(context.position)),
            Type::Items(_) => self.truth_of_items(predicate, context, Some(context.position)),
            _ => self.boolean(predicate, context),
        }
    }

    #[cold]
    fn keeps_foreign(&mut self, predicate: ExprId, context: Context) -> Outcome<bool> {
        self.at(context, |run, context| run.keeps(predicate, context))
    }

    pub(super) fn boolean(&mut self, id: ExprId, context: Context) -> Outcome<bool> {
        self.budget.spend(OPERATION)?;
        match self.expression.type_of(id) {
            Type::Number => return self.number(id, context).map(|number| number != 0.0 && !number.is_nan()),
            Type::Date => return self.number(id, context).map(|instant| !instant.is_nan()),
            Type::String => return self.has_text(id, context),
            Type::Items(_) => return self.truth_of_items(id, context, None),
            Type::Boolean | Type::Nodes => {}
        }
        let key = self.memo_key(id, context);
        if let Some(&mut Kept::Boolean(value)) = self.recall(id, key) {
            return Ok(value);
        }
        let value = match *self.expression.expr(id) {
            Expr::Or(operands) => self.any_holds(id, self.expression.list(operands), context)?,
            Expr::And(operands) => !self.any_is(false, self.expression.list(operands), context)?,
            Expr::Compare(comparison, left, right) => self.compare(comparison, left, right, context)?,
            Expr::Call(function, arguments) if self.expression.type_of(id) == Type::Boolean => {
                self.call_for_boolean(id, function, self.expression.list(arguments), context)?
            }
            Expr::If(condition, then, otherwise) => {
                let branch = if self.boolean(condition, context)? { then } else { otherwise };
                self.boolean(branch, context)?
            }
            Expr::Bind(..) | Expr::Variable(..) => self.truth_of_items(id, context, None)?,
            _ => self.find(id, context, &Goal::Exists)?.is_some(),
        };
        if key.is_some() {
            self.keep(id, key, Kept::Boolean(value));
        }
        Ok(value)
    }

    pub(super) fn any_is(&mut self, wanted: bool, operands: &[ExprId], context: Context) -> Outcome<bool> {
        for &operand in operands {
            if self.boolean(operand, context)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn exists(&mut self, id: ExprId, context: Context) -> Outcome<bool> {
        match self.expression.type_of(id) {
            Type::Nodes | Type::Date => self.boolean(id, context),
            _ => Ok(self.count(id, context)? > 0),
        }
    }

    fn has_text(&mut self, id: ExprId, context: Context) -> Outcome<bool> {
        let text = self.string(id, context)?;
        let has_text = !text.is_empty();
        self.release_text(text);
        Ok(has_text)
    }

    pub(super) fn number(&mut self, id: ExprId, context: Context) -> Outcome<f64> {
        self.budget.spend(OPERATION)?;
        match (self.expression.expr(id), self.expression.type_of(id)) {
            (&Expr::Number(value), _) => return Ok(value),
            (_, Type::Boolean) => return self.boolean(id, context).map(f64::from),
            (_, Type::String | Type::Nodes) => return self.read_string(id, context),
            (_, Type::Items(_)) => return self.number_of_items(id, context, |value| value.number()),
            (_, Type::Number | Type::Date) => {}
        }
        let key = self.memo_key(id, context);
        if let Some(&mut Kept::Number(value)) = self.recall(id, key) {
            return Ok(value);
        }
        let value = match *self.expression.expr(id) {
            Expr::Arithmetic(operator, left, right) => {
                let (left, right) = (self.number(left, context)?, self.number(right, context)?);
                if operator == Arithmetic::Modulo {
                    // A remainder takes a step for each bit of the quotient.
                    self.budget.spend(((left / right).abs().log2() as usize).min(2048))?;
                }
                operator.apply(left, right)
            }
            Expr::Negate(operand) => -self.number(operand, context)?,
            Expr::Call(function, _) if is_aggregate(function) && self.is_worth_sharing(id, context) => {
                self.shared_number(id, context)?
            }
            Expr::Call(function, arguments) => {
                self.call_for_number(function, self.expression.list(arguments), context)?
            }
            _ => self.number_of_items(id, context, |value| value.number())?,
        };
        if key.is_some() {
            self.keep(id, key, Kept::Number(value));
        }
        Ok(value)
    }

    fn read_string(&mut self, id: ExprId, context: Context) -> Outcome<f64> {
        let text = self.string(id, context)?;
        let number = self.read_number(&text);
        self.release_text(text);
        number
    }

    /// Long text costs only as far as it could be a number, so that ancestors of prose are cheap to test.
    #[inline]
    pub(super) fn read_number(&mut self, text: &str) -> Outcome<f64> {
        let mut read = text.len();
        if read > 32 {
            let could_belong = |byte: &u8| byte.is_ascii_digit() || b"+-.eE".contains(byte) || is_space((*byte).into());
            read = text.bytes().take_while(could_belong).count();
        }
        self.budget.spend(2 + read / 2)?;
        Ok(if read == text.len() { number::parse(text) } else { f64::NAN })
    }

    pub(super) fn sum(&mut self, id: ExprId, context: Context) -> Outcome<f64> {
        if self.expression.type_of(id) != Type::Nodes {
            return self.number(id, context);
        }
        let (nodes, mut sum) = (self.select(id, context)?, 0.0);
        for &node in &nodes {
            sum += self.read_number(self.tree.value(node))?;
        }
        self.release_list(nodes);
        Ok(sum)
    }
}

/// Halves go up, and what rounds up to zero keeps its minus sign.
pub(super) fn round(number: f64) -> f64 {
    let floor = number.floor();
    if number - floor >= 0.5 { (floor + 1.0).copysign(number) } else { floor }
}
