//! How a router shows that it is running: it beats, and it answers questions.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{HeaderMap, Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use crate::error::{Error, Result};
use crate::input::retire;
use crate::names::{ROLE, ROUTER, asker_of};
use crate::nats::connection::{FIRST_WAIT, inbox_of};
use crate::nats::streams::Stream;
use crate::output::reserve;
use crate::router::Router;
use crate::site::presence::{LONGEST_WAIT, Request};

pub(crate) const BEAT_PERIOD: Duration = Duration::from_millis(2500);
const MAX_REFUSALS: usize = 100;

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
    let reply = inbox_of(&question)?;
    let Request { revision, retire } = serde_json::from_slice(&question.payload).ok()?;
    let asker = asker_of(&question.subject)?;
    if let Some(revision) = revision {
        router.wait_until_applied(revision).await.ok()?;
    }
    // Permissions keep subscribers from asking under the routers' name.
    if let Some(input) = retire.filter(|_| asker == ROLE) {
        retire::leave(&router, &input).await;
    }
    let (mut status, prefix) = (router.status().clone(), format!("{asker}."));
    let own = |(key, cause): (&String, &String)| Some((key.strip_prefix(&prefix)?.into(), cause.clone()));
    status.refused = router.roster().refused.range(prefix.clone()..).map_while(own).take(MAX_REFUSALS).collect();
    (status.is_ready, status.subscriptions) = (Some(router.unreadiness().is_none()), Some(router.engine.len()));
    router.nats.client.publish(reply, serde_json::to_vec(&status).ok()?.into()).await.ok()
}
