//! The time of a message, which is read when a subscription first asks for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

const UNREAD: i64 = 0;

/// Its clones show the same time, so that all shards of a matcher agree.
#[derive(Clone, Default)]
pub(crate) struct Clock(Arc<AtomicI64>);

impl Clock {
    /// Makes ready for another message.
    #[inline(always)]
    pub(crate) fn restart(&self) {
        // Writing each time would take the cache line from the shards that read it.
        if self.0.load(Ordering::Relaxed) != UNREAD {
            self.0.store(UNREAD, Ordering::Relaxed);
        }
    }

    pub(crate) fn read(&self, now: impl FnOnce() -> i64) -> i64 {
        if self.0.load(Ordering::Relaxed) == UNREAD {
            _ = self.0.compare_exchange(UNREAD, now(), Ordering::Relaxed, Ordering::Relaxed);
        }
        self.0.load(Ordering::Relaxed)
    }
}
