//! Keeps a summary of this site's subscriptions in the bucket of the site upstream.
//!
//! Of the replicas that share a link, the oldest writes. It compares what is wanted with what is there, so a new
//! writer, a failed write and a changed bucket all need the same cure.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use crate::error::{Error, Result, Warning};
use crate::names::LINK;
use crate::nats::connection::{Nats, PAUSE};
use crate::nats::streams::{Storage, Stream};
use crate::router::{Awaited, Question, Router};
use crate::settings::Upstream;
use crate::site::presence::{self, Asker, Status};
use crate::subscriptions::bucket::{self, Entry, Reader};

const AUDIT_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Link {
    router: Arc<Router>,
    site: String,
    upstream: Asker,
    /// The other replica that writes, if one does.
    writer: Option<String>,
    /// The summary's lines by its own keys, as they are stored, each with whether it may read a header.
    wanted: HashMap<u64, (Bytes, bool)>,
    /// Whether a router upstream is of a release that gives subscriptions no headers.
    lacks_headers: bool,
    /// This link's keys upstream, with `None` for a deleted one.
    stored: HashMap<String, Option<Bytes>>,
    /// Of the bucket upstream: when it was made, the last revision read, and the last read or written.
    created: Value,
    read: u64,
    revision: u64,
}

impl Link {
    /// Returns the link, and its name upstream.
    pub(crate) async fn connect(router: &Arc<Router>, upstream: &Upstream) -> Result<(Self, String)> {
        let (site, partition) =
            (presence::site(&router.nats, &router.settings.storage).await?, router.settings.partition);
        let mut name = upstream.site.clone().unwrap_or_else(|| site.clone());
        if partition.count() > 1 {
            name = format!("{name}-{}", partition.token());
        }
        let subscriber = format!("{LINK}{name}");
        let nats = Nats::connect(&upstream.connection, &subscriber).await?;
        let other = presence::site(&nats, &Storage::default()).await?;
        router.status().upstreams.insert(other.clone());
        router.status().link = Some((other, name.clone()));
        let mut link = Self {
            router: Arc::clone(router),
            site,
            upstream: Asker { nats, name: subscriber },
            writer: None,
            wanted: HashMap::new(),
            lacks_headers: false,
            stored: HashMap::new(),
            created: Value::Null,
            read: 0,
            revision: 0,
        };
        let above = link.upstream.survey().await?;
        link.check(&above)?;
        Ok((link, name))
    }

    /// Refuses routers upstream that feed on this site, or would read the summary otherwise.
    fn check(&mut self, above: &[Status]) -> Result<()> {
        if !above.is_empty() {
            self.lacks_headers = above.iter().any(|status| status.version.is_empty());
        }
        let mut own = self.router.status();
        let direct = own.link.iter().map(|(site, _)| site);
        own.upstreams = above.iter().flat_map(|status| &status.upstreams).chain(direct).cloned().collect();
        if own.upstreams.contains(&self.site) {
            return Err(Error::new(
                "the upstream is this site or gets messages from it, so they would go round for ever",
            ));
        }
        if above.iter().any(|status| status.dialect != own.dialect) {
            return Err(Error::new(
                "a router upstream has other --ignore-namespaces or --costs, and would lose matches",
            ));
        }
        Ok(())
    }

    pub(crate) async fn run(mut self, mut questions: mpsc::UnboundedReceiver<Question>) -> Result<()> {
        let (mut progress, mut trouble) = (self.router.progress.subscribe(), Warning::default());
        let (mut asked, mut audit_at) = (Vec::new(), Instant::now());
        loop {
            tokio::select! {
                _ = questions.recv_many(&mut asked, usize::MAX) => {}
                _ = progress.changed() => {}
                () = sleep_until(audit_at) => {}
            }
            self.router.wait_until_current().await;
            let is_due = Instant::now() >= audit_at;
            if is_due {
                if let Ok(above) = self.upstream.survey().await {
                    self.check(&above)?;
                }
                audit_at = Instant::now() + AUDIT_PERIOD;
            }
            if let Err(error) = self.update(is_due || !asked.is_empty()).await {
                trouble.tell(error.within("cannot bring the summary upstream up to date for now"));
                sleep(PAUSE).await;
                audit_at = Instant::now();
                continue;
            }
            let awaited = match &self.writer {
                Some(writer) => Awaited::Writer(writer.clone()),
                None => Awaited::Upstream(Box::new(self.upstream.clone()), self.revision),
            };
            asked.drain(..).for_each(|question| _ = question.send(awaited.clone()));
        }
    }

