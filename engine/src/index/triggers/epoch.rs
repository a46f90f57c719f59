//! Keys that no earlier message has had, so that a table need not be cleared between messages.

const FIRST: u64 = 1 << 32;

/// A key is an element and a number. Elements are counted over all messages, and 0 is never a key.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    /// A lower key is an earlier message's.
    pub(super) lowest_key: u64,
    next_lowest_key: u64,
}

impl Default for Epoch {
    fn default() -> Self {
        Self { lowest_key: FIRST, next_lowest_key: FIRST }
    }
}

impl Epoch {
    /// Moves on to a message of so many elements. `clear` must empty the table, for when the count starts over.
    #[inline(always)]
    pub(super) fn advance(&mut self, elements: usize, clear: impl FnOnce()) {
        if self.next_lowest_key >= 1 << 63 {
            clear();
            self.next_lowest_key = FIRST;
        }
        self.lowest_key = self.next_lowest_key;
        self.next_lowest_key += (elements as u64) << 32;
    }
}
