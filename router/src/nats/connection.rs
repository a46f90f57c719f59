//! Connects to NATS, and calls JetStream's API.
//!
//! The API is JSON over requests. Calling it directly serves servers from 2.9 on alike, and lets [`crate::nats::pull`]
//! tell a server's status from one that a publisher wrote into a message.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, SystemTime};

use async_nats::connection::State;
use async_nats::{
    Client, ConnectErrorKind, ConnectOptions, Event, HeaderMap, Message, Request, RequestErrorKind, ServerAddr, Subject,
};
use bytes::Bytes;
use serde_json::Value;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use crate::error::{Error, Result, code, unless_missing, warn};
use crate::names::{KEY, check_token};

/// How long a task rests before it tries again, or looks again at its connection.
pub(crate) const PAUSE: Duration = Duration::from_millis(100);
/// How long the first try of a request waits.
pub(crate) const FIRST_WAIT: Duration = Duration::from_secs(2);
/// How long a server may take to start listening, or to send all that it holds for a connection.
const GRACE: Duration = Duration::from_secs(5);
/// async-nats drops a subscription's messages while this many wait. It may read hundreds of thousands in one turn.
pub(crate) const SUBSCRIPTION_CAPACITY: usize = 1 << 20;

/// Where NATS is, and how to log in. Start from [`Connection::new`], and set fields.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Connection {
    /// One server, or several with commas between. It may hold `user:password@` or `token@`.
    pub url: String,
    /// A user, or without a password a token. One in the URL comes first.
    pub user: Option<String>,
    /// The user's password.
    pub password: Option<String>,
    /// A credentials file, with a JWT and its seed.
    pub credentials: Option<PathBuf>,
    /// A file with an NKey seed.
    pub nkey: Option<PathBuf>,
    /// The authorities to trust, in PEM, in place of the system's. It makes TLS required.
    pub authorities: Option<PathBuf>,
    /// The client's certificate and its key, in PEM. It makes TLS required.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// Starts TLS before the server's greeting, for a server with `handshake_first`.
    pub tls_first: bool,
    /// The JetStream domain, where JetStream is across a leaf link.
    pub domain: Option<String>,
}

impl Connection {
    /// A connection with no credentials but those in the URL.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    async fn options(&self, servers: &[ServerAddr]) -> Result<ConnectOptions> {
        // async-nats does not log in with what a URL holds.
        let decode = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
        let login = match servers.iter().find(|server| server.has_user_pass()) {
            Some(server) => (server.username().map(decode), server.password().map(decode)),
            None => (self.user.clone(), self.password.clone()),
        };
        let mut options = match login {
            (Some(user), Some(password)) => ConnectOptions::with_user_and_password(user, password),
            (Some(token), None) => ConnectOptions::with_token(token),
            (None, _) => ConnectOptions::new(),
        };
        let unreadable = |path: &PathBuf, error| Error::new(format_args!("cannot read {}: {error}", path.display()));
        if let Some(path) = &self.credentials {
            options = options.credentials_file(path).await.map_err(|error| unreadable(path, error))?;
        }
        if let Some(path) = &self.nkey {
            let seed = std::fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
            options = options.nkey(seed.trim_start_matches('\u{FEFF}').trim().into());
        }
        if let Some(path) = &self.authorities {
            options = options.add_root_certificates(path.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = &self.identity {
            options = options.add_client_certificate(certificate.clone(), key.clone()).require_tls(true);
        }
        Ok(if self.tls_first { options.tls_first() } else { options })
    }
}

/// A live connection, which reconnects for ever.
#[derive(Clone)]
pub struct Nats {
    /// The client itself.
    pub client: Client,
    /// The server's latest complaint.
    complaint: watch::Receiver<String>,
    domain: Option<Arc<str>>,
}

impl Nats {
    /// Its replies come under `_INBOX.{role}`, so that permissions can keep them from others.
    pub async fn connect(connection: &Connection, role: &str) -> Result<Self> {
        connection.domain.iter().try_for_each(|domain| check_token("JetStream domain", domain))?;
        let servers = connection.url.split(',').map(|url| url.trim().parse::<ServerAddr>());
        let servers = servers.collect::<Result<Vec<_>, _>>().map_err(Error::new)?;
        // Such a URL has an unescaped sign in its password, a part of which would pass for the host.
        if servers.iter().any(|server| server.as_url_str().matches('@').count() != usize::from(server.has_user_pass()))
        {
            return Err(Error::new("the NATS URL is invalid: percent-encode the signs in its user and password"));
        }
        let place: Vec<_> = servers.iter().map(|server| format!("{}:{}", server.host(), server.port())).collect();
        let (place, (complain, complaint)) = (place.join(","), watch::channel(String::new()));
        let shown = place.clone();
        let options = connection.options(&servers).await?.name(format!("xsieve {role}"));
        let options = options.custom_inbox_prefix(format!("_INBOX.{role}")).ping_interval(Duration::from_secs(10));
        let options = options.subscription_capacity(SUBSCRIPTION_CAPACITY).event_callback(move |event| {
            match event {
                Event::Disconnected => warn(format_args!("lost a connection to {shown}; reconnecting")),
                Event::ServerError(error) => {
                    warn(format_args!("{shown} says: {error}"));
                    complain.send_replace(error.to_string());
                }
                _ => {}
            }
            std::future::ready(())
        });
        // A server that was started along with this command may not listen yet.
        let start = Instant::now();
        let client = loop {
            match options.clone().connect(servers.clone()).await {
                Err(error) if error.kind() == ConnectErrorKind::Io && start.elapsed() < GRACE => sleep(PAUSE).await,
                outcome => break outcome,
            }
        };
        Ok(Self {
            client: client.map_err(|error| Error::new(error).within(format!("cannot connect to {place}")))?,
            complaint,
            domain: connection.domain.as_deref().map(Arc::from),
        })
    }

