//! Takes a site's messages from upstream: in batches if a router there has a [courier](super::courier), and otherwise
//! one by one from the stream.
//!
//! The receiver changes between the two only with no message in hand, which keeps the messages in order.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Request, StatusCode, Subject, Subscriber};
use futures_util::StreamExt;
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::backlog::dispatcher::Dispatcher;
use crate::error::{Error, Result, Warning};
use crate::input::intake::Intake;
use crate::input::original::Original;
use crate::input::source::Source;
use crate::link::batch::{Item, Order, Unpacked, Unpacker};
use crate::link::courier::{hiring_subject, order_subject};
use crate::matching::pipeline;
use crate::names::LINK;
use crate::nats::connection::{FIRST_WAIT, Nats, PAUSE};
use crate::router::{Router, lock};

const BEAT_PERIOD: Duration = Duration::from_secs(1);
/// A courier that sends nothing for this long counts as gone. It answers each heartbeat.
const SILENCE: Duration = Duration::from_secs(10);
/// After this many damaged batches in a row, the messages are taken from the stream for a while.
const MAX_FAILURES: u32 = 3;

/// Routes the messages of the link with this name until `stop` changes.
pub(crate) async fn run(
    router: Arc<Router>,
    nats: Nats,
    name: String,
    mut dispatcher: Dispatcher,
    mut stop: watch::Receiver<()>,
) -> Result<()> {
    let (mut couriers, mut trouble) = (router.couriers.subscribe(), Warning::default());
    loop {
        let close = watch::Sender::new(());
        let open = async {
            // Each router gets one try until the next survey names it again.
            let mut ids = Vec::new();
            router.couriers.send_if_modified(|known| {
                ids = std::mem::take(known);
                false
            });
            couriers.mark_unchanged();
            fastrand::shuffle(&mut ids);
            for id in ids {
                if let Some(receiver) = Receiver::hire(&router, &nats, &name, &id).await {
                    return Ok((
                        Intake::spawn(|arrive, finished| receiver.run(arrive, finished, close.subscribe())),
                        true,
                    ));
                }
            }
            let (source, settings) = (Source::Link(name.clone()), Arc::clone(&router.settings));
            Ok((Intake::open(nats.clone(), source, settings, Arc::default(), close.subscribe()).await?, false))
        };
        let opened: Result<_> = tokio::select! {
            biased;
            _ = stop.changed() => return Ok(()),
            opened = open => opened,
        };
        let (intake, has_courier) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                trouble.tell(error.within("cannot take messages from upstream for now"));
                sleep(PAUSE).await;
                continue;
            }
        };
        let mut routing = std::pin::pin!(pipeline::run(&router, intake, &mut dispatcher, true));
        tokio::select! {
            routed = &mut routing => {
                routed?;
                continue;
            }
            _ = async { couriers.wait_for(|ids| !ids.is_empty()).await.map(drop) }, if !has_courier => {}
            _ = stop.changed() => stop.mark_changed(),
        }
        close.send_replace(());
        routing.await?;
    }
}

/// The site's end of one courier.
struct Receiver {
    router: Arc<Router>,
    nats: Nats,
    /// Where the courier takes orders.
    subject: Subject,
    inbox: Subject,
    chunks: Subscriber,
    order: Order,
    unpacker: Unpacker,
    /// The connection that the round began on.
    session: Option<u64>,
    /// How many messages have gone to the pipeline.
    taken: u64,
    failures: u32,
    damage: Warning,
}

impl Receiver {
    /// `None` if the router with this id gives no courier.
    async fn hire(router: &Arc<Router>, nats: &Nats, name: &str, id: &str) -> Option<Self> {
        // Each chunk and each order has one of these subjects, so they are short. Permissions keep others out.
        let (asker, token) = (format!("{LINK}{name}"), String::from_iter((0..10).map(|_| fastrand::alphanumeric())));
        let inbox = nats.client.new_inbox();
        let mut this = Self {
            router: Arc::clone(router),
            nats: nats.clone(),
            subject: order_subject(&asker, &token).into(),
            chunks: nats.client.subscribe(inbox.clone()).await.ok()?,
            inbox: inbox.into(),
            order: Order::default(),
            unpacker: Unpacker::new(0, nats.client.max_payload()).ok()?,
            session: nats.session(),
            taken: 0,
            failures: 0,
            damage: Warning::default(),
        };
        nats.client.publish_with_reply(hiring_subject(&asker, id), this.inbox.clone(), token.into()).await.ok()?;
        let greeting = timeout(FIRST_WAIT, this.chunks.next()).await.ok()??;
        this.unpacker.unpack(&greeting.payload).ok().map(|_| this)
    }

