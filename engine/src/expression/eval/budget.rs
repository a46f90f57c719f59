//! Bounds the time and the memory that one subscription takes on one message.
//!
//! Work is counted in *steps* of a few nanoseconds: a node looked at, or several bytes read. Every run is *granted*
//! steps in proportion to the message and the expression. An expression of 10 parts on a message of 100 nodes is
//! granted some 11,000. By default its *whole* budget is 30 million, which it must share with the message's other
//! subscriptions: see `allowance.rs`.

use std::time::Instant;

use super::Outcome;
use crate::document::Document;
use crate::expression::Expression;
use crate::parse::ScanOptions;

/// A whole budget has the engine's work budget once, and once more for so many nodes,
const NODES_PER_BUDGET: f64 = 500_000.0;
/// once for so many bytes of the expression,
const EXPRESSION_BYTES_PER_BUDGET: f64 = 4_000_000.0;
/// and once for so many pairs of a node and a part of the expression.
const PAIRS_PER_BUDGET: f64 = 4_000_000.0;
/// Keeps padding in an expression from buying time.
const MAX_BUDGETS_FOR_PAIRS: f64 = 10.0;
/// A run is granted so many steps, and so many more for each work budget that the sizes add to its whole budget. Of
/// 200,000 random pairs of an expression and a message, under 30 needed more.
const LEAST_GRANT: u64 = 4096;
const GRANT_PER_BUDGET: f64 = 15_000_000.0;
/// So many bytes of the message count as one more node.
const BYTES_PER_NODE: usize = 8;
/// A run with a deadline reads the clock once in so many steps.
const STEPS_PER_LOOK: u64 = 4096;
/// Steps are seldom quicker than this.
const NANOSECONDS_PER_STEP: u128 = 2;

const ROOM_FLOOR: u64 = 64 << 20;
const ROOM_PER_NODE: u64 = 32;

/// A run this short cannot gain from remembering.
const PATIENCE: u64 = 512;
/// Nor can one in which each part has looked at half the elements, up to so many.
const MOST_PATIENT: u64 = 512;

/// The subscription is undecided for this message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OverBudget;

/// How much work a run may take.
#[derive(Clone, Copy)]
pub(crate) enum Steps {
    Granted,
    Whole,
    /// So many, within the whole budget.
    AtMost(u64),
}

/// What bounds all the runs of one evaluator.
#[derive(Clone, Copy)]
pub(crate) struct Bounds {
    pub(crate) work_budget: usize,
    pub(crate) deadline: Option<Instant>,
    /// The limits on a message inside a string.
    pub(crate) scanning: ScanOptions,
}

impl Bounds {
    pub(crate) fn is_late(&self) -> bool {
        self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// The steps that a run may take.
    #[inline]
    pub(crate) fn limit(&self, steps: Steps, expression: &Expression, document: &Document) -> u64 {
        let for_sizes = || {
            let nodes = f64::from(nodes(document));
            let for_pairs = nodes * f64::from(expression.part_count()) * (1.0 / PAIRS_PER_BUDGET);
            let for_text = expression.text_len() as f64 * (1.0 / EXPRESSION_BYTES_PER_BUDGET);
            nodes * (1.0 / NODES_PER_BUDGET) + (for_pairs + for_text).min(MAX_BUDGETS_FOR_PAIRS)
        };
        let whole = || (self.work_budget as f64 * (1.0 + for_sizes())) as u64;
        match steps {
            Steps::Granted => {
                let granted = LEAST_GRANT + (GRANT_PER_BUDGET * for_sizes()) as u64;
                // With a low work budget, a second try would have little more.
                if whole() < 2 * granted { whole() } else { granted }
            }
            Steps::Whole => whole(),
            Steps::AtMost(most) if most <= self.work_budget as u64 => most,
            Steps::AtMost(most) => whole().min(most),
        }
    }
}

#[inline]
fn nodes(document: &Document) -> u32 {
    let (tape, bytes) = (document.tape(), document.tape().message_len() + document.property_bytes());
    (tape.elements().len() + tape.attributes().len() + document.properties().len() + bytes / BYTES_PER_NODE) as u32
}

pub(super) struct Budget {
    pub(super) spent: u64,
    pub(super) limit: u64,
    /// The work after which the limit or the deadline may have been passed.
    pub(super) next_look: u64,
    pub(super) deadline: Option<Instant>,
    /// The work after which the run starts to remember.
    pub(super) patience: u64,
    /// How often a step may look at each node of the message before it gets a table.
    pub(super) passes: usize,
    /// In bytes.
    pub(super) held: u64,
    pub(super) room: u64,
    /// The engine's work budget, until the run has searched for a pattern.
    pub(super) before_searching: Option<u64>,
    pub(super) scanning: ScanOptions,
}

impl Budget {
    #[inline]
    pub(super) fn new(bounds: &Bounds, steps: Steps, expression: &Expression, document: &Document) -> Self {
        let (limit, elements) = (bounds.limit(steps, expression, document), document.tape().elements().len() as u64);
        Self {
            spent: 0,
            limit,
            next_look: if bounds.deadline.is_some() { 0 } else { limit },
            deadline: bounds.deadline,
            patience: PATIENCE + u64::from(expression.part_count()) * (4 + elements.min(MOST_PATIENT) / 2),
            passes: 2,
            held: 0,
            room: ROOM_FLOOR + ROOM_PER_NODE * u64::from(nodes(document)),
            before_searching: Some(bounds.work_budget as u64),
            scanning: bounds.scanning,
        }
    }

    #[inline]
    pub(super) fn spend(&mut self, work: usize) -> Outcome<()> {
        self.spent += work as u64;
        if self.spent > self.next_look { self.look() } else { Ok(()) }
    }

    #[cold]
    fn look(&mut self) -> Outcome<()> {
        if self.spent > self.limit || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Err(OverBudget);
        }
        self.next_look = self.limit.min(self.spent + STEPS_PER_LOOK);
        Ok(())
    }

    /// Makes the next step fail.
    pub(super) fn exhaust(&mut self) {
        self.spent = self.spent.max(self.limit.saturating_add(1));
    }

    /// The steps left, for work that cannot stop to read the clock.
    pub(super) fn credit(&self) -> u64 {
        let left = u128::from(self.limit.saturating_sub(self.spent));
        let time = self.deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        time.map_or(left, |time| left.min(time.as_nanos() / NANOSECONDS_PER_STEP)) as u64
    }

    pub(super) fn spend_on_sorting(&mut self, count: usize) -> Outcome<()> {
        self.spend(count * (count + 1).ilog2() as usize / 2)
    }

    pub(super) fn spend_on_search(&mut self, count: usize) -> Outcome<()> {
        self.spend((count + 1).ilog2() as usize)
    }

    /// Most lists come in order already, and then cost one pass.
    pub(super) fn sort_by_key<T, K: Ord>(&mut self, items: &mut [T], key: impl Fn(&T) -> K) -> Outcome<()> {
        self.spend(items.len() / 2)?;
        if !items.is_sorted_by_key(&key) {
            self.spend_on_sorting(items.len())?;
            items.sort_unstable_by_key(key);
        }
        Ok(())
    }

    pub(super) fn hold(&mut self, bytes: usize) -> Outcome<()> {
        self.held += bytes as u64;
        if self.held > self.room { Err(OverBudget) } else { Ok(()) }
    }

    /// Whether so much more may be held just to save time, and still leave room to work in.
    pub(super) fn can_spare(&self, bytes: usize) -> bool {
        self.held + bytes as u64 <= self.room / 4 * 3
    }
}
