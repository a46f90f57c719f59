//! Publishes parked copies as their recipients make room, and counts those that they miss.
//!
//! The mover works in rounds, and each round makes passes over the backlog's pages. A pass serves every recipient
//! that is due and whose cursor it meets, until that recipient has no more room. So those who come back together
//! share one reading. A round has three kinds of pass:
//!
//! 1. One from the cursor of each recipient that has room, or whose next copy is past its retention.
//! 2. A scan of the new pages, which counts their copies, and serves those for whom nothing waited before.
//! 3. If the backlog is too full, one over the oldest pages, in which a copy that has no room is missed.
//!
//! Pages are deleted only after the ledger is saved. A mover that takes over repeats what was done since the last save,
//! and the stream of copies drops the repeats by their ids.

mod pass;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::json;
use tokio::time::Instant;

use crate::backlog::expiry::{Expiry, is_past};
use crate::backlog::ledger::{Lag, Ledger};
use crate::backlog::missed::Missed;
use crate::backlog::stream::{Backlog, subject_of};
use crate::error::{Error, Result, Warning};
use crate::names::Recipient;
use crate::nats::connection::{Nats, number};
use crate::nats::streams::Stream;
use crate::output::outbox::Outbox;
use crate::output::reserve;
use crate::router::Router;

/// A pass ends after this much, so that the others get their turn.
const PASS_BYTES: u64 = 8 << 20;
/// About the size of a notice.
const NOTICE_BYTES: u64 = 512;
const SAVE_PERIOD: Duration = Duration::from_secs(1);

pub(super) struct Mover {
    router: Arc<Router>,
    nats: Nats,
    outbox: Outbox,
    pub(super) ledger: Ledger,
    /// Where the ledger is saved.
    subject: String,
    /// The last sequence number of the ledger's stream, and when it was written.
    saved: (u64, Instant),
    is_changed: bool,
    /// Whether a save has failed, after which another router may be the mover.
    pub(super) is_deposed: bool,
    /// Whether the last round left new pages unread.
    pub(super) has_unscanned: bool,
    /// The backlog's stream at the start of the round.
    pub(super) backlog: Backlog,
    expiry: Expiry,
    /// What has been missed since the log last said so.
    unlogged: HashMap<Recipient, u64>,
    losses: Warning,
    laggards: Warning,
}

impl Mover {
    pub(super) async fn take_over(router: &Arc<Router>, nats: &Nats, backlog: Backlog) -> Result<Self> {
        let storage = &router.settings.storage;
        let subject = subject_of(&Stream::Ledger.restore(nats, storage).await?);
        let (ledger, last) = Ledger::load(nats).await?;
        let mut mover = Self {
            router: Arc::clone(router),
            nats: nats.clone(),
            outbox: Outbox::open(nats, Some(storage), Arc::clone(&router.metrics)).await?,
            ledger,
            subject,
            saved: (last, Instant::now()),
            is_changed: false,
            is_deposed: false,
            has_unscanned: true,
            backlog,
            expiry: Expiry::default(),
            unlogged: HashMap::new(),
            losses: Warning::default(),
            laggards: Warning::default(),
        };
        mover.save().await?;
        Ok(mover)
    }

    /// Returns whether anything has happened, so that the next round should come soon.
    pub(super) async fn round(&mut self) -> Result<bool> {
        let outcome = self.make_passes().await;
        self.outbox.settle().await;
        if !self.unlogged.is_empty() && self.losses.take_turn() {
            self.log_losses();
        }
        outcome
    }

    /// Saves and logs what is left, before the router ends.
    pub(super) async fn finish(mut self) -> Result<()> {
        self.log_losses();
        if self.is_changed { self.save().await } else { Ok(()) }
    }

    fn log_losses(&mut self) {
        for (recipient, count) in self.unlogged.drain() {
            let news = format!("{recipient} has missed {count} copies");
            tracing::warn!(subscriber = %recipient, missed = count, "{news}");
        }
    }

    async fn make_passes(&mut self) -> Result<bool> {
        self.has_unscanned = true;
        let info = Stream::Backlog.restore(&self.nats, &self.router.settings.storage).await?;
        if info["cluster"].is_object() && info["cluster"]["leader"].as_str().is_none_or(str::is_empty) {
            return Err(Error::new("its stream has no leader"));
        }
        self.backlog = Backlog::of(&self.nats, &info);
        let Backlog { id, fill, first, last, count, .. } = self.backlog;
        self.follow_stream(id, last);

        let mut due = self.find_due().await;
        let (mut is_eventful, scanned) = (false, self.ledger.scanned);
        while let Some(&(start, _)) = due.first() {
            is_eventful |= self.pass(start..=scanned, PASS_BYTES, &mut due, false).await?;
        }
        is_eventful |= self.pass(scanned + 1..=last, PASS_BYTES, &mut due, false).await?;
        // A value that lacks its last parts cannot be scanned, and is nothing to wait for.
        self.has_unscanned = (scanned + 1..last).contains(&self.ledger.scanned);

        let excess = fill.used.saturating_sub(self.backlog.kept_bytes() + fill.limit / 32);
        if excess > 0 {
            let cursors = self.ledger.recipients.iter().filter_map(|(own, lag)| Some((lag.next?.place.0, own.clone())));
            let (mut everyone, bytes) = (cursors.collect(), fill.used - self.backlog.kept_bytes());
            self.pass(self.backlog.first..=self.ledger.scanned, bytes, &mut everyone, true).await?;
        }
        let is_expiring = self.expire_stored_copies().await?;
        if !is_expiring {
            self.send_notices().await?;
        }
        let is_due = excess > 0 || self.saved.1.elapsed() > SAVE_PERIOD;
        if is_due && (self.is_changed || count > 0 && self.ledger.floor() > first) {
            self.save().await?;
            self.delete_pages().await?;
        }
        Ok(is_eventful || is_expiring || self.has_unscanned || excess > 0)
    }

