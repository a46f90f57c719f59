//! Creates a stream with as many replicas and as much room as the servers and the account can give.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::error::{Error, Result, code, warn};
use crate::nats::account::{Account, Limits};
use crate::nats::connection::{Nats, PAUSE};
use crate::nats::streams::{DELETION, Storage, Stream};

const GATHERING: Duration = Duration::from_secs(5);
/// A cluster says this under several codes, which it uses for other causes too.
const NO_ROOM: &str = "insufficient storage";
const LONG_WINDOW: &str = "duplicates window can not be larger";
/// From this version on, a stream at its limit of bytes refuses a new message and never drops an old one.
const EXACT_BYTES_VERSION: [i64; 3] = [2, 10, 16];
/// More than a stream stores beside a message's headers and payload.
const SUBJECT_BYTES: u64 = 4200;

impl Nats {
    /// The least size of an input's stream and of the backlog, which is eight of the largest messages.
    pub(crate) fn least_stream_bytes(&self) -> u64 {
        8 * self.client.max_payload() as u64
    }

    fn has_exact_limits(&self) -> bool {
        let [major, minor, patch] = EXACT_BYTES_VERSION;
        self.client.is_server_compatible(major, minor, patch)
    }
}

impl Stream<'_> {
    /// Its size where nothing limits it, and the part of an account's storage that it takes at most. With three inputs
    /// the parts add up to less than the whole.
    fn usual_size(self, nats: &Nats, storage: &Storage) -> (u64, u64) {
        match self {
            Self::Backlog => (4 << 30, 4),
            Self::Out => (1 << 30, 8),
            Self::Input { .. } => (storage.max_bytes.unwrap_or(1 << 30).max(nats.least_stream_bytes()), 8),
            Self::Hop | Self::Bucket => (1 << 30, 16),
            Self::Dead => (128 << 20, 64),
            Self::Ledger => (64 << 20, 64),
            Self::Routers => (1 << 20, 64),
            // Its filler must fit, whatever the account.
            Self::Reserve => ((6 << 20) + 2 * nats.client.max_payload() as u64, 1),
        }
    }

    /// The size to try, after the servers have refused `halvings` larger ones. `None` is no limit.
    fn size(self, nats: &Nats, storage: &Storage, limits: &Limits, replicas: u8, halvings: u32) -> Option<u64> {
        let (usual, part) = self.usual_size(nats, storage);
        let size = usual.min(limits.total_bytes / part).min(limits.stream_bytes).min(i64::MAX as u64);
        let is_sized = match self {
            Self::Out | Self::Hop | Self::Dead => true,
            // A cluster whose stores are full stops for good, and cannot even delete a message. So there the streams of
            // inputs get a limit of bytes, for which the servers set room aside.
            Self::Input { .. } if replicas == 1 || !nats.has_exact_limits() => false,
            Self::Input { .. } | Self::Backlog => size >> halvings >= nats.least_stream_bytes(),
            _ => false,
        };
        self.given_size(storage).or((is_sized || limits.needs_size).then_some(size >> halvings))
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

    pub(super) async fn create(self, nats: &Nats, storage: &Storage) -> Result<Value> {
        let (name, mut config, account) = (self.name(), self.defaults(), Account::read(nats).await);
        // Only trying tells: a leaf node's JetStream may be that of a cluster elsewhere.
        let (mut replicas, mut halvings, start) = (storage.replicas.unwrap_or(3), 0, Instant::now());
        let is_input = matches!(self, Self::Input { .. });
        loop {
            let limits = account.limits(replicas);
            let size = self.size(nats, storage, &limits, replicas, halvings);
            (config["num_replicas"], config["max_bytes"]) = (replicas.into(), size.map_or(json!(-1), Value::from));
            if let Some(size) = size.filter(|_| is_input && !nats.has_exact_limits()) {
                // The limit on the count must be met first, even by the largest messages.
                config["max_msgs"] = (size / (nats.client.max_payload() as u64 + SUBJECT_BYTES)).max(1).into();
            }
            self.configure(&mut config, storage);
            let may_shrink = (is_input || self == Self::Backlog)
                && self.given_size(storage).is_none()
                && size.is_some_and(|size| size >= nats.least_stream_bytes());
            // No request tells how much room the servers have. So the backlog first claims twice its size, and then
            // gives half back, which leaves room for the streams of later inputs.
            let kept = size.filter(|_| may_shrink && self == Self::Backlog);
            if let Some(kept) = kept {
                config["max_bytes"] = (2 * kept).min(limits.stream_bytes).min(limits.total_bytes / 2).into();
            }
            let error = match nats.api(&format!("STREAM.CREATE.{name}"), config.clone()).await {
                Err(error) => error,
                Ok(_) if may_shrink && replicas > 1 && self.withdraw_if_overbooked(nats).await? => Error::new(NO_ROOM),
                Ok(mut info) if kept.is_some() => {
                    info["config"]["max_bytes"] = kept.into();
                    return self.update(nats, info["config"].take()).await;
                }
                created => return created,
            };
            let (may_lower, cause) = (storage.replicas.is_none() && replicas > 1, error.to_string());
            match error.code {
                _ if may_shrink && cause.contains(NO_ROOM) => halvings += 1,
                // Zero stands for the server's own default, which is within its limit.
                _ if cause.contains(LONG_WINDOW) && config["duplicate_window"] != 0 => {
                    config["duplicate_window"] = 0.into();
                }
                code::NOT_CLUSTERED | code::NO_TIER if may_lower => replicas = 1,
                // A cluster that has just started does not know all its servers yet.
                code::NO_PEERS | code::NO_RESOURCES if start.elapsed() < GATHERING => sleep(PAUSE).await,
                code::NO_PEERS | code::NO_RESOURCES if may_lower => {
                    warn(format_args!("{name} cannot have {replicas} replicas ({error}); trying fewer"));
                    replicas -= 1;
                }
                code::NO_STORAGE => {
                    let option = if self == Self::Backlog { "--max-backlog" } else { "--max-bytes" };
                    return Err(error.within(format_args!("cannot create {name}; lower {option}")));
                }
                _ => return Err(error.within(format_args!("cannot create the stream {name}"))),
            }
        }
    }
}
