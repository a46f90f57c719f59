//! Shares the room in a stream of copies among its recipients.
//!
//! Until an eighth of the stream is used, any copy may go. From then on, a recipient's share is the free room divided
//! by 32 more than the number of recipients that have copies there. In a stream of 1 GiB, the first subscriber that
//! stops reading comes to hold 128 MiB, the second 24 MiB, and the hundredth 1.6 MiB. After a thousand, 27 MiB are
//! still free for those who read. A recipient with no copy in the stream may always have one.
//!
//! JetStream counts a recipient's copies, but not their bytes. So they are all taken to be as large as the one at hand.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::error::{Error, Result, Warning};
use crate::names::{LINK, Recipient};
use crate::nats::connection::{Nats, number, unacknowledged};
use crate::nats::streams::{Storage, Stream};

/// What may go between two looks at a stream that has no limit to keep to.
const OPEN_CREDIT: u64 = 64 << 20;
/// Past this many subjects, the copies for links are counted by their consumers.
const MAX_LINK_SUBJECTS: u64 = 10_000;
/// A count is good for this long, or for nine times as long as it took.
const FRESHNESS: Duration = Duration::from_millis(5);
/// Counting takes at most a quarter of the time, over any stretch of about this length.
const BURST: Duration = Duration::from_millis(250);

/// How full a stream is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fill {
    /// Zero is no limit.
    pub(crate) limit: u64,
    pub(crate) used: u64,
}

impl Fill {
    /// Writers stop a sixteenth short of the limit, which leaves room for the credit of 32 routers. At the limit
    /// itself, nats-server 2.9 may take a message and drop the oldest unread one, and of many messages in flight any
    /// server may refuse one and take the next, out of order.
    fn free(self) -> u64 {
        (self.limit - self.limit / 16).saturating_sub(self.used)
    }

    /// How many bytes a writer may send before it looks again, if its next message has this many.
    pub(crate) fn credit(self, bytes: u64) -> u64 {
        match self.limit {
            0 => bytes.max(OPEN_CREDIT),
            limit if self.free() == 0 || self.used + bytes >= limit => 0,
            limit => bytes.max(limit / 512).max(self.free() / 64),
        }
    }

    /// What each recipient may hold. `None` is no limit.
    fn share(self, holders: u64) -> Option<u64> {
        (self.limit > 0 && self.used >= self.limit / 8).then(|| self.free() / (32 + holders))
    }
}

pub(crate) struct Room {
    stream: Stream<'static>,
    fill: Fill,
    credit: u64,
    share: Option<u64>,
    /// It is kept only while there are shares.
    held: HashMap<Recipient, Held>,
    /// Until then, the last count is as good as a new one.
    fresh_until: Instant,
    /// Until then, counting has had its part of the time.
    rests_until: Instant,
    trouble: Warning,
}

/// A recipient's copies in the stream, at most.
#[derive(Clone, Copy, Default)]
struct Held {
    counted: u64,
    sent_since: u64,
}

impl Room {
    pub(crate) fn new(stream: Stream<'static>) -> Self {
        let ((fill, held, trouble), now) = (Default::default(), Instant::now());
        Self { stream, fill, credit: 0, share: None, held, fresh_until: now, rests_until: now, trouble }
    }

    /// Books the room for a copy, if by the last look there is any.
    pub(crate) fn take(&mut self, recipient: &Recipient, bytes: u64) -> bool {
        if self.credit < bytes || !self.is_within_share(recipient, bytes) {
            return false;
        }
        self.credit -= bytes;
        if self.share.is_some() {
            self.held.entry(recipient.clone()).or_default().sent_since += 1;
        }
        true
    }

    fn is_within_share(&self, recipient: &Recipient, bytes: u64) -> bool {
        let Some(share) = self.share else { return true };
        let held = self.held.get(recipient).map_or(0, |held| held.counted + held.sent_since);
        held == 0 || (held + 1).saturating_mul(bytes) <= share
    }

    pub(crate) fn is_half_empty(&self, recipient: &Recipient, bytes: u64) -> bool {
        let is_too_large = self.check_size(bytes).is_err();
        is_too_large || self.fill.credit(bytes) > 0 && self.is_within_share(recipient, 2 * bytes)
    }

