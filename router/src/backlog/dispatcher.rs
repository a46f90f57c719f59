//! Publishes each copy if its recipient has room, and otherwise parks it in the backlog.
//!
//! Once a recipient has a parked copy, its later ones are parked too, to keep their order. Only the mover knows when
//! it has published them all, so the dispatcher keeps asking it who still waits. In steady traffic, more copies are
//! parked while the answer is on its way. So if an answer shows that a recipient would have caught up but for those,
//! the dispatcher asks once more, and routes nothing until that answer has come.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout};

use crate::backlog::page::{self, Page};
use crate::backlog::parts;
use crate::backlog::question::{Question, checksum};
use crate::backlog::stream::Backlog;
use crate::error::{Result, Warning};
use crate::monitor::metrics::Metrics;
use crate::names::Recipient;
use crate::nats::connection::{Nats, PAUSE};
use crate::nats::streams::{Storage, Stream};
use crate::output::copies::Outgoing;
use crate::output::outbox::Outbox;
use crate::output::reserve;

/// A page ends when it has this much beside its last message.
const PAGE_BYTES: usize = 256 << 10;
/// Routing waits for an answer at most this long, and at most once a second.
const LONGEST_WAIT: Duration = Duration::from_millis(250);
const WAIT_PERIOD: Duration = Duration::from_secs(1);

/// Who waits, unless that is unknown, and how long the answer took.
type Reply = (Option<HashSet<u32>>, Duration);

/// The way out.
pub struct Dispatcher {
    pub(crate) outbox: Outbox,
    nats: Nats,
    storage: Storage,
    metrics: Arc<Metrics>,
    /// The copies for the next page, and about their size without the last message.
    page: Vec<Outgoing>,
    page_bytes: usize,
    /// The size of the pages that were written since the last settling.
    pub(crate) unsettled_bytes: usize,
    /// The backlog at the last look.
    backlog: Backlog,
    /// What may be written to the backlog before another look at how full it is.
    credit: u64,
    /// The sequence number of the last page that may hold copies from this source.
    written: u64,
    /// Who waited at the mover's last answer. Until the first answer, anyone may.
    waiting: Option<HashSet<u32>>,
    /// Who has had copies parked that no answer covers: since the last question, and before it.
    since: HashSet<Recipient>,
    before: HashSet<Recipient>,
    question: Option<JoinHandle<Reply>>,
    asked: Instant,
    /// Whether a recipient has begun to lag since then.
    has_news: bool,
    /// How long routing is to wait for the next answer, and from when on it may.
    wait: Option<Duration>,
    may_wait: Instant,
    trouble: Warning,
}

impl Dispatcher {
    /// Without `storage`, it sends over core NATS, and parks nothing.
    pub async fn open(nats: Nats, storage: Option<&Storage>, metrics: Arc<Metrics>) -> Result<Self> {
        let info = if storage.is_some() { Stream::Backlog.info(&nats).await? } else { None }.unwrap_or_default();
        let backlog = Backlog::of(&nats, &info);
        let mut this = Self {
            outbox: Outbox::open(&nats, storage, Arc::clone(&metrics)).await?,
            nats,
            storage: storage.cloned().unwrap_or_default(),
            metrics,
            page: Vec::new(),
            page_bytes: 0,
            unsettled_bytes: 0,
            credit: 0,
            written: backlog.last,
            waiting: (backlog.count == 0).then(HashSet::new),
            backlog,
            since: HashSet::new(),
            before: HashSet::new(),
            question: None,
            asked: Instant::now(),
            has_news: false,
            wait: Some(LONGEST_WAIT),
            may_wait: Instant::now(),
            trouble: Warning::default(),
        };
        this.review().await;
        this.wait = None;
        Ok(this)
    }

    /// Publishes or parks a copy. It is safe only after the next [`settle`](Self::settle).
    pub async fn send(&mut self, copy: Outgoing) {
        if self.question.as_ref().is_some_and(JoinHandle::is_finished) {
            self.take_answer(Duration::ZERO).await;
        }
        let copy = match copy.recipient() {
            Some(recipient) if self.is_parked(recipient) => Some(copy),
            _ => self.outbox.offer(copy).await,
        };
        if let Some(copy) = copy {
            self.park(copy).await;
        }
    }

    fn has_laggards(&self) -> bool {
        !(self.since.is_empty() && self.before.is_empty() && self.waiting.as_ref().is_some_and(HashSet::is_empty))
    }

