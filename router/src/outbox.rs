//! Publishes copies, many at a time, and waits until JetStream has stored each.

use std::sync::Arc;
use std::time::Duration;

use async_nats::client::traits::Publisher;
use async_nats::message::OutboundMessage;
use async_nats::{HeaderMap, Message, StatusCode, Subscriber};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use crate::connection::{Nats, PAUSE, number, refusal};
use crate::copies::Outgoing;
use crate::error::{Error, Result, Warning, code};
use crate::metrics::Metrics;
use crate::reserve;
use crate::streams::{Storage, Stream};

const MAX_UNCONFIRMED: usize = 2048;
const MAX_UNCONFIRMED_BYTES: usize = 8 << 20;
/// A server closes the connection at a protocol line over 4,096 bytes, unless it is set to take more.
const MAX_SUBJECT_BYTES: usize = 3800;
/// More than a stream adds to a message when it stores it.
const RECORD_BYTES: usize = 64;
const SILENCE: Duration = Duration::from_secs(3);

/// The way out.
pub struct Outbox {
    nats: Nats,
    /// `None` sends over core NATS, and confirms nothing.
    storage: Option<Storage>,
    metrics: Arc<Metrics>,
    inbox: String,
    replies: Subscriber,
    /// The copies since the last settling. A stored one is taken out.
    window: Vec<Option<Outgoing>>,
    /// The number in the reply subject of the first of them.
    first: usize,
    window_bytes: usize,
    /// The connection that the first of them went over.
    session: Option<u64>,
    /// What may go to the subscribers' stream, and to the links', before another look at how full it is.
    credit: [usize; 2],
    /// Tells whether the recipient with a subject still has subscriptions.
    pub(crate) is_served: Box<dyn Fn(&str) -> bool + Send + Sync>,
    trouble: Warning,
    dead_letters: Warning,
}

#[derive(Deserialize)]
struct Receipt {
    #[serde(default)]
    seq: u64,
    #[serde(default)]
    error: Value,
}

impl Outbox {
    /// Creates the streams, if copies are to be stored.
    pub async fn open(nats: &Nats, storage: Option<&Storage>, metrics: Arc<Metrics>) -> Result<Self> {
        if let Some(storage) = storage {
            for stream in [Stream::Out, Stream::Hop, Stream::Dead] {
                stream.establish(nats, storage).await?;
            }
        }
        let inbox = nats.client.new_inbox();
        Ok(Self {
            replies: nats.client.subscribe(format!("{inbox}.*")).await.map_err(Error::new)?,
            nats: nats.clone(),
            storage: storage.cloned(),
            metrics,
            inbox,
            window: Vec::new(),
            first: 0,
            window_bytes: 0,
            session: None,
            credit: [0; 2],
            is_served: Box::new(|_| true),
            trouble: Warning::default(),
            dead_letters: Warning::default(),
        })
    }

    /// Publishes a copy once there is room for it.
    pub async fn send(&mut self, copy: Outgoing) {
        let mut next = Some(copy);
        while let Some(copy) = next.take() {
            let (headers, header_bytes) = copy.headers(self.nats.client.max_payload());
            let bytes = copy.subject.len() + header_bytes + copy.payload().len() + RECORD_BYTES;
            if let Err(error) = self.admit(&copy, bytes).await {
                next = copy.instead(&error.to_string());
                continue;
            }
            self.count(&copy);
            if self.window.is_empty() && self.storage.is_some() {
                self.session = self.nats.session();
            }
            self.publish(&copy, headers, self.window.len()).await;
            if self.storage.is_some() {
                self.window.push(Some(copy));
                self.window_bytes += bytes;
            }
        }
    }

    fn count(&mut self, copy: &Outgoing) {
        let Some(cause) = copy.cause() else { return self.metrics.copies.add(1) };
        self.metrics.dead_letters.add(1);
        self.dead_letters.tell(format_args!("a message went to {}: {cause}", copy.subject));
    }

    /// Waits until the copy may go, or says why it never can.
    async fn admit(&mut self, copy: &Outgoing, bytes: usize) -> Result<()> {
        if copy.subject.len() > MAX_SUBJECT_BYTES {
            return Err(Error::new(format_args!("the subject would be longer than {MAX_SUBJECT_BYTES} bytes")));
        }
        // The router downstream could not read it.
        if copy.stream == Stream::Hop && copy.subject.contains(char::is_whitespace) {
            return Err(Error::new("the subject has white space"));
        }
        if copy.payload().len() > self.nats.client.max_payload() {
            return Err(Error::new("the payload is larger than the server's max_payload"));
        }
        if self.window.len() >= MAX_UNCONFIRMED || self.window_bytes >= MAX_UNCONFIRMED_BYTES {
            self.settle().await;
        }
        if self.storage.is_some() && copy.stream != Stream::Dead {
            let account = usize::from(copy.stream == Stream::Hop);
            if self.credit[account] < bytes {
                self.settle().await;
                self.credit[account] = self.wait_for_room(copy.stream, bytes).await?;
            }
            self.credit[account] -= bytes;
        }
        Ok(())
    }

