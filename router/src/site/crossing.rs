//! Finds another site's JetStream on the other side of a leaf link.
//!
//! A leaf link keeps two JetStreams apart, but carries the subjects under `xsieve`. The streams of both sites would then
//! store every copy and heartbeat of either. That shows in a heartbeat: it gets more receipts than this site has streams
//! for it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use tokio::time::{sleep, timeout};

use crate::error::{Error, Result};
use crate::names::ROUTER;
use crate::nats::connection::{FIRST_WAIT, Nats};
use crate::nats::streams::Stream;
use crate::router::Router;

const PERIOD: Duration = Duration::from_secs(10);
const CROSSED: &str = "another site's JetStream hears this one across a leaf link, so each copy is stored twice; \
    either use that JetStream with --js-domain, or give the link deny_imports and deny_exports of xsieve.> and $JS.ACK.>";

/// Refuses to start a new site that another one hears.
pub(crate) async fn check(router: &Router) -> Result<()> {
    let is_new = async || Stream::Routers.info(&router.nats).await.map(|info| info.is_none());
    // A router that starts along with this one may make the stream in between.
    match is_new().await? && count_receipts(router, 1).await == 1 && is_new().await? {
        true => Err(Error::new(CROSSED)),
        false => Ok(()),
    }
}

/// Reports a link that has joined two sites since they were set up. Both go on routing, since nothing is lost.
pub(crate) async fn keep_checking(router: Arc<Router>) -> Result<()> {
    loop {
        if count_receipts(&router, 2).await == 2 {
            tracing::error!("{CROSSED}");
        }
        sleep(PERIOD).await;
    }
}

/// Sends a heartbeat, and counts its receipts up to `most`.
async fn count_receipts(router: &Router, most: usize) -> usize {
    let (Nats { client, .. }, subject) = (&router.nats, format!("{ROUTER}{}", router.status().id));
    let inbox = client.new_inbox();
    let Ok(mut replies) = client.subscribe(inbox.clone()).await else { return 0 };
    _ = client.publish_with_reply(subject, inbox, Bytes::new()).await;
    let mut count = 0;
    while count < most
        && timeout(FIRST_WAIT, replies.next()).await.ok().flatten().is_some_and(|own| own.status.is_none())
    {
        count += 1;
    }
    count
}
