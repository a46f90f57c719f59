//! Works out a value for the index or the planner: a text, a number or some nodes, and not just yes or no.

use super::budget::{Budget, Steps};
use super::node::{Kind, Node, Tree};
use super::{Context, Evaluator, Outcome, OverBudget, Run};
use crate::document::Document;
use crate::expression::{Expr, ExprId, Expression, Function, Interval, Reads, Type, with_stack_for};

/// Where a value is worked out: the context node, and the string that `Function::Given` stands for.
#[derive(Clone, Copy)]
pub(crate) struct Focus<'d> {
    pub(crate) node: Node,
    pub(crate) text: &'d str,
}

impl<'d> Focus<'d> {
    pub(crate) const DOCUMENT: Self = Self::element(0, "");

    #[inline(always)]
    pub(crate) const fn element(element: u32, text: &'d str) -> Self {
        Self { node: Node::element(element), text }
    }

    #[inline(always)]
    pub(crate) fn attribute(element: u32, attribute: u32, text: &'d str) -> Self {
        Self { node: Node::new(element, Kind::Attribute, attribute), text }
    }

    /// What `name()` or `local-name()` gives for its node.
    pub(crate) fn name(self, function: Function, document: &Document<'d>) -> &'d str {
        let name = Tree::new(document).name(self.node);
        if function == Function::Name { name.qualified } else { name.local }
    }

    pub(crate) fn of(node: Node, document: &Document<'d>) -> Self {
        Self { node, text: Tree::new(document).value(node) }
    }
}

pub(crate) enum Value {
    /// A date counts as its number, and a boolean as 0 or 1.
    Number(f64),
    /// These two have been appended to the [`Output`].
    Text,
    Nodes,
}

pub(crate) type Output<'o> = (&'o mut String, &'o mut Vec<Node>);

impl Evaluator {
    /// The value of `id`, and the steps that it took. It may take `most_steps`, if the work budget allows so many.
    #[inline]
    pub(crate) fn compute(
        &mut self,
        expression: &Expression,
        id: ExprId,
        document: &Document,
        focus: Focus,
        most_steps: u64,
        out: Output,
    ) -> (Outcome<Value>, u64) {
        let mut budget = Budget::new(&self.bounds, Steps::AtMost(most_steps), expression, document);
        let mut run = Run { given: focus.text, ..Run::new(expression, document, &mut budget, &mut self.memory) };
        let value = with_stack_for(expression.depth(), || run.value(id, Context::alone(focus.node), out));
        run.forget();
        (value, budget.spent)
    }
}

impl Run<'_, '_> {
    #[inline]
    fn value(&mut self, id: ExprId, context: Context, (out, out_nodes): Output) -> Outcome<Value> {
        match self.expression.type_of(id) {
            Type::Number | Type::Date | Type::Boolean => self.number(id, context).map(Value::Number),
            Type::Nodes => {
                let nodes = self.select(id, context)?;
                out_nodes.extend_from_slice(&nodes);
                self.release_list(nodes);
                Ok(Value::Nodes)
            }
            Type::String | Type::Items(_) => {
                let text = self.string(id, context)?;
                self.budget.spend(text.len() / 16)?;
                out.push_str(&text);
                self.release_text(text);
                Ok(Value::Text)
            }
        }
    }

    /// The numbers that make a comparison true in the place of its `Function::Unknown`. For an equality with several
    /// nodes, that is the interval around them all.
    pub(super) fn solve(&mut self, comparison: ExprId, context: Context) -> Outcome<Interval> {
        let expression = self.expression;
        let is_unknown = |id| expression.reads(id).any_of(Reads::UNKNOWN);
        let (comparison, mut side, other) = match *expression.expr(comparison) {
            Expr::Compare(comparison, left, right) if is_unknown(left) => (comparison, left, right),
            Expr::Compare(comparison, left, right) => (comparison.mirrored(), right, left),
            _ => unreachable!("the planner solves only comparisons"),
        };
        let mut interval = Interval::EMPTY;
        if expression.type_of(other) == Type::Nodes {
            let nodes = self.select(other, context)?;
            for &node in &nodes {
                interval = interval.hull(Interval::of(comparison, self.read_number(self.tree.value(node))?));
            }
            self.release_list(nodes);
        } else {
            interval = Interval::of(comparison, self.number(other, context)?);
        }
        loop {
            (interval, side) = match *expression.expr(side) {
                Expr::Negate(operand) => (interval.negated(), operand),
                Expr::Arithmetic(operator, left, right) => {
                    let (open, known) = if is_unknown(left) { (left, right) } else { (right, left) };
                    let known = self.number(known, context)?;
                    self.budget.spend(32)?;
                    // Without an interval there is no value, and the index asks about each subscription instead.
                    (interval.operands(operator, known, open == left).ok_or(OverBudget)?, open)
                }
                _ => return Ok(interval),
            };
        }
    }
}
