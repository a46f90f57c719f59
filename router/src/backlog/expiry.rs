//! Finds and deletes the published copies that have waited past their recipient's retention.
//!
//! A stream's own `max_age` would be the same for everyone, and would tell nobody.
//!
//! It also deletes the copies that a recipient's consumer has left behind, since they would fill its share for good.
//! nats-server 2.9 brings acknowledged copies back after a crash, and any server keeps those that it has given up on
//! at a consumer's `max_deliver`. Only the latter count as missed.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::Instant;

use crate::backlog::ledger::Ledger;
use crate::backlog::missed::{MISSED, Missed};
use crate::error::Result;
use crate::names::{Recipient, includes};
use crate::nats::connection::{Nats, number, strings, time, unacknowledged};
use crate::nats::stored::Stored;
use crate::nats::streams::Stream;
use crate::output::room::count_copies;
use crate::router::Router;

/// The streams are searched this often, and for a tenth of the time at most.
const PERIOD: Duration = Duration::from_secs(1);
/// One search makes at most this many requests, so that the backlog is served in between.
const MAX_FETCHES: usize = 1024;
/// A recipient's copies are deleted at most this often within its retention, which bounds its unread notices.
const SWEEPS: u32 = 8;

/// Whether a copy that was made at this time has waited past a retention. `None` is no limit.
pub(super) fn is_past(made: SystemTime, retention: Option<Duration>) -> bool {
    retention.is_some_and(|retention| made.elapsed().is_ok_and(|age| age > retention))
}

pub(super) struct Expired {
    pub(super) recipient: Recipient,
    sequence: u64,
    /// What the recipient is to be told, and how many copies of that have not been counted before.
    pub(super) missed: Missed,
    pub(super) new: u64,
}

#[derive(Default)]
pub(super) struct Expiry {
    next_search: Option<Instant>,
    /// For each recipient that has been searched: when, and a time that none of its copies is older than.
    known: HashMap<Recipient, (Instant, SystemTime)>,
}

impl Expiry {
    /// Some copies to delete, and whether there may be more. `usual` is the retention of those who have none of their own.
    pub(super) async fn find(
        &mut self,
        router: &Router,
        nats: &Nats,
        ledger: &Ledger,
        usual: Duration,
    ) -> Result<(Vec<Expired>, bool)> {
        let (mut expired, mut fetches, start) = (Vec::new(), 0..MAX_FETCHES, Instant::now());
        if self.next_search.is_some_and(|next| start < next) {
            return Ok((expired, false));
        }
        let shortest = router.roster().shortest_retention(usual);
        let lags = |recipient: &Recipient| ledger.recipients.get(recipient).is_some_and(|lag| lag.waiting > 0);
        for stream in [Stream::Out, Stream::Hop] {
            let has_laggard = ledger.recipients.keys().any(|own| Stream::of(own) == stream && lags(own));
            if !has_laggard && shortest.is_none() {
                continue;
            }
            let Some(info) = stream.info(nats).await? else { continue };
            let age = time(&info["state"]["first_ts"]).and_then(|oldest| oldest.elapsed().ok());
            let may_expire = shortest.is_some() && age > shortest && number(&info["state"]["messages"]) > 0;
            // A stream that keeps read copies too cannot tell which are missed.
            if info["config"]["retention"] == "limits" || !may_expire && !has_laggard {
                continue;
            }
            let counts = count_copies(nats, stream, &info["state"]).await?;
            let is_queue = info["config"]["retention"] == "workqueue";
            let consumers = if is_queue { nats.consumers(stream.name()).await? } else { Vec::new() };
            let readers = Readers::new(&consumers);
            self.known.retain(|recipient, _| Stream::of(recipient) != stream || counts.contains_key(recipient));
            for (recipient, count) in counts {
                let (retention, reader) = (router.roster().retention(&recipient, usual), readers.of(&recipient));
                let is_due = may_expire
                    && retention.is_some_and(|retention| {
                        self.known.get(&recipient).is_none_or(|(at, oldest)| {
                            is_past(*oldest, Some(retention)) && at.elapsed() > retention / SWEEPS
                        })
                    });
                let has_leftovers = lags(&recipient) && !reader.is_null() && count > unacknowledged(reader);
                if !is_due && !has_leftovers {
                    continue;
                }
                // A copy that the server has given up on holds the consumer's floor back.
                let gives_up = number(&reader["config"]["max_deliver"]) > 0;
                let done = if gives_up && reader["num_ack_pending"] == 0 { "delivered" } else { "ack_floor" };
                let (mut from, now) = (number(&info["state"]["first_seq"]), SystemTime::now());
                let oldest = loop {
                    if fetches.next().is_none() {
                        return Ok((expired, true));
                    }
                    let Some(copy) = Stored::fetch(nats, stream.name(), &recipient.filter(), from).await? else {
                        break now;
                    };
                    let is_left_behind = copy.sequence <= number(&reader[done]["stream_seq"]);
                    if !is_left_behind && !is_past(copy.time, retention) {
                        break copy.time;
                    }
                    from = copy.sequence + 1;
                    let is_acknowledged = is_left_behind && !gives_up;
                    expired.push(Expired::new(&recipient, &copy, is_acknowledged));
                };
                self.known.insert(recipient, (Instant::now(), oldest));
            }
        }
        self.next_search = Some(Instant::now() + PERIOD.max(9 * start.elapsed().min(PERIOD)));
        Ok((expired, false))
    }

