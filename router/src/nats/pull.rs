//! Pulls messages from a JetStream consumer, one bounded request at a time.

use std::sync::atomic::Ordering;
use std::time::Duration;

use async_nats::{Message, StatusCode, Subscriber};
use futures_util::StreamExt;
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use crate::error::{Error, Result, code};
use crate::nats::connection::{Nats, PAUSE, limit, nanoseconds};

pub(crate) const BATCH: usize = 1024;
const EXPIRY: Duration = Duration::from_secs(1);
/// The server ends each request with a status, so a longer silence means that the request is lost.
const SILENCE: Duration = Duration::from_secs(3);

/// Where a message stands, as the server writes it into the reply subject. No publisher can set that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Position {
    pub(crate) sequence: u64,
    /// Counts the consumer's deliveries.
    pub(crate) delivery: u64,
    pub(crate) stored_at: u64,
    /// How many messages come after it.
    pub(crate) left: u64,
}

impl Position {
    pub(crate) fn parse(reply: &str) -> Option<Self> {
        let tokens = reply.strip_prefix("$JS.ACK.")?.split('.');
        // The longer form starts with a domain and an account.
        let names = if tokens.clone().count() == 7 { 2 } else { 4 };
        let mut numbers = tokens.skip(names + 1).map(|token| token.parse().ok());
        let mut next = || numbers.next().flatten();
        Some(Self { sequence: next()?, delivery: next()?, stored_at: next()?, left: next()? })
    }
}

pub(crate) enum Pulled {
    Message(Box<Message>, Position),
    /// The request ended with nothing more to deliver.
    Expired,
    /// The request ended at its limit of bytes.
    Filled,
}

/// What one request asks for.
#[derive(Debug, PartialEq)]
struct Request {
    batch: usize,
    /// Zero sets no limit.
    max_bytes: usize,
    expiry: Duration,
}

impl Request {
    /// Asks for about this many bytes, within the limits in a consumer's configuration. The server refuses a request
    /// that is past any of them, and a consumer inherits `max_batch` from the server's `max_request_batch`.
    fn within(config: &Value, bytes: usize, largest_message: usize) -> Self {
        let cap = |wanted: usize, name: &str| limit(&config[name]).min(wanted as u64) as usize;
        let bytes = bytes.max(largest_message);
        let (batch, max_bytes) = match cap(bytes, "max_bytes") {
            // A message that is larger than a request allows would hold up the consumer for good.
            most if most < largest_message => (bytes / largest_message, 0),
            most => (BATCH, most),
        };
        Self {
            // A request for more than may be unacknowledged would stay open until it expires.
            batch: cap(cap(batch, "max_batch"), "max_ack_pending"),
            max_bytes,
            expiry: EXPIRY.min(Duration::from_nanos(limit(&config["max_expires"]))),
        }
    }
}

pub(crate) struct Puller {
    nats: Nats,
    subject: String,
    inbox: String,
    replies: Subscriber,
    /// The consumer's configuration.
    config: Value,
    max_bytes: usize,
    requests: u64,
    /// How many messages the open request may still bring.
    wanted: usize,
    session: Option<u64>,
    /// When the connection last read something, and how much by then.
    heard: (Instant, u64),
}

impl Puller {
    /// `consumer` is what the server says of a consumer when it creates one, or is asked about one.
    pub(crate) async fn new(nats: &Nats, consumer: &Value, max_bytes: usize) -> Result<Self> {
        let inbox = nats.client.new_inbox();
        let mut puller = Self {
            replies: nats.client.subscribe(format!("{inbox}.*")).await.map_err(Error::new)?,
            nats: nats.clone(),
            subject: String::new(),
            inbox,
            config: Value::Null,
            max_bytes,
            requests: 0,
            wanted: 0,
            session: None,
            heard: (Instant::now(), 0),
        };
        puller.bind(consumer);
        Ok(puller)
    }

    /// Sends the next requests to this consumer, within its present limits.
    pub(crate) fn bind(&mut self, consumer: &Value) {
        let [stream, name] = ["stream_name", "name"].map(|member| consumer[member].as_str().unwrap_or_default());
        self.subject = self.nats.api_subject(&format!("CONSUMER.MSG.NEXT.{stream}.{name}"));
        self.config = consumer["config"].clone();
    }

    pub(crate) fn is_open(&self) -> bool {
        self.wanted > 0
    }

