//! Sends a site downstream its copies in [batches](super::batch).
//!
//! The site asks a router here for a courier, which reads the site's consumer of `XSIEVE_HOP` in its place. Only a few
//! batches may be on their way. So a lone message leaves at once, and batches grow by themselves when the link is busy.
//!
//! The courier acknowledges a copy once the site has finished it. When it ends, it gives the other copies back to the
//! stream. If it dies, the stream delivers them again after the consumer's `ack_wait`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::error::{Error, Result, Warning};
use crate::input::intake::Intake;
use crate::input::original::Original;
use crate::input::source::Source;
use crate::link::batch::{Order, Packer};
use crate::names::{ASK, LINK, ROLE, check_token};
use crate::nats::connection::{Nats, number};
use crate::nats::pull::BATCH;
use crate::nats::streams::Stream;
use crate::router::Router;
use crate::settings::Settings;

/// No batch is sent while this many are unfinished, or they have this many bytes. A server closes a connection that it
/// cannot write to for some seconds, so not much must wait for a thin link.
const MAX_BATCHES: usize = 4;
const MAX_BYTES: usize = 512 << 10;
/// A site that gives no order for this long counts as gone. It gives one every second.
const SILENCE: Duration = Duration::from_secs(5);
/// How many couriers one link may have at a router. Each replica of the site needs one.
const MAX_COURIERS: usize = 32;

/// Where the link `asker` asks the router with this id for a courier. The permissions of a site let it use only its own
/// name there. It sends a token of its choice, and the courier then takes orders on [`order_subject`].
pub(super) fn hiring_subject(asker: &str, router: &str) -> String {
    format!("{ASK}{asker}.courier-{router}")
}

pub(super) fn order_subject(asker: &str, token: &str) -> String {
    format!("{ASK}{asker}.{token}")
}

/// Starts couriers on request. Once `stop` changes, it returns when all have handed over.
pub(crate) async fn provide(
    router: &Arc<Router>,
    mut stop: watch::Receiver<()>,
) -> Result<impl Future<Output = Result<()>> + use<>> {
    let subject = hiring_subject("*", &router.status().id);
    let (mut requests, router) = (router.nats.client.subscribe(subject).await.map_err(Error::new)?, Arc::clone(router));
    let (mut couriers, mut places, mut trouble) = (JoinSet::new(), HashMap::new(), Warning::default());
    let stopping = stop.clone();
    Ok(async move {
        loop {
            tokio::select! {
                Some(request) = requests.next() => {
                    let Some(link) = request.subject.split('.').nth(2).and_then(|asker| asker.strip_prefix(LINK)) else { continue };
                    let (link, router, stop) = (link.to_string(), Arc::clone(&router), stopping.clone());
                    places.retain(|_, own: &mut Arc<Semaphore>| Arc::strong_count(own) > 1);
                    let own = places.entry(link.clone()).or_insert_with(|| Arc::new(Semaphore::new(MAX_COURIERS)));
                    let place = Arc::clone(own).try_acquire_owned();
                    couriers.spawn(async move {
                        let work = async {
                            let _place = place.map_err(|_| Error::new(format_args!("it has {MAX_COURIERS} already")))?;
                            Courier::hire(&router, &link, &request, stop).await
                        };
                        work.await.map_err(|error| error.within(format_args!("{LINK}{link} has no courier here")))
                    });
                }
                Some(ended) = couriers.join_next() => ended.map_err(Error::new)?.unwrap_or_else(|error| trouble.tell(error)),
                _ = stop.changed() => break,
            }
        }
        drop(requests);
        couriers.join_all().await;
        Ok(())
    })
}

struct Courier {
    nats: Nats,
    /// Where the site takes its chunks.
    inbox: Subject,
    intake: Intake,
    packer: Packer,
    /// The copies that the site has not finished. The first has the number `done`.
    held: VecDeque<Arc<Original>>,
    done: u64,
    /// The number of the next copy to send.
    next: u64,
    /// The numbers of the copies that must be whole.
    whole: Vec<u64>,
    /// The unfinished batches, each with the number after its last copy, and its size.
    batches: VecDeque<(u64, usize)>,
}

