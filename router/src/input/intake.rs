//! Takes messages in, holds a bounded number of them, and acknowledges each when told that it is done.

use std::collections::VecDeque;
use std::sync::Arc;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::{FutureExt, StreamExt};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;
use tokio::task::coop::unconstrained;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::error::{Error, Result, Warning};
use crate::input::consumers::Consumer;
use crate::input::original::{Id, Original};
use crate::input::pace::Pace;
use crate::input::recovery::Recovery;
use crate::input::source::{Routed, Source};
use crate::monitor::metrics::Metrics;
use crate::names::fingerprint;
use crate::nats::connection::{Nats, PAUSE, SUBSCRIPTION_CAPACITY};
use crate::nats::pull::{BATCH, Position, Pulled, Puller};
use crate::settings::Settings;

/// No more is pulled while this much is held.
const PULL_BYTES: usize = 8 << 20;
/// Core NATS cannot hold messages back, so past this they are dropped.
const CORE_BYTES: usize = 64 << 20;
/// Keeps the server from delivering a message again while it waits for room downstream.
const IN_PROGRESS: &[u8] = b"+WPI";
/// Has the server deliver a message again, before any new one.
const GIVEN_BACK: &[u8] = b"-NAK";

/// The way in.
pub struct Intake {
    /// The messages, in order. It ends once the intake has stopped.
    pub arrivals: mpsc::UnboundedReceiver<Arc<Original>>,
    /// What is told when they are done.
    pub receipts: Receipts,
    /// The stream and the consumer that it reads, unless it uses core NATS.
    pub(crate) consumer: Option<(String, String)>,
}

/// Acknowledges an intake's messages.
pub struct Receipts {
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
        let is_paced = matches!(source, Source::Courier(_));
        let hold = |nats: &Nats, arrive| Held {
            nats: nats.clone(),
            arrive: Some(arrive),
            messages: VecDeque::new(),
            bytes: 0,
            pace: is_paced.then(Pace::new),
        };
        if let (Source::Subjects(subjects), true) = (&source, settings.at_most_once) {
            let group = format!("xsieve-{}", settings.partition.token());
            let subscriber = nats.client.queue_subscribe(subjects.clone(), group).await.map_err(Error::new)?;
            nats.round_trip().await;
            return Ok(Self::spawn(|arrive, finished| {
                listen(subscriber, hold(&nats, arrive), metrics, finished, stop)
            }));
        }
        let (consumer, routed) = source.consumer(&nats, &settings, true).await?;
        let names = Some((consumer.stream.clone(), consumer.name.clone()));
        let bytes = if matches!(source, Source::Link(_)) { 0 } else { PULL_BYTES };
        let puller = Puller::new(&nats, &consumer.info, bytes).await?;
        let (mark, session) = (fingerprint(&consumer.stream), nats.session());
        let (trouble, recovery) = (Warning::default(), Recovery::at_start(&nats, &consumer).await?);
        let intake = Self::spawn(|arrive, finished| {
            let held = hold(&nats, arrive);
            Pump { nats, source, settings, consumer, routed, puller, held, mark, session, recovery, trouble }
                .run(finished, stop)
        });
        Ok(Self { consumer: names, ..intake })
    }

    /// Runs a task that passes messages on, and is told how many more of them are done, until that channel closes.
    pub(crate) fn spawn<T: Future<Output = ()> + Send + 'static>(
        task: impl FnOnce(mpsc::UnboundedSender<Arc<Original>>, mpsc::UnboundedReceiver<usize>) -> T,
    ) -> Self {
        let ((arrive, arrivals), (done, finished)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        Self { arrivals, receipts: Receipts { done, task: tokio::spawn(task(arrive, finished)) }, consumer: None }
    }
}

impl Receipts {
    /// Acknowledges the oldest messages.
    pub fn acknowledge(&self, count: usize) {
        _ = self.done.send(count);
    }

    /// Returns once the server has the acknowledgements, and has been given back the messages that are not done.
    pub(crate) async fn close(self) -> Result<()> {
        drop(self.done);
        self.task.await.map_err(Error::new)
    }
}

/// The messages that were passed on and are not done, oldest first.
struct Held {
    nats: Nats,
    arrive: Option<mpsc::UnboundedSender<Arc<Original>>>,
    /// Where each is acknowledged, its size, and when it came if there is a pace.
    messages: VecDeque<(Option<Subject>, usize, Option<Instant>)>,
    bytes: usize,
    /// Only a courier has one.
    pace: Option<Pace>,
}

impl Held {
    fn push(&mut self, original: Original, reply: Option<Subject>) {
        let bytes = original.bytes();
        self.bytes += bytes;
        self.messages.push_back((reply, bytes, self.pace.as_ref().map(|_| Instant::now())));
        if let Some(arrive) = &self.arrive {
            _ = arrive.send(Arc::new(original));
        }
    }

