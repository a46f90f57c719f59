//! General comparisons of sequences, which hold if they do for any pair of items.
//!
//! In `//line[xs:integer(ref) = //line/id]` every line meets the same ids. So a side that stays the same is lent and
//! not copied, and for `=` its values are filed by their hashes.

use std::hash::BuildHasher;
use std::mem::{swap, take};

use super::hashed::with_hash;
use super::memo::Kept;
use super::sequence::Sequence;
use super::{Context, Outcome, Run};
use crate::expression::{Atomic, Comparison, Expr, ExprId, Kinds, TextOrder};

/// A sequence of no more items is quicker to go through than to file.
const FEW_ITEMS: usize = 8;

impl Run<'_, '_> {
    #[inline(never)]
    pub(super) fn compare_items(
        &mut self,
        comparison: Comparison,
        [left, right]: [ExprId; 2],
        context: Context,
    ) -> Outcome<bool> {
        let kinds = |id| self.expression.kinds_of(id);
        let can_file = comparison == Comparison::Equal
            && [left, right].into_iter().all(|side| kinds(side).is_within(Kinds::TEXTUAL.with(Kinds::NUMERIC)));
        let (comparison, left, right) = match self.stays(left, context) && !self.stays(right, context) {
            true => (comparison.mirrored(), right, left),
            false => (comparison, left, right),
        };
        self.with_items(left, context, |run, lefts| {
            if lefts.len() == 0 {
                return Ok(false);
            }
            let is_reused = run.stays(right, context);
            run.with_lent(right, context, |run, rights| {
                let is_long = rights.len() > FEW_ITEMS && (is_reused || lefts.len() > FEW_ITEMS);
                if can_file && is_long && rights.hashes.is_empty() {
                    run.file_by_hash(rights)?;
                }
                for place in 0..lefts.len() {
                    let value = run.atomize(lefts, place)?;
                    let holds = match can_file && is_long {
                        true => run.is_filed(value, rights)?,
                        false => run.holds_for_any(value, comparison, rights, 0..rights.len())?,
                    };
                    if holds {
                        return Ok(true);
                    }
                }
                Ok(false)
            })
        })
    }

    /// Whether `id` may have many items, which are kept for the next time that it is asked.
    fn stays(&mut self, id: ExprId, context: Context) -> bool {
        self.expression.kinds_of(id).has(Kinds::MANY)
            && (self.whole_variable(id).is_some() || self.memo_key(id, context).is_some())
    }

    /// Its place among the variables, if `id` is one that holds all of a long sequence, as `let` does.
    fn whole_variable(&self, id: ExprId) -> Option<usize> {
        let Expr::Variable(between, _) = *self.expression.expr(id) else { return None };
        let place = self.memory.variables.len() - 1 - usize::from(between);
        (self.memory.variables[place].places.len() > FEW_ITEMS).then_some(place)
    }

    /// As [`Self::with_items`], for `work` that evaluates nothing, and changes no item.
    pub(super) fn with_lent<T>(
        &mut self,
        id: ExprId,
        context: Context,
        work: impl FnOnce(&mut Self, &mut Sequence) -> Outcome<T>,
    ) -> Outcome<T> {
        if let Some(place) = self.whole_variable(id) {
            let mut lent = take(&mut self.memory.variables[place].sequence);
            let result = work(self, &mut lent);
            swap(&mut self.memory.variables[place].sequence, &mut lent);
            return result;
        }
        let key = self.sequence_key(id, context);
        let mut items = match self.recall(id, key) {
            Some(Kept::Items(kept)) => take(kept),
            _ => {
                let mut fresh = self.new_sequence();
                self.fresh_items(id, context, &mut fresh)?;
                fresh
            }
        };
        let result = work(self, &mut items);
        if key.is_some() && self.budget.can_spare(items.bytes()) {
            self.keep(id, key, Kept::Items(items));
        } else {
            self.keep(id, key, Kept::Nothing);
            self.release_sequence(items);
        }
        result
    }

    fn holds_for_any(
        &mut self,
        value: Atomic,
        comparison: Comparison,
        others: &Sequence,
        places: impl Iterator<Item = usize>,
    ) -> Outcome<bool> {
        for place in places {
            self.budget.spend(value.text().map_or(0, str::len) / 8)?;
            if value.compare(comparison, self.atomize(others, place)?, TextOrder::AsNumbers) == Some(true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A text equals a text by its characters, and a number by its value. So each text is filed twice. It is also
    /// looked up twice, but never as a number among the texts, where `1` would meet every `1.0`.
    fn hashes_of(&mut self, value: Atomic, is_looked_up: bool) -> Outcome<impl Iterator<Item = u64> + use<>> {
        let number = value.number();
        let as_number = |run: &Self, is_text: bool| run.memory.hasher.hash_one((is_text, (number + 0.0).to_bits()));
        let hashes = match value.text() {
            Some(text) => [Some(self.hash(text)?), Some(as_number(self, !is_looked_up))],
            None => [Some(as_number(self, false)), is_looked_up.then(|| as_number(self, true))],
        };
        Ok(hashes.into_iter().flatten().take(if number.is_nan() { usize::from(value.text().is_some()) } else { 2 }))
    }

    fn file_by_hash(&mut self, items: &mut Sequence) -> Outcome<()> {
        let mut hashes = self.memory.places.take(self.budget);
        for place in 0..items.len() {
            let value = self.atomize(items, place)?;
            self.hashes_of(value, false)?.try_for_each(|hash| self.budget.push(&mut hashes, (hash, place)))?;
        }
        self.budget.sort_by_key(&mut hashes, |&entry| entry)?;
        self.memory.places.give_back(std::mem::replace(&mut items.hashes, hashes), self.budget);
        Ok(())
    }

    fn is_filed(&mut self, value: Atomic, items: &Sequence) -> Outcome<bool> {
        for hash in self.hashes_of(value, true)? {
            self.budget.spend_on_search(items.hashes.len())?;
            let places = with_hash(&items.hashes, |entry| entry.0, hash).iter().map(|entry| entry.1);
            if self.holds_for_any(value, Comparison::Equal, items, places)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
