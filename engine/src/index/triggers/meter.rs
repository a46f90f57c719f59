//! Bounds the work that the index spends on a twig for one message.
//!
//! Nested elements can make a search cost their depth times the message's size. The evaluator has tables against
//! that, and a budget, so past the bound the twig is handed over to it.

use foldhash::{HashMap, HashSet};

use super::memos::reset;
use crate::document::Tape;

/// Work is counted in elements looked at. So many bytes read count as one.
pub(super) const BYTES_PER_STEP: usize = 16;
/// A twig's share is so many passes over the message, and this much more.
const PASSES: i64 = 8;
const FLOOR: i64 = 1 << 12;
/// All twigs draw on one share and this much more before any has an account. Few messages come to that.
const POOL: i64 = 1 << 19;

/// Who is charged. Work that several twigs need is paid from all their shares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Account {
    Twig { mark: usize },
    Ladder { at: u32, twigs: u32 },
    Boxes { number: usize, twigs: u32 },
    Reading { number: u32, twigs: u32 },
}

#[derive(Default)]
pub(super) struct Meter {
    /// Of the pool, or of the account that is open.
    left: i64,
    share: i64,
    balances: HashMap<Account, i64>,
    handed_over: HashSet<Account>,
}

impl Meter {
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape) {
        self.share = FLOOR + PASSES * (tape.elements().len() + tape.message_len() / BYTES_PER_STEP) as i64;
        self.left = POOL + self.share;
        if !self.balances.is_empty() {
            reset!(self.balances);
            reset!(self.handed_over);
        }
    }

    #[inline(always)]
    pub(super) fn spend(&mut self, steps: usize) {
        self.left -= steps as i64;
    }

    /// While it is, results mean nothing.
    #[inline(always)]
    pub(super) fn is_exhausted(&self) -> bool {
        self.left < 0
    }

    fn balance(&mut self, account: Account) -> &mut i64 {
        let twigs = match account {
            Account::Twig { .. } => 1,
            Account::Ladder { twigs, .. } | Account::Boxes { twigs, .. } | Account::Reading { twigs, .. } => twigs,
        };
        self.balances.entry(account).or_insert(self.share.saturating_mul(twigs.max(1).into()))
    }

    /// Puts an account in the place of the exhausted pool, or back again.
    pub(super) fn swap(&mut self, account: Account) {
        let left = self.left;
        self.left = std::mem::replace(self.balance(account), left);
    }

    /// Charges the reading of some bytes, and returns whether the account can pay.
    pub(super) fn pays(&mut self, account: Account, len: usize) -> bool {
        let balance = self.balance(account);
        *balance -= (len / BYTES_PER_STEP) as i64;
        *balance >= 0
    }

    /// Returns whether that is news.
    pub(super) fn hand_over(&mut self, account: Account) -> bool {
        self.handed_over.insert(account)
    }

    /// For when the readings are numbered anew.
    pub(super) fn forget_readings(&mut self) {
        self.handed_over.retain(|account| !matches!(account, Account::Reading { .. }));
    }
}
