//! What the planner has learnt from earlier expressions about which of their parts are a subscriber's own.
//!
//! One expression cannot tell. In `price > cost * 1.2 + 5`, either number may be the one that each subscriber picks,
//! and a pattern may be one subscriber's or everybody's. A wrong guess costs only time. Parts are known by their
//! hashes.

use std::hash::BuildHasher;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::expression::Expression;
use crate::tuning::Threshold;

/// Values that differ only in their constants, such as `serial mod 7` and `serial mod 8`, make a *family*. In a large
/// family the constants are the subscribers' own.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sharing {
    /// It is among the first of its family.
    Usual,
    /// It is a late one, but several expressions have had it.
    Some,
    None,
}

#[derive(Default)]
struct Users {
    count: usize,
    /// The last expression that had the value.
    last: u64,
    /// How many of its family came before it.
    rank: usize,
}

#[derive(Default)]
pub(super) struct History {
    /// Counts them up to the one at hand, which may be lowered several times.
    pub(super) expressions: u64,
    /// For each condition, the first expression that had it.
    conditions: HashMap<u64, u64>,
    /// For each value that has constants in it, and how many values each family has.
    values: HashMap<u64, Users>,
    families: HashMap<u64, usize>,
    /// For each comparison with its numbers left open, the first values that each of those has had.
    numbers: HashMap<u64, Vec<SmallVec<[f64; 2]>>>,
}

impl History {
    /// Whether an earlier expression had this condition.
    pub(super) fn is_shared(&mut self, condition: &Expression) -> bool {
        let hash = self.conditions.hasher().hash_one(condition.identity());
        *self.conditions.entry(hash).or_insert(self.expressions) != self.expressions
    }

    /// The place of the one among `numbers` that varies most between comparisons like this. A tie goes to the first.
    pub(super) fn most_varied(&mut self, comparison: &Expression, numbers: &[f64]) -> usize {
        let most = Threshold::MostSharedConstants.get();
        let known = self.numbers.entry(self.numbers.hasher().hash_one(comparison.identity())).or_default();
        known.resize(numbers.len(), SmallVec::new());
        for (values, number) in known.iter_mut().zip(numbers) {
            if values.len() <= most && !values.contains(number) {
                values.push(*number);
            }
        }
        (0..known.len()).rev().max_by_key(|&place| known[place].len()).unwrap_or(0)
    }

    /// Notes that the expression at hand has a value.
    pub(super) fn sharing(&mut self, value: &Expression) -> Sharing {
        if !value.has_constants() {
            return Sharing::Usual;
        }
        let hasher = self.values.hasher();
        let (hash, family) = (hasher.hash_one(value.identity()), value.hash_without_constants(hasher));
        let (members, Users { count, last, rank }) =
            (self.families.entry(family).or_default(), self.values.entry(hash).or_default());
        if *count == 0 {
            (*members, *rank) = (*members + 1, *members);
        }
        *count += usize::from(std::mem::replace(last, self.expressions) != self.expressions);
        match *count {
            _ if *rank < Threshold::MostSharedConstants.get() => Sharing::Usual,
            count if count < Threshold::FewestPerValue.get() => Sharing::None,
            _ => Sharing::Some,
        }
    }
}
