//! Lists and changes subscriptions, as the commands do.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use bytes::Bytes;
use serde_json::json;
use tokio::time::{sleep, timeout};
use xsieve::{Engine, Namespaces};

use crate::backlog::ledger::Ledger;
use crate::backlog::page::Page;
use crate::backlog::question::Question;
use crate::backlog::stream::Backlog;
use crate::error::{Error, Result, warn};
use crate::names::{LINK, ROLE, Recipient, check_name, check_recipient, check_token, split_key};
use crate::nats::connection::{Connection, Nats, with_nats};
use crate::nats::streams::{Storage, Stream};
use crate::site::presence::Asker;
use crate::subscriptions::bucket::{self, Entry};
use crate::subscriptions::watch::NOTICE_TIME;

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

/// What a subscription's copies hold.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// The message, unless the expression ends in `! map{...}`, which always gives its results.
    #[default]
    Message,
    /// Its results as JSON, and nothing else of the message.
    Results,
}

/// The subscriptions of every subscriber, by name. Those of links are left out, since their sites write them.
///
/// # Errors
/// If NATS fails.
pub fn subscriptions(connection: &Connection) -> Result<BTreeMap<String, Vec<(Subscription, Delivery)>>> {
    let mut all = with_nats(connection, ROLE, async |nats| read_all(nats, "*.>").await)?;
    all.retain(|subscriber, _| !subscriber.starts_with(LINK));
    Ok(all)
}