    /// Deletes the pages that nobody needs.
    async fn delete_pages(&self) -> Result<()> {
        // nats-server 2.9 empties the whole stream for a purge up to 1 or past its end, with any page that has just come.
        let (floor, scanned) = (self.ledger.floor(), self.ledger.scanned);
        if floor.min(scanned) > self.backlog.first {
            Stream::Backlog.purge(&self.nats, json!({"seq": floor.min(scanned)})).await?;
        }
        if floor > scanned && scanned >= self.backlog.first {
            Stream::Backlog.delete(&self.nats, scanned).await?;
        }
        Ok(())
    }

    /// Notices a stream that has been made anew, or has lost its last pages in a crash. The copies that were in them
    /// are found missing when their recipients' cursors come to the end.
    fn follow_stream(&mut self, id: u32, last: u64) {
        let kept = if id == self.ledger.stream { last } else { 0 };
        if kept < self.ledger.scanned || id != self.ledger.stream {
            (self.ledger.stream, self.ledger.scanned, self.is_changed) = (id, kept, true);
            for next in self.ledger.recipients.values_mut().filter_map(|lag| lag.next.as_mut()) {
                next.place = next.place.min((kept + 1, 0));
            }
        }
    }

    fn is_expired(&self, recipient: &Recipient, made: SystemTime) -> bool {
        is_past(made, self.router.roster().retention(recipient, self.backlog.retention))
    }

    /// Those who have room or have a copy to miss, by the pages of their cursors.
    async fn find_due(&mut self) -> BTreeSet<(u64, Recipient)> {
        let mut due = BTreeSet::new();
        for (recipient, lag) in &self.ledger.recipients {
            let Some(next) = lag.next else { continue };
            if self.is_expired(recipient, next.time) || self.outbox.is_hungry(recipient, next.bytes).await {
                due.insert((next.place.0, recipient.clone()));
            }
        }
        due
    }

    /// Notes what a recipient is to be told. `new` copies of that have not been counted before.
    fn miss(&mut self, recipient: &Recipient, missed: Missed, new: u64) {
        let lag = self.ledger.recipients.entry(recipient.clone()).or_default();
        lag.untold.add(missed);
        lag.missed += new;
        self.is_changed = true;
        if new > 0 {
            *self.unlogged.entry(recipient.clone()).or_default() += new;
            self.router.metrics.missed.add(new);
        }
    }

    /// Deletes the published copies that have waited past their retention. Returns whether more of them are left.
    async fn expire_stored_copies(&mut self) -> Result<bool> {
        let (expired, has_more) =
            self.expiry.find(&self.router, &self.nats, &self.ledger, self.backlog.retention).await?;
        if expired.is_empty() {
            return Ok(false);
        }
        // The ledger has them first, so that a crash cannot leave a copy deleted and uncounted.
        let mut before = HashMap::new();
        for copy in &expired {
            let untold = &mut self.ledger.recipients.entry(copy.recipient.clone()).or_default().untold;
            before.entry(copy.recipient.clone()).or_insert_with(|| untold.clone());
            untold.add(copy.missed.clone());
        }
        self.save().await?;
        for (recipient, untold) in before {
            self.ledger.recipients.entry(recipient).or_default().untold = untold;
        }
        self.is_changed = true;
        for copy in Expiry::delete(&self.nats, expired).await {
            self.miss(&copy.recipient, copy.missed, copy.new);
        }
        Ok(has_more)
    }

    /// Tells those who have room what they have missed. The others are told before their next copy.
    async fn send_notices(&mut self) -> Result<()> {
        if self.ledger.recipients.values().any(|lag| lag.untold.missed > 0 && lag.waiting == 0) {
            self.confirm_office().await?;
        }
        for (recipient, lag) in &mut self.ledger.recipients {
            if lag.untold.missed > 0 && lag.waiting == 0 && self.outbox.is_hungry(recipient, NOTICE_BYTES).await {
                let untold = lag.untold.clone();
                let Some(notice) = lag.take_notice(recipient) else { continue };
                if self.outbox.offer(notice).await.is_some() {
                    lag.untold = untold;
                }
                self.is_changed = true;
            }
        }
        Ok(())
    }

    /// Fails if another router has become the mover, as one may have while this one was stopped or cut off.
    async fn confirm_office(&mut self) -> Result<()> {
        if self.saved.1.elapsed() > 2 * SAVE_PERIOD { self.save().await } else { Ok(()) }
    }

    /// Stores the ledger, once all the copies that it counts as published are stored.
    pub(super) async fn save(&mut self) -> Result<()> {
        self.outbox.settle().await;
        self.ledger.recipients.retain(|_, lag| *lag != Lag::default());
        match self.ledger.save(&self.nats, &self.subject, self.saved.0).await {
            Ok(last) => (self.saved, self.is_changed) = ((last, Instant::now()), false),
            // Only moving copies and deleting pages can make room, so the mover goes on without.
            Err(error) if error.is_store_full() => {
                _ = reserve::release(&self.nats).await;
                // A message that goes past an account's limit uses up its sequence number.
                let info = Stream::Ledger.info(&self.nats).await?.unwrap_or_default();
                self.saved = (number(&info["state"]["last_seq"]), Instant::now());
            }
            Err(error) => {
                self.is_deposed = true;
                return Err(error);
            }
        }
        Ok(())
    }
}