    /// Refuses a copy that even the empty stream could not hold.
    pub(crate) fn check_size(&self, bytes: u64) -> Result<()> {
        match (1..=bytes).contains(&self.fill.limit) {
            true => Err(Error::new(format_args!("the message is larger than the stream {}", self.stream.name()))),
            false => Ok(()),
        }
    }

    /// Whether to look before this copy is refused.
    pub(crate) fn should_look(&self, recipient: &Recipient, bytes: u64) -> bool {
        self.credit < bytes && self.fill.credit(bytes) > 0 || self.should_count(recipient)
    }

    fn should_count(&self, recipient: &Recipient) -> bool {
        let may_differ = self.is_stale() || self.held.get(recipient).is_some_and(|held| held.sent_since > 0);
        may_differ && Instant::now() >= self.rests_until
    }

    pub(crate) fn is_stale(&self) -> bool {
        Instant::now() >= self.fresh_until
    }

    /// Learns how full the stream is. It counts each recipient's copies too, unless the `wanted` copy fits without.
    pub(crate) async fn look(
        &mut self,
        nats: &Nats,
        storage: &Storage,
        wanted: Option<(&Recipient, u64)>,
    ) -> Result<()> {
        let (start, info) = (Instant::now(), self.stream.restore(nats, storage).await?);
        let (config, state, bytes) = (&info["config"], &info["state"], wanted.map_or(0, |(_, bytes)| bytes));
        // A stream that was made to keep read messages too gets room only by discarding.
        let limit = if config["discard"] == "new" { number(&config["max_bytes"]) } else { 0 };
        let fill = Fill { limit, used: number(&state["bytes"]) };
        let holders = number(&state[if self.stream == Stream::Hop { "consumer_count" } else { "num_subjects" }]);
        let share = fill.share(holders).filter(|_| config["retention"] != "limits");
        let has_counts = std::mem::replace(&mut self.share, share).is_some();
        let needs_count = |(recipient, bytes)| !self.is_within_share(recipient, bytes) && self.should_count(recipient);
        let must_count = share.is_some() && (!has_counts || wanted.is_none_or(needs_count));
        if must_count {
            let counts = count_copies(nats, self.stream, state).await.inspect_err(|_| self.share = None)?;
            self.held = counts.into_iter().map(|(own, counted)| (own, Held { counted, sent_since: 0 })).collect();
        }
        (self.fill, self.credit) = (fill, fill.credit(bytes));
        if must_count || self.credit == 0 || wanted.is_none() {
            // A look that has waited for a lost connection says nothing of what looks cost.
            let (cost, now) = (start.elapsed().min(BURST), Instant::now());
            self.fresh_until = now + FRESHNESS.max(9 * cost);
            self.rests_until = self.rests_until.max(now - BURST) + 4 * cost;
        }
        if fill.credit(0) == 0 {
            let name = self.stream.name();
            self.trouble.tell(format_args!("{name} is full, and all copies wait in the backlog; raise --max-bytes"));
        }
        Ok(())
    }
}

/// How many copies each recipient has in a stream, which has this state.
pub(crate) async fn count_copies(nats: &Nats, stream: Stream<'_>, state: &Value) -> Result<HashMap<Recipient, u64>> {
    let mut counts = HashMap::new();
    if stream == Stream::Hop && number(&state["num_subjects"]) > MAX_LINK_SUBJECTS {
        for consumer in nats.consumers(stream.name()).await? {
            let name = consumer["name"].as_str().unwrap_or_default();
            counts.insert(Recipient::named(&format!("{LINK}{name}")), unacknowledged(&consumer));
        }
    } else if number(&state["messages"]) > 0 {
        for (subject, count) in stream.subjects(nats).await? {
            *counts.entry(Recipient::of_subject(&subject)).or_default() += count;
        }
    }
    Ok(counts)
}

#[test]
fn subscribers_that_stop_one_after_another_leave_room_for_the_rest() {
    let (mut fill, mut held) = (Fill { limit: 1 << 30, used: 0 }, Vec::new());
    for holders in 1..=1000 {
        let before = fill.used;
        while fill.share(holders).is_none_or(|share| fill.used - before + 1000 <= share) {
            fill.used += 1000;
        }
        held.push((fill.used - before) as f64 / f64::from(1 << 20));
    }
    assert_eq!([held[0], held[1], held[99] * 10.0].map(f64::round), [128.0, 24.0, 16.0]);
    assert_eq!(fill.free() >> 20, 27);
}