    /// Sends a request for at most so many messages, unless one is open.
    pub(crate) async fn open(&mut self, most: usize) -> Result<()> {
        if self.is_open() {
            return Ok(());
        }
        let largest_message = self.nats.client.max_payload() + (128 << 10);
        let Request { batch, max_bytes, expiry } = Request::within(&self.config, self.max_bytes, largest_message);
        let batch = batch.min(most);
        let body = json!({"batch": batch, "max_bytes": max_bytes, "expires": nanoseconds(expiry)}).to_string();
        (self.requests, self.wanted) = (self.requests + 1, batch);
        (self.session, self.heard.0) = (self.nats.session(), Instant::now());
        let reply = format!("{}.{}", self.inbox, self.requests);
        self.nats.client.publish_with_reply(self.subject.clone(), reply, body.into()).await.map_err(Error::new)
    }

    /// The next outcome of the open request. It may be cancelled, and loses nothing then.
    pub(crate) async fn next(&mut self) -> Result<Pulled> {
        let ending = loop {
            let Ok(reply) = timeout(PAUSE, self.replies.next()).await else {
                match self.lost() {
                    Some(cause) => break Err(Error::coded(code::SILENCE, cause)),
                    None => continue,
                }
            };
            let message = reply.ok_or_else(|| Error::new("the connection is closed"))?;
            if let Some(position) = message.reply.as_deref().and_then(Position::parse) {
                (self.wanted, self.heard.0) = (self.wanted.saturating_sub(1), Instant::now());
                return Ok(Pulled::Message(Box::new(message), position));
            }
            if message.subject.rsplit('.').next().and_then(|token| token.parse().ok()) == Some(self.requests) {
                // On a cluster, the status can overtake the request's last messages. It says how many will not come.
                let unsent =
                    message.headers.as_ref().and_then(|all| all.get("Nats-Pending-Messages")?.as_str().parse().ok());
                if let Some(late @ 1..) = unsent.map(|unsent| self.wanted.saturating_sub(unsent)) {
                    self.wanted = late;
                    continue;
                }
                let cause = message.description.as_deref().unwrap_or("the consumer does not answer");
                break match message.status {
                    Some(StatusCode::TIMEOUT | StatusCode::NOT_FOUND) => Ok(Pulled::Expired),
                    // A request that is refused for its size gets "Exceeded MaxRequestMaxBytes".
                    _ if cause.contains("Exceeds MaxBytes") || cause.contains("Batch Completed") => Ok(Pulled::Filled),
                    _ => Err(Error::new(cause)),
                };
            }
        };
        self.wanted = 0;
        ending
    }

    fn lost(&mut self) -> Option<&'static str> {
        // A large message may be on its way over a thin link.
        let bytes = self.nats.client.statistics().in_bytes.load(Ordering::Relaxed);
        if bytes > self.heard.1 + (16 << 10) {
            self.heard = (Instant::now(), bytes);
        }
        if self.nats.session() != self.session {
            return Some("the connection was lost");
        }
        (self.heard.0.elapsed() > SILENCE).then_some("the consumer does not answer")
    }
}

#[test]
fn both_forms_of_reply_subject_give_the_position() {
    let position = Some(Position { sequence: 20, delivery: 30, stored_at: 40, left: 50 });
    assert_eq!(Position::parse("$JS.ACK.S.C.1.20.30.40.50"), position);
    assert_eq!(Position::parse("$JS.ACK._.account.S.C.1.20.30.40.50.random"), position);
    assert_eq!(Position::parse("_INBOX.S.C.1.20.30.40.50"), None);
}

#[test]
fn a_request_keeps_to_each_limit_and_has_room_for_the_largest_message() {
    let request = |config| Request::within(&config, 8000, 1000);
    let usual = Request { batch: BATCH, max_bytes: 8000, expiry: EXPIRY };
    assert_eq!(request(json!({})), usual);
    assert_eq!(request(json!({"max_batch": 7})), Request { batch: 7, ..usual });
    assert_eq!(request(json!({"max_expires": 5})), Request { expiry: Duration::from_nanos(5), ..usual });
    assert_eq!(request(json!({"max_bytes": 1000})), Request { max_bytes: 1000, ..usual });
    assert_eq!(request(json!({"max_bytes": 999})), Request { batch: 8, max_bytes: 0, ..usual });
}
