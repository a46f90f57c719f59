//! The streams that routers keep in JetStream, and their settings.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::error::{Error, Result, code, unless_missing, warn};
use crate::names::{BACKLOG, DEAD, HOP, KEY, LEDGER, RESERVE, ROUTER, Recipient, TO};
use crate::nats::connection::{Nats, nanoseconds, number};

/// Starts the name of each stream that routers make for an input.
pub(crate) const INPUT_PREFIX: &str = "XSIEVE_IN_";
/// How long a stream remembers the ids of its messages. It outlasts the wait before a redelivery.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(60);
/// A router that is silent for this long counts as gone.
const ROUTER_LIFETIME: Duration = Duration::from_secs(10);
/// A server that is still deleting the files of a stream would delete those of its successor too.
pub(super) const DELETION: Duration = Duration::from_secs(1);

/// How streams are kept. A value that is set also changes the streams that exist.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Storage {
    /// The size of the stream of copies for subscribers, and of that for downstream sites. The default is 1 GiB each.
    /// On a cluster, the stream of an input is made with this size too.
    pub max_bytes: Option<u64>,
    /// The size of the stream in which messages wait for slow and absent subscribers. The default is 4 GiB.
    pub max_backlog: Option<u64>,
    /// How many messages may wait in the stream of an input. The default is 250,000.
    pub max_input: Option<u64>,
    /// The retention of subscribers that have none of their own: how long a copy waits before it counts as missed.
    /// By default, or with zero, only the size of the backlog limits that.
    pub max_age: Option<Duration>,
    /// How many servers hold each stream. The default is 3 on a cluster.
    pub replicas: Option<u8>,
}

/// What the backlog's stream has as its description, in JSON.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BacklogNote {
    /// Tells the stream from a former one, whose sequence numbers meant other pages.
    pub(crate) id: u32,
    /// The retention of subscribers that have none of their own. Zero is no limit.
    pub(crate) retention_seconds: f64,
}