async fn read_all(nats: &Nats, keys: &str) -> Result<BTreeMap<String, Vec<(Subscription, Delivery)>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in bucket::list(nats, keys).await?.0 {
        match split_key(&key).and_then(|names| Ok((names, bucket::decode(&value)?))) {
            Ok(((subscriber, name), Entry { xpath, namespaces, results, .. })) => {
                let delivery = if results { Delivery::Results } else { Delivery::Message };
                let subscription = Subscription { name: name.into(), xpath, namespaces };
                all.entry(subscriber.to_string()).or_default().push((subscription, delivery));
            }
            Err(error) => warn(error.within(format_args!("the entry {key} is left out"))),
        }
    }
    Ok(all)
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
        self.store(subscriptions.iter().map(|own| (own, Delivery::Message)), false)
    }

    /// As [`subscribe`](Self::subscribe), and then removes the subscriber's others.
    ///
    /// # Errors
    /// As for `subscribe`.
    pub fn replace(&self, subscriptions: &[Subscription]) -> Result<()> {
        self.store(subscriptions.iter().map(|own| (own, Delivery::Message)), true)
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

    /// Its subscriptions, by name. An entry that cannot be read is left out, with a warning.
    ///
    /// # Errors
    /// If its name is refused, or NATS fails.
    pub fn subscriptions(&self) -> Result<Vec<(Subscription, Delivery)>> {
        let all = self.run(async |nats| read_all(nats, &format!("{}.>", self.name)).await)?;
        Ok(all.into_values().flatten().collect())
    }

    /// Sets how long its copies wait before they count as missed. Zero is no limit, and `None` the routers' default.
    ///
    /// # Errors
    /// If its name is refused, or NATS or the wait fails.
    pub fn set_retention(&self, retention: Option<Duration>) -> Result<()> {
        let change = vec![(self.name.clone(), retention.map(bucket::encode_retention))];
        self.run(async |nats| {
            self.wait_for(nats, bucket::write(nats, &Storage::default(), change).await?, &HashSet::new()).await
        })
    }

    /// Discards the copies that wait for it, and returns how many there were.
    ///
    /// # Errors
    /// If its name is refused, or NATS fails.
    pub fn purge(&self) -> Result<u64> {
        let recipient = Recipient::named(&self.name);
        self.run(async |nats| {
            let published = async || Stream::of(&recipient).purge(nats, json!({"filter": recipient.filter()})).await;
            match purge_backlog(nats, &recipient).await {
                // The request needs room itself.
                Err(error) if error.is_store_full() => {
                    Ok(published().await? + purge_backlog(nats, &recipient).await? + published().await?)
                }
                parked => Ok(parked? + published().await?),
            }
        })
    }

    fn run<T>(&self, work: impl AsyncFnOnce(&Nats) -> Result<T>) -> Result<T> {
        check_recipient(&self.name)?;
        with_nats(&self.connection, &self.name, work)
    }

    /// Checks its own name and those of some subscriptions, without connecting.
    ///
    /// # Errors
    /// For the first name that [`subscribe`](Self::subscribe) would refuse.
    pub fn check_names<'a>(&self, subscriptions: impl IntoIterator<Item = &'a Subscription>) -> Result<()> {
        check_token("subscriber", &self.name)?;
        subscriptions.into_iter().try_for_each(|own| check_name(&own.name))
    }

    /// As [`subscribe`](Self::subscribe) or [`replace`](Self::replace), with a choice of what each delivers.
    ///
    /// # Errors
    /// As for `subscribe`.
    pub fn store<'a>(
        &self,
        subscriptions: impl IntoIterator<Item = (&'a Subscription, Delivery)>,
        removes_others: bool,
    ) -> Result<()> {
        let subscriptions = Vec::from_iter(subscriptions);
        self.check_names(subscriptions.iter().map(|(own, _)| *own))?;
        let (engine, mut names) = (Engine::new(), HashSet::new());
        let mut entries = Vec::<(String, Option<Bytes>)>::new();
        for (id, (Subscription { name, xpath, namespaces }, delivery)) in (0..).zip(subscriptions) {
            engine.add_with(id, xpath, namespaces).map_err(|error| Error::new(error.cause()).within(name))?;
            if !names.insert(name.as_str()) {
                return Err(Error::new(format_args!("two subscriptions are named {name}")));
            }
            entries.push((
                format!("{}.{name}", self.name),
                Some(bucket::encode(xpath, namespaces, delivery == Delivery::Results, None)),
            ));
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
        let (values, revision) = bucket::list(nats, &format!("{}.{pattern}", self.name)).await?;
        Ok((values.into_keys().collect(), revision))
    }

    async fn wait_for(&self, nats: &Nats, revision: u64, written: &HashSet<&str>) -> Result<()> {
        let Some(wait) = self.wait else { return Ok(()) };
        let asker = Asker { nats: nats.clone(), name: self.name.clone() };
        let late =
            |_| Error::new(format_args!("the change is stored, but not every router has applied it in {wait:?}"));
        let routers = timeout(wait, asker.wait_for_all(revision)).await.map_err(late)??;
        if !routers.iter().any(|router| router.partition.has(&self.name)) {
            warn(format_args!("no running router serves {}; one that starts will apply the change", self.name));
        }
        match routers.iter().flat_map(|router| &router.refused).find(|(name, _)| written.contains(name.as_str())) {
            Some((name, cause)) => Err(Error::new(format_args!("{name} is stored, but a router refuses it: {cause}"))),
            None => Ok(()),
        }
    }
}

/// Discards a recipient's copies in the backlog, and returns how many the mover had counted.
async fn purge_backlog(nats: &Nats, recipient: &Recipient) -> Result<u64> {
    let Some(info) = Stream::Backlog.info(nats).await? else { return Ok(0) };
    let backlog = Backlog::of(nats, &info);
    // If there is no mover now, the next one finds the request.
    let tell_mover = async |page| _ = Question { through: Some(page), saves: true }.ask(nats, backlog.id).await;
    tell_mover(backlog.last).await;
    let waiting = Ledger::load(nats).await?.0.recipients.get(recipient).map(|lag| lag.waiting);
    if waiting.is_some() || backlog.count > 0 {
        tell_mover(Page::purge(nats, &backlog.subject, recipient).await?).await;
    }
    Ok(waiting.unwrap_or(0))
}

async fn delete(nats: &Nats, keys: Vec<String>) -> Result<u64> {
    bucket::write(nats, &Storage::default(), keys.into_iter().map(|key| (key, None)).collect()).await
}
