//! Decides when a matcher gives back the memory that large messages took.
//!
//! Fresh pages double the time of a match, so a stream of large messages keeps its memory. A lone one does not.

use std::time::{Duration, Instant};

/// A message is large if its text and its tape *weigh* more bytes than this.
const LARGE: usize = 4 << 20;
/// A stream ends after so many small messages in a row, or so long without a large one.
const MOST_SMALL: u32 = 16;
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// Memory is kept only for messages that are within this factor of the one that it grew for.
const MOST_SLACK: usize = 8;

#[derive(Clone, Copy, Default)]
pub(super) struct Retention {
    /// The weight that the buffers have grown for, if it is large.
    held: usize,
    last_large: Option<Large>,
}

#[derive(Clone, Copy)]
struct Large {
    weight: usize,
    ended: Instant,
    small_since: u32,
}

impl Retention {
    /// Whether it must hear of small messages too.
    #[inline]
    pub(super) fn is_watching(&self) -> bool {
        self.last_large.is_some()
    }

    /// Hears of a message that has been answered. If memory is to be given back, returns the weight that it grew for.
    #[inline]
    pub(super) fn note(&mut self, weight: usize, clock: impl FnOnce() -> Instant) -> Option<usize> {
        if weight <= LARGE && !self.is_watching() {
            return None;
        }
        let now = clock();
        self.last_large.take_if(|last| last.small_since >= MOST_SMALL || now - last.ended > LONGEST_PAUSE);
        let keeps = if weight > LARGE {
            self.held = self.held.max(weight);
            let last = self.last_large.replace(Large { weight, ended: now, small_since: 0 });
            last.is_some_and(|last| self.held / MOST_SLACK <= last.weight.min(weight))
        } else {
            self.last_large.as_mut().map(|last| last.small_since += 1).is_some()
        };
        (!keeps && self.held > 0).then(|| std::mem::take(&mut self.held))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The numbers of the messages after which memory is given back. Each has a weight in MiB, and a pause before it.
    fn releases(messages: &[(usize, u64)]) -> Vec<usize> {
        let (mut retention, mut now) = (Retention::default(), Instant::now());
        let mut is_released = |(mib, seconds): (usize, u64)| {
            now += Duration::from_secs(seconds);
            retention.note(mib << 20, || now).is_some()
        };
        (0..messages.len()).filter(|&number| is_released(messages[number])).collect()
    }

    #[test]
    fn a_lone_message_keeps_nothing() {
        assert_eq!(releases(&[(1, 0), (100, 0), (1, 0), (100, 60), (100, 60)]), [1, 3, 4]);
        assert_eq!(releases(&[(10, 0), (10, 0), (100, 0), (10, 0)]), [0, 2]);
    }

    #[test]
    fn a_stream_keeps_its_memory_until_it_ends() {
        assert_eq!(releases(&[(100, 0), (50, 1), (0, 0), (200, 1), (0, 0), (0, 6), (0, 0)]), [0, 5]);
        assert_eq!(releases(&[&[(100, 0); 3][..], &[(0, 0); 30]].concat()), [0, 19]);
        assert_eq!(releases(&[(100, 0), (100, 0), (30, 0), (10, 0), (10, 0)]), [0, 3]);
    }
}
