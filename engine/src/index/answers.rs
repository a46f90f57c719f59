//! The ids that a message gives.

use crate::document::Document;
use crate::expression::Expression;
use crate::expression::eval::{Evaluator, OverBudget, Steps};
use crate::index::deferred::{Deferred, Effect, Target};
use crate::index::removed::Removed;

/// The subscriptions that one message matches.
#[derive(Clone, Copy, Debug)]
pub struct Matches<'a> {
    ids: &'a [u32],
    undecided: &'a [u32],
}

impl<'a> Matches<'a> {
    #[inline(always)]
    pub(crate) fn new(ids: &'a [u32], undecided: &'a [u32]) -> Self {
        Self { ids, undecided }
    }

    /// The ids that match, each once, in no set order.
    pub fn ids(&self) -> &'a [u32] {
        self.ids
    }

    /// The ids of subscriptions that ran out of their work budget or of time. They may or may not match.
    pub fn undecided(&self) -> &'a [u32] {
        self.undecided
    }
}

#[derive(Default)]
pub(crate) struct Answers {
    pub(crate) ids: Vec<u32>,
    pub(crate) undecided: Vec<u32>,
    /// The deferred entries of the index at hand whose twigs hold.
    pub(crate) woken: Vec<u32>,
    /// What the index at hand has left to the evaluator. Its own answers for these mean nothing.
    pub(crate) fallbacks: Targets,
    pub(crate) evaluator: Evaluator,
    /// Only `explain` has one.
    pub(crate) trace: Option<Box<Trace>>,
}

/// Subscriptions, and deferred entries of the index at hand.
#[derive(Default)]
pub(crate) struct Targets {
    pub(crate) ids: Vec<u32>,
    pub(crate) entries: Vec<u32>,
}

impl<'a> Extend<Target<'a>> for Targets {
    fn extend<I: IntoIterator<Item = Target<'a>>>(&mut self, targets: I) {
        targets.into_iter().for_each(|target| match target {
            Target::Ids(ids) => self.ids.extend_from_slice(ids),
            Target::Deferred(entry) => self.entries.push(entry),
        });
    }
}

/// What a message has cost each subscription.
#[derive(Default)]
pub(crate) struct Trace {
    pub(crate) woken: Targets,
    /// The subscriptions that the evaluator has run for, each with the steps that it took.
    pub(crate) evaluated: Vec<(u32, u64)>,
    /// The values that it has computed, likewise.
    pub(crate) computed: Vec<(u32, u64)>,
}

impl Answers {
    pub(crate) fn clear(&mut self) {
        self.ids.clear();
        self.undecided.clear();
    }

    /// What its granted steps leave undecided may be tried again, once all the message's costly runs are known.
    pub(crate) fn evaluate(&mut self, expression: &Expression, document: &Document, ids: &[u32]) {
        // `explain` shows what a subscription takes when it has the allowance to itself.
        let steps = if self.trace.is_some() { Steps::Whole } else { Steps::Granted };
        let (answer, steps) = self.evaluator.measure(expression, document, steps);
        if let Some(trace) = &mut self.trace {
            trace.evaluated.extend(ids.iter().map(|&id| (id, steps)));
        }
        match answer {
            Ok(true) => self.ids.extend_from_slice(ids),
            Ok(false) => {}
            Err(OverBudget) => self.undecided.extend_from_slice(ids),
        }
    }

    /// Answers the entries that were woken, and matches the presumed ones that were not.
    pub(crate) fn settle(&mut self, deferred: &Deferred, document: &Document, removed: Option<&Removed>) {
        self.woken.sort_unstable();
        self.fallbacks.entries.sort_unstable();
        let mut presumed = 0..deferred.always_presumed as usize;
        for at in 0..self.woken.len() {
            let entry = &deferred.entries[self.woken[at] as usize];
            let own = entry.ids.start as usize..entry.ids.end as usize;
            match entry.effect {
                Effect::Presumes => {
                    self.ids.extend_from_slice(&deferred.presumed[std::mem::replace(&mut presumed, own.clone())]);
                }
                Effect::Strikes if presumed.contains(&own.start) => {
                    self.ids.extend_from_slice(&deferred.presumed[presumed.start..own.start]);
                    presumed.start = own.end;
                }
                _ => {}
            }
            if let Some(expression) = &entry.expression
                && self.fallbacks.entries.binary_search(&self.woken[at]).is_err()
                && !removed.is_some_and(|removed| removed.has_all(deferred.ids(entry)))
            {
                self.evaluate(expression, document, deferred.ids(entry));
            }
        }
        self.ids.extend_from_slice(&deferred.presumed[presumed]);
        self.woken.clear();
        for entry in self.fallbacks.entries.drain(..) {
            self.fallbacks.ids.extend_from_slice(deferred.ids(&deferred.entries[entry as usize]));
        }
    }
}