    async fn run(
        mut self,
        arrive: mpsc::UnboundedSender<Arc<Original>>,
        mut finished: mpsc::UnboundedReceiver<usize>,
        mut close: watch::Receiver<()>,
    ) {
        let (mut arrive, mut heard, mut beats) = (Some(arrive), Instant::now(), interval(BEAT_PERIOD));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                done = finished.recv() => {
                    let Some(count) = done else { break };
                    self.order.done += count as u64;
                    _ = self.nats.client.publish(self.subject.clone(), self.encoded_order()).await;
                }
                _ = close.changed(), if arrive.is_some() => arrive = None,
                Some(chunk) = self.chunks.next(), if arrive.is_some() => {
                    heard = Instant::now();
                    let goes_on = self.take(chunk, |original| _ = arrive.as_ref().map(|to| to.send(original))).await;
                    arrive.take_if(|_| !goes_on);
                }
                _ = beats.tick() => {
                    arrive.take_if(|_| heard.elapsed() > SILENCE);
                    self.beat().await;
                }
            }
        }
        // The next courier must not start before this one has given back what it holds.
        self.order.is_last = true;
        let last = Request::new().payload(self.encoded_order()).timeout(Some(2 * FIRST_WAIT));
        _ = self.nats.client.send_request(self.subject, last).await;
    }

    fn encoded_order(&self) -> bytes::Bytes {
        postcard::to_stdvec(&self.order).expect("numbers can be encoded").into()
    }

    /// An order that the courier answers. If there is none, the server does.
    async fn beat(&mut self) {
        _ = self.nats.client.publish_with_reply(self.subject.clone(), self.inbox.clone(), self.encoded_order()).await;
    }

    /// Passes on the messages of the batch that a chunk completes. Returns whether to go on with this courier.
    async fn take(&mut self, chunk: Message, arrive: impl Fn(Arc<Original>)) -> bool {
        if chunk.status == Some(StatusCode::NO_RESPONDERS) {
            return false;
        }
        let metrics = &self.router.metrics.link;
        metrics.packed_bytes.add(chunk.payload.len() as u64);
        let whole = match self.unpacker.unpack(&chunk.payload) {
            Ok(Unpacked::Nothing) => return true,
            Ok(Unpacked::Leaving) => return false,
            Ok(Unpacked::Batch(items, bytes)) => {
                metrics.batches.add(1);
                metrics.unpacked_bytes.add(bytes as u64);
                self.failures = 0;
                self.order.whole.clear();
                self.pass_on(items, arrive)
            }
            Err(error) => {
                // That chunks were lost along with a connection is no news.
                if self.session == self.nats.session() {
                    metrics.damaged.add(1);
                    self.damage.tell(error.within("a batch from upstream is damaged, and its messages come again"));
                }
                self.failures += 1;
                return self.failures < MAX_FAILURES && self.start_round(Vec::new()).await.is_ok();
            }
        };
        whole.is_empty() || self.start_round(whole).await.is_ok()
    }

    /// Stops at the first message that lacks its payload, and cannot do without. Returns the numbers of all such.
    fn pass_on(&mut self, mut items: Vec<Item>, arrive: impl Fn(Arc<Original>)) -> Vec<u64> {
        let (router, metrics, start) = (&self.router, &self.router.metrics.link, Instant::now());
        let max_payload = router.nats.client.max_payload();
        let interests = router.interests().filter(|_| router.is_current());
        let resolve = |item: &mut Item| {
            let answers = item.answers.take()?;
            let matches = interests.as_ref().and_then(|own| own.resolve(answers, max_payload));
            matches.ok_or_else(|| metrics.stale.add(1)).ok()
        };
        let answered = Vec::from_iter(items.iter_mut().map(resolve));
        drop(interests);
        // This takes the place of matching.
        lock(&router.metrics.match_times).sum += start.elapsed();

        let mut lacking = Vec::new();
        for (number, (item, matches)) in (self.taken..).zip(items.into_iter().zip(answered)) {
            if item.payload.is_none() && matches.is_none() {
                lacking.push(number);
            } else if lacking.is_empty() {
                metrics.answered.add(matches.is_some().into());
                metrics.results_only.add(item.payload.is_none().into());
                arrive(Arc::new(Original { matches, ..item.into_original() }));
                self.taken += 1;
            }
        }
        lacking
    }

    /// Has the courier send again all that the pipeline has not got, and these messages with their payloads.
    async fn start_round(&mut self, whole: Vec<u64>) -> Result<(), Error> {
        (self.order.round, self.order.first, self.order.whole) = (self.order.round.wrapping_add(1), self.taken, whole);
        self.unpacker = Unpacker::new(self.order.round, self.nats.client.max_payload())?;
        self.session = self.nats.session();
        self.beat().await;
        Ok(())
    }
}
