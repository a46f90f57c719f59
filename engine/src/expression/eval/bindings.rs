//! Variables, and the expressions that evaluate a body for each item of a domain.
//!
//! A variable is a range of a sequence. So a loop moves its whole domain into its variable, and then only the range.

use std::ops::Range;

use super::node::Node;
use super::sequence::{Item, Sequence};
use super::{Context, Outcome, Run};
use crate::expression::{Atomic, Binder, ExprId, Kinds, Type};

pub(super) struct Variable {
    pub(super) sequence: Sequence,
    pub(super) places: Range<usize>,
}

impl Variable {
    pub(super) fn of(sequence: Sequence) -> Self {
        Self { places: 0..sequence.len(), sequence }
    }

    pub(super) fn items(&mut self) -> &mut [Item] {
        &mut self.sequence.items[self.places.clone()]
    }
}

impl Run<'_, '_> {
    pub(super) fn read_variable(&mut self, between: u16, out: &mut Sequence) -> Outcome<()> {
        let variables = &self.memory.variables;
        let Variable { sequence, places } = &variables[variables.len() - 1 - usize::from(between)];
        self.budget.copy_items(out, sequence, places.clone())
    }

    pub(super) fn bind(
        &mut self,
        binder: Binder,
        parts: [ExprId; 2],
        context: Context,
        out: &mut Sequence,
    ) -> Outcome<()> {
        let ([domain, body], mark) = (parts, out.mark());
        match binder {
            Binder::Some | Binder::Every => {
                let (wanted, mut is_found) = (binder == Binder::Some, false);
                self.for_each(binder, domain, context, |run, context, _| {
                    is_found = run.boolean(body, context)? == wanted;
                    Ok(is_found)
                })?;
                self.push_typed(out, Some(Atomic::Boolean(is_found == wanted)))
            }
            Binder::Filter => self.for_each(binder, domain, context, |run, context, item| {
                match item {
                    _ if !run.keeps(body, context)? => Ok(()),
                    Item::Text { .. } => run.read_variable(0, out),
                    item => run.budget.push(&mut out.items, item),
                }
                .map(|()| false)
            }),
            Binder::For | Binder::Let | Binder::Map | Binder::Step => {
                self.for_each(binder, domain, context, |run, context, _| {
                    run.items_at(body, context, out).map(|()| false)
                })?;
                if binder == Binder::Step && self.expression.kinds_of(body).has(Kinds::NODE) {
                    self.order_nodes(out, mark.items)?;
                }
                Ok(())
            }
        }
    }

    /// Calls `visit` with the context of the body for each item of the domain, until it returns true. `let` has one
    /// call.
    pub(super) fn for_each(
        &mut self,
        binder: Binder,
        domain: ExprId,
        context: Context,
        mut visit: impl FnMut(&mut Self, Context, Item) -> Outcome<bool>,
    ) -> Outcome<()> {
        let mut sequence = self.new_sequence();
        self.items(domain, context, &mut sequence)?;
        let (size, has_variable) = (sequence.len(), self.expression.binds_variable(binder, domain));
        if has_variable {
            self.memory.variables.push(Variable::of(std::mem::take(&mut sequence)));
        }
        let (mut outcome, outer_loop) = (Ok(false), self.looping_at);
        if size > 1 && matches!(binder, Binder::For | Binder::Some | Binder::Every) {
            self.looping_at = context.node;
        }
        if binder == Binder::Let {
            outcome = visit(self, context, Item::Node(context.node));
        }
        for place in (0..size).take_while(|_| binder != Binder::Let) {
            let item = match self.memory.variables.last_mut().filter(|_| has_variable) {
                Some(variable) => {
                    variable.places = place..place + 1;
                    variable.sequence.items[place]
                }
                None => sequence.items[place],
            };
            let node = if let Item::Node(node) = item { node } else { Node::DOCUMENT };
            let own = Context { node, position: place as u32 + 1, size: size as u32 };
            outcome = visit(self, if binder.moves_focus() { own } else { context }, item);
            if outcome != Ok(false) {
                break;
            }
        }
        self.looping_at = outer_loop;
        let variable = self.memory.variables.pop_if(|_| has_variable);
        self.release_sequence(variable.map_or(sequence, |variable| variable.sequence));
        outcome.map(drop)
    }

    /// A step gives nodes in document order, or else only values.
    fn order_nodes(&mut self, out: &mut Sequence, start: usize) -> Outcome<()> {
        if !out.items[start..].iter().any(|item| matches!(item, Item::Node(_))) {
            return Ok(());
        }
        let nodes = self.nodes_in(&out.items[start..])?;
        out.items.truncate(start);
        self.push_nodes(nodes, out)
    }

    /// The operators `intersect` and `except`.
    pub(super) fn intersect(&mut self, sides: &[ExprId], keeps_common: bool, context: Context) -> Outcome<Vec<Node>> {
        let (mut nodes, others) = (self.select(sides[0], context)?, self.select(sides[1], context)?);
        self.budget.spend(nodes.len() * (others.len() + 2).ilog2() as usize)?;
        nodes.retain(|node| others.binary_search(node).is_ok() == keeps_common);
        self.release_list(others);
        Ok(nodes)
    }

    /// The node of a node-set that has just one.
    pub(super) fn only_node(&mut self, id: ExprId, context: Context) -> Outcome<Option<Node>> {
        debug_assert_eq!(self.expression.type_of(id), Type::Nodes);
        self.with_items(id, context, |_, nodes| {
            Ok(if let [Item::Node(node)] = nodes.items[..] { Some(node) } else { None })
        })
    }
}
