//! Counts the copies that a recipient has missed, and makes the notice that tells it.

use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::input::original::{Id, Original};
use crate::names::{Recipient, fingerprint};
use crate::output::copies::Outgoing;

/// The header that marks a notice, and holds its count.
pub(crate) const MISSED: &str = "Xsieve-Missed";
/// Stands for a notice's first subject, which a link's copy must have.
const SUBJECT: &str = "xsieve.missed";
/// Starts the payload of a link's notice. A router of an earlier release then makes it a dead letter, and does not
/// match it as a message.
const FOR_LINK: &str = "missed: ";

/// The payload of a notice, in JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Missed {
    pub(crate) missed: u64,
    /// The oldest and the newest of those messages. They are unknown if someone has deleted pages of the backlog.
    first: Option<Published>,
    last: Option<Published>,
    /// Whether the whole site has missed these messages, of which the recipient may have wanted only some.
    pub(crate) upstream: bool,
}

/// A message as its input's stream knew it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Published {
    /// In RFC 3339, with all nine digits, so that it sorts as text.
    time: String,
    sequence: Option<u64>,
    subject: Option<String>,
}

impl Missed {
    /// One copy. A copy that had no room for its id is known by the time when it was made.
    pub(super) fn one(id: Option<&str>, subject: Option<&str>, made: SystemTime) -> Self {
        let id = id.and_then(Id::parse);
        let time = humantime::format_rfc3339_nanos(id.as_ref().map_or(made, Id::time)).to_string();
        let published =
            Some(Published { time, sequence: id.map(|id| id.sequence), subject: subject.map(String::from) });
        Self { missed: 1, first: published.clone(), last: published, upstream: false }
    }

    pub(super) fn unknown(count: u64) -> Self {
        Self { missed: count, ..Self::default() }
    }

    /// What a notice says.
    pub(crate) fn read(payload: &[u8]) -> Option<Self> {
        serde_json::from_slice(payload.strip_prefix(FOR_LINK.as_bytes()).unwrap_or(payload)).ok()
    }

    pub(super) fn add(&mut self, more: Self) {
        self.missed += more.missed;
        self.first = self.first.take().into_iter().chain(more.first).min();
        self.last = self.last.take().max(more.last);
        self.upstream |= more.upstream;
    }

    /// `id` must differ between any two notices for the same recipient.
    pub(crate) fn notice(&self, id: &str, recipient: Recipient) -> Outgoing {
        let payload = format!("{}{}", if recipient.is_link() { FOR_LINK } else { "" }, serde_json::json!(self));
        // A mover that takes over may repeat a notice, which the stream then drops. It keeps one that says more.
        let id = format!("missed.{id}.{}", fingerprint(&payload));
        let original = Original::new(SUBJECT.into(), None, payload.into(), Some(id));
        let original = original.marked(MISSED, self.missed.to_string()).marked("Content-Type", "application/json");
        Outgoing::plain(&Arc::new(original), recipient)
    }
}
