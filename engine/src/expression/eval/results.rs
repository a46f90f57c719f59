//! Works out what a subscription gives beyond "yes": its nodes, its records, its value or its cost.

use super::budget::{Budget, Steps};
use super::goal::Goal;
use super::node::{Kind, Node};
use super::sequence::Item;
use super::{Context, Evaluator, Outcome, Run};
use crate::costs::Cost;
use crate::document::{Document, NodeIndex};
use crate::expression::{Atomic, Expr, ExprId, Expression, Field, Function, Type, with_stack_for};
use crate::results::{Output, ResultError, Scalar};

impl Evaluator {
    /// Writes the results of an expression that matches, on a budget of their own. Also returns the steps taken.
    pub(crate) fn results(
        &mut self,
        expression: &Expression,
        map: Option<&[Field]>,
        document: &Document,
        steps: Steps,
        output: &mut Output,
    ) -> (Result<(), ResultError>, u64) {
        let budget = &mut Budget::new(&self.bounds, steps, expression, document);
        let mut run = Run::new(expression, document, budget, &mut self.memory);
        let written = with_stack_for(expression.depth(), || run.write_results(map, output));
        run.forget();
        (written, budget.spent)
    }
}

impl Run<'_, '_> {
    fn write_results(&mut self, map: Option<&[Field]>, output: &mut Output) -> Result<(), ResultError> {
        let (root, top) = (self.expression.root(), Context::alone(Node::DOCUMENT));
        match self.expression.type_of(root) {
            Type::Nodes => {
                let nodes = self.select(root, top)?;
                for (position, &node) in (1..).zip(&nodes) {
                    self.at(Context { node, position, size: nodes.len() as u32 }, |run, context| match map {
                        Some(fields) => run.write_record(fields, context, output),
                        None => run.write_node(context.node, output),
                    })?;
                }
                self.release_list(nodes);
                Ok(())
            }
            Type::Number => output.number(self.number(root, top)?),
            Type::String => {
                let text = self.string(root, top)?;
                let written = output.text(&text);
                self.release_text(text);
                written
            }
            Type::Items(_) => self.write_items(root, output),
            Type::Boolean if self.has_cost(root) => self.least_cost(root)?.map_or(Ok(()), |cost| output.cost(cost)),
            Type::Boolean | Type::Date => Ok(()),
        }
    }

    /// A value that is neither a node nor a number is written as its text. True or false is no result.
    fn write_items(&mut self, root: ExprId, output: &mut Output) -> Result<(), ResultError> {
        let (mut items, mut text) = (self.new_sequence(), self.new_string());
        self.items(root, Context::alone(Node::DOCUMENT), &mut items)?;
        for place in 0..items.len() {
            match items.items[place] {
                Item::Node(node) => {
                    self.at(Context::alone(node), |run, context| run.write_node(context.node, output))?
                }
                Item::Typed(Atomic::Boolean(_)) => {}
                Item::Typed(Atomic::Double(number)) => output.number(number)?,
                item => {
                    let value = self.atomize(&items, place)?;
                    text.clear();
                    self.budget.append_value(&mut text, value)?;
                    if matches!(item, Item::Typed(Atomic::Decimal(_) | Atomic::Long(_))) {
                        output.decimal(&text)
                    } else {
                        output.text(&text)
                    }?;
                }
            }
        }
        self.release_text(text.into());
        self.release_sequence(items);
        Ok(())
    }

    /// The first item, or null.
    fn write_item_field(
        &mut self,
        key: &str,
        id: ExprId,
        context: Context,
        output: &mut Output,
    ) -> Result<(), ResultError> {
        self.with_items(id, context, |run, items| {
            let (mut text, first) = (run.new_string(), (items.len() > 0).then(|| run.atomize(items, 0)).transpose()?);
            first.map(|value| run.budget.append_value(&mut text, value)).transpose()?;
            let scalar = match first {
                None => Scalar::Null,
                Some(Atomic::Boolean(value)) => Scalar::Boolean(value),
                Some(Atomic::Double(value)) => Scalar::Number(value),
                Some(Atomic::Decimal(_) | Atomic::Long(_)) => Scalar::Decimal(&text),
                Some(_) => Scalar::Text(&text),
            };
            let written = output.field(key, scalar);
            run.release_text(text.into());
            Ok(written)
        })?
    }

