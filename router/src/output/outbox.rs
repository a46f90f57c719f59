//! Publishes copies, many at a time, and waits until JetStream has stored each.

use std::sync::Arc;
use std::time::Duration;

use async_nats::client::traits::Publisher;
use async_nats::message::OutboundMessage;
use async_nats::{HeaderMap, Message, StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use crate::error::{Error, Result, Warning, code};
use crate::monitor::metrics::Metrics;
use crate::names::Recipient;
use crate::nats::connection::{Nats, PAUSE, refusal};
use crate::nats::streams::{Storage, Stream};
use crate::output::copies::{Destination, Outgoing};
use crate::output::reserve;
use crate::output::room::Room;

const MAX_UNCONFIRMED: usize = 2048;
const MAX_UNCONFIRMED_BYTES: usize = 8 << 20;
/// A server closes the connection at a protocol line over 4,096 bytes, unless it is set to take more.
const MAX_SUBJECT_BYTES: usize = 3800;
/// More than a stream adds to a message when it stores it.
const RECORD_BYTES: usize = 64;
const SILENCE: Duration = Duration::from_secs(3);

/// The copies that are on their way to JetStream.
pub(crate) struct Outbox {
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
    /// The room in the subscribers' stream, and in the links'.
    rooms: [Room; 2],
    /// Tells whether a recipient still has subscriptions.
    pub(crate) is_served: Box<dyn Fn(&Recipient) -> bool + Send + Sync>,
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
    pub(crate) async fn open(nats: &Nats, storage: Option<&Storage>, metrics: Arc<Metrics>) -> Result<Self> {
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
            rooms: [Stream::Out, Stream::Hop].map(Room::new),
            is_served: Box::new(|_| true),
            trouble: Warning::default(),
            dead_letters: Warning::default(),
        })
    }

    /// Publishes a copy, or gives it back if its recipient has no room for it now.
    pub(crate) async fn offer(&mut self, copy: Outgoing) -> Option<Outgoing> {
        self.offer_after(copy, || None).await
    }

    /// As [`offer`](Self::offer). If the copy has room, then a notice that `first` gives is published before it.
    pub(crate) async fn offer_after(
        &mut self,
        mut copy: Outgoing,
        first: impl FnOnce() -> Option<Outgoing>,
    ) -> Option<Outgoing> {
        loop {
            let (subject, (headers, header_bytes)) = (copy.subject(), copy.headers(self.nats.client.max_payload()));
            let bytes = subject.len() + header_bytes + copy.original.payload.len() + RECORD_BYTES;
            match self.admit(&copy, &subject, bytes).await {
                Ok(true) => {
                    if let Some(notice) = first() {
                        let (headers, header_bytes) = notice.headers(self.nats.client.max_payload());
                        self.send(notice.subject(), headers, header_bytes, notice).await;
                    }
                    self.send(subject, headers, bytes, copy).await;
                    return None;
                }
                Ok(false) => return Some(copy),
                Err(error) => copy = copy.instead(&error.to_string())?,
            }
        }
    }

    async fn send(&mut self, subject: Subject, headers: HeaderMap, bytes: usize, copy: Outgoing) {
        self.count(&copy);
        if self.window.is_empty() && self.storage.is_some() {
            self.session = self.nats.session();
        }
        self.publish(subject, headers, &copy, self.window.len()).await;
        if self.storage.is_some() {
            self.window.push(Some(copy));
            self.window_bytes += bytes;
        }
    }

    fn count(&mut self, copy: &Outgoing) {
        let Destination::Dead { cause, error, .. } = &copy.destination else { return self.metrics.copies.add(1) };
        self.metrics.dead_letters[*cause as usize].add(1);
        self.dead_letters.tell(format_args!("a message went to {}: {error}", copy.subject()));
    }

    /// Says whether the copy may go now, or why it never can.
    async fn admit(&mut self, copy: &Outgoing, subject: &str, bytes: usize) -> Result<bool> {
        if subject.len() > MAX_SUBJECT_BYTES {
            return Err(Error::new(format_args!("the subject would be longer than {MAX_SUBJECT_BYTES} bytes")));
        }
        // The router downstream could not read it.
        if copy.stream() == Stream::Hop && subject.contains(char::is_whitespace) {
            return Err(Error::new("the subject has white space"));
        }
        if copy.original.payload.len() > self.nats.client.max_payload() {
            return Err(Error::new("the payload is larger than the server's max_payload"));
        }
        if self.window.len() >= MAX_UNCONFIRMED || self.window_bytes >= MAX_UNCONFIRMED_BYTES {
            self.settle().await;
        }
        let Some(recipient) = copy.recipient().filter(|_| self.storage.is_some()) else { return Ok(true) };
        let (place, bytes) = (usize::from(recipient.is_link()), bytes as u64);
        if self.rooms[place].take(recipient, bytes) {
            return Ok(true);
        }
        if self.rooms[place].should_look(recipient, bytes) {
            self.look(place, Some((recipient, bytes))).await;
        }
        self.rooms[place].check_size(bytes)?;
        Ok(self.rooms[place].take(recipient, bytes))
    }

    /// Looks anew at how full a stream is, for as long as that takes.
    async fn look(&mut self, place: usize, wanted: Option<(&Recipient, u64)>) {
        // Copies on their way would be counted neither here nor there.
        self.settle().await;
        let storage = self.storage.clone().unwrap_or_default();
        while let Err(error) = self.rooms[place].look(&self.nats, &storage, wanted).await {
            self.trouble.tell(error.within("cannot look at the stream of copies"));
            self.metrics.stall(PAUSE).await;
        }
    }

    /// Whether a recipient has used at most half of its share, if its copies have this size.
    pub(crate) async fn is_hungry(&mut self, recipient: &Recipient, bytes: u64) -> bool {
        let place = usize::from(recipient.is_link());
        if self.rooms[place].is_stale() {
            self.look(place, None).await;
        }
        self.rooms[place].is_half_empty(recipient, bytes)
    }

    async fn publish(&self, subject: Subject, headers: HeaderMap, copy: &Outgoing, place: usize) {
        let reply = self.storage.is_some().then(|| format!("{}.{}", self.inbox, self.first + place).into());
        let payload = copy.original.payload.clone();
        // Should this fail, no receipt comes, and the copy is sent again.
        _ = self.nats.client.publish_message(OutboundMessage { subject, reply, payload, headers: Some(headers) }).await;
    }

    /// Returns once every copy so far is stored. It sends them again for as long as that takes.
    pub(crate) async fn settle(&mut self) {
        let mut pause = PAUSE;
        while let Err(error) = self.collect_receipts().await {
            let is_store_full = error.is_store_full();
            if is_store_full {
                _ = reserve::release(&self.nats).await;
            }
            self.trouble.tell(error.within("copies are not stored yet, and are sent again"));
            self.metrics.stall(pause).await;
            pause = Duration::from_secs(1).min(pause * 2);
            for stream in [Stream::Out, Stream::Hop, Stream::Dead] {
                if self.window.iter().flatten().any(|copy| copy.stream() == stream) {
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
                self.publish(copy.subject(), copy.headers(self.nats.client.max_payload()).0, copy, place).await;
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
    pub(crate) async fn flush(&self) {
        self.nats.round_trip().await;
    }
}
