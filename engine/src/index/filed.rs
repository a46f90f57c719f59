//! Sorts the twigs of one shard into those that take a lane and those that are filed under triggers.

use super::deferred::{Deferred, Effect, Target};
use super::exceptions::Negating;
use super::triggers::keys;
use super::{Plan, exceptions};
use crate::plan::twig::{Op, Twig};

pub(super) struct Filed<'a> {
    pub(super) structural: Vec<(Twig<'a>, &'a [u32])>,
    pub(super) triggered: Vec<(Twig<'a>, Target<'a>)>,
    pub(super) deferred: Deferred,
    /// How many of the plans they are.
    pub(super) expressions: usize,
}

impl<'a> Filed<'a> {
    /// The twigs that groups need are written to `grouped_code`.
    pub(super) fn new(
        plans: &[Plan],
        code: &'a [u64],
        ids_of: impl Fn(usize) -> &'a [u32],
        (shard, shards): (usize, usize),
        grouped_code: &'a mut Vec<u64>,
    ) -> Self {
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
            } else if fit.exact && fit.negates {
                negating.push(Negating { twig, ids, is_inverted: fit.inverted });
            } else if !fit.exact || fit.inverted {
                let effect = if fit.inverted { Effect::Strikes } else { Effect::Evaluates };
                triggered.push((twig, Target::Deferred(deferred.push(effect, expression.clone(), ids))));
            } else {
                triggered.push((twig, Target::Ids(ids)));
            }
        }
        if shards > 1 {
            structural.retain(|(twig, _)| shard_of(*twig, shards) == shard);
        }
        let expressions = structural.len() + negating.len() + triggered.len();
        exceptions::file(&negating, &mut deferred, grouped_code, &mut triggered);
        Self { structural, triggered, deferred, expressions }
    }
}

/// Twigs that begin alike go to one shard, where they share words as they would without shards.
fn shard_of(twig: Twig, shards: usize) -> usize {
    let beginning =
        twig.body().iter().take(5).fold(0, |hash, &word| keys::hash(hash, Op(word).kind(), Op(word).operand().into()));
    beginning as usize % shards
}
