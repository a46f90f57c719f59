//! Figures for monitoring.

use std::mem::MaybeUninit;

use xsieve::Counters;

use crate::arguments::{ListOut, refuse, required, write_struct};
use crate::buffer::xsieve_buffer;
use crate::engine::xsieve_engine;
use crate::error::{handle_of, status_of, xsieve_status};

/// What an engine holds, and what its matchers have done since it was made or loaded. Later versions add fields at the
/// end.
#[repr(C)]
pub struct xsieve_counters {
    /// The messages that were matched.
    pub messages: u64,
    /// The messages that were refused, as malformed or past a limit.
    pub refusals: u64,
    /// How often a subscription was left undecided for a message.
    pub undecided: u64,
    /// The subscriptions that it holds.
    pub subscriptions: u64,
    /// The changes that are in effect, and wait to be indexed.
    pub pending_changes: u64,
    /// The bytes of the index and the subscriptions, without the matchers' caches.
    pub memory_bytes: u64,
}

/// How many messages a subscription has matched since it was added, replaced or loaded.
#[repr(C)]
pub struct xsieve_match_count {
    pub id: u32,
    pub matches: u64,
}

/// Fills in `counters`. It never waits for a change, and builds no index. `size` is `sizeof(xsieve_counters)`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn xsieve_engine_counters(
    engine: Option<&xsieve_engine>,
    counters: *mut xsieve_counters,
    size: usize,
) -> xsieve_status {
    let make = || {
        let Counters { messages, refusals, undecided, subscriptions, pending_changes, memory_bytes, .. } =
            required(engine, "engine")?.0.counters();
        let [subscriptions, pending_changes, memory_bytes] =
            [subscriptions, pending_changes, memory_bytes].map(|size| size as u64);
        Ok(xsieve_counters { messages, refusals, undecided, subscriptions, pending_changes, memory_bytes })
    };
    // SAFETY: the caller's duty.
    status_of(|| unsafe { write_struct(counters, size, "counters", make) })
}

/// Lists the subscriptions that have matched any message, by ascending id. The engine must have the option
/// `count_matches`. Free the result with xsieve_buffer_free().
#[unsafe(no_mangle)]
pub extern "C" fn xsieve_match_counts(
    engine: Option<&xsieve_engine>,
    counts: Option<&mut MaybeUninit<*const xsieve_match_count>>,
    count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<xsieve_buffer>> {
    handle_of(|| {
        let out = ListOut::named("counts", counts, count)?;
        let all = required(engine, "engine")?.0.match_counts();
        let all = all.ok_or_else(|| refuse("engine", "was made without the option `count_matches`"))?;
        let all: Vec<_> = all.into_iter().map(|(id, matches)| xsieve_match_count { id, matches }).collect();
        out.set(&all[..]);
        Ok(xsieve_buffer::new(all))
    })
}
