//! Keeps a router's subscriptions the same as the bucket's.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};
use xsieve::Namespaces;

use crate::bucket::{self, Change, Reader};
use crate::connection::{PAUSE, number};
use crate::error::{Error, Result, Warning, tell};
use crate::heartbeat;
use crate::names::{LINK, check_name, check_recipient};
use crate::router::{Progress, Router};
use crate::streams::Stream;
use crate::table::refuse_map;

const AUDIT_PERIOD: Duration = Duration::from_secs(2);
/// How long a router may take to notice that a key has gone without a marker: a period, and a pull on either side.
pub(crate) const NOTICE_TIME: Duration = Duration::from_secs(4);

#[derive(Default)]
struct Key {
    revision: u64,
    /// The last reading of the whole bucket that met it.
    reading: u64,
    /// `None` if it is deleted, refused, or another partition's.
    id: Option<u32>,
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
    /// Replaced lines of links. They stay until the watch has caught up: a reader that lags never sees a line that
    /// was itself replaced, and so may meet a removal before the line that makes up for it.
    retired: Vec<u32>,
}

pub(crate) async fn run(router: Arc<Router>) -> Result<()> {
    let (keys, created, retired) = (HashMap::new(), Value::Null, Vec::new());
    let mut watch = Watch { router, keys, read: 0, reading: 0, must_sweep: false, created, retired };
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
        if let Some(change) = Change::fetch(nats, self.read + 1).await? {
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
                None if Change::fetch(nats, self.read + 1).await?.is_some() => return Ok(()),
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
            for (name, key) in self.keys.extract_if(|_, key| key.reading != self.reading) {
                self.retired.extend(key.id);
                self.router.refused().remove(&name);
            }
        }
        for id in self.retired.drain(..) {
            self.router.table_mut().remove(id);
            self.router.summarise(Some(id), None);
        }
        let progress = Progress { revision: self.read, session };
        if self.router.progress.borrow().session.is_none() {
            self.router.table().engine.prepare();
        }
        self.router.progress.send_if_modified(|old| std::mem::replace(old, progress) != progress);
    }

    fn apply(&mut self, Change { key: name, value, revision }: Change) {
        self.read = revision;
        let (router, key) = (&self.router, self.keys.entry(name.clone()).or_default());
        key.reading = self.reading;
        if key.revision >= revision {
            return;
        }
        key.revision = revision;
        let (owner, own_name) = name.split_once('.').unwrap_or((&name, ""));
        if !router.settings.partition.has(owner) {
            return;
        }
        let named = check_recipient(owner).and_then(|()| check_name(own_name));
        let is_link = named.is_ok() && owner.starts_with(LINK);
        let entry = value.map(|value| named.and_then(|()| bucket::decode(&value)));

        let mut table = router.table_mut();
        let map_refusal = entry.iter().flatten().find_map(|(xpath, _)| refuse_map(&table.engine, xpath).err());
        // No summary has a map, so a link loses nothing by such an entry.
        let gets_all = is_link && map_refusal.is_none();
        let entry = map_refusal.map(Err).or(entry);
        let mut add = |(xpath, namespaces): (String, Namespaces)| {
            let id = table.add((owner, own_name), &xpath, &namespaces).map_err(|error| Error::new(error.cause()))?;
            Ok((id, xpath, namespaces))
        };
        let (added, refusal) = match entry.map(|entry| entry.and_then(&mut add)).transpose() {
            Ok(added) => (added, None),
            // A link must lose nothing, and its site matches again.
            Err(error) if gets_all => (add(("true()".into(), Namespaces::new())).ok(), Some(error)),
            Err(error) => (None, Some(error)),
        };
        let mut old = std::mem::replace(&mut key.id, added.as_ref().map(|(id, ..)| *id));
        self.retired.extend(old.take_if(|_| is_link));
        old.into_iter().for_each(|id| table.remove(id));
        drop(table);
        router.summarise(old, added);

        match refusal {
            Some(error) => {
                let outcome = if gets_all { "its link gets every message" } else { "it is ignored" };
                tell(format_args!("the entry {name} is refused, and {outcome}: {error}"));
                router.refused().insert(name, error.to_string());
            }
            None => _ = router.refused().remove(&name),
        }
    }
}
