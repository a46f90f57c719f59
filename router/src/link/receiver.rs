//! Takes a site's messages from upstream: in batches if a router there has a [courier](super::courier), and otherwise
//! one by one from the stream.
//!
//! The receiver changes between the two only with no message in hand, which keeps the messages in order.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Message, Request, StatusCode};
use futures_util::StreamExt;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, MissedTickBehavior, interval, sleep};

use crate::backlog::dispatcher::Dispatcher;
use crate::error::{Result, Warning};
use crate::input::intake::Intake;
use crate::input::original::Original;
use crate::input::source::Source;
use crate::link::batch::{BEAT_PERIOD, Item, Order, Stage, Unpacked, Unpacker};
use crate::link::hiring::{self, Hired};
use crate::matching::pipeline;
use crate::names::LINK;
use crate::nats::connection::{FIRST_WAIT, Nats, PAUSE};
use crate::router::{Router, lock};
use crate::settings::LinkFormat;
use crate::site::presence::{Asker, LONGEST_WAIT};

/// A courier counts as gone once it has sent nothing for this many heartbeats.
const MISSED_BEATS: u32 = 10;
/// After this many damaged batches in a row, the receiver gives up on its courier.
const MAX_FAILURES: u32 = 3;
/// While the receiver reads the stream itself, it asks for a courier this often.
const HIRING_PERIOD: Duration = Duration::from_secs(5);

/// Routes the messages of the link with this name until `stop` changes.
pub(crate) async fn run(
    router: Arc<Router>,
    nats: Nats,
    name: String,
    mut dispatcher: Dispatcher,
    mut stop: watch::Receiver<()>,
) -> Result<()> {
    let upstream = Asker { nats: nats.clone(), name: format!("{LINK}{name}") };
    let (mut trouble, mut refusals) = (Warning::default(), Warning::default());
    let mut hire = async |patience| match router.settings.link_format {
        LinkFormat::Whole => None,
        _ => hiring::hire(&upstream, patience).await.unwrap_or_else(|error| {
            refusals.tell(error.within("no router upstream sends batches for now, so messages come one by one"));
            None
        }),
    };
    let (mut hired, mut may_hire) = (None, true);
    loop {
        let (close, (tell_end, mut ended_well)) = (watch::Sender::new(()), oneshot::channel());
        let open = async {
            if may_hire {
                hired = hire(2 * FIRST_WAIT).await;
            }
            let Some(courier) = hired.take() else {
                let (source, settings) = (Source::Link(name.clone()), Arc::clone(&router.settings));
                return Intake::open(nats.clone(), source, settings, Arc::default(), close.subscribe()).await;
            };
            let (receiver, close) = (Receiver::new(&router, &nats, courier)?, close.subscribe());
            Ok(Intake::spawn(|arrive, finished| async {
                _ = tell_end.send(receiver.run(arrive, finished, close).await)
            }))
        };
        let opened = tokio::select! {
            opened = open => opened,
            _ = stop.changed() => return Ok(()),
        };
        let Ok(intake) = opened.map_err(|error| trouble.tell(error.within("cannot take messages from upstream")))
        else {
            sleep(PAUSE).await;
            continue;
        };
        // The reply may queue behind the messages on a thin link, which go on meanwhile.
        let (reads_stream, find_courier) = (intake.consumer.is_some(), async {
            while hired.is_none() {
                sleep(HIRING_PERIOD).await;
                hired = hire(LONGEST_WAIT).await;
            }
        });
        let mut routing = std::pin::pin!(pipeline::run(&router, intake, &mut dispatcher, true));
        let is_stopping = tokio::select! {
            routed = &mut routing => {
                routed?;
                // After a courier that has failed, the next one might fail in the same way.
                may_hire = ended_well.try_recv() == Ok(true);
                continue;
            }
            () = find_courier, if reads_stream => false,
            _ = stop.changed() => true,
        };
        close.send_replace(());
        routing.await?;
        if is_stopping {
            return Ok(());
        }
        may_hire = false;
    }
}

/// The site's end of one courier.
struct Receiver {
    router: Arc<Router>,
    nats: Nats,
    courier: Hired,
    order: Order,
    unpacker: Unpacker,
    /// The connection that the round began on.
    session: Option<u64>,
    /// How many messages have gone to the pipeline.
    taken: u64,
    failures: u32,
    has_ended_well: bool,
    damage: Warning,
}

impl Receiver {
    fn new(router: &Arc<Router>, nats: &Nats, courier: Hired) -> Result<Self> {
        let (unpacker, session) = (Unpacker::new(0, nats.client.max_payload())?, nats.session());
        let (router, nats, (order, damage)) = (Arc::clone(router), nats.clone(), Default::default());
        Ok(Self {
            router,
            nats,
            courier,
            order,
            unpacker,
            session,
            taken: 0,
            failures: 0,
            has_ended_well: false,
            damage,
        })
    }

    /// Has the courier close once `close` changes. Returns whether the courier has sent all that it took.
    async fn run(
        mut self,
        arrive: mpsc::UnboundedSender<Arc<Original>>,
        mut finished: mpsc::UnboundedReceiver<usize>,
        mut close: watch::Receiver<()>,
    ) -> bool {
        // Without `arrive`, the pipeline finishes what it has, and then closes `finished`.
        let (mut arrive, mut heard, mut beats) = (Some(arrive), Instant::now(), interval(BEAT_PERIOD));
        beats.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                done = finished.recv() => {
                    let Some(count) = done else { break };
                    self.order.done += count as u64;
                    _ = self.nats.client.publish(self.courier.orders.clone(), self.order.encode()).await;
                }
                _ = close.changed(), if self.order.stage == Stage::Open => {
                    self.order.stage = Stage::Closing;
                    self.beat().await;
                }
                Some(chunk) = self.courier.chunks.next(), if arrive.is_some() => {
                    heard = Instant::now();
                    let goes_on = self.take(chunk, |original| _ = arrive.as_ref().map(|to| to.send(original))).await;
                    arrive.take_if(|_| !goes_on);
                }
                _ = beats.tick() => {
                    arrive.take_if(|_| heard.elapsed() > MISSED_BEATS * BEAT_PERIOD);
                    self.beat().await;
                }
            }
        }
        // The reply shows that the stream has the acknowledgements.
        self.order.stage = Stage::Gone;
        let last = Request::new().payload(self.order.encode()).timeout(Some(2 * FIRST_WAIT));
        _ = self.nats.client.send_request(self.courier.orders, last).await;
        self.has_ended_well
    }

    async fn beat(&mut self) {
        let Hired { orders, inbox, .. } = &self.courier;
        _ = self.nats.client.publish_with_reply(orders.clone(), inbox.clone(), self.order.encode()).await;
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
            Ok(Unpacked::End) => {
                self.has_ended_well = true;
                return false;
            }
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
    async fn start_round(&mut self, whole: Vec<u64>) -> Result<()> {
        (self.order.round, self.order.first, self.order.whole) = (self.order.round.wrapping_add(1), self.taken, whole);
        self.unpacker = Unpacker::new(self.order.round, self.nats.client.max_payload())?;
        self.session = self.nats.session();
        self.beat().await;
        Ok(())
    }
}
