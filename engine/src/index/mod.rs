//! The index of a fixed set of subscriptions: flat, read-only, and shared by all matchers.
//!
//! A twig of structure alone takes a lane. Any other is filed under a trigger, and one that
//! only approximates its expression then wakes the evaluator.

pub(crate) mod lanes;
pub(crate) mod triggers;

use std::ops::Range;
use std::sync::Arc;

use crate::plan::twig::{Op, Twig};
use crate::plan::{self, Fit, Symbol, Symbols};
use crate::pool;
use crate::xpath::Expression;
use lanes::Lanes;
use triggers::{Filing, Triggers};

pub(crate) struct Index {
    /// Shared by the shards.
    pub(crate) symbols: Arc<Symbols>,
    pub(crate) lanes: Lanes,
    pub(crate) triggers: Triggers,
    pub(crate) deferred: Deferred,
    pub(crate) life: Life,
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
    pub(crate) expression: Option<Arc<Expression>>,
    pub(crate) presumed: bool,
    pub(crate) ids: Range<u32>,
}

impl Deferred {
    fn push(&mut self, expression: Option<Arc<Expression>>, presumed: bool, ids: &[u32]) -> u32 {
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
    /// Without its symbols.
    pub(crate) fn memory(&self) -> usize {
        self.lanes.memory() + self.triggers.memory() + self.deferred.memory()
    }
}

/// How long an index is likely to be used, and so how much matchers should invest in caches for it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Life {
    Long,
    Short,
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
    expression: Option<Arc<Expression>>,
}

impl Plans {
    pub(crate) fn push(&mut self, expression: &Expression) {
        let twig = self.code.len();
        let fit = plan::plan(expression, &mut self.symbols, &mut self.code);
        self.plans.push(Plan { twig, fit, expression: (!fit.exact).then(|| Arc::new(expression.clone())) });
    }

    pub(crate) fn len(&self) -> usize {
        self.plans.len()
    }

    /// A local name, and a value that some node of that name must have for the `n`th expression to match.
    pub(crate) fn needed_value(&self, number: usize) -> Option<(&str, &[u8])> {
        let plan = Some(&self.plans[number]).filter(|plan| !plan.fit.inverted)?;
        plan::needed_value(Twig::at(&self.code, plan.twig), Symbol::ANY)
            .map(|(symbol, value)| (self.symbols.name(symbol).1, value))
    }

    /// Builds one index for each shard. `ids_of(n)` gives the subscriptions that share the `n`th expression; there may be none.
    pub(crate) fn build<'a>(self, shards: usize, life: Life, ids_of: impl Fn(usize) -> &'a [u32] + Sync) -> Vec<Index> {
        let (symbols, plans, code) = (Arc::new(self.symbols), &self.plans, &self.code);
        pool::in_parallel(shards, &|shard| {
            let mut deferred = Deferred::default();
            let (mut structural, mut triggered) = (Vec::new(), Vec::new());
            for (number, Plan { twig, fit, expression }) in plans.iter().enumerate() {
                let (twig, ids) = (Twig::at(code, *twig), ids_of(number));
                if ids.is_empty() {
                    continue;
                } else if fit.structural {
                    structural.push((twig, ids));
                } else if number % shards != shard {
                    continue;
                } else if fit.exact && !fit.inverted {
                    triggered.push((twig, Filing::Ids(ids)));
                } else {
                    triggered.push((twig, Filing::Deferred(deferred.push(expression.clone(), fit.inverted, ids))));
                }
            }
            if shards > 1 {
                structural.retain(|(twig, _)| shard_of(*twig, shards) == shard);
            }
            let expressions = structural.len() + triggered.len();
            let is_worth_a_thread = shards < pool::cores() && structural.len().min(triggered.len()) > 4096;
            let (lanes, triggers) = pool::join(
                is_worth_a_thread,
                || Lanes::build(&structural, &symbols),
                || Triggers::build(&triggered, life),
            );
            Index { lanes, triggers, life, expressions, symbols: Arc::clone(&symbols), deferred }
        })
    }
}

/// Twigs that begin alike go to one shard, where they share words as they would without shards.
fn shard_of(twig: Twig, shards: usize) -> usize {
    let beginning = twig
        .body()
        .iter()
        .take(5)
        .fold(0, |hash, &word| triggers::keys::hash(hash, Op(word).kind(), Op(word).operand().into()));
    beginning as usize % shards
}

/// The memory that a vector holds.
pub(crate) fn bytes<T>(items: &Vec<T>) -> usize {
    items.capacity() * size_of::<T>()
}
