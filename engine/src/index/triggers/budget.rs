//! Bounds the work that the index spends on a twig for one message.
//!
//! In `//a[.//b = 'x']`, each of a thousand nested `a` searches all that is below it. The evaluator has tables against
//! that, and a budget of its own. So a twig that has taken more than a few passes over the message *falls back* to it.
//! Work is first drawn from a pool, which few messages use up. Only after that is it charged to each twig.

use foldhash::{HashMap, HashSet};

use crate::document::Tape;
use crate::tuning::Threshold;

/// Work is counted in elements looked at. So many bytes read count as one.
pub(super) const BYTES_PER_STEP: usize = 16;

/// Empties a map or a set, and gives back its room if clearing that would cost far more than its entries did.
macro_rules! reset {
    ($table:expr) => {{
        let table = &mut $table;
        if !table.is_empty() {
            if table.capacity() > 256 * table.len().max(256) { *table = Default::default() } else { table.clear() }
        }
    }};
}
pub(super) use reset;

/// Who is charged. Work that several twigs need is paid from all their shares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Account {
    Twig { mark: usize },
    ThresholdList { at: u32, twigs: u32 },
    Boxes { number: usize, twigs: u32 },
    Reading { number: u32, twigs: u32 },
}

#[derive(Default)]
pub(super) struct Budget {
    /// Of the pool, or of the account that is open.
    pub(super) left: i64,
    share: i64,
    balances: HashMap<Account, i64>,
    fallen_back: HashSet<Account>,
}

impl Budget {
    #[inline(always)]
    pub(super) fn restart(&mut self, tape: Tape) {
        let pass = tape.elements().len() + tape.message_len() / BYTES_PER_STEP;
        self.share = (Threshold::LeastShare.get() + Threshold::PassesPerTwig.get() * pass) as i64;
        self.left = Threshold::WorkPool.get() as i64 + self.share;
        if !self.balances.is_empty() {
            reset!(self.balances);
            reset!(self.fallen_back);
        }
    }

    #[inline(always)]
    pub(super) fn spend(&mut self, steps: usize) {
        self.left -= steps as i64;
    }

    /// While it is, the results of tests mean nothing.
    #[inline(always)]
    pub(super) fn is_exhausted(&self) -> bool {
        self.left < 0
    }

    fn balance(&mut self, account: Account) -> &mut i64 {
        let twigs = match account {
            Account::Twig { .. } => 1,
            Account::ThresholdList { twigs, .. } | Account::Boxes { twigs, .. } | Account::Reading { twigs, .. } => {
                twigs
            }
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

    /// Notes that the twigs of an account fall back, and returns whether that is news.
    pub(super) fn fall_back(&mut self, account: Account) -> bool {
        self.fallen_back.insert(account)
    }

    /// For when the readings are numbered anew.
    pub(super) fn forget_readings(&mut self) {
        self.fallen_back.retain(|account| !matches!(account, Account::Reading { .. }));
    }
}