    /// The subject of an operation of JetStream's API.
    pub(crate) fn api_subject(&self, operation: &str) -> String {
        match &self.domain {
            Some(domain) => format!("$JS.{domain}.API.{operation}"),
            None => format!("$JS.API.{operation}"),
        }
    }

    /// Where a key of the bucket is written. A leaf link carries that only under a domain.
    pub(crate) fn key_subject(&self, key: &str) -> String {
        let subject = format!("{KEY}{key}");
        if self.domain.is_some() { self.api_subject(&subject) } else { subject }
    }

    /// Counts the connections made, and is `None` between two. While it stays the same, nothing was lost on the wire.
    pub(crate) fn session(&self) -> Option<u64> {
        let connects = self.client.statistics().connects.load(Ordering::Relaxed);
        (self.client.connection_state() == State::Connected).then_some(connects)
    }

    /// Returns once the server has read all that was sent, since it answers in order. `flush` only empties a buffer.
    pub(crate) async fn round_trip(&self) {
        let inbox = self.client.new_inbox();
        if let Ok(mut echo) = self.client.subscribe(inbox.clone()).await {
            _ = self.client.publish(inbox, Bytes::new()).await;
            _ = tokio::time::timeout(GRACE, futures_util::StreamExt::next(&mut echo)).await;
        }
    }

    /// One try at a request whose answer is JSON.
    pub(crate) async fn request(
        &self,
        subject: &str,
        headers: &HeaderMap,
        body: Bytes,
        wait: Duration,
    ) -> Result<Value> {
        let request = Request::new().headers(headers.clone()).payload(body).timeout(Some(wait));
        let mut complaint = self.complaint.clone();
        complaint.mark_unchanged();
        let denied = async {
            // A server tells of a missing permission apart from the request, which it leaves unanswered.
            while complaint.changed().await.is_ok() {
                let complaint = complaint.borrow();
                if complaint.contains(&format!("\"{subject}\"")) {
                    return format!("this user may not publish to {subject}");
                }
                if complaint.contains("Subscription to \"_INBOX.") {
                    return "this user may not get replies under this name".into();
                }
            }
            std::future::pending().await
        };
        let reply = tokio::select! {
            reply = self.client.send_request(subject.to_string(), request) => reply,
            cause = denied => return Err(Error::new(cause)),
        };
        let reply = reply.map_err(|error| match error.kind() {
            RequestErrorKind::TimedOut => Error::coded(code::SILENCE, format_args!("no answer came from {subject}")),
            RequestErrorKind::NoResponders => Error::coded(
                code::NO_RESPONDERS,
                format_args!(
                    "nothing answers on {subject}; JetStream must be on, as with nats-server -js, \
                     and across a leaf link --js-domain must name its domain"
                ),
            ),
            _ => Error::new(error),
        })?;
        let answer: Value =
            serde_json::from_slice(&reply.payload).map_err(|error| Error::new(error).within(subject))?;
        refusal(&answer["error"]).map_or(Ok(answer), Err)
    }

    /// Whether to repeat a request that was first tried at `start`, and has failed so.
    pub(crate) fn may_try_again(&self, error: &Error, start: Instant) -> bool {
        let patience = match (error.code, &self.domain) {
            // A leaf link takes a few seconds to come back, and a misspelt domain never answers.
            (code::NO_RESPONDERS, Some(_)) => 10,
            (code::NO_RESPONDERS, None) if !self.client.server_info().jetstream => 1,
            _ => 30,
        };
        error.may_pass() && start.elapsed() <= Duration::from_secs(patience)
    }

    /// A request that may be repeated, and is, through a restart or an election.
    pub(crate) async fn insist(&self, subject: &str, headers: &HeaderMap, body: Bytes) -> Result<Value> {
        let (start, mut wait) = (Instant::now(), FIRST_WAIT);
        loop {
            match self.request(subject, headers, body.clone(), wait).await {
                Err(error) if self.may_try_again(&error, start) => {
                    wait *= if error.code == code::SILENCE { 2 } else { 1 };
                    sleep(PAUSE).await;
                }
                outcome => return outcome,
            }
        }
    }

