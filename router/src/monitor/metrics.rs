//! A router's counts.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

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

/// A histogram of times.
#[derive(Clone, Default)]
pub(crate) struct Times {
    /// How many times are past the bound before, and at most each of [`Self::BOUNDS`]. The last counts the rest.
    pub(crate) counts: [u64; Self::BOUNDS.len() + 1],
    pub(crate) sum: Duration,
}

impl Times {
    /// In microseconds.
    pub(crate) const BOUNDS: [u32; 8] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000];

    pub(crate) fn add(&mut self, time: Duration) {
        self.counts[Self::BOUNDS.iter().take_while(|&&bound| time > Duration::from_micros(bound.into())).count()] += 1;
        self.sum += time;
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.counts.iter_mut().zip(other.counts).for_each(|(own, more)| *own += more);
        self.sum += other.sum;
    }
}

#[derive(Default)]
pub struct Metrics {
    pub(crate) messages: Counter,
    pub(crate) copies: Counter,
    pub(crate) parked: Counter,
    pub(crate) missed: Counter,
    pub(crate) missed_upstream: Counter,
    /// By their cause.
    pub(crate) dead_letters: [Counter; 3],
    pub(crate) dropped: Counter,
    pub(crate) retries: Counter,
    pub(crate) stalled_milliseconds: Counter,
    pub(crate) match_times: Mutex<Times>,
    pub(crate) link: LinkCounts,
}

/// What has come from upstream in batches.
#[derive(Default)]
pub(crate) struct LinkCounts {
    pub(crate) batches: Counter,
    pub(crate) damaged: Counter,
    pub(crate) packed_bytes: Counter,
    pub(crate) unpacked_bytes: Counter,
    pub(crate) answered: Counter,
    pub(crate) results_only: Counter,
    pub(crate) stale: Counter,
}

impl Metrics {
    /// Sleeps, and counts the time as stalled.
    pub(crate) async fn stall(&self, pause: Duration) {
        self.stalled_milliseconds.add(pause.as_millis() as u64);
        tokio::time::sleep(pause).await;
    }
}
