//! Works out once for a message the costly parts that several subscriptions have.
//!
//! Many rules compare something of their own with `sum(//line/xs:decimal(amount))`, or start from the same context, as
//! in `(//line[tax = 'S'])[not(...)]`. Such a part is spelled out as bytes, with the node that it starts from, and its
//! items are filed under those. On a small message, evaluating it again is quicker than that.

use std::hash::BuildHasher;
use std::ops::Range;

use hashbrown::HashTable;

use super::node::Node;
use super::sequence::{Item, Sequence};
use super::{Context, Outcome, Run};
use crate::expression::{Atomic, Expr, ExprId, Expression, Function, NodeTest, Reads, Start, Text};
use crate::tuning::{Mechanism, Threshold};

/// A part with a longer spelling is not shared.
const LONGEST_SPELLING: usize = 2048;
/// Nothing more is kept for a message once its parts take so much.
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub(super) struct SharedParts {
    /// The serial number of the message.
    message: u64,
    /// The hash of each part, and the places of its spelling and of its items.
    known: HashTable<(u64, Range<usize>, Range<usize>)>,
    spellings: Vec<u8>,
    /// None is a text.
    items: Vec<Item>,
}

impl Run<'_, '_> {
    /// Whether `id` may read so many elements that it is worth looking up.
    #[inline]
    pub(super) fn is_worth_sharing(&self, id: ExprId, context: Context) -> bool {
        let (elements, reads) = (self.tree.elements, self.expression.reads(id));
        let top = if reads == Reads::NODE { context.node.anchor() as usize } else { 0 };
        elements.get(top).is_some_and(|element| element.end as usize - top >= Threshold::FewestForSharedParts.get())
            && !reads.any_of(Reads::POSITION | Reads::SIZE | Reads::VARIABLE)
            && !self.is_within
            && Mechanism::SharedParts.is_on()
    }

    /// For `count()` and `sum()`.
    #[inline(never)]
    pub(super) fn shared_number(&mut self, call: ExprId, context: Context) -> Outcome<f64> {
        let Expr::Call(function, arguments) = *self.expression.expr(call) else { unreachable!("it is a call") };
        let mut value = self.new_sequence();
        self.shared_items(call, context, &mut value, |run, out| {
            let number = run.call_for_number(function, run.expression.list(arguments), context)?;
            run.push_typed(out, Some(Atomic::Double(number)))
        })?;
        let number = self.atomize(&value, 0)?.number();
        self.release_sequence(value);
        Ok(number)
    }

    #[inline(never)]
    pub(super) fn shared_nodes(&mut self, id: ExprId, context: Context) -> Outcome<Vec<Node>> {
        let mut items = self.new_sequence();
        self.shared_items(id, context, &mut items, |run, out| {
            run.select(id, context).and_then(|nodes| run.push_nodes(nodes, out))
        })?;
        let nodes = self.nodes_in(&items.items);
        self.release_sequence(items);
        nodes
    }

    /// Appends the items of `id`. If no subscription has had them yet, `evaluate` does.
    #[inline(never)]
    pub(super) fn shared_items(
        &mut self,
        id: ExprId,
        context: Context,
        out: &mut Sequence,
        evaluate: impl FnOnce(&mut Self, &mut Sequence) -> Outcome<()>,
    ) -> Outcome<()> {
        let (parts, message) = (&mut self.memory.shared, self.tree.document.serial());
        if std::mem::replace(&mut parts.message, message) != message {
            parts.known.clear();
            parts.spellings.clear();
            parts.items.clear();
        }
        let start = parts.spellings.len();
        let origin = if self.expression.reads(id) == Reads::NOTHING { Node::DOCUMENT } else { context.node };
        parts.spellings.extend(origin.to_bytes());
        let mut speller =
            Speller { expression: self.expression, out: &mut parts.spellings, end: start + LONGEST_SPELLING };
        let is_spelled = speller.part(id).is_some();
        let (spelling, first) = (start..parts.spellings.len(), out.len());
        let hash = self.memory.hasher.hash_one(&parts.spellings[spelling.clone()]);
        let is_it =
            |known: &(u64, Range<usize>, _)| parts.spellings[known.1.clone()] == parts.spellings[spelling.clone()];
        let found = parts.known.find(hash, is_it).filter(|_| is_spelled).map(|known| known.2.clone());
        let has_room = is_spelled && parts.spellings.len() + size_of_val(&*parts.items) < MOST_BYTES;
        if found.is_some() || !has_room {
            parts.spellings.truncate(start);
        }
        self.budget.spend(16 + spelling.len() / 16)?;
        if let Some(places) = found {
            Mechanism::SharedParts.count();
            self.budget.spend(places.len() / 2)?;
            self.budget.reserve(&mut out.items, places.len())?;
            out.items.extend_from_slice(&self.memory.shared.items[places]);
            return Ok(());
        }
        evaluate(self, out)?;
        let (parts, items) = (&mut self.memory.shared, &out.items[first..]);
        if has_room && size_of_val(items) < MOST_BYTES && !items.iter().any(|item| matches!(item, Item::Text { .. })) {
            parts.items.extend_from_slice(items);
            let places = parts.items.len() - items.len()..parts.items.len();
            parts.known.insert_unique(hash, (hash, spelling, places), |known| known.0);
        }
        Ok(())
    }
}

