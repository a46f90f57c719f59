//! Publishes parked copies as their recipients make room, and counts those that they miss.
//!
//! The mover works in rounds, and each round makes passes over the backlog's pages. A pass serves every recipient
//! that is due and whose cursor it meets, until that recipient has no more room. So those who come back together
//! share one reading. A round has three kinds of pass:
//!
//! 1. One over the new pages, which counts their copies, and serves those for whom nothing waited before.
//! 2. One from the cursor of each recipient that has room, or whose next copy is past its retention.
//! 3. If the backlog is too full, one over the oldest pages, in which a copy that has no room is missed.
//!
//! Pages are deleted only after the ledger is saved. A mover that takes over repeats what was done since the last save,
//! and the stream of copies drops the repeats by their ids.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use serde_json::json;
use tokio::time::Instant;

use crate::backlog::dispatcher::backlog_fill;
use crate::backlog::expiry::Expiry;
use crate::backlog::ledger::{Cursor, Ledger};
use crate::backlog::missed::{MISSED, Missed};
use crate::backlog::page::{self, Page};
use crate::backlog::parts::{self, Whole};
use crate::error::{Error, Result, Warning, warn};
use crate::names::Recipient;
use crate::nats::connection::{Nats, number};
use crate::nats::streams::{BacklogNote, Stream};
use crate::output::copies::Outgoing;
use crate::output::outbox::Outbox;
use crate::output::reserve;
use crate::output::room::Fill;
use crate::router::Router;

/// A pass ends after this much, so that the others get their turn.
const PASS_BYTES: u64 = 8 << 20;
/// About how much a pass asks for at a time.
const AHEAD_BYTES: u64 = 1 << 20;
/// About the size of a notice.
const NOTICE_BYTES: u64 = 512;
const SAVE_PERIOD: Duration = Duration::from_secs(1);

/// How much of the backlog is kept for sure. The rest is room for writers while the mover deletes the oldest pages.
pub(crate) fn kept_bytes(fill: Fill) -> u64 {
    fill.limit / 4 * 3
}

pub(super) struct Mover {
    router: Arc<Router>,
    nats: Nats,
    outbox: Outbox,
    pub(super) ledger: Ledger,
    /// The last sequence number of the ledger's stream, and when it was written.
    saved: (u64, Instant),
    is_changed: bool,
    /// Whether a save has failed, after which another router may be the mover.
    pub(super) is_deposed: bool,
    /// Whether the last round left new pages unread.
    pub(super) has_unscanned: bool,
    /// Of the backlog's stream at the start of the round: its first sequence number, and how many pages to ask for.
    first: u64,
    ahead: usize,
    /// The retention of those who have none of their own.
    retention: Duration,
    expiry: Expiry,
    /// What has been missed since the log last said so.
    unlogged: HashMap<Recipient, u64>,
    losses: Warning,
    laggards: Warning,
}

/// One reading of some pages.
#[derive(Default)]
struct Pass {
    /// Those that it serves.
    served: HashSet<Recipient>,
    /// Whether its pages must go.
    is_forced: bool,
    /// Whether a copy was moved or dropped, or a recipient began to lag.
    is_eventful: bool,
}

impl Mover {
    pub(super) async fn take_over(router: &Arc<Router>, nats: &Nats) -> Result<Self> {
        let storage = &router.settings.storage;
        Stream::Ledger.restore(nats, storage).await?;
        let (ledger, last) = Ledger::load(nats).await?;
        let mut mover = Self {
            router: Arc::clone(router),
            nats: nats.clone(),
            outbox: Outbox::open(nats, Some(storage), Arc::clone(&router.metrics)).await?,
            ledger,
            saved: (last, Instant::now()),
            is_changed: false,
            is_deposed: false,
            has_unscanned: true,
            first: 1,
            ahead: 1,
            retention: Duration::ZERO,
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
            tracing::warn!(subscriber = %recipient, missed = count, "{recipient} has missed {count} copies past its retention");
        }
    }

