//! What routers and commands ask the mover.

use std::collections::HashSet;

use async_nats::HeaderMap;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::names::{ROLE, Recipient, ask_subject};
use crate::nats::connection::{FIRST_WAIT, Nats};

/// Only the mover of the backlog with this id listens here, and only routers and operators may publish here.
pub(super) fn subject(backlog: u32) -> String {
    ask_subject(ROLE, &format!("backlog-{backlog:x}"))
}

/// With nothing set, it only asks whether there is a mover.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Question {
    /// Asks who still waits, once the mover has dealt with the pages up to this sequence number.
    pub(crate) through: Option<u64>,
    /// Asks the mover to save the ledger first.
    pub(crate) saves: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Answer {
    /// The [`checksum`]s of those who wait. It is `None` if they are too many for one message.
    pub(super) waiting: Option<HashSet<u32>>,
}

/// Stands for a recipient in an answer. One that shares it with a laggard only gets its copies through the backlog.
pub(super) fn checksum(recipient: &Recipient) -> u32 {
    crc32fast::hash(recipient.subject().as_bytes())
}

impl Question {
    pub(crate) async fn ask(&self, nats: &Nats, backlog: u32) -> Result<Answer> {
        let body = serde_json::json!(self).to_string().into();
        serde_json::from_value(nats.request(&subject(backlog), &HeaderMap::new(), body, FIRST_WAIT).await?)
            .map_err(Error::new)
    }
}
