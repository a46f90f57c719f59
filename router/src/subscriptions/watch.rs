//! Keeps a router's subscriptions the same as the bucket's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::task::block_in_place;
use tokio::time::{Instant, sleep};

use crate::error::{Result, Warning};
use crate::nats::connection::{PAUSE, number};
use crate::nats::streams::Stream;
use crate::router::{Progress, Router};
use crate::site::heartbeat;
use crate::subscriptions::bucket::{Change, Reader};
use crate::subscriptions::table::{Slot, Table};

const AUDIT_PERIOD: Duration = Duration::from_secs(2);
/// How long a router may take to notice that a key has gone without a marker: a period, and a pull on either side.
pub(crate) const NOTICE_TIME: Duration = Duration::from_secs(4);

#[derive(Default)]
struct Key {
    revision: u64,
    /// The last reading of the whole bucket that met it.
    reading: u64,
    slot: Slot,
}

struct Watch {
    router: Arc<Router>,
    keys: HashMap<String, Key>,
    /// The revision last read.
    read: u64,
    reading: u64,
    /// Whether keys that the present reading has not met are yet to be removed.
    must_sweep: bool,
    /// Tells one bucket from another of the same name.
    created: Value,
    table: Table,
}

pub(crate) async fn run(router: Arc<Router>) -> Result<()> {
    let (keys, created, table) = (HashMap::new(), Value::Null, Table::new(Arc::clone(&router)));
    let mut watch = Watch { router, keys, read: 0, reading: 0, must_sweep: false, created, table };
    let mut trouble = Warning::default();
    loop {
        if let Err(error) = watch.follow().await {
            trouble.tell(error.within("cannot follow the subscriptions for now"));
            sleep(PAUSE).await;
        }
    }
}

impl Watch {
    /// Reads on until something calls for a new reader.
    async fn follow(&mut self) -> Result<()> {
        let router = Arc::clone(&self.router);
        let (nats, session) = (&router.nats, router.nats.session());
        // From here on `--wait` asks this router, and what was written before is read below.
        heartbeat::beat(&router).await?;
        let (mut goal, mut count) = self.audit().await?;
        // A server that crashed may have other keys than before, and as many.
        if !self.must_sweep && session != router.progress.borrow().session {
            self.start_over();
        }
        // If an entry broke the last connection, it is the next one.
        if let Some(change) = Change::fetch(nats, ">", self.read + 1).await? {
            self.apply(change);
        }
        let mut reader = Reader::open(nats, ">", self.read + 1).await?;
        let mut audited = Instant::now();
        loop {
            if reader.left == 0 && self.read >= goal {
                // A purge, an expiry or the compaction of deleted keys leaves no trace but in this count.
                if !self.must_sweep && self.read == goal && self.keys.len() as u64 > count {
                    self.start_over();
                    return Ok(());
                }
                self.finish(session);
            }
            match reader.next().await? {
                Some(change) => self.apply(change),
                None if reader.left == 0 && self.read >= goal => {}
                // Only the bucket can tell whether the changes that did not come are late or gone.
                None if Change::fetch(nats, ">", self.read + 1).await?.is_some() => return Ok(()),
                None => (reader.left, self.read) = (0, self.read.max(goal)),
            }
            if nats.session() != session {
                return Ok(());
            }
            if audited.elapsed() > AUDIT_PERIOD && self.read >= goal && reader.left == 0 {
                self.finish(session);
                let reading = self.reading;
                ((goal, count), audited) = (self.audit().await?, Instant::now());
                if reading != self.reading {
                    return Ok(());
                }
            }
        }
    }

    /// The bucket's last revision, and its number of keys then.
    async fn audit(&mut self) -> Result<(u64, u64)> {
        let mut info = Stream::Bucket.restore(&self.router.nats, &self.router.settings.storage).await?;
        let [last, count] = ["last_seq", "num_subjects"].map(|name| number(&info["state"][name]));
        if info["created"] != self.created || last < self.read {
            self.created = info["created"].take();
            self.keys.values_mut().for_each(|key| key.revision = 0);
            self.router.progress.send_replace(Progress::default());
            self.start_over();
        }
        Ok((last, count))
    }

    fn start_over(&mut self) {
        (self.read, self.reading, self.must_sweep) = (0, self.reading + 1, true);
    }

    /// Removes what has gone, and makes it known that the router has caught up.
    fn finish(&mut self, session: Option<u64>) {
        if std::mem::take(&mut self.must_sweep) {
            for (name, mut key) in self.keys.extract_if(|_, key| key.reading != self.reading) {
                self.table.put(name, None, 0, &mut key.slot);
            }
            self.admit();
        }
        self.table.remove_retired();
        let progress = Progress { revision: self.read, session };
        if self.router.progress.borrow().session.is_none() {
            block_in_place(|| self.router.engine.prepare());
        }
        self.router.progress.send_if_modified(|old| std::mem::replace(old, progress) != progress);
    }

    fn apply(&mut self, Change { key: name, value, revision }: Change) {
        self.read = revision;
        let key = self.keys.entry(name.clone()).or_default();
        key.reading = self.reading;
        if key.revision < revision {
            key.revision = revision;
            self.table.put(name, value, revision, &mut key.slot);
            self.admit();
        }
    }

    /// Puts in force the entries that were past their subscriber's limit, and no longer are.
    fn admit(&mut self) {
        while let Some((revision, (name, value))) = self.table.next_admitted() {
            self.table.install(&name, Some(value), revision, &mut self.keys.entry(name.clone()).or_default().slot);
        }
    }
}
