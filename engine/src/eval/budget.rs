//! Bounds the time and the memory that one subscription takes on one message.

use super::Outcome;
use crate::tape::Tape;
use crate::xpath::Expression;

/// Work is counted in units of a few nanoseconds: a node looked at, or several bytes read.
const WORK_FLOOR: u64 = 30_000_000;
const WORK_PER_NODE: u64 = 64;
/// For each pair of a node and a part of the expression. The cap keeps padding from buying time.
const WORK_PER_PAIR: u64 = 8;
const MAX_PAIR_WORK: u64 = 300_000_000;
/// So many bytes of the message count as one more node.
const BYTES_PER_NODE: usize = 8;

const ROOM_FLOOR: u64 = 64 << 20;
const ROOM_PER_NODE: u64 = 64;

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
    /// The bytes that may still be held.
    pub(super) room: u64,
}

impl Budget {
    #[inline]
    pub(super) fn new(expression: &Expression, tape: Tape) -> Self {
        let nodes = (tape.elements().len() + tape.attributes().len() + tape.message_len() / BYTES_PER_NODE) as u64;
        let parts = (expression.expr_count() + expression.step_count()) as u64;
        Self {
            spent: 0,
            limit: WORK_FLOOR + WORK_PER_NODE * nodes + (WORK_PER_PAIR * parts * nodes).min(MAX_PAIR_WORK),
            patience: PATIENCE + 4 * parts,
            passes: 2,
            room: ROOM_FLOOR + ROOM_PER_NODE * nodes,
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

    pub(super) fn check_room(&self, bytes: usize) -> Outcome<()> {
        if bytes as u64 > self.room { Err(OverBudget) } else { Ok(()) }
    }

    pub(super) fn hold(&mut self, bytes: usize) -> Outcome<()> {
        self.check_room(bytes)?;
        self.room -= bytes as u64;
        Ok(())
    }

    /// Whether so much more may be held just to save time, and still leave room to work in.
    pub(super) fn can_spare(&self, bytes: usize) -> bool {
        self.check_room(bytes.saturating_mul(4)).is_ok()
    }

    pub(super) fn let_go(&mut self, bytes: usize) {
        self.room += bytes as u64;
    }
}
