//! A choice is an `or` that tests one thing against constants: a list, or a long row of equalities.
//! The parser sorts its operands, so that a value is looked up and not compared with each.
//!
//! The operands of a list share their subject. The evaluator takes each subexpression to be asked only one
//! question, so it must be given a choice whole, and never its operands.

use std::cmp::Ordering;
use std::mem::discriminant;

use super::parser::{Parser, Reader};
use super::{Comparison, Expr, ExprId, Expression, Type};

const FEWEST_OPERANDS: usize = 4;

/// A date counts as its number.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Constant<'e> {
    Text(&'e str),
    Number(f64),
}

impl Constant<'_> {
    /// No constant is NaN.
    pub(super) fn order(one: Option<Self>, other: Option<Self>) -> Ordering {
        one.partial_cmp(&other).unwrap_or(Ordering::Equal)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Choice<'e> {
    expression: &'e Expression,
    /// Strings come before numbers.
    operands: &'e [ExprId],
    /// Either `=`, or `!=` with four operands at most.
    comparison: Comparison,
    /// What is tested: anything but a boolean.
    pub(crate) subject: ExprId,
    pub(crate) has_texts: bool,
    pub(crate) has_numbers: bool,
}

impl Choice<'_> {
    /// Whether the comparison holds with any constant of the value's own type.
    pub(crate) fn holds_for(&self, value: Constant) -> bool {
        let constant = |operand: &ExprId| self.expression.constant_of(*operand);
        if self.comparison == Comparison::NotEqual {
            let mut constants = self.operands.iter().filter_map(constant);
            return constants.any(|other| discriminant(&other) == discriminant(&value) && other != value);
        }
        let place = self.operands.partition_point(|operand| constant(operand) < Some(value));
        self.operands.get(place).and_then(constant) == Some(value)
    }

    /// How many constants [`Self::holds_for`] looks at.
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
        let Expr::Compare(comparison, subject, _) = *self.expr(operands[0]) else { return None };
        let is_text = |operand: ExprId| matches!(self.constant_of(operand), Some(Constant::Text(_)));
        let (has_texts, has_numbers) = (is_text(operands[0]), !is_text(operands[operands.len() - 1]));
        Some(Choice { expression: self, operands, comparison, subject, has_texts, has_numbers })
    }

    pub(crate) fn constant(&self, id: ExprId) -> Option<Constant<'_>> {
        match *self.expr(id) {
            Expr::Literal(text) => Some(Constant::Text(self.str(text))),
            Expr::Number(number) => Some(Constant::Number(number)),
            _ => self.instant(id).map(Constant::Number),
        }
    }

    fn constant_of(&self, comparison: ExprId) -> Option<Constant<'_>> {
        let Expr::Compare(_, _, right) = *self.expr(comparison) else { return None };
        self.constant(right)
    }
}

impl Reader<'_> {
    /// Takes note if the open list from `first` on, which is about to become an `or`, is a choice.
    pub(super) fn sort_choice(&mut self, first: usize) {
        let (tree, operands) = (self.tree(), &self.parser.open_lists[first..]);
        // Subjects that are written alike are the same.
        let shape = |&operand| {
            let Expr::Compare(Comparison::Equal, subject, constant) = *tree.expr(operand) else { return None };
            let value = tree.constant(constant)?;
            let written = self.cursor.text.get(self.start_of(subject)..self.start_of(constant))?;
            matches!(tree.type_of(subject), Type::Nodes | Type::String | Type::Date)
                .then_some((written, discriminant(&value)))
        };
        if operands.len() >= FEWEST_OPERANDS
            && !self.has_reread
            && let model @ Some(_) = shape(&operands[0])
            && operands.iter().all(|operand| shape(operand) == model)
        {
            let Parser { tree, open_lists, .. } = &mut *self.parser;
            open_lists[first..]
                .sort_unstable_by(|&one, &other| Constant::order(tree.constant_of(one), tree.constant_of(other)));
            self.note_choice();
        }
    }

    /// The next expression to be added is a choice.
    pub(super) fn note_choice(&mut self) {
        let tree = &mut *self.parser.tree;
        tree.choices.push(ExprId(tree.exprs.len() as u32));
    }
}