    async fn make_passes(&mut self) -> Result<bool> {
        self.has_unscanned = true;
        let info = Stream::Backlog.restore(&self.nats, &self.router.settings.storage).await?;
        if info["cluster"].is_object() && info["cluster"]["leader"].as_str().is_none_or(str::is_empty) {
            return Err(Error::new("its stream has no leader"));
        }
        let [first, last, count] = ["first_seq", "last_seq", "messages"].map(|name| number(&info["state"][name]));
        let (note, fill) = (BacklogNote::of(&info["config"]), backlog_fill(&self.nats, &info));
        (self.first, self.retention) = (first.max(1), note.retention());
        self.ahead = (AHEAD_BYTES * count / fill.used.max(1)).clamp(2, 256) as usize;
        self.follow_stream(note.id, last);

        let mut due = self.find_due().await;
        if (last > self.ledger.scanned || !due.is_empty()) && self.saved.1.elapsed() > 2 * SAVE_PERIOD {
            // This router may have been stopped or cut off for a while, and another may be the mover by now.
            self.save().await?;
        }
        let (mut is_eventful, scanned) = (false, self.ledger.scanned);
        while let Some(&(start, _)) = due.first() {
            is_eventful |= self.pass(start..=scanned, PASS_BYTES, &mut due, false).await?.is_eventful;
        }
        is_eventful |= self.pass(scanned + 1..=last, PASS_BYTES, &mut due, false).await?.is_eventful;
        // A value that lacks its last parts cannot be scanned, and is nothing to wait for.
        self.has_unscanned = (scanned + 1..last).contains(&self.ledger.scanned);

        let excess = fill.used.saturating_sub(kept_bytes(fill) + fill.limit / 32);
        if excess > 0 {
            let cursors = self.ledger.recipients.iter().filter_map(|(own, lag)| Some((lag.next?.place.0, own.clone())));
            let (mut everyone, bytes) = (cursors.collect(), fill.used - kept_bytes(fill));
            self.pass(self.first..=self.ledger.scanned, bytes, &mut everyone, true).await?;
        }
        let is_expiring = self.expire_stored_copies().await?;
        if !is_expiring {
            self.send_notices().await;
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
        if floor.min(scanned) > self.first {
            Stream::Backlog.purge(&self.nats, json!({"seq": floor.min(scanned)})).await?;
        }
        if floor > scanned && scanned >= self.first {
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
        let retention = self.router.roster().retention(recipient, self.retention);
        retention.is_some_and(|retention| made.elapsed().is_ok_and(|age| age > retention))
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

    /// Reads about `bytes` of these pages, and serves those of `due` whose cursors it meets, whom it takes out of `due`.
    async fn pass(
        &mut self,
        pages: std::ops::RangeInclusive<u64>,
        mut bytes: u64,
        due: &mut BTreeSet<(u64, Recipient)>,
        is_forced: bool,
    ) -> Result<Pass> {
        let (start, end) = (self.first.max(*pages.start()), *pages.end());
        let (mut pass, is_scan) = (Pass { is_forced, ..Pass::default() }, end > self.ledger.scanned);
        // A page that a scan misses is scanned in the next round, but one that another pass misses counts as lost.
        let patience = if is_scan { Duration::ZERO } else { parts::PATIENCE };
        let mut wholes = std::pin::pin!(parts::read(&self.nats, Stream::Backlog, start..=end, self.ahead, patience));
        let mut join = |pass: &mut Pass, page: u64| {
            while due.first().is_some_and(|(own, _)| *own <= page) {
                pass.served.extend(due.pop_first().map(|(_, recipient)| recipient));
            }
        };
        join(&mut pass, start);
        let mut read = start - 1;
        while is_scan || is_forced || !pass.served.is_empty() {
            let Some(whole) = wholes.try_next().await? else {
                read = end;
                break;
            };
            // The oldest pages are read only as far as they must go.
            let size = (whole.bytes.len() + parts::HEADER_BYTES) as u64;
            if size > bytes && read >= start {
                break;
            }
            (read, bytes) = (whole.last, bytes.saturating_sub(size));
            join(&mut pass, whole.first);
            self.serve(whole, &mut pass).await;
        }
        for recipient in std::mem::take(&mut pass.served) {
            let Some(lag) = self.ledger.recipients.get_mut(&recipient) else { continue };
            lag.next.iter_mut().for_each(|next| next.place = next.place.max((read + 1, 0)));
            self.is_changed = true;
            if read >= self.ledger.scanned {
                // Someone has deleted or damaged the pages that held these.
                let lost = std::mem::take(&mut lag.waiting);
                lag.next = None;
                self.miss(&recipient, Missed::unknown(lost), lost);
            }
        }
        Ok(pass)
    }

    async fn serve(&mut self, whole: Whole, pass: &mut Pass) {
        let is_new = whole.first > self.ledger.scanned;
        if is_new {
            (self.ledger.scanned, self.is_changed) = (whole.last, true);
        }
        let mut page = match page::decode::<Page>(&whole.bytes) {
            Ok(page) => page,
            Err(error) => return warn(error.within(format_args!("page {} of the backlog is left out", whole.first))),
        };
        let (time, purged) = (page.time, std::mem::take(&mut page.purged));
        let copies = page.into_copies();
        let cursor =
            |index, copy: &Outgoing| Cursor { place: (whole.first, index), time, bytes: copy.original.bytes() as u64 };
        if is_new {
            for recipient in purged {
                self.ledger.recipients.remove(&recipient);
                pass.served.remove(&recipient);
            }
            for (index, copy) in copies.iter().enumerate() {
                let Some(recipient) = copy.recipient() else { continue };
                let lag = self.ledger.recipients.entry(recipient.clone()).or_default();
                lag.waiting += 1;
                if lag.next.is_none() {
                    lag.next = Some(cursor(index, copy));
                    pass.served.insert(recipient.clone());
                    pass.is_eventful = true;
                }
            }
        }
        for (index, copy) in copies.into_iter().enumerate() {
            let Some(recipient) = copy.recipient().filter(|own| pass.served.contains(own)).cloned() else { continue };
            let here = cursor(index, &copy);
            if !self.serve_copy(&recipient, copy, here, pass).await {
                pass.served.remove(&recipient);
            }
        }
    }

    /// Publishes or drops a copy, unless it must wait. Returns whether the pass goes on for its recipient.
    async fn serve_copy(&mut self, recipient: &Recipient, copy: Outgoing, here: Cursor, pass: &mut Pass) -> bool {
        let is_expired = self.is_expired(recipient, here.time);
        let Some(lag) = self.ledger.recipients.get_mut(recipient) else { return false };
        if lag.next.is_none_or(|next| here.place < next.place) {
            return lag.next.is_some();
        }
        let refused = match is_expired {
            true => Some(copy),
            false => self.outbox.offer_after(copy, || lag.take_notice(recipient)).await,
        };
        if refused.is_some() && !is_expired && !pass.is_forced {
            self.is_changed |= lag.next.replace(here) != Some(here);
            let waiting = lag.waiting;
            self.laggards
                .tell(format_args!("{recipient} lags behind, and {waiting} of its copies wait in the backlog"));
            return false;
        }
        lag.waiting -= 1;
        lag.next = (lag.waiting > 0).then_some(Cursor { place: (here.place.0, here.place.1 + 1), ..here });
        (self.is_changed, pass.is_eventful) = (true, true);
        let goes_on = lag.next.is_some();
        if let Some(Outgoing { original, .. }) = refused {
            let is_notice = original.marks.iter().any(|(name, _)| AsRef::<str>::as_ref(name) == MISSED);
            match is_notice.then(|| Missed::read(&original.payload)).flatten() {
                Some(told) => self.miss(recipient, told, 0),
                None => {
                    self.miss(recipient, Missed::one(original.id.as_deref(), Some(&original.subject), here.time), 1)
                }
            }
        }
        goes_on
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
        let (expired, has_more) = self.expiry.find(&self.router, &self.nats, &self.ledger, self.retention).await?;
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
    async fn send_notices(&mut self) {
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
    }

    /// Stores the ledger, once all the copies that it counts as published are stored.
    pub(super) async fn save(&mut self) -> Result<()> {
        self.outbox.settle().await;
        match self.ledger.save(&self.nats, self.saved.0).await {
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
