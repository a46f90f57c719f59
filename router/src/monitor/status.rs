//! Reads the state of a site from JetStream and from its routers. It creates no stream, and needs no router to run.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Serialize;
use serde_json::Value;

use crate::backlog::ledger::Ledger;
use crate::backlog::stream::Backlog;
use crate::error::Result;
use crate::input::consumers::{mark_of, subjects_read};
use crate::names::{CLOSED, DEAD, LINK, RETIRED, ROLE, Recipient, UNUSED, input_of};
use crate::nats::connection::{Connection, Nats, number, strings, unacknowledged, with_nats};
use crate::nats::streams::{INPUT_PREFIX, Stream};
use crate::output::copies::Cause;
use crate::output::room::count_copies;
use crate::router::Roster;
use crate::site::presence::{Asker, Status};
use crate::subscriptions::bucket;

/// The state of a site. As JSON, it is what `xsieve status --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SiteStatus {
    /// The routers that answer, oldest first.
    pub routers: Vec<RouterStatus>,
    /// The inputs that messages wait on, served or not.
    pub inputs: Vec<InputStatus>,
    /// The subscribers and the links to sites downstream, by name.
    pub subscribers: Vec<SubscriberStatus>,
    /// The dead letters that are stored, by cause.
    pub dead_letters: BTreeMap<String, u64>,
    /// The streams that routers have made.
    pub streams: Vec<StreamStatus>,
    /// How many bytes of messages are kept for subscribers that lag, whatever their retention.
    pub retention_bytes: Option<u64>,
}

/// A running router.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RouterStatus {
    /// What it is called in subjects.
    pub id: String,
    /// Its release. The first ones do not tell it, nor the next three.
    pub version: Option<String>,
    /// Its process id.
    pub process: Option<u32>,
    /// What `/readyz` says.
    pub ready: Option<bool>,
    /// How many subscriptions it has in force.
    pub subscriptions: Option<usize>,
    /// The subjects that it takes.
    pub inputs: Vec<String>,
    /// Its name at the site upstream.
    pub link: Option<String>,
    /// As in `2/3`.
    pub partition: String,
    /// Whether it uses core NATS.
    pub at_most_once: bool,
}

/// An input whose messages wait in a stream.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct InputStatus {
    /// Its subjects.
    pub input: String,
    /// The stream.
    pub stream: String,
    /// `open`, `closed` while the store is full, or `retiring`.
    pub state: &'static str,
    /// How many running routers serve it.
    pub routers: usize,
    /// How many messages wait to be routed, by the partition that is furthest behind.
    pub lag: u64,
}

/// A subscriber, or a link.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SubscriberStatus {
    /// A link's starts with `hop=`.
    pub name: String,
    /// How many entries it has in the bucket.
    pub subscriptions: u64,
    /// How many copies it has yet to acknowledge.
    pub backlog: u64,
    /// How many of those are not published yet, since it lags behind.
    pub parked: u64,
    /// How many it has ever missed.
    pub missed: u64,
    /// How long its copies wait. `None` is no limit.
    pub retention_seconds: Option<f64>,
}

/// A stream.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StreamStatus {
    /// Its name.
    pub name: String,
    /// How many messages it holds.
    pub messages: u64,
    /// Their size.
    pub bytes: u64,
    /// The part of its limit that is used, by count or by size, from 0 to 1. `None` if it has no limit.
    pub fullness: Option<f64>,
}

/// Reads the state of a site.
///
/// # Errors
/// If NATS fails.
pub fn status(connection: &Connection) -> Result<SiteStatus> {
    with_nats(connection, ROLE, async |nats| {
        let routers = Asker::as_router(nats).survey().await?;
        let streams = nats.streams().await?;
        let (letters, backlog) = (Stream::Dead.subjects(nats).await?, Stream::Backlog.info(nats).await?);
        let backlog = backlog.map(|info| Backlog::of(nats, &info));
        let usual = backlog.as_ref().map(|backlog| backlog.retention).unwrap_or_default();
        let count =
            |cause: Cause| (cause.name().into(), *letters.get(&format!("{DEAD}{}", cause.name())).unwrap_or(&0));
        Ok(SiteStatus {
            inputs: inputs(nats, &streams, &routers).await?,
            routers: routers.into_iter().map(RouterStatus::of).collect(),
            subscribers: subscribers(nats, usual).await?,
            dead_letters: Cause::ALL.map(count).into(),
            streams: own_streams(nats, &streams),
            retention_bytes: backlog.map(|backlog| backlog.kept_bytes()),
        })
    })
}

