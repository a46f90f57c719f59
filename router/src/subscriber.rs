//! Changes one subscriber's subscriptions.

use std::collections::HashSet;
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tokio::time::{sleep, timeout};
use xsieve::{Engine, Namespaces};

use crate::bucket::{self, Reader};
use crate::connection::{Connection, Nats, runtime};
use crate::error::{Error, Result, code, tell, unless_missing};
use crate::names::{HOP, LINK, TO, check_name, check_recipient, check_token};
use crate::presence::Asker;
use crate::streams::{Storage, Stream};
use crate::table::refuse_map;
use crate::watch::NOTICE_TIME;

/// An expression, under a name that is unique to its subscriber.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// What `Xsieve-Matches` calls it.
    pub name: String,
    /// The expression.
    pub xpath: String,
    /// The prefixes that it uses.
    pub namespaces: Namespaces,
}

/// One who gets messages on `xsieve.to.NAME`. Start from [`Subscriber::new`], and set fields.
#[derive(Clone)]
#[non_exhaustive]
pub struct Subscriber {
    /// The NATS of its site.
    pub connection: Connection,
    /// Its name.
    pub name: String,
    /// How long a change waits until the running routers apply it, here and upstream. By default it does not wait.
    pub wait: Option<Duration>,
}

impl Subscriber {
    /// It connects at each call.
    pub fn new(connection: Connection, name: impl Into<String>) -> Self {
        Self { connection, name: name.into(), wait: None }
    }

    /// Stores subscriptions, each in place of any that has its name.
    ///
    /// # Errors
    /// If a name or an expression is refused, and then nothing is stored; if NATS fails; or if the wait does.
    pub fn subscribe(&self, subscriptions: &[Subscription]) -> Result<()> {
        self.store(subscriptions, false)
    }

    /// As [`subscribe`](Self::subscribe), and then removes the subscriber's others.
    ///
    /// # Errors
    /// As for `subscribe`.
    pub fn replace(&self, subscriptions: &[Subscription]) -> Result<()> {
        self.store(subscriptions, true)
    }

    /// Removes one subscription, or all, and returns how many there were. Stored copies stay.
    ///
    /// # Errors
    /// If a name is refused, or NATS or the wait fails.
    pub fn unsubscribe(&self, name: Option<&str>) -> Result<usize> {
        name.map(check_name).transpose()?;
        self.run(async |nats| {
            let pattern = name.unwrap_or(">");
            let (keys, seen) = self.list(nats, pattern).await?;
            let count = keys.len();
            match delete(nats, keys).await {
                Err(error) if error.is_store_full() => {
                    self.erase(nats, pattern).await.map_err(|cause| cause.within(error))?
                }
                deleted => self.wait_for(nats, deleted?.max(seen), &HashSet::new()).await?,
            }
            Ok(count)
        })
    }

    /// Removes the keys that match the pattern and leaves no marker, for which a full store has no room.
    async fn erase(&self, nats: &Nats, pattern: &str) -> Result<()> {
        Stream::Bucket.purge(nats, json!({"filter": bucket::subject(&format!("{}.{pattern}", self.name))})).await?;
        // This change has no revision to ask the routers about, and they may have no heartbeats to be found by.
        sleep(self.wait.unwrap_or_default().min(NOTICE_TIME)).await;
        Ok(())
    }

    /// Discards the copies that wait for it, and returns how many there were.
    ///
    /// # Errors
    /// If its name is refused, or NATS fails.
    pub fn purge(&self) -> Result<u64> {
        let (stream, filter) = match self.name.strip_prefix(LINK) {
            Some(link) => (Stream::Hop, format!("{HOP}{link}.>")),
            None => (Stream::Out, format!("{TO}{}", self.name)),
        };
        self.run(async |nats| stream.purge(nats, json!({"filter": filter})).await)
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&Nats) -> Result<T>) -> Result<T> {
        check_recipient(&self.name)?;
        runtime()?.block_on(async { work(&Nats::connect(&self.connection, &self.name).await?).await })
    }

    fn store(&self, subscriptions: &[Subscription], removes_others: bool) -> Result<()> {
        check_token("subscriber", &self.name)?;
        let (engine, mut names) = (Engine::new(), HashSet::new());
        let mut entries = Vec::<(String, Option<Bytes>)>::new();
        for (id, Subscription { name, xpath, namespaces }) in (0..).zip(subscriptions) {
            check_name(name)?;
            engine.add_with(id, xpath, namespaces).map_err(|error| Error::new(error.cause()).within(name))?;
            refuse_map(&engine, xpath).map_err(|error| error.within(name))?;
            if !names.insert(name.as_str()) {
                return Err(Error::new(format_args!("two subscriptions are named {name}")));
            }
            entries.push((format!("{}.{name}", self.name), Some(bucket::encode(xpath, namespaces))));
        }
        self.run(async |nats| {
            let most = nats.client.max_payload();
            if let Some((key, _)) =
                entries.iter().find(|(_, value)| value.as_ref().is_some_and(|value| value.len() > most))
            {
                return Err(Error::new(format_args!("{key} is larger than the server's max_payload, {most} bytes")));
            }
            let mut revision = bucket::write(nats, &Storage::default(), entries).await?;
            if removes_others {
                let (mut keys, _) = self.list(nats, ">").await?;
                keys.retain(|key| !names.contains(&key[self.name.len() + 1..]));
                revision = revision.max(delete(nats, keys).await?);
            }
            self.wait_for(nats, revision, &names).await
        })
    }

    /// Its keys that match the pattern, and the last revision among them and the deleted ones.
    async fn list(&self, nats: &Nats, pattern: &str) -> Result<(Vec<String>, u64)> {
        let reader = Reader::open(nats, &format!("{}.{pattern}", self.name), 1).await;
        let Some(reader) = unless_missing(reader, code::NO_STREAM)? else { return Ok((Vec::new(), 0)) };
        let (mut keys, mut revision) = (HashSet::new(), 0);
        for change in reader.rest().await? {
            revision = change.revision;
            _ = if change.value.is_some() { keys.insert(change.key) } else { keys.remove(&change.key) };
        }
        Ok((keys.into_iter().collect(), revision))
    }

    async fn wait_for(&self, nats: &Nats, revision: u64, written: &HashSet<&str>) -> Result<()> {
        let Some(wait) = self.wait else { return Ok(()) };
        let asker = Asker { nats: nats.clone(), name: self.name.clone() };
        let late =
            |_| Error::new(format_args!("the change is stored, but not every router has applied it in {wait:?}"));
        let routers = timeout(wait, asker.wait_for_all(revision)).await.map_err(late)??;
        if !routers.iter().any(|router| router.partition.has(&self.name)) {
            tell(format_args!("no running router serves {}; one that starts will apply the change", self.name));
        }
        match routers.iter().flat_map(|router| &router.refused).find(|(name, _)| written.contains(name.as_str())) {
            Some((name, cause)) => Err(Error::new(format_args!("{name} is stored, but a router refuses it: {cause}"))),
            None => Ok(()),
        }
    }
}

async fn delete(nats: &Nats, keys: Vec<String>) -> Result<u64> {
    bucket::write(nats, &Storage::default(), keys.into_iter().map(|key| (key, None)).collect()).await
}
