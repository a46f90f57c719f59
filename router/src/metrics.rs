//! A router's counts.

use std::sync::atomic::{AtomicU64, Ordering};

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    pub(crate) fn get(&self) -> f64 {
        self.0.load(Ordering::Relaxed) as f64
    }
}

#[derive(Default)]
pub struct Metrics {
    pub(crate) messages: Counter,
    pub(crate) copies: Counter,
    pub(crate) dead_letters: Counter,
    pub(crate) dropped: Counter,
    pub(crate) retries: Counter,
    pub(crate) stalled_milliseconds: Counter,
}