impl Courier {
    async fn hire(router: &Router, link: &str, request: &Message, stop: watch::Receiver<()>) -> Result<()> {
        let (asker, token) = (format!("{LINK}{link}"), String::from_utf8_lossy(&request.payload));
        // Any other subject would let the site have its copies published where it may not publish.
        let is_its_own = |reply: &Subject| reply.starts_with(&format!("_INBOX.{asker}."));
        let inbox = request.reply.clone().filter(is_its_own).ok_or_else(|| Error::new("the inbox is not its own"))?;
        check_token("site", link).and_then(|()| check_token("courier", &token))?;
        // The site makes its consumer, and chooses how long that waits for acknowledgements.
        let consumer = router.nats.consumer(Stream::Hop.name(), link).await?;
        let ack_wait = Some(Duration::from_nanos(number(&consumer["config"]["ack_wait"])));

        // It takes no copy before the first order, which shows that the site has not given up on the request.
        let nats = Nats::connect(&router.settings.connection, ROLE).await?;
        let mut orders = nats.client.subscribe(order_subject(&asker, &token)).await.map_err(Error::new)?;
        let mut packer = Packer::new(0)?;
        nats.client.publish(inbox.clone(), packer.heartbeat(false)).await.map_err(Error::new)?;
        let Ok(Some(_)) = tokio::time::timeout(SILENCE, orders.next()).await else { return Ok(()) };

        let (source, settings) = (Source::Courier(link.into()), Arc::new(Settings { ack_wait, ..Settings::default() }));
        let close = watch::Sender::new(());
        let intake = Intake::open(nats.clone(), source, settings, Arc::default(), close.subscribe()).await?;
        let (held, whole, batches) = Default::default();
        let mut courier = Self { nats, inbox, intake, packer, held, done: 0, next: 0, whole, batches };
        let outcome = courier.work(&mut orders, stop).await;

        // A request for copies that is still open would bring back at once those that are given back.
        close.send_replace(());
        let Self { nats, mut intake, .. } = courier;
        while intake.arrivals.recv().await.is_some() {}
        intake.receipts.close().await?;
        if let Some(reply) = outcome?.filter(is_its_own) {
            _ = nats.client.publish(reply, Bytes::new()).await;
            nats.round_trip().await;
        }
        Ok(())
    }

    /// Returns where to confirm the last order, unless the site has gone without one.
    async fn work(&mut self, orders: &mut Subscriber, mut stop: watch::Receiver<()>) -> Result<Option<Subject>> {
        let (mut arrived, mut is_leaving) = (Vec::new(), false);
        let mut silence = std::pin::pin!(sleep_until(Instant::now() + SILENCE));
        loop {
            tokio::select! {
                biased;
                Some(message) = orders.next() => {
                    let order: Order = postcard::from_bytes(&message.payload).map_err(|error| Error::new(error).within("an order is damaged"))?;
                    let is_last = order.is_last;
                    self.obey(order)?;
                    if is_last {
                        return Ok(message.reply);
                    }
                    if message.reply.is_some() {
                        silence.as_mut().reset(Instant::now() + SILENCE);
                        self.beat(is_leaving).await;
                    }
                }
                _ = stop.changed(), if !is_leaving => {
                    is_leaving = true;
                    self.beat(true).await;
                }
                1.. = self.intake.arrivals.recv_many(&mut arrived, 2 * BATCH) => self.held.extend(arrived.drain(..)),
                () = &mut silence => return Ok(None),
            }
            while !is_leaving && self.may_send() {
                self.send_batch().await?;
            }
        }
    }

    fn obey(&mut self, Order { done, round, first, whole, .. }: Order) -> Result<()> {
        let is_new_round = round != self.packer.round;
        if done > self.next || is_new_round && !(self.done.max(done)..=self.next).contains(&first) {
            return Err(Error::new("an order names a message that was not sent"));
        }
        let count = done.saturating_sub(self.done) as usize;
        self.intake.receipts.acknowledge(count);
        self.held.drain(..count);
        self.done += count as u64;
        self.batches.retain(|&(end, _)| end > self.done);
        if is_new_round {
            (self.packer, self.next, self.whole) = (Packer::new(round)?, first, whole);
            self.batches.retain(|&(end, _)| end <= self.next);
        }
        Ok(())
    }

    fn may_send(&self) -> bool {
        self.next < self.done + self.held.len() as u64
            && self.batches.len() < MAX_BATCHES
            && self.batches.iter().map(|(_, bytes)| bytes).sum::<usize>() < MAX_BYTES
    }

    async fn send_batch(&mut self) -> Result<()> {
        let unsent = self.held.range((self.next - self.done) as usize..).zip(self.next..);
        let copies = unsent.map(|(copy, number)| (copy, self.whole.binary_search(&number).is_ok()));
        let (count, chunks) = self.packer.pack(copies, self.nats.client.max_payload())?;
        self.next += count as u64;
        self.batches.push_back((self.next, chunks.iter().map(Bytes::len).sum()));
        for chunk in chunks {
            _ = self.nats.client.publish(self.inbox.clone(), chunk).await;
        }
        Ok(())
    }

    async fn beat(&mut self, is_leaving: bool) {
        _ = self.nats.client.publish(self.inbox.clone(), self.packer.heartbeat(is_leaving)).await;
    }
}
