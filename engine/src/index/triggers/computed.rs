//! The computed values of the message at hand, and the last value that was read as a number.
//!
//! `lower-case(.)` of one element may be tested by each residual test that the element wakes, and
//! `sum(/order/line/@weight)` may be asked for at each `line`. Both are worked out once, and then looked up.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::budget::{Budget, reset};
use crate::expression::eval::{Evaluator, Focus, Node, Value};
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

#[derive(Clone, Copy)]
enum Kept {
    /// Its start and end in the text of all.
    Text(usize, usize),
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
        if self.known.len() >= MOST_VALUES || self.text.len() > MOST_BYTES || !Mechanism::ComputedCache.is_on() {
            self.clear();
        }
        let above = |levels| (0..levels).fold(focus.node.anchor(), |element, _| message.element(element).parent);
        let (node, text) = match message.symbols.computed.get(value).input {
            Input::Text => (Node::DOCUMENT, focus.text),
            Input::Node => (focus.node, ""),
            Input::Up(levels) => (Node::element(above(levels)), ""),
            Input::Document => (Node::DOCUMENT, ""),
        };
        let address = if text.is_empty() { 0 } else { text.as_ptr().addr() };
        let (kept, reading) = match self.known.entry(Key { value, len: text.len() as u32, address, node }) {
            Entry::Occupied(known) => {
                Mechanism::ComputedCache.count();
                known.into_mut()
            }
            Entry::Vacant(vacant) => {
                let start = self.text.len();
                let kept = match self.worker.compute(message, value, Focus { node, text }, budget, &mut self.text)? {
                    Value::Number(number) => Kept::Number(number),
                    _ => Kept::Text(start, self.text.len()),
                };
                vacant.insert((kept, 0))
            }
        };
        Some(match *kept {
            Kept::Text(start, end) => (Scalar::Text(&self.text[start..end]), reading),
            Kept::Number(number) => (Scalar::Number(number), reading),
        })
    }

    /// The same for a value that is a node-set. It is not kept, as it may list the whole message.
    pub(super) fn nodes(
        &mut self,
        message: &Message,
        value: u32,
        focus: Focus,
        budget: &mut Budget,
    ) -> Option<Vec<Node>> {
        match self.worker.compute(message, value, focus, budget, &mut self.text)? {
            Value::Nodes(nodes) => Some(nodes),
            _ => unreachable!("the planner selects only by node-sets"),
        }
    }
}

impl Worker {
    /// A text is appended to `text`. If there is no value, the budget is exhausted.
    #[inline]
    pub(super) fn compute(
        &mut self,
        message: &Message,
        value: u32,
        focus: Focus,
        budget: &mut Budget,
        text: &mut String,
    ) -> Option<Value> {
        let Computed { expression, input, .. } = message.symbols.computed.get(value);
        if message.removed.is_some_and(|removed| removed.has_all_users(value)) {
            return Some(match expression.type_of(expression.root()) {
                Type::Number | Type::Date | Type::Boolean => Value::Number(f64::NAN),
                Type::String => Value::Text,
                Type::Nodes => Value::Nodes(Vec::new()),
            });
        }
        Mechanism::ComputedValues.count();
        let rate = if *input == Input::Text { TEXT_STEPS_PER_STEP } else { STEPS_PER_STEP };
        let most_steps = u64::try_from(budget.left).ok()?.saturating_mul(rate);
        let (result, steps) =
            self.evaluator.compute(expression, expression.root(), message.document, focus, most_steps, text);
        if let Some(trace) = &mut self.trace {
            trace.push((value, steps));
        }
        // Failing costs all that is left, so no account pays for it twice.
        budget.left = if result.is_ok() { budget.left - (steps / rate) as i64 } else { -1 };
        result.ok()
    }
}
