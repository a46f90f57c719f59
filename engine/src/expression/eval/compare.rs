//! Comparisons. One with a node-set holds if it holds for any of its nodes.

use std::hash::BuildHasher;

use super::goal::{Goal, Test, ValueSet};
use super::hashed::with_hash;
use super::memo::Kept;
use super::node::Node;
use super::{Context, Outcome, Run};
use crate::expression::{Axis, Comparison, Constant, Expr, ExprId, Function, Reads, Start, Step, Type};
use crate::support::words;

impl Run<'_, '_> {
    #[inline]
    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        context: Context,
    ) -> Outcome<bool> {
        let expression = self.expression;
        // A variable's nodes are lent from there, and only a boolean would be compared in another way.
        let is_sequence = |side, other| {
            expression.type_of(side).is_items()
                || matches!(expression.expr(side), Expr::Variable(_, Type::Nodes))
                    && expression.type_of(other) != Type::Boolean
        };
        if is_sequence(left, right) || is_sequence(right, left) {
            return self.compare_items(comparison, [left, right], context);
        }
        // Only a run that remembers has tables to join by.
        if comparison == Comparison::Equal && !self.memory.uses.is_empty() {
            for (path, other) in [(left, right), (right, left)] {
                if let Some(holds) = self.join(path, other, context)? {
                    return Ok(holds);
                }
            }
        }
        // The side that varies more goes on the left, where it is searched or probes the other.
        let variety = |id| {
            let is_few = matches!(*expression.expr(id), Expr::Path(Start::Context, steps)
                if matches!(expression.steps(steps), [Step { axis: Axis::Itself | Axis::Attribute, .. }]));
            (
                expression.reads_variable(id),
                !self.is_shared(id),
                expression.reads(id) != Reads::NOTHING,
                expression.type_of(id) == Type::Nodes,
                !is_few,
            )
        };
        let (comparison, left, right) = if variety(left) < variety(right) {
            (comparison.mirrored(), right, left)
        } else {
            (comparison, left, right)
        };
        match (expression.type_of(left), expression.type_of(right)) {
            (Type::Boolean, _) | (_, Type::Boolean) => self.compare_with_boolean(comparison, left, right, context),
            (Type::Date, _) => {
                let (left, right) = (self.number(left, context)?, self.number(right, context)?);
                Ok(comparison.holds(left, right) && !left.is_nan() && !right.is_nan())
            }
            (_, Type::Nodes) => self.compare_with_nodes(comparison, left, right, context),
            (Type::Nodes | Type::String, Type::String) if comparison.is_equality() => {
                self.compare_with_text(comparison, left, right, context)
            }
            _ => self.compare_with_number(comparison, left, right, context),
        }
    }

    fn compare_with_boolean(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        context: Context,
    ) -> Outcome<bool> {
        let mut side = |id| match comparison.is_equality() || self.expression.type_of(id) == Type::Nodes {
            true => self.boolean(id, context).map(f64::from),
            false => self.number(id, context),
        };
        Ok(comparison.holds(side(left)?, side(right)?))
    }

    fn compare_with_text(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        context: Context,
    ) -> Outcome<bool> {
        let text = self.string(right, context)?;
        let holds = match *self.expression.expr(left) {
            // A value that contexts share is better made once, and kept.
            Expr::Call(Function::NormalizeSpace, arguments) if !self.is_shared(left) => {
                let is_equal = self.normalizes_to(self.expression.list(arguments)[0], context, &text)?;
                Ok(is_equal == (comparison == Comparison::Equal))
            }
            _ => self.side_passes(left, context, Test::Text(comparison, &text), self.expression.reads(right)),
        };
        self.release_text(text);
        holds
    }

    fn compare_with_number(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        context: Context,
    ) -> Outcome<bool> {
        let number = self.number(right, context)?;
        self.side_passes(left, context, Test::Number(comparison, number), self.expression.reads(right))
    }

    fn compare_with_nodes(
        &mut self,
        comparison: Comparison,
        left: ExprId,
        right: ExprId,
        context: Context,
    ) -> Outcome<bool> {
        let as_text = comparison.is_equality() && self.expression.type_of(left) != Type::Number;
        let key = self.memo_key(right, context);
        let values = match self.recall(right, key).map(std::mem::take) {
            Some(Kept::Values(values)) => values,
            _ => {
                let nodes = self.select(right, context)?;
                // One node is as good as its value, unless there is a set to be kept for other contexts.
                if let (&[only], None) = (&nodes[..], key) {
                    self.release_list(nodes);
                    let value = self.tree.value(only);
                    let test = if as_text {
                        Test::Text(comparison, value)
                    } else {
                        Test::Number(comparison, self.read_number(value)?)
                    };
                    return self.side_passes(left, context, test, self.expression.reads(right));
                }
                self.values(nodes, as_text)?
            }
        };
        let test = if as_text { Test::AnyText(comparison, &values) } else { Test::AnyNumber(comparison, &values) };
        let holds = self.side_passes(left, context, test, self.expression.reads(right));
        self.keep(right, key.filter(|_| self.budget.can_spare(0)), Kept::Values(values));
        holds
    }

    pub(super) fn any_holds(&mut self, or: ExprId, operands: &[ExprId], context: Context) -> Outcome<bool> {
        match &self.expression.choice(or) {
            Some(choice) => self.side_passes(choice.subject, context, Test::OneOf(choice), Reads::NOTHING),
            None => self.any_is(true, operands, context),
        }
    }

    /// Whether a value of `side` passes a test, given what of the context the test was made from.
    fn side_passes(&mut self, side: ExprId, context: Context, test: Test, made_from: Reads) -> Outcome<bool> {
        if self.expression.type_of(side) == Type::Nodes {
            let goal = Goal::Passes(test);
            let found = match made_from {
                Reads::NOTHING => self.find(side, context, &goal)?,
                _ => self.find_in_selection(side, context, &goal)?,
            };
            return Ok(found.is_some());
        }
        match test {
            Test::Number(comparison, number) => Ok(comparison.holds(self.number(side, context)?, number)),
            Test::AnyNumber(comparison, values) => Ok(values.holds_for_number(comparison, self.number(side, context)?)),
            Test::OneOf(choice) if self.expression.type_of(side) != Type::String => {
                self.budget.spend(2 * choice.probes())?;
                let number = self.number(side, context)?;
                let is_no_date = number.is_nan() && self.expression.type_of(side) == Type::Date;
                Ok(!is_no_date && choice.holds_for(Constant::Number(number)))
            }
            Test::Text(..) | Test::AnyText(..) | Test::OneOf(_) => {
                let longest = match test {
                    Test::Text(_, text) => text.len(),
                    Test::AnyText(_, values) => values.longest_text,
                    Test::OneOf(choice) if !choice.has_numbers => self.expression.text_len(),
                    _ => usize::MAX,
                };
                let text = self.string_up_to(longest, side, context)?;
                let passes = self.value_passes(&text, &test);
                self.release_text(text);
                passes
            }
        }
    }

    pub(super) fn value_passes(&mut self, value: &str, test: &Test) -> Outcome<bool> {
        match *test {
            Test::Text(comparison, text) => Ok(self.same_text(value, text)? == (comparison == Comparison::Equal)),
            Test::Number(comparison, number) => Ok(comparison.holds(self.read_number(value)?, number)),
            Test::OneOf(choice) => {
                self.budget.spend(choice.probes() * (2 + value.len() / 256))?;
                Ok(choice.has_texts && choice.holds_for(Constant::Text(value))
                    || choice.has_numbers && choice.holds_for(Constant::Number(self.read_number(value)?)))
            }
            Test::AnyText(Comparison::Equal, values) => self.is_among(value, values),
            Test::AnyText(_, values) => match values.texts[..] {
                [(_, only)] => Ok(!self.same_text(value, self.tree.value(only))?),
                _ => Ok(!values.texts.is_empty()),
            },
            Test::AnyNumber(comparison, values) => {
                self.budget.spend_on_search(values.numbers.len())?;
                Ok(values.holds_for_number(comparison, self.read_number(value)?))
            }
        }
    }

    pub(super) fn same_text(&mut self, left: &str, right: &str) -> Outcome<bool> {
        self.budget.spend(2 + if left.len() == right.len() { left.len() / 32 } else { 0 })?;
        Ok(left.len() == right.len() && words::starts_with(left.as_bytes(), right.as_bytes()))
    }

    pub(super) fn hash(&mut self, text: &str) -> Outcome<u64> {
        self.budget.spend(4 + text.len() / 32)?;
        Ok(self.memory.hasher.hash_one(text))
    }

    fn is_among(&mut self, value: &str, values: &ValueSet) -> Outcome<bool> {
        if value.len() > values.longest_text {
            return Ok(false);
        }
        let hash = self.hash(value)?;
        self.budget.spend_on_search(values.texts.len())?;
        for &(_, node) in with_hash(&values.texts, |&(hash, _)| hash, hash) {
            if self.same_text(value, self.tree.value(node))? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn values(&mut self, nodes: Vec<Node>, as_text: bool) -> Outcome<ValueSet> {
        let mut values = ValueSet::default();
        if as_text {
            values.texts = self.memory.texts.take(self.budget);
            self.budget.reserve(&mut values.texts, nodes.len())?;
        } else {
            values.numbers = self.memory.numbers.take(self.budget);
            self.budget.reserve(&mut values.numbers, nodes.len())?;
        }
        for &node in &nodes {
            let value = self.tree.value(node);
            if as_text {
                values.texts.push((self.hash(value)?, node));
                values.longest_text = values.longest_text.max(value.len());
            } else {
                match self.read_number(value)? {
                    number if number.is_nan() => values.has_nan = true,
                    number => values.numbers.push(number),
                }
            }
        }
        self.budget.spend_on_sorting(2 * nodes.len())?;
        self.release_list(nodes);
        values.numbers.sort_unstable_by(f64::total_cmp);
        values.texts.sort_unstable();
        values.texts.dedup_by(|one, other| one.0 == other.0 && self.tree.value(one.1) == self.tree.value(other.1));
        Ok(values)
    }

    pub(super) fn release_values(&mut self, values: ValueSet) {
        self.memory.texts.give_back(values.texts, self.budget);
        self.memory.numbers.give_back(values.numbers, self.budget);
    }
}