    async fn update(&mut self, with_audit: bool) -> Result<()> {
        if with_audit {
            let own = self.router.status().clone();
            let peers = self.router.peers().survey().await?;
            let elders = peers.into_iter().filter(|peer| peer.link == own.link && peer.id < own.id);
            self.writer = elders.map(|peer| peer.id).min();
            if self.writer.is_none() {
                self.read_back().await?;
            }
        }
        let start = Instant::now();
        let has_changed = self.take_changes();
        if self.writer.is_none() && (has_changed || with_audit) {
            let steps = self.plan();
            let planning = start.elapsed();
            // All additions are stored before the first removal, so the summary never covers less.
            for changes in steps {
                let written = bucket::write(&self.upstream.nats, &Storage::default(), changes.clone()).await?;
                self.revision = self.revision.max(written);
                self.stored.extend(changes);
            }
            // Planning looks at every line. Changes gather meanwhile, and it takes a fifth of a core at most.
            sleep(planning * 4).await;
        }
        Ok(())
    }

    fn take_changes(&mut self) -> bool {
        let changes = self.router.summary().map(|mut summary| summary.take_changes());
        let Some(changes) = changes else { return false };
        for line in &changes.added {
            let mut value = bucket::encode(&line.xpath, &line.namespaces, false);
            if value.len() > self.upstream.nats.client.max_payload() {
                value = everything();
            }
            self.wanted.insert(line.key, (value, may_read_headers(&line.xpath)));
        }
        changes.removed.iter().for_each(|key| _ = self.wanted.remove(key));
        !changes.added.is_empty() || !changes.removed.is_empty()
    }

    /// The additions, and the removals. Deleted keys are used again, so that the bucket does not grow.
    fn plan(&self) -> [Vec<(String, Option<Bytes>)>; 2] {
        let needs_all = self.lacks_headers && self.wanted.values().any(|(_, reads_headers)| *reads_headers);
        let all = needs_all.then(everything);
        let mut missing: HashSet<_> = self.wanted.values().map(|(line, _)| line).chain(&all).collect();
        let stale = self.stored.iter().filter(|(_, value)| value.as_ref().is_some_and(|value| !missing.remove(value)));
        let removals = stale.map(|(key, _)| (key.clone(), None)).collect();
        let keys = (0_u64..).map(|number| format!("{}.{number}", self.upstream.name));
        let free = keys.filter(|key| self.stored.get(key).is_none_or(Option::is_none));
        [missing.into_iter().zip(free).map(|(value, key)| (key, Some(value.clone()))).collect(), removals]
    }

    /// Learns what anyone has done to this link's keys.
    async fn read_back(&mut self) -> Result<()> {
        let (nats, keys) = (&self.upstream.nats, format!("{}.>", self.upstream.name));
        let created = Stream::Bucket.restore(nats, &Storage::default()).await?["created"].take();
        let mut reader = Reader::open(nats, &keys, 1).await?;
        if created != self.created || reader.left < self.stored.len() as u64 {
            (self.created, self.read, self.revision) = (created, 0, 0);
            self.stored.clear();
        } else if self.read > 0 {
            reader = Reader::open(nats, &keys, self.read + 1).await?;
        }
        let mut changes = Vec::new();
        reader.read_rest(&mut changes).await?;
        for change in changes {
            (self.read, self.revision) = (change.revision, self.revision.max(change.revision));
            self.stored.insert(change.key, change.value);
        }
        Ok(())
    }
}

/// The line that asks for every message.
fn everything() -> Bytes {
    let Entry { xpath, namespaces, results } = Entry::everything();
    bucket::encode(&xpath, &namespaces, results)
}

/// It may also say so of a line that reads none, which only brings the site more messages.
fn may_read_headers(xpath: &str) -> bool {
    let is_in_name = |sign: char| sign.is_alphanumeric() || "-_.:".contains(sign) || !sign.is_ascii();
    let is_subject = |rest: &str| rest.strip_prefix("subject").is_some_and(|after| !after.starts_with(is_in_name));
    xpath.trim_start().starts_with("selector:") || !xpath.split('$').skip(1).all(is_subject)
}

#[test]
fn only_the_subject_is_no_header() {
    for (xpath, reads) in
        [("/a", false), ("$subject='a' or $subject", false), ("$subject-id", true), ("/a[$Region]", true)]
    {
        assert_eq!(may_read_headers(xpath), reads, "{xpath}");
    }
    assert!(may_read_headers("selector: Region = 'eu'"));
}
