//! Keeps the lines of this site's [interests](super::interests) in the bucket of the site upstream.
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

use crate::error::{Error, Result, Warning, inform};
use crate::names::LINK;
use crate::nats::connection::{Nats, PAUSE};
use crate::nats::streams::{Storage, Stream};
use crate::router::{Awaited, Question, Router};
use crate::settings::{LinkFormat, Upstream};
use crate::site::presence::{self, Asker, Status};
use crate::subscriptions::bucket::{self, Entry, Reader};

const AUDIT_PERIOD: Duration = Duration::from_secs(5);

pub(crate) struct Writer {
    router: Arc<Router>,
    site: String,
    upstream: Asker,
    /// The other replica that writes, if one does.
    elder: Option<String>,
    /// How far all the routers upstream can give answers that hold here.
    format: LinkFormat,
    /// Whether a router upstream is of a release that gives subscriptions no headers.
    lacks_headers: bool,
    /// This link's keys upstream, with `None` for a deleted one.
    stored: HashMap<String, Option<Bytes>>,
    /// Of the bucket upstream: when it was made, the last revision read, and the last read or written.
    created: Value,
    read: u64,
    revision: u64,
}

impl Writer {
    /// Returns the writer, and the link's name upstream.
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
            elder: None,
            format: router.settings.link_format,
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
            self.agree_on_format(above);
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

    /// A router of an earlier release would refuse a tagged line, and send every message in its place.
    fn agree_on_format(&mut self, above: &[Status]) {
        let (wanted, terms) = (self.router.settings.link_format, self.router.status().terms());
        let agrees = above.iter().all(|status| status.terms() == terms);
        let format = if agrees { wanted } else { wanted.min(LinkFormat::Batches) };
        if std::mem::replace(&mut self.format, format) > format {
            inform(
                "a router upstream is of another release, or has another --format or other limits, so all messages come whole and are matched here",
            );
        }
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
            let awaited = match &self.elder {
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
            self.elder = elders.map(|peer| peer.id).min();
            if self.elder.is_none() {
                self.read_back().await?;
            }
        }
        let start = Instant::now();
        if let Some(lines) = self.lines(with_audit) {
            let steps = self.plan(lines);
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

    /// The lines, unless there is no need to look at them.
    fn lines(&self, with_audit: bool) -> Option<Vec<Bytes>> {
        let mut interests = self.router.interests()?;
        let has_changed = interests.refresh(self.format);
        (self.elder.is_none() && (has_changed || with_audit)).then(|| {
            let (mut lines, max_payload) = (interests.lines(), self.upstream.nats.client.max_payload());
            let is_too_large = lines.extract_if(.., |line| line.len() > max_payload).count() > 0;
            lines.extend((is_too_large || self.lacks_headers && interests.may_read_headers()).then(everything));
            lines
        })
    }

    /// The additions, and the removals. Deleted keys are used again, so that the bucket does not grow.
    fn plan(&self, lines: Vec<Bytes>) -> [Vec<(String, Option<Bytes>)>; 2] {
        let mut missing = HashSet::<_>::from_iter(lines);
        let stale = self.stored.iter().filter(|(_, value)| value.as_ref().is_some_and(|value| !missing.remove(value)));
        let removals = stale.map(|(key, _)| (key.clone(), None)).collect();
        let keys = (0_u64..).map(|number| format!("{}.{number}", self.upstream.name));
        let free = keys.filter(|key| self.stored.get(key).is_none_or(Option::is_none));
        [missing.into_iter().zip(free).map(|(value, key)| (key, Some(value))).collect(), removals]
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
    let Entry { xpath, namespaces, results, tag } = Entry::everything();
    bucket::encode(&xpath, &namespaces, results, tag)
}
