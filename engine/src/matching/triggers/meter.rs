//! Bounds the work that one test, or the reading of one kind of node, takes on a message.
//!
//! Nested elements can make a search cost their depth times the message's size. The evaluator has tables against
//! that, and a budget, so past the bound the subscriptions concerned are handed over to it.

use foldhash::HashMap;

use super::memos::reset;
use crate::tape::Tape;

/// Work is counted in elements looked at. So many bytes read count as one.
pub(super) const BYTES_PER_STEP: usize = 16;
/// A test may make so many passes over the message, and take this much more.
const PASSES: u64 = 8;
const FLOOR: u64 = 1 << 19;

/// What work is charged to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Account {
    /// A residual test or a view, by its place.
    Program(u32),
    Reading(u32),
}

#[derive(Default)]
pub(super) struct Meter {
    /// In all, or by the account at hand.
    spent: u64,
    limit: u64,
    /// Kept only once all together have spent what one may, which few messages come to.
    accounts: HashMap<Account, u64>,
}

impl Meter {
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape) {
        let pass = (tape.elements().len() + tape.message_len() / BYTES_PER_STEP) as u64;
        (self.spent, self.limit) = (0, FLOOR + PASSES * pass);
        reset(&mut self.accounts);
    }

    #[inline(always)]
    pub(super) fn spend(&mut self, steps: usize) {
        self.spent += steps as u64;
    }

    /// While it is, results mean nothing.
    #[inline(always)]
    pub(super) fn is_exhausted(&self) -> bool {
        self.spent > self.limit
    }

    pub(super) fn open(&mut self, account: Account) {
        self.spent = self.accounts.get(&account).copied().unwrap_or(0);
    }

    /// Returns whether the account is within its limit.
    pub(super) fn close(&mut self, account: Account) -> bool {
        let is_within = !self.is_exhausted();
        self.accounts.insert(account, std::mem::replace(&mut self.spent, self.limit + 1));
        is_within
    }

    /// Charges a value to a reading that so many tests share, and returns whether that can pay.
    pub(super) fn pays_for_reading(&mut self, reading: u32, len: usize, sharers: usize) -> bool {
        let spent = self.accounts.entry(Account::Reading(reading)).or_default();
        *spent += (len / BYTES_PER_STEP) as u64;
        *spent <= self.limit * sharers as u64
    }
}
