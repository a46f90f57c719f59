//! The index of a fixed set of subscriptions: flat, read-only, and shared by all matchers.
//!
//! A twig of structure alone takes a lane. Any other is filed under a trigger, and one that
//! only approximates its expression then wakes the evaluator.

pub(crate) mod deferred;
mod exceptions;
pub(crate) mod lanes;
pub(crate) mod placement;
pub(crate) mod triggers;

use std::sync::Arc;

use crate::plan::twig::{Op, Twig};
use crate::plan::{self, Fit, Symbol, Symbols};
use crate::pool;
use crate::xpath::{Expression, Shapes};
use deferred::{Deferred, Effect};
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
    shapes: Shapes,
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
        self.plans.push(Plan { twig, fit, expression: (!fit.exact).then(|| Arc::new(self.shapes.keep(expression))) });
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
            let (mut structural, mut negating, mut triggered) = (Vec::new(), Vec::new(), Vec::new());
            for (number, Plan { twig, fit, expression }) in plans.iter().enumerate() {
                let (twig, ids) = (Twig::at(code, *twig), ids_of(number));
                if ids.is_empty() {
                    continue;
                } else if fit.structural {
                    structural.push((twig, ids));
                } else if number % shards != shard {
                    continue;
                } else if !fit.exact || fit.inverted {
                    let effect = if fit.inverted { Effect::Strikes } else { Effect::Evaluates };
                    triggered.push((twig, Filing::Deferred(deferred.push(effect, expression.clone(), ids))));
                } else if fit.negates {
                    negating.push((twig, ids));
                } else {
                    triggered.push((twig, Filing::Ids(ids)));
                }
            }
            deferred.always_presumed = deferred.presumed.len() as u32;
            if shards > 1 {
                structural.retain(|(twig, _)| shard_of(*twig, shards) == shard);
            }
            let expressions = structural.len() + negating.len() + triggered.len();
            let mut grouped_code = Vec::new();
            exceptions::file(&negating, &mut deferred, &mut grouped_code, &mut triggered);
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
