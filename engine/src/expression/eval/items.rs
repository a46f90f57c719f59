//! Evaluates any expression as a sequence, and converts sequences to the types of XPath 1.0.
//!
//! An expression appends its items to a sequence that it is handed. An operator has its operands appended there too,
//! reads them, and cuts them off again. Where XPath raises an error, nothing is appended.

use std::borrow::Cow;

use super::node::Node;
use super::scalar::OPERATION;
use super::sequence::{Item, Sequence};
use super::shared::is_aggregate;
use super::{Context, Outcome, Run};
use crate::expression::{Atomic, Expr, ExprId, Function, TextOrder, Type, Typed};

/// The work of calculating with typed values, or of reading one from text.
pub(super) const TYPED_OPERATION: usize = 16;

impl<'r> Run<'r, '_> {
    pub(super) fn items(&mut self, id: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        match self.sequence_key(id, context) {
            None => self.fresh_items(id, context, out),
            Some(_) => self.with_lent(id, context, |run, kept| run.budget.copy_items(out, kept, 0..kept.len())),
        }
    }

    /// The other types have memos of their own.
    #[inline]
    pub(super) fn sequence_key(&mut self, id: ExprId, context: Context) -> Option<Node> {
        matches!(self.expression.type_of(id), Type::Nodes | Type::Items(_)).then(|| self.memo_key(id, context))?
    }

    pub(super) fn fresh_items(&mut self, id: ExprId, context: Context, out: &mut Sequence) -> Outcome<()> {
        self.budget.spend(OPERATION)?;
        let expression = self.expression;
        let value = match (*expression.expr(id), expression.type_of(id)) {
            (Expr::Sequence(members), _) => {
                return expression.list(members).iter().try_for_each(|&member| self.items(member, context, out));
            }
            (Expr::If(condition, then, otherwise), _) => {
                let branch = if self.boolean(condition, context)? { then } else { otherwise };
                return self.items(branch, context, out);
            }
            (Expr::Variable(between, _), _) => return self.read_variable(between, out),
            (Expr::Bind(binder, domain, body), _) => return self.bind(binder, [domain, body], context, out),
            (Expr::CompareValues(comparison, left, right), _) => {
                self.with_two([left, right], context, out, |left, right| {
                    left.compare(comparison, right, TextOrder::ByCodePoints).map(Atomic::Boolean)
                })?
            }
            (Expr::Arithmetic(operator, left, right), Type::Items(_)) => {
                self.with_two([left, right], context, out, |left, right| {
                    left.as_operand()?.calculate(operator, right.as_operand()?)
                })?
            }
            (Expr::Negate(operand), Type::Items(_)) => self.with_one(operand, context, out, |value| {
                value.as_operand()?.map_number(|double| -double, |decimal| Some(-decimal))
            })?,
            (Expr::Call(function, arguments), Type::Items(_)) => {
                let call = |run: &mut Self, out: &mut _| {
                    run.call_for_items(id, function, expression.list(arguments), context, out)
                };
                let is_shared = is_aggregate(function) && self.is_worth_sharing(id, context);
                return if is_shared { self.shared_items(id, context, out, call) } else { call(self, out) };
            }
            (_, Type::Boolean) => Some(Atomic::Boolean(self.boolean(id, context)?)),
            (_, Type::Number) => Some(Atomic::Double(self.number(id, context)?)),
            (_, Type::String) => {
                let text = self.string(id, context)?;
                self.budget.push_value(out, Atomic::Text(&text))?;
                self.release_text(text);
                None
            }
            (_, Type::Nodes) => {
                match self.plain_path(id, context).filter(|path| path.is_ordered) {
                    Some(path) => {
                        _ = self.find_plain(path, &mut |run, node| {
                            run.budget.push(&mut out.items, Item::Node(node)).map(|()| false)
                        })?
                    }
                    None => self.select(id, context).and_then(|nodes| self.push_nodes(nodes, out))?,
                }
                None
            }
            (_, Type::Date | Type::Items(_)) => unreachable!("the parser has made an item of each date in a sequence"),
        };
        self.push_typed(out, value)
    }

    #[inline]
    pub(super) fn push_typed(&mut self, out: &mut Sequence, value: Option<Typed>) -> Outcome<()> {
        value.map_or(Ok(()), |value| self.budget.push(&mut out.items, Item::Typed(value)))
    }

    pub(super) fn push_nodes(&mut self, nodes: Vec<Node>, out: &mut Sequence) -> Outcome<()> {
        self.budget.spend(nodes.len())?;
        self.budget.reserve(&mut out.items, nodes.len())?;
        out.items.extend(nodes.iter().map(|&node| Item::Node(node)));
        self.release_list(nodes);
        Ok(())
    }

    /// What `work` makes of the value of `id`, if that is one item. `room` is left as it was.
    #[inline]
    pub(super) fn with_one<T>(
        &mut self,
        id: ExprId,
        context: Context,
        room: &mut Sequence,
        work: impl FnOnce(Atomic) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let mark = room.mark();
        self.budget.spend(TYPED_OPERATION)?;
        self.items(id, context, room)?;
        let result = if room.len() == mark.items + 1 { work(self.atomize(room, mark.items)?) } else { None };
        room.cut_to(mark);
        Ok(result)
    }

    /// The same for two operands.
    #[inline]
    pub(super) fn with_two<T>(
        &mut self,
        operands: [ExprId; 2],
        context: Context,
        room: &mut Sequence,
        work: impl FnOnce(Atomic, Atomic) -> Option<T>,
    ) -> Outcome<Option<T>> {
        let (mark, mut result) = (room.mark(), None);
        self.budget.spend(TYPED_OPERATION)?;
        self.items(operands[0], context, room)?;
        if room.len() == mark.items + 1 {
            self.items(operands[1], context, room)?;
            if room.len() == mark.items + 2 {
                result = work(self.atomize(room, mark.items)?, self.atomize(room, mark.items + 1)?);
            }
        }
        room.cut_to(mark);
        Ok(result)
    }

    /// What `work` makes of all the items of `id`.
    #[inline]
    pub(super) fn with_items<T>(
        &mut self,
        id: ExprId,
        context: Context,
        work: impl FnOnce(&mut Self, &mut Sequence) -> Outcome<T>,
    ) -> Outcome<T> {
        let mut items = self.new_sequence();
        self.items(id, context, &mut items)?;
        let result = work(self, &mut items);
        self.release_sequence(items);
        result
    }

    /// The effective boolean value. As a predicate's, a number is compared with the `position`.
    #[inline(never)]
    pub(super) fn truth_of_items(&mut self, id: ExprId, context: Context, position: Option<u32>) -> Outcome<bool> {
        self.with_items(id, context, |run, sequence| {
            Ok(match (&sequence.items[..], position) {
                ([Item::Node(_), ..], _) => true,
                (&[Item::Typed(number)], Some(position)) if number.is_numeric() => {
                    number.whole() == Some(position.into())
                }
                ([_], _) => run.atomize(sequence, 0)?.truth(),
                _ => false,
            })
        })
    }

    /// What `convert` makes of the first item, or NaN.
    #[inline(never)]
    pub(super) fn number_of_items(&mut self, id: ExprId, context: Context, convert: fn(Atomic) -> f64) -> Outcome<f64> {
        self.with_items(id, context, |run, sequence| {
            Ok(if sequence.items.is_empty() { f64::NAN } else { convert(run.atomize(sequence, 0)?) })
        })
    }

    /// The string of the first item.
    #[inline(never)]
    pub(super) fn string_of_items(&mut self, id: ExprId, context: Context) -> Outcome<Cow<'r, str>> {
        self.with_items(id, context, |run, sequence| match sequence.items.first() {
            None => Ok("".into()),
            Some(&Item::Node(node)) => Ok(run.tree.value(node).into()),
            Some(_) => {
                let (mut text, value) = (run.new_string(), run.atomize(sequence, 0)?);
                run.budget.append_value(&mut text, value)?;
                Ok(text.into())
            }
        })
    }

    #[inline(never)]
    pub(super) fn nodes_of_items(&mut self, id: ExprId, context: Context) -> Outcome<Vec<Node>> {
        self.with_items(id, context, |run, sequence| run.nodes_in(&sequence.items))
    }

    /// In document order. There are none if any item is no node.
    pub(super) fn nodes_in(&mut self, items: &[Item]) -> Outcome<Vec<Node>> {
        let mut nodes = self.new_list();
        self.budget.reserve(&mut nodes, items.len())?;
        nodes.extend(items.iter().map_while(|item| if let Item::Node(node) = item { Some(node) } else { None }));
        if nodes.len() < items.len() {
            nodes.clear();
        }
        self.put_in_order(&mut nodes).map(|()| nodes)
    }

    /// The arguments are a cast, and another if the empty sequence will do.
    pub(super) fn is_castable(&mut self, arguments: &[ExprId], context: Context) -> Outcome<bool> {
        let Expr::Call(cast, value) = *self.expression.expr(arguments[0]) else { unreachable!("a cast is a call") };
        self.budget.spend(TYPED_OPERATION)?;
        self.with_items(self.expression.list(value)[0], context, |run, sequence| match sequence.len() {
            1 => Ok(cast == Function::ToString || run.atomize(sequence, 0)?.cast(cast).is_some()),
            count => Ok(count == 0 && arguments.len() > 1),
        })
    }
}
