//! A choice is a long `or` that tests one thing for equality with constants of one type.
//! The parser sorts its operands, so that a value is looked up and not compared with each.

use std::cmp::Ordering;
use std::mem::discriminant;

use super::parser::{Parser, Reader};
use super::{Comparison, Expr, ExprId, Expression, Type};

const FEWEST_OPERANDS: usize = 4;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Constant<'e> {
    Text(&'e str),
    Number(f64),
}

#[derive(Clone, Copy)]
pub(crate) struct Choice<'e> {
    expression: &'e Expression,
    operands: &'e [ExprId],
    /// What is tested: nodes or a string.
    pub(crate) subject: ExprId,
    pub(crate) is_numeric: bool,
}

impl Choice<'_> {
    pub(crate) fn contains(&self, value: Constant) -> bool {
        let constant = |operand: &ExprId| self.expression.constant_of(*operand);
        let place = self.operands.partition_point(|operand| constant(operand) < Some(value));
        self.operands.get(place).and_then(constant) == Some(value)
    }

    /// How many constants [`Self::contains`] looks at.
    pub(crate) fn probes(&self) -> usize {
        self.operands.len().ilog2() as usize + 2
    }
}

impl Expression {
    #[inline]
    pub(crate) fn choice(&self, id: ExprId) -> Option<Choice<'_>> {
        self.choices.binary_search(&id).ok()?;
        let Expr::Or(operands) = *self.expr(id) else { return None };
        let operands = self.list(operands);
        let (subject, constant) = self.sides_of(operands[0])?;
        Some(Choice { expression: self, operands, subject, is_numeric: self.type_of(constant) == Type::Number })
    }

    fn sides_of(&self, equality: ExprId) -> Option<(ExprId, ExprId)> {
        match *self.expr(equality) {
            Expr::Compare(Comparison::Equal, left, right) => Some((left, right)),
            _ => None,
        }
    }

    fn constant_of(&self, equality: ExprId) -> Option<Constant<'_>> {
        match *self.expr(self.sides_of(equality)?.1) {
            Expr::Literal(text) => Some(Constant::Text(self.str(text))),
            Expr::Number(number) => Some(Constant::Number(number)),
            _ => None,
        }
    }
}

impl Reader<'_> {
    /// Takes note if the open list from `first` on, which is about to become an `or`, is a choice.
    pub(super) fn sort_choice(&mut self, first: usize) {
        let (tree, operands) = (self.tree(), &self.parser.open_lists[first..]);
        // Subjects that are written alike are the same.
        let shape = |&operand| {
            let ((subject, constant), value) = (tree.sides_of(operand)?, tree.constant_of(operand)?);
            let written = &self.cursor.text[self.start_of(subject)..self.start_of(constant)];
            matches!(tree.type_of(subject), Type::Nodes | Type::String).then_some((written, discriminant(&value)))
        };
        if operands.len() >= FEWEST_OPERANDS
            && let model @ Some(_) = shape(&operands[0])
            && operands.iter().all(|operand| shape(operand) == model)
        {
            let Parser { tree, open_lists, .. } = &mut *self.parser;
            open_lists[first..].sort_unstable_by(|&one, &other| {
                tree.constant_of(one).partial_cmp(&tree.constant_of(other)).unwrap_or(Ordering::Equal)
            });
            tree.choices.push(ExprId(tree.exprs.len() as u32));
        }
    }
}