/// Whether it reads every item of a sequence to give one.
pub(super) fn is_aggregate(function: Function) -> bool {
    matches!(function, Function::Avg | Function::Count | Function::Max | Function::Min | Function::Sum)
}

/// Writes a part so that two have the same bytes only if they mean the same.
struct Speller<'s> {
    expression: &'s Expression,
    out: &'s mut Vec<u8>,
    end: usize,
}

impl Speller<'_> {
    fn part(&mut self, id: ExprId) -> Option<()> {
        let (expression, expr) = (self.expression, *self.expression.expr(id));
        let (kind, detail) = match expr {
            Expr::Or(_) => (0, 0),
            Expr::And(_) => (1, 0),
            Expr::Compare(comparison, ..) => (2, comparison as u64),
            Expr::CompareValues(comparison, ..) => (3, comparison as u64),
            Expr::Arithmetic(operator, ..) => (4, operator as u64),
            Expr::Negate(_) => (5, 0),
            Expr::Union(_) => (6, 0),
            Expr::Literal(_) => (7, 0),
            Expr::Number(number) => (8, number.to_bits()),
            Expr::Property(_) => (9, 0),
            // Its string is no part of the spelling.
            Expr::Call(Function::Given, _) => return None,
            Expr::Call(function, _) => (10, function as u64),
            Expr::Filter(..) => (11, 0),
            Expr::Path(Start::Document, steps) => (12, expression.steps(steps).len() as u64),
            Expr::Path(Start::Context, steps) => (13, expression.steps(steps).len() as u64),
            Expr::Path(Start::Nodes(_), steps) => (14, expression.steps(steps).len() as u64),
            Expr::Sequence(_) => (15, 0),
            Expr::If(..) => (16, 0),
            Expr::Variable(between, _) => (17, between.into()),
            Expr::Bind(binder, ..) => (18, binder as u64),
        };
        self.bytes(&[kind])?;
        self.bytes(&detail.to_le_bytes())?;
        match expr {
            Expr::Literal(text) | Expr::Property(text) => self.text(Some(text))?,
            Expr::Path(_, steps) => expression.steps(steps).iter().try_for_each(|step| {
                let (test, texts) = match step.test {
                    NodeTest::Name { uri, local } => (0, [uri, local]),
                    NodeTest::Instruction(target) => (1, [target, None]),
                    NodeTest::Node => (2, [None; 2]),
                    NodeTest::Text => (3, [None; 2]),
                    NodeTest::Comment => (4, [None; 2]),
                };
                self.bytes(&[step.axis as u8, test])?;
                self.bytes(&(expression.list(step.predicates).len() as u32).to_le_bytes())?;
                texts.into_iter().try_for_each(|text| self.text(text))
            })?,
            _ => {}
        }
        let mut written = Some(());
        expression.for_each_part(expr, |part, _| written = written.and_then(|()| self.part(part)));
        written.and_then(|()| self.bytes(&[u8::MAX]))
    }

    /// No byte of UTF-8 is above 0xF4.
    fn text(&mut self, text: Option<Text>) -> Option<()> {
        self.bytes(text.map_or(&[0xFE], |text| self.expression.bytes(text)))?;
        self.bytes(&[u8::MAX])
    }

    #[inline(always)]
    fn bytes(&mut self, bytes: &[u8]) -> Option<()> {
        (self.out.len() + bytes.len() <= self.end).then(|| self.out.extend_from_slice(bytes))
    }
}
