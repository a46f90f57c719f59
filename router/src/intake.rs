//! Takes messages in, holds a bounded number of them, and acknowledges each when told that it is done.

use std::collections::VecDeque;
use std::sync::Arc;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::task::coop::unconstrained;
use tokio::time::{MissedTickBehavior, interval, sleep};

use crate::connection::{BACKLOG, Nats, PAUSE, number};
use crate::consumers::Consumer;
use crate::copies::Original;
use crate::error::{Error, Result, Warning};
use crate::input::{Routed, Source};
use crate::metrics::Metrics;
use crate::names::fingerprint;
use crate::pull::{BATCH, Position, Pulled, Puller};
use crate::settings::Settings;
use crate::unreadable::Stored;

/// No more is pulled while this much is held.
const PULL_BYTES: usize = 8 << 20;
/// Core NATS cannot hold messages back, so past this they are dropped.
const CORE_BYTES: usize = 64 << 20;

/// The way in.
pub struct Intake {
    arrivals: mpsc::UnboundedReceiver<Arc<Original>>,
    done: mpsc::UnboundedSender<usize>,
    task: JoinHandle<()>,
}

impl Intake {
    /// Takes messages from the source until `stop` changes.
    pub async fn open(
        nats: Nats,
        source: Source,
        settings: Arc<Settings>,
        metrics: Arc<Metrics>,
        stop: watch::Receiver<()>,
    ) -> Result<Self> {
        let ((arrive, arrivals), (done, finished)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let held = Held { nats: nats.clone(), arrive: Some(arrive), messages: VecDeque::new(), bytes: 0 };
        let task = match &source {
            Source::Subjects(subjects) if settings.at_most_once => {
                let group = format!("xsieve-{}", settings.partition.token());
                let subscriber = nats.client.queue_subscribe(subjects.clone(), group).await.map_err(Error::new)?;
                nats.round_trip().await;
                tokio::spawn(listen(subscriber, held, metrics, finished, stop))
            }
            _ => {
                let (consumer, routed) = source.consumer(&nats, &settings, true).await?;
                let bytes = if matches!(source, Source::Link(_)) { 0 } else { PULL_BYTES };
                let puller = Puller::new(&nats, &consumer.info, bytes).await?;
                let (mark, session) = (fingerprint(&consumer.stream), nats.session());
                let trouble = Warning::default();
                let pump = Pump { nats, source, settings, consumer, routed, puller, held, mark, session, trouble };
                tokio::spawn(pump.run(finished, stop))
            }
        };
        Ok(Self { arrivals, done, task })
    }

    /// Waits for messages, and adds those that are there. Adds none once it has stopped.
    pub async fn take(&mut self, batch: &mut Vec<Arc<Original>>) -> bool {
        self.arrivals.recv_many(batch, BATCH).await > 0
    }

    /// Acknowledges the oldest messages.
    pub fn acknowledge(&self, count: usize) {
        _ = self.done.send(count);
    }

    /// Returns once the server has the acknowledgements.
    pub(crate) async fn close(self) -> Result<()> {
        drop(self.done);
        self.task.await.map_err(Error::new)
    }
}

/// The messages that were passed on and are not done, oldest first.
struct Held {
    nats: Nats,
    arrive: Option<mpsc::UnboundedSender<Arc<Original>>>,
    /// Where each is acknowledged, and its size.
    messages: VecDeque<(Option<Subject>, usize)>,
    bytes: usize,
}

impl Held {
    fn push(&mut self, original: Original, reply: Option<Subject>) {
        let bytes = original.bytes();
        self.bytes += bytes;
        self.messages.push_back((reply, bytes));
        if let Some(arrive) = &self.arrive {
            _ = arrive.send(Arc::new(original));
        }
    }

    async fn release(&mut self, count: usize) {
        for _ in 0..count {
            let Some((reply, bytes)) = self.messages.pop_front() else { return };
            self.bytes -= bytes;
            self.acknowledge(reply).await;
        }
    }

    async fn acknowledge(&self, reply: Option<Subject>) {
        if let Some(reply) = reply {
            _ = self.nats.client.publish(reply, Bytes::new()).await;
        }
    }

