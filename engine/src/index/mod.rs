//! The index of a fixed set of subscriptions: flat, read-only, and shared by all matchers.
//!
//! A twig of structure alone takes a lane. Any other is filed under a trigger, and one that
//! only approximates its expression then wakes the evaluator.

pub(crate) mod answers;
pub(crate) mod deferred;
mod exceptions;
mod filed;
pub(crate) mod lanes;
mod message;
mod removed;
pub(crate) mod search;
mod transitions;
pub(crate) mod triggers;

use std::sync::Arc;

use foldhash::HashSet;

use crate::expression::{Expression, Shapes};
use crate::plan::twig::Twig;
use crate::plan::{self, Fit, Planner, SubscriptionKind, Symbol, Symbols};
use crate::support::grouping::Groups;
use crate::support::memory::bytes;
use crate::support::pool;
pub use answers::Matches;
use deferred::Deferred;
use filed::Filed;
use lanes::Lanes;
pub(crate) use removed::Live;
use triggers::Triggers;

pub(crate) struct Index {
    shard: usize,
    /// Shared by the shards.
    pub(crate) symbols: Arc<Symbols>,
    pub(crate) lanes: Lanes,
    pub(crate) triggers: Triggers,
    pub(crate) deferred: Deferred,
    /// The ids that test each computed value. Shared by the shards.
    users: Arc<Groups<u32>>,
    /// How many distinct expressions it holds.
    pub(crate) expressions: usize,
    flat: FlatIds,
}

/// The subscriptions whose twigs are for the [flattened](crate::document::Document::flattened) message.
#[derive(Clone)]
enum FlatIds {
    None,
    Some(Arc<HashSet<u32>>),
    All,
}

impl Index {
    /// The bytes of all the shards of one index.
    pub(crate) fn memory(shards: &[Self]) -> usize {
        let own = |shard: &Self| shard.lanes.memory() + shard.triggers.memory() + shard.deferred.memory();
        size_of_val(shards)
            + shards.iter().map(own).sum::<usize>()
            + shards[0].symbols.memory()
            + shards[0].users.memory()
            + if let FlatIds::Some(ids) = &shards[0].flat { ids.capacity() * (size_of::<u32>() + 1) } else { 0 }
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
    planner: Planner,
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
        let fit = self.planner.plan(expression, &mut self.code);
        self.plans.push(Plan { twig, fit, expression: (!fit.exact).then(|| Arc::new(self.shapes.keep(expression))) });
    }

    pub(crate) fn len(&self) -> usize {
        self.plans.len()
    }

    /// Without the names and the expressions that they keep.
    pub(crate) fn memory(&self) -> usize {
        bytes(&self.code) + bytes(&self.plans)
    }

    pub(crate) fn kind(&self, number: usize) -> SubscriptionKind {
        self.plans[number].fit.kind
    }

    pub(crate) fn is_flat(&self, number: usize) -> bool {
        self.plans[number].fit.is_flat
    }

    /// A local name, and a value that some node of that name must have for the `n`th expression to match. If that
    /// [is flat](Self::is_flat), the node is one of the flattened message.
    pub(crate) fn needed_value(&self, number: usize) -> Option<(&str, &[u8])> {
        let plan = Some(&self.plans[number]).filter(|plan| !plan.fit.inverted)?;
        let (symbol, value) = plan::needed_value(Twig::at(&self.code, plan.twig), Symbol::ANY)?;
        Some((self.local_name(symbol)?, value))
    }

    /// Local names that some node must have for the `n`th expression to match.
    pub(crate) fn needed_names(&self, number: usize, mut report: impl FnMut(&str)) {
        let plan = &self.plans[number];
        if !plan.fit.inverted && !plan.fit.is_flat {
            plan::needed_names(Twig::at(&self.code, plan.twig), &mut |symbol| {
                self.local_name(symbol).into_iter().for_each(&mut report);
            });
        }
    }

    fn local_name(&self, symbol: Symbol) -> Option<&str> {
        let (symbols, name) = (self.planner.symbols(), self.planner.symbols().name(symbol).1);
        // Only the message can tell whether a colon ends a prefix or is a part of a JSON key.
        (!symbols.is_written(symbol) || !name.contains(':')).then_some(name)
    }

    /// Builds one index for each shard. `ids_of(n)` gives the subscriptions, if any, that share the `n`th expression.
    pub(crate) fn build<'a>(self, shards: usize, life: Life, ids_of: impl Fn(usize) -> &'a [u32] + Sync) -> Vec<Index> {
        let (symbols, plans, code) = (Arc::new(self.planner.into_symbols()), &self.plans, &self.code);
        let twigs = plans.iter().enumerate().map(|(number, plan)| (Twig::at(code, plan.twig), ids_of(number)));
        let users = Arc::new(removed::users(symbols.computed.len(), twigs));
        let flat = || (0..plans.len()).filter(|&number| plans[number].fit.is_flat);
        let flat = match flat().count() {
            0 => FlatIds::None,
            count if count == plans.len() => FlatIds::All,
            _ => FlatIds::Some(Arc::new(flat().flat_map(&ids_of).copied().collect())),
        };
        pool::in_parallel(shards, &|shard| {
            let mut grouped_code = Vec::new();
            let Filed { structural, triggered, deferred, expressions } =
                Filed::new(plans, code, |number| ids_of(number), (shard, shards), &mut grouped_code);
            let is_worth_a_thread = structural.len().min(triggered.len()) > 4096 && shards < pool::cores();
            let (lanes, triggers) = pool::join(
                is_worth_a_thread,
                || Lanes::build(&structural, &symbols),
                || triggers::build(&triggered, &symbols.computed, life),
            );
            Index {
                shard,
                lanes,
                triggers,
                expressions,
                symbols: Arc::clone(&symbols),
                users: Arc::clone(&users),
                deferred,
                flat: flat.clone(),
            }
        })
    }
}
