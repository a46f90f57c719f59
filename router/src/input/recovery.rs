//! Finds the messages that a consumer counts as delivered, and that no redelivery will bring to a router.
//!
//! They lie between the consumer's acknowledgement floor and its last delivery, and are of two kinds:
//!
//! - One that async-nats cannot read breaks the connection at each delivery. It becomes a dead letter.
//! - After a crash, nats-server 2.9 purges its interest streams of what is below the floor, and that purge makes it
//!   forget which messages above the floor are unacknowledged. It also brings back some that are acknowledged, which
//!   would count against `--max-input` for good. The two cannot be told apart, so all are routed again.

use async_nats::Subject;
use serde_json::Value;

use crate::error::Result;
use crate::input::consumers::Consumer;
use crate::names::UNUSED;
use crate::nats::connection::{Nats, number};
use crate::nats::stored::Stored;
use crate::nats::streams::Stream;

pub(super) struct Recovery {
    /// The sequence numbers after `seen`, and up to `last`, are left to look at.
    seen: u64,
    last: u64,
    /// Whether readable messages are wanted too.
    takes_all: bool,
}

impl Recovery {
    pub(super) async fn after_reconnect(nats: &Nats, consumer: &Consumer) -> Result<Self> {
        let [floor, last] = ["ack_floor", "delivered"].map(|mark| number(&consumer.info[mark]["stream_seq"]));
        let stream = match nats.client.is_server_compatible(2, 10, 0) {
            true => Value::Null,
            false => Stream::Input { name: &consumer.stream, subject: UNUSED }.info(nats).await?.unwrap_or_default(),
        };
        let takes_all = stream["config"]["retention"] == "interest";
        // The first acknowledgement after the crash lifts the floor over the forgotten messages. But if the stream has
        // no other consumer, all that it still holds is for this one.
        let floor = if takes_all && stream["state"]["consumer_count"] == 1 { 0 } else { floor };
        let seen = floor.max(number(&consumer.info["config"]["opt_start_seq"]).saturating_sub(1));
        Ok(Self { seen, last, takes_all })
    }

    /// The server may have crashed while no router ran, or the last router may have died before it had recovered.
    pub(super) async fn at_start(nats: &Nats, consumer: &Consumer) -> Result<Option<Self>> {
        Ok(Some(Self::after_reconnect(nats, consumer).await?).filter(|recovery| recovery.takes_all))
    }

    /// The next message in the range, and the subject that acknowledges it.
    pub(super) async fn next(&mut self, nats: &Nats, consumer: &Consumer) -> Result<Option<(Stored, Subject)>> {
        let Consumer { stream, name, info, .. } = consumer;
        if self.seen >= self.last {
            return Ok(None);
        }
        // A consumer with no filter also reads what its stream accepted for a wider input.
        let subjects = info["config"]["filter_subject"].as_str().unwrap_or(">");
        let stored = Stored::fetch(nats, stream, subjects, self.seen + 1).await?;
        Ok(stored.filter(|stored| stored.sequence <= self.last).map(|stored| {
            self.seen = stored.sequence;
            (stored, format!("$JS.ACK.{stream}.{name}.1.{}.1.0.0", self.seen).into())
        }))
    }

    pub(super) fn wants(&self, stored: &Stored) -> bool {
        self.takes_all || stored.fault().is_some()
    }
}
