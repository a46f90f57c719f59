//! How a router shows that it is running: it beats, and it answers questions.

use std::sync::Arc;
use std::time::Duration;

use async_nats::{HeaderMap, Message, Subscriber};
use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use crate::connection::FIRST_WAIT;
use crate::error::{Error, Result};
use crate::names::ROUTER;
use crate::presence::LONGEST_WAIT;
use crate::reserve;
use crate::router::Router;
use crate::streams::Stream;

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
