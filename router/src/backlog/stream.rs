//! What routers need to know of the backlog's stream.

use std::time::Duration;

use serde_json::Value;

use crate::nats::connection::{Nats, number, strings};
use crate::nats::streams::BacklogNote;
use crate::output::room::Fill;

pub(crate) struct Backlog {
    /// Tells the stream from a former one, and from that of another site.
    pub(crate) id: u32,
    /// Where pages are published.
    pub(crate) subject: String,
    /// The retention of those who have none of their own. Zero is no limit.
    pub(crate) retention: Duration,
    pub(crate) fill: Fill,
    /// Its first and last sequence numbers, and how many messages it holds.
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) count: u64,
}

impl Backlog {
    /// From what the server says of the stream.
    pub(crate) fn of(nats: &Nats, info: &Value) -> Self {
        let (config, note) = (&info["config"], BacklogNote::of(&info["config"]));
        let [first, last, count, used] =
            ["first_seq", "last_seq", "messages", "bytes"].map(|own| number(&info["state"][own]));
        // Where the server had no room to set aside, the stream has no limit, and routers keep to the least.
        let limit = Some(number(&config["max_bytes"])).filter(|&limit| limit > 0).unwrap_or(nats.least_stream_bytes());
        let retention = Duration::try_from_secs_f64(note.retention_seconds).unwrap_or_default();
        Self {
            id: note.id,
            subject: subject_of(info),
            retention,
            fill: Fill { limit, used },
            first: first.max(1),
            last,
            count,
        }
    }

    /// How much is kept for sure. The rest is room for writers while the mover deletes the oldest pages.
    pub(crate) fn kept_bytes(&self) -> u64 {
        self.fill.limit / 4 * 3
    }
}

/// The subject of the backlog's stream or the ledger's.
pub(super) fn subject_of(info: &Value) -> String {
    strings(&info["config"]["subjects"]).next().unwrap_or_default().into()
}
