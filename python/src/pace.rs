//! Decides whether a match gives up the interpreter lock, and for how long a batch does.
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

/// Signals are heeded between the chunks of a batch, so each is sized to take about this long.
const CHUNK_TIME: Duration = Duration::from_millis(50);
/// The bounds of a chunk, for each thread. The most also bounds what is held of a lazy iterable.
const FEWEST_MESSAGES: usize = 4;
const MOST_MESSAGES: usize = 16 << 10;
const FEWEST_BYTES: usize = 4 << 10;
const MOST_BYTES: usize = 16 << 20;

pub(crate) struct ChunkSize {
    threads: usize,
    wanted_bytes: usize,
}

impl ChunkSize {
    pub(crate) fn new(threads: usize) -> Self {
        Self { threads, wanted_bytes: FEWEST_BYTES * threads }
    }

    #[inline]
    pub(crate) fn has_room(&self, messages: usize, bytes: usize) -> bool {
        messages < FEWEST_MESSAGES * self.threads
            || bytes < self.wanted_bytes && messages < MOST_MESSAGES * self.threads
    }

    /// Has `work` match a chunk of so many bytes, and sizes the next by the time that it took.
    pub(crate) fn time(&mut self, bytes: usize, work: impl FnOnce()) {
        let start = Instant::now();
        work();
        let growth = CHUNK_TIME.div_duration_f64(start.elapsed()).min(16.0);
        self.wanted_bytes = ((bytes as f64 * growth) as usize).min(MOST_BYTES * self.threads);
    }
}