impl RouterStatus {
    fn of(status: Status) -> Self {
        Self {
            id: status.id,
            version: Some(status.version).filter(|version| !version.is_empty()),
            process: Some(status.process).filter(|&process| process > 0),
            ready: status.is_ready,
            subscriptions: status.subscriptions,
            inputs: status.inputs,
            link: status.link.map(|(_, name)| format!("{LINK}{name}")),
            partition: status.partition.to_string(),
            at_most_once: status.at_most_once,
        }
    }
}

async fn inputs(nats: &Nats, streams: &[Value], routers: &[Status]) -> Result<Vec<InputStatus>> {
    let mut inputs = BTreeMap::new();
    for info in streams {
        let (config, stream) = (&info["config"], info["config"]["name"].as_str().unwrap_or_default());
        let is_own = stream.starts_with(INPUT_PREFIX);
        if number(&info["state"]["consumer_count"]) == 0 || is_routers(stream) && !is_own {
            continue;
        }
        let first = strings(&config["subjects"]).next().unwrap_or_default();
        let states = [(CLOSED, "closed"), (RETIRED, "retiring"), (UNUSED, "closed")];
        let state = states.iter().find(|(start, _)| first.starts_with(start)).map_or("open", |(_, state)| state);
        for consumer in nats.consumers(stream).await? {
            if consumer["name"].as_str().and_then(mark_of).is_some() {
                let input = if is_own { input_of(first) } else { subjects_read(config, &consumer) };
                let serves = |router: &&Status| !router.at_most_once && router.inputs.iter().any(|own| own == input);
                let routers = routers.iter().filter(serves).count();
                let new = InputStatus { input: input.into(), stream: stream.into(), state, routers, lag: 0 };
                let own = inputs.entry((new.input.clone(), new.stream.clone())).or_insert(new);
                own.lag = own.lag.max(unacknowledged(&consumer));
            }
        }
    }
    Ok(inputs.into_values().collect())
}

/// The recipients that have copies waiting, or have missed some. Only those counts are filled in.
pub(super) async fn backlogs(nats: &Nats) -> Result<BTreeMap<String, SubscriberStatus>> {
    let mut all = BTreeMap::new();
    for stream in [Stream::Out, Stream::Hop] {
        let Some(info) = stream.info(nats).await? else { continue };
        for (recipient, count) in count_copies(nats, stream, &info["state"]).await? {
            entry(&mut all, &recipient.to_string()).backlog += count;
        }
    }
    let lags: BTreeMap<Recipient, _> = Ledger::load(nats).await?.0.recipients;
    for (recipient, lag) in lags.into_iter().filter(|(_, lag)| lag.waiting + lag.missed > 0) {
        let own = entry(&mut all, &recipient.to_string());
        (own.backlog, own.parked, own.missed) = (own.backlog + lag.waiting, lag.waiting, lag.missed);
    }
    Ok(all)
}

fn entry<'a>(all: &'a mut BTreeMap<String, SubscriberStatus>, name: &str) -> &'a mut SubscriberStatus {
    all.entry(name.into()).or_insert_with(|| SubscriberStatus { name: name.into(), ..SubscriberStatus::default() })
}

async fn subscribers(nats: &Nats, usual_retention: Duration) -> Result<Vec<SubscriberStatus>> {
    let (mut all, mut roster) = (backlogs(nats).await?, Roster::default());
    for (key, value) in bucket::list(nats, ">").await?.0 {
        match key.split_once('.') {
            Some((name, _)) => entry(&mut all, name).subscriptions += 1,
            None => {
                roster.retentions.extend(bucket::decode_retention(&value).ok().map(|own| (Recipient::named(&key), own)))
            }
        }
    }
    for own in all.values_mut() {
        let retention = roster.retention(&Recipient::named(&own.name), usual_retention);
        own.retention_seconds = retention.map(|retention| retention.as_secs_f64());
    }
    Ok(all.into_values().collect())
}

fn is_routers(stream: &str) -> bool {
    stream.starts_with("XSIEVE_") || stream == Stream::Bucket.name()
}

/// `streams` is what the server says of all.
pub(super) fn own_streams(nats: &Nats, streams: &[Value]) -> Vec<StreamStatus> {
    let describe = |info: &Value| {
        let name = info["config"]["name"].as_str().filter(|name| is_routers(name))?.to_string();
        let [messages, bytes] = ["messages", "bytes"].map(|member| number(&info["state"][member]));
        let is_backlog = name == Stream::Backlog.name();
        let most_bytes =
            if is_backlog { Backlog::of(nats, info).fill.limit } else { number(&info["config"]["max_bytes"]) };
        let limits = [(messages, number(&info["config"]["max_msgs"])), (bytes, most_bytes)];
        let parts = limits.into_iter().filter(|&(_, limit)| limit > 0).map(|(used, limit)| used as f64 / limit as f64);
        Some(StreamStatus { name, messages, bytes, fullness: parts.reduce(f64::max) })
    };
    streams.iter().filter_map(describe).collect()
}