    async fn release(&mut self, count: usize) {
        if let (Some(pace), Some((.., Some(came)))) = (&mut self.pace, self.messages.front()) {
            pace.note(count, self.messages.len(), came.elapsed());
        }
        for _ in 0..count {
            let Some((reply, bytes, _)) = self.messages.pop_front() else { return };
            self.bytes -= bytes;
            self.acknowledge(reply).await;
        }
    }

    /// How many messages to pull next.
    fn room(&self) -> usize {
        match &self.pace {
            _ if self.bytes >= PULL_BYTES => 0,
            Some(pace) => pace.room(self.messages.len()),
            None if self.messages.len() <= BATCH => BATCH,
            None => 0,
        }
    }

    async fn acknowledge(&self, reply: Option<Subject>) {
        if let Some(reply) = reply {
            _ = self.nats.client.publish(reply, Bytes::new()).await;
        }
    }

    /// Tells the server of each that it is still [in progress](IN_PROGRESS), or is [given back](GIVEN_BACK).
    async fn report(&self, state: &'static [u8]) {
        for reply in self.messages.iter().filter_map(|(reply, ..)| reply.clone()) {
            _ = self.nats.client.publish(reply, Bytes::from_static(state)).await;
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
                for Message { subject, headers, payload, .. } in std::iter::once(first).chain(rest.take(SUBSCRIPTION_CAPACITY)) {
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
    /// The connection that the last recovery began on.
    session: Option<u64>,
    /// While there is one, nothing is pulled.
    recovery: Option<Recovery>,
    trouble: Warning,
}

impl Pump {
    async fn run(mut self, mut finished: mpsc::UnboundedReceiver<usize>, mut stop: watch::Receiver<()>) {
        let mut progress = interval(PAUSE.max(self.consumer.ack_wait / 4));
        progress.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut is_stopping = false;
        loop {
            let mut is_recovering = false;
            if is_stopping && !self.puller.is_open() {
                self.held.arrive = None;
            } else if self.held.room() > 0 {
                is_recovering = self.recovery.is_some();
                if !is_recovering {
                    _ = self.puller.open(self.held.room()).await;
                } else if let Err(error) = self.recover().await {
                    self.trouble.tell(error.within(format_args!("cannot read {}", self.consumer.stream)));
                    sleep(PAUSE).await;
                }
            }
            tokio::select! {
                biased;
                done = finished.recv() => match done {
                    Some(count) => self.held.release(count).await,
                    None => {
                        self.held.report(GIVEN_BACK).await;
                        return self.nats.round_trip().await;
                    }
                },
                _ = stop.changed(), if !is_stopping => is_stopping = true,
                _ = progress.tick() => self.held.report(IN_PROGRESS).await,
                () = std::future::ready(()), if is_recovering => {}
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

    async fn take(&mut self, Message { subject, reply, headers, payload, .. }: Message, position: Position) {
        if self.routed.has(&subject, position.sequence) {
            return self.held.acknowledge(reply).await;
        }
        let id = Id { sequence: position.sequence, stored_at: position.stored_at }.within(&self.mark);
        let original = Original::new(subject, headers, payload, Some(id));
        self.held.push(if matches!(self.source, Source::Link(_)) { original.across_link() } else { original }, reply);
    }

    /// Makes again what has gone, and after a lost connection starts a recovery.
    async fn repair(&mut self) -> Result<()> {
        let session = self.nats.session();
        let (consumer, routed) = self.source.consumer(&self.nats, &self.settings, false).await?;
        if consumer.info["created"] != self.consumer.info["created"] {
            // In a new stream, their acknowledgements would remove other messages with the same numbers.
            self.held.messages.iter_mut().for_each(|(reply, ..)| *reply = None);
        }
        self.puller.bind(&consumer.info);
        (self.mark, self.consumer, self.routed) = (fingerprint(&consumer.stream), consumer, routed);
        if matches!(self.source, Source::Subjects(_)) && session != self.session {
            self.recovery = Some(Recovery::after_reconnect(&self.nats, &self.consumer).await?);
        }
        self.session = session;
        Ok(())
    }

    /// Takes the next message that the consumer will not deliver, or ends the search for those.
    async fn recover(&mut self) -> Result<()> {
        let Some(recovery) = &mut self.recovery else { return Ok(()) };
        let Some((stored, reply)) = recovery.next(&self.nats, &self.consumer).await? else {
            self.recovery = None;
            return Ok(());
        };
        let is_same = |reply: &Subject| Position::parse(reply).is_some_and(|own| own.sequence == stored.sequence);
        let is_held = self.held.messages.iter().any(|(reply, ..)| reply.as_ref().is_some_and(is_same));
        if recovery.wants(&stored) && !is_held && !self.routed.has(&stored.subject, stored.sequence) {
            self.held.push(Original::of_stored(stored, &self.mark), Some(reply));
        }
        Ok(())
    }
}