    fn is_parked(&self, recipient: &Recipient) -> bool {
        self.has_laggards()
            && (self.waiting.as_ref().is_none_or(|waiting| waiting.contains(&checksum(recipient)))
                || self.since.contains(recipient)
                || self.before.contains(recipient))
    }

    async fn park(&mut self, copy: Outgoing) {
        if let Some(last) = self.page.last().filter(|last| !Arc::ptr_eq(&last.original, &copy.original)) {
            self.page_bytes += last.original.bytes();
        }
        if self.page_bytes >= PAGE_BYTES.min(self.nats.client.max_payload() / 4) {
            self.write_page().await;
        }
        let Some(recipient) = copy.recipient() else { return };
        self.page_bytes += recipient.subject().len() + copy.list.as_ref().map_or(0, |list| list.names.len());
        // The mover may be resting, and a recipient that was only a moment late should not wait for it.
        self.has_news |= !self.is_parked(recipient);
        self.since.insert(recipient.clone());
        self.metrics.parked.add(1);
        self.page.push(copy);
    }

    /// Returns once every copy so far is stored or parked.
    pub async fn settle(&mut self) {
        self.write_page().await;
        self.outbox.settle().await;
        self.unsettled_bytes = 0;
        self.review().await;
    }

    async fn write_page(&mut self) {
        let mut pause = Duration::from_millis(2);
        while !self.page.is_empty() {
            match self.try_write().await {
                Ok(true) => break,
                // The mover is making room.
                Ok(false) if pause < PAUSE => {}
                Ok(false) => self.trouble.tell("the backlog is full, and routing waits until it has room"),
                Err(error) => {
                    if error.is_store_full() {
                        _ = reserve::release(&self.nats).await;
                        // In a full store, copies for one who has left could hold up the others for good.
                        self.page.retain(|copy| copy.recipient().is_some_and(&self.outbox.is_served));
                    }
                    self.trouble.tell(error.within("copies are not in the backlog yet, and are sent again"));
                }
            }
            self.metrics.stall(pause).await;
            (self.credit, pause) = (0, PAUSE.min(pause * 2));
        }
        self.page.clear();
        self.page_bytes = 0;
    }

    /// Returns whether the page had room.
    async fn try_write(&mut self) -> Result<bool> {
        let page = page::encode(&Page::of(&self.page));
        let bytes = (page.len() + 2 * parts::HEADER_BYTES) as u64;
        if self.credit < bytes {
            let info = Stream::Backlog.restore(&self.nats, &self.storage).await?;
            self.backlog = Backlog::of(&self.nats, &info);
            self.credit = self.backlog.fill.credit(bytes);
        }
        let Some(left) = self.credit.checked_sub(bytes) else { return Ok(false) };
        self.credit = left;
        self.written = parts::write(&self.nats, &self.backlog.subject, page, None).await?.last;
        self.unsettled_bytes += bytes as usize;
        Ok(true)
    }

    /// Asks the mover who still waits, if that is due. All parked copies must be in the backlog by now.
    async fn review(&mut self) {
        let wait = self.wait.filter(|_| Instant::now() >= self.may_wait);
        let is_due = wait.is_some() || self.has_news || self.asked.elapsed() >= PAUSE;
        if self.question.is_some() || !self.has_laggards() || !is_due {
            return;
        }
        self.has_news = false;
        self.before.extend(self.since.drain());
        let (nats, question, asked) =
            (self.nats.clone(), Question { through: Some(self.written), saves: false }, Instant::now());
        let id = self.backlog.id;
        let reply =
            async move { (question.ask(&nats, id).await.ok().and_then(|answer| answer.waiting), asked.elapsed()) };
        (self.question, self.asked) = (Some(tokio::spawn(reply)), asked);
        if let Some(wait) = wait {
            (self.wait, self.may_wait) = (None, asked + WAIT_PERIOD);
            self.take_answer(wait).await;
        }
    }

    async fn take_answer(&mut self, wait: Duration) {
        let Some(question) = &mut self.question else { return };
        let reply = if wait.is_zero() { question.now_or_never() } else { timeout(wait, question).await.ok() };
        let Some(reply) = reply else { return };
        self.question = None;
        if let Ok((Some(waiting), time)) = reply {
            let is_nearly_done = self.since.iter().any(|recipient| !waiting.contains(&checksum(recipient)));
            self.wait = is_nearly_done.then(|| LONGEST_WAIT.min(2 * time));
            self.waiting = Some(waiting);
            self.before.clear();
        }
    }
}
