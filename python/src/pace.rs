//! Decides whether a match gives up the interpreter lock.
//!
//! Handing the lock to another thread and getting it back takes far longer than a quick match does.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::{Duration, Instant};

use pyo3::prelude::*;

const SLOW_MATCH: Duration = Duration::from_micros(20);
/// Reading the clock costs as much as a quick match, so only one in this many is timed.
const SAMPLE: u32 = 32;

/// How long an engine's matches have been taking. Threads may overwrite each other's notes at no harm.
#[derive(Default)]
pub(crate) struct Pace {
    calls: AtomicU32,
    is_slow: AtomicBool,
}

impl Pace {
    /// Runs `work`, without the lock if it looks slow or the last one timed was.
    #[inline]
    pub(crate) fn run<T: Send>(&self, py: Python, looks_slow: bool, work: impl FnOnce() -> T + Send) -> T {
        let (calls, is_slow) = (self.calls.load(Relaxed), self.is_slow.load(Relaxed));
        self.calls.store(calls.wrapping_add(1), Relaxed);
        if !looks_slow && !is_slow && !calls.is_multiple_of(SAMPLE) {
            return work();
        }
        let timed = || {
            let start = Instant::now();
            let result = work();
            self.is_slow.store(start.elapsed() > SLOW_MATCH, Relaxed);
            result
        };
        if looks_slow || is_slow { py.detach(timed) } else { timed() }
    }
}