    /// Returns how many bytes may go. It stops an eighth short of the stream's limit, which leaves room for the credit
    /// of 32 routers. At the limit itself, nats-server 2.9 may take a copy and drop the oldest unread one, and of
    /// many copies in flight any server may refuse one and take the next, out of order.
    async fn wait_for_room(&mut self, stream: Stream<'_>, bytes: usize) -> Result<usize> {
        let (name, storage) = (stream.name(), self.storage.clone().unwrap_or_default());
        let mut pause = Duration::from_millis(5);
        loop {
            match stream.restore(&self.nats, &storage).await {
                Ok(info) => {
                    let [limit, used] = [&info["config"]["max_bytes"], &info["state"]["bytes"]].map(number);
                    // One that was made to keep read messages too gets room only by discarding.
                    if limit == 0 || info["config"]["discard"] != "new" {
                        return Ok(bytes.max(MAX_UNCONFIRMED_BYTES));
                    }
                    if bytes as u64 >= limit {
                        return Err(Error::new(format_args!("the message is larger than the stream {name}")));
                    }
                    if used <= limit - limit / 8 && used + (bytes as u64) < limit {
                        return Ok(bytes.max((limit / 256).try_into().unwrap_or(usize::MAX)));
                    }
                    self.tell_full(stream).await;
                }
                Err(error) => self.trouble.tell(error.within(format_args!("cannot look at {name}"))),
            }
            self.metrics.stalled_milliseconds.add(pause.as_millis() as u64);
            sleep(pause).await;
            pause = PAUSE.min(pause * 2);
        }
    }

    async fn tell_full(&mut self, stream: Stream<'_>) {
        if self.trouble.is_due() {
            let subjects = stream.subjects(&self.nats).await.unwrap_or_default();
            let (subject, count) = subjects.into_iter().max_by_key(|(_, count)| *count).unwrap_or_default();
            self.trouble.tell(format_args!(
                "{} is full, and routing waits until copies are acknowledged; {subject} has the most, {count}",
                stream.name()
            ));
        }
    }

    async fn publish(&self, copy: &Outgoing, headers: HeaderMap, place: usize) {
        let reply = self.storage.is_some().then(|| format!("{}.{}", self.inbox, self.first + place).into());
        let (subject, payload) = (copy.subject.clone(), copy.payload().clone());
        // Should this fail, no receipt comes, and the copy is sent again.
        _ = self.nats.client.publish_message(OutboundMessage { subject, reply, payload, headers: Some(headers) }).await;
    }

    /// Returns once every copy so far is stored. It sends them again for as long as that takes.
    pub async fn settle(&mut self) {
        let mut pause = PAUSE;
        while let Err(error) = self.collect_receipts().await {
            let is_store_full = error.is_store_full();
            if is_store_full {
                _ = reserve::release(&self.nats).await;
            }
            self.trouble.tell(error.within("copies are not stored yet, and are sent again"));
            self.metrics.stalled_milliseconds.add(pause.as_millis() as u64);
            sleep(pause).await;
            pause = Duration::from_secs(1).min(pause * 2);
            for stream in [Stream::Out, Stream::Hop, Stream::Dead] {
                if self.window.iter().flatten().any(|copy| copy.stream == stream) {
                    _ = stream.restore(&self.nats, &self.storage.clone().unwrap_or_default()).await;
                }
            }
            // Under new numbers, so that a late refusal is not taken for the answer to this try.
            self.first += self.window.len();
            // In a full store, copies for one who has left could hold up the others for good.
            let is_wanted = |copy: &Outgoing| !is_store_full || copy.recipient().is_none_or(&self.is_served);
            self.window.retain(|copy| copy.as_ref().is_some_and(is_wanted));
            self.session = self.nats.session();
            for (place, copy) in self.window.iter().flatten().enumerate() {
                self.metrics.retries.add(1);
                self.publish(copy, copy.headers(self.nats.client.max_payload()).0, place).await;
            }
        }
        self.first += self.window.len();
        self.window.clear();
        self.window_bytes = 0;
    }

    /// Takes the stored copies out of the window, and says why any are left.
    async fn collect_receipts(&mut self) -> Result<()> {
        let (mut awaited, mut heard, mut outcome) = (self.window.len(), Instant::now(), Ok(()));
        let mut is_answered = vec![false; awaited];
        while awaited > 0 {
            let Ok(Some(reply)) = timeout(PAUSE, self.replies.next()).await else {
                if heard.elapsed() > SILENCE || self.nats.session() != self.session {
                    return Err(Error::new("JetStream does not answer"));
                }
                continue;
            };
            let Some((place, stored)) = self.read_receipt(&reply).filter(|(place, _)| !is_answered[*place]) else {
                continue;
            };
            (is_answered[place], awaited, heard) = (true, awaited - 1, Instant::now());
            let Err(error) = stored else {
                self.window[place] = None;
                continue;
            };
            if matches!(error.code, code::MESSAGE_TOO_LARGE | code::HEADERS_TOO_LARGE) {
                let instead = self.window[place].take().and_then(|copy| copy.instead(&error.to_string()));
                instead.iter().for_each(|copy| self.count(copy));
                self.window[place] = instead;
            }
            outcome = Err(error);
        }
        outcome
    }

    /// A plain subscriber sees a copy's reply subject too, and what it may answer is passed over.
    fn read_receipt(&self, reply: &Message) -> Option<(usize, Result<()>)> {
        let place = reply.subject.rsplit('.').next()?.parse::<usize>().ok()?.checked_sub(self.first)?;
        self.window.get(place)?;
        if reply.status == Some(StatusCode::NO_RESPONDERS) {
            return Some((place, Err(Error::new("no stream takes them"))));
        }
        let receipt: Receipt = serde_json::from_slice(&reply.payload).ok()?;
        refusal(&receipt.error).map(Err).or((receipt.seq > 0).then_some(Ok(()))).map(|stored| (place, stored))
    }

    /// Returns once the server has all that was sent.
    pub(crate) async fn close(self) {
        self.nats.round_trip().await;
    }
}