    /// Calls `$JS.API.{operation}`, with no body if that is `null`.
    pub async fn api(&self, operation: &str, body: Value) -> Result<Value> {
        let body = if body.is_null() { Bytes::new() } else { body.to_string().into() };
        self.insist(&self.api_subject(operation), &HeaderMap::new(), body).await
    }

    /// As [`api`](Self::api), for a list that comes in pages. The pages overlap by half, so that no item slips
    /// between two when earlier ones are deleted meanwhile.
    pub(crate) async fn pages(&self, operation: &str, mut body: Value) -> Result<Vec<Value>> {
        let (mut pages, mut offset) = (Vec::new(), 0);
        loop {
            body["offset"] = offset.into();
            let page = self.api(operation, body.clone()).await?;
            let [size, total] = ["limit", "total"].map(|name| number(&page[name]));
            pages.push(page);
            if size == 0 || offset + size >= total {
                return Ok(pages);
            }
            offset += size.div_ceil(2);
        }
    }

    /// What the server says of a consumer.
    pub(crate) async fn consumer(&self, stream: &str, name: &str) -> Result<Value> {
        self.api(&format!("CONSUMER.INFO.{stream}.{name}"), Value::Null).await
    }

    /// Deletes a consumer, if it is there.
    pub(crate) async fn delete_consumer(&self, stream: &str, name: &str) -> Result<()> {
        let deleted = self.api(&format!("CONSUMER.DELETE.{stream}.{name}"), Value::Null).await;
        unless_missing(deleted, code::NO_CONSUMER).map(drop)
    }

    /// What the server says of each consumer of a stream.
    pub(crate) async fn consumers(&self, stream: &str) -> Result<Vec<Value>> {
        self.list(&format!("CONSUMER.LIST.{stream}"), "consumers", "/name").await
    }

    /// What the server says of each stream.
    pub(crate) async fn streams(&self) -> Result<Vec<Value>> {
        self.list("STREAM.LIST", "streams", "/config/name").await
    }

    async fn list(&self, operation: &str, member: &str, name: &str) -> Result<Vec<Value>> {
        let pages = self.pages(operation, Value::Null).await?;
        let items = pages.iter().filter_map(|page| page[member].as_array()).flatten();
        let by_name: BTreeMap<_, _> = items.map(|item| (item.pointer(name).and_then(Value::as_str), item)).collect();
        Ok(by_name.into_values().cloned().collect())
    }

    /// Every name that `STREAM.NAMES` or `CONSUMER.NAMES` lists under this member.
    pub(crate) async fn names(&self, operation: &str, body: Value, member: &str) -> Result<BTreeSet<String>> {
        let pages = self.pages(operation, body).await?;
        Ok(pages.iter().flat_map(|page| strings(&page[member])).map(String::from).collect())
    }
}

/// Reads the `error` member of an answer.
pub(crate) fn refusal(error: &Value) -> Option<Error> {
    let cause = error["description"].as_str()?;
    let refusal = Error::coded(number(&error["err_code"]), cause);
    Some(if refusal.is_store_full() { refusal.within("JetStream's store is full") } else { refusal })
}

/// A count in an answer. JetStream leaves out a zero, and writes -1 for no limit.
pub(crate) fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}

/// A limit in an answer, where zero and -1 are none.
pub(crate) fn limit(value: &Value) -> u64 {
    Some(number(value)).filter(|&most| most > 0).unwrap_or(u64::MAX)
}

/// Where to answer a question. Any other subject would let an asker have the router publish where the asker may not.
pub(crate) fn inbox_of(question: &Message) -> Option<Subject> {
    question.reply.clone().filter(|reply| reply.starts_with("_INBOX."))
}

/// The strings of a list in an answer, where an empty one may be `null`.
pub(crate) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A time in an answer.
pub(crate) fn time(value: &Value) -> Option<SystemTime> {
    humantime::parse_rfc3339(value.as_str()?).ok()
}

/// How many messages a consumer has yet to see acknowledged, from what the server says of it.
pub(crate) fn unacknowledged(consumer: &Value) -> u64 {
    number(&consumer["num_pending"]) + number(&consumer["num_ack_pending"])
}

pub(crate) fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// Connects, and does a command's work on a runtime of its own.
pub(crate) fn with_nats<T>(
    connection: &Connection,
    role: &str,
    work: impl AsyncFnOnce(&Nats) -> Result<T>,
) -> Result<T> {
    runtime()?.block_on(async { work(&Nats::connect(connection, role).await?).await })
}

pub(crate) fn runtime() -> Result<tokio::runtime::Runtime> {
    // Loading subscriptions occupies one worker, and heartbeats need another.
    let workers = std::thread::available_parallelism().map_or(2, usize::from).clamp(2, 4);
    tokio::runtime::Builder::new_multi_thread().worker_threads(workers).enable_all().build().map_err(Error::new)
}
