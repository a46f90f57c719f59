//! Bounds the time and the memory that one subscription takes on one message.

use super::Outcome;
use crate::document::Document;
use crate::expression::Expression;

/// Work is counted in units of a few nanoseconds: a node looked at, or several bytes read.
/// A message gets the engine's work budget once, and once more for so many nodes.
const NODES_PER_BUDGET: f64 = 500_000.0;
/// And once more for so many pairs of a node and a part of the expression.
const PAIRS_PER_BUDGET: f64 = 4_000_000.0;
/// Keeps padding in an expression from buying time.
const MAX_BUDGETS_FOR_PAIRS: f64 = 10.0;
/// So many bytes of the message count as one more node.
const BYTES_PER_NODE: usize = 8;

const ROOM_FLOOR: u64 = 64 << 20;
const ROOM_PER_NODE: u64 = 32;

/// A run this short cannot gain from remembering.
const PATIENCE: u64 = 512;

/// The subscription is undecided for this message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OverBudget;

pub(super) struct Budget {
    pub(super) spent: u64,
    pub(super) limit: u64,
    /// The work after which the run starts to remember.
    pub(super) patience: u64,
    /// How often a step may look at each node of the message before it gets a table.
    pub(super) passes: usize,
    /// In bytes.
    pub(super) held: u64,
    pub(super) room: u64,
}

impl Budget {
    #[inline]
    pub(super) fn new(work_budget: usize, expression: &Expression, document: &Document) -> Self {
        Self::at_most(u64::MAX, work_budget, expression, document)
    }

    #[inline]
    pub(super) fn at_most(most: u64, work_budget: usize, expression: &Expression, document: &Document) -> Self {
        let (tape, bytes) = (document.tape(), document.tape().message_len() + document.property_bytes());
        let nodes =
            (tape.elements().len() + tape.attributes().len() + document.properties().len() + bytes / BYTES_PER_NODE)
                as u32;
        let parts = expression.part_count();
        let for_pairs = || (f64::from(nodes) * f64::from(parts) / PAIRS_PER_BUDGET).min(MAX_BUDGETS_FOR_PAIRS);
        let whole = || (work_budget as f64 * (1.0 + f64::from(nodes) / NODES_PER_BUDGET + for_pairs())) as u64;
        Self {
            spent: 0,
            limit: if most <= work_budget as u64 { most } else { whole().min(most) },
            patience: PATIENCE + 4 * u64::from(parts),
            passes: 2,
            held: 0,
            room: ROOM_FLOOR + ROOM_PER_NODE * u64::from(nodes),
        }
    }

    #[inline]
    pub(super) fn spend(&mut self, work: usize) -> Outcome<()> {
        self.spent += work as u64;
        if self.spent > self.limit { Err(OverBudget) } else { Ok(()) }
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
