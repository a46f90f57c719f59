//! What a search looks for, and the tests that the value of a node may have to pass.

use super::node::Node;
use crate::expression::{Choice, Comparison};

pub(super) enum Goal<'g> {
    /// Any node will do, and which it was is not asked.
    Exists,
    /// The same, among the nodes whose value passes.
    Passes(Test<'g>),
    /// The first node, or one with the same value.
    FirstValue,
    FirstNode,
}

impl Goal<'_> {
    pub(super) fn wants_first(&self) -> bool {
        matches!(self, Self::FirstValue | Self::FirstNode)
    }
}

/// What a node's value is compared with. The value stands on the left.
pub(super) enum Test<'t> {
    Text(Comparison, &'t str),
    Number(Comparison, f64),
    AnyText(Comparison, &'t ValueSet),
    AnyNumber(Comparison, &'t ValueSet),
    OneOf(&'t Choice<'t>),
}

/// The values of a node-set, as either texts or numbers, ready to be joined with others.
#[derive(Default)]
pub(super) struct ValueSet {
    /// The hash of each text and a node that has it, sorted.
    pub(super) texts: Vec<(u64, Node)>,
    pub(super) longest_text: usize,
    /// Sorted, and without NaN.
    pub(super) numbers: Vec<f64>,
    pub(super) has_nan: bool,
}

impl ValueSet {
    pub(super) fn holds_for_number(&self, comparison: Comparison, number: f64) -> bool {
        let holds = |other: Option<&f64>| other.is_some_and(|&other| comparison.holds(number, other));
        match comparison {
            Comparison::Equal => holds(self.numbers.get(self.numbers.partition_point(|&other| other < number))),
            Comparison::NotEqual if self.has_nan => true,
            _ => holds(self.numbers.first()) || holds(self.numbers.last()),
        }
    }
}
