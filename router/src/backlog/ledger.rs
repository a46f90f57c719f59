//! The mover's record of who waits for what in the backlog, and of who has missed what.
//!
//! It is stored whole, as a page is, in the stream `XSIEVE_LEDGER`. Each save expects the previous one to be the last
//! in that stream, so of two routers that both take themselves for the mover, only one can go on.

use std::collections::BTreeMap;
use std::time::SystemTime;

use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::backlog::missed::Missed;
use crate::backlog::{page, parts};
use crate::error::Result;
use crate::names::Recipient;
use crate::nats::connection::{Nats, number};
use crate::nats::streams::Stream;
use crate::output::copies::Outgoing;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The id of the backlog's stream, whose sequence numbers these are.
    pub(super) stream: u32,
    /// The copies in all pages up to this sequence number are counted here.
    pub(super) scanned: u64,
    pub(crate) recipients: BTreeMap<Recipient, Lag>,
}

/// What one recipient has yet to get.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lag {
    /// How many of its copies are in the backlog.
    pub(crate) waiting: u64,
    /// Where the first of those is, or a place before that. It is `None` if none waits.
    pub(super) next: Option<Cursor>,
    /// What it has missed, and has not been told.
    pub(super) untold: Missed,
    /// All that it has ever missed.
    pub(crate) missed: u64,
    /// How many notices it has been sent.
    notices: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Cursor {
    /// The sequence number of a page, and the index of a copy in it.
    pub(super) place: (u64, usize),
    /// No copy from there on is older.
    pub(super) time: SystemTime,
    /// About the size of that copy.
    pub(super) bytes: u64,
}

impl Lag {
    /// The notice of what it has missed, if anything, which then counts as told.
    pub(super) fn take_notice(&mut self, recipient: &Recipient) -> Option<Outgoing> {
        (self.untold.missed > 0).then(|| {
            self.notices += 1;
            std::mem::take(&mut self.untold).notice(&self.notices.to_string(), recipient.clone())
        })
    }
}

impl Ledger {
    /// The newest ledger, and the last sequence number of its stream.
    pub(crate) async fn load(nats: &Nats) -> Result<(Self, u64)> {
        let mut before = None;
        loop {
            let info = Stream::Ledger.info(nats).await?.unwrap_or_default();
            let [first, last] = ["first_seq", "last_seq"].map(|name| number(&info["state"][name]));
            let wholes = parts::read(nats, Stream::Ledger, first.max(1)..=last, 64, parts::PATIENCE);
            match wholes.try_fold(None, |_, whole| async { Ok(Some(whole)) }).await? {
                Some(newest) => {
                    let unreadable = |error: crate::Error| error.within("cannot read the ledger of the backlog");
                    return Ok((page::decode(&newest.bytes).map_err(unreadable)?, last));
                }
                // A save may have replaced the ledger while it was being read.
                None if last > 0 && before.replace(last) != Some(last) => {}
                None => return Ok((Self::default(), last)),
            }
        }
    }

    /// Stores it after the sequence number `last`, and returns the new one.
    pub(super) async fn save(&self, nats: &Nats, subject: &str, last: u64) -> Result<u64> {
        let saved = parts::write(nats, subject, page::encode(self), Some(last)).await?;
        if saved.first > 1 {
            _ = Stream::Ledger.purge(nats, json!({"seq": saved.first})).await;
        }
        Ok(saved.last)
    }

    /// The first sequence number of the backlog that anyone still needs.
    pub(super) fn floor(&self) -> u64 {
        let cursors = self.recipients.values().filter_map(|lag| lag.next);
        cursors.map(|next| next.place.0).fold(self.scanned + 1, u64::min)
    }
}

#[test]
fn version_1_of_the_ledger_stays_as_it_is() {
    let stored =
        b"\x01\x07\x09\x01\x0dxsieve.to.bob\x03\x01\x08\x02\x05\x00\x64\x04\x01\x01t\x01\x06\x01\x01s\x00\x00\x0a\x01";
    let mut ledger: Ledger = page::decode(stored).unwrap();
    assert_eq!((ledger.stream, ledger.scanned, ledger.floor(), page::encode(&ledger)), (7, 9, 8, stored[..].into()));
    let bob = Recipient::named("bob");
    let lag = ledger.recipients.get_mut(&bob).unwrap();
    assert_eq!((lag.waiting, lag.missed, lag.next.map(|next| (next.place, next.bytes))), (3, 10, Some(((8, 2), 100))));
    let told = r#"{"first":{"sequence":6,"subject":"s","time":"t"},"last":null,"missed":4,"upstream":false}"#;
    assert_eq!(Missed::read(&lag.take_notice(&bob).unwrap().original.payload), Missed::read(told.as_bytes()));
}
