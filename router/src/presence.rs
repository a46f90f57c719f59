//! How routers are found, and asked whether they have applied a change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use async_nats::{HeaderMap, Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::connection::{FIRST_WAIT, Nats};
use crate::error::{Error, Result, code};
use crate::names::{ASK, Partition, ROLE, ROUTER, fingerprint};
use crate::reserve;
use crate::router::Router;
use crate::streams::{Storage, Stream};

/// A router that is silent for this long counts as gone.
pub(crate) const LIFETIME: Duration = Duration::from_secs(10);
pub(crate) const BEAT_PERIOD: Duration = Duration::from_millis(2500);
const LONGEST_WAIT: Duration = Duration::from_secs(64);
const MAX_REFUSALS: usize = 100;

/// What a router says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    /// Older routers have lower ones.
    pub(crate) id: String,
    pub(crate) inputs: Vec<String>,
    pub(crate) partition: Partition,
    pub(crate) at_most_once: bool,
    /// Stands for the options that change what an expression matches.
    pub(crate) dialect: String,
    /// The other options that change answers, by name.
    pub(crate) options: BTreeMap<String, String>,
    /// Whether it has yet to compare itself with the running routers.
    pub(crate) is_starting: bool,
    /// The upstream site, and the link's name there.
    pub(crate) link: Option<(String, String)>,
    /// Every site that messages come from through that link.
    pub(crate) upstreams: BTreeSet<String>,
    /// The asker's subscriptions that it has refused, each with the cause.
    pub(crate) refused: Vec<(String, String)>,
}

/// What tells this JetStream from every other, by whichever URL it is reached.
pub(crate) async fn site(nats: &Nats, storage: &Storage) -> Result<String> {
    let info = Stream::Routers.ensure(nats, storage).await?;
    let text = info["config"]["description"].as_str().or(info["created"].as_str());
    Ok(fingerprint(text.unwrap_or_default()))
}

/// A full store is no failure: only a running router can drain it.
pub(crate) async fn beat(router: &Router) -> Result<()> {
    let (nats, subject) = (&router.nats, format!("{ROUTER}{}", router.status().id));
    let Err(error) = nats.request(&subject, &HeaderMap::new(), Bytes::new(), FIRST_WAIT).await else { return Ok(()) };
    if error.is_store_full() && !router.settings.at_most_once {
        _ = reserve::release(nats).await;
    }
    Stream::Routers.restore(nats, &router.settings.storage).await?;
    match nats.insist(&subject, &HeaderMap::new(), Bytes::new()).await {
        Err(error) if !error.is_store_full() => Err(error),
        _ => Ok(()),
    }
}

pub(crate) async fn keep_beating(router: Arc<Router>) -> Result<()> {
    loop {
        sleep(BEAT_PERIOD).await;
        _ = beat(&router).await;
    }
}

pub(crate) async fn keep_answering(router: Arc<Router>, mut questions: Subscriber) -> Result<()> {
    while let Some(question) = questions.next().await {
        tokio::spawn(timeout(LONGEST_WAIT, answer(Arc::clone(&router), question)));
    }
    Err(Error::new("the connection is closed"))
}

async fn answer(router: Arc<Router>, question: Message) -> Option<()> {
    // Otherwise an asker could have the router publish where the asker may not.
    let reply = question.reply.filter(|reply| reply.starts_with("_INBOX."))?;
    let body: serde_json::Value = serde_json::from_slice(&question.payload).ok()?;
    if let Some(revision) = body["revision"].as_u64() {
        router.wait_until_applied(revision).await.ok()?;
    }
    let (mut status, prefix) = (router.status().clone(), format!("{}.", question.subject.split('.').nth(2)?));
    let own = |(key, cause): (&String, &String)| Some((key.strip_prefix(&prefix)?.into(), cause.clone()));
    status.refused = router.refused().range(prefix.clone()..).map_while(own).take(MAX_REFUSALS).collect();
    router.nats.client.publish(reply, serde_json::to_vec(&status).ok()?.into()).await.ok()
}

/// Puts questions to the routers of a site.
#[derive(Clone)]
pub(crate) struct Asker {
    pub(crate) nats: Nats,
    /// Whose refusals are wanted. It is a part of the subject, so permissions can fix it.
    pub(crate) name: String,
}

impl Asker {
    pub(crate) fn among_peers(router: &Router) -> Self {
        Self { nats: router.nats.clone(), name: ROLE.into() }
    }

    /// The ids of the routers that have a heartbeat.
    pub(crate) async fn list(&self) -> Result<Vec<String>> {
        let subjects = Stream::Routers.subjects(&self.nats).await?;
        Ok(subjects.keys().filter_map(|subject| subject.strip_prefix(ROUTER).map(String::from)).collect())
    }

    /// `None` if the router has gone. One that is only reconnecting catches up before it routes again.
    async fn ask(&self, id: &str, revision: Option<u64>, wait: Duration) -> Result<Option<Status>> {
        let (subject, body) = (format!("{ASK}{}.{id}", self.name), json!({"revision": revision}).to_string());
        match self.nats.request(&subject, &HeaderMap::new(), body.into(), wait).await {
            Ok(status) => serde_json::from_value(status).map_err(Error::new),
            Err(error) if error.code == code::NO_RESPONDERS => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The routers that answer at once.
    pub(crate) async fn survey(&self) -> Result<Vec<Status>> {
        self.survey_of(self.list().await?).await
    }

    /// The same, of the routers with these ids.
    pub(crate) async fn survey_of(&self, ids: Vec<String>) -> Result<Vec<Status>> {
        let ask = async |id: String| crate::error::unless_missing(self.ask(&id, None, FIRST_WAIT).await, code::SILENCE);
        Ok(try_join_all(ids.into_iter().map(ask)).await?.into_iter().flatten().flatten().collect())
    }

    /// Waits until one router, and all upstream of it, have applied a revision. `None` if it has gone.
    pub(crate) async fn wait_for(&self, id: String, revision: u64) -> Result<Option<Status>> {
        let mut wait = FIRST_WAIT;
        loop {
            match self.ask(&id, Some(revision), wait).await {
                Err(error) if error.code == code::SILENCE => wait = LONGEST_WAIT.min(wait * 2),
                outcome => return outcome,
            }
            if !self.list().await?.contains(&id) {
                return Ok(None);
            }
        }
    }

    /// The same for every running router.
    pub(crate) async fn wait_for_all(&self, revision: u64) -> Result<Vec<Status>> {
        let answers = try_join_all(self.list().await?.into_iter().map(|id| self.wait_for(id, revision))).await?;
        Ok(answers.into_iter().flatten().collect())
    }
}
