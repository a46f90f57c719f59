//! The index of a fixed set of subscriptions: flat, read-only, and shared by all matchers.
//!
//! A twig of structure alone takes a lane. Any other is filed under a trigger, and one that
//! only approximates its expression then wakes the evaluator.

pub(crate) mod lanes;
pub(crate) mod triggers;

use std::ops::Range;

use crate::plan::twig::Twig;
use crate::plan::{self, Fit, Symbols};
use crate::xpath::Expression;
use lanes::Lanes;
use triggers::{Filing, Triggers};

pub(crate) struct Index {
    pub(crate) symbols: Symbols,
    pub(crate) lanes: Lanes,
    pub(crate) triggers: Triggers,
    pub(crate) deferred: Deferred,
    /// How many distinct expressions it holds.
    pub(crate) expressions: usize,
}

/// The subscriptions for which a twig that holds is not yet a match.
#[derive(Default)]
pub(crate) struct Deferred {
    pub(crate) entries: Vec<DeferredEntry>,
    /// The ids of inverted twigs, which match until they are struck off.
    pub(crate) presumed: Vec<u32>,
    pub(crate) others: Vec<u32>,
}

pub(crate) struct DeferredEntry {
    /// Absent for an exact inverted twig, where waking means no match.
    pub(crate) expression: Option<Box<Expression>>,
    pub(crate) presumed: bool,
    pub(crate) ids: Range<u32>,
}

impl Deferred {
    fn push(&mut self, expression: Option<Box<Expression>>, presumed: bool, ids: &[u32]) -> u32 {
        let all = if presumed { &mut self.presumed } else { &mut self.others };
        let start = all.len() as u32;
        all.extend_from_slice(ids);
        self.entries.push(DeferredEntry { expression, presumed, ids: start..all.len() as u32 });
        self.entries.len() as u32 - 1
    }

    fn memory(&self) -> usize {
        let expressions: usize =
            self.entries.iter().filter_map(|entry| entry.expression.as_deref()).map(Expression::memory).sum();
        expressions + bytes(&self.entries) + bytes(&self.presumed) + bytes(&self.others)
    }
}

impl Index {
    pub(crate) fn memory(&self) -> usize {
        self.symbols.memory() + self.lanes.memory() + self.triggers.memory() + self.deferred.memory()
    }
}

/// Planned expressions that wait to be indexed.
#[derive(Default)]
pub(crate) struct Plans {
    symbols: Symbols,
    code: Vec<u64>,
    plans: Vec<Plan>,
}

struct Plan {
    twig: usize,
    fit: Fit,
    expression: Option<Box<Expression>>,
}

impl Plans {
    pub(crate) fn push(&mut self, expression: &Expression) {
        let twig = self.code.len();
        let fit = plan::plan(expression, &mut self.symbols, &mut self.code);
        self.plans.push(Plan { twig, fit, expression: (!fit.exact).then(|| Box::new(expression.clone())) });
    }

    /// `ids_of(n)` gives the subscriptions that share the `n`th expression; there may be none.
    pub(crate) fn build<'a>(self, ids_of: impl Fn(usize) -> &'a [u32]) -> Index {
        let mut deferred = Deferred::default();
        let (mut structural, mut triggered) = (Vec::new(), Vec::new());
        for (number, Plan { twig, fit, expression }) in self.plans.into_iter().enumerate() {
            let (twig, ids) = (Twig::at(&self.code, twig), ids_of(number));
            if ids.is_empty() {
                continue;
            } else if fit.structural {
                structural.push((twig, ids));
            } else if fit.exact && !fit.inverted {
                triggered.push((twig, Filing::Ids(ids)));
            } else {
                triggered.push((twig, Filing::Deferred(deferred.push(expression, fit.inverted, ids))));
            }
        }
        let lanes = Lanes::build(&structural, &self.symbols);
        let expressions = structural.len() + triggered.len();
        Index { lanes, triggers: Triggers::build(&triggered), expressions, symbols: self.symbols, deferred }
    }
}

/// The memory that a vector holds.
pub(crate) fn bytes<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}