impl BacklogNote {
    pub(crate) fn of(config: &Value) -> Self {
        config["description"].as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream<'a> {
    Bucket,
    Routers,
    Input { name: &'a str, subject: &'a str },
    Out,
    Hop,
    Dead,
    Backlog,
    Ledger,
    Reserve,
}

impl<'a> Stream<'a> {
    /// Where a recipient's copies wait.
    pub(crate) fn of(recipient: &Recipient) -> Self {
        if recipient.is_link() { Self::Hop } else { Self::Out }
    }

    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Bucket => "KV_xsieve",
            Self::Routers => "XSIEVE_ROUTERS",
            Self::Input { name, .. } => name,
            Self::Out => "XSIEVE_OUT",
            Self::Hop => "XSIEVE_HOP",
            Self::Dead => "XSIEVE_DEAD",
            Self::Backlog => "XSIEVE_BACKLOG",
            Self::Ledger => "XSIEVE_LEDGER",
            Self::Reserve => "XSIEVE_RESERVE",
        }
    }

    /// Its configuration, but for its size and its replicas.
    pub(super) fn defaults(self) -> Value {
        let (subject, mut config) = match self {
            // Without roll-ups, since one header would let whoever may write a key erase all the others.
            Self::Bucket => (format!("{KEY}>"), json!({"max_msgs_per_subject": 1, "deny_delete": true})),
            Self::Routers => {
                let site = format!("The running routers of site {:016x}", fastrand::u64(..));
                let max_age = nanoseconds(ROUTER_LIFETIME);
                (format!("{ROUTER}*"), json!({"max_msgs_per_subject": 1, "max_age": max_age, "description": site}))
            }
            // By count: at `max_bytes`, nats-server 2.9 may take a new message and drop the oldest to make room.
            Self::Input { subject, .. } => (subject.into(), json!({"retention": "interest", "max_msgs": 250_000})),
            Self::Out => (format!("{TO}*"), json!({"retention": "workqueue"})),
            Self::Hop => (format!("{HOP}>"), json!({"retention": "workqueue"})),
            Self::Dead => (format!("{DEAD}*"), json!({})),
            Self::Backlog => {
                let note = BacklogNote { id: fastrand::u32(1..), ..BacklogNote::default() };
                (format!("{BACKLOG}{:x}", note.id), json!({"description": json!(note).to_string()}))
            }
            Self::Ledger => (format!("{LEDGER}{:x}", fastrand::u32(..)), json!({})),
            Self::Reserve => (RESERVE.into(), json!({})),
        };
        config["name"] = self.name().into();
        config["subjects"] = json!([subject]);
        config["storage"] = "file".into();
        // Dead letters give way, so that a flood of bad messages cannot hold up the good ones.
        config["discard"] = if self == Self::Dead { "old" } else { "new" }.into();
        if self != Self::Routers {
            config["duplicate_window"] = nanoseconds(DUPLICATE_WINDOW).into();
        }
        config
    }

    /// The size that the user has asked for.
    pub(super) fn given_size(self, storage: &Storage) -> Option<u64> {
        let size = match self {
            Self::Out | Self::Hop => storage.max_bytes,
            Self::Backlog => storage.max_backlog,
            _ => None,
        };
        size.map(|bytes| bytes.min(i64::MAX as u64))
    }

    fn holds_unread(self) -> bool {
        matches!(self, Self::Input { .. } | Self::Out | Self::Hop)
    }

    /// Puts in the values that are set.
    pub(super) fn configure(self, config: &mut Value, storage: &Storage) {
        if let Some(bytes) = self.given_size(storage) {
            config["max_bytes"] = bytes.into();
        }
        if let (Self::Input { .. }, Some(most)) = (self, storage.max_input) {
            config["max_msgs"] = most.min(i64::MAX as u64).into();
        }
        match storage.max_age {
            Some(age) if self == Self::Backlog => {
                let note = BacklogNote { retention_seconds: age.as_secs_f64(), ..BacklogNote::of(config) };
                config["description"] = json!(note).to_string().into();
            }
            // The server would discard old messages without telling anyone.
            Some(_) if self.holds_unread() => config["max_age"] = 0.into(),
            _ => {}
        }
        if let Some(replicas) = storage.replicas {
            config["num_replicas"] = replicas.into();
        }
    }

    pub(crate) async fn info(self, nats: &Nats) -> Result<Option<Value>> {
        unless_missing(nats.api(&format!("STREAM.INFO.{}", self.name()), Value::Null).await, code::NO_STREAM)
    }

    /// The subjects that it holds messages on, with how many.
    pub(crate) async fn subjects(self, nats: &Nats) -> Result<BTreeMap<String, u64>> {
        let pages = nats.pages(&format!("STREAM.INFO.{}", self.name()), json!({"subjects_filter": ">"})).await;
        let pages = unless_missing(pages, code::NO_STREAM)?.unwrap_or_default();
        let subjects = pages.iter().filter_map(|page| page["state"]["subjects"].as_object()).flatten();
        Ok(subjects.map(|(subject, count)| (subject.clone(), count.as_u64().unwrap_or(0))).collect())
    }

    /// Creates it unless it exists, and returns its configuration and state.
    pub(crate) async fn ensure(self, nats: &Nats, storage: &Storage) -> Result<Value> {
        loop {
            if let Some(info) = self.info(nats).await? {
                return Ok(info);
            }
            if let Some(info) = unless_missing(self.create(nats, storage).await, code::STREAM_EXISTS)? {
                return Ok(info);
            }
        }
    }

    /// As [`ensure`](Self::ensure), for one that should exist. If it does not, its deletion gets time to finish.
    pub(crate) async fn restore(self, nats: &Nats, storage: &Storage) -> Result<Value> {
        if let Some(info) = self.info(nats).await? {
            return Ok(info);
        }
        sleep(DELETION).await;
        self.ensure(nats, storage).await
    }

    /// As [`ensure`](Self::ensure), and gives one that exists the values that are set.
    pub(crate) async fn establish(self, nats: &Nats, storage: &Storage) -> Result<Value> {
        let info = self.ensure(nats, storage).await?;
        let mut config = info["config"].clone();
        self.configure(&mut config, storage);
        if matches!(self, Self::Out | Self::Hop) && config["discard"] != "new" {
            warn(format_args!("{} discards old messages at its limits, read or not", self.name()));
        }
        if self.holds_unread() && number(&config["max_age"]) > 0 {
            let name = self.name();
            warn(format_args!("{name} has a max_age, which discards silently; --retention takes its place"));
        }
        // The server would meet a lower limit by deleting the oldest messages.
        for (limit, held) in [("max_bytes", "bytes"), ("max_msgs", "messages")] {
            let held = &info["state"][held];
            if config[limit] != info["config"][limit] && config[limit].as_u64() < held.as_u64() {
                let name = self.name();
                return Err(Error::new(format_args!("cannot lower {limit} of {name} below the {held} it holds")));
            }
        }
        if config == info["config"] { Ok(info) } else { self.update(nats, config).await }
    }

    pub(crate) async fn update(self, nats: &Nats, config: Value) -> Result<Value> {
        let updated = nats.api(&format!("STREAM.UPDATE.{}", self.name()), config).await;
        updated.map_err(|error| error.within(format_args!("cannot change the stream {}", self.name())))
    }

    /// Deletes one message, and returns whether it was there.
    pub(crate) async fn delete(self, nats: &Nats, sequence: u64) -> Result<bool> {
        let request = json!({"seq": sequence, "no_erase": true});
        match nats.api(&format!("STREAM.MSG.DELETE.{}", self.name()), request).await {
            Err(error) if matches!(error.code, code::NO_SEQUENCE | code::NOT_DELETED) => Ok(false),
            deleted => deleted.map(|_| true),
        }
    }

    /// Deletes the messages that the request selects, and returns how many there were. It works in a full store.
    pub(crate) async fn purge(self, nats: &Nats, request: Value) -> Result<u64> {
        let answer = nats.api(&format!("STREAM.PURGE.{}", self.name()), request).await;
        Ok(unless_missing(answer, code::NO_STREAM)?.map_or(0, |answer| number(&answer["purged"])))
    }
}