    /// Keeps the server from delivering them again while they wait for room downstream.
    async fn extend(&self) {
        for reply in self.messages.iter().filter_map(|(reply, _)| reply.clone()) {
            _ = self.nats.client.publish(reply, Bytes::from_static(b"+WPI")).await;
        }
    }
}

async fn listen(
    mut subscriber: Subscriber,
    mut held: Held,
    metrics: Arc<Metrics>,
    mut finished: mpsc::UnboundedReceiver<usize>,
    mut stop: watch::Receiver<()>,
) {
    let (mut overflow, mut is_stopping, nats) = (Warning::default(), false, held.nats.clone());
    // `drain` does not wait for the messages that the server still holds for this connection.
    let mut stopped = std::pin::pin!(async {
        _ = stop.changed().await;
        nats.round_trip().await;
    });
    loop {
        tokio::select! {
            biased;
            done = finished.recv() => match done {
                Some(count) => held.release(count).await,
                None => return,
            },
            () = &mut stopped, if !is_stopping => {
                is_stopping = true;
                _ = subscriber.drain().await;
            }
            first = subscriber.next(), if held.arrive.is_some() => {
                let Some(first) = first else {
                    held.arrive = None;
                    continue;
                };
                // All that wait: in a turn of its own the connection reads far more than tokio allows this task.
                let rest = std::iter::from_fn(|| unconstrained(subscriber.next()).now_or_never().flatten());
                for Message { subject, headers, payload, .. } in std::iter::once(first).chain(rest.take(BACKLOG)) {
                    if held.bytes > CORE_BYTES {
                        metrics.dropped.add(1);
                        overflow.tell("messages come faster than they leave, and are dropped");
                    } else {
                        held.push(Original::new(subject, headers, payload, None), None);
                    }
                }
            }
        }
    }
}

struct Pump {
    nats: Nats,
    source: Source,
    settings: Arc<Settings>,
    consumer: Consumer,
    routed: Routed,
    puller: Puller,
    held: Held,
    /// Stands for the stream in ids.
    mark: String,
    /// The connection since which no unreadable message has come.
    session: Option<u64>,
    trouble: Warning,
}

impl Pump {
    async fn run(mut self, mut finished: mpsc::UnboundedReceiver<usize>, mut stop: watch::Receiver<()>) {
        let mut progress = interval(PAUSE.max(self.consumer.ack_wait / 4));
        progress.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_stopping = false;
        loop {
            if is_stopping && !self.puller.is_open() {
                self.held.arrive = None;
            } else if self.held.bytes < PULL_BYTES && self.held.messages.len() <= BATCH {
                _ = self.puller.open().await;
            }
            tokio::select! {
                biased;
                done = finished.recv() => match done {
                    Some(count) => self.held.release(count).await,
                    None => return self.nats.round_trip().await,
                },
                _ = stop.changed(), if !is_stopping => is_stopping = true,
                _ = progress.tick() => self.held.extend().await,
                pulled = self.puller.next(), if self.puller.is_open() => match pulled {
                    Ok(Pulled::Message(message, position)) => self.take(*message, position).await,
                    Ok(Pulled::Expired | Pulled::Filled) if self.nats.session() == self.session => {}
                    _ if is_stopping => {}
                    pulled => {
                        let refusal = pulled.err().filter(|error| !error.may_pass());
                        if let Some(error) = self.repair().await.err().or(refusal) {
                            self.trouble.tell(error.within(format_args!("cannot read {}", self.consumer.stream)));
                        }
                        sleep(PAUSE).await;
                    }
                },
            }
        }
    }

    async fn take(&mut self, Message { mut subject, reply, headers, payload, .. }: Message, position: Position) {
        if self.routed.has(&subject, position.sequence) {
            return self.held.acknowledge(reply).await;
        }
        if matches!(self.source, Source::Link(_)) {
            subject = subject.splitn(4, '.').last().unwrap_or_default().to_string().into();
        }
        // A stream that is made anew counts from 1 again, but at another time.
        let id = format!("{}.{:x}.{:x}", self.mark, position.sequence, position.stored_at);
        self.held.push(Original::new(subject, headers, payload, Some(id)), reply);
    }

    /// Makes again what has gone, and after a lost connection looks for a message that may have broken it.
    async fn repair(&mut self) -> Result<()> {
        let session = self.nats.session();
        let (consumer, routed) = self.source.consumer(&self.nats, &self.settings, false).await?;
        if consumer.info["created"] != self.consumer.info["created"] {
            // In a new stream, their acknowledgements would remove other messages with the same numbers.
            self.held.messages.iter_mut().for_each(|(reply, _)| *reply = None);
        }
        self.puller.bind(&consumer.info);
        (self.mark, self.consumer, self.routed) = (fingerprint(&consumer.stream), consumer, routed);
        let Consumer { stream, name, info, .. } = &self.consumer;
        if matches!(self.source, Source::Subjects(_)) && session != self.session {
            // A consumer with no filter also reads what its stream accepted for a wider input.
            let subjects = info["config"]["filter_subject"].as_str().unwrap_or(">");
            let [mut seen, last] = ["ack_floor", "delivered"].map(|mark| number(&info[mark]["stream_seq"]));
            seen = seen.max(number(&info["config"]["opt_start_seq"]).saturating_sub(1));
            while let Some(stored) = Stored::fetch(&self.nats, stream, subjects, seen + 1).await? {
                seen = stored.sequence;
                if seen > last {
                    break;
                }
                if let fault @ Some(_) = stored.fault() {
                    let id = format!("{}.{seen:x}.{}", self.mark, stored.time);
                    let mut original = Original::new(stored.subject.into(), None, stored.payload, Some(id));
                    original.fault = fault;
                    self.held.push(original, Some(format!("$JS.ACK.{stream}.{name}.1.{seen}.1.0.0").into()));
                }
            }
        }
        self.session = session;
        Ok(())
    }
}
