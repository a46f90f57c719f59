//! The computed values of the message at hand, and the last value that was read as a number.
//!
//! `lower-case(.)` of one element may be tested by each residual test that the element wakes, and
//! `sum(/order/line/@weight)` may be asked for at each `line`. Both are worked out once, and then looked up.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::budget::{Budget, reset};
use crate::expression::eval::{Evaluator, Focus, Node, Output, Value};
use crate::expression::{Type, number};
use crate::index::message::Message;
use crate::plan::computed::{Computed, Input};
use crate::tuning::Mechanism;

/// With more values or bytes than this, all are dropped.
const MOST_VALUES: usize = 1 << 15;
const MOST_BYTES: usize = 4 << 20;
/// So many of the evaluator's steps count as one of the index.
const STEPS_PER_STEP: u64 = 4;
/// And so many for a value of one string. The evaluator prices text at its worst, and would only read it again for each
/// twig that falls back.
const TEXT_STEPS_PER_STEP: u64 = 16;

#[derive(Clone, Copy)]
pub(super) enum Scalar<'a> {
    Text(&'a str),
    Number(f64),
}

pub(super) type Nodes = SmallVec<[Node; 4]>;

#[derive(Clone, Copy)]
enum Kept {
    /// Its start and end in the text of all.
    Text(usize, usize),
    /// The same among the nodes of all.
    Nodes(usize, usize),
    Number(f64),
}

/// A value's number, and the address and length of its string or else its context node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    value: u32,
    len: u32,
    address: usize,
    node: Node,
}

#[derive(Default)]
pub(super) struct Worker {
    pub(super) evaluator: Evaluator,
    /// For `explain`: each value that is computed, with its steps.
    pub(super) trace: Option<Vec<(u32, u64)>>,
}

#[derive(Default)]
pub(super) struct ComputedCache {
    pub(super) worker: Worker,
    /// Each with the last reading that has taken it up, or 0.
    known: HashMap<Key, (Kept, u32)>,
    text: String,
    nodes: Vec<Node>,
    /// The address and length of a text, and its number. No text is at address 0.
    number: ((usize, usize), f64),
}

impl ComputedCache {
    #[inline(always)]
    pub(super) fn restart(&mut self) {
        self.number.0 = (0, 0);
        if !self.known.is_empty() {
            self.clear();
        }
    }

    #[inline(never)]
    pub(super) fn clear(&mut self) {
        reset!(self.known);
        self.text.clear();
        self.text.shrink_to(MOST_BYTES);
        self.nodes.clear();
        self.nodes.shrink_to(MOST_VALUES);
    }

    /// `text` must be one of the message's own values, as it is known by its address.
    #[inline(always)]
    pub(super) fn number(&mut self, text: &str) -> f64 {
        let key = (text.as_ptr().addr(), text.len());
        if self.number.0 != key || !Mechanism::ComputedCache.is_used() {
            self.number = (key, number::parse(text));
        }
        self.number.1
    }

    /// A value at a node, and the last reading that has taken it up. If there is none, the budget is exhausted.
    pub(super) fn scalar(
        &mut self,
        message: &Message,
        value: u32,
        focus: Focus,
        budget: &mut Budget,
    ) -> Option<(Scalar<'_>, &mut u32)> {
        let ((kept, reading), text, _) = self.kept(message, value, focus, budget)?;
        Some(match *kept {
            Kept::Text(start, end) => (Scalar::Text(&text[start..end]), reading),
            Kept::Number(number) => (Scalar::Number(number), reading),
            Kept::Nodes(..) => unreachable!("the planner tests node-sets only by selecting"),
        })
    }

    /// The same for a value that is a node-set.
    pub(super) fn nodes(&mut self, message: &Message, value: u32, focus: Focus, budget: &mut Budget) -> Option<Nodes> {
        let (&mut (Kept::Nodes(start, end), _), _, nodes) = self.kept(message, value, focus, budget)? else {
            unreachable!("the planner selects only by node-sets")
        };
        budget.spend(end - start);
        Some(Nodes::from_slice(&nodes[start..end]))
    }

    /// The entry of a value, and the text and the nodes of all.
    #[inline(always)]
    fn kept(
        &mut self,
        message: &Message,
        value: u32,
        focus: Focus,
        budget: &mut Budget,
    ) -> Option<(&mut (Kept, u32), &str, &[Node])> {
        let bytes = self.text.len() + size_of_val(&*self.nodes);
        if self.known.len() >= MOST_VALUES || bytes > MOST_BYTES || !Mechanism::ComputedCache.is_on() {
            self.clear();
        }
        let focus @ Focus { node, text } = input(message, value, focus);
        let address = if text.is_empty() { 0 } else { text.as_ptr().addr() };
        let entry = match self.known.entry(Key { value, len: text.len() as u32, address, node }) {
            Entry::Occupied(known) => {
                Mechanism::ComputedCache.count();
                known.into_mut()
            }
            Entry::Vacant(vacant) => {
                let (start, first) = (self.text.len(), self.nodes.len());
                let kept =
                    match self.worker.compute(message, value, focus, budget, (&mut self.text, &mut self.nodes))? {
                        Value::Number(number) => Kept::Number(number),
                        Value::Text => Kept::Text(start, self.text.len()),
                        Value::Nodes => Kept::Nodes(first, self.nodes.len()),
                    };
                vacant.insert((kept, 0))
            }
        };
        Some((entry, &self.text, &self.nodes))
    }
}

/// What a value is worked out from, when it is asked for at `focus`.
#[inline]
fn input<'d>(message: &Message, value: u32, focus: Focus<'d>) -> Focus<'d> {
    let above = |levels| (0..levels).fold(focus.node.anchor(), |element, _| message.element(element).parent);
    match message.symbols.computed.get(value).input {
        Input::Text => Focus::element(0, focus.text),
        Input::Node => Focus { text: "", ..focus },
        Input::Up(levels) => Focus::element(above(levels), ""),
        Input::Document => Focus::DOCUMENT,
    }
}

impl Worker {
    /// A text or nodes are appended to `out`. If there is no value, the budget is exhausted.
    #[inline]
    pub(super) fn compute(
        &mut self,
        message: &Message,
        value: u32,
        focus: Focus,
        budget: &mut Budget,
        out: Output,
    ) -> Option<Value> {
        let Computed { expression, input, .. } = message.symbols.computed.get(value);
        if message.removed.is_some_and(|removed| removed.has_all_users(value)) {
            return Some(match expression.type_of(expression.root()) {
                Type::Number | Type::Date | Type::Boolean => Value::Number(f64::NAN),
                Type::String | Type::Items(_) => Value::Text,
                Type::Nodes => Value::Nodes,
            });
        }
        Mechanism::ComputedValues.count();
        let rate = if *input == Input::Text { TEXT_STEPS_PER_STEP } else { STEPS_PER_STEP };
        let most_steps = u64::try_from(budget.left).ok()?.saturating_mul(rate);
        let (result, steps) =
            self.evaluator.compute(expression, expression.root(), message.document, focus, most_steps, out);
        if let Some(trace) = &mut self.trace {
            trace.push((value, steps));
        }
        // Failing costs all that is left, so no account pays for it twice.
        budget.left = if result.is_ok() { budget.left - (steps / rate) as i64 } else { -1 };
        result.ok()
    }
}