    fn write_node(&mut self, node: Node, output: &mut Output) -> Result<(), ResultError> {
        match node.kind() {
            Kind::Element => output.element(self.tree.document, node.anchor(), |work| self.budget.spend(work)),
            Kind::Leaf => output.leaf(self.tree.leaf(node)),
            Kind::Attribute | Kind::Namespace => output.text(self.tree.value(node)),
        }?;
        if output.wants_locations() { self.write_location(node, output) } else { Ok(()) }
    }

    /// Says which node the last result is of.
    #[inline(never)]
    fn write_location(&self, node: Node, output: &mut Output) -> Result<(), ResultError> {
        if node.is_property() || node.is_foreign() {
            return Ok(());
        }
        let (element, index) = (node.anchor(), node.index());
        let node = match node.kind() {
            Kind::Element => NodeIndex::Element(element),
            Kind::Leaf => NodeIndex::Leaf(index),
            Kind::Attribute => NodeIndex::Attribute { element, attribute: index },
            Kind::Namespace => NodeIndex::Namespace { element, index },
        };
        output.locate(self.tree.document, node)
    }

    fn write_record(&mut self, fields: &[Field], context: Context, output: &mut Output) -> Result<(), ResultError> {
        output.open_record();
        for &Field { key, value } in fields {
            let key = self.expression.str(key);
            match self.expression.type_of(value) {
                Type::Nodes => {
                    let first = self.first(value, context, &Goal::FirstValue)?;
                    output.field(key, first.map_or(Scalar::Null, |node| Scalar::Text(self.tree.value(node))))?;
                }
                Type::String => {
                    let text = self.string(value, context)?;
                    output.field(key, Scalar::Text(&text))?;
                    self.release_text(text);
                }
                Type::Items(_) => self.write_item_field(key, value, context, output)?,
                Type::Boolean => output.field(key, Scalar::Boolean(self.boolean(value, context)?))?,
                Type::Number | Type::Date => output.field(key, Scalar::Number(self.number(value, context)?))?,
            }
        }
        output.close_record()?;
        if output.wants_locations() { self.write_location(context.node, output) } else { Ok(()) }
    }

    /// Whether it is an approximate twig, or joins one with `and` and `or`.
    fn has_cost(&self, id: ExprId) -> bool {
        match *self.expression.expr(id) {
            Expr::Call(function, _) => function == Function::Approximately,
            Expr::And(parts) | Expr::Or(parts) => self.expression.list(parts).iter().any(|&part| self.has_cost(part)),
            _ => false,
        }
    }

    /// `and` adds, `or` takes the cheaper, and any other condition is free if it holds.
    fn least_cost(&mut self, id: ExprId) -> Outcome<Option<Cost>> {
        let (expression, top) = (self.expression, Context::alone(Node::DOCUMENT));
        match *expression.expr(id) {
            Expr::Call(Function::Approximately, arguments) => self.cheapest(expression.list(arguments)[0], top),
            Expr::And(parts) => {
                let mut sum = Cost::FREE;
                for &part in expression.list(parts) {
                    let Some(cost) = self.least_cost(part)? else { return Ok(None) };
                    sum = sum + cost;
                }
                Ok(Some(sum))
            }
            Expr::Or(parts) if self.has_cost(id) => {
                let mut least = None;
                for &part in expression.list(parts) {
                    if least != Some(Cost::FREE) {
                        least = self.least_cost(part)?.into_iter().chain(least).min();
                    }
                }
                Ok(least)
            }
            _ => Ok(self.boolean(id, top)?.then_some(Cost::FREE)),
        }
    }
}
