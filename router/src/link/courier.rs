//! Sends a site downstream its copies in [batches](super::batch).
//!
//! The site [hires](super::hiring) a courier at a router here, which reads the site's consumer of `XSIEVE_HOP` in its
//! place. A batch has whatever is waiting. So a lone message leaves at once, and batches grow when the link is busy.
//!
//! The courier acknowledges a copy once the site has finished it. To close, it takes no more copies and sends all that
//! it has, since the stream would not deliver them again in order. Only after a failure does it give copies back.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_nats::{Subject, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::sync::watch;
use tokio::time::{Instant, interval, sleep_until};

use crate::error::{Error, Result};
use crate::input::intake::Intake;
use crate::input::original::Original;
use crate::input::source::Source;
use crate::link::batch::{BEAT_PERIOD, Order, Packer, Stage};
use crate::nats::connection::Nats;
use crate::nats::pull::BATCH;
use crate::settings::Settings;

/// No batch is sent while the unfinished ones have this many bytes. A server closes a connection that it cannot write
/// to for some seconds, so not much must wait for a thin link.
const MAX_BYTES: usize = 512 << 10;
/// While this many batches are unfinished, the link is busy, and the next keeps a gap after the last: [`LEAST_GAP`], or
/// a sixteenth of the time that they were sent over. A message then waits for a small part of a round trip.
const FEW_BATCHES: usize = 4;
const LEAST_GAP: Duration = Duration::from_millis(4);
/// The courier takes no more copies once it has missed this many heartbeats, so that the site's other routers get them.
const MISSED_BEATS: u32 = 5;

pub(super) struct Courier {
    nats: Nats,
    /// Where the site takes its chunks.
    inbox: Subject,
    intake: Intake,
    /// Changing it closes the intake.
    close: watch::Sender<()>,
    /// How long the site may be silent before its copies are given back.
    ack_wait: Duration,
    packer: Packer,
    /// The copies that the site has not finished. The first has the number `done`.
    held: VecDeque<Arc<Original>>,
    done: u64,
    /// The number of the next copy to send.
    next: u64,
    /// The numbers of the copies that must be whole.
    whole: Vec<u64>,
    unfinished: VecDeque<Batch>,
}

struct Batch {
    /// The number after that of its last copy.
    end: u64,
    bytes: usize,
    sent: Instant,
}

impl Courier {
    /// Starts to take the copies of the link with this name. `ack_wait` is that of its consumer.
    pub(super) async fn open(nats: Nats, link: &str, ack_wait: Duration, inbox: Subject) -> Result<Self> {
        let (source, close) = (Source::Courier(link.into()), watch::Sender::new(()));
        let settings = Arc::new(Settings { ack_wait: Some(ack_wait), ..Settings::default() });
        let intake = Intake::open(nats.clone(), source, settings, Arc::default(), close.subscribe()).await?;
        let (packer, (held, whole, unfinished)) = (Packer::new(0)?, Default::default());
        Ok(Self { nats, inbox, intake, close, ack_wait, packer, held, done: 0, next: 0, whole, unfinished })
    }

    /// Returns where to confirm the site's last order, unless the site has gone without one. It closes if `stop` changes.
    pub(super) async fn run(mut self, orders: Subscriber, stop: watch::Receiver<()>) -> Result<Option<Subject>> {
        let outcome = self.work(orders, stop).await;
        // A request for copies that is still open would bring back at once those that are given back.
        self.close.send_replace(());
        while self.intake.arrivals.recv().await.is_some() {}
        self.intake.receipts.close().await.and(outcome)
    }

    async fn work(&mut self, mut orders: Subscriber, mut stop: watch::Receiver<()>) -> Result<Option<Subject>> {
        let (mut arrived, mut is_closed, mut heard) = (Vec::new(), false, Instant::now());
        let mut looks = interval(BEAT_PERIOD);
        loop {
            let (due, mut owes_beat) = (self.next_due(), false);
            tokio::select! {
                biased;
                Some(message) = orders.next() => {
                    let damaged = |error| Error::new(error).within("an order is damaged");
                    if self.obey(postcard::from_bytes(&message.payload).map_err(damaged)?)? == Stage::Gone {
                        return Ok(message.reply);
                    }
                    (heard, owes_beat) = (Instant::now(), message.reply.is_some());
                }
                Ok(()) = stop.changed() => self.close.send_replace(()),
                count = self.intake.arrivals.recv_many(&mut arrived, 4 * BATCH), if !is_closed => {
                    self.held.extend(arrived.drain(..));
                    (is_closed, owes_beat) = (count == 0, count == 0);
                }
                () = async { sleep_until(due.unwrap_or(heard)).await }, if due.is_some() => {}
                _ = looks.tick() => if heard.elapsed() > MISSED_BEATS * BEAT_PERIOD {
                    self.close.send_replace(());
                    if heard.elapsed() > self.ack_wait || is_closed && self.held.is_empty() {
                        return Ok(None);
                    }
                },
            }
            while self.next_due().is_some_and(|due| due <= Instant::now()) {
                self.send_batch().await?;
                owes_beat |= is_closed;
            }
            if owes_beat {
                let beat = self.packer.heartbeat(is_closed && !self.has_unsent());
                _ = self.nats.client.publish(self.inbox.clone(), beat).await;
            }
        }
    }

    fn obey(&mut self, Order { done, round, first, whole, stage }: Order) -> Result<Stage> {
        let (done, is_new_round) = (done.max(self.done), round != self.packer.round);
        if done > self.next || is_new_round && !(done..=self.next).contains(&first) {
            return Err(Error::new("an order names a message that was not sent"));
        }
        let count = (done - std::mem::replace(&mut self.done, done)) as usize;
        self.intake.receipts.acknowledge(count);
        self.held.drain(..count);
        if is_new_round {
            (self.packer, self.next, self.whole) = (Packer::new(round)?, first, whole);
        }
        self.unfinished.retain(|batch| (done + 1..=self.next).contains(&batch.end));
        if stage != Stage::Open {
            self.close.send_replace(());
        }
        Ok(stage)
    }

    fn has_unsent(&self) -> bool {
        self.next < self.done + self.held.len() as u64
    }

    /// When to send the next batch, unless that takes a new copy or an order.
    fn next_due(&self) -> Option<Instant> {
        if !self.has_unsent() || self.unfinished.iter().map(|batch| batch.bytes).sum::<usize>() >= MAX_BYTES {
            return None;
        }
        let busy = self.unfinished.back().filter(|_| self.unfinished.len() >= FEW_BATCHES);
        let after_gap = |last: &Batch| last.sent + LEAST_GAP.max((last.sent - self.unfinished[0].sent) / 16);
        Some(busy.map_or_else(Instant::now, after_gap))
    }

    async fn send_batch(&mut self) -> Result<()> {
        let unsent = self.held.range((self.next - self.done) as usize..).zip(self.next..);
        let copies = unsent.map(|(copy, number)| (copy, self.whole.binary_search(&number).is_ok()));
        let (count, chunks) = self.packer.pack(copies, self.nats.client.max_payload())?;
        self.next += count as u64;
        let bytes = chunks.iter().map(Bytes::len).sum();
        self.unfinished.push_back(Batch { end: self.next, bytes, sent: Instant::now() });
        for chunk in chunks {
            _ = self.nats.client.publish(self.inbox.clone(), chunk).await;
        }
        Ok(())
    }
}
