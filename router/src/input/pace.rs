//! Limits the messages in hand to those that are finished within about two seconds.
//!
//! Only then can a router that stops finish them all, and so keep their order, however thin a link is. The limit moves
//! as TCP's window does. If 8 messages are in hand and are finished in time, it becomes 16, and then 32. Two messages that
//! are finished late take one off it.

use std::time::Duration;

use crate::nats::pull::BATCH;

const TIME: Duration = Duration::from_secs(2);
const LEAST: usize = 8;

pub(super) struct Pace {
    limit: usize,
}

impl Pace {
    pub(super) fn new() -> Self {
        Self { limit: LEAST }
    }

    /// How many more may be taken beside those in hand.
    pub(super) fn room(&self, in_hand: usize) -> usize {
        self.limit.saturating_sub(in_hand)
    }

    /// Notes that `count` of the messages in hand are finished, the oldest after this `time`.
    pub(super) fn note(&mut self, count: usize, in_hand: usize, time: Duration) {
        if time > TIME {
            self.limit = LEAST.max(self.limit.saturating_sub(count.div_ceil(2)));
        } else if 2 * in_hand >= self.limit {
            // A trickle that is finished in time says nothing of what a burst would take.
            self.limit = (self.limit + count).min(4 * BATCH);
        }
    }
}

#[test]
fn the_limit_follows_what_a_link_carries() {
    let mut pace = Pace::new();
    (0..100).for_each(|_| pace.note(1, 1, Duration::ZERO));
    assert_eq!(pace.room(0), LEAST);
    for per_second in [500, 20] {
        for _ in 0..30 {
            let count = pace.room(0);
            pace.note(count, count, Duration::from_secs(count as u64) / per_second);
        }
        assert!((per_second..=4 * per_second).contains(&(pace.room(0) as u32)), "{per_second}");
    }
}
