//! The streams that routers keep in JetStream, and their retention.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::connection::{Nats, PAUSE, nanoseconds, number};
use crate::error::{Error, Result, code, tell, unless_missing};
use crate::names::{DEAD, HOP, KEY, RESERVE, ROUTER, TO};

/// Starts the name of each stream that routers make for an input.
pub(crate) const INPUT_PREFIX: &str = "XSIEVE_IN_";
/// How long a stream remembers the ids of its messages. It outlasts the wait before a redelivery.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(60);
/// A router that is silent for this long counts as gone.
const ROUTER_LIFETIME: Duration = Duration::from_secs(10);
const GATHERING: Duration = Duration::from_secs(5);
/// A server that is still deleting the files of a stream would delete those of its successor too.
const DELETION: Duration = Duration::from_secs(1);
/// A cluster says this under several codes, which it uses for other causes too.
const NO_ROOM: &str = "insufficient storage";
const MAX_BYTES: u64 = 1 << 30;
/// From this version on, a replicated stream at its limit of bytes refuses a new message and never drops an old one.
const EXACT_BYTES_VERSION: [i64; 3] = [2, 10, 16];

/// How streams are kept. A value that is set also changes the streams that exist.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Storage {
    /// The size of the stream of copies for subscribers, and of that for downstream sites. The default is 1 GiB each.
    /// On a cluster, the stream of an input is made with this size too.
    pub max_bytes: Option<u64>,
    /// How many messages may wait in the stream of an input. The default is 250,000.
    pub max_input: Option<u64>,
    /// Messages that wait longer are discarded unread. By default, or with zero, none is.
    pub max_age: Option<Duration>,
    /// How many servers hold each stream. The default is 3 on a cluster.
    pub replicas: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stream<'a> {
    Bucket,
    Routers,
    Input { name: &'a str, subject: &'a str },
    Out,
    Hop,
    Dead,
    Reserve,
}

impl<'a> Stream<'a> {
    pub(crate) fn name(self) -> &'a str {
        match self {
            Self::Bucket => "KV_xsieve",
            Self::Routers => "XSIEVE_ROUTERS",
            Self::Input { name, .. } => name,
            Self::Out => "XSIEVE_OUT",
            Self::Hop => "XSIEVE_HOP",
            Self::Dead => "XSIEVE_DEAD",
            Self::Reserve => "XSIEVE_RESERVE",
        }
    }

    fn defaults(self) -> Value {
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
            Self::Out => (format!("{TO}*"), json!({"retention": "workqueue", "max_bytes": MAX_BYTES})),
            Self::Hop => (format!("{HOP}>"), json!({"retention": "workqueue", "max_bytes": MAX_BYTES})),
            Self::Dead => (format!("{DEAD}*"), json!({"max_bytes": 128 << 20})),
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

    fn configure(self, config: &mut Value, storage: &Storage) {
        let limit = match self {
            Self::Input { .. } => Some(("max_msgs", storage.max_input)),
            Self::Out | Self::Hop => Some(("max_bytes", storage.max_bytes)),
            _ => None,
        };
        if let Some((name, Some(most))) = limit {
            config[name] = most.min(i64::MAX as u64).into();
        }
        if let (Some(_), Some(age)) = (limit, storage.max_age) {
            config["max_age"] = nanoseconds(age).into();
            let window = if age.is_zero() { DUPLICATE_WINDOW } else { age.min(DUPLICATE_WINDOW) };
            config["duplicate_window"] = nanoseconds(window).into();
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
            tell(format_args!("{} discards old messages at its limits, read or not", self.name()));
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

    /// Deletes the messages that the request selects, and returns how many there were. It works in a full store.
    pub(crate) async fn purge(self, nats: &Nats, request: Value) -> Result<u64> {
        let answer = nats.api(&format!("STREAM.PURGE.{}", self.name()), request).await;
        Ok(unless_missing(answer, code::NO_STREAM)?.map_or(0, |answer| number(&answer["purged"])))
    }

    /// Deletes a new stream if its size has taken the servers past their limit, after which they refuse to change any
    /// stream. nats-server 2.15 allows that, as it places streams by figures that may be some seconds old.
    async fn withdraw_if_overbooked(self, nats: &Nats) -> Result<bool> {
        let Some(mut info) = self.info(nats).await? else { return Ok(false) };
        let is_overbooked =
            self.update(nats, info["config"].take()).await.is_err_and(|error| error.code == code::NO_STORAGE);
        if is_overbooked {
            nats.api(&format!("STREAM.DELETE.{}", self.name()), Value::Null).await?;
            sleep(DELETION).await;
        }
        Ok(is_overbooked)
    }

    async fn create(self, nats: &Nats, storage: &Storage) -> Result<Value> {
        let (name, mut config) = (self.name(), self.defaults());
        self.configure(&mut config, storage);
        // Only trying tells: a leaf node's JetStream may be that of a cluster elsewhere.
        let (mut replicas, start) = (storage.replicas.unwrap_or(3), Instant::now());
        // A cluster whose stores are full stops for good, and cannot even delete a message. So there the streams of
        // inputs get a limit of bytes, for which the servers set room aside.
        let ([major, minor, patch], least) = (EXACT_BYTES_VERSION, 8 * nats.client.max_payload() as u64);
        let is_sized = matches!(self, Self::Input { .. }) && nats.client.is_server_compatible(major, minor, patch);
        let mut input_bytes = storage.max_bytes.unwrap_or(MAX_BYTES).max(least).min(i64::MAX as u64);
        loop {
            config["num_replicas"] = replicas.into();
            if is_sized {
                config["max_bytes"] = if replicas > 1 && input_bytes >= least { input_bytes.into() } else { json!(-1) };
            }
            let has_size = is_sized && config["max_bytes"] != -1;
            let error = match nats.api(&format!("STREAM.CREATE.{name}"), config.clone()).await {
                Err(error) => error,
                Ok(_) if has_size && self.withdraw_if_overbooked(nats).await? => Error::new(NO_ROOM),
                created => return created,
            };
            let may_lower = storage.replicas.is_none() && replicas > 1;
            match error.code {
                _ if has_size && error.to_string().contains(NO_ROOM) => input_bytes /= 2,
                code::NOT_CLUSTERED if may_lower => replicas = 1,
                // A cluster that has just started does not know all its servers yet.
                code::NO_PEERS | code::NO_RESOURCES if start.elapsed() < GATHERING => sleep(PAUSE).await,
                code::NO_PEERS | code::NO_RESOURCES if may_lower => {
                    tell(format_args!("{name} cannot have {replicas} replicas ({error}); trying fewer"));
                    replicas -= 1;
                }
                code::NO_STORAGE => return Err(error.within(format_args!("cannot create {name}; lower --max-bytes"))),
                _ => return Err(error.within(format_args!("cannot create the stream {name}"))),
            }
        }
    }
}