    /// Returns those that have been deleted, or may have been. The others have been acknowledged meanwhile.
    pub(super) async fn delete(nats: &Nats, copies: Vec<Expired>) -> Vec<Expired> {
        let delete = |copy: Expired| async move {
            let deleted = Stream::of(&copy.recipient).delete(nats, copy.sequence).await;
            deleted.unwrap_or(true).then_some(copy)
        };
        stream::iter(copies).map(delete).buffered(64).filter_map(std::future::ready).collect().await
    }
}

impl Expired {
    fn new(recipient: &Recipient, copy: &Stored, is_acknowledged: bool) -> Self {
        let subject = copy.header("Xsieve-Subject").or(copy.subject.splitn(4, '.').nth(3));
        let (missed, new) = match copy.header(MISSED).and_then(|_| Missed::read(&copy.payload)) {
            _ if is_acknowledged => (Missed::default(), 0),
            // An unread notice passes its count on to the next.
            Some(told) => (told, 0),
            None => (Missed::one(copy.header("Nats-Msg-Id"), subject, copy.time), 1),
        };
        Self { recipient: recipient.clone(), sequence: copy.sequence, missed, new }
    }
}

/// What the server says of the consumers of a work queue, by their filters. Each subject has at most one.
struct Readers<'a> {
    all: HashMap<&'a str, &'a Value>,
    /// Those whose filters may take several recipients.
    wide: Vec<(&'a str, &'a Value)>,
}

impl<'a> Readers<'a> {
    fn new(consumers: &'a [Value]) -> Self {
        let mut all = HashMap::new();
        for consumer in consumers {
            let config = &consumer["config"];
            let filters = Vec::from_iter(strings(&config["filter_subjects"]).chain(config["filter_subject"].as_str()));
            all.extend(filters.iter().chain(filters.is_empty().then_some(&">")).map(|filter| (*filter, consumer)));
        }
        let is_wide = |filter: &str| filter.split('.').take(3).any(|token| token == "*" || token == ">");
        Self {
            wide: all.iter().filter(|(filter, _)| is_wide(filter)).map(|(filter, own)| (*filter, *own)).collect(),
            all,
        }
    }

    /// `null` if it has none.
    fn of(&self, recipient: &Recipient) -> &'a Value {
        let filter = recipient.filter();
        let wide = || self.wide.iter().find(|(wide, _)| includes(wide, &filter)).map(|(_, consumer)| consumer);
        self.all.get(&*filter).or_else(wide).copied().unwrap_or(&Value::Null)
    }
}
